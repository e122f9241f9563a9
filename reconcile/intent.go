package reconcile

import (
	"slices"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/state"
	"holdfast/reconcile/conflict"
	"holdfast/reconcile/kind"
)

// stepKey stands, among a record's items, for a step that had no effect. No change can have this name.
const stepKey = "/step"

// closeIntent closes the open intent by what a fresh read shows. An operation's
// status only explains: a failed write may be stored, and a successful one undone.
func (e *Evaluation) closeIntent() {
	record, intent := e.Record, e.Record.Intent
	if item := record.Items[stepKey]; item != nil && item.Setback != nil && !e.offers(item.Setback.Fingerprint) {
		item.Setback = nil
	}
	if intent == nil {
		return
	}
	if e.Ended == nil {
		e.Conditions.Add(inProgress(intent.What))
		return
	}
	effect := e.Plan.Last
	if effect == nil {
		effect = e.usualEffect(intent)
	}
	if effect.Running {
		e.Conditions.Add(e.inProgress(0))
		return
	}

	record.Intent = nil
	record.Closed = e.Now
	if effect.Failure != "" {
		record.Note(state.Entry{At: e.Now, Kind: "operation", Text: effect.Failure})
	}
	for _, correction := range effect.Corrections {
		e.noteCorrection(correction)
	}
	if effect.Applied {
		e.noteApplied(intent, effect.Fixed)
	}
	if effect.NoEffect {
		e.noteNoEffect(intent)
	}
	if effect.Retry != nil {
		e.backOff(*effect.Retry, 0)
		if effect.StoredNothing {
			record.Backoff.NoEffect++
		}
	}
	if effect.SetAside {
		e.dropBackoff()
	}
}

func (e *Evaluation) noteCorrection(correction kind.Correction) {
	if !correction.At.IsZero() {
		conflict.NoteCorrection(e.Record, correction.Key, correction.Digest, correction.At)
	}
	rest := ""
	if correction.Partly {
		rest = state.AnyForm
	}
	e.noteFixed(correction.Key, rest)
}

// noteApplied adds a write that had its effect to the repair, and to the differences that it was for.
func (e *Evaluation) noteApplied(intent *state.Intent, keys []string) {
	const mostWrites = 20
	record := e.Record
	record.BeginRepair(e.Now, e.Writer)
	e.noteWritten(intent, keys)
	record.Repair.Done = keepLast(append(record.Repair.Done, intent.What), mostWrites)
	for _, d := range record.Differences {
		if slices.Contains(keys, d.Key) && !state.GoesOnBeside(d.Form) {
			d.Done = keepLast(append(d.Done, intent.What), mostWrites)
		}
	}
	if record.Backoff != nil && !e.Now.Before(record.Backoff.Until) {
		record.Backoff = nil
	}
}

func (e *Evaluation) noteNoEffect(intent *state.Intent) {
	e.Record.Item(stepKey).Setback = &state.Setback{
		Fingerprint: intent.Fingerprint,
		Status:      drift.Held,
		Code:        drift.NoEffect,
		Reason: "Azure accepted " + intent.What +
			", and it is still needed, so it is not repeated; --force tries once more",
		At:    intent.At,
		Since: e.Now,
	}
}

// forgetOverwritten drops the other writers' writes that the last step has replaced.
func (e *Evaluation) forgetOverwritten() {
	intent := e.Record.Intent
	if intent == nil || e.Ended == nil || !intent.Accepted {
		return
	}
	// An extension that has run, and failed, was stored.
	operation := e.Ended.Operation
	if operation.Progress == azure.Preempted || operation.Progress == azure.Failed && len(operation.Blamed) == 0 {
		return
	}
	for _, step := range intent.Steps {
		item := e.Record.Items[step.Key]
		if item != nil && item.Tampered != nil && !item.Tampered.At.After(intent.At) {
			item.Tampered = nil
		}
	}
}
