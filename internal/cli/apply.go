package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"holdfast/internal/app"
	"holdfast/internal/config"
	"holdfast/internal/drift"
	"holdfast/internal/phrase"
	"holdfast/internal/report"
	"holdfast/internal/spec"
	"holdfast/reconcile/rollout"
	"holdfast/reconcile/sweep"
)

type applyFlags struct {
	file    string
	output  format
	yes     bool
	timeout time.Duration
	job     drift.Job
}

func (c *cli) apply() *cobra.Command {
	var flags applyFlags
	cmd := &cobra.Command{
		Use: "apply -f PATH [TARGET…]", Short: "Correct drift, and follow the work to its end",
		Long: "Show the plan, ask, correct the drift, and follow the work until it is on the machines.\n\n" +
			targetHelp,
		Example: "  holdfast apply -f fleet.yaml\n  holdfast apply -f fleet.yaml ExtensionSet/agent --adopt --yes",
		RunE: func(cmd *cobra.Command, targets []string) error {
			if flags.job.Force && len(targets) == 0 {
				return errors.New("--force is for named targets: give at least one")
			}
			if flags.timeout < 0 {
				return errors.New("--timeout needs a length of time above zero, such as 10m")
			}
			return c.runApply(cmd.Context(), flags, targets)
		},
	}
	fileFlag(cmd, &flags.file)
	outputFlag(cmd, &flags.output, asCSV, asMarkdown)
	releaseFlags(cmd, &flags.job.Adopt, &flags.job.Force)
	cmd.Flags().BoolVarP(&flags.yes, "yes", "y", false, "do not ask for confirmation")
	cmd.Flags().DurationVar(&flags.timeout, "timeout", 0,
		"stop after this long, not counting the confirmation (default: never)")
	return cmd
}

func releaseFlags(cmd *cobra.Command, adopt, force *bool) {
	cmd.Flags().BoolVar(adopt, "adopt", false,
		"write the protected settings of extensions that Holdfast never wrote, which reruns them")
	cmd.Flags().BoolVar(force, "force", false,
		"override, once, each hold of the named targets whose reason offers --force")
}

// runApply plans, asks and applies. The timeout covers all of that but the asking.
func (c *cli) runApply(ctx context.Context, flags applyFlags, targets []string) error {
	began := time.Now()
	planning, cancel := limit(ctx, flags.timeout, 0)
	defer cancel()
	w, plan, err := c.planApply(planning, &flags, targets)
	if err != nil && errors.Is(planning.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("--timeout %s ran out before the plan was made, so nothing was written", flags.timeout)
	}
	if err != nil {
		return err
	}
	spent := time.Since(began)
	if err := w.ask(ctx, plan, flags.yes); err != nil {
		return err
	}
	following, cancel := limit(ctx, flags.timeout, spent)
	defer cancel()
	return w.apply(following, flags, plan)
}

// limit ends a context once the rest of a timeout is spent. A zero timeout never runs out.
func limit(ctx context.Context, timeout, spent time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, timeout-spent)
}

func (c *cli) planApply(ctx context.Context, flags *applyFlags, targets []string) (*work, drift.Report, error) {
	w, err := c.workOn(ctx, flags.file)
	if err != nil {
		return nil, drift.Report{}, err
	}
	if err := w.checkDeployment(ctx); err != nil {
		return nil, drift.Report{}, err
	}
	plan, err := w.plan(ctx, &flags.job, targets)
	return w, plan, err
}

// ask shows a plan that has work in it, and returns an error unless the person agrees.
func (w *work) ask(ctx context.Context, plan drift.Report, agreed bool) error {
	actionable := slices.DeleteFunc(slices.Clone(plan.Results), func(r drift.Result) bool { return !r.Actionable })
	if len(actionable) == 0 || agreed {
		return nil
	}
	// The question and its context are no result, so they go beside the logs.
	w.notes.Notices(plan)
	w.notes.Diff(plan.Results)
	w.notes.Waves(plan, w.declarations)
	return w.confirm(ctx, "Correct "+phrase.Count(len(actionable), "target")+"?")
}

