package report

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/internal/report/status"
)

// OutcomeCSV writes a plan or an apply: a row for each field that differs, and
// one for a change without fields or a target without changes.
func OutcomeCSV(w io.Writer, outcome drift.Report) error {
	out := newSheet(w, "status", "reason", "extensionSets", "exceptions", "facts", "action", "extension", "reportOnly",
		"instances", "field", "have", "want")
	for _, result := range outcome.Results {
		target := []string{
			string(result.Status), result.Reason, strings.Join(result.Sets, ", "),
			exceptionList(result.Exceptions, time.Time{}), strings.Join(result.Facts, drift.ReasonSeparator),
		}
		if len(result.Changes) == 0 {
			out.row(result.Target, target...)
		}
		for _, change := range result.Changes {
			lead := slices.Concat(target, []string{
				string(change.Action),
				change.Name,
				strconv.FormatBool(change.ReportOnly),
				strings.Join(change.Instances, ", "),
			})
			if len(change.Fields) == 0 {
				out.row(result.Target, lead...)
			}
			for _, field := range change.Fields {
				out.row(result.Target, slices.Concat(lead, []string{field.Path, side(field.Have), side(field.Want)})...)
			}
		}
	}
	coverageRows(out, planCoverage(outcome))
	return out.close()
}

// StatusCSV writes a row for each target.
func StatusCSV(w io.Writer, report status.Report) error {
	out := newSheet(w, "status", "reason", "extensionSets", "exceptions", "facts", "since", "changes", "paused",
		"instances", "instancesWorking", "instancesChecked", "nextLook", "lastWriter", "earlierSecrets", "owners",
		"descriptions")
	earlier := earlierSecrets(report.Secrets)
	for _, target := range report.Results {
		var total, working, writer string
		if !target.InstancesChecked.IsZero() && !target.Target.IsDeclaration() {
			total = strconv.Itoa(target.Record.Check.Total)
		}
		if count, known := target.Working(); known {
			working = strconv.Itoa(count)
		}
		if target.LastWriter != nil {
			writer = target.LastWriter.String()
		}
		out.row(target.Target, string(target.Status), target.Reason, strings.Join(target.Sets, ", "),
			exceptionList(target.Exceptions, report.At), strings.Join(target.Facts, drift.ReasonSeparator),
			stamp(target.Since),
			strings.Join(target.Changes, ", "), strconv.FormatBool(report.PauseOf(target) != nil),
			total, working, stamp(target.InstancesChecked), stamp(target.NextLook), writer,
			strings.Join(earlier[target.Target.Key()], drift.ReasonSeparator),
			strings.Join(target.Owners, ", "), descriptions(&report, target))
	}
	for _, problem := range report.Unreadable {
		out.row(fleet.ID{}, string(status.Unreadable), problem)
	}
	coverageRows(out, report.Coverage)
	for _, q := range report.Requirements {
		for _, shortfall := range q.Shortfalls {
			out.row(shortfall.Target, "unmet",
				phrase.Detailed(string(q.Extension)+": "+string(shortfall.Cause), shortfall.Detail))
		}
	}
	return out.close()
}

// earlierSecrets says, by target, what it holds that is not known to be a secret's latest version.
func earlierSecrets(secrets []status.Secret) map[string][]string {
	byTarget := map[string][]string{}
	for _, secret := range secrets {
		name := secret.URL
		if secret.Error != "" {
			name += " (its latest version is not known)"
		}
		for _, holder := range secret.Earlier {
			key := holder.Target.Key()
			byTarget[key] = append(byTarget[key], name+": "+Holding(holder))
		}
	}
	return byTarget
}

// coverageRows fill the columns status, reason, extensionSets and exceptions.
func coverageRows(out *sheet, c status.Coverage) {
	rows := func(cause status.Cause, ids []fleet.ID) {
		for _, id := range ids {
			out.row(id, string(cause))
		}
	}
	rows(status.Unmatched, c.Unmatched)
	rows(status.Excluded, c.Excluded)
	for _, unreadable := range c.Unreadable {
		out.row(unreadable.Scope, string(status.Unreadable), unreadable.Reason)
	}
	rows(status.Unswept, c.Unswept)
	for _, id := range c.WithoutEvents {
		out.row(id, "no-events", withoutEvents)
	}
	for _, departure := range c.Left {
		out.row(departure.Subscription, "left", "it "+departureWords(departure))
	}
	for _, name := range c.Idle {
		out.row(fleet.ID{}, "idle", "the declaration matches no target", name)
	}
	for _, e := range c.IdleExceptions {
		out.row(fleet.ID{}, "idle", fmt.Sprintf("exception %d matches no target", e.Number), e.Set,
			Exception(e.Exception, time.Time{}))
	}
}
