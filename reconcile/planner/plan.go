package planner

import (
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec/wellknown"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/lists"
	"holdfast/reconcile/rollout/batch"
	"holdfast/reconcile/secrets"
)

// planner makes one plan. Its Record is its own copy, whose TargetState it hands back.
type planner struct {
	kind.Input
	seen *observation
	// set is the model, with its members' operating system if it names none.
	set *fleet.Resource
	// instances are nil until this plan has asked for them.
	instances []fleet.Instance
	recreated bool

	declarations
	// declared plans towards the declarations as they are now, and current towards what the scale set may take of them.
	declared, current drift.Plan
	machines          *batch.Outcome
	rollouts          rollouts
	prerequisites     prerequisites
	step              *step

	// withdrawn are the absent extensions that take back what a revision added.
	// hasLeftovers is set for one that must stay.
	withdrawn    []*drift.DesiredExtension
	hasLeftovers bool
	// awaitsOthers is set while somebody else's operation is in the way.
	awaitsOthers bool
	notices      []string
	releasable   []string
	// newlyApplied are contents that the scale set is seen with for the first time.
	newlyApplied []*drift.DesiredExtension
}

// Plan compares the model with the declarations. The steps follow in planSteps.
func (o *observation) Plan(in kind.Input) (kind.Plan, error) {
	p := &planner{seen: o, set: o.model}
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
	case len(p.left) > 0, p.hasLeftovers:
		plan.Detail.Scope = kind.LeftScope
		plan.Detail.Sightings = p.sightings()
	default:
		plan.Detail.Scope = kind.OutOfScope
	}
	return plan, err
}

// start gives the planner its own copy of all that it will change.
func (p *planner) start(in kind.Input) {
	p.Input = in
	p.Record = new(*in.Record)
	p.Record.TargetState = in.Record.TargetState.Clone()
	p.Conditions = slices.Clone(in.Conditions)
}

func (p *planner) compare() (last *kind.Effect, err error) {
	if err := p.identify(); err != nil {
		return nil, err
	}
	p.followScope()
	if len(p.sets) == 0 {
		return nil, p.followWithdrawn()
	}
	if err := p.resolveDeclarations(); err != nil {
		return nil, err
	}
	if err := p.followWithdrawn(); err != nil {
		return nil, err
	}
	if err := p.followRetries(); err != nil {
		return nil, err
	}
	p.oweCheckIfOutdated()
	p.notice(p.desired.Notices...)
	p.notice(wellknown.OnScaleSet(p.withDeclaredIdentities(), p.desired.Extensions)...)
	p.followStaging()
	p.inferMarks()
	p.adopt()
	p.reopenCancelled()
	p.noteUndelivered()

	p.declared = p.diffModel()
	p.current = p.declared
	if err := p.declarePrerequisites(); err != nil {
		return nil, err
	}
	if err := p.keepToOpenGates(); err != nil {
		return nil, err
	}
	if err := p.providePrerequisites(); err != nil {
		return nil, err
	}
	if err := p.checkRequirements(); err != nil {
		return nil, err
	}
	if err := p.keepPredecessors(p.set.Extensions); err != nil {
		return nil, err
	}

	last = p.lastEffect()
	p.saveState(last)
	p.noticeConsequences()
	p.reportMachine()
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
	plan.Detail.Sightings = p.sightings()
	if p.step != nil {
		plan.Steps = []kind.Step{p.offer(p.step)}
	}
	return plan, nil
}

func (p *planner) chooseStep() error {
	if err := p.chooseModelStep(); err != nil {
		return err
	}
	defer p.saveBases()
	defer p.savePrerequisites()
	if err := p.checkMachines(); err != nil {
		return err
	}
	if p.Preview && !p.ModelsOnly {
		p.checkCatalogue()
	}
	p.stopRefused()
	p.standAside()
	if p.Preview && !p.ModelsOnly && p.step != nil && p.machines == nil {
		return p.previewMachines()
	}
	return nil
}

// plan puts together all that has been found so far.
func (p *planner) plan() kind.Plan {
	detail := &kind.Detail{
		TargetState: p.Record.TargetState,
		Identity:    kind.Identity{ID: p.set.ID, View: p.set, Matching: p.sets},
		Tracking:    p.tracking(),
		Report:      p.report(),
	}
	plan := kind.Plan{
		Changes:    p.changes(),
		Progress:   p.progress(),
		Notices:    p.notices,
		Releasable: p.releasable,
		Detail:     detail,
	}
	plan.Secrets.Extensions = p.allDesired()
	return plan
}

func (p *planner) changes() []drift.Change {
	if p.machines == nil {
		return p.declared.Changes
	}
	return slices.Concat(p.declared.Changes, p.machineChanges())
}

// add adds conditions, each of which names its own next look, or has none.
func (p *planner) add(conditions ...drift.Condition) {
	for _, condition := range conditions {
		condition.NoRetry = condition.NoRetry || condition.Status == drift.Pending && condition.RetryAt.IsZero()
		p.Conditions.Add(condition)
	}
}

func (p *planner) notice(texts ...string) {
	for _, text := range texts {
		p.notices = lists.AddOnce(p.notices, text)
	}
}

// offerRelease is for a hold that --force would release, and that no condition names.
func (p *planner) offerRelease(hold string) { p.releasable = lists.AddOnce(p.releasable, hold) }

// atWork reports whether a write is about to be made, or the scale set's own work goes on by itself.
func (p *planner) atWork() bool {
	return p.step != nil || p.Record.Intent != nil || p.Conditions.UnderWay()
}

func (p *planner) readInstances() (err error) {
	p.instances, err = p.seen.instances(p.Reads)
	return err
}

// cleaner makes outside words safe to show and to store.
func (p *planner) cleaner() func(string) string {
	return p.Secrets.Cleaner(p.Reads, secrets.Known{Extensions: p.allDesired(), Refs: p.Record.HeldSecrets()})
}

// listedIf returns the list with an item, or without it.
func listedIf(in bool, list []string, item string) []string {
	if in {
		return lists.AddOnce(list, item)
	}
	return slices.DeleteFunc(slices.Clone(list), func(other string) bool { return other == item })
}
