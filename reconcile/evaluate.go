package reconcile

import (
	"context"
	"fmt"
	"slices"
	"time"

	"holdfast/internal/message"
	"holdfast/internal/state"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/lazy"
	"holdfast/reconcile/lists"
)

// Evaluation is how one target stands, and the step that the guards allow. It changes only its
// own copy of the record: a plan and a sweep stop there, and a pass goes on to act.
type Evaluation struct {
	kind.Input
	// Plan is the kind's, and Detail the plan's.
	Plan   kind.Plan
	Detail kind.Detail
	// Step is nil if there is nothing to do, or nothing may be done.
	Step *kind.Step

	engine  *Engine
	kind    kind.Kind
	notices []string
	// complete is set once the target has been planned to the end.
	complete bool
	// wrote is set once Azure has taken the step.
	wrote bool
}

func (e *Engine) newEvaluation(env *kind.Env, k kind.Kind, record *state.Record, now time.Time) Evaluation {
	target := k.Describe(env.Declarations, record.Target)
	request := kind.Request{
		Env:     env,
		Target:  target,
		Record:  record,
		Now:     now,
		Secrets: env.SecretReader.Track(target.Secrets),
		Audit:   env.AuditOnly || target.Audit,
	}
	return Evaluation{Input: kind.Input{Request: request, Guards: objections}, engine: e, kind: k}
}

// Query asks how a target stands, without a pass.
type Query struct {
	// Record is left as it is.
	Record *state.Record
	// Observation is from a listing. Without one, the target is observed.
	Observation kind.Observation
	ModelsOnly  bool
	// Thorough has the checks made that cost many reads, whether or not they are due.
	Thorough bool
	// Preview, if set, is the re-sync whose first pass is to be shown.
	Preview *message.Message
}

// Evaluate says how a target stands, and writes nothing. With an error, the evaluation can still word it.
func (e *Engine) Evaluate(ctx context.Context, env *kind.Env, query Query) (*Evaluation, error) {
	k := e.kindOf(query.Record.Target)
	if k == nil {
		return nil, fmt.Errorf("this release of Holdfast cannot manage %s", query.Record.Target)
	}
	evaluation := new(e.newEvaluation(env, k, query.Record, e.Now()))
	evaluation.ModelsOnly = query.ModelsOnly
	if query.Preview != nil {
		evaluation.Preview = true
		evaluation.Record = query.Record.Clone()
		applyRequest(&evaluation.Input, *query.Preview, kind.Impact{}, e.skew())
	}
	if query.Thorough {
		evaluation.Record = query.Record.Clone()
		evaluation.Record.Check.Owed = true
	}
	record := evaluation.Record
	if evaluation.Preview && !query.ModelsOnly && record.Intent != nil && !record.Leased(evaluation.Now) {
		if err := evaluation.poll(ctx); err != nil {
			return evaluation, err
		}
	}
	return evaluation, evaluation.observeAndPlan(ctx, query.Observation)
}

// OutOfScope reports whether the target has turned out to be none of Holdfast's business.
func (e *Evaluation) OutOfScope() bool { return e.Detail.Scope == kind.OutOfScope }

// observeAndPlan has all the I/O of an evaluation: Observe, and then each read that planning finds missing.
func (e *Evaluation) observeAndPlan(ctx context.Context, observation kind.Observation) (err error) {
	if e.Target.Gone {
		return kind.ErrGone
	}
	if condition := outOfReach(&e.Request); condition != nil {
		e.Conditions.Add(*condition)
		return nil
	}
	forgetOverwritten(e.Record, e.Ended)
	check := e.Record.Check
	e.Thorough = !e.ModelsOnly && (check.Owed || !e.Now.Before(check.Due))
	if observation == nil {
		observation, err = e.kind.Observe(ctx, e.Request)
		if err != nil {
			return err
		}
		e.Now = e.engine.Now()
	}

	decide := func(reads *lazy.Reads) (Evaluation, error) { return e.decide(reads, observation) }
	if force := e.Record.Force; force != nil && force.Open {
		// Force releases the holds that a plan without it shows. One guard can hide
		// the next, and nobody must override a hold that they were never shown.
		unforced, err := lazy.Do(ctx, decide)
		if err != nil {
			return err
		}
		e.release(unforced.holds())
	}
	*e, err = lazy.Do(ctx, decide)
	return err
}

// holds lists the keys of all that --force would release.
func (e *Evaluation) holds() []string {
	holds := slices.Clone(e.Plan.Releasable)
	for _, condition := range e.Conditions {
		if condition.Hold != "" {
			holds = append(holds, condition.Hold)
		}
	}
	return holds
}

func (e *Evaluation) release(holds []string) {
	e.Record = e.Record.Clone()
	force := e.Record.Force
	force.Open = false
	for _, hold := range holds {
		force.Holds = lists.AddOnce(force.Holds, hold)
	}
}
