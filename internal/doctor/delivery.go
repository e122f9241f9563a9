package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/phrase"
)

const (
	redeploy = "deploy again, with this subscription among those watched; until then only sweeps find drift"
	// lettersCounted keeps the check quick, however many dead letters there are.
	lettersCounted = 100

	written = "Microsoft.Resources.ResourceWriteSuccess"
	deleted = "Microsoft.Resources.ResourceDeleteSuccess"
)

// neededEvents are the ways in which another writer drops or changes an extension.
func neededEvents(subscription string) []azure.SampleEvent {
	providers := "/subscriptions/" + subscription + "/resourceGroups/any/providers/"
	set := providers + scaleSets + "any"
	member := providers + machines + "any_0"
	return []azure.SampleEvent{
		{Type: written, Subject: set, Operation: scaleSets + "write"},
		{Type: written, Subject: set + "/extensions/any", Operation: scaleSets + "extensions/write"},
		{Type: deleted, Subject: set + "/extensions/any", Operation: scaleSets + "extensions/delete"},
		{Type: written, Subject: member + "/extensions/any", Operation: machines + "extensions/write"},
		{Type: deleted, Subject: member + "/extensions/any", Operation: machines + "extensions/delete"},
	}
}

func (e *exam) hasQueue() bool { return strings.TrimSpace(e.app.Settings.ServiceBus.Reveal()) != "" }

func (e *exam) events(ctx context.Context) {
	if !e.hasQueue() {
		e.skip("no queue is configured for events to reach")
		return
	}
	for _, subscription := range e.subscriptions() {
		topic, err := e.manager.SystemTopic(azure.Patient(ctx), subscription)
		switch {
		case err != nil:
			e.unread("the system topics of subscription "+subscription, err)
		case topic == nil && e.lacksEvents(subscription):
		case topic == nil:
			e.add(Failed, "subscription "+subscription+" has no Event Grid system topic", redeploy)
		case !strings.EqualFold(topic.State, "Succeeded"):
			e.add(Failed,
				fmt.Sprintf("the system topic %s of subscription %s is %s", topic.Name, subscription, topic.State),
				redeploy)
		default:
			e.feeds(ctx, topic, subscription)
		}
	}
	e.vaultEvents(ctx)
}

func (e *exam) feeds(ctx context.Context, topic *azure.SystemTopic, subscription string) {
	feeds, err := e.manager.Feeds(azure.Patient(ctx), topic)
	if err != nil {
		e.unread("the event subscriptions of subscription "+subscription, err)
		return
	}
	feeds = slices.DeleteFunc(feeds, func(f azure.Feed) bool { return !e.app.Queue.Is(f.Destination) })
	if len(feeds) == 0 && e.lacksEvents(subscription) {
		return
	}
	if len(feeds) == 0 {
		e.add(Failed,
			fmt.Sprintf(
				"the system topic %s of subscription %s has no event subscription that delivers to the queue %s",
				topic.Name, subscription, e.app.Settings.Queue),
			"check HOLDFAST_SERVICEBUS and HOLDFAST_QUEUE, or "+redeploy)
		return
	}
	for _, feed := range feeds {
		e.queueID = feed.Destination
		e.feed(feed, fmt.Sprintf("the event subscription %s in subscription %s", feed.Name, subscription))
	}
	e.filters(feeds, subscription, neededEvents(subscription), redeploy)
	e.optInFilters(feeds, subscription)
	e.deliveryIdentity(topic, feeds, subscription)
}

func (e *exam) filters(feeds []azure.Feed, subscription string, needed []azure.SampleEvent, remedy string) {
	var lost, unknown []string
	for _, event := range needed {
		passed, certain := false, true
		for _, feed := range feeds {
			passes, known := feed.Filter.Passes(event)
			passed, certain = passed || passes, certain && known
		}
		switch {
		case passed:
		case certain:
			lost = append(lost, event.Operation)
		default:
			unknown = append(unknown, event.Operation)
		}
	}
	if len(lost) > 0 {
		e.add(Failed,
			fmt.Sprintf("no event subscription in subscription %s passes the events of %s",
				subscription, strings.Join(lost, ", ")), remedy)
	}
	if len(unknown) > 0 {
		e.add(Unchecked,
			fmt.Sprintf("in subscription %s, a filter that Holdfast did not make may stop the events of %s",
				subscription, strings.Join(unknown, ", ")),
			"deploy again, which puts Holdfast's own filters back")
	}
}

