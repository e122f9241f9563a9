package report

import (
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/spec/compare"
	"holdfast/internal/spec/publish"
)

const sameDeclarations = "The declarations mean the same."

// Declarations prints how declarations differ.
func (p *Printer) Declarations(differences []compare.Difference) {
	if len(differences) == 0 {
		p.Line(sameDeclarations)
	}
	for _, difference := range differences {
		style := signs[difference.Action]
		p.Line("%s", p.paint(style.colour, style.sign+" "+Plain(difference.Declaration)))
		for _, field := range difference.Fields {
			have, want := excerpts(side(field.Have), side(field.Want))
			if difference.Action == drift.Add {
				p.Line("    %s: %s", Plain(field.Path), p.paint(green, want))
			} else {
				p.Line("    %s: %s → %s", Plain(field.Path), p.paint(red, have), p.paint(green, want))
			}
		}
	}
}

// declarationLines is the same as a diff. Both sides are declared, so neither is withheld.
func declarationLines(differences []compare.Difference) (lines []string) {
	for _, difference := range differences {
		sign := map[drift.Action]string{drift.Add: "+", drift.Remove: "-", drift.Update: "!"}[difference.Action]
		lines = append(lines, sign+" "+Plain(difference.Declaration))
		for _, field := range difference.Fields {
			have, want := excerpts(side(field.Have), side(field.Want))
			if side(field.Have) != "" {
				lines = append(lines, "-     "+Plain(field.Path)+": "+have)
			}
			if side(field.Want) != "" {
				lines = append(lines, "+     "+Plain(field.Path)+": "+want)
			}
		}
	}
	return lines
}

// Published describes in one line how a revision was made current.
func Published(entry publish.Entry) string {
	return Plain(entry.Revision) + "  " + Moved(entry) + Noted(entry.Note)
}

// Moved says when a revision was made current.
func Moved(entry publish.Entry) string {
	switch {
	case entry.At.IsZero():
		return "stored"
	case entry.Rollback:
		return "rolled back to " + entry.At.Format(time.RFC3339)
	}
	return "published " + entry.At.Format(time.RFC3339)
}

// Noted words a note, to follow what it is about.
func Noted(note publish.Note) string {
	const shortCommit, wholeCommit = 12, 40
	text := ""
	if note.Author != "" {
		text += ", by " + note.Author
	}
	if commit, dirty := strings.CutSuffix(note.Commit, "-dirty"); commit != "" {
		if len(commit) >= wholeCommit {
			commit = commit[:shortCommit]
		}
		text += ", commit " + commit
		if dirty {
			text += " with changes"
		}
	}
	if note.Message != "" {
		text += ": " + note.Message
	}
	return Plain(text)
}

// Origins prints the published versions that a report names.
func (p *Printer) Origins(origins []publish.Origin) {
	if len(origins) == 0 {
		return
	}
	p.Line("")
	p.Line("%s", p.paint(bold, "Published versions (holdfast publish --diff ID shows what one changed)"))
	for _, origin := range origins {
		if origin.At.IsZero() {
			p.Line("  %s", Plain(origin.Revision))
		} else {
			p.Line("  %s", Published(origin.Entry))
		}
	}
}
