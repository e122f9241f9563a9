package reconcile_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/emulator/identity"
	"holdfast/internal/evidence"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
	"holdfast/internal/test/testenv/assert"
)

// told returns what the change log says of one kind of entry.
func (w *world) told(kind string, targets ...fleet.Target) (words []string) {
	w.Helper()
	log, err := w.App.Records.ChangeLog(w.Context(), targets, state.Period{})
	w.Must(err)
	for _, entry := range log.Entries {
		if entry.Kind == kind {
			words = append(words, entry.Describe())
		}
	}
	return words
}

func TestAnUpgradeAndItsRollbackAreToldApart(t *testing.T) {
	for name, c := range map[string]struct {
		set    arm.ScaleSet
		writes []string
	}{
		"uniform": {
			arm.ScaleSet{Policy: arm.Automatic},
			[]string{"update agent 1.0 → 2.0 (settings)", "update agent 2.0 → 1.0 (settings)"},
		},
		"manual": {arm.ScaleSet{}, []string{
			"update agent 1.0 → 2.0 (settings)", "upgrade instance 0 for agent 2.0",
			"update agent 2.0 → 1.0 (settings)", "upgrade instance 0 for agent 1.0",
		}},
		"without a model": {
			arm.ScaleSet{Flexible: true, NoProfile: true},
			[]string{"update agent 1.0 → 2.0 (settings) on instance web_0", "update agent 2.0 → 1.0 (settings) on instance web_0"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, arm.Switches{})
			c.set.Name, c.set.Capacity, c.set.Extensions = "web", 1, with(agent)
			web := w.seed(c.set)
			w.settled(agentV1)
			w.ARM.AddRule(arm.Rule{When: version2, Outcome: arm.Outcome{Fail: true}})
			w.settled(strings.Replace(agentV2, "1.0", "2.0", 1) + "rollout: {onFailure: rollback}")

			assert.Equal(t, "the writes", w.told("write"), c.writes)
			assert.Equal(t, "what was corrected", w.told("corrected"), []string{"update agent 2.0 → 1.0 (settings)"})
			writes := w.entries(web, "write")
			bad, undo := writes[0].Changes[0], writes[len(writes)/2].Changes[0]
			assert.Equal(t, "the bad write", []string{bad.Declaration, bad.Undoes}, []string{"ExtensionSet/agent", ""})
			assert.Equal(t, "the undo", []string{undo.Undoes, undo.UndoneBy}, []string{bad.Revision, "Holdfast (onFailure)"})
			if bad.Revision == "" || undo.Revision == "" || undo.Revision == bad.Revision {
				t.Errorf("the revisions are %q and %q", bad.Revision, undo.Revision)
			}
		})
	}
}

func TestWhatFailedIsNotCalledCorrectedWhileItsUndoWaits(t *testing.T) {
	t.Parallel()
	w := newWorld(t, arm.Switches{})
	w.Add(arm.ScaleSet{Name: "web", Capacity: 1, Extensions: with(agent)})
	api := w.Add(arm.ScaleSet{Name: "api", Capacity: 2, Extensions: with(agent)})
	w.settled(agentV1)
	w.ARM.AddRule(arm.Rule{Set: api, When: version2, Outcome: arm.Outcome{Fail: true}})
	w.settled(strings.Replace(agentV2, "1.0", "2.0", 1))
	w.Must(w.Undo("agent"))
	w.Rest()
	assert.Equal(t, "what was corrected", w.told("corrected", fleet.Target{ID: w.ID(api)}), []string{"update agent 2.0 → 1.0 (settings)"})
}

func TestARollbackOfAnAdditionIsCorrectedByItsRemovalAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, arm.Switches{})
	web := w.Add(arm.ScaleSet{Name: "web", Capacity: 1, Policy: arm.Automatic})
	w.ARM.AddRule(arm.Rule{When: version2, Outcome: arm.Outcome{Fail: true}})
	w.settled(agentV2 + "rollout: {onFailure: rollback}")
	w.wantEntries(web, "corrected", "remove agent by nobody")
	assert.Equal(t, "what has ended", w.told("ended"), []string{"add agent 1.0: replaced by other content before it was verified"})
}

