package kind

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/reconcile/rollout"
	"holdfast/reconcile/secrets"
)

// Plan is how a target stands, and what could be done next. Most kinds need only its first five fields.
type Plan struct {
	// Changes are all the differences. Each has a name of its own, and keeps it: one that comes back
	// under the same name and Digest, after a step fixed it, has been undone by another writer.
	Changes []drift.Change
	// Conditions say why the target is pending, held or failed.
	Conditions drift.Conditions
	// Steps are alternatives, best first. The loop takes the first that its guards allow.
	Steps []Step
	// Progress says how each member stands with each revision that it needs, or has a place in.
	Progress []rollout.Progress
	// State replaces the record's KindState, unless it is nil. It holds no secret, and
	// stays the same while nothing changes. Later releases must read it.
	State json.RawMessage

	Notices []string
	// Facts are kept in the record, for status to show.
	Facts []string
	// Releasable are the keys of holds that --force would release, and that no condition names.
	Releasable []string
	// Secrets are redacted, besides those that Request.Secrets has read or been told of.
	Secrets secrets.Known
	// Protected names, as their changes would, all that has protected settings whose other writers are to be followed.
	Protected []string
	// Applied are contents that State refers to. They are stored before it is, for Input.LastApplied.
	Applied []*drift.DesiredExtension

	// Last is the effect of the step that has Ended.
	// If it is nil, EffectOf goes by whether the step is offered again.
	Last *Effect
	// Failure, if set, then explains a failed operation better than Azure does.
	Failure string
	// SetAside then says that what failed is not offered for a while, so the other steps need no back-off.
	SetAside bool

	// Detail is for a kind that keeps the record's TargetState itself.
	Detail *Detail
}

// Notice adds a notice, unless it is there already.
func (p *Plan) Notice(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if !slices.Contains(p.Notices, text) {
		p.Notices = append(p.Notices, text)
	}
}

// Effect is what a fresh read shows of a step whose operation has ended.
type Effect struct {
	// Running is set if the read shows it to be under way all the same. Nothing else is set then.
	Running bool
	// Applied is set if it had its effect, or a part of it. It counts towards the differences with the keys in Fixed.
	Applied bool
	Fixed   []string
	// Corrections are the changes that it has done away with.
	Corrections []Correction
	// Failure says what went wrong with the operation, for the history.
	Failure string

	// Retry, if set, has the loop back off for this reason before the next step.
	Retry *drift.Condition
	// StoredNothing counts that attempt as one whose operation failed and left no trace.
	StoredNothing bool
	// SetAside says that the kind has set the changes aside, which takes the place of that back-off.
	SetAside bool
	// NoEffect says that Azure accepted the step and it is still needed, so that it must not be repeated.
	NoEffect bool
}

// Correction is a change that a step has made, and that somebody may yet undo.
type Correction struct {
	Key string
	// Digest and At say what was written and when. At is zero if its undoing would be no conflict.
	Digest string
	At     time.Time
	// Partly is set if another change to the same thing is left.
	Partly bool
}
