package planner

import (
	"cmp"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/reconcile/pace"
)

// This file has the waits for somebody else's operation on the target.

// addObjection takes nil for none. It starts the clock on a wait for somebody else's operation.
func (p *target) addObjection(objection *drift.Condition) {
	if objection == nil {
		return
	}
	if objection.Code == OtherOperation || objection.Code == OtherOperationStuck {
		p.Record.BusySince = cmp.Or(p.Record.BusySince, p.Now)
		p.awaitsOthers = true
	}
	p.add(*objection)
}

// otherOperation waits for an operation that is not ours: a write now could cancel it.
func (p *target) otherOperation(what string) *drift.Condition {
	since := cmp.Or(p.Record.BusySince, p.Now)
	condition := &drift.Condition{
		Status:  drift.Pending,
		Code:    OtherOperation,
		Message: "waiting: " + what,
		RetryAt: p.NextPass(since),
	}
	if p.Now.Sub(since) >= pace.StuckAfter {
		condition.Status = drift.Held
		condition.Code = OtherOperationStuck
		condition.Message = "stuck since " + phrase.Time(since) + ": " + what + "; Holdfast goes on once that ends"
	}
	return condition
}

// busy says that another operation is under way on the scale set, or returns nil.
func (p *target) busy() *drift.Condition {
	state := p.set.State
	if state.Is(fleet.Deleting) {
		return p.otherOperation("the " + p.noun() + " is being deleted")
	}
	if !state.Busy() {
		return nil
	}
	return p.forcible(p.otherOperation("the " + p.noun() + " is " + string(state)))
}

// forcible lets --force end the wait for an operation that is stuck.
func (p *target) forcible(condition *drift.Condition) *drift.Condition {
	const hold = "busy"
	if condition.Code == OtherOperationStuck {
		if p.Forced(hold) {
			return nil
		}
		condition.Hold = hold
		condition.Message += ", or with --force, which may cancel that operation"
	}
	return condition
}

// stillDeleting says that an extension which the changes bear on is still being deleted, or returns nil.
func (p *target) stillDeleting(changes []drift.Change) (*drift.Condition, error) {
	list, err := p.seen.extensions(p.Reads)
	for _, live := range list {
		bearsOn := func(c drift.Change) bool {
			return drift.Key(c.Name) == drift.Key(live.Name) || c.Body.Is(live.ExtensionType)
		}
		if live.State.Is(fleet.Deleting) && slices.ContainsFunc(changes, bearsOn) {
			return p.otherOperation(live.Name + " is still Deleting"), err
		}
	}
	return nil, err
}
