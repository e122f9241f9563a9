package evidence

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
)

// event is something that happened to a declared extension between two checks. Checks
// say that it was missing; events say since when, until when, and why.
type event struct {
	Kind eventKind `json:"kind"`
	At   time.Time `json:"at"`
	// Extension is a publisher/type.
	Extension string `json:"extension"`
	// Set and Revision name its declaration.
	Set       string        `json:"extensionSet,omitempty"`
	Revision  string        `json:"revision,omitempty"`
	Published string        `json:"published,omitempty"`
	Removed   bool          `json:"removed,omitempty"`
	By        *fleet.Writer `json:"by,omitempty"`
	// Write says what Holdfast wrote.
	Write string `json:"write,omitempty"`
}

type eventKind string

const (
	// leftModel is the start of a difference in which the model lacks it, and lapsed a sight of that at any time.
	leftModel eventKind = "left-model"
	lapsed    eventKind = "lapse"
	// leftMachines is a write by somebody else that took it off a machine.
	leftMachines eventKind = "left-machines"
	// written is Holdfast's write of it.
	written eventKind = "write"
	// restored is the end of a difference.
	restored eventKind = "restored"
)

// precedes minds that a pass checks the machines first, and then writes.
func (e *event) precedes(c *check) bool {
	return e.At.Before(c.At) || e.At.Equal(c.At) && e.Kind != written
}

// eventsOf returns a target's events of a day in order, from its lapses and its history.
func (l *Log) eventsOf(
	ctx context.Context,
	day Day,
	id fleet.ID,
	snapshots []Snapshot,
	lapses []Lapse,
) ([]event, error) {
	// A difference that began on this day may have been heard of on the next.
	period := state.Period{From: day.Start(), To: day.Add(2).Start()}
	history, err := state.New(l.store).ChangeLog(ctx, []fleet.Target{{ID: id}}, period)
	if err != nil {
		return nil, err
	}
	var required []Declared
	for i := range snapshots {
		required = appendRequired(required, &snapshots[i])
	}
	for i := range history.Entries {
		lapses = append(lapses, lapseIn(&history.Entries[i].Entry, day, id, required))
	}

	var events []event
	for _, lapse := range lapses {
		for _, missing := range lapse.Missing {
			events = append(events, eventOf(lapsed, lapse.At, missing))
			required = append(required, missing)
		}
	}
	sights := slices.Clone(events)
	for i := range history.Entries {
		for _, e := range eventsIn(&history.Entries[i].Entry, day, required) {
			// A scale set without machines has differences, and no lapse.
			isSight := func(sight event) bool { return strings.EqualFold(sight.Extension, e.Extension) }
			if e.Kind != leftModel || slices.ContainsFunc(sights, isSight) {
				events = append(events, e)
			}
		}
	}
	order := []eventKind{leftModel, leftMachines, lapsed, restored, written}
	slices.SortStableFunc(events, func(a, b event) int {
		return cmp.Or(a.At.Compare(b.At), slices.Index(order, a.Kind)-slices.Index(order, b.Kind))
	})
	return events, nil
}

func eventOf(kind eventKind, at time.Time, declared Declared) event {
	return event{
		Kind:      kind,
		At:        at,
		Extension: declared.ExtensionType().String(),
		Set:       declared.Set,
		Revision:  declared.Revision,
	}
}

// eventsIn reads an entry's codes, and so finds nothing in an earlier release's.
func eventsIn(entry *state.Entry, day Day, required []Declared) (events []event) {
	starts := entry.Kind == string(drift.Drifted) && !entry.Since.IsZero()
	if DayOf(entry.At) != day && (!starts || DayOf(entry.Since) != day) {
		return nil
	}
	for _, change := range entry.Changes {
		i := slices.IndexFunc(required, func(d Declared) bool { return strings.EqualFold(d.Name, change.Name) })
		if i < 0 {
			continue
		}
		e := eventOf("", entry.At, required[i])
		e.Published = entry.Published
		switch {
		case starts && change.Action == drift.Add && !change.OnMachines:
			e.Kind = leftModel
		case starts && change.Removed:
			e.Kind = leftMachines
		case entry.Kind == state.WriteEntry && change.Action != drift.Upgrade:
			e.Kind = written
			e.Write = change.Describe()
		case entry.Kind == string(drift.Corrected), entry.Kind == state.EndedEntry:
			e.Kind = restored
		default:
			continue
		}
		if starts {
			e.At = entry.Since
			e.By = entry.By
			e.Removed = change.Removed
		}
		events = append(events, e)
	}
	return events
}
