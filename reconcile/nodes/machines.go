package nodes

import (
	"fmt"
	"slices"
	"strings"

	"holdfast/internal/blueprint"
	"holdfast/internal/bootstrap"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/kind"
	"holdfast/internal/phrase"
	"holdfast/internal/spec"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/rollout"
)

// machine is a single machine that exists, and the way to its declared extensions.
type machine struct {
	*blueprint.Resource
	live *fleet.Instance
	// desired is its pool's, less what must be left as it is here.
	desired drift.Desired
	plan    drift.Plan
	// fresh is set until its creation is complete.
	fresh bool
	// failed are the extensions that are as declared, and have failed.
	failed []*drift.Wanted
}

func (p *planner) lacksExtensions(r *blueprint.Resource) bool {
	live := p.seen.machines[key(r.ID)]
	return p.hasFailedExtension(r) || slices.ContainsFunc(p.inputs.Extensions[r.Pool.Name], func(e blueprint.Extension) bool {
		return live == nil || fleet.FindHandler(live.Extensions, e.Body.Handler) == nil
	})
}

func (p *planner) hasFailedExtension(r *blueprint.Resource) bool {
	live := p.seen.machines[key(r.ID)]
	return live != nil && slices.ContainsFunc(live.Extensions, func(e fleet.Extension) bool { return e.State.Is(fleet.Failed) })
}

func (p *planner) planMachines() {
	machines, busy := map[*spec.ClusterPool][]*machine{}, map[*spec.ClusterPool]bool{}
	for _, pool := range p.AllPools() {
		machines[pool], busy[pool] = p.inspect(pool)
	}
	for _, pool := range p.AllPools() {
		p.awaitEarlier(pool, machines)
	}
	for _, pool := range p.AllPools() {
		p.planExtensions(pool, machines[pool], busy[pool])
	}
}

// planExtensions makes a job for each of a pool's machines that needs a change. All but one batch of them are in reserve.
func (p *planner) planExtensions(pool *spec.ClusterPool, machines []*machine, busy bool) {
	if len(machines) == 0 {
		return
	}
	if p.deployment(poolPart(pool)).running() {
		p.out.Find(drift.Pending, "waiting: the deployment %s is running", poolPart(pool).deployment(p.Cluster))
		return
	}
	sets := p.setsOf(p.look, pool)
	untouched := slices.ContainsFunc(sets, func(s *spec.ExtensionSet) bool { return s.Rollout.Instances == spec.InstancesNone })
	room := max(1, pool.Count*p.desired[pool.Name].BatchPercent/100)
	for _, m := range machines {
		for i := range m.plan.Changes {
			if change := &m.plan.Changes[i]; untouched && !m.cannotWait(change) {
				change.ReportOnly = true
				p.out.Find(drift.Drifted, "reported only: the machines of %s fall under rollout.instances: none", poolPart(pool))
			}
		}
		next := p.report(m)
		for !busy && next != nil && !m.cannotWait(next) && p.awaitsWave(pool, sets, next) {
			next = p.passOver(m, next)
		}
		if next == nil || busy || !p.mayChange(m, next, machines) || !m.cannotWait(next) && !p.inWindow(sets) {
			continue
		}
		j := p.extensionJob(m, *next)
		if pool.IsControlPlane() {
			j.reserve, room = room <= 0, 0
		} else if !m.fresh {
			j.reserve, room = room <= 0, room-1
		}
		p.jobs = append(p.jobs, j)
	}
}

// inspect plans for each of a pool's machines. busy is set while an extension runs on any of them.
func (p *planner) inspect(pool *spec.ClusterPool) (machines []*machine, busy bool) {
	if pool.Type == spec.ClusterScaleSet {
		return nil, false
	}
	desired := p.desired[pool.Name]
	for _, r := range p.resources {
		if live := p.seen.machines[key(r.ID)]; r.Pool == pool && live != nil && p.usable[key(r.ID)] {
			m := &machine{Resource: r, live: live, desired: desired, fresh: p.memory.Unfinished[label(r)]}
			p.compare(m)
			p.checkRequirements(m)
			machines = append(machines, m)
		}
	}
	p.keepPredecessors(pool, machines)
	for _, m := range machines {
		for _, wanted := range m.desired.Extensions {
			if e := m.plan.Met[wanted]; e != nil && !wanted.Audit && e.State.Is(fleet.Failed) {
				m.failed = append(m.failed, wanted)
			}
		}
		for _, e := range m.live.Extensions {
			if e.State.Busy() && (len(m.plan.Changes) > 0 || extensions.Declaration(desired, &e) != nil) {
				busy = true
				p.out.Find(drift.Pending, "waiting: %s on %s is %s", e.Name, m.Name, e.State)
			}
		}
	}
	return machines, busy
}

// compare makes a machine's plan.
func (p *planner) compare(m *machine) {
	list := slices.Clone(m.live.Extensions)
	for i := range list {
		e := &list[i]
		if wanted := extensions.Declaration(m.desired, e); wanted != nil && p.Stack != nil {
			e.ProvisionAfter = wanted.ProvisionAfter // Azure Stack Hub cannot store an order
		}
		if e.Name == spec.ClusterBootstrapName && !e.State.Is(fleet.Succeeded) {
			// The leave to found the cluster is a difference only once it has been used.
			e.ForceUpdateTag = strings.TrimSuffix(e.ForceUpdateTag, bootstrap.FoundingTag)
		}
	}
	// Holdfast made the machine, so an extension without its mark has been written by somebody else.
	m.plan = extensions.Plan(m.desired, list, func(string) drift.Memo { return drift.Memo{Ours: true} })
}

