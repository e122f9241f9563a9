package report

import (
	"fmt"
	"io"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/reconcile/rollout"
)

// Progress shows that long work is getting on: a bar on a terminal, and for an
// apply a line for each step, which is all that a pipeline's log gets.
type Progress struct {
	out      *Printer
	terminal bool
	// total is zero while it is not known, as when scale sets are still being listed.
	total   int
	done    int
	last    map[fleet.ID]string
	ended   map[fleet.ID]bool
	drawn   time.Time
	visible bool
	// live shows the rollouts above the bar. rollouts reads them, and says when to do so again.
	live     *Live
	rollouts func() ([]rollout.Status, time.Duration)
	nextRead time.Time
}

// NewProgress returns a display for work on total targets. Quick work shows no bar.
func NewProgress(w io.Writer, total int) *Progress {
	return &Progress{
		out: NewPrinter(w), terminal: IsTerminal(w), total: total, drawn: time.Now().Add(200 * time.Millisecond),
		last: map[fleet.ID]string{}, ended: map[fleet.ID]bool{},
	}
}

// ShowRollouts has a terminal show the rollouts that a function reads. That also says how soon it may be called again.
func (p *Progress) ShowRollouts(read func() ([]rollout.Status, time.Duration)) {
	p.live = NewLive(p.out.w)
	p.rollouts = read
}

func (p *Progress) drawRollouts() {
	if p.live == nil {
		return
	}
	_, _ = io.WriteString(p.out.w, "\r\x1b[K")
	if time.Now().Before(p.nextRead) {
		p.live.redraw()
		return
	}
	statuses, wait := p.rollouts()
	p.nextRead = time.Now().Add(wait)
	p.live.Show(statuses, time.Now())
}

// Checked counts one more target of a plan.
func (p *Progress) Checked(drift.Result) {
	p.done++
	p.draw(false)
}

// Passed reports a pass of an apply, if it brought news.
func (p *Progress) Passed(result drift.Result) {
	if !result.Working && !result.Queued && !p.ended[result.Target] {
		p.ended[result.Target] = true
		p.done++
	}
	reason := result.Reason
	others := result.Conditions.Without(func(c drift.Condition) bool { return c.Code == drift.RolledBack })
	if len(others) > 0 && len(others) < len(result.Conditions) {
		reason = others.Summarize().Reason // a rollback is no news at each step
	}
	line := Plain(phrase.Detailed(string(result.Status), reason))
	news := line != p.last[result.Target] && result.Status != drift.InSync && !result.Queued
	if news {
		p.last[result.Target] = line
		p.Close()
		p.out.Line("%s %s  %s", p.out.paint(dim, time.Now().Format(time.TimeOnly)), Name(result.Target), line)
	}
	p.draw(news)
}

func (p *Progress) draw(now bool) {
	const width = 24
	if !p.terminal || !now && time.Since(p.drawn) < 100*time.Millisecond {
		return
	}
	p.drawn, p.visible = time.Now(), true
	p.drawRollouts()
	from := p.done / 7 % (width - 3)
	length := 4
	label := phrase.Count(p.done, "target") + " checked"
	if p.total > 0 {
		from, length, label = 0, width*min(p.done, p.total)/p.total, fmt.Sprintf("%d of %s done",
			p.done, phrase.Count(p.total, "target"))
	}
	bar := strings.Repeat("░", from) + strings.Repeat("█", length) + strings.Repeat("░", width-from-length)
	_, _ = fmt.Fprintf(p.out.w, "\r\x1b[K%s %s", p.out.paint(cyan, bar), label)
}

// Close takes the bar away.
func (p *Progress) Close() {
	if p.visible {
		_, _ = io.WriteString(p.out.w, "\r\x1b[K")
		p.visible = false
	}
	if p.live != nil {
		p.live.Clear()
	}
}
