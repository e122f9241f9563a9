package app

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"holdfast/internal/azure"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/message"
)

// targetsPerMessage keeps a re-sync well within the 256 KB that Service Bus takes.
const targetsPerMessage = 500

// QueueResync sends a re-sync, and returns the correlation id that its log lines will carry.
func (a *App) QueueResync(ctx context.Context, request message.Message) (correlation string, err error) {
	m := message.Message{
		Type:        message.Resync,
		Correlation: uuid.NewString(),
		All:         request.All,
		Adopt:       request.Adopt,
		Force:       request.Force,
	}
	if m.Force {
		m.Expires = a.Now().UTC().Add(message.ForceLifetime)
	}
	parts := slices.Collect(slices.Chunk(request.Targets, targetsPerMessage))
	if m.All {
		parts = [][]string{nil}
	}
	envelopes := make([]azure.Envelope, len(parts))
	for i, targets := range parts {
		m.Targets = targets
		envelopes[i] = azure.Envelope{ID: fmt.Sprintf("resync-%s-%d", m.Correlation, i), Body: jsonvalue.Encode(m)}
	}
	return m.Correlation, a.Queue.Send(ctx, envelopes...)
}
