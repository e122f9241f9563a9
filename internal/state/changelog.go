package state

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"holdfast/internal/fleet"
	"holdfast/internal/state/store"
)

// Period starts at From, and ends just before To. A zero time leaves that end open.
type Period struct{ From, To time.Time }

// Contains reports whether a moment lies in the period.
func (p Period) Contains(at time.Time) bool {
	return !at.Before(p.From) && (p.To.IsZero() || at.Before(p.To))
}

func (p Period) overlaps(closed Period) bool {
	return closed.To.After(p.From) && (p.To.IsZero() || closed.From.Before(p.To))
}

// LogEntry is an entry with its target.
type LogEntry struct {
	Target fleet.ID `json:"target"`
	Entry
}

// ChangeLog is the history of many targets.
type ChangeLog struct {
	// Entries are the oldest first.
	Entries []LogEntry
	// Unknown are the targets that were asked for, and that no record is about, at any time.
	Unknown []fleet.Target
	// Unreadable tells of each document that is corrupt, or from a newer release. Its entries are missing.
	Unreadable []string
}

// ChangeLog reads what has happened in a period to some targets, or to all if none is named.
// It costs a read for each record, and reaches into the archive only where the period begins
// before a record's own entries.
func (r *Records) ChangeLog(ctx context.Context, targets []fleet.Target, period Period) (*ChangeLog, error) {
	keys, err := r.keysFor(ctx, targets)
	if err != nil {
		return nil, err
	}
	return r.changeLog(ctx, len(keys), targets, period, func(ctx context.Context, i int) (*Record, error) {
		return r.TargetAt(ctx, keys[i])
	})
}

// ChangeLogOf is ChangeLog for records that have been read already, with their History.
func (r *Records) ChangeLogOf(ctx context.Context, records []*Record, period Period) (*ChangeLog, error) {
	return r.changeLog(ctx, len(records), nil, period, func(_ context.Context, i int) (*Record, error) {
		return records[i], nil
	})
}

// keysFor lists the records that may be those of some targets.
func (r *Records) keysFor(ctx context.Context, targets []fleet.Target) (keys []string, err error) {
	if len(targets) == 0 || slices.ContainsFunc(targets, func(t fleet.Target) bool { return t.ID == fleet.ID{} }) {
		return r.TargetKeys(ctx, "")
	}
	for _, target := range targets {
		more := []string{TargetKey(target.ID)}
		if target.ID.Name == "" {
			more, err = r.TargetKeys(ctx, target.ID.Subscription)
		}
		if err != nil {
			return nil, err
		}
		keys = append(keys, more...)
	}
	slices.Sort(keys)
	return slices.Compact(keys), nil
}

func (r *Records) changeLog(
	ctx context.Context, count int, targets []fleet.Target, period Period, read func(context.Context, int) (*Record, error),
) (*ChangeLog, error) {
	const atOnce = 16
	log := &ChangeLog{Entries: []LogEntry{}, Unknown: slices.Clone(targets)}
	if len(targets) == 0 {
		targets = []fleet.Target{{}}
	}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i := range count {
		group.Go(func() error {
			var part logPart
			record, err := read(ctx, i)
			if errors.Is(err, ErrUnreadable) {
				part.unreadable = []string{err.Error()}
				err = nil
			} else if err == nil {
				part, err = r.logOf(ctx, record, targets, period)
			}
			mu.Lock()
			defer mu.Unlock()
			log.Entries = append(log.Entries, part.entries...)
			log.Unreadable = append(log.Unreadable, part.unreadable...)
			log.Unknown = slices.DeleteFunc(log.Unknown, func(t fleet.Target) bool {
				return slices.Contains(part.about, t)
			})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	slices.Sort(log.Unreadable)
	slices.SortStableFunc(log.Entries, func(a, b LogEntry) int {
		if order := a.At.Compare(b.At); order != 0 || a.Target == b.Target {
			return order
		}
		return strings.Compare(a.Target.Key(), b.Target.Key())
	})
	return log, nil
}

// logPart is what one record adds to a change log. about are the targets that stand for it.
type logPart struct {
	entries    []LogEntry
	unreadable []string
	about      []fleet.Target
}

func (r *Records) logOf(
	ctx context.Context,
	record *Record,
	targets []fleet.Target,
	period Period,
) (part logPart, err error) {
	mayBeAsked := func(t fleet.Target) bool { return t.Set != "" || t.Covers(record.Target, nil) }
	if !record.Exists() && len(record.History) == 0 || !slices.ContainsFunc(targets, mayBeAsked) {
		return part, nil
	}
	entries, unreadable, err := r.entriesOf(ctx, record, period)
	part.unreadable = unreadable
	for _, target := range targets {
		named := slices.ContainsFunc(entries, func(entry Entry) bool { return isAbout(&entry, record, target) })
		if named || target.Covers(record.Target, record.Sets) {
			part.about = append(part.about, target)
		}
	}
	for _, entry := range entries {
		asked := slices.ContainsFunc(part.about, func(t fleet.Target) bool { return isAbout(&entry, record, t) })
		if asked && period.Contains(entry.At) {
			part.entries = append(part.entries, LogEntry{Target: record.Target, Entry: entry})
		}
	}
	return part, err
}

// isAbout takes an entry that names no declaration, as an earlier release's, to be about those that match now.
func isAbout(entry *Entry, record *Record, target fleet.Target) bool {
	if target.Set != "" {
		if named := entry.Declarations(); len(named) > 0 {
			return fleet.HasName(named, target.String())
		}
	}
	return target.Covers(record.Target, record.Sets)
}

// entriesOf returns a record's entries, after the archived ones that may lie in a period.
func (r *Records) entriesOf(
	ctx context.Context,
	record *Record,
	period Period,
) (entries []Entry, unreadable []string, err error) {
	if len(record.History) < historyLength || record.History[0].At.Before(period.From) {
		return record.History, nil, nil
	}
	keys, err := r.store.List(ctx, archiveFolder(record.Target))
	if err != nil {
		return nil, nil, err
	}
	seen := map[occurrence]bool{}
	latest := unseen(record.History, seen) // a late event may have named a writer there
	for _, key := range keys {
		if span, ok := spanOf(key); !ok || !period.overlaps(span) {
			continue
		}
		archived, err := r.ArchivedAt(ctx, key)
		switch {
		case errors.Is(err, store.ErrNotFound): // it has just been pruned
		case errors.Is(err, ErrUnreadable):
			unreadable = append(unreadable, err.Error())
		case err != nil:
			return nil, nil, err
		default:
			entries = append(entries, unseen(archived.History, seen)...)
		}
	}
	return append(entries, latest...), unreadable, nil
}

// occurrence is the same for two copies of one entry. Nth tells apart entries of one document that are alike.
type occurrence struct {
	at         int64
	kind, text string
	nth        int
}

func unseen(entries []Entry, seen map[occurrence]bool) (fresh []Entry) {
	alike := map[occurrence]int{}
	for _, entry := range entries {
		key := occurrence{at: entry.At.UnixNano(), kind: entry.Kind, text: cmp.Or(entry.Summary, entry.Text)}
		alike[key]++
		key.nth = alike[key]
		if !seen[key] {
			seen[key] = true
			fresh = append(fresh, entry)
		}
	}
	return fresh
}
