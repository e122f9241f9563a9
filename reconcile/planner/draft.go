package planner

import (
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/jsonvalue"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/rollout/batch"
	"holdfast/reconcile/secrets"
)

// draft is a plan so far: the target, what is declared for it, and how the two differ.
// Each part of the planner reads it, and adds to it.
type draft struct {
	target
	declarations
	// declared plans towards the declarations as they are now, and current towards what the scale set may take of them.
	declared, current drift.Plan
	// ahead are the prerequisites that the target may take now, which go before the other changes in current.
	ahead []drift.Change
	// fallbacks are the earlier contents that stand in for those that wait at a gate.
	fallbacks []*drift.DesiredExtension
	// newlyApplied are contents that the scale set is seen with for the first time.
	newlyApplied []*drift.DesiredExtension

	// machines is nil unless they have been planned, and step until one has been chosen.
	machines *batch.Outcome
	step     *step
}

// machineChanges lists all that the machines lack, whether or not it may be brought to them now.
func (p *draft) machineChanges() []drift.Change {
	if !p.set.Flexible {
		return p.machines.Changes
	}
	return drift.MergeByKey(p.machines.Changes, p.machines.Withheld)
}

func (p *draft) machinesLack(extension *drift.DesiredExtension) bool {
	if p.machines == nil {
		return p.membersUnknown()
	}
	return slices.ContainsFunc(p.machineChanges(), func(c drift.Change) bool {
		return c.Enforced() && c.Key() == extension.Key()
	})
}

// isNew reports whether the scale set has never had an extension's present content.
func (p *draft) isNew(extension *drift.DesiredExtension) bool {
	return len(p.newTo(drift.Change{Desired: extension})) > 0 && !p.hasWorked(extension)
}

func (p *draft) enforcesAnything() bool {
	return slices.ContainsFunc(p.desired.Extensions, func(e *drift.DesiredExtension) bool { return !e.Audit })
}

func (p *draft) diffModel() drift.Plan {
	desired := p.desired
	if !p.set.HasProfile {
		desired.Extensions = nil // only its members can have them
	}
	return extensions.Plan(desired, p.set.Extensions, p.Record.Memo).After(p.ahead)
}

// ignore leaves an extension as it is, in the model and on the machines, for this plan.
func (p *draft) ignore(extension *drift.DesiredExtension) {
	i := slices.Index(p.desired.Extensions, extension)
	if i < 0 {
		return
	}
	p.desired.Extensions = slices.Delete(slices.Clone(p.desired.Extensions), i, i+1)
	p.desired.Ignored = append(p.desired.Ignored, extension)
	p.current = p.diffModel()
}

func (p *draft) isFallback(extension *drift.DesiredExtension) bool {
	return slices.Contains(p.fallbacks, extension)
}

// newTo returns the declarations whose revision a change would bring in. A
// change that puts back what the scale set had has none.
func (p *draft) newTo(change drift.Change) []string {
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
func (p *draft) modelNeeds(name string) bool {
	return slices.ContainsFunc(p.declared.Changes, func(c drift.Change) bool {
		return c.Enforced() && slices.Contains(p.newTo(c), name)
	})
}

// undoesEdit reports whether a change takes back somebody's edit of an extension that the scale set had.
func (p *draft) undoesEdit(change drift.Change) bool {
	return change.Action == drift.Update && len(p.newTo(change)) == 0
}

// prerequisiteNewTo is newTo for a prerequisite.
func (p *draft) prerequisiteNewTo(change drift.Change) []string {
	extension := change.Desired
	if p.Record.Prerequisites[change.Key()].Had || p.isFallback(extension) {
		return nil
	}
	return p.declaring(extension)
}

func (p *draft) changes() []drift.Change {
	if p.machines == nil {
		return p.declared.Changes
	}
	return slices.Concat(p.declared.Changes, p.machineChanges())
}

// atWork reports whether a write is about to be made, or the scale set's own work goes on by itself.
func (p *draft) atWork() bool {
	return p.step != nil || p.Record.Intent != nil || p.Conditions.UnderWay()
}

// cleaner makes outside words safe to show and to store.
func (p *draft) cleaner() func(string) string {
	return p.Secrets.Cleaner(p.Reads, secrets.Known{Extensions: p.allDesired(), Refs: p.Record.HeldSecrets()})
}

// basis digests what the machines are held against.
func (p *draft) basis() string {
	ids := make([]string, len(p.sets))
	for i, declared := range p.sets {
		revision := p.revisions[declared.Name]
		ids[i] = revision.Full
		for _, extension := range revision.Ignored {
			ids[i] += " " + extension.Name
		}
		for _, lost := range revision.Overruled {
			ids[i] += " overruled " + lost.Extension
		}
	}
	return jsonvalue.Digest(ids)
}

// membersUnknown reports whether a scale set without a model has yet to be held against what is declared now.
func (p *draft) membersUnknown() bool {
	return !p.set.HasProfile && p.Record.Check.Basis != p.basis()
}
