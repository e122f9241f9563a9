package rollout

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/state"
	"holdfast/internal/state/store"
	"holdfast/reconcile/lazy"
)

// enterTries is how many rounds of contention Enter sits through. Each lost round is somebody else's progress.
const enterTries = 50

// Enter takes a member's place by compare-and-swap, just before its write.
// The gate is shut if somebody else was quicker.
func (s *Service) Enter(ctx context.Context, q Question) (gate Gate, err error) {
	q.Asked = true
	for range enterTries {
		gate, err = NewService(s.records).enter(ctx, q)
		if !errors.Is(err, store.ErrConflict) {
			break
		}
	}
	return gate, err
}

// enter needs a service that has read nothing. It saves the records that it has gone by.
func (s *Service) enter(ctx context.Context, q Question) (Gate, error) {
	answer, err := lazy.Do(ctx, func(reads *lazy.Reads) (Answer, error) { return s.Ask(reads, q) })
	if err != nil || !answer.Open {
		return answer.Gate, err
	}
	v, err := lazy.Do(ctx, func(reads *lazy.Reads) (*snapshot, error) { return s.snapshotFor(reads, q) })
	if err != nil {
		return Gate{}, err
	}
	record, key := v.record, q.memberKey()
	if _, inHead := record.Updating[key]; inHead {
		return answer.Gate, nil
	}
	if !record.Described && q.Revision.mayHaveAhead() {
		// It is not known yet who is ahead.
		created, err := s.updateCurrent(ctx, record.Ref(), func(record *state.Revision) bool {
			return !record.Exists()
		})
		if err == nil {
			err = s.describeWith(ctx, q.Revision, created, q.Now)
		}
		return Gate{}, cmp.Or(err, store.ErrConflict)
	}
	if !s.exact && v.needsFreshTotals(answer.Wave) {
		gate, err := (&Service{records: s.records, exact: true}).enter(ctx, q)
		if err == nil && !gate.Open {
			err = s.UpdateTotals(ctx, q.Revision, q.Now)
		}
		return gate, err
	}

	if !answer.HasPlace {
		if err := s.enterDomain(ctx, q); err != nil {
			return Gate{}, err
		}
	}
	lane := v.laneOf(key)
	first := !record.Admitted
	if lane == headLane {
		record.SetUpdating(key, answer.Wave)
	}
	if lane == headLane || first || !v.hasBegun(answer.Wave) {
		record.Begin(answer.Wave)
		if err := s.records.Save(ctx, record); err != nil {
			return Gate{}, err
		}
	}
	if lane != headLane {
		if err := s.enterLane(ctx, laneRef{record.Ref(), lane}, key, answer.Wave); err != nil {
			return Gate{}, err
		}
	}
	if first || !record.Described {
		err = s.describe(ctx, q.Revision, q.Now)
	}
	if err == nil && isSmall(q.Revision, record) {
		err = s.UpdateTotals(ctx, q.Revision, q.Now)
	}
	return answer.Gate, err
}

// needsFreshTotals keeps a wave from starting, a canary from going and a percentage from filling up on the word of
// totals that may be out of date.
// Only a large rollout goes by its last, once that has named the members of a percentage.
func (v *snapshot) needsFreshTotals(wave int) bool {
	if !v.hasBegun(wave) || v.totals.Proved.IsZero() {
		return true
	}
	takesAnybody := v.totals.Waves[wave].Through == anyKey
	return v.waves[wave].declared && v.waves[wave].Percent > 0 && (takesAnybody || isSmall(v.revision, v.record))
}

func (s *Service) enterLane(ctx context.Context, ref laneRef, key string, wave int) error {
	lane, err := lazy.Do(ctx, func(reads *lazy.Reads) (*state.Lane, error) { return s.lane(reads, ref) })
	if err != nil {
		return err
	}
	if _, hasPlace := lane.Updating[key]; hasPlace {
		return nil
	}
	if lane.Updating == nil {
		lane.Updating = map[string]int{}
	}
	lane.Updating[key] = wave
	return s.records.Save(ctx, lane)
}

