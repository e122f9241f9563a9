// Package state defines the records that all handlers of a fleet share, and
// reads and writes them. Records outlive upgrades: fields may be added, but
// none is renamed or given a new meaning without a new format.
package state

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
)

// Record is what Holdfast keeps of one scale set or machine, or of a declaration that is a target of its own.
type Record struct {
	header
	Target fleet.ID `json:"target"`

	// Status is empty once the scale set has gone, or no declaration matches it.
	Status drift.Status `json:"status,omitempty"`
	Reason string       `json:"reason,omitempty"`
	// Conditions are the parts of Reason. An earlier release leaves them out, so read them through Summary.
	Conditions drift.Conditions `json:"conditions,omitempty"`
	Since      time.Time        `json:"since,omitzero"`
	Sets       []string         `json:"extensionSets,omitempty"`
	Changes    []string         `json:"changes,omitempty"` // such as "add agent"
	// Diff is the changes with their fields, abridged and with secrets masked.
	Diff []drift.Change `json:"diff,omitempty"`
	// Facts are what a kind has to say of its target.
	Facts []string `json:"facts,omitempty"`
	// Exceptions are those that applied at the last evaluation.
	Exceptions []drift.Exception `json:"exceptions,omitempty"`
	// Installed says, for each declared extension's publisher/type, how it stood at the last look.
	Installed map[string]drift.Installation `json:"carries,omitempty"`
	// Inventory is every extension in the model at the last look, declared or not. It is nil where that is not known.
	Inventory []Extension `json:"inventory,omitzero"`
	// Edit is the digest, at the last look, of a declaration that is a target of its own.
	Edit string `json:"edit,omitempty"`

	// Trouble is set while a person may have to look into the target.
	Trouble *Trouble `json:"trouble,omitempty"`
	// Capacity is how many machines it had at the last pass, while it is not as declared: they
	// may never have been checked.
	Capacity int `json:"capacity,omitempty"`

	Lease    *Lease   `json:"lease,omitempty"`
	FollowUp FollowUp `json:"followUp,omitzero"`
	Intent   *Intent  `json:"intent,omitempty"`
	Backoff  *Backoff `json:"backoff,omitempty"`
	Force    *Force   `json:"force,omitempty"`
	// LastForce is the expiry of the last forced request, by which a repeat of it is known.
	LastForce time.Time `json:"lastForce,omitzero"`
	// Adopt is a person's request, kept until a pass gets far enough to act on it.
	Adopt bool `json:"adopt,omitempty"`
	// Recheck is what a kind has yet to be told of reimages and re-syncs.
	Recheck []string `json:"recheck,omitempty"`
	// LastWrite is when Holdfast last wrote to the scale set.
	LastWrite time.Time `json:"lastWrite,omitzero"`
	// Budget is when Holdfast's share of the scale set's write tokens will be whole again.
	Budget time.Time `json:"budget,omitzero"`
	// Places gives, by rollout.Place.Key, each revision in whose waves the target has a place.
	Places map[string]string `json:"admitted,omitempty"`
	// Closed is when its last write was seen to have ended.
	Closed time.Time `json:"closed,omitzero"`
	// Principals are the identities that handlers have written as. Operators have
	// run apply, and make writes of their own too. Correlations are those of Holdfast's latest writes.
	Principals   []string `json:"principals,omitempty"`
	Operators    []string `json:"operators,omitempty"`
	Correlations []string `json:"correlations,omitempty"`

	TargetState
	// KindState is what a kind keeps of its target. It outlasts the declaration.
	KindState json.RawMessage `json:"own,omitempty"`
	History   []Entry         `json:"history,omitempty"`
	// Archived counts the entries at the start of History that are in the archive too.
	Archived int `json:"archived,omitempty"`
	// overflow are entries that have left History, and that the next save puts in the archive.
	overflow []Entry
}

// Lease keeps other passes away until it is released or runs out.
type Lease struct {
	Until time.Time `json:"until"`
}

// FollowUp names the one queued message that continues the target's work.
// Sequence only rises; Token is empty when there is no such message.
type FollowUp struct {
	Sequence int64     `json:"sequence"`
	Token    string    `json:"token,omitempty"`
	Due      time.Time `json:"due,omitzero"`
}

// AwaitedAt reports whether the follow-up is still to come.
func (f FollowUp) AwaitedAt(now time.Time) bool { return f.Token != "" && now.Before(f.Due) }

// Intent is a write that may have reached Azure, and whose effect no read has shown yet.
type Intent struct {
	At time.Time `json:"at"`
	// What says it in words, such as "add agent".
	What string `json:"what"`
	// Steps are the changes to the model; none for a write to instances.
	Steps []Step `json:"steps,omitempty"`
	// Writes are the changes as the history tells them.
	Writes []Written `json:"writes,omitempty"`
	// Delivers are the keys of the extensions that a write to instances brings.
	Delivers []string `json:"delivers,omitempty"`
	// Fingerprint stands for a kind's step.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Deletes is set when the write removes an extension from the model.
	Deletes bool `json:"deletes,omitempty"`
	// Accepted is set once Azure has answered that it took the write.
	Accepted bool `json:"accepted,omitempty"`
	// Unread is set if the model could not be read straight after the write.
	Unread bool `json:"unread,omitempty"`
	// Operations are opaque URLs to poll. They stay out of logs and reports.
	Operations []string `json:"operations,omitempty"`
}

