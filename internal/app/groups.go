package app

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"holdfast/internal/azure"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/estate"
)

// Place reads the management groups of the settings and of some declarations from Azure,
// and returns declarations whose selectors know them. It writes nothing.
func (a *App) Place(ctx context.Context, declarations *spec.Declarations) (*spec.Declarations, error) {
	compute, err := a.Compute()
	if err != nil {
		return nil, err
	}
	reader := &estate.Reader{
		Compute:       compute,
		Records:       a.Records,
		Subscriptions: a.Settings.Subscriptions,
		Groups:        a.Settings.ManagementGroups,
		Now:           a.Now,
	}
	return reader.Current(ctx, declarations)
}

// Watched lists the subscriptions that the settings name, and those that their management groups hold now.
// A group that cannot be read is an error.
func (a *App) Watched(ctx context.Context) ([]string, error) {
	if len(a.Settings.ManagementGroups) == 0 {
		return a.Settings.Subscriptions, nil
	}
	placed, err := a.Place(ctx, &spec.Declarations{})
	if err != nil {
		return nil, err
	}
	if unlisted := placed.Estate.Unlisted; len(unlisted) > 0 {
		return nil, fmt.Errorf("cannot read the management group %s: %s",
			unlisted[0], placed.Estate.Unreadable[unlisted[0]])
	}
	return placed.Estate.Subscriptions, nil
}

// sendsEvents reports whether a subscription's system topic has an event subscription that delivers to the queue.
func (a *App) sendsEvents(ctx context.Context, subscription string) (bool, error) {
	compute, err := a.Compute()
	if err != nil {
		return false, err
	}
	topic, err := compute.SystemTopic(ctx, subscription)
	if err != nil || topic == nil {
		return false, err
	}
	feeds, err := compute.Feeds(ctx, topic)
	delivers := func(feed azure.Feed) bool {
		return a.Queue.Is(feed.Destination) && strings.EqualFold(feed.State, "Succeeded")
	}
	return slices.ContainsFunc(feeds, delivers), err
}

// AcceptDepartures notes, of the targets that are subscriptions which have left their management
// group, that this was meant. It returns those subscriptions, and the other targets.
func (a *App) AcceptDepartures(ctx context.Context, texts []string) (accepted, others []string, err error) {
	subscriptionOf := func(text string) string {
		target, err := fleet.ParseTarget(text)
		if err != nil || target.ID.Group != "" {
			return ""
		}
		return target.ID.Subscription
	}
	if !slices.ContainsFunc(texts, func(text string) bool { return subscriptionOf(text) != "" }) {
		return nil, texts, nil
	}
	_, err = state.Update(ctx, a.Records, a.Records.Groups, func(record *state.Groups) bool {
		accepted, others = nil, nil
		for _, text := range texts {
			subscription := subscriptionOf(text)
			departure, left := record.Left[subscription]
			if !left {
				others = append(others, text)
				continue
			}
			departure.Accepted = true
			record.Left[subscription] = departure
			accepted = append(accepted, subscription)
		}
		return len(accepted) > 0
	})
	return accepted, others, err
}

// watched is App.Watched, asked once.
func (l *lister) watched(ctx context.Context) (_ []string, err error) {
	if l.subscriptions == nil {
		l.subscriptions, err = l.app.Watched(ctx)
	}
	return l.subscriptions, err
}

// checkWatched refuses a target that is known to lie outside what Holdfast watches. An outage shows nothing.
func (f *Finder) checkWatched(ctx context.Context, target fleet.Target) error {
	settings := f.app.Settings
	subscription := target.ID.Subscription
	if subscription == "" || !settings.HasScope() || slices.Contains(settings.Subscriptions, subscription) {
		return nil
	}
	if len(settings.ManagementGroups) > 0 {
		record, err := f.app.Records.Groups(ctx)
		holds := func(group string) bool { return record.Groups[group].Subscriptions[subscription] != "" }
		if err == nil && slices.ContainsFunc(settings.ManagementGroups, holds) {
			return nil
		}
		ctx, cancel := f.limit(ctx)
		defer cancel()
		watched, err := f.lister.watched(ctx)
		if unknown := err != nil; unknown || slices.Contains(watched, subscription) {
			return nil
		}
	}
	return fmt.Errorf("%s is outside %s", target, settings.ScopeNames())
}
