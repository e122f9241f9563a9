package reconcile

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/message"
	"holdfast/internal/state"
	"holdfast/reconcile/pace"
	"holdfast/reconcile/rollout"
)

func (p *pass) leased() bool { return !p.safeUntil.IsZero() }

// lease takes the target for this pass, or renews a lease that is running out,
// if nobody has written its record meanwhile. It stores nothing else.
func (p *pass) lease(ctx context.Context) error {
	if p.leased() && p.safeUntil.Sub(p.engine.Now()) > p.engine.Options.Lease/4 {
		return nil
	}
	pending := *p.Record
	p.Record.Become(p.stored.Clone())
	err := p.saveLeased(ctx)
	p.Record.Become(&pending)
	return err
}

func (p *pass) saveLeased(ctx context.Context) error {
	lease := p.engine.Options.Lease
	until := p.engine.Now().Add(lease)
	p.Record.Lease = &state.Lease{Until: until}
	if err := p.Records.Save(ctx, p.Record); err != nil {
		return err
	}
	p.stored = p.Record.Clone()
	p.safeUntil = until.Add(-lease / 2)
	return nil
}

// checkStillDeclared returns ErrTaken if the pass has gone by declarations that have since been replaced.
func (p *pass) checkStillDeclared(ctx context.Context) error {
	latest, err := p.engine.Options.Declarations(ctx, true)
	if err == nil && latest.Digest != p.Declarations.Digest {
		return ErrTaken // start again from the new ones
	}
	return err
}

// save tells the revisions how the target has fared, sends the follow-up, and then
// writes the record, which releases the lease. A pass that changed nothing writes nothing.
func (p *pass) save(ctx context.Context, result *drift.Result) (saved bool, failure error) {
	record := p.Record
	if !result.Next.IsZero() {
		soonest := p.engine.queueTime(p.trigger.Message).Add(p.Poll / 2)
		result.Next = roundUp(pace.Later(result.Next, soonest))
	}
	keepFollowUp := record.FollowUp.AwaitedAt(p.Now) && !record.FollowUp.Due.After(result.Next)
	needsFollowUp := !result.Next.IsZero() && !keepFollowUp

	ended := rollout.Ended(record, p.Conditions, p.Progress)
	if len(ended) > 0 && !p.leased() {
		// A place in a revision that this process has yet to hear of would be taken for an old one, and given up.
		if err := p.checkStillDeclared(ctx); err != nil {
			return false, err
		}
	}
	if needsFollowUp || len(ended) > 0 {
		if err := p.lease(ctx); err != nil {
			return false, err
		}
		// Once the lease has run out, the place may be another pass's.
		leased, cancel := context.WithTimeout(ctx, p.safeUntil.Sub(p.engine.Now()))
		defer cancel()
		p.rolledBack, failure = p.Rollouts.Leave(leased, record, ended, p.Now)
	}
	if p.rolledBack && p.trigger.Queued {
		// The sweep that starts the way back may find this target still leased, and pass it over.
		result.Next = roundUp(p.engine.queueTime(p.trigger.Message).Add(p.Poll))
		needsFollowUp = true
	}
	failure = cmp.Or(failure, p.updateRollouts(ctx))

	if needsFollowUp {
		failure = errors.Join(failure, p.followUp(ctx, result.Next))
	} else if !keepFollowUp {
		record.FollowUp = state.FollowUp{Sequence: record.FollowUp.Sequence}
	}
	record.Lease = nil
	if !p.leased() && !record.Differs(p.stored) {
		return false, failure
	}
	err := p.Records.Save(ctx, record)
	return err == nil, errors.Join(failure, err)
}

// updateRollouts keeps the rollouts' own records up to date, and starts the way back after a rollback.
func (p *pass) updateRollouts(ctx context.Context) error {
	if !p.complete || p.Audit {
		return nil
	}
	if err := p.Rollouts.CountParts(ctx, p.Record.Target, p.Progress, p.Now); err != nil {
		return err
	}
	if p.rolledBack && p.trigger.Queued {
		sweep := message.Message{Type: message.Sweep, Correlation: p.trigger.Message.Correlation}
		if err := p.engine.Queue(ctx, Envelope("sweep-"+rand.Text(), time.Time{}, sweep)); err != nil {
			return err
		}
	}
	return p.Rollouts.Refresh(ctx, p.Progress, p.Now, pace.TotalsEvery*p.Poll)
}

// followUp sends the message before the record names it, so that a death in
// between leaves a message too many, and never one too few.
func (p *pass) followUp(ctx context.Context, due time.Time) error {
	next := state.FollowUp{Sequence: p.Record.FollowUp.Sequence + 1, Token: rand.Text(), Due: due}
	envelopes := []azure.Envelope{Envelope("followup-"+next.Token, due, message.Message{
		Type:        message.FollowUp,
		Target:      p.Record.Target,
		Sequence:    next.Sequence,
		Token:       next.Token,
		Correlation: p.trigger.Message.Correlation,
	})}
	for _, progress := range p.Progress {
		// A large fleet is swept in parts, and the count that a part's check misses is on its way.
		underWay := progress.Answer.Large && p.trigger.Message.Type == message.Check
		if progress.Needed && len(progress.Answer.Count) > 0 && !underWay {
			envelopes = append(envelopes, p.askForCount(progress.Answer))
		}
	}
	if p.trigger.Queued {
		if err := p.engine.Queue(ctx, envelopes...); err != nil {
			return err
		}
	}
	p.Record.FollowUp = next
	return nil
}

// askForCount asks for the sweep that a revision's waves wait for.
// The queue folds the requests of one slot of time into one.
func (p *pass) askForCount(answer rollout.Answer) azure.Envelope {
	var revisions []string
	for _, ref := range answer.CountFor {
		revisions = append(revisions, ref.String())
	}
	subject := slices.Concat([]string{p.Declarations.Digest}, revisions)
	if !answer.Large { // or each part of a sweep would shorten the list, and so make another request
		subject = append(subject, answer.Count...)
	}
	request := jsonvalue.Digest(subject)
	slot := p.Now.Truncate(6 * p.Poll).UnixMilli()
	return Envelope(fmt.Sprintf("census-%s-%d", request, slot), time.Time{}, message.Message{
		Type:          message.Sweep,
		Subscriptions: answer.Count,
		Revisions:     revisions,
		Correlation:   p.trigger.Message.Correlation,
	})
}
