package kind

import (
	"context"
	"errors"
	"slices"
	"time"

	"holdfast/internal/fleet"
	"holdfast/internal/state"
	"holdfast/reconcile/pace"
)

// A record is kept under its declaration's name. This file lets what it knows of a resource outlast a rename.

// Predecessors reads the records of the same kind that the target may have had under another name, the latest first.
// Only a target that is new, or is checked thoroughly, is worth those reads.
func (r *Request) Predecessors(ctx context.Context) ([]*state.Record, error) {
	isNew := r.Record.KindState == nil
	if !isNew && r.Record.Status != "" && !r.Thorough {
		return nil, nil
	}
	keys, err := r.Records.TargetKeys(ctx, state.Declared)
	if err != nil {
		return nil, err
	}
	skipped := map[string]bool{state.TargetKey(r.Target.ID): true}
	for _, declared := range r.Declarations.Targets {
		// A name that is still declared may have gone to another resource.
		if id := declared.Head().ID(); !isNew || id.Type != r.Target.ID.Type {
			skipped[state.TargetKey(id)] = true
		}
	}
	var records []*state.Record
	for _, key := range slices.DeleteFunc(keys, func(key string) bool { return skipped[key] }) {
		record, err := r.Records.TargetAt(ctx, key)
		switch {
		case errors.Is(err, state.ErrUnreadable): // sweeps report it
		case err != nil:
			return nil, err
		case record.Target.Type == r.Target.ID.Type && record.KindState != nil:
			records = append(records, record)
		}
	}
	slices.SortStableFunc(records, func(a, b *state.Record) int { return lastActive(b).Compare(lastActive(a)) })
	return records, nil
}

// Latest returns the record that last kept the target's resource: one of its predecessors, or else its own.
func (r *Request) Latest(predecessors []*state.Record, isAboutIt func(*state.Record) bool) *state.Record {
	i := slices.IndexFunc(predecessors, isAboutIt)
	if i < 0 || isAboutIt(r.Record) && !lastActive(predecessors[i]).After(lastActive(r.Record)) {
		return r.Record
	}
	return predecessors[i]
}

func lastActive(record *state.Record) time.Time {
	return pace.Later(record.Since, pace.Later(record.LastWrite, record.Check.Checked))
}

// StillPaused returns those of a target's earlier names that a pause names. Its steps must list them in Touches.
func (r *Request) StillPaused(names []fleet.ID) (paused []fleet.ID) {
	for _, id := range names {
		namesIt := func(pause state.Pause) bool { return pause.Active(r.Now) && pause.Target.ID.Key() == id.Key() }
		if r.Declarations.Target(id) == nil && !slices.Contains(paused, id) &&
			slices.ContainsFunc(r.Fleet.Pauses, namesIt) {
			paused = append(paused, id)
		}
	}
	return paused
}
