package report

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"holdfast/internal/evidence"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
)

// RangeQuestion puts a range's question in words.
func RangeQuestion(a *evidence.RangeAudit) string {
	when := " from " + string(a.From) + " to " + string(a.To)
	if a.From == a.To {
		when = " on " + string(a.From)
	}
	return askedAbout(a.Extensions, a.Scope) + when + " (UTC)?"
}

// RangeAnswer puts a range's answer in words.
func RangeAnswer(a *evidence.RangeAudit) string {
	var unknown []string
	if n := len(a.Gaps); n > 0 {
		unknown = append(unknown, "the evidence has "+phrase.Count(n, "gap"))
	}
	if len(a.Unverified) > 0 {
		unknown = append(unknown, "some machines went unverified")
	}
	switch {
	case a.Answer == evidence.No:
		return strings.Join(append([]string{"No: " + phrase.Count(len(a.Outages)-a.Tolerated(), "outage")},
			unknown...), ", and ") + "."
	case a.Answer == evidence.Unknown:
		return "Not known: " + strings.Join(unknown, ", and ") + "."
	case a.Answer == evidence.YesButExceptions:
		return "Yes, but for machines under an exception."
	case a.Tolerated() > 0:
		return "Yes, but for " + phrase.Count(a.Tolerated(), "outage") + " within the grace."
	case a.Coverage == nil:
		return "Yes, in that no running machine was asked for it."
	}
	return "Yes, on every running machine, at every check."
}

// RangeGrace states the grace, and what it has excused.
func RangeGrace(a *evidence.RangeAudit) string {
	if a.Grace == 0 {
		return "No grace: every outage counts."
	}
	return fmt.Sprintf(
		"Grace: outages of up to %s are tolerated, which is %d of %d. Their time is not counted as covered.",
		strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(a.Grace.String()), a.Tolerated(), len(a.Outages))
}

// RangeBasis says how much evidence a range rests on.
func RangeBasis(a *evidence.RangeAudit) string {
	text := fmt.Sprintf("%s of %s, over %s",
		phrase.Count(a.Targets, "target"), phrase.Count(len(a.Subscriptions), "subscription"),
		phrase.Count(len(a.Days), "day"))
	if a.Partial() {
		text += ", up to " + a.Made.Format(time.TimeOnly) + " of a day that is not over"
	}
	return text
}

// Covered is a share as a percentage. It rounds down, so that only all of the time reads 100%.
func Covered(share evidence.Share) string {
	switch {
	case share.Coverage == nil:
		return "-"
	case share.Time.Total() == share.Time.Covered:
		return "100%"
	}
	const steps = 100_000
	return strconv.FormatFloat(min(math.Floor(*share.Coverage*steps+1e-6), steps-1)*100/steps, 'f', 3, 64) + "%"
}

// RangeTime says where the machine time went.
func RangeTime(a *evidence.RangeAudit) string {
	if a.Coverage == nil {
		return "No machine is known to have run."
	}
	var rest []string
	for _, part := range []struct {
		seconds float64
		word    string
	}{
		{a.Time.Missing, "missing"},
		{a.Time.Unverified, "unverified"},
		{a.Time.Excepted, "excepted"},
		{a.Time.Unknown, "not known"},
	} {
		if part.seconds > 0 {
			rest = append(rest, machineTime(part.seconds)+" "+part.word)
		}
	}
	text := "Covered: " + Covered(a.Share) + " of " + machineTime(a.Time.Total()) + " of machine time"
	if len(rest) > 0 {
		text += "; " + strings.Join(rest, ", ")
	}
	return text + "."
}

// machineTime is in hours where a time.Duration might not hold it.
func machineTime(seconds float64) string {
	if hours := seconds / 3600; hours >= 48 {
		return fmt.Sprintf("%.0fh", hours)
	}
	return Duration(time.Duration(seconds * float64(time.Second)))
}

// OutageLength says how long an outage lasted, and no more exactly than is known.
func OutageLength(o *evidence.Outage) string {
	length := Duration(o.End.Sub(o.Start))
	switch {
	case o.Open:
		return length + " or more"
	case !o.Earliest.IsZero():
		return length + " to " + Duration(o.End.Sub(o.Earliest))
	}
	return length
}

// OutageCause says why an extension was missing.
func OutageCause(o *evidence.Outage) string {
	switch o.Cause {
	case evidence.Removed:
		if o.By == nil {
			return "removed by an unknown writer"
		}
		return "removed by " + o.By.String()
	case evidence.NotInstalled:
		if o.By == nil {
			return "not yet installed"
		}
		return "not installed, after a write by " + o.By.String()
	case evidence.FailedThere:
		if o.After == "" {
			return "failed"
		}
		return "failed after Holdfast's " + o.After
	}
	return "found absent; no event says why"
}

// OutageReach says which machines were without it.
func OutageReach(o *evidence.Outage) string {
	switch {
	case o.Machines == 0:
		return "in the model"
	case o.Target.IsMachine():
		return "on the machine"
	}
	return "on " + phrase.Count(o.Machines, "machine") + " (" + Instances(o.Instances, 5) + ")"
}

// Days words a run of days.
func Days(span evidence.Span) string {
	if span.Day == span.LastDay {
		return string(span.Day)
	}
	return string(span.Day) + " to " + string(span.LastDay)
}

