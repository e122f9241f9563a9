package demo

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"holdfast/internal/demo/shape"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/reconcile/rollout"
)

const (
	// setsEach is how many scale sets each declaration gets: one for each of devPolicies.
	setsEach = 2
	// candidateLimit ends the search for scale sets that a declaration's exclusions let through.
	candidateLimit = 20_000
	// mostForShares is the most scale sets that are made up for waves with a percentage to share.
	mostForShares = 16
)

var devPolicies = [setsEach]arm.Policy{arm.Automatic, arm.Manual}

// madeUpNames are what the targets of each type are called, the plainest first.
var madeUpNames = map[fleet.Type][]string{
	fleet.ScaleSetType: {"web", "api", "jobs", "cache", "batch", "search", "gateway", "workers"},
	fleet.MachineType:  {"jump", "db", "files", "mail", "build", "lab", "proxy", "backup"},
	fleet.ArcType:      {"rack", "till", "kiosk", "plant", "depot", "store", "mill", "dock"},
}

// derivedFleet makes up scale sets and machines that declarations match.
type derivedFleet struct {
	sets []*fleet.Resource
	// copied is set if it started as a real fleet's copy, to which as little as possible is added.
	copied bool
	// scopes are those that the other kinds of declaration name.
	scopes []fleet.ID
}

// need is a part of a declaration that cannot be rehearsed without scale sets of its own.
type need struct {
	declared *spec.ExtensionSet
	// about names it for a reader, and word in the names of its scale sets.
	about, word string
	// types are those that may be made up for it, the best first.
	types []fleet.Type
	// within and holds narrow the declaration's match.
	within spec.Selector
	holds  func(*fleet.Resource) bool
	count  int
	// optional is set if the declaration is sound without it.
	optional bool
}

func (n need) fits(set *fleet.Resource) bool { return n.declared.Matches(set) && n.holds(set) }

// madeUp is a scale set, or a machine that is described as one, and the need that it meets.
type madeUp struct {
	arm.ScaleSet
	id    fleet.ID
	about string
}

// grow returns the new scale sets that the declarations need, and the
// declarations, waves and exceptions for which none could be made up.
func (f *derivedFleet) grow(declarations *spec.Declarations) (added []madeUp, unmatched []string) {
	for _, target := range declarations.Targets {
		f.scopes = append(f.scopes, target.Head().Scopes...)
	}
	for _, declared := range selectors(declarations) {
		for i, n := range f.needs(declared) {
			sets, met := f.meet(n, declarations)
			added = append(added, sets...)
			if !met && !n.optional {
				unmatched = append(unmatched, n.about)
			}
			if !met && i == 0 {
				break // its parts have no chance either
			}
		}
	}
	return added, unmatched
}

// needs lists the declaration itself, for each type that it takes, and then its waves and exceptions.
func (f *derivedFleet) needs(declared *spec.ExtensionSet) []need {
	types := slices.DeleteFunc(slices.Clone(fleet.ResourceTypes), func(t fleet.Type) bool { return !declared.Takes(t) })
	var all []need
	for i, t := range types {
		isOfType := func(set *fleet.Resource) bool { return set.ID.Type == t }
		whole := need{
			declared: declared,
			about:    declared.Name,
			types:    types[i : i+1],
			holds:    isOfType,
			count:    1,
			optional: i > 0,
		}
		if t == fleet.ScaleSetType && !f.copied {
			whole.count = setsEach
		}
		all = append(all, whole)
	}
	part := func(about, word string, within spec.Selector, holds func(*fleet.Resource) bool) need {
		return need{
			declared: declared,
			about:    about + " of " + declared.Name,
			word:     word,
			types:    types,
			within:   within,
			holds:    holds,
			count:    1,
		}
	}
	waves := declared.Rollout.Waves
	for i, wave := range waves {
		if reflect.ValueOf(wave.Match).IsZero() {
			continue
		}
		isInWave := func(set *fleet.Resource) bool { return waveOf(declared, set) == i }
		if wave.Percent > 0 {
			isInWave = func(set *fleet.Resource) bool { return mayTake(declared, i, set) }
		}
		n := part(fmt.Sprintf("the wave %q", wave.Name), wave.Name, wave.Match, isInWave)
		n.count = f.enoughFor(declared, i)
		all = append(all, n)
	}
	if len(waves) > 0 && !f.copied {
		rest := part("the last wave", "rest", spec.Selector{}, func(set *fleet.Resource) bool {
			return waveOf(declared, set) < 0
		})
		rest.optional = true
		rest.count = f.enoughFor(declared, len(waves))
		all = append(all, rest)
	}
	for _, exception := range declared.Exceptions {
		about := "the exception for " + strings.Join(exception.Extensions, ", ")
		all = append(all, part(about, "excepted", exception.Match, exception.Match.Matches))
	}
	return all
}

