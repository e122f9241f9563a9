package machine

import (
	"context"

	"holdfast/internal/azure"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/reconcile/kind"
)

// graph is the source for sweeps. Which machines there are, and their tags, still come from Resource Manager's
// lists, so that Resource Graph can neither hide a machine nor move it to another wave. It adds their extensions.
type graph struct {
	*reconciler
	index *azure.Index
}

// Through implements kind.Indexed.
func (r *reconciler) Through(index *azure.Index) kind.Source { return graph{r, index} }

func (g graph) List(
	ctx context.Context,
	declarations *spec.Declarations,
	scope fleet.ID,
	cursor string,
	page kind.Page,
) error {
	return g.reconciler.List(ctx, declarations, scope, cursor, func(resources []kind.Resource, next string) error {
		for i, resource := range resources {
			if resource.View.Single.Listed == nil {
				continue // it has been read whole
			}
			if estimate := g.index.Estimate(ctx, resource.View); estimate != nil {
				resources[i].Estimate = g.Of(estimate)
			}
		}
		return page(resources, next)
	})
}
