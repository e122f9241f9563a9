package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"holdfast/internal/doctor"
	"holdfast/internal/phrase"
	"holdfast/internal/report"
)

func (c *cli) doctor() *cobra.Command {
	var output format
	var options doctor.Options
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check what a deployment depends on, and say how to fix it",
		Long: "Check the credential, state, declarations, vault access, permissions, handlers, event subscriptions, queue and receivers.\n" +
			"Exit code 1 means that a check failed, or could not be made.",
		Example: "  holdfast doctor\n  holdfast doctor --output json\n  holdfast doctor --notify platform",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			found, err := doctor.Run(cmd.Context(), options)
			if err != nil {
				return err
			}
			if !found.Healthy {
				c.exit = exitError
			}
			if output == asJSON {
				return report.JSON(c.stdout, found)
			}
			c.showFindings(found.Findings)
			return nil
		},
	}
	outputFlag(cmd, &output)
	cmd.Flags().StringSliceVar(&options.Notify, "notify", nil,
		"send a test to the Receiver of this `NAME`; may be repeated")
	return cmd
}

func (c *cli) showFindings(findings []doctor.Finding) {
	counts := map[doctor.Status]int{}
	for _, f := range findings {
		counts[f.Status]++
		c.out.Line("%-9s  %-12s  %s", f.Status, f.Check, f.Detail)
		if f.Remedy != "" {
			c.out.Line("%25sremedy: %s", "", f.Remedy)
		}
	}
	var totals []string
	for _, status := range []doctor.Status{doctor.OK, doctor.Warning, doctor.Failed, doctor.Unchecked, doctor.Skipped} {
		if n := counts[status]; n > 0 {
			totals = append(totals, fmt.Sprintf("%d %s", n, status))
		}
	}
	c.out.Line("%s: %s.", phrase.Count(len(findings), "check"), strings.Join(totals, ", "))
}
