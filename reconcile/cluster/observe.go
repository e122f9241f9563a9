package cluster

import (
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/reconcile/cluster/template"
	"holdfast/reconcile/kind"
)

const (
	scaleSetType   = "Microsoft.Compute/virtualMachineScaleSets"
	machineType    = "Microsoft.Compute/virtualMachines"
	deploymentType = "Microsoft.Resources/deployments"
	// Azure and Azure Stack Hub both have these.
	resourcesVersion = "2019-10-01"
	computeVersion   = "2020-06-01"
	identityVersion  = "2023-01-31"
	gatewayVersion   = "2024-05-01"

	readsAtOnce = 8
)

// observer reads at several places at once.
type observer struct {
	*reconciler
	desired *desiredCluster
	state   *kindState
	request kind.Request
	mu      sync.Mutex
	seen    observation
	reads   []func(context.Context) error
}

func (r *reconciler) observe(
	ctx context.Context, req kind.Request, desired *desiredCluster, state *kindState,
) (*observation, error) {
	o := &observer{reconciler: r, request: req, desired: desired, state: state}
	o.seen = observation{
		resources:   map[string]*liveResource{},
		machines:    map[string]*fleet.Instance{},
		deployments: map[string]*liveDeployment{},
		collecting:  set{},
	}
	rounds := []func(){
		o.askForLists,
		o.askForGateway,
		o.askForOrphans,
		o.askForIngressSubnet,
		o.askForControlPlane,
		o.askForMachines,
		o.askForDeployments,
		o.askForGroup, // last, so that a deletion which explains a missing resource is seen
	}
	for _, ask := range rounds {
		ask()
		if err := together(ctx, o.reads); err != nil {
			return nil, err
		}
		o.reads = nil
	}
	return &o.seen, nil
}

func together(ctx context.Context, reads []func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for _, read := range reads {
		group.Go(func() error { return read(ctx) })
	}
	return group.Wait()
}

// ask queues a read, whose result is kept unless there is no such thing.
func ask[T any](o *observer, read func(context.Context) (T, error), keep func(T)) {
	o.reads = append(o.reads, func(ctx context.Context) error {
		value, err := read(ctx)
		if err == nil {
			o.mu.Lock()
			defer o.mu.Unlock()
			keep(value)
		}
		return unlessGone(err)
	})
}

func unlessGone(err error) error {
	if err != nil && azure.AsError(err).Kind == azure.Gone {
		return nil
	}
	return err
}

func (o *observer) get(id, version string) func(context.Context) (*liveResource, error) {
	return func(ctx context.Context) (*liveResource, error) {
		live := &liveResource{}
		return live, o.Resources.Get(ctx, azure.Ref{ID: id, APIVersion: version}, live)
	}
}

func (o *observer) keep(live *liveResource) { o.seen.resources[key(live.ID)] = live }

func (o *observer) list(scope, resourceType, version string) func(context.Context) ([]*liveResource, error) {
	ref := azure.Ref{ID: scope + "/providers/" + resourceType, APIVersion: version}
	return func(ctx context.Context) ([]*liveResource, error) {
		return azure.List[*liveResource](ctx, o.Resources, ref)
	}
}

func (o *observer) keepAll(list []*liveResource) {
	for _, live := range list {
		o.keep(live)
	}
}

// ifAllowed is for a list that nothing declared needs, and that the caller's role may therefore lack.
func ifAllowed(read func(context.Context) ([]*liveResource, error)) func(context.Context) ([]*liveResource, error) {
	return func(ctx context.Context) ([]*liveResource, error) {
		list, err := read(ctx)
		if err != nil && azure.AsError(err).Kind == azure.Denied {
			return nil, &azure.Error{Kind: azure.Gone}
		}
		return list, err
	}
}

// askForLists lists the types that are declared, or that something is left of. A thorough pass lists all.
func (o *observer) askForLists() {
	needed := set{scaleSetType: true, machineType: true}
	maps.Copy(needed, o.state.Types)
	for _, r := range o.desired.resources {
		needed[r.Type] = true
		if r.Role == template.Telemetry {
			ask(o, o.get(r.ID, r.APIVersion), o.keep)
		}
	}
	askForList := func(resourceType, version string, keep func([]*liveResource)) {
		read := o.list(o.desired.Group().String(), resourceType, version)
		if needed[resourceType] {
			ask(o, read, keep)
		} else if o.request.Thorough {
			ask(o, ifAllowed(read), keep)
		}
	}
	for _, tagged := range template.TaggedTypes(o.desired.Cluster) {
		askForList(tagged.Name, tagged.APIVersion, o.keepAll)
	}
	assignments, version := template.Assignments(o.desired.Cluster)
	if id := o.desired.Identity.ID; id != "" && needed[assignments] {
		ask(o, o.get(id, identityVersion), o.keep)
	}
	needed.addIf(len(o.state.Roles) > 0, assignments)
	askForList(assignments, version, func(list []*liveResource) { o.seen.assignments = list })
}

// askForOrphans looks for machines in the groups that the cluster has been declared in before.
func (o *observer) askForOrphans() {
	for orphan := range o.state.Orphans {
		group, _ := splitOrphanKey(orphan)
		if group.Key() != o.desired.Group().Key() && o.request.Watches(group) {
			ask(o, ifAllowed(o.list(group.String(), scaleSetType, computeVersion)), o.keepAll)
			ask(o, ifAllowed(o.list(group.String(), machineType, computeVersion)), o.keepAll)
		}
	}
}

