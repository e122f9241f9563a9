package arm

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

// resource is anything that the emulator has no model of its own for.
type resource struct {
	address
	rules   *resourceType
	doc     object // as written, secrets included
	state   string
	serial  int
	etag    string
	unique  string // differs for a resource that is made again
	created time.Time
	op      *operation // in progress
	private any        // for its type's rules
}

func (c *Cloud) resource(id string) *resource { return c.resources[strings.ToLower(id)] }

// childrenOf lists the resources of a type that are directly under a resource, group or subscription.
func (c *Cloud) childrenOf(parent, kind string) (found []*resource) {
	for _, res := range c.children[strings.ToLower(parent)] {
		if res.is(kind) {
			found = append(found, res)
		}
	}
	return found
}

// resourcesOf lists every resource of a type, oldest first.
func (c *Cloud) resourcesOf(kind string) (found []*resource) {
	for _, res := range c.resources {
		if res.is(kind) {
			found = append(found, res)
		}
	}
	slices.SortFunc(found, func(a, b *resource) int { return a.serial - b.serial })
	return found
}

// keep stores a document as Succeeded, with no check, rule or event.
func (c *Cloud) keep(a address, doc object) *resource {
	res := c.resource(a.id)
	if res == nil {
		res = &resource{address: a, rules: typeOf(a), serial: c.next(), unique: uuid.NewString(), created: c.now}
		parent := strings.ToLower(a.parent)
		c.resources[strings.ToLower(a.id)], c.children[parent] = res, append(c.children[parent], res)
	}
	res.doc = doc
	res.state = Succeeded
	res.etag = `W/"` + uuid.NewString() + `"`
	return res
}

// seed stores a document as a finished write would, but with no check or event.
func (c *Cloud) seed(id string, doc object) {
	a, _ := parseAddress(id)
	if a.group != "" && !a.is(groupType) {
		c.ensureGroup(a.subscription, a.group, text(doc, "location"))
	}
	res := c.keep(a, doc)
	if res.rules.stored != nil {
		res.rules.stored(c, res)
	}
	if res.rules.finish != nil && res.rules.finish(c, res) != nil {
		res.state = Failed
	}
}

// discard removes a resource, if it is in the store, and all that is under the id.
func (c *Cloud) discard(id string) {
	key := strings.ToLower(id)
	for _, child := range slices.Clone(c.children[key]) {
		c.discard(child.id)
	}
	delete(c.children, key)
	res := c.resources[key]
	if res == nil {
		return
	}
	delete(c.resources, key)
	c.changes++
	parent := strings.ToLower(res.parent)
	c.children[parent] = slices.DeleteFunc(c.children[parent], func(other *resource) bool { return other == res })
	if res.op != nil {
		c.conclude(res.op, Canceled, preempted())
	}
	if res.rules.removed != nil {
		res.rules.removed(c, res)
	}
}

// inline finds a child that was written as part of its parent, as a subnet is.
func (c *Cloud) inline(a address) object {
	parent := c.resource(a.parent)
	if parent == nil {
		return nil
	}
	return inlineIn(parent.doc, a)
}

func inlineIn(parent object, a address) object {
	for key, list := range dig(parent, "properties") {
		if !strings.EqualFold(key, path.Base(a.kind)) {
			continue
		}
		for _, child := range objects(list) {
			if strings.EqualFold(text(child, "name"), a.name) {
				return child
			}
		}
	}
	return nil
}

// exists reports whether an id names anything. Every subscription exists.
func (c *Cloud) exists(id string) bool {
	a, valid := parseAddress(id)
	key := strings.ToLower(id)
	switch {
	case !valid:
		return false
	case a.parent == "" || c.resources[key] != nil || c.sets[key] != nil || c.members[key] != nil:
		return true
	case a.is(setType + "/virtualMachines"):
		s := c.sets[strings.ToLower(a.parent)]
		return s != nil && !s.model.flexible() && s.instance(a.name) != nil
	}
	return c.inline(a) != nil
}

// body is what a read returns.
func (c *Cloud) body(r *request, res *resource) object {
	body := clone(res.doc)
	merge(body, object{
		"id": res.id, "name": res.name, "type": res.rules.name, "etag": res.etag,
		"properties": object{"provisioningState": res.state},
	})
	c.renderIdentity(body, res.unique)
	if res.rules.render != nil {
		res.rules.render(c, r, res, body)
	}
	return body
}

// AddResource adds or replaces a resource of any type but a scale set,
// as if it had long been there. It adds its group too, and raises no event.
func (c *Cloud) AddResource(id, body string) error {
	var doc object
	if a, valid := parseAddress(id); !valid || a.name == "" || a.is(setType) {
		return fmt.Errorf("add resource %q: %w", id, invalid("id"))
	}
	if err := decode([]byte(cmp.Or(body, "{}")), &doc); err != nil || doc == nil {
		return fmt.Errorf("add resource %q: %w", id, badRequest("The body must be a JSON object."))
	}
	c.locked(func() { c.seed(id, doc) })
	return nil
}

// RemoveResource takes a resource, and all under it, away at once and without an event.
func (c *Cloud) RemoveResource(id string) { c.locked(func() { c.discard(id) }) }

// Resource is the truth about a resource in the generic store.
type Resource struct {
	ID, Type, State string
	// Body is what a read returns, and Written what is stored, secrets included. Both are JSON.
	Body, Written string
	// PrincipalID is a user-assigned identity's, or that of the resource's system identity.
	PrincipalID string
}

// Resource reads a resource without a call. It returns false if there is none.
func (c *Cloud) Resource(id string) (found Resource, exists bool) {
	c.locked(func() {
		res := c.resource(id)
		if exists = res != nil; exists {
			body := c.body(&request{}, res)
			found = Resource{
				ID:          res.id,
				Type:        res.rules.name,
				State:       res.state,
				Body:        string(encode(body)),
				Written:     string(encode(res.doc)),
				PrincipalID: cmp.Or(text(body, "identity", "principalId"), text(body, "properties", "principalId")),
			}
		}
	})
	return found, exists
}

// ResourceIDs lists the generic store's resources of one type, oldest first.
func (c *Cloud) ResourceIDs(resourceType string) (ids []string) {
	c.locked(func() {
		for _, res := range c.resourcesOf(resourceType) {
			ids = append(ids, res.id)
		}
	})
	return ids
}
