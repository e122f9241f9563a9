package cloudconfig

import (
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/state"
	"holdfast/reconcile/rollout"
)

// poolFailure keeps the current revision from the rest of one pool.
type poolFailure struct {
	Where  string    `json:"where"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
	// Recorded is set once the rollout's record has been seen to count it.
	Recorded bool `json:"recorded,omitempty"`
}

// toleratesAnother reports whether maxFailures lets one more pool fail. It never covers the canary.
func (p *planner) toleratesAnother() bool {
	failures := 1
	for _, pool := range p.pools {
		if pool.Failed != nil {
			failures++
		}
	}
	return !p.stopped() && slices.ContainsFunc(p.pools, p.hasVerified) &&
		failures <= p.config.Rollout.MaxFailures.Of(len(p.pools))
}

func (p *planner) hasVerified(pool *pool) bool {
	return pool.LastApplied == p.current.ID && !pool.VerifiedAt.IsZero()
}

// failureProgress tells the rollout of a pool's failure, until its record has it.
func (p *planner) failureProgress(pool *pool) rollout.Progress {
	failure := pool.Failed
	if !failure.Recorded {
		var err error
		failure.Recorded, err = p.input.Rollouts.HasFailed(p.input.Reads, p.rollout, pool.set.ID)
		if err != nil {
			p.err = err
		}
	}
	if failure.Recorded {
		return rollout.Progress{Place: p.placeOf(pool), Phase: state.Skipped}
	}
	return rollout.Progress{
		Place:  p.placeOf(pool),
		Phase:  state.Failed,
		At:     failure.At,
		Where:  failure.Where,
		Reason: failure.Reason,
	}
}

func (p *planner) reportFailedPools() {
	for _, pool := range p.pools {
		if failure := pool.Failed; failure != nil {
			p.conditions.Addf(drift.Failed, PoolFailed,
				"revision %s goes no further in %s, because it failed on %s (%s); "+
					"use --force to go on, or try it again with holdfast rollout retry %s",
				p.current.ID, pool, failure.Where, failure.Reason, p.rollout.Name)
		}
	}
}

// hasFailedIn reports whether the current revision is stopped by, or has failed in, a pool.
func (p *planner) hasFailedIn(pool *pool) bool {
	stop := p.state.NewStop
	return pool.Failed != nil || p.recordedStop.IsOn(pool.set.ID) || stop != nil && stop.Pool.Key() == pool.key()
}
