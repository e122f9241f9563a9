package formats_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"holdfast/internal/emulator"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/emulator/identity"
	"holdfast/internal/emulator/servicebus"
	"holdfast/internal/state/store/storetest"
	"holdfast/internal/test/enginetest"
	"holdfast/internal/test/testenv/assert"
	"holdfast/reconcile/rollout"
)

func TestMain(m *testing.M) { enginetest.Main(m) }

// leftUnderWay has a folder for each rollout that the release before format 2 has left unfinished: its records,
// its declaration, and in azure.json all that it had written and queued. It was taking settings from v 1 to v 2.
const leftUnderWay = "testdata/format1-rollouts/"

// leftInAzure is an azure.json.
type leftInAzure struct {
	At     time.Time
	Writes []struct {
		At           time.Time
		Method, Path string
		Body         json.RawMessage
	}
	Queued []struct {
		Due  time.Time
		Body json.RawMessage
	}
}

// upgraded is this release, on the records and the fleet that the earlier one has left.
type upgraded struct {
	*enginetest.World
	ids []string
}

func upgrade(t *testing.T, name string) *upgraded {
	t.Parallel()
	samples := leftUnderWay + name + "/"
	inPages := enginetest.Option{Azure: func(o *emulator.Options) { o.ARM.PageSize = 3 }}
	w := &upgraded{World: enginetest.New(t, arm.Switches{}, inPages)}
	for _, name := range []string{"staging", "early0", "early1", "web0", "web1"} {
		w.ids = append(w.ids, w.Add(arm.ScaleSet{Name: name, Capacity: 2}))
	}
	if name == "stopped" {
		second := func(run arm.Run) bool { return run.Extension.Settings == `{"v":2}` }
		w.ARM.AddRule(arm.Rule{Set: w.ids[0], Instances: []string{"0"}, When: second, Outcome: arm.Outcome{Fail: true}})
	}
	w.replay(samples + "azure.json")
	w.plant(samples + "state")
	w.Declare(string(assert.Must(os.ReadFile(samples + "fleet.yaml"))))
	w.ARM.ResetCalls()
	return w
}

func (w *upgraded) replay(file string) {
	var left leftInAzure
	w.Must(json.Unmarshal(assert.Must(os.ReadFile(file)), &left))
	for _, write := range left.Writes {
		w.Advance(write.At.Sub(w.Now()))
		w.Must(w.ARM.As(identity.Holdfast).Do(write.Method, write.Path, string(write.Body)))
	}
	w.Advance(left.At.Sub(w.Now()))
	// The earlier release has handled the events of those writes.
	for delivery, ok := w.Queue.TryReceive(); ok; delivery, ok = w.Queue.TryReceive() {
		w.Must(w.Queue.Complete(delivery.LockToken))
	}
	for _, queued := range left.Queued {
		w.Must(w.Queue.Send(servicebus.Message{Body: queued.Body, ScheduledAt: queued.Due}))
	}
}

// plant copies the records. Their links to operations and pages get the address that the local Azure has now.
func (w *upgraded) plant(folder string) {
	address := regexp.MustCompile(`https://127\.0\.0\.1:\d+`)
	for _, name := range filesIn(w.T, folder) {
		record := assert.Must(os.ReadFile(filepath.Join(folder, name)))
		record = address.ReplaceAll(record, []byte(w.App.Settings.ARMEndpoint))
		w.Must(storetest.Update(w.Context(), w.Store, name, func([]byte) []byte { return record }))
	}
}

// runUntil lets time pass, with the timer's sweeps. The first comes only after the queued messages have had their turn.
func (w *upgraded) runUntil(clock string) {
	w.Helper()
	const sweepEvery = 10 * time.Minute
	end := assert.Must(time.Parse(time.DateTime, "2027-03-01 "+clock+":00"))
	for w.Now().Before(end) {
		w.RunFor(min(sweepEvery, end.Sub(w.Now())))
		w.Sweep()
	}
	w.Deliver()
}

// wantTakenBy checks which models have the new revision.
func (w *upgraded) wantTakenBy(want string) {
	w.Helper()
	var names []string
	for _, id := range w.ids {
		snapshot := w.Snapshot(id)
		if e, _ := snapshot.Extension("agent"); e.Settings == `{"v":2}` {
			names = append(names, snapshot.Name)
		}
	}
	assert.Equal(w.T, "at "+w.Now().Format(time.TimeOnly)+", the revision is on", strings.Join(names, " "), want)
}

// wantDone checks that each machine has run each of the two revisions once.
func (w *upgraded) wantDone() {
	w.Helper()
	w.WantRollout("agent", rollout.Done)
	for _, id := range w.ids {
		snapshot := w.Snapshot(id)
		for _, instance := range snapshot.Instances {
			if e, _ := instance.Extension("agent"); e.Settings != `{"v":2}` || e.Runs != 2 {
				w.Errorf("instance %s of %s has %s, after %d runs", instance.ID, snapshot.Name, e.Settings, e.Runs)
			}
		}
	}
}

func (w *upgraded) wantNoWrite() {
	w.Helper()
	for _, call := range w.ARM.Calls().Writes() {
		w.Errorf("at %s: %s %s", call.Time.Format(time.TimeOnly), call.Method, call.Path)
	}
}

func TestARolloutThatWasLeftInAWaveGoesOn(t *testing.T) {
	for _, name := range []string{"mid-wave", "mid-last-wave"} {
		t.Run(name, func(t *testing.T) {
			w := upgrade(t, name)
			w.runUntil("16:00") // too soon for a second soak
			w.wantDone()
		})
	}
}

func TestASoakEndsWhenItWouldHaveEnded(t *testing.T) {
	w := upgrade(t, "mid-soak")
	w.runUntil("15:00")
	w.wantNoWrite()
	w.wantTakenBy("staging")
	w.WantRollout("agent", rollout.Soaking, "staging")
	w.runUntil("15:40")
	w.wantDone()
}

func TestTheSoakOfTheFirstQuarterEndsWhenItWouldHaveEnded(t *testing.T) {
	w := upgrade(t, "mid-quarter-soak")
	w.runUntil("17:00")
	w.wantNoWrite()
	w.WantRollout("agent", rollout.Soaking, "quarter")
	w.runUntil("17:40")
	w.wantDone()
}

func TestAStoppedRolloutStaysStoppedUntilItIsRetried(t *testing.T) {
	w := upgrade(t, "stopped")
	w.runUntil("18:00")
	w.wantNoWrite()
	w.WantRollout("agent", rollout.Stopped, "failed on rg-prod/staging")

	w.Retry("agent")
	w.runUntil("18:30")
	w.wantTakenBy("staging")
	for _, instance := range w.Snapshot(w.ids[0]).Instances {
		e, _ := instance.Extension("agent")
		assert.Equal(t, "the runs on instance "+instance.ID, e.Runs, 2)
	}
}

func TestAListingThatWasCutShortStartsAfresh(t *testing.T) {
	w := upgrade(t, "mid-listing")
	w.RunFor(5 * time.Minute)
	counted := 0
	for _, wave := range w.Rollout("agent").Waves {
		counted += wave.Targets
	}
	assert.Equal(t, "targets", counted, len(w.ids))
	w.runUntil("15:00")
	w.wantTakenBy("staging")
	w.runUntil("16:00")
	w.wantDone()
}
