package reconcile_test

import (
	"strings"
	"testing"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/evidence"
	"holdfast/internal/report/status"
	"holdfast/internal/state"
	"holdfast/internal/test/testenv/assert"
)

func (w *world) auditOf(day evidence.Day, rules ...drift.Rule) *evidence.Audit {
	w.Helper()
	audit, err := w.App.Evidence().Audit(w.Context(), evidence.Question{Day: day, Extensions: rules}, w.Now())
	w.Must(err)
	return audit
}

// checkedToday adds a scale set that is in sync, and has the day's evidence say so.
func (w *world) checkedToday(policy arm.Policy) (id string, day evidence.Day) {
	w.Helper()
	w.declare(login, agentV1)
	id = w.Add(arm.ScaleSet{Name: "web", Policy: policy, Capacity: 2, Extensions: with(aad, agent)})
	w.baseline()
	w.Resync(id)
	day = evidence.DayOf(w.Now())
	assert.Equal(w.T, "the answer at first", w.auditOf(day).Answer, evidence.Yes)
	return id, day
}

func TestADayWithARepairedDeletionIsNoYes(t *testing.T) {
	for name, forget := range map[string]func(w *world, id string, day evidence.Day){
		"once the history has moved on": func(w *world, id string, _ evidence.Day) {
			w.Must(w.Store.Delete(w.Context(), state.TargetKey(w.ID(id))))
		},
		"where only the history tells": func(w *world, _ string, day evidence.Day) {
			w.Lose("evidence/" + string(day) + "/lapses/")
		},
	} {
		for _, policy := range []arm.Policy{arm.Automatic, arm.Manual} {
			t.Run(name+", "+string(policy), func(t *testing.T) {
				t.Parallel()
				w := newWorld(t, arm.Switches{})
				web, day := w.checkedToday(policy)
				w.Must(w.Rival.DropExtensions(web, aad.Name))
				w.Rest()
				w.WantStatus(web, drift.InSync)
				forget(w, web, day)

				audit := w.auditOf(day)
				assert.Equal(t, "the answer", audit.Answer, evidence.Unknown)
				w.WantText(audit.Gaps[0].Reason, "AADSSHLoginForLinux was missing from its model at 12:00")
				assert.Equal(t, "for another extension", w.auditOf(day, "Contoso/*").Answer, evidence.Yes)

				w.Advance(24 * time.Hour)
				w.Sweep()
				w.Resync(web)
				assert.Equal(t, "the next day", w.auditOf(evidence.DayOf(w.Now())).Answer, evidence.Yes)
			})
		}
	}
}

func TestADeletionThatIsHeardOfAfterMidnightCountsOnItsOwnDay(t *testing.T) {
	t.Parallel()
	w := newWorld(t, arm.Switches{})
	web, day := w.checkedToday(arm.Automatic)
	w.Advance(11*time.Hour + 50*time.Minute)
	w.Must(w.Rival.DropExtensions(web, aad.Name))
	w.Advance(time.Minute)
	w.Advance(20 * time.Minute)
	w.Rest()
	assert.Equal(t, "the answer", w.auditOf(day).Answer, evidence.Unknown)
}

func TestAnEarlierCountOfWorkingMachinesIsNotShownAfterADeletion(t *testing.T) {
	for name, audited := range map[string]bool{"enforced": false, "audited": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, arm.Switches{})
			w.Options.AuditOnly = audited
			web, _ := w.checkedToday(arm.Automatic)
			working := func() int {
				count, _ := status.TargetOf(w.Record(web)).Working()
				return count
			}
			assert.Equal(t, "at first", working(), 2)

			w.Advance(time.Minute)
			w.Must(w.Rival.DropExtensions(web, aad.Name))
			w.Until(time.Hour, func() bool { return w.Record(web).Status != drift.InSync })
			assert.Equal(t, "once the deletion is seen", working(), 0)
			w.Rest()
			w.Resync(web)
			assert.Equal(t, "in the end", working(), map[bool]int{false: 2, true: 0}[audited])
		})
	}
}

func TestALapseWithoutACheckIsAGap(t *testing.T) {
	t.Parallel()
	w := newWorld(t, arm.Switches{})
	_, day := w.checkedToday(arm.Automatic)
	brief := w.Add(arm.ScaleSet{Name: "brief", Policy: arm.Automatic, Capacity: 1})
	w.Resync(brief)
	w.Advance(time.Minute)
	w.Must(w.Rival.Delete(brief))
	w.Rest()
	audit := w.auditOf(day)
	assert.Equal(t, "the answer", audit.Answer, evidence.Unknown)
	assert.Equal(t, "the gap", audit.Gaps[0].Target.Name, "brief")
}

func TestAnExtensionThatWentWithItsTagIsAGap(t *testing.T) {
	t.Parallel()
	w := newWorld(t, arm.Switches{})
	w.declare(strings.Replace(login, "{all: true}", "{tags: {login: wanted}}", 1))
	web := w.Add(arm.ScaleSet{Name: "web", Capacity: 1, Tags: map[string]string{"login": "wanted"}, Extensions: with(aad)})
	w.baseline()
	w.Resync(web)
	w.Must(w.Rival.SetTags(web, map[string]string{}))
	w.Must(w.Rival.DropExtensions(web, aad.Name))
	w.Rest()
	assert.Equal(t, "the answer", w.auditOf(evidence.DayOf(w.Now())).Answer, evidence.Unknown)
}
