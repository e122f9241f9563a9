package reconcile

import (
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/message"
	"holdfast/internal/spec"
	"holdfast/reconcile/desired"
	"holdfast/reconcile/kind"
)

// watched lists the subscriptions that Holdfast may act in.
func (e *Engine) watched(declarations *spec.Declarations) []string {
	if declarations.Estate == nil {
		return e.Options.Subscriptions
	}
	return declarations.Estate.Subscriptions
}

// takes reports whether a message is about something that Holdfast watches. A target
// whose subscription has left still gets its own, so that it can give up its places, and say so.
func (e *Engine) takes(declarations *spec.Declarations, m message.Message) bool {
	subscription := m.Scope().Subscription
	return subscription == "" || slices.Contains(e.watched(declarations), subscription) ||
		m.Event == nil && declarations.Estate.HasLost(subscription)
}

// outOfReach returns the condition of a target that must not be read, or nil.
func outOfReach(r *kind.Request) *drift.Condition {
	if groups := r.Declarations.UnknownGroupsOf(r.Target.ID); len(groups) > 0 {
		return new(desired.UnknownGroup(r.Target.ID.String(), groups[0]))
	}
	subscription := r.Target.Subscription()
	switch {
	case len(r.Target.Scopes) == 0 || slices.ContainsFunc(r.Target.Scopes, r.Watches):
		return nil
	case r.Target.ID.IsResource() && r.Declarations.Estate.HasLost(subscription):
		return new(drift.SubscriptionLeft(subscription))
	}
	return &drift.Condition{
		Status:  drift.Held,
		Code:    drift.OutsideSubscription,
		Message: "it lies outside HOLDFAST_SUBSCRIPTIONS; add its subscription there",
	}
}
