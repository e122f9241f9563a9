package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/internal/app"
	"holdfast/internal/drift"
	"holdfast/internal/evidence"
	"holdfast/internal/fleet"
	"holdfast/internal/report"
	"holdfast/internal/report/page"
)

type reportFlags struct {
	at, from, to, grace string
	extensions          []string
	allowExceptions     bool
	output              format
}

func (c *cli) report() *cobra.Command {
	var flags reportFlags
	cmd := &cobra.Command{
		Use:   "report --at DATE | --from DATE --to DATE [TARGET…]",
		Short: "Say whether the extensions were on every machine on some days",
		Long: "Say whether the extensions were on every machine on a day, from the evidence that was kept then.\n" +
			"For a range of days it also gives the share of machine time covered, a trend, and every outage.\n" +
			"A TARGET is a name (web, vm:jump, arc:till), or the id of a scale set, machine, resource group or subscription.\n\n" +
			"Exit codes: 0, yes; 2, no, or the evidence has a gap, or an exception applied; 1, an error.",
		Example: "  holdfast report --at yesterday\n" +
			"  holdfast report --at 2026-03-01 --extension 'Microsoft.Azure.Monitor/AzureMonitor*Agent' --output html > evidence.html\n" +
			"  holdfast report --from 2026-01-01 --to 2026-03-31 --grace 15m --output html > quarter.html",
		RunE: func(cmd *cobra.Command, targets []string) error {
			a, err := open()
			if err != nil {
				return err
			}
			if flags.from+flags.to+flags.grace != "" {
				return c.reportRange(cmd.Context(), a, flags, targets)
			}
			return c.reportDay(cmd.Context(), a, flags, targets)
		},
	}
	cmd.Flags().StringVar(&flags.at, "at", "", "the `DATE` in UTC: YYYY-MM-DD, today or yesterday")
	cmd.Flags().StringVar(&flags.from, "from", "", "the first `DATE` of a range")
	cmd.Flags().StringVar(&flags.to, "to", "", "the last `DATE` of a range (default: yesterday)")
	cmd.Flags().StringVar(&flags.grace, "grace", "",
		"tolerate outages that are known to have lasted no longer than this `TIME`, such as 15m")
	cmd.Flags().StringArrayVar(&flags.extensions, "extension", nil,
		"ask about a `PUBLISHER/TYPE`, declared or not; takes * and ?, and may be repeated (default: all that were declared)")
	cmd.Flags().BoolVar(&flags.allowExceptions, "allow-exceptions", false,
		"exit 0 if only declared exceptions stand against a yes")
	cmd.MarkFlagsMutuallyExclusive("at", "from")
	cmd.MarkFlagsMutuallyExclusive("at", "to")
	outputFlag(cmd, &flags.output, asCSV, asHTML)
	return cmd
}

func (c *cli) reportDay(ctx context.Context, a *app.App, flags reportFlags, targets []string) error {
	now := a.Now()
	question, err := ask(flags.at, flags.extensions, now)
	if err != nil {
		return err
	}
	question.Scope, err = reportScope(ctx, a, question.Day, targets)
	if err != nil {
		return err
	}
	audit, err := a.Evidence().Audit(ctx, question, now)
	if err != nil {
		return err
	}
	c.weighAnswer(audit.Answer, flags)
	switch flags.output {
	case asJSON:
		return report.JSON(c.stdout, audit)
	case asCSV:
		return report.AuditCSV(c.stdout, audit)
	case asHTML:
		return page.WriteAudit(c.stdout, audit)
	}
	c.out.Audit(audit)
	c.out.Origins(c.originsOf(ctx, a, audit.Published))
	return nil
}

func (c *cli) weighAnswer(answer evidence.Answer, flags reportFlags) {
	if answer != evidence.Yes && (answer != evidence.YesButExceptions || !flags.allowExceptions) {
		c.exit = exitDiffers
	}
}

func ask(at string, extensions []string, now time.Time) (q evidence.Question, err error) {
	if q.Day, err = parseDay("--at", at, now); err != nil {
		return q, err
	}
	if q.Extensions, err = drift.ParseRules(extensions); err != nil {
		return q, fmt.Errorf("--extension: %w", err)
	}
	return q, nil
}

func reportScope(ctx context.Context, a *app.App, day evidence.Day, names []string) (scope []fleet.ID, err error) {
	targets, err := app.Resolve(ctx, names, a.InEvidence(day))
	if err != nil {
		return nil, err
	}
	for _, target := range targets {
		if target.Set != "" || target.ID.IsDeclaration() {
			return nil, fmt.Errorf(
				"%s is a declaration: name a scale set, machine, resource group or subscription, or use --extension",
				target)
		}
		scope = append(scope, target.ID)
	}
	return scope, nil
}

func parseDay(flag, text string, now time.Time) (evidence.Day, error) {
	today := evidence.DayOf(now)
	text = strings.TrimSpace(text)
	switch strings.ToLower(text) {
	case "":
		return "", errors.New("give the day with " + flag +
			": YYYY-MM-DD, today or yesterday; --from and --to give a range")
	case "today":
		return today, nil
	case "yesterday":
		return evidence.DayOf(now.UTC().AddDate(0, 0, -1)), nil
	}
	at, err := time.Parse(time.DateOnly, text)
	if err != nil {
		return "", fmt.Errorf("%s: %.40q is not a date; use YYYY-MM-DD, today or yesterday", flag, text)
	}
	if evidence.DayOf(at) > today {
		return "", fmt.Errorf("%s: %s has not begun; in UTC it is %s", flag, text, today)
	}
	return evidence.DayOf(at), nil
}
