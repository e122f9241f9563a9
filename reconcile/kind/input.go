package kind

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/desired"
	"holdfast/reconcile/lazy"
	"holdfast/reconcile/pace"
	"holdfast/reconcile/rollout"
	"holdfast/reconcile/secrets"
)

// Env is what one pass, plan or sweep knows beyond any single target. It reads each secret and
// each shared record once, and is then thrown away, so that no write rests on what an earlier run saw.
type Env struct {
	Declarations *spec.Declarations
	// Fleet has the pauses and the throttles.
	Fleet *state.Fleet
	// Subscriptions are those that Holdfast may act in, in lower case.
	Subscriptions []string
	// AuditOnly is HOLDFAST_MODE=audit.
	AuditOnly bool
	// Poll is the shortest wait before a second look.
	Poll time.Duration

	Records       *state.Records
	SecretReader  *secrets.Reader
	ExtensionSets *desired.Resolver
	Rollouts      *rollout.Service

	applied lazy.Map[string, *state.Applied]
}

// Watches reports whether Holdfast may act in the subscription of an id.
func (e *Env) Watches(id fleet.ID) bool { return slices.Contains(e.Subscriptions, id.Subscription) }

// Applied returns, by its digest, the content of an extension that some target has had.
func (e *Env) Applied(reads *lazy.Reads, digest string) (*state.Applied, error) {
	return e.applied.At(digest).Get(reads, func(ctx context.Context) (*state.Applied, error) {
		return e.Records.Applied(ctx, digest)
	})
}

// StateOf reads the kind state of another target, which is nil if it has none.
func (e *Env) StateOf(ctx context.Context, id fleet.ID) (json.RawMessage, error) {
	record, err := e.Records.Target(ctx, id)
	if err != nil {
		return nil, err
	}
	return record.KindState, nil
}

// Request is what Observe goes by. It changes none of it.
type Request struct {
	*Env
	Target Target
	// Record has the kind's own state in KindState, which is nil at first. Its Recheck says which
	// machines may have changed on the inside since the last plan: the lower-case id of each
	// machine or scale set that was reimaged, and Everything after a queued re-sync.
	Record *state.Record
	Now    time.Time
	// Secrets reads secrets, and has them redacted from then on.
	Secrets *secrets.Tracker
	// Ended is the last step, at the first look after it.
	Ended *Ended

	// Thorough asks for the checks that cost many reads too.
	// It is set for a plan, an apply and a re-sync, and once a day.
	Thorough bool
	// ModelsOnly asks for no more reads of Azure than can be helped.
	ModelsOnly bool
	// Preview is set for a plan, whose state is dropped and whose steps are not taken.
	Preview bool
	// Audit is set when no step will be taken, by the declaration's mode or by HOLDFAST_MODE.
	Audit bool
}

// Ended is how a step went. Its operation only explains: a failed write may be
// stored, and one whose Progress is Unknown may never have reached Azure.
type Ended struct {
	What, Fingerprint string
	// Keys are those of the changes that it was for.
	Keys      []string
	At        time.Time
	Operation azure.Operation
}

// Failure words what went wrong with the operation, or returns "".
func (e *Ended) Failure(clean func(string) string) string {
	operation := e.Operation
	switch {
	case operation.Progress == azure.Preempted:
		return "another write cancelled " + e.What
	case operation.Progress != azure.Failed:
		return ""
	case len(operation.Blamed) > 0:
		return fmt.Sprintf("the operation for %s ended Failed because of %s",
			e.What, strings.Join(operation.Blamed, ", "))
	}
	failure := fmt.Sprintf("the operation for %s ended Failed: %s", e.What, operation.Code)
	if cleaned := clean(operation.Message); cleaned != "" {
		failure += ": " + cleaned
	}
	return failure
}

// CleanText makes outside words safe to show and to store, for a caller that may do I/O.
func (r *Request) CleanText(ctx context.Context, text string) string {
	return r.Secrets.Clean(ctx, secrets.Known{}, text)
}

// Tampered names who has written to each of Plan.Protected since a step last did, by drift.Key.
func (r *Request) Tampered() map[string]*fleet.Writer {
	writers := map[string]*fleet.Writer{}
	for key, item := range r.Record.Items {
		if item.Tampered != nil {
			writers[key] = item.Tampered
		}
	}
	return writers
}

