package state_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"holdfast/internal/fleet"
	"holdfast/internal/formats"
	"holdfast/internal/state"
	"holdfast/internal/state/store"
	"holdfast/internal/test/testenv/assert"
)

var sampleID = fleet.ID{Subscription: "11111111-2222-3333-4444-555555555555", Group: "RG", Name: "web"}

type reader func(context.Context, *state.Records) (state.Document, error)

// kinds gives each kind of record with its key, which is as much a part of the format as its content.
var kinds = map[string]struct {
	key  string
	read reader
}{
	"target": {"targets/" + sampleID.Subscription + "/web-dd6b9a1d52c229befdbb4dded7a42943.json",
		func(ctx context.Context, r *state.Records) (state.Document, error) { return r.Target(ctx, sampleID) }},
	"fleet": {"fleet.json",
		func(ctx context.Context, r *state.Records) (state.Document, error) { return r.Fleet(ctx) }},
	"revision": {"revisions/base_v2-r1.json",
		func(ctx context.Context, r *state.Records) (state.Document, error) {
			return r.Revision(ctx, state.RevisionRef{Name: "Base.v2", ID: "r1"})
		}},
	"pinned": {"pins/d.json",
		func(ctx context.Context, r *state.Records) (state.Document, error) { return r.Applied(ctx, "d") }},
}

func planted(t *testing.T, key string, data []byte) (*state.Records, func() []byte) {
	folder := store.NewFolder(t.TempDir())
	assert.Must(folder.Put(t.Context(), key, data, ""))
	return state.New(folder), func() []byte {
		data, _, err := folder.Get(t.Context(), key)
		return assert.Must(data, err)
	}
}

// The samples stand for records in deployed stores: add samples, and never edit one.
func TestFormat1RecordsKeepOpeningWhole(t *testing.T) {
	for name, kind := range kinds {
		t.Run(name, func(t *testing.T) {
			sample := assert.Must(os.ReadFile(filepath.Join("testdata", "format1", name+".json")))
			records, stored := planted(t, kind.key, sample)
			if err := records.Save(t.Context(), assert.Must(kind.read(t.Context(), records))); err != nil {
				t.Fatal(err)
			}
			formats.WantRecordWhole(t, kind.key, sample, stored())
		})
	}
	if key := state.MemberKey(sampleID); key != "dd6b9a1d52c229be" {
		t.Errorf("the member key is now %s", key)
	}
}

func TestAnUnreadableRecordIsRefusedAndNeverOverwritten(t *testing.T) {
	for data, words := range map[string]string{
		``: "corrupt", `{"format":1,"ser`: "corrupt", `null`: "corrupt", `{}`: "corrupt", `[]`: "corrupt", `{"format":1,"serial":"x"}`: "corrupt",
		`{"format":3}`: "upgrade Holdfast", `{"serial":{},"format":3}`: "upgrade Holdfast",
	} {
		for _, kind := range kinds {
			records, stored := planted(t, kind.key, []byte(data))
			read := func(ctx context.Context) (state.Document, error) { return kind.read(ctx, records) }
			document, err := state.Update(t.Context(), records, read, func(state.Document) bool { return true })
			if !errors.Is(err, state.ErrUnreadable) || !strings.Contains(err.Error(), words) || !strings.Contains(err.Error(), kind.key) {
				t.Errorf("%s in %s: %v", data, kind.key, err)
			}
			if err := records.Save(t.Context(), document); err == nil || string(stored()) != data {
				t.Errorf("%s in %s was overwritten", data, kind.key)
			}
		}
	}
}

func TestOfTwoWritersWhoReadTheSameRecordOneLoses(t *testing.T) {
	records := state.New(store.NewFolder(t.TempDir()))
	for _, exists := range []bool{false, true} {
		first, second := assert.Must(records.Target(t.Context(), sampleID)), assert.Must(records.Target(t.Context(), sampleID))
		if first.Exists() != exists {
			t.Errorf("exists: %t", first.Exists())
		}
		second.Reason = "lost"
		if won, lost := records.Save(t.Context(), first), records.Save(t.Context(), second); won != nil || !errors.Is(lost, store.ErrConflict) {
			t.Fatalf("got %v and %v", won, lost)
		}
	}
	keys := assert.Must(records.TargetKeys(t.Context(), ""))
	if record := assert.Must(records.TargetAt(t.Context(), keys[0])); len(keys) != 1 || record.Reason != "" || record.Serial != 2 || record.Target != sampleID {
		t.Errorf("%q holds %+v", keys, record)
	}
}

