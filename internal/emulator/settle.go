package emulator

import (
	"context"
	"fmt"
	"time"
)

// Settle waits, on the real clock, until nothing more is about to happen: no
// operation is running, and no message is active, being handled, or due within
// the horizon. Messages that are scheduled for later do not count.
func (a *Azure) Settle(ctx context.Context, horizon time.Duration) error {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for !a.settled(horizon) {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return fmt.Errorf("the local Azure has not come to rest (messages: %+v): %w",
				a.Queue.Counts(), context.Cause(ctx))
		}
	}
	return nil
}

// settled looks at the stages in the order that work passes through them, and
// then checks that none has gone back to the start meanwhile.
func (a *Azure) settled(horizon time.Duration) bool {
	accepted := a.Queue.Accepted()
	if due, ok := a.Queue.NextDue(); ok && due.Sub(a.Queue.Now()) < horizon {
		return false
	}
	counts := a.Queue.Counts()
	return counts.Active+counts.Locked == 0 && a.ARM.Idle() && a.events.empty() && a.Queue.Accepted() == accepted
}
