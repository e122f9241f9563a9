package page

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/internal/report"
	"holdfast/internal/report/status"
	"holdfast/internal/state"
	"holdfast/reconcile/rollout/batch"
)

// Targets get their details in the order shown. Once fullBudget bytes are spent
// the rest get a short history, and after briefBudget only their line.
const (
	fullBudget   = 1 << 20
	briefBudget  = 2 << 20
	fullHistory  = 50
	briefHistory = 3
	briefReason  = 100
	// tupleSize is about the size in JSON of an event, a condition, a field or a change.
	tupleSize = 32
)

// target has short keys, since a large fleet repeats them.
type target struct {
	// Type, Declarations and Inventory are indexes into the tables of data. A declaration has no subscription or group.
	Type         int `json:"type,omitempty"`
	Declarations int `json:"sets,omitempty"`
	Inventory    int `json:"has,omitempty"`

	Subscription text        `json:"sub"`
	Group        text        `json:"rg"`
	Name         text        `json:"name"`
	Status       text        `json:"is"`
	Since        int64       `json:"since,omitempty"`
	Attention    bool        `json:"attend,omitempty"`
	Needs        text        `json:"needs,omitempty"`
	Reason       text        `json:"why,omitempty"`
	Conditions   []condition `json:"conditions,omitempty"`
	Pause        text        `json:"pause,omitempty"`
	Exceptions   []text      `json:"except,omitempty"`
	// Machines are how many work (-1 if that is not known), how many there are, and when that was seen.
	Machines [3]int64 `json:"vms,omitzero"`

	NextLook  int64    `json:"next,omitempty"`
	Writer    text     `json:"by,omitempty"`
	Facts     []text   `json:"facts,omitempty"`
	Holds     []text   `json:"holds,omitempty"`
	Instances []text   `json:"notes,omitempty"`
	Diff      []change `json:"diff,omitempty"`
	History   []event  `json:"log,omitempty"`
	Abridged  bool     `json:"cut,omitempty"`
}

// condition has no message in a target that has only its line.
type condition struct {
	Code    text `json:"code"`
	Message text `json:"message,omitempty"`
}

type change struct {
	Action     text `json:"action"`
	Name       text `json:"name"`
	Instances  text `json:"on,omitempty"`
	ReportOnly bool `json:"reportOnly,omitempty"`
	// Fields are each a path, what is there, and what is wanted.
	Fields [][3]text `json:"fields,omitempty"`
}

// named returns a target that has only its name and status.
func (b *builder) named(id fleet.ID, is string) target {
	return target{
		Type:         b.types.index(string(id.Type), func() targetType { return typeOf(id.Type) }),
		Subscription: b.text(id.Subscription),
		Group:        b.text(id.Group),
		Name:         b.text(id.Name),
		Status:       b.text(is),
	}
}

func (b *builder) target(t status.Target, pause *state.Pause, now time.Time) target {
	record := t.Record
	out := b.named(t.Target, string(t.Status))
	out.Since = unix(t.Since)
	out.Attention = t.NeedsAttention(now)
	out.Declarations = b.declarationList(t.Declarations())
	out.Inventory = b.inventory(record)
	if pause != nil {
		out.Pause = b.text(report.Pause(*pause))
	}
	for _, exception := range t.Exceptions {
		out.Exceptions = append(out.Exceptions, b.text(report.Exception(exception, now)))
	}
	if machines := record.Check; !machines.Checked.IsZero() && !t.Target.IsDeclaration() {
		working, known := t.Working()
		if !known {
			working = -1
		}
		out.Machines = [3]int64{int64(working), int64(machines.Total), machines.Checked.Unix()}
	}
	needs := strings.Join(t.Changes, ", ")
	history := record.History[max(0, len(record.History)-fullHistory):]
	if b.spent > briefBudget {
		out.Needs = b.text(report.Clip(needs, briefReason))
		out.Reason = b.text(report.Clip(t.Reason, briefReason))
		out.Conditions = b.codes(t.Conditions)
		out.Abridged = len(history)+len(t.Facts) > 0 || t.Status != drift.InSync
		return out
	}
	if b.spent > fullBudget && len(history) > briefHistory {
		history = history[len(history)-briefHistory:]
		out.Abridged = true
	}
	out.Needs = b.text(needs)
	out.Reason = b.text(t.Reason)
	out.NextLook = unix(t.NextLook)
	out.Conditions = b.conditions(t.Conditions)
	if t.LastWriter != nil {
		out.Writer = b.text(t.LastWriter.String())
	}
	out.Facts = b.all(t.Facts)
	out.Holds = b.all(holds(record))
	out.Instances = b.all(instances(record))
	out.Diff = b.diff(record.Diff)
	out.History = b.history(history)
	return out
}

