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

// trial is the write of a new revision's change to one machine. It is kept
// while the pool is taking the revision, and for as long as the machine does not work.
type trial struct {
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

// checkedTrial is a trial, and what the machine shows of it.
type checkedTrial struct {
	trial
	// wanted is nil for the removal of undeclared extensions.
	wanted  *drift.DesiredExtension
	outcome outcome
	// reason says why it has failed.
	reason string
}

// checkTrials finds out how each machine stands with the new changes that it has been sent.
func (p *planner) checkTrials() {
	kept := map[string]trial{}
	for _, pool := range p.SinglePools() {
		for _, m := range p.machines[pool.Name] {
			for _, wanted := range p.enforced(pool) {
				name := appliedName(m.Name, wanted)
				stored, known := p.state.Trials[name]
				if !known || stored.Digest != p.digestOf(pool, wanted) {
					continue
				}
				t := p.checkTrial(m, checkedTrial{trial: stored, wanted: wanted})
				inRollout := p.hasPlaceFor(pool, wanted)
				if t.outcome == failed && !inRollout && (!t.Forced || p.isStopped(pool, wanted)) {
					t.Reported = true
				}
				m.trials = append(m.trials, t)
				if inRollout || t.outcome != passed && (t.outcome != notTaken || t.Rerun) {
					kept[name] = t.trial
				}
			}
		}
	}
	p.state.Trials = kept
}

func (p *planner) hasPlaceFor(pool *spec.ClusterPool, wanted *drift.DesiredExtension) bool {
	owners := p.pools[pool.Name].owners(wanted)
	return slices.ContainsFunc(owners, func(owner *poolSet) bool { return p.hasPlace(pool, owner) })
}

// isStopped reports whether the revision of any ExtensionSet that asks for an extension is on record as stopped.
func (p *planner) isStopped(pool *spec.ClusterPool, wanted *drift.DesiredExtension) bool {
	return slices.ContainsFunc(p.pools[pool.Name].owners(wanted), func(owner *poolSet) bool { return owner.stopped })
}

func (p *planner) checkTrial(m *machine, t checkedTrial) checkedTrial {
	name := "the removal of undeclared extensions"
	if t.wanted != nil {
		name = t.wanted.Name
	}
	doubted := t.Doubted
	t.Doubted = time.Time{}
	live := m.plan.Met[t.wanted]
	switch {
	case !m.isAsDeclared(t.wanted):
		t.outcome = notTaken
	case slices.Contains(m.failed, t.wanted):
		t.outcome = failed
		t.reason = fmt.Sprintf("%s has failed on %s", name, m.Name)
	case m.live.Power == fleet.Stopped:
		t.outcome = unseen
	case live != nil && live.State.Busy() && p.in.Now.Sub(t.At) < pace.RunLimit:
		t.outcome = verifying
	case live != nil && live.State.Busy():
		t.outcome = failed
		t.reason = fmt.Sprintf("%s has not finished on %s in %.0f minutes", name, m.Name, pace.RunLimit.Minutes())
	case m.works(t.wanted) && (t.WasUnhealthy || m.isHealthy()):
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

// reportTrials tells of the machines that are not seen to work. An extension that runs, or has failed, tells of itself.
func (p *planner) reportTrials(m *machine) {
	for _, t := range m.trials {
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
func (m *machine) isAsDeclared(wanted *drift.DesiredExtension) bool {
	if wanted == nil {
		return !slices.ContainsFunc(m.plan.Changes, func(c drift.Change) bool { return c.Desired == nil })
	}
	_, met := m.plan.Met[wanted]
	return met
}

// works reports whether an extension is as declared and, if it is one to install, has run well by the agent's report.
func (m *machine) works(wanted *drift.DesiredExtension) bool {
	live := m.plan.Met[wanted]
	if live == nil {
		return m.isAsDeclared(wanted)
	}
	report := m.live.Reports[drift.Key(live.Name)].State
	suppressed := live.SuppressFailures != nil && *live.SuppressFailures
	ranWell := report.Is(fleet.Succeeded) || report.Is(fleet.Failed) && suppressed
	return ranWell && !live.State.Busy() && !live.State.Is(fleet.Failed)
}

// isHealthy reports whether a machine runs, and its health signal, if it has one, is good.
func (m *machine) isHealthy() bool { return m.live.Power == fleet.Running && !batch.Unhealthy(m.live) }

func (m *machine) hasFailedWith(wanted *drift.DesiredExtension) bool {
	return slices.Contains(m.failed, wanted) || slices.ContainsFunc(m.trials, func(t checkedTrial) bool {
		return t.wanted == wanted && t.outcome == failed
	})
}

func (m *machine) isVerifying() bool {
	return slices.ContainsFunc(m.trials, func(t checkedTrial) bool { return t.outcome == verifying })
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
	return change.Action != drift.Remove || slices.ContainsFunc(m.trials, func(t checkedTrial) bool {
		return t.wanted == change.Desired && t.outcome == passed
	})
}
