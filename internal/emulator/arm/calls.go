package arm

import (
	"slices"
	"strings"
	"time"

	"holdfast/internal/emulator/identity"
)

// Kind is a class of call.
type Kind string

// The kinds of call. Write covers PUT, PATCH, POST and DELETE.
const (
	List  Kind = "list"
	Get   Kind = "get"
	Poll  Kind = "poll"
	Write Kind = "write"
)

// Call is one HTTP request.
type Call struct {
	Time          time.Time
	Principal     identity.Principal
	Method        string
	Path          string
	Query         string // empty for a poll
	Kind          Kind   // empty where there is no such route
	Action        string // the permission that it needs
	Set           string // the scale set's id, also for a call on a member VM, or a single machine's; empty for a poll
	IfMatch       string
	CorrelationID string
	Body          string // the request's, secrets included
	Status        int    // zero before it has been answered
}

// Match selects calls. Every field that is set must hold; text matches in any letter case.
type Match struct {
	Principal    identity.Principal
	Method       string
	Kind         Kind
	Set          string
	PathContains string
	// Func may run under the Cloud's lock, so it must not call the Cloud.
	Func func(Call) bool
}

func (m Match) holds(c Call) bool {
	return (m.Principal == identity.Principal{} || m.Principal == c.Principal) &&
		(m.Method == "" || strings.EqualFold(m.Method, c.Method)) &&
		(m.Kind == "" || m.Kind == c.Kind) &&
		(m.Set == "" || strings.EqualFold(m.Set, c.Set)) &&
		strings.Contains(strings.ToLower(c.Path), strings.ToLower(m.PathContains)) &&
		(m.Func == nil || m.Func(c))
}

// Calls is a run of calls, oldest first.
type Calls []Call

// Where returns the calls that match.
func (l Calls) Where(m Match) Calls {
	return slices.DeleteFunc(slices.Clone(l), func(c Call) bool { return !m.holds(c) })
}

// Writes returns the writes, refused ones included.
func (l Calls) Writes() Calls { return l.Where(Match{Kind: Write}) }

// Reads returns the gets and lists, without polls.
func (l Calls) Reads() Calls {
	return l.Where(Match{Func: func(c Call) bool { return c.Kind == Get || c.Kind == List }})
}

// Calls returns the log of HTTP requests. What an Actor does is not in it.
func (c *Cloud) Calls() (calls Calls) {
	c.locked(func() { calls = slices.Clone(c.calls) })
	return calls
}

// ResetCalls empties the log.
func (c *Cloud) ResetCalls() { c.locked(func() { c.calls = nil }) }

func (c *Cloud) describe(r *request, status int) Call {
	call := Call{
		Time:          c.now,
		Principal:     r.claims.Principal,
		Method:        r.method,
		Path:          r.path,
		Kind:          r.route.kind,
		Action:        r.route.action,
		IfMatch:       r.header.Get("If-Match"),
		CorrelationID: r.correlationID,
		Body:          string(r.body),
		Status:        status,
	}
	if call.Kind == Poll {
		return call
	}
	call.Query = r.query.Encode()
	switch {
	case r.set != nil:
		call.Set = r.set.id
	case len(r.parts) >= 2 && strings.EqualFold(r.parts[0], "virtualMachineScaleSets"):
		call.Set = r.rootID()
	case len(r.parts) == 1 && r.onVM():
		call.Set = filteredSet(r)
	}
	return call
}

func (c *Cloud) record(r *request, status int) Call {
	call := c.describe(r, status)
	if limit := c.opts.CallLogLimit; limit >= 0 {
		c.calls = append(c.calls, call)
		if limit > 0 && len(c.calls) > limit {
			c.calls = c.calls[1:]
		}
	}
	return call
}
