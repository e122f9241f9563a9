package cluster

import (
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
	"holdfast/reconcile/cluster/template"
	"holdfast/reconcile/rollout/batch"
)

// followRetries lets each pool that has failed with a revision try again, once a person has asked for that.
func (p *planner) followRetries() {
	retried := map[string]time.Time{}
	for _, pool := range p.SinglePools() {
		for _, declared := range p.pools[pool.Name].sets {
			name := setOf(pool, declared.Name)
			at := p.state.Retried[name]
			if asked := p.retryOf(pool, declared); asked.After(at) {
				at = asked
				p.retry(pool, declared)
			}
			if !at.IsZero() {
				retried[name] = at
			}
		}
	}
	p.state.Retried = retried
}

func (p *planner) retryOf(pool *spec.ClusterPool, declared *poolSet) time.Time {
	if declared.rollout == nil {
		return time.Time{}
	}
	at, err := p.in.Rollouts.Retried(p.in.Reads, declared.rollout, p.ScaleSet(pool).ID)
	if p.err == nil {
		p.err = err
	}
	return at
}

// retry marks the pool's failed writes. One that has come right since is left as it is.
func (p *planner) retry(pool *spec.ClusterPool, declared *poolSet) {
	for _, r := range p.resources {
		live := p.seen.machines[key(r.ID)]
		if r.Pool != pool || r.Role != template.Machine || live == nil {
			continue
		}
		for _, desired := range p.pools[pool.Name].Extensions {
			name := appliedName(r.Name, desired)
			t := p.state.RolloutWrites[name]
			e := fleet.FindType(live.Extensions, desired.ExtensionType())
			if e == nil || t.Digest != desired.Digest || desired.RequiredAtCreation || !declared.declares(desired) {
				continue
			}
			t.Rerun = e.State.Is(fleet.Failed) || !t.Doubted.IsZero() && batch.Unhealthy(live)
			p.state.RolloutWrites[name] = t
		}
	}
}

// planReruns deletes each extension that is to run again, after which it is added like any that is missing.
func (p *planner) planReruns(m *machine) {
	for _, desired := range m.desired.Extensions {
		live := m.plan.Met[desired]
		t := p.state.RolloutWrites[appliedName(m.Name, desired)]
		if live == nil || !t.Rerun || t.Digest != desired.Digest {
			continue
		}
		delete(m.plan.Met, desired)
		m.plan.Changes = slices.Insert(m.plan.Changes, 0, drift.Change{
			Action:      drift.Replace,
			Name:        live.Name,
			Desired:     desired,
			Live:        live,
			Body:        *live,
			Fingerprint: jsonvalue.Digest([]string{"rerun", desired.Digest}),
		})
	}
}

// rerunsFirst puts ahead the machines that have been sent a change, and are to take it again.
func (p *planner) rerunsFirst(machines []*machine) []*machine {
	var again, others []*machine
	for _, m := range machines {
		if slices.ContainsFunc(m.rolloutWrites, func(t checkedWrite) bool { return t.Rerun && t.outcome == notTaken }) {
			again = append(again, m)
		} else {
			others = append(others, m)
		}
	}
	return append(again, others...)
}
