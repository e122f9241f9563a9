package kind

import (
	"maps"
	"slices"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/state"
	"holdfast/reconcile/conflict"
)

// This file has the Detail and the Last of a plan that gives none.

// WithDetail returns the plan as it is if it has a Detail, and otherwise with the usual one. It is as pure as Plan.
func (p Plan) WithDetail(in Input) Plan {
	if p.Detail != nil {
		return p
	}
	p.Changes = usualChanges(&in, p.Changes)
	p.Detail = usualDetail(&in, p.Changes)
	p.Detail.Continue = func(in Input) (Plan, error) {
		rest := p
		rest.Detail = new(*p.Detail)
		rest.Detail.TargetState = usualState(&in, p.Protected)
		return rest, nil
	}
	return p
}

// usualChanges leaves each change known by its name and fingerprint alone.
func usualChanges(in *Input, changes []drift.Change) []drift.Change {
	changes = slices.Clone(changes)
	for i := range changes {
		change := &changes[i]
		change.ReportOnly = change.ReportOnly || in.Audit
		change.Desired = nil
		change.Live = nil
	}
	return changes
}

func usualDetail(in *Input, changes []drift.Change) *Detail {
	detail := &Detail{TargetState: in.Record.TargetState}
	detail.ID = in.Target.ID
	detail.Sets = in.Record.Sets
	detail.Current = changes
	advice := "to end it, have that writer leave it alone, or take it out of " + in.Target.ID.String()
	detail.Conflict = func(key string) conflict.Wording {
		return conflict.Wording{Name: in.Record.NameOf(key), Advice: advice}
	}
	switch {
	case in.AuditOnly:
		detail.WhyReportOnly = AuditSetting
	case in.Audit:
		detail.WhyReportOnly = "the declaration has mode: audit"
	}
	for _, change := range changes[:min(len(changes), state.MostDifferences)] {
		detail.Sight(Sighting{
			Key:    change.Key(),
			Name:   change.Name,
			What:   change.Describe(),
			Form:   state.MissingForm,
			Change: change,
		})
	}
	return detail
}

// usualState notes a thorough check, and drops what no longer matters.
func usualState(in *Input, protected []string) state.TargetState {
	next := in.Record.TargetState.Clone()
	if in.Thorough {
		next.Check = state.Check{Checked: in.Now, Due: in.Now.Add(state.CheckEvery)}
	}
	watchProtected(&next, protected, in.Now)
	maps.DeleteFunc(next.Items, func(_ string, item *state.Item) bool {
		return item.Conflict == nil && item.Setback == nil && !item.Ours
	})
	return next
}

// watchProtected has other writers' events noted for all that the plan says is protected, and for nothing else.
func watchProtected(next *state.TargetState, protected []string, now time.Time) {
	watched := map[string]bool{}
	for _, name := range protected {
		watched[drift.Key(name)] = true
		item := next.Item(drift.Key(name))
		if !item.Ours {
			item.Ours = true
			item.WrittenAt = now
		}
	}
	for key, item := range next.Items {
		if !watched[key] {
			item.Ours = false
			item.Tampered = nil
		}
	}
}

// EffectOf returns Last. Without that, it goes by whether the step that has ended is offered again.
// notice is then how its operation has failed, where the plan does not say.
func (p *Plan) EffectOf(in *Input) (effect *Effect, notice string) {
	if p.Last != nil {
		return p.Last, ""
	}
	intent := in.Record.Intent
	progress := in.Ended.Operation.Progress
	offered := p.Offers(intent.Fingerprint)
	undone := progress == azure.Succeeded && in.Record.OtherWriterAfter(intent.At)
	again := offered && !undone

	effect = &Effect{Failure: p.Failure}
	if p.Failure == "" || progress != azure.Failed {
		effect.Failure = in.Ended.Failure(in.Clean)
		notice = effect.Failure
	}
	switch {
	case p.SetAside && !again:
	case again && progress == azure.Succeeded:
		effect.NoEffect = true
	case again && progress == azure.Failed:
		effect.Retry = &drift.Condition{Status: drift.Failed, Code: drift.WriteFailed, Message: effect.Failure}
	case again && progress == azure.Preempted, progress == azure.Failed && len(p.Steps) > 0:
		effect.Retry = &drift.Condition{Status: drift.Pending, Code: drift.WriteFailed, Message: effect.Failure}
	case !again && (progress != azure.Failed || len(p.Changes) == 0):
		effect.Applied = true
		effect.Fixed = workedOn(in.Record)
	}
	for _, step := range intent.Steps {
		left := slices.ContainsFunc(p.Changes, func(c drift.Change) bool { return c.Key() == step.Key })
		if !left || undone && offered {
			effect.Corrections = append(effect.Corrections, Correction{
				Key:    step.Key,
				Digest: step.Digest,
				At:     in.Now,
			})
		}
	}
	return effect, notice
}

// workedOn lists the keys of the changes that the open intent was for. One that names none may work towards any.
func workedOn(record *state.Record) []string {
	keys := record.Intent.Keys()
	if len(keys) > 0 {
		return keys
	}
	for _, d := range record.Differences {
		keys = append(keys, d.Key)
	}
	return keys
}

// Offers reports whether a step is among the plan's.
func (p *Plan) Offers(fingerprint string) bool {
	return slices.ContainsFunc(p.Steps, func(step Step) bool { return step.Fingerprint == fingerprint })
}
