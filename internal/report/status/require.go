package status

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/internal/state"
)

// Requirement says where an extension that all scale sets must have is not known to be.
type Requirement struct {
	Extension drift.Rule `json:"extension"`
	Met       bool       `json:"met"`
	// Installed counts the scale sets that have it. For ModelOnly of those, the instances have not been read yet.
	Installed int `json:"carried"`
	ModelOnly int `json:"modelOnly"`
	// Allowed are the scale sets whose exceptions were let pass.
	Allowed    []fleet.ID  `json:"allowed"`
	Shortfalls []Shortfall `json:"shortfalls"`
}

// Shortfall is one place where a requirement is not met.
type Shortfall struct {
	// Target is absent where the cause has no one place.
	Target fleet.ID `json:"target,omitzero"`
	Cause  Cause    `json:"cause"`
	Detail string   `json:"detail,omitempty"`
}

// Cause is why a requirement is not met.
type Cause string

// The causes.
const (
	Missing    Cause = "missing"
	Undeclared Cause = "undeclared"
	Excepted   Cause = "excepted"
	Unmatched  Cause = "unmatched"
	Excluded   Cause = "excluded"
	Unreadable Cause = "unreadable"
	Unswept    Cause = "unswept"
	Unknown    Cause = "unknown"
)

// Causes lists every cause, in the order of reports.
var Causes = []Cause{Missing, Undeclared, Excepted, Unmatched, Excluded, Unreadable, Unswept, Unknown}

// checkedWithin is how long a look at the machines is believed: they are read daily.
const checkedWithin = 48 * time.Hour

// Require holds the report against each rule. What is not known counts as a shortfall.
func (r *Report) Require(rules []drift.Rule, allowExceptions bool) {
	if len(rules) == 0 {
		return
	}
	unseen := r.unseen()
	for _, rule := range rules {
		q := Requirement{Extension: rule, Allowed: []fleet.ID{}, Shortfalls: []Shortfall{}}
		for _, target := range r.Results {
			if !target.Target.IsResource() {
				continue
			}
			switch cause, detail := shortfallOf(target.Record, rule, r.At); {
			case cause == Excepted && allowExceptions:
				q.Allowed = append(q.Allowed, target.Target)
			case cause != "":
				q.Shortfalls = append(q.Shortfalls, Shortfall{target.Target, cause, detail})
			case target.InstancesChecked.IsZero():
				q.Installed++
				q.ModelOnly++
			default:
				q.Installed++
			}
		}
		q.Shortfalls = append(q.Shortfalls, unseen...)
		if q.Installed+len(q.Allowed)+len(q.Shortfalls) == 0 {
			q.Shortfalls = append(q.Shortfalls, Shortfall{Cause: Unknown, Detail: "no target is on record"})
		}
		q.Met = len(q.Shortfalls) == 0
		r.Requirements = append(r.Requirements, q)
	}
}

// shortfallOf returns no cause if a scale set has an extension that fits the rule.
func shortfallOf(record *state.Record, rule drift.Rule, now time.Time) (cause Cause, detail string) {
	found := map[drift.Installation]bool{}
	failing := 0
	for extensionType, installation := range record.Installed {
		switch failed := record.Check.Failing[extensionType]; {
		case !rule.Fits(extensionType):
		case installation == drift.Installed && failed > 0:
			failing = max(failing, failed)
		default:
			found[installation] = true
		}
	}
	current := func(e drift.Exception) bool { return now.Before(e.Expires) }
	switch {
	case found[drift.Installed] && !record.Check.Checked.IsZero() && now.Sub(record.Check.Checked) > checkedWithin:
		return Unknown, "its instances have not been read for over two days"
	case found[drift.Installed]:
		return "", ""
	case failing > 0:
		return Missing, "it has failed on " + phrase.Count(failing, "machine")
	case len(record.Installed) == 0:
		return Unknown, "its record names no extension"
	case len(found) == 0:
		return Undeclared, ""
	case !found[drift.Excepted] || len(found) > 1:
		return Missing, ""
	case len(record.Exceptions) == 0 ||
		slices.ContainsFunc(record.Exceptions, func(e drift.Exception) bool { return !current(e) }):
		// The record does not say which exception covers which publisher and type.
		return Missing, "an exception has expired since the last check"
	}
	return Excepted, ""
}

// unseen lists the places of which no record tells.
func (r *Report) unseen() (list []Shortfall) {
	c := r.Coverage
	add := func(cause Cause, ids []fleet.ID) {
		for _, id := range ids {
			list = append(list, Shortfall{Target: id, Cause: cause})
		}
	}
	add(Unmatched, c.Unmatched)
	add(Excluded, c.Excluded)
	for _, unreadable := range c.Unreadable {
		list = append(list, Shortfall{unreadable.Scope, Unreadable, unreadable.Reason})
	}
	for _, problem := range r.Unreadable {
		list = append(list, Shortfall{Cause: Unreadable, Detail: problem})
	}
	add(Unswept, c.Unswept)
	for _, departure := range c.Left {
		if departure.Targets > 0 {
			list = append(list, Shortfall{departure.Subscription, Unswept, "it has left its management group"})
		}
	}
	for _, subscription := range slices.Sorted(maps.Keys(c.unrecorded)) {
		detail := fmt.Sprintf("no record for %d of the targets that match", c.unrecorded[subscription])
		list = append(list, Shortfall{fleet.ID{Subscription: subscription}, Unknown, detail})
	}
	// A mistyped target must not pass on the strength of the others.
	for _, asked := range r.Scope {
		if !r.hasAnyOf(asked, list) {
			list = append(list, Shortfall{asked.ID, Unknown, "no target is on record for " + asked.String()})
		}
	}
	return list
}

func (r *Report) hasAnyOf(asked fleet.Target, shortfalls []Shortfall) bool {
	if asked.ID.IsDeclaration() {
		return false
	}
	return slices.ContainsFunc(r.Results, func(t Target) bool { return asked.Covers(t.Target, t.Sets) }) ||
		slices.ContainsFunc(shortfalls, func(s Shortfall) bool { return asked.Covers(s.Target, nil) })
}

// Unmet reports whether a requirement is not met.
func (r *Report) Unmet() bool {
	return slices.ContainsFunc(r.Requirements, func(q Requirement) bool { return !q.Met })
}
