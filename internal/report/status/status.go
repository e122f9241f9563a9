// Package status reads how the fleet stands from the records, without a call
// to Azure Resource Manager.
package status

import (
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
	"holdfast/reconcile/rollout"
)

// parallel is how many calls to the store, or to vaults, are open at once.
const parallel = 16

// Report is the output of `holdfast status` and of the status function.
type Report struct {
	Version int           `json:"version"`
	Results []Target      `json:"results"`
	Pauses  []state.Pause `json:"pauses"`
	Secrets []Secret      `json:"secrets"`
	// Unreadable describes each record that could not be read.
	Unreadable []string `json:"unreadable,omitempty"`
	Coverage   Coverage `json:"coverage"`
	// Rollouts are the latest of each declaration.
	Rollouts []rollout.Status `json:"rollouts,omitempty"`
	// Declarations are there only after Describe, which sets OwnersUnknown to the reason if it cannot read them.
	Declarations  []Declaration `json:"declarations,omitempty"`
	OwnersUnknown string        `json:"ownersUnknown,omitempty"`
	// Requirements are there only after Require.
	Requirements []Requirement `json:"requirements,omitempty"`

	// At is when the records were read, and Scope what was asked for; none means everything.
	At    time.Time      `json:"-"`
	Scope []fleet.Target `json:"-"`
	// Gone are the records of what has been deleted, or is matched no more. They are kept for their history.
	Gone []*state.Record `json:"-"`

	groups groups
}

// Target is how one scale set or machine, or a declaration that is a target of its own,
// stood at its last pass or sweep.
type Target struct {
	Target           fleet.ID          `json:"target"`
	Status           drift.Status      `json:"status"`
	Reason           string            `json:"reason"`
	Conditions       drift.Conditions  `json:"conditions,omitempty"`
	Since            time.Time         `json:"since,omitzero"`
	Changes          []string          `json:"changes"`
	Sets             []string          `json:"extensionSets"`
	Owners           []string          `json:"owners,omitempty"`
	InstancesChecked time.Time         `json:"instancesChecked,omitzero"`
	NextLook         time.Time         `json:"nextLook,omitzero"`
	LastWriter       *fleet.Writer     `json:"lastWriter,omitempty"`
	Facts            []string          `json:"facts,omitempty"`
	Exceptions       []drift.Exception `json:"exceptions,omitempty"`

	// Record has the rest. Its history is there only after ReadWithHistory.
	Record *state.Record `json:"-"`
}

// TargetOf describes the target of a record.
func TargetOf(record *state.Record) Target {
	return Target{
		Target:           record.Target,
		Status:           record.Status,
		Reason:           record.Reason,
		Conditions:       record.Summary().Listed(),
		Since:            record.Since,
		Changes:          append([]string{}, record.Changes...),
		Sets:             append([]string{}, record.Sets...),
		InstancesChecked: record.Check.Checked,
		NextLook:         record.FollowUp.Due,
		LastWriter:       record.OtherWriter,
		Facts:            record.Facts,
		Exceptions:       record.Exceptions,
		Record:           record,
	}
}

// Summary returns the target's status, reason and conditions.
func (t Target) Summary() drift.Summary {
	return drift.Summary{Status: t.Status, Reason: t.Reason, Conditions: t.Conditions}
}

// Working returns how many machines work with all that is declared. That is not
// known if they have not been checked, or if an extension has gone missing since.
func (t Target) Working() (count int, known bool) {
	if t.Target.IsDeclaration() {
		return 0, false // its check counts no machines
	}
	record := t.Record
	machines := record.Check
	for extension, installation := range record.Installed {
		counted := slices.Contains(machines.Lacking, extension) && machines.Working < machines.Total
		if installation == drift.Missing && !counted && machines.Total > 0 {
			return 0, false
		}
	}
	driftedSince := record.Repair != nil && record.Repair.Since.After(machines.Checked)
	writingModel := record.Intent != nil && len(record.Intent.Steps) > 0
	if machines.Checked.IsZero() || machines.Total > 0 && (driftedSince || writingModel) {
		return 0, false
	}
	return machines.Working, true
}

