package app

import (
	"context"
	"slices"

	"holdfast/internal/fleet"
)

// WithPools adds to some targets the scale sets of each Cluster among them, as far as they have a status.
func (a *App) WithPools(ctx context.Context, targets []fleet.Target) ([]fleet.Target, error) {
	if !slices.ContainsFunc(targets, func(t fleet.Target) bool { return t.ID.IsDeclaration() }) {
		return targets, nil
	}
	declarations, _ := a.CurrentDeclarations(ctx) // the status says so if they cannot be read
	if declarations == nil {
		return targets, nil
	}
	all := slices.Clone(targets)
	for _, target := range targets {
		for _, pool := range declarations.ScaleSetsOf(target.ID) {
			record, err := a.Records.Target(ctx, pool)
			if err != nil {
				return nil, err
			}
			if record.Status != "" {
				all = append(all, fleet.Target{ID: pool})
			}
		}
	}
	return all, nil
}
