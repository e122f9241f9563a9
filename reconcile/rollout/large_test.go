package rollout_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/internal/state/store"
	"holdfast/internal/state/store/storetest"
	"holdfast/reconcile/lazy"
	"holdfast/reconcile/rollout"
)

var errLost = errors.New("the connection was lost")

// flakyStore fails some of its writes, before or after they are stored.
type flakyStore struct {
	storetest.Memory
	mu     sync.Mutex
	random *rand.Rand
}

func (f *flakyStore) fails() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.random.Float64() < 0.02
}

func (f *flakyStore) Put(ctx context.Context, key string, data []byte, expect store.Version) (store.Version, error) {
	if f.fails() {
		return "", errLost
	}
	version, err := f.Memory.Put(ctx, key, data, expect)
	if err == nil && f.fails() {
		return "", errLost
	}
	return version, err
}

// target is a member whose passes do what the loop's do with the service.
type target struct {
	place   rollout.Place
	record  *state.Record
	empty   bool
	writing bool
	has     bool
}

type largeRollout struct {
	*testing.T
	random   *rand.Rand
	records  *state.Records
	revision *rollout.Revision
	targets  []*target
	now      time.Time
}

const interval = 30 * time.Second

func newLargeRollout(t *testing.T, seed uint64) *largeRollout {
	random := rand.New(rand.NewPCG(seed, 0))
	documents := &flakyStore{random: random}
	r := &largeRollout{T: t, random: random, records: state.New(documents), now: time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)}
	shares := []spec.Share{{}, {N: 20}, {N: 100, Percent: true}}
	r.revision = &rollout.Revision{Name: "agent", ID: strings.Repeat("a", 32), Policy: spec.Rollout{
		MaxConcurrent: shares[seed%3],
		Waves: []spec.Wave{
			{Name: "staging", Match: spec.Selector{Names: []string{"*0"}}},
			{Name: "early", Match: spec.Selector{All: true}, Percent: 10},
		},
	}}
	for i := range 3 {
		r.revision.Scope.Subscriptions = append(r.revision.Scope.Subscriptions, strconv.Itoa(i))
	}
	for i := range 200 + random.IntN(100) {
		id := fleet.ID{Type: fleet.ScaleSetType, Subscription: strconv.Itoa(i % 3), Group: "rg", Name: fmt.Sprint("set", i)}
		set := &fleet.Resource{ID: id, Capacity: random.IntN(8)}
		place := r.revision.PlaceOf(set, min(set.Capacity, 1))
		r.targets = append(r.targets, &target{place: place, record: state.NewRecord(id), empty: set.Capacity == 0})
	}
	return r
}

func (r *largeRollout) tolerate(err error) bool {
	if err != nil && !errors.Is(err, errLost) {
		r.Fatal(err)
	}
	return err == nil
}

func (r *largeRollout) sweep() {
	listings := map[string]rollout.Listing{}
	for _, t := range r.targets {
		subscription := t.place.Member.Subscription
		if listings[subscription].Count == nil {
			listings[subscription] = rollout.Listing{Count: &state.Count{}}
		}
		scanned := rollout.ScanResult{Place: t.place, State: state.Ready}
		if t.has {
			scanned.State = state.Has
		}
		rollout.Add(listings[subscription].Count, scanned, r.now)
	}
	r.tolerate(rollout.NewService(r.records).Count(r.Context(), r.revision, listings, false, r.now, interval))
}

func (r *largeRollout) pass(t *target) {
	ctx, service := r.Context(), rollout.NewService(r.records)
	progress := []rollout.Progress{{Place: t.place}}
	if t.writing || t.has {
		t.writing, t.has = false, true
		if progress[0].Has = true; !t.empty {
			progress[0].Phase = state.Verified
		}
		_, err := service.Leave(ctx, t.record, rollout.Ended(t.record, drift.Conditions{}, progress), r.now)
		r.tolerate(err)
		return
	}
	question := rollout.Question{Place: t.place, Now: r.now, Asked: len(t.record.Places) > 0}
	answer, err := lazy.Do(ctx, func(reads *lazy.Reads) (rollout.Answer, error) { return service.Ask(reads, question) })
	if r.tolerate(err) && !answer.Open {
		progress[0].Answer = answer
		r.tolerate(service.Refresh(ctx, progress, r.now, interval))
		return
	}
	t.record.Places = map[string]string{t.place.Key(): r.revision.ID}
	gate, err := service.Enter(ctx, question)
	t.writing = r.tolerate(err) && gate.Open
}

// check holds the fleet against the policy, and returns how many targets have work left.
func (r *largeRollout) check() (left int) {
	inFlight, stagingLeft, othersBegun, proved := 0, 0, 0, false
	for _, t := range r.targets {
		staging := t.place.Wave == 0
		switch {
		case t.writing:
			inFlight++
		case t.has:
			proved = proved || !t.empty
		}
		if !t.has || len(t.record.Places) > 0 {
			left++
		}
		if staging && !t.has {
			stagingLeft++
		}
		if !staging && (t.has || t.writing) {
			othersBegun++
		}
	}
	if most := r.revision.Policy.Concurrency(len(r.targets)); inFlight > most || !proved && inFlight > 1 {
		r.Fatalf("%d of %d are in flight; proved: %t", inFlight, len(r.targets), proved)
	}
	if stagingLeft > 0 && othersBegun > 0 {
		r.Fatalf("%d have begun while %d of the first wave are left", othersBegun, stagingLeft)
	}
	return left
}

// The simulation's fleets are too small for lanes and shards.
func TestALargeRolloutKeepsItsOrderAndItsCapWhateverWritesAreLost(t *testing.T) {
	seeds := uint64(6)
	if testing.Short() {
		seeds = 1
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r := newLargeRollout(t, seed)
			for round := 0; r.check() > 0; round++ {
				if round == 300 {
					t.Fatalf("%d targets are left", r.check())
				}
				if round%10 == 0 {
					r.sweep()
				}
				for _, i := range r.random.Perm(len(r.targets)) {
					if target := r.targets[i]; r.random.IntN(3) > 0 && (!target.has || len(target.record.Places) > 0) {
						r.pass(target)
						r.check()
					}
				}
				r.now = r.now.Add(interval)
			}
			record, err := r.records.Revision(t.Context(), r.revision.Ref())
			if err != nil || record.Lanes < 2 || record.Shards < 2 {
				t.Errorf("got %+v, %v", record, err)
			}
		})
	}
}
