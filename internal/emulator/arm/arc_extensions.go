package arm

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"

	"github.com/google/uuid"
)

// On an Arc machine each extension has an operation of its own, and none waits for another.

var arcVersion = regexp.MustCompile(`^\d+(\.\d+){1,3}$`)

// ArcBuild is what makes a major.minor version a full one on an Arc machine.
const ArcBuild = ".3"

// newArcExtension validates p as the successor of old. Azure keeps no protected settings for Arc.
func (c *Cloud) newArcExtension(name string, p properties, old *extension) (*extension, *Error) {
	if p.SuppressFailures != nil || p.ProvisionAfter != nil || p.KeyVault != nil {
		if !c.opts.Switches.ArcDropsUnknownMembers {
			return nil, badRequest(
				"An Arc extension has no suppressFailures, provisionAfterExtensions or protectedSettingsFromKeyVault.")
		}
		p.SuppressFailures = nil
		p.ProvisionAfter = nil
		p.KeyVault = nil
	}
	p.Version = cmp.Or(p.Version, "1.0"+ArcBuild)
	if majorMinor.MatchString(p.Version) && !c.opts.Switches.ArcKeepsShortVersion {
		p.Version += ArcBuild
	}
	p.EnableAutomaticUpgrade = cmp.Or(p.EnableAutomaticUpgrade, new(true))
	if err := checkExtension(name, p, old, arcVersion); err != nil {
		return nil, err
	}
	return successor(name, p, old, true), nil
}

// arcView has one status, whose message holds a script's output.
func (x *installed) arcView() *extensionView {
	s := status{Code: "0", Level: "Information", Message: "Extension Message: " + x.message}
	if x.state == Failed {
		s.Code, s.Level = "1", "Error"
	}
	version := x.Version
	if majorMinor.MatchString(version) {
		version += ArcBuild
	}
	return &extensionView{Name: x.name, Type: x.Type, Version: version, Status: &s}
}

// admitToArc refuses a write of e that the machine cannot take now.
func (c *Cloud) admitToArc(r *request, e *extension) *Error {
	i := r.instance
	if i.arc.status != Connected && c.opts.Switches.ArcRefusesWhenDisconnected {
		return refusal(http.StatusConflict, "Conflict", "The machine '%s' is not connected.", i.id)
	}
	if slices.ContainsFunc(i.installed, func(x *installed) bool { return x.op != nil && x.sharesHandler(e) }) {
		return refusal(http.StatusConflict, "HCRP409",
			"An extension of type %s is still processing. Only one instance of an extension may be in progress at a time for the same resource.",
			e.Type)
	}
	return nil
}

func (c *Cloud) putArcExtension(r *request) (response, *Error) {
	i := r.instance
	var old *extension
	if x := i.find(r.last()); x != nil {
		old = x.extension
	}
	e, sent, err := c.readExtension(r, old)
	if err != nil {
		return response{}, err
	}
	if err := cmp.Or(c.checkApproved(e), c.admitToArc(r, e),
		checkList(i.id, i.model.os(), i.extensions().with(e))); err != nil {
		return response{}, err
	}
	if !r.takesEffect() {
		return c.accepted(r, c.operate(r, c.opts.OperationDuration, func() *Error { return nil }))
	}
	c.install(i, e, true)
	x := i.find(e.name)
	c.retag(r, x, sent.Tags)
	return c.accepted(r, c.beginOnArc(r, x))
}

func (c *Cloud) deleteArcExtension(r *request) (response, *Error) {
	x := r.instance.find(r.last())
	if x == nil {
		return noContent()
	}
	if err := c.admitToArc(r, x.extension); err != nil {
		return response{}, err
	}
	if !r.takesEffect() {
		return c.accepted(r, c.operate(r, c.opts.OperationDuration, func() *Error { return nil }))
	}
	x.state = Deleting
	return c.accepted(r, c.beginOnArc(r, x))
}

func (c *Cloud) beginOnArc(r *request, x *installed) *operation {
	op := &operation{
		id:      uuid.NewString(),
		status:  inProgress,
		started: c.now,
		work:    work{origin: r.origin(), fault: r.fault},
	}
	c.operations[op.id], r.op, x.op = op, op, op
	op.cleanUp = func() { x.op = nil }
	c.scheduleOnArc(r.instance, x)
	return op
}

// resumeArc lets each operation that was waiting try again.
func (c *Cloud) resumeArc(i *instance) {
	for _, x := range i.installed {
		if x.op != nil {
			c.scheduleOnArc(i, x)
		}
	}
}

func (c *Cloud) scheduleOnArc(i *instance, x *installed) {
	op := x.op
	c.stop(op.timer)
	op.timer = c.in(c.opts.OperationDuration, func() {
		if c.actOnArc(i, x) {
			c.endOnArc(i, x)
			return
		}
		left := op.started.Add(ExtensionTimeBudget).Sub(c.now)
		op.timer = c.in(max(left, 0), func() {
			x.state = Failed
			x.hung = false
			x.blocked = true
			x.at = c.now
			x.message = "The extension did not report a final status in time."
			c.endOnArc(i, x)
		})
	})
}

// actOnArc has the agent do what is queued, and reports whether that has ended.
func (c *Cloud) actOnArc(i *instance, x *installed) bool {
	switch {
	case i.arc.status != Connected || x.hung && x.state != Deleting:
		return false
	case x.state == Deleting:
		return !i.holds(x)
	case !x.pending():
	case !i.arc.agent.allows(x.extension):
		x.state, x.blocked, x.at = Failed, true, c.now
		x.message = "The agent's configuration does not allow this extension."
	default:
		c.run(i, x)
	}
	return !x.hung
}

func (c *Cloud) endOnArc(i *instance, x *installed) {
	op := x.op
	status, err := op.fault.verdict()
	if x.state == Deleting {
		i.installed = slices.DeleteFunc(i.installed, func(other *installed) bool { return other == x })
		c.conclude(op, status, err)
		return
	}
	op.result = new(c.machineExtension(i, x, true))
	if report := x.arcView().Status; err == nil && x.state == Failed {
		status = Failed
		err = &Error{Code: report.Code, Message: report.Message}
	}
	c.conclude(op, status, err)
}