// cannotWait reports whether a change is free of waves and windows: it
// completes a new machine, registers the token that new nodes already use, or
// takes back the leave to found the cluster.
func (m *machine) cannotWait(change *drift.Change) bool {
	return m.fresh || m.Pool.IsControlPlane() && change.Key() == spec.ClusterBootstrapName && change.Action == drift.Update
}

func (m *machine) nameOf(change drift.Change) string { return change.Name + " on " + m.Name }

// report says how a machine stands, and returns its next change, if it has one.
func (p *planner) report(m *machine) (next *drift.Change) {
	for _, wanted := range m.failed {
		p.out.Find(drift.Failed, "%s has failed on %s: see az vm get-instance-view -g %s -n %[2]s; it runs again once its declaration changes, or you delete the extension",
			wanted.Name, m.Name, p.ResourceGroup)
	}
	for _, hold := range m.plan.Holds {
		p.out.Find(drift.Held, "%s: %s", m.Name, hold.Reason)
	}
	p.out.Notices = append(p.out.Notices, m.plan.Notices...)
	for i, change := range m.plan.Changes {
		shown := drift.Change{Action: change.Action, Name: m.nameOf(change), Fields: change.Fields, ReportOnly: change.ReportOnly, Fingerprint: "undeclared"}
		if change.Wanted != nil {
			shown.Fingerprint = change.Wanted.Digest
		}
		if p.out.Changes = append(p.out.Changes, shown); !change.ReportOnly && (next == nil || !m.cannotWait(next) && m.cannotWait(&change)) {
			next = &m.plan.Changes[i]
		}
	}
	if next != nil && m.live.Power == fleet.Stopped {
		p.out.Find(drift.Held, "%s is stopped, and will catch up once started", m.Name)
		return nil
	}
	return next
}

func (p *planner) mayChange(m *machine, next *drift.Change, pool []*machine) bool {
	if _, tagged := p.existing(m.Resource).tag(fleet.PauseTag); tagged {
		p.out.Find(drift.Held, "%s is paused by the tag %s; remove the tag to go on", m.Name, fleet.PauseTag)
		return false
	}
	switch {
	case slices.ContainsFunc(m.plan.Holds, func(hold drift.Hold) bool { return hold.Key == "" }):
		return false
	case m.fresh && next.Action == drift.Add && len(m.failed) > 0:
		return false // it does not become a node without the extensions that go first
	case next.Key() == spec.ClusterBootstrapName && m.Pool.IsControlPlane():
		// While the cluster is being founded, there is nothing for the others to join.
		return !p.memory.Founding || !m.Pool.Join || isFounder(m.Resource)
	case m.fresh:
		return true
	}
	i := slices.IndexFunc(pool, func(other *machine) bool { return slices.Contains(other.failed, next.Wanted) })
	if i >= 0 && !p.look.Released("spread "+m.Pool.Name+" "+next.Key()) {
		p.out.Find(drift.Held, "%s goes no further in %s, since it has failed on %s; mend it there, or use --force for one more batch", next.Name, poolPart(m.Pool), pool[i].Name)
		return false
	}
	return true
}

// awaitsWave reports whether a change must wait for scale sets to go first. The
// removal of an undeclared extension belongs to every declaration.
func (p *planner) awaitsWave(pool *spec.ClusterPool, sets []*spec.ExtensionSet, change *drift.Change) bool {
	for _, declared := range sets {
		wait, waits := p.waits[turn{pool.Name, declared.Name}]
		if waits && (change.Wanted == nil || change.Wanted.Set == declared.Name) && !p.look.Released("wave "+declared.Name) {
			p.out.Add(wait)
			return true
		}
	}
	return false
}

// passOver plans again without a change that must wait, so that it keeps no other waiting, and returns the next.
func (p *planner) passOver(m *machine, waiting *drift.Change) *drift.Change {
	switch {
	case slices.Contains(m.desired.Extensions, waiting.Wanted):
		p.spare(m, waiting.Wanted)
	case m.desired.Undeclared != spec.Keep:
		m.desired.Undeclared = spec.Keep
		p.compare(m)
	default:
		return nil
	}
	if i := slices.IndexFunc(m.plan.Changes, func(c drift.Change) bool { return !c.ReportOnly }); i >= 0 {
		return &m.plan.Changes[i]
	}
	return nil
}

func (p *planner) inWindow(sets []*spec.ExtensionSet) bool {
	opens, ever := rollout.NextWindow(sets, p.look.Now)
	if ever && !opens.After(p.look.Now) || p.look.Released("window") {
		return true
	}
	finding := kind.Finding{Status: drift.Held, Reason: "the maintenance windows of the matching declarations never overlap; change one, or use --force for one batch"}
	if ever {
		finding.Until = opens
		finding.Reason = "outside the maintenance window, which opens at " + phrase.Time(opens) + "; --force goes ahead with one batch"
	}
	p.out.Add(finding)
	return false
}

func (p *planner) extensionJob(m *machine, change drift.Change) job {
	if p.memory.Founding && isFounder(m.Resource) && change.Key() == spec.ClusterBootstrapName {
		first := blueprint.Extension{Body: change.Body, Wanted: change.Wanted}.Founding()
		change.Body, change.Wanted = first.Body, first.Wanted
	}
	return job{
		what: fmt.Sprintf("%s %s", change.Action, m.nameOf(change)), fingerprint: m.Name + change.Fingerprint,
		mends: []string{m.nameOf(change)}, touches: p.ScaleSet(m.Pool).ID, machine: m.Name, change: change,
	}
}
