package cloudconfig

import (
	"slices"
	"strings"

	"holdfast/internal/spec"
	"holdfast/internal/spec/bootstrap"
	"holdfast/reconcile/cloudconfig/nodefile"
	"holdfast/reconcile/desired"
)

// refreshedBy returns the bootstrap that keeps a pool's file current on Azure Stack Hub, or nil.
func (p *planner) refreshedBy(pool *pool) *spec.ExtensionSet {
	if !p.onStack() || !belongs(p.cluster, pool.set.Tags) {
		return nil
	}
	declared := p.cluster.AllPools()
	i := slices.IndexFunc(declared, func(d *spec.ClusterPool) bool {
		return p.cluster.ScaleSet(d).ID.Key() == pool.key()
	})
	if i < 0 || !p.cluster.RefreshesFiles(declared[i]) {
		return nil
	}
	return declared[i].Bootstrap
}

// takeBootstraps counts a node as current once it has run the bootstrap that carries the current revision.
func (p *planner) takeBootstraps() error {
	for _, pool := range p.pools {
		set := p.refreshedBy(pool)
		if set == nil {
			continue
		}
		revision, err := p.input.ExtensionSets.RevisionFor(p.input.Reads, set,
			desired.Target{Set: pool.set, Now: p.now})
		if err != nil {
			return err
		}
		if revision.Rollback != nil || len(revision.Desired) == 0 {
			continue
		}
		for _, n := range pool.nodes {
			switch ran := strings.TrimSuffix(n.Ran[spec.ClusterBootstrapName], bootstrap.FoundingTag); {
			case ran == revision.Desired[0].Mark:
				n.takeDelivery(p.current.ID, nodefile.Unchanged)
			case ran != "" && n.holds(p.current.ID):
				n.markDamaged("last given another bootstrap")
			}
		}
	}
	return nil
}
