package kind

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/rollout"
)

// Step is one write, or one batch of them. Its functions run only once the loop has chosen it.
type Step struct {
	// What says it in words, such as "create pool web".
	What string
	// Fingerprint is equal for two steps that do the same. A step that is
	// offered again straight after it was taken has had no effect.
	Fingerprint string
	// Fixes names the changes that it works on.
	Fixes []string
	// Changes, if set, are those that it makes, for the history.
	// Instances then says on which, unless it writes the model.
	Changes   []drift.Change
	Instances string
	// Prepare reads secrets and builds the calls, before anything is recorded.
	Prepare func(context.Context) ([]Call, error)

	// Touches are the scale sets and groups that it writes to, for pauses and HOLDFAST_SUBSCRIPTIONS.
	// The earlier names of its declaration are among them, for their pauses.
	Touches []fleet.ID
	// Sets are the ExtensionSets that ask for what it writes, for pauses.
	Sets []string
	// Places are those that it needs in the rollouts of new revisions. A repair needs none.
	Places []rollout.Place
	// Windows are the policies whose maintenance windows it keeps to.
	Windows []spec.Rollout
	// Budget is set if it draws on a write limit that the target's other writers share.
	Budget *Budget

	// State, if set, is recorded with the intent, and taken back if Azure clearly refuses the first call.
	State json.RawMessage
	// Intend, if set, adds to the record's intent and TargetState in the same way.
	Intend func(record *state.Record, now time.Time)
	// Spends, if set, picks the releases that the step uses up. Otherwise it uses up all.
	Spends func(hold string) bool
	// Accepted, if set, notes that Azure has taken so many of the calls, at least one.
	Accepted func(ctx context.Context, record *state.Record, calls int)
	// Refused, if set, may answer a clear refusal of the first call. If it returns nil, the loop backs off.
	Refused func(context.Context, Refusal) *Response
}

// Budget is Holdfast's share of a target's write limit: so many tokens, and one more after each Refill.
type Budget struct {
	Tokens int
	Refill time.Duration
	// Waiting words the wait for a token.
	Waiting string
}

// Call starts one write, and never repeats or awaits it. Its receipt has no
// operation if the write is done. Its error wraps an *azure.Error.
type Call func(context.Context) (azure.Receipt, error)

// Refusal is a write that Azure has not taken.
type Refusal struct {
	Err *azure.Error
	// Condition words it as the loop would, with secrets redacted.
	Condition func() drift.Condition
	// Record is as it was before the step, and Conditions are those of the pass so far.
	Record     *state.Record
	Conditions drift.Conditions
	Now        time.Time
}

// Response is a kind's own answer to a refusal. The loop goes on with other steps, unless BackOff is set.
type Response struct {
	Conditions drift.Conditions
	// BackOff keeps Holdfast from the whole target until the first condition's time, or for an hour.
	BackOff bool
	// EndBackoff drops an earlier back-off, because the change has been set aside instead.
	EndBackoff bool
	// State and TargetState, if set, replace the record's.
	State       json.RawMessage
	TargetState *state.TargetState
	// Failed gives, by rollout.Place.Key, why a revision has failed here.
	Failed map[string]string
}

// RetryRefused is how long a write that Azure has refused is set aside, while the others go on.
const RetryRefused = 10 * time.Minute

// SetAside is the response of a kind that has noted the refusal in its state, and has other steps to go on with.
func (r Refusal) SetAside(noted json.RawMessage) *Response {
	condition := r.Condition()
	condition.Status = drift.Pending
	condition.RetryAt = r.Now
	return &Response{State: noted, Conditions: drift.Conditions{condition}}
}

// Lasts reports whether a refusal may need a person. Azure answers Conflict for quotas, sizes and locks too.
func Lasts(refusal *azure.Error) bool {
	if refusal.Kind == azure.Throttled {
		return false
	}
	if refusal.Kind == azure.Invalid || refusal.Kind == azure.Denied {
		return true
	}
	code := refusal.Code
	return code == "OperationNotAllowed" || code == "ScopeLocked" || strings.Contains(code, "Quota") ||
		strings.HasPrefix(code, "Sku")
}
