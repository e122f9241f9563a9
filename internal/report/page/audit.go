package page

import (
	"bufio"
	"fmt"
	"html"
	"io"
	"slices"
	"strings"
	"time"

	"holdfast/internal/evidence"
	"holdfast/internal/fleet"
	"holdfast/internal/report"
)

// markup is HTML of our own. A document takes only constants for it.
type markup string

// document writes HTML, and escapes every value that it is given.
type document struct{ out *bufio.Writer }

func (d document) put(format markup, values ...string) {
	escaped := make([]any, len(values))
	for i, value := range values {
		escaped[i] = html.EscapeString(report.Plain(value))
	}
	_, _ = fmt.Fprintf(d.out, string(format), escaped...) // Flush reports any error
}

// WriteAudit writes an audit as one HTML file without a script, which can be filed, searched and printed.
func WriteAudit(w io.Writer, a *evidence.Audit) error {
	d := document{bufio.NewWriter(w)}
	style := asset("page.css") + asset("audit.css")
	d.put(`<!doctype html><html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src %s; img-src data:; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1"><meta name="color-scheme" content="light dark">
<title>Holdfast evidence of %s</title><link rel="icon" href="data:,"><style>`, hash(style), string(a.Day))
	_, _ = d.out.WriteString(style)
	d.put(`</style></head><body>
<header><p class="brand">Holdfast</p><p>Evidence of %s</p><p id="as-of" class="quiet">Read at %s</p></header>
<main><section id="answer" class="panel answer-%s"><h1>%s</h1><p class="tone">%s</p><p class="quiet">%s.</p></section>
<dl id="counts">`, string(a.Day), report.Clock(a.Made), string(a.Answer), report.AuditQuestion(a),
		report.AuditAnswer(a), report.AuditBasis(a))
	for _, verdict := range evidence.Verdicts {
		d.put(`<div class="panel"><dt class="tone %s">%s</dt><dd><b>%s</b></dd></div>`,
			string(verdict), words(verdict), fmt.Sprint(a.Machines[verdict]))
	}
	d.put("</dl>\n")
	name := auditNamer(a)
	d.gaps(a.Gaps, name)
	if len(a.Sets) > 0 {
		d.put(`<section><h2>Targets, worst first</h2><div class="panel" id="targets">`)
		for _, set := range slices.SortedStableFunc(slices.Values(a.Sets), func(x, y evidence.SetAudit) int {
			return rank(x) - rank(y)
		}) {
			d.set(set, name)
		}
		d.put("</div></section>\n")
	}
	d.list("Not checked: matched by no ExtensionSet", a.Unmatched)
	d.list("Not checked: excluded", a.Excluded)
	d.put(`<footer class="quiet"><p>Each machine is counted once, under its worst verdict of the day. Times are in UTC.
The evidence is of the moments of the checks, and says nothing of the time between them.</p><p>Subscriptions: %s</p></footer></main></body></html>
`, orDash(strings.Join(a.Subscriptions, ", ")))
	return d.out.Flush()
}

func words(verdict evidence.Verdict) string { return strings.ReplaceAll(string(verdict), "-", " ") }

func orDash(text string) string {
	if text == "" {
		return "–"
	}
	return text
}

func clock(t time.Time) string { return t.UTC().Format(time.TimeOnly) }

func rank(set evidence.SetAudit) int {
	if len(set.Findings) == 0 {
		return len(evidence.Verdicts)
	}
	return slices.Index(evidence.Verdicts, set.Findings[0].Verdict)
}

// auditNamer tells apart the targets of all the audit's subscriptions.
func auditNamer(a *evidence.Audit) func(fleet.ID) string {
	var scopes []fleet.ID
	for _, subscription := range a.Subscriptions {
		scopes = append(scopes, fleet.ID{Subscription: subscription})
	}
	return report.Namer(nil, scopes)
}

func (d document) gaps(gaps []evidence.Gap, name func(fleet.ID) string) {
	if len(gaps) == 0 {
		return
	}
	d.put(`<section id="gaps"><h2>Gaps in the evidence</h2><ul class="panel">`)
	for _, gap := range gaps {
		d.put(`<li><span class="tone unverified">gap</span> `)
		if gap.Target != (fleet.ID{}) {
			d.put(`<b title="%s">%s</b>: `, gap.Target.String(), name(gap.Target))
		}
		d.put("%s</li>\n", gap.Reason)
	}
	d.put("</ul></section>\n")
}

func (d document) list(title string, ids []fleet.ID) {
	if len(ids) == 0 {
		return
	}
	d.put(`<section><h2>%s</h2><ul class="panel">`, title)
	for _, id := range ids {
		d.put("<li><code>%s</code></li>\n", id.String())
	}
	d.put("</ul></section>\n")
}

func (d document) set(set evidence.SetAudit, name func(fleet.ID) string) {
	verdict := evidence.Verdict("empty")
	open := ""
	place := strings.TrimSuffix(name(set.Target), "/"+set.Target.Name)
	if len(set.Findings) > 0 {
		verdict = set.Findings[0].Verdict
		if verdict.Worse(evidence.Present) {
			open = " open"
		}
	}
	var counts, checks []string
	for _, v := range evidence.Verdicts {
		if n := set.Machines[v]; n > 0 {
			counts = append(counts, fmt.Sprint(n, " ", words(v)))
		}
	}
	for _, at := range set.Checks {
		checks = append(checks, clock(at))
	}
	d.put(
		`<details class="target"%s><summary class="line"><span class="tone %s">%s</span><span><b>%s</b> <span class="quiet">%s</span></span><span class="quiet">%s</span></summary>`,
		open, string(verdict), words(verdict), set.Target.Name, place, strings.Join(counts, ", "))
	d.put(`<div class="findings"><code class="id">%s</code><p class="quiet">Checked at %s. Instances: %s.</p>`,
		set.Target.String(), strings.Join(checks, ", "), orDash(report.Instances(set.Instances, len(set.Instances))))
	if len(set.Findings) > 0 {
		d.put(`<table><thead><tr><th>Verdict<th>Extension<th>Version<th>Status<th>Instance ids<th>Declaration</thead>`)
		for _, finding := range set.Findings {
			d.finding(finding, len(set.Instances))
		}
		d.put("</table>")
	}
	d.put("</div></details>\n")
}

func (d document) finding(f evidence.Finding, machines int) {
	instances := fmt.Sprint("all ", machines)
	status := string(f.Status) + " at " + clock(f.Checked)
	declared := "not declared"
	if len(f.Instances) < machines {
		instances = report.Instances(f.Instances, len(f.Instances))
	}
	if f.Relapses > 0 {
		status += ", " + report.Relapses(f.Relapses)
	}
	if !f.Fixed.IsZero() {
		status += ", working by " + clock(f.Fixed)
	}
	if f.Set != "" {
		declared = f.Set + ", revision " + orDash(f.Revision)
	}
	if f.Set != "" && f.Published != "" {
		declared += ", published as " + f.Published
	}
	d.put(`<tr><td class="tone %s">%s<td>%s<td>%s<td>%s<td>%s<td>%s`,
		string(f.Verdict), words(f.Verdict), f.Extension, orDash(f.Version), status, instances, declared)
	if f.Exception != nil {
		d.put(`<tr class="exception"><td><td colspan="5">Exception for %s`, report.Exception(*f.Exception, time.Time{}))
	}
}
