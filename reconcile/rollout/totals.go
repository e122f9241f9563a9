package rollout

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"holdfast/internal/jsonvalue"
	"holdfast/internal/state"
)

// update changes a revision's record by compare-and-swap, if change says so.
func (s *Service) update(
	ctx context.Context,
	ref state.RevisionRef,
	change func(*state.Revision) bool,
) (*state.Revision, error) {
	read := func(ctx context.Context) (*state.Revision, error) { return s.records.Revision(ctx, ref) }
	return state.Update(ctx, s.records, read, change)
}

// updateCurrent is update for a revision that is known to be declared, and so starts a new run if it has to.
func (s *Service) updateCurrent(
	ctx context.Context,
	ref state.RevisionRef,
	change func(*state.Revision) bool,
) (*state.Revision, error) {
	return s.update(ctx, ref, func(record *state.Revision) bool {
		restarts := record.Superseded
		if restarts {
			record.Restart()
		}
		return change(record) || restarts
	})
}

// UpdateTotals sums a revision's records up again, and stores what has changed.
func (s *Service) UpdateTotals(ctx context.Context, revision *Revision, now time.Time) error {
	var failure error
	_, err := s.update(ctx, revision.Ref(), func(record *state.Revision) bool {
		if !record.Exists() || record.Superseded {
			return false
		}
		before := jsonvalue.Encode(record)
		finished := record.Finished
		var l *ledger
		if l, failure = s.readLedger(ctx, revision, record); failure != nil {
			return false
		}
		applySum(revision, record, sumUp(revision, record, l), now)
		if failure = s.moveOutcomes(ctx, record); failure != nil {
			return false
		}
		// The lineage goes first, since nobody looks at a revision again once it has finished.
		if !record.Finished.Equal(finished) {
			if failure = s.noteFinished(ctx, revision, record); failure != nil {
				return false
			}
		}
		if bytes.Equal(before, jsonvalue.Encode(record)) {
			return false
		}
		record.TotalsAt = now
		return true
	})
	return cmp.Or(err, failure)
}

func applySum(revision *Revision, record *state.Revision, sum *sum, now time.Time) {
	record.Totals = &sum.Totals
	record.Stale = false
	waves := wavesOf(revision.Policy)
	if record.Finished.IsZero() && sum.hasFinished(record, waves) {
		record.Finished = now
		// A target that comes later takes it at once, where its wave has it.
		everywhere := !slices.ContainsFunc(sum.members, func(m *member) bool { return m.position == leftOut })
		for index, w := range waves {
			overruled := slices.ContainsFunc(sum.members, func(m *member) bool {
				return m.Overruled && m.wave == index
			})
			passedOver := w.Percent > 0 &&
				slices.ContainsFunc(sum.members, func(m *member) bool { return m.wave > index })
			if everywhere && !overruled && (sum.Waves[index].Targets > 0 || !waves[0].declared || passedOver) {
				record.MarkBegun(index)
			}
		}
	}
	if len(sum.Uncounted) > 0 || revision.Scope.OneTarget {
		return
	}
	// Outcomes may be in any shard, so their number can grow. A place must be found again, so that of lanes cannot.
	if shards := sum.Targets / outcomesInShard; shards > 2*record.Shards {
		record.Shards = shards
	}
	most := min(revision.Policy.Concurrency(sum.Targets), sum.Targets)
	if record.Lanes == 0 && record.Shards > 0 && most > placesInLane && !sum.Proved.IsZero() {
		record.Lanes = (most + placesInLane - 1) / placesInLane
	}
}

// moveOutcomes takes the outcomes out of a revision's record once it has shards.
// The record must be saved afterwards.
func (s *Service) moveOutcomes(ctx context.Context, record *state.Revision) error {
	if record.Shards == 0 || len(record.Members) <= placesInLane {
		return nil
	}
	byShard := map[int]map[string]state.Member{}
	for key, outcome := range record.Members {
		index := spread(key, record.Shards)
		if byShard[index] == nil {
			byShard[index] = map[string]state.Member{}
		}
		byShard[index][key] = outcome
	}
	for index, outcomes := range byShard {
		if err := s.addToShard(ctx, record, index, outcomes); err != nil {
			return err
		}
	}
	record.Members = nil
	return nil
}

func (s *Service) addToShard(
	ctx context.Context,
	record *state.Revision,
	index int,
	outcomes map[string]state.Member,
) error {
	read := func(ctx context.Context) (*state.Shard, error) { return s.records.Shard(ctx, record.Ref(), index) }
	_, err := state.Update(ctx, s.records, read, func(shard *state.Shard) (changed bool) {
		if shard.Run > record.Run {
			return false
		}
		if shard.Run < record.Run {
			shard.Run = record.Run
			shard.Members = nil
		}
		for key, outcome := range outcomes {
			changed = setOutcome(&shard.Members, key, outcome) || changed
		}
		return changed
	})
	return err
}

// updateTotalsSoon sums a small revision up at once. For a large one, only the first to come in each interval does.
func (s *Service) updateTotalsSoon(
	ctx context.Context,
	revision *Revision,
	now time.Time,
	interval time.Duration,
) error {
	due := false
	_, err := s.update(ctx, revision.Ref(), func(record *state.Revision) bool {
		if isSmall(revision, record) || !record.Exists() {
			due = true
			return false
		}
		due = now.Sub(record.TotalsAt).Abs() >= interval
		record.TotalsAt = now
		return due
	})
	if err != nil || !due {
		return err
	}
	return s.UpdateTotals(ctx, revision, now)
}

// Refresh updates the totals that a target's members wait on, if they are old.
// So those who wait keep a large rollout going, and make up for a pass that died before it had summed up.
func (s *Service) Refresh(ctx context.Context, progress []Progress, now time.Time, interval time.Duration) error {
	var refreshed []state.RevisionRef
	for _, p := range progress {
		v := p.Answer.awaited
		if v == nil || now.Sub(v.record.TotalsAt).Abs() < interval || slices.Contains(refreshed, v.revision.Ref()) {
			continue
		}
		revision := v.revision
		refreshed = append(refreshed, revision.Ref())
		if err := s.updateTotalsSoon(ctx, revision, now, interval); err != nil {
			return err
		}
	}
	return nil
}
