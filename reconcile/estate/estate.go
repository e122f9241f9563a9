// Package estate finds out which subscriptions the management groups hold. Sweeps read that from
// Azure and keep it in the state, and passes go by the state, so that an event costs no read of a group.
package estate

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/internal/state/store"
)

const (
	// outageGrace is how long a group's last reading stands through a fault that may pass.
	// A move takes Azure half of that.
	outageGrace = time.Hour
	saveTries   = 5
)

// Reader gives declarations their estate. Where neither they nor the settings name a group, it leaves them as they are.
// It is safe for concurrent use.
type Reader struct {
	Compute *azure.Compute
	Records *state.Records
	// Subscriptions and Groups are those that the settings list.
	Subscriptions, Groups []string
	Now                   func() time.Time

	latest atomic.Pointer[placed]
}

// placed spares passes a new copy of the declarations, each of whose revisions would have to be digested again.
type placed struct {
	declarations, within *spec.Declarations
	record               []byte
}

func (r *Reader) isUnused(d *spec.Declarations) bool {
	return len(r.Groups)+len(d.ManagementGroups) == 0
}

// Recorded goes by the state. It asks Azure only about a group that is not on record yet.
func (r *Reader) Recorded(ctx context.Context, d *spec.Declarations) (*spec.Declarations, error) {
	if d.Estate != nil || r.isUnused(d) {
		return d, nil
	}
	record, err := r.update(ctx, func(record *state.Groups) error { return r.readLacking(ctx, record, d, nil) })
	if err != nil {
		return nil, err
	}
	return r.place(d, record), nil
}

// Refresh reads the groups from Azure, and puts them on record.
func (r *Reader) Refresh(ctx context.Context, d *spec.Declarations) (*spec.Declarations, error) {
	record, err := r.update(ctx, func(record *state.Groups) error { return r.readAll(ctx, record, d) })
	switch {
	case err != nil:
		return nil, err
	case r.isUnused(d) && !record.Exists():
		return d, nil
	}
	return r.place(d, record), nil
}

// Current reads the groups from Azure, and writes nothing. What cannot be read now is not known.
func (r *Reader) Current(ctx context.Context, d *spec.Declarations) (*spec.Declarations, error) {
	if r.isUnused(d) {
		return d, nil
	}
	record, err := r.Records.Groups(ctx)
	if err == nil {
		err = r.readAll(ctx, record, d)
	}
	if err != nil {
		return nil, err
	}
	for name, group := range record.Groups {
		group.Unknown = group.Unreadable != ""
		record.Groups[name] = group
	}
	return d.Within(r.estateOf(record)), nil
}

// update reads Azure after the record that it then replaces, so that an older reading never replaces a newer one.
func (r *Reader) update(ctx context.Context, change func(*state.Groups) error) (record *state.Groups, err error) {
	for range saveTries {
		record, err = r.Records.Groups(ctx)
		if err != nil {
			return nil, err
		}
		before := jsonvalue.Encode(record)
		if err := change(record); err != nil {
			return nil, err
		}
		if bytes.Equal(before, jsonvalue.Encode(record)) {
			return record, nil
		}
		err = r.Records.Save(ctx, record)
		if !errors.Is(err, store.ErrConflict) {
			break
		}
	}
	return record, err
}

func (r *Reader) readAll(ctx context.Context, record *state.Groups, d *spec.Declarations) error {
	before := record.Groups
	record.Groups = nil
	if err := r.readLacking(ctx, record, d, before); err != nil {
		return err
	}
	r.noteDepartures(record, before)
	return nil
}

// readLacking reads each group of the settings that the record lacks, and then each named one that lies under none.
func (r *Reader) readLacking(
	ctx context.Context,
	record *state.Groups,
	d *spec.Declarations,
	before map[string]state.Group,
) error {
	for _, name := range slices.Concat(r.Groups, d.ManagementGroups) {
		watched := slices.Contains(r.Groups, name)
		if _, recorded := record.Groups[name]; recorded || !watched && liesUnderOne(record, name) {
			continue
		}
		group := r.read(ctx, name, before)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		group.Watched = watched
		if record.Groups == nil {
			record.Groups = map[string]state.Group{}
		}
		record.Groups[name] = group
	}
	return nil
}

