package cloudconfig

import (
	"cmp"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/reconcile/pace"
)

// watchHealth follows the nodes that were healthy before their delivery. They
// are watched until the revision is everywhere, since harm may show late.
func (p *planner) watchHealth() {
	for _, pool := range p.pools {
		for _, n := range pool.nodes {
			if n.Watched && n.Sent == nil {
				p.watchNode(pool, n)
			}
		}
	}
}

func (p *planner) watchNode(pool *pool, n *node) {
	switch {
	case n.Health == fleet.Healthy:
		n.UnhealthySince = time.Time{}
		n.Watched = n.Revision == p.current.ID && p.rollingOut(pool)
	case !p.unhealthyTooLong(n):
		n.UnhealthySince = cmp.Or(n.UnhealthySince, p.now)
		p.unverified = p.unverified || pool.Failed == nil
		p.await(AwaitingNodeHealth, n.UnhealthySince, "waiting for node %s to be healthy", n.Name)
	default:
		const reason = "it is not healthy 20 minutes after its delivery"
		p.stopOnNode(pool, n.Name, reason)
		if !p.stopped() && pool.Failed == nil {
			p.conditions.Addf(drift.Failed, NodeUnhealthy,
				"node %s of %s: %s; fix it, or use --force to go on", n.Name, pool, reason)
		}
	}
}

func (p *planner) unhealthyTooLong(n *node) bool {
	return n.unhealthy() && p.now.Sub(n.UnhealthySince) >= pace.HealthLimit
}
