package report

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/evidence"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
)

// AuditQuestion puts an audit's question in words.
func AuditQuestion(a *evidence.Audit) string {
	return askedAbout(a.Extensions, a.Scope) + " on " + string(a.Day) + " (UTC)?"
}

// askedAbout is a question without its days.
func askedAbout(extensions []drift.Rule, scope []fleet.ID) string {
	what := "Was every declared extension"
	if len(extensions) > 0 {
		names := make([]string, len(extensions))
		for i, rule := range extensions {
			names[i] = string(rule)
		}
		what = "Was " + names[0]
		if len(names) > 1 {
			what = "Were " + strings.Join(names, " and ")
		}
	}
	where := ""
	if len(scope) > 0 {
		where = " of " + listOf(len(scope), scope, Name)
	}
	return what + " on every machine" + where
}

// AuditAnswer puts an audit's answer in words.
func AuditAnswer(a *evidence.Audit) string {
	var unknown []string
	if n := len(a.Gaps); n > 0 {
		unknown = append(unknown, "the evidence has "+phrase.Count(n, "gap"))
	}
	if n := a.Machines[evidence.Unverified]; n > 0 {
		unknown = append(unknown, phrase.Count(n, "machine")+" went unverified")
	}
	switch a.Answer {
	case evidence.No:
		return strings.Join(append([]string{
			"No: missing or failed on " + phrase.Count(a.Machines[evidence.Missing], "machine"),
		}, unknown...), ", and ") + "."
	case evidence.Unknown:
		return "Not known: " + strings.Join(unknown, ", and ") + "."
	case evidence.YesButExceptions:
		return "Yes, but for " + phrase.Count(a.Machines[evidence.Excepted], "machine") + " under an exception."
	}
	if a.Machines[evidence.Present] == 0 {
		return "Yes, in that no running machine was asked for it."
	}
	return "Yes, on every running machine, at every check."
}

// AuditBasis says how much evidence an audit rests on.
func AuditBasis(a *evidence.Audit) string {
	machines := 0
	for _, set := range a.Sets {
		machines += len(set.Instances)
	}
	text := fmt.Sprintf("%s in %s of %s",
		phrase.Count(machines, "machine"), phrase.Count(len(a.Sets), "target"),
		phrase.Count(len(a.Subscriptions), "subscription"))
	if a.Partial() {
		text += ", up to " + a.Made.Format(time.TimeOnly) + " of a day that is not over"
	}
	return text
}

// Instances lists so many runs of instance ids, as "0-3, 7".
func Instances(ids []string, shown int) string {
	follows := func(a, b string) bool {
		n, err := strconv.Atoi(a)
		return err == nil && b == strconv.Itoa(n+1)
	}
	var runs []string
	for from := 0; from < len(ids); {
		if len(runs) == shown {
			return fmt.Sprintf("%s and %d more", strings.Join(runs, ", "), len(ids)-from)
		}
		to := from
		for to+1 < len(ids) && follows(ids[to], ids[to+1]) {
			to++
		}
		runs = append(runs, ids[from])
		if to > from {
			runs[len(runs)-1] += "-" + ids[to]
		}
		from = to + 1
	}
	return strings.Join(runs, ", ")
}

var verdictColours = map[evidence.Verdict]colour{
	evidence.Missing:    red,
	evidence.Unverified: yellow,
	evidence.Excepted:   magenta,
	evidence.Present:    green,
	evidence.NotRunning: dim,
}

// Audit prints the answer, the gaps, and each finding that is not simply in order.
func (p *Printer) Audit(a *evidence.Audit) {
	p.Line("%s", Plain(AuditQuestion(a)))
	p.Line("%s", p.paint(answerColours[a.Answer], AuditAnswer(a)))
	ids := slices.Concat(a.Unmatched, a.Excluded)
	for _, set := range a.Sets {
		ids = append(ids, set.Target)
	}
	for _, gap := range a.Gaps {
		ids = append(ids, gap.Target)
	}
	name := namer(ids, itself)
	p.gaps(a.Gaps, name)
	for _, set := range a.Sets {
		p.findings(set, name)
	}
	var counts []string
	for _, verdict := range evidence.Verdicts {
		if n := a.Machines[verdict]; n > 0 {
			counts = append(counts,
				p.paint(verdictColours[verdict], fmt.Sprint(n, " ", strings.ReplaceAll(string(verdict), "-", " "))))
		}
	}
	p.Line("")
	p.Line("%s.", phrase.Detailed(AuditBasis(a), strings.Join(counts, ", ")))
	p.notChecked(a.Unmatched, a.Excluded, name)
}

