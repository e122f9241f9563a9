package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
)

// TargetState is the part of a record that is about one life of a target, and is
// dropped when it is deleted or recreated.
type TargetState struct {
	UniqueID string           `json:"uniqueId,omitempty"`
	Flexible bool             `json:"flexible,omitempty"`
	OS       fleet.OS         `json:"os,omitempty"`         // of the members, where there is no model to say
	Items    map[string]*Item `json:"extensions,omitempty"` // by drift.Key
	// Pruned gives, by declaration, the revision under which undeclared extensions were last seen gone.
	Pruned map[string]string `json:"pruned,omitempty"`
	// Based gives, for each declaration whose secrets vary by scale set, the edit that this one has taken.
	Based map[string]string `json:"based,omitempty"`
	// Requirements are about the requirements that cost a read to check.
	Requirements map[spec.Requirement]RequirementCheck `json:"requirements,omitempty"`
	// Prerequisites says how the target stands with each that is declared for it, by its key.
	Prerequisites map[string]PrerequisiteCheck `json:"prerequisites,omitempty"`
	Repair        *Repair                      `json:"repair,omitempty"`
	Rollout       *Rollout                     `json:"rollout,omitempty"`
	Check         Check                        `json:"instances,omitzero"`
	// BusySince is when a write was first put off for somebody else's operation.
	BusySince time.Time `json:"busySince,omitzero"`
	// Tagged is when the pause tag was first seen.
	Tagged time.Time `json:"tagged,omitzero"`
	// OtherWriter is the latest writer, other than Holdfast, whose event bore on a repair.
	OtherWriter *fleet.Writer `json:"rival,omitempty"`
	// Differences are those that have begun and not ended, oldest first.
	Differences []*Difference `json:"differences,omitempty"`
	// OtherWrites are other people's writes that no read has followed yet.
	OtherWrites []Write `json:"heard,omitempty"`
	// Announced is a digest of the status and reason that were last announced, while they may still hold.
	Announced string `json:"announced,omitempty"`
	// Matched gives a digest of the selectors of each declaration that matched at the
	// last look, or that the scale set has left by a change of its own.
	Matched  map[string]string `json:"matched,omitempty"`
	Outdated Outdated          `json:"outdated,omitzero"`
	// Retried is the time of the last retry of a rollout that was acted on.
	// Retrying is set from then until the machines are next checked.
	Retried  time.Time `json:"retried,omitzero"`
	Retrying bool      `json:"retrying,omitempty"`
}

// Outdated says why the instances of a Manual scale set are not on its latest model.
type Outdated struct {
	// Explained are so for a cause that could be seen, or through Holdfast's own write.
	Explained []string `json:"explained,omitempty"`
	// Unexplained may be waiting for a change that cannot be read.
	Unexplained []string `json:"unexplained,omitempty"`
	// Written is set from Holdfast's write to the model until the instances are next read.
	Written bool `json:"written,omitempty"`
	// Overtaken is set for as long, if somebody has written an undeclared extension.
	Overtaken bool `json:"overtaken,omitempty"`
}

// RequirementCheck says whether a requirement was met.
type RequirementCheck struct {
	Unmet bool `json:"unmet,omitempty"`
	// Refusal says why it could not be checked; it then counts as unmet.
	Refusal string `json:"refusal,omitempty"`
	// Permission is the action that Azure denied, if it did.
	Permission string    `json:"permission,omitempty"`
	Checked    time.Time `json:"checked"`
}

// Item is what is kept of one thing that a target should have, such as an extension, under its change's key.
type Item struct {
	drift.Memo
	// LiveName is set when the extension has another name on this scale set.
	LiveName string `json:"liveName,omitempty"`
	// LastApplied is the digest of the content that the scale set was last seen to carry.
	// Putting that back is a repair, and waits for no wave.
	LastApplied string `json:"pin,omitempty"`
	// Canary is the digest of new content that has not yet been verified here.
	Canary string `json:"trial,omitempty"`
	// Verified is the content that running machines were last seen to work with.
	Verified Verification `json:"verified,omitzero"`
	// Origin is set once Holdfast has written a new revision of it.
	Origin Origin `json:"origin,omitzero"`
	// WrittenAt is the time of our last write, or of the last foreign one that we
	// heard of. Only a later event can put the protected settings in doubt.
	WrittenAt time.Time `json:"settled,omitzero"`
	Holdings  []Holding `json:"holdings,omitempty"`
	Setback   *Setback  `json:"setback,omitempty"`
	Conflict  *Conflict `json:"fight,omitempty"`
	// MemberSetback is about writes to the members of a Flexible scale set.
	MemberSetback *Setback `json:"memberSetback,omitempty"`
}

// Verification says since when machines are known to work with the content that has a digest.
type Verification struct {
	Digest string    `json:"digest"`
	Since  time.Time `json:"since"`
}

