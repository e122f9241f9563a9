package sweep

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
	"holdfast/internal/state/store"
	"holdfast/reconcile"
	"holdfast/reconcile/kind"
)

// checksPerSweep bounds the routine thorough checks that one sweep queues in one subscription.
const checksPerSweep = 500

// triage evaluates one resource of a listing, and queues it if it needs a pass.
func (s *sweeper) triage(ctx context.Context, listed *state.Listed, resource kind.Resource, found *scan) {
	s.evaluating <- struct{}{}
	defer func() { <-s.evaluating }()
	id := resource.View.ID
	e, err := s.evaluate(ctx, listed, resource)
	if err != nil {
		s.countSeen("")
		matching := s.ExtensionSets.Matching(resource.View)
		found.file(s.Declarations, resource.View, matching)
		s.countAsUnknown(found, resource.View, matching)
		s.fail(failureOf(id, "", err))
		return
	}

	stored := e.stored
	s.countSeen(stored.Status)
	view := viewOf(e.Evaluation, resource)
	matching := e.Detail.Matching
	found.file(s.Declarations, view, matching)
	// A follow-up is overdue once it has had a lease's time to be handled.
	attended := stored.Leased(e.Now) || stored.FollowUp.AwaitedAt(e.Now.Add(-s.Options.Lease))
	if e.fault != nil {
		s.countAsUnknown(found, view, matching)
		if !attended {
			s.queue(id, false) // its own pass records the fault, and backs off
		}
		return
	}
	s.count(found, e.Evaluation, resource, stored)

	if len(matching) == 0 {
		if e.changed && !attended {
			s.queue(id, false)
		}
		return
	}
	s.warnOfOldPause(id.String(), e.Record.Tagged, "the tag "+fleet.PauseTag)

	switch {
	case attended && s.leaveToFollowUp(e.Evaluation, stored, e.changed):
	case isOpen(stored) && !attended, e.result.Actionable, e.changed && !e.quiet:
		s.queue(id, e.Detail.CheckDue)
	case e.Detail.CheckDue && s.takeRoutineCheck(id):
		s.queue(id, true)
	case e.quiet && !e.recorded:
		err := e.SaveInSync(ctx, &e.result, stored)
		if err != nil && !errors.Is(err, store.ErrConflict) {
			s.fail(failureOf(id, "", err))
		}
	}
}

// viewOf returns a resource as selectors see it, with whatever its evaluation has added.
func viewOf(e *reconcile.Evaluation, resource kind.Resource) *fleet.Resource {
	return cmp.Or(e.Detail.View, resource.View)
}

// isOpen reports whether a record has work that some pass must see to its end.
func isOpen(record *state.Record) bool {
	return record.Lease != nil || record.FollowUp.Token != "" || record.Intent != nil || len(record.Places) > 0 ||
		record.Force != nil || record.Adopt || record.Backoff != nil
}

// hasChanged reports whether the record no longer says how its target stands.
func hasChanged(e *reconcile.Evaluation, result *drift.Result, stored *state.Record) bool {
	return result.Status != stored.Status ||
		result.Reason != stored.Reason ||
		len(result.Conditions) > 0 && len(stored.Conditions) == 0 ||
		e.LacksTrouble(stored) ||
		!e.Record.Tagged.Equal(stored.Tagged) ||
		e.Differences().Moved(result) ||
		e.Detail.Installed != nil && !maps.Equal(e.Detail.Installed(), stored.Installed) ||
		!slices.EqualFunc(result.Exceptions, stored.Exceptions, drift.Exception.Equal)
}

// leaveToFollowUp reports whether the pass that is coming anyway is soon enough.
func (s *sweeper) leaveToFollowUp(e *reconcile.Evaluation, stored *state.Record, changed bool) bool {
	if stored.FollowUp.Due.Before(e.Now.Add(30 * s.Poll)) {
		return true
	}
	check := &e.Record.Check
	// A soak may have been cut short, or its revision stopped or replaced.
	soakEnded := changed && stored.Conditions.Find(drift.Soaking) != nil
	if e.Step != nil || check.Overdue(e.Now) || soakEnded {
		return false
	}
	return stored.Status == drift.Pending || !changed && (!e.Detail.CheckDue || check.Owed)
}

func (s *sweeper) countSeen(status drift.Status) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen++
	s.statuses[status]++
}

func (s *sweeper) takeRoutineCheck(id fleet.ID) (granted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.routine[id.Subscription]++
	return s.routine[id.Subscription] <= checksPerSweep
}
