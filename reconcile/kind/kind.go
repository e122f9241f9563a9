// Package kind is the contract between the loop and each kind of target.
//
// A kind observes and plans. The loop does the rest for all kinds alike: events,
// sweeps, the lease and the intent, audit mode, pauses, force, waves and windows,
// back-offs, conflicts, follow-ups, history and outcomes.
package kind

import (
	"context"
	"errors"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/message"
	"holdfast/internal/spec"
	"holdfast/internal/state"
)

// Clients is what a kind may call.
type Clients struct {
	Compute   *azure.Compute
	Resources *azure.Resources
}

// Kind reconciles one type of target. It keeps nothing that matters between calls,
// and is used by several goroutines at once. Declared gives all but Observe to
// a kind whose targets are declarations.
type Kind interface {
	// Type is that of its targets' ids.
	Type() fleet.Type
	// Route returns an event's message once for each target that it may bear on, addressed to that. It makes no call.
	Route(*spec.Declarations, message.Message) []message.Message
	// Describe says what is known of a target without a call.
	Describe(*spec.Declarations, fleet.ID) Target
	// Interpret says what a message means for a target, by its record. It makes no call.
	Interpret(m message.Message, record *state.Record, now time.Time) Impact
	// Observe reads. It never writes and never waits. An error that wraps an
	// *azure.Error is backed off from, and any other has the message delivered again.
	Observe(context.Context, Request) (Observation, error)
}

// ErrGone is Observe's answer for a target that does not exist.
var ErrGone = errors.New("the target does not exist")

// Observation is what Observe has read.
type Observation interface {
	// Plan says how the target stands, and what could be done next. It does no I/O, reads no clock,
	// and changes neither the observation nor its input, so it may be asked again. A reading that only
	// the plan can know it needs is asked for through Input.Reads: see package lazy.
	// With an error, which is that of such a reading, the plan holds what was found before it.
	Plan(Input) (Plan, error)
}

// Target is what the declarations say of a target.
type Target struct {
	// ID is spelled as its record should be.
	ID fleet.ID
	// Gone is set if it is known without a call that the target does not exist.
	Gone bool
	// Edit is the digest of a declaration that is a target of its own.
	Edit string
	// Audit is set if its declaration forbids every write.
	Audit bool
	// Scopes are the subscriptions and groups that it lies in. It keeps to the throttles of the first.
	Scopes []fleet.ID
	// Secrets are those that its declaration refers to.
	Secrets []spec.SecretRef
	// Reading words a read of it, as in "cannot read the scale set", and WhyGone what it means that it is gone.
	Reading, WhyGone string
}

// Subscription is the one whose throttles the target keeps to, or "".
func (t *Target) Subscription() string {
	if len(t.Scopes) == 0 {
		return ""
	}
	return t.Scopes[0].Subscription
}

// Everything stands for all of a target's machines in Impact.Recheck.
const Everything = "*"

// Impact is what a message means for one target.
type Impact struct {
	// Ignore is set if it is not worth a read.
	Ignore bool
	// Thorough asks for the checks that cost many reads.
	Thorough bool
	// Recheck is added to the record's, which the kind finds there at its next plan.
	Recheck string

	// The rest is about an event.

	// Shown is set if any later read of the target shows what happened, so that a burst of events needs few reads.
	Shown bool
	// Part is what was written, and Item its name if it was just one extension.
	Part state.Part
	Item string
	// Undoes is set if the write may have undone one of Holdfast's.
	Undoes bool
}

// Source is a Kind whose targets are resources, which sweeps and plans find by listing them.
type Source interface {
	// List reads the resources in a scope, from a cursor that it once gave, or "".
	// It calls page after each read, and stops if that returns an error.
	List(ctx context.Context, declarations *spec.Declarations, scope fleet.ID, cursor string, page Page) error
}

// Indexed is a Source whose lists leave out what Resource Graph can add.
type Indexed interface {
	// Through returns the source for one sweep, whose resources may have an Estimate.
	Through(*azure.Index) Source
}

// Page takes one page of a listing, and the cursor of the next or "".
type Page func(resources []Resource, next string) error

// Resource is a target as a listing shows it.
type Resource struct {
	// View is the target as selectors see it.
	View *fleet.Resource
	// Observation reads only what the listing has not shown.
	Observation Observation
	// Estimate, if set, stands in for Observation without a read.
	// It may be out of date, so nothing is stored or written on its word.
	Estimate Observation
}

// Watcher is a Kind that has something to say of a target while a write's operation runs on.
type Watcher interface {
	Watch(context.Context, Request) (drift.Conditions, error)
}
