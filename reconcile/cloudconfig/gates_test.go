package cloudconfig_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
	"holdfast/reconcile/rollout"
)

const approvedProd = "rollout: {waves: [{name: staging, match: {names: [test]}}, {name: prod, match: {all: true}, approval: true}]}\n"

func (w *world) wantWaves(want ...rollout.WaveStatus) {
	w.Helper()
	if have := w.Rollout(target).Waves; !slices.Equal(have, want) {
		w.Fatalf("the waves are %+v, want %+v", have, want)
	}
}

// installApproved is install for a declaration with one approval.
func (w *world) installApproved(text string) {
	w.Helper()
	w.Declare(text)
	w.settle()
	w.Promote(target)
	w.Rest()
	w.install(text)
}

func (w *world) pausePool(id string) { w.Pause(state.Pause{Target: fleet.Target{ID: w.ID(id)}}) }

func TestAnApprovalIsForOneRevision(t *testing.T) {
	w := oneWay(t)
	w.pool("app", 3)
	w.pool("test", 1)
	w.installApproved(base + onNodes + approvedProd)
	w.rotate()
	w.settle()
	w.Force(target)
	w.Rest()
	w.wantHeld(w.credential, "test_0")
	w.WantStatus(target, drift.Held, "waits for approval")
	w.WantRollout(target, rollout.AwaitingApproval)
	w.wantWaves(
		rollout.WaveStatus{Name: "staging", Targets: 1, Done: 1, Machines: 1, MachinesDone: 1},
		rollout.WaveStatus{Name: "prod", Targets: 1, Machines: 3})
	w.Promote(target)
	w.wantConverged()
	w.WantRollout(target, rollout.Done)
}

func TestANewPoolGetsTheLastFinishedFileUntilItsTurn(t *testing.T) {
	w := oneWay(t)
	w.pool("test", 1)
	w.install(base + onNodes + approvedProd)
	old := w.credential
	w.results.Store("test_0", fails)
	w.rotate()
	w.settle()
	w.pool("app", 2)
	w.settle()
	w.wantHeld(old, "app_0", "app_1")

	w.results.Clear()
	w.Retry(target)
	w.Rest()
	w.wantHeld(old, "app_0", "app_1")
	w.Promote(target)
	w.wantConverged()
	w.wantHeld(w.credential, "app_0", "app_1")
}

func TestARolloutIsNotDoneWhileAPoolIsHeld(t *testing.T) {
	w := oneWay(t)
	w.pool("api", 1)
	web := w.pool("web", 2)
	w.install(base + onNodes + "rollout: {waves: [{name: all, match: {all: true}}]}")
	w.pausePool(web)
	w.rotate()
	w.settle()
	w.WantRollout(target, rollout.Blocked, "1 target paused, held or failing")
	w.wantWaves(rollout.WaveStatus{Name: "all", Targets: 2, Done: 1, Held: 1, Machines: 3, MachinesDone: 1})
	w.Pause()
	w.settle()
	w.WantRollout(target, rollout.Done)
}

func TestARolloutThatFindsNoNodesIsNotDone(t *testing.T) {
	w := oneWay(t)
	w.Declare(base + onNodes)
	w.settle()
	w.WantRollout(target, rollout.Blocked)
}

func TestGoingBackIsNotDoneWhileANodeHasTheRevisionBetween(t *testing.T) {
	w := oneWay(t)
	w.pool("api", 3)
	w.install(base + onNodes)
	w.results.Store("api_1", fails)
	w.Declare(base + "  vnetName: other\n" + onNodes)
	w.settle()
	w.results.Clear()
	w.Pause(state.Pause{})
	w.Declare(base + onNodes)
	w.settle()
	w.WantRollout(target, rollout.Blocked)
	w.Pause()
	w.settle()
	w.WantRollout(target, rollout.Done)
}

func TestAnAbortStopsARevisionButNoRepair(t *testing.T) {
	for name, resume := range map[string]func(*world){
		"retry": func(w *world) { w.Retry(target) },
		"force": func(w *world) { w.Force(target) },
	} {
		t.Run(name, func(t *testing.T) {
			w := oneWay(t)
			w.pool("api", 2)
			web := w.pool("web", 1)
			w.install(base + onNodes)
			old := w.credential
			w.rotate()
			w.Sweep()
			w.Deliver()
			w.Abort(target)
			w.Must(w.Rival.Scale(web, 2))
			w.Rest()
			w.wantBatches("api_0", "web_1")
			w.wantHeld(old, "web_1")
			w.WantStatus(target, drift.Held, "is stopped, because ada aborted it")
			w.WantRollout(target, rollout.Stopped)
			resume(w)
			w.wantConverged()
			w.WantRollout(target, rollout.Done)
		})
	}
}

func TestANewSecretDoesNotEndTheAbortOfAnEdit(t *testing.T) {
	w := oneWay(t)
	w.pool("api", 2)
	w.pool("web", 1)
	w.install(base + onNodes)
	w.Declare(base + "  vnetName: other\n" + onNodes)
	w.Sweep()
	w.Deliver()
	w.Abort(target)
	w.Rest()
	w.rotate()
	w.settle()
	w.wantBatches("api_0")
	w.WantStatus(target, drift.Held, "ada aborted it", "change the declaration, ")
	w.WantRollout(target, rollout.Stopped)
	w.Retry(target)
	w.wantConverged()
	w.rotate()
	w.settle()
	w.WantRollout(target, rollout.Done)
}

