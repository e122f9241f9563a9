package arm

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strings"
)

// extensionBody is an extension on the wire, in all its forms.
type extensionBody struct {
	Name       string            `json:"name,omitempty"`
	ID         string            `json:"id,omitempty"`
	Type       string            `json:"type,omitempty"`
	Location   string            `json:"location,omitempty"`
	Tags       map[string]string `json:"tags,omitempty"`
	Properties properties        `json:"properties"`
}

// properties tells a member that was left out from one that is empty or false.
type properties struct {
	ProvisioningState       string          `json:"provisioningState,omitempty"`
	AutoUpgradeMinorVersion *bool           `json:"autoUpgradeMinorVersion,omitempty"`
	EnableAutomaticUpgrade  *bool           `json:"enableAutomaticUpgrade,omitempty"`
	SuppressFailures        *bool           `json:"suppressFailures,omitempty"`
	ForceUpdateTag          *string         `json:"forceUpdateTag,omitempty"`
	ProvisionAfter          []string        `json:"provisionAfterExtensions,omitzero"`
	Publisher               string          `json:"publisher,omitempty"`
	Type                    string          `json:"type,omitempty"`
	Version                 string          `json:"typeHandlerVersion,omitempty"`
	Settings                json.RawMessage `json:"settings,omitempty"`
	Protected               json.RawMessage `json:"protectedSettings,omitempty"`
	KeyVault                *vaultReference `json:"protectedSettingsFromKeyVault,omitempty"`
	InstanceView            *extensionView  `json:"instanceView,omitempty"`
}

type vaultReference struct {
	SecretURL   string `json:"secretUrl"`
	SourceVault struct {
		ID string `json:"id"`
	} `json:"sourceVault"`
}

// extension is a stored extension. It never changes; a write makes another.
type extension struct {
	name string
	properties
	digest [sha256.Size]byte // of all that makes a handler run again
}

func (e *extension) handler() string { return e.Publisher + "." + e.Type }

func (e *extension) named(name string) bool { return strings.EqualFold(e.name, name) }

func (e *extension) sharesHandler(other *extension) bool {
	return strings.EqualFold(e.handler(), other.handler())
}

func (e *extension) reportsHealth() bool {
	return strings.HasPrefix(strings.ToLower(e.handler()), "microsoft.managedservices.applicationhealth")
}

func (e *extension) requiredAtCreation() bool {
	return strings.EqualFold(e.Publisher, "Microsoft.Azure.ServiceFabric") &&
		strings.HasSuffix(strings.ToLower(e.Type), "node")
}

// isDurableFabricNode reports whether Service Fabric watches over an OS upgrade, in place of a health signal.
func (e *extension) isDurableFabricNode() bool {
	var settings struct{ DurabilityLevel string }
	return e.requiredAtCreation() && json.Unmarshal(e.Settings, &settings) == nil &&
		(strings.EqualFold(settings.DurabilityLevel, "Silver") || strings.EqualFold(settings.DurabilityLevel, "Gold"))
}

// public returns e without what a read does not show.
func (e *extension) public(s Switches) properties {
	p := e.properties
	p.Protected = nil
	if s.HideKeyVaultReference {
		p.KeyVault = nil
	}
	if s.SettingsAsString && len(p.Settings) > 0 && p.Settings[0] != '"' {
		p.Settings = encode(string(p.Settings))
	}
	return p
}

func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

// mergedWith fills what a write to the sub-resource left out from what is
// stored, except for autoUpgradeMinorVersion and the protected settings.
func (p properties) mergedWith(old *extension) properties {
	if old == nil {
		return p
	}
	p.EnableAutomaticUpgrade = cmp.Or(p.EnableAutomaticUpgrade, old.EnableAutomaticUpgrade)
	p.SuppressFailures = cmp.Or(p.SuppressFailures, old.SuppressFailures)
	p.ForceUpdateTag = cmp.Or(p.ForceUpdateTag, old.ForceUpdateTag)
	p.Publisher = cmp.Or(p.Publisher, old.Publisher)
	p.Type = cmp.Or(p.Type, old.Type)
	p.Version = cmp.Or(p.Version, old.Version)
	if p.ProvisionAfter == nil {
		p.ProvisionAfter = old.ProvisionAfter
	}
	if absent(p.Settings) {
		p.Settings = old.Settings
	}
	return p
}

// newExtension validates p as the successor of old, which may be nil.
func newExtension(name string, p properties, old *extension, eraseOmitted bool) (*extension, *Error) {
	if err := checkExtension(name, p, old, majorMinor); err != nil {
		return nil, err
	}
	return successor(name, p, old, eraseOmitted), nil
}

// successor makes the extension that a valid write leaves.
func successor(name string, p properties, old *extension, eraseOmitted bool) *extension {
	if old != nil {
		name = old.name
		if absent(p.Protected) && p.KeyVault == nil && !eraseOmitted {
			p.Protected, p.KeyVault = old.Protected, old.KeyVault
		}
	}
	if absent(p.Protected) || string(canonical(p.Protected)) == "{}" {
		p.Protected = nil
	}
	if absent(p.Settings) {
		p.Settings = nil
	}
	p.ProvisioningState, p.InstanceView = "", nil
	p.AutoUpgradeMinorVersion = new(value(p.AutoUpgradeMinorVersion))
	e := &extension{name: name, properties: p}
	e.digest = sha256.Sum256(encode([]any{
		strings.ToLower(name), strings.ToLower(e.handler()), p.Version, *p.AutoUpgradeMinorVersion,
		value(p.EnableAutomaticUpgrade), value(p.SuppressFailures), value(p.ForceUpdateTag),
		strings.ToLower(strings.Join(p.ProvisionAfter, "/")), canonical(p.Settings), canonical(p.Protected), p.KeyVault,
	}))
	return e
}

// extensions is a list that is never changed in place.
type extensions []*extension

func (l extensions) find(name string) *extension {
	if i := slices.IndexFunc(l, func(e *extension) bool { return e.named(name) }); i >= 0 {
		return l[i]
	}
	return nil
}

func (l extensions) with(e *extension) extensions {
	l = slices.Clone(l)
	if i := slices.Index(l, l.find(e.name)); i >= 0 {
		l[i] = e
		return l
	}
	return append(l, e)
}

func (l extensions) without(name string) extensions {
	return slices.DeleteFunc(slices.Clone(l), func(e *extension) bool { return e.named(name) })
}

// ordered puts dependencies first. It returns false if they form a cycle.
func (l extensions) ordered() (extensions, bool) {
	var done extensions
	for rest := slices.Clone(l); len(rest) > 0; {
		i := slices.IndexFunc(rest, func(e *extension) bool {
			return !slices.ContainsFunc(e.ProvisionAfter, func(name string) bool { return rest.find(name) != nil })
		})
		if i < 0 {
			return append(done, rest...), false
		}
		done = append(done, rest[i])
		rest = slices.Delete(rest, i, i+1)
	}
	return done, true
}
