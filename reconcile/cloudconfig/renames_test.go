package cloudconfig_test

import (
	"strings"
	"testing"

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

func threePools(t *testing.T) *world {
	w := oneWay(t)
	for _, name := range strings.Fields("a b c") {
		w.pool(name, 1)
	}
	w.install(firstEdit)
	return w
}

func TestARenameSendsNothingAndKeepsTheWayBack(t *testing.T) {
	w := threePools(t)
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
	w := threePools(t)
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
	w := threePools(t)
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
	w := threePools(t)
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
	w := threePools(t)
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
