package status

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
)

// emptyDepartureShown is how long a subscription that has left is shown, if Holdfast kept nothing in it.
const emptyDepartureShown = 7 * 24 * time.Hour

// Departure is a subscription that has left the management groups which Holdfast watches.
type Departure struct {
	Subscription    fleet.ID  `json:"subscription"`
	ManagementGroup string    `json:"managementGroup"`
	Since           time.Time `json:"since"`
	// Targets counts those in it that Holdfast no longer keeps.
	Targets int `json:"targets"`
}

// groups is what the state has about management groups.
type groups struct {
	*state.Groups
	deliveries *state.Deliveries
}

func (r *Report) readGroups(ctx context.Context, records *state.Records) (err error) {
	r.groups.Groups, err = records.Groups(ctx)
	r.groups.deliveries = &state.Deliveries{}
	if err == nil && r.groups.Exists() {
		r.groups.deliveries, err = records.Deliveries(ctx)
	}
	if errors.Is(err, state.ErrUnreadable) {
		r.Unreadable = append(r.Unreadable, err.Error())
		return nil
	}
	return err
}

func (g groups) hasLost(subscription string) bool {
	_, left := g.Left[subscription]
	return left
}

// followDepartures holds the targets of a subscription that has left, whatever their records last said.
// Once that has been accepted, it leaves them out.
func (r *Report) followDepartures() {
	r.Results = slices.DeleteFunc(r.Results, func(t Target) bool {
		return r.groups.Left[t.Target.Subscription].Accepted
	})
	for i, target := range r.Results {
		subscription := target.Target.Subscription
		if !r.groups.hasLost(subscription) || target.Conditions.Find(drift.OutsideSubscription) != nil {
			continue
		}
		target.Record.SetSummary(drift.Conditions{drift.SubscriptionLeft(subscription)}.Summarize())
		target.Record.Since = r.groups.Left[subscription].Since
		r.Results[i] = TargetOf(target.Record)
	}
}

// addGroups adds to the coverage what no single subscription's sweep can tell.
func (r *Report) addGroups() {
	c := &r.Coverage
	anywhere := len(r.Scope) == 0 || slices.ContainsFunc(r.Scope, func(t fleet.Target) bool { return t.Set != "" })
	for _, name := range slices.Sorted(maps.Keys(r.groups.Groups.Groups)) {
		group := r.groups.Groups.Groups[name]
		if group.Unreadable != "" && anywhere {
			c.Unreadable = append(c.Unreadable, drift.Unreadable{
				Scope:  fleet.ManagementGroup(name),
				Reason: group.Unreadable,
			})
			c.Idle = []string{}
			c.IdleExceptions = nil
		}
		if group.Watched {
			r.Watch(slices.Sorted(maps.Keys(group.Subscriptions)))
		}
	}
	for _, subscription := range slices.Sorted(maps.Keys(r.groups.deliveries.Subscriptions)) {
		if !r.groups.deliveries.Subscriptions[subscription].Subscribed && r.reaches(subscription) {
			c.WithoutEvents = append(c.WithoutEvents, fleet.ID{Subscription: subscription})
		}
	}
	for _, subscription := range slices.Sorted(maps.Keys(r.groups.Left)) {
		left := r.groups.Left[subscription]
		departure := Departure{
			Subscription:    fleet.ID{Subscription: subscription},
			ManagementGroup: left.Group,
			Since:           left.Since,
		}
		for _, target := range r.Results {
			if departure.Subscription.Contains(target.Target) {
				departure.Targets++
			}
		}
		isNews := departure.Targets > 0 || r.At.Sub(left.Since) < emptyDepartureShown
		if !left.Accepted && isNews && r.reaches(subscription) {
			c.Left = append(c.Left, departure)
		}
	}
}

// WatchGroups adds the management groups that should have been swept, and of which the records know nothing.
func (r *Report) WatchGroups(names []string) {
	for _, name := range names {
		if len(r.Scope) == 0 && !r.groups.Groups.Groups[name].Watched {
			r.Coverage.Unswept = append(r.Coverage.Unswept, fleet.ManagementGroup(name))
			r.Coverage.Idle = []string{}
			r.Coverage.IdleExceptions = nil
		}
	}
}
