package inventory

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"holdfast/internal/azure"
	"holdfast/internal/azure/quota"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
)

const (
	scopesAtOnce  = 4
	targetsAtOnce = 8
)

// Scope is a subscription, a resource group or one resource. With a Set, it stands only for what that matches there.
type Scope struct {
	ID  fleet.ID
	Set *spec.ExtensionSet
}

// Query says what an inventory is of.
type Query struct {
	Scopes []Scope
	// Extensions, if there are any, are the only ones that are listed.
	Extensions []drift.Rule
	// ModelsOnly skips the instances of scale sets that have a model.
	ModelsOnly bool
	// Declarations may be nil.
	Declarations *spec.Declarations
}

// reader makes one inventory.
type reader struct {
	Query
	compute *azure.Compute
	limiter quota.Limiter

	mu        sync.Mutex
	inventory Inventory
	// seen are the keys of the targets, which several scopes may hold.
	seen map[string]bool
}

// Read lists scale sets, virtual machines and Arc machines, and reads each.
// What cannot be read is named in the inventory.
func Read(ctx context.Context, compute *azure.Compute, query Query) (*Inventory, error) {
	r := &reader{Query: query, compute: compute, seen: map[string]bool{}}
	r.inventory = Inventory{
		Version:    1,
		Targets:    []Target{},
		Unreadable: []drift.Unreadable{},
		Denied:     []drift.Unreadable{},
	}
	ctx = azure.WithPacer(azure.Patient(ctx), r.awaitQuota)
	ctx = azure.WatchSpending(ctx, func(spent azure.Spent) { r.limiter.Note(spent, time.Now()) })

	var group errgroup.Group
	group.SetLimit(scopesAtOnce)
	for _, scope := range query.Scopes {
		group.Go(func() error {
			r.readScope(ctx, scope)
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	inventory := &r.inventory
	slices.SortFunc(inventory.Targets, func(a, b Target) int { return strings.Compare(a.ID.Key(), b.ID.Key()) })
	for _, list := range [][]drift.Unreadable{inventory.Unreadable, inventory.Denied} {
		slices.SortStableFunc(list, func(a, b drift.Unreadable) int {
			return strings.Compare(a.Scope.Key(), b.Scope.Key())
		})
	}
	inventory.Extensions = sumUp(inventory.Targets)
	return inventory, nil
}

// awaitQuota leaves others their share of a subscription's reads.
func (r *reader) awaitQuota(ctx context.Context, subscription string) error {
	if r.limiter.Wait(subscription, time.Now()) == 0 {
		return nil
	}
	timer := time.NewTimer(time.Until(r.limiter.Turn(subscription, time.Now())))
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	}
	return ctx.Err()
}

func (r *reader) readScope(ctx context.Context, scope Scope) {
	if scope.ID.IsResource() {
		resource, err := r.compute.Resource(ctx, scope.ID)
		if err == nil {
			err = r.readTarget(ctx, resource)
		}
		if err != nil {
			r.note(&r.inventory.Unreadable, scope.ID, err.Error())
		}
		return
	}
	for _, of := range fleet.ResourceTypes {
		if scope.Set != nil && !scope.Set.Takes(of) {
			continue
		}
		err := r.compute.ResourcesFrom(ctx, of, scope.ID, "", func(page []*fleet.Resource, _ string) error {
			return r.readPage(ctx, page, scope.Set)
		})
		if err == nil {
			continue
		}
		reason := "cannot list the " + of.Noun() + "s: " + err.Error()
		switch fault := azure.AsError(err).Kind; {
		case of == fleet.ScaleSetType, scope.Set != nil:
			r.note(&r.inventory.Unreadable, scope.ID, reason)
		case fault == azure.Denied:
			r.note(&r.inventory.Denied, scope.ID, reason)
		case fault != azure.Gone: // a cloud without Arc, or a scope that has been reported
			r.note(&r.inventory.Unreadable, scope.ID, reason)
		}
	}
}

func (r *reader) readPage(ctx context.Context, page []*fleet.Resource, declared *spec.ExtensionSet) error {
	var group errgroup.Group
	group.SetLimit(targetsAtOnce)
	for _, resource := range page {
		// A member of a Flexible scale set is listed under that.
		isMember := resource.Single != nil && resource.Single.MemberOf != ""
		if isMember || declared != nil && !declared.Matches(resource) {
			continue
		}
		group.Go(func() error {
			err := r.readTarget(ctx, resource)
			if err != nil && azure.AsError(err).Kind != azure.Gone {
				r.note(&r.inventory.Unreadable, resource.ID, err.Error())
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

// readTarget takes a resource as a list shows it, or as a read does.
func (r *reader) readTarget(ctx context.Context, resource *fleet.Resource) (err error) {
	if !r.isNew(resource.ID) {
		return nil
	}
	var instances []fleet.Instance
	skipped := r.ModelsOnly && resource.Single == nil && resource.HasProfile
	switch {
	case skipped:
	case resource.Single == nil:
		if err = r.awaitQuota(ctx, resource.ID.Subscription); err == nil {
			instances, err = r.compute.Instances(ctx, resource)
		}
	case resource.Single.Instance == nil:
		resource, err = r.compute.ListedResource(ctx, resource.ID)
	}
	if err != nil {
		return err
	}
	if resource.Single != nil {
		instances = []fleet.Instance{*resource.Single.Instance}
	}

	target := describe(resource, instances, r.Declarations)
	if !skipped {
		target.Machines = new(len(instances))
	}
	target.Extensions = slices.DeleteFunc(target.Extensions, func(installed Installed) bool {
		fits := func(rule drift.Rule) bool { return rule.Fits(installed.ExtensionType().String()) }
		return len(r.Extensions) > 0 && !slices.ContainsFunc(r.Extensions, fits)
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inventory.Targets = append(r.inventory.Targets, target)
	return nil
}

func (r *reader) isNew(id fleet.ID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.seen[id.Key()]
	r.seen[id.Key()] = true
	return !known
}

func (r *reader) note(list *[]drift.Unreadable, scope fleet.ID, reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*list = append(*list, drift.Unreadable{Scope: scope, Reason: azure.OneLine(reason)})
}
