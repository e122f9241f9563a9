package doctor

import (
	"context"
	"path"

	"holdfast/internal/azure"
)

const (
	countMessages   = "Microsoft.ServiceBus/namespaces/*/read"
	sendMessages    = "Microsoft.ServiceBus/namespaces/messages/send/action"
	receiveMessages = "Microsoft.ServiceBus/namespaces/messages/receive/action"
)

// queueRoles checks the access of those whose own calls doctor cannot make: the topics,
// the handlers and Azure's scaler.
func (e *exam) queueRoles(ctx context.Context) {
	for _, topic := range e.senders {
		grants, err := e.manager.GrantsOf(azure.Patient(ctx), e.queueID, topic.Principal)
		e.dataRole("the system topic "+topic.ID, grants, err, sendMessages, "Sender")
	}
	if e.shared == nil || e.shared.Handlers == nil {
		e.skip("the handlers' roles on the queue: their identity is not known")
		return
	}
	if e.isOperator() { // or else this run has sent and received as they do
		grants, err := e.workerGrants(ctx, e.queueID)
		e.dataRole("the handlers' identity", grants, err, sendMessages, "Sender")
		if err == nil {
			e.dataRole("the handlers' identity", grants, nil, receiveMessages, "Receiver")
		}
	}
	e.scaling(ctx)
}

func (e *exam) dataRole(who string, grants azure.Grants, unread error, action, role string) {
	switch {
	case unread != nil:
		e.unread("the roles on the queue of "+who, unread)
	case !grants.AllowData(action):
		e.add(Failed, who+" lacks "+action+" on the queue",
			`deploy again, which assigns it the role "Azure Service Bus Data `+role+`"`)
	default:
		e.ok(who + " is a Data " + role + " of the queue")
	}
}

func (e *exam) scaling(ctx context.Context) {
	namespace := path.Dir(path.Dir(e.queueID))
	grants, err := e.workerGrants(ctx, namespace)
	switch {
	case err != nil:
		e.unread("the handlers' roles on the Service Bus namespace", err)
	case !grants.Allow(countMessages):
		e.add(Failed,
			"the handlers' identity lacks "+countMessages+
				" on the namespace, so Azure may not start the app when messages wait",
			`deploy again, which assigns it the role "Holdfast scaling"`)
	default:
		e.ok("Azure may count the queue's messages, to start the app")
	}
}
