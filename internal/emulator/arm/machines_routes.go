package arm

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

func (c *Cloud) listInstances(r *request) (response, *Error) {
	instances := r.set.instances
	switch filter := strings.ToLower(r.query.Get("$filter")); filter {
	case "":
	case "properties/latestmodelapplied eq true", "properties/latestmodelapplied eq false":
		want := strings.HasSuffix(filter, "true")
		instances = slices.DeleteFunc(slices.Clone(instances), func(i *instance) bool { return c.latest(i) != want })
	default:
		return response{}, invalid("$filter")
	}
	return page(r, c.opts.PageSize, instances, func(i *instance) int { return i.number },
		func(b []byte, i *instance) []byte {
			if i.set.model.flexible() {
				return append(b, encode(i.bareEntry())...)
			}
			return append(b, encode(c.machineBody(i, r.expandsView()))...)
		})
}

// bareEntry is all that a Flexible set's own list says of a member.
func (i *instance) bareEntry() object {
	return object{
		"name": i.name(), "id": i.set.id + "/virtualMachines/" + i.id, "type": setType + "/virtualMachines",
		"location": i.model.Location, "instanceId": i.id, "zones": []any{nil},
	}
}

var memberFilter = regexp.MustCompile(`(?i)^'virtualMachineScaleSet/id' eq '?(/[^']+)'?$`)

// filteredSet is the scale set id in a VM list's filter, or empty.
func filteredSet(r *request) string {
	if found := memberFilter.FindStringSubmatch(r.query.Get("$filter")); found != nil {
		return found[1]
	}
	return ""
}

func (c *Cloud) listMembers(r *request) (response, *Error) {
	sets, err := c.setsIn(r)
	if err != nil {
		return response{}, err
	}
	id := filteredSet(r)
	if id == "" && (r.query.Has("$filter") || r.expandsView()) {
		return response{}, invalid("$filter")
	}
	statusOnly := strings.EqualFold(r.query.Get("statusOnly"), "true")
	if statusOnly && r.group != "" {
		return response{}, invalid("statusOnly")
	}
	var members []*instance
	if id == "" {
		members = slices.Clone(c.singles[singlesKey(r.scope(), vmType)])
	}
	for _, s := range sets {
		if s.model.flexible() && (id == "" || strings.EqualFold(id, s.id)) {
			members = append(members, s.instances...)
		}
	}
	slices.SortFunc(members, func(a, b *instance) int { return a.serial - b.serial })
	return page(r, c.opts.PageSize, members, func(i *instance) int { return i.serial },
		func(b []byte, i *instance) []byte {
			if statusOnly {
				return append(b, encode(c.statusEntry(i))...)
			}
			body := c.vmBody(r, i)
			c.spellInList(r, i, body)
			if list, has := body["resources"].([]extensionBody); has {
				body["resources"] = idsAlone(list)
			}
			if id != "" && c.opts.Switches.FlexibleListOmitsResources {
				delete(body, "resources")
			}
			return append(b, encode(body)...)
		})
}

// statusEntry is what a list with statusOnly says of a VM.
func (c *Cloud) statusEntry(i *instance) object {
	view := c.machineView(i)
	if c.opts.Switches.StatusListOmitsExtensions {
		delete(view, "extensions")
		delete(dig(view, "vmAgent"), "extensionHandlers")
	}
	return object{
		"id": i.resourceID(), "name": i.name(), "type": vmType, "location": i.model.Location,
		"properties": object{"vmId": i.vmID, "instanceView": view},
	}
}

// spellInList gives a single machine the id that a list has for it.
func (c *Cloud) spellInList(r *request, i *instance, body object) {
	if res := i.set.single; res != nil && r.group == "" && c.opts.Switches.ListUpperCasesGroups {
		body["id"] = upperCaseGroup(res)
	}
}

func upperCaseGroup(res *resource) string {
	return GroupID(res.subscription, strings.ToUpper(res.group)) + "/providers/" + res.rules.name + "/" + res.name
}

