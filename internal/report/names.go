package report

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
)

// Plain spells out whatever a terminal would act on, so that names and messages stay text.
func Plain(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text {
		switch {
		case unicode.IsGraphic(r):
			out.WriteRune(r)
		case r > 0xffff:
			fmt.Fprintf(&out, `\U%08x`, r)
		default:
			fmt.Fprintf(&out, `\u%04x`, r)
		}
	}
	return out.String()
}

// Clip cuts text after so many characters, and marks the cut.
func Clip(text string, characters int) string {
	if len(text) <= characters {
		return text
	}
	for i := range text {
		characters--
		if characters < 0 {
			return text[:i] + "…"
		}
	}
	return text
}

// Name is a resource's group and name, after its type if it is a machine, or the whole id of anything else.
func Name(id fleet.ID) string {
	if !id.IsResource() {
		return id.String()
	}
	if fleet.IsKind(id.Group) || strings.EqualFold(id.Group, "ExtensionSet") {
		// In a group called Cluster, say, a command would take it for a declaration.
		return nameWith(id, shortSubscription)
	}
	return nameWith(id, 0)
}

// nameWith starts a resource's name with so much of its subscription's id.
func nameWith(id fleet.ID, digits int) string {
	name := fleet.ShortNameOf(id)
	name.Subscription = name.Subscription[:min(digits, len(name.Subscription))]
	return name.String()
}

// shortSubscription is how much of a subscription's id a name starts with.
const shortSubscription = 8

// namer adds the start of the subscription's id to each name if there are
// several subscriptions, and all of it if two start alike.
func namer[T any](items []T, id func(T) fleet.ID) func(fleet.ID) string {
	whole, starts := map[string]bool{}, map[string]bool{}
	for _, item := range items {
		if subscription := id(item).Subscription; subscription != "" {
			whole[subscription] = true
			starts[subscription[:min(shortSubscription, len(subscription))]] = true
		}
	}
	return func(id fleet.ID) string {
		switch {
		case len(whole) <= 1 || !id.IsResource():
			return Name(id)
		case len(starts) < len(whole):
			return fleet.ShortNameOf(id).String()
		}
		return nameWith(id, shortSubscription)
	}
}

// Namer names targets so that none can be taken for another among some results and ids.
func Namer(results []drift.Result, others ...[]fleet.ID) func(fleet.ID) string {
	ids := slices.Concat(others...)
	for _, result := range results {
		ids = append(ids, result.Target)
	}
	return namer(ids, itself)
}

func some(names []string) string { return phrase.List(names, 5) }

// namesShown keeps a list in the text report to a few lines. CSV and JSON have all of it.
const namesShown = 10

// listOf names the first so many of some ids.
func listOf(shown int, ids []fleet.ID, name func(fleet.ID) string) string {
	names := make([]string, len(ids))
	for i, id := range ids[:min(shown, len(ids))] {
		names[i] = name(id)
	}
	return phrase.List(names, shown)
}

func itself(id fleet.ID) fleet.ID { return id }

func targetOf(result drift.Result) fleet.ID { return result.Target }
