// Package deadletter explains the messages that handlers gave up on, and makes
// them fit to be sent again.
package deadletter

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/message"
)

// Summary describes a dead letter.
type Summary struct {
	Sequence    int64     `json:"sequence"`
	MessageID   string    `json:"messageId"`
	Enqueued    time.Time `json:"enqueued"`
	Reason      string    `json:"reason"`
	Description string    `json:"description"`
	// Readable is false of a message that handlers will refuse again.
	Readable bool `json:"readable"`
	// About says what the message asks for, or else why it cannot be read.
	About string `json:"about"`
}

// Summarize reads a letter as a handler would.
func Summarize(letter azure.Letter) Summary {
	s := Summary{
		Sequence: letter.Sequence, MessageID: azure.OneLine(letter.ID), Enqueued: letter.Enqueued,
		Reason: azure.OneLine(letter.Reason), Description: azure.OneLine(letter.Description),
	}
	text, isText := message.Peel(letter.Body)
	messages, err := message.Parse(text)
	switch {
	case !isText:
		s.About = "cannot be read: it is not text"
	case len(text) == 0:
		s.About = "cannot be read: it is empty"
	case err != nil:
		s.About = "cannot be read: " + err.Error()
	case len(messages) == 0:
		s.Readable = true
		s.About = "an event that concerns nothing that Holdfast manages"
	default:
		s.Readable = true
		s.About = about(messages[0]) + more(len(messages)-1)
	}
	s.About = azure.OneLine(s.About)
	return s
}

func about(m message.Message) string {
	switch {
	case m.Type == message.Sweep:
		return "a sweep"
	case m.Type == message.FollowUp:
		return "a follow-up on " + m.Target.String()
	case m.Event != nil:
		return "an event on " + cmp.Or(m.Event.Resource, m.Target.String())
	case m.Type == message.Check:
		return "a check of " + m.Target.String()
	case m.All:
		return "a re-sync of the whole fleet"
	case len(m.Targets) == 0:
		return "a " + string(m.Type) + " message"
	case m.Force:
		return "a forced re-sync of " + m.Targets[0] + more(len(m.Targets)-1)
	}
	return "a re-sync of " + m.Targets[0] + more(len(m.Targets)-1)
}

func more(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(", and %d more", n)
}

// Replay returns the message that takes a letter's place. Its id is not the
// original's, which duplicate detection may still remember, and is the same
// each time, so that the queue drops the second of two replays.
func Replay(letter azure.Letter) azure.Envelope {
	id := fmt.Sprintf("replay-%d-%s",
		letter.Sequence, jsonvalue.Digest([]string{letter.ID, letter.Enqueued.Format(time.RFC3339Nano)}))
	body := letter.Body
	if text, isText := message.Peel(body); isText {
		if limited, forced := limitForce(text, letter.Enqueued); forced {
			body = limited
		}
	}
	return azure.Envelope{ID: id, Body: body}
}

// limitForce writes the end of a forced message's hour into it, since a
// handler would count one from the replay. It keeps fields that it does not
// know: the handlers may be of a later release.
func limitForce(text []byte, queued time.Time) (limited []byte, forced bool) {
	var items []json.RawMessage
	if json.Unmarshal(text, &items) == nil {
		for i, item := range items {
			var one bool
			items[i], one = limitOne(item, queued)
			forced = forced || one
		}
		return jsonvalue.Encode(items), forced
	}
	return limitOne(text, queued)
}

func limitOne(text []byte, queued time.Time) (limited []byte, forced bool) {
	var m struct {
		Force   bool
		Expires time.Time
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(text, &m) != nil || !m.Force || json.Unmarshal(text, &fields) != nil {
		return text, false
	}
	if expires := message.ForceExpiry(m.Expires, queued); !expires.Equal(m.Expires) {
		maps.DeleteFunc(fields, func(key string, _ json.RawMessage) bool { return strings.EqualFold(key, "expires") })
		fields["expires"] = jsonvalue.Encode(expires)
	}
	return jsonvalue.Encode(fields), true
}
