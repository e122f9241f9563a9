// Package machine is the kind of virtual machines and Arc machines: their
// events, their listing, and who owns each. Package planner does the rest.
package machine

import (
	"context"
	"slices"
	"strings"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/fleet"
	"holdfast/internal/message"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/planner"
)

type reconciler struct {
	*planner.Planner
	compute *azure.Compute
	of      fleet.Type
}

// New returns the constructor of the kind for one type of machine.
func New(of fleet.Type) func(kind.Clients) kind.Kind {
	return func(clients kind.Clients) kind.Kind {
		return &reconciler{Planner: planner.New(clients.Compute), compute: clients.Compute, of: of}
	}
}

func (r *reconciler) Type() fleet.Type { return r.of }

func (r *reconciler) Route(declarations *spec.Declarations, m message.Message) []message.Message {
	id, rest, isMachine := fleet.SplitMachineID(m.Event.Resource)
	if !isMachine || id.Type != r.of || declarations.ClusterOf(id) != nil {
		return nil
	}
	event, concerns := aboutMachine(*m.Event, rest)
	mayMatch := func(declared *spec.ExtensionSet) bool { return declared.MayMatch(id) }
	if event.Subject == message.Association {
		concerns = declarations.HasPrerequisites(id)
	}
	if event.Subject == message.Tags && len(rest) == 0 && declarations.HasPrerequisites(id) {
		event.Subject = message.Model // its identities are part of its own body
	}
	if !concerns || !slices.ContainsFunc(declarations.ExtensionSets, mayMatch) {
		return nil
	}
	m.Target = id
	m.Event = &event
	return []message.Message{m}
}

// aboutMachine words an event as its machine's own. rest is what follows the machine's id.
func aboutMachine(event message.Event, rest []string) (_ message.Event, concerns bool) {
	below := strings.Join(rest, "/")
	switch {
	case event.Subject == message.Started:
	case len(rest) == 2 && rest[0] == "extensions" && event.Deleted:
		event.Subject = message.Model
		event.Removed = rest[1]
		event.Deleted = false
	case len(rest) == 2 && rest[0] == "extensions":
		event.Subject, event.Wrote = message.Model, rest[1]
	case message.IsAssociation(rest):
		event.Subject, event.Deleted = message.Association, false
	case below == "" && event.Deleted:
		event.Subject = message.Model
	case below == "", strings.HasPrefix(below, "providers/microsoft.resources/tags"):
		event.Subject = message.Tags // a write to the machine itself changes none of its extensions
	default:
		return event, false
	}
	return event, true
}

func (r *reconciler) Describe(_ *spec.Declarations, id fleet.ID) kind.Target {
	return kind.Target{
		ID:      id,
		Scopes:  []fleet.ID{{Subscription: id.Subscription}},
		Reading: "read the " + r.of.Noun(),
		WhyGone: "the machine has been deleted, or a scale set or a Cluster has it now",
	}
}

func (*reconciler) Interpret(m message.Message, record *state.Record, now time.Time) kind.Impact {
	event := m.Event
	if event == nil {
		// A machine that always has a follow-up waiting is never queued by a sweep.
		return kind.Impact{Thorough: m.Type == message.FollowUp && record.Check.Overdue(now)}
	}
	if event.Subject == message.Association {
		return planner.AssociationImpact
	}
	return kind.Impact{
		Shown:  true,
		Part:   state.ModelPart,
		Item:   event.Wrote + event.Removed,
		Undoes: event.Subject == message.Model,
	}
}

func (r *reconciler) Observe(ctx context.Context, request kind.Request) (kind.Observation, error) {
	machine, err := r.Read(ctx, request.Record.Target)
	if err != nil {
		return nil, err
	}
	if OwnerOf(request.Declarations, machine) != "" {
		return nil, kind.ErrGone
	}
	return r.Of(machine), nil
}

// OwnerOf names the target that keeps a machine's extensions, or returns "" if that is the machine itself.
func OwnerOf(declarations *spec.Declarations, machine *fleet.Resource) string {
	if set := machine.Single.MemberOf; set != "" {
		return "the scale set " + set[strings.LastIndex(set, "/")+1:]
	}
	if declarations == nil {
		return ""
	}
	if cluster := declarations.ClusterOf(machine.ID); cluster != nil {
		return cluster.ID().String()
	}
	return ""
}
