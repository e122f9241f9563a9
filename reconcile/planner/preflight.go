package planner

import (
	"cmp"
	"fmt"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/reconcile/pace"
	"holdfast/reconcile/rollout/batch"
)

// modelLimit is how many models a scale set's instances may be on. At the limit it can no longer scale out.
const modelLimit = 10

// preflight makes the checks that cost a read, just before a write to the model, and adds what
// they have against it. On a scale set at rest one read does: the one that bears on its
// upgrade policy, which also shows whether a deletion is still under way.
func (p *planner) preflight(next *step) (objected bool, err error) {
	if p.ModelsOnly {
		return false, nil
	}
	if next.grants != nil {
		return p.preflightGrants(next)
	}
	objection, showsDeletions, err := p.checkPolicy(next)
	if err != nil {
		return false, err
	}
	p.addObjection(objection)
	if !showsDeletions || !p.set.State.Is(fleet.Succeeded) {
		deleting, err := p.stillDeleting(next.changes)
		if err != nil || deleting != nil {
			p.addObjection(deleting)
			return true, err
		}
	}
	busy := cmp.Or(p.busy(), p.stillRunning(next.changes[0]))
	p.addObjection(busy)
	return objection != nil || busy != nil, nil
}

// checkPolicy also reports whether its read has shown that no extension is being deleted.
func (p *planner) checkPolicy(next *step) (objection *drift.Condition, showsDeletions bool, err error) {
	if p.set.Policy == fleet.Rolling {
		upgrade, err := p.seen.rollingUpgrade(p.Reads)
		if err != nil {
			return nil, false, err
		}
		objection = p.rollingUpgradeInTheWay(upgrade, next)
		return objection, objection == nil, nil
	}
	if p.set.Policy != fleet.Manual || p.set.Flexible {
		return nil, false, nil
	}
	carriers := batch.Carriers(p.set, p.desired)
	if p.set.Capacity < modelLimit-1 && len(carriers) == 0 {
		return nil, false, nil
	}
	outdated, err := p.seen.outdated(p.Reads)
	if err != nil {
		return nil, false, err
	}
	if err := p.explainBeforeWrite(outdated, next, carriers); err != nil {
		return nil, false, err
	}
	return p.tooManyModels(outdated), !slices.ContainsFunc(outdated, deletingAnExtension), nil
}

// addObjection takes nil for none. It starts the clock on a wait for somebody else's operation.
func (p *planner) addObjection(objection *drift.Condition) {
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
func (p *planner) otherOperation(what string) *drift.Condition {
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
func (p *planner) busy() *drift.Condition {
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
func (p *planner) forcible(condition *drift.Condition) *drift.Condition {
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

func deletingAnExtension(instance fleet.Instance) bool {
	return slices.ContainsFunc(instance.Extensions, func(e fleet.Extension) bool { return e.State.Is(fleet.Deleting) })
}

// stillDeleting says that an extension which the changes bear on is still being deleted, or returns nil.
func (p *planner) stillDeleting(changes []drift.Change) (*drift.Condition, error) {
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

func (p *planner) rollingUpgradeInTheWay(upgrade fleet.RollingUpgrade, next *step) *drift.Condition {
	const hold = "stopped upgrade"
	if upgrade.Running {
		return p.otherOperation("a rolling upgrade is under way")
	}
	// A corrected declaration may restart the upgrade that its own predecessor broke.
	ours := slices.ContainsFunc(next.changes, p.mayCure) && p.needsAnything()
	if !upgrade.Stopped || ours || p.Forced(hold) {
		return nil
	}
	return &drift.Condition{
		Status: drift.Held,
		Code:   WouldRestartUpgrade,
		Message: "the last rolling upgrade ended " + upgrade.Code + ", and any write to the model would restart it; " +
			"finish or undo that change first, or use --force",
		Hold: hold,
	}
}

// mayCure reports whether a change is by a declaration whose write has stopped the delivery to the machines.
// Any other would have Azure try the failed content again, and be blamed for it.
func (p *planner) mayCure(change drift.Change) bool {
	stop := p.Record.Rollout.Stopped()
	if stop == nil || !stop.Written {
		return false
	}
	suspects := stop.Delivering
	if slices.Contains(suspects, stop.FailedExtension) {
		suspects = []string{stop.FailedExtension}
	}
	isOwn := func(key string) bool {
		suspect := p.desiredAt(key)
		return key == change.Key() || suspect != nil && change.Desired != nil && suspect.Set == change.Desired.Set
	}
	return len(suspects) == 0 || slices.ContainsFunc(suspects, isOwn)
}

// curesFirst orders the changes for a scale set on which any write restarts a stopped upgrade.
func (p *planner) curesFirst(changes []drift.Change) []drift.Change {
	if p.set.Policy != fleet.Rolling {
		return changes
	}
	var cures, others []drift.Change
	for _, change := range changes {
		if p.mayCure(change) {
			cures = append(cures, change)
		} else {
			others = append(others, change)
		}
	}
	return append(cures, others...)
}

func (p *planner) tooManyModels(outdated []fleet.Instance) *drift.Condition {
	const hold = "models"
	// Instances on today's model will be on an old one after the write, and the new one counts too.
	models := batch.OldModels(outdated) + 1
	if len(outdated) < p.set.Capacity {
		models++
	}
	if models < modelLimit || p.Forced(hold) {
		return nil
	}
	return &drift.Condition{
		Status: drift.Held,
		Code:   ModelLimit,
		Message: fmt.Sprintf("one more write would make %d models for this scale set's instances, and at %d it cannot scale out; "+
			"upgrade the outdated instances first, or use --force", models, modelLimit),
		Hold: hold,
	}
}
