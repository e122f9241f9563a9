package importer

import (
	"cmp"
	"slices"
	"strings"

	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
)

// scaleSet is one as any source gives it, or by its id's type a single machine.
// Any part of its id may be empty, or hold markers.
type scaleSet struct {
	id         fleet.ID
	os         fleet.OS
	extensions []*extension
	notes      []string
	// label names the declaration where the id cannot.
	label string
	// location and tags are given only where its neighbours are known, since only then can they select it.
	location string
	tags     map[string]string
	known    extent
	// number is its place in the factIndex.
	number int
}

// extent says how far around a scale set all others are known.
type extent int

const (
	onlyItself extent = iota
	wholeGroup
	wholeSubscription
)

func (v *scaleSet) title() string { return cmp.Or(v.label, v.id.Name) }

// put adds an extension, in place of any of the same name.
func (v *scaleSet) put(e *extension) (replaced *extension) {
	at := slices.IndexFunc(v.extensions, func(other *extension) bool {
		return e.name != "" && strings.EqualFold(other.name, e.name)
	})
	if at < 0 {
		v.extensions = append(v.extensions, e)
		return nil
	}
	replaced, v.extensions[at] = v.extensions[at], e
	return replaced
}

// readOS takes the operating system that an osType names.
// Without one the match is wider, so any other text gets a note.
func (v *scaleSet) readOS(osType string) {
	switch os := fleet.OS(strings.ToLower(strings.TrimSpace(osType))); {
	case os == fleet.Linux, os == fleet.Windows:
		v.os = os
	case os != "" && !hasUnknown(osType):
		v.notes = append(v.notes, "an osType is neither Linux nor Windows, and is passed over; check match.os")
	}
}

// maxExtensions is far above what a scale set can run.
const maxExtensions = 200

// carriers are the types of resource that carry extensions, by Resource Manager's names in lower case.
var carriers = map[string]fleet.Type{
	"microsoft.compute/virtualmachinescalesets": fleet.ScaleSetType,
	"microsoft.compute/virtualmachines":         fleet.MachineType,
	"microsoft.hybridcompute/machines":          fleet.ArcType,
}

// carrierOf reads a type of resource, which may be that of a carrier's extensions.
func carrierOf(resourceType string) (carrier fleet.Type, isExtension, ok bool) {
	name, isExtension := strings.CutSuffix(strings.TrimRight(strings.ToLower(resourceType), "/"), "/extensions")
	carrier, ok = carriers[name]
	return carrier, isExtension, ok
}

// carrierID reads the id of a scale set or a machine, or of something under it.
func carrierID(text string) (fleet.ID, bool) {
	if id, _, ok := fleet.SplitMachineID(text); ok {
		return id, true
	}
	id, _, ok := fleet.SplitID(text)
	return id, ok && id.IsScaleSet()
}

// machineSuffix ends the name of a declaration that comes from single machines.
func machineSuffix(t fleet.Type) string {
	if t == fleet.ScaleSetType {
		return ""
	}
	return "-" + string(t.Word())
}

// each lists one part of some scale sets, sorted and without repeats.
func each(sets []*scaleSet, part func(*scaleSet) string) []string {
	parts := make([]string, len(sets))
	for i, set := range sets {
		parts[i] = part(set)
	}
	parts = distinct(parts)
	slices.SortFunc(parts, func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) })
	return parts
}

// titles names scale sets, or the first dozen.
func titles(sets []*scaleSet) string { return phrase.List(each(sets, (*scaleSet).title), 12) }

// sharedName is the words that the names of scale sets start with, or else the group that they share, or "".
func sharedName(sets []*scaleSet) string {
	names := each(sets, (*scaleSet).title)
	if len(names) == 1 {
		return names[0]
	}
	words := func(name string) []string {
		return strings.FieldsFunc(strings.ToLower(strings.TrimRight(name, "0123456789")), func(r rune) bool {
			return r == '-' || r == '_'
		})
	}
	var shared []string
	for i, name := range names {
		own, n := words(name), 0
		for n < min(len(own), len(shared)) && own[n] == shared[n] {
			n++
		}
		shared = shared[:n]
		if i == 0 {
			shared = own
		}
	}
	if name := strings.Join(shared, "-"); len(name) >= 2 && !slices.ContainsFunc(names, hasUnknown) {
		return name
	}
	if groups := each(sets, func(v *scaleSet) string { return v.id.Group }); len(groups) == 1 {
		return groups[0]
	}
	return ""
}
