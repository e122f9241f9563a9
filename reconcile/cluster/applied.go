package cluster

import (
	"cmp"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
	"holdfast/reconcile/secrets"
)

// undeclaredKey stands for the removal of undeclared extensions. No extension can have this name.
const undeclaredKey = "/undeclared"

// enforced lists what is enforced on a pool. nil stands for the removal of undeclared extensions.
func (d *desiredCluster) enforced(pool *spec.ClusterPool) (list []*drift.DesiredExtension) {
	desired := d.pools[pool.Name]
	for _, extension := range slices.Concat(desired.Extensions, desired.Ignored) {
		if !extension.Audit {
			list = append(list, extension)
		}
	}
	if desired.Undeclared != spec.Keep {
		list = append(list, nil)
	}
	return list
}

// appliedName names one of those on a pool or a machine, in the kind state.
func appliedName(owner string, desired *drift.DesiredExtension) string {
	if desired == nil {
		return extensionOf(owner, undeclaredKey)
	}
	return extensionOf(owner, desired.Name)
}

func (d *desiredCluster) digestOf(pool *spec.ClusterPool, desired *drift.DesiredExtension) string {
	if desired != nil {
		return desired.Digest
	}
	var all []string
	for _, declared := range d.pools[pool.Name].sets {
		all = append(all, declared.Digest)
	}
	return jsonvalue.Digest(all)
}

// recordApplied notes what the machines have as declared, and forgets what is not declared.
func (p *planner) recordApplied() {
	applied := digests{}
	ahead := digests{}
	for _, pool := range p.SinglePools() {
		for _, desired := range p.enforced(pool) {
			p.recordExtension(pool, desired, applied, ahead)
		}
	}
	p.state.Applied = applied
	p.state.Ahead = ahead
	p.state.ContentsStored = len(applied)+len(ahead) > 0
}

func (p *planner) recordExtension(pool *spec.ClusterPool, desired *drift.DesiredExtension, applied, ahead digests) {
	digest := p.digestOf(pool, desired)
	have := set{}
	for _, m := range p.machines[pool.Name] {
		have.addIf(m.has(desired), m.Name)
	}
	name := appliedName(pool.Name, desired)
	recorded := p.state.Applied[name] == digest
	if len(have) > 0 && len(have) >= pool.Count {
		applied[name] = digest
	} else if earlier := p.state.Applied[name]; earlier != "" {
		applied[name] = earlier
	}
	for i := range pool.Count {
		onMachine := appliedName(pool.MachineName(i), desired)
		last := p.state.Ahead[onMachine]
		recorded = recorded || last == digest
		if have[pool.MachineName(i)] {
			last = digest
		}
		if last != "" && last != applied[name] {
			ahead[onMachine] = last
		}
	}
	if desired != nil && len(have) > 0 && (!recorded || !p.state.ContentsStored) {
		p.out.Applied = append(p.out.Applied, desired)
	}
}

// has reports whether a machine has an extension as declared, and nothing says that it does not work.
func (m *machine) has(desired *drift.DesiredExtension) bool {
	untried := slices.ContainsFunc(m.rolloutWrites, func(t checkedWrite) bool {
		return t.desired == desired && t.outcome != passed
	})
	return m.isAsDeclared(desired) && !untried && !slices.Contains(m.failed, desired)
}

// isNew reports whether a change does more than put back what the machine, or its whole pool, has had.
func (p *planner) isNew(m *machine, change *drift.Change) bool {
	if p.takesBack(m.Pool, change) {
		return true
	}
	digest := p.digestOf(m.Pool, change.Desired)
	onPool := p.state.Applied[appliedName(m.Pool.Name, change.Desired)]
	onMachine := p.state.Ahead[appliedName(m.Name, change.Desired)]
	return digest != onPool && digest != onMachine
}

// lastApplied returns what a machine last had in place of an extension, or nil if that cannot be put back.
func (p *planner) lastApplied(m *machine, desired *drift.DesiredExtension) *drift.DesiredExtension {
	digest := cmp.Or(p.state.Ahead[appliedName(m.Name, desired)], p.state.Applied[appliedName(m.Pool.Name, desired)])
	if digest == "" || digest == desired.Digest {
		return nil
	}
	earlier, err := p.in.LastApplied(desired, digest)
	if p.err == nil {
		p.err = err
	}
	return earlier
}

// isRevoked reports whether the vault refuses a secret of an extension.
func (p *planner) isRevoked(desired *drift.DesiredExtension) bool {
	for _, ref := range desired.SecretRefs() {
		if _, err := p.in.Secrets.Secret(p.in.Reads, ref); secrets.IsRefused(err) {
			return true
		}
	}
	return false
}