// Read reports on the targets, or on all if there are none. It asks Key Vault
// for the latest version of each secret, so that a rotation shows before any
// pass has noticed it. With no vaults, it leaves the secrets out.
func Read(
	ctx context.Context,
	records *state.Records,
	vaults Vaults,
	targets []fleet.Target,
	now time.Time,
) (Report, error) {
	return read(ctx, records, vaults, targets, now, false)
}

// ReadWithHistory is Read, but keeps each record's history, which is most of its size.
func ReadWithHistory(
	ctx context.Context,
	records *state.Records,
	vaults Vaults,
	targets []fleet.Target,
	now time.Time,
) (Report, error) {
	return read(ctx, records, vaults, targets, now, true)
}

func read(
	ctx context.Context,
	records *state.Records,
	vaults Vaults,
	targets []fleet.Target,
	now time.Time,
	history bool,
) (Report, error) {
	report := Report{Version: 1, Results: []Target{}, Pauses: []state.Pause{}, At: now, Scope: targets}
	shared, err := records.Fleet(ctx)
	if err != nil {
		return report, err
	}
	var expired []state.Pause
	for _, pause := range shared.Pauses {
		if pause.Active(now) {
			report.Pauses = append(report.Pauses, pause)
		} else {
			expired = append(expired, pause)
		}
	}
	found, unreadable, err := report.load(ctx, records, history)
	if err != nil {
		return report, err
	}
	for _, record := range found {
		record.DropPauses(shared, expired, now)
		if record.Status != "" {
			report.Results = append(report.Results, TargetOf(record))
		} else if len(record.History) > 0 {
			report.Gone = append(report.Gone, record)
		}
	}
	report.Unreadable = unreadable
	if vaults != nil {
		report.Secrets = secrets(ctx, vaults, found)
	}
	if err := report.readGroups(ctx, records); err != nil {
		return report, err
	}
	report.followDepartures()
	if err := report.readRollouts(ctx, records); err != nil {
		return report, err
	}
	return report, report.readCoverage(ctx, records)
}

func (r *Report) load(
	ctx context.Context,
	records *state.Records,
	history bool,
) (found []*state.Record, unreadable []string, err error) {
	var keys []string
	if len(r.Scope) > 0 && !slices.ContainsFunc(r.Scope, func(t fleet.Target) bool { return t.ID.Name == "" }) {
		for _, target := range r.Scope {
			keys = append(keys, state.TargetKey(target.ID))
		}
		keys = slices.Compact(slices.Sorted(slices.Values(keys)))
	} else if keys, err = records.TargetKeys(ctx, ""); err != nil {
		return nil, nil, err
	}
	all := make([]*state.Record, len(keys))
	failures := make([]error, len(keys))
	var group errgroup.Group
	group.SetLimit(parallel)
	for i, key := range keys {
		group.Go(func() error {
			all[i], failures[i] = records.TargetAt(ctx, key)
			if !history {
				all[i].History = nil
			}
			return nil
		})
	}
	_ = group.Wait() // each failure is kept beside its key
	for i, record := range all {
		if failures[i] != nil {
			unreadable = append(unreadable, failures[i].Error())
		} else if record.Exists() && r.covers(record.Target, record.Sets) {
			found = append(found, record)
		}
	}
	slices.SortFunc(found, func(a, b *state.Record) int { return strings.Compare(a.Target.Key(), b.Target.Key()) })
	return found, unreadable, ctx.Err()
}

// Unrecorded lists what was asked for and is in no record, of a target or of a sweep, as after a typing mistake.
func (r *Report) Unrecorded() []fleet.Target {
	c := &r.Coverage
	return slices.DeleteFunc(slices.Clone(r.Scope), func(asked fleet.Target) bool {
		covers := func(id fleet.ID) bool { return asked.Covers(id, nil) }
		return slices.ContainsFunc(r.Results, func(t Target) bool { return asked.Covers(t.Target, t.Sets) }) ||
			slices.ContainsFunc(c.Unmatched, covers) || slices.ContainsFunc(c.Excluded, covers) ||
			asked.ID.Group == "" && c.known[strings.ToLower(asked.ID.Subscription)] ||
			fleet.HasName(c.declared, asked.Set)
	})
}

// PauseOf returns a pause that covers a target, or nil.
func (r *Report) PauseOf(target Target) *state.Pause {
	return (&state.Fleet{Pauses: r.Pauses}).Paused(target.Target, target.Sets, r.At)
}
