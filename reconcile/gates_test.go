package reconcile_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
	"holdfast/reconcile/rollout"
)

// wantSpread checks how many of the scale sets have the second version in their model.
func (w *world) wantSpread(ids []string, want int) {
	w.Helper()
	if written, _ := w.spread(ids); written != want {
		w.Fatalf("%d of %d scale sets have the new revision, want %d", written, len(ids), want)
	}
}

// settled puts a declaration in force, and lets it finish.
func (w *world) settled(sets ...string) {
	w.Helper()
	w.declare(sets...)
	w.Sweep()
	w.Rest()
	w.Sweep()
	w.Rest()
	w.ARM.ResetCalls()
}

func (w *world) pauseTag(id string) {
	w.Helper()
	w.Must(w.Rival.MergeTags(id, map[string]string{fleet.PauseTag: "yes"}))
	w.Advance(time.Minute)
}

func named(name, declaration string) string {
	return strings.NewReplacer("name: agent\n", "name: "+name+"\n", "all: true", "names: ['"+name+"*']").Replace(declaration)
}

func TestANewScaleSetWhoseFirstWriteWasLostStillTakesTheFinishedRevision(t *testing.T) {
	bothWays(t, func(w *world) {
		w.addFleet("web", 1, nil)
		w.settled(agentV1)
		late := w.Add(arm.ScaleSet{Name: "late", Capacity: 2})
		w.ARM.Inject(arm.Fault{Match: ourWrites, Status: 500})
		w.Resync(late)
		w.settled(agentV2 + "rollout: {waves: [{name: all, match: {all: true}, approval: true}]}")
		w.wantOnMachines(late, "agent", `{"v":1}`, "")
	})
}

func TestANewScaleSetTakesTheFinishedRevisionAtOnceAndTheNewOneInItsWave(t *testing.T) {
	bothWays(t, func(w *world) {
		const waves = "rollout: {waves: [{name: staging, match: {names: 'staging*'}, soak: 2d}]}"
		ids := slices.Concat(w.addFleet("staging", 1, nil), w.addFleet("production", 1, nil))
		w.settled(agentV1 + waves)
		w.declare(agentV2 + waves)
		w.Sweep()
		w.RunFor(time.Hour)
		w.WantRollout("agent", rollout.Soaking, "staging")

		late := w.shapes()
		w.Resync(late...)
		w.RunFor(15 * time.Minute)
		for _, id := range late {
			w.wantOnMachines(id, "agent", `{"v":1}`, "")
			w.WantStatus(id, drift.Pending, "soaks on staging")
		}
		w.RunFor(49 * time.Hour)
		for _, id := range late {
			w.wantOnMachines(id, "agent", `{"v":2}`, "")
		}
		w.wantConverged(append(ids, late...)...)
		w.WantRollout("agent", rollout.Done)
	})
}

func TestAWiderMatchGivesNobodyTheEarlierRevisionAheadOfItsWave(t *testing.T) {
	bothWays(t, func(w *world) {
		w.addFleet("staging", 1, nil)
		other := w.Add(arm.ScaleSet{Name: "other", Capacity: 1})
		w.settled(strings.Replace(agentV1, "all: true", "names: 'staging*'", 1))
		w.declare(agentV1 + "rollout: {waves: [{name: all, match: {all: true}, approval: true}]}")
		w.Sweep()
		w.Rest()
		w.wantWrites()
		w.WantStatus(other, drift.Held, "waits for approval")
	})
}

