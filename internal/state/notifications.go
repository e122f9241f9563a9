package state

import (
	"context"
	"strings"
	"time"

	"holdfast/internal/report/notify"
)

// Notifications is the one record of what receivers have been told, and of what has
// yet to reach them. Both change in one write, so that no notice is lost or made twice.
type Notifications struct {
	header
	// Reviewed is when the last review that changed it began to read.
	Reviewed time.Time `json:"reviewed,omitzero"`
	// Targets are by the key of their record, Rollouts by KIND/NAME, and Outboxes by the receiver's name in lower case.
	Targets  map[string]ToldOfTarget  `json:"targets,omitempty"`
	Rollouts map[string]ToldOfRollout `json:"rollouts,omitempty"`
	Outboxes map[string]*Outbox       `json:"outboxes,omitempty"`
}

// ToldOfTarget names the receivers that have heard of a target's conflict or trouble, and are to hear of its end.
type ToldOfTarget struct {
	Since    time.Time `json:"since"`
	Conflict []string  `json:"conflict,omitempty"`
	Trouble  []string  `json:"trouble,omitempty"`
}

// ToldOfRollout lists the steps of a declaration's latest rollout that have been told.
type ToldOfRollout struct {
	Revision string   `json:"revision"`
	Steps    []string `json:"steps,omitempty"`
	// Receivers names those that have heard of each stop or gate that still stands, by its step.
	Receivers map[string][]string `json:"receivers,omitempty"`
	// Over names the lineage's current revision, once its end has been told.
	Over string `json:"over,omitempty"`
}

// Outbox is what one receiver has yet to take.
type Outbox struct {
	// Sending is tried until the receiver takes it. Waiting go on being folded meanwhile.
	Sending *notify.Message `json:"sending,omitempty"`
	Waiting []notify.Notice `json:"waiting,omitempty"`
	// NotBefore is the earliest time for the next try.
	NotBefore time.Time `json:"notBefore,omitzero"`
	// Streak counts the messages that have followed closely on one another.
	Streak int `json:"streak,omitempty"`
	// Attempts counts the failed tries in a row, and Failure says why the last one failed.
	Attempts int    `json:"attempts,omitempty"`
	Failure  string `json:"failure,omitempty"`
}

// Unsent lists the notices that the receiver has yet to take. The outbox may be nil.
func (o *Outbox) Unsent() []notify.Notice {
	if o == nil {
		return nil
	}
	var unsent []notify.Notice
	if o.Sending != nil {
		unsent = append(unsent, o.Sending.Notices...)
	}
	return append(unsent, o.Waiting...)
}

// Outbox returns a receiver's, making one if there is none.
func (n *Notifications) Outbox(receiver string) *Outbox {
	key := strings.ToLower(receiver)
	if n.Outboxes == nil {
		n.Outboxes = map[string]*Outbox{}
	}
	if n.Outboxes[key] == nil {
		n.Outboxes[key] = &Outbox{}
	}
	return n.Outboxes[key]
}

// Notifications reads what receivers have been told.
func (r *Records) Notifications(ctx context.Context) (*Notifications, error) {
	record := &Notifications{}
	return record, r.load(ctx, "notifications.json", record)
}

// LastSweep says when the handlers last ran a sweep of the whole fleet.
type LastSweep struct {
	header
	At time.Time `json:"at"`
}

// LastSweep reads that.
func (r *Records) LastSweep(ctx context.Context) (*LastSweep, error) {
	record := &LastSweep{}
	return record, r.load(ctx, "last-sweep.json", record)
}
