package app

import (
	"context"
	"fmt"

	"holdfast/internal/state"
	"holdfast/reconcile"
	"holdfast/reconcile/sweep"
)

// PausesEnded takes pauses that have ended out of the records of
// the targets that they held, and asks any handlers to go on with those now.
func (a *App) PausesEnded(ctx context.Context, ended []state.Pause) error {
	if len(ended) == 0 {
		return nil
	}
	shared, err := a.Records.Fleet(ctx)
	if err != nil {
		return err
	}
	engine := sweep.New(reconcile.Options{Records: a.Records, Send: a.Queue.Send, Now: a.Now})
	released, err := engine.DropPauses(ctx, shared, ended)
	if err != nil {
		return fmt.Errorf("the pauses are changed, but status may show an old one until the next sweep or apply: %w",
			err)
	}
	if shared.Deployment != nil {
		ctx, cancel := context.WithTimeout(ctx, askWithin)
		defer cancel()
		_ = engine.Check(ctx, released) // without the queue, the next sweep finds them
	}
	return nil
}
