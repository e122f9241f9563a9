package sweep_test

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"holdfast/internal/emulator/arm"
	"holdfast/internal/state"
	"holdfast/internal/test/enginetest"
	"holdfast/internal/test/testenv/assert"
)

func TestASweepHoldsFewSamplesAndReadsTheOthersAgain(t *testing.T) {
	t.Parallel()
	const teams, held = 45, 40
	w := enginetest.New(t, arm.Switches{})
	var declared strings.Builder
	for n := range teams {
		group := fmt.Sprint("team", n)
		w.Add(arm.ScaleSet{Group: group, Name: "has", Capacity: 1, Policy: arm.Automatic, Extensions: []arm.Extension{agent}})
		w.Add(arm.ScaleSet{Group: group, Name: "lacks", Capacity: 1, Policy: arm.Automatic})
		declared.WriteString(declaration(group, "{resourceGroups: "+group+"}", "1.2"))
	}
	w.Declare(declared.String())
	w.Sweep()

	verified := func(wave state.WaveTotals) bool { return !wave.Proved.IsZero() }
	for n := range teams {
		status := w.Rollout(fmt.Sprint("team", n))
		record := assert.Must(w.App.Records.Revision(t.Context(), status.Ref()))
		if !slices.ContainsFunc(record.Totals.Waves, verified) {
			t.Errorf("the machine that has the revision of team%d has not verified it: %+v", n, record.Totals)
		}
	}
	readAgain := 0
	for _, call := range w.ARM.Calls() {
		if call.Method == http.MethodGet && path.Base(call.Path) == "has" {
			readAgain++
		}
	}
	assert.Equal(t, "the scale sets that were read again", readAgain, teams-held)
}
