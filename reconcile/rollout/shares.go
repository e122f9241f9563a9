package rollout

import (
	"slices"

	"holdfast/internal/spec"
	"holdfast/internal/state"
)

// This file chooses, for the totals, the members of each wave that takes a percentage.

// anyKey is a Through that takes every member.
const anyKey = "~"

// fillShare gives a wave the members that it still lacks, those that have the edit before any other.
func (t *totaler) fillShare(index int) {
	room := t.shareOf(index)
	countsFound := t.countsFound(index)
	var kept, found, ahead, others []*member
	for _, m := range t.members {
		switch {
		case m.wave == index && m.hadPlace:
			room--
		case m.hadPlace || m.wave != m.Wave || !hasShare(m.Counted, index):
		case m.ahead && m.position == done:
			kept = append(kept, m)
		case m.ahead:
			ahead = append(ahead, m)
		case m.Reach == 0:
		case m.position == waiting:
			others = append(others, m)
		case m.position == done && countsFound && !m.Overruled:
			found = append(found, m)
		}
	}
	taken := assign(verifiedFirst(slices.Concat(kept, found)), index, room)
	if t.hasBegunAfter(index) {
		return
	}
	taken += t.offer(ahead, index, room-taken, aheadMark+anyKey)
	t.Waves[index].Full = t.waves[index].declared && taken > 0 && taken == room
	t.offer(others, index, room-taken, anyKey)
}

// countsFound reports whether members that are found with the revision use up a wave's percentage. They do where a
// later wave needs approval, and no revision is known to have finished: the records may be new, as in a pipeline that
// keeps none, and each run would then give the revision to as many again.
func (t *totaler) countsFound(index int) bool {
	return t.record.Fallback == "" && slices.ContainsFunc(t.waves[index+1:], func(w wave) bool { return w.Approval })
}

func verifiedFirst(members []*member) []*member {
	var verified, others []*member
	for _, m := range members {
		if m.Status == state.Works || !m.proved.IsZero() {
			verified = append(verified, m)
		} else {
			others = append(others, m)
		}
	}
	return append(verified, others...)
}

// offer takes those that are ready, in the order of their keys. If they are too few, the
// wave is open up to a last rank. One that is declared then counts on those that are not ready.
func (t *totaler) offer(members []*member, index, room int, last string) (taken int) {
	if room <= 0 {
		return 0
	}
	var ready, unready []*member
	for _, m := range members {
		switch {
		case m.position == waiting && m.Status == state.Ready:
			ready = append(ready, m)
		case t.waves[index].declared:
			unready = append(unready, m)
		}
	}
	t.Waves[index].Through = last
	if len(ready) >= room {
		t.Waves[index].Through = t.ledger.ahead.rank(ready[room-1].key)
	}
	return assign(slices.Concat(ready, unready), index, room)
}

// assign puts as many members into a wave as there is room for.
func assign(members []*member, index, room int) (taken int) {
	taken = min(max(room, 0), len(members))
	for _, m := range members[:taken] {
		m.wave = index
	}
	return taken
}

// shareOf is a percentage of all targets.
// The quarter that Holdfast adds is one of those that need the revision, after the canary.
func (t *totaler) shareOf(index int) int {
	share := spec.Share{N: t.waves[index].Percent, Percent: true}
	if t.waves[index].declared {
		return share.Of(len(t.members))
	}
	involved := 0
	for _, m := range t.members {
		if m.hadPlace || m.ahead || m.position == waiting {
			involved++
		}
	}
	return 1 + share.Of(involved)
}
