package sweep_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/state"
	"holdfast/internal/state/bundle"
	"holdfast/internal/state/store"
	"holdfast/internal/test/enginetest"
	"holdfast/internal/test/testenv/assert"
)

func TestMain(m *testing.M) { enginetest.Main(m) }

var agent = arm.Extension{Name: "agent", Publisher: "Contoso", Version: "1.2", AutoUpgradeMinorVersion: true, Settings: `{"port": 80}`}

func declaration(name, match, version string) string {
	const text = "---\napiVersion: holdfast/v1\nkind: ExtensionSet\nname: %s\nmatch: %s\n" +
		"extensions: [{name: agent, publisher: Contoso, version: %q, settings: {port: 80}}]\n"
	return fmt.Sprintf(text, name, match, version)
}

// readCounter counts the reads of a store, by the first segment of their keys.
type readCounter struct {
	store.Store
	mu    sync.Mutex
	reads map[string]int
}

func (c *readCounter) Get(ctx context.Context, key string) ([]byte, store.Version, error) {
	c.mu.Lock()
	folder, _, _ := strings.Cut(key, "/")
	c.reads[folder]++
	c.mu.Unlock()
	return c.Store.Get(ctx, key)
}

// bundled is a fleet in sync that is just large enough for bundles, with a declaration for each scale set.
type bundled struct {
	*enginetest.World
	counter *readCounter
	ids     []string
}

func newBundled(t *testing.T, more string) *bundled {
	t.Parallel()
	w := &bundled{World: enginetest.New(t, arm.Switches{})}
	w.counter = &readCounter{Store: w.Store, reads: map[string]int{}}
	w.Options.Records = state.New(w.counter)
	w.Options.Monitor = w.App.Monitor(w.Options)
	var declared strings.Builder
	for n := range bundle.Fewest {
		name := fmt.Sprint("set", n)
		w.ids = append(w.ids, w.Add(arm.ScaleSet{Name: name, Capacity: 1, Policy: arm.Automatic, Extensions: []arm.Extension{agent}}))
		declared.WriteString(declaration(name, "{names: "+name+"}", "1.2") + more)
	}
	w.Declare(declared.String())
	for range 3 {
		w.Sweep()
		w.Rest()
	}
	return w
}

func (w *bundled) wantIdleSweep() {
	w.Helper()
	clear(w.counter.reads)
	queued := w.Queue.Accepted()
	w.Sweep()
	reads := w.counter.reads
	if reads["targets"]+reads["revisions"]+reads["lineages"]+reads["rollouts"] > 2 || reads["bundles"] > 4 || w.Queue.Accepted() != queued {
		w.Errorf("an idle sweep read %v, and queued %d", reads, w.Queue.Accepted()-queued)
	}
}

func TestAnIdleSweepReadsNoRecordAndStillFindsAllThereIsToDo(t *testing.T) {
	w := newBundled(t, "")
	w.wantIdleSweep()

	w.ARM.LoseEvents(arm.Always)
	drifted, deleted, forgotten := w.ids[0], w.ids[1], w.ids[2]
	w.Must(w.Rival.DeleteExtension(drifted, "agent"))
	w.Must(w.Rival.Delete(deleted))
	record := w.Record(forgotten)
	record.FollowUp = state.FollowUp{Sequence: 1, Token: "lost", Due: w.Now()}
	w.Must(w.App.Records.Save(w.Context(), record))
	w.Advance(5 * time.Minute)
	w.Sweep()
	w.Rest()
	assert.Equal(t, "extensions after the repair", len(w.Snapshot(drifted).Extensions), 1)
	assert.Equal(t, "the status of what is deleted", w.Record(deleted).Status, "")
	assert.Equal(t, "the overdue follow-up", w.Record(forgotten).FollowUp.Token, "")

	w.Advance(state.CheckEvery)
	w.Sweep()
	w.Rest()
	if checked := w.Record(w.ids[3]).Check.Checked; w.Now().Sub(checked) > time.Hour {
		t.Errorf("the daily check was at %s", checked)
	}
}

func TestAFleetThatIsOnlyAuditedIsAsCheapToSweep(t *testing.T) {
	w := newBundled(t, "mode: audit\n")
	for _, id := range w.ids {
		w.Must(w.Rival.DeleteExtension(id, "agent"))
	}
	for range 2 {
		w.Rest()
		w.Sweep()
	}
	w.WantStatus(w.ids[0], drift.Drifted)
	w.wantIdleSweep()
}

