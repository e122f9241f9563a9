package planner

import (
	"maps"
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
	"holdfast/reconcile/lists"
	"holdfast/reconcile/pace"
	"holdfast/reconcile/rollout/batch"
)

// machineSteps plans the instances, and chooses the next write to them.
type machineSteps struct {
	*draft
	successors *successors
	staging    *staging
	single     *single
	conflicts  *conflicts
	gates      *gates
	fallback   *fallback
	saver      *saver
	guards     *guards
	check      *check
}

// stoppedHold is the hold on a delivery to the machines that a failure has stopped.
var stoppedHold = state.AtOnce("rollout")

// checkMachines looks at the instances once the model needs no more work.
// Without a reason to read them, it repeats what the last check found.
func (p *machineSteps) checkMachines() error {
	record := p.Record
	if record.Check.Due.IsZero() {
		// A new fleet's first checks are spread over a day.
		const soonest = 15 * time.Minute
		record.Check.Due = p.Now.Add(soonest + pace.Jitter(p.set.ID, state.CheckEvery-soonest))
	}
	if p.atWork() {
		return nil
	}
	// The read of a single machine has shown how it runs, so its check costs nothing.
	mustRead := record.Check.Owed || record.Rollout != nil || len(record.Places) > 0 || p.set.Single != nil
	if p.ModelsOnly || !mustRead {
		p.check.repeatLast()
		return nil
	}

	before := len(p.Conditions)
	out, err := p.planAllowedMachines()
	if err != nil {
		return err
	}
	deleting, err := p.declaredStillDeleting()
	p.addObjection(deleting)
	if err != nil {
		return err
	}
	p.machines = &out
	p.saver.followSecrets(p.instances)
	p.notice(out.Notices...)
	p.reportMachines(out)
	if len(out.Writes) > 0 && deleting == nil {
		if err := p.chooseMachineStep(out); err != nil {
			return err
		}
	}
	contested := func(c drift.Condition) bool { return c.Status == drift.Contested }
	p.check.save(out, p.Conditions[before:].Without(contested))
	return nil
}

// planAllowedMachines plans the machines with what force releases, and without what waits at a gate.
func (p *machineSteps) planAllowedMachines() (batch.Outcome, error) {
	out, err := p.planMachines(nil)
	if err == nil && out.Staged {
		p.offerRelease(stagedHold)
		if p.Forced(stagedHold) {
			p.staging.acceptOutdated()
			out, err = p.planMachines(nil)
		}
	}
	if err != nil {
		return out, err
	}
	return p.passShutGates(out)
}

// planMachines leaves out the changes with the gated keys, besides those that a pause or a refusal withholds.
func (p *machineSteps) planMachines(gated []string) (batch.Outcome, error) {
	upgrade, err := p.seen.rollingUpgrade(p.Reads)
	if err != nil {
		return batch.Outcome{}, err
	}
	if err := p.readInstances(); err != nil {
		return batch.Outcome{}, err
	}
	if p.set.Flexible {
		installed := make([][]fleet.Extension, len(p.instances))
		for i := range p.instances {
			installed[i] = p.instances[i].Extensions
		}
		if err := p.successors.keepPredecessors(installed...); err != nil {
			return batch.Outcome{}, err
		}
	}
	if err := p.staging.explainOutdated(p.instances, &p.seen.allInstances); err != nil {
		return batch.Outcome{}, err
	}
	record := p.Record
	return batch.Plan(batch.Input{
		Set:         p.set,
		Desired:     p.desired,
		Met:         p.current.Met,
		Memo:        record.Memo,
		Instances:   p.instances,
		Upgrade:     upgrade,
		Rollout:     record.Rollout,
		Canary:      len(record.Places) > 0,
		Force:       p.Forced(stoppedHold) || record.Retrying,
		Now:         p.Now,
		Unexplained: record.Outdated.Unexplained,
		Clean:       p.cleaner(),
		Withheld: func(gap drift.Change, instance string) bool {
			return p.withheld(gap, instance) != nil || slices.Contains(gated, gap.Key())
		},
	}), nil
}

