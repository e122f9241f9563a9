package status

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/internal/state"
)

// sweptWithin is how old a subscription's last sweep may be before its records are in doubt.
const sweptWithin = 3 * state.SweptEvery

// Coverage is what the latest sweeps found that the declarations do not reach.
type Coverage struct {
	drift.Coverage
	// Unswept are subscriptions of which no sweep has told, or none lately.
	Unswept []fleet.ID `json:"unswept"`
	// WithoutEvents are subscriptions of a management group that are not known to send events.
	WithoutEvents []fleet.ID  `json:"withoutEvents,omitempty"`
	Left          []Departure `json:"left,omitempty"`

	// unrecorded counts, by subscription, the matching scale sets that have no record yet.
	unrecorded map[string]int
	known      map[string]bool
	// declared names the ExtensionSets that the sweeps knew.
	declared []string
	// swept is set if sweeps write to this state, as they do not to one that only apply keeps.
	swept bool
}

// CountUnswept says how many subscriptions and management groups are not swept.
func (c *Coverage) CountUnswept() string {
	subscriptions := len(slices.DeleteFunc(slices.Clone(c.Unswept), fleet.ID.IsManagementGroup))
	groups := len(c.Unswept) - subscriptions
	switch {
	case groups == 0:
		return phrase.Count(subscriptions, "subscription")
	case subscriptions == 0:
		return phrase.Count(groups, "management group")
	}
	return phrase.Count(subscriptions, "subscription") + " and " + phrase.Count(groups, "management group")
}

// readCoverage covers the subscriptions that have been swept, or have a target on record.
func (r *Report) readCoverage(ctx context.Context, records *state.Records) error {
	c := &r.Coverage
	*c = Coverage{
		Coverage: drift.Coverage{
			Unmatched:  []fleet.ID{},
			Excluded:   []fleet.ID{},
			Unreadable: []drift.Unreadable{},
			Idle:       []string{},
		},
		Unswept: []fleet.ID{}, unrecorded: map[string]int{}, known: map[string]bool{},
	}
	swept, err := records.Covered(ctx)
	if err != nil {
		return err
	}
	c.swept = len(swept) > 0
	recorded := map[string]int{}
	for _, subscription := range swept {
		if fleet.IsSubscription(subscription) {
			recorded[subscription] = 0
		}
	}
	listed := map[string]bool{}
	for _, target := range r.Results {
		listed[target.Target.Key()] = true
		if target.Target.IsResource() {
			recorded[strings.ToLower(target.Target.Subscription)]++
			c.Matched++
		}
	}
	var sweeps []*state.Coverage
	for _, subscription := range slices.Sorted(maps.Keys(recorded)) {
		c.known[subscription] = true
		if !r.reaches(subscription) || r.groups.hasLost(subscription) {
			continue
		}
		sweep, err := records.Coverage(ctx, subscription)
		scope := fleet.ID{Subscription: subscription}
		switch {
		case errors.Is(err, state.ErrUnreadable):
			c.Unreadable = append(c.Unreadable, drift.Unreadable{Scope: scope, Reason: err.Error()})
		case err != nil:
			return err
		case !sweep.Exists():
			c.Unswept = append(c.Unswept, scope)
		default:
			r.addSweep(scope, sweep, recorded[subscription], listed)
			sweeps = append(sweeps, sweep)
		}
	}
	if len(r.Scope) == 0 && len(c.Unreadable)+len(c.Unswept) == 0 {
		c.Idle = idle(sweeps)
		c.IdleExceptions = idleExceptions(sweeps)
	}
	r.addGroups()
	return nil
}

func (r *Report) addSweep(scope fleet.ID, sweep *state.Coverage, recorded int, listed map[string]bool) {
	c := &r.Coverage
	outside := func(id fleet.ID) bool { return !r.covers(id, nil) }
	// One with a record of its own has left a declaration's scope, or has come to match since the sweep.
	for _, id := range sweep.Unmatched {
		if !outside(id) && !listed[id.Key()] {
			c.Unmatched = append(c.Unmatched, id)
		}
	}
	c.Excluded = append(c.Excluded, slices.DeleteFunc(sweep.Excluded, outside)...)
	if sweep.Unreadable != "" {
		c.Unreadable = append(c.Unreadable, drift.Unreadable{Scope: scope, Reason: sweep.Unreadable})
	} else if r.At.Sub(sweep.Swept) > sweptWithin {
		c.Unswept = append(c.Unswept, scope)
	}
	c.declared = append(c.declared, sweep.Declared...)
	if lacking := sweep.Matched - recorded; lacking > 0 && !outside(scope) {
		c.unrecorded[scope.Subscription] = lacking
		c.Matched += lacking
	}
}

// idle names the declarations that every sweep knew, and for which none found a scale set.
func idle(sweeps []*state.Coverage) []string {
	names := []string{}
	if len(sweeps) > 0 {
		names = append(names, sweeps[0].Declared...)
	}
	for _, sweep := range sweeps {
		names = slices.DeleteFunc(names, func(name string) bool {
			return !slices.Contains(sweep.Declared, name) || slices.Contains(sweep.Matching, name)
		})
	}
	return names
}

// idleExceptions lists the exceptions that no sweep found a target for.
func idleExceptions(sweeps []*state.Coverage) (idle []drift.IdleException) {
	if len(sweeps) == 0 {
		return nil
	}
	for _, exception := range sweeps[0].IdleExceptions {
		matchesIn := func(sweep *state.Coverage) bool {
			return !slices.ContainsFunc(sweep.IdleExceptions, exception.Is)
		}
		if !slices.ContainsFunc(sweeps, matchesIn) {
			idle = append(idle, exception)
		}
	}
	return idle
}

// Watch adds the subscriptions that should have been swept, and of which the records know nothing.
func (r *Report) Watch(subscriptions []string) {
	c := &r.Coverage
	for _, subscription := range subscriptions {
		id := fleet.ID{Subscription: strings.ToLower(subscription)}
		if !c.known[id.Subscription] && r.reaches(id.Subscription) && !slices.Contains(c.Unswept, id) {
			c.Unswept, c.Idle = append(c.Unswept, id), []string{}
			c.IdleExceptions = nil
		}
	}
}

// covers reports whether a target, which the named declarations match, was asked for.
func (r *Report) covers(id fleet.ID, sets []string) bool {
	return len(r.Scope) == 0 || slices.ContainsFunc(r.Scope, func(t fleet.Target) bool {
		if t.ID.IsDeclaration() {
			return t.ID.Contains(id)
		}
		return t.Covers(id, sets)
	})
}

// reaches reports whether anything that was asked for may lie in a subscription.
func (r *Report) reaches(subscription string) bool {
	return len(r.Scope) == 0 || slices.ContainsFunc(r.Scope, func(t fleet.Target) bool {
		return t.Set != "" || strings.EqualFold(t.ID.Subscription, subscription)
	})
}
