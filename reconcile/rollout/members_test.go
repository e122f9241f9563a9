package rollout_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/internal/state/store"
	"holdfast/internal/state/store/storetest"
	"holdfast/internal/test/testenv/assert"
	"holdfast/reconcile/rollout"
)

// dyingStore takes so many more writes, as for a handler that then dies.
type dyingStore struct {
	store.Store
	writes int
}

func (d *dyingStore) Put(ctx context.Context, key string, data []byte, expect store.Version) (store.Version, error) {
	if d.writes--; d.writes < 0 {
		return "", errLost
	}
	return d.Store.Put(ctx, key, data, expect)
}

func TestACanaryThatIsVerifiedButNotSummedUpHasNoSecond(t *testing.T) {
	for want, policy := range map[drift.Code]spec.Rollout{
		drift.Soaking: {Soak: time.Hour},
		drift.AwaitingApproval: {Waves: []spec.Wave{
			{Name: "early", Match: spec.Selector{All: true}, Percent: 50},
			{Name: "prod", Match: spec.Selector{All: true}, Approval: true},
		}},
	} {
		ctx, now := t.Context(), time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)
		documents := &storetest.Memory{}
		service := func() *rollout.Service { return rollout.NewService(state.New(documents)) }
		revision := &rollout.Revision{Name: "agent", ID: strings.Repeat("a", 32), Policy: policy}
		revision.Scope.Subscriptions = []string{"1"}
		count := &state.Count{}
		var places []rollout.Place
		for _, name := range []string{"canary", "other"} {
			id := fleet.ID{Type: fleet.ScaleSetType, Subscription: "1", Group: "rg", Name: name}
			place := revision.PlaceOf(&fleet.Resource{ID: id, Capacity: 1}, 1)
			rollout.Add(count, rollout.ScanResult{Place: place, State: state.Ready}, now)
			places = append(places, place)
		}
		assert.NoError(t, service().Count(ctx, revision, map[string]rollout.Listing{"1": {Count: count}}, true, now, interval))
		canary := places[0]
		assert.Equal(t, "the canary's gate", assert.Must(service().Enter(ctx, rollout.Question{Place: canary, Now: now})).Open, true)

		record := state.NewRecord(canary.Member)
		record.Places = map[string]string{canary.Key(): revision.ID}
		verified := rollout.Ended(record, nil, []rollout.Progress{{Place: canary, Phase: state.Verified}})
		dying := rollout.NewService(state.New(&dyingStore{documents, 1}))
		if _, err := dying.Leave(ctx, record, verified, now); err == nil {
			t.Fatal("the handler has lived to sum up")
		}

		gate := assert.Must(service().Enter(ctx, rollout.Question{Place: places[1], Now: now}))
		assert.Equal(t, "the other's gate", gate.Code, want)
	}
}

func TestAMemberThatAsksAgainIsInTheWaveThatItHad(t *testing.T) {
	r := newLargeRollout(t, 0)
	r.records = state.New(&storetest.Memory{})
	r.revision.Policy.Waves = []spec.Wave{
		{Name: "early", Match: spec.Selector{All: true}, Percent: 30},
		{Name: "prod", Match: spec.Selector{All: true}, Approval: true},
	}
	for _, target := range r.targets {
		target.place.Wave, target.place.Shares = 1, 1
	}
	for range 10 {
		r.sweep()
		for _, target := range r.targets {
			r.pass(target)
		}
		r.now = r.now.Add(interval)
	}
	verified := 0
	for _, target := range r.targets {
		gate := assert.Must(rollout.NewService(r.records).Enter(t.Context(), rollout.Question{Place: target.place, Now: r.now}))
		assert.Equal(t, "the gate of "+target.place.Member.Name, gate.Open, target.has)
		if gate.Open {
			verified++
			target.record.Places = map[string]string{target.place.Key(): r.revision.ID}
			r.pass(target)
		}
	}
	assert.Equal(t, "the early wave", verified, spec.Share{N: 30, Percent: true}.Of(len(r.targets)))
}

func TestAMemberThatNoCountHasSeenDoesNotOverfillAPercentage(t *testing.T) {
	r := newLargeRollout(t, 0)
	r.records = state.New(&storetest.Memory{})
	r.revision.Policy = spec.Rollout{MaxConcurrent: spec.Share{N: 100, Percent: true}, Waves: []spec.Wave{
		{Name: "early", Match: spec.Selector{All: true}, Percent: 50},
		{Name: "prod", Match: spec.Selector{All: true}, Approval: true},
	}}
	all := slices.DeleteFunc(r.targets, func(target *target) bool { return target.empty })[:4]
	slices.SortFunc(all, func(a, b *target) int {
		return strings.Compare(state.MemberKey(a.place.Member), state.MemberKey(b.place.Member))
	})
	for _, target := range all {
		target.place.Wave, target.place.Shares, target.place.Size = 1, 1, state.Size{Reach: 1, Machines: 1}
	}
	uncounted, canary, chosen := all[0], all[1], all[2]
	r.targets = all[1:]
	r.sweep()
	r.pass(canary)
	r.pass(canary)

	// The one that was chosen has its place, and its handler has died before it summed up.
	record := assert.Must(r.records.Revision(t.Context(), r.revision.Ref()))
	record.SetUpdating(state.MemberKey(chosen.place.Member), 0)
	assert.NoError(t, r.records.Save(t.Context(), record))
	r.pass(uncounted)
	assert.Equal(t, "a third of four is at work", uncounted.writing, false)
}
