package reconcile_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/state"
	"holdfast/internal/state/store/storetest"
	"holdfast/reconcile/rollout"
)

const quarterThenApproval = "rollout: {waves: [{name: early, percent: 25}, {name: prod, match: {all: true}, approval: true}]}"

var editedAgent = strings.Replace(secretAgent, "v: 1", "v: 2", 1)

// edited lists the scale sets with the second version in their model.
func (w *world) edited(ids []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return w.agentSettings(id) != `{"v":2}` })
}

func (w *world) wantEdited(ids, want []string) {
	w.Helper()
	if got := w.edited(ids); !slices.Equal(got, want) {
		w.Fatalf("the edit is on\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// startEdit has the edit go as far as it can in an hour. It then shrinks a scale set that lacks it, to make a better canary of that.
func (w *world) startEdit(policy string) (ids, ahead []string) {
	w.Vault.Set("token", canary+"-1")
	for i := range 8 {
		ids = append(ids, w.Add(arm.ScaleSet{Name: fmt.Sprint("web", i), Capacity: 2}))
	}
	w.settled(secretAgent)
	w.declare(editedAgent + policy)
	w.Sweep()
	w.RunFor(time.Hour)
	ahead = w.edited(ids)
	behind := slices.IndexFunc(ids, func(id string) bool { return !slices.Contains(ahead, id) })
	w.Must(w.Rival.Scale(ids[behind], 1))
	w.RunFor(10 * time.Minute)
	return ids, ahead
}

func TestANewRevisionOfAHeldEditGivesItToNobodyElse(t *testing.T) {
	gates := map[string]struct {
		policy string
		stage  rollout.Stage
		ahead  int
	}{
		"approval":    {strings.TrimSuffix(quarterThenApproval, "}"), rollout.AwaitingApproval, 2},
		"wave's soak": {"rollout: {waves: [{name: early, percent: 25, soak: 2d}]", rollout.Soaking, 2},
		"canary soak": {"rollout: {soak: 2d", rollout.Soaking, 1},
	}
	for name, gate := range gates {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(w *world) {
				ids, ahead := w.startEdit(gate.policy + "}")
				if len(ahead) != gate.ahead {
					w.Fatalf("the edit is on %q", ahead)
				}
				// Each of those behind asks before the fleet is counted.
				wantHeld := func(name string) {
					w.Helper()
					for _, id := range ids {
						if !slices.Contains(ahead, id) {
							w.Resync(id)
						}
					}
					w.Sweep()
					w.RunFor(time.Hour)
					w.wantEdited(ids, ahead)
					w.WantRollout(name, gate.stage)
				}
				w.Vault.Set("token", canary+"-2")
				wantHeld("agent")
				moved := strings.Replace(renamed(editedAgent), "all: true", "names: 'web*'", 1)
				w.declare(moved + gate.policy + "}")
				wantHeld("renamed")
				w.declare(moved + gate.policy + ", maxFailures: 1}")
				wantHeld("renamed")
				version := w.Vault.Set("token", canary+"-3")
				w.declare(strings.Replace(moved, "VAULT/token", "VAULT/token/"+version, 1) + gate.policy + "}")
				wantHeld("renamed")
				for _, id := range ahead {
					w.wantOnMachines(id, "agent", `{"v":2}`, command(3))
				}

				w.Promote("renamed")
				w.RunFor(time.Hour)
				if len(w.edited(ids)) <= len(ahead) {
					w.Fatalf("a promote has opened nothing: %+v", w.Rollout("renamed"))
				}
			})
		})
	}
}

func TestARenameDoesNotStartASoakAgain(t *testing.T) {
	const policy = "rollout: {waves: [{name: early, percent: 25, soak: 3h}]}"
	bothWays(t, func(w *world) {
		ids, _ := w.startEdit(policy)
		until := w.Rollout("agent").Until
		w.declare(renamed(editedAgent) + policy)
		w.Sweep()
		w.RunFor(10 * time.Minute)
		if now := w.Rollout("renamed").Until; until.IsZero() || !now.Equal(until) {
			w.Fatalf("it soaks until %s, and did until %s", now, until)
		}
		w.Rest()
		w.wantEdited(ids, ids)
	})
}

