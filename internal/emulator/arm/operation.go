package arm

import (
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
)

// keptOperations bounds how many ended operations can still be polled.
const keptOperations = 50_000

// lane is a resource that takes one operation at a time.
type lane struct {
	op     *operation
	failed bool // its last operation did
	bucket bucket
}

type operation struct {
	id             string
	status         string
	err            *Error
	started, ended time.Time
	result         *extensionBody // what an Arc operation ends with
	work
}

// work is what an operation needs only until it ends.
type work struct {
	origin
	set       *scaleSet
	lane      *lane  // nil if it runs beside others
	phase     string // the set's state meanwhile, if not Updating
	extension string // the extension that it writes, of a set or a single machine
	removes   bool   // that extension
	fault     *Fault

	timer     *timer
	instances []*instance     // it waits for these, and fails if they do
	rolling   *rollingUpgrade // that it started
	cleanUp   func()
	then      func() // tells the deployment that started it
}

// admit refuses a write that is throttled, or that cannot overlap the one in progress.
func (c *Cloud) admit(r *request, l *lane) *Error {
	if err := c.charge(r, &l.bucket); err != nil {
		return err
	}
	return c.checkOverlap(r, l)
}

func (c *Cloud) checkOverlap(r *request, l *lane) *Error {
	switch {
	case r.set.state() == Deleting || value(r.set.single).state == Deleting:
		return markedForDeletion(r.set.name)
	case l.op != nil && !c.opts.Switches.OverlapPreempts:
		return concurrentRequest()
	}
	return nil
}

// begin starts the operation of a write that has passed every check.
func (c *Cloud) begin(r *request, l *lane) *operation {
	s := r.set
	op := &operation{id: uuid.NewString(), status: inProgress, started: c.now,
		work: work{origin: r.origin(), set: s, lane: l, fault: r.fault}}
	if l != nil {
		if l.op != nil {
			c.end(l.op, Canceled, preempted())
		}
		l.op, s.rendered = op, nil
	}
	op.timer = c.in(c.opts.OperationDuration, func() { c.progress(s) })
	c.operations[op.id], r.op = op, op
	s.waiting = append(s.waiting, op)
	return op
}

// progress moves on whatever was waiting for the set's instances or the clock.
func (c *Cloud) progress(s *scaleSet) {
	c.progressRolling(s)
	for _, op := range slices.Clone(s.waiting) {
		switch {
		case op.status != inProgress || op.timer.pending() || slices.ContainsFunc(op.instances, (*instance).busy):
		case op.rolling.running() && c.opts.Switches.OperationAwaitsRollingUpgrade:
		case op.removes && slices.Contains(s.holds, strings.ToLower(op.extension)):
			op.leaveLane(false)
		default:
			status, err := c.verdict(op)
			c.end(op, status, err)
		}
	}
}

func (c *Cloud) verdict(op *operation) (string, *Error) {
	if status, err := op.fault.verdict(); err != nil {
		return status, err
	}
	only := ""
	if op.set.single != nil && c.opts.Switches.OthersFailureSparesWrite {
		only = op.extension
	}
	for _, i := range op.instances {
		if err := i.failureOf(only); err != nil {
			return Failed, err
		}
	}
	switch u := op.rolling; {
	case u == nil:
	case u.err != nil && (len(u.done) == 0 || c.opts.Switches.OperationAwaitsRollingUpgrade):
		return Failed, u.err
	case u.code == rollingCancelled && c.opts.Switches.OperationAwaitsRollingUpgrade:
		return Canceled, preempted()
	}
	return Succeeded, nil
}

func (op *operation) leaveLane(failed bool) {
	if op.lane == nil {
		return
	}
	op.lane.op, op.lane.failed = nil, failed
	if op.lane == &op.set.lane {
		op.set.failedExtension = ""
		if failed {
			op.set.failedExtension = op.extension
		}
	}
	op.lane, op.set.rendered = nil, nil
}

func (c *Cloud) end(op *operation, status string, err *Error) {
	op.leaveLane(status == Failed)
	op.set.waiting = slices.DeleteFunc(op.set.waiting, func(other *operation) bool { return other == op })
	c.conclude(op, status, err)
}

