package rollout

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/state"
	"holdfast/reconcile/lazy"
)

// Service answers for all revisions. It serves one pass, plan or sweep, and reads each record once for its answers.
type Service struct {
	records *state.Records
	// listed, if set, has the revisions' records for answers. Changes always start from a fresh read.
	listed *state.Records

	heads     lazy.Map[state.RevisionRef, *state.Revision]
	ledgers   lazy.Map[state.RevisionRef, *ledger]
	snapshots lazy.Map[state.RevisionRef, *snapshot]
	lanes     lazy.Map[laneRef, *state.Lane]
	shards    lazy.Map[laneRef, *state.Shard]
	ahead     lazy.Map[laneRef, aheadMembers]
	domains   lazy.Map[string, *state.Domain]
	// hasPlaces says, by its key, whether a target has a place in any rollout.
	hasPlaces    lazy.Map[string, bool]
	lineages     lazy.Map[string, *state.Lineage]
	descriptions lazy.Map[state.RevisionRef, *state.Description]
	finished     lazy.Map[state.RevisionRef, bool]
	past         lazy.Map[state.RevisionRef, *state.Revision]
	// bases has the basis of each scope, by the scope's JSON.
	bases sync.Map
	// exact is set if no stored totals are to be believed.
	exact bool
}

// NewService returns a service that has read nothing.
func NewService(records *state.Records) *Service { return &Service{records: records} }

// AnswerFrom has the service read revisions for its answers from a listing. Call it before anything is asked.
func (s *Service) AnswerFrom(revisions *state.Listed) { s.listed = revisions.Records() }

// Question is a member's request for a revision.
type Question struct {
	Place
	Now time.Time
	// Force resumes the revision if it is stopped.
	Force bool
	// Asked is set if the target's own record says that it has asked for a place, which it may have been given.
	Asked bool
	// Progress is the asking target's own, which is newer than the records.
	Progress []Progress
}

// Answer is a gate, and what else the asker should know.
type Answer struct {
	Gate
	// Verified is set once the revision has been verified on its first member.
	Verified bool
	// Large is set for a rollout that is summed up only now and then, so that asking often is of no use.
	Large bool
	// HasPlace is set if the asker is taking the revision, and Begun if its wave has passed its gates.
	HasPlace bool
	Begun    bool
	// Stop is what has stopped the revision, even if Force resumes it, and StoppedHere says that the asker did.
	Stop        *state.Stop
	StoppedHere bool
	// Resumed is set if Force has overruled a stop.
	Resumed bool
}

// Ask says whether a member may take a revision now. It changes nothing.
func (s *Service) Ask(reads *lazy.Reads, q Question) (Answer, error) {
	v, err := s.snapshotFor(reads, q)
	if err != nil {
		return Answer{}, err
	}
	answer := Answer{Verified: !v.totals.Proved.IsZero(), Stop: v.stop, StoppedHere: v.stop.IsOn(q.Member)}
	answer.Large = v.totals.Targets > fewRecords*outcomesInShard
	stopping, err := s.stopping(reads, v)
	if err != nil {
		return answer, err
	}
	wave, err := s.waveFor(reads, v, q)
	if err != nil {
		return answer, err
	}
	if stopping != nil {
		answer.Stop = stopping.stop
		answer.Resumed = q.Force
	}
	if stopping != nil && !q.Force {
		answer.Gate = stopping.stopped()
	} else {
		answer.Gate, answer.HasPlace, err = s.gate(reads, v, q, wave)
	}
	if !answer.HasPlace {
		answer.Wave = wave
	}
	answer.Begun = v.hasBegun(answer.Wave) && (answer.Verified || !v.record.Finished.IsZero()) && stopping == nil
	return answer, err
}

// waveFor is waveOf, but keeps a member in the percentage that it has been through, should it ask again for a machine
// that was left behind. It counts as done, so no status would show the gate of a later wave for a person to open.
func (s *Service) waveFor(reads *lazy.Reads, v *snapshot, q Question) (int, error) {
	wave := v.waveOf(q.Place)
	if q.Shares == 0 || !v.waveGate(wave, q.Now).NeedsPerson {
		return wave, nil
	}
	outcome, ended, err := s.outcomeOf(reads, v.record, q.memberKey())
	if ended && (outcome.Phase != state.Skipped || outcome.Has) && hasShare(q.Counted(""), outcome.Wave) {
		wave = outcome.Wave
	}
	return wave, err
}

// stopping returns the stopped revision, if any, of a member's own and the rotation that it would bring.
func (s *Service) stopping(reads *lazy.Reads, v *snapshot) (*snapshot, error) {
	if v.stop != nil {
		return v, nil
	}
	for _, rotation := range v.revision.withRotation()[1:] {
		other, err := s.snapshot(reads, rotation)
		if err != nil || other.stop != nil {
			return other, err
		}
	}
	return nil, nil
}