// declaredStillDeleting catches a declared extension that the model still lists while it is being deleted.
func (p *machineSteps) declaredStillDeleting() (*drift.Condition, error) {
	var installed []drift.Change
	for _, live := range p.current.Met {
		if live != nil {
			installed = append(installed, drift.Change{Name: live.Name})
		}
	}
	if len(installed) == 0 {
		return nil, nil
	}
	deleting, err := p.stillDeleting(installed)
	if unreachable := p.single.unreachable(); deleting != nil && len(unreachable) > 0 {
		return &unreachable[0], err // the deletion cannot end before the machine is back, so it is not polled
	}
	return deleting, err
}

func (p *machineSteps) reportMachines(out batch.Outcome) {
	var again time.Time
	if out.Waiting {
		since := out.Rollout.Started
		if out.Rollout.Batch != nil {
			since = out.Rollout.Batch.At
		}
		again = p.NextPass(since)
	}
	for _, condition := range out.Conditions {
		p.add(drift.Condition{
			Status:  condition.Status,
			Code:    condition.Code,
			Message: condition.Reason,
			RetryAt: again,
		})
	}
	p.reportWithheld(out.Withheld)
	if stop := out.Rollout.Stopped(); stop != nil {
		p.gates.fail(p.gates.suspects(stop.FailedExtension), stop.Failure)
		// Force that arrived while a batch was running was not meant for that batch's failure.
		if earlier := p.Record.Rollout; earlier == nil || earlier.Stopped() != nil {
			p.offerRelease(stoppedHold)
		}
	}
	if drift.AnyEnforced(out.Changes) {
		p.Record.BeginRepair(p.Now, p.Writer)
	}
}

func (p *machineSteps) chooseMachineStep(out batch.Outcome) error {
	if pauses := p.pauses(); len(pauses) > 0 {
		p.add(pauses...)
		return nil
	}
	p.conflicts.followMachinesConflict(out)
	if p.conflicts.machinesInConflict(out) {
		return nil
	}

	next := p.machineStep(out)
	open := true
	for _, name := range next.newRevisions {
		p.gates.machinesNeed = lists.AddOnce(p.gates.machinesNeed, name)
		answer, err := p.gates.ask(name)
		if err != nil {
			return err
		}
		p.gates.need(name)
		if !answer.Open {
			p.gates.waitFor(name)
			open = false
		}
	}
	if !open {
		return nil
	}
	if against := p.gates.objectionsTo(next); len(against) > 0 {
		p.add(against...)
		return nil
	}
	if busy := p.busy(); busy != nil {
		p.addObjection(busy)
		return nil
	}
	p.step = next
	return nil
}

func (p *machineSteps) machineStep(out batch.Outcome) *step {
	instances := batch.Instances(out.Batch.Instances)
	next := &step{
		what:         "upgrade " + instances,
		writes:       out.Writes,
		batch:        out.Batch,
		newRevisions: p.newToMachines(out, out.Changes...),
	}
	if p.set.Flexible {
		next.what = out.Writes[0].Change.Describe() + " on " + instances
	}
	for _, change := range out.Changes {
		inBatch := slices.ContainsFunc(change.Instances, func(id string) bool {
			return slices.Contains(out.Batch.Instances, id)
		})
		if change.Enforced() && inBatch {
			next.owners = append(next.owners, p.owners(change)...)
		}
	}
	return next
}

// newToMachines returns the declarations whose revision an upgrade would
// spread: those that are being tried here, and those with something that no
// machine of this scale set has run yet, unless Holdfast has just put that back.
func (p *machineSteps) newToMachines(out batch.Outcome, changes ...drift.Change) []string {
	names := map[string]bool{}
	for _, change := range changes {
		if change.ReportOnly {
			continue
		}
		untried := !out.Rollout.Written && (change.Desired == nil || len(change.Instances) == len(p.instances))
		untried = untried && !p.hasWorked(change.Desired) && !p.isFallback(change.Desired)
		declaring := p.setNames()
		if change.Desired != nil {
			declaring = p.declaring(change.Desired)
		}
		for _, name := range declaring {
			hasPlace := p.Record.Places[name] == p.revisions[name].ID
			if untried || hasPlace || p.isCanary(change.Desired) {
				names[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// previewMachines adds, to a plan whose next step is a write to the model, what is wrong on the machines already.
func (p *machineSteps) previewMachines() error {
	out, err := p.planMachines(nil)
	if err != nil {
		return err
	}
	p.machines = &out
	p.notice(out.Notices...)
	for _, condition := range out.Conditions {
		if condition.Status.Worse(drift.Pending) {
			p.notice(condition.Reason)
		}
	}
	return nil
}
