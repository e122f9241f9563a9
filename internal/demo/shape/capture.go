package shape

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
)

// Capture makes shapes of scale sets.
type Capture struct {
	declarations *spec.Declarations
	// patterns are the values that selectors ask of each tag, by its name in lower case.
	patterns map[string][]string
	// verbatim names the tags whose own values are wanted.
	verbatim []string
	// Notices say where a shape differs from its scale set in a way that matters.
	Notices []string
}

// NewCapture keeps the tags that the declarations select by, and those that are named.
func NewCapture(declarations *spec.Declarations, tags []string) *Capture {
	c := &Capture{declarations: declarations, patterns: TagPatterns(declarations)}
	for _, name := range tags {
		c.verbatim = append(c.verbatim, strings.ToLower(name))
	}
	return c
}

// TagPatterns returns the values that any selector asks of each tag, by its name in lower case.
func TagPatterns(declarations *spec.Declarations) map[string][]string {
	patterns := map[string][]string{}
	add := func(selectors ...spec.Selector) {
		for _, selector := range selectors {
			for name, values := range selector.Tags {
				name = strings.ToLower(name)
				patterns[name] = append(patterns[name], values...)
			}
		}
	}
	addWaves := func(rollout spec.Rollout) {
		for _, wave := range rollout.Waves {
			add(wave.Match)
		}
	}
	for _, set := range declarations.ExtensionSets {
		add(set.Match)
		add(set.Exclude...)
		addWaves(set.Rollout)
		for _, exception := range set.Exceptions {
			add(exception.Match)
		}
	}
	for _, config := range spec.All[*spec.CloudConfig](declarations.Targets) {
		addWaves(config.Rollout)
		if config.Nodes != nil {
			add(config.Nodes.Match)
			add(config.Nodes.Exclude...)
		}
	}
	return patterns
}

// Fleet returns the shape of some scale sets, but for their data collection rules, which a model does not show.
func (c *Capture) Fleet(sets []*fleet.Resource) *Fleet {
	tags := slices.AppendSeq(slices.Clone(c.verbatim), maps.Keys(c.patterns))
	slices.Sort(tags)
	f := &Fleet{Version: Version, Tags: slices.Compact(tags)}
	for _, set := range sets {
		f.ScaleSets = append(f.ScaleSets, c.scaleSet(set, f.Tags))
	}
	return f
}

func (c *Capture) scaleSet(set *fleet.Resource, tags []string) ScaleSet {
	_, paused := set.Tag(fleet.PauseTag)
	s := ScaleSet{
		Subscription:       set.ID.Subscription,
		Group:              set.ID.Group,
		Name:               set.ID.Name,
		Location:           set.Location,
		OS:                 set.OS,
		Policy:             set.Policy,
		Instances:          set.Capacity,
		Tags:               map[string]string{},
		Owner:              set.Owner(),
		Paused:             paused,
		Flexible:           set.Flexible,
		NoModel:            !set.HasProfile,
		HealthProbe:        set.HealthProbe,
		AutomaticRepairs:   set.AutomaticRepairs,
		AutomaticOSUpgrade: set.AutomaticOSUpgrade,
		SystemIdentity:     set.Identity.System,
		UserIdentity:       set.Identity.User,
	}
	for _, name := range tags {
		if value, has := set.Tag(name); has {
			s.Tags[name] = c.tagValue(set.ID, name, value)
		}
	}
	for _, live := range set.Extensions {
		s.Extensions = append(s.Extensions, Extension{
			Name:                    live.Name,
			Publisher:               live.Publisher,
			Type:                    live.Type,
			Version:                 live.Version,
			AutoUpgradeMinorVersion: isTrue(live.AutoUpgradeMinorVersion),
			EnableAutomaticUpgrade:  isTrue(live.EnableAutomaticUpgrade),
			SuppressFailures:        isTrue(live.SuppressFailures),
			ProvisionAfter:          live.ProvisionAfter,
			Settings:                compare(live.Settings, Declared(c.declarations, set, live.ExtensionType).Settings),
		})
	}
	return s
}

func isTrue(flag *bool) bool { return flag != nil && *flag }

func compare(live, declared json.RawMessage) Settings {
	live = jsonvalue.Object(live)
	switch {
	case declared != nil && jsonvalue.Equal(live, declared):
		return AsDeclared
	case jsonvalue.Equal(live, nil):
		return ""
	case declared != nil:
		return Different
	}
	return Undeclared
}

// Declared returns what is declared for a type of extension on a scale set, from the
// first declaration that gives its settings, or else the last that names it. It is empty if none does.
func Declared(
	declarations *spec.Declarations,
	set *fleet.Resource,
	extensionType fleet.ExtensionType,
) (found spec.Extension) {
	for _, declared := range declarations.ExtensionSets {
		isOfType := func(e spec.Extension) bool { return !e.Absent && e.ExtensionType().Is(extensionType) }
		i := slices.IndexFunc(declared.Extensions, isOfType)
		if i < 0 || !declared.Matches(set) {
			continue
		}
		filled, err := declared.For(set)
		if err != nil {
			continue // a pass holds it, and so compares nothing
		}
		if found = filled.Extensions[i]; found.Settings != nil {
			break
		}
	}
	return found
}

// tagValue never returns a tag's own value unless it was asked to. Otherwise it
// makes one of the declarations' words that every selector takes as it takes the real one.
func (c *Capture) tagValue(id fleet.ID, name, value string) string {
	if slices.Contains(c.verbatim, name) {
		if !spec.LooksSecret(name, value) {
			return value
		}
		c.notice(id, "its tag %s looks like a secret, so its value is made up", name)
	}
	patterns := c.patterns[name]
	fitting := slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool {
		return !spec.Glob(pattern, value)
	})
	candidates := slices.Concat(Examples(fitting, fitting), []string{"other", "-", ""})
	for _, candidate := range candidates {
		differs := func(pattern string) bool { return spec.Glob(pattern, candidate) != spec.Glob(pattern, value) }
		if !slices.ContainsFunc(patterns, differs) {
			return candidate
		}
	}
	c.notice(id, "no made-up value of its tag %s fits the same selectors as the real one; --tag %s keeps that",
		name, name)
	return candidates[0]
}

func (c *Capture) notice(id fleet.ID, format string, args ...any) {
	c.Notices = append(c.Notices, id.Group+"/"+id.Name+": "+fmt.Sprintf(format, args...))
}
