package kind

import (
	"context"
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/evidence"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/conflict"
	"holdfast/reconcile/desired"
	"holdfast/reconcile/rollout"
	"holdfast/reconcile/secrets"
)

// Detail is the part of a plan that WithDetail works out for most kinds. It is given by
// a kind whose targets are matched by selectors, and whose changes are done only once machines have them.
type Detail struct {
	// TargetState replaces the record's.
	TargetState state.TargetState
	// Obstacles are conditions that kept something from being compared. They go before the loop's own.
	Obstacles drift.Conditions
	// Continue, if set, finishes the plan once the loop has closed the intent and followed the conflicts.
	// It is as pure as Plan.
	Continue func(Input) (Plan, error)

	Identity
	Tracking
	Report
}

// Scope says whether a target is Holdfast's business.
type Scope int

// The scopes.
const (
	// InScope is a target that something is declared for.
	InScope Scope = iota
	// LeftScope was one, and has left by a change of its own. It is shown, and never written to.
	LeftScope
	// OutOfScope is none of Holdfast's business.
	OutOfScope
)

// Identity says what the target has turned out to be.
type Identity struct {
	// ID is spelled as Azure spells it.
	ID    fleet.ID
	Scope Scope
	// View is the target as selectors see it, with all that is known by now,
	// and Matching are the ExtensionSets that match it.
	View     *fleet.Resource
	Matching []*spec.ExtensionSet
	// Recreated is set if the record was about an earlier resource of the same name.
	Recreated bool
}

// Activity says whether an operation is under way on a target, whose event is then still to come.
type Activity int

// The activities. The zero Activity is not known.
const (
	AtRest Activity = iota + 1
	Busy
)

// Tracking lets the loop follow each difference from its start to its end.
type Tracking struct {
	// Current are the changes that the target may take now, which are those that can be in conflict.
	Current []drift.Change
	// Unobserved is the key of a conflict that Current says nothing about.
	Unobserved string
	// Conflict words the conflict over a key.
	Conflict func(key string) conflict.Wording
	// WhyReportOnly says why some of the changes are not made, if any are not.
	WhyReportOnly string

	// Sightings are the differences in the target itself.
	Sightings []Sighting
	Activity  Activity
	// MachinesRead is set if OnMachines lists what the machines lack.
	MachinesRead bool
	OnMachines   []drift.Change
	// Ended reports whether a difference that is sighted no more is over, by the record as the pass leaves it.
	Ended func(*state.Difference, *state.Record) bool

	// AwaitsOthers is set while somebody else's operation is in the way.
	AwaitsOthers bool
	// MidBatch is set if a batch of machines is under way, and was not looked at.
	MidBatch bool
	// CheckDue is set if the machines should be read, though nobody has asked.
	CheckDue bool
}

// Sight adds a sighting, unless there is one of that key and form.
func (t *Tracking) Sight(seen Sighting) {
	same := func(other Sighting) bool { return other.Key == seen.Key && other.Form == seen.Form }
	if !slices.ContainsFunc(t.Sightings, same) {
		t.Sightings = append(t.Sightings, seen)
	}
}

// AuditSetting is the WhyReportOnly of HOLDFAST_MODE=audit.
const AuditSetting = "HOLDFAST_MODE is audit"

// Sighting is a difference as one read shows it.
type Sighting struct {
	Key, Name string
	// What says it in words, and Form stands for how it differs.
	What, Form string
	// Change is the one that it calls for, if any.
	Change drift.Change
	// Declared is set if the declaration is new to the target, and may be the whole cause.
	Declared bool
	// Condition, if set, tells of it, given the differences with its key and so their writers.
	Condition func([]*state.Difference) drift.Condition
}

// Report is what is shown and stored of the target, besides its changes and conditions.
type Report struct {
	// Sets are the ExtensionSets that match it, or that it has left.
	Sets []string
	// Revisions are those of the ExtensionSets, for the history.
	Revisions desired.Revisions
	// Undecided are those of them that it may need, for all that can be told.
	Undecided []string
	// ScanResults say how it stands with the revision of each ExtensionSet, for a sweep to count.
	ScanResults func() []rollout.ScanResult
	Exceptions  []drift.Exception
	// Installed says how each declared extension stands.
	Installed func() map[string]drift.Installation
	// Explain says how the declarations bear on it.
	Explain func(secrets.Masker) *drift.Explanation
	// Evidence returns what is to be added to the daily log, by the record of the last pass.
	Evidence func(last *state.Record, now time.Time) ([]evidence.Lapse, *evidence.Snapshot)
	// Store, if set, stores what TargetState refers to. It runs before the record is saved.
	Store func(context.Context) error
}
