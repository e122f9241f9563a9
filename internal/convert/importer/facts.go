package importer

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"holdfast/internal/document"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
)

// fact is one value of one attribute, with the scale sets that have it.
type fact struct {
	attribute
	// value is as it was first spelled.
	value string
	sets  []*scaleSet
}

type factKey struct {
	attribute
	folded string
}

// factIndex has what selectors can ask of the scale sets that are known.
type factIndex struct {
	sets  []*scaleSet
	facts map[factKey]*fact
	// shared are the facts of several scale sets, names aside, in the order in which exclude prefers them.
	shared []*fact
	// values are each scale set's own, by its number.
	values []map[attribute]string
}

// newFactIndex numbers the scale sets. It leaves out the tags that a selector should not rest on.
func (s *session) newFactIndex(sets []*scaleSet) *factIndex {
	x := &factIndex{sets: sets, facts: map[factKey]*fact{}}
	invalid := s.invalidTags(sets)
	spellings := map[string]string{}
	for i, set := range sets {
		set.number = i
		values := map[attribute]string{
			{field: subscriptionField}: set.id.Subscription,
			{field: groupField}:        set.id.Group,
			{field: nameField}:         set.id.Name,
			{field: locationField}:     strings.ReplaceAll(set.location, " ", ""),
			{field: osField}:           string(set.os),
		}
		maps.DeleteFunc(values, func(_ attribute, value string) bool { return value == "" })
		for name, value := range set.tags {
			if key := document.Fold(name); !invalid[key] {
				spellings[key] = cmp.Or(spellings[key], name)
				values[attribute{tagField, spellings[key]}] = value
			}
		}
		for a, value := range values {
			x.add(set, a, value)
			if a.field == tagField {
				x.add(set, a, anyValue)
			}
		}
		x.values = append(x.values, values)
	}
	for _, f := range x.facts {
		if len(f.sets) > 1 && f.field != nameField {
			x.shared = append(x.shared, f)
		}
	}
	vagueness := func(f *fact) int { return strings.Count(f.value, anyValue) }
	slices.SortFunc(x.shared, func(a, b *fact) int {
		return cmp.Or(vagueness(a)-vagueness(b), preferred(a.attribute, b.attribute), strings.Compare(a.value, b.value))
	})
	return x
}

func (x *factIndex) add(set *scaleSet, a attribute, value string) {
	key := factKey{a, document.Fold(value)}
	if x.facts[key] == nil {
		x.facts[key] = &fact{attribute: a, value: value}
	}
	x.facts[key].sets = append(x.facts[key].sets, set)
}

// invalidTags finds, by their folded names, the tags that come and go, or that a selector cannot quote.
func (s *session) invalidTags(sets []*scaleSet) map[string]bool {
	invalid := map[string]bool{}
	checked := map[[2]string]bool{}
	for _, set := range sets {
		for name, value := range set.tags {
			if checked[[2]string{name, value}] {
				continue
			}
			checked[[2]string{name, value}] = true
			key := document.Fold(name)
			invalid[key] = invalid[key] || key == fleet.PauseTag || strings.HasPrefix(key, "hidden-") ||
				strings.ContainsAny(value, "*?") || spec.LooksLikeReference(name+value) || s.isSecret(name, value)
		}
	}
	return invalid
}

// preferred orders the attributes from the one that most likely tells why scale sets are alike.
func preferred(a, b attribute) int {
	order := []field{osField, tagField, groupField, subscriptionField, locationField}
	return cmp.Or(slices.Index(order, a.field)-slices.Index(order, b.field), strings.Compare(a.tag, b.tag))
}

// marks says, by their numbers, which scale sets are among some.
type marks []bool

func (x *factIndex) marksOf(sets []*scaleSet) marks {
	marked := make(marks, len(x.sets))
	for _, set := range sets {
		marked[set.number] = true
	}
	return marked
}

func (m marks) has(set *scaleSet) bool { return m[set.number] }

// among returns those of some scale sets that are marked.
func (m marks) among(sets []*scaleSet) (marked []*scaleSet) {
	for _, set := range sets {
		if m.has(set) {
			marked = append(marked, set)
		}
	}
	return marked
}

// having returns the scale sets that have one of a term's values.
func (x *factIndex) having(t term) (sets []*scaleSet) {
	for _, value := range t.values {
		if f := x.facts[factKey{t.attribute, document.Fold(value)}]; f != nil {
			sets = append(sets, f.sets...)
		}
	}
	return sets
}

// selected returns those of some scale sets that a match picks. As in any match, an unknown OS holds.
func (x *factIndex) selected(match selector, sets []*scaleSet) []*scaleSet {
	for _, t := range match {
		if len(sets) == 0 {
			break
		}
		met := x.marksOf(x.having(t))
		sets = slices.DeleteFunc(slices.Clone(sets), func(set *scaleSet) bool {
			return !met.has(set) && (t.field != osField || set.os != "")
		})
	}
	return sets
}

// covering returns the term with the members' values of an attribute. It has none if a member lacks it.
func (x *factIndex) covering(a attribute, members []*scaleSet) term {
	byFolded := map[string]string{}
	for _, member := range members {
		value, has := x.values[member.number][a]
		if !has {
			return term{attribute: a}
		}
		folded := document.Fold(value)
		byFolded[folded] = cmp.Or(byFolded[folded], value)
	}
	t := term{attribute: a}
	for _, folded := range slices.Sorted(maps.Keys(byFolded)) {
		t.values = append(t.values, byFolded[folded])
	}
	return t
}
