package cloudconfig_test

import (
	"strings"
	"testing"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
	"holdfast/reconcile/rollout"
)

const (
	renamedTarget = "CloudConfig/renamed"

	firstEdit  = base + "  vnetName: one\n" + onNodes
	secondEdit = base + "  vnetName: two\n" + onNodes
)

func renamed(text string) string { return strings.Replace(text, "name: prod\n", "name: renamed\n", 1) }

// redeclare puts a declaration in force, and keeps only the calls that follow.
func (w *world) redeclare(text string) {
	w.Helper()
	w.ARM.ResetCalls()
	w.Declare(text)
	w.settle()
	w.settle()
}

func TestARenameSendsNothingAndKeepsTheWayBack(t *testing.T) {
	w := threePools(t, firstEdit)
	w.redeclare(renamed(firstEdit))
	w.wantBatches()
	w.WantStatus(renamedTarget, drift.InSync)
	w.WantRollout(renamedTarget, rollout.Done)

	w.redeclare(secondEdit)
	w.wantBatches("a_0", "c_0", "b_0")
	w.Must(w.Undo(target))
	w.Rest()
	w.WantRollout(target, rollout.RolledBack)
}

func TestAPauseOutlastsARename(t *testing.T) {
	w := threePools(t, firstEdit)
	w.Pause(state.Pause{Target: fleet.Target{ID: w.ID(target)}, Since: w.Now()})
	w.redeclare(renamed(secondEdit))
	w.wantBatches()
	w.WantStatus(renamedTarget, drift.Held, "holdfast resume "+target)

	w.Pause()
	w.settle()
	w.WantStatus(renamedTarget, drift.InSync)
	w.wantBatches("a_0", "c_0", "b_0")
}

func TestAStopOutlastsARenameAndAChangeOfWaves(t *testing.T) {
	w := threePools(t, firstEdit)
	w.results.Store("a_0", fails)
	w.redeclare(secondEdit)
	w.wantBatches("a_0")
	w.results.Clear()

	for _, waves := range []string{"", "rollout: {waves: [{name: early, percent: 50}]}"} {
		w.redeclare(renamed(secondEdit) + waves)
		w.wantBatches()
		w.WantRollout(renamedTarget, rollout.Stopped, "node a_0")
	}
	w.Retry(renamedTarget)
	w.Rest()
	w.WantStatus(renamedTarget, drift.InSync)
	w.WantRollout(renamedTarget, rollout.Done)
}

func TestARollbackOutlastsARenameUntilARetry(t *testing.T) {
	w := threePools(t, firstEdit)
	w.redeclare(secondEdit)
	w.Must(w.Undo(target))
	w.Rest()
	w.redeclare(renamed(secondEdit))
	w.wantBatches()
	w.WantStatus(renamedTarget, drift.Drifted, "is rolled back")
	w.WantRollout(renamedTarget, rollout.RolledBack, "holdfast rollout retry "+renamedTarget)

	w.Retry(renamedTarget)
	w.Rest()
	w.WantStatus(renamedTarget, drift.InSync)
	w.wantBatches("a_0", "c_0", "b_0")
}

func TestAChangeOfWavesSkipsNoApproval(t *testing.T) {
	const prod = "{name: prod, match: {all: true}, approval: true}"
	w := threePools(t, firstEdit)
	w.redeclare(secondEdit + "rollout: {waves: [{name: early, percent: 30}, " + prod + "]}")
	if batches := w.batches(); len(batches) != 1 {
		t.Fatalf("the first wave was %q", batches)
	}
	for _, waves := range []string{"{name: early, percent: 60, approval: true}, " + prod, prod} {
		w.redeclare(secondEdit + "rollout: {waves: [" + waves + "]}")
		w.wantBatches()
		w.WantRollout(target, rollout.AwaitingApproval)
	}
	w.Promote(target)
	w.wantConverged()
}

// on declares a file for some of the pools.
func on(name, vnet, pools string) string {
	return strings.Replace(base, "name: prod\n", "name: "+name+"\n", 1) + "  vnetName: " + vnet + "\nnodes: {match: {names: [" + pools + "]}}\n---\n"
}

func threePools(t *testing.T, text string) *world {
	w := oneWay(t)
	for _, name := range strings.Fields("a b c") {
		w.pool(name, 1)
	}
	w.redeclare(text)
	return w
}

func TestAWithdrawnRollbackIsNotATwins(t *testing.T) {
	w := threePools(t, on("test", "one", "a")+on("prod", "two", "b, c"))
	w.redeclare(on("test", "two", "a") + on("prod", "two", "b, c"))
	w.Must(w.Undo("CloudConfig/test"))
	w.Rest()
	w.redeclare(on("prod", "two", "b") + on("new", "two", "c"))
	w.WantStatus(target, drift.InSync)
	w.WantStatus("CloudConfig/new", drift.InSync)
}

func TestAPauseFollowsTheNodesAndNotTheFile(t *testing.T) {
	w := threePools(t, on("test", "one", "a")+on("prod", "one", "b, c"))
	w.Pause(state.Pause{Target: fleet.Target{ID: w.ID("CloudConfig/test")}, Since: w.Now()})
	w.rotate()
	w.redeclare(on("first", "one", "'a*'") + on("second", "one", "b, c"))
	w.WantStatus("CloudConfig/first", drift.Held, "paused")
	w.WantStatus("CloudConfig/second", drift.InSync)
}

func TestANameThatComesBackRevivesNoStop(t *testing.T) {
	w := threePools(t, firstEdit)
	w.results.Store("a_0", fails)
	w.redeclare(secondEdit)
	w.results.Clear()
	w.redeclare(renamed(secondEdit))
	w.Retry(renamedTarget)
	w.Rest()
	w.redeclare(secondEdit)
	w.WantStatus(target, drift.InSync)
	w.WantRollout(target, rollout.Done)
}

func TestProofAndTheWayBackOutlastAChangeOfWaves(t *testing.T) {
	declare := func(vnet, soak string) string {
		waves := "rollout: {waves: [{name: half, percent: 50}, {name: all, match: {all: true}, soak: " + soak + "}]}\n---"
		return strings.Replace(on("test", vnet, "a, b"), "---", waves, 1) + strings.Replace(on("prod", vnet, "c"), "---", "rollout: {after: [test]}", 1)
	}
	w := threePools(t, declare("one", "1m"))
	w.Declare(declare("two", "2h"))
	w.Sweep()
	w.RunFor(30 * time.Minute)
	w.WantStatus(target, drift.Pending, "soaks")
	w.redeclare(declare("two", "1h"))
	w.wantBatches("c_0")

	w.Must(w.Undo("CloudConfig/test"))
	w.RunFor(time.Hour)
	w.WantStatus("CloudConfig/test", drift.Drifted, "is rolled back")
}
