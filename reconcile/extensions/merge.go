package extensions

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
)

// Merge adds up what several declarations ask of one scale set. desiredBy gives
// each one's extensions. With auditOnly, nothing is enforced.
func Merge(
	set *fleet.Resource,
	sets []*spec.ExtensionSet,
	desiredBy func(*spec.ExtensionSet) []*drift.DesiredExtension,
	auditOnly bool,
) drift.Desired {
	desired := drift.Desired{
		Undeclared:   spec.Remove,
		Keep:         slices.Clip(agents),
		Inline:       true,
		Instances:    spec.InstancesAll,
		BatchPercent: 100,
		OS:           set.OS,
		Type:         set.ID.Type,
	}
	owner := set.Owner()
	governing := Governing(set, sets)
	desiredBy = byPriority(owner, sets, desiredBy)
	for _, declared := range sets {
		if offLimits(owner, declared) && declared.Mode == spec.Enforce {
			desired.Notices = append(desired.Notices, fmt.Sprintf(
				"AKS manages this %s, and changing it makes the cluster unsupported, "+
					"so ExtensionSet/%s only audits it; allowAKSManaged: true overrides that", set.ID.Type.Noun(),
				declared.Name))
		}
		audit := auditOnly || Audits(owner, declared)
		if declared.Cluster == "" || len(sets) == 1 { // a bootstrap's defaults overrule nobody's choice
			mergePruning(&desired, declared, audit)
		}
		if slices.Contains(governing, declared) && (declared.Cluster == "" || len(governing) == 1) {
			mergeRollout(&desired, declared, owner)
		}
		for _, w := range desiredBy(declared) {
			if audit && !w.Audit {
				audited := *w
				audited.Audit = true
				w = &audited
			}
			mergeExtension(&desired, w)
		}
	}
	shadowAuditedTwins(&desired)
	installs := func(w *drift.DesiredExtension) bool { return !w.Absent && !w.Presence }
	if !slices.ContainsFunc(desired.Extensions, installs) && desired.Undeclared == spec.Remove {
		desired.Undeclared = spec.Report // a list with nothing in it never means "remove everything"
	}
	return desired
}

// Governing returns the declarations whose rollout policies hold on a scale
// set: those that enforce, since an audit holds nothing back, or all if none does.
func Governing(set *fleet.Resource, sets []*spec.ExtensionSet) []*spec.ExtensionSet {
	if len(sets) == 1 {
		return sets
	}
	owner := set.Owner()
	enforcing := slices.DeleteFunc(slices.Clone(sets), func(declared *spec.ExtensionSet) bool {
		return Audits(owner, declared)
	})
	if len(enforcing) == 0 {
		return sets
	}
	return enforcing
}

// Audits reports whether a declaration writes nothing to the scale sets of an owner.
func Audits(owner fleet.Owner, declared *spec.ExtensionSet) bool {
	return declared.Mode == spec.Audit || offLimits(owner, declared)
}

func offLimits(owner fleet.Owner, declared *spec.ExtensionSet) bool {
	return owner == fleet.AKS && !declared.AllowAKSManaged
}

func mergePruning(desired *drift.Desired, declared *spec.ExtensionSet, audit bool) {
	undeclared := declared.Undeclared
	if audit && undeclared == spec.Remove {
		undeclared = spec.Report
	}
	desired.Undeclared = mostCautious(desired.Undeclared, undeclared, spec.Keep, spec.Report, spec.Remove)
	desired.Keep = append(desired.Keep, declared.Keep...)
	desired.Inline = desired.Inline && declared.Write == spec.Inline
}

func mergeRollout(desired *drift.Desired, declared *spec.ExtensionSet, owner fleet.Owner) {
	instances := cmp.Or(declared.Rollout.Instances, spec.InstancesSafe)
	if declared.Rollout.Instances == "" && owner == fleet.AzurePipelines {
		instances = spec.InstancesNone // an upgrade would interrupt the job that an agent is running
	}
	desired.Instances = mostCautious(desired.Instances, instances,
		spec.InstancesNone, spec.InstancesSafe, spec.InstancesAll)
	desired.BatchPercent = min(desired.BatchPercent, declared.Rollout.BatchPercent)
}

