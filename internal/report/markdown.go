package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/phrase"
	"holdfast/internal/report/status"
	"holdfast/internal/spec"
)

// Outside text appears only in code spans and fenced blocks, where a renderer
// makes no markup, link or mention of it. No line of a block may start
// with a fence, so none can close it.

const (
	// markdownLimit, in bytes, fits a GitHub comment, which takes 65,536 characters.
	markdownLimit = 60_000
	// Each part has a limit too, so that one cannot crowd out the rest.
	diffLimit   = 12_000
	asideLimit  = 4_000
	longestLine = 600
	mostNames   = 20
)

const partlyRead = "; not all could be read"

// OutcomeMarkdown writes a plan's or an apply's results for a pull request.
func OutcomeMarkdown(w io.Writer, outcome drift.Report, declarations *spec.Declarations) error {
	outcome = publicOutcome(outcome)
	before := topicAside("Exceptions", Exceptions(outcome.Results, time.Time{}, mostNames)) +
		topicAside("Coverage", Coverage(planCoverage(outcome), outcome.Results, mostNames))
	after := aside("Waves", func(p *Printer) { p.Waves(outcome, declarations) }) +
		aside("Owners", func(p *Printer) { p.concerned(outcome) }) +
		aside("Notes", func(p *Printer) { p.Notices(outcome) })
	caveat := ""
	if len(planCoverage(outcome).Unreadable) > 0 {
		caveat = partlyRead
	}
	return markdown(w, outcome.Results, summary(outcome.Results, noMatch, caveat)+before, after)
}

// StatusMarkdown writes how the fleet stands, for a pull request or a ticket.
func StatusMarkdown(w io.Writer, report status.Report) error {
	report = publicStatus(report)
	results := publicResults(Results(report))
	before := "\nFrom the records, at " + Clock(report.At) + ".\n" +
		aside("Requirements", func(p *Printer) { p.requirements(report) }) +
		aside("Rollouts", func(p *Printer) { p.rolloutsWithCommands(report) }) +
		topicAside("Exceptions", Exceptions(results, report.At, mostNames)) +
		topicAside("Coverage", Coverage(report.Coverage, results, mostNames)) +
		aside("Pauses", func(p *Printer) { p.pauses(report) }) +
		aside("Records that cannot be read", func(p *Printer) {
			for _, problem := range report.Unreadable {
				p.Line("error: %s", Plain(problem))
			}
		})
	caveat := ""
	if len(report.Unreadable)+len(report.Coverage.Unreadable) > 0 {
		caveat = partlyRead
	}
	if report.Stale() != "" {
		caveat += "; the records are out of date"
	}
	if slices.ContainsFunc(report.Rollouts, isStopped) {
		caveat += "; a rollout is stopped"
	}
	if slices.ContainsFunc(report.Rollouts, isRolledBack) {
		caveat += "; a declaration is rolled back"
	}
	if report.Unmet() {
		caveat += "; a requirement is not met"
	}
	after := aside("Secrets", func(p *Printer) { p.secrets(report) }) +
		aside("Owners", func(p *Printer) { p.declarations(report) })
	return markdown(w, results, summary(results, noRecords, caveat)+before, after)
}

// rolloutsWithCommands gives each command a line of its own, since a long reason is cut short.
func (p *Printer) rolloutsWithCommands(report status.Report) {
	for _, shown := range OpenRollouts(report.Rollouts) {
		p.Line("")
		for _, line := range p.rolloutView(shown, report.At, 0) {
			p.Line("%s", line)
		}
		if shown.Command != "" && shown.Until.IsZero() {
			p.Line("  To go on: %s", Plain(shown.Command))
		}
	}
}

