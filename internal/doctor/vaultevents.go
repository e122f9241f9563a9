package doctor

import (
	"context"
	"maps"
	"slices"
	"strings"

	"holdfast/internal/azure"
	"holdfast/internal/message"
	"holdfast/internal/phrase"
)

const subscribeVault = "deploy again, with this vault in VAULTS and vaultEvents left on"

// vaultEvents checks that each vault in use tells the queue of new versions.
// Without that a rotation only starts later, so it is no failure.
func (e *exam) vaultEvents(ctx context.Context) {
	if e.filled == nil {
		return
	}
	secrets := map[string][]string{} // names, by host
	for _, ref := range FixedSecrets(e.filled) {
		if host := strings.TrimSuffix(ref.Host, ":443"); ref.Version == "" {
			secrets[host] = append(secrets[host], ref.Name)
		}
	}
	for _, subscription := range e.watched {
		if len(secrets) == 0 {
			return
		}
		ids, err := e.manager.VaultIDs(azure.Patient(ctx), subscription)
		if err != nil {
			e.add(Warning,
				"the vaults of subscription "+subscription+" could not be listed, to check their events: "+err.Error(),
				remedyFor(err))
		}
		for _, host := range slices.Sorted(maps.Keys(secrets)) {
			if id, found := ids[host]; found {
				e.eventsOfVault(ctx, subscription, id, secrets[host])
				delete(secrets, host)
			}
		}
	}
	if len(secrets) > 0 {
		hosts := phrase.List(slices.Sorted(maps.Keys(secrets)), 4)
		e.skip("events of new secret versions: the watched subscriptions show no vault at " + hosts)
	}
}

func (e *exam) eventsOfVault(ctx context.Context, subscription, vault string, secrets []string) {
	var feeds []azure.Feed
	topic, err := e.manager.TopicOf(azure.Patient(ctx), subscription, vault)
	if topic != nil {
		feeds, err = e.manager.Feeds(azure.Patient(ctx), topic)
	}
	if err != nil {
		e.add(Warning, "the event subscriptions of the vault "+vault+" could not be read: "+err.Error(), remedyFor(err))
		return
	}
	feeds = slices.DeleteFunc(feeds, func(f azure.Feed) bool { return !e.app.Queue.Is(f.Destination) })
	unheard := slices.DeleteFunc(secrets, func(secret string) bool {
		return slices.ContainsFunc(feeds, func(feed azure.Feed) bool {
			passes, _ := feed.Filter.Passes(azure.SampleEvent{Type: message.NewSecretVersion, Subject: secret})
			return passes
		})
	})
	if len(unheard) > 0 {
		e.add(Warning, "no event subscription of the vault "+vault+" is known to tell the queue of a new version of "+
			phrase.List(unheard, 4)+", so a rotation waits for a sweep", subscribeVault)
		return
	}
	for _, feed := range feeds {
		e.feed(feed, "the event subscription "+feed.Name+" of the vault "+vault)
	}
	e.deliveryIdentity(topic, feeds, subscription)
}
