package batch

import (
	"time"

	"holdfast/reconcile/pace"
)

// waitCause is what a machine is waited for. Its value is stored, in the keys of a rollout's Waiting.
type waitCause string

const (
	forOperation  waitCause = "busy"
	forExtensions waitCause = "settle"
	forHealth     waitCause = "health"
	forAzure      waitCause = "azure"
)

func (c waitCause) key(instance string) string { return instance + " " + string(c) }

func (c waitCause) limit() time.Duration {
	if c == forHealth {
		return pace.HealthLimit
	}
	return pace.RunLimit
}

// waitingSince returns when a wait began, which for a new one is now.
func (p *planner) waitingSince(m *machine, cause waitCause) time.Time {
	if since, known := p.waited[cause.key(m.ID)]; known {
		return since
	}
	return p.Now
}

// overdue reports whether a machine has been waited for too long.
func (p *planner) overdue(m *machine, cause waitCause) bool {
	return p.Now.Sub(p.waitingSince(m, cause)) >= cause.limit()
}

// wait records that a machine is waited for, and asks for another look unless it is overdue.
func (p *planner) wait(m *machine, cause waitCause) {
	if p.rollout.Waiting == nil {
		p.rollout.Waiting = map[string]time.Time{}
	}
	p.rollout.Waiting[cause.key(m.ID)] = p.waitingSince(m, cause)
	if !p.overdue(m, cause) {
		p.out.Waiting = true
	}
}
