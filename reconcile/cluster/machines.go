package cluster

import (
	"fmt"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/reconcile/cluster/template"
	"holdfast/reconcile/extensions"
)

// poolBatch is the next batch of changes to a pool's machines, while it is put together.
type poolBatch struct {
	pool *spec.ClusterPool
	// busy is set while an extension runs on any of the machines, or their deployment does.
	busy bool
	// verifying is set while a machine that has taken a new change is yet to be seen to work.
	verifying bool
	// room is for how many more machines.
	room int
	// hasCanary is set once a machine is to take a change that has not been seen to work in the pool.
	hasCanary bool
	// alternatives is how many more changes may be offered besides each machine's first.
	alternatives int

	jobs []job
	// retries are the jobs that Azure has refused before. They go last.
	retries []job
	// waits say why other changes are not made.
	waits drift.Conditions
}

// planPool returns a job for each change that a pool's machines may take. All but one batch of them are in reserve.
func (p *planner) planPool(pool *spec.ClusterPool) []job {
	batch := &poolBatch{
		pool:         pool,
		room:         max(1, pool.Count*p.pools[pool.Name].BatchPercent/100),
		alternatives: mostJobs,
	}
	p.askForPool(pool)
	machines := p.machines[pool.Name]
	for _, m := range machines {
		for _, e := range m.running() {
			batch.busy = true
			batch.waits.Addf(drift.Pending, SingleMachineBusy, "waiting: %s on %s is %s", e.Name, m.Name, e.State)
		}
		if m.isVerifying() {
			batch.verifying = true
		}
	}
	if len(machines) > 0 && p.deployment(poolPart(pool)).running() {
		batch.busy = true
		p.awaitDeployment(poolPart(pool))
	} else {
		for _, m := range machines {
			p.report(m)
			p.reportWrites(m)
		}
		for _, m := range p.rerunsFirst(healthyFirst(machines)) {
			p.planMachine(batch, m)
		}
	}
	p.out.Conditions.Add(batch.waits...)
	batch.jobs = p.setAside(slices.Concat(batch.jobs, batch.retries))
	p.decidePlaces(batch)
	return batch.jobs
}

// healthyFirst orders machines so that the canary is one that can verify a change.
func healthyFirst(machines []*machine) []*machine {
	var healthy, others []*machine
	for _, m := range machines {
		if m.isHealthy() {
			healthy = append(healthy, m)
		} else {
			others = append(others, m)
		}
	}
	return append(healthy, others...)
}

func (p *planner) planMachine(batch *poolBatch, m *machine) {
	first := m.firstChange()
	switch {
	case first == nil:
	case m.unreachable() != nil:
		batch.waits.Add(*m.unreachable())
	case batch.busy:
	case m.paused:
		batch.waits.Addf(drift.Held, drift.PausedByTag,
			"%s is paused by the tag %s; remove the tag to go on", m.Name, fleet.PauseTag)
	case !m.heldWhole():
		p.planChanges(batch, m, first)
	}
}

// planChanges makes a job of the first change that need not wait. Those after it are for when a guard stops that.
func (p *planner) planChanges(batch *poolBatch, m *machine, first *drift.Change) {
	planned := false
	for next := first; next != nil && (!planned || batch.alternatives > 0); next = p.passOver(m, next) {
		if planned && next.Action == drift.Remove && p.isNew(m, next) {
			continue // what goes first may be its successor
		}
		if reasons, waits := p.mustWait(batch, m, next); waits {
			batch.waits.Add(reasons...)
			continue
		}
		j := p.extensionJob(m, *next)
		if p.isEarlier(m, next) {
			p.reportEarlier(m, *next, &j)
		}
		if _, refused := p.refusals[j.what]; refused {
			j.reserve = true
			batch.retries = append(batch.retries, j)
			continue
		}
		if planned {
			j.reserve = true
			batch.alternatives--
		} else {
			canary := p.bringsRevision(m, next) && p.needsCanary(m.Pool, next)
			j.reserve = !batch.takeRoom(m.isCompletedBy(next), canary)
		}
		batch.jobs = append(batch.jobs, j)
		planned = true
	}
}

// takeRoom adds a machine to the batch, and reports false if there is no room for it.
func (b *poolBatch) takeRoom(completes, canary bool) bool {
	switch {
	case completes && !b.pool.IsControlPlane():
		return true
	case b.room <= 0, canary && b.hasCanary:
		return false
	}
	b.hasCanary = b.hasCanary || canary
	b.room--
	if b.pool.IsControlPlane() {
		b.room = 0
	}
	return true
}

