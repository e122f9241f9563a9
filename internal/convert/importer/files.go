package importer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"holdfast/internal/document/tree"
)

// add puts an extension from a file on a scale set, which must not have its name yet.
func (s *session) add(set *scaleSet, e *extension, line int) {
	if s.replace(set, e, line) != nil {
		s.fail(line, "extension %.80q is given twice for one scale set; keep one of them", s.spoken(e.name))
	}
}

// replace is add for an extension that may take the place of its namesake, which it returns.
func (s *session) replace(set *scaleSet, e *extension, line int) *extension {
	if len(set.extensions) >= maxExtensions {
		s.fail(line, "a scale set has more than the limit of %d extensions", maxExtensions)
		return nil
	}
	return set.put(e)
}

// accountFor notes what an extension's source has besides what was taken.
func (s *session) accountFor(e *extension, source *tree.Node) {
	if paths := s.leftovers("", source); len(paths) > 0 {
		e.note("not carried over: %s", strings.Join(paths, ", "))
	}
}

// passOver counts, by type, the things in a file that carry no extensions.
func (s *session) passOver(types []string) {
	counts := map[string]int{}
	for _, name := range types {
		if name == "" {
			name = "without a type"
		}
		counts[name]++
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[name], name))
	}
	if len(parts) > 0 {
		s.note("only extensions are imported; passed over: %s", strings.Join(parts, ", "))
	}
}

// foldFile is fold for scale sets that a file may not name in full.
func (s *session) foldFile(sets []*scaleSet) {
	for _, set := range sets {
		for _, part := range []*string{&set.id.Group, &set.id.Name} {
			if strings.ContainsAny(*part, "*?") {
				*part = s.placeholder("name",
					"the input has a * or ? in this name, which match would read as a wildcard", "").Text
			}
		}
		if set.id.Name == "" {
			set.label = cmp.Or(set.label, "extensions")
			set.id.Name = s.placeholder("scaleSet", "the input does not say which scale set this is for", "").Text
		}
	}
	s.fold(sets, isInstalledByService)
}
