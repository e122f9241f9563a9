package importer

import (
	"bytes"
	"slices"
	"strings"

	"holdfast/internal/fleet"
	"holdfast/internal/spec"
)

// reach is where a policy applies, as far as a selection can say. It holds every resource that the policy
// applies to, and no other unless something is unsaid. Its zero value is everything.
type reach struct {
	selection
	never bool
	// unsaid names the tests that the selection leaves out.
	unsaid []string
}

func reachOf(t term) reach {
	if len(t.values) == 0 {
		return reach{never: true}
	}
	return reach{selection: selection{match: selector{t}}}
}

func unsaidReach(tests ...string) reach { return reach{unsaid: tests} }

func locationReach(locations []string) reach {
	var names []string
	for _, location := range locations {
		if !hasUnknown(location) {
			location = strings.ToLower(strings.ReplaceAll(location, " ", ""))
		}
		names = append(names, location)
	}
	return reachOf(termOf(locationField, distinct(names)...))
}

func (r reach) isExact() bool { return len(r.unsaid) == 0 }

func (r reach) isEverything() bool {
	return !r.never && r.isExact() && len(r.match)+len(r.exclude) == 0
}

// equals compares the selections, and not what is unsaid.
func (r reach) equals(other reach) bool {
	same := func(a, b selector) bool { return bytes.Equal(a.node().JSON(), b.node().JSON()) }
	return same(r.match, other.match) && slices.EqualFunc(r.exclude, other.exclude, same)
}

// mayMeet is false only if no scale set can be selected by both.
func (r reach) mayMeet(other reach) bool {
	both := r.and(other)
	takesAllOut := func(exclude selector) bool {
		// Of two management groups, both has only the first.
		return covers(exclude, both.match) || covers(exclude, other.match)
	}
	return !both.never && !slices.ContainsFunc(both.exclude, takesAllOut)
}

// covers reports whether one selector is sure to hold wherever another does.
func covers(wide, narrow selector) bool {
	for _, t := range wide {
		at := narrow.index(t.attribute)
		if at < 0 {
			return false
		}
		if values, exact := common(narrow[at].values, t.values); !exact || !slices.Equal(values, narrow[at].values) {
			return false
		}
	}
	return true
}

// tests names all that a reach asks about.
func (r reach) tests() []string {
	names := slices.Clone(r.unsaid)
	for _, s := range append([]selector{r.match}, r.exclude...) {
		for _, t := range s {
			names = append(names, "a choice that involves "+t.describe())
		}
	}
	return distinct(names)
}

func (a attribute) describe() string {
	switch a.field {
	case tagField:
		return "the tag " + a.tag
	case osField:
		return "os"
	}
	return fieldKeys[a.field]
}

func (r reach) and(other reach) reach {
	if r.never || other.never {
		return reach{never: true}
	}
	both := reach{
		selection: selection{match: slices.Clone(r.match), exclude: slices.Concat(r.exclude, other.exclude)},
		unsaid:    distinct(slices.Concat(r.unsaid, other.unsaid)),
	}
	for _, t := range other.match {
		at := both.match.index(t.attribute)
		if at < 0 {
			both.match = append(both.match, t)
			continue
		}
		values, exact := common(both.match[at].values, t.values)
		switch {
		case !exact, t.field == managementGroupField && len(values) == 0: // one group may lie in the other
			both.unsaid = append(both.unsaid, "a second test of "+t.describe())
		case len(values) == 0:
			return reach{never: true}
		default:
			both.match[at].values = values
		}
	}
	return both
}

func isGlob(value string) bool { return strings.ContainsAny(value, "*?") }

// common returns the values that fit both lists. It cannot where both have globs.
func common(a, b []string) (values []string, exact bool) {
	if slices.Equal(b, []string{anyValue}) || slices.Equal(a, b) {
		return a, true
	}
	if slices.Equal(a, []string{anyValue}) {
		return b, true
	}
	if slices.ContainsFunc(a, hasUnknown) || slices.ContainsFunc(b, hasUnknown) {
		return nil, false
	}
	if slices.ContainsFunc(a, isGlob) {
		a, b = b, a
	}
	if slices.ContainsFunc(a, isGlob) {
		return nil, false
	}
	return slices.DeleteFunc(slices.Clone(a), func(value string) bool {
		return !slices.ContainsFunc(b, func(pattern string) bool { return spec.Glob(pattern, value) })
	}), true
}

// not is everything else. Of a reach that is too wide, it would be too narrow, so then it says nothing.
func (r reach) not() reach {
	switch {
	case r.never:
		return reach{}
	case r.isEverything():
		return reach{never: true}
	case !r.isExact():
	case len(r.exclude) == 0 && len(r.match) == 1 && r.match.has(osField):
		return reachOf(termOf(osField, string(otherOS(fleet.OS(r.match[0].values[0])))))
	case len(r.exclude) == 0:
		return reach{selection: selection{exclude: []selector{r.match}}}
	case len(r.exclude) == 1 && len(r.match) == 0:
		return reach{selection: selection{match: r.exclude[0]}}
	}
	return unsaidReach(r.tests()...)
}

func otherOS(os fleet.OS) fleet.OS {
	if os == fleet.Linux {
		return fleet.Windows
	}
	return fleet.Linux
}

// anyOf is the narrowest reach that holds all of some.
func anyOf(choices []reach) reach {
	choices = slices.DeleteFunc(slices.Clone(choices), func(r reach) bool { return r.never })
	switch {
	case len(choices) == 0:
		return reach{never: true}
	case len(choices) == 1:
		return choices[0]
	case slices.ContainsFunc(choices, reach.isEverything):
		return reach{}
	}
	if either, exact := oneList(choices); exact {
		return either
	}
	// To meet any of them is not to fail them all, which one exclude may say.
	var failsAll reach
	for _, choice := range choices {
		failsAll = failsAll.and(choice.not())
	}
	if either := failsAll.not(); either.isExact() {
		return either
	}
	either := reach{selection: selection{match: hull(choices)}}
	for _, choice := range choices {
		either.unsaid = append(either.unsaid, choice.tests()...)
	}
	either.unsaid = distinct(either.unsaid)
	return either
}

// hull has a term for each attribute that all choices ask about, with the values of them all.
func hull(choices []reach) (match selector) {
	for _, t := range choices[0].match {
		var values []string
		shared := true
		for _, choice := range choices {
			at := choice.match.index(t.attribute)
			if shared = at >= 0; !shared {
				break
			}
			values = append(values, choice.match[at].values...)
		}
		// An empty value is a value too, which distinct would drop.
		hasEmpty := slices.Contains(values, "")
		values = distinct(values)
		if hasEmpty {
			values = append(values, "")
		}
		if shared && (t.field != osField || len(values) == 1) {
			match = append(match, term{t.attribute, values})
		}
	}
	return match
}

// oneList joins choices that differ only in the values of one attribute.
func oneList(choices []reach) (either reach, exact bool) {
	first := choices[0].match
	differing := map[int]bool{}
	for _, choice := range choices {
		if !choice.isExact() || len(choice.exclude) > 0 || len(choice.match) != len(first) {
			return reach{}, false
		}
		for _, t := range choice.match {
			at := first.index(t.attribute)
			if at < 0 {
				return reach{}, false
			}
			if !slices.Equal(first[at].values, t.values) {
				differing[at] = true
			}
		}
	}
	return reach{selection: selection{match: hull(choices)}}, len(differing) <= 1
}
