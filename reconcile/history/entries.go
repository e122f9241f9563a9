package history

import (
	"cmp"
	"slices"
	"strings"

	"holdfast/internal/drift"
	"holdfast/internal/phrase"
	"holdfast/internal/state"
	"holdfast/reconcile/kind"
)

// WriteEntry is the entry for a step and its intent, which Azure has just accepted.
func WriteEntry(step *kind.Step, intent *state.Intent, actor state.Actor, published string) state.Entry {
	entry := state.Entry{
		At:        intent.At,
		Kind:      state.WriteEntry,
		Text:      step.What,
		Actor:     actor,
		Published: published,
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
	case len(step.Changes) == 0 || len(step.Changes) > state.MostEdits:
	case step.Changes[0].Action == drift.Upgrade:
		entry.Summary = step.What + " for " + phrase.List(subjects, state.MostEdits)
	case step.Instances != "":
		entry.Summary = drift.DescribeEdits(entry.Changes) + " on " + step.Instances
	default:
		entry.Summary = drift.DescribeEdits(entry.Changes)
	}
	return entry
}

// outcomeEntry is the entry for a change of state.
func outcomeEntry(outcome drift.Outcome, published string) state.Entry {
	entry := state.Entry{
		At:        outcome.At,
		Kind:      string(outcome.Status),
		Text:      strings.Trim(strings.Join(outcome.Changes, ", ")+": "+outcome.Reason, ": "),
		Changes:   outcome.Edits[:min(len(outcome.Edits), state.MostEdits)],
		By:        outcome.OtherWriter,
		Published: published,
		Since:     outcome.Since,
		Seconds:   outcome.Seconds,
		Planned:   outcome.Planned,
	}
	versioned := slices.ContainsFunc(outcome.Edits, func(edit drift.Edit) bool {
		return cmp.Or(edit.From, edit.To) != ""
	})
	if !versioned || len(outcome.Edits) > state.MostEdits {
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

func allPlanned(differences []*state.Difference) bool {
	return !slices.ContainsFunc(differences, func(d *state.Difference) bool { return !d.Planned })
}
