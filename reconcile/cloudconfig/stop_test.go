package cloudconfig_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/message"
	"holdfast/internal/state"
	"holdfast/internal/state/store"
	"holdfast/internal/test/testenv/assert"
)

// noSecrets has the same revision in every world.
const noSecrets = `apiVersion: holdfast/v1
kind: CloudConfig
name: prod
config:
  tenantId: tenant
  subscriptionId: ` + arm.DefaultSubscription + `
  resourceGroup: rg-prod
  location: eastus
  useManagedIdentityExtension: true
`

const stoppedOnAPI = "is stopped, because it failed on node api_0 of rg-prod/api (service/kubelet did not come back)"

// upgraded is a world whose record was stored by a release that kept a stop in the kind's own state.
func upgraded(t *testing.T, moreDeclarations string) *world {
	w := oneWay(t)
	w.pool("api", 2)
	w.pool("web", 1)
	w.Declare(noSecrets + onNodes + moreDeclarations)
	stored := assert.Must(os.ReadFile("testdata/stop-in-own-state.json"))
	assert.Must(w.Store.Put(t.Context(), state.TargetKey(w.ID(target)), stored, ""))
	w.Advance(time.Hour)
	return w
}

// recordedStops lists the stops under revisions/.
func (w *world) recordedStops() []*state.Stop {
	var stops []*state.Stop
	for _, key := range assert.Must(w.Store.List(w.Context(), "revisions/")) {
		data, _, err := w.Store.Get(w.Context(), key)
		w.Must(err)
		var record state.Revision
		w.Must(json.Unmarshal(data, &record))
		if record.Stop != nil {
			stops = append(stops, record.Stop)
		}
	}
	return stops
}

func (w *world) wantStopOnlyInRollout() {
	w.Helper()
	w.WantStatus(target, drift.Failed, stoppedOnAPI)
	if stops := w.recordedStops(); len(stops) != 1 || stops[0].Where != "node api_0 of rg-prod/api" {
		w.Fatalf("the rollouts have the stops %+v", stops)
	}
	if own := string(w.Record(target).KindState); strings.Contains(own, `"halt"`) {
		w.Fatalf("the kind's own state keeps the stop: %s", own)
	}
}

// dyingStore takes so many writes. The next fails, although it is stored if lands is set, and so does all after it.
type dyingStore struct {
	store.Store
	lands bool

	mu     sync.Mutex
	writes int
	dead   bool
}

func (s *dyingStore) Put(ctx context.Context, key string, data []byte, expect store.Version) (store.Version, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writes > 0 {
		s.writes--
		return s.Store.Put(ctx, key, data, expect)
	}
	if s.lands && !s.dead {
		_, _ = s.Store.Put(ctx, key, data, expect) // its answer is lost
	}
	s.dead = true
	return "", errors.New("the handler has died")
}

// sweepAndDie sweeps twice on a store that dies, and reports whether it did.
func (w *world) sweepAndDie(dying *dyingStore) bool {
	sound := w.Options.Records
	dying.Store = w.Store
	w.Options.Records = state.New(dying)
	w.Tolerant = true
	for range 2 {
		_, _ = w.Engine().Handle(w.Context(), w.Logger, message.Message{Type: message.Sweep}) // it may die
		w.Deliver()
	}
	w.Options.Records = sound
	return dying.dead
}

// atEachCrash runs a test with a store that dies at each of the first writes, and with one that outlives the test.
func atEachCrash(t *testing.T, writes int, test func(t *testing.T, dying *dyingStore) (died bool)) {
	t.Parallel()
	for n := range writes + 1 {
		for _, lands := range []bool{false, true} {
			t.Run(fmt.Sprintf("after %d writes, the next stored: %t", n, lands), func(t *testing.T) {
				died := test(t, &dyingStore{writes: n, lands: lands})
				if n == writes && died {
					t.Errorf("there are more than %d writes; try a crash at each", writes)
				}
			})
		}
	}
}

func TestAnUpgradeMovesAStopToItsRolloutAndRunsNoScript(t *testing.T) {
	w := upgraded(t, "")
	result, _ := w.plan()
	w.WantResult(result, drift.Failed, stoppedOnAPI)
	w.settle()
	w.settle()
	w.wantStopOnlyInRollout()
	w.wantBatches()
	if at := w.recordedStops()[0].At; !at.Equal(time.Date(2027, time.March, 1, 12, 0, 20, 0, time.UTC)) {
		t.Errorf("the stop is of %s", at)
	}

	w.Force(target)
	w.Rest()
	w.wantBatches("api_0", "api_1", "web_0")
	w.wantConverged()
}

