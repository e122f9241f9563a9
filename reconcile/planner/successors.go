package planner

import (
	"fmt"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/rollout/batch"
)

// keepPredecessors sets aside each removal from the lists whose removeAfter is
// not yet healthy on the machines. Only a read in this very pass can show that it is.
func (p *planner) keepPredecessors(lists ...[]fleet.Extension) error {
	for _, old := range p.desired.Extensions {
		if old.RemoveAfter == "" || old.Audit || !inAny(lists, old) {
			continue
		}
		replaced, err := p.checkReplaced(old)
		if err != nil {
			return err
		}
		if replaced {
			continue
		}
		p.ignore(old)
		p.add(drift.Condition{
			Status:  drift.Drifted,
			Code:    extensions.AwaitingSuccessor,
			Subject: old.Key(),
			Message: fmt.Sprintf("%s stays until %s is healthy on every running instance", old.Name, old.RemoveAfter),
			RetryAt: p.Now.Add(state.RecheckEvery),
		})
	}
	return nil
}

func inAny(lists [][]fleet.Extension, absent *drift.DesiredExtension) bool {
	for _, list := range lists {
		for i := range list {
			if extensions.IsBanned(absent, &list[i]) {
				return true
			}
		}
	}
	return false
}

// checkReplaced reports whether the successor of an extension is healthy everywhere, and says where it is not.
func (p *planner) checkReplaced(old *drift.DesiredExtension) (bool, error) {
	successor := extensions.Named(p.desired, old.RemoveAfter)
	inModel, met := p.declared.Met[successor]
	if p.ModelsOnly || successor == nil || !met && p.set.HasProfile || p.Record.Rollout.Stopped() != nil {
		return false, nil
	}
	if err := p.readInstances(); err != nil {
		return false, err
	}
	lacking := batch.Unverified(successor.ExtensionType(), inModel, p.instances)
	if len(lacking) > 0 {
		p.notice(fmt.Sprintf("%s is not yet seen healthy on %s", successor.Name, batch.Instances(lacking)))
	}
	return len(lacking) == 0, nil
}

// awaitsSuccessor holds a new removal while an extension that was to arrive
// before it cannot. That may be the new agent that takes the place of the old one.
func (p *planner) awaitsSuccessor(removal drift.Change) *drift.Condition {
	// The hold stays released for the machines, once the model has been written.
	hold := "removal of " + removal.Key()
	if removal.Action != drift.Remove || len(p.newTo(removal)) == 0 || p.Forced(hold) {
		return nil
	}
	for _, extension := range slices.Concat(p.desired.Extensions, p.prerequisites.waiting) {
		otherDeclaration := removal.Desired != nil && removal.Desired.Set != extension.Set
		if extension.Absent || extension.Audit || otherDeclaration || !p.cannotArrive(extension) {
			continue
		}
		return &drift.Condition{
			Status:  drift.Held,
			Code:    extensions.AwaitingSuccessor,
			Subject: removal.Key(),
			Message: fmt.Sprintf(
				"%s stays until %s, which may be its successor, can be installed; --force removes it now",
				removal.Name, extension.Name),
			Hold: hold,
		}
	}
	return nil
}

func (p *planner) cannotArrive(extension *drift.DesiredExtension) bool {
	held := slices.ContainsFunc(p.current.Holds, func(hold drift.Hold) bool {
		return hold.Awaited && hold.Key == extension.Key()
	})
	refused := slices.ContainsFunc(p.current.Changes, func(c drift.Change) bool {
		return c.Desired == extension && c.Action == drift.Add &&
			(p.setbackOf(c) != nil || p.blockedOnMachine(c) != nil)
	})
	waits := slices.Contains(p.prerequisites.waiting, extension)
	return held || refused || waits || p.memberSetbackOf(drift.Change{Desired: extension}) != nil
}
