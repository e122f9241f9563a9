package monitor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"holdfast/internal/azure"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/message"
	"holdfast/internal/report/notify"
	"holdfast/internal/report/notify/post"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile"
	"holdfast/reconcile/pace"
)

// claimFor keeps other handlers from a message that is being sent. If its handler dies, it is sent again after that.
const claimFor = 4 * post.Timeout

// deliver makes one try with one message, and queues the next try or message. A receiver's fault is no error.
func (m *Monitor) deliver(ctx context.Context, log *zap.Logger, receiver *spec.Receiver, now time.Time) error {
	if receiver == nil {
		return nil // it is no longer declared
	}
	var claimed *notify.Message
	outbox, err := m.updateOutbox(ctx, receiver, func(outbox *state.Outbox) bool {
		claimed = m.claim(outbox, now)
		return claimed != nil
	})
	if err != nil {
		return err
	}
	if claimed != nil {
		failure := m.Post(ctx, receiver, *claimed)
		logTry(log, receiver, claimed, failure)
		now = pace.Later(now, m.Now().UTC())
		outbox, err = m.updateOutbox(ctx, receiver, func(outbox *state.Outbox) bool {
			return m.noteTry(outbox, claimed, failure, now)
		})
	}
	if err != nil || len(outbox.Unsent()) == 0 {
		return err
	}
	return m.Queue(ctx, deliveryEnvelope(receiver.Name, outbox, now))
}

func (m *Monitor) updateOutbox(
	ctx context.Context,
	receiver *spec.Receiver,
	change func(*state.Outbox) bool,
) (*state.Outbox, error) {
	told, err := state.Update(ctx, m.Records, m.Records.Notifications, func(told *state.Notifications) bool {
		return change(told.Outbox(receiver.Name))
	})
	return told.Outbox(receiver.Name), err
}

// claim returns the message to send now, or nil.
func (m *Monitor) claim(outbox *state.Outbox, now time.Time) *notify.Message {
	if len(outbox.Unsent()) == 0 || now.Before(outbox.NotBefore) {
		return nil
	}
	if now.Sub(outbox.NotBefore) > m.longestSpacing() {
		outbox.Streak = 0
	}
	if outbox.Sending == nil {
		taken := min(len(outbox.Waiting), notify.MostInMessage)
		outbox.Sending = newMessage(outbox.Waiting[:taken]...)
		outbox.Waiting = outbox.Waiting[taken:]
	}
	outbox.NotBefore = now.Add(claimFor)
	return outbox.Sending
}

func newMessage(notices ...notify.Notice) *notify.Message {
	return &notify.Message{Version: 1, ID: "msg_" + rand.Text(), Notices: slices.Clone(notices)}
}

func (m *Monitor) longestSpacing() time.Duration { return 30 * m.Poll }

// noteTry spaces messages out more the longer they keep coming, so that a storm which lasts is folded too.
func (m *Monitor) noteTry(outbox *state.Outbox, tried *notify.Message, failure error, now time.Time) (changed bool) {
	if outbox.Sending == nil || outbox.Sending.ID != tried.ID {
		return false // another handler has sent it meanwhile
	}
	if failure == nil {
		outbox.Sending = nil
		outbox.Attempts = 0
		outbox.Failure = ""
		outbox.Streak++
		outbox.NotBefore = now.Add(pace.BackOff(3*m.Poll, m.longestSpacing(), outbox.Streak))
		return true
	}
	outbox.Attempts++
	outbox.Failure = azure.OneLine(failure.Error())
	wait := pace.BackOff(m.Poll, pace.LongestBackoff, outbox.Attempts)
	if refusal, is := errors.AsType[*post.Refusal](failure); is {
		wait = max(wait, refusal.RetryAfter)
	}
	outbox.NotBefore = now.Add(wait)
	return true
}

func logTry(log *zap.Logger, receiver *spec.Receiver, tried *notify.Message, failure error) {
	log = log.With(zap.String("receiver", receiver.Name), zap.String("id", tried.ID))
	if failure != nil {
		log.Warn("not notified", zap.String("cause", azure.OneLine(failure.Error())))
		return
	}
	log.Info("notified", zap.Int("notices", len(tried.Notices)))
}

// deliveryEnvelope asks for a receiver's next try. The queue folds the requests for one time into one.
func deliveryEnvelope(receiver string, outbox *state.Outbox, now time.Time) azure.Envelope {
	request := message.Message{Type: message.Notify, Receiver: receiver}
	if !outbox.NotBefore.After(now) {
		return reconcile.Envelope("notify-"+rand.Text(), time.Time{}, request)
	}
	due := outbox.NotBefore.Truncate(time.Millisecond).Add(time.Millisecond)
	return reconcile.Envelope(fmt.Sprintf("notify-%s-%d", jsonvalue.Digest(receiver), due.UnixMilli()), due, request)
}
