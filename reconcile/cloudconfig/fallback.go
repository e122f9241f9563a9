package cloudconfig

import (
	"slices"

	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
)

// fallback is the last revision to have reached every pool, which a new pool is given until its turn comes.
type fallback struct {
	Revision string `json:"revision"`
	// Scope is a digest of what the declaration matched. A pool that it did not match may need another file.
	Scope string `json:"scope"`
	// Cluster and Nodes are that itself, for once the declaration matches something else.
	Cluster string                 `json:"cluster,omitempty"`
	Nodes   *spec.CloudConfigNodes `json:"nodes,omitempty"`
}

func (p *planner) scope() string {
	nodes := p.config.Nodes
	return jsonvalue.Digest([]string{
		p.config.Cluster,
		jsonvalue.Digest(nodes.Match),
		jsonvalue.Digest(nodes.Exclude),
	})[:8]
}

// noteFallback keeps the current revision once a pool has verified it, and no other is left to take it.
func (p *planner) noteFallback() {
	underWay := p.gate.closed || p.unverified || slices.ContainsFunc(p.pools, p.isPending)
	if !underWay && slices.ContainsFunc(p.pools, p.hasVerified) {
		p.state.Fallback = &fallback{
			Revision: p.current.ID,
			Scope:    p.scope(),
			Cluster:  p.config.Cluster,
			Nodes:    p.config.Nodes,
		}
	}
}

// fallBack makes that revision the last one of a pool which never had any.
func (p *planner) fallBack(pool *pool) {
	last := p.state.Fallback
	if pool.LastApplied != "" || last == nil || last.Revision == p.current.ID && p.hasFailedIn(pool) {
		return
	}
	cluster := spec.Find[*spec.Cluster](p.declarations.Targets, last.Cluster)
	earlier := (&spec.CloudConfig{Nodes: last.Nodes}).Within(p.declarations.Estate)
	if last.Scope == p.scope() || len(earlier.UnknownGroups()) == 0 && matches(earlier, cluster, pool.set) {
		pool.LastApplied = last.Revision
	}
}