func (s *Service) gate(reads *lazy.Reads, v *snapshot, q Question, wave int) (gate Gate, hasPlace bool, err error) {
	key := q.memberKey()
	if its, has := v.placesIn(v.record.Updating, q, headLane)[key]; has {
		return Gate{Open: true, Wave: its}, true, nil
	}
	order := v.order(q.Place, wave, q.Now)
	lane := v.laneOf(key)
	places := v.record.Updating
	if lane != headLane && (order.Open || q.Asked) {
		stored, err := s.lane(reads, laneRef{v.revision.Ref(), lane})
		if err != nil {
			return Gate{}, false, err
		}
		places = stored.Updating
	}
	places = v.placesIn(places, q, lane)
	if its, has := places[key]; has {
		return Gate{Open: true, Wave: its}, true, nil
	}
	earlier, err := s.askEarlier(reads, v, q.Now)
	switch {
	case err != nil || !earlier.Open:
		return earlier, false, err
	case !order.Open:
		return order, false, nil
	}
	gate, err = s.roomInDomain(reads, v, q, v.room(len(places), max(lane, 0)))
	return gate, false, err
}

// askEarlier returns the gate of the first declaration that a revision comes after, and that has not finished.
func (s *Service) askEarlier(reads *lazy.Reads, v *snapshot, now time.Time) (Gate, error) {
	if v.revision.Earlier == nil || !v.record.Finished.IsZero() {
		return open, nil
	}
	for _, name := range v.revision.Policy.After {
		if unprovable, is := v.revision.Scope.Unprovable[name]; is {
			ref := state.RevisionRef{Name: unprovable}
			if v.isOpened(AfterGate(ref)) {
				continue
			}
			return UnprovedEarlier(v.revision.Name, ref), nil
		}
		earlier, err := v.revision.Earlier(reads, name)
		if errors.Is(err, ErrUnknownRevision) {
			return unknownEarlier(name), nil
		}
		if err != nil {
			return Gate{}, err
		}
		all := []*Revision{earlier}
		for _, rotation := range v.totals.Rotations {
			if rotation.Name == name {
				all = append(all, earlier.Rotation(rotation.ID))
			}
		}
		for _, revision := range all {
			its, err := s.snapshot(reads, revision)
			if err != nil {
				return Gate{}, err
			}
			if gate := its.after(v, now); !gate.Open {
				return gate, nil
			}
		}
	}
	return open, nil
}

// After says whether the declarations that a revision comes after let it go anywhere, as its status does.
func (s *Service) After(reads *lazy.Reads, revision *Revision, now time.Time) (Gate, error) {
	v, err := s.snapshotFor(reads, Question{Place: Place{Revision: revision}})
	if err != nil {
		return Gate{}, err
	}
	return s.askEarlier(reads, v, now)
}

// StopOf returns what has stopped a revision, or nil.
func (s *Service) StopOf(reads *lazy.Reads, revision *Revision) (*state.Stop, error) {
	v, err := s.snapshot(reads, revision)
	if err != nil {
		return nil, err
	}
	return v.stop, nil
}

// IsOpened reports whether a person has opened one of a revision's gates.
func (s *Service) IsOpened(reads *lazy.Reads, revision *Revision, gate string) (bool, error) {
	record, err := s.head(reads, revision.Ref())
	return err == nil && slices.Contains(record.Opened, gate), err
}

// Retried returns when a person last asked a member to try a revision again, or zero.
func (s *Service) Retried(reads *lazy.Reads, revision *Revision, member fleet.ID) (time.Time, error) {
	record, err := s.head(reads, revision.Ref())
	if err != nil || !slices.Contains(record.Retry, state.MemberKey(member)) {
		return time.Time{}, err
	}
	return record.Retried, nil
}

// HasFailed reports whether a member's failure counts against a revision.
func (s *Service) HasFailed(reads *lazy.Reads, revision *Revision, member fleet.ID) (bool, error) {
	record, err := s.head(reads, revision.Ref())
	return err == nil && slices.Contains(record.Failed, state.MemberKey(member)), err
}

// head returns a revision's record as its next run would start, if another revision has come in between.
func (s *Service) head(reads *lazy.Reads, ref state.RevisionRef) (*state.Revision, error) {
	return s.heads.At(ref).Get(reads, func(ctx context.Context) (*state.Revision, error) {
		return readCurrent(ctx, cmp.Or(s.listed, s.records), ref)
	})
}

// readHead is head for a caller that may do I/O.
func (s *Service) readHead(ctx context.Context, ref state.RevisionRef) (*state.Revision, error) {
	return lazy.Do(ctx, func(reads *lazy.Reads) (*state.Revision, error) { return s.head(reads, ref) })
}