// StandAside records the members that give up their turn. A sweep cannot see every hold, and goes on counting them.
func (s *Service) StandAside(ctx context.Context, progress []Progress, now time.Time) error {
	for _, p := range progress {
		if !p.StandsAside || p.Part {
			continue // a part is counted by its own target
		}
		outcome := state.Member{Wave: p.Wave, Phase: state.Skipped, At: now}
		key := p.memberKey()
		record, err := s.updateCurrent(ctx, p.Revision.Ref(), func(record *state.Revision) bool {
			outcome.Round = record.Round
			return record.Shards == 0 && setOutcome(&record.Members, key, outcome)
		})
		if err == nil && record.Shards > 0 {
			err = s.addToShard(ctx, record, spread(key, record.Shards), map[string]state.Member{key: outcome})
		}
		if err == nil && (isSmall(p.Revision, record) || record.Totals == nil || record.Totals.Proved.IsZero()) {
			err = s.UpdateTotals(ctx, p.Revision, now)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Outcome is how a member has left its place.
type Outcome struct {
	ref state.RevisionRef
	// key names the place in the target's record, and member in the revision's.
	key, member string
	// progress has a Revision only if that is the current one.
	progress Progress
	// domain is empty if the member has gone.
	domain Domain
}

// Replaced lists a target's places in revisions that are current no more,
// which a reverted declaration would otherwise find taken for ever.
func Replaced(record *state.Record, progress []Progress) []Outcome {
	return outcomes(record, progress, func(_ string, current *Progress, id string) state.Phase {
		if current != nil && current.Revision.ID == id {
			return state.Updating
		}
		return state.Skipped
	})
}

// Ended lists the places that a target is done with, and its parts' failures. A member keeps
// its place only while it is getting somewhere: a place that is held for nothing would stop the fleet.
func Ended(record *state.Record, conditions drift.Conditions, progress []Progress) []Outcome {
	ended := outcomes(record, progress, func(name string, current *Progress, id string) state.Phase {
		atWork := record.Intent != nil || conditions.UnderWay() || conditions.KeepsPlaceIn(name)
		switch {
		case current != nil && current.Revision.ID != id:
			return state.Skipped
		case current != nil && (current.Phase == state.Failed || current.Part && current.Phase != Pending):
			return current.Phase
		case atWork:
			return state.Updating
		case current == nil || current.Phase == Pending:
			return state.Skipped
		}
		return current.Phase
	})
	for _, p := range progress {
		if p.Part && p.Phase == state.Failed && record.Places[p.Key()] != p.Revision.ID {
			ended = append(ended, Outcome{ref: p.Revision.Ref(), member: p.memberKey(), progress: p})
		}
	}
	return ended
}

func outcomes(
	record *state.Record,
	progress []Progress,
	phaseOf func(name string, current *Progress, id string) state.Phase,
) []Outcome {
	var all []Outcome
	for _, key := range slices.Sorted(maps.Keys(record.Places)) {
		name, member := splitKey(key, record.Target)
		outcome := Outcome{ref: state.RevisionRef{Name: name, ID: record.Places[key]}, key: key, member: member}
		current := Find(progress, key)
		if current != nil && current.Revision.ID == outcome.ref.ID {
			outcome.progress = *current
		}
		if current != nil && !current.Part {
			outcome.progress.Member = record.Target
			outcome.domain = current.Domain
		}
		outcome.progress.Phase = phaseOf(name, current, outcome.ref.ID)
		if outcome.progress.Phase != state.Updating {
			all = append(all, outcome)
		}
	}
	return all
}

// Leave tells each revision of its member's outcome, and takes the place out of the target's record.
// It reports whether a failure has had a declaration rolled back. Each of its steps may be repeated.
func (s *Service) Leave(
	ctx context.Context,
	target *state.Record,
	outcomes []Outcome,
	now time.Time,
) (rolledBack bool, err error) {
	for _, outcome := range outcomes {
		record, err := s.leave(ctx, outcome, now)
		if err == nil {
			err = s.leaveDomain(ctx, record, outcome)
		}
		if err != nil {
			return rolledBack, err
		}
		if outcome.progress.Phase == state.Failed && record.Stop != nil {
			undone, err := s.afterStop(ctx, outcome.progress.Revision, record.Stop, now)
			if err != nil {
				return rolledBack, err
			}
			rolledBack = rolledBack || undone
		}
		delete(target.Places, outcome.key)
	}
	return rolledBack, nil
}

func (s *Service) leave(ctx context.Context, o Outcome, now time.Time) (*state.Revision, error) {
	p, key := o.progress, o.member
	outcome := state.Member{Wave: p.Wave, Phase: p.Phase, At: now}
	switch p.Phase {
	case state.Skipped:
		outcome.Has = p.Has
		outcome.MovedOn = p.Revision == nil
		outcome.Works = p.Works
	case state.Failed:
		outcome.Failure = p.stop(now)
	}
	inHead := false
	record, err := s.update(ctx, o.ref, func(record *state.Revision) (changed bool) {
		outcome.Round = record.Round
		var wave int
		if wave, inHead = record.Updating[key]; inHead {
			outcome.Wave = wave
			delete(record.Updating, key)
		}
		if inHead || p.Phase == state.Failed && record.Shards == 0 {
			changed = setOutcome(&record.Members, key, outcome)
		}
		return noteFailure(p, record, outcome.Failure) || changed || inHead
	})
	if err != nil {
		return nil, err
	}
	if !inHead && record.Lanes > 0 {
		if err := s.leaveLane(ctx, record, key, outcome); err != nil {
			return nil, err
		}
	}
	revision := p.Revision
	if revision == nil {
		// The member has gone, or has moved on. Those that wait behind it go by the totals all the same.
		revision, err = s.stored(ctx, o.ref)
	}
	if err == nil && revision != nil &&
		(isSmall(revision, record) || record.Totals == nil || record.Totals.Proved.IsZero()) {
		err = s.UpdateTotals(ctx, revision, now)
	}
	return record, err
}

func (s *Service) leaveLane(ctx context.Context, record *state.Revision, key string, outcome state.Member) error {
	var failure error
	read := func(ctx context.Context) (*state.Lane, error) {
		return s.records.Lane(ctx, record.Ref(), spread(key, record.Lanes))
	}
	stored := false
	_, err := state.Update(ctx, s.records, read, func(lane *state.Lane) bool {
		wave, hasPlace := lane.Updating[key]
		if hasPlace && !stored {
			outcome.Wave = wave
			failure = s.addToShard(ctx, record, spread(key, record.Shards), map[string]state.Member{key: outcome})
			stored = true
		}
		delete(lane.Updating, key)
		return hasPlace && failure == nil
	})
	return errors.Join(err, failure)
}
