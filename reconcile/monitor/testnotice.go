package monitor

import (
	"context"
	"slices"
	"time"

	"holdfast/internal/report/notify"
	"holdfast/internal/spec"
	"holdfast/internal/state"
)

func (m *Monitor) testNotices(receiver *spec.Receiver, by string) []notify.Notice {
	return notify.Fold(nil, notify.Test, notify.Item{
		Subject: "Receiver/" + receiver.Name,
		Detail:  by + " has sent this with holdfast doctor --notify. Nothing needs doing.",
		Since:   m.Now().UTC(),
		Command: "holdfast doctor",
	})
}

// SendTest sends a receiver a test from this process.
func (m *Monitor) SendTest(ctx context.Context, receiver *spec.Receiver, by string) error {
	return m.Post(ctx, receiver, *newMessage(m.testNotices(receiver, by)...))
}

// QueueTest has the handlers send a receiver a test, without waiting out its back-off.
func (m *Monitor) QueueTest(ctx context.Context, receiver *spec.Receiver, by string) error {
	outbox, err := m.updateOutbox(ctx, receiver, func(outbox *state.Outbox) bool {
		if !HoldsTest(outbox) {
			outbox.Waiting = append(m.testNotices(receiver, by), outbox.Waiting...)
		}
		outbox.NotBefore = time.Time{}
		outbox.Failure = ""
		return true
	})
	if err != nil {
		return err
	}
	return m.Queue(ctx, deliveryEnvelope(receiver.Name, outbox, m.Now()))
}

// HoldsTest reports whether a test has yet to reach its receiver.
func HoldsTest(outbox *state.Outbox) bool {
	return slices.ContainsFunc(outbox.Unsent(), func(notice notify.Notice) bool { return notice.Event == notify.Test })
}
