package planner

import (
	"slices"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/lists"
	"holdfast/reconcile/pace"
)

// effect tells what has become of the last step.
type effect struct {
	*draft
	staging  *staging
	setbacks *setbacks
}

// attemptLimit is how often a write may have no effect before that is put down to the write itself.
const attemptLimit = 3

// reopenCancelled brings back the reason for a rewrite that may not have been
// stored. Its mark is the same either way, so no read can tell.
func (p *effect) reopenCancelled() {
	if p.Record.Intent == nil || p.Ended == nil || p.Ended.Operation.Progress != azure.Preempted {
		return
	}
	for _, step := range p.Record.Intent.Steps {
		item := p.Record.Item(step.Key)
		if item.Tampered == nil {
			item.Tampered = step.Tampered
		}
	}
}

// last says what the model shows of the write that has ended, or returns nil if none has.
func (p *effect) last() *kind.Effect {
	intent := p.Record.Intent
	if intent == nil || p.Ended == nil {
		return nil
	}
	progress := p.Ended.Operation.Progress
	if progress == azure.Unknown && p.set.State.Busy() && p.Now.Sub(intent.At) < pace.AbandonAfter {
		return &kind.Effect{Running: true}
	}

	effect := &kind.Effect{Fixed: intent.Keys(), Failure: p.operationFailure()}
	if effect.Failure != "" {
		p.notice(effect.Failure)
	}
	if len(intent.Steps) == 0 {
		effect.Applied = p.closeBatch(intent)
	}
	var lost []drift.Change
	for _, step := range intent.Steps {
		if change := p.lostChange(intent, step); change != nil {
			lost = append(lost, *change)
			continue
		}
		effect.Applied = true
		effect.Corrections = append(effect.Corrections, p.correction(intent, step))
		if !drift.IsPrerequisiteKey(step.Key) { // which needs no upgrade to reach the machines
			p.startDelivery(intent, step)
		}
	}

	switch {
	case progress == azure.Succeeded && len(lost) > 0 && intent.Unread:
		// It may have done nothing, or been undone by somebody whose event is late. The next write's read will tell.
		effect.Retry = &drift.Condition{
			Status:  drift.Pending,
			Code:    drift.NotYetVisible,
			Message: "Azure accepted " + lost[0].Describe() + ", and the difference is there again",
		}
	case progress == azure.Succeeded:
		for _, change := range lost {
			p.setbacks.setBack(change, noEffect(change, intent))
		}
	case !effect.Applied && progress != azure.Unknown:
		effect.Retry = &drift.Condition{Status: drift.Pending, Code: drift.WriteFailed, Message: effect.Failure}
		effect.StoredNothing = progress == azure.Failed
		effect.SetAside = effect.StoredNothing && p.isLastAttempt()
		if effect.SetAside {
			p.setbacks.setAside(lost, refusal{
				code:   drift.WriteFailed,
				reason: effect.Failure,
				wait:   pace.LongestRefusalWait,
				stops:  true,
			})
		}
	}
	return effect
}

// isLastAttempt reports whether one more operation that stores nothing is one too many.
func (p *effect) isLastAttempt() bool {
	backoff := p.Record.Backoff
	return backoff != nil && backoff.NoEffect+1 >= attemptLimit
}

func noEffect(change drift.Change, intent *state.Intent) state.Setback {
	return state.Setback{
		Status: drift.Held,
		Code:   drift.NoEffect,
		Reason: "Azure accepted " + change.Describe() +
			", and the same difference is still there, so it is not repeated; " +
			"declare it as Azure stores it, or use --force",
		At:    intent.At,
		Stops: true,
	}
}

// operationFailure words an operation's fault, and says whose it is.
func (p *effect) operationFailure() string {
	failure := p.Ended.Failure(p.cleaner())
	operation := p.Ended.Operation
	if operation.Progress != azure.Failed || len(operation.Blamed) == 0 {
		return failure
	}
	declared := slices.ContainsFunc(p.set.Extensions, func(live fleet.Extension) bool {
		return slices.Contains(operation.Blamed, live.Name) && extensions.Declaration(p.desired, &live) != nil
	})
	// A scale set without a model has its extensions only on its members.
	onMembers := func(name string) bool { return !p.set.HasProfile && extensions.Named(p.desired, name) != nil }
	if declared || slices.ContainsFunc(operation.Blamed, onMembers) {
		return failure + ", which is declared"
	}
	return failure + ", which is not declared"
}

// wasStored reports whether a write is known to have reached the model, so that a difference now is somebody's undoing.
func (p *effect) wasStored(intent *state.Intent, step state.Step) bool {
	return step.Stored || p.Record.OtherWriterAfter(intent.At) && p.Ended.Operation.Progress == azure.Succeeded
}

// lostChange returns the very change that was sent, if it is still needed.
func (p *effect) lostChange(intent *state.Intent, step state.Step) *drift.Change {
	i := slices.IndexFunc(p.current.Changes, func(c drift.Change) bool { return c.Fingerprint == step.Fingerprint })
	if i < 0 || p.wasStored(intent, step) {
		return nil
	}
	return &p.current.Changes[i]
}

// correction minds that fixed in part is not corrected: the rest is a new change, not somebody's undoing.
func (p *effect) correction(intent *state.Intent, step state.Step) kind.Correction {
	differs := slices.ContainsFunc(p.current.Changes, func(c drift.Change) bool { return c.Key() == step.Key })
	correction := kind.Correction{Key: step.Key, Digest: step.Digest, Partly: differs && !p.wasStored(intent, step)}
	if step.Digest != "" && !correction.Partly {
		correction.At = intent.At
	}
	return correction
}

// startDelivery notes that the machines are to be given what the model now has.
func (p *effect) startDelivery(intent *state.Intent, step state.Step) {
	if p.Record.Rollout == nil {
		p.Record.Rollout = &state.Rollout{Started: p.Now}
	}
	delivery := p.Record.Rollout
	delivery.Written = true
	delivery.Delivering = lists.AddOnce(delivery.Delivering, step.Key)
	whole := step.Whole && !p.Record.OtherWriterAfter(intent.At)
	delivery.Whole = listedIf(whole, delivery.Whole, step.Key)
	if delivery.Batch != nil {
		delivery.Batch.Sent = nil // they delivered an earlier model
	}
	if step.Tampered != nil {
		delivery.Refresh = lists.AddOnce(delivery.Refresh, step.Key)
	}
}

// closeBatch notes which writes to machines Azure has finished with.
func (p *effect) closeBatch(intent *state.Intent) (applied bool) {
	if p.Record.Rollout == nil || p.Record.Rollout.Batch == nil {
		return false
	}
	batch := p.Record.Rollout.Batch
	operation := p.Ended.Operation
	// A failure that no extension is blamed for may be Azure's own, and pass.
	mayPass := operation.Progress == azure.Failed && len(operation.Blamed) == 0 && !p.isLastAttempt()
	applied = intent.Accepted && operation.Progress != azure.Preempted && !mayPass
	if applied {
		batch.Sent = append(batch.Sent, batch.Sending...)
		batch.Failed = operation.Progress == azure.Failed
		batch.Blamed = ""
		if len(operation.Blamed) == 1 {
			batch.Blamed = drift.Key(operation.Blamed[0])
		}
	}
	if operation.Progress == azure.Succeeded {
		p.staging.noteUpgraded(batch.Sending)
	}
	batch.Sending = nil
	return applied
}
