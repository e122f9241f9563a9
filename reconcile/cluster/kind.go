// Package cluster reconciles Cluster declarations. It creates what is missing,
// never writes to a resource that exists, and keeps the extensions of single
// machines as declared. Those of scale sets are the scale set kind's.
package cluster

import (
	"context"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/reconcile/kind"
)

// Type is that of a Cluster's id.
const Type fleet.Type = "Cluster"

type reconciler struct {
	kind.Declared
	kind.Clients
}

// New returns the kind.
func New(clients kind.Clients) kind.Kind {
	declared := kind.Declared{Name: string(Type), Concerns: concerns, Updates: updates, ChangeName: extensionChange}
	return &reconciler{declared, clients}
}

// observed is all that a plan goes by.
type observed struct {
	clients kind.Clients
	cluster *spec.Cluster
	desired *desiredCluster
	state   *kindState
	// seen is nil if wrongCloud is set.
	seen       *observation
	wrongCloud *drift.Condition
}

// Observe implements kind.Kind.
func (r *reconciler) Observe(ctx context.Context, req kind.Request) (kind.Observation, error) {
	cluster := req.Declarations.Target(req.Target.ID).(*spec.Cluster)
	o := &observed{clients: r.Clients, cluster: cluster, wrongCloud: wrongCloud(cluster, r.Compute.OnStack())}
	var err error
	o.state, err = loadState(ctx, req, cluster)
	if err != nil {
		return nil, err
	}
	o.desired, err = readDesired(ctx, req, cluster, o.state)
	if o.wrongCloud != nil {
		return o, nil // which may be why a secret cannot be read
	}
	if err != nil {
		return nil, err
	}
	o.state.expireLeftOut(o.desired.digest(), req.Now)
	o.desired.build(o.state)
	o.seen, err = r.observe(ctx, req, o.desired, o.state)
	if err != nil {
		return nil, err
	}
	o.seen.api = o.readAPI(ctx, req)
	return o, o.readFallbacks(ctx, req)
}

// Plan implements kind.Observation.
func (o *observed) Plan(in kind.Input) (kind.Plan, error) {
	gaveUp := set{}
	p := o.newPlanner(&in, gaveUp)
	if o.wrongCloud != nil {
		p.out.Conditions.Add(*o.wrongCloud)
		if o.desired != nil {
			p.standAside()
		}
		return p.out, p.err
	}
	p.plan()
	// A pool that gives up its place may let in one that was planned before it.
	for p.err == nil && p.placeGivenUp {
		p = o.newPlanner(&in, gaveUp)
		p.plan()
	}
	p.checkOffers()
	p.out.State = p.state.encode()
	p.out.Steps = p.writer.steps(p.jobs, p.state)
	return p.out, p.err
}

func (o *observed) newPlanner(in *kind.Input, gaveUp set) *planner {
	return &planner{
		desiredCluster: o.desired,
		seen:           o.seen,
		state:          o.state.clone(),
		in:             in,
		writer:         writer{Clients: o.clients, secrets: in.Secrets, cluster: o.cluster},
		gaveUp:         gaveUp,
	}
}

func wrongCloud(cluster *spec.Cluster, onStack bool) *drift.Condition {
	forStack := cluster.Stack != nil
	switch {
	case forStack && !onStack:
		return held(WrongCloud, "it is declared for Azure Stack Hub; set HOLDFAST_CLOUD=stack, or take azureStack out")
	case onStack && !forStack:
		return held(WrongCloud,
			"HOLDFAST_CLOUD is stack, which lacks what this cluster is made of; add azureStack to the declaration")
	}
	return nil
}
