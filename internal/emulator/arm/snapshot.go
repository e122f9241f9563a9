package arm

import (
	"maps"
	"slices"
	"strings"
)

// Snapshot is the truth about a scale set, secrets included. Settings in it
// are compact JSON with sorted keys.
type Snapshot struct {
	ID, Name string
	State    string
	Etag     string
	Policy   Policy
	Tags     map[string]string
	Machine
	Extensions []Extension // the model's
	Deleting   []string    // names of extensions on their way out
	Instances  []Instance
	// RollingUpgrade is RollingForward, Completed, Faulted or Cancelled; empty if there has been none.
	RollingUpgrade string
	Models         int // how many the instances are on
	WriteTokens    int // left in the bucket of 12
}

// Machine is what an upgrade delivers besides extensions.
type Machine struct{ Size, Image, Subnet string }

// Instance is the truth about one instance.
type Instance struct {
	ID    string // in a Flexible set, the VM's name
	State string
	Machine
	LatestModel, Running, Protected, Healthy bool
	Extensions                               []Installed
}

// Installed is an extension on an instance.
type Installed struct {
	Extension
	State   string
	Message string
	// Upgraded is the version that Azure has upgraded it to on a VM, whose model keeps the one that was written.
	Upgraded string
	Runs     int // how many times an extension of this name has run here
	Tags     map[string]string
}

// Extension finds an extension in the model.
func (s Snapshot) Extension(name string) (Extension, bool) {
	return first(s.Extensions, func(e Extension) bool { return strings.EqualFold(e.Name, name) })
}

// Instance finds an instance.
func (s Snapshot) Instance(id string) (Instance, bool) {
	return first(s.Instances, func(i Instance) bool { return strings.EqualFold(i.ID, id) })
}

// Extension finds an extension on the instance.
func (i Instance) Extension(name string) (Installed, bool) {
	return first(i.Extensions, func(x Installed) bool { return strings.EqualFold(x.Name, name) })
}

func first[T any](items []T, wanted func(T) bool) (item T, found bool) {
	if i := slices.IndexFunc(items, wanted); i >= 0 {
		return items[i], true
	}
	return item, false
}

// ScaleSetIDs lists every scale set, sorted.
func (c *Cloud) ScaleSetIDs() (ids []string) {
	c.locked(func() {
		for _, s := range c.sets {
			ids = append(ids, s.id)
		}
	})
	slices.Sort(ids)
	return ids
}

// Snapshot reads a scale set without a call. It returns false if there is none.
func (c *Cloud) Snapshot(id string) (snapshot Snapshot, found bool) {
	err := c.withSet(id, func(s *scaleSet) *Error {
		snapshot = c.snapshot(s)
		return nil
	})
	return snapshot, err == nil
}

func (c *Cloud) snapshot(s *scaleSet) Snapshot {
	shot := Snapshot{
		ID:             s.id,
		Name:           s.name,
		State:          s.state(),
		Etag:           s.etagText(),
		Policy:         s.model.policy(),
		Tags:           maps.Clone(s.tags()),
		Machine:        s.model.exported(),
		RollingUpgrade: value(s.rolling).code,
		Models:         s.modelsInUse(),
		WriteTokens:    s.bucket.left(c.now),
	}
	for _, e := range s.model.extensions {
		shot.Extensions = append(shot.Extensions, e.exported())
	}
	for _, e := range s.leaving {
		shot.Deleting = append(shot.Deleting, e.name)
	}
	for _, i := range s.instances {
		machine := Instance{
			ID: i.id, State: i.state(), Machine: i.model.exported(),
			LatestModel: c.latest(i), Running: !i.stopped, Protected: i.protected, Healthy: i.healthy(),
		}
		for _, x := range i.installed {
			machine.Extensions = append(machine.Extensions, Installed{
				Extension: x.exported(),
				State:     x.state,
				Message:   x.message,
				Upgraded:  x.running,
				Runs:      i.runs[strings.ToLower(x.name)],
				Tags:      maps.Clone(x.tags),
			})
		}
		shot.Instances = append(shot.Instances, machine)
	}
	return shot
}

func (m *model) exported() Machine { return Machine{m.SKU.Name, m.image(), m.subnet()} }

func (e *extension) exported() Extension {
	return Extension{
		Name:                    e.name,
		Publisher:               e.Publisher,
		Type:                    e.Type,
		Version:                 e.Version,
		Settings:                string(canonical(e.Settings)),
		Protected:               string(canonical(e.Protected)),
		KeyVaultSecretURL:       value(e.KeyVault).SecretURL,
		KeyVaultID:              value(e.KeyVault).SourceVault.ID,
		AutoUpgradeMinorVersion: value(e.AutoUpgradeMinorVersion),
		EnableAutomaticUpgrade:  value(e.EnableAutomaticUpgrade),
		SuppressFailures:        value(e.SuppressFailures),
		ForceUpdateTag:          value(e.ForceUpdateTag),
		ProvisionAfter:          append([]string(nil), e.ProvisionAfter...),
	}
}
