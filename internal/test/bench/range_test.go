//go:build bench && unix

package bench

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"holdfast/internal/emulator"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/evidence"
	"holdfast/internal/fleet"
	"holdfast/internal/state/store"
)

const (
	quarterDays    = 90
	quarterTargets = 10_000
	// outageEvery gives one scale set in so many an outage each day.
	outageEvery = 100
)

// BenchmarkQuarter runs "holdfast report" on the summaries of 90 days of 10,000 scale sets, of ten instances with five extensions each.
func BenchmarkQuarter(b *testing.B) {
	f := newFixture(b, emulator.Options{})
	const first evidence.Day = "2026-01-01"
	state := store.NewFolder(f.settings["HOLDFAST_STATE"])
	documents := summarizedDay(b, first)
	for n := range quarterDays {
		for key, data := range documents {
			key, data = redate(key, data, first, first.Add(n))
			_, err := state.Put(b.Context(), key, data, "")
			must(b, err)
		}
	}
	cmd := f.command(b, "report", "--from", string(first), "--to", string(first.Add(quarterDays-1)), "--output", "html")
	used, output := measure(b, cmd, 2)
	want(b, "outages", bytes.Count(output, []byte("<td>failed")), quarterDays*quarterTargets/outageEvery)
	want(b, "lists of gaps", bytes.Count(output, []byte("Gaps in the evidence")), 0)
	commandTable.add(b, fmt.Sprintf("`report` as HTML, %d days of %s scale sets", quarterDays, count(quarterTargets)), used.String(),
		goal("1 min, 256 MiB", used.Wall < time.Minute && used.PeakBytes < 256<<20))
}

// redate moves a document to another day, which takes far less time than to check 10,000 scale sets again.
func redate(key string, data []byte, from, to evidence.Day) (string, []byte) {
	checksum := func(data []byte) string { return fmt.Sprintf("%.8x", sha256.Sum256(data)) }
	moved := bytes.ReplaceAll(data, []byte(from), []byte(to))
	return strings.NewReplacer(string(from), string(to), checksum(data), checksum(moved)).Replace(key), moved
}

// summarizedDay returns a day's documents by key, without the checks: a report that needed those would show gaps.
func summarizedDay(b *testing.B, day evidence.Day) map[string][]byte {
	documents := &memoryStore{folders: map[string]map[string][]byte{}}
	log := evidence.New(documents)
	at := day.Start().Add(time.Hour)
	var declared []evidence.Declared
	for _, e := range extensions() {
		declared = append(declared, evidence.Declared{Name: e.Name, Publisher: e.Publisher, Type: e.Name, Set: "agents", Revision: "7d1c04be92a3"})
	}
	const size = dayInstances / quarterTargets
	failing := evidence.Observe(&fleet.Resource{}, machines(size, declared, fleet.Failed), declared, at)
	working := evidence.Observe(&fleet.Resource{}, machines(size, declared, fleet.Succeeded), declared, at.Add(time.Hour))
	roster := evidence.Inventory{Subscription: arm.DefaultSubscription, Listed: at}
	for s := range quarterTargets {
		id := fleet.ID{Subscription: roster.Subscription, Group: fmt.Sprint("rg-", s/100), Name: fmt.Sprint("set-", s)}
		roster.Matched = append(roster.Matched, id)
		failing.Target, working.Target = id, id
		if s%outageEvery == 0 {
			must(b, log.AddSnapshot(b.Context(), failing))
		}
		must(b, log.AddSnapshot(b.Context(), working))
	}
	must(b, log.AddInventory(b.Context(), roster))
	must(b, log.Summarize(b.Context(), day, day.Add(2).Start()))
	kept := map[string][]byte{}
	for folder, files := range documents.folders {
		if !strings.Contains(folder, "/sets/") {
			maps.Copy(kept, files)
		}
	}
	return kept
}

// memoryStore holds documents that are written once, by their folder.
type memoryStore struct {
	store.Store
	mu      sync.Mutex
	folders map[string]map[string][]byte
}

func parentOf(key string) string { return key[:strings.LastIndex(key, "/")+1] }

func (m *memoryStore) Put(_ context.Context, key string, data []byte, _ store.Version) (store.Version, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.folders[parentOf(key)] == nil {
		m.folders[parentOf(key)] = map[string][]byte{}
	}
	m.folders[parentOf(key)][key] = data
	return "1", nil
}

func (m *memoryStore) Get(_ context.Context, key string) ([]byte, store.Version, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if data, found := m.folders[parentOf(key)][key]; found {
		return data, "1", nil
	}
	return nil, "", store.ErrNotFound
}

func (m *memoryStore) List(_ context.Context, prefix string) (keys []string, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	const depthOfTargets = 5 // evidence/DAY/sets/SUBSCRIPTION/NAME/
	if strings.Count(prefix, "/") == depthOfTargets {
		return slices.Sorted(maps.Keys(m.folders[prefix])), nil
	}
	for folder, files := range m.folders {
		if strings.HasPrefix(folder, prefix) {
			keys = slices.AppendSeq(keys, maps.Keys(files))
		}
	}
	slices.Sort(keys)
	return keys, nil
}
