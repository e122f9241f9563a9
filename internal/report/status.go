package report

import (
	"fmt"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/internal/report/status"
	"holdfast/internal/state"
)

const noRecords = "No target is on record. holdfast apply, or a deployment's next sweep, records those that match."

// Results gives a status report's targets in the form of a plan's.
func Results(report status.Report) []drift.Result {
	results := make([]drift.Result, len(report.Results))
	for i, t := range report.Results {
		results[i] = drift.Result{Target: t.Target, Changes: t.Record.Diff, Facts: t.Facts, Exceptions: t.Exceptions}
		results[i].SetSummary(t.Summary())
	}
	return results
}

// Status prints a line for each target, with what keeps it from being in sync.
func (p *Printer) Status(report status.Report, now time.Time) {
	p.pauses(report)
	if len(report.Pauses) > 0 {
		p.Line("")
	}
	p.targets(report, now)
	p.openRollouts(report.Rollouts, now)
	results := Results(report)
	p.exceptions(results, now)
	p.coverage(report.Coverage, results)
	p.declarations(report)
	p.secrets(report)
	p.requirements(report)
}

func (p *Printer) targets(report status.Report, now time.Time) {
	if len(report.Results) == 0 {
		p.Line(noRecords)
		return
	}
	name := namer(report.Results, func(t status.Target) fleet.ID { return t.Target })
	width := len("TARGET")
	for _, target := range report.Results {
		width = max(width, len([]rune(name(target.Target))))
	}
	p.Line("%s",
		p.paint(bold, fmt.Sprintf("%-*s  %-9s  %-7s  %s", width, "TARGET", "STATUS", "FOR", "INSTANCES CHECKED")))
	counts := map[drift.Status]int{}
	for _, target := range report.Results {
		counts[target.Status]++
		lasted, checked := "-", "not yet"
		if !target.Since.IsZero() {
			lasted = Duration(now.Sub(target.Since))
		}
		if !target.InstancesChecked.IsZero() {
			checked = Duration(now.Sub(target.InstancesChecked)) + " ago"
		} else if target.Target.IsDeclaration() {
			checked = "-"
		}
		p.Line("%-*s  %s  %-7s  %s",
			width, name(target.Target),
			p.paint(statusColours[target.Status], fmt.Sprintf("%-9s", Plain(string(target.Status)))),
			lasted, checked)
		if len(target.Changes) > 0 {
			p.Line("    needs: %s", Plain(strings.Join(target.Changes, ", ")))
		}
		p.reasons(target.Summary())
		if len(target.Owners) > 0 && !target.Status.AsDeclared() {
			p.Line("    owner: %s", Plain(strings.Join(target.Owners, ", ")))
		}
		p.facts(target.Facts)
	}
	p.Line("")
	p.totals(counts, len(report.Results))
}

func (p *Printer) pauses(report status.Report) {
	for _, pause := range report.Pauses {
		p.Line("%s", p.paint(magenta, Pause(pause)))
	}
}

func (p *Printer) secrets(report status.Report) {
	name := namer(report.Results, func(t status.Target) fleet.ID { return t.Target })
	for _, secret := range report.Secrets {
		p.secret(secret, name)
	}
}

func (p *Printer) secret(secret status.Secret, name func(fleet.ID) string) {
	p.Line("")
	p.Line("%s", p.paint(bold, "Secret "+Plain(secret.URL)))
	switch {
	case secret.Error != "":
		p.Line("  its latest version is not known: %s", Plain(secret.Error))
	case len(secret.Earlier) == 0:
		p.Line("  %s on the latest version, %.8s; none of those shown holds an earlier one in an extension",
			phrase.Count(secret.Current, "target"), Plain(secret.Latest))
	default:
		p.Line("  %s on the latest version, %.8s; %s",
			phrase.Count(secret.Current, "target"), Plain(secret.Latest), p.paint(yellow, "do not revoke these yet:"))
	}
	for _, holder := range secret.Earlier {
		p.Line("  %s  %s", name(holder.Target), Holding(holder))
	}
}

// Holding says which version of a secret a scale set has, and where.
func Holding(holder status.Holder) string {
	version := fmt.Sprintf("version %.8s", holder.Version)
	where := "on instances that have not been checked yet"
	if holder.Version == "" {
		version = "an unverified version"
	}
	if holder.Model {
		where = "in the model and on its instances"
	} else if holder.Instances != nil {
		where = "on " + phrase.Count(len(holder.Instances), "instance") + ": " + some(holder.Instances)
	}
	return Plain(holder.Extension + " has " + version + " " + where)
}

// Pause describes a pause in one line.
func Pause(pause state.Pause) string {
	line := "Paused: " + pause.Target.String() + ", since " + Clock(pause.Since)
	if !pause.Until.IsZero() {
		line += ", until " + Clock(pause.Until)
	}
	if pause.Reason != "" {
		line += " (" + pause.Reason + ")"
	}
	return Plain(line)
}