func TestARecordThatIsWrittenDuringTheListingIsReadAgainBeforeItCounts(t *testing.T) {
	w := newBundled(t, "")
	w.ARM.LoseEvents(arm.Always)
	w.Must(w.Rival.DeleteExtension(w.ids[0], "agent"))
	w.Advance(time.Minute)
	w.ARM.Before(arm.Match{Kind: arm.List}, func(arm.Call) arm.Verdict {
		record := w.Record(w.ids[0])
		record.FollowUp = state.FollowUp{Sequence: 1, Token: "coming", Due: w.Now().Add(time.Second)}
		w.Must(w.App.Records.Save(w.Context(), record))
		return arm.Proceed
	})
	queued := w.Queue.Accepted()
	w.Sweep()
	assert.Equal(t, "checks of a target whose follow-up is on its way", w.Queue.Accepted()-queued, 0)
}

func TestASweepThatFindsNoRoomInItsProcessGoesOnLater(t *testing.T) {
	t.Parallel()
	w := enginetest.New(t, arm.Switches{})
	w.KeepEngines(1)
	w.Add(arm.ScaleSet{Name: "web", Extensions: []arm.Extension{agent}})
	w.Declare(declaration("base", "{all: true}", "1.2"))
	coverage := assert.Must(w.App.Records.Coverage(w.Context(), arm.DefaultSubscription))
	coverage.Matched = 100_000
	w.Must(w.App.Records.Save(w.Context(), coverage))
	var second atomic.Bool
	w.ARM.Before(arm.Match{Kind: arm.List}, func(arm.Call) arm.Verdict {
		if !second.Swap(true) {
			w.Sweep()
		}
		return arm.Proceed
	})
	w.Sweep()
	assert.Equal(t, "lists at first", len(w.ARM.Calls()), 1)
	w.Rest()
	assert.Equal(t, "lists in the end", len(w.ARM.Calls()), 2)
}

func TestFirstSweepsAreNotAllUnderWayAtOnce(t *testing.T) {
	t.Parallel()
	w := enginetest.New(t, arm.Switches{})
	w.KeepEngines(1)
	w.Add(arm.ScaleSet{Name: "web", Extensions: []arm.Extension{agent}})
	w.Declare(declaration("base", "{names: other}", "1.2"))
	var underWay atomic.Int32
	w.ARM.Before(arm.Match{Kind: arm.List}, func(arm.Call) arm.Verdict {
		if underWay.Add(1) < 15 {
			w.Sweep()
		}
		return arm.Proceed
	})
	w.Sweep()
	assert.Equal(t, "the sweeps under way", int(underWay.Load()), 10)
}

// rendezvous holds the first write to a rollout's folder until there is a second.
type rendezvous struct {
	store.Store
	writes atomic.Int32
	second chan struct{}
}

func (r *rendezvous) Put(ctx context.Context, key string, data []byte, expect store.Version) (store.Version, error) {
	if strings.HasPrefix(key, "rollouts/") {
		switch r.writes.Add(1) {
		case 1:
			select {
			case <-r.second:
			case <-time.After(time.Minute):
				return "", errors.New("the declarations are counted one after another")
			}
		case 2:
			close(r.second)
		}
	}
	return r.Store.Put(ctx, key, data, expect)
}

func TestManyDeclarationsAreCountedSideBySide(t *testing.T) {
	t.Parallel()
	const declarations = 40
	w := enginetest.New(t, arm.Switches{})
	w.Options.Records = state.New(&rendezvous{Store: w.Store, second: make(chan struct{})})
	var declared strings.Builder
	for n := range declarations {
		name := fmt.Sprint("set", n)
		w.Add(arm.ScaleSet{Name: name, Capacity: 1, Policy: arm.Automatic, Extensions: []arm.Extension{agent}})
		declared.WriteString(declaration(name, "{names: "+name+"}", "1.2"))
		if n >= declarations/2 {
			fmt.Fprintf(&declared, "rollout: {after: [set%d]}\n", n-declarations/2)
		}
	}
	w.Declare(declared.String())
	w.Sweep()
	for n := range declarations {
		lineage := assert.Must(w.App.Records.Lineage(w.Context(), fmt.Sprint("set", n)))
		if len(lineage.Revisions) != 1 || lineage.Revisions[0].Finished.IsZero() {
			t.Errorf("set%d has not been found finished: %+v", n, lineage.Revisions)
		}
	}
}
