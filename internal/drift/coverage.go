package drift

import (
	"slices"
	"time"

	"holdfast/internal/fleet"
)

// Exception is a declaration's exception, as it applies to one scale set.
type Exception struct {
	Set string `json:"extensionSet"`
	// Extensions are those that it excepts.
	Extensions []string  `json:"extensions"`
	Reason     string    `json:"reason"`
	Owner      string    `json:"owner"`
	Expires    time.Time `json:"expires"`
}

// Equal compares two exceptions.
func (e Exception) Equal(other Exception) bool {
	return e.Set == other.Set && slices.Equal(e.Extensions, other.Extensions) && e.Reason == other.Reason &&
		e.Owner == other.Owner && e.Expires.Equal(other.Expires)
}

// IdleException is an exception that matches none of its declaration's targets.
type IdleException struct {
	Exception
	// Number is its place among the declaration's exceptions, from 1.
	Number int `json:"number"`
}

// Is compares two idle exceptions.
func (e IdleException) Is(other IdleException) bool {
	return e.Number == other.Number && e.Equal(other.Exception)
}

// Installation is how one declared extension stands on a scale set.
type Installation string

// The statuses, best first.
const (
	// Installed is in the model, and was on every running machine when they were last read.
	Installed Installation = "carried"
	// Excepted is missing, or not compared, under an exception.
	Excepted Installation = "excepted"
	// Missing is declared, and absent from the model or from a running machine.
	Missing Installation = "missing"
)

// Coverage says what the declarations do not reach.
type Coverage struct {
	// Matched counts the scale sets that some declaration matches.
	Matched int `json:"matched"`
	// Unmatched are matched by nothing; Excluded would be, but for an exclude.
	Unmatched []fleet.ID `json:"unmatched"`
	Excluded  []fleet.ID `json:"excluded"`
	// Unreadable are the subscriptions, or groups, whose scale sets could not be listed.
	Unreadable []Unreadable `json:"unreadable"`
	// Idle are the declarations that match no scale set. They are named only
	// when the whole fleet was listed.
	Idle []string `json:"idleDeclarations"`
	// IdleExceptions have not expired. Like Idle, they are named only when the whole fleet was listed.
	IdleExceptions []IdleException `json:"idleExceptions,omitempty"`
}

// Unreadable is a scope that could not be listed.
type Unreadable struct {
	Scope  fleet.ID `json:"scope"`
	Reason string   `json:"reason"`
}

// SubscriptionLeft returns the condition of a target whose subscription has left the management groups.
func SubscriptionLeft(subscription string) Condition {
	return Condition{
		Status: Held,
		Code:   OutsideSubscription,
		Message: "its subscription has left HOLDFAST_MANAGEMENT_GROUPS, so it is no longer kept; " +
			"move that back or, if it was meant, run holdfast resync --force " + subscription,
	}
}
