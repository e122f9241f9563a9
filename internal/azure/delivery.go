package azure

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"
)

const (
	eventGridVersion  = "2022-06-15"
	serviceBusVersion = "2021-11-01"
)

// SystemTopic is the source of a subscription's Resource Manager events.
type SystemTopic struct{ ID, Name, State string }

// SystemTopic finds a subscription's own topic, of which it has at most one, or returns nil.
func (c *Compute) SystemTopic(ctx context.Context, subscription string) (*SystemTopic, error) {
	scope := "/subscriptions/" + subscription
	topics, err := List[struct {
		ID, Name   string
		Properties struct{ Source, ProvisioningState string }
	}](ctx, c.Resources(), Ref{ID: scope + "/providers/Microsoft.EventGrid/systemTopics", APIVersion: eventGridVersion})
	for _, topic := range topics {
		if strings.EqualFold(strings.TrimRight(topic.Properties.Source, "/"), scope) {
			return &SystemTopic{ID: topic.ID, Name: topic.Name, State: topic.Properties.ProvisioningState}, nil
		}
	}
	return nil, err
}

// Feed is an event subscription.
type Feed struct {
	Name, State string
	// Destination is a resource id, or empty for a webhook.
	Destination string
	// Types are the event types that pass; none means all.
	Types []string
	// Operations are the operation names that pass, where a filter lists them.
	Operations []string
	// Prefixes are the starts of the operation names that pass, where a filter lists those.
	Prefixes    []string
	Expires     time.Time
	DeadLetters bool
}

type wireDestination struct {
	Properties struct{ ResourceID string }
}

type wireFilter struct {
	IncludedEventTypes []string
	AdvancedFilters    []struct {
		Key, OperatorType string
		Values            json.RawMessage // numbers, for some operators
	}
}

func (f wireFilter) operations(operator string) (values []string) {
	for _, filter := range f.AdvancedFilters {
		if strings.EqualFold(filter.Key, "data.operationName") && strings.EqualFold(filter.OperatorType, operator) {
			_ = json.Unmarshal(filter.Values, &values) // a filter that cannot be read is taken to pass everything
		}
	}
	return values
}

type wireFeed struct {
	Name       string
	Properties struct {
		ProvisioningState              string
		ExpirationTimeUTC              time.Time
		Filter                         wireFilter
		Destination                    wireDestination
		DeliveryWithResourceIdentity   struct{ Destination wireDestination }
		DeadLetterDestination          *struct{}
		DeadLetterWithResourceIdentity *struct{}
	}
}

// Feeds reads a topic's event subscriptions.
func (c *Compute) Feeds(ctx context.Context, topic *SystemTopic) (feeds []Feed, err error) {
	bodies, err := List[wireFeed](ctx, c.Resources(), Ref{ID: topic.ID + "/eventSubscriptions", APIVersion: eventGridVersion})
	for _, body := range bodies {
		p := body.Properties
		feeds = append(feeds, Feed{
			Name: body.Name, State: p.ProvisioningState, Types: p.Filter.IncludedEventTypes, Expires: p.ExpirationTimeUTC,
			Destination: cmp.Or(p.DeliveryWithResourceIdentity.Destination.Properties.ResourceID, p.Destination.Properties.ResourceID),
			Operations:  p.Filter.operations("StringIn"), Prefixes: p.Filter.operations("StringBeginsWith"),
			DeadLetters: p.DeadLetterDestination != nil || p.DeadLetterWithResourceIdentity != nil,
		})
	}
	return feeds, err
}

// QueueProperties is how a queue is set up.
type QueueProperties struct {
	Status                     string
	RequiresDuplicateDetection bool
	RequiresSession            bool
}

// QueueProperties reads a Service Bus queue by its resource id.
func (c *Compute) QueueProperties(ctx context.Context, id string) (QueueProperties, error) {
	var body struct{ Properties QueueProperties }
	err := c.Resources().Get(ctx, Ref{ID: id, APIVersion: serviceBusVersion}, &body)
	return body.Properties, err
}
