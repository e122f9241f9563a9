package arm

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// VM describes a virtual machine to add, outside any scale set. Only Name is required.
type VM struct {
	Subscription, Group, Name, Location string

	OS    OS // Linux unless set
	Size  string
	Image string // publisher:offer:sku:version, or a resource id
	Tags  map[string]string

	Zone                      string
	AvailabilitySet           string // the name of one in the VM's group
	FaultDomain, UpdateDomain int    // in the availability set

	SystemIdentity bool
	UserIdentities []string // resource ids

	// Stopped and SilentAgent hold from after the extensions have run.
	Stopped, SilentAgent bool

	Extensions []Extension
}

// ArcMachine describes an Arc machine to add. Only Name is required. It has a system-assigned identity.
type ArcMachine struct {
	Subscription, Group, Name, Location string

	OS   OS // Linux unless set
	Tags map[string]string

	// Status, which is Connected unless set, and Agent hold from after the extensions have run.
	Status ArcStatus
	Agent  ArcAgent

	// Extensions take automatic upgrades, as they do when a write does not say.
	Extensions []Extension
}

func machineID(subscription, group, kind, name string) string {
	return GroupID(cmp.Or(subscription, DefaultSubscription), cmp.Or(group, DefaultGroup)) + "/providers/" + kind +
		"/" + name
}

// ID returns the resource id that the VM has, or will have.
func (v VM) ID() string { return machineID(v.Subscription, v.Group, vmType, v.Name) }

// ID returns the resource id that the machine has, or will have.
func (m ArcMachine) ID() string { return machineID(m.Subscription, m.Group, arcType, m.Name) }

// AddVM adds a VM that has already run its extensions, under the rules now in
// force. It raises no event, and returns the id.
func (c *Cloud) AddVM(spec VM) (string, error) {
	return c.addMachine(spec.ID(), spec.document(), spec.Extensions, func(i *instance) {
		i.stopped, i.silent = spec.Stopped, spec.SilentAgent
		if spec.AvailabilitySet != "" {
			i.domains = &domains{fault: spec.FaultDomain, update: spec.UpdateDomain}
		}
	})
}

// AddArcMachine is AddVM for an Arc machine.
func (c *Cloud) AddArcMachine(spec ArcMachine) (string, error) {
	os := strings.ToLower(string(cmp.Or(spec.OS, Linux)))
	doc := object{
		"location":   cmp.Or(spec.Location, DefaultLocation),
		"tags":       tagsObject(spec.Tags),
		"identity":   object{"type": "SystemAssigned"},
		"properties": object{"osType": os, "osName": os, "osProfile": object{"computerName": spec.Name}},
	}
	return c.addMachine(spec.ID(), doc, spec.Extensions, func(i *instance) {
		i.arc.status = cmp.Or(spec.Status, Connected)
		i.arc.agent = spec.Agent
	})
}

func (v VM) document() object {
	like := ScaleSet{OS: v.OS, Size: v.Size, Image: v.Image, Location: v.Location}.withDefaults()
	os := object{"computerName": v.Name, "adminUsername": "azureuser", "allowExtensionOperations": true}
	os[strings.ToLower(string(like.OS))+"Configuration"] = object{"provisionVMAgent": true}
	nic := machineID(v.Subscription, v.Group, "Microsoft.Network/networkInterfaces", v.Name+"-nic")
	properties := object{
		"hardwareProfile": object{"vmSize": like.Size},
		"storageProfile": object{
			"imageReference": imageReference(like.Image),
			"osDisk":         object{"osType": string(like.OS), "createOption": "FromImage", "caching": "ReadWrite"},
		},
		"osProfile":      os,
		"networkProfile": object{"networkInterfaces": []any{object{"id": nic}}},
	}
	doc := object{"location": like.Location, "tags": tagsObject(v.Tags), "properties": properties}
	if v.Zone != "" {
		doc["zones"] = []any{v.Zone}
	}
	if v.AvailabilitySet != "" {
		properties["availabilitySet"] = object{
			"id": machineID(v.Subscription, v.Group, "Microsoft.Compute/availabilitySets", v.AvailabilitySet),
		}
	}
	if held := (ScaleSet{SystemIdentity: v.SystemIdentity, UserIdentities: v.UserIdentities}).identity(); held != nil {
		doc["identity"] = held
	}
	return doc
}

