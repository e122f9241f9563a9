package planner

import (
	"holdfast/internal/spec/wellknown"
	"holdfast/reconcile/kind"
)

// Plan compares the model with the declarations. The steps follow in planSteps.
func (o *observation) Plan(in kind.Input) (kind.Plan, error) {
	p := newPlanner(o)
	p.start(in)
	p.Conditions = nil
	last, err := p.compare()

	plan := p.plan()
	plan.Last = last
	plan.Detail.Recreated = p.recreated
	plan.Detail.Obstacles = p.Conditions
	switch {
	case err != nil:
	case len(p.sets) > 0:
		plan.Detail.Continue = p.planSteps
	case len(p.left) > 0, p.withdrawal.hasLeftovers:
		plan.Detail.Scope = kind.LeftScope
		plan.Detail.Sightings = p.tracker.sightings()
	default:
		plan.Detail.Scope = kind.OutOfScope
	}
	return plan, err
}

func (p *planner) compare() (last *kind.Effect, err error) {
	if err := p.matcher.identify(); err != nil {
		return nil, err
	}
	p.scope.follow()
	if len(p.sets) == 0 {
		return nil, p.withdrawal.follow()
	}
	if err := p.matcher.resolve(); err != nil {
		return nil, err
	}
	if err := p.withdrawal.follow(); err != nil {
		return nil, err
	}
	if err := p.gates.followRetries(); err != nil {
		return nil, err
	}
	p.check.oweIfOutdated()
	p.notice(p.desired.Notices...)
	p.notice(wellknown.OnScaleSet(p.prerequisites.withDeclaredIdentities(), p.desired.Extensions)...)
	p.staging.follow()
	p.saver.inferMarks()
	p.saver.adopt()
	p.effect.reopenCancelled()
	p.single.noteUndelivered()

	p.declared = p.diffModel()
	p.current = p.declared
	if err := p.prerequisites.declare(); err != nil {
		return nil, err
	}
	if err := p.fallback.keepToOpenGates(); err != nil {
		return nil, err
	}
	if err := p.prerequisites.provide(); err != nil {
		return nil, err
	}
	if err := p.requirements.checkAll(); err != nil {
		return nil, err
	}
	if err := p.successors.keepPredecessors(p.set.Extensions); err != nil {
		return nil, err
	}

	last = p.effect.last()
	p.saver.save(last)
	p.consequences.noticeAll()
	p.single.report()
	return last, nil
}

// planSteps offers the next write to the model or, once that needs no more, to the machines.
func (p *planner) planSteps(in kind.Input) (kind.Plan, error) {
	p.start(in)
	err := p.chooseStep()

	plan := p.plan()
	plan.Conditions = p.Conditions[len(in.Conditions):]
	if err != nil {
		return plan, err
	}
	plan.Detail.Sightings = p.tracker.sightings()
	if p.step != nil {
		plan.Steps = []kind.Step{p.offer(p.step)}
	}
	return plan, nil
}

func (p *planner) chooseStep() error {
	if err := p.modelSteps.choose(); err != nil {
		return err
	}
	defer p.saver.saveBases()
	defer p.prerequisites.save()
	if err := p.machineSteps.checkMachines(); err != nil {
		return err
	}
	if p.Preview && !p.ModelsOnly {
		p.consequences.checkCatalogue()
	}
	p.setbacks.stopRefused()
	p.gates.standAside()
	if p.Preview && !p.ModelsOnly && p.step != nil && p.machines == nil {
		return p.machineSteps.previewMachines()
	}
	return nil
}

// plan puts together all that has been found so far.
func (p *planner) plan() kind.Plan {
	detail := &kind.Detail{
		TargetState: p.Record.TargetState,
		Identity:    kind.Identity{ID: p.set.ID, View: p.set, Matching: p.sets},
		Tracking:    p.tracker.tracking(),
		Report:      p.reporter.report(),
	}
	plan := kind.Plan{
		Changes:    p.changes(),
		Progress:   p.scan.progress(),
		Notices:    p.notices,
		Releasable: p.releasable,
		Detail:     detail,
	}
	plan.Secrets.Extensions = p.allDesired()
	return plan
}
