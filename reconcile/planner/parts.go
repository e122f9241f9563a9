package planner

// planner makes one plan. Its parts share the draft, and each calls only those that wire gives it.
type planner struct {
	draft

	// These compare the target with its declarations.
	matcher       matcher
	scope         scope
	withdrawal    withdrawal
	gates         gates
	fallback      fallback
	prerequisites prerequisites
	requirements  requirements
	successors    successors
	staging       staging
	single        single

	// These follow what has become of earlier steps.
	effect    effect
	setbacks  setbacks
	conflicts conflicts
	saver     saver
	check     check

	// These choose the next step.
	guards       guards
	preflight    preflight
	modelSteps   modelSteps
	machineSteps machineSteps
	intent       intent

	// These tell the loop, and the reader.
	consequences consequences
	scan         scan
	tracker      tracker
	reporter     reporter
}

func newPlanner(seen *observation) *planner {
	p := &planner{}
	p.seen = seen
	p.set = seen.model
	p.wire()
	return p
}

// copy returns a planner that can go on from where this one is, with another record.
func (p *planner) copy() *planner {
	next := new(*p)
	next.wire()
	return next
}

// wire gives each part the draft, and the parts that it calls, which all come before it here.
// Those that keep findings of their own go on with them.
func (p *planner) wire() {
	d := &p.draft
	p.matcher = matcher{d}
	p.scope = scope{d}
	p.requirements = requirements{d}
	p.successors = successors{d}
	p.staging = staging{d}
	p.single = single{d}
	p.conflicts = conflicts{d}
	p.consequences = consequences{d}
	p.withdrawal.draft = d
	p.gates.draft = d
	p.prerequisites.draft = d
	p.prerequisites.gates = &p.gates

	p.fallback = fallback{d, &p.gates}
	p.setbacks = setbacks{d, &p.gates}
	p.effect = effect{d, &p.staging, &p.setbacks}
	p.saver = saver{d, &p.withdrawal}
	p.intent = intent{d, &p.withdrawal}
	p.guards = guards{d, &p.conflicts, &p.prerequisites}
	p.preflight = preflight{d, &p.staging, &p.single, &p.gates}
	p.check = check{d, &p.single, &p.conflicts, &p.withdrawal, &p.gates, &p.saver}

	p.modelSteps = modelSteps{d, &p.single, &p.gates, &p.prerequisites, &p.setbacks, &p.guards, &p.preflight}
	p.machineSteps = machineSteps{
		d, &p.successors, &p.staging, &p.single, &p.conflicts, &p.gates, &p.fallback, &p.saver, &p.guards, &p.check,
	}
	p.scan = scan{d, &p.gates, &p.prerequisites}
	p.tracker = tracker{d, &p.consequences, &p.conflicts, &p.gates, &p.prerequisites, &p.check}
	p.reporter = reporter{d, &p.scan}
}
