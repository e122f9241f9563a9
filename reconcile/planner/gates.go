package planner

import (
	"maps"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/rollout"
)

// gates asks the rollouts that the scale set is in, and keeps their answers.
type gates struct {
	*draft
	// progress has an entry for each declaration that has come up, and asked marks those that have an answer.
	progress []*rollout.Progress
	asked    map[string]bool
	// gated are the changes that wait at a shut gate.
	gated []gatedChange
	// machinesNeed are the declarations whose new revision the machines lack.
	machinesNeed []string
	// failed gives, by declaration, why its revision has failed here.
	failed map[string]string
}

type gatedChange struct {
	change drift.Change
	set    string
}

func (p *gates) progressIn(name string) *rollout.Progress {
	for _, progress := range p.progress {
		if progress.Revision.Name == name {
			return progress
		}
	}
	progress := &rollout.Progress{Place: p.placeIn(name)}
	p.progress = append(p.progress, progress)
	return progress
}

func (p *gates) placeIn(name string) rollout.Place {
	revision := p.revisions[name]
	place := p.ExtensionSets.Rollout(revision).PlaceOf(p.set, p.reach())
	place.Overruled = revision.Partial && len(revision.Overruled) > 0
	return place
}

// ask asks a declaration's current revision whether the scale set may take it.
func (p *gates) ask(name string) (rollout.Answer, error) {
	if p.revisions[name].Unreadable != nil {
		return rollout.Answer{}, nil
	}
	progress := p.progressIn(name)
	if p.asked[name] {
		return progress.Answer, nil
	}
	answer, err := p.Ask(progress.Place, nil)
	if err != nil {
		return answer, err
	}
	if answer.Stop != nil {
		p.offerRelease(rollout.StopHold(name))
	}
	progress.Answer = answer
	progress.Resume = answer.Resumed
	if p.asked == nil {
		p.asked = map[string]bool{}
	}
	p.asked[name] = true
	return answer, nil
}

// need notes that the scale set would take the declarations' new revisions.
func (p *gates) need(names ...string) {
	for _, name := range names {
		if p.revisions[name].Unreadable == nil {
			p.progressIn(name).Needed = true
		}
	}
}

func (p *gates) needsAnything() bool {
	return slices.ContainsFunc(p.progress, func(progress *rollout.Progress) bool { return progress.Needed })
}

// waitFor adds the condition of a shut gate. An unreadable secret has one of its own.
func (p *gates) waitFor(name string) {
	p.need(name)
	if p.revisions[name].Unreadable == nil {
		p.add(p.Await(name, p.progressIn(name).Answer))
	}
}

// followRetries lets a scale set that has failed with a revision try again, once a person has asked for that.
func (p *gates) followRetries() error {
	record := p.Record
	stops := func(item *state.Item) bool { return item.Setback != nil && item.Setback.Stops }
	if record.Rollout.Stopped() == nil && !slices.ContainsFunc(slices.Collect(maps.Values(record.Items)), stops) {
		return nil
	}
	for _, declared := range p.sets {
		at, err := p.Rollouts.Retried(p.Reads, p.ExtensionSets.Rollout(p.revisions[declared.Name]), p.set.ID)
		if err != nil {
			return err
		}
		if !at.After(record.Retried) {
			continue
		}
		record.Retried = at
		record.Retrying = record.Rollout.Stopped() != nil
		record.Check.Owed = true
		for _, item := range record.Items {
			if stops(item) {
				item.Setback = nil
			}
		}
	}
	return nil
}

// askOwnStops lets force reach a revision that failed on this very scale set, which may have no change left to ask for.
func (p *gates) askOwnStops() error {
	if p.Record.Force == nil {
		return nil
	}
	for _, declared := range p.sets {
		stop, err := p.Rollouts.StopOf(p.Reads, p.ExtensionSets.Rollout(p.revisions[declared.Name]))
		if err == nil && stop.IsOn(p.set.ID) {
			_, err = p.ask(declared.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// suspects returns the declarations to blame for a failure on the machines: those of the
// extension that failed, if one of them is being tried here, and otherwise all.
func (p *gates) suspects(failedKey string) []string {
	extension := p.desiredAt(failedKey)
	if extension == nil {
		return p.setNames()
	}
	names := p.declaring(extension)
	hasPlace := func(name string) bool { return p.Record.Places[name] != "" }
	// A member takes one extension at a time, so no other declaration has a part in its failure.
	if p.set.Flexible || p.isCanary(extension) || slices.ContainsFunc(names, hasPlace) {
		return names
	}
	return p.setNames()
}

// fail notes that revisions have failed, those of them that are being tried here.
func (p *gates) fail(names []string, reason string) {
	for _, name := range names {
		// A place is on record before it is granted, so the scale set may never have had the revision.
		gated := slices.ContainsFunc(p.gated, func(waiting gatedChange) bool {
			return waiting.set == name
		})
		if _, hasPlace := p.Record.Places[name]; !hasPlace || gated {
			continue
		}
		if p.failed == nil {
			p.failed = map[string]string{}
		}
		p.failed[name] = reason
	}
}

// standAside stops a held scale set from counting as one that later waves wait for.
// A wait in another rollout is no reason to keep its turn: that one may come after this.
func (p *gates) standAside() {
	if !p.Conditions.HasStatus(drift.Held) || p.Conditions.UnderWay() || p.step != nil {
		return
	}
	for _, progress := range p.progress {
		name := progress.Revision.Name
		// A sweep sees a pause, and its end. It does not see a hold that takes a read, and counts on the scale set.
		countedOn := progress.Needed || len(p.pauses()) == 0 && p.PausedSet(name) == nil && p.modelNeeds(name)
		if countedOn && progress.Answer.Open && p.Record.Places[name] == "" && !p.Conditions.KeepsPlaceIn(name) {
			progress.Needed = false
			progress.StandsAside = true
		}
	}
}

// reach is how many machines the first step of a change reaches.
func (p *gates) reach() int {
	byAzure := !p.set.Flexible && p.set.Policy != fleet.Manual
	switch {
	case byAzure:
		return p.set.Capacity
	case p.desired.Instances == spec.InstancesNone:
		return 0
	case p.set.Flexible:
		return min(max(p.set.Capacity, p.Record.Check.Total, len(p.instances)), 1)
	}
	return min(p.set.Capacity, 1)
}

func (p *gates) isNeeded(name string) bool {
	return slices.ContainsFunc(p.progress, func(progress *rollout.Progress) bool {
		return progress.Needed && progress.Revision.Name == name
	})
}

func (p *gates) isGated(extension *drift.DesiredExtension) bool {
	return slices.ContainsFunc(p.gated, func(waiting gatedChange) bool {
		return waiting.change.Desired == extension
	})
}

// outline is as much of a step as the loop's guards go by.
func (p *gates) outline(next *step) kind.Step {
	outline := kind.Step{What: next.what, Sets: next.owners}
	for _, name := range next.newRevisions {
		outline.Places = append(outline.Places, p.progressIn(name).Place)
	}
	reachesMachines := !next.toModel() || p.set.Policy != fleet.Manual || next.grants != nil
	if reachesMachines {
		outline.Windows = rollout.Policies(extensions.Governing(p.set, p.sets))
	}
	if next.toModel() || !p.set.Flexible {
		outline.Budget = &writeBudget
	}
	return outline
}

// objectionsTo asks the loop's guards ahead of the loop, since the machines are checked only
// if the model gets no write.
func (p *gates) objectionsTo(next *step) drift.Conditions {
	outline := p.outline(next)
	return p.Guards(&p.Input, &outline)
}
