package monitor

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/report/notify"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile"
)

// review is one look at the troubled targets and the rollouts.
type review struct {
	*Monitor
	declarations *spec.Declarations
	now          time.Time

	// targets are by the key of their record. Those that cannot be read are left out.
	targets  map[string]*state.Record
	rollouts []declaredRollouts
}

// run goes on past a fault, so that one record which cannot be read silences nothing else.
func (r *review) run(ctx context.Context) error {
	told := &state.Notifications{}
	notifies := len(r.declarations.Receivers) > 0
	var failure error
	if notifies {
		told, failure = r.Records.Notifications(ctx)
		notifies = failure == nil
	}
	failure = errors.Join(failure, r.readTargets(ctx, told), r.readRollouts(ctx, told, notifies))
	if !notifies {
		return failure
	}
	told, err := state.Update(ctx, r.Records, r.Records.Notifications, r.tell)
	if err != nil {
		return errors.Join(failure, err)
	}
	return errors.Join(failure, r.queueNext(ctx, told))
}

// tell puts what is new into the outboxes, and reports whether the record has changed.
func (r *review) tell(told *state.Notifications) (changed bool) {
	if told.Reviewed.After(r.now) && told.Reviewed.Sub(r.now) < time.Hour {
		return false // a review that began later has seen more
	}
	before := jsonvalue.Encode(told)
	maps.DeleteFunc(told.Outboxes, func(name string, _ *state.Outbox) bool {
		return r.declarations.Receiver(name) == nil
	})
	r.tellOfRollouts(told)
	r.tellOfTargets(told)
	if bytes.Equal(before, jsonvalue.Encode(told)) {
		return false
	}
	told.Reviewed = r.now
	return true
}

func addNotice(told *state.Notifications, receiver string, event notify.Event, item notify.Item) {
	outbox := told.Outbox(receiver)
	outbox.Waiting = notify.Fold(outbox.Waiting, event, item)
}

// queueNext asks for the deliveries, and for a review when the next trouble will have lasted too long.
func (r *review) queueNext(ctx context.Context, told *state.Notifications) error {
	var envelopes []azure.Envelope
	for _, receiver := range r.declarations.Receivers {
		if outbox := told.Outbox(receiver.Name); len(outbox.Unsent()) > 0 {
			envelopes = append(envelopes, deliveryEnvelope(receiver.Name, outbox, r.now))
		}
	}
	if due := r.nextDue(); !due.IsZero() {
		envelopes = append(envelopes, reconcile.ReviewEnvelope(due, r.Poll))
	}
	if len(envelopes) == 0 {
		return nil
	}
	return r.Queue(ctx, envelopes...)
}
