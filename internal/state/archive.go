package state

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/state/store"
)

// Entries go to the archive before their record drops them. Its documents are never rewritten:
//
//	history/SUBSCRIPTION/NAME-HASH/FIRST-LAST-DIGEST.json
const (
	archiveRoot = "history/"
	archiveTime = "20060102t150405"
	// archiveAhead is how many entries go along with those that have to, so that few saves need a second write.
	archiveAhead = historyLength / 2
)

// ArchivedHistory is a run of one target's entries.
type ArchivedHistory struct {
	Format  int      `json:"format"`
	Target  fleet.ID `json:"target"`
	History []Entry  `json:"history"`
}

func archiveFolder(id fleet.ID) string {
	return archiveRoot + strings.TrimSuffix(strings.TrimPrefix(TargetKey(id), "targets/"), ".json") + "/"
}

// archive stores what a record is about to lose. If the record is then not
// saved, the next pass stores some entries again, and readers drop the repeats.
func (r *Records) archive(ctx context.Context, record *Record) error {
	if len(record.overflow) == 0 {
		return nil
	}
	ahead := min(archiveAhead, len(record.History))
	entries := slices.Concat(record.overflow, record.History[:ahead])
	data := jsonvalue.Encode(ArchivedHistory{Format: 1, Target: record.Target, History: entries})
	first := slices.MinFunc(entries, compareEntries).At.UTC().Format(archiveTime)
	last := slices.MaxFunc(entries, compareEntries).At.UTC().Format(archiveTime)
	key := archiveFolder(record.Target) + first + "-" + last + "-" + hash(string(data))[:16] + ".json"
	if _, err := r.store.Put(ctx, key, data, ""); err != nil && !errors.Is(err, store.ErrConflict) {
		return fmt.Errorf("saving %s: %w", key, err)
	}
	record.overflow = nil
	record.Archived = ahead
	return nil
}

func compareEntries(a, b Entry) int { return a.At.Compare(b.At) }

// spanOf reads from a key the times between which its entries lie.
func spanOf(key string) (span Period, ok bool) {
	parts := strings.Split(path.Base(key), "-")
	if len(parts) != 3 {
		return span, false
	}
	first, errFirst := time.Parse(archiveTime, parts[0])
	last, errLast := time.Parse(archiveTime, parts[1])
	return Period{From: first, To: last.Add(time.Second)}, errFirst == nil && errLast == nil
}

// ArchivedAt reads one document of the archive.
func (r *Records) ArchivedAt(ctx context.Context, key string) (*ArchivedHistory, error) {
	data, _, err := r.store.Get(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", key, err)
	}
	var archived ArchivedHistory
	err = jsonvalue.Unmarshal(data, &archived)
	switch {
	case archived.Format > 1:
		return nil, fmt.Errorf("%w: %s has format %d, and this release knows up to 1; upgrade Holdfast",
			ErrUnreadable, key, archived.Format)
	case err != nil || !strings.HasPrefix(key, archiveFolder(archived.Target)):
		return nil, fmt.Errorf("%w: %s is corrupt; restore it, or delete it to do without that part of the history",
			ErrUnreadable, key)
	}
	return &archived, nil
}

// PruneHistory deletes the archived entries from before a time.
func (r *Records) PruneHistory(ctx context.Context, before time.Time) error {
	const atMost = 2000 // so that a sweep stays short after the retention has been cut
	keys, err := r.store.List(ctx, archiveRoot)
	if err != nil {
		return err
	}
	keys = slices.DeleteFunc(keys, func(key string) bool {
		span, ok := spanOf(key)
		return !ok || span.To.After(before)
	})
	for _, key := range keys[:min(len(keys), atMost)] {
		if err := r.store.Delete(ctx, key); err != nil {
			return err
		}
	}
	return nil
}
