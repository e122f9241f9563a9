package arm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// What a ScaleSet gets for the fields it leaves empty.
const (
	DefaultSubscription = "11111111-2222-3333-4444-555555555555"
	DefaultGroup        = "rg-prod"
	DefaultLocation     = "eastus"
	DefaultSize         = "Standard_D2s_v5"
)

// ScaleSet describes a scale set to add. Only Name is required.
type ScaleSet struct {
	Subscription, Group, Name, Location string

	OS       OS     // Linux unless set
	Policy   Policy // Manual unless set; Rolling needs Probe or a health extension
	Capacity int    // instance ids count from "0"; a Flexible set's members are Name_0 and so on
	Size     string
	Image    string // publisher:offer:sku:version, or a resource id
	DataDisk int    // the size in GB of one data disk
	Tags     map[string]string

	// SystemIdentity and UserIdentities, which are resource ids, are a Flexible set's members' too.
	SystemIdentity bool
	UserIdentities []string

	Flexible           bool
	NoProfile          bool // no virtualMachineProfile and no sku
	Probe              bool // a load balancer health probe
	AutomaticRepairs   bool
	AutomaticOSUpgrade bool

	Extensions []Extension
}

// Extension is an extension with what Azure hides of it. In a write, a field
// that is empty or false is left out.
type Extension struct {
	Name, Publisher string
	Type            string // Name unless set
	Version         string // 1.0 unless set
	Settings        string // JSON
	Protected       string // JSON
	// KeyVaultSecretURL and KeyVaultID are protectedSettingsFromKeyVault.
	KeyVaultSecretURL, KeyVaultID string

	AutoUpgradeMinorVersion bool
	EnableAutomaticUpgrade  bool
	SuppressFailures        bool
	ForceUpdateTag          string
	ProvisionAfter          []string
}

// HealthExtension returns an Application Health extension named "health".
func HealthExtension(os OS) Extension {
	return Extension{
		Name:                    "health",
		Publisher:               "Microsoft.ManagedServices",
		Type:                    "ApplicationHealth" + string(cmp.Or(os, Linux)),
		Version:                 "1.0",
		AutoUpgradeMinorVersion: true,
		Settings:                `{"port":80,"protocol":"http","requestPath":"/healthz"}`,
	}
}

// ID returns the resource id that the scale set has, or will have.
func (s ScaleSet) ID() string {
	s = s.withDefaults()
	return ScaleSetID(s.Subscription, s.Group, s.Name)
}

// AddScaleSet adds a scale set whose instances have already run their
// extensions, under the rules now in force. It raises no event, and returns the id.
func (c *Cloud) AddScaleSet(spec ScaleSet) (string, error) {
	spec = spec.withDefaults()
	m, err := c.seedModel(spec)
	if err != nil {
		return "", fmt.Errorf("add scale set %q: %w", spec.Name, err)
	}
	c.locked(func() {
		if c.sets[strings.ToLower(spec.ID())] != nil {
			err = refusal(http.StatusConflict, "Conflict", "Scale set '%s' exists.", spec.ID())
			return
		}
		s := c.newScaleSet(spec.Subscription, spec.Group, spec.Name, m)
		s.attached = spec
		s.attached.Extensions, s.attached.Tags = nil, nil
		c.insert(s)
		for _, i := range c.resize(s, spec.Capacity) {
			c.stop(i.timer)
			c.runExtensions(i)
			s.failed = s.failed || i.failure() != nil
		}
		s.rendered = c.renderSet(s, nil)
	})
	return spec.ID(), err.orNil()
}

func (c *Cloud) seedModel(spec ScaleSet) (*model, *Error) {
	if spec.Name == "" || strings.Contains(spec.Subscription+spec.Group+spec.Name, "/") {
		return nil, invalid("name")
	}
	if spec.Capacity < 0 || spec.Capacity > maxCapacity {
		return nil, invalid("sku.capacity")
	}
	list, err := bodies(spec.Extensions)
	if err != nil {
		return nil, err
	}
	return c.firstModel(spec.Name, setWrite{doc: spec.document(), list: list, replaces: true})
}

func (s ScaleSet) withDefaults() ScaleSet {
	s.Subscription, s.Group = cmp.Or(s.Subscription, DefaultSubscription), cmp.Or(s.Group, DefaultGroup)
	s.Location, s.Size = cmp.Or(s.Location, DefaultLocation), cmp.Or(s.Size, DefaultSize)
	s.OS, s.Policy = cmp.Or(s.OS, Linux), cmp.Or(s.Policy, Manual)
	if s.OS == Windows {
		s.Image = cmp.Or(s.Image, "MicrosoftWindowsServer:WindowsServer:2022-datacenter:latest")
	}
	s.Image = cmp.Or(s.Image, "Canonical:0001-com-ubuntu-server-jammy:22_04-lts-gen2:latest")
	return s
}

