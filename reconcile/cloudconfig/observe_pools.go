package cloudconfig

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"holdfast/internal/azure"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
)

// listPools finds the pools, in the order in which they take a revision, and their nodes.
func (o *observer) listPools(ctx context.Context) error {
	for _, scope := range o.scopes() {
		err := o.compute.ScaleSets(ctx, scope, func(page []*fleet.Resource) error {
			o.addScaleSets(page)
			return nil
		})
		if err := o.noteRefusal(ctx, err, scope, "the scale sets in "+scope.String()); err != nil {
			return err
		}
	}
	o.addSingleMachines()
	slices.SortFunc(o.listed, inRolloutOrder)

	faults := make([]error, len(o.listed))
	inParallel(len(o.listed), func(i int) { faults[i] = o.listNodes(ctx, o.listed[i]) })
	for i, pool := range o.listed {
		if err := o.noteRefusal(ctx, faults[i], pool.set.ID, "the nodes of "+pool.String()); err != nil {
			return err
		}
		pool.unlisted = faults[i] != nil && !failedAs(faults[i], azure.Gone)
	}
	return nil
}

// inRolloutOrder puts a control plane last: it is the worst canary.
func inRolloutOrder(a, b *listedPool) int {
	switch {
	case a.isControlPlane() == b.isControlPlane():
		return strings.Compare(a.key(), b.key())
	case a.isControlPlane():
		return 1
	}
	return -1
}

func (o *observer) addScaleSets(page []*fleet.Resource) {
	for _, set := range page {
		isThis := func(pool *listedPool) bool { return pool.set.ID.Contains(set.ID) }
		if matches(o.config, o.cluster, set) && !slices.ContainsFunc(o.listed, isThis) {
			o.listed = append(o.listed, &listedPool{set: set})
		}
	}
}

func (o *observer) addSingleMachines() {
	if o.cluster == nil || !o.watches(o.cluster.Subscription) {
		return
	}
	for _, machines := range slices.Concat(o.cluster.AllPools(), o.undeclaredPools()) {
		set := o.cluster.ScaleSet(machines)
		if machines.Type != spec.ClusterScaleSet && !o.config.Nodes.Excludes(set) {
			o.listed = append(o.listed, &listedPool{set: set, machines: machines})
		}
	}
}

// undeclaredPools are those of single machines that have left the Cluster's declaration, and may still run.
func (o *observer) undeclaredPools() []*spec.ClusterPool {
	var pools []*spec.ClusterPool
	for key, known := range o.scratch.Pools {
		if known.Machines == nil {
			continue
		}
		former := &spec.ClusterPool{
			Name:         known.Machines.Pool,
			ResourceName: known.Machines.ResourceName,
			Type:         spec.ClusterAvailabilitySet,
		}
		declared := slices.ContainsFunc(o.cluster.AllPools(), func(pool *spec.ClusterPool) bool {
			return strings.EqualFold(pool.ResourceName, former.ResourceName)
		})
		if !declared && o.cluster.ScaleSet(former).ID.Key() == key {
			pools = append(pools, former)
		}
	}
	return pools
}

// noteRefusal keeps a listing's refusal, so that the other pools can go on. It returns a fault that will pass.
func (o *observer) noteRefusal(ctx context.Context, err error, where fleet.ID, what string) error {
	if err == nil || failedAs(err, azure.Gone) {
		return nil
	}
	if !needsPerson(azure.AsError(err)) {
		return err
	}
	o.refusals = append(o.refusals, listRefusal{
		subscription: where.Subscription,
		what:         what,
		fault:        o.newFault(ctx, err),
	})
	return nil
}

func (o *observer) listNodes(ctx context.Context, pool *listedPool) (err error) {
	if pool.machines == nil {
		pool.listing, err = o.compute.Nodes(ctx, pool.set)
	} else {
		pool.listing, err = o.listSingleMachines(ctx, pool)
	}
	for _, found := range pool.listing {
		found.OS = cmp.Or(found.OS, pool.set.OS)
	}
	return err
}

func (o *observer) listSingleMachines(ctx context.Context, pool *listedPool) ([]*azure.Node, error) {
	machines := pool.machines
	// A count that has been lowered leaves its machines running.
	span := machines.Count
	if known := o.scratch.Pools[pool.key()]; known != nil && known.Machines != nil {
		span = max(span, known.Machines.Span)
	}
	var nodes []*azure.Node
	for i := 0; ; i++ {
		found, err := o.compute.Node(ctx, o.cluster.Group(), machines.MachineName(i))
		switch {
		case err != nil:
			return nil, err
		case found != nil && belongs(o.cluster, found.Tags):
			nodes = append(nodes, found)
			pool.found = &machinesState{Pool: machines.Name, ResourceName: machines.ResourceName, Span: i + 1}
		case i >= span:
			return nodes, nil
		}
	}
}

func (o *observer) findGoneOrphans(ctx context.Context) {
	o.goneOrphans = map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(o.scratch.Orphans)) {
		id := poolID(key)
		if o.watches(id.Subscription) {
			_, err := o.compute.ScaleSet(ctx, id)
			o.goneOrphans[key] = failedAs(err, azure.Gone)
		}
	}
}
