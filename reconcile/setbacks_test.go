package reconcile_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/fleet"
	"holdfast/internal/message"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/internal/state/store"
)

func inWaves(declaration string) string {
	return declaration + "rollout: {waves: [{name: first, match: {names: ['first*']}}]}\n"
}

func TestAFailingExtensionStopsOnlyItsOwnDeclaration(t *testing.T) {
	bothWays(t, func(w *world) {
		w.declare(login, agentV2)
		ids := w.addFleet("web", 2, nil)
		w.ARM.AddRule(arm.Rule{When: version2, Outcome: arm.Outcome{Fail: true}})
		w.Resync(ids[0])
		w.Rest()
		w.WantStatus(ids[0], drift.Failed, "agent failed")
		w.declare(login, agentV1)
		w.Sweep()
		w.wantConverged(ids...)
	})
}

func TestAScaleSetThatIsHeldBeforeItsFirstWriteKeepsNoWaveWaiting(t *testing.T) {
	for name, c := range map[string]struct {
		write string
		hold  func(w *world) string
	}{
		"a hold that a sweep sees": {"write: inline\n", func(w *world) string { return w.Add(arm.ScaleSet{Name: "first", Extensions: with(stranger)}) }},
		"one that it does not": {"", func(w *world) string {
			id := w.Add(arm.ScaleSet{Name: "first", Capacity: 2, Policy: arm.Rolling, Probe: true})
			w.Must(w.Rival.PutExtension(id, stranger))
			w.Must(w.ARM.FaultRollingUpgrade(id))
			w.Advance(time.Hour)
			return id
		}},
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(w *world) {
				first, second := c.hold(w), w.Add(arm.ScaleSet{Name: "second", Capacity: 1})
				w.Add(arm.ScaleSet{Name: "first", Group: "rg-other", Capacity: 3})
				for _, agent := range []string{agentV1, agentV2} {
					w.declare(inWaves(agent + c.write))
					w.Sweep()
					w.Rest()
					w.WantStatus(first, drift.Held)
					w.WantStatus(second, drift.InSync)
				}
			})
		})
	}
}

func TestOnlyOperationsThatFailCountAgainstARevision(t *testing.T) {
	w := newWorld(t, arm.Switches{}.Opposite())
	w.declare(agentV2)
	ids := w.addFleet("web", 1, nil)
	w.ARM.Inject(arm.Fault{Match: ourWrites, Status: 409, Times: 2})
	w.ARM.Inject(arm.Fault{Match: ourWrites, Effect: arm.FailWithoutStoring})
	w.Resync(ids...)
	w.wantConverged(ids...)
}

func TestAnUpgradeThatFailsByItselfIsTriedThreeTimes(t *testing.T) {
	for failures, want := range map[int]drift.Status{2: drift.InSync, 3: drift.Failed} {
		w := newWorld(t, arm.Switches{})
		w.declare(agentV2)
		web := w.addFleet("web", 1, nil)[0]
		w.ARM.Inject(arm.Fault{Match: arm.Match{Method: "POST"}, Effect: arm.FailWithoutStoring, Times: failures})
		w.Resync(web)
		w.Rest()
		w.WantStatus(web, want)
		w.wantWrites("PUT web0 agent", "upgrade web0 0", "upgrade web0 0", "upgrade web0 0")
	}
}

func TestARepairIsNotCalledCorrectedWhileAMachineWaits(t *testing.T) {
	w := newWorld(t, arm.Switches{})
	w.declare(agentV2)
	web := w.addFleet("web", 1, nil)[0]
	w.Must(w.ARM.Protect(web, "0", true))
	w.Resync(web)
	w.Rest()
	w.Handle(message.Message{Type: message.Check, Target: w.ID(web)})
	for _, entry := range w.Record(web).History {
		if entry.Kind == string(drift.Corrected) {
			t.Fatalf("the history has %+v", entry)
		}
	}
}

func TestAFightEndsOnceThereIsNothingLeftToUndo(t *testing.T) {
	w := newWorld(t, arm.Switches{})
	w.declare(login)
	web := w.Add(arm.ScaleSet{Name: "web", Extensions: with(aad)})
	w.baseline()
	w.fight(16*time.Minute, func() bool { return w.has(web, aad.Name) }, func() error { return w.Rival.DropExtensions(web, aad.Name) })
	w.WantStatus(web, drift.Contested, "the next one")
	w.Pause(state.Pause{Since: w.Now()})
	w.RunFor(3 * time.Hour)
	w.Sweep()
	w.Rest()
	w.WantStatus(web, drift.Held, "paused")
}