func TestOnlyWhatWasThereIsSaidToBeRemoved(t *testing.T) {
	t.Parallel()
	w := newWorld(t, arm.Switches{})
	web := w.Add(arm.ScaleSet{Name: "web", Capacity: 1, Policy: arm.Automatic})
	w.declare(agentV1, login)
	w.Apply(drift.Job{})
	w.Rest()
	w.Advance(time.Hour)
	w.Must(w.Rival.DeleteExtension(web, "agent"))
	w.Rest()

	rival := fleet.Writer{ObjectID: identity.Rival.ObjectID, AppID: identity.Rival.AppID}
	told := w.told("drifted", fleet.Target{Set: "agent"})
	assert.Equal(t, "the drifts", len(told), 2)
	assert.Contains(t, "the first", told[0], "needs ", "add agent 1.0")
	assert.Contains(t, "the second", told[1], "agent removed by ", rival.ObjectID)
	assert.Equal(t, "the other declaration's writes", w.told("write", fleet.Target{Set: "LOGIN"}), []string{"add " + aad.Name + " 1.0"})
	writes := w.entries(web, "write")
	assert.Equal(t, "who wrote", []state.Role{writes[0].Actor.Role, writes[2].Actor.Role}, []state.Role{state.OperatorRole, state.HandlersRole})
}

func TestARangeHasEachRemovalWithItsLengthAndWriter(t *testing.T) {
	t.Parallel()
	w := newWorld(t, arm.Switches{})
	web, day := w.checkedToday(arm.Automatic)
	for _, writer := range []identity.Principal{identity.Rival, pipeline} {
		w.Advance(3 * time.Hour)
		w.Must(w.ARM.As(writer).DeleteExtension(web, "agent"))
		w.Rest()
	}
	w.Advance(12 * time.Hour)
	w.Sweep()
	w.Rest()
	// The summary that the sweep has asked for no longer needs the history.
	w.Must(w.Store.Delete(w.Context(), state.TargetKey(w.ID(web))))

	over := func(grace time.Duration) *evidence.RangeAudit {
		return assert.Must(w.App.Evidence().AuditRange(w.Context(), evidence.RangeQuestion{From: day, To: day, Grace: grace}, w.Now()))
	}
	assert.Equal(t, "without a grace", over(0).Answer, evidence.Unknown)
	assert.Equal(t, "with too short a one", over(time.Second).Answer, evidence.Unknown)
	audit := over(5 * time.Minute)
	assert.Equal(t, "with five minutes", audit.Answer, evidence.Yes)
	var causes []string
	lost := 0.0
	for _, outage := range audit.Outages {
		causes = append(causes, string(outage.Cause)+" "+outage.By.ObjectID)
		lost += 2 * outage.Seconds
	}
	assert.Equal(t, "the causes", causes, []string{"removed " + identity.Rival.ObjectID, "removed " + pipeline.ObjectID})
	if lost < 80 || math.Abs(audit.Time.Unknown-lost) > 0.01 {
		t.Errorf("two machines were without it for %v seconds in all, and the time is %+v", lost, audit.Time)
	}
}

func TestAFailureIsPutDownToTheBadWriteAndNotToItsUndoing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, arm.Switches{})
	_, day := w.checkedToday(arm.Automatic)
	w.Advance(time.Hour)
	w.ARM.AddRule(arm.Rule{When: version2, Outcome: arm.Outcome{Fail: true}})
	began := w.Now()
	w.settled(login, strings.Replace(agentV2, "1.0", "2.0", 1)+"rollout: {onFailure: rollback}")

	audit := assert.Must(w.App.Evidence().AuditRange(w.Context(), evidence.RangeQuestion{From: day, To: day}, w.Now()))
	assert.MustEqual(t, len(audit.Outages), 1)
	outage := audit.Outages[0]
	assert.Equal(t, "the cause", string(outage.Cause)+" after "+outage.After, "failed after update agent 1.0 → 2.0 (settings)")
	if audit.Answer != evidence.No || outage.Start.Before(began) || !outage.Earliest.IsZero() || outage.Open {
		t.Errorf("the answer is %s, with %+v", audit.Answer, outage)
	}
}
