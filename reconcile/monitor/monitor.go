// Package monitor tells people of trouble and of rollouts: in the log lines that alerts
// go by, and in messages to the declared receivers.
//
// A review compares how things stand with what has been told, so one that is lost or repeated
// does no harm. It reads only the targets on the list of troubles, and calls no receiver:
// each has queue messages of its own, so that one which is down keeps nothing else waiting.
package monitor

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"holdfast/internal/azure"
	"holdfast/internal/message"
	"holdfast/internal/report/notify"
	"holdfast/internal/spec"
	"holdfast/internal/state"
)

// Monitor keeps nothing between calls, and is safe for concurrent use.
type Monitor struct {
	Records      *state.Records
	Declarations func(ctx context.Context, fresh bool) (*spec.Declarations, error)
	// Queue sends queue messages, and Post makes one try to reach a receiver.
	Queue func(ctx context.Context, envelopes ...azure.Envelope) error
	Post  func(ctx context.Context, receiver *spec.Receiver, m notify.Message) error

	AuditOnly bool
	// Poll is the unit of all waits.
	Poll time.Duration
	Now  func() time.Time
}

// Handle does what a message of the type Notify asks: a delivery to the receiver that it names, or else a review.
func (m *Monitor) Handle(ctx context.Context, log *zap.Logger, request message.Message) error {
	declarations, err := m.Declarations(ctx, true)
	if err != nil {
		return err
	}
	now := m.Now().UTC()
	if request.Due.After(now) && request.Due.Sub(now) < time.Minute {
		now = request.Due // this clock is slower than the queue's
	}
	if request.Receiver != "" {
		return m.deliver(ctx, log, declarations.Receiver(request.Receiver), now)
	}
	if len(declarations.Receivers) == 0 {
		return nil
	}
	r := &review{Monitor: m, declarations: declarations, now: now}
	return r.run(ctx)
}

// AfterSweep reviews, logs what the alerts go by, and records that the fleet has been swept.
func (m *Monitor) AfterSweep(ctx context.Context, log *zap.Logger) error {
	declarations, err := m.Declarations(ctx, false)
	if err != nil {
		return err
	}
	r := &review{Monitor: m, declarations: declarations, now: m.Now().UTC()}
	failure := r.run(ctx)
	r.logAlerts(log)
	_, err = state.Update(ctx, m.Records, m.Records.LastSweep, func(last *state.LastSweep) bool {
		last.At = r.now
		return true
	})
	return errors.Join(failure, err)
}
