package reconcile

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/phrase"
	"holdfast/internal/state"
	"holdfast/reconcile/kind"
)

// This file has what the history says of changes: their versions, their revisions, and who acted.

// mostEdits bounds the changes that one entry keeps in codes.
const mostEdits = 20

// editOf adds to a change the revision that asks for it.
func (e *Evaluation) editOf(change *drift.Change) drift.Edit {
	edit := change.Edit()
	extension := change.Desired
	if extension == nil {
		return edit
	}
	edit.Declaration = state.Title(extension.Set)
	revision := e.Detail.Revisions[extension.Set]
	if revision == nil {
		return edit
	}
	// A target that waits for its turn is repaired with the content of an earlier revision.
	current := slices.ContainsFunc(revision.Desired, func(d *drift.DesiredExtension) bool {
		return d.Digest == extension.Digest
	})
	if current || extension.Absent {
		edit.Revision = revision.Full
	}
	if back := revision.Rollback; back != nil && (extension.Absent || e.bringsBack(change)) {
		edit.Undoes = back.Undone
		edit.UndoneBy = back.By
	}
	return edit
}

// bringsBack tells an undo from a repair under a declaration that is rolled back.
func (e *Evaluation) bringsBack(change *drift.Change) bool {
	item := e.Record.Items[change.Key()]
	return item == nil || item.LastApplied != change.Digest() || item.Canary != ""
}

// seenEdit is the change that a new difference calls for, if it calls for one.
func (e *Evaluation) seenEdit(change *drift.Change, d *state.Difference) []drift.Edit {
	if change.Name == "" {
		return nil
	}
	edit := e.editOf(change)
	edit.OnMachines = d.OnMachines
	edit.Removed = e.wasRemoved(change, d)
	return []drift.Edit{edit}
}

// wasRemoved reports whether the last look found an extension that is now missing.
func (e *Evaluation) wasRemoved(change *drift.Change, d *state.Difference) bool {
	if change.Desired == nil || change.Prerequisite != nil || e.Detail.Recreated || e.Detail.Installed == nil {
		return false
	}
	// A machine may be new, and never have had it, unless a write has named that very extension.
	if d.OnMachines && (d.By == nil || !d.CausedBefore.IsZero()) {
		return false
	}
	key := strings.ToLower(change.Desired.ExtensionType().String())
	return e.Record.Installed[key] == drift.Installed && e.Detail.Installed()[key] == drift.Missing
}

// writesOf lists the changes that a step makes.
func (e *Evaluation) writesOf(step *kind.Step) (writes []state.Written) {
	for i := range step.Changes {
		change := &step.Changes[i]
		written := state.Written{Key: change.Key(), Edit: e.editOf(change)}
		written.OnMachines = step.Instances != ""
		if change.Action != drift.Upgrade { // which only brings what the model has
			written.Goal = change.Digest()
		}
		writes = append(writes, written)
	}
	for i := range e.Detail.Current {
		change := &e.Detail.Current[i]
		fixed := slices.ContainsFunc(step.Fixes, func(name string) bool { return drift.Key(name) == change.Key() })
		if fixed && len(step.Changes) == 0 {
			writes = append(writes, e.usualWrite(step, change))
		}
	}
	return writes[:min(len(writes), mostEdits)]
}

// usualWrite knows a change's revision only by the place that its step takes.
func (e *Evaluation) usualWrite(step *kind.Step, change *drift.Change) state.Written {
	written := state.Written{Key: change.Key(), Edit: change.Edit()}
	if len(step.Places) != 1 {
		return written
	}
	revision := step.Places[0].Revision
	written.Declaration = revision.Ref().Title()
	written.Revision = revision.ID
	written.Undoes = revision.Undoes
	written.Goal = revision.ID
	return written
}

