package reconcile

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/state"
)

const (
	longestBackoff = 15 * time.Minute
	// A refusal needs a person, so it is asked again rarely.
	firstRefusalWait   = 5 * time.Minute
	longestRefusalWait = time.Hour
	// patience is how many faults in a row make a target failed, though it is still retried.
	patience = 6
)

// backOff keeps Holdfast away from the target for longer each time, and at least as long as atLeast.
func (a *assessment) backOff(status drift.Status, reason string, atLeast time.Duration, reads bool) {
	backoff := &state.Backoff{Attempts: 1, Status: status, Reason: reason, Reads: reads}
	earlier := a.record.Backoff
	if earlier != nil {
		backoff.Attempts, backoff.Fruitless = earlier.Attempts+1, earlier.Fruitless
	}
	wait := backOff(a.options.Poll, longestBackoff, backoff.Attempts)
	if status == drift.Failed {
		wait = backOff(firstRefusalWait, longestRefusalWait, backoff.Attempts)
	} else if backoff.Attempts >= patience {
		backoff.Status = drift.Failed
	}
	backoff.Until = a.now.Add(max(wait+scatter(a.record.Target, wait/4), atLeast))
	if earlier != nil && earlier.Throttled && earlier.Until.After(backoff.Until) {
		backoff.Until, backoff.Throttled = earlier.Until, true
	}
	a.record.Backoff = backoff
	a.judge(verdict{status: backoff.Status, reason: reason, until: backoff.Until})
}

// endBackoff drops the wait, unless Azure asked for it and it has yet to pass.
func (a *assessment) endBackoff() {
	if backoff := a.record.Backoff; backoff != nil && (!backoff.Throttled || !a.now.Before(backoff.Until)) {
		a.record.Backoff = nil
	}
}

// fault turns a failed call to Azure into a wait. It returns errors from elsewhere as they are.
func (a *assessment) fault(ctx context.Context, err error, doing string, reads bool) error {
	failure, fromAzure := errors.AsType[*azure.Error](err)
	if !fromAzure {
		return err
	}
	reason := a.faultText(ctx, err, doing)
	switch {
	case failure.Kind == azure.Throttled:
		a.backOff(drift.Pending, reason, failure.RetryAfter, reads)
		a.record.Backoff.Throttled = true
		if failure.WholeSubscription && a.subscription() != "" {
			return a.shareThrottle(ctx, a.subscription(), failure.RetryAfter, reads)
		}
	case failure.Kind == azure.Denied, failure.Kind == azure.Invalid, failure.Kind == azure.Gone && isSecretError(err):
		a.backOff(drift.Failed, reason, 0, reads)
	default:
		a.backOff(drift.Pending, reason, failure.RetryAfter, reads)
	}
	return nil
}

func isSecretError(err error) bool {
	_, is := errors.AsType[*secretError](err)
	return is
}

func (a *assessment) faultText(ctx context.Context, err error, doing string) string {
	if isSecretError(err) {
		return azure.OneLine(err.Error())
	}
	return "cannot " + doing + ": " + a.clean(ctx, err.Error())
}

// shareThrottle tells every other handler to leave a subscription alone.
func (v *view) shareThrottle(ctx context.Context, subscription string, wait time.Duration, reads bool) error {
	now := v.now()
	until := now.Add(max(wait, time.Second))
	records := v.options.Records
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
		maps.DeleteFunc(f.Throttles, func(_ string, t state.Throttle) bool { return now.After(t.Reads) && now.After(t.Writes) })
		if f.Throttles == nil {
			f.Throttles = map[string]state.Throttle{}
		}
		f.Throttles[subscription] = throttle
		return true
	})
	return err
}

// writeFault deals with a write to the model that Azure did not take.
func (a *assessment) writeFault(ctx context.Context, err error, next *step) error {
	failure := azure.AsError(err)
	if a.setAside(ctx, next.own, failure) || a.knownRefusal(next.own, failure) {
		return nil
	}
	repeated := a.record.Backoff != nil && a.record.Backoff.Attempts+1 >= strikes
	// How Azure refuses an extension that is required at creation is not known, so a conflict that persists counts.
	refusesRequired := repeated && failure.Code == "OperationNotAllowed" && failure.Kind == azure.Conflict && slices.ContainsFunc(next.changes, restoresRequired)
	if len(next.changes) == 0 || failure.Kind != azure.Invalid && !refusesRequired {
		return a.fault(ctx, failure, next.what, false)
	}
	a.refused(next.changes, a.faultText(ctx, failure, next.what))
	if len(a.plan.Changes) > len(next.changes) {
		a.judge(verdict{status: drift.Pending, reason: "going on with the other changes", until: a.now.Add(a.options.Poll)})
	}
	return nil
}

// refused sets aside changes that Azure will not take, so that the others can go on.
func (a *assessment) refused(changes []drift.Change, reason string) {
	if backoff := a.record.Backoff; backoff != nil && !backoff.Throttled {
		a.record.Backoff = nil
		a.verdicts = slices.DeleteFunc(a.verdicts, func(v verdict) bool { return v.reason == backoff.Reason })
	}
	for _, change := range changes {
		a.setBack(change, state.Setback{Status: drift.Failed, Reason: reason, Until: a.now.Add(longestRefusalWait)})
	}
}

func (a *assessment) setBack(change drift.Change, setback state.Setback) {
	setback.Fingerprint, setback.Digest = change.Fingerprint, digestOf(change)
	if restoresRequired(change) {
		// That is about this scale set's age, and says nothing against the revision.
		setback.Status, setback.Until = drift.Held, time.Time{}
		setback.Reason = change.Name + " is required at creation, and Azure will not take it back: the scale set must be recreated with it (" +
			setback.Reason + "); --force tries once more"
	} else {
		a.breaks(a.newTo(change), setback.Reason)
	}
	a.record.Extension(change.Key()).Setback = &setback
	a.judge(verdict{status: setback.Status, reason: setback.Reason, until: setback.Until})
}
