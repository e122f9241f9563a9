package message

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"holdfast/internal/azure"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
)

// Parse reads a queue message: one of Holdfast's own, an event, or an array of
// events. Events that can concern no target give nothing. Peel makes a body text.
func Parse(body []byte) ([]Message, error) {
	body, err := trim(body)
	if err != nil {
		return nil, err
	}
	items := []json.RawMessage{body}
	if bytes.HasPrefix(body, []byte("[")) {
		items = nil // or decoding would write over body
		if err := jsonvalue.Unmarshal(body, &items); err != nil {
			return nil, fmt.Errorf("not valid JSON: %w", err)
		}
	}
	if len(items) > MaxTargets {
		return nil, fmt.Errorf("the message holds %d events, and the limit is %d", len(items), MaxTargets)
	}
	var messages []Message
	for _, item := range items {
		message, ours, err := parseOne(item)
		if err != nil {
			return nil, err
		}
		if ours {
			messages = append(messages, message)
		}
	}
	return messages, nil
}

// trim checks a body's size, and drops the space around it.
func trim(body []byte) ([]byte, error) {
	if len(body) > MaxSize {
		return nil, fmt.Errorf("the message has %d bytes, and the limit is %d", len(body), MaxSize)
	}
	return bytes.TrimSpace(body), nil
}

func parseOne(body []byte) (message Message, ours bool, err error) {
	var outline struct{ Type, SpecVersion string }
	if err := jsonvalue.Unmarshal(body, &outline); err != nil {
		return Message{}, false, fmt.Errorf("not a JSON object that Holdfast knows: %w", err)
	}
	kind := Type(strings.ToLower(strings.TrimSpace(outline.Type)))
	if outline.SpecVersion != "" || !strings.HasPrefix(string(kind), "holdfast.") {
		event, err := azure.ParseEvent(body)
		if err != nil {
			return Message{}, false, err
		}
		message, ours = fromEvent(event)
		return message, ours, nil
	}
	message, err = decode(body, kind)
	if err != nil {
		return message, true, err
	}
	return message, true, message.Validate()
}

// ParseResync reads a request for a re-sync, whose type goes without saying.
// Its targets may be short names, and are the caller's to resolve.
func ParseResync(body []byte) (Message, error) {
	body, err := trim(body)
	if err != nil {
		return Message{}, err
	}
	m, err := decode(body, Resync)
	if err != nil {
		return m, err
	}
	return m, m.ValidateRequest()
}

func decode(body []byte, kind Type) (Message, error) {
	var m Message
	decoder := json.NewDecoder(bytes.NewReader(body))
	if kind == Resync {
		// People type these, and a misspelt field must not pass for a request that was met.
		decoder.DisallowUnknownFields()
	}
	if err := decoder.Decode(&m); err != nil {
		return Message{}, fmt.Errorf("a %.40s message cannot be read: %w", kind, err)
	}
	if m.Type != "" && !strings.EqualFold(strings.TrimSpace(string(m.Type)), string(kind)) ||
		decoder.InputOffset() < int64(len(body)) {
		return Message{}, fmt.Errorf("expected one %s message", kind)
	}
	// A message may be queued again, and Go reads some times that it will not write.
	if _, err := json.Marshal(m); err != nil || m.Attempt < 0 {
		return Message{}, fmt.Errorf("a %.40s message holds a time or an attempt that is out of range", kind)
	}
	m.Type = kind
	return m, nil
}

// Validate reports what is wrong with a message, if anything.
func (m Message) Validate() error {
	switch m.Type {
	case Resync:
		if err := m.ValidateRequest(); err != nil {
			return err
		}
		_, err := fleet.ParseTargets(m.Targets)
		return err
	case Check, FollowUp:
		if !m.Target.IsResource() && !m.Target.IsDeclaration() &&
			(m.Type != Check || m.Event == nil || m.Event.Resource == "") {
			return fmt.Errorf(`a %s message needs a scale set's or a machine's id in "target"`, m.Type)
		}
		return nil
	case Sweep, Notify:
		return nil
	}
	return fmt.Errorf("the message type %.60q is unknown to this version; a re-sync is %q", m.Type, Resync)
}

// ValidateRequest reports what is wrong with a re-sync, its targets' names aside.
func (m Message) ValidateRequest() error {
	switch {
	case m.All == (len(m.Targets) > 0) || m.Target != fleet.ID{}:
		return errors.New(`a re-sync needs either "targets", a list, or "all": true`)
	case m.Subscriptions != nil || m.Revisions != nil || m.Versions != nil || m.Event != nil || m.Token != "" ||
		m.Sequence != 0 || !m.Due.IsZero(),
		m.Receiver != "":
		return errors.New(
			`a re-sync takes "targets" or "all", and "adopt" and "force"; name a subscription in "targets"`)
	case m.All && m.Force:
		return errors.New("force is for named targets, not for all")
	case len(m.Targets) > MaxTargets:
		return fmt.Errorf("a re-sync names %d targets, and the limit is %d", len(m.Targets), MaxTargets)
	}
	return nil
}
