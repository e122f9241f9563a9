package servicebus

import (
	"fmt"
	"time"
)

// Tick catches up with the clock: it activates scheduled messages and expires
// locks and messages. Every other call does so too, and on the real clock the
// queue wakes itself; only a virtual clock that has moved needs Tick.
func (q *Queue) Tick() {
	q.enter()
	q.leave()
}

// NextDue returns the earliest time at which a scheduled message becomes
// active, a lock ends or a message expires, and false if there is none.
func (q *Queue) NextDue() (time.Time, bool) {
	q.enter()
	defer q.leave()
	if e := q.timers.first(); e != nil {
		return e.due, true
	}
	return time.Time{}, false
}

// enter takes the queue's mutex and applies all that has fallen due.
func (q *Queue) enter() time.Time {
	q.mu.Lock()
	now := q.opts.Now().UTC()
	for e := q.timers.first(); e != nil && !e.due.After(now); e = q.timers.first() {
		q.fallDue(e)
	}
	return now
}

// leave sets the alarm and gives up the mutex. Under a virtual clock the alarm
// finds nothing due, which is harmless.
func (q *Queue) leave() {
	defer q.mu.Unlock()
	next := q.timers.first()
	if next == nil || q.closed {
		if q.alarm != nil {
			q.alarm.Stop()
		}
		return
	}
	wait := max(next.due.Sub(q.opts.Now()), time.Millisecond)
	if q.alarm == nil {
		q.alarm = time.AfterFunc(wait, q.Tick)
	} else {
		q.alarm.Reset(wait)
	}
}

func (q *Queue) fallDue(e *entry) {
	switch e.state {
	case stateScheduled:
		q.discard(e)
		q.enqueue(e, e.ScheduledAt.UTC())
	case stateLocked:
		q.failDelivery(e)
	case stateActive:
		if q.opts.DeadLetterExpired {
			q.bury(e, ReasonExpired, "The message expired before it was completed.")
		} else {
			q.discard(e)
		}
	}
}

// file gives an entry the next sequence number and a place in the queue.
func (q *Queue) file(e *entry, at time.Time) {
	q.sequence++
	e.Sequence, e.EnqueuedAt, e.shelf = q.sequence, at, &q.main
	q.main.all.insert(e.key(), e)
}

func (q *Queue) enqueue(e *entry, at time.Time) {
	q.file(e, at)
	if e.TTL > 0 {
		e.ExpiresAt = at.Add(e.TTL)
	}
	q.activate(e)
}

func (q *Queue) activate(e *entry) {
	due := e.ExpiresAt
	if e.shelf == &q.dead {
		due = time.Time{}
	}
	q.setState(e, stateActive, due)
	q.announce()
}

// setState enters a new or just cleared entry in the indexes of a state.
func (q *Queue) setState(e *entry, s state, due time.Time) {
	e.state, e.due = s, due
	if !due.IsZero() {
		q.timers.insert(key{due, e.Sequence}, e)
	}
	switch s {
	case stateActive:
		e.shelf.ready.insert(e.key(), e)
	case stateScheduled:
		q.scheduled++
	case stateLocked:
		q.locks[e.token] = e
	}
}

// clearState undoes setState.
func (q *Queue) clearState(e *entry) {
	q.timers.remove(key{e.due, e.Sequence})
	switch e.state {
	case stateActive:
		e.shelf.ready.remove(e.key())
	case stateScheduled:
		q.scheduled--
	case stateLocked:
		delete(q.locks, e.token)
	}
}

func (q *Queue) discard(e *entry) {
	q.clearState(e)
	e.shelf.all.remove(e.key())
}

// failDelivery ends a lock that was abandoned or has run out.
func (q *Queue) failDelivery(e *entry) {
	if e.shelf == &q.main && e.DeliveryCount >= q.opts.MaxDeliveries {
		q.bury(e, ReasonMaxDeliveries, fmt.Sprintf("The message was not completed in %d deliveries.", e.DeliveryCount))
		return
	}
	q.clearState(e)
	q.activate(e)
}

func (q *Queue) bury(e *entry, reason, description string) {
	q.discard(e)
	e.shelf = &q.dead
	e.DeadLetterReason = reason
	e.DeadLetterDescription = description
	q.dead.all.insert(e.key(), e)
	q.activate(e)
}

// announce wakes whoever waits for a message.
func (q *Queue) announce() {
	if q.arrival != nil {
		close(q.arrival)
		q.arrival = nil
	}
}

// nextArrival returns a channel that the next announce closes.
func (q *Queue) nextArrival() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.arrival == nil {
		q.arrival = make(chan struct{})
	}
	return q.arrival
}
