package planner

import (
	"maps"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/state"
	"holdfast/reconcile/rollout"
)

// rollouts is what a plan learns about the rollouts that its scale set is in.
type rollouts struct {
	// progress has an entry for each declaration that has come up, and asked marks those that have an answer.
	progress []*rollout.Progress
	asked    map[string]bool
	// gated are the changes that wait at a shut gate.
	gated []gatedChange
	// fallbacks are the earlier contents that stand in for them.
	fallbacks []*drift.DesiredExtension
	// machinesNeed are the declarations whose new revision the machines lack.
	machinesNeed []string
	// failed gives, by declaration, why its revision has failed here.
	failed map[string]string
}

type gatedChange struct {
	change drift.Change
	set    string
}

func (p *planner) progressIn(name string) *rollout.Progress {
	for _, progress := range p.rollouts.progress {
		if progress.Revision.Name == name {
			return progress
		}
	}
	progress := &rollout.Progress{Place: p.placeIn(name)}
	p.rollouts.progress = append(p.rollouts.progress, progress)
	return progress
}

func (p *planner) placeIn(name string) rollout.Place {
	revision := p.revisions[name]
	place := p.ExtensionSets.Rollout(revision).PlaceOf(p.set, p.reach())
	place.Overruled = revision.Partial && len(revision.Overruled) > 0
	return place
}

