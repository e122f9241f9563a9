// Package sweep finds the targets that need a pass: for a sweep, a re-sync, a plan and an apply.
// It lists resources from each kind.Source, evaluates them, queues or makes the passes,
// and counts who needs each revision.
package sweep

import (
	"context"
	"errors"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"holdfast/internal/azure"
	"holdfast/internal/document"
	"holdfast/internal/drift"
	"holdfast/internal/evidence"
	"holdfast/internal/fleet"
	"holdfast/internal/message"
	"holdfast/internal/state"
	"holdfast/reconcile"
	"holdfast/reconcile/kind"
)

// Engine is the loop together with all that leads to it. It is safe for concurrent use.
type Engine struct {
	*reconcile.Engine
	sources sources
	// room counts the resources of the sweeps that are under way.
	room *semaphore.Weighted
	// evaluating has an entry for each of them that is being evaluated.
	evaluating chan struct{}
}

// New returns an engine.
func New(options reconcile.Options) *Engine {
	loop := reconcile.New(options)
	return &Engine{
		Engine:     loop,
		sources:    sourcesOf(loop.Kinds),
		room:       semaphore.NewWeighted(resourcesAtOnce),
		evaluating: make(chan struct{}, evaluationsAtOnce),
	}
}

// run is one sweep, re-sync, plan or apply.
type run struct {
	*Engine
	*kind.Env
}

// requeueLimit is how often a fault may put one message off, about an hour and a half in all.
const requeueLimit = 12

// Handle does what a queue message asks. It returns nil once the work is done
// or its continuation is queued; after an error the message must be delivered again.
func (e *Engine) Handle(ctx context.Context, log *zap.Logger, m message.Message) ([]drift.Result, error) {
	results, err := e.dispatch(e.Metered(ctx), log, m)
	if err == nil || !mayPass(err) || m.Attempt >= requeueLimit {
		return results, err
	}
	// The host redelivers at once, so a fault that may pass is better waited out on the queue.
	if sendErr := e.RequeueAfterFault(ctx, m, 0); sendErr != nil {
		return results, errors.Join(err, sendErr)
	}
	log.Warn("put off", cause(err), zap.Int("attempt", m.Attempt+1))
	return results, nil
}

func (e *Engine) dispatch(ctx context.Context, log *zap.Logger, m message.Message) ([]drift.Result, error) {
	switch m.Type {
	case message.Sweep:
		if m.Event != nil {
			return nil, e.startRotation(ctx, log, m)
		}
		if m.Summarize != "" {
			if err := e.summarize(ctx, evidence.Day(m.Summarize)); err != nil {
				log.Warn("no evidence", cause(err))
			}
			return nil, nil
		}
		return e.sweepAndReview(ctx, log, m)
	case message.Notify:
		return nil, e.notify(ctx, log, m)
	case message.Resync:
		return e.resync(ctx, log, m)
	}
	return e.Deliver(ctx, log, m)
}

func mayPass(err error) bool {
	_, badDeclarations := errors.AsType[*document.Error](err)
	_, queueDown := errors.AsType[*reconcile.QueueError](err)
	return !badDeclarations && !queueDown && !errors.Is(err, state.ErrUnreadable)
}

func cause(err error) zap.Field { return zap.String("cause", azure.OneLine(err.Error())) }

func failure(id fleet.ID, code drift.Code, reason string) drift.Result {
	return failureWith(id, drift.Condition{Code: code, Message: reason})
}

func failureWith(id fleet.ID, why drift.Condition) drift.Result {
	why.Status = drift.Failed
	why.Message = azure.OneLine(why.Message)
	return drift.NewResult(id, why)
}

// failureOf is the result of an error, whose text follows a lead-in that may be empty.
func failureOf(id fleet.ID, leadIn string, err error) drift.Result {
	return failureWith(id, drift.Condition{
		Code:       reconcile.CodeOf(err),
		Message:    leadIn + err.Error(),
		Permission: azure.AsError(err).Permission,
	})
}
