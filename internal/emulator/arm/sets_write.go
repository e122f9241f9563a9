package arm

import (
	"net/http"
	"slices"
)

// setWrite is the body of a PUT or PATCH, with its extension list taken out.
type setWrite struct {
	doc      object
	list     []extensionBody
	replaces bool // it supplied a list
}

func (c *Cloud) readSetWrite(body []byte) (w setWrite, refused *Error) {
	if w.doc, refused = readDocument(body); refused != nil {
		return w, refused
	}
	for _, key := range []string{"uniqueId", "timeCreated"} {
		delete(dig(w.doc, "properties"), key)
	}
	profile := dig(w.doc, "properties", "virtualMachineProfile")
	holder, supplied := profile["extensionProfile"]
	var list any
	if holder != nil {
		members, isObject := holder.(object)
		if !isObject {
			return w, invalid("extensionProfile")
		}
		list, supplied = members["extensions"]
		delete(members, "extensions")
	}
	if len(dig(profile, "extensionProfile")) == 0 {
		delete(profile, "extensionProfile")
	}
	w.replaces = list != nil || supplied && c.opts.Switches.NullClearsExtensions
	if err := decodeStrict(encode(list), &w.list); err != nil {
		return w, unreadable(err)
	}
	return w, nil
}

// modelAfter applies a write to prev, which is nil for a new scale set.
func (c *Cloud) modelAfter(prev *model, w setWrite) (*model, *Error) {
	doc, held := object{}, extensions(nil)
	if prev != nil {
		doc, held = prev.document(), prev.extensions
	}
	merge(doc, w.doc)
	dropIdentities(doc, w.doc)
	if !w.replaces {
		return newModel(prev, doc, held)
	}
	var l extensions
	for _, sent := range w.list {
		e, err := newExtension(sent.Name, sent.Properties, held.find(sent.Name),
			c.opts.Switches.ListWriteErasesProtected)
		if err != nil {
			return nil, err
		}
		l = append(l, e)
	}
	return newModel(prev, doc, l)
}

// firstModel reads the body that creates a scale set.
func (c *Cloud) firstModel(name string, w setWrite) (*model, *Error) {
	m, err := c.modelAfter(nil, w)
	if err != nil {
		return nil, err
	}
	return m, checkModel(name, m)
}

func (c *Cloud) putSet(r *request) (response, *Error) {
	if r.set != nil {
		return c.updateSet(r)
	}
	if r.header.Get("If-Match") != "" {
		return response{}, preconditionFailed("The resource named by the if-match header does not exist.")
	}
	w, err := c.readSetWrite(r.body)
	if err != nil {
		return response{}, err
	}
	m, err := c.firstModel(r.last(), w)
	if err != nil {
		return response{}, err
	}
	if err := c.checkCapacity(demandOf(setType, w.doc)); err != nil {
		return response{}, err
	}
	r.set = c.newScaleSet(r.subscription, r.group, r.last(), m)
	r.creates = true
	op := c.begin(r, &r.set.lane)
	op.phase = Creating
	if r.takesEffect() {
		c.insert(r.set)
		op.instances = c.store(r.set, m)
	}
	return c.setWritten(r, op, http.StatusCreated, w)
}

func checkEtag(r *request) *Error {
	if want := r.header.Get("If-Match"); want != "" && want != "*" && want != r.set.etagText() {
		return preconditionFailed("Etag provided in if-match header %s does not match etag %s of resource.",
			want, r.set.etagText())
	}
	if r.header.Get("If-None-Match") == "*" {
		return alreadyExists()
	}
	return nil
}

func (c *Cloud) updateSet(r *request) (response, *Error) {
	s := r.set
	if err := checkEtag(r); err != nil {
		return response{}, err
	}
	if err := c.admit(r, &s.lane); err != nil {
		return response{}, err
	}
	w, err := c.readSetWrite(r.body)
	if err != nil {
		return response{}, err
	}
	if err := checkFlexibleIdentity(s.model, w.doc); err != nil {
		return response{}, err
	}
	c.dropUnlistedIdentities(r, s.model.document(), w.doc)
	m, err := c.modelAfter(s.model, w)
	if err != nil {
		return response{}, err
	}
	if err := c.checkChange(s, m, true); err != nil {
		return response{}, err
	}
	op := c.begin(r, &s.lane)
	c.commit(r, op, m, true)
	return c.setWritten(r, op, http.StatusOK, w)
}

func (c *Cloud) setWritten(r *request, op *operation, status int, w setWrite) (response, *Error) {
	if !c.opts.Switches.EchoProtectedSettings {
		w.list = nil
	}
	return c.started(r, op, status, appendWithID(nil, r.set.id, c.renderSet(r.set, w.list)))
}

func (c *Cloud) deleteSet(r *request) (response, *Error) {
	s := r.set
	if s == nil {
		return noContent()
	}
	if s.state() == Deleting {
		return c.accepted(r, s.op)
	}
	if err := c.checkOverlap(r, &s.lane); err != nil {
		return response{}, err
	}
	op := c.begin(r, &s.lane)
	if r.takesEffect() {
		c.endRolling(s, rollingCancelled, nil)
		op.phase, op.cleanUp = Deleting, func() { c.remove(s) }
	}
	return c.accepted(r, op)
}

func (c *Cloud) manualUpgrade(r *request) (response, *Error) {
	s := r.set
	if !c.follows(s) {
		return response{}, notOnFlexible(r)
	}
	if err := c.checkOverlap(r, &s.lane); err != nil {
		return response{}, err
	}
	chosen, err := chosenInstances(r)
	if err != nil {
		return response{}, err
	}
	op := c.begin(r, &s.lane)
	if r.takesEffect() {
		op.instances = c.upgrade(chosen)
	}
	return c.accepted(r, op)
}

func chosenInstances(r *request) (chosen []*instance, refused *Error) {
	var body struct{ InstanceIDs []string }
	if err := decodeStrict(r.body, &body); err != nil {
		return nil, unreadable(err)
	}
	if slices.Contains(body.InstanceIDs, "*") {
		return r.set.instances, nil
	}
	for _, id := range body.InstanceIDs {
		i := r.set.instance(id)
		if i == nil {
			return nil, inactiveInstance(id)
		}
		chosen = append(chosen, i)
	}
	if len(chosen) == 0 {
		return nil, invalid("instanceIds")
	}
	return chosen, nil
}