func (c *Cloud) addMachine(id string, doc object, l []Extension, finish func(*instance)) (string, error) {
	var err *Error
	c.locked(func() {
		var i *instance
		if i, err = c.seedMachine(id, doc, l); err == nil {
			finish(i)
		}
	})
	if err != nil {
		return "", fmt.Errorf("add machine %q: %w", id, err)
	}
	return id, nil
}

func (c *Cloud) seedMachine(id string, doc object, l []Extension) (*instance, *Error) {
	a, valid := parseAddress(id)
	if !valid || a.name == "" || !a.is(vmType) && !a.is(arcType) {
		return nil, invalid("name")
	}
	if c.exists(id) {
		return nil, refusal(http.StatusConflict, "Conflict", "Machine '%s' exists.", id)
	}
	list, err := c.seedExtensions(a.is(arcType), l)
	if err != nil {
		return nil, err
	}
	c.seed(id, doc)
	i := c.members[strings.ToLower(id)]
	if err := checkList(i.id, i.model.os(), list); err != nil {
		c.discard(id)
		return nil, err
	}
	for _, e := range list {
		c.install(i, e, true)
	}
	c.runExtensions(i)
	return i, nil
}

// lastSeeded lets the machines of a large fleet share their extensions.
type lastSeeded struct {
	key  string
	list extensions
}

func (c *Cloud) seedExtensions(onArc bool, l []Extension) (extensions, *Error) {
	last := stateOf[lastSeeded](c)
	key := string(encode([]any{onArc, l}))
	if last.key == key {
		return last.list, nil
	}
	sent, err := bodies(l)
	if err != nil {
		return nil, err
	}
	list := make(extensions, len(sent))
	for n, body := range sent {
		if onArc {
			list[n], err = c.newArcExtension(body.Name, body.Properties, nil)
		} else {
			list[n], err = newExtension(body.Name, body.Properties, nil, true)
		}
		if err != nil {
			return nil, err
		}
	}
	*last = lastSeeded{key, list}
	return list, nil
}

// MachineSnapshot is the truth about a single VM or an Arc machine, secrets included.
type MachineSnapshot struct {
	Instance       // whose ID is the machine's name
	Tags           map[string]string
	SystemIdentity bool
	UserIdentities []string // sorted
	SilentAgent    bool
	ArcStatus      ArcStatus // empty for a VM
}

// MachineSnapshot reads a single machine without a call. It returns false if there is none.
func (c *Cloud) MachineSnapshot(id string) (shot MachineSnapshot, found bool) {
	err := c.withInstance(id, "", func(i *instance) *Error {
		set, held := c.snapshot(i.set), dig(i.set.single.doc, "identity")
		shot = MachineSnapshot{
			Instance: set.Instances[0], Tags: set.Tags, SilentAgent: i.silent, ArcStatus: value(i.arc).status,
			SystemIdentity: strings.Contains(strings.ToLower(text(held, "type")), "systemassigned"),
		}
		for user := range dig(held, "userAssignedIdentities") {
			shot.UserIdentities = append(shot.UserIdentities, user)
		}
		slices.Sort(shot.UserIdentities)
		return nil
	})
	return shot, err == nil
}

// MachineIDs lists every single VM and Arc machine, sorted.
func (c *Cloud) MachineIDs() []string {
	ids := append(c.ResourceIDs(vmType), c.ResourceIDs(arcType)...)
	slices.Sort(ids)
	return ids
}
