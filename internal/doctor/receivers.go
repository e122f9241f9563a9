package doctor

import (
	"context"
	"fmt"
	"time"

	"holdfast/internal/phrase"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/monitor"
)

// testWithin allows for the start of an app that was idle, and for a message that was waiting before the test.
const testWithin = 3 * time.Minute

const receiverRemedy = "check that its secretUrl holds the webhook's present URL, that the handlers may read that secret, " +
	"and that their network can reach the receiver"

// receivers reports on the messages that have not arrived, or sends the tests that were asked for.
func (e *exam) receivers(ctx context.Context) {
	switch {
	case len(e.Notify) > 0 && e.declarations == nil:
		e.add(Unchecked, "no test was sent, since the declarations could not be read", "")
	case len(e.Notify) > 0:
		e.sendTests(ctx)
	case e.declarations != nil && len(e.declarations.Receivers) > 0:
		e.outboxes(ctx)
	}
}

func (e *exam) outboxes(ctx context.Context) {
	told, err := e.app.Records.Notifications(ctx)
	if err != nil {
		e.add(Unchecked, "what has been sent is not known: "+err.Error(), "")
		return
	}
	for _, receiver := range e.declarations.Receivers {
		outbox := told.Outbox(receiver.Name)
		if outbox.Failure != "" {
			e.notDelivered(receiver, outbox)
			continue
		}
		e.ok("no message to " + receiver.Name + " has failed; holdfast doctor --notify " + receiver.Name +
			" sends a test")
	}
}

func (e *exam) notDelivered(receiver *spec.Receiver, outbox *state.Outbox) {
	waiting := phrase.Count(len(outbox.Unsent()), "notice")
	e.add(Failed, fmt.Sprintf("%s has yet to take %s: %s", receiver.Name, waiting, outbox.Failure), receiverRemedy)
}

func (e *exam) sendTests(ctx context.Context) {
	options, err := e.app.EngineOptions()
	if err != nil {
		e.add(Unchecked, "no test was sent: "+err.Error(), "")
		return
	}
	m := e.app.Monitor(options)
	for _, name := range e.Notify {
		receiver := e.declarations.Receiver(name)
		switch {
		case receiver == nil:
			e.add(Failed, "no Receiver is called "+name, "holdfast validate lists those that are declared")
		case e.shared != nil && e.shared.Deployment != nil:
			e.testThroughHandlers(ctx, m, receiver)
		default:
			e.testFromHere(ctx, m, receiver)
		}
	}
}

func (e *exam) testFromHere(ctx context.Context, m *monitor.Monitor, receiver *spec.Receiver) {
	if err := m.SendTest(ctx, receiver, e.app.Actor(ctx)); err != nil {
		e.add(Failed, "the test did not reach "+receiver.Name+": "+err.Error(), receiverRemedy)
		return
	}
	e.ok(receiver.Name + " has taken a test from this machine, since no handlers use this state; look for it there")
}

// testThroughHandlers proves their access and their network, and needs no secret itself.
func (e *exam) testThroughHandlers(ctx context.Context, m *monitor.Monitor, receiver *spec.Receiver) {
	if err := m.QueueTest(ctx, receiver, e.app.Actor(ctx)); err != nil {
		e.add(Unchecked, "the handlers could not be asked to send "+receiver.Name+" a test: "+err.Error(),
			"fix the state or the queue first")
		return
	}
	waiting, cancel := context.WithTimeout(ctx, testWithin)
	defer cancel()
	looks := time.NewTicker(m.Poll / 10)
	defer looks.Stop()
	for {
		select {
		case <-waiting.Done():
			e.add(Unchecked, "the handlers have not yet tried the test to "+receiver.Name,
				"check that they run, and are of this release")
			return
		case <-looks.C:
		}
		told, err := e.app.Records.Notifications(waiting)
		outbox := told.Outbox(receiver.Name)
		switch {
		case err != nil: // the next look may work
		case !monitor.HoldsTest(outbox):
			e.ok(receiver.Name + " has taken a test from the handlers; look for it there")
			return
		case outbox.Failure != "":
			e.notDelivered(receiver, outbox)
			return
		}
	}
}
