package monitor_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"holdfast/internal/app"
	"holdfast/internal/config"
	"holdfast/internal/drift"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/emulator/identity"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/internal/test/enginetest"
	"holdfast/internal/test/testenv"
	"holdfast/internal/test/testenv/assert"
)

const ofTargets = "topics: [trouble, conflicts]"

func TestAHoldAlertsAtOnceAndIsToldOnceItHasLastedAndWhenItEnds(t *testing.T) {
	w := newWorld(t)
	team := w.listen("team", ofTargets)
	w.declare(agentSet)
	w.add("api", agent)
	w.live(5 * time.Minute)
	web := w.add("web", namesake)
	began := w.Now()
	w.live(59 * time.Minute)
	w.wantAlerts("held web")
	w.wantEvents(team)

	w.RunFor(4 * time.Minute) // without a sweep
	w.wantEvents(team, "target.troubled 1")
	item := team.Notices()[0].Items[0]
	assert.Equal(t, "the item", []string{item.Subject, item.Status, item.Code, item.Since, item.Command, item.Owners[0]},
		[]string{web, "held", "NameTaken", began.Format(time.RFC3339), "holdfast status " + web, "Security"})

	w.live(time.Hour)
	w.Must(w.Rival.DeleteExtension(web, "agent"))
	w.RunFor(10 * time.Minute)
	w.wantEvents(team, "target.troubled 1", "target.recovered 1")
	w.wantAlerts()
	assert.Equal(t, "the list of troubles", len(assert.Must(w.App.Records.Troubles(t.Context()))), 0)
}

func TestLongDriftAndLongWaitsAlertWithoutAReceiver(t *testing.T) {
	w := newWorld(t)
	w.declare(`kind: ExtensionSet
name: agent
match: {tags: {agent: "yes"}}
extensions: [{name: agent, publisher: Contoso, version: "1.0"}]`)
	tagged := func(name string) string {
		return w.Add(arm.ScaleSet{Name: name, Capacity: 1, Extensions: []arm.Extension{agent}, Tags: map[string]string{"agent": "yes"}})
	}
	left, slow := tagged("left"), tagged("slow")
	w.live(5 * time.Minute)
	w.Must(w.Rival.SetTags(left, map[string]string{}))
	w.RunFor(time.Minute)
	w.Must(w.Rival.DeleteExtension(slow, "agent"))
	w.ARM.Inject(arm.Fault{Match: arm.Match{Method: "PUT"}, Status: 429, RetryAfter: 50 * time.Minute, Times: 3})
	w.live(55 * time.Minute)
	w.WantStatus(left, drift.Drifted)
	w.WantStatus(slow, drift.Pending)
	w.wantAlerts()
	w.live(15 * time.Minute)
	w.wantAlerts("overdue slow", "overdue left")
}

func TestAHoldFromBeforeTheUpgradeAlertsAfterOneSweep(t *testing.T) {
	w := newWorld(t)
	w.declare(agentSet)
	w.add("api", agent)
	w.live(5 * time.Minute)
	web := w.add("web", namesake)
	w.live(30 * time.Minute)
	for _, entry := range assert.Must(w.App.Records.Troubles(t.Context())) {
		w.Must(w.App.Records.DropTrouble(t.Context(), entry))
	}
	record := w.Record(web)
	record.Trouble = nil
	w.Must(w.App.Records.Save(t.Context(), record))
	w.live(5 * time.Minute)
	w.wantAlerts("held web")
}

func TestAnOrdinaryRepairIsNoTrouble(t *testing.T) {
	w := newWorld(t)
	team := w.listen("team", ofTargets)
	w.declare(agentSet)
	web := w.add("web", agent)
	w.live(5 * time.Minute)
	w.Must(w.Rival.DeleteExtension(web, "agent"))
	w.RunFor(5 * time.Minute)
	w.WantText(w.Printed.String(), `"status":"corrected"`)
	assert.Equal(t, "the list of troubles", len(assert.Must(w.App.Records.Troubles(t.Context()))), 0)
	w.live(75 * time.Minute)
	w.wantEvents(team)
}

func TestWhatIsOnlyAuditedTellsNobody(t *testing.T) {
	for name, row := range map[string]struct {
		set  string
		mode spec.Mode
	}{
		"by the declaration": {agentSet + "mode: audit", spec.Enforce},
		"by the setting":     {agentSet, spec.Audit},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, enginetest.Option{Settings: func(s *config.Settings) { s.Mode = row.mode }})
			team := w.listen("team", "")
			w.declare(row.set)
			bare := w.add("bare")
			w.add("clash", namesake)
			w.live(75 * time.Minute)
			w.WantStatus(bare, drift.Drifted)
			w.wantAlerts()
			w.wantEvents(team)
		})
	}
}

func TestAPauseIsNoRecoveryAndADeletionIsNotCalledOne(t *testing.T) {
	w := newWorld(t)
	team := w.listen("team", ofTargets)
	w.declare(agentSet)
	w.add("api", agent)
	web := w.add("web", agent)
	w.live(5 * time.Minute)
	w.ARM.Deny(identity.Holdfast, "*/extensions/write")
	w.Must(w.Rival.DeleteExtension(web, "agent"))
	w.live(75 * time.Minute)
	w.wantEvents(team, "target.troubled 1")

	w.Pause(state.Pause{Since: w.Now()})
	w.Resync(web)
	w.live(15 * time.Minute)
	w.WantStatus(web, drift.Held, "paused")
	w.wantAlerts()
	w.wantEvents(team, "target.troubled 1")

	w.Must(w.Rival.Delete(web))
	w.live(20 * time.Minute)
	w.wantEvents(team, "target.troubled 1", "target.retired 1")
}