func (w *work) apply(ctx context.Context, flags applyFlags, plan drift.Report) error {
	log := zap.NewNop() // the progress lines say the same
	if level := w.app.Settings.LogLevel; level == "debug" {
		log = app.NewLogger(w.stderr, level)
	}
	progress := report.NewProgress(w.stderr, len(plan.Results))
	progress.ShowRollouts(func() ([]rollout.Status, time.Duration) {
		statuses := w.rolloutsIn(ctx, plan)
		return statuses, pollInterval(w.app, statuses)
	})
	flags.job.Progress = progress.Passed
	outcome, err := w.engine.Apply(ctx, log, flags.job, plan)
	progress.Close()
	if err != nil {
		return err
	}
	if report.IsTerminal(w.stderr) {
		for _, status := range w.rolloutsIn(context.WithoutCancel(ctx), plan) {
			w.notes.Rollout(status, w.app.Now())
		}
	}
	if missed := w.app.Unannounced(); missed > 0 {
		w.notes.Notice(phrase.Count(missed, "outcome") +
			" did not reach HOLDFAST_OUTCOME_TOPIC; HOLDFAST_LOG_LEVEL=debug shows why")
	}
	if ctx.Err() != nil {
		w.weigh(drift.Pending)
		w.notes.Notice(
			"stopped following; what was started is on record, and the next apply, or a handler on this state, goes on from there")
	}
	return w.show(outcome, flags.job, flags.output)
}

// rolloutsIn says how the rollouts stand that a plan has work for. They are only shown, so an error leaves them out.
func (w *work) rolloutsIn(ctx context.Context, plan drift.Report) (all []rollout.Status) {
	names := map[string]bool{}
	for _, result := range plan.Results {
		for name := range result.Waves {
			names[name] = true
		}
		if result.Actionable && result.Target.IsDeclaration() {
			names[result.Target.String()] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if lineage, err := w.app.Records.Lineage(ctx, name); err == nil {
			statuses, _ := rollout.StatusOf(ctx, w.app.Records, lineage, w.app.Now())
			all = append(all, statuses...)
		}
	}
	return all
}

// checkDeployment keeps apply from conflicting with the handlers that share its state,
// and says so when none do.
func (w *work) checkDeployment(ctx context.Context) error {
	shared, err := w.app.Records.Fleet(ctx)
	if err != nil {
		return err
	}
	deployed := shared.Deployment
	if deployed == nil {
		w.noteAlone(w.app.State)
		return nil
	}
	// The record is as old as the handlers' last pass; their source may have changed since.
	digest := deployed.Digest
	if source, err := w.app.Source(deployed.Source); err == nil {
		if source.IsPublished() {
			return w.keepToPublished(ctx, source)
		}
		if plain, err := source.Load(ctx, true); err == nil {
			digest = plain.Digest
		}
	}
	if digest != w.declarations.Digest {
		return fmt.Errorf("the handlers that use the state in %s enforce other declarations, from %s, and would undo these; "+
			"put these there first, or use plan to preview them", w.app.State, deployed.Source)
	}
	return nil
}

// keepToPublished refuses other declarations than the current ones, now and again before each write.
func (w *work) keepToPublished(ctx context.Context, source *app.Source) error {
	check := func(ctx context.Context) error {
		shared, err := w.app.Records.Fleet(ctx)
		if err != nil {
			return err
		}
		now, err := source.CurrentVersion(ctx, shared)
		if err != nil {
			return fmt.Errorf("cannot tell which declarations the handlers enforce: %w", err)
		}
		if now.Declarations.Digest != w.declarations.Digest {
			return fmt.Errorf("the handlers that use the state in %s enforce other declarations, version %s in %s, and would undo these; "+
				"run holdfast publish first, or use plan to preview them", w.app.State, now.ID, source.Location)
		}
		return nil
	}
	options, err := w.app.EngineOptions()
	if err != nil {
		return err
	}
	options.Declarations = func(ctx context.Context, fresh bool) (*spec.Declarations, error) {
		if fresh {
			return w.declarations, check(ctx)
		}
		return w.declarations, nil
	}
	w.engine = sweep.New(options)
	return check(ctx)
}

func (c *cli) noteAlone(state string) {
	kind := "the folder "
	if config.IsURL(state) {
		kind = ""
	}
	c.notes.Notice("no handler has used the state in " + kind + state +
		", so this coordinates with no deployment; if you have one, set HOLDFAST_STATE to its state")
}

func (c *cli) confirm(ctx context.Context, question string) error {
	_, _ = fmt.Fprintf(c.stderr, "\n%s [y/N] ", question)
	type line struct {
		text string
		err  error
	}
	typed := make(chan line, 1)
	go func() {
		text, err := bufio.NewReader(io.LimitReader(c.stdin, 1024)).ReadString('\n')
		typed <- line{strings.ToLower(strings.TrimSpace(text)), err}
	}()
	select {
	case <-ctx.Done():
		c.notes.Line("")
		return ctx.Err()
	case answer := <-typed:
		switch {
		case answer.text == "y" || answer.text == "yes":
			return nil
		case answer.err != nil && answer.text == "":
			c.notes.Line("")
			return errors.New("nobody answered, so nothing was written; --yes goes ahead without asking")
		}
		return errors.New("not confirmed, so nothing was written")
	}
}
