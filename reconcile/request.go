package reconcile

import (
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/message"
	"holdfast/internal/state"
	"holdfast/reconcile/conflict"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/lists"
)

// applyRequest puts into the record what a message knows and a read cannot show.
func applyRequest(in *kind.Input, m message.Message, impact kind.Impact, skew time.Duration) {
	record := in.Record
	if record.Force != nil && !in.Now.Before(record.Force.Until) {
		record.Force = nil
	}
	if m.Instances || m.Type == message.Resync || impact.Thorough && m.Event == nil {
		record.Check.Owed = true
	}
	if m.Event != nil && !isOurs(m, record) {
		event := *m.Event
		event.Writer = *in.Declarations.Label(&event.Writer)
		// A check of the machines reads associations only if it is owed.
		if impact.Thorough && (event.Subject == message.Association || !hasSeen(record.Check.Checked, &event, skew)) {
			record.Check.Owed = true
		}
		applyEvent(in, &event, impact)
	}
	if m.Type == message.Resync {
		applyResync(record, m, in.Now)
	}
}

func applyResync(record *state.Record, m message.Message, now time.Time) {
	// A person who asks has probably just fixed something, so try at once, unless Azure asked for the wait.
	if backoff := record.Backoff; backoff != nil && !backoff.Throttled && backoff.Status.Worse(drift.Pending) {
		record.Backoff = nil
	}
	for _, item := range record.Items {
		if item.Setback != nil && !item.Setback.Until.IsZero() {
			item.Setback = nil
		}
		item.MemberSetback = nil
	}
	record.Adopt = record.Adopt || m.Adopt

	repeated := m.Expires.Equal(record.LastForce)
	if !m.Force || !now.Before(m.Expires) || repeated {
		return
	}
	if record.Force == nil {
		record.Force = &state.Force{}
	}
	record.Force.Until = m.Expires
	record.Force.Open = true
	record.LastForce = m.Expires
	record.Announced = ""
	record.Note(state.Entry{At: now, Kind: "forced", Text: "a person asked for its holds to be released"})
}

// applyEvent is for the event of somebody else's action.
func applyEvent(in *kind.Input, event *message.Event, impact kind.Impact) {
	record := in.Record
	switch event.Subject {
	case message.Started:
		return
	case message.Tags:
		in.Write = &state.Write{Writer: event.Writer, Part: state.TagsPart}
		return
	}
	in.Write = &state.Write{Writer: event.Writer, Part: impact.Part, Extension: impact.Item}
	in.Writer = &event.Writer
	if event.At.After(record.LastWrite) {
		record.NoteOtherWrite()
	}
	if impact.Undoes && record.Intent != nil && event.At.After(record.Intent.At) {
		record.NoteOtherWriter(in.Writer)
	}
	for key, item := range record.Items {
		setback := item.Setback
		if impact.Undoes && setback != nil && !setback.At.IsZero() && event.At.After(setback.At) {
			// The difference that outlived our write may have been this writer's doing.
			conflict.NoteCorrection(record, key, setback.Digest, setback.At)
			item.Setback = nil
		}
		if !event.At.After(item.WrittenAt) {
			continue
		}
		named := record.HasName(key, event.Wrote)
		if named || event.Subject == message.Model && impact.Item == "" {
			item.Added = false
		}
		if named && item.Ours {
			item.Tampered = in.Writer
			item.WrittenAt = event.At
		}
	}
}

// noteRecheck keeps what only a message can know for the kind's next plan.
func noteRecheck(record *state.Record, id string) {
	const most = 100
	if id == "" {
		return
	}
	if len(record.Recheck) >= most {
		id = kind.Everything
	}
	record.Recheck = lists.AddOnce(record.Recheck, id)
}

// isOurs reports whether an event is the echo of Holdfast's own write.
func isOurs(m message.Message, record *state.Record) bool {
	event := m.Event
	if slices.Contains(record.Principals, event.ObjectID) || slices.Contains(record.Correlations, m.Correlation) {
		return true
	}
	// Whoever has run apply makes writes of their own too.
	duringApply := record.Intent != nil || !event.At.After(record.Closed)
	return duringApply && slices.Contains(record.Operators, event.ObjectID)
}