func (b *builder) conditions(conditions drift.Conditions) (out []condition) {
	for _, c := range conditions {
		out = append(out, condition{Code: b.text(string(c.Code)), Message: b.text(c.Message)})
	}
	b.spent += tupleSize * len(out)
	return out
}

// codes gives each code once, without the messages.
func (b *builder) codes(conditions drift.Conditions) (out []condition) {
	for _, c := range conditions {
		brief := condition{Code: b.text(string(c.Code))}
		if !slices.Contains(out, brief) {
			out = append(out, brief)
		}
	}
	return out
}

func (b *builder) diff(changes []drift.Change) (out []change) {
	for _, c := range changes {
		shown := change{
			Action:     b.text(string(c.Action)),
			Name:       b.text(c.Name),
			Instances:  b.text(strings.Join(c.Instances, ", ")),
			ReportOnly: c.ReportOnly,
		}
		for _, field := range c.Fields {
			shown.Fields = append(shown.Fields, [3]text{
				b.text(field.Path),
				b.text(string(field.Have)),
				b.text(string(field.Want)),
			})
		}
		out, b.spent = append(out, shown), b.spent+tupleSize*(1+len(c.Fields))
	}
	return out
}

// lists reports whether a condition is one of the record's own, and so is on the page already.
func lists(record *state.Record, condition drift.Condition) bool {
	return slices.ContainsFunc(record.Summary().Listed(), condition.Same)
}

// holds lists what the record says keeps Holdfast waiting, beyond the target's reason.
func holds(record *state.Record) (lines []string) {
	add := func(subject, reason string, until time.Time) {
		if !until.IsZero() {
			reason += "; until " + report.Clock(until)
		}
		lines = append(lines, subject+": "+reason)
	}
	if backoff := record.Backoff; backoff != nil && !lists(record, backoff.Condition()) {
		add("Backing off after "+phrase.Count(backoff.Attempts, "attempt"), backoff.Reason, backoff.Until)
	}
	for _, key := range slices.Sorted(maps.Keys(record.Items)) {
		extension, name := record.Items[key], record.NameOf(key)
		if setback := extension.Setback; setback != nil && !lists(record, setback.Condition()) {
			add(name, setback.Reason, setback.Until)
		}
		if conflict := extension.Conflict; conflict != nil && len(conflict.Undone) > 0 {
			add(name,
				phrase.Count(len(conflict.Undone), "recent correction")+" undone, the latest at "+
					report.Clock(conflict.Undone[len(conflict.Undone)-1]), time.Time{})
		}
	}
	if intent := record.Intent; intent != nil {
		lines = append(lines, "Waiting for the outcome of a write: "+intent.What+", sent at "+report.Clock(intent.At))
	}
	return lines
}

// instances describes the machines beyond their number.
func instances(record *state.Record) (lines []string) {
	for _, condition := range record.Check.Summary().Listed() {
		if !lists(record, condition) {
			lines = append(lines, condition.Message)
		}
	}
	if record.Check.Behind {
		lines = append(lines, "Stopped instances still wait for a change.")
	}
	rollout := record.Rollout
	if rollout == nil {
		return lines
	}
	lines = append(lines,
		fmt.Sprintf("Rollout since %s: %d upgraded and verified.",
			report.Clock(rollout.Started), len(rollout.Verified)))
	if rollout.Batch != nil {
		lines = append(lines, "Upgrading now: "+strings.Join(rollout.Batch.Instances, ", "))
	}
	if len(rollout.Waiting) > 0 {
		lines = append(lines, "Waiting for: "+strings.Join(slices.Sorted(maps.Keys(rollout.Waiting)), ", "))
	}
	if len(rollout.Excused) > 0 {
		lines = append(lines, "Faults accepted on: "+strings.Join(rollout.Excused, ", "))
	}
	if rollout.Failure != "" && record.Conditions.Find(batch.RolloutStopped) == nil {
		lines = append(lines, "Stopped: "+state.SafeFailure(rollout.Failure, rollout.Vetted))
	}
	return lines
}
