package evidence

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state/store"
)

const unchecked = "it was there, and no check of its machines is on record"

func TestADayInOrderIsYesEvenAfterTheSetHasGone(t *testing.T) {
	w := newWorld(t)
	stopped, booting := vm("2", fleet.Succeeded), vm("3", "absent")
	stopped.Power, booting.State = fleet.Stopped, fleet.Creating
	w.sweep(1, "web")
	w.check(2, "web", vm("0", fleet.Succeeded), vm("1", fleet.Succeeded), stopped, booting)
	w.sweep(3)
	audit := w.expect(Question{}, Yes, "web [0 1] present: succeeded at 2", "web [2] not-running: succeeded at 2", "web [3] not-running: absent at 2")
	want := Observation{Extension: "Contoso/AgentLinux", Verdict: Present, Status: Succeeded, Version: "1.2.3", Power: fleet.Running, Checked: at(2), Set: "base", Revision: "r1"}
	if diff := cmp.Diff(want, audit.Sets[0].Findings[0].Observation); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(map[Verdict]int{Present: 2, NotRunning: 2}, audit.Machines); diff != "" {
		t.Error(diff)
	}
}

func TestAFaultAtAnyCheckStandsForTheDay(t *testing.T) {
	w := newWorld(t)
	w.sweep(1, "web")
	w.check(2, "web", vm("0", "absent"), vm("1", fleet.Succeeded), vm("2", fleet.Failed), vm("3", fleet.Creating), vm("4", "absent"))
	w.check(3, "web", vm("0", fleet.Succeeded), vm("1", fleet.Failed), vm("2", fleet.Succeeded), vm("3", fleet.Succeeded))
	w.check(4, "web", vm("0", fleet.Succeeded), vm("2", "absent"), vm("3", fleet.Updating))
	w.expect(Question{}, No, "web [0] missing: absent at 2, mended at 3", "web [1] missing: failed at 3", "web [2] missing: failed at 2, relapses: 1",
		"web [4] missing: absent at 2", "web [3] present: succeeded at 3")
}

func TestSilenceFromTheAgentIsNoProof(t *testing.T) {
	w := newWorld(t)
	unknownPower := vm("1", "")
	unknownPower.Power = ""
	w.sweep(1, "web")
	w.check(2, "web", vm("0", fleet.Creating), unknownPower)
	w.expect(Question{}, Unknown, "web [0] unverified: transitioning at 2", "web [1] unverified: unreported at 2")
}

func TestTheMachinesOfARecreatedSetAreOthers(t *testing.T) {
	w := newWorld(t)
	w.sweep(1, "web")
	for hour, says := range []fleet.ProvisioningState{"", fleet.Succeeded} {
		life := &fleet.Resource{ID: set("web"), UniqueID: string(says)}
		w.must(w.AddSnapshot(t.Context(), Observe(life, []fleet.Instance{vm("0", says)}, []Declared{agent}, at(hour))))
	}
	w.expect(Question{}, Unknown, "web [0] unverified: unreported at 0", "web [0] present: succeeded at 1")
}

func TestAnExceptionCountsWhileInForceAndIfNoOtherDeclarationAsks(t *testing.T) {
	excepted := agent
	excepted.Set, excepted.Exception = "a", &drift.Exception{Reason: "slow", Expires: at(5)}
	for name, c := range map[string]struct {
		declared []Declared
		hour     int
		answer   Answer
		finding  string
	}{
		"in force":    {[]Declared{excepted}, 4, YesButExceptions, "web [0] excepted: absent at 4"},
		"expired":     {[]Declared{excepted}, 5, No, "web [0] missing: absent at 5"},
		"asked twice": {[]Declared{excepted, agent}, 4, No, "web [0] missing: absent at 4"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sweep(1, "web")
			w.must(w.AddSnapshot(t.Context(), Observe(&fleet.Resource{ID: set("web")}, []fleet.Instance{vm("0", "absent")}, c.declared, at(c.hour))))
			w.expect(Question{}, c.answer, c.finding)
		})
	}
}

func TestARuleTakesTwinsDeclaredOrNot(t *testing.T) {
	w := newWorld(t)
	twin := vm("0", fleet.Succeeded)
	twin.Extensions[0].Type = "AgentWindows"
	w.sweep(1, "linux", "windows")
	w.check(2, "linux", vm("0", fleet.Succeeded))
	w.must(w.AddSnapshot(t.Context(), Observe(&fleet.Resource{ID: set("windows")}, []fleet.Instance{twin}, nil, at(2))))
	const linux = "linux [0] present: succeeded at 2"
	w.expect(Question{Extensions: []drift.Rule{"contoso/agent*", "*/agent*"}}, Yes, linux, "windows [0] present: succeeded at 2")
	w.expect(Question{Extensions: []drift.Rule{"Contoso/AgentLinux"}}, No, linux, "windows [0] missing: absent at 2")
}

