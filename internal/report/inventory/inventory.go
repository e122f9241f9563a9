// Package inventory says which extensions run where, and at which versions.
// It holds no settings, and nothing that an extension has said.
package inventory

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"holdfast/internal/drift"
	"holdfast/internal/evidence"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
)

// Inventory is the output of `holdfast inventory`.
type Inventory struct {
	Version int `json:"version"`
	// Extensions are the most widespread first.
	Extensions []Extension `json:"extensions"`
	Targets    []Target    `json:"targets"`
	// Unreadable are the scopes and targets that are missing from it.
	Unreadable []drift.Unreadable `json:"unreadable"`
	// Denied are the lists of machines that the caller may not read.
	Denied []drift.Unreadable `json:"denied"`
}

// Extension sums up one publisher and type.
type Extension struct {
	Publisher string `json:"publisher"`
	Type      string `json:"type"`
	Count
	// Versions are the newest first.
	Versions []VersionCount `json:"versions"`
}

// Count is how far something has spread.
type Count struct {
	Targets  int `json:"targets"`
	Machines int `json:"machines"`
}

// VersionCount sums up one version of an extension.
type VersionCount struct {
	Version
	Count
}

// Version is the one that runs if a guest agent has reported it, and otherwise the one that is configured.
type Version struct {
	Number   string `json:"version"`
	Reported bool   `json:"reported"`
}

// Target is one scale set or machine.
type Target struct {
	ID   fleet.ID       `json:"target"`
	Type fleet.TypeWord `json:"type"`
	// Machines is absent if they were not read.
	Machines   *int        `json:"machines,omitempty"`
	Extensions []Installed `json:"extensions"`
}

// Installed is an extension on those of a target's machines on which it stands alike.
type Installed struct {
	Name      string `json:"name"`
	Publisher string `json:"publisher"`
	Type      string `json:"type"`
	Version
	Status    evidence.Status `json:"status"`
	Instances []string        `json:"instances"`
	// Sets are the ExtensionSets that ask for it there, if declarations were given.
	Sets []string `json:"extensionSets,omitempty"`
}

// ModelOnly is the status of an extension that a scale set's model has, and no machine is known to.
const ModelOnly evidence.Status = "model-only"

// ExtensionType returns the extension's publisher and type.
func (i *Installed) ExtensionType() fleet.ExtensionType {
	return fleet.ExtensionType{Publisher: i.Publisher, Type: i.Type}
}

// ExtensionType returns the extension's publisher and type.
func (e *Extension) ExtensionType() fleet.ExtensionType {
	return fleet.ExtensionType{Publisher: e.Publisher, Type: e.Type}
}

// DistinctVersions does not count a configured 1.2 beside a 1.2.3 that runs.
func (e *Extension) DistinctVersions() (count int) {
	for _, v := range e.Versions {
		runs := func(other VersionCount) bool {
			return other.Reported && strings.HasPrefix(other.Number+".", v.Number+".")
		}
		if v.Reported || !slices.ContainsFunc(e.Versions, runs) {
			count++
		}
	}
	return count
}

