package reconcile

import (
	"context"
	"errors"
	"strings"
	"time"

	"go.uber.org/zap"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/state"
	"holdfast/reconcile/history"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/lists"
	"holdfast/reconcile/pace"
	"holdfast/reconcile/rollout"
)

// mostIdentities bounds the principals and correlation ids by which a record knows Holdfast's own events.
const mostIdentities = 8

// execute takes the step, if there is one. The step stays set if it is not for this pass to take.
func (p *pass) execute(ctx context.Context) error {
	if err := p.Rollouts.StandAside(ctx, p.Progress, p.Now); err != nil {
		return err
	}
	if p.Step == nil || p.trigger.ReadOnly {
		return nil
	}
	err := p.write(ctx, p.Step)
	if err != nil && !p.leased() {
		return err
	}
	p.Step = nil
	if err != nil {
		p.Conditions.Addf(drift.Pending, drift.Interrupted, "its next step was interrupted, and is tried again")
	}
	return err
}

// write is the write protocol. A lease cannot fence a call to Azure, so the
// intent is recorded first, and the call must end well within the lease.
func (p *pass) write(ctx context.Context, step *kind.Step) error {
	calls, err := step.Prepare(ctx)
	if err == nil && len(calls) == 0 {
		err = errors.New(step.What + " makes no call")
	}
	if err != nil {
		return p.backOffFromWrite(ctx, err, step)
	}
	principal, err := p.engine.Options.Compute.Principal(ctx)
	if err != nil {
		return p.backOffFromWrite(ctx, err, step)
	}
	if err := p.checkStillDeclared(ctx); err != nil {
		return err
	}
	if _, err := p.Rollouts.Leave(ctx, p.Record, rollout.Replaced(p.Record, p.Progress), p.Now); err != nil {
		return err
	}

	leased, cancel := context.WithTimeout(ctx, p.engine.Options.Lease/2)
	defer cancel()
	p.Now = p.engine.Now()
	before := p.Record.Clone()
	p.intend(step, principal)
	if err := p.saveLeased(leased); err != nil {
		return err
	}
	allowed, err := p.lastChecks(leased, step)
	if !allowed {
		before.Places = p.Record.Places // so that any place which was taken is given back
		p.Record.Become(before)
		return err
	}

	accepted, retryAfter, err := p.makeCalls(leased, calls)
	p.Now = p.engine.Now()
	if accepted == 0 && azure.AsError(err).Kind != azure.Unavailable {
		// A clear refusal: nothing has changed in Azure.
		before.Budget = p.Record.Budget
		before.Places = p.Record.Places
		before.Force = p.Record.Force
		p.Record.Become(before)
		return p.refused(ctx, azure.AsError(err), step)
	}
	if accepted > 0 {
		p.noteAccepted(leased, step, accepted)
		p.Conditions.Add(p.inProgress(retryAfter))
	}
	if err != nil {
		return p.backOffFromWrite(ctx, azure.AsError(err), step)
	}
	return nil
}

// intend puts into the record all that must be known if the process dies during the write.
func (p *pass) intend(step *kind.Step, principal string) {
	record := p.Record
	writes := p.Differences().WritesOf(step)
	record.Intent = &state.Intent{At: p.Now, What: step.What, Fingerprint: step.Fingerprint, Writes: writes}
	record.LastWrite = p.Now
	if record.Status == drift.Pending {
		record.SetSummary(drift.Conditions{inProgress(step.What)}.Summarize())
	}
	switch {
	case principal == "":
	case p.trigger.Queued:
		record.Principals = lists.KeepLast(lists.AddOnce(record.Principals, principal), mostIdentities)
	default:
		record.Operators = lists.KeepLast(lists.AddOnce(record.Operators, principal), mostIdentities)
	}
	if step.Budget != nil {
		record.Budget = pace.Later(record.Budget, p.Now).Add(step.Budget.Refill)
	}
	for _, place := range step.Places {
		if record.Places == nil {
			record.Places = map[string]string{}
		}
		record.Places[place.Key()] = place.Revision.ID
		record.Announced = "" // a new revision's failure is news, even in the same words
	}
	if step.Spends == nil {
		record.Force = nil
	} else {
		record.Force.Spend(step.Spends)
	}
	p.intendFixes(step.Fixes)
	if step.State != nil {
		record.KindState = step.State
	}
	if step.Intend != nil {
		step.Intend(record, p.Now)
	}
}

