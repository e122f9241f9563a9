package azure

import (
	"cmp"
	"context"
	"strings"
	"time"
)

const (
	eventGridVersion  = "2022-06-15"
	serviceBusVersion = "2021-11-01"
	vaultListVersion  = "2023-07-01"
)

// SystemTopic is the source of a subscription's Resource Manager events, or of a vault's.
type SystemTopic struct {
	ID, Name, State string
	// Principal is its system-assigned identity, or empty.
	Principal string
}

// SystemTopic finds a subscription's own topic, of which it has at most one, or returns nil.
func (c *Compute) SystemTopic(ctx context.Context, subscription string) (*SystemTopic, error) {
	return c.TopicOf(ctx, subscription, "/subscriptions/"+subscription)
}

// TopicOf finds the one topic of a resource in a subscription, or returns nil.
func (c *Compute) TopicOf(ctx context.Context, subscription, source string) (*SystemTopic, error) {
	scope := "/subscriptions/" + subscription
	topics, err := List[struct {
		ID, Name   string
		Identity   struct{ PrincipalID string }
		Properties struct{ Source, ProvisioningState string }
	}](ctx, c.Resources(), Ref{ID: scope + "/providers/Microsoft.EventGrid/systemTopics", APIVersion: eventGridVersion})
	for _, topic := range topics {
		if strings.EqualFold(strings.TrimRight(topic.Properties.Source, "/"), source) {
			return &SystemTopic{
				ID:        topic.ID,
				Name:      topic.Name,
				State:     topic.Properties.ProvisioningState,
				Principal: topic.Identity.PrincipalID,
			}, nil
		}
	}
	return nil, err
}

// VaultIDs gives the resource id of each vault in a subscription, by its host in lower case.
func (c *Compute) VaultIDs(ctx context.Context, subscription string) (map[string]string, error) {
	vaults, err := List[struct {
		ID         string
		Properties struct{ VaultURI string }
	}](ctx, c.Resources(), Ref{
		ID:         "/subscriptions/" + subscription + "/providers/Microsoft.KeyVault/vaults",
		APIVersion: vaultListVersion,
	})
	ids := map[string]string{}
	for _, vault := range vaults {
		host := strings.TrimPrefix(strings.ToLower(vault.Properties.VaultURI), "https://")
		ids[strings.TrimSuffix(host, "/")] = vault.ID
	}
	return ids, err
}

// Feed is an event subscription.
type Feed struct {
	Name, State string
	// Destination is a resource id, or empty for a webhook.
	Destination string
	// Identity is the type of identity that it delivers as, or empty for none.
	Identity    string
	Filter      EventFilter
	Expires     time.Time
	DeadLetters bool
}

type wireDestination struct {
	Properties struct{ ResourceID string }
}

type wireFeed struct {
	Name       string
	Properties struct {
		ProvisioningState            string
		ExpirationTimeUTC            time.Time
		Filter                       EventFilter
		Destination                  wireDestination
		DeliveryWithResourceIdentity struct {
			Identity    struct{ Type string }
			Destination wireDestination
		}
		DeadLetterDestination          *struct{}
		DeadLetterWithResourceIdentity *struct{}
	}
}

// Feeds reads a topic's event subscriptions.
func (c *Compute) Feeds(ctx context.Context, topic *SystemTopic) (feeds []Feed, err error) {
	bodies, err := List[wireFeed](ctx, c.Resources(), Ref{
		ID:         topic.ID + "/eventSubscriptions",
		APIVersion: eventGridVersion,
	})
	for _, body := range bodies {
		p := body.Properties
		feeds = append(feeds, Feed{
			Name: body.Name, State: p.ProvisioningState, Filter: p.Filter, Expires: p.ExpirationTimeUTC,
			Destination: cmp.Or(p.DeliveryWithResourceIdentity.Destination.Properties.ResourceID,
				p.Destination.Properties.ResourceID),
			Identity:    p.DeliveryWithResourceIdentity.Identity.Type,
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
