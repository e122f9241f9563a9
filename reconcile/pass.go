package reconcile

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/message"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/internal/state/store"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/rollout"
)

// ErrTaken reports that another pass holds the target, or has just changed its
// record. It may have read Azure before the write that started this pass, so
// the target has to be looked at again.
var ErrTaken = errors.New("another handler or apply is working on the target")

// Trigger is the cause of one pass.
type Trigger struct {
	Declarations *spec.Declarations
	Target       fleet.ID
	Message      message.Message
	Log          *zap.Logger
	// Queued is set if the message came through the queue.
	// Otherwise no follow-up is sent: the caller keeps to Result.Next.
	Queued bool
	// ReadOnly forbids a step, which nobody has agreed to.
	ReadOnly bool
}

// Passed is how a pass has left its target.
type Passed struct {
	// Result has no status if the target is none of Holdfast's business.
	Result drift.Result
	// Record is nil if the pass did not get as far as to use it.
	Record *state.Record
	// Gone is set if the target does not exist.
	Gone bool
	// Progress is how it stands in its rollouts. RolledBack is set if its failure has had one taken back.
	Progress   []rollout.Progress
	RolledBack bool
}

// pass is an evaluation that goes on to act.
type pass struct {
	Evaluation
	trigger Trigger
	log     *zap.Logger

	// loaded is the record as the pass found it.
	loaded *state.Record
	// stored is the record as the store has it: as it was read, or as it was saved with the lease.
	stored *state.Record
	// safeUntil is when another clock may see the lease run out. It is zero until the lease is taken.
	safeUntil time.Time
	// unread is the result of a pass that has no need to read.
	unread     drift.Result
	gone       bool
	rolledBack bool
}

// Pass makes one pass over a target.
func (e *Engine) Pass(ctx context.Context, trigger Trigger) (Passed, error) {
	p := &pass{trigger: trigger, log: trigger.Log, unread: drift.Result{Target: trigger.Target}}
	p.engine = e
	result, err := p.run(ctx)
	if errors.Is(err, store.ErrConflict) {
		err = ErrTaken
	}
	return Passed{Result: result, Record: p.Record, Gone: p.gone, Progress: p.Progress, RolledBack: p.rolledBack}, err
}

// load reports whether the pass has to read Azure.
func (p *pass) load(ctx context.Context) (needed bool, err error) {
	e, m := p.engine, p.trigger.Message
	k := e.kindOf(p.trigger.Target)
	if k == nil {
		return false, nil
	}
	record, err := e.Options.Records.Target(ctx, p.trigger.Target)
	if err != nil {
		return false, err
	}
	now := e.Now()
	impact := k.Interpret(m, record, now)
	if impact.Ignore || isStale(m, record) {
		return false, nil
	}
	if record.Leased(now) {
		return false, ErrTaken
	}
	env, err := e.NewEnv(ctx, p.trigger.Declarations)
	if err != nil {
		return false, err
	}

	p.loaded = record
	p.stored = record
	p.Evaluation = e.newEvaluation(env, k, record.Clone(), now)
	p.Record.Lease = nil
	if m.Token == record.FollowUp.Token {
		// It is awaited no longer, but stays valid until it is replaced: if this pass dies, it comes again.
		p.Record.FollowUp.Due = time.Time{}
	}
	applyRequest(&p.Input, m, impact, e.skew())
	if p.trigger.Queued {
		noteRecheck(p.Record, impact.Recheck)
	}

	overtaken, err := p.takeReadTurn(impact)
	if overtaken {
		return false, p.skip(ctx)
	}
	return err == nil, err
}

// isStale reports whether a message is a follow-up that the record has replaced.
// One from ahead of the record was sent by a pass that has yet to record it, or that died first.
func isStale(m message.Message, record *state.Record) bool {
	return m.Type == message.FollowUp && m.Token != record.FollowUp.Token && m.Sequence <= record.FollowUp.Sequence
}

// skip ends a pass whose event a read has overtaken. The event may still name the writer behind a drift.
func (p *pass) skip(ctx context.Context) error {
	record := p.Record
	p.log.Debug("outdated")
	p.Differences().NoteOldWrite(p.Write)
	if len(record.Changes) > 0 {
		record.NoteOtherWriter(p.Writer)
	}
	p.unread = drift.Result{Target: record.Target, Changes: []drift.Change{}}
	p.unread.SetSummary(record.Summary())
	if !record.Differs(p.stored) {
		return nil
	}
	err := p.Records.Save(ctx, record)
	if errors.Is(err, store.ErrConflict) {
		return nil
	}
	return err
}

// evaluate follows the open operation, and then has the target observed and planned, unless either has to wait.
func (p *pass) evaluate(ctx context.Context) error {
	if wait := readsMustWait(&p.Input); wait != nil {
		p.Conditions.Add(*wait)
		return nil
	}
	if p.Record.Intent != nil {
		if p.tooEarlyToPoll() {
			p.repeatLastResult()
			return nil
		}
		err := p.poll(ctx)
		if err != nil || p.Ended == nil {
			p.keepConflict()
			return err
		}
	}
	p.noteRead()
	err := p.observeAndPlan(ctx, nil)
	if errors.Is(err, kind.ErrGone) {
		p.gone = true
		return nil
	}
	return err
}

// tooEarlyToPoll reports whether the operation can be left to its follow-up.
func (p *pass) tooEarlyToPoll() bool {
	event, intent := p.trigger.Message.Event, p.Record.Intent
	// Only an event from after the write can be news of its end.
	news := event != nil && event.At.After(intent.At) && intent.Accepted
	return !news && p.Record.FollowUp.AwaitedAt(p.Now)
}

func (p *pass) repeatLastResult() {
	last := p.Record.Summary().Repeat()
	if !last.Status.Worse(drift.Pending) {
		last.Status = drift.Pending
	}
	last.RetryAt = p.Record.FollowUp.Due
	p.Conditions.Add(last, drift.Condition{Status: drift.Pending})
}

// keepConflict stops a contested target from looking merely pending while its one correction is under way.
func (p *pass) keepConflict() {
	if last := p.Record.Summary().Listed(); p.Record.Status == drift.Contested && len(last) > 0 {
		p.Conditions.Add(last[0])
	}
}

// storeShared writes what other passes go by, and what the record is about to refer to.
func (p *pass) storeShared(ctx context.Context) error {
	if err := p.storeReferred(ctx); err != nil {
		return err
	}
	return p.Rollouts.Resume(ctx, p.Progress)
}