func markdown(w io.Writer, results []drift.Result, before, after string) error {
	const roomForCut = 500
	var out strings.Builder
	out.WriteString(before)
	cut := 0
	groups := alike(results)
	for _, group := range groups {
		if section := group.section(); cut == 0 && out.Len()+len(section)+len(after)+roomForCut <= markdownLimit {
			out.WriteString(section)
		} else {
			cut += len(group.names)
		}
	}
	out.WriteString(after)
	if cut > 0 {
		fmt.Fprintf(&out,
			"\n**Cut to fit a comment:** the details of %s, the least urgent. The CSV and JSON forms list every target.\n",
			phrase.Count(cut, "more target"))
	}
	if len(groups) > 0 {
		out.WriteString("\nLive values, and what Azure or an extension said, are left out. The text output has them.\n")
		out.WriteString("`holdfast codes CODE` says what a code means, and what to do.\n")
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// summary starts with the heading, which is all that many will read: caveat goes at its end.
func summary(results []drift.Result, none, caveat string) string {
	if len(results) == 0 {
		return "## Holdfast: no targets" + caveat + "\n\n" + none + "\n"
	}
	counts, differ := map[drift.Status]int{}, 0
	for _, result := range results {
		counts[result.Status]++
		if !result.Status.AsDeclared() {
			differ++
		}
	}
	text := fmt.Sprintf("## Holdfast: %d of %s not as declared", differ, phrase.Count(len(results), "target"))
	if differ == 0 && caveat == "" {
		text = "## Holdfast: all as declared"
	} else if differ == 0 {
		text = "## Holdfast: " + phrase.Count(len(results), "target") + " as declared"
	}
	text += caveat + "\n\n| Status | Targets |\n|---|--:|\n"
	for _, status := range slices.Backward(drift.Statuses) {
		if counts[status] > 0 {
			text += fmt.Sprintf("| %s | %d |\n", status, counts[status])
		}
	}
	return text
}

// group is the targets of which there is the same to say.
type group struct {
	status drift.Status
	body   string
	names  []string
}

// alike groups the targets that are not simply in sync: the worst first, and then the largest.
func alike(results []drift.Result) []*group {
	name := namer(results, targetOf)
	var groups []*group
	byText := map[string]*group{}
	for _, result := range results {
		if quiet(result) {
			continue
		}
		body := bullets(result) + fenced("diff", diffLines(result.Changes), diffLimit)
		key := string(result.Status) + body
		if byText[key] == nil {
			byText[key] = &group{status: result.Status, body: body}
			groups = append(groups, byText[key])
		}
		byText[key].names = append(byText[key].names, code(name(result.Target)))
	}
	slices.SortStableFunc(groups, func(a, b *group) int {
		if a.status == b.status {
			return len(b.names) - len(a.names)
		}
		return slices.Index(drift.Statuses, b.status) - slices.Index(drift.Statuses, a.status)
	})
	return groups
}

func (g *group) section() string {
	status := string(g.status)
	if !slices.Contains(drift.Statuses, g.status) {
		status = code(status) // from a record that another release wrote
	}
	if len(g.names) == 1 {
		return "\n### " + g.names[0] + ": " + status + "\n" + g.body
	}
	return "\n### " + phrase.Count(len(g.names), "target") + ": " + status + "\n\n" + phrase.List(g.names, mostNames) +
		"\n" + g.body
}

// bullets gives a target's first conditions, without what they quote. The code says what a cut message no longer does.
func bullets(result drift.Result) string {
	shown, rest := abridge(result.Summary())
	if len(shown) == 0 || result.Status == drift.Corrected && len(result.Changes) > 0 {
		return ""
	}
	var lines []string
	for _, condition := range shown {
		line := code(publicMessage(condition))
		if condition.Code != drift.Unclassified {
			line += " (" + code(string(condition.Code)) + ")"
		}
		if !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	if rest != "" {
		lines = append(lines, "and "+rest)
	}
	return "\n- " + strings.Join(lines, "\n- ") + "\n"
}

// diffLines shows that a live value differs, and never the value, nor a key that is not declared.
func diffLines(changes []drift.Change) (lines []string) {
	for _, change := range changes {
		remark, fields := outline(change)
		sign := map[drift.Action]string{drift.Add: "+", drift.Create: "+", drift.Remove: "-"}[change.Action]
		if sign == "" {
			sign = "!"
		}
		lines = append(lines, strings.TrimSpace(Plain(sign+" "+string(change.Action)+" "+change.Name+"  "+remark)))
		undeclared := 0
		for _, field := range fields {
			if side(field.Want) == "" {
				undeclared++
				continue
			}
			if !fromNothing(change) && side(field.Have) != "" {
				lines = append(lines, "-     "+Plain(field.Path)+": (another value)")
			}
			lines = append(lines, "+     "+Plain(field.Path)+": "+Plain(side(field.Want)))
		}
		if undeclared > 0 {
			lines = append(lines, "-     ("+phrase.Count(undeclared, "undeclared field")+")")
		}
	}
	return lines
}

// aside puts a part of the text report under a heading, unless it is empty.
func aside(heading string, write func(*Printer)) string {
	var text strings.Builder
	write(&Printer{w: &text})
	if text.Len() == 0 {
		return ""
	}
	return "\n### " + heading + "\n" +
		fenced("text", strings.Split(strings.Trim(text.String(), "\n"), "\n"), asideLimit)
}

func topicAside(heading string, topic Topic) string {
	if len(topic.Lines) == 0 {
		return ""
	}
	return aside(heading, func(p *Printer) { p.topic("", topic) })
}

func fenced(language string, lines []string, limit int) string {
	if len(lines) == 0 {
		return ""
	}
	var out strings.Builder
	for i, line := range lines {
		// Up to three spaces may stand before a closing fence.
		if strings.HasPrefix(strings.TrimLeft(line, " "), "```") {
			line = strings.ReplaceAll(line, "`", `\u0060`)
		}
		line = Clip(line, longestLine)
		if out.Len()+len(line) > limit {
			out.WriteString("… cut: " + phrase.Count(len(lines)-i, "more line") + "\n")
			break
		}
		out.WriteString(line + "\n")
	}
	return "\n```" + language + "\n" + out.String() + "```\n"
}

// code spells out backticks, since renderers differ on spans that hold them.
func code(text string) string {
	return "`" + Clip(strings.ReplaceAll(Plain(text), "`", `\u0060`), longestLine) + "`"
}