func TestTargetsThatHaveAHeldEditKeepTheirShareThoughTheyCanProveNothing(t *testing.T) {
	for name, disable := range map[string]func(w *world, id string){
		"paused": (*world).pauseTag,
		"empty":  func(w *world, id string) { w.Must(w.Rival.Scale(id, 0)) },
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(w *world) {
				ids, ahead := w.startEdit(quarterThenApproval)
				for _, id := range ahead {
					disable(w, id)
				}
				w.Rest()
				w.Vault.Set("token", canary+"-2")
				w.settled(editedAgent + quarterThenApproval)
				w.wantEdited(ids, ahead)
				w.WantRollout("agent", rollout.Blocked, "no machine in the wave early")
			})
		})
	}
}

func TestAppliesWithoutRecordsDoNotCreepPastAnApproval(t *testing.T) {
	bothWays(t, func(w *world) {
		ids := w.addFleet("web", 8, nil)
		w.declare(agentV2 + quarterThenApproval)
		for range 3 {
			w.Options.Records = state.New(&storetest.Memory{})
			w.Apply(drift.Job{})
			w.wantSpread(ids, 2)
		}

		w.Options.Records = w.App.Records
		w.settled(agentV2 + quarterThenApproval)
		w.WantRollout("agent", rollout.AwaitingApproval)
		w.Promote("agent")
		w.Rest()
		w.wantSpread(ids, 8)
	})
}

func TestARenameWithAnotherMatchKeepsTheLastFinishedRevision(t *testing.T) {
	bothWays(t, func(w *world) {
		ids, _ := w.startEdit(quarterThenApproval)
		moved := strings.Replace(renamed(editedAgent), "all: true", "names: '*'", 1) + quarterThenApproval
		w.settled(moved)
		late := w.Add(arm.ScaleSet{Name: "late", Capacity: 1})
		w.Sweep()
		w.RunFor(15 * time.Minute)
		w.wantOnMachines(late, "agent", `{"v":1}`, command(1))

		// A quarter of nine is three.
		w.settled(moved)
		w.wantSpread(append(ids, late), 3)
		w.WantRollout("renamed", rollout.AwaitingApproval)
	})
}

func TestAWiderMatchAfterAFinishedRolloutHasItsOwnShare(t *testing.T) {
	const policy = "rollout: {waves: [{name: early, percent: 25, soak: 1h}]}"
	bothWays(t, func(w *world) {
		w.addFleet("staging", 4, nil)
		production := w.addFleet("production", 4, nil)
		w.settled(strings.Replace(agentV2, "all: true", "names: 'staging*'", 1) + policy)
		w.declare(agentV2 + policy)
		w.Sweep()
		w.RunFor(30 * time.Minute)
		w.wantSpread(production, 2)
	})
}

func TestTargetsThatAreFoundWithTheContentProveEachPercentage(t *testing.T) {
	const waves = "rollout: {waves: [{name: early, percent: 25}, {name: mid, percent: 25}, {name: prod, match: {all: true}, approval: true}]}"
	bothWays(t, func(w *world) {
		w.addFleet("equipped", 5, nil)
		var bare []string
		for i := range 3 {
			bare = append(bare, w.Add(arm.ScaleSet{Name: fmt.Sprint("bare", i), Capacity: 1}))
		}
		w.settled(agentV1 + waves)
		w.WantRollout("agent", rollout.AwaitingApproval, "prod")
		w.wantVersion(bare, "agent", "")
		w.Promote("agent")
		w.Rest()
		w.wantConverged(bare...)
	})
}

func TestATargetOfAPercentageCatchesUpInThatWave(t *testing.T) {
	bothWays(t, func(w *world) {
		web := w.Add(arm.ScaleSet{Name: "web", Capacity: 2})
		w.Must(w.ARM.Protect(web, "1", true))
		w.declare(agentV2 + quarterThenApproval)
		w.Sweep()
		w.Rest()
		w.Must(w.ARM.Protect(web, "1", false))
		w.Resync(web)
		w.Rest()
		w.wantConverged(web)
	})
}

func TestACanaryThatIsAtWorkAtARotationStaysTheCanary(t *testing.T) {
	bothWays(t, func(w *world) {
		w.Vault.Set("token", canary+"-1")
		ids := w.addFleet("web", 4, nil)
		w.declare(editedAgent + quarterThenApproval)
		w.Resync(ids[3])
		ahead := w.edited(ids)

		// Its own pass is the first to see the new revision, and gives up its place in the old one.
		w.Vault.Set("token", canary+"-2")
		w.Pause(state.Pause{Since: w.Now()})
		w.Advance(time.Minute)
		w.Resync(ids[3])
		w.Pause()
		w.Resync(ids[0])
		w.settled(editedAgent + quarterThenApproval)
		if len(ahead) != 1 {
			w.Fatalf("the edit was on %q", ahead)
		}
		w.wantEdited(ids, ahead)
	})
}