func (o *observer) askForIngressSubnet() {
	if ingress := o.desired.Ingress; ingress != nil && ingress.Subnet != "" {
		assignments, version := template.Assignments(o.desired.Cluster)
		read := ifAllowed(o.list(ingress.Subnet, assignments, version))
		ask(o, read, func(list []*liveResource) { o.seen.onIngressSubnet = &list })
	}
}

// askForGateway looks for one that is no longer declared, since it stays open to the Internet.
func (o *observer) askForGateway() {
	if o.state.Gateway != "" && o.desired.Ingress == nil {
		ask(o, o.get(o.state.Gateway, gatewayVersion), o.keep)
	}
}

// askForControlPlane makes sure of the control-plane machines that a list, which may lag, has left out.
func (o *observer) askForControlPlane() {
	for _, r := range o.desired.resources {
		if inControlPlane(r) && o.seen.resources[key(r.ID)] == nil {
			ask(o, o.get(r.ID, r.APIVersion), o.keep)
		}
	}
}

func (o *observer) askForMachines() {
	for _, r := range o.desired.resources {
		if r.Role != template.Machine || o.seen.resources[key(r.ID)] == nil {
			continue
		}
		desired := o.desired.pools[r.Pool.Name]
		if len(desired.Extensions)+len(desired.Holds)+len(desired.leftovers) > 0 {
			o.askForMachine(r)
			o.askForCollectionRule(r)
		}
	}
}

// askForMachine takes a machine that is gone for missing, whatever a list that lags has said.
func (o *observer) askForMachine(r *template.Resource) {
	read := func(ctx context.Context) (*fleet.Instance, error) {
		machine, err := o.Compute.VirtualMachine(ctx, r.ID)
		if err != nil {
			return nil, unlessGone(err)
		}
		return &machine, nil
	}
	ask(o, read, func(machine *fleet.Instance) {
		if machine == nil {
			delete(o.seen.resources, key(r.ID))
			return
		}
		o.seen.machines[key(r.ID)] = machine
	})
}

func (o *observer) askForCollectionRule(r *template.Resource) {
	needsOne := func(desired *drift.DesiredExtension) bool {
		return slices.Contains(desired.Needs(), spec.DataCollectionRule)
	}
	if !slices.ContainsFunc(o.desired.pools[r.Pool.Name].Extensions, needsOne) {
		return
	}
	read := func(ctx context.Context) (bool, error) {
		return o.Compute.HasCollectionRule(ctx, o.desired.Group(), r.Name)
	}
	ask(o, read, func(has bool) { o.seen.collecting[key(r.ID)] = has })
}

func (o *observer) askForDeployments() {
	names := set{}
	anything := false
	for _, r := range o.desired.resources {
		exists := o.seen.resources[key(r.ID)] != nil
		anything = anything || exists
		incomplete := tracked(r) && (!exists || o.state.Unfinished[label(r)])
		ungranted := r.Grant != nil && !o.seen.granted(r.Grant)
		if incomplete || ungranted || o.isOfUnknownOrigin(r) {
			names[partOf(r).deployment(o.desired.Cluster)] = true
		}
	}
	if !anything && o.state.KnownDeployment != "" {
		names[o.state.KnownDeployment] = true
	}
	for name := range names {
		read := func(ctx context.Context) (*liveDeployment, error) { return o.readDeployment(ctx, name) }
		ask(o, read, func(d *liveDeployment) { o.seen.deployments[name] = d })
	}
}

// isOfUnknownOrigin reports whether only the deployment history can tell that Holdfast has created a resource.
func (o *observer) isOfUnknownOrigin(r *template.Resource) bool {
	live := o.seen.resources[key(r.ID)]
	_, known := o.state.Owned[label(r)]
	return live != nil && live.owner() == "" && mayLoseTags(r) && !known && !o.desired.Adopts(r.ID)
}

func deploymentRef(cluster *spec.Cluster, name string) azure.Ref {
	return azure.Ref{ID: cluster.ResourceID(deploymentType, name), APIVersion: resourcesVersion}
}

func (o *observer) readDeployment(ctx context.Context, name string) (*liveDeployment, error) {
	ref := deploymentRef(o.desired.Cluster, name)
	deployment, err := o.get(ref.ID, ref.APIVersion)(ctx)
	if err != nil {
		return nil, err
	}
	live := &liveDeployment{state: deployment.state()}
	if live.state.Is(fleet.Failed) || name == planePart.deployment(o.desired.Cluster) || o.tellsOrigins(name) {
		ref.ID += "/operations"
		live.operations, err = azure.List[operation](ctx, o.Resources, ref)
	}
	return live, err
}

func (o *observer) tellsOrigins(deployment string) bool {
	return deployment == sharedPart.deployment(o.desired.Cluster) &&
		slices.ContainsFunc(o.desired.resources, o.isOfUnknownOrigin)
}

func (o *observer) askForGroup() {
	ask(o, o.get(o.desired.Group().String(), resourcesVersion), func(live *liveResource) { o.seen.group = live })
}
