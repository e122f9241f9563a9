package report

import (
	"cmp"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/phrase"
)

// Explain prints, for each target, the declarations that bear on it, their sum, and how it stands.
func (p *Printer) Explain(results []drift.Result) {
	if len(results) == 0 {
		p.Line(noMatch)
	}
	for i, result := range results {
		if i > 0 {
			p.Line("")
		}
		p.Line("%s", p.paint(bold, Plain(result.Target.String())))
		if explanation := result.Explanation; explanation != nil {
			p.matches(explanation.Declarations)
			p.merged(explanation.Merged)
		}
		for _, e := range result.Exceptions {
			until := phrase.Expiry(e.Expires, time.RFC3339)
			p.Line("  excepted from %s until %s, by %s: %s",
				strings.Join(e.Extensions, ", "), until, Plain(e.Owner), Plain(e.Reason))
		}
		p.Line("")
		if result.Status == "" {
			p.Line("No declaration matches it, so Holdfast leaves it alone.")
			continue
		}
		p.Line("Status: %s", p.paint(statusColours[result.Status], string(result.Status)))
		for _, change := range result.Changes {
			p.change(change)
		}
		p.reasons(result.Summary())
		p.facts(result.Facts)
	}
}

func (p *Printer) matches(all []drift.Match) {
	p.Line("\nDeclarations:")
	line := func(m drift.Match, sign string, c colour) {
		p.Line("  %s  %s  %s",
			p.paint(c, sign+" ExtensionSet/"+m.Set), Plain(m.Why), p.paint(dim, "("+Plain(m.Position)+")"))
		p.Ownership("      ", m.Ownership)
		if m.Matches && m.Priority != 0 {
			p.Line("      priority: %d", m.Priority)
		}
	}
	for _, m := range all {
		if m.Matches {
			line(m, "✓", green)
		}
	}
	for _, m := range all {
		if !m.Matches {
			line(m, "✗", dim)
		}
	}
}

func (p *Printer) merged(merged *drift.Merged) {
	if merged == nil {
		return
	}
	p.Line("\nMerged (undeclared: %s, instances: %s, batches of %d%%):",
		merged.Undeclared, merged.Instances, merged.BatchPercent)
	for _, e := range merged.Extensions {
		version := e.Version
		if e.Absent {
			version = "absent"
		}
		what := strings.TrimSpace(e.Handler + " " + version)
		p.Line("  %s  %s  %s",
			p.paint(bold, e.Name), what, p.paint(dim, string(e.Handling)+", from "+strings.Join(e.Sets, " and ")))
		var requires []string
		for _, need := range e.Requires {
			requires = append(requires, string(need))
		}
		for _, line := range [][2]string{
			{"settings", Clip(string(e.Settings), 400)}, {"secrets", strings.Join(e.Secrets, ", ")},
			{"provisionAfter", strings.Join(e.ProvisionAfter, ", ")}, {"requires", strings.Join(requires, ", ")},
			{"removeAfter", e.RemoveAfter},
			{"prerequisites", drift.DescribePrerequisites(e.Prerequisites)},
		} {
			if cmp.Or(line[1], "{}") != "{}" {
				p.Line("      %s: %s", line[0], Plain(line[1]))
			}
		}
	}
	p.overruled(merged.Overruled)
}

func (p *Printer) overruled(all []drift.Overruled) {
	if len(all) > 0 {
		p.Line("\nSettled by priority:")
	}
	for _, lost := range all {
		why := "they disagree on " + lost.Field
		if lost.Field == "" {
			why = "the winner's entry is held, so neither is written"
		}
		p.Line("  %s  ExtensionSet/%s (priority %d) wins over ExtensionSet/%s (priority %d): %s",
			p.paint(bold, lost.Extension), lost.Winner, lost.WinnerPriority, lost.Set, lost.Priority, why)
	}
}
