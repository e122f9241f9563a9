package sweep

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"holdfast/internal/drift"
	"holdfast/internal/state"
	"holdfast/reconcile/rollout"
)

// applier makes the same passes as the handlers, and keeps their follow-ups to itself.
type applier struct {
	*run
	job       drift.Job
	log       *zap.Logger
	followers []*follower
	// began is when the first pass was due.
	began time.Time
	// counted are the revisions that have been counted at a target's request,
	// and woken is when the queued were last asked for.
	counted map[state.RevisionRef]bool
	woken   time.Time
	// freed is set when a target has ended or left a place, and rolledBack when its failure has had
	// a declaration rolled back.
	freed, rolledBack atomic.Bool

	mu sync.Mutex
	// revisions are those that a target has been in.
	revisions map[state.RevisionRef]*rollout.Revision
}

// Apply corrects the targets that a plan found work on, and follows each until
// it is done, held or failed. If the context ends first, the report says where
// each stands; the records let any later pass go on from there.
func (e *Engine) Apply(ctx context.Context, log *zap.Logger, job drift.Job, plan drift.Report) (drift.Report, error) {
	ctx = e.Metered(ctx)
	r, err := e.newRunIn(ctx, e.placeForApply)
	if ctx.Err() != nil {
		return plan, nil
	}
	if err != nil {
		return plan, err
	}
	report := drift.Report{Results: slices.Clone(plan.Results), Notices: plan.Notices, Coverage: plan.Coverage}
	a := &applier{
		run:       r,
		job:       job,
		log:       log,
		counted:   map[state.RevisionRef]bool{},
		revisions: map[state.RevisionRef]*rollout.Revision{},
	}
	a.addFollowers(report.Results)
	if err := a.followAll(ctx, report.Results); err != nil && ctx.Err() == nil {
		return report, err
	}
	return withoutReleased(report), nil
}

func (a *applier) followAll(ctx context.Context, planned []drift.Result) error {
	if err := a.countAtStart(ctx, planned); err != nil {
		return err
	}
	a.began = a.Now()
	for {
		if err := a.round(ctx); err != nil {
			return err
		}
		next, more := a.nextDue()
		if !more {
			return a.updateTotalsAtEnd(ctx)
		}
		if err := a.Options.Sleep(ctx, next.Sub(a.Now())); err != nil {
			return err
		}
	}
}

func (a *applier) addFollowers(results []drift.Result) {
	for i := range results {
		result := &results[i]
		if unread := len(result.Sets) == 0 && !result.Target.IsDeclaration(); unread {
			a.job.Emit(*result)
			continue
		}
		// A target without work gets a pass too, which records what it has and writes nothing to Azure.
		a.followers = append(a.followers, &follower{
			result:  result,
			planned: result.Changes,
			sets:    result.Sets,
			agreed:  result.Actionable,
			request: a.request(a.job, result.Target),
			active:  true,
		})
	}
}

// withoutReleased turns each result for a target that force has let go into a notice.
func withoutReleased(report drift.Report) drift.Report {
	released := func(result drift.Result) bool { return result.Status == "" }
	for _, result := range report.Results {
		if released(result) {
			report.Notices = append(report.Notices, result.Target.String()+" has left scope, and is no longer shown")
		}
	}
	report.Results = slices.DeleteFunc(report.Results, released)
	return report
}

func (a *applier) nextDue() (next time.Time, more bool) {
	for _, f := range a.followers {
		if f.working() && (!more || f.due.Before(next)) {
			next = f.due
			more = true
		}
	}
	return next, more
}

// round makes a pass over the targets that are due, and then over those whose turn that may have brought.
func (a *applier) round(ctx context.Context) error {
	now := a.Now()
	due := slices.DeleteFunc(slices.Clone(a.followers), func(f *follower) bool {
		return !f.working() || f.due.After(now)
	})
	inParallel(targetsAtOnce, due, func(f *follower) { a.follow(ctx, f) })

	_, working := a.nextDue()
	if working && len(a.followers) > manyTargets && now.Sub(a.woken) < a.Poll {
		return nil
	}
	a.woken = now
	again := a.freed.Swap(false) || a.awaitsCount() || !working || len(a.followers) > manyTargets
	for again && !a.rolledBack.Load() && ctx.Err() == nil {
		var err error
		_, working = a.nextDue()
		if again, err = a.wake(ctx, !working); err != nil {
			return err
		}
	}
	if a.rolledBack.Swap(false) {
		return a.startWayBack(ctx)
	}
	return nil
}

// manyTargets is the size from which those that are queued are asked for once in each poll interval,
// and not whenever a place is freed.
const manyTargets = 64
