package azure

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"holdfast/internal/fleet"
)

// The wire types hold just the members that Holdfast reads. encoding/json
// matches their names to Azure's in any letter case.

type wireScaleSet struct {
	ID       string
	Location string
	ETag     string
	Tags     map[string]string
	Identity wireIdentity
	SKU      struct {
		Name     string
		Capacity int
	}
	Properties struct {
		UniqueID          string
		ProvisioningState fleet.ProvisioningState
		OrchestrationMode string
		UpgradePolicy     struct {
			Mode                     string
			AutomaticOSUpgradePolicy struct{ EnableAutomaticOSUpgrade bool }
		}
		AutomaticRepairsPolicy struct{ Enabled bool }
		VirtualMachineProfile  *struct {
			wireMachine
			NetworkProfile   wireNetwork
			ExtensionProfile struct{ Extensions []wireExtension }
		}
	}
}

// scaleSet converts the body, which must be that of a scale set in the scope.
func (w *wireScaleSet) scaleSet(scope fleet.ID) (*fleet.Resource, error) {
	id, err := fleet.ParseID(w.ID)
	p := &w.Properties
	if err != nil || !id.IsScaleSet() || !scope.Contains(id) || p.ProvisioningState == "" && p.UniqueID == "" {
		return nil, notAsAsked("a scale set that was asked for")
	}
	set := &fleet.Resource{
		ID: id, UniqueID: p.UniqueID, ETag: w.ETag, Location: w.Location, Tags: w.Tags, Identity: w.Identity.kinds(),
		State: p.ProvisioningState, Capacity: w.SKU.Capacity, Policy: fleet.Manual,
		Flexible:           strings.EqualFold(p.OrchestrationMode, "Flexible"),
		AutomaticRepairs:   p.AutomaticRepairsPolicy.Enabled,
		AutomaticOSUpgrade: p.UpgradePolicy.AutomaticOSUpgradePolicy.EnableAutomaticOSUpgrade,
	}
	for _, policy := range []fleet.Policy{fleet.Automatic, fleet.Rolling} {
		if strings.EqualFold(p.UpgradePolicy.Mode, string(policy)) {
			set.Policy = policy
		}
	}
	if profile := p.VirtualMachineProfile; profile != nil {
		if slices.ContainsFunc(profile.ExtensionProfile.Extensions, wireExtension.unread) {
			return nil, notAsAsked("a whole scale set: an extension of " + id.Name + " has no name or no type")
		}
		set.HasProfile = true
		set.OS = profile.os()
		set.Extensions = extensions(profile.ExtensionProfile.Extensions)
		set.Machine = profile.machine(w.SKU.Name, profile.NetworkProfile)
		set.HealthProbe = profile.NetworkProfile.HealthProbe.ID != ""
	}
	return set, nil
}

// wireIdentity has a type such as "SystemAssigned, UserAssigned".
type wireIdentity struct {
	Type                   string
	UserAssignedIdentities map[string]struct{}
}

func (w wireIdentity) kinds() fleet.Identity {
	kinds := strings.ToLower(w.Type)
	return fleet.Identity{
		System: strings.Contains(kinds, "systemassigned"),
		User:   strings.Contains(kinds, "userassigned"),
		Users:  slices.Sorted(maps.Keys(w.UserAssignedIdentities)),
	}
}

type wireReference struct{ ID string }

type wireExtension struct {
	ID         string
	Name       string
	Tags       map[string]string
	Properties struct {
		Publisher                     string
		Type                          string
		TypeHandlerVersion            string
		AutoUpgradeMinorVersion       *bool
		EnableAutomaticUpgrade        *bool
		SuppressFailures              *bool
		ForceUpdateTag                string
		Settings                      json.RawMessage
		ProvisionAfterExtensions      []string
		ProvisioningState             fleet.ProvisioningState
		InstanceView                  wireArcView
		ProtectedSettingsFromKeyVault *struct {
			SecretURL   string
			SourceVault wireReference
		}
	}
}

// unread reports whether the entry only points at an extension, as those in a list of virtual machines do.
func (w wireExtension) unread() bool { return w.Name == "" || w.Properties.Type == "" }

func extensions(bodies []wireExtension) []fleet.Extension {
	list := make([]fleet.Extension, len(bodies))
	for i := range bodies {
		p := &bodies[i].Properties
		list[i] = fleet.Extension{
			Name:                    bodies[i].Name,
			ExtensionType:           fleet.ExtensionType{Publisher: p.Publisher, Type: p.Type},
			Version:                 p.TypeHandlerVersion,
			AutoUpgradeMinorVersion: p.AutoUpgradeMinorVersion,
			EnableAutomaticUpgrade:  p.EnableAutomaticUpgrade,
			SuppressFailures:        p.SuppressFailures,
			ForceUpdateTag:          p.ForceUpdateTag,
			ProvisionAfter:          p.ProvisionAfterExtensions,
			State:                   p.ProvisioningState,
			Tags:                    bodies[i].Tags,
		}
		if string(p.Settings) != "null" {
			list[i].Settings = p.Settings
		}
		if vault := p.ProtectedSettingsFromKeyVault; vault != nil {
			list[i].FromKeyVault = &fleet.VaultSettings{SecretURL: vault.SecretURL, VaultID: vault.SourceVault.ID}
		}
	}
	return list
}

