package report

import (
	"fmt"
	"io"
	"strings"
	"time"

	"holdfast/internal/phrase"
	"holdfast/internal/state"
	"holdfast/reconcile/rollout"
)

// RolloutsJSON writes rollouts for programs.
func RolloutsJSON(w io.Writer, all []rollout.Status) error {
	return JSON(w, struct {
		Version  int              `json:"version"`
		Rollouts []rollout.Status `json:"rollouts"`
	}{1, append([]rollout.Status{}, all...)})
}

var stageColours = map[rollout.Stage]colour{
	rollout.Progressing:      cyan,
	rollout.Soaking:          cyan,
	rollout.AwaitingApproval: yellow,
	rollout.Blocked:          magenta,
	rollout.Stopped:          red,
	rollout.RolledBack:       yellow,
	rollout.Done:             green,
}

// RolloutList prints one line for each rollout.
func (p *Printer) RolloutList(all []rollout.Status) {
	nameWidth, stageWidth := 0, 0
	for _, status := range all {
		nameWidth = max(nameWidth, len(status.Name))
		stageWidth = max(stageWidth, len(status.Status))
	}
	for _, status := range all {
		done, targets := 0, 0
		for _, wave := range status.Waves {
			done += wave.Done
			targets += wave.Targets
		}
		progress := fmt.Sprintf("%d of %s", done, phrase.Count(targets, "target"))
		switch {
		case targets == 0 && !status.Ended && status.Status != rollout.Blocked:
			progress = "not counted yet"
		case status.Status == rollout.RolledBack:
			progress += " back"
		}
		stage := p.paint(stageColours[status.Status], fmt.Sprintf("%-*s", stageWidth, status.Status))
		line := fmt.Sprintf("%-*s  %s  %s  %s",
			nameWidth, Plain(status.Name), stage, progress, changesOf(status, phrase.List(status.Changes, 3)))
		p.Line("%s", strings.TrimSpace(line))
		p.Ownership("  ", status.Ownership)
	}
}

// changesOf keeps the changes of a rollout that is rolled back from being read as made.
func changesOf(status rollout.Status, changes string) string {
	switch {
	case changes == "" || status.Status != rollout.RolledBack:
		return Plain(changes)
	case status.Finished.IsZero():
		return "Undoing: " + Plain(changes)
	}
	return "Undone: " + Plain(changes)
}

// Rollout prints all that is known of one rollout.
func (p *Printer) Rollout(status rollout.Status, now time.Time) {
	for _, line := range p.rolloutView(status, now, 0) {
		p.Line("%s", line)
	}
	p.Ownership("  ", status.Ownership)
	for _, action := range status.Actions {
		p.Line("  %s", p.paint(dim, Plain(Action(action))))
	}
	if status.Revision != "" {
		p.Line("  %s", p.paint(dim, revisions(status)))
	}
}

// openRollouts prints those that have something left to do, or to see to.
func (p *Printer) openRollouts(all []rollout.Status, now time.Time) {
	for _, status := range all {
		if status.Status == rollout.Done || len(status.Waves) == 0 && status.Status == rollout.Blocked {
			continue
		}
		p.Line("")
		for _, line := range p.rolloutView(status, now, 0) {
			p.Line("%s", line)
		}
	}
}

// rolloutView is the part of a rollout that changes while it runs.
// Its sentences are broken to fit so many columns, unless that is 0.
func (p *Printer) rolloutView(status rollout.Status, now time.Time, columns int) []string {
	lines := []string{
		p.paint(bold, Plain(status.Name)) + "  " + p.paint(stageColours[status.Status], string(status.Status)),
	}
	say := func(text string) {
		const indent = "  "
		parts := []string{text}
		if columns > 0 {
			parts = phrase.Wrap(text, columns-len(indent))
		}
		for _, part := range parts {
			lines = append(lines, indent+part)
		}
	}
	if len(status.Changes) > 0 {
		say(changesOf(status, strings.Join(status.Changes, "; ")))
	}
	nameWidth := 0
	for _, wave := range status.Waves {
		nameWidth = max(nameWidth, len([]rune(Plain(wave.Name))))
	}
	for _, wave := range status.Waves {
		lines = append(lines,
			fmt.Sprintf("  %-*s  %s  %s", nameWidth, Plain(wave.Name), p.waveBar(wave), WaveCounts(wave)))
	}
	if reason := status.Reason; reason != "" {
		if !status.Until.IsZero() {
			reason += ", which is in " + Duration(status.Until.Sub(now).Round(time.Second)) + "; " + status.Command +
				" cuts that short"
		}
		say(Plain(strings.ToUpper(reason[:1])+reason[1:]) + ".")
	}
	for _, failure := range status.Failures {
		say(p.paint(red, "Failed on "+Plain(failure.Target)) + ": " + Plain(failure.Reason))
	}
	return lines
}

func (p *Printer) waveBar(wave rollout.WaveStatus) string {
	const width = 20
	// Whatever there is of a part shows, and the bar is full only when all are done.
	cells := func(n int) int { return (width*n + wave.Targets - 1) / max(wave.Targets, 1) }
	failed := max(cells(wave.Failed), 0)
	updating := min(max(cells(wave.Updating), 0), width-failed)
	done := min(width*wave.Done/max(wave.Targets, 1), width-failed-updating)
	return p.paint(green, strings.Repeat("█", done)) +
		p.paint(red, strings.Repeat("x", failed)) +
		p.paint(cyan, strings.Repeat("▒", updating)) +
		p.paint(dim, strings.Repeat("░", width-done-failed-updating))
}

// WaveCounts words how far a wave has got.
func WaveCounts(wave rollout.WaveStatus) string {
	if wave.Targets == 0 {
		return "no targets"
	}
	words := fmt.Sprintf("%d of %s, %d of %s",
		wave.Done, phrase.Count(wave.Targets, "target"), wave.MachinesDone, phrase.Count(wave.Machines, "machine"))
	for _, part := range []struct {
		n    int
		what string
	}{{wave.Updating, "updating"}, {wave.Failed, "failed"}, {wave.Held, "paused or held"}} {
		if part.n > 0 {
			words += fmt.Sprintf("; %d %s", part.n, part.what)
		}
	}
	return words
}

// Action words something that was done to a rollout.
func Action(action state.Action) string {
	what := action.Action
	if action.Detail != "" {
		what += " (" + action.Detail + ")"
	}
	return phrase.Detailed(phrase.Time(action.At)+" "+what+" by "+action.By, action.Reason)
}

func revisions(status rollout.Status) string {
	const shown = 12
	words := fmt.Sprintf("Revision %.*s", shown, status.Revision)
	if status.Previous != "" {
		words += fmt.Sprintf(", after %.*s", shown, status.Previous)
	}
	return words + "."
}
