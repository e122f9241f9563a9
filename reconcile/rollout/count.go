package rollout

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/state"
)

// Add puts a target into a count.
func Add(count *state.Count, s ScanResult, now time.Time) {
	if count.Members == nil {
		count.Members = map[string]state.Counted{}
	}
	count.Members[s.memberKey()] = s.Counted(s.State)
	for _, key := range s.Lacks {
		if i, known := slices.BinarySearch(count.Lacks, key); !known {
			count.Lacks = slices.Insert(count.Lacks, i, key)
		}
	}
	for key, since := range s.Works {
		addWorks(count, s.Wave, key, since)
	}
	for key, reason := range s.Fails {
		if count.Fails == nil {
			count.Fails = map[string]state.Stop{}
		}
		// The same one each time, in whatever order they are listed.
		if known, is := count.Fails[key]; !is || s.Member.Key() < known.Target.Key() {
			count.Fails[key] = state.Stop{Target: s.Member, Reason: reason, At: now, Vetted: true}
		}
	}
}

func addWorks(count *state.Count, wave int, key string, since time.Time) {
	if count.Works == nil {
		count.Works = map[int]map[string]time.Time{}
	}
	if count.Works[wave] == nil {
		count.Works[wave] = map[string]time.Time{}
	}
	keepEarliest(count.Works[wave], key, since)
}

// Needed reports whether any member of a count has yet to take the revision.
func Needed(count *state.Count) bool {
	for _, m := range count.Members {
		if m.Status.Needs() || m.Status == state.Aside {
			return true
		}
	}
	return false
}

// Listing is what a sweep has found of a revision in one subscription.
type Listing struct {
	// Count is nil if the subscription could not be listed.
	Count *state.Count
	// Undecided are the members whose need could not be told.
	Undecided map[string]state.Counted
}

// Proofs lists the waves that have verified a revision, and says whether anybody is known to wait for it.
func (s *Service) Proofs(ctx context.Context, ref state.RevisionRef) (waves []int, awaited bool, err error) {
	record, err := s.readHead(ctx, ref)
	if err != nil || record.Totals == nil {
		return nil, false, err
	}
	for index, w := range record.Totals.Waves {
		if !w.Proved.IsZero() {
			waves = append(waves, index)
		}
	}
	return waves, unfinished(record.Totals) > 0, nil
}

// IsComplete reports whether a revision is on record as the current one, and as having gone as far as it can.
func (s *Service) IsComplete(ctx context.Context, ref state.RevisionRef) (bool, error) {
	record, err := readCurrent(ctx, s.records, ref)
	return err == nil && !record.Finished.IsZero() && unfinished(record.Totals) == 0 && record.Described &&
		!record.Replaced, err
}

// KeepsWaiting reports whether a revision has begun, and a declaration that comes after it may
// still have to wait for it.
func (s *Service) KeepsWaiting(ctx context.Context, revision *Revision, now time.Time) (bool, error) {
	record, err := s.records.Revision(ctx, revision.Ref())
	over := !record.Finished.IsZero() && now.Sub(record.Finished) > longestSoak(revision.Policy)
	return record.Exists() && !over, err
}