func TestWhatShouldBeThereAndIsNotIsAGap(t *testing.T) {
	w := newWorld(t)
	w.expect(Question{}, Unknown, "gap /: there is no evidence of that day, nor of any other: sweeps write it")
	w.sweep(-24)
	w.sweep(48)
	w.expect(Question{}, Unknown, "gap /: there is no evidence of that day; the first day with any is 2026-03-11, and the last 2026-03-14")

	w.check(1, "web")
	w.expect(Question{}, Unknown, "gap 11/: no sweep listed its scale sets that day")
	w.must(w.AddInventory(t.Context(), Inventory{Subscription: east, Listed: at(2), Unreadable: "denied"}))
	w.expect(Question{}, Unknown, "gap 11/: its targets could not be listed that day: denied")
	w.sweep(3, "web")
	w.expect(Question{}, Yes)

	w.sweep(4, "web", "brief")
	w.must(w.AddInventory(t.Context(), Inventory{Subscription: east, Listed: at(5), Watched: []string{west}, Unmatched: []fleet.ID{set("brief")}}))
	w.expect(Question{}, Unknown, "gap 11/brief: "+unchecked, "gap 99/: no sweep listed its scale sets that day")
}

func TestADayWithoutAScaleSetProvesNothing(t *testing.T) {
	w := newWorld(t)
	w.sweep(1)
	w.expect(Question{}, Unknown, "gap /: no target was checked that day")
}

func TestSetsWithoutADeclarationAreGapsOnlyForANamedExtension(t *testing.T) {
	w := newWorld(t)
	w.must(w.AddInventory(t.Context(), Inventory{
		Subscription: east, Listed: at(1), Matched: []fleet.ID{set("web")}, Unmatched: []fleet.ID{set("other")}, Excluded: []fleet.ID{set("scratch")},
	}))
	w.check(2, "web")
	if audit := w.expect(Question{}, Yes); !cmp.Equal(audit.Unmatched, []fleet.ID{set("other")}) || !cmp.Equal(audit.Excluded, []fleet.ID{set("scratch")}) {
		t.Errorf("got %v and %v", audit.Unmatched, audit.Excluded)
	}
	w.expect(Question{Extensions: []drift.Rule{"contoso/*"}}, Unknown,
		"gap 11/other: no declaration matched it, so its machines were not checked", "gap 11/scratch: it was excluded, so its machines were not checked")
}

func TestAScopeLeavesOutTheRestAndMustExist(t *testing.T) {
	w := newWorld(t)
	w.must(w.AddInventory(t.Context(), Inventory{Subscription: east, Listed: at(1), Watched: []string{west}, Matched: []fleet.ID{set("web"), set("api")}}))
	w.check(2, "web", vm("0", fleet.Succeeded))
	w.check(2, "unlisted", vm("0", fleet.Failed))
	const web = "web [0] present: succeeded at 2"
	w.expect(Question{Scope: []fleet.ID{set("WEB")}}, Yes, web)
	w.expect(Question{Scope: []fleet.ID{set("web"), set("typo")}}, Unknown, "gap 11/typo: no target was checked there that day", web)
	w.expect(Question{Scope: []fleet.ID{set("api")}}, Unknown, "gap 11/api: "+unchecked)
	w.expect(Question{Scope: []fleet.ID{{Subscription: west}}}, Unknown, "gap 99/: no sweep listed its scale sets that day")
}

func TestADamagedDocumentIsAGap(t *testing.T) {
	const changed = "is corrupt, or was changed after it was written"
	for name, c := range map[string]struct {
		edit   func([]byte) []byte
		resign bool
		want   string
	}{
		"cut short":   {func(b []byte) []byte { return b[:len(b)/2] }, false, changed},
		"improved":    {func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("failed"), []byte("succeeded")) }, false, changed},
		"saved again": {func(b []byte) []byte { return append([]byte("\ufeff"), b...) }, false, changed},
		"no format":   {func([]byte) []byte { return []byte("null") }, true, "is corrupt"},
		"other shape": {func([]byte) []byte { return []byte(`{"format":1,"groups":3}`) }, true, "is corrupt"},
		"newer":       {func([]byte) []byte { return []byte(`{"format":2,"groups":3}`) }, true, "has format 2, and this release knows up to 1; upgrade Holdfast"},
		"copied":      {func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("03-12"), []byte("03-11")) }, true, "belongs to another day or target"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sweep(1, "web")
			w.check(2, "web", vm("0", fleet.Failed))
			key := w.keys(day.sets())[0]
			data, err := os.ReadFile(filepath.Join(w.dir, key))
			w.must(err)
			w.must(os.Remove(filepath.Join(w.dir, key)))
			if data = c.edit(data); c.resign {
				key = path.Dir(key) + "/0-0-" + shortHash(data) + suffix
			}
			w.must(os.WriteFile(filepath.Join(w.dir, key), data, 0o600))
			w.expect(Question{}, Unknown, "gap 11/web: "+c.want)
			w.check(3, "web", vm("0", fleet.Succeeded))
			w.expect(Question{}, Unknown, "gap 11/web: "+c.want, "web [0] present: succeeded at 3")
		})
	}
}

func TestADamagedInventoryIsAGap(t *testing.T) {
	w := newWorld(t)
	w.sweep(1, "web", "brief")
	w.sweep(2, "web")
	w.check(2, "web")
	w.must(os.WriteFile(filepath.Join(w.dir, w.keys(day.inventories())[0]), nil, 0o600))
	w.expect(Question{}, Unknown, "gap /: is corrupt, or was changed after it was written")
}

type refusing struct{ store.Store }

func (refusing) Get(context.Context, string) ([]byte, store.Version, error) {
	return nil, "", os.ErrPermission
}

func TestAStoreThatFailsIsAnErrorAndNoGap(t *testing.T) {
	w := newWorld(t)
	w.check(2, "web")
	if _, err := New(refusing{w.calls}).Audit(t.Context(), Question{Day: day}, at(100)); !errors.Is(err, os.ErrPermission) {
		t.Errorf("got %v", err)
	}
}
