package planner

import (
	"slices"
	"strings"

	"holdfast/internal/drift"
	"holdfast/internal/evidence"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/rollout/batch"
)

// check says when the machines are to be read, and keeps what was found.
type check struct {
	*draft
	single     *single
	conflicts  *conflicts
	withdrawal *withdrawal
	gates      *gates
	saver      *saver
}

// oweIfOutdated asks for a check of the machines if the last one says nothing about how things stand now.
func (p *check) oweIfOutdated() {
	check := &p.Record.Check
	pauseEnded := check.Pauses != "" && check.Pauses != p.pauseNames()
	check.Owed = check.Owed || pauseEnded || p.membersUnknown()
}

// isDue reports whether the machines should be read, though nobody has asked.
func (p *check) isDue() bool {
	last := &p.Record.Check
	interrupted := p.Record.Rollout != nil && p.Record.Rollout.Failure == ""
	expired := !p.Now.Before(last.Due)
	changed := last.Running != p.single.runningState() && !p.single.awaitsFirstCheck()
	return last.Owed || interrupted || expired || changed || !last.Status.AsDeclared() && last.Basis != p.basis()
}

func (p *check) repeatLast() {
	last := &p.Record.Check
	switch {
	case p.membersUnknown():
		p.add(drift.Condition{
			Status: drift.Held,
			Code:   MembersUnchecked,
			Message: "this Flexible scale set has no model, and its members have not been checked against what is declared now; " +
				"holdfast resync, or plan without --models-only, checks them",
		})
		p.gates.need(p.setNames()...) // for all that is known
	case !last.Status.AsDeclared():
		p.add(last.Summary().Repeat())
		for _, name := range last.Needs {
			if p.revisions[name] != nil {
				p.gates.need(name)
			}
		}
	}
}

// save records what was found, and ends the delivery when nothing is left of it.
func (p *check) save(out batch.Outcome, found drift.Conditions) {
	record := p.Record
	lacking, without := p.lacking()
	check := state.Check{
		Checked: p.Now,
		Due:     p.Now.Add(state.CheckEvery),
		Total:   len(p.instances),
		Working: p.working(out),
		Basis:   p.basis(),
		Running: p.single.runningState(),
		Behind:  out.Behind,
		Lacking: lacking,
		Without: without,
		Failing: p.failing(),
		Needs:   p.gates.machinesNeed,
		Owed:    slices.ContainsFunc(found, func(c drift.Condition) bool { return !c.RetryAt.IsZero() }),
	}
	check.SetSummary(found.Summarize())
	if !check.Status.AsDeclared() {
		check.Due = p.Now.Add(state.RecheckEvery)
	}
	if found.Find(drift.Paused) != nil || found.Find(drift.PausedByTag) != nil {
		check.Pauses = p.pauseNames()
	}
	record.Check = check
	record.Rollout = out.Rollout
	record.Retrying = false
	defer p.saver.saveVerified(out)
	p.saver.saveMembers()
	p.forgetMemberSetbacks(out)
	if out.Rollout.Failure != "" || out.Waiting || len(out.Writes) > 0 {
		return
	}

	if len(out.Rollout.Waiting) == 0 {
		record.Rollout = nil // otherwise it keeps the time since when a machine is stuck
	}
	p.conflicts.noteMachinesCorrected(out)
	for _, extension := range p.desired.Extensions {
		if p.isCanary(extension) && p.canaryHasEnded(extension, out) {
			record.Item(extension.Key()).Canary = ""
		}
	}
	p.forgetLowered()
	p.withdrawal.forgetRemoved()
}

// forgetLowered lets Azure raise a version again, once Holdfast has taken its own raise back everywhere.
func (p *check) forgetLowered() {
	for _, extension := range p.desired.Extensions {
		item := p.Record.Items[extension.Key()]
		_, met := p.current.Met[extension]
		done := (met || !p.set.HasProfile) && !p.isCanary(extension) && !p.machinesLack(extension)
		if done && !extension.Audit && item != nil && extensions.Exceeds(item.Raised, extension.Version) {
			item.Raised = ""
		}
	}
}

// canaryHasEnded reports whether new content has worked on the machines, or has none to be tried on.
func (p *check) canaryHasEnded(extension *drift.DesiredExtension, out batch.Outcome) bool {
	if _, met := p.current.Met[extension]; !met && p.set.HasProfile {
		return false
	}
	tried := out.Working > 0 && !slices.Contains(out.Untried, extension.Key())
	// A member takes each extension apart, so another's refusal says nothing against this one.
	failed := p.Record.Check.Status == drift.Failed && (!p.set.Flexible || len(out.Failed) > 0 || !tried)
	undelivered := slices.ContainsFunc(slices.Concat(out.Changes, out.Withheld), func(c drift.Change) bool {
		return c.Desired == extension
	})
	return !failed && (tried || !undelivered || p.desired.Instances == spec.InstancesNone)
}

// working counts the machines that are verified, and lack nothing that is declared, whether it is enforced or not.
func (p *check) working(out batch.Outcome) (count int) {
	expected := p.expected()
	asDeclared := map[string]bool{}
	for _, id := range out.AsDeclared {
		asDeclared[id] = true
	}
	for i := range p.instances {
		instance := &p.instances[i]
		lacks := slices.ContainsFunc(expected, func(entry evidence.Declared) bool {
			return entry.Exception == nil && fleet.FindType(instance.Extensions, entry.ExtensionType()) == nil
		})
		if asDeclared[instance.ID] && !lacks {
			count++
		}
	}
	return count
}

// lacking lists the expected types of extension that some running machine is without, and counts those machines.
func (p *check) lacking() (keys []string, counts map[string]int) {
	counts = map[string]int{}
	for _, entry := range p.expected() {
		key := typeKey(entry.ExtensionType())
		for _, m := range p.instances {
			inService := m.Power == fleet.Running && !m.State.Is(fleet.Creating) && !m.State.Is(fleet.Deleting)
			if inService && fleet.FindType(m.Extensions, entry.ExtensionType()) == nil {
				counts[key]++
			}
		}
		if counts[key] > 0 {
			keys = append(keys, key)
		}
	}
	return keys, counts
}

// failing counts, for each expected type of extension, the running machines on which it has failed.
func (p *check) failing() map[string]int {
	counts := map[string]int{}
	for _, entry := range p.expected() {
		for _, m := range p.instances {
			live := fleet.FindType(m.Extensions, entry.ExtensionType())
			if live == nil || m.Power != fleet.Running || entry.Exception != nil {
				continue
			}
			if live.State.Is(fleet.Failed) || m.Reports[drift.Key(live.Name)].State.Is(fleet.Failed) {
				counts[typeKey(entry.ExtensionType())]++
			}
		}
	}
	return counts
}

// pauseNames names all that pauses the scale set, or one of its declarations.
func (p *check) pauseNames() string {
	var names []string
	if p.tagged() {
		names = append(names, fleet.PauseTag)
	}
	for _, pause := range p.Fleet.Pauses {
		if pause.Active(p.Now) && pause.Covers(p.Record.Target, p.setNames()) {
			names = append(names, pause.Target.String())
		}
	}
	return strings.Join(names, " ")
}

// forgetMemberSetbacks drops the refusals of changes that no member needs any more.
func (p *check) forgetMemberSetbacks(out batch.Outcome) {
	needed := slices.Concat(out.Changes, out.Withheld)
	for key, item := range p.Record.Items {
		if !slices.ContainsFunc(needed, func(c drift.Change) bool { return c.Key() == key }) {
			item.MemberSetback = nil
		}
	}
}