// wireMachine is what a model and a machine describe alike.
type wireMachine struct {
	OSProfile struct {
		LinuxConfiguration       *struct{}
		WindowsConfiguration     *struct{}
		AllowExtensionOperations *bool
	}
	StorageProfile struct {
		ImageReference struct {
			ID, SharedGalleryImageID, CommunityGalleryImageID string
			Publisher, Offer, SKU, Version, ExactVersion      string
		}
		OSDisk    wireDisk
		DataDisks []wireDisk
	}
}

type wireDisk struct {
	OSType       string
	CreateOption string
	Lun          int
	DiskSizeGB   int
	Caching      string
	ManagedDisk  struct{ StorageAccountType string }
}

func (w *wireMachine) os() fleet.OS {
	switch named := fleet.OS(strings.ToLower(w.StorageProfile.OSDisk.OSType)); {
	case named == fleet.Linux, named == fleet.Windows:
		return named
	case w.OSProfile.WindowsConfiguration != nil:
		return fleet.Windows
	case w.OSProfile.LinuxConfiguration != nil:
		return fleet.Linux
	}
	return ""
}

func (w *wireMachine) machine(size string, network wireNetwork) fleet.Machine {
	image := w.StorageProfile.ImageReference
	machine := fleet.Machine{
		Size:          size,
		Image:         cmp.Or(image.ID, image.SharedGalleryImageID, image.CommunityGalleryImageID),
		ImageVersion:  image.Version,
		ImageResolved: image.ExactVersion == "",
		Disks:         []fleet.Disk{w.StorageProfile.OSDisk.disk("os")},
		Network:       network.summary(),
	}
	if machine.Image == "" && image.Publisher != "" {
		machine.Image = image.Publisher + ":" + image.Offer + ":" + image.SKU
	}
	for _, disk := range w.StorageProfile.DataDisks {
		// A disk that is attached to one machine, such as a Kubernetes volume, comes from no model.
		// An upgrade keeps it.
		if !strings.EqualFold(disk.CreateOption, "Attach") {
			machine.Disks = append(machine.Disks, disk.disk(fmt.Sprintf("lun %d", disk.Lun)))
		}
	}
	return machine
}

func (w wireDisk) disk(slot string) fleet.Disk {
	return fleet.Disk{Slot: slot, SizeGB: w.DiskSizeGB, Type: w.ManagedDisk.StorageAccountType, Caching: w.Caching}
}

type wireNetwork struct {
	HealthProbe                    wireReference
	NetworkInterfaceConfigurations []struct {
		Name       string
		Properties struct {
			EnableAcceleratedNetworking bool
			EnableIPForwarding          bool
			NetworkSecurityGroup        wireReference
			DNSSettings                 struct{ DNSServers []string }
			IPConfigurations            []struct {
				Name       string
				Properties struct {
					Subnet                                wireReference
					PublicIPAddressConfiguration          *struct{}
					ApplicationGatewayBackendAddressPools []wireReference
					ApplicationSecurityGroups             []wireReference
					LoadBalancerBackendAddressPools       []wireReference
					LoadBalancerInboundNatPools           []wireReference
				}
			}
		}
	}
}

// summary lists the network's facts as sorted, lower-case words, so that two
// summaries are equal when the networks are, and a difference can be named.
func (w wireNetwork) summary() string {
	var facts []string
	for _, nic := range w.NetworkInterfaceConfigurations {
		p := nic.Properties
		fact := func(holds bool, what string) {
			if holds {
				facts = append(facts, strings.ToLower(nic.Name+":"+what))
			}
		}
		fact(p.EnableAcceleratedNetworking, "accelerated")
		fact(p.EnableIPForwarding, "ip-forwarding")
		fact(p.NetworkSecurityGroup.ID != "", p.NetworkSecurityGroup.ID)
		fact(len(p.DNSSettings.DNSServers) > 0, "dns="+strings.Join(p.DNSSettings.DNSServers, ","))
		for _, ip := range p.IPConfigurations {
			q := ip.Properties
			fact(q.PublicIPAddressConfiguration != nil, ip.Name+":public-ip")
			for _, link := range slices.Concat([]wireReference{q.Subnet}, q.ApplicationGatewayBackendAddressPools,
				q.ApplicationSecurityGroups, q.LoadBalancerBackendAddressPools, q.LoadBalancerInboundNatPools) {
				fact(true, ip.Name+":"+link.ID)
			}
		}
	}
	slices.Sort(facts)
	return strings.Join(facts, " ")
}