// ask asks a declaration's current revision whether the scale set may take it.
func (p *planner) ask(name string) (rollout.Answer, error) {
	if p.revisions[name].Unreadable != nil {
		return rollout.Answer{}, nil
	}
	progress := p.progressIn(name)
	if p.rollouts.asked[name] {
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
	if p.rollouts.asked == nil {
		p.rollouts.asked = map[string]bool{}
	}
	p.rollouts.asked[name] = true
	return answer, nil
}

// need notes that the scale set would take the declarations' new revisions.
func (p *planner) need(names ...string) {
	for _, name := range names {
		if p.revisions[name].Unreadable == nil {
			p.progressIn(name).Needed = true
		}
	}
}

func (p *planner) needsAnything() bool {
	return slices.ContainsFunc(p.rollouts.progress, func(progress *rollout.Progress) bool { return progress.Needed })
}

// waitFor adds the condition of a shut gate. An unreadable secret has one of its own.
func (p *planner) waitFor(name string) {
	p.need(name)
	if p.revisions[name].Unreadable == nil {
		p.add(p.Await(name, p.progressIn(name).Answer))
	}
}

// newTo returns the declarations whose revision a change would bring in. A
// change that puts back what the scale set had has none.
func (p *planner) newTo(change drift.Change) []string {
	if change.Prerequisite != nil {
		return p.prerequisiteNewTo(change)
	}
	if extension := change.Desired; extension != nil {
		item := p.Record.Items[extension.Key()]
		if p.isFallback(extension) ||
			item != nil && item.LastApplied == extension.Digest && item.Canary != extension.Digest {
			return nil
		}
		return p.declaring(extension)
	}
	var names []string
	for _, declared := range p.sets {
		if p.Record.Pruned[declared.Name] != p.revisions[declared.Name].Base {
			names = append(names, declared.Name)
		}
	}
	return names
}

// modelNeeds reports whether the model has yet to take something of a declaration's revision.
func (p *planner) modelNeeds(name string) bool {
	return slices.ContainsFunc(p.declared.Changes, func(c drift.Change) bool {
		return c.Enforced() && slices.Contains(p.newTo(c), name)
	})
}

// isCanary reports whether an extension's content has yet to be verified on this scale set.
func (p *planner) isCanary(extension *drift.DesiredExtension) bool {
	if extension == nil {
		return false
	}
	item := p.Record.Items[extension.Key()]
	return item != nil && item.Canary == extension.Digest
}

// keepToOpenGates plans again without the revisions that the scale set may not
// take yet, with what it had before in their place.
func (p *planner) keepToOpenGates() error {
	for _, change := range p.declared.Changes {
		if change.ReportOnly {
			continue
		}
		for _, name := range p.newTo(change) {
			answer, err := p.ask(name)
			if err != nil {
				return err
			}
			if !answer.Open {
				p.rollouts.gated = append(p.rollouts.gated, gatedChange{change, name})
			}
		}
	}
	if err := p.askOwnStops(); err != nil {
		return err
	}
	if len(p.rollouts.gated) == 0 {
		return nil
	}
	for _, waiting := range p.rollouts.gated {
		if err := p.fallBack(waiting.change.Desired); err != nil {
			return err
		}
	}
	for _, name := range p.setNames() {
		awaitsNew := func(waiting gatedChange) bool { return waiting.set == name && waiting.change.Action == drift.Add }
		if slices.ContainsFunc(p.rollouts.gated, awaitsNew) {
			if err := p.keepReplaced(name); err != nil {
				return err
			}
		}
	}
	p.current = p.diffModel()
	return nil
}

// followRetries lets a scale set that has failed with a revision try again, once a person has asked for that.
func (p *planner) followRetries() error {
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
func (p *planner) askOwnStops() error {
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
func (p *planner) suspects(failedKey string) []string {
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
func (p *planner) fail(names []string, reason string) {
	for _, name := range names {
		// A place is on record before it is granted, so the scale set may never have had the revision.
		gated := slices.ContainsFunc(p.rollouts.gated, func(waiting gatedChange) bool {
			return waiting.set == name
		})
		if _, hasPlace := p.Record.Places[name]; !hasPlace || gated {
			continue
		}
		if p.rollouts.failed == nil {
			p.rollouts.failed = map[string]string{}
		}
		p.rollouts.failed[name] = reason
	}
}

// standAside stops a held scale set from counting as one that later waves wait for.
// A wait in another rollout is no reason to keep its turn: that one may come after this.
func (p *planner) standAside() {
	if !p.Conditions.HasStatus(drift.Held) || p.Conditions.UnderWay() || p.step != nil {
		return
	}
	for _, progress := range p.rollouts.progress {
		name := progress.Revision.Name
		// A sweep sees a pause, and its end. It does not see a hold that takes a read, and counts on the scale set.
		countedOn := progress.Needed || len(p.pauses()) == 0 && p.PausedSet(name) == nil && p.modelNeeds(name)
		if countedOn && progress.Answer.Open && p.Record.Places[name] == "" && !p.Conditions.KeepsPlaceIn(name) {
			progress.Needed = false
			progress.StandsAside = true
		}
	}
}

// progress says how the scale set stands in each rollout that has come up, or in which it has a place.
func (p *planner) progress() []rollout.Progress {
	for _, name := range slices.Sorted(maps.Keys(p.Record.Places)) {
		if p.revisions[name] != nil {
			p.progressIn(name)
		}
	}
	var all []rollout.Progress
	for _, entry := range p.rollouts.progress {
		progress := *entry
		name := progress.Revision.Name
		if reason := p.rollouts.failed[name]; reason != "" {
			progress.Phase = state.Failed
			progress.Reason = reason
		} else if p.hasVerified(name) {
			progress.Phase = state.Verified
		}
		if progress.Phase == rollout.Pending && p.machines != nil {
			progress.Has = p.hasAllOf(name)
			progress.Works = slices.Sorted(maps.Keys(p.scanResultFor(name).Works))
		}
		all = append(all, progress)
	}
	return all
}

// hasVerified reports whether running machines have been seen to work with all of a declaration's revision.
func (p *planner) hasVerified(name string) bool {
	if p.machines == nil || p.machines.Working == 0 || p.revisions[name].Partial {
		return false
	}
	isPart := func(extension *drift.DesiredExtension) bool { return p.enforces(name, extension) }
	ignored := slices.ContainsFunc(p.desired.Ignored, isPart)
	held := slices.ContainsFunc(p.current.Holds, func(hold drift.Hold) bool { return isPart(p.desiredAt(hold.Key)) })
	untried := slices.ContainsFunc(p.machines.Untried, func(key string) bool { return isPart(p.desiredAt(key)) })
	return !ignored && !held && !untried && !p.modelNeeds(name)
}

// hasAllOf reports whether nothing of a declaration's revision is left that the scale set could be given.
func (p *planner) hasAllOf(name string) bool {
	lacked := func(extension *drift.DesiredExtension) bool { return p.isPartOf(name, extension) && p.lacks(extension) }
	return !p.modelNeeds(name) && !slices.ContainsFunc(p.allDesired(), lacked)
}

// saveBases notes the edits that the scale set has taken, of declarations whose secrets vary.
func (p *planner) saveBases() {
	based := map[string]string{}
	for name, revision := range p.revisions {
		last, known := p.Record.Based[name]
		if known && revision.Unreadable != nil {
			based[name] = last
		}
		if revision.Full != revision.Base && (last == revision.Base || p.hasTaken(name)) {
			based[name] = revision.Base
		}
	}
	p.Record.Based = based
}

// hasTaken reports whether nothing of a declaration is left to write or to verify.
func (p *planner) hasTaken(name string) bool {
	onCanary := slices.ContainsFunc(p.allDesired(), func(extension *drift.DesiredExtension) bool {
		return p.isCanary(extension) && slices.Contains(p.declaring(extension), name)
	})
	membersBehind := p.membersUnknown() || !p.set.HasProfile && !p.Record.Check.Status.AsDeclared()
	return !p.modelNeeds(name) && !onCanary && !membersBehind
}
