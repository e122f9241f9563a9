package cluster

import (
	"fmt"
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/reconcile/pace"
	"holdfast/reconcile/rollout/batch"
)

// rolloutWrite is the write of a new revision's change to one machine. It is kept
// while the pool is taking the revision, and for as long as the machine does not work.
type rolloutWrite struct {
	Digest string    `json:"digest"`
	At     time.Time `json:"at"`
	// WasUnhealthy keeps the change from being blamed for the machine's health.
	WasUnhealthy bool `json:"wasUnhealthy,omitempty"`
	// Forced is set if it was sent ahead of the pool's turn, and so with no place in the rollout.
	Forced bool `json:"forced,omitempty"`
	// Doubted is since when the extension has finished, and the machine has not been seen to work.
	Doubted time.Time `json:"doubted,omitzero"`
	// Reported is set once its failure has stopped the revision. If a person resumes that, it does not do so again.
	Reported bool `json:"reported,omitempty"`
	// Rerun is set from when a person asks for a retry until the machine has been sent the change again.
	Rerun bool `json:"rerun,omitempty"`
}

type outcome int

const (
	// notTaken is a write that the machine does not show.
	notTaken outcome = iota
	// unseen is a write to a machine that has since been stopped.
	unseen
	verifying
	passed
	failed
)

// checkedWrite is a rolloutWrite, and what the machine shows of it.
type checkedWrite struct {
	rolloutWrite
	// desired is nil for the removal of undeclared extensions.
	desired *drift.DesiredExtension
	outcome outcome
	// reason says why it has failed.
	reason string
}

// checkWrites finds out how each machine stands with the new changes that it has been sent.
func (p *planner) checkWrites() {
	kept := map[string]rolloutWrite{}
	for _, pool := range p.SinglePools() {
		for _, m := range p.machines[pool.Name] {
			for _, desired := range p.enforced(pool) {
				name := appliedName(m.Name, desired)
				stored, known := p.state.RolloutWrites[name]
				if !known || stored.Digest != p.digestOf(pool, desired) {
					continue
				}
				t := p.checkWrite(m, checkedWrite{rolloutWrite: stored, desired: desired})
				inRollout := p.hasPlaceFor(pool, desired)
				if t.outcome == failed && !inRollout && (!t.Forced || p.isStopped(pool, desired)) {
					t.Reported = true
				}
				m.rolloutWrites = append(m.rolloutWrites, t)
				if inRollout || t.outcome != passed && (t.outcome != notTaken || t.Rerun) {
					kept[name] = t.rolloutWrite
				}
			}
		}
	}
	p.state.RolloutWrites = kept
}

func (p *planner) hasPlaceFor(pool *spec.ClusterPool, desired *drift.DesiredExtension) bool {
	owners := p.pools[pool.Name].owners(desired)
	return slices.ContainsFunc(owners, func(owner *poolSet) bool { return p.hasPlace(pool, owner) })
}

// isStopped reports whether the revision of any ExtensionSet that asks for an extension is on record as stopped.
func (p *planner) isStopped(pool *spec.ClusterPool, desired *drift.DesiredExtension) bool {
	return slices.ContainsFunc(p.pools[pool.Name].owners(desired), func(owner *poolSet) bool { return owner.stopped })
}

