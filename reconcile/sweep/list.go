package sweep

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"holdfast/internal/azure"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/internal/state"
	"holdfast/reconcile/kind"
)

const (
	scopesAtOnce  = 4
	targetsAtOnce = 8
)

// listing is one walk over the resources in a scope.
type listing struct {
	scope fleet.ID
	// from is a cursor that afterPage was once given, or "".
	from string
	// index, if set, lets a resource come with an estimate.
	index *azure.Index
	// each is called for several resources at once.
	each func(kind.Resource)
	// afterPage, if set, may end the listing.
	afterPage func(next string) error
}

func (r *run) list(ctx context.Context, l listing) error {
	now := r.Now()
	if until := r.Fleet.Throttles[l.scope.Subscription].Reads; now.Before(until) {
		return &azure.Error{
			Kind:       azure.Throttled,
			RetryAfter: until.Sub(now),
			Message:    "Azure has throttled this subscription until " + phrase.Time(until),
		}
	}
	// The workers stay for the whole listing: a goroutine for each resource would spend much of
	// its time growing its stack.
	waiting := make(chan kind.Resource)
	var workers sync.WaitGroup
	for range targetsAtOnce {
		workers.Go(func() {
			for resource := range waiting {
				l.each(resource)
			}
		})
	}
	defer workers.Wait()
	defer close(waiting)
	return r.sources.through(l.index).List(ctx, r.Declarations, l.scope, l.from,
		func(page []kind.Resource, next string) error {
			for i := range page {
				waiting <- page[i]
				page[i] = kind.Resource{} // or the page would keep all that is read of it
			}
			if l.afterPage == nil || l.scope.Name != "" {
				return nil
			}
			return l.afterPage(next)
		})
}

func inParallel[T any](atOnce int, items []T, do func(T)) {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, item := range items {
		group.Go(func() error {
			do(item)
			return nil
		})
	}
	_ = group.Wait() // do returns no errors
}

// recordIndex knows which resources of a plan's scope have a record, so that no others are asked for.
type recordIndex struct {
	records *state.Records
	keys    []string // sorted; nil if nothing was listed
}

func (r *run) indexRecords(ctx context.Context, scope fleet.ID) (recordIndex, error) {
	index := recordIndex{records: r.Records}
	if scope.Name != "" {
		return index, nil
	}
	keys, err := r.Records.TargetKeys(ctx, scope.Subscription)
	index.keys = append([]string{}, keys...)
	return index, err
}

func (x recordIndex) record(ctx context.Context, id fleet.ID) (*state.Record, error) {
	if _, listed := slices.BinarySearch(x.keys, state.TargetKey(id)); x.keys != nil && !listed {
		return state.NewRecord(id), nil
	}
	return x.records.Target(ctx, id)
}

// awaitQuota is the command line's way of waiting its turn.
func (e *Engine) awaitQuota(ctx context.Context, subscription string) error {
	now := e.Now()
	if e.Limiter.Wait(subscription, now) == 0 {
		return nil
	}
	return e.Options.Sleep(ctx, e.Limiter.Turn(subscription, now).Sub(now))
}
