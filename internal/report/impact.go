package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/internal/report/impact"
	"holdfast/internal/spec"
)

// impactHeadline is all that many will read.
func impactHeadline(change *impact.Impact) string {
	text := "this change alters no target"
	if change.Targets > 0 {
		text = "this change alters " + phrase.Count(change.Targets, "target")
	}
	if change.Machines > 0 {
		text += " and " + phrase.Count(change.Machines, "machine")
	}
	var reported, held, failed int
	for _, result := range change.Plan.Results {
		switch {
		case result.Status == drift.Failed:
			failed++
		case result.Status.Worse(drift.Pending):
			held++
		case len(result.Changes) > 0 && !drift.AnyEnforced(result.Changes):
			reported++
		}
	}
	if reported > 0 {
		text += fmt.Sprintf("; %d would only be reported", reported)
	}
	if held > 0 {
		text += fmt.Sprintf("; %d would be held", held)
	}
	if failed > 0 {
		text += fmt.Sprintf("; %d failed or could not be read", failed)
	}
	return text
}

// impactOnScope says which targets come and go, and which changes are made no more.
func impactOnScope(change *impact.Impact, shown int) (lines []string) {
	var ids []fleet.ID
	for _, match := range change.Matches {
		ids = slices.Concat(ids, match.Gained, match.Lost)
	}
	for _, dropped := range change.Dropped {
		ids = append(ids, dropped.Targets...)
	}
	name := namer(ids, itself)
	add := func(words string, ids []fleet.ID) {
		if len(ids) > 0 {
			lines = append(lines, Plain(words+" "+phrase.Count(len(ids), "target")+": "+listOf(shown, ids, name)))
		}
	}
	for _, match := range change.Matches {
		add("ExtensionSet/"+match.Set+" comes to match", match.Gained)
		add("ExtensionSet/"+match.Set+" no longer matches", match.Lost)
	}
	for _, dropped := range change.Dropped {
		add("Holdfast will no longer "+dropped.Change+" on", dropped.Targets)
	}
	return lines
}

func unrelated(change *impact.Impact) string {
	return "Not as declared for other reasons: " + phrase.Count(change.Unrelated, "target") +
		". A plan without --base shows those."
}

// Impact prints what a change of the declarations does, but its notices.
func (p *Printer) Impact(change *impact.Impact, declarations *spec.Declarations) {
	p.Declarations(change.Declarations)
	p.Line("")
	p.results(change.Plan.Results)
	for _, line := range impactOnScope(change, namesShown) {
		p.Line("%s", line)
	}
	p.Line("%s", p.paint(bold, "T"+impactHeadline(change)[1:]+"."))
	if change.Unrelated > 0 {
		p.Line("%s", unrelated(change))
	}
	p.exceptions(change.Plan.Results, time.Time{})
	for _, line := range Coverage(planCoverage(change.Plan), change.Plan.Results, namesShown).Lines {
		p.Line("%s", Plain(line))
	}
	p.Waves(change.Plan, declarations)
}

// ImpactMarkdown writes what a change of the declarations does, for its pull request.
func ImpactMarkdown(w io.Writer, change *impact.Impact, declarations *spec.Declarations) error {
	plan := publicOutcome(change.Plan)
	var before strings.Builder
	before.WriteString("## Holdfast: " + impactHeadline(change) + "\n")
	if len(change.Declarations) == 0 {
		before.WriteString("\n" + sameDeclarations + "\n")
	}
	before.WriteString(fenced("diff", declarationLines(change.Declarations), diffLimit))

	section := func(heading string, lines []string) string {
		if len(lines) == 0 {
			return ""
		}
		return "\n### " + heading + "\n" + fenced("text", lines, asideLimit)
	}
	var coverage []string
	for _, line := range Coverage(planCoverage(plan), plan.Results, mostNames).Lines {
		coverage = append(coverage, Plain(line))
	}
	after := aside("Waves", func(p *Printer) { p.Waves(plan, declarations) }) +
		section("Scope", append(impactOnScope(change, mostNames), coverage...)) +
		topicAside("New exceptions", Exceptions(plan.Results, time.Time{}, mostNames)) +
		aside("Notes", func(p *Printer) { p.Notices(plan) })
	if change.Unrelated > 0 {
		after += "\n" + unrelated(change) + "\n"
	}
	return markdown(w, plan.Results, before.String(), after)
}

// ImpactJSON writes a plan's JSON, with what else the change does under "base".
func ImpactJSON(w io.Writer, change *impact.Impact) error {
	return outcomeJSON(w, change.Plan, change)
}