func liesUnderOne(record *state.Groups, name string) bool {
	for _, group := range record.Groups {
		if _, under := group.Groups[name]; under && !group.Unknown {
			return true
		}
	}
	return false
}

// read keeps the last reading of a group that cannot be read, which must never pass for an empty one.
func (r *Reader) read(ctx context.Context, name string, before map[string]state.Group) state.Group {
	found, err := r.Compute.Descendants(ctx, name)
	if err == nil {
		return state.Group{Descendants: found}
	}
	group, wasRead := before[name]
	now := r.Now().UTC()
	if group.FailingSince.IsZero() {
		group.FailingSince = now
	}
	fault := azure.AsError(err)
	mayPass := fault.Kind == azure.Throttled || fault.Kind == azure.Unavailable
	unknown := group.Unknown || !wasRead || !mayPass || now.Sub(group.FailingSince) >= outageGrace
	if group.Unreadable == "" || unknown != group.Unknown {
		group.Unreadable = azure.OneLine(err.Error())
	}
	group.Unknown = unknown
	return group
}

func (r *Reader) noteDepartures(record *state.Groups, before map[string]state.Group) {
	left := map[string]state.Departure{}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if !before[name].Watched {
			continue
		}
		for subscription := range before[name].Subscriptions {
			left[subscription] = state.Departure{Group: name, Since: r.Now().UTC()}
		}
	}
	maps.Copy(left, record.Left)
	for _, subscription := range r.watched(record) {
		delete(left, subscription)
	}
	record.Left = left
}

func (r *Reader) watched(record *state.Groups) []string {
	found := map[string]string{}
	for _, name := range r.Groups {
		maps.Copy(found, record.Groups[name].Subscriptions)
	}
	for _, listed := range r.Subscriptions {
		delete(found, listed)
	}
	return slices.Concat(r.Subscriptions, slices.Sorted(maps.Keys(found)))
}

func (r *Reader) place(d *spec.Declarations, record *state.Groups) *spec.Declarations {
	encoded := jsonvalue.Encode(record)
	if last := r.latest.Load(); last != nil && last.declarations == d && bytes.Equal(last.record, encoded) {
		return last.within
	}
	within := d.Within(r.estateOf(record))
	r.latest.Store(&placed{declarations: d, within: within, record: encoded})
	return within
}

func (r *Reader) estateOf(record *state.Groups) *fleet.Estate {
	estate := &fleet.Estate{
		Subscriptions: r.watched(record),
		Members:       map[string][]string{},
		Unreadable:    map[string]string{},
	}
	for _, name := range slices.Sorted(maps.Keys(record.Groups)) {
		group := record.Groups[name]
		if !group.Unknown {
			maps.Copy(estate.Members, membersOf(name, group.Descendants))
			continue
		}
		estate.Unreadable[name] = group.Unreadable
		if slices.Contains(r.Groups, name) {
			estate.Unlisted = append(estate.Unlisted, name)
		}
	}
	for subscription, departure := range record.Left {
		if !departure.Accepted && !slices.Contains(estate.Subscriptions, subscription) {
			estate.Left = append(estate.Left, subscription)
		}
	}
	slices.Sort(estate.Left)
	return estate
}

func membersOf(root string, tree fleet.Descendants) map[string][]string {
	members := map[string][]string{root: nil}
	for group := range tree.Groups {
		members[group] = nil
	}
	for _, subscription := range slices.Sorted(maps.Keys(tree.Subscriptions)) {
		for _, group := range tree.Ancestors(tree.Subscriptions[subscription], root) {
			members[group] = append(members[group], subscription)
		}
	}
	return members
}
