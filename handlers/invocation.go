package handlers

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"holdfast/internal/message"
)

// invocation is the host's request. Both maps hold values in the host's own
// encoding, which may wrap them in strings.
type invocation struct {
	Data     map[string]json.RawMessage
	Metadata map[string]json.RawMessage
	id       string
}

// unwrap returns the object or array in a binding's value.
func unwrap(value []byte) ([]byte, error) {
	switch text, isText := message.Peel(value); {
	case bytes.HasPrefix(text, []byte("{")) || bytes.HasPrefix(text, []byte("[")):
		return text, nil
	case isText && (len(text) == 0 || string(text) == "null"):
		return nil, errors.New("it is empty")
	}
	return nil, errors.New("it is not a JSON object")
}

// lookUp finds a name in any letter case.
func lookUp(values map[string]json.RawMessage, name string) json.RawMessage {
	if value, ok := values[name]; ok {
		return value
	}
	for key, value := range values {
		if strings.EqualFold(key, name) {
			return value
		}
	}
	return nil
}

// metadata returns a simple value as text, or "".
func (c invocation) metadata(name string) string {
	return strings.Trim(string(lookUp(c.Metadata, name)), `"\`)
}

// enqueued returns when the queue took the message, or the zero time.
func (c invocation) enqueued() time.Time {
	if at, err := time.Parse(time.RFC3339, c.metadata("EnqueuedTime")); err == nil {
		return at
	}
	at, _ := time.Parse("2006-01-02T15:04:05", strings.TrimSuffix(c.metadata("EnqueuedTimeUtc"), "Z"))
	return at
}
