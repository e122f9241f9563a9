package demo

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "holdfast/internal/app" // registers the kinds
	"holdfast/internal/emulator/arm"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/test/testenv"
	"holdfast/internal/test/testenv/assert"
)

func selecting(t *testing.T, selectors string) *spec.Declarations {
	t.Helper()
	declarations, err := spec.Parse([]spec.File{{Name: "fleet.yaml", Data: []byte(strings.Replace(loginDeclaration, "match: {os: linux}", selectors, 1))}})
	assert.NoError(t, err)
	return declarations
}

// wantMatched judges by what would be put into Azure, and not by the fleet's own notes.
func wantMatched(t *testing.T, declarations *spec.Declarations) {
	t.Helper()
	var f derivedFleet
	added, unmatched := f.grow(declarations)
	most := 0
	for _, declared := range selectors(declarations) {
		most += setsEach + len(declared.Match.Types) + len(declared.Rollout.Waves) + len(declared.Exceptions)
	}
	if len(unmatched) > 0 || len(added) > most {
		t.Fatalf("made %d scale sets, and none for %v", len(added), unmatched)
	}
	cloud := arm.New(arm.Options{})
	var sets []*fleet.Resource
	for _, set := range added {
		path, err := set.addTo(cloud)
		assert.NoError(t, err)
		id, err := fleet.ParseID(path)
		assert.NoError(t, err)
		if !slices.Contains(f.subscriptions(), id.Subscription) {
			t.Errorf("%s is outside the subscriptions %v", id, f.subscriptions())
		}
		os := map[arm.OS]fleet.OS{arm.Linux: fleet.Linux, arm.Windows: fleet.Windows}[set.OS]
		sets = append(sets, &fleet.Resource{ID: id, Location: set.Location, Tags: set.Tags, OS: os})
	}
	for _, declared := range selectors(declarations) {
		if !slices.ContainsFunc(sets, declared.Matches) {
			t.Errorf("%s matches none of %+v", declared.Name, added)
		}
		own := slices.DeleteFunc(slices.Clone(sets), func(set *fleet.Resource) bool { return !declared.Matches(set) })
		for i, wave := range declared.Rollout.Waves {
			fits := func(set *fleet.Resource) bool {
				return waveOf(declared, set) == i || wave.Percent > 0 && wave.Match.Matches(set)
			}
			if !slices.ContainsFunc(own, fits) {
				t.Errorf("the wave %s has none of %+v", wave.Name, added)
			}
		}
		for _, exception := range declared.Exceptions {
			if !slices.ContainsFunc(own, exception.Match.Matches) {
				t.Errorf("the exception %+v has none of %+v", exception.Match, added)
			}
		}
	}
	if again, _ := f.grow(declarations); len(again) > 0 {
		t.Errorf("the same declarations made the fleet grow by %+v", again)
	}
}

func TestTheDerivedFleetFitsAnySelector(t *testing.T) {
	for _, selectors := range []string{
		"match: {all: true}",
		"match: {types: [arc], os: windows}",
		"match: {os: windows, locations: [West Europe]}",
		`match: {subscriptions: [AAAAAAAA-2222-3333-4444-555555555555], resourceGroups: ["capz-*-??"], names: ["*-pool"]}`,
		`match: {tags: {env: [prod], owner: "*", empty: ""}}`,
		"match: {names: [" + strings.Repeat("x", 91) + ", only], resourceGroups: [one]}",
		"match: {all: true}\nexclude: [{os: linux}, {locations: [eastus]}, {resourceGroups: [\"rg-*\"]}, {names: [web, api]}]",
		"match: {names: [\"app-*\"], tags: {env: \"*\"}}\nexclude: [{names: [\"*-dev\"]}, {tags: {env: [dev, test]}}]",
		"match: {all: true}\nexclude: {subscriptions: [" + arm.DefaultSubscription + "]}",
	} {
		t.Run(selectors, func(t *testing.T) { wantMatched(t, selecting(t, selectors)) })
	}
}

