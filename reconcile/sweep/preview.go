package sweep

import (
	"context"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/message"
	"holdfast/internal/state"
	"holdfast/reconcile"
	"holdfast/reconcile/desired"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/rollout"
)

// previewAll adds a result for each resource in a scope that the plan is about.
func (p *planner) previewAll(ctx context.Context, scope fleet.ID, found *scan) error {
	index, err := p.indexRecords(ctx, scope)
	if err != nil {
		return err
	}
	return p.list(ctx, listing{
		scope:     scope,
		each:      func(resource kind.Resource) { p.previewListed(ctx, index, resource, found) },
		afterPage: func(string) error { return p.awaitQuota(ctx, scope.Subscription) },
	})
}

func (p *planner) previewListed(ctx context.Context, index recordIndex, resource kind.Resource, found *scan) {
	view := resource.View
	matching := p.ExtensionSets.Matching(view)
	asked := covered(p.covering, view.ID, desired.Names(matching))

	p.noteWaves(view, matching)

	var result drift.Result
	switch {
	case len(matching) == 0 && !p.job.CountOnly:
		result = p.previewUnmatched(ctx, index, resource)
	case len(matching) > 0 && asked:
		result, view = p.previewMatched(ctx, index, resource, found)
	}
	if result.Status == "" && !asked {
		return
	}
	if result.Status == "" {
		matching = nil // its members have shown it to be of another OS
	}
	found.file(p.Declarations, view, matching)
	if p.job.Explain && result.Explanation == nil {
		result.Target = view.ID
		result.Changes = []drift.Change{}
		result.Explanation = p.ExtensionSets.ExplainMatches(view)
	}
	p.add(result)
}

// previewMatched also returns the resource as selectors see it after the preview.
func (p *planner) previewMatched(
	ctx context.Context,
	index recordIndex,
	resource kind.Resource,
	found *scan,
) (drift.Result, *fleet.Resource) {
	job, view := p.job, resource.View
	if job.CountOnly && !view.HasProfile {
		job.ModelsOnly = false // only its members show what it needs
	}
	record, err := index.record(ctx, view.ID)
	if err != nil {
		p.countAsUnknown(found, view, p.ExtensionSets.Matching(view))
		return failureOf(view.ID, "", err), view
	}
	if job.ModelsOnly && !job.CountOnly && view.HasProfile {
		record.Check = state.Check{} // nothing is said of the machines
	}
	result, e := p.preview(ctx, job, record, resource.Observation)
	if e == nil {
		result.Target = view.ID
		p.countAsUnknown(found, view, p.ExtensionSets.Matching(view))
		return result, view
	}
	if job.CountOnly {
		p.count(found, e, resource, record)
	}
	return result, viewOf(e, resource)
}

// previewUnmatched has a result for a resource that nothing matches only if it has left a declaration's scope.
func (p *planner) previewUnmatched(ctx context.Context, index recordIndex, resource kind.Resource) drift.Result {
	id := resource.View.ID
	record, err := index.record(ctx, id)
	switch {
	case !covered(p.covering, id, record.Sets):
		return drift.Result{}
	case err != nil:
		return failureOf(id, "", err)
	case record.Status == "":
		return drift.Result{}
	}
	job := p.job
	job.Force = false // the plan shows what force is to release
	result, _ := p.preview(ctx, job, record, resource.Observation)
	return result
}

func (p *planner) previewDeclared(ctx context.Context, id fleet.ID) drift.Result {
	record, err := p.Records.Target(ctx, id)
	if err != nil {
		return failureOf(id, "", err)
	}
	result, _ := p.preview(ctx, p.job, record, nil)
	return result
}

// preview evaluates a target as a re-sync would, and stops short of acting. The evaluation is nil if that failed.
func (r *run) preview(
	ctx context.Context,
	job drift.Job,
	record *state.Record,
	seen kind.Observation,
) (drift.Result, *reconcile.Evaluation) {
	id := record.Target
	if !job.ModelsOnly {
		if err := r.awaitQuota(ctx, id.Subscription); err != nil {
			return failureOf(id, "", err), nil
		}
	}
	query := reconcile.Query{
		Record:      record,
		Observation: seen,
		ModelsOnly:  job.ModelsOnly,
		Preview:     new(r.request(job, id)),
	}
	e, err := r.Evaluate(ctx, r.Env, query)
	if err != nil {
		return failureWith(id, e.ReadFault(ctx, err)), nil
	}
	if e.OutOfScope() {
		return drift.Result{}, e
	}
	result := e.Result(ctx)
	atGate := slices.ContainsFunc(e.Progress, func(progress rollout.Progress) bool {
		return progress.Needed && !progress.Part
	})
	if result.Status == drift.Pending && e.Record.Intent == nil && (atGate || result.NeedsCount) {
		result.Status = drift.Drifted // nothing is under way yet
	}
	if job.Explain {
		result.Explanation = e.Explain(ctx)
	}
	return result, e
}

// request is the re-sync that a job amounts to, for one target.
func (e *Engine) request(job drift.Job, id fleet.ID) message.Message {
	m := message.Message{Type: message.Resync, Targets: []string{id.String()}, Adopt: job.Adopt, Force: job.Force}
	if job.Force {
		m.Expires = e.Now().Add(message.ForceLifetime)
	}
	return m
}
