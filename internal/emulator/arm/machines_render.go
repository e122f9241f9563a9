package arm

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// latestImageVersion is what "latest" resolves to, for every image.
const latestImageVersion = "22.04.202601010"

type status struct {
	Code          string `json:"code"`
	Level         string `json:"level"`
	DisplayStatus string `json:"displayStatus,omitempty"`
	Message       string `json:"message,omitempty"`
	Time          string `json:"time,omitempty"`
}

type extensionView struct {
	Name     string   `json:"name"`
	Type     string   `json:"type"`
	Version  string   `json:"typeHandlerVersion"`
	Statuses []status `json:"statuses,omitempty"`
	Status   *status  `json:"status,omitempty"` // on an Arc machine, in their place
}

func provisioningCode(state string) string { return "ProvisioningState/" + strings.ToLower(state) }

func provisioningStatus(state string, at time.Time) status {
	s := status{Code: provisioningCode(state), Level: "Info", DisplayStatus: state, Time: stamp(at)}
	if state == Succeeded || state == Failed {
		s.DisplayStatus = "Provisioning " + strings.ToLower(state)
	}
	if state == Failed {
		s.Level = "Error"
	}
	return s
}

// view is the guest agent's report, whose failed code ends in the handler's own.
func (x *installed) view() *extensionView {
	s := provisioningStatus(x.state, x.at)
	s.Message = x.message
	switch x.state {
	case Succeeded:
	case Failed:
		s.Code += "/1"
	default:
		s.Code = provisioningCode("Transitioning")
		s.DisplayStatus = "Transitioning"
	}
	return &extensionView{
		Name:     x.name,
		Type:     x.handler(),
		Version:  cmp.Or(x.running, x.Version+".0.0"),
		Statuses: []status{s},
	}
}

// machineView is an instance view. The agent of a stopped machine reports nothing, like a silent one.
func (c *Cloud) machineView(i *instance) object {
	provisioning := provisioningStatus(i.state(), c.now)
	if err := i.failure(); err != nil && i.state() == Failed {
		provisioning.Code = provisioning.Code + "/" + err.Code
		provisioning.Message = err.Message
	}
	view := object{"statuses": []status{provisioning, i.powerStatus()}}
	if i.domains != nil {
		view["platformFaultDomain"], view["platformUpdateDomain"] = i.domains.fault, i.domains.update
	}
	if i.stopped {
		return view
	}
	view["vmAgent"] = c.agentView(i)
	if i.silent {
		return view
	}
	view["computerName"] = i.computerName()
	signal := i.model.hasProbe() && !c.opts.Switches.ProbeHealthHidden
	var reports []*extensionView
	for _, x := range i.installed {
		reports, signal = append(reports, x.view()), signal || x.reportsHealth()
	}
	if reports != nil {
		view["extensions"] = reports
	}
	if signal {
		health := status{
			Code:          "HealthState/healthy",
			Level:         "Info",
			DisplayStatus: "The VM is reported as healthy.",
			Time:          stamp(c.now),
		}
		if !i.healthy() {
			health.Code = "HealthState/unhealthy"
			health.Level = "Error"
			health.DisplayStatus = "The VM is reported as unhealthy."
		}
		view["vmHealth"] = object{"status": health}
	}
	return view
}

func (i *instance) powerStatus() status {
	power := "running"
	switch {
	case i.stopped && i.poweredOff:
		power = "stopped"
	case i.stopped:
		power = "deallocated"
	}
	return status{Code: "PowerState/" + power, Level: "Info", DisplayStatus: "VM " + power}
}

func (i *instance) computerName() string {
	if i.set.single != nil {
		return i.id
	}
	return fmt.Sprintf("%s%06d", i.set.name, i.number)
}

func (c *Cloud) machineExtension(i *instance, x *installed, withView bool) extensionBody {
	body := extensionBody{
		Name: x.name, ID: i.vmResourceID() + "/extensions/" + x.name, Type: vmType + "/extensions",
		Location: i.model.Location, Tags: x.tags, Properties: x.public(c.opts.Switches),
	}
	body.Properties.ProvisioningState = x.state
	switch {
	case i.arc != nil:
		body.Type = arcType + "/extensions"
		body.Properties.InstanceView = x.arcView()
	case withView && !i.stopped && !i.silent:
		body.Properties.InstanceView = x.view()
	}
	return body
}

