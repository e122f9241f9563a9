package reconcile_test

import (
	"testing"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/emulator/identity"
)

// fight lets the rival undo each correction a minute after it, for a while.
func (w *world) fight(length time.Duration, corrected func() bool, undo func() error) {
	w.Helper()
	for end := w.Now().Add(length); w.Now().Before(end); w.RunFor(time.Minute) {
		if corrected() {
			w.RunFor(time.Minute)
			w.Must(undo())
		}
	}
}

func TestAConflictBacksOffNamesTheOtherWriterAndEnds(t *testing.T) {
	bothWays(t, func(w *world) {
		w.declare(login)
		web := w.Add(arm.ScaleSet{Name: "web", Capacity: 1, Extensions: with(aad), Tags: map[string]string{"sigs.k8s.io_cluster-api-provider-azure_role": "node"}})
		w.baseline()
		w.fight(4*time.Hour, func() bool { return w.has(web, aad.Name) }, func() error { return w.Rival.DropExtensions(web, aad.Name) })
		w.WantStatus(web, drift.Contested, identity.Rival.ObjectID, "CAPZ", "vmExtensions")

		writes := w.ARM.Calls().Writes()
		respites := []time.Duration{0, 0, 5, 10, 20, 40, 60, 60}
		if len(writes) <= len(respites) {
			w.Fatalf("%d corrections, want at least %d", len(writes), len(respites)+1)
		}
		for i, minutes := range respites {
			if gap := writes[i+1].Time.Sub(writes[i].Time) - minutes*time.Minute; gap < 0 || gap > 4*time.Minute {
				w.Errorf("correction %d came %s after its respite of %d minutes", i+2, gap, minutes)
			}
		}

		w.Until(time.Hour, func() bool { return w.has(web, aad.Name) })
		w.RunFor(59 * time.Minute)
		w.WantStatus(web, drift.Contested, "still stands")
		w.RunFor(2 * time.Minute)
		w.WantStatus(web, drift.InSync)
		w.wantConverged(web)
	})
}

func TestAConflictOverOneExtensionDoesNotDelayAnother(t *testing.T) {
	bothWays(t, func(w *world) {
		w.declare(login, agentV1)
		web := w.Add(arm.ScaleSet{Name: "web", Extensions: with(aad, agent)})
		w.baseline()
		w.fight(30*time.Minute, func() bool { return w.has(web, aad.Name) }, func() error { return w.Rival.DropExtensions(web, aad.Name) })
		w.ARM.ResetCalls()
		w.Must(w.Rival.DeleteExtension(web, "agent"))
		w.RunFor(time.Minute)
		w.wantWrites("PUT web agent")
		w.WantStatus(web, drift.Contested)
		w.Force(web)
		w.wantWrites(putLogin)
	})
}

func TestOccasionalDriftIsNoConflict(t *testing.T) {
	bothWays(t, func(w *world) {
		w.declare(login)
		web := w.Add(arm.ScaleSet{Name: "web", Extensions: with(aad)})
		w.baseline()
		for range 6 {
			w.Must(w.Rival.DropExtensions(web, aad.Name))
			w.RunFor(40 * time.Minute)
			w.wantWrites(putLogin)
			w.WantStatus(web, drift.InSync)
		}
		w.wantConverged(web)
	})
}

func TestAConflictOverAMembersOwnExtensionIsContestedToo(t *testing.T) {
	bothWays(t, func(w *world) {
		w.declare(login)
		web := w.Add(arm.ScaleSet{Name: "web", Capacity: 2, Flexible: true, Extensions: with(aad)})
		w.baseline()
		w.fight(time.Hour, func() bool {
			member, _ := w.Snapshot(web).Instance("web_1")
			e, _ := member.Extension(aad.Name)
			return e.State == arm.Succeeded
		}, func() error { return w.Rival.DeleteVMExtension(web, "web_1", aad.Name) })
		w.WantStatus(web, drift.Contested, identity.Rival.ObjectID)
		if writes := w.writes(); len(writes) > 6 {
			w.Errorf("%d corrections in an hour", len(writes))
		}
		w.wantConverged(web)
	})
}