// deliveryIdentity notes a topic whose role on the queue is to be checked.
func (e *exam) deliveryIdentity(topic *azure.SystemTopic, feeds []azure.Feed, subscription string) {
	const own = "SystemAssigned"
	asTopic := func(feed azure.Feed) bool { return strings.EqualFold(feed.Identity, own) }
	asAnother := func(feed azure.Feed) bool { return feed.Identity != "" && !asTopic(feed) }
	switch {
	case slices.ContainsFunc(feeds, asAnother):
		e.add(Unchecked,
			"in subscription "+subscription+", events are delivered as an identity that is not the topic's own",
			redeploy)
	case !slices.ContainsFunc(feeds, asTopic):
	case topic.Principal == "":
		e.add(Failed,
			fmt.Sprintf("the system topic %s of subscription %s has no system-assigned identity to deliver as",
				topic.Name, subscription),
			"turn it on, and deploy again")
	default:
		e.senders = append(e.senders, topic)
	}
}

func (e *exam) feed(feed azure.Feed, name string) {
	switch {
	case !strings.EqualFold(feed.State, "Succeeded"):
		e.add(Failed, name+" is "+feed.State, redeploy)
	case !feed.Expires.IsZero() && feed.Expires.Before(time.Now()):
		e.add(Failed, name+" has expired", redeploy)
	case !feed.DeadLetters:
		e.add(Warning, name+" drops the events that it cannot deliver",
			"deploy again, which turns its dead-lettering on")
	default:
		e.ok(name + " has the queue as its destination")
	}
}

func (e *exam) queue(ctx context.Context) {
	const unset = "set HOLDFAST_SERVICEBUS to the deployment's namespace"
	switch {
	case !e.hasQueue() && e.deployedSource() != "":
		e.add(Failed, "handlers use this state, but no queue is configured", unset)
	case !e.hasQueue():
		e.add(Warning, "no queue is configured, which is enough for plan and apply only", unset)
	case e.app.Queue.HasKey() || e.mayCall():
		if err := e.app.Queue.Probe(ctx); err != nil {
			e.add(Failed, err.Error(), queueRemedy(err, "Sender"))
			return
		}
		e.ok("the queue " + e.app.Settings.Queue + " accepts a sender")
		e.deadLetters(ctx)
		if e.queueID == "" {
			e.skip("duplicate detection and roles: no event subscription gave the queue's resource id")
			return
		}
		e.queueSetup(ctx)
		e.queueRoles(ctx)
	}
}

func queueRemedy(err error, role string) string {
	if azure.AsError(err).Kind == azure.Denied {
		return `assign the role "Azure Service Bus Data ` + role + `" on the queue`
	}
	return "check HOLDFAST_SERVICEBUS and HOLDFAST_QUEUE, and that port 5671 can be reached from here"
}

func (e *exam) deadLetters(ctx context.Context) {
	letters, err := e.app.Queue.DeadLetters(ctx, 0, lettersCounted)
	count := phrase.Count(len(letters), "dead letter")
	if len(letters) == lettersCounted {
		count = "at least " + count
	}
	switch {
	case err != nil:
		e.add(Unchecked, err.Error(), queueRemedy(err, "Receiver"))
	case len(letters) > 0:
		e.add(Failed, "the queue has "+count,
			"run holdfast deadletters list, fix the cause, and then replay or discard them")
	default:
		e.ok("the queue has no dead letters")
	}
}

// queueSetup needs the queue's resource id, which only an event subscription gives away.
func (e *exam) queueSetup(ctx context.Context) {
	const recreate = "delete the queue and deploy again; Azure sets this only when it creates one"
	switch setup, err := e.manager.QueueProperties(azure.Patient(ctx), e.queueID); {
	case err != nil:
		e.unread("the queue's settings", err)
	case !strings.EqualFold(setup.Status, "Active"):
		e.add(Failed, "the queue's status is "+setup.Status, "set it to Active")
	case setup.RequiresSession:
		e.add(Failed, "the queue requires sessions, which Holdfast does not use", recreate)
	case !setup.RequiresDuplicateDetection:
		e.add(Failed, "the queue has no duplicate detection, so retries multiply", recreate)
	default:
		e.ok("the queue detects duplicates")
	}
}
