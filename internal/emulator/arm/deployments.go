package arm

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

const (
	deploymentType = "Microsoft.Resources/deployments"
	running        = "Running"
)

func init() {
	defineType(resourceType{name: deploymentType, immediate: true, render: renderDeployment})
	defineRoute("PUT "+deploymentType+"/*", route{Write, deploymentType + "/write", nothing, (*Cloud).deploy})
	defineRoute("POST "+deploymentType+"/*/cancel", route{
		Write,
		deploymentType + "/cancel/action",
		nothing,
		(*Cloud).cancelDeployment,
	})
	defineRoute("GET "+deploymentType+"/*/operations", route{
		List,
		deploymentType + "/operations/read",
		nothing,
		(*Cloud).listTasks,
	})
	defineRoute("GET "+deploymentType+"/*/operationStatuses/*", route{
		Poll,
		deploymentType + "/operationstatuses/read",
		nothing,
		(*Cloud).poll,
	})
}

// deployment puts a template's resources, each once those that it depends on
// have succeeded. Its resource's document is the history that Azure keeps.
type deployment struct {
	res       *resource
	op        *operation
	caller    *request
	evaluator evaluator
	tasks     []*task
	cancelled bool
}

func (c *Cloud) deploy(r *request) (response, *Error) {
	if err := c.checkParent(r); err != nil {
		return response{}, err
	}
	old := c.resource(r.at.id)
	if old != nil && old.op != nil {
		return response{}, refusal(http.StatusConflict, "DeploymentActive",
			"Unable to edit or replace deployment '%s': a previous deployment is still active.",
			old.name)
	}
	d, history, err := c.readDeployment(r)
	if err != nil {
		return response{}, err
	}
	status := http.StatusOK
	r.creates = old == nil
	if r.creates {
		status = http.StatusCreated
	}
	if !r.takesEffect() {
		d.tasks = nil
	}
	d.res, d.op = c.keep(r.at, history), c.operate(r, 0, nil)
	c.stop(d.op.timer) // it ends with its last task
	d.res.state, d.res.op, d.res.private = running, d.op, d
	d.op.cleanUp = func() { d.res.op, d.res.state = nil, d.op.status }
	c.in(0, func() { c.advanceDeployment(d) })
	return c.started(r, d.op, status, encode(c.body(r, d.res)))
}

func (c *Cloud) readDeployment(r *request) (d *deployment, history object, refused *Error) {
	var body deploymentBody
	if err := cmp.Or(decode(r.body, &body), decode(r.body, &history)); err != nil {
		return nil, nil, unreadable(err)
	}
	if r.group == "" || len(r.at.name) > 64 || !strings.EqualFold(body.Properties.Mode, "Incremental") {
		return nil, nil, badRequest(
			"The local Azure takes only incremental deployments to a resource group, with a name of at most 64 characters.")
	}
	values, shown, err := body.bind()
	if err != nil {
		return nil, nil, invalidTemplate(err)
	}
	d = &deployment{caller: r, evaluator: evaluator{group: r.scope(), parameters: values}}
	if d.tasks, err = readTasks(d.evaluator, body.Properties.Template.Resources); err != nil {
		return nil, nil, invalidTemplate(err)
	}
	d.evaluator.reference = func(id string) (object, error) {
		if s := c.sets[strings.ToLower(id)]; s != nil {
			var doc object
			err := decode(c.renderSet(s, nil), &doc)
			return doc, err
		}
		if res := c.resource(id); res != nil {
			return c.body(&request{}, res), nil
		}
		return nil, fmt.Errorf("the resource '%s' was not found", id)
	}
	history = object{"properties": object{
		"mode": "Incremental", "template": dig(history, "properties", "template"), "parameters": shown,
		"correlationId": r.correlationID, "timestamp": stamp(c.now),
	}}
	return d, history, c.preflight(r, d.tasks)
}

