package extensions

import (
	"cmp"
	"slices"
	"strings"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
)

// Claim is what one declaration asks of a target.
type Claim struct {
	Set     *spec.ExtensionSet
	Desired []*drift.DesiredExtension
	// Unusable are outlines of what it would ask for, were it not held. They overrule whatever they overlap.
	Unusable []*drift.DesiredExtension
	// Overruled is set by Overrule.
	Overruled []drift.Overruled
}

// Ranked reports whether the declarations have different priorities.
func Ranked(sets []*spec.ExtensionSet) bool {
	return slices.ContainsFunc(sets, func(set *spec.ExtensionSet) bool { return set.Priority != sets[0].Priority })
}

// Overrule takes out of each claim the extensions on which one of a higher priority disagrees with it.
// An extension goes whole, so that no version runs with settings that were written for another.
// An audited claim meets only audited ones. The lists are replaced, and never changed in place.
func Overrule(owner fleet.Owner, claims []*Claim) {
	ranked := slices.Clone(claims)
	slices.SortStableFunc(ranked, func(a, b *Claim) int { return cmp.Compare(b.Set.Priority, a.Set.Priority) })
	for i, lower := range ranked {
		for _, higher := range ranked[:i] {
			if higher.Set.Priority > lower.Set.Priority && Audits(owner, higher.Set) == Audits(owner, lower.Set) {
				higher.overrule(lower)
			}
		}
	}
}

func (c *Claim) overrule(lower *Claim) {
	var kept []*drift.DesiredExtension
	for _, extension := range lower.Desired {
		field, lost := c.dispute(extension)
		if !lost {
			kept = append(kept, extension)
			continue
		}
		c.takeOverNames(extension)
		lower.Overruled = append(lower.Overruled, drift.Overruled{
			Extension:      extension.Name,
			Field:          field,
			Set:            lower.Set.Name,
			Priority:       lower.Set.Priority,
			Winner:         c.Set.Name,
			WinnerPriority: c.Set.Priority,
		})
	}
	lower.Desired = kept
}

// dispute names a field that the claim gives differently. There is none to name for an unusable entry.
func (c *Claim) dispute(other *drift.DesiredExtension) (field string, disputed bool) {
	for _, own := range c.Desired {
		// Presence asks for no content, so it is at odds only with absence.
		anyContent := (own.Presence || other.Presence) && own.Absent == other.Absent
		if anyContent || own.Presence && !other.Audit || !overlap(own, other) {
			continue
		}
		if _, field := combine(own, other); field != "" {
			return field, true
		}
	}
	overlaps := func(outline *drift.DesiredExtension) bool { return overlap(outline, other) }
	return "", !other.Presence && slices.ContainsFunc(c.Unusable, overlaps)
}

// takeOverNames lets the winner's entry answer to the loser's names, under which it may be installed already.
func (c *Claim) takeOverNames(lost *drift.DesiredExtension) {
	for i, own := range c.Desired {
		if own.Absent || lost.Absent || !own.ExtensionType().Is(lost.ExtensionType()) {
			continue
		}
		content := own.Content
		for _, name := range append([]string{lost.Name}, lost.Aliases...) {
			if !strings.EqualFold(name, own.Name) && !fleet.HasName(content.Aliases, name) {
				content.Aliases = append(slices.Clip(content.Aliases), name)
			}
		}
		if len(content.Aliases) > len(own.Aliases) {
			c.Desired = slices.Clone(c.Desired)
			c.Desired[i] = Recast(own, content)
		}
	}
}

// byPriority returns what each declaration asks for once the disagreements are resolved.
func byPriority(
	owner fleet.Owner,
	sets []*spec.ExtensionSet,
	desired func(*spec.ExtensionSet) []*drift.DesiredExtension,
) func(*spec.ExtensionSet) []*drift.DesiredExtension {
	if !Ranked(sets) {
		return desired
	}
	claims := make([]*Claim, len(sets))
	for i, set := range sets {
		claims[i] = &Claim{Set: set, Desired: desired(set)}
	}
	Overrule(owner, claims)
	return func(set *spec.ExtensionSet) []*drift.DesiredExtension { return claims[slices.Index(sets, set)].Desired }
}
