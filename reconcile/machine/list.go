package machine

import (
	"context"

	"holdfast/internal/azure"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/lazy"
)

// List implements kind.Source, by Resource Manager's lists. It leaves out the machines that another target owns.
func (r *reconciler) List(
	ctx context.Context,
	declarations *spec.Declarations,
	scope fleet.ID,
	cursor string,
	page kind.Page,
) error {
	if scope.IsMachine() {
		return r.listOne(ctx, declarations, scope, page)
	}
	return r.compute.ResourcesFrom(ctx, r.of, scope, cursor, func(machines []*fleet.Resource, next string) error {
		var resources []kind.Resource
		for _, machine := range machines {
			if OwnerOf(declarations, machine) == "" {
				resources = append(resources, kind.Resource{
					View:        machine,
					Observation: &listed{reconciler: r, view: machine},
				})
			}
		}
		return page(resources, next)
	})
}

func (r *reconciler) listOne(ctx context.Context, declarations *spec.Declarations, id fleet.ID, page kind.Page) error {
	machine, err := r.compute.Resource(ctx, id)
	if err != nil {
		return err
	}
	if owner := OwnerOf(declarations, machine); owner != "" {
		return &azure.Error{Kind: azure.Invalid, Message: "this machine belongs to " + owner + ", so name that instead"}
	}
	return page([]kind.Resource{{View: machine, Observation: r.Of(machine)}}, "")
}

// listed is a machine as a list shows it: without its extensions. It is read once a plan needs those.
type listed struct {
	*reconciler
	view  *fleet.Resource
	whole lazy.Value[kind.Observation]
}

func (l *listed) Plan(in kind.Input) (kind.Plan, error) {
	if in.Record.Status == "" && len(in.ExtensionSets.Matching(l.view)) == 0 {
		return l.Of(l.view).Plan(in) // it is none of Holdfast's business, whatever it has
	}
	whole, err := l.whole.Get(in.Reads, func(ctx context.Context) (kind.Observation, error) {
		machine, err := l.compute.ListedResource(ctx, l.view.ID)
		if err != nil {
			return nil, err
		}
		return l.Of(machine), nil
	})
	if err != nil {
		return kind.Plan{Detail: &kind.Detail{TargetState: in.Record.TargetState, Identity: l.identity(in)}}, err
	}
	return whole.Plan(in)
}

func (l *listed) identity(in kind.Input) kind.Identity {
	return kind.Identity{ID: l.view.ID, View: l.view, Matching: in.ExtensionSets.Matching(l.view)}
}
