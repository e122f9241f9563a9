package nodes

import (
	"context"
	"fmt"
	"slices"

	"holdfast/internal/blueprint"
	"holdfast/internal/drift"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/kind"
	"holdfast/internal/spec"
)

// wish is all that is declared of a cluster.
type wish struct {
	*spec.Cluster
	inputs    blueprint.Inputs
	resources []*blueprint.Resource
	// desired and obstacles are by the pool's name.
	desired   map[string]drift.Desired
	obstacles map[string][]string
	// waits are for the scale sets that go before a pool of single machines.
	waits map[turn]kind.Finding
}

// turn names a pool and an ExtensionSet.
type turn struct{ pool, set string }

func wishFor(ctx context.Context, look *kind.Look, cluster *spec.Cluster) (*wish, error) {
	w := &wish{Cluster: cluster, desired: map[string]drift.Desired{}, obstacles: map[string][]string{}, waits: map[turn]kind.Finding{}}
	w.inputs.Extensions = map[string][]blueprint.Extension{}
	for _, pool := range cluster.AllPools() {
		desired, err := look.Desired(ctx, cluster.ScaleSet(pool))
		if err != nil {
			return nil, fmt.Errorf("pool %s: %w", pool.Name, err)
		}
		w.desired[pool.Name] = desired
		w.inputs.Extensions[pool.Name], w.obstacles[pool.Name] = blueprint.Inline(desired)
		if err := w.askTurns(ctx, look, pool); err != nil {
			return nil, err
		}
	}
	w.resources = blueprint.Build(cluster, w.inputs)
	return w, nil
}

func (w *wish) askTurns(ctx context.Context, look *kind.Look, pool *spec.ClusterPool) error {
	if pool.Type == spec.ClusterScaleSet {
		return nil
	}
	for _, declared := range w.setsOf(look, pool) {
		if len(declared.Rollout.Waves)+len(declared.Rollout.After) == 0 {
			continue
		}
		wait, until, err := look.Turn(ctx, declared, w.ScaleSet(pool))
		if err != nil {
			return err
		}
		if wait != "" {
			w.waits[turn{pool.Name, declared.Name}] = kind.Finding{Status: drift.Held, Reason: wait + "; --force goes ahead with one batch", Until: until}
		}
	}
	return nil
}

// setsOf lists the ExtensionSets that match a pool, but for its own bootstrap.
func (w *wish) setsOf(look *kind.Look, pool *spec.ClusterPool) []*spec.ExtensionSet {
	as := w.ScaleSet(pool)
	return slices.DeleteFunc(slices.Clone(look.Declarations.ExtensionSets), func(s *spec.ExtensionSet) bool { return s == pool.Bootstrap || !s.Matches(as) })
}

func (w *wish) digest() string {
	parts := []string{w.Digest}
	for _, pool := range w.AllPools() {
		for _, wanted := range w.desired[pool.Name].Extensions {
			parts = append(parts, wanted.Digest)
		}
	}
	return jsonvalue.Digest(parts)
}