// enoughFor returns how many scale sets must fit a wave for one to be left,
// once earlier waves have taken their percentages.
func (f *derivedFleet) enoughFor(declared *spec.ExtensionSet, index int) int {
	if f.copied {
		return 1
	}
	waves := declared.Rollout.Waves
	others := len(waves) + len(declared.Exceptions)
	for enough := 1; enough <= mostForShares; enough++ {
		taken := 0
		for _, wave := range waves[:index] {
			if wave.Percent > 0 {
				taken += spec.Share{N: wave.Percent, Percent: true}.Of(enough + others)
			}
		}
		if enough > taken {
			return enough
		}
	}
	return 1 // the percentages leave next to nothing
}

// waveOf returns the index of the first wave that takes all that it matches, and matches a scale set; or -1.
func waveOf(declared *spec.ExtensionSet, set *fleet.Resource) int {
	return slices.IndexFunc(declared.Rollout.Waves, func(wave spec.Wave) bool {
		return wave.Percent == 0 && wave.Match.Matches(set)
	})
}

// mayTake reports whether a wave with a percentage may take a scale set.
func mayTake(declared *spec.ExtensionSet, index int, set *fleet.Resource) bool {
	_, shares := rollout.Wave(declared.Rollout, set)
	return shares&(1<<index) != 0
}

// meet makes up what a need still lacks, and reports whether it then has any scale set.
func (f *derivedFleet) meet(n need, declarations *spec.Declarations) (added []madeUp, met bool) {
	have := 0
	for _, set := range f.sets {
		if n.fits(set) {
			have++
		}
	}
	// An excepted scale set shows less of a rollout, and a namesake in another subscription would confuse.
	isUnique := func(set *fleet.Resource) bool { return !f.isTaken(set.ID, true) }
	isBest := func(set *fleet.Resource) bool { return isUnique(set) && !isExcepted(n.declared, set) }
	isLastResort := func(set *fleet.Resource) bool { return have == 0 && !f.isTaken(set.ID, false) }
	for _, willDo := range []func(*fleet.Resource) bool{isBest, isUnique, isLastResort} {
		if have >= n.count {
			break
		}
		for set := range candidates(n) {
			if !n.fits(set) || !willDo(set) {
				continue
			}
			f.sets = append(f.sets, set)
			added = append(added, madeUp{seed(set, devPolicies[have%setsEach], declarations, true), set.ID, n.about})
			have++
			if have >= n.count {
				break
			}
		}
	}
	return added, have > 0
}

func isExcepted(declared *spec.ExtensionSet, set *fleet.Resource) bool {
	return slices.ContainsFunc(declared.Exceptions, func(e spec.Exception) bool { return e.Match.Matches(set) })
}

// isTaken reports whether the fleet has that scale set or, with anywhere, a namesake in another subscription.
func (f *derivedFleet) isTaken(id fleet.ID, anywhere bool) bool {
	return slices.ContainsFunc(f.sets, func(other *fleet.Resource) bool {
		sameName := other.ID.Type == id.Type && strings.EqualFold(other.ID.Name, id.Name) &&
			strings.EqualFold(other.ID.Group, id.Group)
		return sameName && (anywhere || other.ID.Subscription == id.Subscription)
	})
}

// selectors returns all that picks scale sets, each named as a target.
func selectors(declarations *spec.Declarations) (all []*spec.ExtensionSet) {
	for _, declared := range declarations.DeclaredSets() {
		named := *declared
		named.Name = "ExtensionSet/" + declared.Name
		all = append(all, &named)
	}
	for _, config := range spec.All[*spec.CloudConfig](declarations.Targets) {
		if config.Nodes != nil && config.Cluster == "" {
			all = append(all, &spec.ExtensionSet{
				Name:    config.ID().String(),
				Match:   config.Nodes.Match,
				Exclude: config.Nodes.Exclude,
				Rollout: config.Rollout,
			})
		}
	}
	return all
}