// conclude ends any operation, and raises its event.
func (c *Cloud) conclude(op *operation, status string, err *Error) {
	op.status, op.err, op.ended = status, err, c.now
	c.stop(op.timer)
	if op.cleanUp != nil {
		op.cleanUp()
	}
	c.raise(op.origin, status)
	if op.then != nil {
		op.then()
	}
	op.work = work{}
	c.ended = append(c.ended, op.id)
	if len(c.ended) > keptOperations {
		delete(c.operations, c.ended[0])
		c.ended = c.ended[1:]
	}
}

// commit stores a model for op, unless a fault says otherwise. It ends op
// there and then where Azure may do so in its first response.
func (c *Cloud) commit(r *request, op *operation, m *model, newEtag bool) {
	s, earlier := r.set, r.set.rolling
	if r.takesEffect() {
		if newEtag {
			s.etag++
		}
		op.instances = c.store(s, m)
		if s.rolling != earlier {
			op.rolling = s.rolling
		}
	}
	if _, err := op.fault.verdict(); err == nil && c.opts.Switches.ManualAnswersSucceeded &&
		m.policy() == Manual && len(op.instances) == 0 && !op.removes {
		c.end(op, Succeeded, nil)
	}
}

func (op *operation) signature(purpose string) string {
	sum := sha256.Sum256([]byte(purpose + op.id))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// url is as long and as opaque as the signed ones that Azure returns.
func (op *operation) url(r *request, arcCollection string) string {
	query := url.Values{
		"api-version": {r.query.Get("api-version")},
		"t":           {strconv.FormatInt(op.started.UnixMilli(), 10)},
		"c":           {strings.Repeat(op.signature("c"), 56)},
		"s":           {strings.Repeat(op.signature("s"), 8)},
		"h":           {op.signature("h")},
	}
	if r.at.is(deploymentType) {
		return r.base + r.at.id + "/operationStatuses/" + op.id + "?" + query.Encode()
	}
	location := DefaultLocation
	if r.set != nil {
		location = r.set.model.Location
	}
	collection := "operations"
	if r.onArc() {
		collection = arcCollection
	}
	return r.base + "/subscriptions/" + r.subscription + "/providers/" + r.at.namespace() + "/locations/" +
		url.PathEscape(location) + "/" + collection + "/" + op.id + "?" + query.Encode()
}

// started is the first response of an operation.
func (c *Cloud) started(r *request, op *operation, status int, body []byte) (response, *Error) {
	header := http.Header{"Azure-Asyncoperation": {op.url(r, "operationstatus")}}
	if status == http.StatusAccepted {
		header.Set("Location", op.url(r, "operationresults")+"&monitor=true")
	}
	setRetryAfter(header, c.opts.RetryAfter)
	return response{status, header, body}, nil
}

func (c *Cloud) accepted(r *request, op *operation) (response, *Error) {
	return c.started(r, op, http.StatusAccepted, nil)
}

type operationBody struct {
	StartTime string `json:"startTime"`
	EndTime   string `json:"endTime,omitempty"`
	Status    string `json:"status"`
	Error     *Error `json:"error,omitempty"`
	Name      string `json:"name"`

	Properties *extensionBody `json:"properties,omitempty"`
}

func (c *Cloud) poll(r *request) (response, *Error) {
	op := c.operations[strings.ToLower(r.last())]
	if op == nil {
		return response{}, c.notFound(r.path)
	}
	if r.query.Get("h") != op.signature("h") || !strings.HasPrefix(r.query.Get("c"), op.signature("c")) {
		return response{}, badRequest("The operation's URL has lost its signature.")
	}
	answer := response{status: http.StatusOK, header: http.Header{}}
	body := operationBody{
		StartTime:  stamp(op.started),
		Status:     op.status,
		Error:      op.err,
		Name:       op.id,
		Properties: op.result,
	}
	if op.status == inProgress {
		setRetryAfter(answer.header, c.opts.RetryAfter)
	} else {
		body.EndTime = stamp(op.ended)
	}
	switch {
	case r.query.Get("monitor") != "true":
		answer.body = encode(body)
	case op.status == inProgress:
		answer.status = http.StatusAccepted
	case op.err != nil:
		return response{}, refusal(http.StatusConflict, op.err.Code, "%s", op.err.Message)
	case op.result != nil:
		answer.body = encode(op.result)
	}
	return answer, nil
}
