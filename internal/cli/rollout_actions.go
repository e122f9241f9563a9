package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"holdfast/internal/app"
	"holdfast/internal/azure"
	"holdfast/internal/report"
	"holdfast/internal/state"
	"holdfast/reconcile/rollout"
)

// rolloutAction is one run of a command that acts on a rollout.
type rolloutAction struct {
	*cli
	app      *app.App
	rollouts *rollout.Service
	action   state.Action
}

// actOnRollout makes a command that acts on a declaration's revision, and on each of its rotations that is under way.
func (c *cli) actOnRollout(
	cmd *cobra.Command,
	act func(*rolloutAction, context.Context, rollout.Status) error,
) *cobra.Command {
	var reason string
	cmd.Long += "\n\n" + rolloutNameHelp
	cmd.Args = oneRollout
	cmd.ValidArgsFunction = completeRollouts
	cmd.Flags().StringVar(&reason, "reason", "", "why, for whoever reads the rollout's status")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		a, err := open()
		if err != nil {
			return err
		}
		defer a.Close()
		watcher := &rolloutWatcher{cli: c, app: a, name: args[0]}
		statuses, err := watcher.read(ctx)
		if err != nil {
			return err
		}
		r := &rolloutAction{cli: c, app: a, rollouts: rollout.NewService(a.Records)}
		if statuses[0].Revision == "" {
			return r.refuseUncounted(ctx, statuses[0].Name)
		}
		r.action = state.Action{At: a.Now().UTC(), By: azure.OneLine(a.Actor(ctx)), Reason: azure.OneLine(reason)}
		if len(statuses) > 1 && statuses[0].Status == rollout.Done {
			statuses = statuses[1:] // it is the rotations that are meant
		}
		var refusals []error
		for _, status := range statuses {
			err := act(r, ctx, status)
			if _, refused := errors.AsType[*rollout.Refusal](err); refused {
				refusals = append(refusals, fmt.Errorf("%w; nothing was changed", err))
			} else if err != nil {
				return err
			}
		}
		if len(refusals) == len(statuses) {
			return refusals[0]
		}
		r.handOver(ctx)
		return nil
	}
	return cmd
}

// refuseUncounted keeps what is meant for a new revision from being done to the one before it.
func (r *rolloutAction) refuseUncounted(ctx context.Context, name string) error {
	next := "holdfast apply takes it up"
	if deployed, err := r.app.AskForSweep(ctx); err != nil {
		next = "try again after the next sweep"
	} else if deployed {
		next = "a sweep has been asked for, so try again in a moment"
	}
	return fmt.Errorf(
		"%s has a new revision whose rollout has not begun, and nothing was changed; %s, or stop all its writes with holdfast pause %s",
		name, next, name)
}

// handOver says who does the work now.
func (r *rolloutAction) handOver(ctx context.Context) {
	deployed, err := r.app.AskForSweep(ctx)
	switch {
	case err != nil:
		r.notes.Notice("the handlers take this up at their next sweep, since they could not be told now: " +
			azure.OneLine(err.Error()))
	case !deployed:
		r.notes.Notice("no handler uses the state in " + r.app.State + ", so this takes effect with holdfast apply")
	}
}

func (c *cli) rolloutPromote() *cobra.Command {
	var revision string
	cmd := c.actOnRollout(&cobra.Command{
		Use: "promote NAME", Short: "Take a rollout past an approval, a soak or a blocked wave",
		Long: "Let a rollout past the one thing that it waits for: an approval, a soak, or a wave that no machine can verify.\n" +
			"This applies to the current revision only.",
		Example: "  holdfast rollout promote base --reason 'change 4711'",
	}, func(r *rolloutAction, ctx context.Context, status rollout.Status) error {
		if !strings.HasPrefix(status.Revision, strings.ToLower(revision)) {
			return &rollout.Refusal{Reason: fmt.Sprintf("%s is at revision %s by now", status.Name, status.Revision)}
		}
		return r.promote(ctx, status)
	})
	cmd.Flags().StringVar(&revision, "revision", "",
		"refuse unless the revision's `ID` starts so, as rollout status showed it")
	return cmd
}

func (r *rolloutAction) promote(ctx context.Context, status rollout.Status) error {
	if err := r.rollouts.Promote(ctx, status, r.action); err != nil {
		return err
	}
	r.out.Line("Promoted %s past %s.", describeRollout(status), report.Plain(status.Gate))
	return nil
}

func describeRollout(status rollout.Status) string {
	if len(status.Changes) == 0 {
		return report.Plain(status.Name)
	}
	return report.Plain(status.Name + " (" + strings.Join(status.Changes, "; ") + ")")
}

func (c *cli) rolloutAbort() *cobra.Command {
	return c.actOnRollout(&cobra.Command{
		Use: "abort NAME", Short: "Stop a rollout, while repairs go on",
		Long: "Stop a revision from reaching another machine. A write that has been sent runs to its end.\n" +
			"Each target keeps what it has, and is still repaired.",
		Example: "  holdfast rollout abort base --reason 'latency is up'",
	}, (*rolloutAction).abort)
}

func (r *rolloutAction) abort(ctx context.Context, status rollout.Status) error {
	if err := r.rollouts.Abort(ctx, status, r.action); err != nil {
		return err
	}
	next := "retry resumes it"
	if _, err := r.rollouts.WayBack(ctx, status.Ref()); err == nil {
		next += ", and undo takes it back"
	}
	r.out.Line("Stopped %s. Repairs go on; %s.", describeRollout(status), next)
	return nil
}

func (c *cli) rolloutRetry() *cobra.Command {
	return c.actOnRollout(&cobra.Command{
		Use: "retry NAME", Short: "Resume a rollout that is stopped or rolled back",
		Long: "Resume a rollout that is stopped. A target that has failed goes on past the machine that it failed on,\n" +
			"and a new failure stops the rollout again. One that is rolled back starts from its first wave.",
		Example: "  holdfast rollout retry base --reason 'the proxy is fixed'",
	}, (*rolloutAction).retry)
}

func (r *rolloutAction) retry(ctx context.Context, status rollout.Status) error {
	if err := r.rollouts.Retry(ctx, status, r.action); err != nil {
		return err
	}
	r.out.Line("Resumed %s.", describeRollout(status))
	return nil
}

func (c *cli) rolloutUndo() *cobra.Command {
	return c.actOnRollout(&cobra.Command{
		Use: "undo NAME", Short: "Take a rollout's targets back to the revision before",
		Long: "Take the targets back to the last revision that finished, and remove what this one added.\n" +
			"The rollback lasts until the declaration changes. If the earlier content cannot be restored, nothing is written.",
		Example: "  holdfast rollout undo base --reason 'incident 4711'",
	}, (*rolloutAction).undo)
}

func (r *rolloutAction) undo(ctx context.Context, status rollout.Status) error {
	if status.Status == rollout.RolledBack {
		return &rollout.Refusal{Reason: status.Name + " is rolled back already"}
	}
	way, err := r.rollouts.WayBack(ctx, status.Ref())
	if err != nil {
		return err
	}
	doubts, err := r.app.CheckWayBack(ctx, way)
	if err != nil {
		return err
	}
	for _, doubt := range doubts {
		r.notes.Notice("not checked from here, and nothing goes back unless whoever writes can read it: " + doubt)
	}
	if err := r.rollouts.Undo(ctx, way, r.action); err != nil {
		return err
	}
	r.out.Line("Rolling %s back: %s.", report.Plain(status.Name), report.Plain(strings.Join(way.Changes(), "; ")))
	return nil
}
