package sweep

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/rollout"
)

// Plan says how the targets stand and what would change, in the order of their
// ids. It writes nothing, to Azure or to the records. A scope that cannot be
// read gets a failed result of its own, and so does one in which nothing is declared.
func (e *Engine) Plan(ctx context.Context, job drift.Job) (drift.Report, error) {
	r, err := e.newRun(ctx)
	if err != nil {
		return drift.Report{}, err
	}
	p := &planner{run: r, job: job}
	err = p.plan(azure.Patient(e.Metered(ctx)))
	return p.report, err
}

// planner makes the report of one plan.
type planner struct {
	*run
	job     drift.Job
	targets []fleet.Target
	// covering are those, and the scale sets of the Clusters among them, which need not exist.
	covering []fleet.Target

	mu         sync.Mutex
	report     drift.Report
	results    []*drift.Result
	scans      scans
	unreadable []drift.Unreadable
	// gone are the scopes that do not exist.
	gone []fleet.ID
	// inWaves has, by declaration, each set of waves that some resource can be in.
	inWaves map[string][]state.Counted
	// matched counts the resources of each declaration.
	matched map[string]int
}

func (p *planner) plan(ctx context.Context) (err error) {
	p.targets, err = fleet.ParseTargets(p.job.Targets)
	if err != nil {
		return err
	}
	scopes, err := p.scopes(p.targets)
	if err != nil {
		return err
	}
	namesScopes := len(scopes) > 0
	scopes = p.addPools(scopes)
	p.scans = scans{}
	p.inWaves = map[string][]state.Counted{}
	p.matched = map[string]int{}
	p.report.Spreads = map[string]drift.Spread{}
	p.reportGroups()
	inParallel(scopesAtOnce, scopes, func(scope fleet.ID) { p.planScope(ctx, scope) })
	if !p.job.CountOnly {
		inParallel(scopesAtOnce, p.declaredTargets(p.targets...), func(id fleet.ID) {
			p.add(p.previewDeclared(ctx, id))
		})
	}

	if namesScopes || len(p.unreadable) > 0 ||
		slices.ContainsFunc(p.targets, func(t fleet.Target) bool { return t.Set != "" }) {
		p.report.Coverage = p.coverage(p.scans, p.unreadable, len(p.targets) == 0)
	}
	p.reportEmptyWaves()
	if !p.job.Explain {
		p.reportEmptyTargets()
	}
	p.report.Results = sortedResults(p.results)
	return ctx.Err()
}

// addPools keeps a Cluster from passing while one of its scale sets is not as declared.
func (p *planner) addPools(scopes []fleet.ID) []fleet.ID {
	p.covering = slices.Clone(p.targets)
	for _, target := range p.targets {
		for _, pool := range p.Declarations.ScaleSetsOf(target.ID) {
			if p.Watches(pool) {
				p.covering = append(p.covering, fleet.Target{ID: pool})
				scopes = append(scopes, pool)
			}
		}
	}
	return outermost(scopes)
}

func (p *planner) add(result drift.Result) {
	if result.Status == "" && result.Explanation == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.results = append(p.results, &result)
	p.job.Emit(result)
}