// idsAlone is how every list of VMs gives their extensions.
func idsAlone(list []extensionBody) []object {
	ids := make([]object, len(list))
	for n, e := range list {
		ids[n] = object{"id": e.ID}
	}
	return ids
}

// vmBody is a machine of any sort, as a read of it alone returns it.
func (c *Cloud) vmBody(r *request, i *instance) object {
	if i.set.single != nil {
		return c.body(r, i.set.single)
	}
	return c.machineBody(i, r.expandsView())
}

func (c *Cloud) getMachine(r *request) (response, *Error) { return ok(c.vmBody(r, r.instance)) }

func (c *Cloud) getMachineView(r *request) (response, *Error) { return ok(c.machineView(r.instance)) }

// power starts, powers off or deallocates a machine. Starting does not bring the latest
// model; it only runs what had been delivered meanwhile.
func (c *Cloud) power(r *request) (response, *Error) {
	i := r.instance
	stop := !strings.EqualFold(r.last(), "start")
	op := c.begin(r, nil)
	if r.takesEffect() {
		i.poweredOff = strings.EqualFold(r.last(), "powerOff")
	}
	if r.takesEffect() && i.stopped != stop {
		i.stopped = stop
		c.provision(i)
		if !stop {
			op.instances = []*instance{i}
		}
	}
	return c.accepted(r, op)
}

func (c *Cloud) listVMExtensions(r *request) (response, *Error) {
	return ok(object{"value": c.machineExtensions(r.instance, r.expandsView())})
}

func (c *Cloud) getVMExtension(r *request) (response, *Error) {
	x := r.instance.find(r.last())
	if x == nil {
		return response{}, c.notFound(r.path)
	}
	return ok(c.machineExtension(r.instance, x, r.expandsView()))
}

func (c *Cloud) admitToVM(r *request) *Error {
	if r.instance.stopped {
		return notRunning()
	}
	return c.admit(r, &r.instance.lane)
}

func (c *Cloud) putVMExtension(r *request) (response, *Error) {
	i := r.instance
	if err := c.admitToVM(r); err != nil {
		return response{}, err
	}
	if x := i.find(r.last()); x != nil && x.state == Deleting {
		err := markedForDeletion(x.name)
		if i.set.single != nil && c.opts.Switches.MarkedForDeletionIsConflict {
			err.Code = "Conflict"
		}
		return response{}, err
	}
	e, sent, err := c.readExtension(r, i.extensions().find(r.last()))
	if err != nil {
		return response{}, err
	}
	if err := cmp.Or(c.checkApproved(e), checkList(i.id, i.model.os(), i.extensions().with(e))); err != nil {
		return response{}, err
	}
	op, status := c.begin(r, &i.lane), http.StatusOK
	if r.creates {
		status = http.StatusCreated
	}
	if i.set.single != nil {
		op.extension = e.name
	}
	if r.takesEffect() {
		c.install(i, e, true)
		c.retag(r, i.find(e.name), sent.Tags)
		c.provision(i)
		op.instances = []*instance{i}
	}
	return c.extensionWritten(r, op, status, c.machineExtension(i, &installed{extension: e, tags: sent.Tags}, false),
		sent)
}

// retag gives an extension the tags of a write.
func (c *Cloud) retag(r *request, x *installed, sent map[string]string) {
	if sent != nil || r.method == http.MethodPut && c.opts.Switches.ExtensionPutErasesTags {
		x.tags = sent
	}
}

func (c *Cloud) deleteVMExtension(r *request) (response, *Error) {
	i := r.instance
	x := i.find(r.last())
	if x == nil {
		return noContent()
	}
	if err := c.admitToVM(r); err != nil {
		return response{}, err
	}
	if err := checkList(i.id, i.model.os(), i.extensions().without(x.name)); err != nil {
		return response{}, err
	}
	op := c.begin(r, &i.lane)
	if i.set.single != nil {
		op.extension, op.removes = x.name, true
	}
	if r.takesEffect() {
		x.state = Deleting
		c.provision(i)
		op.instances = []*instance{i}
	}
	return c.accepted(r, op)
}
