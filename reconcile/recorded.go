package reconcile

import (
	"holdfast/internal/drift"
	"holdfast/internal/state"
)

// IsRecorded reports whether SaveInSync would find nothing to write.
// Like that, it brings the evaluation's own record up to date.
func (e *Evaluation) IsRecorded(result drift.Result, stored *state.Record) bool {
	e.record(&result)
	return e.Record.IsAsStored() || !e.Record.Differs(stored)
}
