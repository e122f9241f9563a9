package conflict

import (
	"maps"
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
)

// Seen is what one plan shows of a target's conflicts.
type Seen struct {
	// Changes are those that the target may take now.
	Changes []drift.Change
	// Unobserved is the key of a conflict that those say nothing about.
	Unobserved string
	// Writer is behind the event that started the pass, if one did.
	Writer  *fleet.Writer
	Wording func(key string) Wording
}

// Follow counts the corrections that have been undone, and forgets those that have lasted.
// It returns a condition for each change that is contested.
func Follow(record *state.Record, seen Seen, now time.Time) (contested drift.Conditions) {
	changes := seen.Changes
	for _, key := range slices.Sorted(maps.Keys(record.Items)) {
		item := record.Items[key]
		if item.Conflict == nil {
			continue
		}
		back := slices.IndexFunc(changes, func(c drift.Change) bool { return c.Enforced() && c.Key() == key })
		switch {
		case expired(item.Conflict, now):
			item.Conflict = nil
		case key == seen.Unobserved:
		case back >= 0 && changes[back].Digest() != item.Conflict.Digest:
			item.Conflict = nil // the declaration has changed, which is nobody's undoing
		case back >= 0:
			NoteUndone(item.Conflict, now)
		case item.Conflict.Corrected.IsZero():
			item.Conflict.Corrected = now // somebody else has put it right
		}
		if item.Conflict != nil && item.Conflict.Round > 0 {
			ApplyForce(record, key, now)
			record.NoteOtherWriter(seen.Writer)
			contested.Add(Condition(record, key, seen.Wording(key), now))
		}
	}
	return contested
}
