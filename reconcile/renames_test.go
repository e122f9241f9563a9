package reconcile_test

import (
	"strings"
	"testing"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
	"holdfast/reconcile/rollout"
)

func renamed(declaration string) string {
	return strings.Replace(declaration, "name: agent\n", "name: renamed\n", 1)
}

func TestARenameKeepsTheLastFinishedRevision(t *testing.T) {
	for name, start := range map[string]func(w *world){
		"sweep": func(w *world) { w.Sweep() },
		"apply": func(w *world) { w.Apply(drift.Job{}) },
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(w *world) {
				ids := w.addFleet("web", 2, nil)
				w.settled(agentV1)
				w.ARM.AddRule(arm.Rule{When: version2, Outcome: arm.Outcome{Fail: true}})
				w.declare(renamed(agentV2))
				start(w)
				w.Rest()
				ids = append(ids, w.Add(arm.ScaleSet{Name: "late", Capacity: 1}))
				w.settled(renamed(agentV2))
				w.wantOnMachines(ids[2], "agent", `{"v":1}`, "")

				w.Must(w.Undo("renamed"))
				w.Rest()
				for _, id := range ids {
					w.wantOnMachines(id, "agent", `{"v":1}`, "")
				}
			})
		})
	}
}

func TestOnlyARenameInheritsARevision(t *testing.T) {
	const gated = "rollout: {waves: [{name: all, match: {all: true}, approval: true}]}"
	for name, declarations := range map[string][]string{
		"another match":  {strings.Replace(renamed(agentV2), "all: true", "names: '*'", 1) + gated},
		"declared later": {login, renamed(agentV2) + gated},
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(w *world) {
				w.addFleet("web", 1, nil)
				w.settled(agentV1)
				for _, declaration := range declarations {
					w.settled(declaration)
				}
				late := w.Add(arm.ScaleSet{Name: "late", Capacity: 1})
				w.Sweep()
				w.Rest()
				w.wantVersion([]string{late}, "agent", "")
			})
		})
	}
}

func TestARenameAloneCannotBeUndone(t *testing.T) {
	bothWays(t, func(w *world) {
		w.addFleet("web", 1, nil)
		w.settled(agentV1)
		w.settled(renamed(agentV1))
		w.Add(arm.ScaleSet{Name: "late", Capacity: 1})
		w.settled(renamed(agentV1))
		if err := w.Undo("renamed"); err == nil || !strings.Contains(err.Error(), "delivers just what the one before did") {
			w.Errorf("got %v", err)
		}
	})
}

func TestARollbackOutlastsARenameUntilARetryOrAnEdit(t *testing.T) {
	for name, end := range map[string]func(w *world){
		"retry": func(w *world) { w.Retry("renamed") },
		"edit": func(w *world) {
			w.settled(renamed(strings.Replace(agentV1, "v: 1", "v: 3", 1)))
			w.settled(renamed(agentV2))
			w.WantRollout("renamed", rollout.Stopped) // the undo's stop follows the content
			w.Retry("renamed")
		},
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(w *world) {
				ids := w.addFleet("web", 2, nil)
				w.settled(agentV1)
				w.settled(agentV2)
				w.Must(w.Undo("agent"))
				w.Rest()
				w.settled(renamed(agentV2))
				w.WantRollout("renamed", rollout.RolledBack, "holdfast rollout retry ExtensionSet/renamed")
				w.wantSpread(ids, 0)

				end(w)
				w.wantConverged(ids...)
				w.wantSpread(ids, 2)
				w.WantRollout("renamed", rollout.Done)
			})
		})
	}
}

func TestAnUndoRemovesWhatWasAddedJustBeforeARename(t *testing.T) {
	const waves = "rollout: {waves: [{name: first, match: {names: web0}}, {name: rest, match: {all: true}, approval: true}]}"
	bothWays(t, func(w *world) {
		ids := w.addFleet("web", 2, nil)
		w.settled(agentV1)
		w.settled(agentV1 + added + waves)
		w.wantVersion(ids[:1], "added", "1.0")
		w.settled(renamed(agentV1) + added + waves)
		w.Must(w.Undo("renamed"))
		w.Rest()
		w.wantVersion(ids, "added", "")
	})
}

func TestAPauseSurvivesARenameToAnEarlierName(t *testing.T) {
	bothWays(t, func(w *world) {
		ids := w.addFleet("web", 2, nil)
		w.settled(agentV1)
		w.settled(renamed(agentV1))
		w.Advance(time.Minute)
		w.Pause(state.Pause{Target: fleet.Target{Set: "renamed"}, Since: w.Now()})
		for range 2 {
			w.settled(agentV2)
			w.wantSpread(ids, 0)
		}
	})
}

func TestAWithdrawnRollbackIsNotATwins(t *testing.T) {
	bothWays(t, func(w *world) {
		w.addFleet("test", 1, nil)
		production := w.addFleet("production", 1, nil)
		w.settled(named("test", agentV1), named("production", agentV2))
		w.settled(named("test", agentV2), named("production", agentV2))
		w.Must(w.Undo("test"))
		w.Rest()
		w.settled(named("production", agentV2))
		w.wantSpread(production, 1)
		w.WantRollout("production", rollout.Done)
	})
}
