package arm

import (
	"regexp"
	"slices"
	"strings"
)

const (
	maxCapacity   = 1000
	maxModels     = 10
	maxExtensions = 100 // the emulator's own bound, far above any real list
)

var majorMinor = regexp.MustCompile(`^\d+\.\d+$`)

func checkExtension(name string, p properties, old *extension, version *regexp.Regexp) *Error {
	switch {
	case name == "":
		return invalid("name")
	case p.Publisher == "":
		return invalid("publisher")
	case p.Type == "":
		return invalid("type")
	case old != nil && !strings.EqualFold(old.Publisher, p.Publisher):
		return unchangeable("publisher")
	case old != nil && !strings.EqualFold(old.Type, p.Type):
		return unchangeable("type")
	case !version.MatchString(p.Version):
		return invalid("typeHandlerVersion")
	case p.KeyVault != nil && (p.KeyVault.SecretURL == "" || p.KeyVault.SourceVault.ID == ""):
		return invalid("protectedSettingsFromKeyVault")
	case p.KeyVault != nil && !absent(p.Protected):
		return badRequest("Extension '%s' cannot have both protectedSettings and protectedSettingsFromKeyVault.", name)
	}
	return nil
}

// checkList checks the extensions that a scale set or VM would have after a write.
func checkList(resource string, os OS, l extensions) *Error {
	if len(l) > maxExtensions {
		return badRequest("The local Azure takes at most %d extensions on one resource.", maxExtensions)
	}
	for i, e := range l {
		if l[:i].find(e.name) != nil {
			return badRequest("The extension name '%s' is specified more than once.", e.name)
		}
		if j := slices.IndexFunc(l[:i], e.sharesHandler); j >= 0 {
			return badRequest(
				"Multiple VMExtensions per handler not supported for OS type '%s'. VMExtension '%s' with handler '%s' already added or specified in input.",
				os, l[j].name, e.handler())
		}
		for _, dependency := range e.ProvisionAfter {
			if l.find(dependency) == nil {
				return badRequest(
					"On resource '%s', extension '%s' specifies '%s' in its provisionAfterExtensions property, but the extension '%[3]s' will no longer exist.",
					resource, e.name, dependency)
			}
		}
	}
	if _, ok := l.ordered(); !ok {
		return badRequest("On resource '%s', the provisionAfterExtensions properties form a circular dependency.",
			resource)
	}
	return nil
}

// checkModel checks what must hold of any model.
func checkModel(name string, m *model) *Error {
	allowed := m.profile().OSProfile.AllowExtensionOperations
	pause, badPause := m.Properties.UpgradePolicy.RollingUpgradePolicy.pause()
	switch capacity := value(m.SKU.Capacity); {
	case m.Location == "":
		return locationRequired()
	case capacity < 0 || capacity > maxCapacity:
		return invalid("sku.capacity")
	case !slices.Contains([]Policy{Manual, Automatic, Rolling}, m.policy()):
		return invalid("upgradePolicy.mode")
	case badPause != nil || pause < 0:
		return invalid("pauseTimeBetweenBatches")
	case len(m.extensions) > 0 && !m.hasProfile():
		return badRequest("Scale set '%s' has no virtualMachineProfile to hold extensions.", name)
	case len(m.extensions) > 0 && allowed != nil && !*allowed:
		return notAllowed("Extension operations are disallowed on '%s'.", name)
	}
	if err := checkList(name, m.os(), m.extensions); err != nil {
		return err
	}
	return checkHealthSignal(m)
}

func checkHealthSignal(m *model) *Error {
	const lacking = "%s is not supported for this Virtual Machine Scale Set because a health probe or health extension was not provided."
	reported := slices.ContainsFunc(m.extensions, (*extension).reportsHealth)
	switch {
	case reported && m.hasProbe():
		return badRequest("A Virtual Machine Scale Set cannot have both a health probe and a health extension.")
	case reported || m.hasProbe() && !m.flexible():
		return nil
	case m.policy() == Rolling:
		return badRequest(lacking, "Rolling Upgrade mode")
	case m.Properties.UpgradePolicy.AutomaticOSUpgradePolicy.EnableAutomaticOSUpgrade &&
		!slices.ContainsFunc(m.extensions, (*extension).isDurableFabricNode):
		return badRequest(lacking, "Automatic OS Upgrade")
	}
	return nil
}

// checkChange checks a model as the next one of a live scale set.
func (c *Cloud) checkChange(s *scaleSet, m *model, inline bool) *Error {
	switches := c.opts.Switches
	changed := m.version != s.model.version
	switch {
	case !strings.EqualFold(m.Location, s.model.Location):
		return unchangeable("location")
	case m.flexible() != s.model.flexible():
		return unchangeable("orchestrationMode")
	case s.rolling.running() && (!inline || changed && switches.RollingRefusesSetWrites):
		return notAllowed("The operation is not allowed on '%s' while a rolling upgrade is in progress.", s.name)
	case s.modelsInUse() >= maxModels && (s.grows(m) || changed && switches.ModelLimitRefusesWrites):
		return badRequest(
			"Virtual Machine Scale Set '%s' has reached its limit of %d models that may be referenced by one or more VMs belonging to the Virtual Machine Scale Set.",
			s.name, maxModels)
	}
	for _, e := range m.extensions {
		if s.leaving.find(e.name) != nil || slices.ContainsFunc(s.leaving, e.sharesHandler) {
			return markedForDeletion(e.name)
		}
		if e.requiredAtCreation() && s.model.extensions.find(e.name) == nil &&
			(!inline || !switches.ServiceFabricReturnsInline) {
			return badRequest("Extension '%s' with handler '%s' can only be specified when the scale set is created.",
				e.name, e.handler())
		}
	}
	return checkModel(s.name, m)
}
