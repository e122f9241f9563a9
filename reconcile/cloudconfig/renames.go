package cloudconfig

import (
	"context"

	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
)

// A renamed CloudConfig takes over the state of its earlier name. So it sends nothing
// again, and keeps its pause, its stop, its rollback and its place in the waves.

// isDeclared reports whether a rollout's name stands for a declaration. That of an ExtensionSet is never a CloudConfig's to take.
func isDeclared(declarations *spec.Declarations, name string) bool {
	id, err := fleet.ParseID(name)
	return err != nil || !id.IsDeclaration() || declarations.Target(id) != nil
}

// followRename returns the state that the pass starts from.
func (o *observer) followRename(ctx context.Context) (*kindState, error) {
	request := o.request
	latest := request.Record
	if latest.KindState == nil || latest.Status == "" {
		predecessors, err := request.Predecessors(ctx)
		if err != nil {
			return nil, err
		}
		latest = request.Latest(predecessors, o.wasIt)
	}
	s, err := loadState(latest.KindState)
	if err != nil {
		return nil, err
	}
	if latest != request.Record {
		s.Formerly = latest.Target
	}
	s.PausedAs = request.StillPaused(append(s.PausedAs, latest.Target))
	return s, nil
}

// wasIt reports whether a record is the declaration's own, or that of one which has gone and had the same file, nodes or Secret.
func (o *observer) wasIt(record *state.Record) bool {
	if record == o.request.Record {
		return record.KindState != nil
	}
	s, err := loadState(record.KindState)
	if err != nil || o.declarations.Target(record.Target) != nil {
		return false
	}
	sameNodes := s.Selectors != "" && s.Selectors == o.selectors()
	sameSecret := s.Secret != nil && o.config.Kubernetes != nil && s.Secret.Place == placeOfSecret(o.config.Kubernetes)
	return sameNodes || sameSecret || s.Current == o.current.ID || o.sharesClusterPool(s)
}

func (o *observer) sharesClusterPool(s *kindState) bool {
	if o.cluster == nil || o.config.Nodes == nil {
		return false
	}
	for _, pool := range o.cluster.AllPools() {
		if set := o.cluster.ScaleSet(pool); s.Pools[set.ID.Key()] != nil && matches(o.config, o.cluster, set) {
			return true
		}
	}
	return false
}
