package demo

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"holdfast/internal/demo/shape"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
)

// madeUpSettings stand for public settings that a shape does not hold.
const madeUpSettings = `{"madeUp":"the real settings were not captured"}`

var majorMinor = regexp.MustCompile(`^\d+\.\d+`)

// ownerTags are those by which each owner is known.
var ownerTags = map[fleet.Owner]string{
	fleet.AKS:            "aks-managed-poolName",
	fleet.CAPZ:           "sigs.k8s.io_cluster-api-provider-azure_role",
	fleet.AzurePipelines: "__AzureDevOpsElasticPool",
}

// copyFleet gives the local Azure the scale sets of a shape.
func (w *workbench) copyFleet(copied *shape.Fleet, declarations *spec.Declarations) {
	instances := 0
	for i := range copied.ScaleSets {
		s := &copied.ScaleSets[i]
		view := viewOf(s)
		if err := w.addScaleSet(copyOf(s, view, declarations), s.CollectionRule); err != nil {
			w.log.line("dev", "leaves out "+nameOf(view.ID)+", which the local Azure refuses: "+err.Error())
			continue
		}
		w.fleet.sets = append(w.fleet.sets, view)
		instances += s.Instances
	}
	w.fleet.copied = true
	w.log.line("azure",
		fmt.Sprintf("has a copy of %s, with %s", count(len(w.fleet.sets), "scale set"), count(instances, "instance")))
}

// warnOfTags names the tags that selectors ask for, and that a shape cannot tell of.
func (w *workbench) warnOfTags(declarations *spec.Declarations) {
	if w.shape == nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(shape.TagPatterns(declarations))) {
		if !fleet.HasName(w.shape.Tags, name) {
			w.log.line("dev",
				"the tag "+name+
					" was not captured, so no copied scale set has it; capture again with these declarations")
		}
	}
}

// viewOf returns a scale set as selectors see it.
func viewOf(s *shape.ScaleSet) *fleet.Resource {
	view := &fleet.Resource{ID: s.ID(), Location: s.Location, OS: s.OS, Tags: map[string]string{}}
	maps.Copy(view.Tags, s.Tags)
	for _, e := range s.Extensions {
		extensionType := fleet.ExtensionType{Publisher: e.Publisher, Type: e.Type}
		view.Extensions = append(view.Extensions, fleet.Extension{Name: e.Name, ExtensionType: extensionType})
	}
	if s.Owner != "" && view.Owner() != s.Owner {
		view.Tags[ownerTags[s.Owner]] = "copied"
	}
	if _, tagged := view.Tag(fleet.PauseTag); s.Paused && !tagged {
		view.Tags[fleet.PauseTag] = "copied"
	}
	return view
}

func copyOf(s *shape.ScaleSet, view *fleet.Resource, declarations *spec.Declarations) arm.ScaleSet {
	set := modelOf(view, arm.Policy(s.Policy))
	set.Capacity = s.Instances
	set.Flexible = s.Flexible
	set.NoProfile = s.NoModel
	set.AutomaticRepairs = s.AutomaticRepairs
	set.SystemIdentity = s.SystemIdentity
	if s.UserIdentity {
		group := arm.GroupID(s.Subscription, s.Group)
		set.UserIdentities = []string{group + "/providers/Microsoft.ManagedIdentity/userAssignedIdentities/dev"}
	}
	// The local Azure knows two health signals. Service Fabric's own is not among them.
	reportsHealth := slices.ContainsFunc(view.Extensions, fleet.Extension.IsHealth)
	set.Probe = !reportsHealth && (s.HealthProbe || s.Policy == fleet.Rolling)
	set.AutomaticOSUpgrade = s.AutomaticOSUpgrade && (reportsHealth || set.Probe)
	for i, e := range s.Extensions {
		declared := shape.Declared(declarations, view, view.Extensions[i].ExtensionType)
		set.Extensions = append(set.Extensions, copyOfExtension(e, declared))
	}
	return set
}

// copyOfExtension takes from the declaration what a shape does not hold, unless that is known to differ.
func copyOfExtension(e shape.Extension, declared spec.Extension) arm.Extension {
	copied := arm.Extension{
		Name:                    e.Name,
		Publisher:               e.Publisher,
		Type:                    e.Type,
		Version:                 majorMinor.FindString(strings.TrimSpace(e.Version)),
		AutoUpgradeMinorVersion: e.AutoUpgradeMinorVersion,
		EnableAutomaticUpgrade:  e.EnableAutomaticUpgrade,
		SuppressFailures:        e.SuppressFailures,
		ProvisionAfter:          e.ProvisionAfter,
	}
	switch {
	case e.Settings == "":
	case e.Settings == shape.Different || declared.Settings == nil:
		copied.Settings = madeUpSettings
	default:
		copied.Settings = string(declared.Settings)
	}
	if declared.ForceUpdateTag != nil {
		copied.ForceUpdateTag = *declared.ForceUpdateTag
	}
	return copied
}