func (f *derivedFleet) subscriptions() []string {
	ids := []string{arm.DefaultSubscription}
	places := slices.Clone(f.scopes)
	for _, set := range f.sets {
		places = append(places, set.ID)
	}
	for _, id := range places {
		if !slices.Contains(ids, id.Subscription) {
			ids = append(ids, id.Subscription)
		}
	}
	return ids
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// candidates yields targets that may fit a need, the plainest first.
func candidates(n need) iter.Seq[*fleet.Resource] {
	return func(yield func(*fleet.Resource) bool) {
		for _, t := range n.types {
			for set := range candidatesOfType(n, t) {
				if !yield(set) {
					return
				}
			}
		}
	}
}

func candidatesOfType(n need, t fleet.Type) iter.Seq[*fleet.Resource] {
	m, within := n.declared.Match, n.within
	names := slices.Clone(madeUpNames[t])
	if word := strings.Trim(notInName.ReplaceAllString(strings.ToLower(n.word), "-"), "-"); word != "" {
		for i := range names {
			names[i] = fmt.Sprintf("%s-%.40s", names[i], word)
		}
	}
	choices := [][]string{
		examples(m.Names, within.Names, names...),
		examples(m.ResourceGroups, within.ResourceGroups, "rg-dev", "rg-test", "sandbox"),
		examples(regions(m.Locations), regions(within.Locations), "eastus", "westeurope"),
		systems(n),
		subscriptionsFor(m, within, arm.DefaultSubscription, "66666666-7777-8888-9999-000000000000"),
	}
	tags := slices.Sorted(maps.Keys(m.Tags))
	for _, name := range slices.Sorted(maps.Keys(within.Tags)) {
		if !fleet.HasName(tags, name) {
			tags = append(tags, name)
		}
	}
	for _, name := range tags {
		choices = append(choices, examples(tagPatterns(m, name), tagPatterns(within, name), "dev"))
	}
	return func(yield func(*fleet.Resource) bool) {
		for pick := range combinations(choices) {
			set := &fleet.Resource{
				ID:       fleet.ID{Type: t, Name: pick[0], Group: pick[1], Subscription: strings.ToLower(pick[4])},
				Location: pick[2],
				OS:       fleet.OS(pick[3]),
				Tags:     map[string]string{},
			}
			for i, name := range tags {
				set.Tags[name] = pick[5+i]
			}
			if _, err := fleet.ParseID(set.ID.String()); err == nil && set.ID.IsResource() && !yield(set) {
				return
			}
		}
	}
}

func regions(locations []string) (names []string) {
	for _, location := range locations {
		names = append(names, strings.ToLower(strings.ReplaceAll(location, " ", "")))
	}
	return names
}

func tagPatterns(selector spec.Selector, tag string) []string {
	for name, patterns := range selector.Tags {
		if strings.EqualFold(name, tag) {
			return patterns
		}
	}
	return nil
}

// combinations yields one item of each list, in every way, with the first list changing fastest.
func combinations(lists [][]string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for n := range candidateLimit {
			pick := make([]string, len(lists))
			for i, list := range lists {
				if len(list) == 0 {
					return
				}
				pick[i], n = list[n%len(list)], n/len(list)
			}
			if n > 0 || !yield(pick) {
				return
			}
		}
	}
}

// examples returns texts that fit both lists of globs, or the defaults if there are none. An empty list takes anything.
func examples(globs, others []string, defaults ...string) []string {
	if len(globs)+len(others) == 0 {
		return defaults
	}
	allows := func(globs []string, text string) bool {
		return len(globs) == 0 || slices.ContainsFunc(globs, func(glob string) bool { return spec.Glob(glob, text) })
	}
	return slices.DeleteFunc(shape.Examples(globs, others), func(text string) bool {
		return !allows(globs, text) || !allows(others, text)
	})
}

// systems puts Windows first where the extensions' names suggest it.
func systems(n need) []string {
	isForWindows := func(e spec.Extension) bool { return !e.Absent && spec.Glob("*windows*", e.Type) }
	switch os := cmp.Or(n.declared.Match.OS, n.within.OS); {
	case os != "":
		return []string{string(os)}
	case slices.ContainsFunc(n.declared.Extensions, isForWindows):
		return []string{string(fleet.Windows), string(fleet.Linux)}
	}
	return []string{string(fleet.Linux), string(fleet.Windows)}
}

// modelOf returns a scale set without extensions.
func modelOf(set *fleet.Resource, policy arm.Policy) arm.ScaleSet {
	model := arm.ScaleSet{
		Subscription: set.ID.Subscription,
		Group:        set.ID.Group,
		Name:         set.ID.Name,
		Location:     set.Location,
		Tags:         set.Tags,
		OS:           arm.Linux,
		Policy:       policy,
		Capacity:     2,
	}
	if set.OS == fleet.Windows {
		model.OS = arm.Windows
	}
	return model
}

// seed starts a scale set with what Holdfast cannot add and, if it is an old one, with what it is to remove.
// It meets every requirement, since nothing here could release a hold for one.
func seed(set *fleet.Resource, policy arm.Policy, declarations *spec.Declarations, old bool) arm.ScaleSet {
	seeded := modelOf(set, policy)
	seeded.SystemIdentity = true
	for _, declared := range declarations.DeclaredSets() {
		if !declared.Matches(set) {
			continue
		}
		if filled, err := declared.For(set); err == nil {
			declared = filled
		}
		if given := declared.Prerequisites(); given != nil && given.SystemIdentity {
			seeded.SystemIdentity = false
		}
		for _, e := range declared.Extensions {
			extension := arm.Extension{
				Name:      e.Name,
				Publisher: cmp.Or(e.Publisher, "Contoso.Retired"),
				Type:      cmp.Or(e.Type, e.Name),
				Version:   e.Version,
				Settings:  string(e.Settings),
			}
			clashes := slices.ContainsFunc(seeded.Extensions, func(other arm.Extension) bool {
				return strings.EqualFold(other.Name, e.Name) || strings.EqualFold(other.Type, extension.Type)
			})
			if (e.Absent && old || e.RequiredAtCreation && !e.Absent || e.Presence) && !clashes {
				seeded.Extensions = append(seeded.Extensions, extension)
			}
		}
	}
	return seeded
}
