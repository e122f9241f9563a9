package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"holdfast/internal/drift"
	"holdfast/internal/report"
)

func (c *cli) explain() *cobra.Command {
	var file string
	var output format
	cmd := &cobra.Command{
		Use:     "explain -f PATH TARGET",
		Short:   "Say which declarations match a target and why, and what holds it",
		Args:    cobra.ExactArgs(1),
		Long:    "Show which declarations match a target and why, what they add up to, and how it stands. Nothing is written.\n\n" + targetHelp,
		Example: "  holdfast explain -f fleet/ rg-prod/web",
		RunE: func(cmd *cobra.Command, targets []string) error {
			w, err := c.workOn(cmd.Context(), file)
			if err != nil {
				return err
			}
			plan, err := w.plan(cmd.Context(), &drift.Job{Explain: true}, targets)
			if err != nil {
				return err
			}
			for _, result := range plan.Results {
				w.weigh(result.Status)
			}
			plan.Coverage = nil
			w.notes.Notices(plan)
			if len(plan.Results) == 0 {
				return errors.New("there is no target to explain in " + targets[0])
			} else if output == asJSON {
				return report.OutcomeJSON(w.stdout, plan)
			}
			w.out.Explain(plan.Results)
			return nil
		},
	}
	fileFlag(cmd, &file)
	outputFlag(cmd, &output)
	return cmd
}
