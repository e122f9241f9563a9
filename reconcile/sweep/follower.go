package sweep

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"holdfast/internal/drift"
	"holdfast/internal/message"
	"holdfast/internal/phrase"
	"holdfast/internal/state"
	"holdfast/reconcile"
	"holdfast/reconcile/pace"
	"holdfast/reconcile/rollout"
)

// follower carries one target of an apply to its end.
type follower struct {
	result *drift.Result // in the report
	// planned are the changes that the person agreed to.
	planned []drift.Change
	// sets are the declarations that matched in the plan.
	sets []string
	// agreed is set if the plan showed work here.
	agreed  bool
	request message.Message
	due     time.Time
	// active is set while there is something to follow; queued, while that is only other targets.
	active, queued bool
	// progress is how it stood in its rollouts at its last pass, and places how many it had in them.
	progress []rollout.Progress
	places   int
}

func (f *follower) working() bool { return f.active && !f.queued }

func (f *follower) tryAgainAt(due time.Time) {
	f.due = due
	f.queued = false
}

// follow makes one pass.
func (a *applier) follow(ctx context.Context, f *follower) {
	if ctx.Err() != nil {
		f.active = false
		return
	}
	id := f.result.Target
	passed, err := a.Pass(ctx, reconcile.Trigger{
		Declarations: a.Declarations,
		Target:       id,
		Message:      f.request,
		Log:          a.log.With(zap.Stringer("target", id)),
		ReadOnly:     !f.agreed,
	})
	defer a.noteRollouts(f, passed, err)
	limited, isLimited := errors.AsType[*reconcile.RateLimitError](err)
	switch {
	case isLimited:
		f.tryAgainAt(limited.Until)
	case errors.Is(err, reconcile.ErrTaken):
		f.tryAgainAt(a.Now().Add(a.Poll))
	case ctx.Err() != nil && (err != nil || passed.Result.Status == drift.Failed):
		f.active = false
	case err != nil:
		a.advance(f, failureOf(id, "", err), passed.Record)
	case passed.Result.Status == "" && !passed.Gone && a.job.Force && !f.agreed:
		f.active = false
		f.result.Status = "" // force has let it go
	default:
		a.advance(f, a.againstPlan(f, passed), passed.Record)
	}
}

// noteRollouts keeps what a pass has found of the target's rollouts.
func (a *applier) noteRollouts(f *follower, passed reconcile.Passed, failure error) {
	places := f.places
	if failure == nil && passed.Record != nil {
		f.progress = passed.Progress
		f.places = len(passed.Record.Places)
	}
	if !f.active || f.places < places {
		a.freed.Store(true)
	}
	if passed.RolledBack {
		a.rolledBack.Store(true)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, p := range f.progress {
		a.revisions[p.Revision.Ref()] = p.Revision
	}
}

// againstPlan returns a pass's result, unless the target is no longer what the person agreed to change.
func (a *applier) againstPlan(f *follower, passed reconcile.Passed) drift.Result {
	const unknown = "so its extensions are not known to be as planned"
	id, result := f.result.Target, passed.Result
	hadWork := drift.AnyEnforced(f.planned)
	lost := slices.DeleteFunc(slices.Clone(f.sets), func(set string) bool { return slices.Contains(result.Sets, set) })
	switch {
	case passed.Gone:
		return failure(id, drift.ChangedDuringApply, "the target was deleted during the apply")
	case result.Status == "":
		return failure(id, drift.ChangedDuringApply, "it stopped matching during the apply, "+unknown)
	case result.Status.AsDeclared() && hadWork && len(lost) > 0:
		return failure(id, drift.ChangedDuringApply,
			"ExtensionSet/"+lost[0]+" stopped matching it during the apply, "+unknown)
	case result.Status == drift.InSync && hadWork &&
		len(a.entriesSinceStart(passed.Record, string(drift.Corrected))) > 0:
		result.Status = drift.Corrected // by another pass, such as a handler's
	}
	return result
}

// advance puts a result into the report, and sets the next pass. The record may be nil.
func (a *applier) advance(f *follower, result drift.Result, record *state.Record) {
	id := f.result.Target
	f.request = message.Message{Type: message.Check, Target: id, Instances: !id.IsDeclaration()}
	f.active = result.Working || result.Queued
	f.queued = result.Queued && !result.Working
	f.due = pace.Later(result.Next, a.Now().Add(a.Poll/2))

	// The report shows what was done, and not only what is left.
	for _, change := range result.Changes {
		if !slices.ContainsFunc(f.planned, func(c drift.Change) bool { return c.Name == change.Name }) {
			f.planned = append(slices.Clip(f.planned), change)
		}
	}
	if result.Status == drift.Corrected || len(result.Changes) == 0 && result.Status == drift.Pending {
		result.Changes = f.planned
	}
	if !f.active && !result.Status.AsDeclared() {
		addWrites(&result, a.entriesSinceStart(record, "write"))
	}
	result.Changes = append([]drift.Change{}, result.Changes...)

	a.mu.Lock()
	defer a.mu.Unlock()
	*f.result = result
	a.job.Emit(result)
}

// addWrites tells what was written to a target that is not as declared all the same.
func addWrites(result *drift.Result, writes []string) {
	if len(writes) == 0 {
		return
	}
	written := drift.Condition{
		Status:  result.Status,
		Code:    drift.Written,
		Message: "this apply did " + phrase.List(writes, 5),
	}
	result.Conditions = append(slices.Clip(result.Conditions), written)
	if result.Reason != "" {
		result.Reason += drift.ReasonSeparator
	}
	result.Reason += written.Message
}

// entriesSinceStart returns the texts of one kind of entry in a record's history, each once.
func (a *applier) entriesSinceStart(record *state.Record, entryKind string) []string {
	if record == nil {
		return nil
	}
	var texts []string
	for _, entry := range record.History {
		if entry.Kind == entryKind && !entry.At.Before(a.began) && !slices.Contains(texts, entry.Text) {
			texts = append(texts, entry.Text)
		}
	}
	return texts
}