// Count stores what a sweep has found, by subscription, where that has changed. One that has
// finished, or matches nothing, is left as it is until somebody needs it again, or has asked for this count.
func (s *Service) Count(
	ctx context.Context,
	revision *Revision,
	listings map[string]Listing,
	asked bool,
	now time.Time,
	interval time.Duration,
) error {
	if s.listed != nil && !asked {
		if record, err := s.readHead(ctx, revision.Ref()); err == nil && s.isIdle(revision, record, listings) {
			return nil
		}
	}
	record, err := s.updateCurrent(ctx, revision.Ref(), func(record *state.Revision) bool { return !record.Exists() })
	if err != nil {
		return err
	}
	if !asked && s.isIdle(revision, record, listings) {
		return nil
	}
	if err := s.describeWith(ctx, revision, record, now); err != nil {
		return err
	}
	if err := s.keepStop(ctx, revision, record); err != nil {
		return err
	}

	changed, released := false, false
	for _, subscription := range slices.Sorted(maps.Keys(listings)) {
		stored, err := s.storeCount(ctx, record, subscription, func(old *state.Count) *state.Count {
			next := recount(revision, old, listings[subscription])
			released = released || anyReleased(old, next)
			return next
		})
		if err != nil {
			return err
		}
		changed = changed || stored
	}
	if released || changed && !isSmall(revision, record) {
		complete := false
		_, err = s.update(ctx, record.Ref(), func(record *state.Revision) bool {
			complete = noteCounted(record, listings)
			if released {
				record.Round++
			}
			return true
		})
		if err != nil {
			return err
		}
		if complete {
			interval = 0
		}
	}
	return s.updateTotalsSoon(ctx, revision, now, interval)
}

// isIdle reports whether a revision is over, and some listings have found nobody who needs it.
func (s *Service) isIdle(revision *Revision, record *state.Revision, listings map[string]Listing) bool {
	needed, empty := false, true
	for _, listing := range listings {
		needed = needed || listing.Count != nil && Needed(listing.Count)
		empty = empty && listing.Count != nil && len(listing.Count.Members)+len(listing.Undecided) == 0
	}
	t := record.Totals
	matchesNothing := empty && t != nil && t.Targets == 0 && len(t.Unread) == 0
	over := matchesNothing || !record.Finished.IsZero()
	idle := over && t != nil && unfinished(t) == 0 && len(t.Uncounted) == 0 && t.Basis == s.basis(revision)
	return idle && !needed && !record.Stale && record.Described && !record.Replaced
}

// anyReleased reports whether a member that was paused or held is ready now. Either count may be nil.
func anyReleased(old, next *state.Count) bool {
	if old == nil || next == nil {
		return false
	}
	for key, member := range next.Members {
		if member.Status == state.Ready && old.Members[key].Status == state.Aside {
			return true
		}
	}
	return false
}

// noteCounted reports whether a large revision should be summed up at once: for the first time,
// or now that all is counted.
func noteCounted(record *state.Revision, listings map[string]Listing) bool {
	record.Stale = true
	t := record.Totals
	if t == nil {
		return true
	}
	listed := func(subscription string) bool {
		_, is := listings[subscription]
		return is
	}
	awaited := slices.Concat(t.Uncounted, t.Unchecked)
	left := slices.DeleteFunc(slices.Clone(t.Uncounted), listed)
	if len(left) > 0 {
		t.Uncounted = left
		return false
	}
	return slices.ContainsFunc(awaited, listed)
}

// keepStop makes an inherited stop the revision's own, and shares one that is.
func (s *Service) keepStop(ctx context.Context, revision *Revision, record *state.Revision) error {
	inherited, err := s.inheritedStop(ctx, revision, record)
	if err == nil && inherited != nil {
		record, err = s.update(ctx, record.Ref(), func(record *state.Revision) bool {
			takes := record.Stop == nil && !record.Resumed
			if takes {
				record.Stop = inherited
			}
			return takes
		})
	}
	if err != nil || record.Stop == nil {
		return err
	}
	return s.shareStop(ctx, revision, record.Stop)
}

// storeCount gives count the last one of this run, or nil, and stores its result unless that is nil or much the same.
func (s *Service) storeCount(
	ctx context.Context,
	record *state.Revision,
	source string,
	count func(old *state.Count) *state.Count,
) (stored bool, err error) {
	read := func(ctx context.Context) (*state.CountRecord, error) {
		return s.records.CountRecord(ctx, record.Ref(), source)
	}
	_, err = state.Update(ctx, s.records, read, func(counts *state.CountRecord) bool {
		var old *state.Count
		if counts.Exists() && counts.Run == record.Run {
			old = new(counts.Count)
		}
		next := count(old)
		stored = next != nil && counts.Run <= record.Run && (old == nil || !sameCount(old, next))
		if stored {
			counts.Run = record.Run
			counts.Count = *next
		}
		return stored
	})
	return stored, err
}