// Origin says by which revisions of a declaration Holdfast has brought an extension to a target.
type Origin struct {
	Set string `json:"extensionSet"`
	// Changed is the last to have written it. Added has installed it, where the target never had it.
	Changed string `json:"changed"`
	Added   string `json:"added,omitempty"`
	// Withdrawn is set once it is to be removed again.
	Withdrawn bool `json:"withdrawn,omitempty"`
	// Name, Publisher and Type are kept for when it is declared no more.
	Name      string `json:"name"`
	Publisher string `json:"publisher,omitempty"`
	Type      string `json:"type,omitempty"`
}

// Holding says where one version of an extension's secrets still is.
type Holding struct {
	// Mark is empty, and Secrets have no version, where Holdfast did not write them.
	Mark    string           `json:"mark,omitempty"`
	Secrets []spec.SecretRef `json:"secrets"`
	// Model is set when the model holds it, and so may any instance.
	Model bool `json:"model,omitempty"`
	// Instances hold it after the model has moved on; nil until they have been checked.
	Instances []string `json:"instances,omitempty"`
}

// Setback keeps one change from being tried again.
type Setback struct {
	Fingerprint string       `json:"fingerprint"`
	Status      drift.Status `json:"status"`
	Code        drift.Code   `json:"code,omitempty"`
	Reason      string       `json:"reason"`
	// Permission is the action that Azure denied, if it did.
	Permission string `json:"permission,omitempty"`
	// Digest is that of the content which the change would have written.
	Digest string `json:"digest,omitempty"`
	// Until is zero when only force, or a different change, releases it.
	Until time.Time `json:"until,omitzero"`
	// At is set when a later write by somebody else would explain it away.
	At time.Time `json:"at,omitzero"`
	// Since is when a kind's step was seen to have come to nothing.
	Since time.Time `json:"since,omitzero"`
	// Attempts counts how often Azure has refused the change.
	Attempts int `json:"attempts,omitempty"`
	// Stops is set if the change's revision is to stop, once its other changes have arrived.
	Stops bool `json:"stops,omitempty"`
	// Members are those that it is about, if not all.
	Members []string `json:"members,omitempty"`
}

// Active reports whether there is a setback, and it has not run out.
func (s *Setback) Active(now time.Time) bool {
	return s != nil && (s.Until.IsZero() || now.Before(s.Until))
}

// Condition says that the change waits.
func (s *Setback) Condition() drift.Condition {
	return drift.Condition{
		Status:     s.Status,
		Code:       cmp.Or(s.Code, drift.Unclassified),
		Message:    s.Reason,
		Permission: s.Permission,
		RetryAt:    s.Until,
	}
}

// Conflict follows the corrections of one extension, for as long as they are recent.
type Conflict struct {
	Digest string `json:"digest"`
	// Corrected is when the correction that stands was made; zero while undone.
	Corrected time.Time   `json:"corrected,omitzero"`
	Undone    []time.Time `json:"undone,omitempty"`
	// Round counts the back-offs; the extension is contested while it is above zero.
	Round int       `json:"round,omitempty"`
	Until time.Time `json:"until,omitzero"`
	// Instances are those that were corrected, in a conflict over machines.
	Instances []string `json:"instances,omitempty"`
}

// Repair spans the time from a drift to its end, on the machines.
type Repair struct {
	Since time.Time `json:"since"`
	// Done lists the writes so far.
	Done []string `json:"done,omitempty"`
	// Announced is set once the end of one of its differences has been announced.
	Announced bool `json:"told,omitempty"`
}

// Rollout is the work of bringing instances to the model.
type Rollout struct {
	Started time.Time `json:"started"`
	// Goal is a digest of what is being delivered. A new goal starts a new rollout.
	Goal  string `json:"goal,omitempty"`
	Batch *Batch `json:"batch,omitempty"`
	// Verified are the instances that this rollout has upgraded and seen working.
	Verified []string `json:"verified,omitempty"`
	// Waiting says since when each instance has been waited for, by "ID reason".
	Waiting map[string]time.Time `json:"waiting,omitempty"`
	// Delivering lists the extensions that Holdfast has written, to the model or to machines.
	Delivering []string `json:"delivering,omitempty"`
	// Written is set when the rollout follows Holdfast's own write to the model.
	Written bool `json:"written,omitempty"`
	// Failure stops the rollout until the goal changes or it is forced.
	Failure string `json:"failure,omitempty"`
	// Vetted is set if Failure quotes only what is known to be safe. Without it, it may quote any extension's output.
	Vetted bool `json:"vetted,omitempty"`
	// FailedExtension is the key of the extension that failed, where the failure is one extension's.
	FailedExtension string `json:"culprit,omitempty"`
	// Excused are instances whose faults a person has accepted.
	Excused []string `json:"excused,omitempty"`
	// Refresh lists extensions whose protected settings were rewritten under the same mark.
	Refresh []string `json:"refresh,omitempty"`
	// Whole lists the extensions of which Holdfast has just written every part: by key, or "MEMBER key".
	Whole []string `json:"whole,omitempty"`
	// Withheld lists the extensions that some members had to wait for at the last look.
	Withheld []string `json:"withheld,omitempty"`
	// Beside is the stopped rollout of one extension, while this one brings members the others.
	Beside *Rollout `json:"beside,omitempty"`
}