func (c *Cloud) machineExtensions(i *instance, withView bool) []extensionBody {
	bodies := make([]extensionBody, len(i.installed))
	for n, x := range i.installed {
		bodies[n] = c.machineExtension(i, x, withView)
	}
	return bodies
}

// machineBody is a Uniform instance or a Flexible member, made from the model that it was last given.
func (c *Cloud) machineBody(i *instance, withView bool) object {
	profile := dig(i.model.document(), "properties", "virtualMachineProfile")
	if profile == nil {
		profile = i.set.attached.profile()
	}
	hideSecrets(profile)
	size := cmp.Or(i.model.SKU.Name, i.set.attached.Size)
	properties := object{
		"vmId": i.vmID, "provisioningState": i.state(), "hardwareProfile": object{"vmSize": size},
		"storageProfile": c.machineStorage(i, dig(profile, "storageProfile")),
		"osProfile":      i.osProfile(dig(profile, "osProfile")),
		"networkProfile": i.networkProfile(dig(profile, "networkProfile")),
	}
	body := object{
		"id": i.resourceID(), "name": i.name(), "type": vmType, "location": i.model.Location,
		"tags": object{}, "properties": properties,
	}
	if len(i.set.model.Tags) > 0 {
		body["tags"] = i.set.model.Tags
	}
	if len(i.installed) > 0 {
		body["resources"] = c.machineExtensions(i, false)
	}
	if withView {
		properties["instanceView"] = c.machineView(i)
	}
	if i.set.model.flexible() {
		properties["virtualMachineScaleSet"] = object{"id": i.set.id}
		merge(body, i.identityDocument())
		body["etag"] = i.etagText()
		c.renderIdentity(body, i.vmID)
		return body
	}
	merge(body, object{
		"type":       setType + "/virtualMachines",
		"instanceId": i.id,
		"sku":        object{"name": size, "tier": cmp.Or(i.model.SKU.Tier, "Standard")},
	})
	merge(properties, object{
		"latestModelApplied": c.latest(i), "modelDefinitionApplied": "VirtualMachineScaleSet",
		"networkProfileConfiguration": nest(dig(profile, "networkProfile")["networkInterfaceConfigurations"],
			"networkInterfaceConfigurations"),
	})
	if i.protected {
		properties["protectionPolicy"] = object{"protectFromScaleIn": true, "protectFromScaleSetActions": true}
	}
	return body
}

func (i *instance) osProfile(model object) object {
	p := object{"computerName": i.computerName()}
	merge(p, model)
	delete(p, "computerNamePrefix")
	return p
}

func (i *instance) networkProfile(model object) object {
	interfaces := []object{}
	for _, nic := range objects(model["networkInterfaceConfigurations"]) {
		id := fmt.Sprintf("%s/virtualMachines/%s/networkInterfaces/%v", i.set.id, i.id, nic["name"])
		if i.set.model.flexible() {
			id = fmt.Sprintf("%s/providers/Microsoft.Network/networkInterfaces/%v-%d",
				GroupID(i.set.subscription, i.set.group), nic["name"], i.number)
		}
		interfaces = append(interfaces, object{"id": id})
	}
	return object{"networkInterfaces": interfaces}
}

// machineStorage adds what only a real machine has: disk names and ids, and the image's version.
func (c *Cloud) machineStorage(i *instance, model object) object {
	storage := object{"dataDisks": []any{}}
	merge(storage, model)
	if image := dig(storage, "imageReference"); image["version"] != nil {
		key, exact := "exactVersion", image["version"]
		if exact == "latest" {
			exact = latestImageVersion
		}
		if c.opts.Switches.InstancesResolveImageVersion {
			key = "version"
		}
		image[key] = exact
	}
	disks := objects(storage["dataDisks"])
	for _, lun := range i.attached {
		disks = append(disks, object{
			"lun": lun, "createOption": "Attach", "caching": "ReadWrite", "diskSizeGB": 1, "toBeDetached": false,
			"managedDisk": object{"storageAccountType": "Standard_LRS"},
		})
		storage["dataDisks"] = disks
	}
	if disk := dig(storage, "osDisk"); disk != nil {
		disks = append([]object{disk}, disks...)
	}
	for n, disk := range disks {
		name := fmt.Sprintf("%s_disk%d_%s", i.name(), n+1, strings.ReplaceAll(i.vmID, "-", ""))
		id := GroupID(i.set.subscription, i.set.group) + "/providers/Microsoft.Compute/disks/" + name
		merge(disk, object{"name": name, "managedDisk": object{"id": id}})
	}
	return storage
}