// basis is basisOf, worked out once for all the revisions that have the same scope.
func (s *Service) basis(revision *Revision) string {
	scope := string(jsonvalue.Encode(revision.Scope))
	basis, known := s.bases.Load(scope)
	if !known {
		basis, _ = s.bases.LoadOrStore(scope, basisOf(revision))
	}
	return basis.(string)
}

func readCurrent(ctx context.Context, records *state.Records, ref state.RevisionRef) (*state.Revision, error) {
	record, err := records.Revision(ctx, ref)
	if err == nil && record.Superseded {
		record.Restart()
	}
	return record, err
}

func (s *Service) snapshot(reads *lazy.Reads, revision *Revision) (*snapshot, error) {
	return s.snapshots.At(revision.Ref()).Get(reads, func(ctx context.Context) (*snapshot, error) {
		return lazy.Do(ctx, func(reads *lazy.Reads) (*snapshot, error) { return s.newSnapshot(ctx, reads, revision) })
	})
}

func (s *Service) newSnapshot(ctx context.Context, reads *lazy.Reads, revision *Revision) (*snapshot, error) {
	record, err := s.head(reads, revision.Ref())
	if err != nil {
		return nil, err
	}
	v := &snapshot{revision: revision, record: record, totals: record.Totals, waves: wavesOf(revision.Policy)}
	if s.exact || v.totals == nil || len(v.totals.Waves) != len(v.waves) || v.totals.Basis != s.basis(revision) {
		l, err := s.ledger(reads, revision, record)
		if err != nil {
			return nil, err
		}
		v.totals = &sumUp(revision, record, l).Totals
	}
	inherited, err := s.inheritedStop(ctx, revision, record)
	v.stop = cmp.Or(record.Stop, inherited)
	if v.stop == nil && !record.Resumed {
		v.stop = v.totals.Failing
	}
	return v, err
}

func (s *Service) ledger(reads *lazy.Reads, revision *Revision, record *state.Revision) (*ledger, error) {
	return s.ledgers.At(revision.Ref()).Get(reads, func(ctx context.Context) (*ledger, error) {
		return s.readLedger(ctx, revision, record)
	})
}

// snapshotFor brings a snapshot up to date with what the asking target knows of its own parts.
func (s *Service) snapshotFor(reads *lazy.Reads, q Question) (*snapshot, error) {
	stored, err := s.snapshot(reads, q.Revision)
	if err != nil {
		return nil, err
	}
	// The cached snapshot may be another target's, whose own secrets differ.
	v := *stored
	v.revision = q.Revision
	if !q.Part {
		v.ahead, err = s.aheadWith(reads, v.record, q.memberKey())
		return &v, err
	}
	l, err := s.ledger(reads, q.Revision, v.record)
	if err != nil {
		return nil, err
	}
	parts := partsIn(q.Progress, q.Revision.Ref())
	v.ahead = l.ahead
	own := *l
	own.updating = v.placesIn(l.updating, q, anyLane)
	own.parts = countParts(parts, l.parts, q.Now)
	if !q.Revision.Scope.OneTarget {
		live := own.parts
		own.parts = maps.Clone(l.parts)
		maps.Copy(own.parts, live)
	}
	v.totals = &sumUp(q.Revision, v.record, &own).Totals
	for _, part := range parts {
		if part.Phase == state.Failed && v.stop == nil && stops(q.Revision, v.record, v.totals, part.memberKey()) {
			v.stop = part.stop(q.Now)
		}
	}
	return &v, nil
}

// countParts counts a target's parts. One that has been verified keeps the time that it was first counted with.
func countParts(parts []Progress, before map[string]state.Counted, now time.Time) map[string]state.Counted {
	counted := map[string]state.Counted{}
	for _, part := range parts {
		key := part.memberKey()
		entry := part.Counted(part.status())
		if entry.Status == state.Works {
			entry.Verified = cmp.Or(part.At, before[key].Verified, now)
		}
		counted[key] = entry
	}
	return counted
}

// placesIn returns the places in one lane, as far as the asking target knows better of its own parts.
func (v *snapshot) placesIn(stored map[string]int, q Question, lane int) map[string]int {
	if !q.Part {
		return stored
	}
	places := map[string]int{}
	oneTarget := q.Revision.Scope.OneTarget
	if !oneTarget {
		maps.Copy(places, stored)
	}
	for _, part := range partsIn(q.Progress, q.Revision.Ref()) {
		key := part.memberKey()
		wave, hasPlace := stored[key]
		switch {
		case hasPlace && (part.Phase == state.Updating || part.Phase == Pending):
			places[key] = wave
		case part.Phase == state.Updating && (lane == anyLane || lane == v.laneOf(key)):
			places[key] = v.waveOf(part.Place)
		default:
			delete(places, key)
		}
	}
	return places
}
