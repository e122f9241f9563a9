package announce

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"holdfast/internal/azure"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/state/store"
)

const (
	outboxPrefix = "outcomes/"
	// resendBatch documents are well within the 1 MB that a topic takes at once.
	resendBatch = 50
)

var errNoOutbox = errors.New("only handlers keep outcomes for later")

// kept is one document in the outbox.
type kept struct {
	Format int                `json:"format"`
	Events []azure.CloudEvent `json:"events"`
}

// keep stores events under a key that sorts by time.
func (a *Announcer) keep(ctx context.Context, events []azure.CloudEvent) error {
	if a.Outbox == nil {
		return errNoOutbox
	}
	ctx, cancel := context.WithTimeout(ctx, a.Timeout)
	defer cancel()
	key := outboxPrefix + a.Now().UTC().Format("20060102-150405.000000000-") + strings.ToLower(rand.Text()) + ".json"
	_, err := a.Outbox.Put(ctx, key, jsonvalue.Encode(kept{Format: 1, Events: events}), "")
	return err
}

// Resend publishes what was kept, the oldest first, until the topic fails or the context ends.
// A document is deleted only once the topic has it, so an event may arrive twice, under one id.
func (a *Announcer) Resend(ctx context.Context) error {
	keys, err := a.Outbox.List(ctx, outboxPrefix)
	if err != nil {
		return err
	}
	var unreadable error
	for batch := range slices.Chunk(keys, resendBatch) {
		events, read, err := a.load(ctx, batch)
		unreadable = errors.Join(unreadable, err)
		if len(events) == 0 {
			continue
		}
		err = a.publish(ctx, events)
		if err != nil {
			return err
		}
		for _, key := range read {
			err := a.Outbox.Delete(ctx, key)
			if err != nil {
				return err
			}
		}
	}
	return unreadable
}

// load returns the events of the documents that can be read, and their keys. One that cannot holds no other back.
func (a *Announcer) load(
	ctx context.Context,
	keys []string,
) (events []azure.CloudEvent, read []string, unreadable error) {
	for _, key := range keys {
		var document kept
		data, _, err := a.Outbox.Get(ctx, key)
		if err == nil {
			err = json.Unmarshal(data, &document)
		}
		switch {
		case errors.Is(err, store.ErrNotFound): // another handler has sent it
		case err != nil:
			unreadable = fmt.Errorf("%s: %w", key, err)
		case document.Format != 1:
			unreadable = fmt.Errorf("%s is of another release", key)
		default:
			events = append(events, document.Events...)
			read = append(read, key)
		}
	}
	return events, read, unreadable
}
