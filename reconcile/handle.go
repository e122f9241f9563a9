package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"holdfast/internal/drift"
	"holdfast/internal/message"
	"holdfast/internal/spec"
)

// Deliver gives a check or a follow-up to its target, and an event to each target that it may bear on.
func (e *Engine) Deliver(ctx context.Context, log *zap.Logger, m message.Message) ([]drift.Result, error) {
	subscription := m.Scope().Subscription
	if subscription != "" && len(e.Options.ManagementGroups) == 0 &&
		!slices.Contains(e.Options.Subscriptions, subscription) {
		return nil, nil
	}
	declarations, err := e.Options.Declarations(ctx, false)
	if err == nil {
		declarations, err = e.Estate.Recorded(ctx, declarations)
	}
	if err != nil || !e.takes(declarations, m) {
		return nil, err
	}
	var results []drift.Result
	var failures error
	for _, routed := range e.route(declarations, m) {
		result, err := e.DeliverTo(ctx, Trigger{
			Declarations: declarations,
			Target:       routed.Target,
			Message:      routed,
			Log:          log,
		})
		results = append(results, result...)
		failures = errors.Join(failures, err)
	}
	return results, failures
}

func (e *Engine) route(declarations *spec.Declarations, m message.Message) []message.Message {
	if m.Addressed() {
		return []message.Message{m}
	}
	var routed []message.Message
	for _, k := range e.Kinds {
		routed = append(routed, k.Route(declarations, m)...)
	}
	return routed
}

// DeliverTo makes a pass for a queued message, or queues it again if the pass has to wait.
// It has no result for a target that is none of Holdfast's business.
func (e *Engine) DeliverTo(ctx context.Context, trigger Trigger) ([]drift.Result, error) {
	id := trigger.Target
	trigger.Queued = true
	trigger.Log = trigger.Log.With(zap.Stringer("target", id))
	passed, err := e.Pass(ctx, trigger)

	if limited, is := errors.AsType[*RateLimitError](err); is {
		trigger.Log.Debug("paced")
		return waiting(trigger, drift.RateLimited, err), e.requeue(ctx, id, trigger.Message, limited.Until)
	}
	if errors.Is(err, ErrTaken) {
		trigger.Log.Debug("taken")
		return waiting(trigger, drift.TargetBusy, err), e.retry(ctx, id, trigger.Message)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", id, err)
	}
	if passed.Result.Status == "" {
		return nil, nil
	}
	return []drift.Result{passed.Result}, nil
}

func waiting(trigger Trigger, code drift.Code, why error) []drift.Result {
	result := drift.NewResult(trigger.Target, drift.Condition{Status: drift.Pending, Code: code, Message: why.Error()})
	result.Changes = nil // none have been looked for
	return []drift.Result{result}
}
