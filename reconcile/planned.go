package reconcile

import (
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
	"holdfast/reconcile/kind"
)

// isPlanned reports whether a new difference, which no writer is named for, comes of a declaration and so is no drift.
// What an audit finds is drift, since nobody has planned to change it.
func (e *Evaluation) isPlanned(seen kind.Sighting) bool {
	audited := slices.ContainsFunc(e.Plan.Changes, func(c drift.Change) bool {
		return c.ReportOnly && c.Key() == seen.Key
	})
	switch {
	case audited || seen.Form == state.AuditedForm:
		return false
	case e.edit() == "":
		isFirst := len(e.Record.DifferencesOf(seen.Key)) == 0
		return seen.Form == state.WaitingForm || isFirst && (seen.Declared || e.hasNeverHad(seen))
	case e.Record.Status == "", e.Record.Edit != "" && e.Record.Edit != e.edit():
		return true
	}
	return slices.ContainsFunc(e.Plan.Steps, func(step kind.Step) bool {
		return len(step.Places) > 0 && fleet.HasName(step.Fixes, seen.Name)
	})
}

// hasNeverHad reports whether a target is to get an extension for the first time, as when its exception has ended.
func (e *Evaluation) hasNeverHad(seen kind.Sighting) bool {
	item := e.Record.Items[seen.Key]
	return seen.Change.Desired != nil && seen.Change.Live == nil &&
		(item == nil || item.LastApplied == "" && !item.Added)
}

// isNewToMachines reports whether a change brings a new revision to machines.
func (e *Evaluation) isNewToMachines(change drift.Change) bool {
	return change.Enforced() && change.Desired != nil && slices.Contains(e.Record.Check.Needs, change.Desired.Set)
}

// edit returns the digest of a declaration that is a target of its own, or "".
func (e *Evaluation) edit() string {
	for _, declared := range e.Declarations.Targets {
		if head := declared.Head(); head.ID().Contains(e.Target.ID) {
			return head.Digest
		}
	}
	return ""
}

func allPlanned(differences []*state.Difference) bool {
	return !slices.ContainsFunc(differences, func(d *state.Difference) bool { return !d.Planned })
}
