package arm

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

// A VM outside any scale set is a resource in the generic store, as an Arc
// machine is. For its extensions and power it is also the one member of an
// unlisted Flexible set, which has the machine's id: so Snapshot, Rule.Set and
// Match.Set take that id.
func init() {
	defineType(resourceType{
		name:     vmType,
		validate: (*Cloud).checkVM,
		stored:   (*Cloud).storeSingle,
		render: func(c *Cloud, r *request, res *resource, body object) {
			i := c.members[strings.ToLower(res.id)]
			properties := dig(body, "properties")
			if i == nil {
				return // the write that would have made it was dropped
			}
			hideSecrets(properties)
			properties["vmId"], properties["timeCreated"] = i.vmID, stamp(res.created)
			if res.state == Succeeded {
				properties["provisioningState"] = i.state()
			}
			if len(i.installed) > 0 {
				body["resources"] = c.machineExtensions(i, false)
			}
			if r.expandsView() {
				properties["instanceView"] = c.machineView(i)
			}
		},
		removed: (*Cloud).removeSingle,
	})
	defineType(resourceType{name: "Microsoft.Compute/availabilitySets", immediate: true})
	defineType(resourceType{name: "Microsoft.Compute/images"})
	defineType(resourceType{
		name: "Microsoft.Storage/storageAccounts",
		render: func(_ *Cloud, _ *request, res *resource, body object) {
			merge(body, nest("https://"+res.name+".blob.storage.localhost/", "properties", "primaryEndpoints", "blob"))
		},
	})
}

// domains is a VM's place in its availability set.
type domains struct{ fault, update int }

func (c *Cloud) checkVM(r *request, old *resource, doc object) *Error {
	if old == nil {
		return cmp.Or(needLocation(doc), c.checkCapacity(demandOf(vmType, doc)))
	}
	if r.method == http.MethodPatch && r.instance != nil {
		return c.admit(r, &r.instance.lane)
	}
	return nil
}

// singlesKey names the single machines of one type in a subscription or group.
func singlesKey(scope, kind string) string { return strings.ToLower(scope + " " + kind) }

func (res *resource) singlesKeys() [2]string {
	return [2]string{singlesKey("/subscriptions/"+res.subscription, res.kind), singlesKey(res.parent, res.kind)}
}

func (c *Cloud) storeSingle(res *resource) {
	if c.members[strings.ToLower(res.id)] != nil {
		return
	}
	m := c.singleModel(res.doc)
	s := c.newScaleSet(res.subscription, res.group, res.name, m)
	s.id, s.single = res.id, res
	i := &instance{
		set: s, serial: res.serial, id: res.name, vmID: res.unique, model: m,
		hidesFailure: !c.opts.Switches.FailedExtensionFailsVM,
	}
	if res.is(arcType) {
		i.arc = &arcState{status: Connected, changed: c.now}
		i.hidesFailure = true
	}
	s.instances = []*instance{i}
	c.members[strings.ToLower(res.id)] = i
	for _, key := range res.singlesKeys() {
		c.singles[key] = append(c.singles[key], i)
	}
}

// singleModels lets the machines of a large fleet share their models.
type singleModels struct{ byDocument map[string]*model }

// singleModel has what the emulator acts on of a machine's document.
func (c *Cloud) singleModel(doc object) *model {
	properties := dig(doc, "properties")
	profile := object{"storageProfile": properties["storageProfile"], "osProfile": object{
		"windowsConfiguration": dig(properties, "osProfile")["windowsConfiguration"],
	}}
	if text(properties, "osType") == "windows" {
		profile["storageProfile"] = nest(Windows, "osDisk", "osType")
	}
	set := object{
		"location": doc["location"], "sku": object{"name": text(properties, "hardwareProfile", "vmSize")},
		"properties": object{"orchestrationMode": "Flexible", "virtualMachineProfile": profile},
	}
	known, key := stateOf[singleModels](c), string(encode(set))
	if m := known.byDocument[key]; m != nil {
		return m
	}
	m, err := newModel(nil, set, nil)
	if err != nil {
		m, _ = newModel(nil, nest("Flexible", "properties", "orchestrationMode"), nil)
	}
	if known.byDocument == nil {
		known.byDocument = map[string]*model{}
	}
	known.byDocument[key] = m
	return m
}

func (c *Cloud) removeSingle(res *resource) {
	i := c.members[strings.ToLower(res.id)]
	for _, key := range res.singlesKeys() {
		c.singles[key] = slices.DeleteFunc(c.singles[key], func(other *instance) bool { return other == i })
	}
	c.resize(i.set, 0)
	for _, op := range slices.Clone(i.set.waiting) {
		c.end(op, Canceled, preempted())
	}
	for _, x := range i.installed {
		if x.op != nil {
			c.conclude(x.op, Canceled, preempted())
		}
	}
}