func TestForceLiftsAStopThatHasYetToBeMoved(t *testing.T) {
	w := upgraded(t, "")
	w.Force(target)
	w.Rest()
	w.wantBatches("api_0", "api_1", "web_0")
	w.wantConverged()
}

func TestAStopThatHasYetToBeMovedHoldsADeclarationThatComesAfter(t *testing.T) {
	later := strings.Replace(noSecrets, "name: prod", "name: later", 1)
	w := upgraded(t, "---\n"+later+"nodes: {match: {names: [web]}, linux: {path: /etc/later.json}}\nrollout: {after: [prod]}")
	w.WantResult(w.Resync("CloudConfig/later")[0], drift.Held, "after CloudConfig/prod, whose revision is stopped")
	w.wantBatches()
}

func TestACrashWhileAStopIsMovedLosesNothing(t *testing.T) {
	atEachCrash(t, 18, func(t *testing.T, dying *dyingStore) bool {
		w := upgraded(t, "")
		died := w.sweepAndDie(dying)
		w.RunFor(5 * time.Minute)
		w.settle()
		w.settle()
		w.wantStopOnlyInRollout()
		w.wantBatches()
		return died
	})
}

// The pass that learns of the failure also repairs a new node, and so saves its own record first.
func TestACrashWhileAStopIsRecordedLosesNothing(t *testing.T) {
	atEachCrash(t, 17, func(t *testing.T, dying *dyingStore) bool {
		w := oneWay(t)
		w.pool("api", 2)
		web := w.pool("web", 1)
		w.install(base + onNodes)
		old := w.credential
		w.results.Store("api_0", fails)
		w.rotate()
		w.Sweep()
		w.Deliver()
		w.Must(w.Rival.Scale(web, 2))
		w.Advance(time.Minute)

		died := w.sweepAndDie(dying)
		w.RunFor(5 * time.Minute)
		w.settle()
		w.settle()
		w.wantStopOnlyInRollout()
		w.wantBatches("api_0", "web_1")
		w.wantHeld(old, "api_1", "web_0", "web_1")
		return died
	})
}

func TestAfterForceAnotherNodeOfThePoolStopsTheRevisionAgain(t *testing.T) {
	w := oneWay(t)
	w.pool("api", 1)
	w.pool("web", 3)
	w.results.Store("web_0", fails)
	w.results.Store("web_1", fails)
	w.Declare(base + onNodes)
	w.settle()
	w.wantBatches("api_0", "web_0")
	w.Force(target)
	w.Rest()
	w.settle()
	w.wantBatches("web_1", "api_0?")
	w.WantStatus(target, drift.Failed, "is stopped", "node web_1")
	if stops := w.recordedStops(); len(stops) != 1 || stops[0].Target.Name != "web" {
		t.Errorf("the rollouts have the stops %+v", stops)
	}
}

func TestAfterForceAPoolThatFailedBesideAnotherStopsTheRevisionAgain(t *testing.T) {
	w := oneWay(t)
	w.pool("a", 1)
	w.pool("b", 6)
	w.pool("c", 2)
	w.results.Store("c_0", fails)
	w.results.Store("c_1", fails)
	w.Declare(base + onNodes + "rollout: {batchPercent: 1, maxConcurrent: 2, waves: [{name: first, match: {names: [a]}}]}")
	w.settle()
	w.WantStatus(target, drift.Failed, "is stopped", "node c_0")
	if w.holds("b_5", w.credential) {
		t.Fatal("b has finished, so force would not resume it too")
	}
	w.Force(target)
	w.Rest()
	w.WantStatus(target, drift.Failed, "is stopped", "node c_1")
	if stops := w.recordedStops(); len(stops) != 1 || stops[0].Target.Name != "c" {
		t.Errorf("the rollouts have the stops %+v", stops)
	}
}

func TestARevisionThatIsDeclaredAgainStartsWithOneNode(t *testing.T) {
	w := oneWay(t)
	w.pool("api", 2)
	w.pool("web", 1)
	good := base + onNodes
	bad := base + "  vnetName: other\n" + onNodes
	w.install(good)
	for range 2 {
		w.results.Store("api_0", fails)
		w.Declare(bad)
		w.settle()
		w.wantBatches("api_0")
		w.WantStatus(target, drift.Failed, stoppedOnAPI)

		w.results.Clear()
		w.Declare(good)
		w.settle()
		w.wantBatches("api_0")
		w.WantStatus(target, drift.InSync)
	}
}
