package cloudconfig

import (
	"fmt"
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
)

const (
	retryAfter   = 10 * time.Minute
	mostAttempts = 3
)

// planNodes says how each pool stands, and proposes its next batch.
func (p *planner) planNodes() {
	applied := false
	for _, pool := range p.pools {
		unproved := pool.LastApplied != p.current.ID || pool.VerifiedAt.IsZero()
		if unproved && p.verifies(pool) {
			pool.LastApplied = p.current.ID
			pool.VerifiedAt = p.now
			pool.Admitted = false
		}
		applied = applied || pool.LastApplied == p.current.ID
	}
	p.out.Progress = p.progress()
	for _, pool := range p.pools {
		if applied && pool.LastApplied != p.current.ID && pool.idle() {
			p.skipIdle(pool)
		}
		p.planDeliveries(pool)
		p.planChecks(pool)
	}
	if p.state.Finished.IsZero() && p.isFinished() {
		p.state.Finished = p.now
	}
	p.noteFallback()
}

// skipIdle moves on, in its turn, a pool that can verify nothing: its next nodes must not be given an earlier file.
func (p *planner) skipIdle(pool *pool) {
	next := p.askWave(pool)
	if !next.closed {
		pool.LastApplied = p.current.ID
		pool.VerifiedAt = time.Time{}
	}
}

// isFinished reports whether the current revision has gone as far as it can.
func (p *planner) isFinished() bool {
	if p.gate.closed || p.unverified || len(p.refusals) > 0 {
		return false
	}
	if secret := p.state.Secret; secret != nil && secret.LastApplied != p.current.ID {
		return false
	}
	return !slices.ContainsFunc(p.pools, p.isPending)
}

// verifies reports whether a running node has the current revision, and none that was there to take it is left.
func (p *planner) verifies(pool *pool) bool {
	verified := false
	for _, n := range pool.nodes {
		switch {
		case n.awaitsDelivery(), n.unhealthy():
			return false
		case n.holds(p.current.ID):
			verified = verified || n.Power == fleet.Running
		case !n.Fresh && p.waitsFor(n):
			return false
		}
	}
	return verified && !p.stopped() && pool.Failed == nil
}

func (p *planner) planDeliveries(pool *pool) {
	var lacking, delivering []*node
	for _, n := range pool.nodes {
		if n.awaitsDelivery() {
			delivering = append(delivering, n)
		} else if !n.holds(p.current.ID) {
			lacking = append(lacking, n)
		}
	}
	if len(delivering) > 0 {
		p.await(drift.InProgress, delivering[0].Sent.At, "delivering azure.json to %s", nodeNames(delivering))
	}
	if len(lacking) == 0 {
		return
	}
	p.out.Changes = append(p.out.Changes, p.poolChange(pool, lacking))
	if pool.hold != nil {
		p.conditions.Add(*pool.hold)
		return
	}
	ready := p.triage(pool, lacking)
	want, due := p.choose(pool, ready)
	switch {
	case len(delivering) == 0 && len(due) > 0:
		p.proposeBatch(pool, want, due)
	case want == nil:
	case want.ID == pool.LastApplied:
		// A node that has just come up does not wait for another whose agent is slow.
		p.proposeBatch(pool, want, filter(due, isFresh))
	default:
		// Nor does it wait for another to show that the current revision works.
		p.proposeEarlier(pool, filter(ready, func(n *node) bool { return n.Fresh && !n.holds(pool.LastApplied) }))
	}
}

func (p *planner) proposeEarlier(pool *pool, due []*node) {
	if len(due) == 0 {
		return
	}
	if previous := p.loadRevision(pool.LastApplied); previous != nil {
		p.proposeBatch(pool, previous, due)
	}
}

// triage reports the nodes that cannot take a delivery now, and returns the others.
func (p *planner) triage(pool *pool, lacking []*node) []*node {
	var ready, busy []*node
	held := map[*nodeHold][]*node{}
	for _, n := range lacking {
		switch hold := p.nodeHold(n); {
		case hold != nil:
			held[hold] = append(held[hold], n)
		case n.Sent != nil:
		case !n.BusySince.IsZero():
			busy = append(busy, n)
		case n.Unread:
		default:
			if retry := p.retryGate(pool, n); retry.closed {
				p.waitAt(retry)
			} else {
				ready = append(ready, n)
			}
		}
	}
	for _, hold := range nodeHolds {
		if nodes := held[hold]; len(nodes) > 0 {
			p.conditions.Addf(drift.Held, hold.code, "%s: %s", nodeNames(nodes), hold.reason)
		}
	}
	p.awaitBusy(busy)
	return ready
}

