package rollout

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"holdfast/internal/jsonvalue"
	"holdfast/internal/state"
)

// ledger is all that is stored of one run of a revision.
type ledger struct {
	// counts are by subscription. parts has those that their own targets have counted.
	counts   map[string]*state.Count
	parts    map[string]state.Counted
	updating map[string]int
	outcomes map[string]state.Member
	ahead    aheadMembers
}

// position is where a member is, by all that is known of it.
type position int

const (
	waiting position = iota
	inFlight
	// done has the revision, leftOut lacks it and keeps nobody waiting, and failed has failed with it.
	done
	leftOut
	failed
)

type member struct {
	key string
	state.Counted
	position position
	// wave is the one that it is in. It is fixed once the member has had a place.
	wave     int
	hadPlace bool
	ahead    bool
	proved   time.Time
	failure  *state.Stop
}

// sum is the totals, with the members that they sum up.
type sum struct {
	state.Totals
	members []*member
}

type totaler struct {
	sum
	revision *Revision
	record   *state.Revision
	ledger   *ledger
	waves    []wave
}

// sumUp sums a revision up. It is pure.
func sumUp(revision *Revision, record *state.Revision, l *ledger) *sum {
	t := &totaler{revision: revision, record: record, ledger: l, waves: wavesOf(revision.Policy)}
	t.Basis = basisOf(revision)
	t.Waves = make([]state.WaveTotals, len(t.waves))
	t.Unread = slices.Concat(revision.Unlisted, revision.Scope.UnreadGroups)
	t.listMembers()
	t.Targets = len(t.members)
	for index := range t.waves {
		if t.waves[index].Percent > 0 {
			t.fillShare(index)
		}
	}
	t.countMembers()
	t.addKnownToWork()
	t.keepEarlierProofs()
	if t.Proved.IsZero() {
		t.chooseCanaries()
		t.Failing = t.findFailing()
	}
	return &t.sum
}

func basisOf(revision *Revision) string { return jsonvalue.Digest(revision.Scope)[:12] }

func (t *totaler) listMembers() {
	scope := &t.revision.Scope
	counted := map[string]state.Counted{}
	for _, subscription := range scope.Subscriptions {
		count := t.ledger.counts[subscription]
		if count == nil {
			t.Uncounted = append(t.Uncounted, subscription)
			continue
		}
		if count.Unread {
			t.Unread = append(t.Unread, subscription)
		}
		if count.Unchecked {
			t.Unchecked = append(t.Unchecked, subscription)
		}
		t.Rotations = append(t.Rotations, count.Rotations...)
		maps.Copy(counted, count.Members)
	}
	slices.SortFunc(t.Rotations, state.RevisionRef.Compare)
	t.Rotations = slices.Compact(t.Rotations)
	if scope.AwaitsParts && !t.revision.IsRotation() {
		maps.Copy(counted, scope.Parts)
	}
	for key, part := range t.ledger.parts {
		if _, declared := scope.Parts[key]; declared || scope.OneTarget {
			counted[key] = part
		}
	}

	// One that no count has seen yet, or that has gone since, is known by its place or its outcome.
	for key, wave := range t.ledger.updating {
		if _, known := counted[key]; !known {
			counted[key] = state.Counted{Wave: wave}
		}
	}
	for key, outcome := range t.ledger.outcomes {
		if _, known := counted[key]; !known && outcome.Phase != state.Skipped && !scope.OneTarget {
			counted[key] = state.Counted{Wave: outcome.Wave}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(counted)) {
		t.members = append(t.members, t.newMember(key, counted[key]))
	}
}

func (t *totaler) newMember(key string, counted state.Counted) *member {
	m := &member{key: key, Counted: counted, wave: counted.Wave, proved: counted.Verified}
	verifiedBefore, ahead := t.ledger.ahead[key]
	m.ahead = ahead
	if counted.Status == state.Works || counted.Status == state.Has {
		m.proved = cmp.Or(verifiedBefore, m.proved)
	}
	outcome, ended := t.ledger.outcomes[key]
	placeWave, hasPlace := t.ledger.updating[key]
	if counted.Part && counted.Status == state.Ready && !hasPlace {
		ended = false // its own target knows better
	}
	if outcome.Phase == state.Skipped && !outcome.Has && outcome.Round < t.record.Round &&
		counted.Status == state.Ready {
		ended = false // it has to give up its turn again
	}
	if ended && outcome.Phase != state.Skipped {
		m.fixWave(outcome.Wave)
	}
	if ended && outcome.Phase == state.Verified {
		m.proved = outcome.At
	}

	switch {
	case hasPlace:
		m.position = inFlight
		m.fixWave(placeWave)
	case !m.proved.IsZero(), counted.Status == state.Works:
		m.position = done
	case ended && outcome.Phase == state.Failed:
		m.position = failed
		m.failure = outcome.Failure
	case counted.Status == state.Has, ended && outcome.Has:
		m.position = done
	case counted.Status == state.Aside, ended:
		m.position = leftOut
	}
	if !m.hadPlace && !counted.Verified.IsZero() {
		m.ahead = true // a part that was verified without a place on record
	}
	m.wave = min(max(m.wave, 0), len(t.waves)-1)
	return m
}

// fixWave keeps a member in the wave in which it had its place, if it can still be in that.
func (m *member) fixWave(wave int) {
	m.hadPlace = true
	if hasShare(m.Counted, wave) {
		m.wave = wave
	}
}

func (t *totaler) hasBegunAfter(wave int) bool {
	return slices.ContainsFunc(t.record.Begun, func(begun int) bool { return begun > wave })
}

func (t *totaler) countMembers() {
	for _, m := range t.members {
		w := &t.Waves[m.wave]
		w.Targets++
		if m.position == waiting || m.position == inFlight {
			w.Unfinished++
		}
		t.prove(m.wave, m.proved)
		t.passCanary(m.proved)
	}
}

// unfinished counts the members that have a place, or wait for one.
func unfinished(t *state.Totals) (n int) {
	for _, w := range t.Waves {
		n += w.Unfinished
	}
	return n
}

// hasFinished reports whether the revision has gone as far as it can, and no wave has been left out whole.
func (s *sum) hasFinished(record *state.Revision, waves []wave) bool {
	if len(s.Uncounted)+len(s.Unread) > 0 || unfinished(&s.Totals) > 0 || s.Targets == 0 ||
		cmp.Or(record.Stop, s.Failing) != nil {
		return false
	}
	return !slices.ContainsFunc(s.members, func(m *member) bool {
		if m.position != leftOut {
			return (m.position == failed || m.Overruled) && !hasProof(&s.Totals)
		}
		isDefault := !waves[0].declared
		return !hasProof(&s.Totals) || !isDefault && !slices.Contains(record.Begun, m.wave)
	})
}

// reachedMost reports whether a revision that has been replaced is what the fleet runs, though a few
// targets that could not take it, or could not be seen, have kept it from finishing.
func (s *sum) reachedMost(record *state.Revision) bool {
	reached := 0
	for _, m := range s.members {
		if m.position == inFlight || m.position == waiting && m.Status == state.Ready {
			return false
		}
		if m.position == done {
			reached++
		}
	}
	return record.Stop == nil && len(s.Uncounted) == 0 && !s.Proved.IsZero() && reached*4 >= s.Targets*3
}