func TestConcurrentUpdatesAllLand(t *testing.T) {
	records := state.New(store.NewFolder(t.TempDir()))
	var group sync.WaitGroup
	for i := range 12 {
		group.Go(func() {
			if _, err := state.Update(t.Context(), records, records.Fleet, func(f *state.Fleet) bool {
				f.Pauses = append(f.Pauses, state.Pause{Reason: fmt.Sprint(i)})
				return true
			}); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	assert.Must(state.Update(t.Context(), records, records.Fleet, func(*state.Fleet) bool { return false }))
	if f := assert.Must(records.Fleet(t.Context())); len(f.Pauses) != 12 || f.Serial != 12 {
		t.Errorf("got %+v", f)
	}
}

func TestNamesThatLookAlikeGetTheirOwnRecords(t *testing.T) {
	records := state.New(store.NewFolder(t.TempDir()))
	for _, name := range []string{"a.b", "a_b", "été", "ètè", strings.Repeat("x", 89) + "1", strings.Repeat("x", 89) + "2"} {
		if err := records.Save(t.Context(), state.NewRecord(fleet.ID{Subscription: sampleID.Subscription, Group: "rg", Name: name})); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestARestoredRecordCanStillBeSaved(t *testing.T) {
	records, _ := planted(t, kinds["target"].key, assert.Must(os.ReadFile(filepath.Join("testdata", "format1", "target.json"))))
	record := assert.Must(records.Target(t.Context(), sampleID))
	before := record.Clone()
	record.Item("agent").LastApplied = "other"
	if err := records.Save(t.Context(), record); err != nil || !record.Differs(before) {
		t.Fatalf("the change does not show: %v", err)
	}
	record.Become(before)
	if err := records.Save(t.Context(), record); err != nil || record.Differs(before) {
		t.Errorf("the change stays: %v", err)
	}
}

func TestARecordIsAsStoredOnlyUntilItIsChanged(t *testing.T) {
	records := state.New(store.NewFolder(t.TempDir()))
	record := state.NewRecord(sampleID)
	assert.Equal(t, "before it is saved", record.IsAsStored(), false)
	record.Item("agent").LastApplied = "first"
	if err := records.Save(t.Context(), record); err != nil {
		t.Fatal(err)
	}
	assert.Equal(t, "once it is saved", record.IsAsStored(), true)

	read := assert.Must(records.Target(t.Context(), sampleID)).Clone()
	assert.Equal(t, "as it is read", read.IsAsStored(), true)
	read.Item("agent").LastApplied = "other"
	assert.Equal(t, "after a change", read.IsAsStored(), false)
}

func TestHistoryKeepsOnlyItsLatestEntries(t *testing.T) {
	var record state.Record
	for i := range 200 {
		record.Note(state.Entry{Text: fmt.Sprint(i)})
	}
	if h := record.History; len(h) != 50 || h[49].Text != "199" {
		t.Errorf("got %v", h)
	}
}

func TestAPauseCoversItsTargetUntilItRunsOut(t *testing.T) {
	end := time.Unix(1000, 0)
	f := state.Fleet{Pauses: []state.Pause{{Target: fleet.Target{Set: "base"}}, {Until: end}}}
	if f.Paused(sampleID, nil, end.Add(-1)) == nil || f.Paused(sampleID, nil, end) != nil || f.Paused(sampleID, []string{"BASE"}, end) == nil {
		t.Error("the wrong scale sets are paused")
	}
}

func TestAMachineAndAScaleSetOfOneNameHaveRecordsOfTheirOwn(t *testing.T) {
	group := fleet.ID{Subscription: "11111111-2222-3333-4444-555555555555", Group: "rg"}
	scaleSet, machine := group, group
	scaleSet.Name = "web"
	machine.Name, machine.Type = "web", fleet.MachineType

	records := state.New(store.NewFolder(t.TempDir()))
	for _, id := range []fleet.ID{scaleSet, machine} {
		if err := records.Save(t.Context(), state.NewRecord(id)); err != nil {
			t.Fatalf("saving the record of %s: %v", id, err)
		}
		record, err := records.Target(t.Context(), id)
		if err != nil || record.Target != id {
			t.Errorf("the record of %s names %s: %v", id, record.Target, err)
		}
		if !group.Contains(id) {
			t.Errorf("%s does not contain %s", group, id)
		}
	}
	if scaleSet.Contains(machine) || machine.Contains(scaleSet) {
		t.Error("one is taken for the other")
	}
}

// An earlier release must refuse the records of a rollout, whose gates it would drop, and go on reading the others.
func TestOnlyTheRecordsOfRolloutsAreWrittenInFormat2(t *testing.T) {
	ctx, folder := t.Context(), store.NewFolder(t.TempDir())
	records := state.New(folder)
	ref := state.RevisionRef{Name: "Cluster/prod", ID: "r1"}
	for _, c := range []struct {
		key      string
		document state.Document
		format   int
	}{
		{"revisions/cluster_prod-r1.json", assert.Must(records.Revision(ctx, ref)), 2},
		{"rollouts/cluster_prod-r1/census-s.json", assert.Must(records.CountRecord(ctx, ref, "s")), 2},
		{"rollouts/cluster_prod-r1/lane-3.json", assert.Must(records.Lane(ctx, ref, 3)), 2},
		{"rollouts/cluster_prod-r1/outcomes-4.json", assert.Must(records.Shard(ctx, ref, 4)), 2},
		{"rollouts/cluster_prod-r1/description.json", assert.Must(records.Description(ctx, ref)), 2},
		{"lineages/base-cae66217.json", assert.Must(records.Lineage(ctx, "Base")), 2},
		{"stops/c.json", assert.Must(records.ContentStops(ctx, "c")), 2},
		{"rollbacks.json", assert.Must(records.Rollbacks(ctx)), 2},
		{"fleet.json", assert.Must(records.Fleet(ctx)), 1},
		{"pins/d.json", assert.Must(records.Applied(ctx, "d")), 1},
		{"coverage/s.json", assert.Must(records.Coverage(ctx, "s")), 1},
		{kinds["target"].key, state.NewRecord(sampleID), 1},
	} {
		assert.NoError(t, records.Save(ctx, c.document))
		data, _, err := folder.Get(ctx, c.key)
		if want := fmt.Sprintf(`{"format":%d,`, c.format); err != nil || !strings.HasPrefix(string(data), want) {
			t.Errorf("%s holds %s: %v", c.key, data, err)
		}
	}
}

func TestAFormat1RevisionHasItsPlacesTakenFromItsOutcomes(t *testing.T) {
	const sample = `{"format":1,"serial":3,"extensionSet":"Base.v2","revision":"r1","forgiven":["failed"],"members":{
		"proven":{"standing":"proven","at":"2026-01-02T03:04:05Z"},
		"failed":{"wave":1,"standing":"failed","at":"2026-01-02T03:04:06Z"},
		"admitted":{"wave":2,"standing":"admitted","at":"2026-01-02T03:04:07Z"},
		"skipped":{"wave":3,"standing":"skipped","at":"2026-01-02T03:04:08Z"}}}`
	key := kinds["revision"].key
	records, stored := planted(t, key, []byte(sample))
	for _, when := range []string{"as it was stored", "once it has been saved"} {
		record := assert.Must(records.Revision(t.Context(), state.RevisionRef{Name: "Base.v2", ID: "r1"}))
		got := fmt.Sprint(record.Updating, len(record.Members), record.Begun, record.Admitted, record.Overridden)
		assert.Equal(t, when, got, "map[admitted:2] 3 [0 1 2] true [failed]")
		assert.NoError(t, records.Save(t.Context(), record))
		formats.WantRecordWhole(t, key, []byte(sample), stored())
	}
}