func (p *planner) planScope(ctx context.Context, scope fleet.ID) {
	found := &scan{}
	err := p.previewAll(ctx, scope, found)
	gone := err != nil && azure.AsError(err).Kind == azure.Gone && scope.Group != ""
	if err != nil && !gone {
		p.add(failureOf(scope, "cannot read it: ", err))
		found = found.endedBy(err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.scans[path.Join(scope.Subscription, scope.Group, scope.Name, string(scope.Type))] = found
	switch {
	case gone:
		p.gone = append(p.gone, scope)
	case err != nil:
		p.unreadable = append(p.unreadable, drift.Unreadable{Scope: scope, Reason: azure.OneLine(err.Error())})
	}
}

func (p *planner) noteWaves(view *fleet.Resource, matching []*spec.ExtensionSet) {
	for _, declared := range matching {
		var in state.Counted
		in.Wave, in.Shares = rollout.Wave(declared.Rollout, view)
		p.mu.Lock()
		p.matched[declared.Name]++
		if !slices.Contains(p.inWaves[declared.Name], in) {
			p.inWaves[declared.Name] = append(p.inWaves[declared.Name], in)
		}
		p.mu.Unlock()
	}
}

// reportEmptyWaves names the waves that will block a rollout, where every target of their declaration has been listed.
func (p *planner) reportEmptyWaves() {
	for _, declared := range p.Declarations.DeclaredSets() {
		named := slices.ContainsFunc(p.targets, fleet.Target{Set: declared.Name}.Is)
		if len(p.unreadable) > 0 || len(p.targets) > 0 && !named || declared.Mode == spec.Audit {
			continue
		}
		members := slices.AppendSeq(p.inWaves[declared.Name], maps.Values(p.ExtensionSets.PoolsOf(declared)))
		empty := rollout.EmptyWaves(declared.Rollout, members)
		p.report.Spreads[declared.Name] = drift.Spread{Targets: p.matched[declared.Name], EmptyWaves: empty}
		for _, wave := range empty {
			p.report.Notices = append(p.report.Notices, fmt.Sprintf(
				"the wave %s of ExtensionSet/%s matches no target, so nothing can verify it, and each rollout is blocked there; "+
					"correct its match, or remove it", wave, declared.Name))
		}
	}
}

// reportEmptyTargets keeps a target that stands for nothing from passing on the strength of
// the others. One with an id gets a failed result, and an ExtensionSet is listed as idle.
func (p *planner) reportEmptyTargets() {
	report := &p.report
	for _, target := range p.targets {
		if target.Set == "" {
			if !p.accountsFor(target) {
				p.results = append(p.results, new(p.emptyTarget(target.ID)))
			}
			continue
		}
		name := p.Declarations.ExtensionSet(target.Set).Name
		told := slices.ContainsFunc(p.results, func(r *drift.Result) bool {
			return target.Covers(r.Target, r.Sets)
		})
		if !told && p.scans.showIdle(name) && !slices.Contains(report.Coverage.Idle, name) {
			report.Coverage.Idle = append(report.Coverage.Idle, name)
		}
	}
}

// accountsFor reports whether the plan has a result for something in a target, or says that it could not be read.
func (p *planner) accountsFor(target fleet.Target) bool {
	return len(p.declaredTargets(target)) > 0 ||
		slices.ContainsFunc(p.results, func(r *drift.Result) bool { return target.ID.Contains(r.Target) }) ||
		slices.ContainsFunc(p.unreadable, func(u drift.Unreadable) bool { return u.Scope.Contains(target.ID) })
}

func (p *planner) emptyTarget(id fleet.ID) drift.Result {
	coverage := p.report.Coverage
	listed := slices.ContainsFunc(slices.Concat(coverage.Unmatched, coverage.Excluded), id.Contains)
	single := id.Name != ""
	switch {
	case single && listed:
		return failure(id, drift.NothingDeclared, "no ExtensionSet matches it; holdfast explain says why")
	case single, slices.ContainsFunc(p.gone, func(scope fleet.ID) bool { return scope.Contains(id) }):
		return failure(id, drift.NotFound, "it does not exist; check its spelling")
	}
	return failure(id, drift.NothingDeclared, "no declaration matches anything in it")
}

// sortedResults moves each result once, since they are large.
func sortedResults(found []*drift.Result) []drift.Result {
	type keyed struct {
		key    string
		result *drift.Result
	}
	order := make([]keyed, len(found))
	for i, result := range found {
		order[i] = keyed{result.Target.Key(), result}
	}
	slices.SortFunc(order, func(a, b keyed) int { return strings.Compare(a.key, b.key) })
	results := slices.Grow([]drift.Result(nil), len(order))
	for _, next := range order {
		results = append(results, *next.result)
	}
	return results
}
