package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"holdfast/internal/app"
	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/report"
	"holdfast/internal/spec"
	"holdfast/reconcile/rollout"
)

const rolloutNameHelp = "NAME is that of a declaration, such as ExtensionSet/base or base."

func (c *cli) rollout() *cobra.Command {
	cmd := &cobra.Command{
		Use: "rollout", Short: "Watch, approve, stop and undo rollouts",
		Long: "A rollout takes one change of a declaration (a revision) across its targets. These commands use HOLDFAST_STATE.\n" +
			"A deployment's handlers then do the work; on a folder, the next apply does.",
		Example: "  holdfast rollout list\n  holdfast rollout status base --watch\n  holdfast rollout undo base --reason 'incident 4711'",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(c.rolloutList(), c.rolloutStatus(), c.rolloutPromote(), c.rolloutAbort(), c.rolloutRetry(),
		c.rolloutUndo())
	return cmd
}

func (c *cli) rolloutList() *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use: "list", Short: "List the latest rollout of each declaration",
		Example: "  holdfast rollout list\n  holdfast rollout list --output json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			a, err := open()
			if err != nil {
				return err
			}
			all, err := rollout.List(cmd.Context(), a.Records, a.Now())
			all = slices.DeleteFunc(all, func(s rollout.Status) bool { return s.IsAudited() })
			describeRollouts(cmd.Context(), a, all)
			switch {
			case err != nil:
				return err
			case output == asJSON:
				return report.RolloutsJSON(c.stdout, all)
			case len(all) == 0:
				c.notes.Notice("no rollout is on record in " + a.State + "; a sweep or an apply records them")
			}
			c.out.RolloutList(all)
			return nil
		},
	}
	outputFlag(cmd, &output)
	return cmd
}

func (c *cli) rolloutStatus() *cobra.Command {
	var output format
	var watch bool
	cmd := &cobra.Command{
		Use: "status NAME", Short: "Show what a rollout changes, how far it has got, and what it waits for",
		Long: "Show what a rollout changes, how far each wave has got, and what it waits for.\n" +
			"Exit codes: 0, done; 2, under way or rolled back; 1, stopped, or an error.\n\n" + rolloutNameHelp,
		Example: "  holdfast rollout status base\n  holdfast rollout status base --watch --output json",
		Args:    oneRollout,

		ValidArgsFunction: completeRollouts,
		RunE: func(cmd *cobra.Command, args []string) error {
			a, err := open()
			if err != nil {
				return err
			}
			w := &rolloutWatcher{cli: c, app: a, name: args[0], readsSecrets: true}
			statuses, err := w.read(cmd.Context())
			if err == nil && watch {
				statuses, err = w.follow(cmd.Context(), statuses)
			}
			if err != nil {
				return err
			}
			describeRollouts(cmd.Context(), a, statuses)
			return c.showRollouts(statuses, output, a.Now())
		},
	}
	outputFlag(cmd, &output)
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "follow it until it is done, stopped or rolled back")
	return cmd
}

// describeRollouts adds each declaration's owner and description, unless the declarations cannot be read.
func describeRollouts(ctx context.Context, a *app.App, statuses []rollout.Status) {
	declarations, _ := a.CurrentDeclarations(ctx) // the rollouts stand without them
	for i := range statuses {
		statuses[i].Ownership = declarations.OwnershipOf(statuses[i].Name)
	}
}

func oneRollout(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return errors.New("name one declaration; holdfast rollout list shows them")
	}
	return nil
}

func (c *cli) showRollouts(statuses []rollout.Status, output format, now time.Time) error {
	for _, status := range statuses {
		switch {
		case status.Status == rollout.Done:
		case status.HasStopped():
			c.weigh(drift.Failed)
		default:
			c.weigh(drift.Pending)
		}
	}
	if output == asJSON {
		return report.RolloutsJSON(c.stdout, statuses)
	}
	for _, status := range statuses {
		c.out.Rollout(status, now)
	}
	return nil
}

// rolloutWatcher reads how one declaration's rollouts stand.
type rolloutWatcher struct {
	*cli
	app  *app.App
	name string
	// readsSecrets has it look for a rotation too. An action does not wait for a vault.
	readsSecrets bool
	// doubted is set once it has said that it cannot tell whether the declaration has changed.
	doubted bool
}

func (w *rolloutWatcher) read(ctx context.Context) ([]rollout.Status, error) {
	statuses, err := w.app.Rollout(ctx, w.name)
	if err != nil && !errors.Is(err, app.ErrNoRollout) {
		return nil, err
	}
	for i := range statuses {
		statuses[i].EndIfAudited()
	}
	declarations, unread := w.app.CurrentDeclarations(ctx)
	w.doubt("the declaration has changed", unread)
	if declarations == nil {
		return statuses, err
	}
	var recorded *rollout.Status
	if err == nil {
		recorded = &statuses[0]
	}
	uncounted := app.Uncounted(declarations, w.name, recorded)
	if uncounted == nil && recorded != nil && w.readsSecrets {
		uncounted, unread = w.app.UncountedRotation(ctx, declarations, recorded)
		w.doubt("a secret has been rotated", unread)
	}
	if uncounted != nil {
		return []rollout.Status{*uncounted}, w.checkEnforcing(ctx)
	}
	return statuses, err
}

// doubt takes nil for none.
func (w *rolloutWatcher) doubt(whether string, cause error) {
	if cause != nil && !w.doubted {
		w.doubted = true
		w.notes.Notice("cannot tell whether " + whether + " since: " + azure.OneLine(cause.Error()))
	}
}

// checkEnforcing keeps anybody from waiting for handlers that write nothing.
func (w *rolloutWatcher) checkEnforcing(ctx context.Context) error {
	shared, err := w.app.Records.Fleet(ctx)
	if err == nil && shared.Handlers != nil && shared.Handlers.Mode == spec.Audit {
		return errors.New(
			"the handlers run with HOLDFAST_MODE=audit, so nothing rolls out; holdfast status shows what they report")
	}
	return err
}

// follow shows the rollout beside the logs until it has ended, and returns how it stands then.
func (w *rolloutWatcher) follow(ctx context.Context, statuses []rollout.Status) (_ []rollout.Status, err error) {
	if deployed, err := w.app.HasHandlers(ctx); err == nil && !deployed && !haveEnded(statuses) {
		w.notes.Notice("no handler uses the state in " + w.app.State + ", so this moves only while holdfast apply runs")
	}
	live := report.NewLive(w.stderr)
	defer live.Clear()
	for !haveEnded(statuses) {
		live.Show(statuses, w.app.Now())
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pollInterval(w.app, statuses)):
		}
		if statuses, err = w.read(ctx); err != nil {
			return nil, err
		}
	}
	return statuses, nil
}

func haveEnded(statuses []rollout.Status) bool {
	all := true
	for _, status := range statuses {
		if status.Status == rollout.Stopped {
			return true
		}
		all = all && status.Ended
	}
	return all
}

// pollInterval is short unless the rollouts have many records to read.
func pollInterval(a *app.App, statuses []rollout.Status) time.Duration {
	const few, often = 200, 2 * time.Second
	targets := 0
	for _, status := range statuses {
		for _, wave := range status.Waves {
			targets += wave.Targets
		}
	}
	if targets > few {
		return max(time.Duration(a.Settings.PollInterval), often)
	}
	return min(time.Duration(a.Settings.PollInterval), often)
}
