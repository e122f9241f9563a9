package cloudconfig

import (
	"context"
	"slices"

	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
	"holdfast/internal/state"
)

// A renamed CloudConfig takes over the state of its earlier name. So it sends nothing
// again, and keeps its pause, its stop, its rollback and its place in the waves.

// hasGivenUp reports whether a rollout's name is one that the declaration had, and that none has now.
func (s *kindState) hasGivenUp(declarations *spec.Declarations, name string) bool {
	return slices.ContainsFunc(s.Formerly, func(id fleet.ID) bool {
		return id.String() == name && declarations.Target(id) == nil
	})
}

// startState sets the state that the pass starts from: as it is stored, unless a rename has a part in it.
func (o *observer) startState(ctx context.Context) error {
	latest, err := o.latestRecord(ctx)
	if err != nil {
		return err
	}
	s, err := loadState(latest.KindState)
	if err != nil {
		return err
	}
	o.scratch = s
	o.stored = latest.KindState
	renamed := latest != o.request.Record
	if renamed {
		s.Formerly = append(s.Formerly, latest.Target)
	}
	if renamed || len(s.PausedAs) > 0 {
		s.PausedAs = o.request.StillPaused(append(s.PausedAs, latest.Target))
		o.stored = jsonvalue.Encode(s)
	}
	return nil
}

// latestRecord returns the declaration's own, unless the name is new and one that has gone kept
// the same nodes or Secret.
func (o *observer) latestRecord(ctx context.Context) (*state.Record, error) {
	own := o.request.Record
	if own.KindState != nil && own.Status != "" {
		return own, nil
	}
	predecessors, err := o.request.Predecessors(ctx)
	predecessors = slices.DeleteFunc(predecessors, func(record *state.Record) bool {
		return o.declarations.Target(record.Target) != nil
	})
	if err != nil || len(predecessors) == 0 {
		return own, err
	}
	probe := &observer{request: o.request, scratch: &kindState{}, observation: &observation{
		config:        o.config,
		cluster:       o.cluster,
		subscriptions: o.subscriptions,
		compute:       o.compute,
	}}
	if err := probe.listPools(ctx); err != nil {
		return nil, err
	}
	return o.request.Latest(predecessors, func(record *state.Record) bool {
		s, err := loadState(record.KindState)
		return record == own && own.KindState != nil || err == nil && probe.sharesAPlace(s)
	}), nil
}

func (o *observation) sharesAPlace(s *kindState) bool {
	sameSelectors := s.Selectors != "" && s.Selectors == o.selectors()
	samePool := slices.ContainsFunc(o.listed, func(pool *listedPool) bool { return s.Pools[pool.key()] != nil })
	sameSecret := s.Secret != nil && o.config.Kubernetes != nil && s.Secret.Place == placeOfSecret(o.config.Kubernetes)
	return sameSelectors || samePool || sameSecret
}
