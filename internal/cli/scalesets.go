package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"holdfast/internal/app"
	"holdfast/internal/azure"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
)

// readScaleSets reads the models of the scale sets that some targets stand for, each once and in
// the order of their ids. It needs the declarations only for a target that names an ExtensionSet.
func readScaleSets(
	ctx context.Context,
	a *app.App,
	texts []string,
	declarations *spec.Declarations,
) ([]*fleet.Resource, error) {
	ctx = azure.Patient(ctx)
	targets, err := app.Resolve(ctx, texts, a.InAzure())
	if err != nil {
		return nil, err
	}
	if len(targets) == 0 {
		targets = []fleet.Target{{}}
	}
	var all []*fleet.Resource
	for _, target := range targets {
		sets, err := scaleSetsOf(ctx, a, target, declarations)
		if err != nil {
			return nil, err
		}
		if len(sets) == 0 && len(texts) > 0 {
			return nil, fmt.Errorf("%s stands for no scale set", target)
		}
		all = append(all, sets...)
	}
	slices.SortFunc(all, func(x, y *fleet.Resource) int { return strings.Compare(x.ID.Key(), y.ID.Key()) })
	return slices.CompactFunc(all, func(x, y *fleet.Resource) bool { return x.ID.Key() == y.ID.Key() }), nil
}

func scaleSetsOf(
	ctx context.Context,
	a *app.App,
	target fleet.Target,
	declarations *spec.Declarations,
) ([]*fleet.Resource, error) {
	if target.ID.IsDeclaration() {
		return nil, fmt.Errorf("%s is not a scale set; holdfast render prints what it amounts to", target)
	}
	if target.ID.IsMachine() {
		return nil, fmt.Errorf("%s is a single machine, and this command takes scale sets", target.ID.Short())
	}
	if target.ID.Subscription != "" {
		return scaleSetsIn(ctx, a, target.ID)
	}
	if !a.Settings.HasScope() {
		return nil, errors.New(
			"HOLDFAST_SUBSCRIPTIONS is not set: set it, or give the id of a scale set, resource group or subscription")
	}
	var declared *spec.ExtensionSet
	if target.Set != "" {
		if declarations != nil {
			declared = declarations.ExtensionSet(target.Set)
		}
		if declared == nil {
			return nil, fmt.Errorf("%s is not declared there; holdfast validate lists what is", target)
		}
	}
	watched, err := a.Watched(ctx)
	if err != nil {
		return nil, err
	}
	var all []*fleet.Resource
	for _, subscription := range watched {
		scope := fleet.ID{Subscription: subscription}
		if declared != nil && !declared.MayMatch(scope) {
			continue
		}
		sets, err := scaleSetsIn(ctx, a, scope)
		if err != nil {
			return nil, err
		}
		for _, set := range sets {
			if declared == nil || declared.Matches(set) {
				all = append(all, set)
			}
		}
	}
	return all, nil
}

// scaleSetsIn takes a subscription, a resource group or one scale set.
func scaleSetsIn(ctx context.Context, a *app.App, scope fleet.ID) (sets []*fleet.Resource, err error) {
	compute, err := a.Compute()
	if err != nil {
		return nil, err
	}
	if scope.IsScaleSet() {
		sets = make([]*fleet.Resource, 1)
		sets[0], err = compute.ScaleSet(ctx, scope)
	} else {
		err = compute.ScaleSets(ctx, scope, func(page []*fleet.Resource) error {
			sets = append(sets, page...)
			return nil
		})
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", scope, err)
	}
	return sets, nil
}
