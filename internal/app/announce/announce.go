// Package announce sends outcomes to an Event Grid topic, as CloudEvents. It
// sets an event aside sooner than hold a repair back.
package announce

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/state/store"
)

// source is the same for every event: a target's id is in the subject.
const source = "urn:holdfast"

var types = map[drift.Status]string{
	drift.Drifted: "Holdfast.Drifted", drift.Corrected: "Holdfast.Corrected", drift.Held: "Holdfast.Held",
	drift.Contested: "Holdfast.Contested", drift.Failed: "Holdfast.Failed", drift.InSync: "Holdfast.InSync",
}

var errResting = errors.New("the topic is being left alone for a while, since it did not take earlier events")

// Announcer is safe for concurrent use.
type Announcer struct {
	Publish func(ctx context.Context, events []azure.CloudEvent) error
	// Timeout bounds one call, its token included.
	Timeout time.Duration
	// Rest is how long the topic is left alone after a call that failed.
	Rest time.Duration
	Now  func() time.Time
	// Outbox, if set, keeps what the topic did not take, until Resend.
	Outbox store.Store

	mu      sync.Mutex
	resting time.Time // until then; zero while the topic works
	missed  atomic.Int64
}

// Missed counts the outcomes that were given up.
func (a *Announcer) Missed() int { return int(a.missed.Load()) }

// Announce makes at most one call, and only logs its failure. It does not
// work in the background, where the Functions host could end it at any moment.
func (a *Announcer) Announce(ctx context.Context, log *zap.Logger, outcomes []drift.Outcome) {
	events := make([]azure.CloudEvent, len(outcomes))
	for i, outcome := range outcomes {
		events[i] = event(outcome)
	}
	// The change is on record and will not be told again, even if the pass is out of time.
	ctx = context.WithoutCancel(ctx)
	err := errResting
	if a.admit() {
		err = a.publish(ctx, events)
	}
	if err == nil {
		return
	}
	lost := a.keep(ctx, events)
	if lost != nil {
		a.missed.Add(int64(len(outcomes)))
	}
	log.Warn("outcomes not announced", zap.String("cause", azure.OneLine(errors.Join(err, lost).Error())),
		zap.Int("outcomes", len(outcomes)), zap.Bool("kept", lost == nil))
}

func (a *Announcer) publish(ctx context.Context, events []azure.CloudEvent) error {
	ctx, cancel := context.WithTimeout(ctx, a.Timeout)
	defer cancel()
	err := a.Publish(ctx, events)
	a.learn(err)
	return err
}

// admit lets one caller try the topic once a rest is over, and keeps the others out meanwhile.
func (a *Announcer) admit() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.Now()
	if now.Before(a.resting) {
		return false
	}
	if !a.resting.IsZero() {
		a.resting = now.Add(a.Timeout)
	}
	return true
}

func (a *Announcer) learn(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.resting = time.Time{}
	if err != nil {
		a.resting = a.Now().Add(a.Rest)
	}
}

// event derives the id from the outcome alone, so that subscribers can drop repeats.
func event(outcome drift.Outcome) azure.CloudEvent {
	name := source + ":" + outcome.Target.Key() + ":" + string(outcome.Status) + ":" +
		outcome.At.UTC().Format(time.RFC3339Nano)
	return azure.CloudEvent{
		ID: uuid.NewSHA1(uuid.NameSpaceURL, []byte(name)).String(), Source: source, Type: types[outcome.Status],
		Subject: outcome.Target.String(), Time: outcome.At, Data: jsonvalue.Encode(outcome),
	}
}
