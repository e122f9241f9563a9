package planner

import (
	"cmp"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/reconcile/lists"
	"holdfast/reconcile/rollout/batch"
)

// withheld says why one change must not be brought to a machine for now, or returns nil.
func (p *machineSteps) withheld(gap drift.Change, instance string) *drift.Condition {
	if pause := p.guards.pausedChange(gap); pause != nil {
		return pause
	}
	setback := p.memberSetbackOf(gap)
	if setback.Active(p.Now) && (setback.Members == nil || slices.Contains(setback.Members, instance)) {
		return new(setback.Condition())
	}
	if p.set.Flexible {
		return cmp.Or(p.blockedOnMember(gap, instance), p.guards.awaitsSuccessor(gap))
	}
	return nil
}

func (p *machineSteps) blockedOnMember(gap drift.Change, member string) *drift.Condition {
	i := slices.IndexFunc(p.instances, func(m fleet.Instance) bool { return m.ID == member })
	if i < 0 {
		return nil
	}
	found := batch.Blocked(&p.instances[i], gap)
	if found == nil {
		return nil
	}
	return &drift.Condition{Status: found.Status, Code: found.Code, Message: "on " + member + ", " + found.Reason}
}

func (p *machineSteps) reportWithheld(changes []drift.Change) {
	for _, change := range changes {
		if change.Desired == nil || change.Desired.Absent {
			change.Action = drift.Remove
		}
		if waits := p.guards.awaitsSuccessor(change); waits != nil {
			p.offerRelease(waits.Hold)
		}
		for _, instance := range change.Instances {
			if why := p.withheld(change, instance); why != nil {
				p.add(*why)
				break
			}
		}
	}
}

// passShutGates plans a Flexible scale set's members again without the changes
// that wait for their wave, or are stopped, if that leaves others to make.
func (p *machineSteps) passShutGates(out batch.Outcome) (batch.Outcome, error) {
	if !p.set.Flexible || len(out.Writes) == 0 {
		return out, nil
	}
	var gated []string
	shut := map[string]bool{}
	others := false
	for _, change := range out.Changes {
		waits := false
		for _, name := range p.newToMachines(out, change) {
			answer, err := p.gates.ask(name)
			if err != nil {
				return out, err
			}
			if !answer.Open {
				waits = true
				shut[name] = true
			}
		}
		if waits {
			replaced, err := p.fallback.fallBackOnMembers(change)
			if err != nil {
				return out, err
			}
			waits = !replaced
		}
		if waits {
			gated = append(gated, change.Key())
		}
		others = others || change.Enforced() && !waits
	}
	if len(shut) == 0 || !others && out.Rollout.Beside == nil {
		return out, nil
	}
	for _, name := range p.setNames() {
		if shut[name] {
			p.gates.machinesNeed = lists.AddOnce(p.gates.machinesNeed, name)
			p.gates.waitFor(name)
		}
	}
	return p.planMachines(gated)
}
