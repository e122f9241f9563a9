package cli

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"holdfast/internal/app"
	"holdfast/internal/drift"
	"holdfast/internal/report"
	"holdfast/internal/report/metrics"
	"holdfast/internal/report/page"
	"holdfast/internal/report/status"
	"holdfast/reconcile/rollout"
)

func (c *cli) status() *cobra.Command {
	var output format
	var required []string
	var allowExceptions bool
	cmd := &cobra.Command{
		Use: "status [TARGET…]", Short: "Show the last known status of each target",
		Long: "Show each target's last known status, the pauses and exceptions in force, what the declarations do not reach,\n" +
			"and who still holds an earlier version of a secret. It reads the records and Key Vault; plan reads Azure itself.\n\n" + targetHelp,
		Example: "  holdfast status\n  holdfast status ExtensionSet/agent --output json\n  holdfast status --output html > status.html\n" +
			"  holdfast status --require 'Microsoft.Azure.Monitor/AzureMonitor*Agent'",
		RunE: func(cmd *cobra.Command, args []string) error {
			rules, err := drift.ParseRules(required)
			if err != nil {
				return fmt.Errorf("--require: %w", err)
			} else if allowExceptions && len(rules) == 0 {
				return errors.New("--allow-exceptions needs --require")
			}
			a, err := open()
			if err != nil {
				return err
			}
			targets, err := app.Resolve(cmd.Context(), args, a.InRecords)
			if err == nil {
				targets, err = a.WithPools(cmd.Context(), targets)
			}
			if err != nil {
				return err
			}
			read := status.Read
			if output == asHTML || output == asPrometheus {
				read = status.ReadWithHistory
			}
			found, err := read(cmd.Context(), a.Records, a.Vaults, targets, a.Now())
			if err != nil {
				return err
			}
			if output == asHTML {
				if err := found.ReadArchive(cmd.Context(), a.Records, page.Reach); err != nil {
					return err
				}
			}
			found.Watch(a.Settings.Subscriptions)
			found.WatchGroups(a.Settings.ManagementGroups)
			found.Describe(cmd.Context(), a.CurrentDeclarations)
			found.Require(rules, allowExceptions)
			c.weighStatus(found, a.State)
			if output == asPrometheus {
				return metrics.Write(cmd.Context(), c.stdout, a.Records, found)
			}
			return c.showStatus(found, output, a.Now())
		},
	}
	outputFlag(cmd, &output, asCSV, asMarkdown, asHTML, asPrometheus)
	cmd.Flags().StringArrayVar(&required, "require", nil,
		"exit 2 unless every target has this `PUBLISHER/TYPE`; takes * and ?, and may be repeated")
	cmd.Flags().BoolVar(&allowExceptions, "allow-exceptions", false, "let a declared exception pass --require")
	return cmd
}

func (c *cli) weighStatus(found status.Report, state string) {
	for _, target := range found.Results {
		c.weigh(target.Status)
	}
	rolledBack := func(r rollout.Status) bool { return r.Status == rollout.RolledBack }
	if found.Unmet() || slices.ContainsFunc(found.Rollouts, rolledBack) {
		c.weigh(drift.Drifted)
	}
	if found.OwnersUnknown != "" {
		c.notes.Notice("owners are left out, since the declarations cannot be read: " + found.OwnersUnknown)
	}
	if stale := found.Stale(); stale != "" {
		c.notes.Notice(stale)
		c.weigh(drift.Drifted)
	}
	for _, problem := range unanswered(found, state) {
		c.notes.Error(problem)
		c.weigh(drift.Failed)
	}
	for _, problem := range found.Unreadable {
		c.notes.Error(errors.New(problem))
	}
	if len(found.Unreadable)+len(found.Coverage.Unreadable) > 0 {
		c.weigh(drift.Failed)
	}
}

// unanswered says what was asked for and has no status. A requirement checks unmatched scale sets itself.
func unanswered(found status.Report, state string) (problems []error) {
	unrecorded := found.Unrecorded()
	for _, asked := range found.Scope {
		answered := slices.ContainsFunc(found.Results, func(t status.Target) bool {
			return asked.Covers(t.Target, t.Sets)
		})
		switch {
		case slices.Contains(unrecorded, asked):
			problems = append(problems,
				fmt.Errorf("nothing is on record for %s; check the name, or wait for a sweep", asked))
		case !answered && len(found.Requirements) == 0:
			problems = append(problems,
				fmt.Errorf("%s has no status: the last sweep found nothing there that is declared", asked))
		}
	}
	if len(found.Scope)+len(found.Results)+len(found.Requirements) == 0 {
		problems = append(problems,
			fmt.Errorf("no target is on record in %s; check HOLDFAST_STATE, and that a declaration matches something",
				state))
	}
	return problems
}

func (c *cli) showStatus(found status.Report, output format, now time.Time) error {
	switch output {
	case asJSON:
		return report.JSON(c.stdout, found)
	case asCSV:
		return report.StatusCSV(c.stdout, found)
	case asMarkdown:
		return report.StatusMarkdown(c.stdout, found)
	case asHTML:
		return page.Write(c.stdout, found)
	}
	c.out.Status(found, now)
	return nil
}
