package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"holdfast/internal/app"
	"holdfast/internal/azure"
	"holdfast/internal/fleet"
	"holdfast/internal/report"
	"holdfast/internal/report/status"
)

func (c *cli) closeConflict() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use: "close-conflict TARGET…", Short: "End a conflict, once the other writer has stopped",
		Long: "Say that another writer has stopped undoing corrections, rather than wait until a correction has lasted an hour.\n" +
			"The targets are checked again, and corrected at once if they differ. If the writer goes on, they become\n" +
			"contested again after three more rounds.\n\n" + targetHelp,
		Example: "  holdfast close-conflict rg-prod/web --reason 'the pipeline now declares the agent'",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			a, err := open()
			if err != nil {
				return err
			}
			defer a.Close()
			return c.closeConflicts(cmd.Context(), a, args, azure.OneLine(reason))
		},
	}
	cmd.Flags().StringVar(&reason, "reason", "", "why it is over, for the history")
	return cmd
}

func (c *cli) closeConflicts(ctx context.Context, a *app.App, names []string, reason string) error {
	targets, err := app.Resolve(ctx, names, a.InRecords)
	if err != nil {
		return err
	}
	found, err := status.Read(ctx, a.Records, nil, targets, a.Now())
	if err != nil {
		return err
	}
	var problems []error
	for _, unreadable := range found.Unreadable {
		problems = append(problems, errors.New(unreadable))
	}
	contested := slices.DeleteFunc(found.Results, func(t status.Target) bool { return !t.Record.InConflict() })
	for _, asked := range targets {
		if !slices.ContainsFunc(contested, func(t status.Target) bool { return asked.Covers(t.Target, t.Sets) }) {
			problems = append(problems,
				fmt.Errorf("no conflict is on record for %s; holdfast status shows which targets are contested", asked))
		}
	}

	actor := a.Actor(ctx)
	var closed []fleet.ID
	for _, target := range contested {
		if err := a.CloseConflict(ctx, target.Target, actor, reason); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", target.Target, err))
			continue
		}
		closed = append(closed, target.Target)
		c.out.Line("Closed the conflict on %s.", report.Plain(report.Name(target.Target)))
	}
	if len(closed) > 0 {
		c.askForChecks(ctx, a, closed)
	}
	return errors.Join(problems...)
}

func (c *cli) askForChecks(ctx context.Context, a *app.App, ids []fleet.ID) {
	deployed, err := a.AskForChecks(ctx, ids)
	switch {
	case err != nil:
		c.notes.Notice("the handlers could not be asked to look now, so the next sweep will: " +
			azure.OneLine(err.Error()))
	case !deployed:
		c.notes.Notice("no handlers use this state, so the next apply does the checking")
	}
}
