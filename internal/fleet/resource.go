package fleet

import (
	"encoding/json"
	"strings"
)

// OS is an operating system family. It is empty where Azure does not say.
type OS string

// The operating systems.
const (
	Linux   OS = "linux"
	Windows OS = "windows"
)

// Policy says how a change to the model reaches the instances.
type Policy string

// The upgrade policies.
const (
	Manual    Policy = "Manual"
	Automatic Policy = "Automatic"
	Rolling   Policy = "Rolling"
)

// Resource is one reading of a scale set's model, or of a single machine. That is read as a
// scale set of one, whose model is its own list of extensions and reaches it at once.
type Resource struct {
	ID       ID
	UniqueID string // differs when a scale set is recreated under its old name
	ETag     string
	Location string
	Tags     map[string]string
	OS       OS
	State    ProvisioningState
	Capacity int
	Policy   Policy
	Flexible bool
	// HasProfile is false for a scale set that only groups machines: it has no
	// model that could carry an extension.
	HasProfile bool
	Extensions []Extension
	Machine    Machine
	Identity   Identity

	HealthProbe        bool // a load balancer probe is the health signal
	AutomaticRepairs   bool
	AutomaticOSUpgrade bool

	// Single is set for a single machine.
	Single *Single
	// OfSingles is set where it stands for a Cluster's pool of single machines.
	OfSingles bool
}

// Single is what only a single machine has.
type Single struct {
	// Instance is how it runs. It is nil in a listing, which shows no extensions either.
	Instance *Instance
	// Listed is the little that a listing does show: the names of a virtual machine's extensions,
	// and an Arc machine's agent.
	Listed *Instance
	// MemberOf is the id of the Flexible scale set that it belongs to, if any.
	MemberOf string
	// AvailabilitySet is an id. It and Zone are empty for a machine that is in none.
	AvailabilitySet, Zone string
}

// Identity says which kinds of managed identity a scale set or a machine has.
type Identity struct {
	System, User bool
	// Users are the ids of the user-assigned ones, in order.
	Users []string
}

// PauseTag has Holdfast leave a scale set or a machine alone, whatever its value.
const PauseTag = "holdfast-pause"

// Tag returns the value of one of its tags.
func (s *Resource) Tag(name string) (value string, ok bool) { return Tag(s.Tags, name) }

// Tag returns a tag's value. Azure treats tag names without regard to case.
func Tag(tags map[string]string, name string) (value string, ok bool) {
	for key, value := range tags {
		if strings.EqualFold(key, name) {
			return value, true
		}
	}
	return "", false
}

// ProvisioningState is Azure's word for where a resource's last operation stands.
type ProvisioningState string

// The provisioning states that Holdfast tells apart.
const (
	Succeeded ProvisioningState = "Succeeded"
	Failed    ProvisioningState = "Failed"
	Creating  ProvisioningState = "Creating"
	Updating  ProvisioningState = "Updating"
	Deleting  ProvisioningState = "Deleting"
)

// Is compares two states in any letter case.
func (p ProvisioningState) Is(other ProvisioningState) bool {
	return strings.EqualFold(string(p), string(other))
}

// Busy reports whether an operation is under way.
func (p ProvisioningState) Busy() bool { return p.Is(Creating) || p.Is(Updating) || p.Is(Deleting) }

// ExtensionType is the publisher and type of an extension. A machine takes one
// extension per handler, whatever its name.
type ExtensionType struct {
	Publisher string
	Type      string
}

// Is compares two handlers in any letter case.
func (h ExtensionType) Is(other ExtensionType) bool {
	return strings.EqualFold(h.Publisher, other.Publisher) && strings.EqualFold(h.Type, other.Type)
}

func (h ExtensionType) String() string { return h.Publisher + "/" + h.Type }

// Extension is the readable part of an extension. A nil field is one that
// Azure left out.
type Extension struct {
	Name string
	ExtensionType
	Version                 string
	AutoUpgradeMinorVersion *bool
	EnableAutomaticUpgrade  *bool
	SuppressFailures        *bool
	ForceUpdateTag          string
	Settings                json.RawMessage
	ProvisionAfter          []string
	FromKeyVault            *VaultSettings
	State                   ProvisioningState // empty inside a scale set's own body
	// Tags are those of a virtual machine's extension; a scale set's has none. No digest covers them.
	Tags map[string]string `json:"-"`
}

// VaultSettings has Azure fetch an extension's protected settings from Key Vault.
type VaultSettings struct {
	SecretURL string
	VaultID   string
}

// Find returns the extension of that name, in any letter case, or nil.
func Find(list []Extension, name string) *Extension {
	for i := range list {
		if strings.EqualFold(list[i].Name, name) {
			return &list[i]
		}
	}
	return nil
}

// FindType returns the extension that occupies a handler, or nil.
func FindType(list []Extension, handler ExtensionType) *Extension {
	for i := range list {
		if list[i].Is(handler) {
			return &list[i]
		}
	}
	return nil
}