func TestARevisionThatFailedItsTrialIsNeverPutBack(t *testing.T) {
	w := newWorld(t, arm.Switches{})
	w.declare(agentV2)
	ids := w.addFleet("web", 2, nil)
	w.ARM.AddRule(arm.Rule{When: func(run arm.Run) bool { return run.Extension.Settings != agent.Settings }, Outcome: arm.Outcome{Fail: true}})
	w.Resync(ids[0])
	w.Rest()

	// The third version is sent to it and never arrives, and then fails elsewhere.
	w.declare(strings.Replace(agentV1, "v: 1", "v: 3", 1))
	w.ARM.Inject(arm.Fault{Match: ourWrites, Status: 503})
	w.Resync(ids...)
	w.Pause(state.Pause{Target: fleet.Target{ID: w.ID(ids[0])}, Since: w.Now()})
	w.RunFor(time.Hour)
	w.WantStatus(ids[1], drift.Failed, "agent failed")
	w.Pause()

	w.Must(w.Rival.DropExtensions(ids[0], "agent"))
	w.RunFor(time.Hour)
	if w.has(ids[0], "agent") {
		t.Fatalf("the model has been given %s", w.agentSettings(ids[0]))
	}
}

// meddler runs a hook ahead of each read of the state.
type meddler struct {
	store.Store
	before func(key string) error
}

func (m *meddler) Get(ctx context.Context, key string) ([]byte, store.Version, error) {
	if err := m.before(key); err != nil {
		return nil, "", err
	}
	return m.Store.Get(ctx, key)
}

// wantNoSecondCanary has the second scale set ask for a revision that is on trial on the first.
func (w *world) wantNoSecondCanary(ids []string) {
	w.Helper()
	w.Resync(ids[1])
	if written, running := w.spread(ids); written != 1 || running != 0 {
		w.Fatalf("%d scale sets have the revision, and %d run it", written, running)
	}
}

func TestAPassThatHasLostItsLeaseGivesNoPlaceAway(t *testing.T) {
	w := newWorld(t, arm.Switches{})
	w.declare(agentV2)
	ids := w.addFleet("web", 2, nil)
	stalled := false
	w.Options.Records = state.New(&meddler{w.Store, func(key string) error {
		if stalled || key != "fleet.json" || w.Record(ids[0]).Lease == nil {
			return nil
		}
		stalled = true
		w.Advance(2 * w.Options.Lease)
		w.Resync(ids[0])
		return errors.New("it has timed out")
	}})
	w.Resync(ids[0])
	w.wantNoSecondCanary(ids)
}

func TestAFaultOfTheStateJustBeforeABatchGivesNoPlaceAway(t *testing.T) {
	w := newWorld(t, arm.Switches{})
	w.declare(agentV2)
	ids := w.addFleet("web", 2, nil)
	w.Resync(ids[0])
	w.Advance(time.Minute)
	w.Options.Records = state.New(&meddler{w.Store, func(key string) error {
		if key == "fleet.json" && w.Record(ids[0]).Lease != nil {
			return errors.New("it has timed out")
		}
		return nil
	}})
	w.Resync(ids[0])
	w.wantNoSecondCanary(ids)
}

func TestAHandlerThatHasYetToHearOfAnEditGivesNoPlaceAway(t *testing.T) {
	w := newWorld(t, arm.Switches{})
	w.declare(agentV1)
	ids := w.addFleet("web", 2, nil)
	cached := w.Declared.Load()
	w.declare(agentV2)
	w.Resync(ids[0])
	w.Options.Declarations = func(_ context.Context, fresh bool) (*spec.Declarations, error) {
		if fresh {
			cached = w.Declared.Load()
		}
		return cached, nil
	}
	w.Advance(time.Minute)
	w.Handle(message.Message{Type: message.Check, Target: w.ID(ids[0])})
	w.wantNoSecondCanary(ids)
}

func TestASecretThatIsEchoedAfterItsRotationIsStillTakenOut(t *testing.T) {
	w := newWorld(t, arm.Switches{})
	w.rotate(1)
	w.declare(secretAgent)
	web := w.Add(arm.ScaleSet{Name: "web"})
	w.ARM.Inject(arm.Fault{Match: ourWrites, Effect: arm.StoreThenFail, Message: "cannot " + command(1)})
	w.Resync(web)
	w.Vault.Set("token", "another value altogether")
	w.wantConverged(web)
	w.WantText(string(w.Record(web).Content()), "run '[redacted]'")
}

