package reconcile

import (
	"cmp"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/state"
	"holdfast/reconcile/conflict"
	"holdfast/reconcile/difference"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/lazy"
	"holdfast/reconcile/lists"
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
	plan = plan.WithDetail(e.Input)
	e.take(plan)
	difference.LabelWriters(e.Record, e.Declarations.Label)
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
	e.Record.Recheck = nil // the kind has taken it into its state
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
	e.Detail = *plan.Detail
	if e.Detail.Recreated {
		record.Forget(e.Now)
	}
	record.TargetState = e.Detail.TargetState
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

// scheduled gives a wait that names no time its next evaluation.
func (e *Evaluation) scheduled(condition drift.Condition) drift.Condition {
	waits := !condition.Since.IsZero() || condition.Status == drift.Pending && !condition.NoRetry
	if waits && condition.RetryAt.IsZero() {
		condition.RetryAt = e.NextPass(cmp.Or(condition.Since, e.Record.Since, e.Now))
	}
	return condition
}

func (e *Evaluation) notice(texts ...string) {
	for _, text := range texts {
		e.notices = lists.AddOnce(e.notices, text)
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

func (e *Evaluation) followConflicts() {
	seen := conflict.Seen{
		Changes:    e.Detail.Current,
		Unobserved: e.Detail.Unobserved,
		Writer:     e.Writer,
		Wording:    e.Detail.Conflict,
	}
	e.Conditions.Add(conflict.Follow(e.Record, seen, e.Now)...)
}

func (e *Evaluation) followDifferences() {
	hasCondition := func(s kind.Sighting) bool { return s.Condition != nil }
	if e.Preview && !slices.ContainsFunc(e.Detail.Sightings, hasCondition) {
		return // a plan records nothing
	}
	e.Conditions.Add(e.Differences().Follow(e.Write)...)
	e.Write = nil
}

// Differences returns the tracker of the record's differences, by the plan so far.
func (e *Evaluation) Differences() *difference.Tracker {
	return &difference.Tracker{
		Record: e.Record,
		Now:    e.Now,
		Plan:   &e.Plan,
		Detail: &e.Detail,
		Edit:   e.Target.Edit,
		Skew:   e.engine.skew(),
	}
}
