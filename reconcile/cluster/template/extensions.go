package template

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/spec/bootstrap"
	"holdfast/reconcile/extensions"
)

// Extension is one that a pool is created with.
type Extension struct {
	Body    fleet.Extension
	Desired *drift.DesiredExtension
}

// Inlined is what a new pool gets of its declared extensions.
type Inlined struct {
	// Extensions come each after those that it is provisioned after, and without those that are only audited.
	Extensions []Extension
	// Omitted says why others are left out.
	Omitted []drift.Hold
	// Blocked is set if the pool must not be created without those.
	Blocked bool
}

// Inline returns the extensions of a new pool, described as a scale set. One
// that is held is left out, and keeps the pool waiting only if the pool needs it from the start.
func Inline(desired drift.Desired, pool *fleet.Resource, memo func(key string) drift.Memo) (in Inlined) {
	for _, extension := range desired.Extensions {
		if lack := missingIdentity(extension, pool.Identity); lack != "" && installs(extension) {
			reason := extension.Name + " cannot work without " + lack + "; declare one for the pool"
			desired = Hold(desired, extension, drift.Hold{Code: extensions.RequirementUnmet, Reason: reason})
		}
	}
	plan := extensions.Plan(desired, nil, memo)
	for _, hold := range plan.Holds {
		in.Omitted = append(in.Omitted, hold)
		in.Blocked = in.Blocked || hold.Key == ""
	}
	var bodies []fleet.Extension
	for _, change := range plan.Changes {
		if !change.ReportOnly && change.Desired != nil && !change.Desired.Presence {
			in.Extensions = append(in.Extensions, Extension{change.Body, change.Desired})
			bodies = append(bodies, change.Body)
		}
	}
	for _, extension := range slices.Concat(desired.Extensions, desired.Ignored) {
		if installs(extension) && essential(extension, pool) &&
			fleet.FindType(bodies, extension.ExtensionType()) == nil {
			in.Blocked = true
		}
	}
	return in
}

// Hold returns what is desired with one extension held.
func Hold(desired drift.Desired, extension *drift.DesiredExtension, hold drift.Hold) drift.Desired {
	desired = Ignore(desired, extension)
	if installs(extension) {
		hold.Key = extension.Key()
		desired.Holds = append(slices.Clip(desired.Holds), hold)
	}
	return desired
}

// Ignore returns what is desired with one extension left as it is.
func Ignore(desired drift.Desired, extension *drift.DesiredExtension) drift.Desired {
	isIgnored := func(other *drift.DesiredExtension) bool { return other == extension }
	desired.Extensions = slices.DeleteFunc(slices.Clone(desired.Extensions), isIgnored)
	desired.Ignored = append(slices.Clip(desired.Ignored), extension)
	return desired
}

func installs(desired *drift.DesiredExtension) bool {
	return !desired.Audit && !desired.Absent && !desired.Presence
}

// LacksEssential reports whether a pool that is created with some extensions would lack one that cannot come later.
func LacksEssential(taken, later []*drift.DesiredExtension, pool *fleet.Resource) bool {
	return slices.ContainsFunc(later, func(desired *drift.DesiredExtension) bool {
		isTaken := func(other *drift.DesiredExtension) bool {
			return installs(other) && other.ExtensionType().Is(desired.ExtensionType())
		}
		return installs(desired) && essential(desired, pool) && !slices.ContainsFunc(taken, isTaken)
	})
}

// essential reports whether a pool is of no use, or is refused by Azure, if an extension comes later.
func essential(desired *drift.DesiredExtension, pool *fleet.Resource) bool {
	extensionType := desired.ExtensionType()
	onlyHealthSignal := extensionType.IsHealth() && pool.Policy == fleet.Rolling && !pool.HealthProbe
	isBootstrap := desired.Name == spec.ClusterBootstrapName
	return desired.RequiredAtCreation || isBootstrap || extensionType.IsServiceFabricNode() || onlyHealthSignal
}

// missingIdentity names the identity that an extension requires and a pool lacks, or returns "".
func missingIdentity(desired *drift.DesiredExtension, has fleet.Identity) string {
	switch {
	case slices.Contains(desired.Needs(), spec.SystemIdentity) && !has.System:
		return "a system-assigned managed identity"
	case slices.Contains(desired.Needs(), spec.AnyIdentity) && !has.System && !has.User:
		return "a managed identity"
	}
	return ""
}

