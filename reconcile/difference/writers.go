package difference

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

// ByCause groups the differences that one write, or one read, has started.
func ByCause(differences []*state.Difference) [][]*state.Difference {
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

// KeepWrite stores an event's write, which may be nil, where the pass did not get as far as a read.
func KeepWrite(record *state.Record, write *state.Write) {
	const mostWrites = 16
	if write != nil {
		writes := record.WritesWith(write)
		record.OtherWrites = writes[:min(len(writes), mostWrites)]
	}
}

// NoteOldWrite takes from an event that a read has overtaken what that read could not show.
func (t *Tracker) NoteOldWrite(write *state.Write) {
	t.nameLateWriters(t.Record.WritesWith(write))
	if write != nil && write.Extension != "" && t.Record.Items[drift.Key(write.Extension)] == nil {
		KeepWrite(t.Record, write) // it may have staged a change in an undeclared extension
	}
}

// LastWriter is the other writer, if its write came in time to have caused the present drift.
func LastWriter(record *state.Record) *fleet.Writer {
	writer, repair := record.OtherWriter, record.Repair
	if writer != nil && repair != nil && !writer.At.Before(repair.Since) {
		return writer
	}
	return nil
}

// LabelWriters gives the other writers the names that are declared for them now,
// so that a new name applies to the past too.
func LabelWriters(record *state.Record, label func(*fleet.Writer) *fleet.Writer) {
	record.OtherWriter = label(record.OtherWriter)
	for _, d := range record.Differences {
		d.By = label(d.By)
	}
	for i := range record.History {
		record.History[i].By = label(record.History[i].By)
	}
}

// causeOf picks the write that may have started a difference: one that names
// what differs, which is certain, or else the first that could.
func (t *Tracker) causeOf(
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
			t.Record.HasName(d.Key, write.Extension) {
			return &write.Writer, true
		}
	}
	return writer, false
}

// findWriter names the writer of a new difference, or leaves room for an event that is still on its way.
func (t *Tracker) findWriter(d *state.Difference, name string, writes []state.Write) {
	// What was written before Holdfast's own last write had been seen by then.
	seenUpTo := t.Record.LastWrite.Add(-t.Skew)
	unseen := slices.DeleteFunc(slices.Clone(writes), func(w state.Write) bool {
		return !w.At.IsZero() && w.At.Before(seenUpTo)
	})
	writer, certain := t.causeOf(d, name, unseen)
	d.By = writer
	if writer != nil && writer.At.After(t.Record.LastWrite) && writer.At.Before(t.Now) {
		d.Since = writer.At
	}
	switch {
	case certain:
	case t.Detail.Activity == kind.Busy:
		d.CausedBefore = t.Now.Add(pace.OverdueAfter) // an event bears the time of its operation's end
	default:
		d.CausedBefore = t.Now
	}
}

// nameLateWriters names the writers of differences that were seen before their events came.
func (t *Tracker) nameLateWriters(writes []state.Write) {
	differences := t.Record.Differences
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
		writer, certain := t.causeOf(d, d.Key, inTime)
		if certain || writer != nil && d.By == nil {
			t.nameWriter(d, writer)
		}
		if certain {
			d.CausedBefore = time.Time{}
		} else if t.Detail.Activity == kind.AtRest && d.CausedBefore.After(t.Now) {
			d.CausedBefore = t.Now
		}
	}
}

// nameWriter corrects a difference, and its entry in the history once that tells of no other writer's difference.
func (t *Tracker) nameWriter(d *state.Difference, writer *fleet.Writer) {
	was := *d
	d.By = writer
	d.Planned = false
	if writer.At.Before(d.Since) || was.By != nil && writer.At.Before(t.Now) {
		d.Since = writer.At
	}
	asItWas := func(since time.Time, by *fleet.Writer) bool { return since.Equal(was.Since) && sameWriter(by, was.By) }
	for _, other := range t.Record.Differences {
		if asItWas(other.Since, other.By) {
			return
		}
	}
	for i := range t.Record.History {
		entry := &t.Record.History[i]
		if entry.Kind == string(drift.Drifted) && asItWas(entry.Since, entry.By) {
			entry.Since = d.Since
			entry.By = d.By
			entry.Planned = false
		}
	}
}
