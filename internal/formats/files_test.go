package formats_test

import (
	"os"
	"testing"

	"holdfast/internal/formats"
	"holdfast/internal/state"
	"holdfast/internal/test/testenv/assert"
)

func TestSingleRecordsOpenWhole(t *testing.T) {
	for _, samples := range []string{
		"testdata/format2-files/",       // a CloudConfig that is rolled back
		"testdata/format2-ownership/",   // clusters that know what is theirs
		"testdata/format2-ahead/",       // held edits after a rename: an ExtensionSet's, and a paused CloudConfig's
		"testdata/format2-failing/",     // a machine on which an extension has failed
		"testdata/format2-optional/",    // fields that only rare cases write, such as a rename or an abort
		"testdata/format2-left-pool/",   // a CloudConfig whose pool has left scope
		"testdata/format2-left-secret/", // one that has left a Secret behind, and an AKS pool with labels
	} {
		documents := sampleStore(t, samples)
		records := state.New(documents)
		for _, key := range filesIn(t, samples+"state") {
			_, document, err := readRecord(t.Context(), records, key)
			assert.NoError(t, err)
			assert.NoError(t, records.Save(t.Context(), document))
			written, _, err := documents.Get(t.Context(), key)
			assert.NoError(t, err)
			formats.WantRecordWhole(t, key, assert.Must(os.ReadFile(samples+"state/"+key)), written)
		}
	}
}
