// Package message defines what travels on the queue. A message is only a
// hint: it names a target, and the pass that it starts reads the truth.
//
// Queued messages outlive an upgrade, so a field is never renamed or given a
// new meaning. None may be called messageId or deliveryCount: the Functions
// host copies a body's fields over its own metadata.
package message

import (
	"time"

	"holdfast/internal/fleet"
)

// MaxSize is the size, in bytes, of the largest message that is read.
const MaxSize = 1 << 20

// MaxTargets is how many targets one re-sync, or events one array, may hold.
const MaxTargets = 5000

// ForceLifetime is how long a forced re-sync stays forced.
const ForceLifetime = time.Hour

// ForceExpiry returns when a forced message lapses: however it was written, no
// later than ForceLifetime after it was queued. A stated expiry is allowed a
// minute for the sender's clock, since a repeat of the message is known by it.
func ForceExpiry(stated, queued time.Time) time.Time {
	if latest := queued.Add(ForceLifetime); stated.IsZero() || stated.After(latest.Add(time.Minute)) {
		return latest
	}
	return stated
}

// Type tells Holdfast's messages apart.
type Type string

// The types of message.
const (
	// Resync is a person's request to look at targets, instances included.
	Resync Type = "holdfast.resync"
	// Check asks for a look at one target, or at those that an event concerns.
	// Events become checks; sweeps and retries send them.
	Check Type = "holdfast.check"
	// FollowUp continues the work that a target's record says is under way.
	FollowUp Type = "holdfast.followup"
	// Sweep asks for a sweep of some subscriptions, or of all.
	// With an event, it does so only if that one's secret is in use.
	Sweep Type = "holdfast.sweep"
	// Notify asks for a review of what people should be told or, with a receiver, for a delivery to that.
	Notify Type = "holdfast.notify"
)

// Message is any of Holdfast's messages.
type Message struct {
	Type        Type   `json:"type"`
	Correlation string `json:"correlation,omitempty"`
	// Attempt counts the times that this message has been requeued after a fault.
	Attempt int `json:"attempt,omitempty"`
	// Due is the time that the queue kept it until, which tells a handler with a slow clock how late it is.
	// A re-sync has none: it is read strictly, and must still open after a rollback.
	Due time.Time `json:"due,omitzero"`

	// For a re-sync.
	Targets []string  `json:"targets,omitempty"`
	All     bool      `json:"all,omitempty"`
	Adopt   bool      `json:"adopt,omitempty"`
	Force   bool      `json:"force,omitempty"`
	Expires time.Time `json:"expires,omitzero"` // when Force lapses

	// For a check or a follow-up.
	Target fleet.ID `json:"target,omitzero"`

	// For a check.
	Instances bool   `json:"instances,omitempty"`
	Event     *Event `json:"event,omitempty"`

	// For a follow-up. A check that is sent in place of one has its token.
	Sequence int64  `json:"sequence,omitempty"`
	Token    string `json:"token,omitempty"`

	// For a sweep.
	Subscriptions []string `json:"subscriptions,omitempty"`
	// Revisions are to be counted even where no scale set needs them.
	Revisions []string `json:"revisions,omitempty"`
	// Versions gives, by URL, the version that a secret had when the sweep began.
	Versions map[string]string `json:"versions,omitempty"`
	// Summarize is a day whose evidence is to be summarized, in place of a sweep. An earlier release sweeps instead.
	Summarize string `json:"summarize,omitempty"`

	// For a delivery of notifications.
	Receiver string `json:"receiver,omitempty"`
}

// Subject says what an event was about.
type Subject string

// The subjects of events.
const (
	// Model is a write to, or the deletion of, a scale set or one of its extensions.
	Model Subject = "model"
	// Tags is a write through the Tags API.
	Tags Subject = "tags"
	// Instance is a write to one instance's own extension.
	Instance Subject = "instance"
	// Member is such a write on a virtual machine whose name suggests a Flexible scale set.
	Member Subject = "member"
	// Association is a write to, or the deletion of, an association with a data collection rule.
	Association Subject = "association"
	// Started says that machines were started.
	Started Subject = "started"
	// Other is a write to, or the deletion of, any other resource.
	Other Subject = "resource"
	// Secret is a new version of a secret in Key Vault.
	Secret Subject = "secret"
)

// Event is what a check keeps of the event behind it.
type Event struct {
	Subject Subject `json:"subject"`
	// Wrote names the model's extension that was written, if it was just one.
	Wrote string `json:"wrote,omitempty"`
	// Removed names the model's extension that was deleted, if it was just one.
	Removed string `json:"removed,omitempty"`
	// Resource is the id, in lower case, of a resource that is no scale set, nor part of one.
	Resource string `json:"resource,omitempty"`
	// Reimaged is the id, in lower case, of the machine or scale set that was started on a fresh disk.
	Reimaged string `json:"reimaged,omitempty"`
	// VaultHost and SecretName are, in lower case, those of a secret that has a new version.
	VaultHost  string `json:"vaultHost,omitempty"`
	SecretName string `json:"secretName,omitempty"`
	// Deleted is set for the deletion of a scale set, or of such a resource.
	Deleted bool `json:"deleted,omitempty"`
	fleet.Writer
}

// Addressed reports whether the message is for its target alone. Otherwise it has an event, which may bear on several.
func (m Message) Addressed() bool {
	return m.Event == nil || m.Target.IsDeclaration() || m.Target.IsMachine()
}

// Scope is the scale set that a check is about, or else where its event's resource lies.
func (m Message) Scope() fleet.ID {
	if m.Target.Subscription != "" || m.Event == nil {
		return m.Target
	}
	id, _, _ := fleet.SplitID(m.Event.Resource)
	return id
}

// AboutMachines reports whether the event concerns instances, and not the model.
func (e *Event) AboutMachines() bool {
	return e.Subject == Instance || e.Subject == Member || e.Subject == Started
}