func mostCautious[T comparable](a, b T, order ...T) T {
	if slices.Index(order, b) < slices.Index(order, a) {
		return b
	}
	return a
}

func mergeExtension(desired *drift.Desired, next *drift.DesiredExtension) {
	// Any declaration of the same type asks for its presence too.
	covers := func(a, b *drift.DesiredExtension) bool {
		return b.Presence && !a.Absent && a.ExtensionType().Is(b.ExtensionType())
	}
	coversNext := func(known *drift.DesiredExtension) bool {
		return covers(known, next) && (!known.Presence || next.Requires == nil)
	}
	if slices.ContainsFunc(desired.Extensions, coversNext) {
		return
	}
	desired.Extensions = slices.DeleteFunc(desired.Extensions, func(known *drift.DesiredExtension) bool {
		return !next.Presence && covers(next, known)
	})

	// Enforced entries meet only enforced ones: combining the two sorts would
	// enforce fields that were to be audited, or let an audit block a repair.
	isTwin := func(known *drift.DesiredExtension) bool {
		return known.Set != next.Set && known.Audit == next.Audit && overlap(known, next)
	}
	holds := disagreements(desired.Extensions, next, isTwin)
	if len(holds) > 0 || slices.ContainsFunc(desired.Ignored, isTwin) {
		desired.Holds = append(desired.Holds, holds...)
		for _, known := range desired.Extensions {
			if isTwin(known) {
				desired.Ignored = append(desired.Ignored, known)
			}
		}
		desired.Extensions = slices.DeleteFunc(desired.Extensions, isTwin)
		desired.Ignored = append(desired.Ignored, next)
		return
	}
	i := slices.IndexFunc(desired.Extensions, isTwin)
	if i < 0 {
		desired.Extensions = append(desired.Extensions, next)
		return
	}
	known := desired.Extensions[i]
	content, _ := combine(known, next)
	merged := Recast(known, content)
	merged.Inline = known.Inline && next.Inline
	desired.Extensions[i] = merged
}

// disagreements looks at every twin, since next may share its name with one and its type with another.
func disagreements(
	list []*drift.DesiredExtension,
	next *drift.DesiredExtension,
	isTwin func(*drift.DesiredExtension) bool,
) (holds []drift.Hold) {
	for _, known := range list {
		if !isTwin(known) {
			continue
		}
		if _, disputed := combine(known, next); disputed != "" {
			holds = append(holds, *holdOn(known.Key(), DeclarationsDisagree,
				"ExtensionSet/%s and ExtensionSet/%s disagree on %s (%s); make them agree, or narrow a match, "+
					"or give one a higher priority",
				known.Set, next.Set, known.Name, disputed))
		}
	}
	return holds
}

// shadowAuditedTwins marks each audited extension that another declaration enforces.
func shadowAuditedTwins(desired *drift.Desired) {
	for _, list := range [][]*drift.DesiredExtension{desired.Extensions, desired.Ignored} {
		for i, audited := range list {
			if !audited.Audit {
				continue
			}
			enforces := func(other *drift.DesiredExtension) bool {
				return !other.Audit && other.Set != audited.Set && overlap(other, audited)
			}
			if slices.ContainsFunc(desired.Extensions, enforces) || slices.ContainsFunc(desired.Ignored, enforces) {
				twin := *audited
				twin.Shadow = true
				list[i] = &twin
			}
		}
	}
}

// overlap reports whether two declarations could be about one live extension.
func overlap(a, b *drift.DesiredExtension) bool {
	return answersTo(a, b.Name) || answersTo(b, a.Name) ||
		a.Publisher != "" && a.ExtensionType().Is(b.ExtensionType()) ||
		a.Absent != b.Absent && slices.ContainsFunc(a.Aliases, func(alias string) bool { return answersTo(b, alias) })
}