// onlyReported reports whether a pool falls under rollout.instances: none.
func (p *planner) onlyReported(pool *spec.ClusterPool) bool {
	return slices.ContainsFunc(p.rolloutSets(pool), func(s *spec.ExtensionSet) bool {
		return s.Rollout.Instances == spec.InstancesNone
	})
}

func (p *planner) markReportOnly(m *machine) {
	for i := range m.plan.Changes {
		change := &m.plan.Changes[i]
		if p.onlyReported(m.Pool) && !m.isUrgent(change) {
			change.ReportOnly = true
			p.out.Conditions.Addf(drift.Drifted, drift.ReportOnly,
				"reported only: the machines of %s fall under rollout.instances: none", poolPart(m.Pool))
		}
	}
}

// report says how a machine stands.
func (p *planner) report(m *machine) {
	for _, desired := range m.failed {
		p.out.Conditions.Addf(drift.Failed, SingleMachineFailed,
			"%s has failed on %s: see az vm get-instance-view -g %s -n %[2]s; "+
				"it runs again once its declaration changes, or you delete the extension",
			desired.Name, m.Name, p.ResourceGroup)
	}
	for _, hold := range m.plan.Holds {
		where := m.Name
		if slices.Contains(m.desired.Holds, hold) {
			where = string(poolPart(m.Pool))
		}
		p.out.Conditions.Addf(drift.Held, hold.Code, "%s: %s", where, hold.Reason)
	}
	p.out.Notices = append(p.out.Notices, m.plan.Notices...)
	for _, change := range m.plan.Changes {
		p.out.Changes = append(p.out.Changes, m.shown(change))
		if installsVersion(change) {
			p.noteInstall(m.Pool, change.Desired)
		}
	}
}

// reportEarlier lists the putting back of an earlier content as a change of
// its own, which is done while the declared one is still to come.
func (p *planner) reportEarlier(m *machine, change drift.Change, j *job) {
	shown := m.shown(change)
	shown.Name += " as it was"
	p.out.Changes = append(p.out.Changes, shown)
	p.out.Secrets.Extensions = append(p.out.Secrets.Extensions, change.Desired)
	j.what += " as it was"
	j.fixes = append(j.fixes, shown.Name)
}

// shown returns a machine's change as one of the cluster's.
func (m *machine) shown(change drift.Change) drift.Change {
	shown := drift.Change{
		Action:      change.Action,
		Name:        m.nameOf(change),
		Fields:      change.Fields,
		ReportOnly:  change.ReportOnly,
		Fingerprint: "undeclared",
	}
	if change.Desired != nil {
		shown.Fingerprint = change.Desired.Digest
	}
	return shown
}

// installsVersion reports whether a change writes an extension at a version that the machine does not have.
func installsVersion(change drift.Change) bool {
	if change.Desired == nil || change.ReportOnly || change.Action == drift.Remove {
		return false
	}
	return change.Action != drift.Update || !extensions.Offered(change.Desired, []string{change.Live.Version})
}

func (p *planner) extensionJob(m *machine, change drift.Change) job {
	j := job{
		what:        fmt.Sprintf("%s %s", change.Action, m.nameOf(change)),
		fingerprint: m.Name + change.Fingerprint,
		fixes:       []string{m.nameOf(change)},
		touches:     p.ScaleSet(m.Pool).ID,
		sets:        p.pools[m.Pool.Name].ownerNames(change.Desired),
		machine:     m.Name,
		change:      change,
	}
	if change.Desired != nil {
		p.noteChange(&j.notes, m.Pool, change, !p.isEarlier(m, &change) && p.isNew(m, &change))
	}
	if members := p.membersOf(m.Pool, &change); len(members) > 0 && p.bringsRevision(m, &change) {
		j.rolloutWrite = &rolloutWrite{
			Digest:       p.digestOf(m.Pool, change.Desired),
			At:           p.in.Now,
			WasUnhealthy: !m.isHealthy(),
		}
		for _, mb := range members {
			if mb.Answer.Open {
				j.places = append(j.places, mb.Place)
			} else {
				j.rolloutWrite.Forced = true
			}
		}
	}
	if p.state.Founding && isFounder(m.Resource) && change.Key() == spec.ClusterBootstrapName {
		founding := template.Extension{Body: change.Body, Desired: change.Desired}.Founding()
		j.change.Body = founding.Body
		j.change.Desired = founding.Desired
	} else if m.isControlPlaneBootstrap(&change) {
		j.change.Desired = p.inheriting(change.Desired)
	}
	return j
}