// describe lists what one target has. Machines that lack something of their model are listed as absent.
func describe(set *fleet.Resource, instances []fleet.Instance, declarations *spec.Declarations) Target {
	target := Target{ID: set.ID, Type: set.ID.Type.Word(), Extensions: []Installed{}}
	add := func(extension *fleet.Extension, version Version, status evidence.Status, instances ...string) {
		i := slices.IndexFunc(target.Extensions, func(known Installed) bool {
			return known.Name == extension.Name && extension.Is(known.ExtensionType()) && known.Version == version &&
				known.Status == status
		})
		if i < 0 {
			i = len(target.Extensions)
			target.Extensions = append(target.Extensions, Installed{
				Name:      extension.Name,
				Publisher: extension.Publisher,
				Type:      extension.Type,
				Version:   version,
				Status:    status,
				Instances: []string{},
				Sets:      declaring(declarations, set, extension.ExtensionType),
			})
		}
		target.Extensions[i].Instances = append(target.Extensions[i].Instances, instances...)
	}

	slices.SortFunc(instances, func(a, b fleet.Instance) int {
		return cmp.Or(len(a.ID)-len(b.ID), strings.Compare(a.ID, b.ID))
	})
	for _, instance := range instances {
		for i := range instance.Extensions {
			has := &instance.Extensions[i]
			report := instance.Reports[drift.Key(has.Name)]
			version := Version{Number: cmp.Or(report.Version, has.Version), Reported: report.Version != ""}
			add(has, version, evidence.StatusOn(&instance, has), instance.ID)
		}
	}
	for i := range set.Extensions {
		inModel := &set.Extensions[i]
		var lacking []string
		for _, instance := range instances {
			if fleet.FindType(instance.Extensions, inModel.ExtensionType) == nil {
				lacking = append(lacking, instance.ID)
			}
		}
		if len(lacking) == len(instances) {
			add(inModel, Version{Number: inModel.Version}, ModelOnly)
		}
		if len(lacking) > 0 {
			add(inModel, Version{}, evidence.Absent, lacking...)
		}
	}
	slices.SortStableFunc(target.Extensions, func(a, b Installed) int {
		return cmp.Or(strings.Compare(keyOf(a.ExtensionType()), keyOf(b.ExtensionType())),
			compareVersions(b.Version, a.Version))
	})
	return target
}

func declaring(declarations *spec.Declarations, set *fleet.Resource, extension fleet.ExtensionType) (names []string) {
	if declarations == nil {
		return nil
	}
	asks := func(e spec.Extension) bool { return !e.Absent && e.ExtensionType().Is(extension) }
	for _, declared := range declarations.ExtensionSets {
		if slices.ContainsFunc(declared.Extensions, asks) && declared.Matches(set) {
			names = append(names, declared.Name)
		}
	}
	return names
}

func keyOf(extension fleet.ExtensionType) string { return strings.ToLower(extension.String()) }

// sumUp counts each target once for an extension, and once for each of its versions.
func sumUp(targets []Target) []Extension {
	type versionOf struct {
		key string
		Version
	}
	byKey := map[string]*Extension{}
	for _, target := range targets {
		counted := map[string]bool{}
		countedAt := map[versionOf]bool{}
		for _, installed := range target.Extensions {
			if installed.Status == evidence.Absent {
				continue
			}
			key := keyOf(installed.ExtensionType())
			if byKey[key] == nil {
				byKey[key] = &Extension{Publisher: installed.Publisher, Type: installed.Type}
			}
			sum := byKey[key]
			i := slices.IndexFunc(sum.Versions, func(v VersionCount) bool { return v.Version == installed.Version })
			if i < 0 {
				i = len(sum.Versions)
				sum.Versions = append(sum.Versions, VersionCount{Version: installed.Version})
			}
			at := versionOf{key, installed.Version}
			sum.add(len(installed.Instances), counted[key])
			sum.Versions[i].add(len(installed.Instances), countedAt[at])
			counted[key] = true
			countedAt[at] = true
		}
	}
	all := []Extension{}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		slices.SortFunc(byKey[key].Versions, func(a, b VersionCount) int {
			return compareVersions(b.Version, a.Version)
		})
		all = append(all, *byKey[key])
	}
	slices.SortStableFunc(all, func(a, b Extension) int { return b.Targets - a.Targets })
	return all
}

func (c *Count) add(machines int, targetCounted bool) {
	c.Machines += machines
	if !targetCounted {
		c.Targets++
	}
}

// compareVersions puts 1.9 before 1.10, and a configured version before the same one that runs.
func compareVersions(a, b Version) int {
	order := slices.CompareFunc(strings.Split(a.Number, "."), strings.Split(b.Number, "."), func(x, y string) int {
		return cmp.Or(len(x)-len(y), strings.Compare(x, y))
	})
	return cmp.Or(order, strings.Compare(strconv.FormatBool(a.Reported), strconv.FormatBool(b.Reported)))
}