// writeEntry is the history's entry for the open intent, which Azure has just accepted.
func (p *pass) writeEntry(ctx context.Context, step *kind.Step) state.Entry {
	intent := p.Record.Intent
	entry := state.Entry{
		At:        intent.At,
		Kind:      state.WriteEntry,
		Text:      step.What,
		Actor:     p.actor(ctx),
		Published: p.Declarations.Published,
	}
	var subjects []string
	for _, written := range intent.Writes {
		entry.Changes = append(entry.Changes, written.Edit)
		subjects = append(subjects, written.Subject())
	}
	if len(entry.Declarations()) == 0 {
		entry.Sets = step.Sets
	}
	switch {
	case len(step.Changes) == 0 || len(step.Changes) > mostEdits:
	case step.Changes[0].Action == drift.Upgrade:
		entry.Summary = step.What + " for " + phrase.List(subjects, mostEdits)
	case step.Instances != "":
		entry.Summary = drift.DescribeEdits(entry.Changes) + " on " + step.Instances
	default:
		entry.Summary = drift.DescribeEdits(entry.Changes)
	}
	return entry
}

func (p *pass) actor(ctx context.Context) state.Actor {
	options := &p.engine.Options
	principal, _ := options.Compute.Principal(ctx) // the write has just used this token
	if p.trigger.Queued {
		return state.Actor{Role: state.HandlersRole, Principal: principal}
	}
	actor := state.Actor{Role: state.OperatorRole, Principal: principal}
	if options.Operator != nil {
		actor.Name = azure.OneLine(options.Operator(ctx))
	}
	return actor
}

// outcomeEntry is the history's entry for a change of state.
func (e *Evaluation) outcomeEntry(outcome drift.Outcome) state.Entry {
	entry := state.Entry{
		At:        outcome.At,
		Kind:      string(outcome.Status),
		Text:      strings.Trim(strings.Join(outcome.Changes, ", ")+": "+outcome.Reason, ": "),
		Changes:   outcome.Edits[:min(len(outcome.Edits), mostEdits)],
		By:        outcome.OtherWriter,
		Published: e.Declarations.Published,
		Since:     outcome.Since,
		Seconds:   outcome.Seconds,
		Planned:   outcome.Planned,
	}
	versioned := slices.ContainsFunc(outcome.Edits, func(edit drift.Edit) bool {
		return cmp.Or(edit.From, edit.To) != ""
	})
	if !versioned || len(outcome.Edits) > mostEdits {
		return entry
	}
	entry.Summary = phrase.Detailed(drift.DescribeEdits(outcome.Edits), outcome.Reason)
	if outcome.Status == drift.Drifted {
		entry.Summary = "needs " + entry.Summary
	}
	return entry
}

// editsSeen returns what some differences call for, or nothing if one of them calls for no change.
func editsSeen(differences []*state.Difference) (edits []drift.Edit) {
	for _, d := range differences {
		if len(d.Seen) == 0 {
			return nil
		}
		edits = append(edits, d.Seen...)
	}
	return edits
}

// editsWritten returns what Holdfast has written for some differences, or nothing if that is not known of each.
func editsWritten(differences []*state.Difference) (edits []drift.Edit) {
	for _, d := range differences {
		if len(d.Written) == 0 {
			return nil
		}
		edits = append(edits, d.Written[0].Edit)
	}
	return edits
}

// noteWritten gives each open difference its part of a write that had its effect. A write of other
// content than the last takes that one back, as a rollback does, so that one has corrected nothing.
func (e *Evaluation) noteWritten(intent *state.Intent, keys []string) {
	for _, written := range intent.Writes {
		if !slices.Contains(keys, written.Key) {
			continue
		}
		open := slices.DeleteFunc(e.Record.DifferencesOf(written.Key), func(d *state.Difference) bool {
			return state.GoesOnBeside(d.Form)
		})
		for i, d := range open {
			if takesBack(written, d) {
				e.takeBack(d, i < len(open)-1)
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
func (e *Evaluation) takeBack(d *state.Difference, followed bool) {
	record := e.Record
	if followed && d.By == nil && d.Announced {
		const why = "replaced by other content before it was verified"
		record.Differences = slices.DeleteFunc(record.Differences, func(other *state.Difference) bool {
			return other == d
		})
		record.Note(state.Entry{
			At:      e.Now,
			Kind:    state.EndedEntry,
			Text:    d.What + ": " + why,
			Summary: d.Written[0].Describe() + ": " + why,
			Changes: []drift.Edit{d.Written[0].Edit},
			Planned: d.Planned,
			Since:   d.Since,
			Seconds: e.Now.Sub(d.Since).Seconds(),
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