func (p *pass) intendFixes(names []string) {
	record := p.Record
	fixes := map[string]bool{}
	for _, name := range names {
		fixes[drift.Key(name)] = true
		if item := record.Items[drift.Key(name)]; item != nil && item.Ours {
			item.WrittenAt = pace.Later(item.WrittenAt, p.Now)
		}
	}
	for _, change := range p.Detail.Current {
		if fixes[change.Key()] {
			record.Intent.Steps = append(record.Intent.Steps, state.Step{Key: change.Key(), Digest: change.Digest()})
		}
	}
}

// lastChecks asks the shared records once more, now that the target is ours.
func (p *pass) lastChecks(ctx context.Context, step *kind.Step) (allowed bool, err error) {
	shared, err := p.Records.Fleet(ctx)
	if err != nil {
		return false, err
	}
	if err := p.ExtensionSets.ExtendPauses(ctx, shared.Pauses); err != nil {
		return false, err
	}
	p.Fleet = shared
	if objection := firstObjection(leasedGuards, &p.Input, step); objection != nil {
		p.Conditions.Add(*objection)
		return false, nil
	}
	return p.enterRollouts(ctx, step)
}

// enterRollouts takes the places that a step needs. It is not allowed if somebody else was quicker.
func (p *pass) enterRollouts(ctx context.Context, step *kind.Step) (allowed bool, err error) {
	for _, place := range step.Places {
		gate, err := p.Rollouts.Enter(ctx, rollout.Question{Place: place, Now: p.Now, Progress: p.Progress})
		if err != nil {
			return false, err
		}
		progress := rollout.Find(p.Progress, place.Key())
		progress.Answer.Gate = gate
		if !gate.Open {
			p.Conditions.Add(p.Await(place.Revision.Name, progress.Answer))
			return false, nil
		}
	}
	return true, nil
}

// makeCalls stops at the first call that Azure does not take.
func (p *pass) makeCalls(ctx context.Context, calls []kind.Call) (accepted int, retryAfter time.Duration, err error) {
	record := p.Record
	for _, call := range calls {
		receipt, err := call(ctx)
		if err != nil {
			return accepted, retryAfter, err
		}
		accepted++
		retryAfter = max(retryAfter, receipt.RetryAfter)
		record.Intent.Accepted = true
		if receipt.Operation != "" {
			record.Intent.Operations = append(record.Intent.Operations, receipt.Operation)
		}
		if receipt.Correlation != "" {
			record.Correlations = lists.KeepLast(append(record.Correlations, strings.ToLower(receipt.Correlation)),
				mostIdentities)
		}
	}
	return accepted, retryAfter, nil
}

func (p *pass) noteAccepted(ctx context.Context, step *kind.Step, calls int) {
	record := p.Record
	record.Note(history.WriteEntry(step, record.Intent, p.actor(ctx), p.Declarations.Published))
	p.wrote = true
	p.log.Info("write", zap.String("change", step.What))
	if step.Accepted != nil {
		step.Accepted(ctx, record, calls)
	}
}

func (p *pass) actor(ctx context.Context) state.Actor {
	options := &p.engine.Options
	principal, _ := options.Compute.Principal(ctx) // the write has just used this token
	if p.trigger.Queued {
		return state.Actor{Role: state.HandlersRole, Principal: principal}
	}
	actor := state.Actor{Role: state.OperatorRole, Principal: principal}
	if options.Operator != nil {
		actor.Name = azure.OneLine(options.Operator(ctx))
	}
	return actor
}
