package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"holdfast/internal/app"
	"holdfast/internal/azure"
	"holdfast/internal/message"
	"holdfast/internal/report"
	"holdfast/internal/state"
)

func (c *cli) pause() *cobra.Command {
	var all bool
	var reason string
	var length time.Duration
	cmd := &cobra.Command{
		Use: "pause TARGET…|--all", Short: "Stop writes to scale sets, before the next one",
		Long:    "Stop Holdfast from writing to the targets. A write that has been sent runs to its end; no other follows.\n\n" + targetHelp,
		Example: "  holdfast pause --all --reason 'incident 4711' --for 2h",
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("for") && length <= 0 {
				return errors.New("--for needs a length of time above zero, such as 2h")
			}
			a, targets, err := openFor(args)
			if err != nil {
				return err
			}
			now := time.Now().UTC()
			pause := state.Pause{Reason: azure.OneLine(reason), Since: now}
			if length > 0 {
				pause.Until = now.Add(length)
			}
			shared, err := c.changePauses(cmd.Context(), a, targets, func(kept []state.Pause) []state.Pause {
				for _, pause.Target = range targets {
					kept = append(kept, pause)
				}
				return kept
			})
			if err != nil {
				return err
			}
			for _, pause := range shared.Pauses[len(shared.Pauses)-len(targets):] {
				c.out.Line("%s", report.Pause(pause))
			}
			c.noteUnrecorded(cmd.Context(), a, targets)
			c.noteUndeclared(cmd.Context(), a, targets)
			return nil
		},
	}
	targetsOrAll(cmd, &all)
	cmd.Flags().StringVar(&reason, "reason", "", "why, for whoever finds the pause")
	cmd.Flags().DurationVar(&length, "for", 0, "end the pause by itself after this long, such as 2h (default: never)")
	return cmd
}

func (c *cli) resume() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use: "resume TARGET…|--all", Short: "End a pause",
		Long:    "End the pauses that were made with the same arguments. --all ends the pause of the whole fleet, and leaves those of single targets.",
		Example: "  holdfast resume --all",
		RunE: func(cmd *cobra.Command, args []string) error {
			a, targets, err := openFor(args)
			if err != nil {
				return err
			}
			before, err := a.Records.Fleet(cmd.Context())
			if err != nil {
				return err
			}
			shared, err := c.changePauses(cmd.Context(), a, targets, func(kept []state.Pause) []state.Pause { return kept })
			if err != nil {
				return err
			}
			for _, target := range targets {
				if slices.ContainsFunc(before.Pauses, func(p state.Pause) bool { return p.Target.Is(target) }) {
					c.out.Line("Resumed: %s. Work goes on at its next event or sweep, or now with holdfast resync.", report.Plain(target.String()))
				} else {
					c.out.Line("There was no pause of %s.", report.Plain(target.String()))
				}
			}
			for _, pause := range shared.Pauses {
				c.notes.Notice("still in force: " + report.Pause(pause))
			}
			return nil
		},
	}
	targetsOrAll(cmd, &all)
	return cmd
}

// openFor reads the targets of a pause; none stands for the whole fleet.
func openFor(args []string) (*app.App, []message.Target, error) {
	targets, err := message.ParseTargets(args)
	if err != nil {
		return nil, nil, err
	}
	a, err := open()
	if err != nil {
		return nil, nil, err
	}
	if len(args) == 0 {
		targets = []message.Target{{}}
	}
	return a, targets, a.CheckTargets(targets)
}

// changePauses drops the targets' pauses and those that have run out, and lets change add others.
func (c *cli) changePauses(ctx context.Context, a *app.App, targets []message.Target, change func([]state.Pause) []state.Pause) (*state.Fleet, error) {
	shared, err := state.Update(ctx, a.Records, a.Records.Fleet, func(f *state.Fleet) bool {
		f.Pauses = change(slices.DeleteFunc(f.Pauses, func(p state.Pause) bool {
			return !p.Active(time.Now()) || slices.ContainsFunc(targets, p.Target.Is)
		}))
		return true
	})
	if err == nil && shared.Deployment == nil {
		c.noteAlone(a.State)
	}
	return shared, err
}