func TestAStageThatNothingCanProveBlocksUntilItIsPromoted(t *testing.T) {
	stages := map[string]func(w *world){
		"paused":          func(w *world) { w.pauseTag(w.addFleet("staging", 1, nil)[0]) },
		"empty":           func(w *world) { w.Add(arm.ScaleSet{Name: "staging"}) },
		"matches nothing": func(*world) {},
	}
	orders := map[string][]string{
		"agent":      {agentV2 + "rollout: {waves: [{name: staging, match: {names: 'staging*'}, soak: 2d}]}"},
		"production": {named("production", agentV2) + "rollout: {after: staging}", named("staging", agentV2)},
	}
	for stage, arrange := range stages {
		for name, sets := range orders {
			t.Run(stage+" "+name, func(t *testing.T) {
				bothWays(t, func(w *world) {
					arrange(w)
					production := w.addFleet("production", 2, nil)
					w.settled(sets...)
					w.wantSpread(production, 0)
					w.WantStatus(production[0], drift.Held, "blocked", "holdfast rollout promote ExtensionSet/"+name)
					w.WantRollout(name, rollout.Blocked, "staging")
					w.Promote(name)
					w.Rest()
					w.wantSpread(production, 2)
				})
			})
		}
	}
}

func TestAPlanNamesAWaveThatMatchesNothing(t *testing.T) {
	w := newWorld(t, arm.Switches{})
	w.addFleet("web", 2, map[string]string{"ring": "canary"})
	for tag, want := range map[string]int{"ring": 0, "rnig": 1} {
		w.declare(agentV2 + "rollout: {waves: [{name: first, match: {tags: {" + tag + ": canary}}}]}")
		plan, err := w.Engine().Plan(w.Context(), drift.Job{})
		if w.Must(err); len(plan.Notices) != want {
			t.Errorf("%s: got %q", tag, plan.Notices)
		}
	}
}

func TestMachinesThatAlreadyRunARevisionProveIt(t *testing.T) {
	absent := "name: agent\nmatch: {all: true}\nextensions: [{name: agent, state: absent}]\n"
	second := agent
	second.Settings = `{"v":2}`
	for name, c := range map[string]struct {
		declared string
		staging  []arm.Extension
	}{
		"its content": {agentV2, with(second)},
		"its absence": {absent, nil},
	} {
		for how, start := range map[string]func(w *world){
			"sweep": func(w *world) { w.Sweep() },
			"event": func(w *world) { w.Resync("ExtensionSet/production", "ExtensionSet/staging") },
			"apply": func(w *world) { w.Apply(drift.Job{}) },
		} {
			t.Run(name+" "+how, func(t *testing.T) {
				bothWays(t, func(w *world) {
					staging := w.Add(arm.ScaleSet{Name: "staging", Capacity: 1, Extensions: c.staging})
					production := w.addFleet("production", 2, nil)
					w.declare(named("production", c.declared)+"rollout: {after: staging}", named("staging", c.declared))
					start(w)
					w.Rest()
					if writes := w.writes(); len(writes) != 4 {
						w.Fatalf("wrote %q; production is %s", writes, w.Record(production[0]).Reason)
					}
					w.wantConverged(append(production, staging)...)
				})
			})
		}
	}
}

func TestAStageProvesAChangeThoughItIsExceptedFromAnotherExtension(t *testing.T) {
	bothWays(t, func(w *world) {
		const rest = "  - {name: other, publisher: Contoso, version: '1.0'}\n" + stagingFirst +
			"exceptions: [{match: {names: 'staging*'}, extensions: [other], reason: r, owner: o, expires: 2027-06-01}]\n"
		other := arm.Extension{Name: "other", Publisher: "Contoso", AutoUpgradeMinorVersion: true}
		w.addFleet("staging", 1, nil)
		production := w.Add(arm.ScaleSet{Name: "production", Capacity: 1, Extensions: with(agent, other)})
		w.settled(agentV2 + rest)
		w.wantSpread([]string{production}, 1)
	})
}

