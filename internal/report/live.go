package report

import (
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/term"

	"holdfast/reconcile/rollout"
)

// Live shows rollouts as they go on.
// A terminal has them redrawn in place, and a log gets them whenever they have changed.
type Live struct {
	out      *Printer
	terminal bool
	// lines are what was last shown, and drawn how many of them are on the terminal.
	lines []string
	drawn int
}

// NewLive returns a display that has shown nothing.
func NewLive(w io.Writer) *Live { return &Live{out: NewPrinter(w), terminal: IsTerminal(w)} }

// Show shows the rollouts as they stand.
func (l *Live) Show(all []rollout.Status, now time.Time) {
	var lines []string
	columns, _ := l.size()
	for _, status := range all {
		if !l.terminal {
			status.Until = time.Time{} // a countdown would be news every time
		}
		lines = append(lines, l.out.rolloutView(status, now, columns)...)
	}
	changed := !slices.Equal(lines, l.lines)
	l.lines = lines
	switch {
	case l.terminal:
		l.redraw()
	case changed:
		for _, line := range lines {
			l.out.Line("%s", line)
		}
		l.out.Line("")
	}
}

// size is zero for what is no terminal.
func (l *Live) size() (columns, rows int) {
	file, is := l.out.w.(*os.File)
	if !is {
		return 0, 0
	}
	columns, rows, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0, 0
	}
	return columns, rows
}

// redraw has the terminal cut long lines, so that each takes one row.
func (l *Live) redraw() {
	const noWrap, wrap = "\x1b[?7l", "\x1b[?7h"
	l.Clear()
	lines := l.lines
	if _, rows := l.size(); rows > 2 {
		lines = lines[:min(len(lines), rows-2)]
	}
	for _, line := range lines {
		l.out.Line("%s", noWrap+line+wrap)
	}
	l.drawn = len(lines)
}

// Clear takes the rollouts off a terminal.
func (l *Live) Clear() {
	if l.drawn > 0 {
		_, _ = fmt.Fprintf(l.out.w, "\r\x1b[%dA\x1b[J", l.drawn)
		l.drawn = 0
	}
}
