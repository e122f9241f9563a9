package app

import "context"

// KeepOutcomes has those that the topic does not take stored beside the records, for ResendOutcomes.
func (a *App) KeepOutcomes() {
	if a.announcer != nil {
		a.announcer.Outbox = a.Documents
	}
}

// ResendOutcomes sends the outcomes that were kept.
func (a *App) ResendOutcomes(ctx context.Context) error {
	if a.announcer == nil {
		return nil
	}
	return a.announcer.Resend(ctx)
}
