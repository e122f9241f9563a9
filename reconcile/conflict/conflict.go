// Package conflict follows the corrections that another writer keeps undoing,
// so that Holdfast backs off from them and says how to end it. It is pure.
package conflict

import (
	"fmt"
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/internal/state"
	"holdfast/reconcile/pace"
)

const (
	// span is how long a correction must last to count as having held.
	span = time.Hour
	// undoneLimit is how many corrections may be undone within span before Holdfast backs off.
	undoneLimit = 3
	firstWait   = 5 * time.Minute
)

// NoteCorrection records a correction, which somebody may yet undo.
func NoteCorrection(record *state.Record, key, digest string, at time.Time) *state.Conflict {
	item := record.Item(key)
	if item.Conflict == nil || item.Conflict.Digest != digest {
		item.Conflict = &state.Conflict{Digest: digest}
	}
	item.Conflict.Corrected = at
	return item.Conflict
}

// expired reports whether there is nothing left to follow.
func expired(c *state.Conflict, now time.Time) bool {
	if !c.Corrected.IsZero() {
		return now.Sub(c.Corrected) >= span
	}
	// Something else keeps Holdfast from correcting it, so there is nothing to undo.
	return c.Round > 0 && now.Sub(c.Until) >= span
}

// NoteUndone counts a correction that has been undone, and starts a back-off if that is one too many.
func NoteUndone(c *state.Conflict, now time.Time) {
	if c.Corrected.IsZero() {
		return
	}
	c.Corrected = time.Time{}
	c.Undone = slices.DeleteFunc(c.Undone, func(at time.Time) bool { return now.Sub(at) >= span })
	c.Undone = append(c.Undone, now)
	if len(c.Undone) >= undoneLimit || c.Round > 0 {
		c.Round++
		c.Until = now.Add(pace.BackOff(firstWait, span, c.Round))
	}
}

// BackingOff reports whether the change with a key is being left alone for now.
func BackingOff(record *state.Record, key string, now time.Time) bool {
	item := record.Items[key]
	return item != nil && item.Conflict != nil && item.Conflict.Corrected.IsZero() && now.Before(item.Conflict.Until)
}

func hold(key string) string { return state.AtOnce("contest " + key) }

// ApplyForce ends a back-off that a person has overruled.
func ApplyForce(record *state.Record, key string, now time.Time) {
	if BackingOff(record, key, now) && record.Force.Covers(hold(key)) {
		record.Items[key].Conflict.Until = now
	}
}

// Wording is what only the kind can say of a conflict.
type Wording struct {
	// Name is what is corrected, and Advice how to end the conflict at its source.
	Name, Advice string
	// Suspect, if set, says who the other writer probably is.
	Suspect string
}

// Condition says that the change with a key is contested.
func Condition(record *state.Record, key string, wording Wording, now time.Time) drift.Condition {
	var writer fleet.Writer
	if record.OtherWriter != nil {
		writer = *record.OtherWriter
	}
	who := writer.String()
	if wording.Suspect != "" {
		who += ", probably " + wording.Suspect + ","
	}
	condition := drift.Condition{
		Status:  drift.Contested,
		Code:    drift.Conflict,
		Subject: key,
		Message: fmt.Sprintf("%s keeps undoing the corrections of %s", who, wording.Name),
	}
	c := record.Items[key].Conflict
	switch {
	case !c.Corrected.IsZero():
		condition.RetryAt = c.Corrected.Add(span)
		condition.Message += "; the latest still stands, and the conflict ends if it lasts until " +
			phrase.Time(condition.RetryAt) +
			", or now with holdfast close-conflict"
	case now.Before(c.Until):
		condition.RetryAt = c.Until
		condition.Hold = hold(key)
		condition.Message += "; the next one is at " + phrase.Time(c.Until) + ", or now with --force"
	}
	condition.Message += "; " + wording.Advice
	return condition
}