// extensionProperties adds the extension, and its secret, to r.
func (b *builder) extensionProperties(r *Resource, e Extension) object {
	properties := object{"publisher": e.Body.Publisher, "type": e.Body.Type, "typeHandlerVersion": e.Body.Version}
	put(properties, "autoUpgradeMinorVersion", e.Body.AutoUpgradeMinorVersion)
	put(properties, "enableAutomaticUpgrade", e.Body.EnableAutomaticUpgrade)
	put(properties, "suppressFailures", e.Body.SuppressFailures)
	put(properties, "forceUpdateTag", e.Body.ForceUpdateTag)
	if e.Body.Settings != nil {
		properties["settings"] = opaque(e.Body.Settings)
	}
	if e.Desired.ProtectedSettings != nil {
		// Keyed by content, so that the pools share what is the same.
		sum := sha256.Sum256(append([]byte(e.Desired.Mark), e.Desired.ProtectedSettings...))
		secret := Secret{Key: keyOf(e.Body.Name) + "_" + hex.EncodeToString(sum[:16]), Desired: e.Desired}
		properties["protectedSettings"] = secret.expression()
		r.Secrets = append(r.Secrets, secret)
	} else if vault := e.Body.FromKeyVault; vault != nil {
		properties["protectedSettingsFromKeyVault"] = object{
			"secretUrl":   vault.SecretURL,
			"sourceVault": link(vault.VaultID),
		}
	}
	// Azure Stack Hub orders only a scale set's extensions this way.
	if r.Role == ScaleSet || b.Stack == nil {
		putList(properties, "provisionAfterExtensions", e.Body.ProvisionAfter)
	}
	r.Extensions = append(r.Extensions, e)
	return properties
}

// keyOf makes a name fit to follow a dot in an expression.
func keyOf(name string) string {
	key := strings.NewReplacer(".", "_", "-", "_").Replace(name)
	if key[0] <= '9' {
		return "_" + key
	}
	return key
}

// opaque decodes settings, which the loader wrote, keeping every digit.
func opaque(raw json.RawMessage) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return raw // so that writing the template fails
	}
	return value
}

// addOns adds a single machine's extensions, one after another, and returns the
// id of its bootstrap. That one waits for the bootstrap named by after.
func (b *builder) addOns(machine *Resource, after string) (bootstrapID string) {
	id := func(name string) string { return machine.ID + "/extensions/" + name }
	list := b.inputs.Extensions[machine.Pool.Name]
	for i, e := range list {
		r := &Resource{
			ID:    id(e.Body.Name),
			Type:  machineAddOns,
			Name:  machine.Name + "/" + e.Body.Name,
			Role:  MachineAddOn,
			Pool:  machine.Pool,
			Index: machine.Index,
			Needs: []string{machine.ID},
		}
		for _, earlier := range list[:i] {
			if fleet.HasName(e.Body.ProvisionAfter, earlier.Body.Name) {
				r.Needs = append(r.Needs, id(earlier.Body.Name))
			}
		}
		if i > 0 {
			r.After = append(r.After, id(list[i-1].Body.Name))
		}
		if e.Body.Name == spec.ClusterBootstrapName {
			bootstrapID = r.ID
			if after != "" {
				r.After = append(r.After, after)
			}
			if b.inputs.Init && machine.Pool.IsControlPlane() && machine.Index == 0 {
				e = e.Founding()
			}
		}
		r.Body = object{"location": b.Location, "properties": b.extensionProperties(r, e)}
		b.add(r)
	}
	return bootstrapID
}

// Founding gives a bootstrap leave to found the cluster. Its tag shows the
// leave, which must be taken back: a reimaged machine runs its extensions again.
func (e Extension) Founding() Extension {
	first := *e.Desired
	first.ProtectedSettings = bootstrap.Founding(first.ProtectedSettings)
	first.Sent = bootstrap.Founding(first.Sent)
	e.Desired = &first
	e.Body.ForceUpdateTag += bootstrap.FoundingTag
	return e
}
