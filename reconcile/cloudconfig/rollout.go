package cloudconfig

import (
	"context"
	"strconv"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
	"holdfast/reconcile/rollout"
)

// rolloutOf names the rollout of a declaration's current revision. A revision that is
// declared again has a new one, which starts with one node, however the last one ended.
func rolloutOf(declarations *spec.Declarations, config *spec.CloudConfig, s *kindState) *rollout.Revision {
	identity := []string{strings.ToLower(config.Name), s.Current, strconv.FormatInt(s.Since.UnixNano(), 10)}
	if s.Undoes != "" {
		identity = append(identity, s.Undoes)
	}
	content := jsonvalue.Digest(identity[1:])
	if renames := len(s.Formerly); renames > 0 {
		identity = append(identity, strconv.Itoa(renames)) // a name may come back
	}
	if waves := config.Rollout.Waves; len(waves) > 0 && s.Undoes == "" {
		identity = append(identity, jsonvalue.Digest(waves)) // the record knows each by its place in the list
	}
	revision := rollout.OfParts(config.Head(), jsonvalue.Digest(identity), config.Rollout)
	revision.Content = content
	revision.IsDeclared = func(name string) bool { return !s.hasGivenUp(declarations, name) }
	revision.Undoes = s.Undoes
	revision.Scope.Unprovable = map[string]string{}
	for _, name := range config.Rollout.After {
		if earlier := spec.Find[*spec.CloudConfig](declarations.Targets, name); !rollsOut(earlier) {
			revision.Scope.Unprovable[name] = earlier.ID().String()
		}
	}
	return revision
}

// joinRollout finds the current revision's rollout, and whether that is stopped.
func (p *planner) joinRollout() error {
	p.rollout = rolloutOf(p.declarations, p.config, p.state)
	if p.rollback == nil && !p.onStack() {
		p.rollout.Edit = p.config.Edit()
	}
	if formerly := p.state.Formerly; len(formerly) > 0 {
		p.rollout.FollowRenames = func(ctx context.Context, now time.Time) error {
			return p.input.Rollouts.Inherit(ctx, p.rollout.Name, formerly[len(formerly)-1].String(), now)
		}
	}
	for _, subscription := range p.subscriptions {
		if p.refusedIn(subscription) {
			p.rollout.Unlisted = append(p.rollout.Unlisted, subscription)
		}
	}
	return p.loadStop()
}

// placeOf returns a pool's place. One with no node to try a revision on is no part of a wave's percentage.
func (p *planner) placeOf(pool *pool) rollout.Place {
	place := p.rollout.PlaceOfPart(pool.set)
	place.Size.Machines = len(pool.nodes)
	if !pool.anyNode(p.waitsFor) {
		place.Size.Reach = 0
	}
	return place
}

// isPending reports whether a pool has yet to verify the current revision, and could.
func (p *planner) isPending(pool *pool) bool {
	return pool.LastApplied != p.current.ID && pool.hold == nil && pool.Failed == nil && pool.anyNode(p.waitsFor)
}

// askWave says whether a pool may take the current revision now, and names the wave of one that waits for it.
func (p *planner) askWave(pool *pool) gate {
	if p.gate.closed {
		return p.gate
	}
	if pool.Failed != nil {
		return closedQuietly
	}
	place := p.placeOf(pool)
	answer, err := p.input.Ask(place, p.out.Progress)
	if err != nil {
		p.err = err
		return closedQuietly
	}
	if answer.Open {
		return gate{closed: p.unverified}
	}
	if len(p.config.Rollout.Waves) > 0 && p.isPending(pool) {
		p.out.Notice("%s is in the wave %q", pool, place.WaveName())
	}
	if answer.NeedsPerson {
		return closedBy(drift.Condition{Status: drift.Held, Code: answer.Code, Message: answer.Reason})
	}
	if answer.Until.IsZero() {
		// What it waits for has its own condition, which says when to look again.
		return closedBy(drift.Condition{Status: drift.Drifted, Code: answer.Code, Message: answer.Reason})
	}
	return closedBy(drift.Condition{
		Status:  drift.Pending,
		Code:    answer.Code,
		Message: answer.Reason,
		RetryAt: answer.Until,
	})
}

// secretGate says whether the Secret may take the current revision. It goes at the head of the first wave.
func (p *planner) secretGate() gate {
	if p.gate.closed || !p.awaitsFirstApproval() {
		return p.gate
	}
	answer, err := p.input.Ask(p.ownPlace(), []rollout.Progress{{Place: p.ownPlace()}})
	if err != nil {
		p.err = err
		return closedQuietly
	}
	if answer.Code != drift.AwaitingApproval {
		return gate{}
	}
	return closedBy(drift.Condition{Status: drift.Held, Code: answer.Code, Message: answer.Reason})
}

func (p *planner) awaitsFirstApproval() bool {
	waves := p.config.Rollout.Waves
	if len(waves) == 0 || !waves[0].Approval {
		return false
	}
	approved, err := p.input.Rollouts.IsOpened(p.input.Reads, p.rollout, rollout.ApprovalGate(waves[0].Name))
	if err != nil {
		p.err = err
	}
	return !approved
}
