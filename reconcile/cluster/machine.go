package cluster

import (
	"slices"
	"strings"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/spec/bootstrap"
	"holdfast/reconcile/cluster/template"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/rollout/batch"
)

// machine is a single machine that exists, and the way to its declared extensions.
type machine struct {
	*template.Resource
	live *fleet.Instance
	// desired is its pool's, less what must be left as it is here.
	desired drift.Desired
	plan    drift.Plan
	// fresh is set until its creation is complete.
	fresh bool
	// deferred are the extensions that it takes only in its pool's turn, although it is fresh.
	deferred []*drift.DesiredExtension
	// paused is set if it has the pause tag.
	paused bool
	// failed are the extensions that are as declared, and have failed.
	failed []*drift.DesiredExtension
	// working are those that are as declared and have run well, if the machine is healthy.
	working []*drift.DesiredExtension
	// rolloutWrites are the new changes that it has been sent.
	rolloutWrites []checkedWrite
}

func (p *planner) inspectMachines() {
	for _, pool := range p.SinglePools() {
		p.machines[pool.Name] = p.inspect(pool)
	}
}

// inspect compares each of a pool's single machines with what is declared.
func (p *planner) inspect(pool *spec.ClusterPool) (machines []*machine) {
	for _, r := range p.resources {
		if r.Pool != pool || r.Role != template.Machine {
			continue
		}
		live := p.seen.machines[key(r.ID)]
		if live == nil || !p.usable[key(r.ID)] {
			continue
		}
		m := &machine{Resource: r, live: live, desired: p.pools[pool.Name].Desired, fresh: p.state.Unfinished[label(r)]}
		_, m.paused = p.existing(r).tag(fleet.PauseTag)
		if m.fresh {
			m.deferred = p.pools[pool.Name].deferred()
		}
		p.compare(m)
		p.holdUnverified(m)
		p.checkRequirements(m)
		machines = append(machines, m)
	}
	p.keepPredecessors(pool, machines)
	for _, m := range machines {
		for _, desired := range m.desired.Extensions {
			live := m.plan.Met[desired]
			if live != nil && !desired.Audit && live.State.Is(fleet.Failed) {
				m.failed = append(m.failed, desired)
			}
		}
		m.failed = append(m.failed, p.failedFallbacks(m)...)
		for _, desired := range p.enforced(pool) {
			if m.isHealthy() && m.works(desired) {
				m.working = append(m.working, desired)
			}
		}
		p.markReportOnly(m)
	}
	return machines
}

// compare makes a machine's plan.
func (p *planner) compare(m *machine) {
	list := slices.Clone(m.live.Extensions)
	for i := range list {
		e := &list[i]
		if desired := extensions.Declaration(m.desired, e); desired != nil && p.Stack != nil {
			e.ProvisionAfter = desired.ProvisionAfter // Azure Stack Hub cannot store an order
		}
		if e.Name == spec.ClusterBootstrapName && !e.State.Is(fleet.Succeeded) {
			// The leave to found the cluster is a difference only once it has been used.
			e.ForceUpdateTag = strings.TrimSuffix(e.ForceUpdateTag, bootstrap.FoundingTag)
		}
	}
	m.plan = extensions.Plan(m.desired, list, p.memoOf(m))
	p.planReruns(m)
}

// ignore leaves an extension of a machine as it is.
func (p *planner) ignore(m *machine, desired *drift.DesiredExtension) {
	m.desired = template.Ignore(m.desired, desired)
	p.compare(m)
}

// passOver plans again without a change that must wait, so that it keeps no other waiting, and returns the next.
// In place of one that waits for its revision, the machine keeps what it had.
func (p *planner) passOver(m *machine, waiting *drift.Change) *drift.Change {
	desired := waiting.Desired
	switch {
	case slices.Contains(m.desired.Extensions, desired):
		gated := len(p.revisionWaits(m, waiting)) > 0 || slices.Contains(m.deferred, desired)
		m.desired = template.Ignore(m.desired, desired)
		if gated {
			p.keepLastApplied(m, desired)
		}
	case m.desired.Undeclared != spec.Keep:
		m.desired.Undeclared = spec.Keep
	default:
		return nil
	}
	p.compare(m)
	i := slices.IndexFunc(m.plan.Changes, func(c drift.Change) bool { return !c.ReportOnly })
	if i < 0 {
		return nil
	}
	return &m.plan.Changes[i]
}

func (p *planner) keepLastApplied(m *machine, desired *drift.DesiredExtension) {
	if earlier := p.lastApplied(m, desired); earlier != nil {
		m.desired.Extensions = append(m.desired.Extensions, earlier)
	}
}

// isEarlier reports whether a change puts back a content that the declarations have moved on from.
func (p *planner) isEarlier(m *machine, change *drift.Change) bool {
	return change.Desired != nil && !slices.Contains(p.pools[m.Pool.Name].Extensions, change.Desired)
}

// firstChange returns the change to make first, or nil. A new machine keeps to the declared order.
func (m *machine) firstChange() (first *drift.Change) {
	for i := range m.plan.Changes {
		change := &m.plan.Changes[i]
		if !change.ReportOnly && (first == nil || !m.fresh && !m.isUrgent(first) && m.isUrgent(change)) {
			first = change
		}
	}
	return first
}

// isUrgent reports whether a change is free of waves and windows: it
// completes a new machine, registers the token that new nodes already use, or
// takes back the leave to found the cluster.
func (m *machine) isUrgent(change *drift.Change) bool {
	return m.isCompletedBy(change) || m.isControlPlaneBootstrap(change) && change.Action == drift.Update
}

// isCompletedBy reports whether a change is part of a new machine's creation.
func (m *machine) isCompletedBy(change *drift.Change) bool {
	return m.fresh && !slices.Contains(m.deferred, change.Desired)
}

func (m *machine) isControlPlaneBootstrap(change *drift.Change) bool {
	return m.Pool.IsControlPlane() && change.Key() == spec.ClusterBootstrapName
}

// running returns the extensions that a write to the machine's pool must wait for.
func (m *machine) running() (list []fleet.Extension) {
	for _, e := range m.live.Extensions {
		if e.State.Busy() && (len(m.plan.Changes) > 0 || extensions.Declaration(m.desired, &e) != nil) {
			list = append(list, e)
		}
	}
	return list
}

// heldWhole reports whether a hold keeps every change from the machine.
func (m *machine) heldWhole() bool {
	return slices.ContainsFunc(m.plan.Holds, func(hold drift.Hold) bool { return hold.Key == "" })
}

// isReachable reports whether anything can be written to the machine.
func (m *machine) isReachable() bool {
	return m.unreachable() == nil && !m.paused && !m.heldWhole()
}

// unreachable says why the machine can take no change now, or returns nil.
func (m *machine) unreachable() *drift.Condition {
	found := batch.Unreachable(m.live)
	if found == nil {
		return nil
	}
	if found.Code == batch.InstanceStopped {
		found.Code = SingleMachineStopped
	}
	return &drift.Condition{Status: found.Status, Code: found.Code, Message: m.Name + " is " + found.Reason}
}

func (m *machine) nameOf(change drift.Change) string { return nameOn(change.Name, m.Name) }

// nameOn names the change to an extension of a machine.
func nameOn(extension, machine string) string { return extension + " on " + machine }
