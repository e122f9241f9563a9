package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/message"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/pace"
)

// followTrouble keeps the record's account of trouble in step with its status.
// before is the record as it was read, and after is how long trouble may last before people are told.
func followTrouble(r *kind.Request, before *state.Record, view *fleet.Resource, after time.Duration) {
	record := r.Record
	summary := record.Summary().Trouble()
	if !isTrouble(r, summary) {
		record.Trouble = nil
		return
	}
	if record.Trouble == nil {
		record.Trouble = &state.Trouble{Since: r.Now}
		if before.Status == record.Status && before.Reason == record.Reason {
			record.Trouble.Since = cmp.Or(record.Since, r.Now) // an earlier release saw it begin
		}
	}
	trouble := record.Trouble
	if trouble.Due.IsZero() || r.Now.Before(trouble.Due) {
		start := trouble.Since
		if summary.Status == drift.Pending && record.Backoff == nil {
			start = pace.Later(start, record.LastWrite) // batches that follow one another are no trouble
		}
		trouble.Due = pace.Later(trouble.Due, start.Add(cmp.Or(after, time.Hour)))
	}
	if view != nil {
		trouble.Tags = r.Declarations.RoutingTags(view.Tags)
	}
}

func isTrouble(r *kind.Request, summary drift.Summary) bool {
	return summary.Status == drift.Failed || !summary.Status.AsDeclared() && !isAudited(r)
}

// LacksTrouble reports whether a record shows trouble and has no account of it, as an earlier release left it.
// One pass fixes that.
func (e *Evaluation) LacksTrouble(stored *state.Record) bool {
	return stored.Trouble == nil && isTrouble(&e.Request, stored.Summary().Trouble())
}

func noteCapacity(record *state.Record, view *fleet.Resource) {
	if record.Status.AsDeclared() {
		record.Capacity = 0
	} else if view != nil {
		record.Capacity = view.Capacity
	}
}

// isAudited reports whether nothing is enforced on the target.
func isAudited(r *kind.Request) bool {
	enforced := func(name string) bool {
		declared := r.Declarations.ExtensionSet(name)
		return declared == nil || declared.Mode != spec.Audit
	}
	sets := r.Record.Sets
	return r.Audit || len(sets) > 0 && !slices.ContainsFunc(sets, enforced)
}

// listTrouble puts the target on the list of troubles before its record says so. Work
// that is under way is left to its follow-ups, so that an ordinary repair costs no entry.
func (p *pass) listTrouble(ctx context.Context, next time.Time) error {
	trouble := p.Record.Trouble
	deployed := p.trigger.Queued || p.Fleet.Deployment != nil
	if trouble == nil || !trouble.Listed.IsZero() || !deployed {
		return nil
	}
	followed := p.trigger.Queued && !next.IsZero() && next.Before(trouble.Due)
	if followed && p.Record.TroubleSummary().Status == drift.Pending {
		return nil
	}
	entry := state.TroubleEntry{Record: state.TargetKey(p.Record.Target), Listed: p.Now}
	if err := p.Records.ListTrouble(ctx, entry); err != nil {
		return err
	}
	trouble.Listed = entry.Listed
	return nil
}

// askForReview has the receivers told soon of what a pass has stored. If it cannot, the next sweep does.
func (p *pass) askForReview(ctx context.Context, before *state.Record) {
	if !p.trigger.Queued || len(p.Declarations.Receivers) == 0 || !p.hasNews(before) {
		return
	}
	review := ReviewEnvelope(p.engine.queueTime(p.trigger.Message), p.Poll)
	if p.engine.reviewAsked.Swap(review.Due.UnixMilli()) == review.Due.UnixMilli() {
		return
	}
	if err := p.engine.Queue(ctx, review); err != nil {
		p.engine.reviewAsked.Store(0)
	}
}

func (p *pass) hasNews(before *state.Record) bool {
	isListed := func(record *state.Record) bool { return record.Trouble != nil && !record.Trouble.Listed.IsZero() }
	after := p.Record
	switch {
	case isListed(before) != isListed(after):
		return true
	case isListed(after) && before.Status != after.Status:
		return true
	case before.Status.Worse(drift.Pending) && after.Status.AsDeclared():
		return true
	}
	// A rollout moves when a target takes a place in it, gives one up, or comes to a gate.
	atGate := after.Status == drift.Held && before.Reason != after.Reason && len(p.Progress) > 0
	return atGate || len(before.Places) != len(after.Places)
}

// ReviewEnvelope asks for a review of troubles and rollouts, soon after a time. The queue folds
// the requests of one slot of time into one, which is due late enough for senders with slow clocks.
func ReviewEnvelope(after time.Time, poll time.Duration) azure.Envelope {
	slot := 6 * poll
	due := roundUp(after.Truncate(slot).Add(slot * 3 / 2))
	return Envelope(fmt.Sprintf("review-%d", due.UnixMilli()), due, message.Message{Type: message.Notify})
}
