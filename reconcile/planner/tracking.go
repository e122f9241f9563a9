package planner

import (
	"cmp"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/state"
	"holdfast/reconcile/kind"
)

// tracker gives the loop what it needs to follow each difference.
type tracker struct {
	*draft
	consequences  *consequences
	conflicts     *conflicts
	gates         *gates
	prerequisites *prerequisites
	check         *check
}

func (p *tracker) tracking() kind.Tracking {
	delivery := p.Record.Rollout
	tracking := kind.Tracking{
		Current:       p.current.Changes,
		Unobserved:    machinesKey, // only a look at the machines can tell
		Conflict:      p.conflicts.conflictWording,
		WhyReportOnly: p.consequences.whyReportOnly(),
		Activity:      kind.AtRest,
		Ended:         p.hasEnded,
		AwaitsOthers:  p.awaitsOthers,
		MidBatch:      p.machines == nil && delivery != nil && delivery.Batch != nil,
		CheckDue:      p.revisions != nil && (p.check.isDue() || p.prerequisites.stale),
	}
	if p.set.State.Busy() {
		tracking.Activity = kind.Busy
	}
	if p.machines != nil {
		tracking.MachinesRead = true
		tracking.OnMachines = drift.MergeByKey(p.machineChanges(), p.machines.Missing)
	}
	return tracking
}

// sightings lists the differences in the model.
func (p *tracker) sightings() []kind.Sighting {
	if p.Preview && len(p.left) == 0 {
		return nil // a plan names only the writer behind a lost scope
	}
	var seen kind.Tracking
	for _, change := range p.current.Changes[:min(len(p.current.Changes), state.MostDifferences)] {
		seen.Sight(p.sighting(change, formOf(change)))
	}
	for _, change := range p.declared.Changes {
		form := formOf(change)
		waits := slices.ContainsFunc(p.gates.gated, func(waiting gatedChange) bool {
			return waiting.change.Fingerprint == change.Fingerprint
		})
		if waits && form != state.MissingForm {
			form = state.WaitingForm
		}
		seen.Sight(p.sighting(change, form))
	}
	// An extension that is held has no change, and may differ all the same.
	for _, hold := range p.declared.Holds {
		if change, differs := p.heldChange(hold); differs {
			seen.Sight(p.sighting(change, formOf(change)))
		}
	}
	for _, name := range p.left {
		seen.Sight(kind.Sighting{
			Key:       state.ScopeKey(name),
			What:      "left the scope of ExtensionSet/" + name,
			Form:      state.MissingForm,
			Condition: func(differences []*state.Difference) drift.Condition { return leftScope(name, differences) },
		})
		for _, lost := range p.Declarations.ExtensionSet(name).Extensions {
			if !lost.Absent && p.set.HasProfile && fleet.FindType(p.set.Extensions, lost.ExtensionType()) == nil {
				seen.Sight(p.sighting(drift.Change{Action: drift.Add, Name: lost.Name}, state.MissingForm))
			}
		}
	}
	return seen.Sightings
}

func (p *tracker) sighting(change drift.Change, form string) kind.Sighting {
	return kind.Sighting{
		Key:      change.Key(),
		Name:     change.Name,
		What:     change.Describe(),
		Form:     form,
		Change:   change,
		Declared: change.Desired != nil && len(p.newTo(change)) > 0,
	}
}

func formOf(change drift.Change) string {
	switch {
	case change.Desired != nil && change.Desired.Shadow:
		return state.AuditedForm
	case change.Live == nil:
		return state.MissingForm
	}
	live := *change.Live
	live.State = ""
	return jsonvalue.Digest(live)
}

func (p *tracker) heldChange(hold drift.Hold) (change drift.Change, differs bool) {
	extension := p.desiredAt(hold.Key)
	if extension == nil || extension.Absent || !p.set.HasProfile {
		return change, false
	}
	live := fleet.FindType(p.set.Extensions, extension.ExtensionType())
	if live == nil {
		return drift.Change{Action: drift.Add, Name: extension.Name, Desired: extension}, true
	}
	change = drift.Change{Action: drift.Update, Name: live.Name, Desired: extension, Live: live}
	return change, !slices.Contains(p.desired.Ignored, extension)
}

// hasEnded is for a difference that the model does not show.
// One that Holdfast has written for must be over on the machines.
func (p *tracker) hasEnded(d *state.Difference, record *state.Record) bool {
	written := len(d.Done) > 0
	switch {
	case record.Intent != nil && slices.Contains(record.Intent.Keys(), d.Key):
		return false
	case !written && p.couldNotCompare(d.Key), p.awaitsTakingBack(d):
		return false
	case p.machines == nil:
		return len(p.sets) == 0 || !written && len(d.Instances) == 0
	case len(d.Instances) > 0:
		return false
	case !written:
		return true
	case slices.Contains(p.machines.Failed, d.Key):
		return false
	}
	delivery := cmp.Or(record.Rollout, p.machines.Rollout)
	verifying := p.machines.Waiting || delivery.Batch != nil
	if delivery.Failure != "" {
		verifying = delivery.FailedExtension == "" || delivery.FailedExtension == d.Key
	}
	return !verifying || !slices.Contains(delivery.Delivering, d.Key)
}

// awaitsTakingBack reports whether what was written for a difference never worked here,
// and its replacement waits at a gate.
func (p *tracker) awaitsTakingBack(d *state.Difference) bool {
	item := p.Record.Items[d.Key]
	unverified := len(d.Written) > 0 && item != nil && item.Canary != "" && item.Canary == d.Written[0].Goal
	return unverified &&
		slices.ContainsFunc(p.gates.gated, func(waiting gatedChange) bool { return waiting.change.Key() == d.Key })
}

// couldNotCompare reports whether an extension is ignored for another cause than an exception.
func (p *tracker) couldNotCompare(key string) bool {
	extension := p.desiredAt(key)
	if extension == nil || slices.Contains(p.desired.Extensions, extension) {
		return false
	}
	revision := p.revisions[extension.Set]
	return revision.Invalid != nil || revision.Unreadable != nil
}