func (p *Printer) notChecked(unmatched, excluded []fleet.ID, name func(fleet.ID) string) {
	if len(unmatched) > 0 {
		p.Line("Not checked, matched by no ExtensionSet: %s", listOf(namesShown, unmatched, name))
	}
	if len(excluded) > 0 {
		p.Line("Not checked, excluded: %s", listOf(namesShown, excluded, name))
	}
}

func (p *Printer) gaps(gaps []evidence.Gap, name func(fleet.ID) string) {
	if len(gaps) == 0 {
		return
	}
	var lines []string
	where := map[string][]fleet.ID{}
	for _, gap := range gaps {
		if where[gap.Reason] == nil {
			lines = append(lines, gap.Reason)
		}
		if gap.Target != (fleet.ID{}) {
			where[gap.Reason] = append(where[gap.Reason], gap.Target)
		}
	}
	for i, reason := range lines {
		if ids := where[reason]; ids != nil {
			lines[i] = listOf(namesShown, ids, name) + ": " + reason
		}
	}
	p.Line("")
	p.section(bold, "Gaps in the evidence", lines)
}

func (p *Printer) findings(set evidence.SetAudit, name func(fleet.ID) string) {
	headed := false
	for _, f := range set.Findings {
		if !f.Verdict.Worse(evidence.Present) && f.Exception == nil {
			continue
		}
		if !headed {
			headed = true
			p.Line("")
			p.Line("%s", p.paint(bold, name(set.Target)))
		}
		line := fmt.Sprintf("%s %s at %s on %d of %s: %s", f.Extension, f.Status, f.Checked.UTC().Format(time.TimeOnly),
			len(f.Instances), phrase.Count(len(set.Instances), "instance"), Instances(f.Instances, 5))
		if f.Set == "" {
			line += "; not declared there"
		}
		if f.Relapses > 0 {
			line += "; " + Relapses(f.Relapses)
		}
		if !f.Fixed.IsZero() {
			line += "; working by " + f.Fixed.UTC().Format(time.TimeOnly)
		}
		p.Line("  %s  %s", p.paint(verdictColours[f.Verdict], fmt.Sprintf("%-10s", f.Verdict)), Plain(line))
		if f.Exception != nil {
			p.Line("%14s%s", "", Plain(Exception(*f.Exception, time.Time{})))
		}
	}
}

// Relapses keeps a day's first fault and its last repair from being read as one outage.
func Relapses(count int) string {
	return "mended, and missing " + phrase.Count(count, "more time")
}

// AuditCSV writes a row for each gap, and for each extension on each machine.
func AuditCSV(w io.Writer, a *evidence.Audit) error {
	const instanceColumn = 7
	out := newSheet(w, "day", "verdict", "reason", "instance", "extension", "status", "version", "power", "checked",
		"mended",
		"extensionSet", "revision", "exceptionReason", "exceptionOwner", "exceptionExpires", "published")
	day := string(a.Day)
	for _, gap := range a.Gaps {
		out.row(gap.Target, day, "gap", gap.Reason)
	}
	for _, id := range a.Unmatched {
		out.row(id, day, "unmatched")
	}
	for _, id := range a.Excluded {
		out.row(id, day, "excluded")
	}
	for _, set := range a.Sets {
		if len(set.Findings) == 0 {
			out.row(set.Target, day, "empty", "it had no machines, or nothing was asked of them", "", "", "", "", "",
				stamp(set.Checks[0]))
		}
		for _, f := range set.Findings {
			again := ""
			if f.Relapses > 0 {
				again = Relapses(f.Relapses)
			}
			cells := []string{
				day, string(f.Verdict), again, "", f.Extension, string(f.Status), f.Version, string(f.Power),
				stamp(f.Checked), stamp(f.Fixed), f.Set, f.Revision,
			}
			var reason, owner, expires string
			if e := f.Exception; e != nil {
				reason, owner, expires = e.Reason, e.Owner, phrase.Expiry(e.Expires, time.RFC3339)
			}
			cells = append(cells, reason, owner, expires, f.Published)
			row := out.prepare(set.Target, cells...)
			for _, instance := range f.Instances {
				row[instanceColumn] = cell(instance)
				out.write(row)
			}
		}
	}
	return out.close()
}
