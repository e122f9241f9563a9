package arm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const maxTemplateResources = 800

// deploymentBody is what starts a deployment.
type deploymentBody struct {
	Properties struct {
		Mode     string
		Template struct {
			Parameters map[string]struct{ Type string }
			Resources  []object
		}
		Parameters map[string]struct{ Value any }
	}
}

// task is one resource of a deployment.
type task struct {
	address
	apiVersion string
	entry      object // as the template has it
	preview    object // with the expressions that need no other resource worked out
	waits      []*task
	serial     int
	state      string // empty until it starts
	err        *Error
}

func invalidTemplate(err error) *Error {
	return refusal(http.StatusBadRequest, "InvalidTemplate", "Deployment template validation failed: '%v'.", err)
}

// bind returns the parameters' values, and what the history shows of them.
func (b *deploymentBody) bind() (values, shown object, err error) {
	values, shown = object{}, object{}
	declared := b.Properties.Template.Parameters
	for name, p := range declared {
		values[name] = b.Properties.Parameters[name].Value
		if values[name] == nil {
			return nil, nil, fmt.Errorf("the value for the parameter '%s' is not provided", name)
		}
		shown[name] = object{"type": p.Type}
		if !strings.HasPrefix(strings.ToLower(p.Type), "secure") {
			dig(shown, name)["value"] = values[name]
		}
	}
	if len(b.Properties.Parameters) > len(declared) {
		return nil, nil, errors.New("a parameter was supplied that the template does not have")
	}
	return values, shown, nil
}

// readTasks checks what Resource Manager checks of a template by itself.
func readTasks(e evaluator, entries []object) ([]*task, error) {
	if len(entries) > maxTemplateResources {
		return nil, fmt.Errorf("the template has more than %d resources", maxTemplateResources)
	}
	tasks := make([]*task, len(entries))
	byID := map[string]*task{}
	for i, entry := range entries {
		t, err := readTask(e, entry)
		if err != nil {
			return nil, err
		}
		if byID[strings.ToLower(t.id)] != nil {
			return nil, fmt.Errorf("the resource '%s' is defined multiple times in a template", t.id)
		}
		tasks[i], byID[strings.ToLower(t.id)] = t, t
	}
	for _, t := range tasks {
		ids, _ := t.preview["dependsOn"].([]any)
		for _, id := range ids {
			other := byID[strings.ToLower(fmt.Sprint(id))]
			if other == nil {
				return nil, fmt.Errorf("the resource '%v' is not defined in the template", id)
			}
			t.waits = append(t.waits, other)
		}
	}
	return tasks, checkAcyclic(tasks)
}

func readTask(e evaluator, entry object) (*task, error) {
	resolved, err := e.resolve(entry)
	if err != nil {
		return nil, err
	}
	t := &task{entry: entry, preview: resolved.(object)}
	scope := e.group
	if under := text(t.preview, "scope"); under != "" {
		scope += "/providers/" + under
	}
	id, err := resourceID(scope, text(t.preview, "type"), strings.Split(text(t.preview, "name"), "/"))
	if err != nil {
		return nil, err
	}
	var valid bool
	t.address, valid = parseAddress(id)
	t.apiVersion = text(t.preview, "apiVersion")
	if !valid || t.name == "" || t.apiVersion == "" {
		return nil, fmt.Errorf("the resource '%s' lacks a type, a name or an apiVersion", id)
	}
	return t, nil
}

func checkAcyclic(tasks []*task) error {
	done := map[*task]bool{}
	for rest := slices.Clone(tasks); len(rest) > 0; {
		before := len(rest)
		rest = slices.DeleteFunc(rest, func(t *task) bool {
			done[t] = !slices.ContainsFunc(t.waits, func(other *task) bool { return !done[other] })
			return done[t]
		})
		if len(rest) == before {
			return fmt.Errorf("circular dependency detected on resource '%s'", rest[0].id)
		}
	}
	return nil
}

// request is the PUT that a deployment makes for a task, as its caller.
func (t *task) request(caller *request, doc object) *request {
	r := newRequest(http.MethodPut, caller.base, t.id, url.Values{"api-version": {t.apiVersion}}, http.Header{})
	r.claims = caller.claims
	r.correlationID = caller.correlationID
	r.byActor = true
	doc = maps.Clone(doc)
	for _, key := range []string{"type", "apiVersion", "name", "dependsOn", "scope"} {
		delete(doc, key)
	}
	r.body = encode(doc)
	return r
}

// preflight refuses a deployment as a whole, with the reason in the details.
func (c *Cloud) preflight(caller *request, tasks []*task) *Error {
	asked := 0
	for _, t := range tasks {
		r := t.request(caller, t.preview)
		if err := c.checkStack(r); err != nil {
			return err
		}
		if err := c.authorize(r); err != nil {
			return refusal(http.StatusBadRequest, "InvalidTemplateDeployment",
				"The template deployment failed with error: 'Authorization failed for template "+
					"resource '%s' of type '%s'. The client '%s' does not have permission to perform action '%s' at scope '%s'.'.",
				t.name, t.kind, r.claims.AppID, r.route.action, t.id)
		}
		if stateOf[Restrictions](c).Late || c.exists(t.id) {
			continue
		}
		d := demandOf(t.kind, t.preview)
		if d.count > 0 {
			asked += d.count
			d.count = asked
		}
		if reason := cmp.Or(c.checkPolicy(t.address), c.checkCapacity(d)); reason != nil {
			err := refusal(http.StatusBadRequest, "InvalidTemplateDeployment",
				"The template deployment '%s' is not valid according to the validation procedure. See inner errors for details.",
				caller.at.name)
			err.Details = []*Error{reason}
			return err
		}
	}
	return nil
}

// linksIn collects the resource ids that a body points at. Settings are not
// Azure's to read, and vaults are not in this Resource Manager.
func linksIn(v any) (ids []string) {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			ids = append(ids, linksIn(item)...)
		}
	case object:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			switch key {
			case "settings", "protectedSettings", "tags", "sourceVault":
			case "userAssignedIdentities":
				ids = append(ids, slices.Sorted(maps.Keys(dig(v, key)))...)
			case "id":
				ids = append(ids, text(v, key))
			default:
				ids = append(ids, linksIn(v[key])...)
			}
		}
	}
	return ids
}

// checkLinks refuses a resource that points at what does not exist, or at what the caller may not use.
func (c *Cloud) checkLinks(r *request, doc object) *Error {
	for _, id := range linksIn(doc) {
		a, valid := parseAddress(id)
		own := valid && strings.EqualFold(a.parent, r.at.id)
		if own && inlineIn(doc, a) != nil {
			continue
		}
		if own || !c.exists(id) {
			return refusal(http.StatusBadRequest, "InvalidResourceReference",
				"Resource %s referenced by resource %s was not found.",
				id, r.at.id)
		}
		linked := *r
		linked.route.action = a.kind + "/read"
		if a.is(identityType) {
			linked.route.action = a.kind + "/assign/action"
		} else if strings.EqualFold(a.namespace(), "Microsoft.Network") {
			linked.route.action = a.kind + "/join/action"
		}
		if c.authorize(&linked) != nil {
			return refusal(http.StatusForbidden, "LinkedAuthorizationFailed",
				"The client '%s' has permission to perform action '%s' on scope '%s'; however, "+
					"it does not have permission to perform action '%s' on the linked scope(s) '%s'.", r.claims.AppID,
				r.route.action, r.at.id, linked.route.action, id)
		}
	}
	return nil
}
