package planner

import (
	"fmt"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/rollout/batch"
)

// successors keeps an extension until the one that replaces it is healthy.
type successors struct{ *draft }

// keepPredecessors sets aside each removal from the lists whose removeAfter is
// not yet healthy on the machines. Only a read in this very pass can show that it is.
func (p *successors) keepPredecessors(lists ...[]fleet.Extension) error {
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
func (p *successors) checkReplaced(old *drift.DesiredExtension) (bool, error) {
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
