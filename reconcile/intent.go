package reconcile

import (
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/state"
	"holdfast/reconcile/conflict"
	"holdfast/reconcile/difference"
	"holdfast/reconcile/kind"
)

// stepKey stands, among a record's items, for a step that had no effect. No change can have this name.
const stepKey = "/step"

// closeIntent closes the open intent by what a fresh read shows. An operation's
// status only explains: a failed write may be stored, and a successful one undone.
func (e *Evaluation) closeIntent() {
	record, intent := e.Record, e.Record.Intent
	if item := record.Items[stepKey]; item != nil && item.Setback != nil && !e.Plan.Offers(item.Setback.Fingerprint) {
		item.Setback = nil
	}
	if intent == nil {
		return
	}
	if e.Ended == nil {
		e.Conditions.Add(inProgress(intent.What))
		return
	}
	effect, notice := e.Plan.EffectOf(&e.Input)
	if notice != "" {
		e.notice(notice)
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
		noteCorrection(record, correction)
	}
	if effect.Applied {
		record.BeginRepair(e.Now, e.Writer)
		difference.NoteApplied(record, intent, effect.Fixed, e.Now)
		if record.Backoff != nil && !e.Now.Before(record.Backoff.Until) {
			record.Backoff = nil
		}
	}
	if effect.NoEffect {
		record.Item(stepKey).Setback = noEffect(intent, e.Now)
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

func noteCorrection(record *state.Record, correction kind.Correction) {
	if !correction.At.IsZero() {
		conflict.NoteCorrection(record, correction.Key, correction.Digest, correction.At)
	}
	rest := ""
	if correction.Partly {
		rest = state.AnyForm
	}
	difference.NoteFixed(record, correction.Key, rest)
}

func noEffect(intent *state.Intent, now time.Time) *state.Setback {
	return &state.Setback{
		Fingerprint: intent.Fingerprint,
		Status:      drift.Held,
		Code:        drift.NoEffect,
		Reason: "Azure accepted " + intent.What +
			", and it is still needed, so it is not repeated; --force tries once more",
		At:    intent.At,
		Since: now,
	}
}

// forgetOverwritten drops the other writers' writes that the last step has replaced.
func forgetOverwritten(record *state.Record, ended *kind.Ended) {
	intent := record.Intent
	if intent == nil || ended == nil || !intent.Accepted {
		return
	}
	// An extension that has run, and failed, was stored.
	operation := ended.Operation
	if operation.Progress == azure.Preempted || operation.Progress == azure.Failed && len(operation.Blamed) == 0 {
		return
	}
	for _, step := range intent.Steps {
		item := record.Items[step.Key]
		if item != nil && item.Tampered != nil && !item.Tampered.At.After(intent.At) {
			item.Tampered = nil
		}
	}
}
