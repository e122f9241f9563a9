// Package difference follows each way in which a target differs from its declarations, from the read that
// first shows it to its end: who caused it, whether it was planned, and what Holdfast has written for it.
// It does no I/O, and changes only the record that it is given.
package difference

import (
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/state"
	"holdfast/reconcile/kind"
)

// Tracker holds a record's open differences against one plan.
type Tracker struct {
	Record *state.Record
	Now    time.Time
	Plan   *kind.Plan
	Detail *kind.Detail
	// Edit is the digest of a declaration that is a target of its own, or "".
	Edit string
	// Skew is how far apart clocks may be.
	Skew time.Duration
}

// Follow opens a difference for each one that is new, and finds its writer among the writes on record and
// the event's, which may be nil. It returns the conditions that tell of differences.
func (t *Tracker) Follow(write *state.Write) (conditions drift.Conditions) {
	record, sightings := t.Record, t.Detail.Sightings
	writes := record.WritesWith(write)
	unfollowed := len(record.Differences) == 0
	t.nameLateWriters(writes)
	for _, seen := range sightings {
		if open := t.continuedBy(seen); open != nil {
			open.Form = seen.Form
			continue
		}
		if !state.GoesOnBeside(seen.Form) {
			NoteFixed(record, seen.Key, "") // what is seen supersedes what was
		}
		byDeclaration := seen.Declared && record.Status != "" && len(record.DifferencesOf(seen.Key)) == 0
		d := &state.Difference{Key: seen.Key, What: seen.What, Form: seen.Form, Since: t.Now}
		switch {
		case unfollowed && slices.Contains(record.Changes, seen.What):
			t.carryOver(d)
		case !byDeclaration:
			t.findWriter(d, seen.Name, writes)
		}
		d.Planned = d.By == nil && t.isPlanned(seen)
		d.Seen = t.seenEdit(&seen.Change, d)
		t.open(d)
	}
	if t.Detail.MachinesRead {
		t.followOnMachines(writes, unfollowed)
	}
	record.OtherWrites = nil

	for _, seen := range sightings {
		if seen.Condition != nil {
			conditions.Add(seen.Condition(record.DifferencesOf(seen.Key)))
		}
	}
	return conditions
}

// sighted reports whether a difference with a key is seen in a given form.
func (t *Tracker) sighted(key, form string) bool {
	return slices.ContainsFunc(t.Detail.Sightings, func(s kind.Sighting) bool { return s.Key == key && s.Form == form })
}

// continuedBy returns the open difference that goes on as the one that is seen, or nil.
func (t *Tracker) continuedBy(seen kind.Sighting) *state.Difference {
	open := t.Record.DifferencesOf(seen.Key)
	for _, d := range open {
		if d.Form == seen.Form {
			return d
		}
	}
	isEdit := func(form string) bool { return form != "" && form != state.MissingForm && form != state.AuditedForm }
	for _, d := range open {
		mayGoOn := d.Form == state.WaitingForm && isEdit(seen.Form) && !t.sighted(seen.Key, state.WaitingForm)
		mustWait := seen.Form == state.WaitingForm && isEdit(d.Form) && !t.sighted(seen.Key, d.Form)
		isTheRest := d.Form == state.AnyForm && !state.GoesOnBeside(seen.Form)
		if mayGoOn || mustWait || isTheRest {
			return d
		}
	}
	return nil
}

func (t *Tracker) open(d *state.Difference) {
	if len(t.Record.Differences) < state.MostDifferences {
		t.Record.Differences = append(t.Record.Differences, d)
	}
}

// carryOver takes on drift that a record tells of without following it, as one of an earlier release does.
func (t *Tracker) carryOver(d *state.Difference) {
	d.Announced = true
	d.Since = t.Record.Since
	if repair := t.Record.Repair; repair != nil && repair.Since.Before(t.Now) {
		d.Since = repair.Since
		d.By = LastWriter(t.Record)
	}
}

// followOnMachines gives each machine that lacks something to one difference.
func (t *Tracker) followOnMachines(writes []state.Write, unfollowed bool) {
	record, changes := t.Record, t.Detail.OnMachines
	for _, change := range changes {
		open := slices.DeleteFunc(record.DifferencesOf(change.Key()), func(d *state.Difference) bool {
			return state.GoesOnBeside(d.Form)
		})
		unclaimed := slices.DeleteFunc(slices.Clone(change.Instances), func(id string) bool {
			return slices.ContainsFunc(open, func(d *state.Difference) bool { return slices.Contains(d.Instances, id) })
		})
		if len(unclaimed) == 0 {
			continue
		}
		d := &state.Difference{
			Key:        change.Key(),
			What:       change.Describe(),
			Since:      t.Now,
			OnMachines: true,
			Instances:  unclaimed,
		}
		t.findWriter(d, change.Name, writes)
		d.Planned = d.By == nil && t.isNewToMachines(change)
		if len(open) > 0 {
			if latest := open[len(open)-1]; !latest.Checked || d.By == nil {
				latest.Instances = append(latest.Instances, unclaimed...)
				continue
			}
		}
		if unfollowed && slices.Contains(record.Changes, d.What) {
			t.carryOver(d)
		}
		d.Seen = t.seenEdit(&change, d)
		t.open(d)
	}
	for _, d := range record.Differences {
		var lacking []string
		if i := slices.IndexFunc(changes, func(c drift.Change) bool { return c.Key() == d.Key }); i >= 0 {
			lacking = changes[i].Instances
		}
		d.Instances = slices.DeleteFunc(d.Instances, func(id string) bool { return !slices.Contains(lacking, id) })
		d.Checked = !t.sighted(d.Key, d.Form)
	}
}

// HasEnded reports whether a difference is seen to be over.
func (t *Tracker) HasEnded(d *state.Difference, result *drift.Result) bool {
	stillSeen := slices.ContainsFunc(t.Detail.Sightings, func(s kind.Sighting) bool {
		return s.Key == d.Key && (s.Form == d.Form || !state.GoesOnBeside(s.Form))
	})
	switch {
	case stillSeen:
		return false
	case t.Detail.Ended != nil:
		return t.Detail.Ended(d, t.Record)
	}
	return !result.Working && result.Status != drift.Failed
}

// Moved reports whether a difference has begun or ended that the history does not tell of.
func (t *Tracker) Moved(result *drift.Result) bool {
	return slices.ContainsFunc(t.Record.Differences, func(d *state.Difference) bool {
		return !d.Announced || t.HasEnded(d, result)
	})
}
