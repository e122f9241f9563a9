package reconcile

import (
	"maps"
	"slices"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/state"
	"holdfast/reconcile/conflict"
	"holdfast/reconcile/kind"
)

// This file has what the loop works out by itself for a plan that has no Detail, or no Last.

// usualChanges leaves each change known by its name and fingerprint alone.
func (e *Evaluation) usualChanges(changes []drift.Change) []drift.Change {
	changes = slices.Clone(changes)
	for i := range changes {
		change := &changes[i]
		change.ReportOnly = change.ReportOnly || e.Audit
		change.Desired = nil
		change.Live = nil
	}
	return changes
}

func (e *Evaluation) usualDetail(changes []drift.Change) kind.Detail {
	var detail kind.Detail
	detail.ID = e.Target.ID
	detail.Sets = e.Record.Sets
	detail.Current = changes
	advice := "to end it, have that writer leave it alone, or take it out of " + e.Target.ID.String()
	detail.Conflict = func(key string) conflict.Wording {
		return conflict.Wording{Name: e.Record.NameOf(key), Advice: advice}
	}
	switch {
	case e.AuditOnly:
		detail.WhyReportOnly = kind.AuditSetting
	case e.Audit:
		detail.WhyReportOnly = "the declaration has mode: audit"
	}
	for _, change := range changes[:min(len(changes), state.MostDifferences)] {
		detail.Sight(kind.Sighting{
			Key:    change.Key(),
			Name:   change.Name,
			What:   change.Describe(),
			Form:   state.MissingForm,
			Change: change,
		})
	}
	return detail
}

// keepUsualState notes that the kind has seen what it was told, and drops what no longer matters.
func (e *Evaluation) keepUsualState() {
	record := e.Record
	if e.Thorough {
		record.Check = state.Check{Checked: e.Now, Due: e.Now.Add(state.CheckEvery)}
	}
	record.Recheck = nil
	e.watchProtected()
	maps.DeleteFunc(record.Items, func(_ string, item *state.Item) bool {
		return item.Conflict == nil && item.Setback == nil && !item.Ours
	})
}

// watchProtected has other writers' events noted for all that the plan says is protected, and for nothing else.
func (e *Evaluation) watchProtected() {
	watched := map[string]bool{}
	for _, name := range e.Plan.Protected {
		watched[drift.Key(name)] = true
		item := e.Record.Item(drift.Key(name))
		if !item.Ours {
			item.Ours = true
			item.WrittenAt = e.Now
		}
	}
	for key, item := range e.Record.Items {
		if !watched[key] {
			item.Ours = false
			item.Tampered = nil
		}
	}
}

// usualEffect tells what became of a step by whether the kind offers it again.
func (e *Evaluation) usualEffect(intent *state.Intent) *kind.Effect {
	plan := &e.Plan
	progress := e.Ended.Operation.Progress
	offered := e.offers(intent.Fingerprint)
	undone := progress == azure.Succeeded && e.Record.OtherWriterAfter(intent.At)
	again := offered && !undone

	effect := &kind.Effect{Failure: plan.Failure}
	if plan.Failure == "" || progress != azure.Failed {
		effect.Failure = e.Ended.Failure(e.Clean)
		if effect.Failure != "" {
			e.notice(effect.Failure)
		}
	}
	switch {
	case plan.SetAside && !again:
	case again && progress == azure.Succeeded:
		effect.NoEffect = true
	case again && progress == azure.Failed:
		effect.Retry = &drift.Condition{Status: drift.Failed, Code: drift.WriteFailed, Message: effect.Failure}
	case again && progress == azure.Preempted, progress == azure.Failed && len(plan.Steps) > 0:
		effect.Retry = &drift.Condition{Status: drift.Pending, Code: drift.WriteFailed, Message: effect.Failure}
	case !again && (progress != azure.Failed || len(plan.Changes) == 0):
		effect.Applied = true
		effect.Fixed = e.workedOn(intent)
	}
	for _, step := range intent.Steps {
		left := slices.ContainsFunc(plan.Changes, func(c drift.Change) bool { return c.Key() == step.Key })
		if !left || undone && offered {
			effect.Corrections = append(effect.Corrections, kind.Correction{
				Key:    step.Key,
				Digest: step.Digest,
				At:     e.Now,
			})
		}
	}
	return effect
}

// workedOn lists the keys of the changes that a step was for. One that names none may work towards any.
func (e *Evaluation) workedOn(intent *state.Intent) []string {
	keys := intent.Keys()
	if len(keys) > 0 {
		return keys
	}
	for _, d := range e.Record.Differences {
		keys = append(keys, d.Key)
	}
	return keys
}

func (e *Evaluation) offers(fingerprint string) bool {
	return slices.ContainsFunc(e.Plan.Steps, func(step kind.Step) bool { return step.Fingerprint == fingerprint })
}
