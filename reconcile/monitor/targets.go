package monitor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/internal/report/notify"
	"holdfast/internal/spec"
	"holdfast/internal/state"
)

const (
	readsAtOnce = 16
	// recordedWithin is how long a pass may take between listing a trouble and saving its record.
	recordedWithin = 10 * time.Minute
	// mostTold keeps the record of notifications well within the limit of a document. Further targets wait for room.
	mostTold = 30_000
)

// readTargets reads those that are listed or have been told of, and takes the troubles that have ended off the list.
func (r *review) readTargets(ctx context.Context, told *state.Notifications) error {
	entries, err := r.Records.Troubles(ctx)
	if err != nil {
		return err
	}
	byRecord := map[string][]state.TroubleEntry{}
	for key := range told.Targets {
		byRecord[key] = nil
	}
	for _, entry := range entries {
		byRecord[entry.Record] = append(byRecord[entry.Record], entry)
	}

	r.targets = map[string]*state.Record{}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(readsAtOnce)
	for key, entries := range byRecord {
		group.Go(func() error {
			record, err := r.Records.TargetAt(ctx, key)
			if errors.Is(err, state.ErrUnreadable) {
				return nil // sweeps report it
			}
			if err != nil {
				return err
			}
			mu.Lock()
			r.targets[key] = abridged(record)
			mu.Unlock()
			return r.dropEnded(ctx, record, entries)
		})
	}
	return group.Wait()
}

// abridged keeps what a review needs, so that a whole fleet in trouble fits in memory.
func abridged(record *state.Record) *state.Record {
	short := &state.Record{
		Target:  record.Target,
		Since:   record.Since,
		Sets:    record.Sets,
		Changes: record.Changes,
		Trouble: record.Trouble,
	}
	for _, change := range record.Diff {
		short.Diff = append(short.Diff, drift.Change{Name: change.Name, ReportOnly: change.ReportOnly})
	}
	short.SetSummary(record.Summary())
	return short
}

func (r *review) dropEnded(ctx context.Context, record *state.Record, entries []state.TroubleEntry) error {
	for _, entry := range entries {
		if entry.Lists(record) || r.now.Sub(entry.Listed) < recordedWithin {
			continue
		}
		if err := r.Records.DropTrouble(ctx, entry); err != nil {
			return err
		}
	}
	return nil
}

func (r *review) isOverdue(record *state.Record) bool {
	return !record.TroubleSummary().Status.AsDeclared() && !r.now.Before(record.Trouble.Due)
}

// nextDue is when the next trouble will have lasted too long, or zero.
func (r *review) nextDue() (next time.Time) {
	for _, record := range r.targets {
		if record.Trouble == nil || !record.Trouble.Due.After(r.now) {
			continue
		}
		if next.IsZero() || record.Trouble.Due.Before(next) {
			next = record.Trouble.Due
		}
	}
	return next
}

func (r *review) tellOfTargets(told *state.Notifications) {
	if told.Targets == nil {
		told.Targets = map[string]state.ToldOfTarget{}
	}
	// Like news goes together, so that it folds into one notice.
	byNews := func(a, b string) int {
		return cmp.Or(cmp.Compare(newsOf(r.targets[a]), newsOf(r.targets[b])), cmp.Compare(a, b))
	}
	for _, key := range slices.SortedFunc(maps.Keys(r.targets), byNews) {
		record := r.targets[key]
		heard, known := told.Targets[key]
		if !known && len(told.Targets) >= mostTold {
			continue
		}
		switch {
		case record.Status.AsDeclared():
			r.tellOfEnd(told, record, heard)
			delete(told.Targets, key)
			continue
		case record.TroubleSummary().Status == drift.Contested:
			heard.Conflict = r.tellOfTrouble(told, record, spec.ConflictTopic, heard.Conflict)
		case r.isOverdue(record):
			heard.Trouble = r.tellOfTrouble(told, record, spec.TroubleTopic, heard.Trouble)
		default:
			continue // it is too early to tell, or is paused on its way to recovery
		}
		if len(heard.Conflict)+len(heard.Trouble) > 0 {
			heard.Since = cmp.Or(heard.Since, record.Trouble.Since)
			told.Targets[key] = heard
		}
	}
}

// newsOf returns what there may be to tell of a target.
func newsOf(record *state.Record) notify.Event {
	switch {
	case record.Status == "":
		return notify.TargetRetired
	case record.Status.AsDeclared():
		return notify.TargetRecovered
	case record.TroubleSummary().Status == drift.Contested:
		return notify.TargetContested
	}
	return notify.TargetTroubled
}

