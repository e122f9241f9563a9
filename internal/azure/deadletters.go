package azure

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
)

const (
	letterPage = 100
	// letterWait is how long a dead letter may take to arrive before it counts as locked by somebody else.
	letterWait = 5 * time.Second
	// pageWait is how long the rest of a page may take after its first letter. The SDK's default is
	// 20 ms, after which it gives back the letters that are on their way, and they come again out of order.
	pageWait = 2 * time.Second
)

// Letter is a message in the dead-letter queue.
type Letter struct {
	Sequence            int64
	ID                  string
	Enqueued            time.Time // in the queue proper
	Reason, Description string
	Body                []byte
}

func letterOf(m *azservicebus.ReceivedMessage) Letter {
	return Letter{
		Sequence: orZero(m.SequenceNumber), ID: m.MessageID, Enqueued: orZero(m.EnqueuedTime).UTC(),
		Reason: orZero(m.DeadLetterReason), Description: orZero(m.DeadLetterErrorDescription), Body: m.Body,
	}
}

// DeadLetters returns up to limit dead letters from a sequence number on, and locks none.
func (q *Queue) DeadLetters(ctx context.Context, from int64, limit int) (letters []Letter, err error) {
	err = q.withDeadLetters(ctx, func(receiver *azservicebus.Receiver) error {
		for len(letters) < limit {
			paging, cancel := context.WithTimeout(ctx, sendTimeout)
			page, err := receiver.PeekMessages(paging, min(letterPage, limit-len(letters)),
				&azservicebus.PeekMessagesOptions{FromSequenceNumber: &from})
			cancel()
			if err != nil || len(page) == 0 {
				return q.explain("read the dead letters of", err)
			}
			for _, m := range page {
				letters = append(letters, letterOf(m))
			}
			from = letters[len(letters)-1].Sequence + 1
		}
		return nil
	})
	return letters, err
}

// TakeDeadLetters hands each wanted letter to use, and removes it only once
// use has succeeded. It returns the sequence numbers removed, even with an
// error. Service Bus hands letters out in order, so it has to lock those in
// front for a while; among lists all that there are, as DeadLetters does.
func (q *Queue) TakeDeadLetters(
	ctx context.Context,
	among []Letter,
	wanted []int64,
	use func(Letter) error,
) (removed []int64, err error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	t := taking{
		queue:  q,
		use:    use,
		all:    len(among),
		wanted: map[int64]bool{},
		held:   map[int64]*azservicebus.ReceivedMessage{},
	}
	for _, sequence := range wanted {
		t.wanted[sequence] = true
	}
	last := slices.Max(wanted)
	for _, letter := range among {
		if letter.Sequence <= last {
			t.ahead++
		}
	}
	err = q.withDeadLetters(ctx, func(receiver *azservicebus.Receiver) error {
		t.receiver = receiver
		defer t.release(ctx)
		return t.run(ctx)
	})
	return t.removed, err
}

type taking struct {
	queue    *Queue
	receiver *azservicebus.Receiver
	use      func(Letter) error
	wanted   map[int64]bool
	all      int
	ahead    int // letters up to the last one wanted
	held     map[int64]*azservicebus.ReceivedMessage
	removed  []int64
}

func (t *taking) run(ctx context.Context) error {
	// Letters come round again when their locks run out, so the rounds need a
	// bound. It allows for their coming in another order than that of their numbers.
	for received := 0; len(t.wanted) > 0 && received <= 3*t.all; {
		// Credit beyond what is needed would lock letters that nobody then releases.
		count := min(max(t.ahead-len(t.held)-len(t.removed), 1), letterPage)
		waiting, cancel := context.WithTimeout(ctx, letterWait)
		batch, err := t.receiver.ReceiveMessages(waiting, count,
			&azservicebus.ReceiveMessagesOptions{TimeAfterFirstMessage: pageWait})
		cancel()
		for _, m := range batch {
			t.held[orZero(m.SequenceNumber)] = m
		}
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return t.queue.explain("receive the dead letters of", err)
		} else if len(batch) == 0 {
			break
		}
		for _, m := range batch {
			if err := t.take(ctx, m); err != nil {
				return err
			}
		}
		received += len(batch)
	}
	if len(t.wanted) > 0 {
		return fmt.Errorf("dead letter %d did not arrive: it is gone, or locked by another reader or an interrupted run; "+
			"a lock ends within five minutes", slices.Min(slices.Collect(maps.Keys(t.wanted))))
	}
	return nil
}

func (t *taking) take(ctx context.Context, m *azservicebus.ReceivedMessage) error {
	letter := letterOf(m)
	if err := ctx.Err(); err != nil || !t.wanted[letter.Sequence] {
		return err
	}
	if err := t.use(letter); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	if err := t.receiver.CompleteMessage(ctx, m, nil); err != nil {
		return t.queue.explain(fmt.Sprintf("remove dead letter %d from", letter.Sequence), err)
	}
	delete(t.wanted, letter.Sequence)
	delete(t.held, letter.Sequence)
	t.removed = append(t.removed, letter.Sequence)
	return nil
}

func (t *taking) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
	defer cancel()
	for _, m := range t.held {
		_ = t.receiver.AbandonMessage(ctx, m, nil) // or else its lock runs out
	}
}

func (q *Queue) withDeadLetters(ctx context.Context, f func(*azservicebus.Receiver) error) error {
	if _, err := q.dial(); err != nil {
		return err
	}
	receiver, err := q.client.NewReceiverForQueue(q.session.settings.Queue,
		&azservicebus.ReceiverOptions{SubQueue: azservicebus.SubQueueDeadLetter})
	if err != nil {
		return q.explain("read the dead letters of", err)
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = receiver.Close(ctx) // every settlement has been acknowledged already
	}()
	return f(receiver)
}