// Stopped returns the rollout that a failure has stopped: this one, the one beside it, or nil.
func (r *Rollout) Stopped() *Rollout {
	if r == nil || r.Failure != "" {
		return r
	}
	return r.Beside
}

// Batch is the instances that are being upgraded now.
type Batch struct {
	At        time.Time `json:"at"`
	Instances []string  `json:"instances"`
	// Unhealthy were so before the upgrade, and are not blamed on it.
	Unhealthy []string `json:"unhealthy,omitempty"`
	// Sent are the writes that Azure has finished: "ID" for an upgrade, "ID fingerprint" for a member's extension.
	Sent []string `json:"sent,omitempty"`
	// Failed is set if the last of those ended Failed.
	// Blamed is the key of the extension that Azure named, if it was one.
	Failed bool   `json:"failed,omitempty"`
	Blamed string `json:"blamed,omitempty"`
	// Sending are those of the open intent.
	Sending []string `json:"sending,omitempty"`
}

// CheckEvery leaves an hour's slack for sweeps and their pacing, so that no day goes without a Check.
const CheckEvery = 23 * time.Hour

// RecheckEvery is for what was not as declared, and that no event will tell of.
const RecheckEvery = time.Hour

// Check is the outcome of the last thorough check: for a scale set, that of its machines.
type Check struct {
	Checked time.Time    `json:"checked,omitzero"`
	Due     time.Time    `json:"due,omitzero"`
	Status  drift.Status `json:"status,omitempty"`
	Reason  string       `json:"reason,omitempty"`
	// Conditions are the parts of Reason.
	Conditions drift.Conditions `json:"conditions,omitempty"`
	// Total counts the machines, and Working those that run and are verified with all that is declared.
	Total   int `json:"total,omitempty"`
	Working int `json:"working,omitempty"`
	// Basis is a digest of the revisions that the machines were held against.
	Basis string `json:"basis,omitempty"`
	// Running is a digest of how a single machine ran.
	Running string `json:"running,omitempty"`
	// Lacking lists, as lower-case publisher/type, the declared extensions that a running machine was without.
	Lacking []string `json:"lacking,omitempty"`
	// Without counts those machines, for each of them.
	Without map[string]int `json:"without,omitempty"`
	// Failing counts, by the same keys, the running machines on which a declared extension had failed.
	Failing map[string]int `json:"failing,omitempty"`
	// Needs names the declarations whose new revision the machines lacked.
	Needs []string `json:"needs,omitempty"`
	// Owed is set while a look has been asked for, or promised, and not taken.
	Owed bool `json:"owed,omitempty"`
	// Behind is set while stopped instances wait for a change.
	Behind bool `json:"behind,omitempty"`
	// Pauses names those that applied, if the machines had to wait for one.
	Pauses string `json:"pauses,omitempty"`
}

// Summary returns what the check found.
func (c *Check) Summary() drift.Summary {
	return drift.Summary{Status: c.Status, Reason: c.Reason, Conditions: c.Conditions}
}

// SetSummary replaces what the check found.
func (c *Check) SetSummary(s drift.Summary) {
	c.Status = s.Status
	c.Reason = s.Reason
	c.Conditions = s.Conditions
}

// Overdue reports whether a day is about to pass without a check.
func (c *Check) Overdue(now time.Time) bool {
	return !c.Due.IsZero() && !now.Before(c.Due) && now.Sub(c.Checked) >= CheckEvery
}

// HeldSecrets lists the secrets, earlier versions included, that the target may still hold.
func (m *TargetState) HeldSecrets() []spec.SecretRef {
	var refs []spec.SecretRef
	for _, key := range slices.Sorted(maps.Keys(m.Items)) {
		for _, holding := range m.Items[key].Holdings {
			refs = append(refs, holding.Secrets...)
		}
	}
	return refs
}

// NoteOtherWrite forgets that Holdfast wrote all of any extension last, and so knows each secret in its output.
func (m *TargetState) NoteOtherWrite() {
	if m.Rollout != nil {
		m.Rollout.Whole = nil
	}
}

// Item returns what is kept under a key, making an entry if there is none.
func (m *TargetState) Item(key string) *Item {
	if m.Items[key] == nil {
		if m.Items == nil {
			m.Items = map[string]*Item{}
		}
		m.Items[key] = &Item{}
	}
	return m.Items[key]
}

// Memo returns what a planner needs to know of an extension.
func (r *Record) Memo(key string) drift.Memo {
	extension := r.Items[key]
	if extension == nil {
		return drift.Memo{}
	}
	memo := extension.Memo
	if extension.LastApplied != "" && !memo.Ours && memo.FirstMark == "" {
		memo.FirstMark = drift.NoMark // it has been seen, and no protected settings were declared then
	}
	return memo
}
