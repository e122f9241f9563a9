package planner

import (
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/desired"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/rollout"
)

// fallback says what a scale set has in place of a revision that it may not take yet.
type fallback struct {
	*draft
	gates *gates
}

// fallBack puts what was last applied in the place of an extension, or else what
// the last finished revision has. It takes nil for the removal of undeclared ones.
func (p *fallback) fallBack(extension *drift.DesiredExtension) error {
	if extension == nil {
		p.desired.Undeclared = spec.Keep
	}
	if !slices.Contains(p.desired.Extensions, extension) {
		return nil
	}
	earlier, err := p.lastApplied(extension)
	if earlier != nil && earlier.Absent && !extension.Absent {
		earlier = nil // nothing is removed that is desired again
	}
	if err == nil && earlier == nil {
		earlier, err = p.adoptFinished(extension)
	}
	if err == nil {
		p.replace(extension, earlier)
	}
	return err
}

// replace ignores an extension, and desires another in its place unless that is nil.
func (p *fallback) replace(extension, earlier *drift.DesiredExtension) {
	i := slices.Index(p.desired.Extensions, extension)
	p.desired.Extensions = slices.Clone(p.desired.Extensions)
	p.desired.Ignored = append(p.desired.Ignored, extension)
	if earlier == nil {
		p.desired.Extensions = slices.Delete(p.desired.Extensions, i, i+1)
		return
	}
	p.desired.Extensions[i] = earlier
	p.fallbacks = append(p.fallbacks, earlier)
}

// lastFinished returns an extension as the last finished revision has it, or nil.
func (p *fallback) lastFinished(extension *drift.DesiredExtension) (*drift.DesiredExtension, error) {
	if extension.Absent {
		return nil, nil
	}
	all, err := p.ExtensionSets.Fallback(p.Reads, p.revisions[extension.Set], desired.Target{Set: p.set, Now: p.Now})
	i := slices.IndexFunc(all, func(e *drift.DesiredExtension) bool {
		return e.Key() == extension.Key() && installs(e)
	})
	switch {
	case err != nil:
		return nil, err
	case i < 0:
		return p.lastFinishedOverruled(extension)
	}
	return extensions.Recast(extension, all[i].Content), nil
}

// lastFinishedOverruled is for a winner by priority that has finished no revision.
// Until its turn, what it overrules is better than nothing.
func (p *fallback) lastFinishedOverruled(winner *drift.DesiredExtension) (*drift.DesiredExtension, error) {
	for _, lost := range p.revisions.Overruled(p.sets) {
		if lost.Winner != winner.Set {
			continue
		}
		all, err := p.finishedOf(lost.Set)
		if err != nil {
			return nil, err
		}
		for _, earlier := range all {
			if installs(earlier) && earlier.ExtensionType().Is(winner.ExtensionType()) {
				content := earlier.Content
				content.Name = winner.Name // so that the winner later finds it as its own
				content.Aliases = slices.Concat(winner.Aliases, content.Aliases, []string{earlier.Name})
				return extensions.Recast(winner, content), nil
			}
		}
	}
	return nil, nil
}

// finishedOf returns all of a declaration's last finished revision, which may be its current one.
func (p *fallback) finishedOf(name string) ([]*drift.DesiredExtension, error) {
	revision := p.revisions[name]
	target := desired.Target{Set: p.set, Now: p.Now}
	fate, err := p.Rollouts.FateOf(p.Reads, state.RevisionRef{Name: name, ID: revision.Base}, "")
	if err != nil {
		return nil, err
	}
	if fate != rollout.Finished {
		return p.ExtensionSets.Fallback(p.Reads, revision, target)
	}
	whole, err := p.ExtensionSets.RevisionFor(p.Reads, p.Declarations.ExtensionSet(name), target)
	if err != nil {
		return nil, err
	}
	return whole.Desired, nil
}

func installs(extension *drift.DesiredExtension) bool { return !extension.Absent && !extension.Audit }

// keepReplaced is for a declaration that swaps one extension for another. While the model
// waits for the new one, it keeps those of the last finished revision that are declared no more.
func (p *fallback) keepReplaced(name string) error {
	revision := p.revisions[name]
	all, err := p.ExtensionSets.Fallback(p.Reads, revision, desired.Target{Set: p.set, Now: p.Now})
	for _, earlier := range all {
		outline := &fleet.Extension{Name: earlier.Name, ExtensionType: earlier.ExtensionType()}
		if !installs(earlier) || !p.mayTake(earlier) || p.hasSuccessorOf(earlier) {
			continue
		}
		switch declared := extensions.Declaration(p.desired, outline); {
		case declared == nil, p.waitsToDisplace(declared, earlier):
			p.desired.Extensions = append(slices.Clip(p.desired.Extensions), earlier)
			p.fallbacks = append(p.fallbacks, earlier)
		case declared.Absent && declared.Set == name && slices.Contains(p.desired.Extensions, declared) &&
			!p.isFallback(declared):
			p.replace(declared, earlier)
		}
	}
	return err
}

