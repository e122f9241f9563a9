package difference

import (
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/state"
	"holdfast/reconcile/lists"
)

// NoteFixed notes that the target no longer differs as it did, and gives the form of what is left.
func NoteFixed(record *state.Record, key, rest string) {
	for _, d := range record.DifferencesOf(key) {
		if d.Form != "" && !state.GoesOnBeside(d.Form) {
			d.Form = rest
		}
	}
}

// NoteApplied adds a write that had its effect to the record's repair, which has begun,
// and to the differences with the keys that it was for.
func NoteApplied(record *state.Record, intent *state.Intent, keys []string, now time.Time) {
	const mostWrites = 20
	noteWritten(record, intent, keys, now)
	record.Repair.Done = lists.KeepLast(append(record.Repair.Done, intent.What), mostWrites)
	for _, d := range record.Differences {
		if slices.Contains(keys, d.Key) && !state.GoesOnBeside(d.Form) {
			d.Done = lists.KeepLast(append(d.Done, intent.What), mostWrites)
		}
	}
}

// noteWritten gives each open difference its part of a write that had its effect. A write of other
// content than the last takes that one back, as a rollback does, so that one has corrected nothing.
func noteWritten(record *state.Record, intent *state.Intent, keys []string, now time.Time) {
	for _, written := range intent.Writes {
		if !slices.Contains(keys, written.Key) {
			continue
		}
		open := slices.DeleteFunc(record.DifferencesOf(written.Key), func(d *state.Difference) bool {
			return state.GoesOnBeside(d.Form)
		})
		for i, d := range open {
			if takesBack(written, d) {
				takeBack(record, d, i < len(open)-1, now)
			}
			if len(d.Written) == 0 || d.Written[0].Goal == "" && written.Goal != "" {
				d.Written = []state.Written{written}
			}
		}
	}
}

func takesBack(written state.Written, d *state.Difference) bool {
	if len(d.Written) == 0 {
		return false
	}
	earlier := d.Written[0].Goal
	return earlier != "" && written.Goal != "" && earlier != written.Goal
}

// takeBack forgets the writes for a difference. One that only the abandoned
// content had started is over, if a later difference stands for what is left.
func takeBack(record *state.Record, d *state.Difference, followed bool, now time.Time) {
	if followed && d.By == nil && d.Announced {
		const why = "replaced by other content before it was verified"
		record.Differences = slices.DeleteFunc(record.Differences, func(other *state.Difference) bool {
			return other == d
		})
		record.Note(state.Entry{
			At:      now,
			Kind:    state.EndedEntry,
			Text:    d.What + ": " + why,
			Summary: d.Written[0].Describe() + ": " + why,
			Changes: []drift.Edit{d.Written[0].Edit},
			Planned: d.Planned,
			Since:   d.Since,
			Seconds: now.Sub(d.Since).Seconds(),
		})
	}
	if record.Repair != nil {
		record.Repair.Done = slices.DeleteFunc(record.Repair.Done, func(what string) bool {
			return slices.Contains(d.Done, what)
		})
	}
	d.Done = nil
	d.Written = nil
}