func (s ScaleSet) document() object {
	properties := object{"orchestrationMode": "Flexible", "singlePlacementGroup": false, "platformFaultDomainCount": 1}
	if !s.Flexible {
		properties = object{
			"orchestrationMode":                      "Uniform",
			"singlePlacementGroup":                   true,
			"overprovision":                          false,
			"doNotRunExtensionsOnOverprovisionedVMs": false,
		}
	}
	doc := object{"location": s.Location, "properties": properties}
	if s.Tags != nil {
		doc["tags"] = s.Tags
	}
	if held := s.identity(); held != nil {
		doc["identity"] = held
	}
	if s.AutomaticRepairs {
		properties["automaticRepairsPolicy"] = object{
			"enabled":      true,
			"gracePeriod":  "PT30M",
			"repairAction": "Replace",
		}
	}
	if s.NoProfile {
		return doc
	}
	policy := object{"mode": s.Policy}
	if s.Policy == Rolling {
		policy["rollingUpgradePolicy"] = rollingPolicy{}.withDefaults()
	}
	if s.AutomaticOSUpgrade {
		policy["automaticOSUpgradePolicy"] = object{"enableAutomaticOSUpgrade": true}
	}
	doc["sku"] = object{"name": s.Size, "tier": "Standard", "capacity": s.Capacity}
	properties["upgradePolicy"], properties["virtualMachineProfile"] = policy, s.profile()
	return doc
}

func (s ScaleSet) identity() object {
	var kinds []string
	held := object{}
	if s.SystemIdentity {
		kinds = append(kinds, "SystemAssigned")
	}
	if len(s.UserIdentities) > 0 {
		kinds = append(kinds, "UserAssigned")
	}
	for _, id := range s.UserIdentities {
		merge(held, nest(object{}, "userAssignedIdentities", id))
	}
	if kinds == nil {
		return nil
	}
	held["type"] = strings.Join(kinds, ", ")
	return held
}

func (s ScaleSet) profile() object {
	os := object{
		"computerNamePrefix": s.Name, "adminUsername": "azureuser", "secrets": []any{},
		"allowExtensionOperations": true, "requireGuestProvisionSignal": true,
	}
	if s.OS == Windows {
		os["windowsConfiguration"] = object{"provisionVMAgent": true, "enableAutomaticUpdates": true}
	} else {
		os["linuxConfiguration"] = object{"provisionVMAgent": true, "disablePasswordAuthentication": true}
	}
	disk := func(createOption, caching string, gb int) object {
		return object{
			"createOption": createOption,
			"caching":      caching,
			"diskSizeGB":   gb,
			"managedDisk":  object{"storageAccountType": "Premium_LRS"},
		}
	}
	storage := object{"osDisk": disk("FromImage", "ReadWrite", 128), "imageReference": imageReference(s.Image)}
	dig(storage, "osDisk")["osType"] = s.OS
	if s.DataDisk > 0 {
		data := disk("Empty", "None", s.DataDisk)
		data["lun"], storage["dataDisks"] = 0, []any{data}
	}
	networks := GroupID(s.Subscription, s.Group) + "/providers/Microsoft.Network"
	network := object{
		"networkInterfaceConfigurations": interfaces(s.Name, networks+"/virtualNetworks/vnet/subnets/default"),
	}
	if s.Probe {
		network["healthProbe"] = object{"id": networks + "/loadBalancers/" + s.Name + "/probes/http"}
	}
	return object{"osProfile": os, "storageProfile": storage, "networkProfile": network}
}

func imageReference(image string) object {
	if parts := strings.Split(image, ":"); len(parts) == 4 {
		return object{"publisher": parts[0], "offer": parts[1], "sku": parts[2], "version": parts[3]}
	}
	return object{"id": image}
}

func interfaces(name, subnet string) []any {
	return []any{object{"name": name + "-nic", "properties": object{
		"primary": true, "enableAcceleratedNetworking": false, "enableIPForwarding": false,
		"dnsSettings": object{"dnsServers": []any{}},
		"ipConfigurations": []any{object{"name": name + "-ip", "properties": object{
			"subnet": object{"id": subnet}, "privateIPAddressVersion": "IPv4",
		}}},
	}}}
}

func unlessZero[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}

func (e Extension) body() (extensionBody, *Error) {
	for _, text := range []string{e.Settings, e.Protected} {
		if text != "" && !json.Valid([]byte(text)) {
			return extensionBody{}, badRequest("The settings of extension '%s' are not JSON.", e.Name)
		}
	}
	reference := vaultReference{SecretURL: e.KeyVaultSecretURL}
	reference.SourceVault.ID = e.KeyVaultID
	return extensionBody{Name: e.Name, Properties: properties{
		Publisher:               e.Publisher,
		Type:                    cmp.Or(e.Type, e.Name),
		Version:                 cmp.Or(e.Version, "1.0"),
		Settings:                json.RawMessage(e.Settings),
		Protected:               json.RawMessage(e.Protected),
		KeyVault:                unlessZero(reference),
		AutoUpgradeMinorVersion: unlessZero(e.AutoUpgradeMinorVersion),
		EnableAutomaticUpgrade:  unlessZero(e.EnableAutomaticUpgrade),
		SuppressFailures:        unlessZero(e.SuppressFailures),
		ForceUpdateTag:          unlessZero(e.ForceUpdateTag),
		ProvisionAfter:          slices.Clone(e.ProvisionAfter),
	}}, nil
}

func bodies(l []Extension) ([]extensionBody, *Error) {
	all := make([]extensionBody, len(l))
	for i, e := range l {
		var err *Error
		if all[i], err = e.body(); err != nil {
			return nil, err
		}
	}
	return all, nil
}
