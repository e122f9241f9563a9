package reconcile

import (
	"cmp"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/state"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/lazy"
)

// decide returns the evaluation as it is after the kind's plan and the guards. It is pure.
func (e *Evaluation) decide(reads *lazy.Reads, observation kind.Observation) (Evaluation, error) {
	next := *e
	next.Reads = reads
	next.Record = e.Record.Clone()
	next.Conditions = slices.Clone(e.Conditions)
	err := next.plan(observation)
	next.Record.Force.Spend(state.IsAtOnce)
	return next, err
}

func (e *Evaluation) plan(observation kind.Observation) error {
	plan, err := observation.Plan(e.Input)
	if !e.Reads.Complete() {
		return lazy.ErrUnread
	}
	e.take(plan)
	e.labelWriters()
	if err == nil && e.Detail.Scope == kind.InScope {
		e.noteDrift()
		e.closeIntent()
		e.followConflicts()
		if e.Detail.Continue != nil {
			e.Progress = nil // it is not final
			plan, err = e.Detail.Continue(e.Input)
			e.take(plan)
		}
	}
	e.addPlanned(plan.Conditions)
	if err != nil || e.OutOfScope() {
		return err
	}

	if e.Detail.Scope == kind.LeftScope {
		e.Record.DropWork(e.Now)
	}
	if plan.Detail == nil {
		e.keepUsualState()
	}
	if err := e.chooseStep(); err != nil {
		return err
	}
	e.followDifferences()
	e.Record.Adopt = false
	e.complete = true
	return nil
}

// take makes a plan the evaluation's own.
func (e *Evaluation) take(plan kind.Plan) {
	record := e.Record
	if plan.State != nil {
		record.KindState = plan.State
	}
	if plan.Detail == nil {
		plan.Changes = e.usualChanges(plan.Changes)
		e.Detail = e.usualDetail(plan.Changes)
	} else {
		e.Detail = *plan.Detail
		if e.Detail.Recreated {
			record.Forget(e.Now)
		}
		record.TargetState = e.Detail.TargetState
	}
	record.Target = e.Target.ID
	e.Plan = plan
	e.Progress = slices.Clone(plan.Progress)
	e.Conditions.Add(e.Detail.Obstacles...)
	e.notice(plan.Notices...)
}

// addPlanned adds a kind's conditions. One about a conflict takes the place of the loop's own.
func (e *Evaluation) addPlanned(conditions drift.Conditions) {
	for _, condition := range conditions {
		if condition.Code == drift.Conflict {
			e.Conditions = e.Conditions.Without(func(c drift.Condition) bool {
				return c.Code == drift.Conflict && c.Subject == condition.Subject
			})
		}
		e.Conditions.Add(e.scheduled(condition))
	}
}

// scheduled gives a wait that names no time its next look.
func (e *Evaluation) scheduled(condition drift.Condition) drift.Condition {
	waits := !condition.Since.IsZero() || condition.Status == drift.Pending && !condition.NoRetry
	if waits && condition.RetryAt.IsZero() {
		condition.RetryAt = e.LookAgain(cmp.Or(condition.Since, e.Record.Since, e.Now))
	}
	return condition
}

func (e *Evaluation) notice(texts ...string) {
	for _, text := range texts {
		e.notices = addOnce(e.notices, text)
	}
}

// noteDrift starts the clock on a repair, or says why there will be none.
func (e *Evaluation) noteDrift() {
	if len(e.Plan.Changes) == 0 {
		return
	}
	e.Record.NoteOtherWriter(e.Writer)
	if why := e.Detail.WhyReportOnly; why != "" {
		e.Conditions.Addf(drift.Drifted, drift.ReportOnly, "reported only: %s", why)
	}
	if drift.AnyEnforced(e.Plan.Changes) {
		e.Record.BeginRepair(e.Now, e.Writer)
	}
}
