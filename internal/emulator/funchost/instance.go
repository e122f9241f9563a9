package funchost

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// exitRestart is the exit code by which a handler asks for a restart.
	exitRestart = 200
	// crashMemory is the quiet time after which earlier crashes are forgotten.
	crashMemory   = 30 * time.Minute
	relaunchDelay = 250 * time.Millisecond
)

// instance is one machine of the app: a succession of handler processes.
type instance struct {
	number int
	// process is the latest one that answered, and down the reason why there
	// will be no other. The host's mutex guards both.
	process *process
	down    error
	// These belong to the supervisor.
	crashes   int
	lastCrash time.Time
}

// Kill kills the handler of an instance, counted from zero, without warning,
// and returns once it is gone. The host then restarts it, as after any crash.
// An instance that is restarting already is left to do so.
func (h *Host) Kill(instance int) error {
	if instance < 0 || instance >= len(h.instances) {
		return fmt.Errorf("there is no instance %d", instance)
	}
	h.mu.Lock()
	p := h.instances[instance].process
	down := h.instances[instance].down
	h.mu.Unlock()
	if p != nil {
		p.kill()
	}
	return down
}

// PID returns the id of an instance's process, or 0 if it has none.
func (h *Host) PID(instance int) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	if p := h.instances[instance].process; p.usable() {
		return p.cmd.Process.Pid
	}
	return 0
}

// WaitReady blocks until every instance has a handler that answers. It fails
// if one is down for good.
func (h *Host) WaitReady(ctx context.Context) error {
	return h.await(ctx, func() (bool, error) {
		ready := true
		for _, in := range h.instances {
			if in.down != nil {
				return false, in.down
			}
			ready = ready && in.process.usable()
		}
		return ready, nil
	})
}

// allDown returns the reasons if no instance can run again. The caller holds
// the mutex.
func (h *Host) allDown() error {
	var reasons []error
	for _, in := range h.instances {
		if in.down == nil {
			return nil
		}
		reasons = append(reasons, in.down)
	}
	return errors.Join(reasons...)
}

// claim begins an invocation on the next instance that is up, waiting for one.
func (h *Host) claim(ctx context.Context) (in *instance, err error) {
	err = h.await(ctx, func() (bool, error) {
		for range h.instances {
			in = h.instances[h.turn]
			h.turn = (h.turn + 1) % len(h.instances)
			if in.process.usable() {
				h.begin()
				return true, nil
			}
		}
		return false, h.allDown()
	})
	return in, err
}

// processOf returns an instance's handler, waiting out a restart.
func (h *Host) processOf(in *instance) (p *process, err error) {
	err = h.await(h.ctx, func() (bool, error) {
		p = in.process
		return p.usable(), in.down
	})
	return p, err
}

// supervise replaces an instance's handler whenever it ends, by Azure's rules.
func (h *Host) supervise(in *instance, p *process) {
	for {
		<-p.exited
		if h.ctx.Err() != nil {
			return
		}
		h.log(in, SourceHost, "the handler ended: "+p.cmd.ProcessState.String())
		var err error
		switch code := p.cmd.ProcessState.ExitCode(); {
		case p.timedOut.Load() || code == exitRestart:
		case code == 0:
			err = errors.New("its handler exited with code 0")
		default:
			err = in.countCrash(h.opts.CrashLimit)
		}
		if err == nil {
			p, err = h.relaunch(in)
		}
		if err != nil {
			h.retire(in, err)
			return
		}
	}
}

// relaunch treats a handler that fails to come up as one more crash.
func (h *Host) relaunch(in *instance) (*process, error) {
	for {
		p, err := h.launch(h.ctx, in)
		if err == nil || h.ctx.Err() != nil {
			return p, err
		}
		h.log(in, SourceHost, err.Error())
		if err := in.countCrash(h.opts.CrashLimit); err != nil {
			return nil, err
		}
		select {
		case <-h.ctx.Done():
		case <-time.After(relaunchDelay):
		}
	}
}

func (h *Host) retire(in *instance, reason error) {
	if h.ctx.Err() == nil {
		down := fmt.Errorf("instance %d is down for good: %w", in.number, reason)
		h.log(in, SourceHost, down.Error())
		h.update(func() { in.down = down })
	}
}

func (in *instance) countCrash(limit int) error {
	if time.Since(in.lastCrash) >= crashMemory {
		in.crashes = 0
	}
	in.crashes++
	in.lastCrash = time.Now()
	if limit > 0 && in.crashes >= limit {
		return fmt.Errorf("its handler crashed %d times", in.crashes)
	}
	return nil
}