// recount returns nil if the last count is to stand. Members whose need
// is unknown count as they did before, or as waiting if there is nothing to go by.
func recount(revision *Revision, old *state.Count, listing Listing) *state.Count {
	if listing.Count == nil {
		if old != nil {
			return nil
		}
		return &state.Count{Unread: true}
	}
	next := *listing.Count
	next.Members = map[string]state.Counted{}
	maps.Copy(next.Members, listing.Count.Members)
	nothingToGoBy := old == nil || old.Unread
	if old == nil {
		old = &state.Count{}
	}
	for key, undecided := range listing.Undecided {
		before, known := old.Members[key]
		switch {
		case undecided.Status == state.Aside && (!known || before.Status.Needs()) && !revision.IsRotation():
			next.Members[key] = undecided
		case undecided.Status == state.Aside && before.Status.Needs():
		case known && before.Status.Needs(), nothingToGoBy && !revision.IsRotation():
			next.Members[key] = undecided
		case known:
			next.Members[key] = before
		}
	}
	next.Works = nil
	for _, count := range []*state.Count{old, listing.Count} {
		for wave, works := range count.Works {
			for key, since := range works {
				addWorks(&next, wave, key, since)
			}
		}
	}
	next.Fails = maps.Clone(next.Fails)
	for key, failure := range next.Fails {
		if before, known := old.Fails[key]; known && before.Target.Key() == failure.Target.Key() {
			next.Fails[key] = before
		}
	}
	return &next
}

// sameCount ignores how many machines a member has once it needs nothing, so that autoscaling costs no write.
func sameCount(a, b *state.Count) bool {
	sameMember := func(x, y state.Counted) bool {
		if !x.Status.Needs() {
			x.Size = y.Size
		}
		x.Verified, y.Verified = x.Verified.UTC(), y.Verified.UTC()
		return x == y
	}
	restOfA, restOfB := *a, *b
	restOfA.Members, restOfB.Members = nil, nil
	return maps.EqualFunc(a.Members, b.Members, sameMember) &&
		bytes.Equal(jsonvalue.Encode(restOfA), jsonvalue.Encode(restOfB))
}

// CountParts stores how a target's parts stand with each revision, where that has changed.
func (s *Service) CountParts(ctx context.Context, target fleet.ID, progress []Progress, now time.Time) error {
	var counted []state.RevisionRef
	for _, p := range progress {
		if ref := p.Revision.Ref(); p.Part && !slices.Contains(counted, ref) {
			counted = append(counted, ref)
			if err := s.countParts(ctx, state.MemberKey(target), partsIn(progress, ref), now); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Service) countParts(ctx context.Context, owner string, parts []Progress, now time.Time) error {
	revision := parts[0].Revision
	needed := slices.ContainsFunc(parts, func(p Progress) bool { return p.status().Needs() })
	// Where sweeps count, they start the record. A stale pass must not start a new run.
	starts := needed || revision.Scope.OneTarget
	record, err := s.update(ctx, revision.Ref(), func(record *state.Revision) bool {
		if slices.Contains(record.Owners, owner) || !record.Exists() && !starts {
			return false
		}
		record.Owners = append(record.Owners, owner)
		return true
	})
	if err != nil || !record.Exists() || record.Superseded {
		return err
	}
	if revision.Scope.OneTarget {
		if err := s.describeWith(ctx, revision, record, now); err != nil {
			return err
		}
		if err := s.keepStop(ctx, revision, record); err != nil {
			return err
		}
	}
	stored, err := s.storeCount(ctx, record, owner, func(old *state.Count) *state.Count {
		var before map[string]state.Counted
		if old != nil {
			before = old.Members
		}
		return &state.Count{Members: countParts(parts, before, now)}
	})
	if err != nil || !stored {
		return err
	}
	return s.UpdateTotals(ctx, revision, now)
}
