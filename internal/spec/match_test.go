package spec

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"holdfast/internal/fleet"
)

func web() *fleet.Resource {
	return &fleet.Resource{
		ID:       fleet.ID{Subscription: strings.ToUpper(subscription), Group: "RG-Größe", Name: "Web-1"},
		Location: "East US", OS: fleet.Linux, Tags: map[string]string{"Env": "Prod", "blank": ""},
	}
}

func TestEveryKeyOfASelectorMustHold(t *testing.T) {
	for selector, want := range map[string]bool{
		"all: true": true, "subscriptions: " + subscription: true, "subscriptions: b" + subscription[1:]: false,
		"subscriptions: /subscriptions/" + subscription: true,

		"resourceGroups: rg-GRÖßE": true, "resourceGroups: rg": false, "names: [db, 'WEB-?']": true, "names: 'web-??'": false,
		"locations: eastus": true, "locations: eastus2": false, "os: linux": true, "os: windows": false,
		"tags: {ENV: [test, prod]}": true, "tags: {env: '*', blank: ''}": true, "tags: {env: ''}": false, "tags: {other: '*'}": false,
		"all: true, os: linux, names: db": false,
	} {
		if got := mustSet(t, head+"match: {"+selector+"}").Matches(web()); got != want {
			t.Errorf("match %s: got %v", selector, got)
		}
		if got := mustSet(t, matching+"exclude: [{names: none}, {"+selector+"}]").Matches(web()); got == want {
			t.Errorf("exclude %s: got %v", selector, got)
		}
	}
	if (Selector{}).Matches(web()) {
		t.Error("the zero selector picks a scale set")
	}
}

func TestAnUnknownOSMatchesAndSaysWhenItMatters(t *testing.T) {
	unknown := web()
	unknown.OS = ""
	for text, want := range map[string][2]bool{
		"match: {all: true}":                                        {true, false},
		"match: {os: windows}":                                      {true, true},
		"match: {os: windows, names: db}":                           {false, false},
		"match: {all: true}\nexclude: {os: linux}":                  {true, true},
		"match: {all: true}\nexclude: {os: linux, names: db}":       {true, false},
		"match: {all: true}\nexclude: [{os: linux}, {os: windows}]": {true, true},
		"match: {os: linux}\nexclude: {names: web-1}":               {false, false},
	} {
		set := mustSet(t, head+text)
		if got := [2]bool{set.Matches(unknown), set.NeedsOS(unknown)}; got != want || set.NeedsOS(web()) {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}

func TestAnIDIsRuledOutOnlyWhenNothingUnderItCanMatch(t *testing.T) {
	const all = "match: {all: true}\nexclude: "
	id := web().ID
	ids := []fleet.ID{{Subscription: id.Subscription}, {Subscription: id.Subscription, Group: id.Group}, id}
	// The number of ids, from the widest, that may match.
	for text, possible := range map[string]int{
		"match: {tags: {a: b}, os: windows, locations: x}": 3,
		"match: {names: db}":                                2,
		"match: {resourceGroups: other}":                    1,
		"match: {subscriptions: b" + subscription[1:] + "}": 0,

		all + "{names: web-1, tags: {env: prod}}": 3, all + "{names: web-1, os: linux}": 3, all + "{names: 'web-*'}": 2,
		all + "{resourceGroups: 'rg-*', names: '*'}": 1, all + "{subscriptions: " + subscription + "}": 0,
	} {
		set := mustSet(t, head+text)
		for i, id := range ids {
			if got := set.MayMatch(id); got != (i < possible) {
				t.Errorf("%s: %s: got %v", text, id, got)
			}
		}
	}
}

func TestGlobAgreesWithARegularExpression(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(alphabet string) string {
		letters, out := []rune(alphabet), make([]rune, random.IntN(7))
		for i := range out {
			out[i] = letters[random.IntN(len(letters))]
		}
		return string(out)
	}
	translate := strings.NewReplacer("*", ".*", "?", ".")
	for range 2000 {
		pattern := word("aAéΣiİ**?")
		oracle := regexp.MustCompile("(?i)^" + translate.Replace(pattern) + "$")
		for range 20 {
			if s := word("aaÉςIİ*"); Glob(pattern, s) != oracle.MatchString(s) {
				t.Fatalf("Glob(%q, %q) = %v", pattern, s, Glob(pattern, s))
			}
		}
	}
	if Glob(strings.Repeat("a*", 200)+"b", strings.Repeat("a", 100_000)) {
		t.Error("a pattern of many stars matched without its last letter")
	}
}

const busySelector = head + "match: {subscriptions: " + subscription +
	", resourceGroups: 'rg-*', names: '*-?', locations: eastus, tags: {env: prod}, os: linux}\nexclude: {names: '*-scratch'}"

func TestMatchingDoesNotAllocate(t *testing.T) {
	set, target := mustSet(t, busySelector), web()
	target.OS = ""
	allocations := testing.AllocsPerRun(100, func() {
		if !set.Matches(target) || !set.NeedsOS(target) || !set.MayMatch(target.ID) || !set.Match.Matches(target) {
			t.Fatal("no match")
		}
	})
	if allocations > 0 {
		t.Errorf("got %v allocations", allocations)
	}
}

func BenchmarkMatchOnEveryKey(b *testing.B) {
	set, target := mustSet(b, busySelector), web()
	for b.Loop() {
		set.Matches(target)
	}
}
