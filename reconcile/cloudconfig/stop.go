package cloudconfig

import (
	"cmp"
	"fmt"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
	"holdfast/reconcile/rollout"
)

// A stop belongs to the rollout's record. That and the target's are saved one after the other, and
// the answer behind a stop is taken only once. So a new stop stays in the kind's state, and is reported
// at each pass, until a pass has read it in the rollout's record. No crash between the two loses it.

// loadStop reads the rollout's stop.
func (p *planner) loadStop() error {
	recorded, err := p.input.Rollouts.StopOf(p.input.Reads, p.rollout)
	if recorded != nil {
		p.recordedStop = recorded
		p.state.NewStop = nil
	}
	return err
}

func (p *planner) stopped() bool { return p.recordedStop != nil || p.state.NewStop != nil }

// rollingOut reports whether the current revision is still new: to some place, or to this pool.
func (p *planner) rollingOut(pool *pool) bool {
	return p.state.Finished.IsZero() || pool.LastApplied != p.current.ID
}

// stopOnNode stops the current revision, if it is still being rolled out: in the node's pool
// alone, if that is tolerated.
func (p *planner) stopOnNode(pool *pool, node, reason string) {
	where := "node " + node + " of " + pool.String()
	switch {
	case !p.rollingOut(pool), pool.Failed != nil:
	case pool.LastApplied != p.current.ID && p.toleratesAnother():
		pool.Failed = &poolFailure{Where: where, Reason: reason, At: p.now}
		pool.Admitted = false
	default:
		p.stop(newStop{Pool: pool.set.ID, Where: where, Reason: reason})
	}
}

// stop stops the current revision everywhere. The first failure stands.
func (p *planner) stop(stop newStop) {
	if p.stopped() {
		return
	}
	stop.At = p.now
	p.state.NewStop = &stop
	p.gate = closedQuietly
}

func (p *planner) resume() {
	p.resumedStop = p.recordedStop
	p.recordedStop = nil
	p.state.NewStop = nil
	p.gate = gate{}
}

// reportStop tells people of a stop, and the rollout of one that is new or has been lifted.
func (p *planner) reportStop() {
	if stop := p.resumedStop; stop != nil {
		p.reportResumed(cmp.Or(stop.Target, p.out.Progress[0].Member)) // an abort has no target
	}
	if stop := p.recordedStop; stop != nil && stop.By != "" {
		p.addStopped(drift.Held, rollout.Cause(stop))
	} else if stop != nil {
		p.addStopped(drift.Failed, rollout.Cause(stop))
	}
	if stop := p.state.NewStop; stop != nil {
		p.addStopped(drift.Failed, fmt.Sprintf("it failed on %s (%s)", stop.Where, stop.Reason))
		progress := p.progressOf(cmp.Or(stop.Pool, p.config.ID()))
		progress.Phase = state.Failed
		progress.At = stop.At
		progress.Where = stop.Where
		progress.Reason = stop.Reason
	}
}

// reportResumed has the member that failed lift the stop, ahead of any other.
// If another member did, the next failure in that pool would not be recorded.
func (p *planner) reportResumed(failed fleet.ID) {
	resuming := *p.progressOf(failed)
	resuming.Resume = true
	others := slices.DeleteFunc(p.out.Progress, func(other rollout.Progress) bool {
		return other.Key() == resuming.Key()
	})
	p.out.Progress = slices.Insert(others, 0, resuming)
}

func (p *planner) addStopped(status drift.Status, cause string) {
	change := "the declaration or the secret"
	if p.recordedStop != nil && p.recordedStop.OfEdit {
		change = "the declaration"
	}
	p.conditions.Add(drift.Condition{
		Status: status,
		Code:   drift.RevisionStopped,
		Message: fmt.Sprintf("revision %s is stopped, because %s; change %s, "+
			"use --force to go on, or try it again with holdfast rollout retry %s", p.current.ID, cause, change,
			p.rollout.Name),
		Hold: rollout.StopHold(p.rollout.Name),
	})
}

// progressOf returns a member's entry in the plan, and adds one if it has none.
func (p *planner) progressOf(member fleet.ID) *rollout.Progress {
	place := rollout.Place{Revision: p.rollout, Member: member, Part: true}
	if rollout.Find(p.out.Progress, place.Key()) == nil {
		p.out.Progress = append(p.out.Progress, rollout.Progress{Place: place, Phase: state.Skipped})
	}
	return rollout.Find(p.out.Progress, place.Key())
}
