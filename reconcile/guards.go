package reconcile

import (
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/phrase"
	"holdfast/internal/state"
	"holdfast/reconcile/conflict"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/pace"
	"holdfast/reconcile/rollout"
)

// guard says why a step may not be taken now, or returns nil. It changes nothing.
type guard func(*kind.Input, *kind.Step) *drift.Condition

var (
	// stepGuards turn one step down, and the next is tried.
	stepGuards = []guard{inAuditMode, paused, outsideSubscriptions, hadNoEffect, inConflict, atShutGate}
	// targetGuards keep every step waiting.
	targetGuards = []guard{earlierWrite, backingOff, throttled}
	// windowGuards are reported beside any shorter wait, since a person may want to force them.
	windowGuards = []guard{outsideWindow}
	// budgetGuards are reported only where nothing else is in the way.
	budgetGuards = []guard{overBudget}
	// leasedGuards are asked again once the target is leased, with the shared record read afresh.
	leasedGuards = []guard{paused, throttled}
)

// objections returns all that is to be said against a step.
func objections(in *kind.Input, step *kind.Step) drift.Conditions {
	if objection := firstObjection(stepGuards, in, step); objection != nil {
		return drift.Conditions{*objection}
	}
	var all drift.Conditions
	if shut := firstObjection(windowGuards, in, step); shut != nil {
		all.Add(*shut)
	}
	if wait := firstObjection(targetGuards, in, step); wait != nil {
		all.Add(*wait)
	}
	if wait := firstObjection(budgetGuards, in, step); wait != nil && len(all) == 0 {
		all.Add(*wait)
	}
	return all
}

func firstObjection(guards []guard, in *kind.Input, step *kind.Step) *drift.Condition {
	for _, guard := range guards {
		if objection := guard(in, step); objection != nil {
			return objection
		}
	}
	return nil
}

// reportedElsewhere is the objection of a guard whose cause has a condition already.
func reportedElsewhere() *drift.Condition { return &drift.Condition{} }

func inAuditMode(in *kind.Input, _ *kind.Step) *drift.Condition {
	if in.Audit {
		return reportedElsewhere()
	}
	return nil
}

// paused asks about the target, the declarations that a step brings, and what it writes to.
func paused(in *kind.Input, step *kind.Step) *drift.Condition {
	if pause := in.Paused(in.Record.Target, step.Sets...); pause != nil {
		return pause
	}
	for _, id := range step.Touches {
		if pause := in.Paused(id); pause != nil {
			return pause
		}
	}
	return nil
}

func outsideSubscriptions(in *kind.Input, step *kind.Step) *drift.Condition {
	for _, id := range step.Touches {
		if id.Subscription != "" && !in.Watches(id) {
			return &drift.Condition{
				Status: drift.Held,
				Code:   drift.OutsideSubscription,
				Message: step.What + " would write to subscription " + id.Subscription +
					"; add it to HOLDFAST_SUBSCRIPTIONS",
			}
		}
	}
	return nil
}

// showWithin is how long a read may lag behind a write that succeeded.
const showWithin = 5 * time.Minute

// hadNoEffect keeps a step from being repeated that Azure has accepted, and that is still needed.
func hadNoEffect(in *kind.Input, step *kind.Step) *drift.Condition {
	item := in.Record.Items[stepKey]
	if item == nil || item.Setback == nil || item.Setback.Fingerprint != step.Fingerprint {
		return nil
	}
	setback := item.Setback
	if in.Now.Sub(setback.Since) < showWithin {
		return &drift.Condition{
			Status:  drift.Pending,
			Code:    drift.NotYetVisible,
			Message: "waiting for Azure to show what it accepted: " + step.What,
			RetryAt: in.NextPass(setback.Since),
		}
	}
	condition := setback.Condition()
	condition.Hold = state.AtOnce(setback.Fingerprint)
	return &condition
}

func inConflict(in *kind.Input, step *kind.Step) *drift.Condition {
	for _, name := range step.Fixes {
		if conflict.BackingOff(in.Record, drift.Key(name), in.Now) {
			return reportedElsewhere()
		}
	}
	return nil
}

func atShutGate(in *kind.Input, step *kind.Step) *drift.Condition {
	for _, place := range step.Places {
		progress := rollout.Find(in.Progress, place.Key())
		if progress != nil && !progress.Answer.Open {
			return new(in.Await(place.Revision.Name, progress.Answer))
		}
	}
	return nil
}

func outsideWindow(in *kind.Input, step *kind.Step) *drift.Condition {
	const hold = "window"
	opens, ever := rollout.NextWindow(step.Windows, in.Now)
	switch {
	case ever && !opens.After(in.Now), in.Forced(hold):
		return nil
	case !ever:
		return &drift.Condition{
			Status:  drift.Held,
			Code:    drift.NoWindow,
			Message: "the maintenance windows of the matching declarations never overlap; change one, or use --force",
			Hold:    hold,
		}
	}
	return &drift.Condition{
		Status:     drift.Held,
		Code:       drift.OutsideWindow,
		Message:    "outside the maintenance window, which opens at " + phrase.Time(opens) + "; --force goes ahead now",
		RetryAt:    opens,
		Hold:       hold,
		KeepsPlace: true,
	}
}

func earlierWrite(in *kind.Input, _ *kind.Step) *drift.Condition {
	intent := in.Record.Intent
	if intent == nil {
		return nil
	}
	return &drift.Condition{
		Status:  drift.Pending,
		Code:    drift.EarlierWrite,
		Message: "waiting for an earlier write: " + intent.What,
	}
}

func backingOff(in *kind.Input, _ *kind.Step) *drift.Condition {
	backoff := in.Record.Backoff
	if backoff == nil || !in.Now.Before(backoff.Until) {
		return nil
	}
	return new(backoff.Condition())
}

func throttled(in *kind.Input, _ *kind.Step) *drift.Condition {
	return throttledUntil(in, in.Fleet.Throttles[in.Target.Subscription()].Writes)
}

// readsMustWait says why not even a read may be made now, or returns nil.
func readsMustWait(in *kind.Input) *drift.Condition {
	if backoff := in.Record.Backoff; backoff != nil && backoff.Reads && in.Now.Before(backoff.Until) {
		return new(backoff.Condition())
	}
	return throttledUntil(in, in.Fleet.Throttles[in.Target.Subscription()].Reads)
}

func throttledUntil(in *kind.Input, until time.Time) *drift.Condition {
	if !in.Now.Before(until) {
		return nil
	}
	return &drift.Condition{
		Status:  drift.Pending,
		Code:    drift.Throttled,
		Message: "Azure has throttled this subscription until " + phrase.Time(until),
		RetryAt: until.Add(pace.Jitter(in.Record.Target, in.Poll)),
	}
}

func overBudget(in *kind.Input, step *kind.Step) *drift.Condition {
	budget := step.Budget
	if budget == nil {
		return nil
	}
	tokenAt := in.Record.Budget.Add(-time.Duration(budget.Tokens-1) * budget.Refill)
	if !in.Now.Before(tokenAt) {
		return nil
	}
	return &drift.Condition{Status: drift.Pending, Code: drift.WriteBudget, Message: budget.Waiting, RetryAt: tokenAt}
}