// Paused returns the condition of a pause that covers a resource or any of the named ExtensionSets, or nil.
func (r *Request) Paused(id fleet.ID, sets ...string) *drift.Condition {
	pause := r.Fleet.Paused(id, sets, r.Now)
	if pause == nil {
		return nil
	}
	return new(pause.Condition())
}

// PausedSet returns the condition of a pause that names any of these ExtensionSets, or nil.
func (r *Request) PausedSet(sets ...string) *drift.Condition {
	for _, pause := range r.Fleet.Pauses {
		if pause.Active(r.Now) && pause.Target.Set != "" && pause.Covers(fleet.ID{}, sets) {
			return new(pause.Condition())
		}
	}
	return nil
}

// NextPass is when to check again on something that has been going on since a given time.
func (r *Request) NextPass(since time.Time) time.Time { return pace.NextPass(r.Poll, since, r.Now) }

// Input is what Plan goes by: the request, with the time after Observe.
type Input struct {
	Request
	// Reads takes note of a reading that the plan lacks.
	Reads *lazy.Reads
	// Writer is behind the event that started the pass, unless that was Holdfast.
	Writer *fleet.Writer
	// Write is that write, or one to the tags.
	Write *state.Write
	// Conditions are those that the loop has so far.
	Conditions drift.Conditions
	// Progress is the plan's, with the answer for each place that its steps need. Only the guards get it.
	Progress []rollout.Progress
	// Guards returns the loop's objections to a step. The loop asks them of every step that it is
	// offered; a plan may ask first, so as to spend no read on a step that cannot be taken.
	Guards func(*Input, *Step) drift.Conditions
}

// Forced reports whether a person has released a hold. If not, the plan must hold,
// with the key in its condition's Hold and a message that names --force.
func (in *Input) Forced(hold string) bool { return in.Record.Force.Covers(hold) }

// Hold returns the key of one of a kind's own holds. Its release ends with the next step, or within an hour.
func Hold(name string) string { return "kind " + name }

// Clean makes outside words safe to show and to store.
func (in *Input) Clean(text string) string {
	return in.Secrets.Cleaner(in.Reads, secrets.Known{})(text)
}

// Ask says whether a member may take a revision now, given the target's own progress.
func (in *Input) Ask(place rollout.Place, progress []rollout.Progress) (rollout.Answer, error) {
	return in.Rollouts.Ask(in.Reads, rollout.Question{
		Place:    place,
		Now:      in.Now,
		Force:    in.Forced(rollout.StopHold(place.Revision.Name)),
		Asked:    in.Record.Places[place.Key()] == place.Revision.ID,
		Progress: progress,
	})
}

// Await returns the condition of a member that a shut gate keeps from a declaration's revision.
func (in *Input) Await(name string, answer rollout.Answer) drift.Condition {
	condition := drift.Condition{Status: drift.Pending, Code: answer.Code, Message: answer.Reason, Subject: name}
	if answer.Stop != nil {
		condition.Hold = rollout.StopHold(name)
	}
	switch {
	case answer.Stopped && answer.StoppedHere && !in.hasSetback():
		condition.Status = drift.Failed
	case answer.Stopped, answer.NeedsPerson:
		condition.Status = drift.Held
	case !answer.Until.IsZero():
		condition.AtGate = true
		condition.RetryAt = answer.Until
	default:
		since := in.Now
		if in.Record.Repair != nil {
			since = in.Record.Repair.Since
		}
		condition.AtGate = true
		condition.Queued = true
		condition.RetryAt = in.NextPass(since)
		if answer.Large {
			interval := pace.TotalsEvery * in.Poll
			condition.RetryAt = pace.Later(condition.RetryAt,
				in.Now.Add(interval+pace.Jitter(in.Record.Target, interval)))
		}
	}
	return condition
}

// hasSetback reports whether a change that was refused, or had no effect, has a condition of its own.
func (in *Input) hasSetback() bool {
	for _, item := range in.Record.Items {
		if item.Setback.Active(in.Now) {
			return true
		}
	}
	return false
}
