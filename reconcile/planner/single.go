package planner

import (
	"cmp"
	"slices"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/state"
	"holdfast/reconcile/rollout/batch"
)

// single has what sets a single machine apart: a write to it takes effect at once, and only while it answers.
type single struct{ *draft }

// report says what is wrong with a single machine itself. One that is
// stopped is in nobody's way while it lacks nothing; one that is cut off may be doing anything.
func (p *single) report() {
	m := p.machine()
	switch {
	case m == nil:
	case m.State.Is(fleet.Deleting):
		p.addObjection(p.busy())
	case m.Agent != "":
		p.add(p.unreachable()...)
	case m.Power == fleet.Stopped:
		p.reportStopped()
	}
}

// reportStopped goes by what Azure has stored, so that stopping a machine clears no failure.
func (p *single) reportStopped() {
	for _, desired := range p.desired.Extensions {
		if live := p.declared.Met[desired]; live != nil && !desired.Shadow && live.State.Is(fleet.Failed) {
			p.add(drift.Condition{
				Status:  drift.Failed,
				Code:    batch.ExtensionFailed,
				Message: live.Name + " failed on the machine, which has been stopped since; start it to see the output",
			})
		}
	}
	if !drift.AnyEnforced(p.declared.Changes) {
		p.notice("the machine is stopped, so its extensions have not been seen to work")
	}
}

// unreachable returns the condition of a single machine that can take no change now, if it cannot.
func (p *single) unreachable() drift.Conditions {
	m := p.machine()
	if m == nil {
		return nil
	}
	found := batch.Unreachable(m)
	switch {
	case found != nil:
	case m.Power == fleet.Running, m.State.Busy():
		return nil
	case m.Power == fleet.Starting:
		found = &batch.Condition{Status: drift.Pending, Code: batch.InstanceBusy, Reason: "starting"}
	default:
		found = &batch.Condition{
			Status: drift.Held,
			Code:   batch.PowerStateUnknown,
			Reason: "reporting no power state, and will catch up once seen running",
		}
	}
	condition := drift.Condition{Status: found.Status, Code: found.Code, Message: "the machine is " + found.Reason}
	if found.Code != batch.InstanceStopped { // a start has an event, and an agent's return has none
		condition.RetryAt = p.Now.Add(p.waitForAgent(found.Code))
	}
	if !p.enforcesAnything() && found.Status == drift.Held {
		condition.Status = drift.Drifted
	}
	return drift.Conditions{condition}
}

// waitForAgent is short at first, since an agent is silent for a while after each start.
func (p *single) waitForAgent(code drift.Code) time.Duration {
	if p.Record.Conditions.Find(code) == nil {
		return p.Poll
	}
	return min(max(p.Now.Sub(p.Record.Since), p.Poll), state.RecheckEvery)
}

// noteUndelivered has a write that never reached the machine's agent made again once that answers.
// Azure stores it as failed, and may leave it so.
func (p *single) noteUndelivered() {
	m, intent := p.machine(), p.Record.Intent
	if m == nil {
		return
	}
	for key, item := range p.Record.Items {
		live := fleet.Find(m.Extensions, cmp.Or(item.LiveName, key))
		item.Undelivered = item.Undelivered && live != nil && !live.State.Is(fleet.Succeeded)
	}
	if intent == nil || p.Ended == nil {
		return
	}
	operation := p.Ended.Operation
	unanswered := m.Agent != "" || operation.Code == "VMAgentStatusCommunicationError"
	for _, step := range intent.Steps {
		p.Record.Item(step.Key).Undelivered = operation.Progress != azure.Succeeded && unanswered
	}
}

// stillRunning waits for an extension that is being written.
// Arc refuses a second write to it, and Azure cancels the first.
func (p *single) stillRunning(change drift.Change) *drift.Condition {
	live := change.Live
	if p.machine() == nil || live == nil || !live.State.Busy() || live.State.Is(fleet.Deleting) {
		return nil
	}
	return p.forcible(p.otherOperation(live.Name + " is " + string(live.State)))
}

// awaitsFirstCheck reports whether a single machine has never been checked,
// and shows no reason not to wait for its turn.
func (p *single) awaitsFirstCheck() bool {
	m := p.machine()
	if m == nil || !p.Record.Check.Checked.IsZero() || !m.Answers() || m.Health == fleet.Unhealthy {
		return false
	}
	return !slices.ContainsFunc(m.Extensions, func(e fleet.Extension) bool {
		return !e.State.Is(fleet.Succeeded) || !m.Reports[drift.Key(e.Name)].State.Is(fleet.Succeeded)
	})
}

// runningState digests how a single machine runs, so that a sweep's read of it can tell when a check is due.
func (p *single) runningState() string {
	m := p.machine()
	if m == nil {
		return ""
	}
	facts := []string{string(m.Power), string(m.Agent), string(m.Health)}
	for i := range m.Extensions {
		e := &m.Extensions[i]
		key := drift.Key(e.Name)
		facts = append(facts, key+" "+string(e.State)+" "+string(m.Reports[key].State))
	}
	slices.Sort(facts)
	return jsonvalue.Digest(facts)
}