func TestADeclarationGetsATargetOfEachTypeThatItTakes(t *testing.T) {
	for types, want := range map[string][]string{
		"scaleSet, vm, arc": {"rg-dev/web", "rg-dev/api", "vm:rg-dev/jump", "arc:rg-dev/rack"},
		"vm":                {"vm:rg-dev/jump"},
	} {
		var f derivedFleet
		f.grow(selecting(t, "match: {types: ["+types+"]}"))
		assert.Equal(t, "the fleet for "+types, namesOf(f.sets), want)
	}
}

func staged(t *testing.T, match, waves string) *spec.Declarations {
	t.Helper()
	text := strings.NewReplacer("{os: linux}", match, "{batchPercent: 50}", "{waves: ["+waves+"]}").Replace(loginDeclaration) +
		"exceptions: [{match: {tags: {legacy: yes}, names: ['*-old']}, extensions: [AADSSHLoginForLinux], reason: r, owner: o, expires: 2099-01-01}]\n"
	return assert.Must(spec.Parse([]spec.File{{Name: "fleet.yaml", Data: []byte(text)}}))
}

func TestEachWaveAndExceptionGetsAScaleSet(t *testing.T) {
	for match, waves := range map[string]string{
		"{all: true}":                     "{match: {os: windows}}, {match: {locations: [Japan East]}}, {match: {all: true}}",
		"{names: ['shop-*']}":             "{name: One of Many, match: {names: ['*-eu']}}, {match: {tags: {ring: ['1']}}}",
		"{tags: {Ring: '*'}}":             "{match: {tags: {ring: a}}}, {match: {tags: {RING: [a, b]}}}",
		"{resourceGroups: ['rg-prod-*']}": "{match: {resourceGroups: ['rg-*-us']}}, {match: {subscriptions: [aaaaaaaa-2222-3333-4444-555555555555]}}",
	} {
		t.Run(match, func(t *testing.T) { wantMatched(t, staged(t, match, waves)) })
	}
}

func TestAWaveThatCanMatchNothingIsNamed(t *testing.T) {
	var f derivedFleet
	_, unmatched := f.grow(staged(t, "{locations: [eastus]}", "{name: europe, match: {locations: [westeurope]}}"))
	assert.Equal(t, "unmatched", unmatched, []string{`the wave "europe" of ExtensionSet/linux-login`})
}

func TestTheDerivedFleetFitsTheExamples(t *testing.T) {
	declarations, err := spec.Load(filepath.Join(testenv.Root(t), "examples"))
	assert.NoError(t, err)
	wantMatched(t, declarations)
}

func TestADeclarationThatCanMatchNothingIsNamed(t *testing.T) {
	var f derivedFleet
	added, unmatched := f.grow(selecting(t, "match: {names: [web]}\nexclude: {names: [\"w*\"]}"))
	if len(added) > 0 || !slices.Equal(unmatched, []string{"ExtensionSet/linux-login"}) {
		t.Errorf("added %v, and named %v", added, unmatched)
	}
}

func TestWavesWithPercentagesLeaveScaleSetsForTheLaterOnes(t *testing.T) {
	for waves, percentages := range map[string][]int{
		"[{percent: 10}]":                {10},
		"[{percent: 25}, {percent: 50}]": {25, 50},
		"[{match: {tags: {ring: staging}}}, {percent: 10}, {percent: 30}, {match: {all: true}, approval: true}]": {10, 30},
	} {
		text := strings.Replace(loginDeclaration, "batchPercent: 50", "waves: "+waves, 1)
		declarations, err := spec.Parse([]spec.File{{Name: "fleet.yaml", Data: []byte(text)}})
		assert.NoError(t, err)
		var f derivedFleet
		added, unmatched := f.grow(declarations)
		left := 0
		for _, set := range added {
			if set.Tags["ring"] != "staging" {
				left++
			}
		}
		for _, percent := range percentages {
			left -= (percent*len(added) + 99) / 100
		}
		if left < 1 || len(unmatched) > 0 {
			t.Errorf("%s: %d scale sets leave %d for the last wave, and none for %v", waves, len(added), left, unmatched)
		}
	}
}
