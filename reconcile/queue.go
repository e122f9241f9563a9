package reconcile

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/message"
	"holdfast/internal/state"
	"holdfast/reconcile/pace"
)

// QueueError is a message that could not be sent.
type QueueError struct{ error }

func (e *QueueError) Unwrap() error { return e.error }

// queueTime is the time by the queue's clock, as far as a message shows that
// this handler's is slow. What is scheduled before it would come straight back.
func (e *Engine) queueTime(m message.Message) time.Time {
	now := e.Now()
	shown := m.Due
	if m.Event != nil {
		shown = pace.Later(shown, m.Event.At)
	}
	if shown.Sub(now) > e.Options.Lease/2 {
		return now // clocks are closer than that, so the message is wrong
	}
	return pace.Later(now, shown)
}

// asCheck turns a follow-up into a check, which no later follow-up makes void.
// It keeps the token, so that the record stops waiting for the follow-up.
func asCheck(m message.Message) message.Message {
	if m.Type == message.FollowUp {
		m.Type = message.Check
		m.Sequence = 0
	}
	return m
}

// retry has the target looked at again after the pass that holds it. All who
// find it taken within one slot of time send the same id, and the queue keeps
// one of them. The message is due half a slot late, so that no sender with a
// slow clock can add to a slot whose message has already been handled.
func (e *Engine) retry(ctx context.Context, id fleet.ID, m message.Message) error {
	slot := e.queueTime(m).Truncate(e.Options.Poll)
	return e.requeue(ctx, id, asCheck(m), slot.Add(e.Options.Poll*3/2))
}

// requeue sends a message again. The queue folds the checks for one target and time into one.
func (e *Engine) requeue(ctx context.Context, id fleet.ID, m message.Message, due time.Time) error {
	if m.Type == message.Resync {
		// It does not show how slow this clock is, and one that came straight back could multiply.
		due = pace.Later(due, e.Now().Add(e.Options.Lease/2+e.Options.Poll/2))
	}
	due = roundUp(due)
	if !due.After(m.Due) {
		due = roundUp(e.queueTime(m).Add(e.Options.Poll)) // or the queue would take it for a duplicate of itself
	}
	messageID := fmt.Sprintf("retry-%s-%.8s-%d", state.MemberKey(id), distinction(m), due.UnixMilli())
	if e.requeued.has(messageID) {
		return nil
	}
	err := e.Queue(ctx, Envelope(messageID, due, m))
	if err == nil {
		e.requeued.add(messageID)
	}
	return err
}

// sentIDs remembers some of the messages that this process has sent. So it does not pay to send one
// that the queue would drop, and a queue without duplicate detection does not multiply them at each redelivery.
type sentIDs struct {
	mu  sync.Mutex
	all map[string]bool
}

func (s *sentIDs) has(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.all[id]
}

func (s *sentIDs) add(id string) {
	const most = 2000
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all == nil || len(s.all) >= most {
		s.all = map[string]bool{}
	}
	s.all[id] = true
}

// distinction stands for what a message knows and a read cannot recover, which must not be folded away.
func distinction(m message.Message) string {
	if m.Type == message.Resync {
		return rand.Text() // it cannot say when it was due, so a slow clock might give it the same id again
	}
	distinct := message.Message{Type: m.Type, Token: m.Token, Instances: m.Instances}
	if event := m.Event; event != nil && event.Wrote+event.Removed != "" {
		distinct.Event = &message.Event{
			Wrote:   drift.Key(event.Wrote),
			Removed: drift.Key(event.Removed),
			Writer:  event.Writer,
		}
	} else if event != nil && (event.AboutMachines() || event.Deleted) {
		distinct.Event = &message.Event{Subject: event.Subject, Deleted: event.Deleted, Reimaged: event.Reimaged}
	}
	return jsonvalue.Digest(distinct)
}

// RequeueAfterFault queues a message again, for later with each attempt.
func (e *Engine) RequeueAfterFault(ctx context.Context, m message.Message, atLeast time.Duration) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	now := e.queueTime(m)
	m = asCheck(m)
	m.Attempt++
	m.Due = time.Time{}
	id := fmt.Sprintf("later-%s-%d", jsonvalue.Digest(m), now.Truncate(e.Options.Poll).UnixMilli())
	wait := max(pace.BackOff(e.Options.Poll, pace.LongestBackoff, m.Attempt), atLeast)
	return e.Queue(ctx, Envelope(id, now.Add(wait), m))
}

// Queue sends messages.
func (e *Engine) Queue(ctx context.Context, envelopes ...azure.Envelope) error {
	if len(envelopes) == 0 {
		return nil
	}
	if err := e.Options.Send(ctx, envelopes...); err != nil {
		return &QueueError{err}
	}
	return nil
}

// Envelope makes a message ready for the queue, which keeps it until it is due and drops a second one with its id.
func Envelope(id string, due time.Time, m message.Message) azure.Envelope {
	if m.Type != message.Resync {
		m.Due = due
	}
	return azure.Envelope{ID: id, Due: due, Body: jsonvalue.Encode(m)}
}

// roundUp gives a time that the queue, which keeps milliseconds, will not deliver ahead of.
func roundUp(due time.Time) time.Time {
	return due.Add(time.Millisecond - 1).Truncate(time.Millisecond)
}
