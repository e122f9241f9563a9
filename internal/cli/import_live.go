package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"holdfast/internal/azure"
	"holdfast/internal/convert/importer"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
)

const readsAtOnce = 8

// importLive imports what can be read. A scope that cannot be is an error, and stops no other.
func (c *cli) importLive(ctx context.Context, targets, typeWords, extensions []string) (*importer.Result, error) {
	types, err := parseTypes(typeWords)
	if err != nil {
		return nil, err
	}
	a, err := open()
	if err != nil {
		return nil, err
	}
	targets, err = fullNames(ctx, a, targets)
	if err != nil {
		return nil, err
	}
	watched, err := a.Watched(azure.Patient(ctx))
	if err != nil {
		return nil, err
	}
	if len(watched) == 0 && a.Settings.HasScope() {
		return nil, errors.New("HOLDFAST_MANAGEMENT_GROUPS holds no subscription")
	}
	readings, err := liveScopes(targets, watched)
	if err != nil {
		return nil, err
	}
	compute, err := a.Compute()
	if err != nil {
		return nil, err
	}
	reader := liveReader{compute: compute, types: types, named: len(typeWords) > 0}
	var group errgroup.Group
	group.SetLimit(readsAtOnce)
	failures := make([]error, len(readings))
	for i := range readings {
		group.Go(func() error {
			failures[i] = reader.readScope(azure.Patient(ctx), &readings[i])
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if !slices.Contains(failures, nil) {
		return nil, errors.Join(failures...)
	}
	if err := errors.Join(failures...); err != nil {
		c.notes.Error(err)
		c.exit = exitError
	}
	return importer.Live(readings, extensions...)
}

// parseTypes returns every type if no word is given.
func parseTypes(words []string) (types []fleet.Type, err error) {
	if len(words) == 0 {
		return fleet.ResourceTypes, nil
	}
	for _, word := range words {
		t, known := fleet.ParseType(word)
		if !known {
			return nil, fmt.Errorf("--type cannot be %q; give scaleSet, vm or arc", word)
		}
		types = append(types, t)
	}
	return types, nil
}

func liveScopes(targets, allowed []string) (readings []importer.Reading, err error) {
	if len(targets) == 0 {
		targets = allowed
	}
	if len(targets) == 0 {
		return nil, errors.New("name a subscription or a resource group by its id, or set HOLDFAST_SUBSCRIPTIONS")
	}
	for _, target := range targets {
		if fleet.IsSubscription(target) {
			target = "/subscriptions/" + target
		}
		scope, err := fleet.ParseID(target)
		switch {
		case err != nil:
			return nil, err
		case scope.IsDeclaration():
			return nil, fmt.Errorf(
				"%s is a declaration; name a subscription, a resource group, a scale set or a machine",
				scope)
		case len(allowed) > 0 && !fleet.HasName(allowed, scope.Subscription):
			return nil, fmt.Errorf("%s lies outside HOLDFAST_SUBSCRIPTIONS; add its subscription there", scope)
		}
		readings = append(readings, importer.Reading{Scope: scope})
	}
	return readings, nil
}

// liveReader reads resources with their extensions.
type liveReader struct {
	compute *azure.Compute
	types   []fleet.Type
	// named is set if a person has asked for the types, so that none may be passed over.
	named bool
}

func (l liveReader) readScope(ctx context.Context, r *importer.Reading) error {
	err := l.fill(ctx, r)
	r.Failed = err != nil
	if r.Failed {
		return fmt.Errorf("%s: %w", r.Scope, err)
	}
	return nil
}

func (l liveReader) fill(ctx context.Context, r *importer.Reading) error {
	if r.Scope.IsResource() {
		resource, err := l.compute.Resource(ctx, r.Scope)
		r.Sets = []*fleet.Resource{resource}
		return err
	}
	for _, t := range l.types {
		resources, err := l.readType(ctx, r.Scope, t)
		switch {
		case err == nil:
			r.Sets = append(r.Sets, resources...)
		case t != fleet.ScaleSetType && !l.named && azure.AsError(err).Kind == azure.Denied:
			r.Notes = append(r.Notes, fmt.Sprintf("the %ss of %s are left out: %v", t.Noun(), r.Scope, err))
		default:
			return err
		}
	}
	return nil
}

// readType reads each machine, since a list does not show its extensions. It leaves out those that another target owns.
func (l liveReader) readType(ctx context.Context, scope fleet.ID, of fleet.Type) (all []*fleet.Resource, err error) {
	err = l.compute.ResourcesFrom(ctx, of, scope, "", func(page []*fleet.Resource, _ string) error {
		all = append(all, slices.DeleteFunc(page, hasOtherOwner)...)
		return nil
	})
	if err != nil || of == fleet.ScaleSetType {
		return all, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for i, listed := range all {
		group.Go(func() (err error) {
			all[i], err = l.compute.Resource(ctx, listed.ID)
			if err != nil && azure.AsError(err).Kind == azure.Gone {
				return nil
			}
			return err
		})
	}
	err = group.Wait()
	return slices.DeleteFunc(all, func(machine *fleet.Resource) bool { return machine == nil }), err
}

func hasOtherOwner(resource *fleet.Resource) bool {
	_, inCluster := resource.Tag(spec.ClusterPoolTag)
	return resource.Single != nil && (resource.Single.MemberOf != "" || inCluster)
}
