package page

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"holdfast/internal/evidence"
	"holdfast/internal/fleet"
	"holdfast/internal/report"
	"holdfast/internal/spec/publish"
)

// WriteRange writes the audit of a run of days as one HTML file without a script.
func WriteRange(w io.Writer, a *evidence.RangeAudit, origins []publish.Origin) error {
	d := document{bufio.NewWriter(w)}
	style := asset("page.css") + asset("audit.css") + asset("range.css")
	days := report.Days(evidence.Span{Day: a.From, LastDay: a.To})
	d.put(`<!doctype html><html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src %s; img-src data:; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1"><meta name="color-scheme" content="light dark">
<title>Holdfast evidence of %s</title><link rel="icon" href="data:,"><style>`, hash(style), days)
	_, _ = d.out.WriteString(style)
	d.put(`</style></head><body>
<header><p class="brand">Holdfast</p><p>Evidence of %s</p><p id="as-of" class="quiet">Read at %s</p></header>
<main><section id="answer" class="panel answer-%s"><h1>%s</h1><p class="tone">%s</p><p>%s</p><p>%s</p><p class="quiet">%s.</p></section>
`, days, report.Clock(a.Made), string(a.Answer),
		report.RangeQuestion(a), report.RangeAnswer(a), report.RangeTime(a), report.RangeGrace(a), report.RangeBasis(a))

	name := report.RangeNamer(a)
	d.trend(a.Days)
	d.outages(a.Outages, name)
	var gaps []string
	for _, gap := range a.Gaps {
		line := report.Days(gap.Span) + ": "
		if gap.Target != (fleet.ID{}) {
			line += name(gap.Target) + ": "
		}
		gaps = append(gaps, line+gap.Reason)
	}
	d.lines("Gaps in the evidence", gaps)
	d.lines("Unverified", findingLines(a.Unverified, name))
	d.lines("Under an exception", findingLines(a.Excepted, name))
	var versions []string
	for _, origin := range origins {
		versions = append(versions, report.Published(origin.Entry))
	}
	d.lines("Published versions", versions)
	d.list("Not checked: matched by no ExtensionSet", a.Unmatched)
	d.list("Not checked: excluded", a.Excluded)
	d.put(`<footer class="quiet"><p>What a check found is taken to hold until the next. Times are in UTC.</p>
<p>Subscriptions: %s</p></footer></main></body></html>
`, orDash(strings.Join(a.Subscriptions, ", ")))
	return d.out.Flush()
}

// trend has a bar for each day.
// Its scale begins a little under the worst day, since most differ by less than a percent.
func (d document) trend(days []evidence.DayTrend) {
	floor := 0.99
	for _, day := range days {
		if day.Coverage != nil {
			floor = min(floor, max(0, *day.Coverage-(1-*day.Coverage)/4))
		}
	}
	d.put(`<section id="trend"><h2>Machine time covered, by day</h2><div class="panel findings">
<svg role="img" aria-label="A bar for each day; the table below has the figures" viewBox="0 0 %s 100" preserveAspectRatio="none">`,
		fmt.Sprint(10*len(days)))
	for i, day := range days {
		height := 2.0
		if day.Coverage != nil {
			height = max(height, 100*(*day.Coverage-floor)/(1-floor))
		}
		d.put(`<rect class="answer-%s" x="%s" y="%s" width="8" height="%s"><title>%s: %s, %s</title></rect>`,
			string(day.Answer), fmt.Sprint(10*i+1), fmt.Sprintf("%.1f", 100-height), fmt.Sprintf("%.1f", height),
			string(day.Day), string(day.Answer), report.Covered(day.Share))
	}
	d.put(`</svg><p class="quiet">The scale runs from %s to 100%%. The colour is the day's answer.</p>
<details><summary>Each day</summary><table><thead><tr><th>Day<th>Answer<th>Covered<th>Outages<th>Gaps</thead>`,
		fmt.Sprintf("%.1f%%", 100*floor))
	for _, day := range days {
		d.put(`<tr><td>%s<td class="tone answer-%s">%s<td>%s<td>%s<td>%s`,
			string(day.Day), string(day.Answer), string(day.Answer), report.Covered(day.Share),
			fmt.Sprint(day.Outages), fmt.Sprint(day.Gaps))
	}
	d.put("</table></details></div></section>\n")
}

func (d document) outages(outages []evidence.Outage, name func(fleet.ID) string) {
	if len(outages) == 0 {
		return
	}
	d.put(`<section id="outages"><h2>Outages</h2><div class="panel findings">
<table><thead><tr><th>Start<th>Target<th>Extension<th>Missing<th>Length<th>Cause<th>Declaration</thead>`)
	for i := range outages {
		o := &outages[i]
		tone := "missing"
		length := report.OutageLength(o)
		declared := o.Set
		if o.Tolerated {
			tone, length = "present", length+", tolerated"
		}
		if o.Published != "" {
			declared += ", published as " + o.Published
		}
		d.put("<tr><td>%s<td title=\"%s\">%s<td>%s<td>%s<td class=\"tone %s\">%s<td>%s<td>%s\n",
			report.Clock(o.Start), o.Target.String(),
			name(o.Target), o.Extension, report.OutageReach(o), tone, length, report.OutageCause(o),
			orDash(strings.TrimPrefix(declared, ", ")))
	}
	d.put("</table></div></section>\n")
}

func findingLines(findings []evidence.RangeFinding, name func(fleet.ID) string) (lines []string) {
	for i := range findings {
		lines = append(lines,
			report.Days(findings[i].Span)+": "+name(findings[i].Target)+": "+report.RangeFinding(&findings[i]))
	}
	return lines
}

func (d document) lines(title string, lines []string) {
	if len(lines) == 0 {
		return
	}
	d.put(`<section><h2>%s</h2><ul class="panel">`, title)
	for _, line := range lines {
		d.put("<li>%s</li>\n", line)
	}
	d.put("</ul></section>\n")
}
