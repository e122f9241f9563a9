package evidence

import (
	"context"
	"errors"
	"maps"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
)

// expected is all of a day's inventories together: what there should be evidence of.
type expected struct {
	// These three are by subscription. One that was listed at any time of the day has an inventory.
	watched, listed map[string]bool
	unreadable      map[string]string
	// These are by the folder of a scale set's snapshots. Matched is for any time of the day.
	ids               map[string]fleet.ID
	matched, excluded map[string]bool
	// unreadGroups are the management groups that no sweep of the day could read.
	unreadGroups []string
}

func newExpected() *expected {
	return &expected{
		watched: map[string]bool{}, listed: map[string]bool{}, unreadable: map[string]string{},
		ids: map[string]fleet.ID{}, matched: map[string]bool{}, excluded: map[string]bool{},
	}
}

func (l *Log) readInventories(ctx context.Context, a *Audit) (*expected, error) {
	r := newExpected()
	keys, err := l.store.List(ctx, a.Day.inventories())
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		subscription := a.Day.subscriptionOf(key)
		if !a.reaches(subscription) {
			continue
		}
		inventory, err := read[Inventory](ctx, l, key)
		if err == nil && (DayOf(inventory.Listed) != a.Day || inventory.Subscription != subscription) {
			err = &damage{key, "belongs to another day or subscription"}
		}
		if _, isDamage := errors.AsType[*damage](err); isDamage {
			a.Gaps = append(a.Gaps, damaged(err))
		} else if err != nil {
			return nil, err
		} else {
			r.add(a.Day, &inventory)
		}
	}
	// A subscription that is asked for by name should have an inventory, watched or not.
	for _, scope := range a.Scope {
		r.watched[scope.Subscription] = true
	}
	return r, nil
}

func (r *expected) add(day Day, inventory *Inventory) {
	if len(r.listed)+len(r.unreadable) == 0 {
		r.unreadGroups = slices.Clone(inventory.UnreadGroups)
	}
	r.unreadGroups = slices.DeleteFunc(r.unreadGroups, func(group string) bool {
		return !slices.Contains(inventory.UnreadGroups, group)
	})
	for _, subscription := range inventory.Watched {
		r.watched[subscription] = true
	}
	if inventory.Unreadable != "" {
		r.unreadable[inventory.Subscription] = inventory.Unreadable
		return
	}
	r.listed[inventory.Subscription] = true
	enter := func(ids []fleet.ID, marks map[string]bool) {
		for _, id := range ids {
			folder := day.folder(id)
			r.ids[folder] = id
			if marks != nil {
				marks[folder] = true
			}
		}
	}
	enter(inventory.Matched, r.matched)
	enter(inventory.Excluded, r.excluded)
	enter(inventory.Unmatched, nil)
}

// findGaps finds the gaps. The scale sets that have snapshots are not expected any more.
func (a *Audit) findGaps(r *expected) {
	for _, subscription := range slices.Sorted(maps.Keys(r.watched)) {
		if !a.reaches(subscription) {
			continue
		}
		a.Subscriptions = append(a.Subscriptions, subscription)
		scope := fleet.ID{Subscription: subscription}
		if !r.listed[subscription] {
			reason := "no sweep listed its scale sets that day"
			if why := r.unreadable[subscription]; why != "" {
				reason = "its targets could not be listed that day: " + why
			}
			a.Gaps = append(a.Gaps, Gap{scope, NotListed, reason})
		}
	}
	for _, group := range r.unreadGroups {
		if len(a.Scope) == 0 {
			a.Gaps = append(a.Gaps, Gap{
				fleet.ManagementGroup(group),
				NotListed,
				"its subscriptions could not be listed that day",
			})
		}
	}
	named := len(a.Extensions) > 0
	for _, folder := range slices.Sorted(maps.Keys(r.ids)) {
		switch id := r.ids[folder]; {
		case !a.covers(id):
		case r.matched[folder]:
			a.Gaps = append(a.Gaps, Gap{id, NotChecked, "it was there, and no check of its machines is on record"})
		case r.excluded[folder] && named:
			a.Gaps = append(a.Gaps, Gap{id, Excluded, "it was excluded, so its machines were not checked"})
		case r.excluded[folder]:
			a.Excluded = append(a.Excluded, id)
		case named:
			a.Gaps = append(a.Gaps, Gap{
				id,
				drift.NothingDeclared,
				"no declaration matched it, so its machines were not checked",
			})
		default:
			a.Unmatched = append(a.Unmatched, id)
		}
	}
	// A mistyped target must not pass on the strength of the others.
	for _, scope := range a.Scope {
		if r.listed[scope.Subscription] &&
			!slices.ContainsFunc(a.Sets, func(s SetAudit) bool { return scope.Contains(s.Target) }) &&
			!slices.ContainsFunc(a.Gaps, func(g Gap) bool { return scope.Contains(g.Target) }) {
			a.Gaps = append(a.Gaps, Gap{scope, NotChecked, "no target was checked there that day"})
		}
	}
}

// ScaleSets returns those that the sweeps of a day listed.
func (l *Log) ScaleSets(ctx context.Context, day Day) ([]fleet.ID, error) {
	r, err := l.readInventories(ctx, &Audit{Question: Question{Day: day}})
	if err != nil {
		return nil, err
	}
	return slices.Collect(maps.Values(r.ids)), nil
}
