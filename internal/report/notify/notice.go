// Package notify says what people are told, folds many notices into few, and words them for each type of receiver.
// It is pure.
package notify

import (
	"maps"
	"slices"
	"time"

	"holdfast/internal/drift"
)

// Event is what a notice tells of.
type Event string

// The events.
const (
	RolloutStarted  Event = "rollout.started"
	RolloutWaiting  Event = "rollout.waiting"
	RolloutStopped  Event = "rollout.stopped"
	RolloutFinished Event = "rollout.finished"
	TargetContested Event = "target.contested"
	TargetTroubled  Event = "target.troubled"
	TargetRecovered Event = "target.recovered"
	// TargetRetired ends the trouble of a target that has gone, or that nothing is declared for any more.
	TargetRetired Event = "target.retired"
	Test          Event = "test"
)

// Item is one target or rollout in a notice.
type Item struct {
	// Subject is the target's id, or the rollout's name.
	Subject string     `json:"subject"`
	Status  string     `json:"status,omitempty"`
	Code    drift.Code `json:"code,omitempty"`
	// Detail may quote users' text.
	Detail string    `json:"detail"`
	Since  time.Time `json:"since"`
	// Command is what to run next.
	Command string   `json:"command"`
	Owners  []string `json:"owners,omitempty"`
}

// Notice tells of one event, for however many targets or rollouts.
type Notice struct {
	Event Event `json:"event"`
	Count int   `json:"count"`
	// Codes counts them by their cause.
	Codes map[drift.Code]int `json:"codes,omitempty"`
	// Items are the first few.
	Items []Item `json:"items"`
}

// Message is one request to a receiver. It stays the same through every try.
type Message struct {
	Version int      `json:"version"`
	ID      string   `json:"id"`
	Notices []Notice `json:"notices"`
}

const (
	// MostInMessage is how many notices keep a message within the 28 KB that Teams takes.
	MostInMessage = 3
	// mostItems bounds a notice, and longestDetail an item, in bytes.
	mostItems     = 20
	longestDetail = 1000
	// mostWaiting is how many notices may wait before they are folded whatever that does to their order.
	mostWaiting = 12
)

// Fold adds an item to the notices that wait. It joins the last one
// of its event, unless that could put it before other news of the same subject.
// Once too much waits, it joins that one anyway, and bad news then moves to the end.
func Fold(waiting []Notice, event Event, item Item) []Notice {
	item.Detail = cut(item.Detail, longestDetail)
	overtakes := false
	for i, notice := range slices.Backward(waiting) {
		if notice.Event != event {
			overtakes = overtakes || notice.mayName(item.Subject)
			continue
		}
		if overtakes && len(waiting) < mostWaiting {
			break
		}
		notice.add(item)
		if overtakes && notice.isBad() {
			return append(slices.Delete(waiting, i, i+1), notice)
		}
		waiting[i] = notice
		return waiting
	}
	notice := Notice{Event: event}
	notice.add(item)
	return append(waiting, notice)
}

// mayName is true of any subject once the notice counts more than it lists.
func (n *Notice) mayName(subject string) bool {
	return n.Count > len(n.Items) ||
		slices.ContainsFunc(n.Items, func(item Item) bool { return item.Subject == subject })
}

func (n *Notice) add(item Item) {
	n.Count++
	if len(n.Items) < mostItems {
		n.Items = append(n.Items, item)
	}
	if item.Code == "" {
		return
	}
	if n.Codes == nil {
		n.Codes = map[drift.Code]int{}
	}
	n.Codes[item.Code]++
}

// commonestCodes lists the causes, the most frequent first.
func (n *Notice) commonestCodes() []drift.Code {
	codes := slices.Sorted(maps.Keys(n.Codes))
	slices.SortStableFunc(codes, func(a, b drift.Code) int { return n.Codes[b] - n.Codes[a] })
	return codes
}
