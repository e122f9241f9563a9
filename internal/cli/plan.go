package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"holdfast/internal/app"
	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/report"
	"holdfast/internal/spec"
	"holdfast/reconcile/sweep"
)

func (c *cli) plan() *cobra.Command {
	var file, base string
	var output format
	var job drift.Job
	cmd := &cobra.Command{
		Use: "plan -f PATH [TARGET…]", Short: "Show drift, and write nothing",
		Long: "Show how targets and their machines differ from the declarations. Nothing is written.\n\n" + targetHelp,
		Example: "  holdfast plan -f fleet.yaml\n  holdfast plan -f fleet.yaml ExtensionSet/linux-baseline --models-only --output json\n" +
			"  holdfast plan -f fleet/ --base main/fleet/ --output markdown > comment.md",
		RunE: func(cmd *cobra.Command, targets []string) error {
			w, err := c.workOn(cmd.Context(), file)
			if err != nil {
				return err
			}
			if base != "" {
				return w.planChange(cmd.Context(), base, job, targets, output)
			}
			plan, err := w.plan(cmd.Context(), &job, targets)
			if err != nil {
				return err
			}
			return w.show(plan, job, output)
		},
	}
	fileFlag(cmd, &file)
	cmd.Flags().Var((*singlePath)(&base), "base",
		"show only the effect of changes since the declarations at this path or Blob URL")
	outputFlag(cmd, &output, asCSV, asMarkdown)
	cmd.Flags().BoolVar(&job.ModelsOnly, "models-only", false,
		"skip the instances of scale sets, which is much quicker")
	return cmd
}

// work is what plan and apply share: an engine over one reading of the declarations.
type work struct {
	*cli
	app          *app.App
	declarations *spec.Declarations
	engine       *sweep.Engine
}

func (c *cli) workOn(ctx context.Context, file string) (*work, error) {
	a, err := open()
	if err != nil {
		return nil, err
	}
	declarations, err := c.load(ctx, a, file)
	if err != nil {
		return nil, err
	}
	return c.workWith(a, declarations)
}

func (c *cli) workWith(a *app.App, declarations *spec.Declarations) (*work, error) {
	options, err := a.EngineOptions()
	// What the person agreed to is applied, whatever becomes of the files meanwhile.
	options.Declarations = func(context.Context, bool) (*spec.Declarations, error) { return declarations, nil }
	return &work{cli: c, app: a, declarations: declarations, engine: sweep.New(options)}, err
}

// plan makes the plan of a job for some targets, whose full names it puts in the job.
func (w *work) plan(ctx context.Context, job *drift.Job, targets []string) (plan drift.Report, err error) {
	job.Targets, err = fullNames(azure.Patient(ctx), w.app, targets)
	if err != nil {
		return plan, err
	}
	progress := report.NewProgress(w.stderr, 0)
	defer progress.Close()
	watched := *job
	watched.Progress = progress.Checked
	return w.engine.Plan(ctx, watched)
}

// show prints a report, and sets the exit code by it.
func (w *work) show(outcome drift.Report, job drift.Job, output format) error {
	for _, result := range outcome.Results {
		w.weigh(result.Status)
	}
	if outcome.Coverage != nil && len(outcome.Coverage.Unreadable) > 0 {
		w.weigh(drift.Failed)
	}
	w.notes.Notices(outcome)
	outcome.Describe(w.declarations)
	return errors.Join(w.print(outcome, output), checkMatched(outcome, job, w.app.Settings.ScopeNames()))
}

func (w *work) print(outcome drift.Report, output format) error {
	switch output {
	case asJSON:
		return report.OutcomeJSON(w.stdout, outcome)
	case asCSV:
		return report.OutcomeCSV(w.stdout, outcome)
	case asMarkdown:
		return report.OutcomeMarkdown(w.stdout, outcome, w.declarations)
	}
	w.out.Outcome(outcome, w.declarations)
	return nil
}

// checkMatched returns an error if a run, or an ExtensionSet that it names, has
// matched nothing. Other targets have an id, and so a failed result of their own.
func checkMatched(outcome drift.Report, job drift.Job, scope string) error {
	if len(job.Targets) == 0 && len(outcome.Results) == 0 {
		return errors.New("no declaration matches any target in " + scope + ", so nothing was compared")
	}
	if len(job.Targets) == 0 || outcome.Coverage == nil {
		return nil
	}
	var problems []error
	for _, name := range outcome.Coverage.Idle {
		problems = append(problems, fmt.Errorf("ExtensionSet/%s matches no target in %s", name, scope))
	}
	return errors.Join(problems...)
}
