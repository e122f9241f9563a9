package azure

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/messaging"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/eventgrid/azeventgrid"
)

// CloudEvent is an event on its way to a topic.
type CloudEvent struct {
	ID, Source, Type, Subject string
	Time                      time.Time
	Data                      json.RawMessage
}

// Topic publishes to an Event Grid topic, and never tries twice.
type Topic struct{ client *azeventgrid.Client }

// Topic returns a publisher. It refuses a host that is neither an Event Grid
// topic of this cloud nor that of HOLDFAST_ARM_ENDPOINT, since it would get our token.
func (s *Session) Topic(endpoint string) (*Topic, error) {
	u, err := url.Parse(endpoint)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" ||
		u.Fragment != "" {
		// The setting is not quoted: it may hold a key.
		return nil, fmt.Errorf("give the topic's endpoint without a query, as in https://TOPIC.REGION%s/api/events",
			s.cloud.topicSuffix)
	}
	host := strings.ToLower(u.Hostname())
	local := s.settings.ARMEndpoint != "" && host == strings.ToLower(s.endpoint.Hostname())
	if !local && !strings.HasSuffix(host, s.cloud.topicSuffix) {
		return nil, fmt.Errorf("%s is not an Event Grid topic of this cloud (*%s)", host, s.cloud.topicSuffix)
	}
	if strings.Trim(u.Path, "/") == "" {
		u.Path = "/api/events"
	}
	client, err := azeventgrid.NewClient(u.String(), s.credential,
		&azeventgrid.ClientOptions{ClientOptions: s.withoutRetries()})
	return &Topic{client}, err
}

// Publish sends the events as one batch.
func (t *Topic) Publish(ctx context.Context, events []CloudEvent) error {
	batch := make([]messaging.CloudEvent, len(events))
	for i, e := range events {
		batch[i] = messaging.CloudEvent{
			SpecVersion: "1.0", ID: e.ID, Source: e.Source, Type: e.Type, Subject: &e.Subject, Time: &e.Time,
			DataContentType: new("application/json"), Data: e.Data,
		}
	}
	if _, err := t.client.PublishCloudEvents(ctx, batch, nil); err != nil {
		return classify(err, "Microsoft.EventGrid/events/send/action")
	}
	return nil
}