func TestWhereNothingCanProveARevisionTargetsGoOneAtATime(t *testing.T) {
	bothWays(t, func(w *world) {
		var ids []string
		for i := range 8 {
			ids = append(ids, w.Add(arm.ScaleSet{Name: fmt.Sprint("web", i)}))
		}
		w.declare(agentV2)
		w.Sweep()
		w.Until(time.Hour, func() bool { return len(w.writes()) > 1 })
		if writes := w.writes(); len(writes) != 2 {
			w.Fatalf("wrote %q", writes)
		}
		w.wantConverged(ids...)
		w.WantRollout("agent", rollout.Done)
	})
}

func TestATargetThatJoinsAnEarlierWaveGoesBeforeLaterOnes(t *testing.T) {
	bothWays(t, func(w *world) {
		w.addFleet("staging", 1, nil)
		production := w.addFleet("production", 1, nil)
		w.declare(agentV2 + "rollout: {waves: [{name: staging, match: {names: 'staging*'}, soak: 1h}]}")
		w.Sweep()
		w.RunFor(50 * time.Minute)
		late := w.addFleet("staging-late", 1, nil)
		w.Resync(late...)
		w.RunFor(55 * time.Minute)
		w.wantSpread(late, 1)
		w.wantSpread(production, 0)
		w.wantConverged(production...)
	})
}

func TestARotationOfASecretThatVariesKeepsToAfter(t *testing.T) {
	bothWays(t, func(w *world) {
		staging := w.Add(arm.ScaleSet{Name: "staging", Location: "east", Capacity: 1})
		production := w.Add(arm.ScaleSet{Name: "production", Location: "west", Capacity: 1})
		w.Vault.Set("key-east", canary)
		w.Vault.Set("key-west", canary)
		w.settled(named("production", regional)+"rollout: {after: staging}", named("staging", regional)+"rollout: {soak: 1h}")
		w.wantConverged(staging, production)

		w.Vault.Set("key-east", canary+"2")
		w.Vault.Set("key-west", canary+"2")
		w.Resync(production)
		w.RunFor(50 * time.Minute)
		w.wantWrites("PUT staging agent", "upgrade staging 0")
		w.RunFor(20 * time.Minute)
		w.wantWrites("PUT production agent", "upgrade production 0")
	})
}

func TestTheCanaryIsTheSmallestTargetThatCanProveTheChange(t *testing.T) {
	for name, start := range map[string]func(w *world, large string){
		"sweep": func(w *world, _ string) { w.Sweep() },
		"event": func(w *world, large string) { w.Resync(large) },
		"apply": func(w *world, _ string) { w.Apply(drift.Job{}) },
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(w *world) {
				large := w.Add(arm.ScaleSet{Name: "a-large", Capacity: 20, Policy: arm.Automatic})
				w.Add(arm.ScaleSet{Name: "b-empty"})
				w.Add(arm.ScaleSet{Name: "c-manual", Capacity: 4})
				w.Add(arm.ScaleSet{Name: "small", Capacity: 1, Policy: arm.Automatic})
				w.ARM.AddRule(arm.Rule{When: version2, Outcome: arm.Outcome{Fail: true}})
				w.declare(agentV2)
				start(w, large)
				w.Rest()
				w.wantWrites("PUT small agent")
			})
		})
	}
}

func TestAnApplyOfOneTargetWaitsForNoSmallerOne(t *testing.T) {
	bothWays(t, func(w *world) {
		w.addFleet("small", 8, nil)
		w.declare(agentV2)
		for i := range 4 {
			large := w.Add(arm.ScaleSet{Name: fmt.Sprint("large", i), Capacity: 8, Policy: arm.Automatic})
			w.WantResult(w.Apply(drift.Job{Targets: []string{large}})[0], drift.Corrected)
		}
	})
}