func renderDeployment(_ *Cloud, _ *request, res *resource, body object) {
	delete(dig(body, "properties"), "template")
	if d, deployed := res.private.(*deployment); deployed && d.op.err != nil {
		dig(body, "properties")["error"] = d.op.err
	}
}

// advanceDeployment starts what can start, and ends the deployment when nothing runs.
func (c *Cloud) advanceDeployment(d *deployment) {
	if d.op.status != inProgress {
		return
	}
	var failures []*Error
	busy := false
	for _, t := range d.tasks {
		if t.state == "" && !d.cancelled &&
			!slices.ContainsFunc(t.waits, func(other *task) bool { return other.state != Succeeded }) {
			c.startTask(d, t)
		}
		busy = busy || t.state == running
		if t.err != nil {
			failures = append(failures, t.err)
		}
	}
	switch {
	case busy:
	case d.cancelled:
		c.conclude(d.op, Canceled, &Error{Code: "DeploymentCanceled", Message: "The deployment was canceled."})
	case failures != nil:
		c.conclude(d.op, Failed, &Error{Code: "DeploymentFailed", Details: failures,
			Message: "At least one resource deployment operation failed. Please list deployment operations for details."})
	default:
		status, err := d.caller.fault.verdict()
		c.conclude(d.op, status, err)
	}
}

func (c *Cloud) startTask(d *deployment, t *task) {
	t.state, t.serial = running, c.next()
	op, err := c.putTask(d, t)
	end := func() {
		c.in(0, func() {
			if t.state, t.err = Succeeded, err; err == nil && op != nil && op.err != nil {
				t.err = &Error{Code: "ResourceDeploymentFailure", Details: []*Error{op.err},
					Message: "The resource write operation failed to complete successfully, because it reached terminal provisioning state 'Failed'."}
			}
			if t.err != nil {
				t.state = Failed
			}
			c.advanceDeployment(d)
		})
	}
	if op != nil && op.status == inProgress {
		op.then = end
	} else {
		end()
	}
}

func (c *Cloud) putTask(d *deployment, t *task) (*operation, *Error) {
	resolved, err := d.evaluator.resolve(t.entry)
	if err != nil {
		return nil, invalidTemplate(err)
	}
	doc := resolved.(object)
	r := t.request(d.caller, doc)
	if err := cmp.Or(c.checkPolicy(t.address), c.checkLinks(r, doc)); err != nil {
		return nil, err
	}
	_, refused := c.execute(r)
	return r.op, refused
}

func (c *Cloud) deploymentAt(r *request) (*deployment, *Error) {
	if d, deployed := value(c.resource(r.at.parent)).private.(*deployment); deployed {
		return d, nil
	}
	return nil, refusal(http.StatusNotFound, "DeploymentNotFound", "Deployment '%s' could not be found.", r.at.parent)
}

// cancelDeployment starts nothing more, and lets what runs end.
func (c *Cloud) cancelDeployment(r *request) (response, *Error) {
	d, err := c.deploymentAt(r)
	if err != nil {
		return response{}, err
	}
	d.cancelled = true
	return noContent()
}

func (c *Cloud) listTasks(r *request) (response, *Error) {
	d, err := c.deploymentAt(r)
	if err != nil {
		return response{}, err
	}
	started := slices.DeleteFunc(slices.Clone(d.tasks), func(t *task) bool { return t.state == "" })
	slices.SortFunc(started, func(a, b *task) int { return a.serial - b.serial })
	return page(r, c.opts.PageSize, started, func(t *task) int { return t.serial }, func(b []byte, t *task) []byte {
		properties := object{
			"provisioningOperation": "Create", "provisioningState": t.state,
			"targetResource": object{"id": t.id, "resourceType": t.kind, "resourceName": text(t.preview, "name")},
		}
		if t.err != nil {
			properties["statusMessage"] = object{"status": Failed, "error": t.err}
		}
		id := strconv.Itoa(t.serial)
		return append(b, encode(object{"id": r.at.id + "/" + id, "operationId": id, "properties": properties})...)
	})
}