// tellOfTrouble tells the receivers that have not heard, and returns all that have.
func (r *review) tellOfTrouble(
	told *state.Notifications,
	record *state.Record,
	topic spec.Topic,
	heard []string,
) []string {
	summary := record.TroubleSummary()
	event := notify.TargetTroubled
	item := notify.Item{
		Subject: record.Target.String(),
		Status:  string(summary.Status),
		Detail:  describe(record),
		Since:   record.Trouble.Since,
		Command: command("status", record.Target),
		Owners:  r.ownersOf(record),
	}
	if len(summary.Conditions) > 0 {
		item.Code = summary.Conditions[0].Code
	}
	if topic == spec.ConflictTopic {
		event = notify.TargetContested
		item.Command = command("history", record.Target)
	}
	for _, receiver := range r.declarations.Receivers {
		if !fleet.HasName(heard, receiver.Name) && receiver.Takes(topic, item.Owners, record.Trouble.Tags) {
			addNotice(told, receiver.Name, event, item)
			heard = append(heard, receiver.Name)
		}
	}
	return heard
}

// tellOfEnd tells those who heard of the trouble, whatever the routes are by now.
func (r *review) tellOfEnd(told *state.Notifications, record *state.Record, heard state.ToldOfTarget) {
	if record.Target == (fleet.ID{}) {
		return // its record has been deleted, so nothing is known
	}
	event := notify.TargetRecovered
	item := notify.Item{
		Subject: record.Target.String(),
		Status:  string(record.Status),
		Detail:  "as declared again, after trouble that began at " + phrase.Time(heard.Since),
		Since:   record.Since,
		Command: command("history", record.Target),
		Owners:  r.ownersOf(record),
	}
	if record.Status == "" {
		event = notify.TargetRetired
		item.Detail = "it has gone, or nothing is declared for it any more; its trouble began at " +
			phrase.Time(heard.Since)
		item.Since = r.now
	}
	for _, receiver := range r.declarations.Receivers {
		if fleet.HasName(heard.Conflict, receiver.Name) || fleet.HasName(heard.Trouble, receiver.Name) {
			addNotice(told, receiver.Name, event, item)
		}
	}
}

// describe says what is in a target's way, and what it needs.
func describe(record *state.Record) string {
	reason := record.TroubleSummary().Reason
	if len(record.Changes) == 0 {
		return reason
	}
	return strings.TrimPrefix(reason+". To do: "+phrase.List(record.Changes, 3), ". ")
}

func command(verb string, id fleet.ID) string {
	target := id.String()
	if strings.ContainsAny(target, "()") { // the only characters of a name that a shell would read
		target = "'" + target + "'"
	}
	return "holdfast " + verb + " " + target
}

// ownersOf lists the owners of the declarations that a target's trouble is about, or else of all that apply to it.
func (r *review) ownersOf(record *state.Record) []string {
	names := r.setsBehind(record)
	if len(names) == 0 {
		names = append([]string{record.Target.String()}, record.Sets...)
	}
	var owners []string
	for _, name := range names {
		owner := r.declarations.OwnershipOf(name).Owner
		if owner != "" && !fleet.HasName(owners, owner) {
			owners = append(owners, owner)
		}
	}
	return owners
}

// aboutChanges are the codes of a write that has not worked, which is for the changes that the target needs.
var aboutChanges = []drift.Code{
	drift.InProgress, drift.OperationStuck, drift.WriteFailed, drift.WriteRefused, drift.NoEffect,
}

// subjectsOf names the extensions or the ExtensionSet that a condition is about, as far as is known.
func subjectsOf(condition drift.Condition, record *state.Record) []string {
	subjects := []string{condition.Subject}
	if !slices.Contains(aboutChanges, condition.Code) {
		return subjects
	}
	for _, change := range record.Diff {
		if change.Enforced() {
			subjects = append(subjects, change.Name)
		}
	}
	return subjects
}

// setsBehind returns nothing unless it can tell for each condition.
func (r *review) setsBehind(record *state.Record) []string {
	var names []string
	for _, condition := range record.TroubleSummary().Conditions {
		subjects := subjectsOf(condition, record)
		isSubject := func(extension spec.Extension) bool { return fleet.HasName(subjects, extension.Name) }
		before := len(names)
		for _, name := range record.Sets {
			declared := r.declarations.ExtensionSet(name)
			if declared != nil &&
				(fleet.HasName(subjects, name) || slices.ContainsFunc(declared.Extensions, isSubject)) {
				names = append(names, name)
			}
		}
		if len(names) == before {
			return nil
		}
	}
	return names
}
