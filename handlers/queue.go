package handlers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/message"
)

// results is a queue or timer invocation's return value. The host ignores it;
// it is for whoever calls the handler by hand.
type results struct {
	Results []drift.Result `json:"results"`
}

func (s *server) reconcile(ctx context.Context, log *zap.Logger, call invocation) (reply, error) {
	value := lookUp(call.Data, "message")
	if value == nil {
		return reply{}, &unreadable{errors.New(`the invocation has no binding called "message"`)}
	}
	body, err := unwrap(value)
	if err != nil {
		return reply{}, &unreadable{err}
	}
	messages, err := message.Parse(body)
	if err != nil {
		return reply{}, &unreadable{err}
	}
	if len(messages) == 0 {
		log.Debug("not ours")
	}
	all := &results{Results: []drift.Result{}}
	for _, m := range messages {
		if m.Force {
			m.Expires = message.ForceExpiry(m.Expires, cmp.Or(call.enqueued(), time.Now()))
		}
		found, failure := s.handle(ctx, log, call, m)
		all.Results = append(all.Results, found...)
		err = errors.Join(err, failure)
	}
	return reply{ReturnValue: all}, err
}

func (s *server) sweep(ctx context.Context, log *zap.Logger, call invocation) (reply, error) {
	failures, err := s.handle(ctx, log, call, message.Message{Type: message.Sweep})
	if err == nil && len(failures) > 0 {
		// The host does not retry a timer, so this only makes the failure visible.
		err = fmt.Errorf("%d part(s) of the fleet could not be swept; the first: %s", len(failures), failures[0].Reason)
	}
	return reply{ReturnValue: &results{Results: append([]drift.Result{}, failures...)}}, err
}

// handle gives a message a correlation id, which then follows all the work that comes of it.
func (s *server) handle(
	ctx context.Context,
	log *zap.Logger,
	call invocation,
	m message.Message,
) ([]drift.Result, error) {
	m.Correlation = azure.OneLine(cmp.Or(m.Correlation, call.id))
	return s.engine.Handle(ctx, log.With(zap.String("correlation", m.Correlation)), m)
}