func TestARetryExcusesNoFailure(t *testing.T) {
	w := oneWay(t)
	w.pool("api", 2)
	w.install(base + onNodes)
	w.results.Store("api_0", fails)
	w.rotate()
	w.settle()
	w.settle()
	w.wantBatches("api_0")
	w.wantWaves(rollout.WaveStatus{Name: "canary and a quarter", Targets: 1, Failed: 1, Machines: 2})

	w.Retry(target)
	w.Rest()
	w.wantBatches("api_0")
	w.WantRollout(target, rollout.Stopped, "node api_0")

	w.results.Clear()
	w.Retry(target)
	w.Rest()
	w.wantBatches("api_0", "api_1")
	w.wantConverged()
	w.WantRollout(target, rollout.Done)
}

func TestPoolsKeepToAPercentageAndToTheCap(t *testing.T) {
	w := oneWay(t)
	for _, name := range strings.Fields("a b c d e f") {
		w.pool(name, 1)
	}
	w.installApproved(base + onNodes +
		"rollout: {maxConcurrent: 2, waves: [{name: early, percent: 30}, {name: prod, match: {all: true}, approval: true}]}")
	w.rotate()
	w.settle()
	if batches := w.batches(); len(batches) != 2 {
		t.Fatalf("the first wave was %q", batches)
	}
	w.Promote(target)
	most := 0
	w.Until(time.Hour, func() bool {
		most = max(most, w.Rollout(target).Waves[1].Updating)
		return false
	})
	if most == 0 || most > 2 {
		t.Errorf("%d pools were in flight at once", most)
	}
	w.WantRollout(target, rollout.Done)
}

const afterStaging = base + "nodes: {match: {names: [app]}}\nrollout: {after: [staging]}\n---\n"

var staging = strings.Replace(base, "name: prod", "name: staging", 1) + "nodes: {match: {names: [test]}}\n"

func TestAfterPassesOnlyByProofOrByAPromote(t *testing.T) {
	for name, obstruct := range map[string]func(w *world, test string){
		"paused":  func(w *world, test string) { w.pausePool(test) },
		"empty":   func(w *world, test string) { w.Must(w.Rival.Scale(test, 0)) },
		"audited": func(w *world, _ string) { w.Declare(afterStaging + staging + "mode: audit\n") },
	} {
		t.Run(name, func(t *testing.T) {
			w := oneWay(t)
			w.pool("app", 1)
			test := w.pool("test", 1)
			w.install(afterStaging + staging)
			obstruct(w, test)
			w.RunFor(10 * time.Minute)
			for range 2 {
				w.rotate()
				w.Sweep()
				w.RunFor(20 * time.Minute)
				w.wantBatches()
				const blocked = "it comes after CloudConfig/staging, which has a wave that no running machine has verified"
				w.WantStatus(target, drift.Held, blocked)
				w.WantRollout(target, rollout.Blocked, blocked)
				w.Promote(target)
				w.RunFor(10 * time.Minute)
				w.wantBatches("app_0")
				w.WantRollout(target, rollout.Done)
			}
		})
	}
}

func TestAPromoteEndsTheSoakOfTheDeclarationThatGoesFirst(t *testing.T) {
	w := oneWay(t)
	w.pool("app", 1)
	w.pool("test", 1)
	w.Declare(afterStaging + staging + "rollout: {soak: 24h}")
	w.Sweep()
	w.RunFor(time.Hour)
	w.wantBatches("test_0")
	w.WantRollout(target, rollout.Soaking)
	w.WantStatus(target, drift.Pending, w.Rollout(target).Reason)
	w.Promote(target)
	w.RunFor(10 * time.Minute)
	w.wantBatches("app_0")
}

func TestARotationOrARenameGivesAHeldEditToNoOtherPool(t *testing.T) {
	const waves = "rollout: {waves: [{name: early, percent: 30}, {name: prod, match: {all: true}, approval: true}]}"
	w := oneWay(t)
	pools := map[string]string{}
	for _, name := range strings.Fields("a b c d e f") {
		pools[name+"_0"] = w.pool(name, 1)
	}
	w.installApproved(base + onNodes + waves)
	w.rotate()
	w.settle()
	// Those that a percentage takes first miss their turn.
	var pauses []state.Pause
	for _, node := range w.batches() {
		pauses = append(pauses, state.Pause{Target: fleet.Target{ID: w.ID(pools[node])}})
	}
	w.Pause(pauses...)
	w.ARM.ResetCalls()
	edited := base + "  vnetName: other\n" + onNodes + waves
	w.Declare(edited)
	w.settle()
	ahead := slices.Sorted(slices.Values(w.batches()))
	if len(ahead) != 2 {
		t.Fatalf("the first wave was %q", ahead)
	}
	w.Pause()

	for _, name := range []string{"prod", "renamed"} {
		w.ARM.ResetCalls()
		w.Declare(strings.Replace(edited, "name: prod\n", "name: "+name+"\n", 1))
		w.rotate()
		w.settle()
		if got := slices.Sorted(slices.Values(w.batches())); !slices.Equal(got, ahead) {
			t.Fatalf("%s went to %q, and the edit was on %q", name, got, ahead)
		}
		w.WantRollout("CloudConfig/"+name, rollout.AwaitingApproval)
	}
}
