package sweep

import (
	"context"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/state"
	"holdfast/reconcile"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/rollout"
	"holdfast/reconcile/rollout/batch"
)

// A sweep has two cheap sources that may be behind: copies of the records, and Resource Graph.
// They are believed where they show nothing new. Anything else is read afresh before it counts.

// evaluated is how a listed resource stands, by its record.
type evaluated struct {
	*reconcile.Evaluation
	stored *state.Record
	result drift.Result
	// fault is what has cut the evaluation short.
	fault error
	// changed is set if the record no longer says how its target stands, and quiet if nothing calls for a pass.
	changed, quiet bool
	// recorded is set if there is known to be nothing to save.
	recorded bool
}

// evaluate returns an error if the record cannot be read.
func (s *sweeper) evaluate(ctx context.Context, listed *state.Listed, resource kind.Resource) (*evaluated, error) {
	id := resource.View.ID
	stored, err := listed.Records().Target(ctx, id)
	if err != nil {
		return nil, err
	}
	mayBeOld := listed.UsesCopies() && stored.Exists()
	if resource.Estimate != nil {
		if e := s.evaluateBy(ctx, stored, resource.Estimate); e.showsNothingNew() || e.onlyAsksForMore() {
			return e, nil
		}
	} else if e := s.evaluateBy(ctx, stored, resource.Observation); !mayBeOld || e.showsNothingNew() {
		return e, nil
	}
	if mayBeOld {
		if stored, err = s.Records.Target(ctx, id); err != nil {
			return nil, err
		}
	}
	return s.evaluateBy(ctx, stored, resource.Observation), nil
}

func (s *sweeper) evaluateBy(ctx context.Context, stored *state.Record, seen kind.Observation) *evaluated {
	e := &evaluated{stored: stored}
	e.Evaluation, e.fault = s.Evaluate(ctx, s.Env, reconcile.Query{Record: stored, Observation: seen, ModelsOnly: true})
	if e.fault != nil {
		return e
	}
	e.result = e.Outline()
	if len(e.Detail.Matching) == 0 {
		e.changed = stored.Status != "" &&
			(e.OutOfScope() || e.result.Reason != stored.Reason || e.LacksTrouble(stored))
		return e
	}
	e.changed = hasChanged(e.Evaluation, &e.result, stored)
	e.quiet = e.result.Status == drift.InSync && stored.Status.AsDeclared() && e.Record.Repair == nil &&
		len(e.Record.Differences) == 0
	return e
}

// showsNothingNew reports whether the record says all that the evaluation has found.
func (e *evaluated) showsNothingNew() bool {
	if e.fault != nil || e.changed || e.Detail.Recreated {
		return false
	}
	if dueEarly := e.Detail.CheckDue && e.Now.Before(e.stored.Check.Due); dueEarly {
		return false
	}
	if e.quiet {
		e.recorded = e.IsRecorded(e.result, e.stored)
		return e.recorded
	}
	for key, item := range e.Record.Items {
		before := e.stored.Items[key]
		if item.LastApplied != "" && (before == nil || before.LastApplied != item.LastApplied) {
			return false
		}
	}
	return true
}

// onlyAsksForMore reports whether the target needs a revision, and is counted as having none that its
// record does not vouch for. That can open no wave, and spares a new revision a read of every machine.
func (e *evaluated) onlyAsksForMore() bool {
	if e.fault != nil || e.Detail.ScanResults == nil || !e.result.Actionable || e.Detail.Recreated {
		return false
	}
	if e.stored.Conditions.Find(batch.AgentSilent) != nil {
		return false // an estimate knows nothing of the agent
	}
	scanResults := e.Detail.ScanResults()
	needs := func(s rollout.ScanResult) bool { return s.State.Needs() }
	unvouched := func(s rollout.ScanResult) bool { return !needs(s) && s.State != state.Works }
	return slices.ContainsFunc(scanResults, needs) && !slices.ContainsFunc(scanResults, unvouched)
}
