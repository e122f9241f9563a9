package emulator

import (
	"errors"
	"fmt"

	"holdfast/internal/emulator/arm"
)

// DescribeDelivery adds the resources through which Azure would deliver a
// subscription's events to the queue, for doctor to find. Events flow without them.
func (a *Azure) DescribeDelivery(subscription string) error {
	providers := arm.GroupID(subscription, "holdfast") + "/providers/"
	topic := providers + "Microsoft.EventGrid/systemTopics/holdfast"
	namespace := providers + "Microsoft.ServiceBus/namespaces/local"
	queue := namespace + "/queues/" + a.Queue.Name()
	return errors.Join(
		a.ARM.AddResource(namespace, ""),
		a.ARM.AddResource(queue, `{"properties": {"status": "Active", "requiresDuplicateDetection": true}}`),
		a.ARM.AddResource(topic, fmt.Sprintf(`{"properties": {"source": "/subscriptions/%s"}}`, subscription)),
		a.ARM.AddResource(topic+"/eventSubscriptions/holdfast", fmt.Sprintf(`{"properties": {
			"destination": {"endpointType": "ServiceBusQueue", "properties": {"resourceId": %q}},
			"deadLetterDestination": {"endpointType": "StorageBlob"}}}`, queue)),
	)
}
