package sweep

import (
	"context"
	"errors"
	"slices"
	"sync"

	"holdfast/internal/fleet"
	"holdfast/internal/message"
	"holdfast/internal/state"
)

// DropPauses takes pauses that have ended out of the stored records, and returns the targets that they held.
func (e *Engine) DropPauses(
	ctx context.Context,
	shared *state.Fleet,
	ended []state.Pause,
) (released []fleet.ID, failure error) {
	keys, err := e.keysUnder(ctx, ended)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	records := e.Options.Records
	inParallel(2*targetsAtOnce, keys, func(key string) {
		held := false
		read := func(ctx context.Context) (*state.Record, error) { return records.TargetAt(ctx, key) }
		record, err := state.Update(ctx, records, read, func(record *state.Record) bool {
			held = record.DropPauses(shared, ended, e.Now())
			return held && !record.Leased(e.Now()) // the pass that has it writes its own conditions
		})
		mu.Lock()
		defer mu.Unlock()
		if held {
			released = append(released, record.Target)
		}
		if failure == nil && !errors.Is(err, state.ErrUnreadable) { // status reports those
			failure = err
		}
	})
	return released, failure
}

// keysUnder lists the records that some pauses may have held. A pause of one resource may hold a declaration too,
// and that of a Cluster its scale sets.
func (e *Engine) keysUnder(ctx context.Context, pauses []state.Pause) ([]string, error) {
	records := e.Options.Records
	if slices.ContainsFunc(pauses, func(p state.Pause) bool {
		return p.Target.ID.Name == "" || p.Target.ID.IsDeclaration()
	}) {
		return records.TargetKeys(ctx, "")
	}
	keys, err := records.TargetKeys(ctx, state.Declared)
	for _, pause := range pauses {
		keys = append(keys, state.TargetKey(pause.Target.ID))
	}
	slices.Sort(keys)
	return slices.Compact(keys), err
}

// Check queues a pass over each target.
func (e *Engine) Check(ctx context.Context, ids []fleet.ID) error {
	checks := newSpreader(e.Now())
	for _, id := range ids {
		checks.add("check", id, message.Message{Type: message.Check, Target: id})
	}
	return e.Queue(ctx, checks.envelopes...)
}
