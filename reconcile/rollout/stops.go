package rollout

import (
	"context"
	"maps"
	"slices"
	"time"

	"holdfast/internal/state"
	"holdfast/reconcile/lazy"
)

// byOnFailure is who has taken back a revision that has failed.
const byOnFailure = "Holdfast (onFailure)"

// IsAutomatic reports whether a failure has brought a rollback about, and no person.
func IsAutomatic(rollback state.Rollback) bool { return rollback.By == byOnFailure }

// stops reports whether a member's failure stops its revision: the canary's does, and one more than is tolerated.
func stops(revision *Revision, record *state.Revision, t *state.Totals, key string) bool {
	if slices.Contains(record.Overridden, key) {
		return false
	}
	if t == nil || t.Proved.IsZero() {
		return true
	}
	failures := len(record.Failed)
	if !slices.Contains(record.Failed, key) {
		failures++
	}
	return failures > revision.Policy.MaxFailures.Of(t.Targets)
}

// noteFailure counts a member's failure, which may be nil, and stops the revision if that is one too many.
func noteFailure(p Progress, record *state.Revision, failure *state.Stop) (changed bool) {
	if p.Revision == nil {
		return false
	}
	key := p.memberKey()
	known := slices.Contains(record.Failed, key)
	if failure == nil {
		if known && p.Phase == state.Verified {
			record.Failed = slices.DeleteFunc(record.Failed, func(other string) bool { return other == key })
			return true
		}
		return false
	}
	if slices.Contains(record.Overridden, key) {
		return false
	}
	if record.Stop == nil && stops(p.Revision, record, record.Totals, key) {
		record.Stop = failure
		changed = true
	}
	if !known {
		record.Failed = append(record.Failed, key)
	}
	return changed || !known
}

// afterStop has a stop follow its content, and rolls the declaration back if it says so.
func (s *Service) afterStop(
	ctx context.Context,
	revision *Revision,
	stop *state.Stop,
	now time.Time,
) (rolledBack bool, err error) {
	if err := s.shareStop(ctx, revision, stop); err != nil {
		return false, err
	}
	if !revision.Policy.RollsBack || revision.RollBack == nil || stop.By != "" {
		return false, nil
	}
	if err := s.describe(ctx, revision, now); err != nil {
		return false, err
	}
	return revision.RollBack(ctx, state.Action{At: now, Action: "undo", By: byOnFailure, Reason: Cause(stop)})
}

// stopKeys are the digests under which a revision's stop is shared: that of its content,
// and that of its edit if asked for.
func stopKeys(revision *Revision, withEdit bool) []string {
	keys := []string{revision.content()}
	if withEdit {
		keys = append(keys, revision.edit())
	}
	return slices.DeleteFunc(keys, func(key string) bool { return key == "" })
}

func (s *Service) updateStops(ctx context.Context, keys []string, change func(stops map[string]state.Stop) bool) error {
	for _, key := range keys {
		read := func(ctx context.Context) (*state.ContentStops, error) { return s.records.ContentStops(ctx, key) }
		_, err := state.Update(ctx, s.records, read, func(record *state.ContentStops) bool {
			if record.Stops == nil {
				record.Stops = map[string]state.Stop{}
			}
			return change(record.Stops)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// shareStop leaves a stop where a revision with the same content finds it, whatever its name and its waves.
func (s *Service) shareStop(ctx context.Context, revision *Revision, stop *state.Stop) error {
	return s.updateStops(ctx, stopKeys(revision, stop.OfEdit), func(stops map[string]state.Stop) bool {
		_, shared := stops[revision.Name]
		stops[revision.Name] = *stop
		// It has taken over those of its earlier names.
		before := len(stops)
		maps.DeleteFunc(stops, func(name string, _ state.Stop) bool {
			return name != revision.Name && revision.succeeds(name)
		})
		return !shared || len(stops) != before
	})
}

func (s *Service) unshareStop(ctx context.Context, revision *Revision) error {
	return s.updateStops(ctx, stopKeys(revision, true), func(stops map[string]state.Stop) bool {
		before := len(stops)
		maps.DeleteFunc(stops, func(name string, _ state.Stop) bool { return revision.succeeds(name) })
		return len(stops) != before
	})
}

// endAbort is for a declaration that is back as it last finished.
// If only its match or its waves were aborted, its content is not at fault.
func (s *Service) endAbort(ctx context.Context, revision *Revision) error {
	return s.updateStops(ctx, stopKeys(revision, true), func(stops map[string]state.Stop) bool {
		before := len(stops)
		maps.DeleteFunc(stops, func(_ string, stop state.Stop) bool { return revision.ignores(stop) })
		return len(stops) != before
	})
}

// ignores reports whether a stop is the abort of an edit, and the revision is the declaration as it was before that.
func (r *Revision) ignores(stop state.Stop) bool { return stop.OfEdit && stop.Before == r.Digest }

// succeeds reports whether the revision may be what was once declared under a name.
func (r *Revision) succeeds(name string) bool {
	return name == r.Name || r.IsDeclared != nil && !r.IsDeclared(name)
}

// inheritedStop returns the stop of the same content or edit under another ID, for a revision that has not begun.
func (s *Service) inheritedStop(ctx context.Context, revision *Revision, record *state.Revision) (*state.Stop, error) {
	begun := record.Admitted || record.Resumed || !record.Finished.IsZero()
	if revision.Undoes != "" || record.Stop != nil || begun {
		return nil, nil
	}
	for _, key := range stopKeys(revision, true) {
		shared, err := s.records.ContentStops(ctx, key)
		if err != nil {
			return nil, err
		}
		for _, name := range slices.Sorted(maps.Keys(shared.Stops)) {
			stop := shared.Stops[name]
			if revision.succeeds(name) && !revision.ignores(stop) {
				return &stop, nil
			}
		}
	}
	return nil, nil
}

// Resume lifts the stops that a person has overruled. The failure of another member never stops that revision again.
func (s *Service) Resume(ctx context.Context, progress []Progress) error {
	for _, p := range progress {
		if !p.Resume {
			continue
		}
		for _, revision := range p.Revision.withRotation() {
			stop, err := lazy.Do(ctx, func(reads *lazy.Reads) (*state.Stop, error) { return s.StopOf(reads, revision) })
			if err == nil && stop != nil {
				err = s.lift(ctx, revision, func(record *state.Revision) { override(record, p) })
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func override(record *state.Revision, forced Progress) {
	stop := record.Stop
	if stop == nil || stop.By != "" || stop.IsOn(forced.Member) {
		return
	}
	if failed := state.MemberKey(stop.Target); !slices.Contains(record.Overridden, failed) {
		record.Overridden = append(record.Overridden, failed)
	}
}

// lift ends a revision's stop, and starts the count of its failures afresh.
func (s *Service) lift(ctx context.Context, revision *Revision, before func(*state.Revision)) error {
	_, err := s.updateCurrent(ctx, revision.Ref(), func(record *state.Revision) bool {
		if record.Resumed && record.Stop == nil && len(record.Failed) == 0 {
			return false
		}
		before(record)
		record.Stop = nil
		record.Failed = nil
		record.Resumed = true
		record.Round++
		return true
	})
	if err != nil {
		return err
	}
	return s.unshareStop(ctx, revision)
}
