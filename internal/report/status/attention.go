package status

import (
	"slices"
	"time"

	"holdfast/internal/drift"
)

// pendingTooLong is how long work may go on before a person should look at it, where its record names no time.
const pendingTooLong = time.Hour

// rolloutNeedsAPerson are the codes of a target whose rollout does not go on by itself.
var rolloutNeedsAPerson = []drift.Code{
	drift.AwaitingApproval,
	drift.RolloutBlocked,
	drift.RevisionStopped,
	drift.RolledBack,
}

// NeedsAttention reports whether the target is in the trouble that alerts tell of, or
// its rollout waits for a person. Work that is under way counts once it has lasted too long.
func (t Target) NeedsAttention(now time.Time) bool {
	if slices.ContainsFunc(t.Conditions, func(c drift.Condition) bool {
		return slices.Contains(rolloutNeedsAPerson, c.Code)
	}) {
		return true
	}
	trouble := t.Summary().Trouble().Status
	switch {
	case trouble != drift.Pending:
		return !trouble.AsDeclared()
	case t.Record.Trouble != nil:
		return !now.Before(t.Record.Trouble.Due)
	}
	return now.Sub(t.Since) > pendingTooLong && now.Sub(t.Record.LastWrite) > pendingTooLong
}
