package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/report"
	"holdfast/internal/report/impact"
	"holdfast/internal/spec"
)

// planChange plans these declarations and those at base, and shows what only these would do.
func (w *work) planChange(ctx context.Context, base string, job drift.Job, targets []string, output format) error {
	before, err := w.readBase(ctx, base)
	if err != nil {
		return fmt.Errorf("--base: %w", err)
	}
	plan, err := w.plan(ctx, &job, targets)
	if err != nil {
		return err
	}
	basePlan, err := before.planDeclared(ctx, job)
	if err != nil {
		return fmt.Errorf("--base: %w", err)
	}

	change := impact.Of(impact.Side{Declarations: before.declarations, Plan: basePlan}, impact.Side{
		Declarations: w.declarations,
		Plan:         plan,
	})
	if !change.None() {
		w.exit = exitDiffers
	}
	for _, result := range change.Plan.Results {
		w.weigh(result.Status)
	}
	w.notes.Notices(change.Plan)
	change.Plan.Describe(w.declarations)
	switch output {
	case asJSON:
		err = report.ImpactJSON(w.stdout, change)
	case asCSV:
		err = report.OutcomeCSV(w.stdout, change.Plan)
	case asMarkdown:
		err = report.ImpactMarkdown(w.stdout, change, w.declarations)
	default:
		w.out.Impact(change, w.declarations)
	}
	return errors.Join(err, checkMatched(plan, job, w.app.Settings.ScopeNames()))
}

// readBase prints no notices: those of the earlier declarations are no news.
func (w *work) readBase(ctx context.Context, location string) (*work, error) {
	source, err := w.app.Source(location)
	if err != nil {
		return nil, err
	}
	declarations, err := source.Load(ctx, true)
	if err != nil {
		return nil, err
	}
	return w.workWith(w.app, declarations)
}

// planDeclared leaves out the targets that name a declaration which these declarations have not.
func (w *work) planDeclared(ctx context.Context, job drift.Job) (drift.Report, error) {
	named := len(job.Targets) > 0
	job.Targets = slices.DeleteFunc(slices.Clone(job.Targets), func(text string) bool {
		return isUndeclared(w.declarations, text)
	})
	if named && len(job.Targets) == 0 {
		return drift.Report{}, nil
	}
	plan, err := w.plan(ctx, &job, job.Targets)
	// That the base declares nothing for a target is no fault.
	plan.Results = slices.DeleteFunc(plan.Results, func(r drift.Result) bool {
		return r.Conditions.Find(drift.NothingDeclared) != nil
	})
	return plan, err
}

func isUndeclared(declarations *spec.Declarations, text string) bool {
	target, err := fleet.ParseTarget(text)
	if err != nil {
		return false
	}
	if target.Set != "" {
		return declarations.ExtensionSet(target.Set) == nil
	}
	return target.ID.IsDeclaration() && declarations.Target(target.ID) == nil
}
