package report

import (
	"encoding/json"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/phrase"
	"holdfast/internal/spec"
)

const noMatch = "No declaration matches any target."

// Outcome prints all of a plan or an apply but its notices.
func (p *Printer) Outcome(outcome drift.Report, declarations *spec.Declarations) {
	p.Diff(outcome.Results)
	p.exceptions(outcome.Results, time.Time{})
	p.coverage(planCoverage(outcome), outcome.Results)
	p.Waves(outcome, declarations)
	p.concerned(outcome)
}

// quiet reports whether there is no more to say of a target than that it is in sync.
func quiet(result drift.Result) bool {
	return result.Status == drift.InSync && result.Reason == "" && len(result.Facts) == 0
}

// Diff prints each target that is not simply in sync, and a count of all.
func (p *Printer) Diff(results []drift.Result) {
	if len(results) == 0 {
		p.Line(noMatch)
		return
	}
	p.results(results)
	counts := map[drift.Status]int{}
	for _, result := range results {
		counts[result.Status]++
	}
	p.totals(counts, len(results))
}

func (p *Printer) results(results []drift.Result) {
	name := namer(results, targetOf)
	for _, result := range results {
		if quiet(result) {
			continue
		}
		p.Line("%s  %s",
			p.paint(bold, name(result.Target)), p.paint(statusColours[result.Status], string(result.Status)))
		for _, change := range result.Changes {
			p.change(change)
		}
		if result.Status != drift.Corrected || len(result.Changes) == 0 {
			p.reasons(result.Summary())
		}
		p.facts(result.Facts)
		p.Line("")
	}
}

var signs = map[drift.Action]struct {
	sign   string
	colour colour
}{
	drift.Add: {"+", green}, drift.Create: {"+", green}, drift.Update: {"~", yellow},
	drift.Replace: {"±", magenta}, drift.Remove: {"-", red}, drift.Upgrade: {"↑", cyan},
}

// outline returns what goes on a change's own line, and the fields that are left for lines of theirs.
func outline(change drift.Change) (remark string, fields []drift.Field) {
	var aside []string
	fields = change.Fields
	if change.Action == drift.Add && len(fields) >= 3 && fields[0].Path == "publisher" {
		// Publisher, type and version lead an add's fields, and fit on its own line.
		aside = append(aside, text(fields[0].Want)+"/"+text(fields[1].Want)+" "+text(fields[2].Want))
		fields = fields[3:]
	}
	if len(change.Instances) > 0 {
		aside = append(aside, "on "+phrase.Count(len(change.Instances), "instance")+": "+some(change.Instances))
	}
	if change.ReportOnly {
		aside = append(aside, "(reported only)")
	}
	return strings.Join(aside, " "), fields
}

func fromNothing(change drift.Change) bool {
	return change.Action == drift.Add || change.Action == drift.Create
}

func (p *Printer) change(change drift.Change) {
	remark, fields := outline(change)
	style := signs[change.Action]
	p.Line("  %s  %s",
		p.paint(style.colour, style.sign+" "+string(change.Action)+" "+Plain(change.Name)), p.paint(dim, Plain(remark)))
	for _, field := range fields {
		have, want := excerpts(side(field.Have), side(field.Want))
		if fromNothing(change) {
			p.Line("      %s: %s", Plain(field.Path), p.paint(green, want))
		} else {
			p.Line("      %s: %s → %s", Plain(field.Path), p.paint(red, have), p.paint(green, want))
		}
	}
}

// side returns one side of a difference as JSON, or "" if it is missing. A
// missing side comes back from a record as null.
func side(raw json.RawMessage) string {
	if string(raw) == "null" {
		return ""
	}
	return string(raw)
}

func text(raw json.RawMessage) (s string) {
	_ = json.Unmarshal(raw, &s) // anything else shows as nothing
	return s
}

// excerpts shortens two long values to the part where they begin to differ.
func excerpts(have, want string) (string, string) {
	const width, lead = 100, 20
	a, b := []rune(have), []rune(want)
	same := 0
	for same < len(a) && same < len(b) && a[same] == b[same] {
		same++
	}
	cut := func(value []rune) string {
		if len(value) == 0 {
			return "(none)"
		}
		if max(len(a), len(b)) > width && same > lead {
			value = append([]rune("…"), value[same-lead:]...)
		}
		if len(value) > width {
			value = append(value[:width:width], '…')
		}
		return Plain(string(value))
	}
	return cut(a), cut(b)
}

// Notices prints each notice once, with the scale sets that it is about.
func (p *Printer) Notices(report drift.Report) {
	for _, notice := range report.Notices {
		p.Notice(notice)
	}
	name := namer(report.Results, targetOf)
	var order []string
	about := map[string][]string{}
	for _, result := range report.Results {
		for _, notice := range result.Notices {
			if about[notice] == nil {
				order = append(order, notice)
			}
			about[notice] = append(about[notice], name(result.Target))
		}
	}
	for _, notice := range order {
		p.Notice(some(about[notice]) + ": " + notice)
	}
}
