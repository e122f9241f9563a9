package report

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/internal/state"
)

// History prints what has happened to one target, oldest first.
func (p *Printer) History(entries []state.Entry) {
	for i := range entries {
		p.entry(&entries[i], "")
	}
}

// ChangeLog prints what has happened to many targets, oldest first.
func (p *Printer) ChangeLog(entries []state.LogEntry) {
	const widest = 40 // a longer name moves only its own line
	name := namer(entries, func(e state.LogEntry) fleet.ID { return e.Target })
	width := 0
	for i := range entries {
		width = max(width, min(widest, len([]rune(name(entries[i].Target)))))
	}
	for i := range entries {
		p.entry(&entries[i].Entry, fmt.Sprintf("%-*s  ", width, Plain(name(entries[i].Target))))
	}
}

func (p *Printer) entry(entry *state.Entry, target string) {
	line := entry.Describe()
	if entry.IsRemoval() && entry.By != nil && !entry.By.At.IsZero() {
		line += " at " + Clock(entry.By.At)
	}
	lasted := Duration(time.Duration(entry.Seconds * float64(time.Second)))
	switch {
	case entry.Planned && entry.Seconds > 0:
		line += "; planned, and took " + lasted
	case entry.Planned:
		line += "; planned"
	case entry.Seconds > 0:
		line += "; " + lasted + " after the drift"
	}
	kind := p.paint(statusColours[drift.Status(entry.Kind)], fmt.Sprintf("%-9s", Plain(entry.Kind)))
	p.Line("%s  %s%s  %s", p.paint(dim, Clock(entry.At)), target, kind, Plain(line))

	indent := 33 + len([]rune(target))
	switch {
	case entry.By != nil && entry.Kind == string(drift.Drifted) && !entry.IsRemoval():
		p.Line("%*s%s", indent, "", Plain("after a write by "+entry.By.String()+" at "+Clock(entry.By.At)))
	case entry.Actor.Role != "":
		p.Line("%*s%s", indent, "", p.paint(dim, Plain(authority(entry))))
	}
}

// authority says who wrote, and on the strength of what.
func authority(entry *state.Entry) string {
	parts := []string{"by " + entry.Actor.String()}
	for _, change := range entry.Changes {
		words := change.Declaration
		if change.Revision != "" {
			words += fmt.Sprintf(" at revision %.8s", change.Revision)
		}
		if change.Undoes != "" {
			words += fmt.Sprintf(", which undoes %.8s", change.Undoes)
		}
		if change.UndoneBy != "" {
			words += " for " + change.UndoneBy
		}
		if words != "" && !slices.Contains(parts, words) {
			parts = append(parts, words)
		}
	}
	if entry.Published != "" {
		parts = append(parts, "published as "+entry.Published)
	}
	return strings.Join(parts, "; ")
}

// ChangeLogCSV writes a row for each entry.
func ChangeLogCSV(w io.Writer, entries []state.LogEntry) error {
	out := newSheet(w, "at", "kind", "what", "otherWriter", "actor", "declarations", "revisions", "published", "since",
		"seconds")
	for i := range entries {
		entry := &entries[i]
		var writer, seconds string
		if entry.By != nil {
			writer = entry.By.String()
		}
		if entry.Seconds > 0 {
			seconds = strconv.FormatFloat(entry.Seconds, 'f', 1, 64)
		}
		var revisions []string
		for _, change := range entry.Changes {
			if change.Revision != "" && !slices.Contains(revisions, change.Revision) {
				revisions = append(revisions, change.Revision)
			}
		}
		out.row(entry.Target, phrase.Time(entry.At), entry.Kind, entry.Describe(), writer, entry.Actor.String(),
			strings.Join(entry.Declarations(), ", "), strings.Join(revisions, ", "), entry.Published,
			stamp(entry.Since), seconds)
	}
	return out.close()
}
