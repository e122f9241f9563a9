package arm

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"
)

// genericRoute picks a route for a path that Compute's own table lacks.
func (r *request) genericRoute() route {
	a := r.at
	if found, defined := addedRoutes[strings.ToLower(r.method)+" "+a.pattern]; defined {
		return found
	}
	if r.method == http.MethodGet && a.pattern == strings.ToLower(a.namespace())+"/locations/*/operations/*" {
		return route{Poll, a.kind + "/read", nothing, (*Cloud).poll}
	}
	if strings.EqualFold(a.namespace(), "Microsoft.Compute") && resourceTypes[strings.ToLower(a.kind)] == nil {
		return route{}
	}
	kind := typeOf(a).name
	switch {
	case r.method == http.MethodGet && a.name == "":
		return route{List, kind + "/read", nothing, (*Cloud).listResources}
	case r.method == http.MethodGet:
		return route{Get, kind + "/read", nothing, (*Cloud).getResource}
	case a.name == "" || a.parent == "":
	case r.method == http.MethodPut || r.method == http.MethodPatch:
		return route{Write, kind + "/write", nothing, (*Cloud).putResource}
	case r.method == http.MethodDelete:
		return route{Write, kind + "/delete", nothing, (*Cloud).deleteResource}
	}
	return route{}
}

// checkParent refuses a request for something whose group or parent is missing.
func (c *Cloud) checkParent(r *request) *Error {
	switch a := r.at; {
	case a.group != "" && !a.is(groupType) && c.resource(r.scope()) == nil:
		return groupNotFound(a.group)
	case a.nested && !c.exists(a.parent):
		return parentNotFound(a.parent[strings.LastIndex(a.parent, "/")+1:])
	}
	return nil
}

func (c *Cloud) getResource(r *request) (response, *Error) {
	if err := c.checkParent(r); err != nil {
		return response{}, err
	}
	if res := c.resource(r.at.id); res != nil {
		return ok(c.body(r, res))
	}
	if child := c.inline(r.at); child != nil {
		return ok(c.body(r,
			&resource{
				address: r.at,
				rules:   typeOf(r.at),
				doc:     child,
				state:   Succeeded,
				etag:    c.resource(r.at.parent).etag,
			}))
	}
	if r.at.is(groupType) {
		return response{}, groupNotFound(r.group)
	}
	return response{}, c.notFound(r.path)
}

func (c *Cloud) listResources(r *request) (response, *Error) {
	err := c.checkParent(r)
	var found []*resource
	switch rules := typeOf(r.at); {
	case err != nil:
	case rules.list != nil:
		found, err = rules.list(c, r)
	case r.group == "" && !r.at.nested:
		for _, res := range c.resourcesOf(r.at.kind) {
			if within(res.id, r.scope()) {
				found = append(found, res)
			}
		}
	default:
		found = c.childrenOf(r.at.parent, r.at.kind)
	}
	if err != nil {
		return response{}, err
	}
	return page(r, c.opts.PageSize, found, func(res *resource) int { return res.serial },
		func(b []byte, res *resource) []byte {
			return append(b, encode(c.body(r, res))...)
		})
}

func (c *Cloud) admitResource(r *request, old *resource) *Error {
	want := r.header.Get("If-Match")
	switch {
	case old == nil && r.method == http.MethodPatch:
		return c.notFound(r.path)
	case want != "" && (old == nil || want != "*" && want != old.etag):
		return preconditionFailed("The etag in the if-match header is not the resource's.")
	case old == nil:
	case r.header.Get("If-None-Match") == "*":
		return alreadyExists()
	case old.state == Deleting:
		return markedForDeletion(old.name)
	case old.op != nil && !c.opts.Switches.OverlapPreempts:
		return concurrentRequest()
	}
	return nil
}

// readResource returns the document after a write: PUT replaces, and PATCH merges.
func (c *Cloud) readResource(r *request, old *resource) (object, *Error) {
	doc, err := readDocument(r.body)
	if err != nil {
		return nil, err
	}
	if r.method == http.MethodPatch {
		sent := doc
		doc = clone(old.doc)
		c.dropUnlistedIdentities(r, doc, sent)
		merge(doc, sent)
		dropIdentities(doc, sent)
	}
	if validate := typeOf(r.at).validate; validate != nil {
		return doc, validate(c, r, old, doc)
	}
	return doc, nil
}

func (c *Cloud) putResource(r *request) (response, *Error) {
	old := c.resource(r.at.id)
	if old == nil && r.at.is(vmType) && r.instance != nil && r.method == http.MethodPatch {
		return c.patchMember(r)
	}
	if err := cmp.Or(c.checkParent(r), c.admitResource(r, old)); err != nil {
		return response{}, err
	}
	doc, err := c.readResource(r, old)
	if err != nil {
		return response{}, err
	}
	status, state := http.StatusOK, Updating
	r.creates = old == nil
	if r.creates {
		status, state = http.StatusCreated, Creating
	}
	if !r.takesEffect() {
		shown := &resource{address: r.at, rules: typeOf(r.at), doc: doc, state: state}
		op := c.operate(r, c.opts.OperationDuration, func() *Error { return nil })
		return c.started(r, op, status, encode(c.body(r, shown)))
	}
	res := c.keep(r.at, doc)
	res.state = state
	if res.rules.stored != nil {
		res.rules.stored(c, res)
	}
	op := c.operateOn(r, res, func() (err *Error) {
		if res.rules.finish != nil {
			err = res.rules.finish(c, res)
		}
		return err
	})
	if res.rules.immediate {
		if op.err != nil {
			op.err.Status = cmp.Or(op.err.Status, http.StatusInternalServerError)
			return response{}, op.err
		}
		return response{status: status, body: encode(c.body(r, res))}, nil
	}
	return c.started(r, op, status, encode(c.body(r, res)))
}

func (c *Cloud) deleteResource(r *request) (response, *Error) {
	res := c.resource(r.at.id)
	switch {
	case res == nil:
		return noContent()
	case res.state == Deleting:
		return c.accepted(r, res.op)
	case !r.takesEffect():
		return c.accepted(r, c.operate(r, c.opts.OperationDuration, func() *Error { return nil }))
	}
	op := c.operateOn(r, res, func() *Error {
		res.op = nil
		c.discard(res.id)
		return nil
	})
	if op.status != inProgress {
		return response{status: http.StatusOK}, nil
	}
	res.state = Deleting
	return c.accepted(r, op)
}

// operateOn is operate for a resource, whose state then follows the operation's.
func (c *Cloud) operateOn(r *request, res *resource, finish func() *Error) *operation {
	if res.op != nil {
		state := res.state
		c.conclude(res.op, Canceled, preempted())
		res.state = state
	}
	op := c.operate(r, c.opts.OperationDuration, finish)
	res.op, op.cleanUp = op, func() { res.op, res.state = nil, op.status }
	if res.rules.immediate && (r.method != http.MethodDelete || !res.is(groupType)) {
		op.timer.fire()
	}
	return op
}

// operate starts a request's operation, which ends after d as finish and the
// request's fault say, and raises its event. Answer with started or accepted.
func (c *Cloud) operate(r *request, d time.Duration, finish func() *Error) *operation {
	op := &operation{id: uuid.NewString(), status: inProgress, started: c.now, work: work{origin: r.origin()}}
	c.operations[op.id], r.op = op, op
	fault := r.fault
	op.timer = c.in(d, func() {
		status, err := fault.verdict()
		if failure := finish(); failure != nil {
			status, err = Failed, failure
		}
		c.conclude(op, status, err)
	})
	return op
}
