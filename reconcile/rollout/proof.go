package rollout

import (
	"maps"
	"slices"
	"time"

	"holdfast/internal/state"
)

// This file finds, for the totals, what proves a revision in each wave, and what speaks against it.

func (t *totaler) prove(wave int, at time.Time) {
	if at.After(t.Waves[wave].Proved) {
		t.Waves[wave].Proved = at
	}
}

func (t *totaler) passCanary(at time.Time) {
	if !at.IsZero() && (t.Proved.IsZero() || at.Before(t.Proved)) {
		t.Proved = at
	}
}

// hasProof reports whether any machine is known to run a revision.
func hasProof(t *state.Totals) bool {
	return slices.ContainsFunc(t.Waves, func(w state.WaveTotals) bool { return !w.Proved.IsZero() })
}

// addKnownToWork takes for proof the machines that already run the whole revision, or all of it that anybody lacks.
// They get it past their wave. The first target that Holdfast gives it to still goes alone.
func (t *totaler) addKnownToWork() {
	lacks := t.lacks()
	for index := range t.waves {
		works := t.worksIn(index)
		since := works[state.Whole]
		if since.IsZero() {
			since = sinceAll(works, lacks)
		}
		// A member's own proof stands: a later look at its machines must not start the soak again.
		if t.Waves[index].Proved.IsZero() {
			t.prove(index, since)
		}
		for earlier := range index {
			mayBeIn := func(m *member) bool {
				return m.Wave == index && m.Status == state.Works && !m.hadPlace && hasShare(m.Counted, earlier)
			}
			// Only a few of those that had it before are looked at, so any of them speaks for a percentage.
			hadItBefore := func(m *member) bool { return m.wave == earlier && m.position == done && !m.hadPlace }
			empty := t.waves[earlier].declared && t.Waves[earlier].Targets == 0
			unchecked := t.Waves[earlier].Proved.IsZero() && slices.ContainsFunc(t.members, hadItBefore)
			if (empty || unchecked) && slices.ContainsFunc(t.members, mayBeIn) {
				t.prove(earlier, since)
			}
		}
	}
}

func (t *totaler) lacks() (keys []string) {
	for _, count := range t.ledger.counts {
		keys = append(keys, count.Lacks...)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// worksIn gives, by key, the earliest time at which a member of a wave worked.
func (t *totaler) worksIn(wave int) map[string]time.Time {
	works := map[string]time.Time{}
	for _, count := range t.ledger.counts {
		for key, since := range count.Works[wave] {
			keepEarliest(works, key, since)
		}
	}
	for _, outcome := range t.ledger.outcomes {
		for _, key := range outcome.Works {
			if outcome.Wave == wave {
				keepEarliest(works, key, outcome.At)
			}
		}
	}
	return works
}

func keepEarliest(times map[string]time.Time, key string, at time.Time) {
	if known, is := times[key]; !is || at.Before(known) {
		times[key] = at
	}
}

// sinceAll returns since when all of some extensions work, or zero.
func sinceAll(works map[string]time.Time, keys []string) (latest time.Time) {
	for _, key := range keys {
		since, known := works[key]
		if !known {
			return time.Time{}
		}
		if since.After(latest) {
			latest = since
		}
	}
	return latest
}

// keepEarlierProofs lets a proof stand after its machines have gone.
func (t *totaler) keepEarlierProofs() {
	earlier := t.record.Totals
	if earlier == nil || t.revision.Scope.OneTarget || len(earlier.Waves) != len(t.Waves) {
		return
	}
	for index, w := range earlier.Waves {
		if t.Waves[index].Proved.IsZero() {
			t.prove(index, w.Proved)
		}
	}
	t.passCanary(earlier.Proved)
}

// chooseCanaries finds each wave's smallest member that is ready: of those that are ahead, if there are any.
func (t *totaler) chooseCanaries() {
	for _, m := range t.members {
		if m.position != waiting || m.Status != state.Ready {
			continue
		}
		w := &t.Waves[t.waveAsCanary(m)]
		if m.ahead && m.Reach > 0 && !w.AheadFirst {
			w.AheadFirst = true
			w.Smallest = state.Size{}
		}
		if !m.Part && (m.ahead || !w.AheadFirst) && m.Less(w.Smallest) {
			w.Smallest = m.Size
		}
	}
}

func (t *totaler) waveAsCanary(m *member) int {
	for index := range m.wave {
		if m.Reach > 0 && hasShare(m.Counted, index) && !t.Waves[index].Full {
			return index
		}
	}
	return m.wave
}

// findFailing finds a failure that no record tells of, as when the records are new.
func (t *totaler) findFailing() *state.Stop {
	worksSomewhere := func(key string) bool {
		for index := range t.waves {
			if _, works := t.worksIn(index)[key]; works {
				return true
			}
		}
		return false
	}
	keys := t.lacks()
	if len(keys) == 0 {
		// All have it, and that is no success if it works nowhere.
		for _, count := range t.ledger.counts {
			keys = slices.AppendSeq(keys, maps.Keys(count.Fails))
		}
		slices.Sort(keys)
	}
	for _, key := range keys {
		for _, subscription := range slices.Sorted(maps.Keys(t.ledger.counts)) {
			failure, fails := t.ledger.counts[subscription].Fails[key]
			if !fails || worksSomewhere(key) {
				continue
			}
			// One that has a place tells of its failure itself.
			if _, hasPlace := t.ledger.updating[state.MemberKey(failure.Target)]; !hasPlace {
				return &failure
			}
		}
	}
	return nil
}
