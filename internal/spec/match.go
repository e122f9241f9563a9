package spec

import (
	"slices"
	"strings"
	"unicode/utf8"

	"holdfast/internal/document"
	"holdfast/internal/fleet"
)

// Matches reports whether match picks the scale set and no exclude does. An
// unknown OS holds in match and not in exclude; see NeedsOS. So does an unknown management group; see UnknownGroup.
func (s *ExtensionSet) Matches(set *fleet.Resource) bool { return s.matchesAs(set, set.OS) }

// NeedsOS reports that the scale set's OS is unknown, and that knowing it
// could change the answer of Matches.
func (s *ExtensionSet) NeedsOS(set *fleet.Resource) bool {
	return set.OS == "" && s.Matches(set) && (!s.matchesAs(set, fleet.Linux) || !s.matchesAs(set, fleet.Windows))
}

func (s *ExtensionSet) matchesAs(set *fleet.Resource, os fleet.OS) bool {
	if !s.takesTypeOf(set) || !s.Match.mayMatchAs(set, os) {
		return false
	}
	for i := range s.Exclude {
		if e := &s.Exclude[i]; (e.OS == "" || e.OS == os) && e.matchesBesidesOS(set) {
			return false
		}
	}
	return true
}

// MayMatch is false only if the id alone shows that no scale set with or
// under it can match.
func (s *ExtensionSet) MayMatch(id fleet.ID) bool {
	m := &s.Match
	if !m.mayBeInGroups(id.Subscription) {
		return false
	}
	if m.isZero() || id.IsResource() && !s.Takes(id.Type) || !m.allowsSubscription(id.Subscription) ||
		id.Group != "" && !allows(m.ResourceGroups, id.Group) || id.Name != "" && !allows(m.Names, id.Name) {
		return false
	}
	for i := range s.Exclude {
		if s.Exclude[i].covers(id) {
			return false
		}
	}
	return true
}

// Matches reports whether every field that is set holds. An unknown OS holds, and an unknown management group does not.
// A selector with no field set picks nothing.
func (s Selector) Matches(set *fleet.Resource) bool {
	return s.allowsOS(set.OS) && s.matchesBesidesOS(set)
}

func (s *Selector) isZero() bool {
	return !s.All && s.OS == "" && len(s.ManagementGroups) == 0 &&
		len(s.Subscriptions)+len(s.ResourceGroups)+len(s.Names)+len(s.Locations)+len(s.Tags)+len(s.Types) == 0
}

func (s *Selector) allowsOS(os fleet.OS) bool { return s.OS == "" || os == "" || s.OS == os }

func (s *Selector) allowsSubscription(id string) bool {
	return len(s.Subscriptions) == 0 || fleet.HasName(s.Subscriptions, id)
}

func (s *Selector) mayMatchAs(set *fleet.Resource, os fleet.OS) bool {
	return s.allowsOS(os) && s.matchesOwnKeys(set) && s.mayBeInGroups(set.ID.Subscription)
}

func (s *Selector) matchesBesidesOS(set *fleet.Resource) bool {
	return s.matchesOwnKeys(set) && s.inGroups(set.ID.Subscription)
}

// matchesOwnKeys leaves out the keys whose answer may be unknown.
func (s *Selector) matchesOwnKeys(set *fleet.Resource) bool {
	if s.isZero() || !s.allowsTypeOf(set) || !allows(s.ResourceGroups, set.ID.Group) || !allows(s.Names, set.ID.Name) ||
		!s.allowsSubscription(set.ID.Subscription) {
		return false
	}
	if len(s.Locations) > 0 &&
		!slices.ContainsFunc(s.Locations, func(want string) bool { return sameLocation(want, set.Location) }) {
		return false
	}
	for name, values := range s.Tags {
		if value, ok := set.Tag(name); !ok || !allows(values, value) {
			return false
		}
	}
	return true
}

// covers reports whether the selector picks every scale set with or under the
// id. A part that the id lacks is empty, and only stars match that, which match
// every name too.
func (s *Selector) covers(id fleet.ID) bool {
	coversType := len(s.Types) == 0 || id.IsResource() && s.allowsType(id.Type)
	return !s.isZero() && coversType && s.OS == "" && len(s.Locations)+len(s.Tags) == 0 &&
		s.inGroups(id.Subscription) &&
		s.allowsSubscription(id.Subscription) && allows(s.ResourceGroups, id.Group) && allows(s.Names, id.Name)
}

func (s *Selector) takesAll() bool { return s.covers(fleet.ID{}) }

func allows(patterns []string, s string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool { return Glob(pattern, s) })
}

func sameLocation(a, b string) bool {
	for {
		a, b = strings.TrimLeft(a, " "), strings.TrimLeft(b, " ")
		if a == "" || b == "" {
			return a == b
		}
		x, xSize := firstFolded(a)
		y, ySize := firstFolded(b)
		if x != y {
			return false
		}
		a, b = a[xSize:], b[ySize:]
	}
}

// Glob reports whether the whole of s fits the pattern, in any letter case.
// In the pattern * stands for any characters and ? for any one. It returns only
// to the latest star, so for a given pattern its time is linear in s.
func Glob(pattern, s string) bool {
	pattern, s = trimSameStart(pattern, s)
	var afterStar, resume string
	starred := false
	for s != "" {
		if pattern != "" {
			if pattern[0] == '*' {
				pattern = pattern[1:]
				if pattern == "" {
					return true
				}
				afterStar = pattern
				resume = s
				starred = true
				continue
			}
			want, wantSize := firstFolded(pattern)
			have, size := firstFolded(s)
			if want == '?' || want == have {
				pattern, s = pattern[wantSize:], s[size:]
				continue
			}
		}
		if !starred {
			return false
		}
		_, size := utf8.DecodeRuneInString(resume)
		resume = resume[size:]
		pattern = afterStar
		s = resume
	}
	return strings.TrimLeft(pattern, "*") == ""
}

// trimSameStart spares the folding of plain characters that are spelled alike, which is most of a glob's work.
func trimSameStart(pattern, s string) (string, string) {
	i := 0
	for i < len(pattern) && i < len(s) && pattern[i] == s[i] && pattern[i] != '*' && pattern[i] < utf8.RuneSelf {
		i++
	}
	return pattern[i:], s[i:]
}

func firstFolded(s string) (r rune, size int) {
	r, size = utf8.DecodeRuneInString(s)
	return document.FoldRune(r), size
}
