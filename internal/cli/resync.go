package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"holdfast/internal/message"
	"holdfast/internal/phrase"
)

func (c *cli) resync() *cobra.Command {
	m := message.Message{Type: message.Resync}
	cmd := &cobra.Command{
		Use: "resync TARGET…|--all", Short: "Ask the handlers to look at scale sets now",
		Long:    "Queue a re-sync: the handlers check the targets and their instances, and correct them.\n\n" + targetHelp,
		Example: "  holdfast resync --all\n  holdfast resync ExtensionSet/agent --adopt",
		RunE: func(cmd *cobra.Command, targets []string) error {
			if m.Targets = targets; m.All && m.Force {
				return errors.New("--force is for named targets, not for --all")
			}
			a, err := open()
			if err != nil {
				return err
			}
			defer a.Close()
			if err := a.CheckResync(m); err != nil {
				return err
			}
			correlation, err := a.QueueResync(cmd.Context(), m)
			if err != nil {
				return err
			}
			what := phrase.Count(len(targets), "target")
			if m.All {
				what = "the whole fleet"
			}
			c.out.Line("Queued a re-sync of %s. Its log lines carry the correlation id %s.", what, correlation)
			named, _ := message.ParseTargets(targets) // CheckResync has read them
			c.noteUndeclared(cmd.Context(), a, named)
			return nil
		},
	}
	targetsOrAll(cmd, &m.All)
	releaseFlags(cmd, &m.Adopt, &m.Force)
	return cmd
}
