package spec

import (
	"slices"
	"time"

	"holdfast/internal/document"
	"holdfast/internal/fleet"
)

// This file matches by management group.
// No resource says which groups it lies in, so selectors are given an estate to ask.

var managementGroupsType = document.FoldedSet(document.FilledList(document.Text(readManagementGroup).Like(`^[\w()./-]+$`)))

func readManagementGroup(r *document.Reader, v document.Value) string {
	text, ok := r.Text(v)
	if !ok {
		return ""
	}
	name, ok := fleet.ParseManagementGroup(text)
	if !ok {
		r.Fail(
			v.Line,
			document.Quote(text)+" is not valid in "+v.Name,
			"give the group's id and not its display name, without wildcards, and put several in a list",
		)
	}
	return name
}

// inGroups reports whether a subscription is known to lie in one of the selector's groups, or it names none.
func (s *Selector) inGroups(subscription string) bool {
	holds := func(group string) bool { return s.Estate.Holds(group, subscription) }
	return len(s.ManagementGroups) == 0 || slices.ContainsFunc(s.ManagementGroups, holds)
}

// unknownGroup names a group that keeps it from being told whether a subscription lies in one, or returns "".
func (s *Selector) unknownGroup(subscription string) string {
	if s.inGroups(subscription) {
		return ""
	}
	for _, group := range s.ManagementGroups {
		if !s.Estate.Knows(group) {
			return group
		}
	}
	return ""
}

func (s *Selector) mayBeInGroups(subscription string) bool {
	return s.inGroups(subscription) || s.unknownGroup(subscription) != ""
}

// MayReach is false if the selector's subscriptions or management groups are known to leave a subscription out.
func (s *Selector) MayReach(subscription string) bool {
	return s.allowsSubscription(subscription) && s.mayBeInGroups(subscription)
}

// UnknownGroup names a management group that could not be read, and that decides whether the
// declaration matches a target or has an exception for it. It returns "" if there is none.
func (s *ExtensionSet) UnknownGroup(set *fleet.Resource, now time.Time) string {
	decides := func(selector *Selector) string {
		group := selector.unknownGroup(set.ID.Subscription)
		if group == "" || !selector.allowsOS(set.OS) || !selector.matchesOwnKeys(set) || !s.Matches(set) {
			return ""
		}
		return group
	}
	if group := decides(&s.Match); group != "" {
		return group
	}
	for i := range s.Exclude {
		if group := decides(&s.Exclude[i]); group != "" {
			return group
		}
	}
	for i := range s.Exceptions {
		if group := decides(&s.Exceptions[i].Match); group != "" && now.Before(s.Exceptions[i].Expires) {
			return group
		}
	}
	return ""
}

// UnknownGroups lists the management groups that the declaration names anywhere, and that could not be read.
func (s *ExtensionSet) UnknownGroups() []string { return unknownAmong(s.selectors()) }

// UnknownGroups is the same for a CloudConfig.
func (c *CloudConfig) UnknownGroups() []string { return unknownAmong(c.selectors()) }

// UnknownGroupsOf is UnknownGroups for a declaration that is a target of its own. Any other id has none.
func (d *Declarations) UnknownGroupsOf(id fleet.ID) []string {
	if config, is := d.Target(id).(*CloudConfig); is {
		return config.UnknownGroups()
	}
	return nil
}

func unknownAmong(selectors []*Selector) (groups []string) {
	for _, selector := range selectors {
		for _, group := range selector.ManagementGroups {
			if !selector.Estate.Knows(group) && !slices.Contains(groups, group) {
				groups = append(groups, group)
			}
		}
	}
	return groups
}

func (s *ExtensionSet) selectors() []*Selector {
	all := selectorsOf(&s.Match, s.Exclude, s.Rollout.Waves)
	for i := range s.Exceptions {
		all = append(all, &s.Exceptions[i].Match)
	}
	return all
}

func (c *CloudConfig) selectors() []*Selector {
	if c.Nodes == nil {
		return nil
	}
	return selectorsOf(&c.Nodes.Match, c.Nodes.Exclude, c.Rollout.Waves)
}

func selectorsOf(match *Selector, exclude []Selector, waves []Wave) []*Selector {
	all := []*Selector{match}
	for i := range exclude {
		all = append(all, &exclude[i])
	}
	for i := range waves {
		all = append(all, &waves[i].Match)
	}
	return all
}

func groupsIn(selectors []*Selector) (groups []string) {
	for _, selector := range selectors {
		groups = append(groups, selector.ManagementGroups...)
	}
	return groups
}

func (d *Declarations) namedGroups() (groups []string) {
	for _, set := range d.ExtensionSets {
		groups = append(groups, groupsIn(set.selectors())...)
	}
	for _, config := range All[*CloudConfig](d.Targets) {
		groups = append(groups, groupsIn(config.selectors())...)
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// Within returns a copy of the declarations whose selectors ask an estate. Nothing else about them differs.
func (d *Declarations) Within(estate *fleet.Estate) *Declarations {
	within := *d
	within.Estate = estate
	within.ExtensionSets = slices.Clone(d.ExtensionSets)
	within.Targets = slices.Clone(d.Targets)
	for i, set := range d.ExtensionSets {
		within.ExtensionSets[i] = set.Within(estate)
	}
	for i, target := range d.Targets {
		if config, is := target.(*CloudConfig); is {
			within.Targets[i] = config.Within(estate)
		}
	}
	return &within
}

// Within is Declarations.Within for one set. It returns the set itself if that names no group.
func (s *ExtensionSet) Within(estate *fleet.Estate) *ExtensionSet {
	if len(groupsIn(s.selectors())) == 0 {
		return s
	}
	within := *s
	within.Exclude = slices.Clone(s.Exclude)
	within.Exceptions = slices.Clone(s.Exceptions)
	within.Rollout.Waves = slices.Clone(s.Rollout.Waves)
	giveEstate(within.selectors(), estate)
	return &within
}

// Within is Declarations.Within for one CloudConfig.
func (c *CloudConfig) Within(estate *fleet.Estate) *CloudConfig {
	if len(groupsIn(c.selectors())) == 0 {
		return c
	}
	within := *c
	within.Nodes = new(*c.Nodes)
	within.Nodes.Exclude = slices.Clone(c.Nodes.Exclude)
	within.Rollout.Waves = slices.Clone(c.Rollout.Waves)
	giveEstate(within.selectors(), estate)
	return &within
}

func giveEstate(selectors []*Selector, estate *fleet.Estate) {
	for _, selector := range selectors {
		if len(selector.ManagementGroups) > 0 {
			selector.Estate = estate
		}
	}
}

// groupClause words the key managementGroups. It holds while it is unknown, as match does.
func (s *Selector) groupClause(subscription string) (clause string, holds bool) {
	for _, group := range s.ManagementGroups {
		if s.Estate.Holds(group, subscription) {
			return "its subscription lies in the management group " + group, true
		}
	}
	if group := s.unknownGroup(subscription); group != "" {
		return "its subscription may lie in the management group " + group + ", which cannot be read", true
	}
	return "its subscription does not lie in the management group " + fewOf(s.ManagementGroups), false
}