// waitsToDisplace reports whether what is declared removes or renames an extension, and a gate has turned that away.
func (p *fallback) waitsToDisplace(declared, earlier *drift.DesiredExtension) bool {
	displaces := declared.Absent || declared.Key() != earlier.Key()
	return displaces && slices.Contains(p.desired.Ignored, declared) && p.gates.isGated(declared)
}

// hasSuccessorOf reports whether the scale set has begun on the revision that does without an extension.
func (p *fallback) hasSuccessorOf(earlier *drift.DesiredExtension) bool {
	return slices.ContainsFunc(p.revisions[earlier.Set].Desired, p.isCanary) || p.Record.Places[earlier.Set] != ""
}

// mayTake reports whether the model lacks an extension of a finished revision and can safely be
// given it, or has it just so.
func (p *fallback) mayTake(earlier *drift.DesiredExtension) bool {
	alone := p.desired
	alone.Extensions = []*drift.DesiredExtension{earlier}
	_, hasIt := extensions.Plan(alone, p.set.Extensions, p.Record.Memo).Met[earlier]
	hasOther := fleet.FindType(p.set.Extensions, earlier.ExtensionType()) != nil
	// A probe that is wrong here would replace healthy machines, so it waits for a person like any first one.
	risky := p.set.AutomaticRepairs && (&fleet.Extension{ExtensionType: earlier.ExtensionType()}).IsHealth()
	return hasIt || !hasOther && !risky
}

// adoptFinished returns lastFinished for a model that lacks the extension, or has
// it just so. From then on that counts as what the scale set last had.
func (p *fallback) adoptFinished(extension *drift.DesiredExtension) (*drift.DesiredExtension, error) {
	earlier, err := p.lastFinished(extension)
	if earlier == nil {
		return nil, err
	}
	item := p.Record.Items[extension.Key()]
	isCanary := item != nil && item.Canary == earlier.Digest
	mayHaveIt := !p.set.HasProfile || fleet.FindType(p.set.Extensions, earlier.ExtensionType()) != nil
	if isCanary && mayHaveIt {
		return nil, nil // it is that very content which has yet to work here
	}
	if !p.mayTake(earlier) {
		return nil, nil
	}
	if isCanary {
		item.Canary = "" // its write was never stored
	}
	p.Record.Item(extension.Key()).LastApplied = earlier.Digest
	p.newlyApplied = append(p.newlyApplied, earlier)
	return earlier, nil
}

// fallBackOnMembers does as much for a scale set without a model, where a member
// is without an extension and none has begun on the new revision of it.
func (p *fallback) fallBackOnMembers(gap drift.Change) (replaced bool, err error) {
	extension := gap.Desired
	if p.set.HasProfile || extension == nil || p.isCanary(extension) || len(gap.Instances) < len(p.instances) {
		return false, nil
	}
	lacksIt := func(member fleet.Instance) bool {
		return fleet.FindType(member.Extensions, extension.ExtensionType()) == nil
	}
	delivering := p.Record.Rollout != nil && slices.Contains(p.Record.Rollout.Delivering, gap.Key())
	if !delivering && !slices.ContainsFunc(p.instances, lacksIt) {
		return false, nil
	}
	earlier, err := p.lastFinished(extension)
	if earlier != nil {
		p.replace(extension, earlier)
	}
	return earlier != nil, err
}

// keepToOpenGates plans again without the revisions that the scale set may not
// take yet, with what it had before in their place.
func (p *fallback) keepToOpenGates() error {
	for _, change := range p.declared.Changes {
		if change.ReportOnly {
			continue
		}
		for _, name := range p.newTo(change) {
			answer, err := p.gates.ask(name)
			if err != nil {
				return err
			}
			if !answer.Open {
				p.gates.gated = append(p.gates.gated, gatedChange{change, name})
			}
		}
	}
	if err := p.gates.askOwnStops(); err != nil {
		return err
	}
	if len(p.gates.gated) == 0 {
		return nil
	}
	for _, waiting := range p.gates.gated {
		if err := p.fallBack(waiting.change.Desired); err != nil {
			return err
		}
	}
	for _, name := range p.setNames() {
		awaitsNew := func(waiting gatedChange) bool { return waiting.set == name && waiting.change.Action == drift.Add }
		if slices.ContainsFunc(p.gates.gated, awaitsNew) {
			if err := p.keepReplaced(name); err != nil {
				return err
			}
		}
	}
	p.current = p.diffModel()
	return nil
}