func answersTo(desired *drift.DesiredExtension, name string) bool {
	return strings.EqualFold(desired.Name, name) || fleet.HasName(desired.Aliases, name)
}

// combine fills the fields that a leaves out from b, or names one that they give differently.
func combine(a, b *drift.DesiredExtension) (content drift.Content, disputed string) {
	content = a.Content
	dispute := func(field string, differs bool) {
		if differs && disputed == "" {
			disputed = field
		}
	}
	dispute("state", a.Absent != b.Absent)
	dispute("publisher and type", a.Publisher != "" && b.Publisher != "" && !a.ExtensionType().Is(b.ExtensionType()))
	dispute("version", a.Version != b.Version)
	dispute("autoUpgradeMinorVersion", fill(&content.AutoUpgradeMinorVersion, b.AutoUpgradeMinorVersion))
	dispute("enableAutomaticUpgrade", fill(&content.EnableAutomaticUpgrade, b.EnableAutomaticUpgrade))
	dispute("suppressFailures", fill(&content.SuppressFailures, b.SuppressFailures))
	dispute("forceUpdateTag", fill(&content.ForceUpdateTag, b.ForceUpdateTag))
	dispute("settings", a.Settings != nil && b.Settings != nil && !jsonvalue.Equal(a.Settings, b.Settings))
	dispute("provisionAfter",
		a.ProvisionAfter != nil && b.ProvisionAfter != nil && !sameNames(a.ProvisionAfter, b.ProvisionAfter))
	dispute("protected settings", a.Protected() && b.Protected() && untaggedMark(a.Content) != untaggedMark(b.Content))
	dispute("protected settings", a.Protected() && b.Unstated == spec.ProtectedNone)
	dispute("protected settings", b.Protected() && a.Unstated == spec.ProtectedNone)
	dispute("removeAfter",
		a.RemoveAfter != "" && b.RemoveAfter != "" && !strings.EqualFold(a.RemoveAfter, b.RemoveAfter))

	content.RemoveAfter = cmp.Or(a.RemoveAfter, b.RemoveAfter)
	content.Prerequisites = a.Prerequisites.With(b.Prerequisites)
	if b.Requires != nil {
		content.Requires = append(append([]spec.Requirement{}, a.Requires...), b.Requires...)
		slices.Sort(content.Requires)
		content.Requires = slices.Compact(content.Requires)
	}
	if a.Publisher == "" {
		content.Publisher, content.Type = b.Publisher, b.Type
	}
	if a.Settings == nil {
		content.Settings = b.Settings
	}
	if a.ProvisionAfter == nil {
		content.ProvisionAfter = b.ProvisionAfter
	}
	if !a.Protected() {
		content.ProtectedSettings = b.ProtectedSettings
		content.FromKeyVault = b.FromKeyVault
		content.LiteralSecret = b.LiteralSecret
		content.Secrets = maps.Clone(b.Secrets)
		content.SecretNames = b.SecretNames
	}
	if content.Protected() {
		content.Unstated = ""
	} else if a.Unstated != spec.ProtectedNone {
		content.Unstated = cmp.Or(b.Unstated, a.Unstated)
	}
	content.RequiredAtCreation = a.RequiredAtCreation || b.RequiredAtCreation
	for _, name := range append([]string{b.Name}, b.Aliases...) {
		if !strings.EqualFold(name, a.Name) && !fleet.HasName(content.Aliases, name) {
			content.Aliases = append(slices.Clip(content.Aliases), name)
		}
	}
	return content, disputed
}

func untaggedMark(content drift.Content) string {
	content.ForceUpdateTag = nil
	return mark(content)
}

// fill sets a field that was left out, and reports whether both are set and differ.
func fill[T comparable](field **T, other *T) (differs bool) {
	if *field == nil {
		*field = other
	}
	return other != nil && **field != *other
}

func sameNames(a, b []string) bool {
	within := func(a, b []string) bool {
		return !slices.ContainsFunc(a, func(name string) bool { return !fleet.HasName(b, name) })
	}
	return within(a, b) && within(b, a)
}
