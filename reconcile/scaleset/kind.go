// Package scaleset is the kind of scale sets: their events and their listing. Package planner does the rest.
package scaleset

import (
	"cmp"
	"context"
	"slices"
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
}

// New returns the kind.
func New(clients kind.Clients) kind.Kind {
	return &reconciler{Planner: planner.New(clients.Compute), compute: clients.Compute}
}

func (*reconciler) Type() fleet.Type { return fleet.ScaleSetType }

func (*reconciler) Route(declarations *spec.Declarations, m message.Message) []message.Message {
	if routed, isOne := aboutPrerequisites(m); isOne {
		if !declarations.HasPrerequisites(routed.Target) {
			return nil
		}
		m = routed
	}
	mayMatch := func(declared *spec.ExtensionSet) bool { return declared.MayMatch(m.Target) }
	if m.Target.IsScaleSet() && slices.ContainsFunc(declarations.ExtensionSets, mayMatch) {
		return []message.Message{m}
	}
	return nil
}

func (*reconciler) Describe(_ *spec.Declarations, id fleet.ID) kind.Target {
	return kind.Target{
		ID:      id,
		Scopes:  []fleet.ID{{Subscription: id.Subscription}},
		Reading: "read the scale set",
		WhyGone: "the scale set has been deleted",
	}
}

func (*reconciler) Interpret(m message.Message, record *state.Record, now time.Time) kind.Impact {
	event := m.Event
	if event == nil {
		// A scale set that always has a follow-up waiting is never queued by a sweep.
		return kind.Impact{Thorough: m.Type == message.FollowUp && record.Check.Overdue(now)}
	}
	if event.Subject == message.Association {
		impact := planner.AssociationImpact
		impact.Ignore = event.Resource != "" && !record.Flexible // it is about no member
		return impact
	}
	if !event.AboutMachines() {
		return kind.Impact{
			Shown:  true,
			Part:   state.ModelPart,
			Item:   cmp.Or(event.Wrote, event.Removed),
			Undoes: event.Deleted || event.Subject == message.Model,
		}
	}
	notAMember := event.Subject == message.Member && !record.Flexible
	nothingToCatchUp := event.Subject == message.Started && !record.Check.Behind
	return kind.Impact{
		Ignore:   notAMember || nothingToCatchUp,
		Thorough: true,
		Shown:    true,
		Part:     state.MachinePart,
		Undoes:   event.Deleted,
	}
}

func (r *reconciler) Observe(ctx context.Context, request kind.Request) (kind.Observation, error) {
	model, err := r.Read(ctx, request.Record.Target)
	if err != nil {
		return nil, err
	}
	return r.Of(model), nil
}

// List implements kind.Source. A list shows each model whole.
func (r *reconciler) List(
	ctx context.Context,
	_ *spec.Declarations,
	scope fleet.ID,
	cursor string,
	page kind.Page,
) error {
	listed := func(models []*fleet.Resource, next string) error {
		resources := make([]kind.Resource, len(models))
		for i, model := range models {
			resources[i] = kind.Resource{View: model, Observation: r.Of(model)}
		}
		return page(resources, next)
	}
	if !scope.IsScaleSet() {
		return r.compute.ScaleSetsFrom(ctx, scope, cursor, listed)
	}
	model, err := r.compute.ScaleSet(ctx, scope)
	if err != nil {
		return err
	}
	return listed([]*fleet.Resource{model}, "")
}
