package evidence

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/state"
	"holdfast/internal/state/store"
)

// Format is the version of the documents that this release writes.
const Format = 1

// header starts every document.
type header struct {
	Format int `json:"format"`
}

func (h header) format() int { return h.Format }

// The documents lie under these keys, and none is ever written twice:
//
//	evidence/days/DAY.json
//	evidence/DAY/rosters/SUBSCRIPTION/TIME-DIGEST-CHECKSUM.json
//	evidence/DAY/sets/SUBSCRIPTION/NAME-HASH/TIME-DIGEST-CHECKSUM.json
//	evidence/DAY/lapses/SUBSCRIPTION/NAME-HASH/TIME-DIGEST-CHECKSUM.json
const (
	root     = "evidence/"
	dayIndex = root + "days/"
	suffix   = ".json"
)

// Day is a day in UTC, as 2026-03-01. Days sort as text.
type Day string

// DayOf returns the day on which a moment falls.
func DayOf(t time.Time) Day { return Day(t.UTC().Format(time.DateOnly)) }

// Start returns the day's first moment.
func (d Day) Start() time.Time {
	start, _ := time.Parse(time.DateOnly, string(d)) // a Day has that form
	return start
}

// Add returns the day that is so many days later.
func (d Day) Add(days int) Day { return DayOf(d.Start().AddDate(0, 0, days)) }

func (d Day) prefix() string      { return root + string(d) + "/" }
func (d Day) inventories() string { return d.prefix() + "rosters/" }
func (d Day) sets() string        { return d.prefix() + "sets/" }
func (d Day) marker() string      { return dayIndex + string(d) + suffix }

// folder holds a scale set's snapshots, and is named as its record is.
func (d Day) folder(id fleet.ID) string {
	return d.sets() + strings.TrimSuffix(strings.TrimPrefix(state.TargetKey(id), "targets/"), suffix) + "/"
}

// Log is the evidence in one store. It is safe for many goroutines and processes.
type Log struct {
	store store.Store
	// indexed is the latest day that this process has put in the index.
	indexed atomic.Pointer[Day]
	// caughtUp is a day before which this process has found every day summarized.
	caughtUp atomic.Pointer[Day]
}

// New returns the evidence in a store.
func New(s store.Store) *Log { return &Log{store: s} }

// AddSnapshot appends a snapshot to the day of its check. If the scale set's
// latest that day saw the same, it costs one listing and writes nothing.
func (l *Log) AddSnapshot(ctx context.Context, snapshot Snapshot) error {
	snapshot.Format = Format
	return l.add(ctx, DayOf(snapshot.Checked).folder(snapshot.Target), snapshot.Checked, snapshot.Digest(),
		jsonvalue.Encode(snapshot))
}

// AddInventory appends an inventory to the day of its listing. If the subscription's
// latest that day is the same, it costs one listing and writes nothing.
func (l *Log) AddInventory(ctx context.Context, inventory Inventory) error {
	inventory = inventory.tidy()
	inventory.Format = Format
	return l.add(ctx, DayOf(inventory.Listed).inventories()+inventory.Subscription+"/", inventory.Listed,
		inventory.digest(), jsonvalue.Encode(inventory))
}

func (l *Log) add(ctx context.Context, folder string, at time.Time, digest string, data []byte) error {
	earlier, err := l.store.List(ctx, folder)
	if err != nil {
		return fmt.Errorf("keeping evidence: %w", err)
	}
	if len(earlier) > 0 && strings.Contains(path.Base(earlier[len(earlier)-1]), "-"+digest+"-") {
		return nil
	}
	// The index comes first, or pruning could never find the document.
	if day, last := DayOf(at), l.indexed.Load(); last == nil || *last != day {
		if err := l.create(ctx, day.marker(), jsonvalue.Encode(header{Format})); err != nil {
			return err
		}
		l.indexed.Store(&day)
	}
	return l.create(ctx, folder+at.UTC().Format("150405.000")+"-"+digest+"-"+shortHash(data)+suffix, data)
}

// create takes a document that is there already for its own: the key stands for the content.
func (l *Log) create(ctx context.Context, key string, data []byte) error {
	if _, err := l.store.Put(ctx, key, data, ""); err != nil && !errors.Is(err, store.ErrConflict) {
		return fmt.Errorf("keeping evidence: %w", err)
	}
	return nil
}

// Days lists the days that have evidence, oldest first.
func (l *Log) Days(ctx context.Context) ([]Day, error) {
	index, err := l.index(ctx)
	return index.days, err
}

// dayList is the index of the days.
type dayList struct {
	days       []Day
	summarized map[Day]bool
}

func (l *Log) index(ctx context.Context) (dayList, error) {
	keys, err := l.store.List(ctx, dayIndex)
	index := dayList{summarized: map[Day]bool{}}
	for _, key := range keys {
		name := strings.TrimPrefix(key, dayIndex)
		if day, summarized := strings.CutSuffix(name, summarizedSuffix); summarized {
			index.summarized[Day(day)] = true
		} else if at, err := time.Parse(time.DateOnly+suffix, name); err == nil {
			index.days = append(index.days, DayOf(at))
		}
	}
	return index, err
}

func (i dayList) awaitsSummary(day Day, now time.Time) bool {
	return day < DayOf(now.Add(-gracePeriod)) && !i.summarized[day] && slices.Contains(i.days, day)
}

// damage says what is wrong with a document that cannot be believed.
type damage struct{ key, fault string }

func (d *damage) Error() string { return d.key + " " + d.fault }

// read decodes a document. An error is a *damage, unless the store failed.
func read[D interface{ format() int }](ctx context.Context, l *Log, key string) (document D, err error) {
	data, _, err := l.store.Get(ctx, key)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return document, &damage{key, "has been deleted"}
	case errors.Is(err, store.ErrTooLarge):
		return document, &damage{key, "is too large"}
	case err != nil:
		return document, err
	case !strings.HasSuffix(key, "-"+shortHash(data)+suffix):
		return document, &damage{key, "is corrupt, or was changed after it was written"}
	}
	// The format comes first, so it is read even if what follows has another shape.
	err = jsonvalue.Unmarshal(data, &document)
	if format := document.format(); format > Format {
		return document, &damage{
			key,
			fmt.Sprintf("has format %d, and this release knows up to %d; upgrade Holdfast", format, Format),
		}
	} else if format < 1 || err != nil {
		return document, &damage{key, "is corrupt"}
	}
	return document, nil
}

func shortHash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}
