package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/reconcile/cluster/template"
	"holdfast/reconcile/desired"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/lazy"
	"holdfast/reconcile/rollout"
)

// This file has new pools and machines created with the last finished revision,
// until their wave has begun with the current one.

// readFallbacks finds the earlier revisions for each pool that has something to create,
// and builds the cluster with them.
func (o *observed) readFallbacks(ctx context.Context, req kind.Request) error {
	changed := false
	for _, pool := range o.cluster.AllPools() {
		isNew := func(r *template.Resource) bool {
			return r.Pool == pool && isCompute(r) &&
				(o.seen.resources[key(r.ID)] == nil || o.state.Unfinished[label(r)])
		}
		if !slices.ContainsFunc(o.desired.resources, isNew) {
			continue
		}
		declared := o.desired.pools[pool.Name]
		if err := declared.readFallback(ctx, req, o.cluster.ScaleSet(pool)); err != nil {
			return fmt.Errorf("pool %s: %w", pool.Name, err)
		}
		changed = changed || declared.fallback != nil
	}
	if changed {
		o.desired.build(o.state)
	}
	return nil
}

func (d *desiredPool) readFallback(ctx context.Context, req kind.Request, view *fleet.Resource) error {
	revisions := maps.Clone(d.revisions)
	for _, declared := range d.sets {
		earlier, err := lazy.Do(ctx, func(reads *lazy.Reads) ([]*drift.DesiredExtension, error) {
			return d.earlierOf(reads, req, declared, view)
		})
		if err != nil {
			return err
		}
		revision := *revisions[declared.Name]
		if len(earlier) == 0 || template.LacksEssential(earlier, revision.Desired, view) {
			continue
		}
		revision.Desired = earlier
		revisions[declared.Name] = &revision
		declared.fallsBack = true
		req.Secrets.Include(earlier...)
	}
	if !d.fallsBack() {
		return nil
	}
	merged := req.ExtensionSets.Merge(view, req.ExtensionSets.Matching(view), revisions)
	merged.Ignored = d.Ignored
	merged.Holds = d.Holds
	d.fallback = &merged
	return nil
}

// earlierOf returns nil if the current revision is the one to take. A bootstrap's always is, since an earlier
// token may join nothing, and so is a rotation of the pool's own secrets, whose earlier versions are not kept.
func (d *desiredPool) earlierOf(
	reads *lazy.Reads, req kind.Request, declared *poolSet, view *fleet.Resource,
) ([]*drift.DesiredExtension, error) {
	if declared.rollout == nil || declared.bootstrap || declared.rollout.IsRotation() {
		return nil, nil
	}
	answer, err := req.Rollouts.Ask(reads, rollout.Question{Place: declared.rollout.PlaceOfPart(view), Now: req.Now})
	if err != nil || answer.Begun {
		return nil, err
	}
	return req.ExtensionSets.Fallback(reads, d.revisions[declared.Name], desired.Target{Set: view, Now: req.Now})
}

func (d *desiredPool) fallsBack() bool {
	return slices.ContainsFunc(d.sets, func(declared *poolSet) bool { return declared.fallsBack })
}

// earlierFor returns what a new machine takes in place of an extension, or nil.
func (d *desiredPool) earlierFor(extension *drift.DesiredExtension) *drift.DesiredExtension {
	i := slices.IndexFunc(d.fallback.Extensions, func(e *drift.DesiredExtension) bool {
		return e.Key() == extension.Key() && !e.Audit
	})
	if i < 0 {
		return nil
	}
	return d.fallback.Extensions[i]
}

// deferred lists the extensions that a new machine takes only in its pool's turn.
func (d *desiredPool) deferred() (list []*drift.DesiredExtension) {
	if d.fallback == nil {
		return nil
	}
	for _, extension := range d.Extensions {
		earlier := d.earlierFor(extension)
		if !extension.Audit && (earlier == nil || earlier.Digest != extension.Digest) {
			list = append(list, extension)
		}
	}
	return list
}

// recordFallbacks makes the earlier contents what each new machine last had, so that they are put back while it waits.
func (p *planner) recordFallbacks() {
	for _, r := range p.resources {
		missing := p.existing(r) == nil
		if r.Role != template.Machine || !missing && !p.state.Unfinished[label(r)] {
			continue
		}
		declared := p.pools[r.Pool.Name]
		for _, extension := range declared.deferred() {
			p.state.unapply(r.Pool, extension, r.Name)
			onMachine := appliedName(r.Name, extension)
			if missing {
				delete(p.state.Ahead, onMachine)
			}
			earlier := declared.earlierFor(extension)
			if earlier == nil || p.state.Ahead[onMachine] != "" {
				continue
			}
			p.state.Ahead[onMachine] = earlier.Digest
			if !slices.Contains(p.out.Applied, earlier) {
				p.out.Applied = append(p.out.Applied, earlier)
			}
		}
	}
}

// unapply notes that an extension which a whole pool has had is not had by a new machine.
func (s *kindState) unapply(pool *spec.ClusterPool, extension *drift.DesiredExtension, machine string) {
	onPool := appliedName(pool.Name, extension)
	if s.Applied[onPool] != extension.Digest {
		return
	}
	delete(s.Applied, onPool)
	for i := range pool.Count {
		if other := pool.MachineName(i); other != machine && s.Ahead[appliedName(other, extension)] == "" {
			s.Ahead[appliedName(other, extension)] = extension.Digest
		}
	}
}

// failedFallbacks lists the earlier contents that have failed on a new machine.
func (p *planner) failedFallbacks(m *machine) (list []*drift.DesiredExtension) {
	if len(m.deferred) == 0 {
		return nil
	}
	declared := p.pools[m.Pool.Name]
	met := extensions.Plan(*declared.fallback, m.live.Extensions, p.memoOf(m)).Met
	for _, extension := range m.deferred {
		earlier := declared.earlierFor(extension)
		if live := met[earlier]; live != nil && live.State.Is(fleet.Failed) {
			list = append(list, earlier)
		}
	}
	return list
}

// awaitsMachines reports whether a pool cannot be said to have a revision:
// it is yet to get machines that will lack it, or none of its machines is complete.
func (p *planner) awaitsMachines(pool *spec.ClusterPool, declared *poolSet) bool {
	if declared.fallsBack && len(p.machines[pool.Name]) < pool.Count {
		return true
	}
	isComplete := func(r *template.Resource) bool {
		return r.Pool == pool && r.Role == template.Machine && p.existing(r) != nil && !p.state.Unfinished[label(r)]
	}
	return pool.Count > 0 && p.seen != nil && !slices.ContainsFunc(p.resources, isComplete)
}
