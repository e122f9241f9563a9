package cloudconfig

import (
	"slices"

	"holdfast/internal/azure"
	"holdfast/internal/fleet"
	"holdfast/reconcile/rollout"
)

// callsPerStep keeps a step well inside its lease: each node costs a call.
const callsPerStep = 25

// proposeBatch proposes a delivery to the next of the nodes that are due it.
func (p *planner) proposeBatch(pool *pool, want *revision, due []*node) {
	if len(due) == 0 {
		return
	}
	size := p.batchSize(pool, want, due)
	batch := firstThose(due, isGoodCanary)
	if size > 1 {
		// Those that may have no file at all come first.
		batch = firstThose(batch, isFresh)
	}
	batch = batch[:min(size, len(batch))]

	what := "deliver azure.json to " + nodeNames(batch)
	if want != p.current {
		what = "deliver the previous azure.json to " + nodeNames(batch)
	}
	run := p.token()
	step := p.commandStep(pool, what, batch, func(n *node) azure.RunCommand {
		file := want.file(n.OS)
		// A file that was JSON after an earlier delivery, and no longer is, has been damaged.
		file.Overwrite = n.Revision != "" || n.Overridden
		return file.Delivery(run)
	})
	step.Fixes = []string{changeName(pool)}
	step.Refused = p.setAside(batch, func(n *nodeState, reason, permission string) {
		n.Failure = &failure{Revision: want.ID, Reason: reason, Permission: permission, At: p.now, Refused: true}
	})

	// The way back from an undone revision needs a turn only for nodes that are in service with it.
	isNew := pool.LastApplied != want.ID && (p.rollback == nil || slices.ContainsFunc(batch, hasSoundFile))
	priority := repairing
	if isNew {
		priority = rollingOut
		step.Places = []rollout.Place{p.placeOf(pool)}
	}
	p.propose(step, priority, func(after *kindState) {
		if isNew {
			after.Pools[pool.key()].Admitted = true
		}
		for _, n := range batch {
			state := after.node(n.id)
			state.Sent = &sent{Run: run, Revision: want.ID, At: p.now}
			state.Check = false
			state.Watched = n.Health == fleet.Healthy
		}
	})
}

// batchSize is one until a node has shown that the revision works in this pool, and always for a control plane.
func (p *planner) batchSize(pool *pool, want *revision, due []*node) int {
	works := pool.anyNode(func(n *node) bool { return n.holds(want.ID) })
	if !works || pool.isControlPlane() {
		return 1
	}
	if pool.LastApplied == want.ID && !slices.ContainsFunc(due, inService) {
		return callsPerStep
	}
	return min(max(1, len(pool.nodes)*p.config.Rollout.BatchPercent/100), callsPerStep)
}

// isGoodCanary holds for a node that can show that a change does no harm. One that has failed shows least.
func isGoodCanary(n *node) bool {
	return n.Health != fleet.Unhealthy && !n.Overridden && !n.State.Is(fleet.Failed)
}

func hasSoundFile(n *node) bool { return n.Revision != "" && n.Damage == "" && !n.Fresh }