func TestAnApprovalIsForOneRevisionAndOneGate(t *testing.T) {
	bothWays(t, func(w *world) {
		const waves = `rollout:
  waves:
    - {name: staging, match: {names: 'staging*'}, soak: 1d}
    - {name: early, percent: 10}
    - {name: prod, match: {all: true}, approval: true}`
		staging, others := w.addFleet("staging", 1, nil), w.addFleet("web", 11, nil)
		w.settled(agentV1 + waves)
		w.declare(agentV2 + waves)
		w.Sweep()
		w.RunFor(time.Hour)
		w.wantSpread(others, 0)
		w.WantRollout("agent", rollout.Soaking)

		w.Promote("agent")
		w.RunFor(time.Hour)
		w.wantSpread(others, 2) // a tenth of twelve, rounded up
		w.WantRollout("agent", rollout.AwaitingApproval, "prod")
		if got := w.Rollout("agent").Waves; got[1].Done != 2 || got[2].Targets != 9 || got[2].Done != 0 {
			w.Errorf("got %+v", got)
		}
		w.Promote("agent")
		w.RunFor(time.Hour)
		w.wantSpread(slices.Concat(staging, others), 12)
		w.WantRollout("agent", rollout.Done)
		if actions := w.Rollout("agent").Actions; len(actions) != 2 || actions[1].By != "ada" || actions[1].Reason != "a test" {
			w.Errorf("got %+v", actions)
		}

		// The revision before is declared again, and has its own gates.
		w.declare(agentV1 + waves)
		w.Sweep()
		w.RunFor(25 * time.Hour)
		w.wantSpread(others, 9)
		w.WantRollout("agent", rollout.AwaitingApproval)
	})
}

// mostInFlight follows how many scale sets have the second version in their model, and not yet on their machine.
func (w *world) mostInFlight(ids []string) *atomic.Int64 {
	most := new(atomic.Int64)
	w.ARM.After(arm.Match{Method: "PUT"}, func(arm.Call) arm.Verdict {
		written, running := w.spread(ids)
		most.Store(max(most.Load(), int64(written-running)))
		return arm.Proceed
	})
	return most
}

func TestNoMoreTargetsAreInFlightThanIsDeclared(t *testing.T) {
	for policy, want := range map[string]int64{"": 3, "rollout: {maxConcurrent: 2}": 2, "rollout: {maxConcurrent: 50%}": 5} {
		t.Run(policy, func(t *testing.T) {
			bothWays(t, func(w *world) {
				ids := w.addFleet("web", 10, nil)
				most := w.mostInFlight(ids)
				w.declare(agentV2 + policy)
				w.Sweep()
				if w.wantConverged(ids...); most.Load() != want {
					w.Errorf("%d were in flight at once, want %d", most.Load(), want)
				}
			})
		})
	}
}

func TestALargeRolloutKeepsToItsCapInLanes(t *testing.T) {
	for name, start := range map[string]func(w *world){"sweep": func(w *world) { w.Sweep() }, "apply": func(w *world) { w.Apply(drift.Job{}) }} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, arm.Switches{})
			ids := w.addFleet("web", 200, nil)
			most := w.mostInFlight(ids)
			w.declare(agentV2)
			start(w)
			w.Rest()
			w.wantSpread(ids, 200)
			w.WantRollout("agent", rollout.Done)
			status := w.Rollout("agent")
			record, err := w.App.Records.Revision(w.Context(), status.Ref())
			if w.Must(err); record.Lanes < 2 || most.Load() > 50 || most.Load() < 30 || len(record.Members) > 16 {
				t.Errorf("%d were in flight at once, in %d lanes; %d outcomes are in the revision's record", most.Load(), record.Lanes, len(record.Members))
			}
		})
	}
}

