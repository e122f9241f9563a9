package reconcile

import (
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/state"
	"holdfast/reconcile/kind"
)

// followDifferences opens a difference for each one that is new, and finds its writer.
func (e *Evaluation) followDifferences() {
	sightings := e.Detail.Sightings
	told := slices.ContainsFunc(sightings, func(s kind.Sighting) bool { return s.Condition != nil })
	if e.Preview && !told {
		return // a plan records nothing
	}
	record := e.Record
	writes := record.WritesWith(e.Write)
	unfollowed := len(record.Differences) == 0
	e.nameLateWriters(writes)
	for _, seen := range sightings {
		if open := e.continuedBy(seen); open != nil {
			open.Form = seen.Form
			continue
		}
		if !state.GoesOnBeside(seen.Form) {
			e.noteFixed(seen.Key, "") // what is seen supersedes what was
		}
		byDeclaration := seen.Declared && record.Status != "" && len(record.DifferencesOf(seen.Key)) == 0
		d := &state.Difference{Key: seen.Key, What: seen.What, Form: seen.Form, Since: e.Now}
		switch {
		case unfollowed && slices.Contains(record.Changes, seen.What):
			e.carryOver(d)
		case !byDeclaration:
			e.findWriter(d, seen.Name, writes)
		}
		d.Planned = d.By == nil && e.isPlanned(seen)
		d.Seen = e.seenEdit(&seen.Change, d)
		e.open(d)
	}
	if e.Detail.MachinesRead {
		e.followOnMachines(writes, unfollowed)
	}
	e.Write = nil
	record.OtherWrites = nil

	for _, seen := range sightings {
		if seen.Condition != nil {
			e.Conditions.Add(seen.Condition(record.DifferencesOf(seen.Key)))
		}
	}
}

// sighted reports whether a difference with a key is seen in a given form.
func (e *Evaluation) sighted(key, form string) bool {
	return slices.ContainsFunc(e.Detail.Sightings, func(s kind.Sighting) bool { return s.Key == key && s.Form == form })
}

// continuedBy returns the open difference that goes on as the one that is seen, or nil.
func (e *Evaluation) continuedBy(seen kind.Sighting) *state.Difference {
	open := e.Record.DifferencesOf(seen.Key)
	for _, d := range open {
		if d.Form == seen.Form {
			return d
		}
	}
	isEdit := func(form string) bool { return form != "" && form != state.MissingForm && form != state.AuditedForm }
	for _, d := range open {
		hasItsTurn := d.Form == state.WaitingForm && isEdit(seen.Form) && !e.sighted(seen.Key, state.WaitingForm)
		mustWait := seen.Form == state.WaitingForm && isEdit(d.Form) && !e.sighted(seen.Key, d.Form)
		isTheRest := d.Form == state.AnyForm && !state.GoesOnBeside(seen.Form)
		if hasItsTurn || mustWait || isTheRest {
			return d
		}
	}
	return nil
}

// noteFixed notes that the target no longer differs as it did, and gives the form of what is left.
func (e *Evaluation) noteFixed(key, rest string) {
	for _, d := range e.Record.DifferencesOf(key) {
		if d.Form != "" && !state.GoesOnBeside(d.Form) {
			d.Form = rest
		}
	}
}

func (e *Evaluation) open(d *state.Difference) {
	if len(e.Record.Differences) < state.MostDifferences {
		e.Record.Differences = append(e.Record.Differences, d)
	}
}

// carryOver takes on drift that a record tells of without following it, as one of an earlier release does.
func (e *Evaluation) carryOver(d *state.Difference) {
	d.Announced = true
	d.Since = e.Record.Since
	if repair := e.Record.Repair; repair != nil && repair.Since.Before(e.Now) {
		d.Since = repair.Since
		d.By = e.lastWriter()
	}
}

// followOnMachines gives each machine that lacks something to one difference.
func (e *Evaluation) followOnMachines(writes []state.Write, unfollowed bool) {
	record, changes := e.Record, e.Detail.OnMachines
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
			Since:      e.Now,
			OnMachines: true,
			Instances:  unclaimed,
		}
		e.findWriter(d, change.Name, writes)
		d.Planned = d.By == nil && e.isNewToMachines(change)
		if len(open) > 0 {
			if latest := open[len(open)-1]; !latest.Checked || d.By == nil {
				latest.Instances = append(latest.Instances, unclaimed...)
				continue
			}
		}
		if unfollowed && slices.Contains(record.Changes, d.What) {
			e.carryOver(d)
		}
		d.Seen = e.seenEdit(&change, d)
		e.open(d)
	}
	for _, d := range record.Differences {
		var lacking []string
		if i := slices.IndexFunc(changes, func(c drift.Change) bool { return c.Key() == d.Key }); i >= 0 {
			lacking = changes[i].Instances
		}
		d.Instances = slices.DeleteFunc(d.Instances, func(id string) bool { return !slices.Contains(lacking, id) })
		d.Checked = !e.sighted(d.Key, d.Form)
	}
}

// hasEnded reports whether a difference is seen to be over.
func (e *Evaluation) hasEnded(d *state.Difference, result *drift.Result) bool {
	stillSeen := slices.ContainsFunc(e.Detail.Sightings, func(s kind.Sighting) bool {
		return s.Key == d.Key && (s.Form == d.Form || !state.GoesOnBeside(s.Form))
	})
	switch {
	case stillSeen:
		return false
	case e.Detail.Ended != nil:
		return e.Detail.Ended(d, e.Record)
	}
	return !result.Working && result.Status != drift.Failed
}

// DifferencesMoved reports whether a difference has begun or ended that the history does not tell of.
func (e *Evaluation) DifferencesMoved(result *drift.Result) bool {
	return slices.ContainsFunc(e.Record.Differences, func(d *state.Difference) bool {
		return !d.Announced || e.hasEnded(d, result)
	})
}
