package funchost

import (
	"errors"
	"time"

	"holdfast/internal/emulator/servicebus"
)

// renewalCheck is the longest pause, in real time, between looks at a lock. The
// queue's clock may be a virtual one that runs much faster.
const renewalCheck = 100 * time.Millisecond

// pump feeds one instance's function from the queue.
func (h *Host) pump(f *function, in *instance) {
	slots := make(chan struct{}, h.config.Extensions.ServiceBus.Concurrency)
	for {
		select {
		case slots <- struct{}{}:
		case <-h.ctx.Done():
			return
		}
		d, err := h.nextDelivery(in)
		if err != nil {
			return
		}
		go func() {
			inv := h.deliver(f, in, d)
			<-slots
			h.finish(inv)
		}()
	}
}

// nextDelivery takes a message and begins its invocation in one step, and only
// while the instance is up: a restart then costs no message a delivery.
func (h *Host) nextDelivery(in *instance) (d servicebus.Delivery, err error) {
	for taken := false; !taken && err == nil; {
		if err = h.opts.Queue.Wait(h.ctx); err != nil {
			break
		}
		err = h.await(h.ctx, func() (bool, error) {
			if h.paused || h.staysAtZero() || !in.process.usable() {
				return false, in.down
			}
			h.atZero = false
			if d, taken = h.opts.Queue.TryReceive(); taken {
				h.begin()
			}
			return true, nil
		})
	}
	return d, err
}

// deliver invokes the function for a message, and settles it.
func (h *Host) deliver(f *function, in *instance, d servicebus.Delivery) Invocation {
	done := make(chan struct{})
	defer close(done)
	h.running.Go(func() { h.keepLock(d, done) })

	call, err := EncodeMessage(f.name, f.trigger.Name, d, h.now())
	inv := Invocation{Function: f.name, Instance: in.number, Err: err}
	if err == nil {
		inv, _ = h.invoke(in, call)
	}
	inv.MessageID = d.ID
	inv.Body = d.Body
	inv.DeliveryCount = d.DeliveryCount
	if inv.Err == nil {
		inv.Err = h.opts.Queue.Complete(d.LockToken)
	} else if err := h.opts.Queue.Abandon(d.LockToken); err != nil {
		inv.Err = errors.Join(inv.Err, err)
	}
	return inv
}

// keepLock renews a lock until done, or until maxAutoLockRenewalDuration has
// passed on the queue's clock.
func (h *Host) keepLock(d servicebus.Delivery, done <-chan struct{}) {
	queue, until := h.opts.Queue, d.LockedUntil
	duration := queue.LockDuration()
	giveUp := until.Add(time.Duration(h.config.Extensions.ServiceBus.MaxRenewal) - duration)
	ticker := time.NewTicker(max(min(duration/4, renewalCheck), time.Millisecond))
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return
		case <-ticker.C:
		}
		now := queue.Now()
		if !now.Before(giveUp) {
			return
		}
		if until.Sub(now) <= duration/2 {
			var err error
			if until, err = queue.RenewLock(d.LockToken); err != nil {
				return // Settling will report the loss.
			}
		}
	}
}
