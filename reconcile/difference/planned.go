package difference

import (
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
	"holdfast/reconcile/kind"
)

// isPlanned reports whether a new difference, which no writer is named for, comes of a declaration and so is no drift.
// What an audit finds is drift, since nobody has planned to change it.
func (t *Tracker) isPlanned(seen kind.Sighting) bool {
	audited := slices.ContainsFunc(t.Plan.Changes, func(c drift.Change) bool {
		return c.ReportOnly && c.Key() == seen.Key
	})
	switch {
	case audited || seen.Form == state.AuditedForm:
		return false
	case t.Edit == "":
		isFirst := len(t.Record.DifferencesOf(seen.Key)) == 0
		return seen.Form == state.WaitingForm || isFirst && (seen.Declared || t.hasNeverHad(seen))
	case t.Record.Status == "", t.Record.Edit != "" && t.Record.Edit != t.Edit:
		return true
	}
	return slices.ContainsFunc(t.Plan.Steps, func(step kind.Step) bool {
		return len(step.Places) > 0 && fleet.HasName(step.Fixes, seen.Name)
	})
}

// hasNeverHad reports whether a target is to get an extension for the first time, as when its exception has ended.
func (t *Tracker) hasNeverHad(seen kind.Sighting) bool {
	item := t.Record.Items[seen.Key]
	return seen.Change.Desired != nil && seen.Change.Live == nil &&
		(item == nil || item.LastApplied == "" && !item.Added)
}

// isNewToMachines reports whether a change brings a new revision to machines.
func (t *Tracker) isNewToMachines(change drift.Change) bool {
	return change.Enforced() && change.Desired != nil && slices.Contains(t.Record.Check.Needs, change.Desired.Set)
}
