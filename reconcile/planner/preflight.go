package planner

import (
	"cmp"
	"fmt"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/reconcile/rollout/batch"
)

// preflight has the checks that cost a read, just before a write to the model.
type preflight struct {
	*draft
	staging *staging
	single  *single
	gates   *gates
}

// modelLimit is how many models a scale set's instances may be on. At the limit it can no longer scale out.
const modelLimit = 10

// objects makes the checks, and adds what they have against a step.
// On a scale set at rest one read does: the one that bears on its
// upgrade policy, which also shows whether a deletion is still under way.
func (p *preflight) objects(next *step) (objected bool, err error) {
	if p.ModelsOnly {
		return false, nil
	}
	if next.grants != nil {
		return p.objectsToGrants(next)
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
	busy := cmp.Or(p.busy(), p.single.stillRunning(next.changes[0]))
	p.addObjection(busy)
	return objection != nil || busy != nil, nil
}

// checkPolicy also reports whether its read has shown that no extension is being deleted.
func (p *preflight) checkPolicy(next *step) (objection *drift.Condition, showsDeletions bool, err error) {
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
	if err := p.staging.explainBeforeWrite(outdated, next, carriers); err != nil {
		return nil, false, err
	}
	return p.tooManyModels(outdated), !slices.ContainsFunc(outdated, deletingAnExtension), nil
}

func deletingAnExtension(instance fleet.Instance) bool {
	return slices.ContainsFunc(instance.Extensions, func(e fleet.Extension) bool { return e.State.Is(fleet.Deleting) })
}

func (p *preflight) rollingUpgradeInTheWay(upgrade fleet.RollingUpgrade, next *step) *drift.Condition {
	const hold = "stopped upgrade"
	if upgrade.Running {
		return p.otherOperation("a rolling upgrade is under way")
	}
	// A corrected declaration may restart the upgrade that its own predecessor broke.
	ours := slices.ContainsFunc(next.changes, p.mayCure) && p.gates.needsAnything()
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
func (p *preflight) mayCure(change drift.Change) bool {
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
func (p *preflight) curesFirst(changes []drift.Change) []drift.Change {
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

func (p *preflight) tooManyModels(outdated []fleet.Instance) *drift.Condition {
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

// objectsToGrants makes the checks for a step of prerequisites.
// An association is a resource of its own, and disturbs no operation.
func (p *preflight) objectsToGrants(next *step) (objected bool, err error) {
	if !isIdentity(next.changes[0]) {
		return false, nil
	}
	var objection *drift.Condition
	if len(next.grants.members) == 0 {
		if objection, _, err = p.checkPolicy(next); err != nil {
			return false, err
		}
	}
	objections := []*drift.Condition{objection, p.busy()}
	for _, h := range next.grants.holders {
		if h.member != "" && h.state.Busy() {
			objections = append(objections, p.forcible(p.otherOperation(h.member+" is "+string(h.state))))
			break
		}
	}
	for _, objection := range objections {
		p.addObjection(objection)
		objected = objected || objection != nil
	}
	return objected, nil
}
