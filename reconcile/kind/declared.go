package kind

import (
	"strings"
	"time"

	"holdfast/internal/fleet"
	"holdfast/internal/message"
	"holdfast/internal/spec"
	"holdfast/internal/state"
)

// Declared is embedded by a kind whose targets are declarations, each named KIND/NAME.
// Its functions take a resource's id in lower case, and make no call.
type Declared struct {
	// Name is the kind, as declarations spell it.
	Name string
	// Concerns reports whether a write to a resource, or its deletion, may bear on the named declaration.
	Concerns func(declarations *spec.Declarations, name, resource string) bool
	// Updates, if set, reports whether somebody's write to a resource may have undone a step. A deletion always may.
	Updates func(resource string) bool
	// ChangeName, if set, returns the name that a change to a resource would have, or "" if it takes no protected
	// settings. No read shows that somebody has replaced those, so the loop keeps the events that say so.
	ChangeName func(resource string) string
}

// Type implements Kind.
func (d Declared) Type() fleet.Type { return fleet.Type(d.Name) }

// Route implements Kind.
func (d Declared) Route(declarations *spec.Declarations, m message.Message) []message.Message {
	if len(declarations.Targets) == 0 {
		return nil
	}
	resource := m.Event.Resource
	if resource == "" {
		resource = strings.ToLower(m.Target.String())
	}
	if d.ChangeName != nil && !m.Event.Deleted && m.Event.Subject == message.Member {
		event := *m.Event
		event.Wrote = d.ChangeName(event.Resource)
		m.Event = &event
	}
	var routed []message.Message
	for _, declared := range declarations.Targets {
		head := declared.Head()
		if head.Kind == d.Name && d.Concerns(declarations, head.Name, resource) {
			m.Target = head.ID()
			routed = append(routed, m)
		}
	}
	return routed
}

// Describe implements Kind.
func (d Declared) Describe(declarations *spec.Declarations, id fleet.ID) Target {
	target := Target{ID: id, Reading: "check " + id.String(), WhyGone: "it is no longer declared"}
	declared := declarations.Target(id)
	if declared == nil {
		target.Gone = true
		return target
	}
	head := declared.Head()
	target.ID = head.ID()
	target.Edit = head.Digest
	target.Audit = head.Mode == spec.Audit
	target.Scopes = head.Scopes
	target.Secrets = head.Secrets
	return target
}

// Interpret implements Kind. Most writes are part of the kind's own work, as when Azure links a zone for a cluster.
func (d Declared) Interpret(m message.Message, _ *state.Record, _ time.Time) Impact {
	if m.Type == message.Resync {
		return Impact{Recheck: Everything}
	}
	event := m.Event
	if event == nil {
		return Impact{}
	}
	return Impact{
		Recheck: event.Reimaged,
		Part:    state.ModelPart,
		Undoes:  event.Deleted || d.Updates != nil && d.Updates(event.Resource),
	}
}
