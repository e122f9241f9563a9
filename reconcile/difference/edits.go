package difference

import (
	"slices"
	"strings"

	"holdfast/internal/drift"
	"holdfast/internal/state"
	"holdfast/reconcile/kind"
)

// This file has the changes that a difference calls for, and a step makes, with their versions and revisions.

// editOf adds to a change the revision that asks for it.
func (t *Tracker) editOf(change *drift.Change) drift.Edit {
	edit := change.Edit()
	extension := change.Desired
	if extension == nil {
		return edit
	}
	edit.Declaration = state.Title(extension.Set)
	revision := t.Detail.Revisions[extension.Set]
	if revision == nil {
		return edit
	}
	// A target that waits at a gate is repaired with the content of an earlier revision.
	current := slices.ContainsFunc(revision.Desired, func(d *drift.DesiredExtension) bool {
		return d.Digest == extension.Digest
	})
	if current || extension.Absent {
		edit.Revision = revision.Full
	}
	if back := revision.Rollback; back != nil && (extension.Absent || t.bringsBack(change)) {
		edit.Undoes = back.Undone
		edit.UndoneBy = back.By
	}
	return edit
}

// bringsBack tells an undo from a repair under a declaration that is rolled back.
func (t *Tracker) bringsBack(change *drift.Change) bool {
	item := t.Record.Items[change.Key()]
	return item == nil || item.LastApplied != change.Digest() || item.Canary != ""
}

// seenEdit is the change that a new difference calls for, if it calls for one.
func (t *Tracker) seenEdit(change *drift.Change, d *state.Difference) []drift.Edit {
	if change.Name == "" {
		return nil
	}
	edit := t.editOf(change)
	edit.OnMachines = d.OnMachines
	edit.Removed = t.wasRemoved(change, d)
	return []drift.Edit{edit}
}

// wasRemoved reports whether the last pass found an extension that is now missing.
func (t *Tracker) wasRemoved(change *drift.Change, d *state.Difference) bool {
	if change.Desired == nil || change.Prerequisite != nil || t.Detail.Recreated || t.Detail.Installed == nil {
		return false
	}
	// A machine may be new, and never have had it, unless a write has named that very extension.
	if d.OnMachines && (d.By == nil || !d.CausedBefore.IsZero()) {
		return false
	}
	key := strings.ToLower(change.Desired.ExtensionType().String())
	return t.Record.Installed[key] == drift.Installed && t.Detail.Installed()[key] == drift.Missing
}

// WritesOf lists the changes that a step makes.
func (t *Tracker) WritesOf(step *kind.Step) (writes []state.Written) {
	for i := range step.Changes {
		change := &step.Changes[i]
		written := state.Written{Key: change.Key(), Edit: t.editOf(change)}
		written.OnMachines = step.Instances != ""
		if change.Action != drift.Upgrade { // which only brings what the model has
			written.Goal = change.Digest()
		}
		writes = append(writes, written)
	}
	for i := range t.Detail.Current {
		change := &t.Detail.Current[i]
		fixed := slices.ContainsFunc(step.Fixes, func(name string) bool { return drift.Key(name) == change.Key() })
		if fixed && len(step.Changes) == 0 {
			writes = append(writes, t.usualWrite(step, change))
		}
	}
	return writes[:min(len(writes), state.MostEdits)]
}

// usualWrite knows a change's revision only by the place that its step takes.
func (t *Tracker) usualWrite(step *kind.Step, change *drift.Change) state.Written {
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
