package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/message"
)

// follower carries one target of an apply to its end.
type follower struct {
	result *drift.Result // in the report
	// planned are the changes that the person agreed to.
	planned []drift.Change
	// agreed is set if the plan showed work here.
	agreed  bool
	request message.Message
	due     time.Time
	// active is set while there is something to follow; queued, while that is only other scale sets.
	active, queued bool
}

// applier makes the same passes as the handlers, and keeps their follow-ups to itself.
type applier struct {
	*view
	job drift.Job
	log *zap.Logger
	mu  sync.Mutex
}

// Apply corrects the targets that a plan found work on, and follows each until
// it is done, held or failed. If the context ends first, the report says where
// each stands; the records let any later pass go on from there.
func (e *Engine) Apply(ctx context.Context, log *zap.Logger, job drift.Job, plan drift.Report) (drift.Report, error) {
	ctx = e.metered(ctx)
	v, err := e.currentView(ctx)
	if err != nil {
		return plan, err
	}
	report := drift.Report{Results: slices.Clone(plan.Results), Notices: plan.Notices, Coverage: plan.Coverage}
	var followers []*follower
	waves := false
	for i := range report.Results {
		result := &report.Results[i]
		if len(result.Sets) == 0 && !result.Target.IsDeclaration() {
			job.Tell(*result) // it could not be read
			continue
		}
		// A target without work gets a pass too, which records what it carries and writes nothing to Azure.
		followers = append(followers, &follower{
			result: result, planned: result.Changes, agreed: result.Actionable, request: e.request(job, result.Target), active: true,
		})
		waves = waves || len(result.Waves) > 0
	}
	if waves {
		_, tallies, err := v.plan(azure.Patient(ctx), drift.Job{ModelsOnly: true, CensusOnly: true})
		if err == nil {
			err = v.saveCensus(ctx, tallies, nil, nil)
		}
		if err != nil {
			return report, err
		}
	}
	a := &applier{view: v, job: job, log: log}
	for {
		a.round(ctx, followers)
		next, more := nextDue(followers)
		if !more || e.options.Sleep(ctx, next.Sub(e.now())) != nil {
			return report, nil
		}
	}
}

func nextDue(followers []*follower) (next time.Time, more bool) {
	for _, f := range followers {
		if f.active && !f.queued && (!more || f.due.Before(next)) {
			next, more = f.due, true
		}
	}
	return next, more
}

// round visits the targets that are due, and then those whose turn that may have brought.
func (a *applier) round(ctx context.Context, followers []*follower) {
	now := a.now()
	due := slices.DeleteFunc(slices.Clone(followers), func(f *follower) bool { return !f.active || f.queued || f.due.After(now) })
	inParallel(targetsAtOnce, due, func(f *follower) { a.follow(ctx, f) })

	// A place comes free only when a target ends. Where the first in a line is still turned away, so are the rest.
	for freed := slices.ContainsFunc(due, func(f *follower) bool { return !f.active || f.queued }); freed; {
		freed = false
		shut := map[string]bool{}
		for _, f := range followers {
			if line := fmt.Sprint(f.result.Waves); f.active && f.queued && !shut[line] {
				a.follow(ctx, f)
				shut[line], freed = f.queued, freed || !f.active
			}
		}
	}
}

func (a *applier) follow(ctx context.Context, f *follower) {
	if ctx.Err() != nil {
		f.active = false
		return
	}
	id := f.result.Target
	keep := func(context.Context, ...azure.Envelope) error { return nil }
	result, err := a.visit(ctx, a.declarations, id, &pass{request: f.request, log: a.log.With(zap.Stringer("target", id)), send: keep, lookOnly: !f.agreed})
	switch paced, isPaced := errors.AsType[*pacedError](err); {
	case isPaced:
		f.due, f.queued = paced.until, false
		return
	case errors.Is(err, errTaken):
		f.due, f.queued = a.now().Add(a.options.Poll), false
		return
	case ctx.Err() != nil && (err != nil || result.Status == drift.Failed):
		f.active = false
		return
	case err != nil:
		result = failure(id, err.Error())
	case result.Status == "":
		result = drift.Result{Target: id, Status: drift.InSync, Reason: "the scale set has gone, or no longer matches"}
		f.planned = nil
	}
	f.request = message.Message{Type: message.Check, Target: id, Instances: id.IsScaleSet()}
	f.active, f.queued, f.due = result.Working || result.Queued, result.Queued && !result.Working, later(result.Next, a.now().Add(a.options.Poll/2))

	// The report shows what was done, and not only what is left.
	for _, change := range result.Changes {
		if !slices.ContainsFunc(f.planned, func(c drift.Change) bool { return c.Name == change.Name }) {
			f.planned = append(slices.Clip(f.planned), change)
		}
	}
	if result.Status == drift.InSync && slices.ContainsFunc(f.planned, enforced) {
		result.Status = drift.Corrected // a handler saw it to its end
	}
	if result.Status == drift.Corrected || len(result.Changes) == 0 && result.Status == drift.Pending {
		result.Changes = f.planned
	}
	result.Changes = append([]drift.Change{}, result.Changes...)
	a.mu.Lock()
	defer a.mu.Unlock()
	*f.result = result
	a.job.Tell(result)
}
