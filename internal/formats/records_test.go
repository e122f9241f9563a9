package formats_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"holdfast/internal/formats"
	"holdfast/internal/state"
	"holdfast/internal/test/testenv/assert"
	"holdfast/reconcile/rollout"
)

func TestRecordsOpenWhole(t *testing.T) {
	eachSampleSet(t, openRecords)
	t.Run(path.Base(withRollouts), func(t *testing.T) { openRecords(t, withRollouts) })
	for _, samples := range assert.Must(filepath.Glob(leftUnderWay + "*")) {
		if path.Base(samples) != "mid-listing" { // its listing starts afresh
			t.Run(path.Base(samples), func(t *testing.T) { openRecords(t, samples+"/") })
		}
	}
}

func TestStoredRolloutsStandAsTheyDid(t *testing.T) {
	records := state.New(sampleStore(t, withRollouts))
	var lines []string
	for _, status := range assert.Must(rollout.List(t.Context(), records, time.Date(2027, 3, 1, 13, 0, 0, 0, time.UTC))) {
		action := status.Actions[len(status.Actions)-1]
		lines = append(lines, fmt.Sprintf("%s is %s, after %s by %s: %s", status.Name, status.Status, action.Action, action.By, status.Changes))
	}
	assert.Equal(t, "the rollouts", strings.Join(lines, "\n"), strings.Join([]string{
		"ExtensionSet/agent is rolled-back, after undo by onFailure: rollback: [agent 1.30 → 1.31 add added 1.0]",
		"ExtensionSet/login is progressing, after promote by ada: [login 1.0]",
		"ExtensionSet/tools is stopped, after abort by ada: [tool 1.0]",
	}, "\n"))
}

func openRecords(t *testing.T, samples string) {
	ctx, documents := t.Context(), sampleStore(t, samples)
	records := state.New(documents)
	seen := map[string]bool{}
	for _, key := range filesIn(t, samples+"state") {
		kind, document, err := readRecord(ctx, records, key)
		assert.NoError(t, err)
		if document == nil {
			continue
		}
		seen[kind] = true
		assert.NoError(t, records.Save(ctx, document))
		written, _, err := documents.Get(ctx, key)
		assert.NoError(t, err)
		sample := assert.Must(os.ReadFile(samples + "state/" + key))
		if string(written) == string(sample) {
			t.Errorf("%s was saved under another key", key)
		}
		formats.WantRecordWhole(t, key, sample, written)
	}
	kinds := []string{"targets", "coverage", "pins", "revisions"}
	if samples == withRollouts {
		kinds = append(kinds, "census", "lane", "outcomes", "description", "lineages", "stops", "rollbacks")
	}
	for _, kind := range kinds {
		if !seen[kind] {
			t.Errorf("there is no sample of %s", kind)
		}
	}
}

func filesIn(t *testing.T, folder string) (names []string) {
	assert.NoError(t, fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

// readRecord returns no document for a key that another test reads.
func readRecord(ctx context.Context, records *state.Records, key string) (kind string, document state.Document, err error) {
	key = strings.TrimSuffix(key, ".json")
	kind, _, _ = strings.Cut(key, "/")
	name := path.Base(key)
	switch kind {
	case "targets":
		document, err = records.TargetAt(ctx, key+".json")
	case "fleet":
		document, err = records.Fleet(ctx)
	case "coverage":
		document, err = records.Coverage(ctx, name)
	case "pins":
		document, err = records.Applied(ctx, name)
	case "revisions":
		document, err = records.Revision(ctx, refOf(name))
	case "lineages":
		document, err = records.Lineage(ctx, refOf(name).Name)
	case "stops":
		document, err = records.ContentStops(ctx, name)
	case "domains":
		document, err = records.Domain(ctx, sampleDomain)
	case "rollbacks":
		document, err = records.Rollbacks(ctx)
	case "notifications":
		document, err = records.Notifications(ctx)
	case "last-sweep":
		document, err = records.LastSweep(ctx)
	case "rollouts":
		return readOfRevision(ctx, records, refOf(path.Base(path.Dir(key))), name)
	}
	return kind, document, err
}

func readOfRevision(ctx context.Context, records *state.Records, ref state.RevisionRef, name string) (kind string, document state.Document, err error) {
	kind, which, _ := strings.Cut(name, "-")
	switch kind {
	case "description":
		document, err = records.Description(ctx, ref)
	case "census":
		document, err = records.CountRecord(ctx, ref, which)
	case "lane":
		document, err = records.Lane(ctx, ref, assert.Must(strconv.Atoi(which)))
	case "ahead":
		index, of, _ := strings.Cut(which, "-of-")
		document, err = records.Ahead(ctx, ref, assert.Must(strconv.Atoi(index)), assert.Must(strconv.Atoi(of)))
	case "outcomes":
		document, err = records.Shard(ctx, ref, assert.Must(strconv.Atoi(which)))
	}
	return kind, document, err
}

func refOf(stem string) state.RevisionRef {
	at := strings.LastIndex(stem, "-")
	return state.RevisionRef{Name: stem[:at], ID: stem[at+1:]}
}