func TestEachTeamHearsOfItsOwn(t *testing.T) {
	w := newWorld(t)
	security := w.listen("security", ofTargets+"\nmatch: {owners: security}")
	logging := w.listen("logging", ofTargets+"\nmatch: {owners: logging}")
	shop := w.listen("shop", "match: [{owners: shop}, {tags: {Team: 'shop-*'}}]")
	both := w.listen("both", "match: {owners: logging, tags: {team: 'shop-*'}}")
	w.declare(agentSet, `kind: ExtensionSet
name: logs
owner: logging
match: {names: batch}
extensions: [{name: logs, publisher: Contoso, version: "1.0"}]`)
	logs := arm.Extension{Name: "logs", Publisher: "Contoso", AutoUpgradeMinorVersion: true}
	batch := w.add("batch", agent, logs)
	w.live(5 * time.Minute)
	tags := map[string]string{"TEAM": "Shop-EU", "password": enginetest.Canary}
	w.Add(arm.ScaleSet{Name: "web", Capacity: 1, Extensions: []arm.Extension{namesake}, Tags: tags})
	w.Sweep()
	w.fight(batch, "logs")
	w.live(55 * time.Minute)

	w.wantEvents(security, "target.troubled 1")
	w.wantEvents(shop, "target.troubled 1")
	assert.Equal(t, "the first that logging hears", logging.Events()[0], "target.contested 1")
	w.wantEvents(both)
}

// fight has the rival remove an extension until the target is contested, and leaves the last correction standing.
func (w *world) fight(id, extension string) {
	w.Helper()
	for range 3 {
		w.Must(w.Rival.DeleteExtension(id, extension))
		w.RunFor(2 * time.Minute)
	}
	w.Must(w.Rival.DeleteExtension(id, extension))
	w.RunFor(10 * time.Minute)
	w.WantStatus(id, drift.Contested, "still stands")
}

func TestAConflictIsToldAtOnceByItsWritersNameAndCanBeClosed(t *testing.T) {
	w := newWorld(t)
	team := w.listen("team", ofTargets)
	writer := func(name, id string) string { return "kind: Writer\nname: " + name + "\nids: " + id }
	w.declare(agentSet, writer("terraform", identity.Rival.AppID))
	web := w.add("web", agent)
	w.live(5 * time.Minute)
	w.fight(web, "agent")
	w.wantEvents(team, "target.contested 1")
	w.WantText(team.Notices()[0].Items[0].Detail, "terraform (principal "+identity.Rival.ObjectID+") keeps undoing")

	w.declare(agentSet, writer("terraform", identity.Rival.AppID), writer("terraform-prod", identity.Rival.ObjectID))
	w.live(time.Minute)
	w.WantStatus(web, drift.Contested, "terraform-prod (")
	first := slices.IndexFunc(w.Record(web).History, func(e state.Entry) bool { return e.By != nil })
	assert.Equal(t, "the name in the history", w.Record(web).History[first].By.Name(), "terraform-prod")

	w.App.Now = w.Now
	w.Must(w.App.CloseConflict(t.Context(), w.ID(web), "ada", "mended"))
	w.WantStatus(web, drift.Drifted, "not been checked")
	w.Must(w.Engine().Check(t.Context(), []fleet.ID{w.ID(web)}))
	w.RunFor(7 * time.Minute)
	w.WantStatus(web, drift.InSync)
	w.wantEvents(team, "target.contested 1", "target.recovered 1")
	assert.Equal(t, "a second closing", errors.Is(w.App.CloseConflict(t.Context(), w.ID(web), "ada", ""), app.ErrNoConflict), true)

	w.Must(w.Rival.DeleteExtension(web, "agent"))
	w.RunFor(2 * time.Minute)
	w.WantStatus(web, drift.InSync)
}

func TestAStormOfAThousandThatLastsTenMinutesIsAFewMessages(t *testing.T) {
	testenv.Long(t)
	w := newWorld(t)
	team := w.listen("team", ofTargets)
	w.declare(agentSet)
	records := w.App.Records
	for i := range 1000 {
		record := state.NewRecord(w.ID(arm.ScaleSet{Name: fmt.Sprint("web", i)}.ID()))
		record.SetSummary(drift.Conditions{{Status: drift.Failed, Code: drift.AccessDenied, Message: "denied"}}.Summarize())
		record.Trouble = &state.Trouble{Since: w.Now(), Listed: w.Now(), Due: w.Now().Add(time.Duration(i) * 600 * time.Millisecond)}
		w.Must(records.Save(t.Context(), record))
		w.Must(records.ListTrouble(t.Context(), state.TroubleEntry{Record: state.TargetKey(record.Target), Listed: w.Now()}))
	}
	w.Must(w.Options.Monitor.AfterSweep(t.Context(), w.Logger))
	w.Rest()
	told := 0
	for _, notice := range team.Notices() {
		told += notice.Codes["AccessDenied"]
	}
	assert.Equal(t, "the targets that were told of", told, 1000)
	if sent := len(team.Requests()); sent > 6 {
		t.Errorf("%d messages: %v", sent, team.Events())
	}
}