func TestFailuresAreToleratedOnlyAfterTheCanaryAndUpToTheLimit(t *testing.T) {
	for name, c := range map[string]struct {
		failing []int
		written int
		stage   rollout.Stage
	}{
		"one":        {[]int{3}, 6, rollout.Done},
		"two":        {[]int{1, 2, 3, 4, 5}, 3, rollout.Stopped},
		"the canary": {[]int{0}, 1, rollout.Stopped},
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(w *world) {
				ids := w.addFleet("web", 6, nil)
				for _, i := range c.failing {
					w.ARM.AddRule(arm.Rule{Set: ids[i], When: version2, Outcome: arm.Outcome{Fail: true}})
				}
				w.declare(agentV2 + "rollout: {maxConcurrent: 1, maxFailures: 10%}")
				w.Resync(ids...)
				w.Rest()
				w.wantSpread(ids, c.written)
				if w.WantRollout("agent", c.stage); len(w.Rollout("agent").Failures) == 0 {
					w.Error("no failure is shown")
				}
			})
		})
	}
}

func TestAPauseSurvivesARename(t *testing.T) {
	bothWays(t, func(w *world) {
		ids := w.addFleet("web", 2, nil)
		w.settled(agentV1)
		w.Pause(state.Pause{Target: fleet.Target{Set: "agent"}, Since: w.Now()})
		w.Advance(time.Minute)
		w.settled(strings.Replace(agentV2, "name: agent\n", "name: renamed\n", 1))
		w.wantSpread(ids, 0)
		w.WantStatus(ids[0], drift.Held, "holdfast resume ExtensionSet/agent")
		w.Pause()
		w.Sweep()
		w.wantConverged(ids...)
	})
}

func TestANewScaleSetHasTheOldAgentWhileItWaitsForItsSuccessor(t *testing.T) {
	const swapped = "name: agent\nmatch: {all: true}\nextensions:\n  - {name: successor, publisher: Contoso, version: '1.0'}\n"
	const waves = "rollout: {waves: [{name: staging, match: {names: 'staging*'}, soak: 2h}]}"
	for name, rest := range map[string]string{"left out": "", "absent": "  - {name: agent, state: absent}\n"} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(w *world) {
				w.addFleet("staging", 1, nil)
				w.settled(agentV1 + waves)
				w.declare(swapped + rest + waves)
				w.Sweep()
				w.RunFor(10 * time.Minute)
				w.ARM.ResetCalls()
				late := w.Add(arm.ScaleSet{Name: "late", Capacity: 1})
				for range 3 {
					w.Resync(late)
					w.RunFor(10 * time.Minute)
				}
				w.wantWrites("PUT late agent", "upgrade late 0")
				w.wantConverged(late)
				if !w.has(late, "successor") || w.has(late, "agent") != (rest == "") {
					w.Errorf("it has %+v", w.Snapshot(late).Extensions)
				}
			})
		})
	}
}

func TestAScaleSetThatIsOnlyAuditedKeepsNoRolloutOpen(t *testing.T) {
	w := newWorld(t, arm.Switches{})
	w.addFleet("web", 1, nil)
	w.Add(arm.ScaleSet{Name: "pool", Capacity: 1, Tags: map[string]string{"aks-managed-poolName": "pool"}})
	w.settled(agentV2)
	w.WantRollout("agent", rollout.Done)
}

func TestATargetThatHasGivenUpItsTurnIsWaitedForOnceItIsReleased(t *testing.T) {
	bothWays(t, func(w *world) {
		first := w.addFleet("staging", 1, nil)
		second := w.Add(arm.ScaleSet{Name: "staging-large", Capacity: 4, Extensions: with(agent)})
		production := w.addFleet("production", 1, nil)
		w.declare(agentV2 + "rollout: {waves: [{name: staging, match: {names: 'staging*'}, soak: 1h}]}")
		w.Sweep()
		w.Until(time.Hour, func() bool { return w.agentSettings(second) == `{"v":2}` })
		w.Pause(state.Pause{Target: fleet.Target{ID: w.ID(second)}})
		w.RunFor(10 * time.Minute)
		w.Sweep()
		w.wantSpread(first, 1)
		w.Advance(2 * time.Hour)

		w.Pause()
		w.Sweep()
		w.RunFor(30 * time.Minute)
		w.wantSpread(production, 0)
		w.wantConverged(second, production[0])
	})
}

