package cluster

import (
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/internal/spec"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/rollout"
)

// mustWait reports whether a change to a machine must wait. It gives no reason where another condition does.
func (p *planner) mustWait(batch *poolBatch, m *machine, change *drift.Change) (reasons drift.Conditions, waits bool) {
	if pause := p.pools[m.Pool.Name].pauseOf(change.Desired); pause != nil {
		return drift.Conditions{*pause}, true
	}
	urgent := m.isUrgent(change)
	if !urgent && p.onlyReported(m.Pool) || p.isEarlier(m, change) && p.isRevoked(change.Desired) {
		return nil, true
	}
	// A failure in the pool is told beside the stop that it has caused, so that one --force releases both.
	reasons = p.revisionWaits(m, change)
	if hold := p.failedInPoolHold(m, change); hold != nil {
		reasons.Add(*hold)
	}
	if len(reasons) > 0 {
		return reasons, true
	}
	if m.followsFailed(change) || p.awaitsFounder(m, change) || batch.verifying && p.bringsRevision(m, change) {
		return nil, true
	}
	if urgent {
		return nil, false
	}
	if hold := p.successorHold(m, change); hold != nil {
		return drift.Conditions{*hold}, true
	}
	if hold := p.windowHold(m.Pool); hold != nil {
		return drift.Conditions{*hold}, true
	}
	return nil, false
}

// revisionWaits says why a machine may not take the revisions that a change would bring in.
// An urgent change waits only for one that is stopped.
func (p *planner) revisionWaits(m *machine, change *drift.Change) (waits drift.Conditions) {
	if !p.isNew(m, change) {
		return nil
	}
	urgent := m.isUrgent(change)
	for _, owner := range p.pools[m.Pool.Name].owners(change.Desired) {
		// A revision that is unknown may be stopped, or waiting for a wave.
		if owner.rollout == nil && !urgent {
			waits.Addf(drift.Held, drift.SecretUnreadable,
				"the change to %s waits until the secrets of ExtensionSet/%s can be read", change.Name, owner.Name)
		}
	}
	for _, mb := range p.membersOf(m.Pool, change) {
		if mb.Answer.Code == drift.RevisionStopped {
			waits.Add(p.in.Await(mb.set.Name, mb.Answer))
		} else if wait := p.gateWait(mb); wait != nil && !urgent {
			waits.Add(*wait)
		}
	}
	return waits
}

// gateWait says why others go before a pool, or returns nil. Force takes one batch past declared waves, and past after,
// but neither past an approval nor past the cap on those in flight.
func (p *planner) gateWait(mb *member) *drift.Condition {
	wait := p.earlierHold(mb.set)
	if !mb.Answer.Open {
		wait = new(p.in.Await(mb.set.Name, mb.Answer))
	}
	policy := mb.set.Rollout
	if wait == nil || len(policy.Waves)+len(policy.After) == 0 || wait.Code == drift.AwaitingSlot ||
		p.lacksApproval(mb) {
		return wait
	}
	wait.Message += "; --force goes ahead with one batch"
	return p.unlessForced("wave "+mb.set.Name, wait)
}

// lacksApproval reports whether an approval lies ahead of a pool, whichever gate it waits at now.
func (p *planner) lacksApproval(mb *member) bool {
	if mb.Answer.Open {
		return false
	}
	waves := mb.set.Rollout.Waves
	for _, wave := range waves[:min(mb.Wave+1, len(waves))] {
		if !wave.Approval {
			continue
		}
		approved, err := p.in.Rollouts.IsOpened(p.in.Reads, mb.Revision, rollout.ApprovalGate(wave.Name))
		if p.err == nil {
			p.err = err
		}
		if !approved {
			return true
		}
	}
	return false
}

// earlierHold holds an ExtensionSet until those that it comes after have succeeded on the cluster's single machines.
// Their rollouts do not tell of a failure that has stopped none, such as a new machine's.
func (p *planner) earlierHold(declared *poolSet) *drift.Condition {
	for _, earlier := range declared.Rollout.After {
		for _, pool := range p.SinglePools() {
			for _, m := range p.machines[pool.Name] {
				if m.owes(earlier) {
					return held(drift.AwaitingEarlier,
						"ExtensionSet/%s comes after ExtensionSet/%s, which has not succeeded on %s",
						declared.Name, earlier, m.Name)
				}
			}
		}
	}
	return nil
}

