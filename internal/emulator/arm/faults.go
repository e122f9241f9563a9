package arm

import (
	"cmp"
	"net/http"
	"time"

	"holdfast/internal/emulator/identity"
)

// Always is a count without end.
const Always = -1

// Effect is what a Fault does to a request.
type Effect int

// The effects. Answer and DropConnection apply to any call, the others only to writes.
const (
	// Answer gives the fault's status and error, and does nothing else.
	Answer Effect = iota
	// StoreThenFail stores the write, and ends its operation Failed.
	StoreThenFail
	// StoreThenCancel stores the write, and ends its operation Canceled.
	StoreThenCancel
	// FailWithoutStoring accepts the write, stores nothing, and ends its operation Failed.
	FailWithoutStoring
	// Ignore accepts the write, stores nothing, and ends its operation Succeeded.
	Ignore
	// DropConnection lets the request take effect, and closes the connection without an answer.
	DropConnection
)

// Fault spoils the requests that match. An Actor's requests match only where
// Match names its principal. A request that is then refused still uses up a turn.
type Fault struct {
	Match Match
	// Skip lets that many matching requests through first.
	Skip int
	// Times is how many requests to spoil: one if zero, or Always.
	Times  int
	Effect Effect
	// Status, for Answer, is 500 unless set, or with a Body 200.
	Status int
	// Code, Message and Target are those of the answer, or of the operation's error.
	Code, Message string
	Target        string
	RetryAfter    time.Duration
	// Body, for Answer, is sent as it is in place of the error, as a proxy or a list that lags would answer.
	Body string
	// Limit, for Answer, makes it Compute's 429 for the limit of that name, such as GetVMScaleSetSubscriptionMaximum.
	Limit string
}

// Inject adds a fault. Where several match, the earliest applies.
func (c *Cloud) Inject(f Fault) (remove func()) {
	f.Times = cmp.Or(f.Times, 1)
	return register(c, &c.faults, f)
}

func (c *Cloud) takeFault(r *request) *Fault {
	if len(c.faults) == 0 {
		return nil
	}
	call := c.describe(r, 0)
	for _, f := range c.faults {
		switch {
		case f.Times == 0 || r.byActor && f.Match.Principal == identity.Principal{}:
		case call.Kind != Write && f.Effect != Answer && f.Effect != DropConnection:
		case !f.Match.holds(call):
		case f.Skip > 0:
			f.Skip--
		default:
			f.Times = max(f.Times-1, Always)
			return f
		}
	}
	return nil
}

func (f *Fault) answer(c *Cloud) *Error {
	if f.Limit != "" {
		return c.throttled(f.Limit, 0, cmp.Or(f.RetryAfter, time.Second))
	}
	err := f.failure("InternalServerError")
	err.Status = cmp.Or(f.Status, http.StatusInternalServerError)
	err.RetryAfter = f.RetryAfter
	return err
}

func (f *Fault) failure(code string) *Error {
	message := cmp.Or(f.Message, "The local Azure was told to fail this request.")
	return &Error{Code: cmp.Or(f.Code, code), Message: message, Target: f.Target}
}

// verdict is how the fault, which may be nil, ends an operation.
func (f *Fault) verdict() (status string, err *Error) {
	switch {
	case f == nil:
	case f.Effect == StoreThenFail || f.Effect == FailWithoutStoring:
		return Failed, f.failure("InternalExecutionError")
	case f.Effect == StoreThenCancel:
		return Canceled, f.failure("OperationPreempted")
	}
	return Succeeded, nil
}

// Verdict is a hook's decision.
type Verdict int

// The verdicts. Drop closes the connection: in a Before hook the request then
// has no effect and is not logged, and in an After hook it has had its effect.
const (
	Proceed Verdict = iota
	Drop
)

type hook struct {
	match Match
	run   func(Call) Verdict
}

// Before runs f ahead of each HTTP request that matches. It runs outside the
// lock, so it may block, and may call the Cloud.
func (c *Cloud) Before(m Match, f func(Call) Verdict) (remove func()) {
	return register(c, &c.before, hook{m, f})
}

// After is like Before, but f runs once the request has taken effect, ahead of its answer.
func (c *Cloud) After(m Match, f func(Call) Verdict) (remove func()) {
	return register(c, &c.after, hook{m, f})
}

func matching(hooks list[hook], call Call) (found []hook) {
	for _, h := range hooks {
		if h.match.holds(call) {
			found = append(found, *h)
		}
	}
	return found
}

func runHooks(hooks []hook, call Call) Verdict {
	for _, h := range hooks {
		if h.run(call) == Drop {
			return Drop
		}
	}
	return Proceed
}
