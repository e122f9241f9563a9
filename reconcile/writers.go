package reconcile

import (
	"slices"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/pace"
)

// byCause groups the differences that one write, or one look, has started.
func byCause(differences []*state.Difference) [][]*state.Difference {
	var groups [][]*state.Difference
	for _, d := range differences {
		i := slices.IndexFunc(groups, func(group []*state.Difference) bool {
			return group[0].Since.Equal(d.Since) && sameWriter(group[0].By, d.By)
		})
		if i < 0 {
			groups = append(groups, []*state.Difference{d})
		} else {
			groups[i] = append(groups[i], d)
		}
	}
	return groups
}

func sameWriter(a, b *fleet.Writer) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.ObjectID == b.ObjectID && a.AppID == b.AppID
}

// keepWrite stores the event's write, where the pass did not get as far as a read.
func (e *Evaluation) keepWrite() {
	const mostWrites = 16
	if e.Write != nil {
		writes := e.Record.WritesWith(e.Write)
		e.Record.OtherWrites = writes[:min(len(writes), mostWrites)]
	}
}

// applyOldEvent takes from an event that a read has overtaken what that read could not show.
func (e *Evaluation) applyOldEvent() {
	e.nameLateWriters(e.Record.WritesWith(e.Write))
	if write := e.Write; write != nil && write.Extension != "" && e.Record.Items[drift.Key(write.Extension)] == nil {
		e.keepWrite() // it may have staged a change in an undeclared extension
	}
}

// causeOf picks the write that may have started a difference: one that names
// what differs, which is certain, or else the first that could.
func (e *Evaluation) causeOf(
	d *state.Difference,
	name string,
	writes []state.Write,
) (writer *fleet.Writer, certain bool) {
	for i := range writes {
		write := &writes[i]
		if !d.CouldStart(write.Part) {
			continue
		}
		if write.Extension == "" && writer == nil {
			writer = &write.Writer
			continue
		}
		if name != "" && strings.EqualFold(write.Extension, name) ||
			isNamed(write.Extension, d.Key, e.Record.Items[d.Key]) {
			return &write.Writer, true
		}
	}
	return writer, false
}

// findWriter names the writer of a new difference, or leaves room for an event that is still on its way.
func (e *Evaluation) findWriter(d *state.Difference, name string, writes []state.Write) {
	// What was written before Holdfast's own last write had been seen by then. Clocks may differ by half the lease.
	seenUpTo := e.Record.LastWrite.Add(-e.engine.Options.Lease / 2)
	unseen := slices.DeleteFunc(slices.Clone(writes), func(w state.Write) bool {
		return !w.At.IsZero() && w.At.Before(seenUpTo)
	})
	writer, certain := e.causeOf(d, name, unseen)
	d.By = writer
	if writer != nil && writer.At.After(e.Record.LastWrite) && writer.At.Before(e.Now) {
		d.Since = writer.At
	}
	switch {
	case certain:
	case e.Detail.Activity == kind.Busy:
		d.CausedBefore = e.Now.Add(pace.OverdueAfter) // an event bears the time of its operation's end
	default:
		d.CausedBefore = e.Now
	}
}

// nameLateWriters names the writers of differences that were seen before their events came.
func (e *Evaluation) nameLateWriters(writes []state.Write) {
	differences := e.Record.Differences
	// Azure may tell of one extension's write twice: by its name, and as a write of the whole resource.
	writes = slices.DeleteFunc(slices.Clone(writes), func(w state.Write) bool {
		return w.Extension == "" && slices.ContainsFunc(differences, func(d *state.Difference) bool {
			return sameWriter(d.By, &w.Writer) && d.By.At.Equal(w.At)
		})
	})
	for _, d := range differences {
		if d.CausedBefore.IsZero() {
			continue
		}
		inTime := slices.DeleteFunc(slices.Clone(writes), func(w state.Write) bool {
			return w.At.IsZero() || w.At.After(d.CausedBefore)
		})
		writer, certain := e.causeOf(d, d.Key, inTime)
		if certain || writer != nil && d.By == nil {
			e.nameWriter(d, writer)
		}
		if certain {
			d.CausedBefore = time.Time{}
		} else if e.Detail.Activity == kind.AtRest && d.CausedBefore.After(e.Now) {
			d.CausedBefore = e.Now
		}
	}
}

// nameWriter corrects a difference, and its entry in the history once that tells of no other writer's difference.
func (e *Evaluation) nameWriter(d *state.Difference, writer *fleet.Writer) {
	was := *d
	d.By = writer
	d.Planned = false
	if writer.At.Before(d.Since) || was.By != nil && writer.At.Before(e.Now) {
		d.Since = writer.At
	}
	asItWas := func(since time.Time, by *fleet.Writer) bool { return since.Equal(was.Since) && sameWriter(by, was.By) }
	for _, other := range e.Record.Differences {
		if asItWas(other.Since, other.By) {
			return
		}
	}
	for i := range e.Record.History {
		entry := &e.Record.History[i]
		if entry.Kind == string(drift.Drifted) && asItWas(entry.Since, entry.By) {
			entry.Since = d.Since
			entry.By = d.By
			entry.Planned = false
		}
	}
}
