package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"holdfast/internal/app"
	"holdfast/internal/fleet"
	"holdfast/internal/report"
	"holdfast/internal/spec/publish"
	"holdfast/internal/state"
)

// historyReport is the JSON output of history.
type historyReport struct {
	Version int `json:"version"`
	// Target is set if just one was asked for.
	Target    fleet.ID         `json:"target,omitzero"`
	Since     time.Time        `json:"since,omitzero"`
	Until     time.Time        `json:"until,omitzero"`
	History   []state.LogEntry `json:"history"`
	Published []publish.Origin `json:"published,omitempty"`
}

func (c *cli) history() *cobra.Command {
	var output format
	var since, until string
	cmd := &cobra.Command{
		Use: "history [TARGET…]", Short: "Show what changed, when, who acted, and how long each repair took",
		Long: "Show the change log of some targets, or of all, from the state. It makes no call to Azure.\n\n" +
			targetHelp + "\n\n" +
			"A TIME is " + timeHelp + ".",
		Example: "  holdfast history --since 24h\n  holdfast history rg-prod/web\n" +
			"  holdfast history ExtensionSet/base --since 2026-03-01 --until 2026-04-01 --output csv",
		RunE: func(cmd *cobra.Command, args []string) error {
			a, err := open()
			if err != nil {
				return err
			}
			period, err := parsePeriod(since, until, a.Now())
			if err != nil {
				return err
			}
			targets, err := app.Resolve(cmd.Context(), args, a.InRecords)
			if err != nil {
				return err
			}
			return c.showHistory(cmd.Context(), a, targets, period, output)
		},
	}
	cmd.Flags().StringVar(&since, "since", "",
		"show entries from this `TIME` on, such as 24h (default: all that are kept)")
	cmd.Flags().StringVar(&until, "until", "", "show entries from before this `TIME`")
	outputFlag(cmd, &output, asCSV)
	return cmd
}

func (c *cli) showHistory(
	ctx context.Context,
	a *app.App,
	targets []fleet.Target,
	period state.Period,
	output format,
) error {
	log, err := a.Records.ChangeLog(ctx, targets, period)
	if err != nil {
		return err
	}
	var problems []error
	for _, problem := range log.Unreadable {
		problems = append(problems, errors.New(problem))
	}
	for _, target := range log.Unknown {
		name := target.String()
		if target.ID.IsResource() {
			name = report.Name(target.ID)
		}
		if len(log.Unreadable) == 0 {
			problems = append(problems, fmt.Errorf("the state in %s has no record of %s", a.State, name))
		}
	}
	if len(problems) > 0 && len(log.Entries) == 0 {
		return errors.Join(problems...)
	}

	shown := historyReport{Version: 1, Since: period.From, Until: period.To, History: log.Entries}
	if len(targets) == 1 && targets[0].ID.Name != "" {
		shown.Target = targets[0].ID
		if len(log.Entries) > 0 {
			shown.Target = log.Entries[0].Target // as Azure spells it
		}
	}
	if output != asCSV {
		shown.Published = c.originsOf(ctx, a, publishedIn(log.Entries))
	}
	return errors.Join(append(problems, c.printHistory(shown, output))...)
}

func publishedIn(entries []state.LogEntry) (ids []string) {
	for i := range entries {
		if id := entries[i].Published; id != "" && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (c *cli) printHistory(shown historyReport, output format) error {
	switch {
	case output == asJSON:
		for i := range shown.History {
			shown.History[i].Summary = shown.History[i].Describe()
		}
		return report.JSON(c.stdout, shown)
	case output == asCSV:
		return report.ChangeLogCSV(c.stdout, shown.History)
	case len(shown.History) == 0 && shown.Since.IsZero() && shown.Until.IsZero():
		c.out.Line("Nothing has happened since Holdfast first looked.")
	case len(shown.History) == 0:
		c.out.Line("Nothing has happened in that time.")
	case shown.Target == fleet.ID{}:
		c.out.ChangeLog(shown.History)
	default:
		entries := make([]state.Entry, len(shown.History))
		for i := range entries {
			entries[i] = shown.History[i].Entry
		}
		c.out.History(entries)
	}
	c.out.Origins(shown.Published)
	return nil
}

const timeHelp = "how long ago, such as 90m, 24h or 7d; a date in UTC, as YYYY-MM-DD; or a moment, as 2026-03-01T14:00:00Z"

func parsePeriod(since, until string, now time.Time) (period state.Period, err error) {
	if period.From, err = parseTime("--since", since, now); err != nil {
		return period, err
	}
	if period.To, err = parseTime("--until", until, now); err != nil {
		return period, err
	}
	if !period.To.IsZero() && !period.From.Before(period.To) {
		return period, errors.New("--since must be earlier than --until")
	}
	return period, nil
}

// parseTime returns the zero time for a flag that was not given.
func parseTime(flag, text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return time.Time{}, nil
	}
	if ago, ok := parseLength(text); ok {
		return now.UTC().Add(-ago), nil
	}
	// The second form is the one that history prints.
	for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05Z07:00", time.DateOnly} {
		if at, err := time.Parse(layout, strings.ToUpper(text)); err == nil {
			return at.UTC(), nil
		}
	}
	return time.Time{}, fmt.Errorf("%s: %.40q is not a time; give %s", flag, text, timeHelp)
}

// parseLength reads a duration that is not negative, and that may begin with days.
func parseLength(text string) (length time.Duration, ok bool) {
	const mostDays = 36_500
	rest := strings.ToLower(strings.TrimSpace(text))
	if days, after, found := strings.Cut(rest, "d"); found {
		hours, err := time.ParseDuration(days + "h")
		if err != nil || hours < 0 || hours > mostDays*time.Hour {
			return 0, false
		}
		length, rest = 24*hours, after
		if rest == "" {
			return length, true
		}
	}
	more, err := time.ParseDuration(rest)
	return length + more, err == nil && more >= 0 && length+more >= 0
}