// RangeFinding words an extension that was unverified, or under an exception.
func RangeFinding(f *evidence.RangeFinding) string {
	text := f.Extension + " on up to " + phrase.Count(f.Machines, "machine")
	if f.Exception != nil {
		text += ": " + Exception(*f.Exception, time.Time{})
	}
	return text
}

// RangeNamer names the targets of a range so that no two read alike.
func RangeNamer(a *evidence.RangeAudit) func(fleet.ID) string {
	return namer(a.Subscriptions, func(subscription string) fleet.ID { return fleet.ID{Subscription: subscription} })
}

var answerColours = map[evidence.Answer]colour{
	evidence.Yes: green, evidence.YesButExceptions: magenta, evidence.Unknown: yellow, evidence.No: red,
}

// Range prints the answer, the trend, and every outage and gap.
func (p *Printer) Range(a *evidence.RangeAudit) {
	name := RangeNamer(a)
	p.Line("%s", Plain(RangeQuestion(a)))
	p.Line("%s", p.paint(answerColours[a.Answer], RangeAnswer(a)))
	p.Line("%s", RangeTime(a))
	p.Line("%s", RangeGrace(a))

	p.Line("")
	p.Line("%s", p.paint(bold, "DAY         ANSWER    COVERED  OUTAGES  GAPS"))
	for _, day := range a.Days {
		answer := p.paint(answerColours[day.Answer], fmt.Sprintf("%-8s", day.Answer))
		p.Line("%s  %s  %7s  %7d  %4d", day.Day, answer, Covered(day.Share), day.Outages, day.Gaps)
	}

	var outages []string
	for i := range a.Outages {
		o := &a.Outages[i]
		line := fmt.Sprintf("%s  %s: %s %s, for %s: %s",
			Clock(o.Start), name(o.Target), o.Extension, OutageReach(o), OutageLength(o), OutageCause(o))
		if o.Tolerated {
			line += " (tolerated)"
		}
		outages = append(outages, line)
	}
	p.list("Outages", outages)
	p.list("Gaps in the evidence", rangeGaps(a.Gaps, name))
	p.list("Unverified", rangeFindings(a.Unverified, name))
	p.list("Under an exception", rangeFindings(a.Excepted, name))

	p.Line("")
	p.Line("%s.", RangeBasis(a))
	p.notChecked(a.Unmatched, a.Excluded, name)
}

func (p *Printer) list(heading string, lines []string) {
	if len(lines) > 0 {
		p.Line("")
		p.section(bold, heading, lines)
	}
}

// rangeGaps has one line for the targets that have the same gap on the same days.
func rangeGaps(gaps []evidence.RangeGap, name func(fleet.ID) string) (lines []string) {
	var order []evidence.RangeGap
	where := map[evidence.RangeGap][]fleet.ID{}
	for _, gap := range gaps {
		target := gap.Target
		gap.Target = fleet.ID{}
		if where[gap] == nil {
			order = append(order, gap)
		}
		where[gap] = append(where[gap], target)
	}
	for _, gap := range order {
		line := Days(gap.Span) + "  "
		if ids := slices.DeleteFunc(where[gap], func(id fleet.ID) bool { return id == fleet.ID{} }); len(ids) > 0 {
			line += listOf(namesShown, ids, name) + ": "
		}
		lines = append(lines, line+gap.Reason)
	}
	return lines
}

func rangeFindings(findings []evidence.RangeFinding, name func(fleet.ID) string) (lines []string) {
	for i := range findings {
		lines = append(lines, Days(findings[i].Span)+"  "+name(findings[i].Target)+": "+RangeFinding(&findings[i]))
	}
	return lines
}

// RangeCSV writes a row for the whole range, and one for each day, outage, gap and finding.
func RangeCSV(w io.Writer, a *evidence.RangeAudit) error {
	out := newSheet(w, "row", "start", "end", "answer", "covered", "reason", "extension", "machines",
		"seconds", "earliestStart", "seenToEnd", "tolerated", "extensionSet", "revision", "published")
	none := fleet.ID{}
	covered := func(share evidence.Share) string { return strings.TrimPrefix(Covered(share), "-") }
	out.row(none, "range", string(a.From), string(a.To), string(a.Answer), covered(a.Share), RangeGrace(a))
	for _, day := range a.Days {
		out.row(none, "day", string(day.Day), string(day.Day), string(day.Answer), covered(day.Share))
	}
	for i := range a.Outages {
		o := &a.Outages[i]
		out.row(o.Target, "outage", stamp(o.Start), stamp(o.End), "", "", OutageCause(o), o.Extension,
			strconv.Itoa(o.Machines),
			strconv.FormatFloat(o.Seconds, 'f', 1, 64), stamp(o.Earliest), strconv.FormatBool(!o.Open),
			strconv.FormatBool(o.Tolerated),
			o.Set, o.Revision, o.Published)
	}
	for _, gap := range a.Gaps {
		out.row(gap.Target, "gap", string(gap.Day), string(gap.LastDay), "", "", gap.Reason)
	}
	for _, f := range slices.Concat(a.Unverified, a.Excepted) {
		verdict := evidence.Unverified
		if f.Exception != nil {
			verdict = evidence.Excepted
		}
		out.row(f.Target, string(verdict), string(f.Day), string(f.LastDay), "", "", RangeFinding(&f), f.Extension,
			strconv.Itoa(f.Machines))
	}
	for _, id := range a.Unmatched {
		out.row(id, "unmatched")
	}
	for _, id := range a.Excluded {
		out.row(id, "excluded")
	}
	return out.close()
}
