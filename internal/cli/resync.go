package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"holdfast/internal/app"
	"holdfast/internal/azure"
	"holdfast/internal/fleet"
	"holdfast/internal/message"
	"holdfast/internal/phrase"
)

func (c *cli) resync() *cobra.Command {
	m := message.Message{Type: message.Resync}
	cmd := &cobra.Command{
		Use: "resync TARGET…|--all", Short: "Have the deployment check and correct targets now",
		Long:    "Have the handlers (a deployment's function instances) check the targets and their machines now, and correct them.\n\n" + targetHelp,
		Example: "  holdfast resync --all\n  holdfast resync ExtensionSet/agent --adopt",
		RunE: func(cmd *cobra.Command, targets []string) error {
			m.Targets = targets
			if m.All && m.Force {
				return errors.New("--force is for named targets, not for --all")
			}
			a, err := open()
			if err != nil {
				return err
			}
			defer a.Close()
			if err := m.ValidateRequest(); err != nil {
				return err
			}
			if m.Force {
				targets, err = c.acceptDepartures(cmd.Context(), a, targets)
				if err != nil {
					return err
				}
			}
			found, mistakes := a.ResyncFinder().FindAll(cmd.Context(), targets)
			if len(found) == 0 && !m.All {
				return mistakes
			}
			m.Targets = fleet.Texts(app.Targets(found))
			correlation, err := a.QueueResync(cmd.Context(), m)
			if err != nil {
				return errors.Join(err, mistakes)
			}
			what := phrase.Count(len(found), "target")
			if m.All {
				what = "the whole fleet"
			}
			c.out.Line("Queued a re-sync of %s. Its log lines carry the correlation id %s.", what, correlation)
			for _, target := range found {
				if target.Unchecked != nil {
					c.notes.Notice(azure.OneLine(target.Unchecked.Error()))
				}
			}
			return mistakes
		},
	}
	targetsOrAll(cmd, &m.All)
	releaseFlags(cmd, &m.Adopt, &m.Force)
	return cmd
}

// acceptDepartures lets go of the targets that are subscriptions which have left their management
// group, and returns the others.
func (c *cli) acceptDepartures(ctx context.Context, a *app.App, targets []string) ([]string, error) {
	accepted, others, err := a.AcceptDepartures(ctx, targets)
	if err != nil {
		return nil, err
	}
	for _, subscription := range accepted {
		c.out.Line("Subscription %s has left its management group, and is no longer shown.", subscription)
	}
	return others, nil
}