func TestAnExtensionDeletedBeforeItsBatchIsVerifiedIsGivenOnceMore(t *testing.T) {
	for deletions, want := range map[int]drift.Status{1: drift.InSync, 2: drift.Failed} {
		w := newWorld(t, arm.Switches{})
		w.declare(agentV2)
		web := w.Add(arm.ScaleSet{Name: "web", Capacity: 1, Flexible: true, NoProfile: true})
		for range deletions {
			w.Resync(web)
			w.Advance(time.Minute)
			w.Must(w.Rival.DeleteVMExtension(web, w.Snapshot(web).Instances[0].ID, "agent"))
			w.Advance(time.Minute)
		}
		w.Rest()
		w.WantStatus(web, want)
	}
}

func TestAPauseInTheMiddleOfABatchLeavesNothingToWaitFor(t *testing.T) {
	w := newWorld(t, arm.Switches{})
	w.declare(agentV2)
	web := w.addFleet("web", 1, nil)[0]
	w.ARM.Inject(arm.Fault{Match: arm.Match{Method: "POST"}, Status: 503})
	w.Resync(web)
	w.Until(time.Hour, func() bool { rollout := w.Record(web).Rollout; return rollout != nil && rollout.Batch != nil })
	w.Pause(state.Pause{Since: w.Now()})
	w.Rest()
	if w.WantStatus(web, drift.Held, "paused"); strings.Contains(w.Record(web).Reason, "verifying") {
		t.Errorf("the reason is %q", w.Record(web).Reason)
	}
	w.Pause()
	w.Sweep()
	w.wantConverged(web)
}

func TestAnUpgradeIsNotBlamedForAModelThatWasRewrittenSince(t *testing.T) {
	w := newWorld(t, arm.Switches{})
	w.rotate(1)
	w.declare(secretAgent)
	web := w.Add(arm.ScaleSet{Name: "web", Capacity: 1})
	w.Resync(web)
	for upgrades := 1; upgrades <= 2; upgrades++ {
		if !w.Until(time.Hour, func() bool { return len(w.ARM.Calls().Where(arm.Match{Method: "POST"})) == upgrades }) {
			t.Fatalf("the writes are %q", w.writes())
		}
		w.Advance(time.Minute)
		theirs, _ := w.Snapshot(web).Extension("agent")
		theirs.Protected = `{"token":"theirs"}`
		w.Must(w.Rival.PutExtension(web, theirs))
		w.Advance(time.Minute)
	}
	w.wantConverged(web)
}

func TestAnUpgradeThatKeepsFailingStopsEveryRevisionThatItCarries(t *testing.T) {
	w := newWorld(t, arm.Switches{})
	w.declare(login, agentV2)
	ids := w.addFleet("web", 2, nil)
	w.ARM.Inject(arm.Fault{Match: arm.Match{Method: "POST"}, Effect: arm.FailWithoutStoring, Times: 3})
	w.Resync(ids[0])
	w.Rest()
	w.WantStatus(ids[0], drift.Failed)
	w.Resync(ids[1])
	w.wantUntouched("web1")
}

func TestAWriteThatCouldNotBeReadBackIsNotBlamedForItsUndoing(t *testing.T) {
	w := newWorld(t, arm.Switches{})
	w.declare(agentV2)
	web := w.Add(arm.ScaleSet{Name: "web", Capacity: 1})
	written := false
	mend := w.ARM.Inject(arm.Fault{Times: arm.Always, Status: 403, Match: arm.Match{Func: func(c arm.Call) bool {
		written = written || c.Method == "PUT"
		return written && c.Method == "GET"
	}}})
	w.Resync(web)
	mend()
	w.ARM.LoseEvents(2)
	w.Advance(time.Minute)
	w.Must(w.Rival.DropExtensions(web, "agent"))
	w.Advance(time.Minute)
	w.wantConverged(web)
}

func TestAFailedExtensionThatIsThenDeletedStopsOnlyItsOwnRevision(t *testing.T) {
	w := newWorld(t, arm.Switches{})
	w.declare(login, agentV2)
	w.ARM.AddRule(arm.Rule{Extension: "agent", Outcome: arm.Outcome{Fail: true}})
	web := w.Add(arm.ScaleSet{Name: "web", Capacity: 1, Flexible: true})
	onMember := arm.Match{Method: "PUT", PathContains: "/virtualMachines/web_0/extensions/agent"}
	w.Resync(web)
	if !w.Until(time.Hour, func() bool { return len(w.ARM.Calls().Where(onMember)) == 1 }) {
		t.Fatalf("the writes are %q", w.writes())
	}
	w.Advance(time.Minute)
	w.Must(w.Rival.DeleteVMExtension(web, "web_0", "agent"))
	w.Advance(time.Minute)
	w.Rest()
	w.WantStatus(web, drift.Failed)
	w.declare(login)
	other := w.Add(arm.ScaleSet{Name: "other", Capacity: 1})
	w.Resync(other)
	w.Rest()
	w.WantStatus(other, drift.InSync)
}
