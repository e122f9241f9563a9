package arm

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"strings"
)

// Policy is an upgrade policy's mode.
type Policy string

// The upgrade policies.
const (
	Manual    Policy = "Manual"
	Automatic Policy = "Automatic"
	Rolling   Policy = "Rolling"
)

// OS is an operating system.
type OS string

// The operating systems.
const (
	Linux   OS = "Linux"
	Windows OS = "Windows"
)

// model is what the writes to a scale set add up to. It never changes, so an
// instance can keep the one it was last given.
type model struct {
	doc []byte // the resource without its extension list and read-only members
	facts
	extensions extensions
	machine    [sha256.Size]byte // digest of the size and profile
	digest     [sha256.Size]byte // of all that an upgrade delivers
	version    int               // rises when digest changes
}

// facts is the part of a model's document that the emulator acts on.
type facts struct {
	Location string
	Tags     map[string]string
	SKU      struct {
		Name, Tier string
		Capacity   *int
	}
	Properties struct {
		OrchestrationMode string
		UpgradePolicy     struct {
			Mode                     Policy
			RollingUpgradePolicy     rollingPolicy
			AutomaticOSUpgradePolicy struct{ EnableAutomaticOSUpgrade bool }
		}
		VirtualMachineProfile *profile
	}
}

type profile struct {
	OSProfile struct {
		WindowsConfiguration     *struct{}
		AllowExtensionOperations *bool
	}
	StorageProfile struct {
		OSDisk         struct{ OSType OS }
		ImageReference struct{ ID, Publisher, Offer, SKU, Version string }
	}
	NetworkProfile struct {
		HealthProbe                    struct{ ID string }
		NetworkInterfaceConfigurations []struct {
			Properties struct {
				IPConfigurations []struct {
					Properties struct{ Subnet struct{ ID string } }
				}
			}
		}
	}
}

// newModel makes the successor of prev, which is nil for a new scale set.
func newModel(prev *model, doc object, l extensions) (*model, *Error) {
	m := &model{doc: encode(doc)}
	if err := decode(m.doc, &m.facts); err != nil {
		return nil, unreadable(err)
	}
	m.machine = sha256.Sum256(encode([]any{m.SKU.Name, dig(doc, "properties", "virtualMachineProfile")}))
	if prev != nil {
		m.digest, m.version = prev.digest, prev.version
	}
	return m.withExtensions(l), nil
}

func (m *model) withExtensions(l extensions) *model {
	next := *m
	next.extensions = l
	parts := []string{string(m.machine[:])}
	for _, e := range l {
		parts = append(parts, string(e.digest[:]))
	}
	slices.Sort(parts)
	next.digest = sha256.Sum256([]byte(strings.Join(parts, "")))
	if next.digest != m.digest {
		next.version++
	}
	return &next
}

// document returns a copy of the model's document, for the caller to change.
func (m *model) document() object {
	var doc object
	_ = decode(m.doc, &doc) // encode wrote it
	return doc
}

func (m *model) hasProfile() bool { return m.Properties.VirtualMachineProfile != nil }

func (m *model) profile() profile { return value(m.Properties.VirtualMachineProfile) }

func (m *model) policy() Policy { return cmp.Or(m.Properties.UpgradePolicy.Mode, Manual) }

func (m *model) flexible() bool { return strings.EqualFold(m.Properties.OrchestrationMode, "Flexible") }

func (m *model) hasProbe() bool { return m.profile().NetworkProfile.HealthProbe.ID != "" }

func (m *model) os() OS {
	if p := m.profile(); p.StorageProfile.OSDisk.OSType == Windows || p.OSProfile.WindowsConfiguration != nil {
		return Windows
	}
	return Linux
}

func (m *model) image() string {
	i := m.profile().StorageProfile.ImageReference
	if i.Publisher == "" {
		return i.ID
	}
	return strings.Join([]string{i.Publisher, i.Offer, i.SKU, i.Version}, ":")
}

func (m *model) subnet() string {
	for _, nic := range m.profile().NetworkProfile.NetworkInterfaceConfigurations {
		if ips := nic.Properties.IPConfigurations; len(ips) > 0 {
			return ips[0].Properties.Subnet.ID
		}
	}
	return ""
}