// owes reports whether a machine has yet to succeed with a declaration. One that is left alone keeps nobody waiting.
func (m *machine) owes(declaration string) bool {
	if m.paused || m.live.Power == fleet.Stopped || m.desired.Instances == spec.InstancesNone {
		return false
	}
	its := func(desired *drift.DesiredExtension) bool {
		return desired != nil && desired.Set == declaration && !desired.Audit && !desired.Presence
	}
	return slices.ContainsFunc(m.plan.Changes, func(c drift.Change) bool { return its(c.Desired) }) ||
		slices.ContainsFunc(m.desired.Extensions, func(desired *drift.DesiredExtension) bool {
			e := m.plan.Met[desired]
			return its(desired) && e != nil && (e.State.Busy() || e.State.Is(fleet.Failed))
		})
}

// successorHold holds a new removal while an extension that was to arrive before it cannot.
func (p *planner) successorHold(m *machine, change *drift.Change) *drift.Condition {
	if change.Action != drift.Remove || !p.isNew(m, change) {
		return nil
	}
	for _, desired := range p.pools[m.Pool.Name].Extensions {
		related := change.Desired == nil || change.Desired.Set == desired.Set
		present := fleet.FindType(m.live.Extensions, desired.ExtensionType()) != nil
		// One that takes the same name can only come afterwards.
		namesake := desired.Key() == drift.Key(change.Name)
		if !related || present || namesake || desired.Absent || desired.Audit {
			continue
		}
		return p.unlessForced("removal "+change.Key(), held(extensions.AwaitingSuccessor,
			"%s stays in %s until %s, which may be its successor, can be installed; --force goes ahead with one batch",
			change.Name, poolPart(m.Pool), desired.Name))
	}
	return nil
}

// followsFailed reports whether a new machine's missing extension comes after one that has failed.
// A machine does not become a node without the extensions that go first.
func (m *machine) followsFailed(change *drift.Change) bool {
	if !m.fresh || change.Action != drift.Add {
		return false
	}
	return slices.ContainsFunc(m.failed, func(failed *drift.DesiredExtension) bool {
		return change.Key() == spec.ClusterBootstrapName || fleet.HasName(change.Body.ProvisionAfter, failed.Name)
	})
}

// awaitsFounder reports whether a change would have a machine join a cluster that is still being founded.
func (p *planner) awaitsFounder(m *machine, change *drift.Change) bool {
	return m.isControlPlaneBootstrap(change) && p.state.Founding && m.Pool.Join && !isFounder(m.Resource)
}

// failedInPoolHold holds a change that has failed on another machine of the pool.
func (p *planner) failedInPoolHold(m *machine, change *drift.Change) *drift.Condition {
	if m.isCompletedBy(change) || m.isControlPlaneBootstrap(change) {
		return nil
	}
	for _, other := range p.machines[m.Pool.Name] {
		if other.hasFailedWith(change.Desired) {
			return p.unlessForced("spread "+m.Pool.Name+" "+change.Key(), held(FailedInPool,
				"%s goes no further in %s, since it has failed on %s; fix it there, or use --force for one more batch",
				change.Name, poolPart(m.Pool), other.Name))
		}
	}
	return nil
}

// windowHold holds a pool's changes outside its maintenance window.
func (p *planner) windowHold(pool *spec.ClusterPool) *drift.Condition {
	opens, ever := rollout.NextWindow(rollout.Policies(p.rolloutSets(pool)), p.in.Now)
	if !ever {
		return p.unlessForced("window", held(drift.NoWindow,
			"the maintenance windows of the matching declarations never overlap; "+
				"change one, or use --force for one batch"))
	}
	if !opens.After(p.in.Now) {
		return nil
	}
	hold := held(drift.OutsideWindow,
		"outside the maintenance window, which opens at %s; --force goes ahead with one batch", phrase.Time(opens))
	hold.RetryAt = opens
	hold.KeepsPlace = true
	return p.unlessForced("window", hold)
}
