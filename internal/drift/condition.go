package drift

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Code names the cause of a condition, for programs. It is in CamelCase, and
// never changes its meaning. Each kind declares the codes that are its own.
//
// The comment of each constant is its entry in the manual, which make docs writes:
// its name and a colon, one sentence of meaning, and then the remedy.
type Code string

// Condition is one reason why a target is not simply in sync.
type Condition struct {
	Status Status `json:"status"`
	Code   Code   `json:"code"`
	// Message is for people, and says what would release a hold. No code reads it.
	Message string `json:"message"`
	// Subject tells conditions of one code apart: the key of a change, or the target of a pause.
	Subject string `json:"subject,omitempty"`
	// Permission is the action that Azure has denied, if that is the cause.
	Permission string `json:"permission,omitempty"`

	// RetryAt is when to look again.
	RetryAt time.Time `json:"-"`
	// Since, in place of RetryAt, is when a wait began: the loop looks again soon, and then less often.
	// It does the same for a pending condition that names no time, unless NoRetry is set.
	Since   time.Time `json:"-"`
	NoRetry bool      `json:"-"`
	// Hold is the key by which --force releases it, if it can.
	Hold string `json:"-"`

	// AtGate marks a wait at a rollout's gate, and Queued one that only other targets can end.
	AtGate bool `json:"-"`
	Queued bool `json:"-"`
	// KeepsPlace keeps a held target's place in its rollouts: in that of one declaration, if PlaceIn names one.
	KeepsPlace bool   `json:"-"`
	PlaceIn    string `json:"-"`

	// parts are the stored conditions that this one repeats as a whole.
	parts *Conditions
}

// Same reports whether two conditions would be shown alike.
func (c Condition) Same(other Condition) bool {
	return c.Code == other.Code && c.Message == other.Message
}

// UnderWay reports whether the condition is about the target's own work, which will go on by itself.
func (c Condition) UnderWay() bool { return c.Status == Pending && !c.AtGate }

// KeepsPlaceIn reports whether the target keeps its place in a declaration's rollout, although it is held.
func (c Condition) KeepsPlaceIn(name string) bool {
	return c.KeepsPlace && (c.PlaceIn == "" || strings.EqualFold(c.PlaceIn, name))
}

// Conditions are in the order in which they were found.
type Conditions []Condition

// Add adds the conditions that are not there yet.
func (list *Conditions) Add(conditions ...Condition) {
	for _, condition := range conditions {
		if !slices.Contains(*list, condition) {
			*list = append(*list, condition)
		}
	}
}

// Addf adds a condition that names no time.
func (list *Conditions) Addf(status Status, code Code, format string, args ...any) {
	list.Add(Condition{Status: status, Code: code, Message: fmt.Sprintf(format, args...)})
}

// Find returns the first condition with a code, or nil.
func (list Conditions) Find(code Code) *Condition {
	for i := range list {
		if list[i].Code == code {
			return &list[i]
		}
	}
	return nil
}

// HasStatus reports whether any condition has a status.
func (list Conditions) HasStatus(status Status) bool {
	return slices.ContainsFunc(list, func(c Condition) bool { return c.Status == status })
}

// Permissions lists the actions that Azure has denied, each once.
func (list Conditions) Permissions() (actions []string) {
	for _, c := range list {
		if c.Permission != "" && !slices.Contains(actions, c.Permission) {
			actions = append(actions, c.Permission)
		}
	}
	return actions
}

// UnderWay reports whether any of the target's own work will go on by itself.
func (list Conditions) UnderWay() bool { return slices.ContainsFunc(list, Condition.UnderWay) }

// KeepsPlaceIn reports whether any condition keeps the target's place in a declaration's rollout.
func (list Conditions) KeepsPlaceIn(name string) bool {
	return slices.ContainsFunc(list, func(c Condition) bool { return c.KeepsPlaceIn(name) })
}

// Without returns the conditions that do not fit.
func (list Conditions) Without(fits func(Condition) bool) Conditions {
	return slices.DeleteFunc(slices.Clone(list), fits)
}

const (
	// ReasonSeparator stands between the messages of a target that has several.
	ReasonSeparator = ". Also: "
	// MostInReason bounds the conditions that a reason quotes.
	MostInReason = 4
	// mostListed bounds those that a result or a record lists.
	mostListed = 20
)

// Summary is how conditions are shown and stored.
type Summary struct {
	// Status is the worst of them, and Reason their messages, from the worst down.
	Status Status
	Reason string
	// Conditions are in the same order, each message once.
	Conditions Conditions
}

// Summarize sums the conditions up. Without any, the target is in sync.
func (list Conditions) Summarize() Summary {
	if len(list) == 0 {
		return Summary{Status: InSync}
	}
	sorted := slices.SortedStableFunc(slices.Values(list), func(a, b Condition) int {
		return slices.Index(Statuses, b.Status) - slices.Index(Statuses, a.Status)
	})
	summary := Summary{Status: sorted[0].Status}
	var messages []string
	for _, condition := range sorted {
		if condition.Message == "" || slices.Contains(messages, condition.Message) {
			continue
		}
		messages = append(messages, condition.Message)
		summary.list(condition)
	}
	if more := len(messages) - MostInReason; more > 0 {
		messages = append(messages[:MostInReason], fmt.Sprintf("%d more", more))
	}
	summary.Reason = strings.Join(messages, ReasonSeparator)
	return summary
}

func (s *Summary) list(condition Condition) {
	parts := Conditions{condition}
	if condition.parts != nil {
		parts = *condition.parts
	}
	for _, part := range parts {
		if len(s.Conditions) < mostListed {
			s.Conditions.Add(Condition{
				Status:     part.Status,
				Code:       part.Code,
				Message:    part.Message,
				Subject:    part.Subject,
				Permission: part.Permission,
			})
		}
	}
}

// Listed returns the conditions. A reason that was stored without any counts as one, whose code is Unclassified.
func (s Summary) Listed() Conditions {
	if len(s.Conditions) > 0 || s.Reason == "" {
		return s.Conditions
	}
	return Conditions{{Status: s.Status, Code: Unclassified, Message: s.Reason}}
}

// MayOmit reports whether the list of conditions is full, so that the target may have others.
func (s Summary) MayOmit() bool { return len(s.Conditions) >= mostListed }

// Repeat returns one condition that says again what a stored summary says, for a pass that has not looked afresh.
func (s Summary) Repeat() Condition {
	parts := s.Listed()
	return Condition{Status: s.Status, Message: s.Reason, NoRetry: true, parts: &parts}
}
