package spec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"holdfast/internal/document"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
)

// Why says whether the declaration takes a scale set in, and by which keys.
func (s *ExtensionSet) Why(set *fleet.Resource) (matches bool, why string) {
	if !s.takesTypeOf(set) {
		return false, "match.types does not list " + string(set.ID.Type.Word())
	}
	held, failed := s.Match.clauses(set)
	if len(failed) > 0 {
		return false, strings.Join(failed, "; ")
	}
	for _, exclude := range s.Exclude {
		by, not := exclude.clauses(set)
		if len(not) == 0 && exclude.inGroups(set.ID.Subscription) && (exclude.OS == "" || exclude.OS == set.OS) {
			return false, "excluded: " + strings.Join(by, "; ")
		}
	}
	return true, strings.Join(held, "; ")
}

// Excludes reports whether only an exclude keeps the declaration from a scale set.
func (s *ExtensionSet) Excludes(set *fleet.Resource) bool {
	return len(s.Exclude) > 0 && s.takesTypeOf(set) && s.Match.mayMatchAs(set, set.OS) && !s.Matches(set)
}

// fewOf words alternatives, and only counts those of a long list.
func fewOf(words []string) string {
	const shown = 3
	if len(words) > shown+1 {
		words = append(slices.Clone(words[:shown]), fmt.Sprint("one of ", len(words)-shown, " more"))
	}
	return phrase.Or(words)
}

// clauses words each key, by asking a selector that has that key alone.
func (s Selector) clauses(set *fleet.Resource) (held, failed []string) {
	ask := func(alone Selector, what, have string, want []string) {
		switch {
		case alone.isZero():
		case alone.Matches(set):
			held = append(held, fmt.Sprintf("%s %s fits %s", what, have, fewOf(want)))
		default:
			failed = append(failed, fmt.Sprintf("%s %s does not fit %s", what, have, fewOf(want)))
		}
	}
	if s.All {
		held = append(held, "all: true")
	}
	var types []string
	for _, word := range s.Types {
		types = append(types, string(word))
	}
	ask(Selector{Types: s.Types}, "type", string(set.ID.Type.Word()), types)
	ask(Selector{Subscriptions: s.Subscriptions}, "subscription", set.ID.Subscription, s.Subscriptions)
	if len(s.ManagementGroups) > 0 {
		if clause, holds := s.groupClause(set.ID.Subscription); holds {
			held = append(held, clause)
		} else {
			failed = append(failed, clause)
		}
	}
	ask(Selector{ResourceGroups: s.ResourceGroups}, "resource group", set.ID.Group, s.ResourceGroups)
	ask(Selector{Names: s.Names}, "name", set.ID.Name, s.Names)
	ask(Selector{Locations: s.Locations}, "location", set.Location, s.Locations)
	for _, name := range slices.Sorted(maps.Keys(s.Tags)) {
		have := "(missing)"
		if value, tagged := set.Tag(name); tagged {
			have = document.Quote(value)
		}
		ask(Selector{Tags: map[string][]string{name: s.Tags[name]}}, "tag "+name, have, s.Tags[name])
	}
	ask(Selector{OS: s.OS}, "os", cmp.Or(string(set.OS), "(unknown)"), []string{string(s.OS)})
	return held, failed
}
