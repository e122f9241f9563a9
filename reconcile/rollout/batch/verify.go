package batch

import (
	"fmt"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
)

// verifyBatch closes the batch once each of its machines works, or has left.
func (p *planner) verifyBatch() {
	batch := p.rollout.Batch
	if batch == nil || p.rollout.Failure != "" {
		return
	}
	open := false
	for _, id := range batch.Instances {
		i := slices.IndexFunc(p.machines, func(m *machine) bool { return m.ID == id })
		if i >= 0 {
			keepsOpen := p.verify(p.machines[i], batch)
			open = open || keepsOpen
		} else if _, wasUnhealthy := p.waited[forHealth.key(id)]; wasUnhealthy {
			p.fail(nil, "", "instance "+id+" was unhealthy after its upgrade, and has been deleted")
		}
	}
	if !open && p.rollout.Failure == "" {
		p.rollout.Batch = nil
	}
}

// verify records how one machine of the batch has fared, and returns whether it keeps the batch open.
func (p *planner) verify(m *machine, batch *state.Batch) (open bool) {
	switch {
	case m.Power == fleet.Stopped:
		return false
	case m.busy() || !m.Answers():
		p.wait(m, forOperation)
		if p.overdue(m, forOperation) {
			p.fail(m, "", "instance "+m.ID+" has not come back from its upgrade in 90 minutes")
		}
		return true
	case len(m.gaps) > 0 && p.hadNoEffect(m, batch):
		reason := fmt.Sprintf("instance %s was upgraded, and %s is still not as declared there", m.ID, m.gaps[0].Name)
		p.fail(m, batch.Blamed, reason) // the first gap may only have been waiting for another
		return true
	case len(m.gaps) > 0:
		return p.obstacle(m) == nil
	case len(m.unfinished) > 0:
		return true
	case slices.Contains(batch.Unhealthy, m.ID) && m.Health != fleet.Healthy:
		return false
	case m.unhealthy():
		p.awaitHealth(m)
		return true
	}
	if !slices.Contains(p.rollout.Verified, m.ID) {
		p.rollout.Verified = append(p.rollout.Verified, m.ID)
	}
	return false
}

// hadNoEffect reports whether the write that a machine needs has been made in vain. One that
// Azure did not fail is made once more, since somebody may have undone it before this look.
func (p *planner) hadNoEffect(m *machine, batch *state.Batch) bool {
	token := p.write(m).Token()
	first := slices.Index(batch.Sent, token)
	return first >= 0 && (batch.Failed || slices.Contains(batch.Sent[first+1:], token))
}

func (p *planner) awaitHealth(m *machine) {
	p.wait(m, forHealth)
	if p.overdue(m, forHealth) {
		p.fail(m, "", "instance "+m.ID+" is not healthy 20 minutes after its upgrade")
		return
	}
	p.find(drift.Pending, AwaitingHealth, "waiting for instance %s to be healthy", m.ID)
}

// verifyHealth catches what a batch's own check cannot: a machine that turns
// unhealthy after it was verified, and, where Azure upgrades, a new revision that
// leaves more than Azure's default fifth of the machines unhealthy.
func (p *planner) verifyHealth() {
	var running, unhealthy []*machine
	for _, m := range p.machines {
		if m.Power != fleet.Running || len(m.gaps) > 0 || p.excused(m) {
			continue
		}
		running = append(running, m)
		if m.unhealthy() {
			unhealthy = append(unhealthy, m)
		}
	}
	byAzure := p.Canary && p.Set.Policy != fleet.Manual && len(unhealthy)*5 > len(running)
	for _, m := range unhealthy {
		if byAzure || slices.Contains(p.rollout.Verified, m.ID) {
			p.awaitHealth(m)
		}
	}
}

// verifyAgents catches a new revision that has cut a machine off, as a wrong firewall rule would.
// Such a machine reports nothing, and would otherwise pass for one that had nothing to prove.
func (p *planner) verifyAgents() {
	if !p.Canary || !p.rollout.Written || !p.Set.ID.IsMachine() {
		return
	}
	for _, m := range p.machines {
		if m.Agent == "" || p.excused(m) {
			continue
		}
		p.wait(m, forHealth)
		if p.overdue(m, forHealth) {
			p.fail(m, "", "the machine's agent has not answered for 20 minutes since the change")
		} else {
			p.find(drift.Pending, AwaitingHealth, "waiting for the machine's agent to answer again")
		}
	}
}