// Keys names the changes that the write is for.
func (i *Intent) Keys() []string {
	keys := slices.Clone(i.Delivers)
	for _, step := range i.Steps {
		keys = append(keys, step.Key)
	}
	return keys
}

// Written is one change in a write.
type Written struct {
	drift.Edit
	Key string `json:"key"`
	// Goal stands for the content that it brings, if that is known.
	Goal string `json:"goal,omitempty"`
}

// Step is one extension's part in a write to the model.
type Step struct {
	Key         string `json:"key"`
	Fingerprint string `json:"fingerprint"`
	// Digest is that of the content written; empty for the first half of a replacement.
	Digest string `json:"digest,omitempty"`
	// Stored is set if a read straight after the write showed it in the model.
	Stored bool `json:"stored,omitempty"`
	// Whole is set if the write leaves nothing in the extension that somebody else wrote.
	Whole bool `json:"whole,omitempty"`
	// Tampered keeps the reason for a rewrite, in case the write is cancelled.
	Tampered *fleet.Writer `json:"tampered,omitempty"`
}

// Backoff keeps Holdfast from calling Azure about a target after a fault.
type Backoff struct {
	Until    time.Time    `json:"until"`
	Attempts int          `json:"attempts"`
	Status   drift.Status `json:"status"`
	Code     drift.Code   `json:"code,omitempty"`
	Reason   string       `json:"reason"`
	// Permission is the action that Azure denied, if it did.
	Permission string `json:"permission,omitempty"`
	// NoEffect counts those of the attempts whose operation failed, and stored nothing.
	NoEffect int `json:"fruitless,omitempty"`
	// Reads is set when reading must wait too.
	Reads bool `json:"reads,omitempty"`
	// Throttled is set when Azure asked for the wait, which nobody may cut short.
	Throttled bool `json:"throttled,omitempty"`
}

// Condition says that the target waits.
func (b *Backoff) Condition() drift.Condition {
	return drift.Condition{
		Status:     b.Status,
		Code:       cmp.Or(b.Code, drift.Unclassified),
		Message:    b.Reason,
		Permission: b.Permission,
		RetryAt:    b.Until,
	}
}

// Summary returns how the target stood at the last pass.
func (r *Record) Summary() drift.Summary {
	return drift.Summary{Status: r.Status, Reason: r.Reason, Conditions: r.Conditions}
}

// SetSummary replaces the record's status, reason and conditions.
func (r *Record) SetSummary(s drift.Summary) {
	r.Status = s.Status
	r.Reason = s.Reason
	r.Conditions = s.Conditions
}

// Origins lists which revisions have written a target's extensions.
// A kind keeps those of its parts under "origins" in its state.
func (r *Record) Origins() ([]Origin, error) {
	var own struct {
		Origins map[string]Origin `json:"origins"`
	}
	if len(r.KindState) > 0 {
		if err := json.Unmarshal(r.KindState, &own); err != nil {
			return nil, err
		}
	}
	origins := slices.Collect(maps.Values(own.Origins))
	for _, item := range r.Items {
		origins = append(origins, item.Origin)
	}
	return origins, nil
}

// HasName reports whether the item under a key has a name on the target.
func (r *Record) HasName(key, name string) bool {
	item := r.Items[key]
	return strings.EqualFold(name, key) || name != "" && item != nil && strings.EqualFold(name, item.LiveName)
}

// Leased reports whether a pass holds the target.
func (r *Record) Leased(now time.Time) bool { return r.Lease != nil && now.Before(r.Lease.Until) }

// EndBackoff drops the wait, unless Azure asked for it and it has yet to pass.
func (r *Record) EndBackoff(now time.Time) {
	if r.Backoff != nil && (!r.Backoff.Throttled || !now.Before(r.Backoff.Until)) {
		r.Backoff = nil
	}
}

// BeginRepair starts the clock on a repair, from the write that caused the drift if its event is known.
func (r *Record) BeginRepair(now time.Time, writer *fleet.Writer) {
	if r.Repair != nil {
		return
	}
	r.Repair = &Repair{Since: now}
	if writer != nil && !writer.At.IsZero() && writer.At.Before(now) && writer.At.After(r.LastWrite) {
		r.Repair.Since = writer.At
	}
}

// NoteOtherWriter records an event's writer, unless one has been named since Holdfast last wrote.
func (r *Record) NoteOtherWriter(writer *fleet.Writer) {
	if writer == nil {
		return
	}
	named := r.OtherWriter
	if named == nil || writer.At.After(named.At) && (!named.At.After(r.LastWrite) || r.Status.AsDeclared()) {
		r.OtherWriter = writer
	}
}

// OtherWriterAfter reports whether somebody else is known to have written since a given time.
func (r *Record) OtherWriterAfter(at time.Time) bool {
	return r.OtherWriter != nil && r.OtherWriter.At.After(at)
}

// Forget drops what was known of a resource that no longer exists.
func (r *Record) Forget(now time.Time) {
	r.TargetState = TargetState{}
	r.Intent = nil
	r.EndBackoff(now)
}

// DropWork forgets what was under way on a target that nothing is declared for.
func (r *Record) DropWork(now time.Time) {
	r.Intent = nil
	r.Adopt = false
	r.Repair = nil
	r.Rollout = nil
	r.Check = Check{}
	r.EndBackoff(now)
}