func TestTheGateOfATargetThatHasGivenUpItsTurnCanBeOpened(t *testing.T) {
	bothWays(t, func(w *world) {
		const waves = "rollout: {waves: [{name: early, percent: 50}, {name: last, match: {all: true}, approval: true}]}"
		small := w.Add(arm.ScaleSet{Name: "small", Capacity: 1})
		large := w.Add(arm.ScaleSet{Name: "large", Capacity: 3})
		w.Must(w.ARM.Protect(small, "0", true))
		w.settled(agentV2 + waves)
		w.wantOnMachines(large, "agent", `{"v":2}`, "")

		w.Must(w.ARM.Protect(small, "0", false))
		w.Resync(small)
		w.Sweep()
		w.Rest()
		w.WantStatus(small, drift.Held, "waits for approval")
		w.WantRollout("agent", rollout.AwaitingApproval, "last")
		w.Promote("agent")
		w.Sweep()
		w.Rest()
		w.wantConverged(small, large)
		w.WantRollout("agent", rollout.Done)
	})
}

func TestWhatIsWantedAgainIsNotRemovedWhileItWaitsForItsWave(t *testing.T) {
	bothWays(t, func(w *world) {
		web := w.Add(arm.ScaleSet{Name: "web", Capacity: 1, Extensions: with(agent)})
		w.settled("name: agent\nmatch: {all: true}\nextensions: [{name: agent, state: absent}]\n")
		w.declare(agentV2 + "rollout: {waves: [{name: all, match: {all: true}, approval: true}]}")
		w.Must(w.Rival.PutExtension(web, agent))
		w.Sweep()
		w.Rest()
		w.WantStatus(web, drift.Held, "waits for approval")
		if !w.has(web, "agent") {
			w.Error("the agent that somebody put back by hand has been removed")
		}
	})
}

func TestAHeldTargetGivesUpItsTurnThoughItWaitsInALaterRollout(t *testing.T) {
	bothWays(t, func(w *world) {
		held := w.Add(arm.ScaleSet{Name: "held", Capacity: 2, Policy: arm.Rolling, Probe: true})
		sound := w.Add(arm.ScaleSet{Name: "sound", Capacity: 1})
		w.Must(w.Rival.SetImage(held, "Contoso:broken:1:1.0.0"))
		w.Must(w.ARM.FaultRollingUpgrade(held))
		w.declare(login, agentV1+"rollout: {after: [login]}")
		w.Sweep()
		w.RunFor(time.Hour)
		w.wantOnMachines(sound, "agent", `{"v":1}`, "")
		w.WantStatus(held, drift.Held, "would restart it")
	})
}

func TestANewScaleSetTakesTheFinishedRevisionWhileThatIsRolledOutAgain(t *testing.T) {
	const waves = "rollout: {waves: [{name: first, match: {names: web0}}, {name: rest, match: {all: true}, approval: true}]}"
	bothWays(t, func(w *world) {
		w.addFleet("web", 2, nil)
		w.settled(agentV1 + waves)
		w.settled(agentV2 + waves)
		w.declare(agentV1 + waves)
		w.Sweep()
		w.Abort("agent")
		late := w.Add(arm.ScaleSet{Name: "late", Capacity: 1})
		w.settled(agentV1 + waves)
		w.wantOnMachines(late, "agent", `{"v":1}`, "")
	})
}

func TestAPercentageThatHadNoTargetKeepsItsGate(t *testing.T) {
	const waves = "rollout: {waves: [{name: first, match: {names: web0}}, {name: early, percent: 50, approval: true}]}"
	bothWays(t, func(w *world) {
		w.addFleet("web", 1, nil)
		w.settled(agentV2 + waves)
		late := w.addFleet("late", 1, nil)
		w.settled(agentV2 + waves)
		w.wantSpread(late, 0)
		w.WantRollout("agent", rollout.AwaitingApproval, "early")
	})
}
