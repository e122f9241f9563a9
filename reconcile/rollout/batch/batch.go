package batch

import (
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/state"
)

func (p *planner) write(m *machine) Write { return Write{Instance: m.ID, Change: m.gaps[0]} }

func (p *planner) countWorking() {
	for _, m := range p.machines {
		if !m.working() {
			continue
		}
		p.out.Working++
		if len(m.reported)+len(m.holds)+len(m.withheld) == 0 {
			p.out.AsDeclared = append(p.out.AsDeclared, m.ID)
		}
	}
}

// chooseStep picks the next step, and decides whether the rollout goes on.
func (p *planner) chooseStep(ready []*machine) {
	r := p.rollout
	switch {
	case r.Failure != "" && len(r.Waiting) == 0 && p.out.Working == len(p.machines):
		// Somebody has fixed it.
		r.Failure = ""
		r.Batch = nil
	case r.Failure != "":
		lasting := slices.DeleteFunc(p.out.Conditions, func(f Condition) bool { return f.Status == drift.Pending })
		p.out.Conditions = withStop(r, lasting)
		p.out.Waiting = false
	case r.Batch != nil:
		p.out.Batch = r.Batch
		p.send(slices.DeleteFunc(ready, func(m *machine) bool { return !p.inBatch(m) || len(m.unfinished) > 0 }))
		if len(p.out.Writes) == 0 { // otherwise it is they that are waited for, and a guard may hold them for days
			p.find(drift.Pending, VerifyingBatch, "verifying %s", Instances(r.Batch.Instances))
			p.out.Waiting = true
		}
	case len(ready) > 0 && !p.recovering():
		p.startBatch(ready)
	}
	p.out.Rollout = r
}

// withStop puts a rollout's stop first, in place of the condition that caused it. The record names the extension
// that failed but not the machine, so a stop that may quote output stands for the first machine that has some.
func withStop(r *state.Rollout, conditions []Condition) []Condition {
	stop := Condition{
		Status: drift.Failed,
		Code:   RolloutStopped,
		Reason: "the rollout is stopped: " + r.Failure + "; change the declaration, or use --force to go on",
	}
	others := slices.DeleteFunc(conditions, func(f Condition) bool {
		return f.Reason == r.Failure || f.quotable != "" && f.quotable == r.FailedExtension
	})
	return slices.Insert(others, 0, stop)
}

// recovering reports whether an upgraded machine's health is in doubt.
func (p *planner) recovering() bool {
	return slices.ContainsFunc(p.rollout.Verified, func(id string) bool {
		_, waiting := p.rollout.Waiting[forHealth.key(id)]
		return waiting
	})
}

func (p *planner) startBatch(ready []*machine) {
	size := 1
	if len(p.rollout.Verified) > 0 {
		size = max(1, len(p.machines)*p.Desired.BatchPercent/100)
	}
	if p.Set.Flexible {
		size = min(size, memberLimit)
	}
	// Only a healthy machine can show that the change does no harm.
	healthy := slices.DeleteFunc(slices.Clone(ready), (*machine).unhealthy)
	others := slices.DeleteFunc(ready, func(m *machine) bool { return !m.unhealthy() })
	chosen := slices.Concat(healthy, others)
	chosen = chosen[:min(size, len(chosen))]

	p.out.Batch = &state.Batch{At: p.Now}
	for _, m := range chosen {
		p.out.Batch.Instances = append(p.out.Batch.Instances, m.ID)
		if m.unhealthy() {
			p.out.Batch.Unhealthy = append(p.out.Batch.Unhealthy, m.ID)
		}
	}
	p.send(chosen)
}

func (p *planner) send(machines []*machine) {
	for _, m := range machines {
		p.out.Writes = append(p.out.Writes, p.write(m))
	}
}
