package rollout

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"

	"holdfast/internal/state"
	"holdfast/reconcile/lazy"
)

// A small rollout has its places and outcomes in the revision's own record. A large one has
// lanes and shards, so that what a member reads and contends for does not grow with the fleet.
const (
	placesInLane    = 16
	outcomesInShard = 32
	// fewRecords is how many records may be summed up after each change.
	fewRecords  = 8
	readsAtOnce = 16
)

const (
	// headLane is the revision's own record, and anyLane stands for all lanes together.
	headLane = -1
	anyLane  = -2
)

type laneRef struct {
	revision state.RevisionRef
	index    int
}

// spread maps a member's key, which is a hash, to one of n records.
func spread(key string, n int) int {
	number, _ := strconv.ParseUint(key[len(key)/2:], 16, 64) // waves with a percentage go by its first digits
	return int(number % uint64(n))
}

// laneOf says where a member takes its place. Until there is a proof, all go one at a time.
func (v *snapshot) laneOf(key string) int {
	if v.record.Lanes == 0 || v.totals.Proved.IsZero() {
		return headLane
	}
	return spread(key, v.record.Lanes)
}

func (s *Service) lane(reads *lazy.Reads, ref laneRef) (*state.Lane, error) {
	return s.lanes.At(ref).Get(reads, func(ctx context.Context) (*state.Lane, error) {
		return s.records.Lane(ctx, ref.revision, ref.index)
	})
}

// outcomeOf finds how one member's turn has ended, without reading all the others'.
func (s *Service) outcomeOf(
	reads *lazy.Reads,
	record *state.Revision,
	key string,
) (outcome state.Member, ended bool, err error) {
	if outcome, ended = record.Members[key]; ended || record.Shards == 0 {
		return outcome, ended, nil
	}
	index := spread(key, record.Shards)
	shard, err := s.shards.At(laneRef{record.Ref(), index}).Get(reads, func(ctx context.Context) (*state.Shard, error) {
		return s.records.Shard(ctx, record.Ref(), index)
	})
	if err != nil || shard.Run != record.Run {
		return outcome, false, err
	}
	outcome, ended = shard.Members[key]
	return outcome, ended, nil
}

// isSmall reports whether a revision is cheap to sum up.
func isSmall(revision *Revision, record *state.Revision) bool {
	return len(revision.Scope.Subscriptions)+record.Lanes+record.Shards <= fewRecords
}

// readLedger reads the lanes before the shards.
// A member's outcome is stored before its place is freed, so none is missed.
func (s *Service) readLedger(ctx context.Context, revision *Revision, record *state.Revision) (*ledger, error) {
	l := &ledger{
		counts:   map[string]*state.Count{},
		parts:    map[string]state.Counted{},
		updating: map[string]int{},
		outcomes: map[string]state.Member{},
		ahead:    aheadMembers{},
	}
	if !record.Exists() {
		return l, nil
	}
	maps.Copy(l.updating, record.Updating)
	maps.Copy(l.outcomes, record.Members)
	ref := record.Ref()
	subscriptions := revision.Scope.Subscriptions

	err := readEach(record.Lanes,
		func(i int) (*state.Lane, error) { return s.records.Lane(ctx, ref, i) },
		func(_ int, lane *state.Lane) { maps.Copy(l.updating, lane.Updating) })
	if err != nil {
		return nil, err
	}
	err = readEach(record.Shards,
		func(i int) (*state.Shard, error) { return s.records.Shard(ctx, ref, i) },
		func(_ int, shard *state.Shard) {
			for key, outcome := range shard.Members {
				if shard.Run == record.Run {
					setOutcome(&l.outcomes, key, outcome)
				}
			}
		})
	if err != nil {
		return nil, err
	}
	err = readEach(record.Ahead,
		func(i int) (*state.Ahead, error) { return s.records.Ahead(ctx, ref, i, record.Ahead) },
		func(_ int, ahead *state.Ahead) { maps.Copy(l.ahead, ahead.Members) })
	if err != nil {
		return nil, err
	}
	err = readEach(len(subscriptions),
		func(i int) (*state.CountRecord, error) { return s.records.CountRecord(ctx, ref, subscriptions[i]) },
		func(i int, stored *state.CountRecord) {
			if stored.Exists() && stored.Run == record.Run {
				l.counts[subscriptions[i]] = &stored.Count
			}
		})
	if err != nil {
		return nil, err
	}
	return l, readEach(len(record.Owners),
		func(i int) (*state.CountRecord, error) { return s.records.CountRecord(ctx, ref, record.Owners[i]) },
		func(_ int, stored *state.CountRecord) {
			if stored.Run == record.Run {
				maps.Copy(l.parts, stored.Members)
			}
		})
}

// readEach makes several reads at once, and gives their results to add one at a time.
func readEach[D state.Document](n int, read func(int) (D, error), add func(int, D)) error {
	var mu sync.Mutex
	one := func(i int) error {
		document, err := read(i)
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		add(i, document)
		return nil
	}
	if n <= fewRecords {
		for i := range n {
			if err := one(i); err != nil {
				return err
			}
		}
		return nil
	}
	var group errgroup.Group
	group.SetLimit(readsAtOnce)
	for i := range n {
		group.Go(func() error { return one(i) })
	}
	return group.Wait()
}

// setOutcome keeps the later of two outcomes, but never lets a skipped turn take back a proof or a failure.
func setOutcome(outcomes *map[string]state.Member, key string, outcome state.Member) (changed bool) {
	known, is := (*outcomes)[key]
	switch {
	case !is, known.Phase == state.Skipped && outcome.Phase != state.Skipped:
	case outcome.Phase == state.Skipped && known.Phase != state.Skipped:
		return false
	case outcome.Phase == state.Skipped && outcome.Round > known.Round:
	case known.Phase == outcome.Phase && known.Has == outcome.Has && slices.Equal(known.Works, outcome.Works),
		outcome.At.Before(known.At):
		return false
	}
	if *outcomes == nil {
		*outcomes = map[string]state.Member{}
	}
	(*outcomes)[key] = outcome
	return true
}
