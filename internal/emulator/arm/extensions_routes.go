package arm

import (
	"cmp"
	"net/http"
	"slices"
)

func (c *Cloud) extensionResource(s *scaleSet, e *extension) extensionBody {
	body := extensionBody{
		Name:       e.name,
		ID:         s.id + "/extensions/" + e.name,
		Type:       setType + "/extensions",
		Properties: e.public(c.opts.Switches),
	}
	body.Properties.ProvisioningState = c.extensionState(s, e)
	return body
}

func (c *Cloud) listExtensions(r *request) (response, *Error) {
	bodies := []extensionBody{}
	for _, e := range slices.Concat(r.set.model.extensions, r.set.leaving) {
		bodies = append(bodies, c.extensionResource(r.set, e))
	}
	return ok(object{"value": bodies})
}

func (c *Cloud) getExtension(r *request) (response, *Error) {
	e := cmp.Or(r.set.model.extensions.find(r.last()), r.set.leaving.find(r.last()))
	if e == nil {
		return response{}, c.notFound(r.path)
	}
	return ok(c.extensionResource(r.set, e))
}

// readExtension applies a write to an extension sub-resource to old, which may be nil.
func (c *Cloud) readExtension(r *request, old *extension) (e *extension, sent extensionBody, refused *Error) {
	if err := decodeStrict(r.body, &sent); err != nil {
		return nil, sent, unreadable(err)
	}
	if r.onMachine() && r.method == http.MethodPut && sent.Location == "" {
		return nil, sent, locationRequired()
	}
	p := sent.Properties.mergedWith(old)
	erase := c.opts.Switches.ExtensionPutErasesProtected
	if r.method == http.MethodPatch {
		if old == nil {
			return nil, sent, c.notFound(r.path)
		}
		p.AutoUpgradeMinorVersion = cmp.Or(p.AutoUpgradeMinorVersion, old.AutoUpgradeMinorVersion)
	}
	r.creates = old == nil
	if r.onArc() {
		e, refused = c.newArcExtension(r.last(), p, old)
		return e, sent, refused
	}
	e, refused = newExtension(r.last(), p, old, erase)
	return e, sent, refused
}

// extensionWritten is the first response to an extension write.
func (c *Cloud) extensionWritten(r *request, op *operation, status int, body, sent extensionBody) (response, *Error) {
	body.Properties.ProvisioningState = Creating
	if status == http.StatusOK {
		body.Properties.ProvisioningState = Updating
	}
	if op.status == Succeeded {
		body.Properties.ProvisioningState = Succeeded
	}
	if c.opts.Switches.EchoProtectedSettings {
		body.Properties.Protected = sent.Properties.Protected
	}
	return c.started(r, op, status, encode(body))
}

func (c *Cloud) putExtension(r *request) (response, *Error) {
	s := r.set
	if err := c.admit(r, &s.lane); err != nil {
		return response{}, err
	}
	e, sent, err := c.readExtension(r, s.model.extensions.find(r.last()))
	if err != nil {
		return response{}, err
	}
	m := s.model.withExtensions(s.model.extensions.with(e))
	if err := c.checkChange(s, m, false); err != nil {
		return response{}, err
	}
	op := c.begin(r, &s.lane)
	op.extension = e.name
	c.commit(r, op, m, !c.opts.Switches.ExtensionWritesKeepEtag)
	return c.extensionWritten(r, op, http.StatusCreated, c.extensionResource(s, e), sent)
}

func (c *Cloud) deleteExtension(r *request) (response, *Error) {
	s := r.set
	e := s.model.extensions.find(r.last())
	if e == nil {
		return c.alreadyDeleted(r)
	}
	if err := c.admit(r, &s.lane); err != nil {
		return response{}, err
	}
	m := s.model.withExtensions(s.model.extensions.without(e.name))
	if err := c.checkChange(s, m, false); err != nil {
		return response{}, err
	}
	op := c.begin(r, &s.lane)
	op.extension = e.name
	if r.takesEffect() {
		op.removes, s.leaving = true, s.leaving.with(e)
		op.cleanUp = func() { s.leaving, s.rendered = s.leaving.without(e.name), nil }
	}
	c.commit(r, op, m, !c.opts.Switches.ExtensionWritesKeepEtag)
	return c.accepted(r, op)
}

// alreadyDeleted joins the deletion in progress, if there is one.
func (c *Cloud) alreadyDeleted(r *request) (response, *Error) {
	if e := r.set.leaving.find(r.last()); e != nil {
		for _, op := range r.set.waiting {
			if op.removes && e.named(op.extension) {
				return c.accepted(r, op)
			}
		}
	}
	return noContent()
}