func (p *planner) checkWrite(m *machine, t checkedWrite) checkedWrite {
	name := "the removal of undeclared extensions"
	if t.desired != nil {
		name = t.desired.Name
	}
	doubted := t.Doubted
	t.Doubted = time.Time{}
	live := m.plan.Met[t.desired]
	switch {
	case !m.isAsDeclared(t.desired):
		t.outcome = notTaken
	case slices.Contains(m.failed, t.desired):
		t.outcome = failed
		t.reason = fmt.Sprintf("%s has failed on %s", name, m.Name)
	case m.live.Power == fleet.Stopped:
		t.outcome = unseen
	case live != nil && live.State.Busy() && p.in.Now.Sub(t.At) < pace.RunLimit:
		t.outcome = verifying
	case live != nil && live.State.Busy():
		t.outcome = failed
		t.reason = fmt.Sprintf("%s has not finished on %s in %.0f minutes", name, m.Name, pace.RunLimit.Minutes())
	case m.works(t.desired) && (t.WasUnhealthy || m.isHealthy()):
		t.outcome = passed
	case doubted.IsZero():
		t.outcome = verifying
		t.Doubted = p.in.Now
	case p.in.Now.Sub(doubted) < pace.HealthLimit:
		t.outcome = verifying
		t.Doubted = doubted
	default:
		t.outcome = failed
		t.Doubted = doubted
		t.reason = fmt.Sprintf("%s is not healthy with %s", m.Name, name)
	}
	return t
}

// reportWrites tells of the machines that are not seen to work. An extension that runs, or has failed, tells of itself.
func (p *planner) reportWrites(m *machine) {
	for _, t := range m.rolloutWrites {
		switch {
		case t.Doubted.IsZero():
		case t.outcome == verifying:
			p.out.Conditions.Add(drift.Condition{
				Status:  drift.Pending,
				Code:    batch.AwaitingHealth,
				Message: "waiting for " + m.Name + " to be healthy",
				Since:   t.Doubted,
			})
		case t.outcome == failed:
			p.out.Conditions.Addf(drift.Failed, SingleMachineUnhealthy,
				"%s: see az vm get-instance-view -g %s -n %s", t.reason, p.ResourceGroup, m.Name)
		}
	}
}

// isAsDeclared reports whether a machine needs no change to an extension. nil stands for the undeclared ones.
func (m *machine) isAsDeclared(desired *drift.DesiredExtension) bool {
	if desired == nil {
		return !slices.ContainsFunc(m.plan.Changes, func(c drift.Change) bool { return c.Desired == nil })
	}
	_, met := m.plan.Met[desired]
	return met
}

// works reports whether an extension is as declared and, if it is one to install, has run well by the agent's report.
func (m *machine) works(desired *drift.DesiredExtension) bool {
	live := m.plan.Met[desired]
	if live == nil {
		return m.isAsDeclared(desired)
	}
	report := m.live.Reports[drift.Key(live.Name)].State
	suppressed := live.SuppressFailures != nil && *live.SuppressFailures
	ranWell := report.Is(fleet.Succeeded) || report.Is(fleet.Failed) && suppressed
	return ranWell && !live.State.Busy() && !live.State.Is(fleet.Failed)
}

// isHealthy reports whether a machine runs, and its health signal, if it has one, is good.
func (m *machine) isHealthy() bool { return m.live.Power == fleet.Running && !batch.Unhealthy(m.live) }

func (m *machine) hasFailedWith(desired *drift.DesiredExtension) bool {
	return slices.Contains(m.failed, desired) || slices.ContainsFunc(m.rolloutWrites, func(t checkedWrite) bool {
		return t.desired == desired && t.outcome == failed
	})
}

func (m *machine) isVerifying() bool {
	return slices.ContainsFunc(m.rolloutWrites, func(t checkedWrite) bool { return t.outcome == verifying })
}

// needsCanary reports whether a new change has yet to be seen to work in a pool,
// on a machine that has all the rest of its revision too.
func (p *planner) needsCanary(pool *spec.ClusterPool, change *drift.Change) bool {
	members := p.membersOf(pool, change)
	for _, m := range p.machines[pool.Name] {
		behind := slices.ContainsFunc(members, func(mb *member) bool { return mb.behind[m.Name] })
		if !behind && slices.Contains(m.working, change.Desired) && m.hasPassed(change) {
			return false
		}
	}
	return true
}

// hasPassed keeps a machine that never had an extension from vouching for its removal.
func (m *machine) hasPassed(change *drift.Change) bool {
	return change.Action != drift.Remove || slices.ContainsFunc(m.rolloutWrites, func(t checkedWrite) bool {
		return t.desired == change.Desired && t.outcome == passed
	})
}
