package reconcile

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/state"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/pace"
	"holdfast/reconcile/rollout"
	"holdfast/reconcile/secrets"
)

func firstBackoff(why drift.Condition) *state.Backoff {
	return &state.Backoff{
		Attempts:   1,
		Status:     why.Status,
		Code:       why.Code,
		Reason:     why.Message,
		Permission: why.Permission,
	}
}

// backOff keeps Holdfast away from the target for longer each time, and at least as long as atLeast.
func (e *Evaluation) backOff(why drift.Condition, atLeast time.Duration) {
	backoff := firstBackoff(why)
	earlier := e.Record.Backoff
	if earlier != nil {
		backoff.Attempts = earlier.Attempts + 1
		backoff.NoEffect = earlier.NoEffect
	}
	wait := pace.BackOff(e.Poll, pace.LongestBackoff, backoff.Attempts)
	if why.Status == drift.Failed {
		wait = pace.BackOff(pace.FirstRefusalWait, pace.LongestRefusalWait, backoff.Attempts)
	} else if backoff.Attempts >= pace.FailureThreshold {
		backoff.Status = drift.Failed
	}
	wait += pace.Jitter(e.Record.Target, wait/4)
	backoff.Until = e.Now.Add(max(wait, atLeast))
	if earlier != nil && earlier.Throttled && earlier.Until.After(backoff.Until) {
		backoff.Until = earlier.Until
		backoff.Throttled = true
	}
	e.Record.Backoff = backoff
	e.Conditions.Add(backoff.Condition())
}

// dropBackoff is for a change that has been set aside instead. A wait that Azure asked for stays.
func (e *Evaluation) dropBackoff() {
	backoff := e.Record.Backoff
	if backoff == nil || backoff.Throttled {
		return
	}
	e.Record.Backoff = nil
	e.Conditions = e.Conditions.Without(func(c drift.Condition) bool { return c == backoff.Condition() })
}

func (p *pass) backOffFromRead(ctx context.Context, err error) error {
	return p.backOffFrom(ctx, err, p.Target.Reading, true)
}

func (p *pass) backOffFromWrite(ctx context.Context, err error, step *kind.Step) error {
	return p.backOffFrom(ctx, err, step.What, false)
}

// backOffFrom turns a failed call to Azure into a wait. It returns errors from elsewhere as they are.
func (p *pass) backOffFrom(ctx context.Context, err error, doing string, reads bool) error {
	fault, fromAzure := errors.AsType[*azure.Error](err)
	if !fromAzure {
		return err
	}
	why := p.fault(ctx, err, doing)
	var atLeast time.Duration
	if why.Status == drift.Pending {
		atLeast = fault.RetryAfter
	}
	p.backOff(why, atLeast)
	p.Record.Backoff.Reads = reads
	if fault.Kind != azure.Throttled {
		return nil
	}
	p.Record.Backoff.Throttled = true
	if subscription := p.Target.Subscription(); fault.WholeSubscription && subscription != "" {
		return p.engine.ShareThrottle(ctx, subscription, fault.RetryAfter, reads)
	}
	return nil
}

// ReadFault words the error of an evaluation, with secrets redacted.
func (e *Evaluation) ReadFault(ctx context.Context, err error) drift.Condition {
	return e.fault(ctx, err, e.Target.Reading)
}

// fault is failed if it needs a person, and pending if it may pass.
func (e *Evaluation) fault(ctx context.Context, err error, doing string) drift.Condition {
	fault := azure.AsError(err)
	condition := drift.Condition{Status: drift.Pending, Code: CodeOf(err), Permission: fault.Permission}
	if fault.Kind == azure.Denied || fault.Kind == azure.Invalid || secrets.IsRefused(err) {
		condition.Status = drift.Failed
	}
	if secrets.IsUnreadable(err) {
		condition.Message = azure.OneLine(err.Error())
	} else {
		condition.Message = "cannot " + doing + ": " + e.Secrets.Clean(ctx, e.knownSecrets(), err.Error())
	}
	return condition
}

// CodeOf returns the code of an error from Azure, a vault or the records.
func CodeOf(err error) drift.Code {
	switch class := azure.AsError(err).Kind; {
	case errors.Is(err, state.ErrUnreadable):
		return drift.RecordUnreadable
	case secrets.IsUnreadable(err):
		return drift.SecretUnreadable
	case class == azure.Throttled:
		return drift.Throttled
	case class == azure.Denied:
		return drift.AccessDenied
	}
	return drift.CallFailed
}

func (e *Evaluation) knownSecrets() secrets.Known {
	known := e.Plan.Secrets
	known.Refs = slices.Concat(known.Refs, e.Record.HeldSecrets())
	return known
}

// refused deals with a write that Azure did not take. The kind may set it aside, so that its other steps can go on.
func (p *pass) refused(ctx context.Context, fault *azure.Error, step *kind.Step) error {
	var response *kind.Response
	if step.Refused != nil {
		response = step.Refused(ctx, kind.Refusal{
			Err: fault,
			Condition: func() drift.Condition {
				condition := p.fault(ctx, fault, step.What)
				condition.Code = drift.WriteRefused
				return condition
			},
			Record:     p.Record,
			Conditions: p.Conditions,
			Now:        p.Now,
		})
	}
	if response == nil {
		return p.backOffFromWrite(ctx, fault, step)
	}
	p.applyResponse(response)
	return nil
}

func (p *pass) applyResponse(response *kind.Response) {
	record := p.Record
	if response.State != nil {
		record.KindState = response.State
	}
	if response.TargetState != nil {
		record.TargetState = *response.TargetState
	}
	if response.EndBackoff {
		p.dropBackoff()
	}
	for key, reason := range response.Failed {
		if progress := rollout.Find(p.Progress, key); progress != nil {
			progress.Phase = state.Failed
			progress.Reason = reason
		}
	}
	for i, condition := range response.Conditions {
		condition = p.scheduled(condition)
		if response.BackOff && i == 0 {
			condition.RetryAt = cmp.Or(condition.RetryAt, p.Now.Add(pace.LongestRefusalWait))
			record.Backoff = firstBackoff(condition)
			record.Backoff.Until = condition.RetryAt
		}
		p.Conditions.Add(condition)
	}
}

// ShareThrottle tells every other handler to leave a subscription alone.
func (e *Engine) ShareThrottle(ctx context.Context, subscription string, wait time.Duration, reads bool) error {
	now := e.Now()
	until := now.Add(max(wait, time.Second))
	records := e.Options.Records
	_, err := state.Update(ctx, records, records.Fleet, func(f *state.Fleet) bool {
		throttle := f.Throttles[subscription]
		known := &throttle.Writes
		if reads {
			known = &throttle.Reads
		}
		if until.Sub(*known) < time.Second {
			return false
		}
		*known = until
		maps.DeleteFunc(f.Throttles, func(_ string, t state.Throttle) bool {
			return now.After(t.Reads) && now.After(t.Writes)
		})
		if f.Throttles == nil {
			f.Throttles = map[string]state.Throttle{}
		}
		f.Throttles[subscription] = throttle
		return true
	})
	return err
}
