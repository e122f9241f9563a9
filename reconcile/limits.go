package reconcile

import (
	"context"
	"sync"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/fleet"
	"holdfast/internal/message"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/pace"
)

const (
	// eventBurst is how many reads of one target its events may cause at once; one more is allowed
	// with each poll interval. Azure allows all callers 36, and 12 more a minute.
	eventBurst = 12
	// mostLastReads bounds what a process remembers of its reads.
	mostLastReads = 20_000
)

// RateLimitError reports that a pass has to wait its turn, and has done nothing.
type RateLimitError struct{ Until time.Time }

func (*RateLimitError) Error() string { return "waiting, so as to stay within Azure's limits on calls" }

// lastRead is what this process remembers of its reads of one target.
type lastRead struct {
	// began is when the latest read began. Should its pass fail, its own message comes again.
	began time.Time
	// rested is when events may cause a whole burst of reads again.
	rested time.Time
	// turn is when its waiting messages come back. They share it, so that the queue can fold them into one.
	turn time.Time
}

type lastReads struct {
	mu  sync.Mutex
	all map[string]*lastRead
}

func (l *lastReads) update(id fleet.ID, change func(*lastRead)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := id.Key()
	if l.all[key] == nil {
		if l.all == nil || len(l.all) >= mostLastReads {
			l.all = map[string]*lastRead{}
		}
		l.all[key] = &lastRead{}
	}
	change(l.all[key])
}

// Metered has the context's calls noted by the Limiter.
func (e *Engine) Metered(ctx context.Context) context.Context {
	ctx = azure.WithPacer(ctx, e.awaitRead)
	return azure.WatchSpending(ctx, func(spent azure.Spent) { e.Limiter.Note(spent, e.Now()) })
}

// awaitRead spaces a long run of reads, by a second or two at most. It is the one wait in a pass:
// a target can have more machines than the bucket has reads, so a pass that gave up would never finish.
func (e *Engine) awaitRead(ctx context.Context, subscription string) error {
	wait := e.Limiter.ReadWait(subscription, e.Now())
	if wait == 0 {
		return nil
	}
	return e.Options.Sleep(ctx, wait)
}

// skew is how far apart the clocks of handlers, and Azure's, may be.
func (e *Engine) skew() time.Duration { return e.Options.Lease / 2 }

// hasSeen reports whether a read that began at a given time has seen what an event tells of.
func hasSeen(began time.Time, event *message.Event, skew time.Duration) bool {
	return !event.At.IsZero() && began.Sub(event.At) > skew
}

// takeReadTurn returns an error if the pass may not read now. Its event is overtaken,
// and needs no read, if it has told the record nothing and is older than a read that has begun.
func (p *pass) takeReadTurn(impact kind.Impact) (overtaken bool, err error) {
	e := p.engine
	subscription := p.Target.Subscription()
	event := p.trigger.Message.Event
	e.lastReads.update(p.Record.Target, func(last *lastRead) {
		switch {
		case impact.Shown && hasSeen(last.began, event, e.skew()) && !p.Record.Differs(p.stored):
			overtaken = true
		case e.Limiter.Wait(subscription, p.Now) > 0:
			if !last.turn.After(p.Now) {
				last.turn = e.Limiter.Turn(subscription, p.Now)
			}
			err = &RateLimitError{last.turn}
		case impact.Shown && last.rested.Sub(p.Now) >= eventBurst*p.Poll:
			err = ErrTaken
		case impact.Shown:
			last.rested = pace.Later(last.rested, p.Now).Add(p.Poll)
		}
	})
	return overtaken, err
}

// noteRead notes the read that is about to begin.
func (p *pass) noteRead() {
	now := p.engine.Now()
	p.engine.lastReads.update(p.Record.Target, func(last *lastRead) { last.began = now })
}
