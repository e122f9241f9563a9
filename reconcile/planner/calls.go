package planner

import (
	"context"
	"slices"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/secrets"
)

// writer makes the calls of one step.
type writer struct {
	compute *azure.Compute
	secrets *secrets.Tracker
	set     *fleet.Resource
	desired drift.Desired
	step    *step
}

// prepare builds the calls, with their secrets.
func (w writer) prepare(ctx context.Context) ([]kind.Call, error) {
	switch {
	case w.step.grants != nil:
		return w.grantCalls(), nil
	case w.step.inline != nil:
		call, err := w.inlineCall(ctx)
		return []kind.Call{call}, err
	case w.set.Single != nil:
		call, err := w.machines().Call(ctx, w.set.ID, w.step.changes[0])
		return []kind.Call{call}, err
	case w.step.toModel():
		call, err := w.modelCall(ctx, w.step.changes[0])
		return []kind.Call{call}, err
	case !w.set.Flexible:
		return []kind.Call{w.upgrade}, nil
	}
	var calls []kind.Call
	for _, write := range w.step.writes {
		call, err := w.machines().Call(ctx, w.set.ID.Member(write.Instance), write.Change)
		if err != nil {
			return nil, err
		}
		calls = append(calls, call)
	}
	return calls, nil
}

func (w writer) inlineCall(ctx context.Context) (kind.Call, error) {
	payloads := make([]azure.Payload, len(w.step.inline))
	for i, entry := range w.step.inline {
		payload, err := w.secrets.Payload(ctx, entry.body, entry.desired)
		if err != nil {
			return nil, err
		}
		payloads[i] = payload
	}
	return func(ctx context.Context) (azure.Receipt, error) {
		return w.compute.PatchExtensions(ctx, w.set, payloads)
	}, nil
}

func (w writer) machines() kind.MachineWriter {
	return kind.MachineWriter{Compute: w.compute, Secrets: w.secrets, Location: w.set.Location}
}

// modelCall makes one change to a scale set's model.
func (w writer) modelCall(ctx context.Context, change drift.Change) (kind.Call, error) {
	if change.Deletes() {
		return func(ctx context.Context) (azure.Receipt, error) {
			return w.compute.DeleteExtension(ctx, w.set.ID, change.Name)
		}, nil
	}
	payload, err := w.secrets.Payload(ctx, change.Body, change.Desired)
	return func(ctx context.Context) (azure.Receipt, error) {
		return w.compute.PutExtension(ctx, w.set.ID, payload)
	}, err
}

func (w writer) upgrade(ctx context.Context) (azure.Receipt, error) {
	return w.compute.Upgrade(ctx, w.set.ID, w.instanceIDs())
}

func (w writer) instanceIDs() []string {
	ids := make([]string, len(w.step.writes))
	for i, write := range w.step.writes {
		ids[i] = write.Instance
	}
	return ids
}

// accepted notes the calls that Azure has taken.
func (w writer) accepted(ctx context.Context, record *state.Record, calls int) {
	switch {
	case w.step.grants != nil:
		w.readBackGrants(ctx, record, calls)
	case w.step.toModel():
		w.noteWritten(record)
		w.readBack(ctx, record)
	case w.set.Flexible:
		for _, write := range w.step.writes[:calls] {
			record.Rollout.Batch.Sending = append(record.Rollout.Batch.Sending, write.Token())
		}
	default:
		record.Rollout.Batch.Sending = w.instanceIDs()
	}
}

func (w writer) noteWritten(record *state.Record) {
	for _, change := range w.step.changes {
		item := record.Item(change.Key())
		if change.Action != drift.Update {
			item.Added = change.Action == drift.Add
		}
		if !change.Deletes() && change.Desired.Protected() {
			item.Ours = true
			item.FirstMark = ""
			item.Tampered = nil
		}
	}
}

// readBack reads the model straight after a write. If the difference is there
// again later, that read tells another writer's undoing from a write that did nothing.
func (w writer) readBack(ctx context.Context, record *state.Record) {
	after, err := w.compute.Resource(ctx, w.set.ID)
	if err != nil {
		record.Intent.Unread = true
		return
	}
	left := extensions.Plan(w.desired, after.Extensions, record.Memo).Changes
	for i, change := range w.step.changes {
		record.Intent.Steps[i].Stored = !slices.ContainsFunc(left, func(c drift.Change) bool {
			return c.Key() == change.Key()
		})
	}
}
