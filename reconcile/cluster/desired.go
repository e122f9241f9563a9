package cluster

import (
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
	"holdfast/reconcile/cluster/template"
	"holdfast/reconcile/desired"
	"holdfast/reconcile/rollout"
)

// desiredCluster is all that is declared of a cluster.
type desiredCluster struct {
	*spec.Cluster
	// pools are by name.
	pools     map[string]*desiredPool
	inputs    template.Inputs
	resources []*template.Resource
}

// desiredPool is what the ExtensionSets ask of a pool.
type desiredPool struct {
	drift.Desired
	// revisions are those of all ExtensionSets that match it.
	revisions desired.Revisions
	// fallback is what it is created with while the turn of some revisions has not come, or nil.
	fallback *drift.Desired
	// withdrawn are among Extensions, as absent, since the revision that added them is taken back.
	withdrawn []*drift.DesiredExtension
	// leftovers are what such revisions have written, and Holdfast cannot take back, by POOL/KEY.
	leftovers []string
	// inlined is what the pool is created with.
	inlined template.Inlined
	// sets are the ExtensionSets that enforce something on it, its bootstrap included.
	sets []*poolSet
	// unreadable are the vault's refusals of their secrets.
	unreadable []error
}

// poolSet is an ExtensionSet as it holds for one pool.
type poolSet struct {
	*spec.ExtensionSet
	// rollout is its current revision. It is nil if that cannot be told, for lack of a secret.
	rollout *rollout.Revision
	// stopped is set if that revision's record has a stop.
	stopped bool
	// bootstrap is set for the pool's own.
	bootstrap bool
	// fallsBack is set if the pool's new machines take an earlier revision.
	fallsBack bool
	// partial is set if the pool leaves out something of it.
	partial bool
	// pause says why nothing that it declares may be written.
	pause *drift.Condition
}

// build lists the cluster's resources, with the extensions that each pool is created with.
func (d *desiredCluster) build(state *kindState) {
	d.inputs.Extensions = map[string][]template.Extension{}
	for _, pool := range d.AllPools() {
		inlined := d.inline(pool, state)
		d.pools[pool.Name].inlined = inlined
		d.inputs.Extensions[pool.Name] = inlined.Extensions
	}
	d.resources = template.Build(d.Cluster, d.inputs)
}

// inline leaves out of a new pool what is paused, and what Azure has refused.
func (d *desiredCluster) inline(pool *spec.ClusterPool, state *kindState) template.Inlined {
	declared := d.pools[pool.Name]
	taken := declared.Desired
	if declared.fallback != nil {
		taken = *declared.fallback
	}
	for _, extension := range taken.Extensions {
		refused, leftOut := state.LeftOut[extensionOf(pool.Name, extension.Name)]
		if pause := declared.pauseOf(extension); pause != nil {
			taken = template.Hold(taken, extension, drift.Hold{
				Code:   pause.Code,
				Reason: extension.Name + " is " + pause.Message,
			})
		} else if leftOut {
			hold := drift.Hold{Code: WriteSetAside, Reason: refused.Reason, Permission: refused.Permission}
			taken = template.Hold(taken, extension, hold)
		}
	}
	return template.Inline(taken, d.ScaleSet(pool), state.memo(pool, ""))
}

// digest changes with the cluster's declaration, and with any extension of its pools.
func (d *desiredCluster) digest() string {
	parts := []string{d.Digest}
	for _, pool := range d.AllPools() {
		for _, extension := range d.pools[pool.Name].Extensions {
			parts = append(parts, extension.Digest)
		}
	}
	return jsonvalue.Digest(parts)
}

// rolloutSets lists the ExtensionSets whose rollout rules hold for a pool: all but its own bootstrap.
func (d *desiredCluster) rolloutSets(pool *spec.ClusterPool) (sets []*spec.ExtensionSet) {
	for _, set := range d.pools[pool.Name].sets {
		if !set.bootstrap {
			sets = append(sets, set.ExtensionSet)
		}
	}
	return sets
}

// owners returns the ExtensionSets that ask for an extension.
func (d *desiredPool) owners(extension *drift.DesiredExtension) (sets []*poolSet) {
	for _, set := range d.sets {
		if set.declares(extension) {
			sets = append(sets, set)
		}
	}
	return sets
}

func (d *desiredPool) ownerNames(extension *drift.DesiredExtension) (names []string) {
	for _, set := range d.owners(extension) {
		names = append(names, set.Name)
	}
	return names
}

// pauseOf returns the pause that keeps an extension from the pool, or nil.
func (d *desiredPool) pauseOf(extension *drift.DesiredExtension) *drift.Condition {
	for _, set := range d.owners(extension) {
		if set.pause != nil {
			return set.pause
		}
	}
	return nil
}

// pauseSubject returns the subject of the pause that keeps the extension with a key from the pool.
func (d *desiredPool) pauseSubject(key string) string {
	for _, extension := range d.Extensions {
		if pause := d.pauseOf(extension); pause != nil && extension.Key() == key {
			return pause.Subject
		}
	}
	return ""
}

// declares reports whether the ExtensionSet enforces an extension. nil stands
// for the removal of an undeclared one, which belongs to every declaration.
func (s *poolSet) declares(extension *drift.DesiredExtension) bool {
	if extension == nil || extension.Set == s.Name {
		return true
	}
	return s.Mode == spec.Enforce && slices.ContainsFunc(s.Extensions, func(e spec.Extension) bool {
		sameType := e.Publisher != "" && e.ExtensionType().Is(extension.ExtensionType())
		return !e.Presence && (sameType || drift.Key(e.Name) == extension.Key())
	})
}