func (p *planner) awaitBusy(busy []*node) {
	if len(busy) > 0 {
		p.await(NodeBusy, busy[0].BusySince, "waiting for %s to finish another operation", nodeNames(busy))
	}
}

// retryGate is open for a node that is free of a failure, or due another attempt.
func (p *planner) retryGate(pool *pool, n *node) gate {
	failure := n.Failure
	if failure == nil {
		return gate{}
	}
	retryAt := failure.At.Add(retryAfter)
	switch {
	case (p.stopped() || pool.Failed != nil) && failure.Revision == p.current.ID && !failure.Refused:
		// Its script had no old file to put back, so it is due the earlier one.
		return gate{closed: !n.Fresh && n.Revision != "" || pool.LastApplied == p.current.ID || p.rollback != nil}
	case failure.Attempts >= mostAttempts && !failure.Refused:
		return closedBy(drift.Condition{
			Status: drift.Failed,
			Code:   DeliveryAbandoned,
			Message: fmt.Sprintf("the delivery to node %s has failed %d times (%s); fix the node, and use --force",
				n.Name, failure.Attempts, failure.Reason),
		})
	case p.now.Before(retryAt):
		return closedBy(drift.Condition{
			Status: drift.Failed,
			Code:   DeliveryFailed,
			Message: fmt.Sprintf("the delivery to node %s failed (%s); it is tried again at %s",
				n.Name, failure.Reason, phrase.Time(retryAt)),
			Permission: failure.Permission,
			RetryAt:    retryAt,
		})
	}
	return gate{}
}

// choose picks the revision that a pool may be given now, and the nodes that are due it.
func (p *planner) choose(pool *pool, ready []*node) (*revision, []*node) {
	if len(ready) == 0 {
		return nil, nil
	}
	if pool.LastApplied == p.current.ID {
		return p.chooseRepair(pool, p.current, ready)
	}
	next := p.askWave(pool)
	if !next.closed {
		next = p.enterWindow()
	}
	if !next.closed {
		return p.current, p.safeToUpdate(pool, ready)
	}

	// While it waits, a node without a sound file is given the last revision to have been verified.
	p.fallBack(pool)
	if pool.LastApplied != p.current.ID {
		p.waitAt(next)
	}
	last := pool.LastApplied
	if p.rollback != nil && !p.stopped() {
		last = p.current.ID
	}
	ready = filter(ready, func(n *node) bool {
		return !n.holds(last) && (n.Revision == "" || n.Damage != "" || n.Fresh)
	})
	if len(ready) == 0 {
		return nil, nil
	}
	previous := p.loadRevision(last)
	switch {
	case previous != nil:
		return p.chooseRepair(pool, previous, ready)
	case last == "":
		p.out.Notice("there is no earlier azure.json that can be given to %s until the turn of %s",
			nodeNames(ready), pool)
	default:
		p.conditions.Addf(drift.Held, NoEarlierFile,
			"%s may have no azure.json until the turn of %s, since revision %s cannot be made again; "+
				"enable its secret's version, or let the rollout go on", nodeNames(ready), pool, last)
	}
	return nil, nil
}

// chooseRepair picks the nodes that are due the revision which their pool already has.
func (p *planner) chooseRepair(pool *pool, want *revision, ready []*node) (*revision, []*node) {
	// A node that has only just come up is not in service, and must not wait for a window.
	if fresh := filter(ready, isFresh); len(fresh) > 0 {
		return want, fresh
	}
	if window := p.enterWindow(); window.closed {
		p.waitAt(window)
		// Nor must one of a pool that is new.
		return want, p.safeToUpdate(pool,
			filter(ready, func(n *node) bool { return n.Revision == "" && pool.VerifiedAt.IsZero() }))
	}
	return want, p.safeToUpdate(pool, ready)
}

// safeToUpdate keeps a pool's nodes in service back while another of them is the worse for its delivery.
func (p *planner) safeToUpdate(pool *pool, ready []*node) []*node {
	if pool.anyNode((*node).unhealthy) {
		return nil
	}
	if pool.anyNode(func(n *node) bool { return n.Failure != nil && p.waitsFor(n) }) {
		return filter(ready, func(n *node) bool { return n.Failure != nil })
	}
	return ready
}
