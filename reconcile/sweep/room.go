package sweep

import (
	"context"

	"holdfast/internal/fleet"
	"holdfast/internal/state"
)

// resourcesAtOnce bounds the resources of the sweeps that one process has under way, and so its memory.
// Subscriptions that have more are swept with no others beside them.
const resourcesAtOnce = 10_000

// assumedSize stands in for a subscription that has never been counted. A first sweep writes
// every record, so its parts are slow, and would otherwise all be under way at once.
const assumedSize = 1000

// evaluationsAtOnce is as many as one part of a sweep makes. Each may hold a connection and a machine's whole body.
const evaluationsAtOnce = scopesAtOnce * targetsAtOnce

// lastSweep is what the last sweep of a subscription has left. coverage is nil if it cannot be read.
type lastSweep struct {
	scope    fleet.ID
	coverage *state.Coverage
	fault    error
}

func (s *sweeper) readLastSweeps(ctx context.Context, scopes []fleet.ID) []*lastSweep {
	all := make([]*lastSweep, len(scopes))
	for i, scope := range scopes {
		all[i] = &lastSweep{scope: scope}
	}
	inParallel(scopesAtOnce, all, func(last *lastSweep) {
		last.coverage, last.fault = s.Records.Coverage(ctx, last.scope.Subscription)
		if last.fault != nil {
			last.coverage = nil
		}
	})
	return all
}

func (last *lastSweep) size() int {
	c := last.coverage
	if c == nil {
		return assumedSize
	}
	counted := max(c.Matched, 0) + len(c.Unmatched) + len(c.Excluded)
	if c.Swept.IsZero() {
		return max(counted, assumedSize)
	}
	return counted
}

// takeRoom reports whether the process has room for as many resources as the last sweeps found.
func (s *sweeper) takeRoom(all []*lastSweep) bool {
	size := 0
	for _, last := range all {
		size += last.size()
	}
	size = min(size, resourcesAtOnce)
	if size > 0 && !s.room.TryAcquire(int64(size)) {
		return false
	}
	s.roomTaken = int64(size)
	return true
}

func (s *sweeper) leaveRoom() { s.room.Release(s.roomTaken) }
