package funchost

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"holdfast/internal/emulator/servicebus"
)

const (
	hostVersion = "4.0.0.0"

	zonelessLayout = "2006-01-02T15:04:05.9999999"
	offsetLayout   = "2006-01-02T15:04:05.9999999-07:00"
	utcLayout      = "2006-01-02T15:04:05.9999999Z"
	// invariantLayout is how .NET prints a date for no culture in particular.
	invariantLayout = "01/02/2006 15:04:05"
)

// never is the expiry of a message that has none: .NET's last date.
var never = time.Date(9999, time.December, 31, 23, 59, 59, 999_999_900, time.UTC)

// object is a JSON object of the host's protocol.
type object = map[string]any

// Call is one invocation, encoded as the Functions host sends it.
type Call struct {
	Function string
	// ID is the invocation id.
	ID   string
	Body []byte
}

// Request returns the call as a request to the handler at baseURL, such as
// "http://127.0.0.1:8080".
func (c Call) Request(ctx context.Context, baseURL string) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, baseURL+"/"+c.Function, bytes.NewReader(c.Body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json; charset=utf-8")
	req.Header.Set("User-Agent", "Azure-Functions-Host/"+hostVersion)
	req.Header.Set("X-Azure-Functions-HostVersion", hostVersion)
	req.Header.Set("X-Azure-Functions-InvocationId", c.ID)
	return req, nil
}

// EncodeMessage encodes the invocation of a Service Bus trigger, whose binding
// has the given name, for one delivery.
func EncodeMessage(function, binding string, d servicebus.Delivery, now time.Time) (Call, error) {
	metadata := messageMetadata(d)
	copyFields(metadata, d.Body)
	return newCall(function, object{binding: quoted(string(d.Body))}, metadata, now)
}

func newCall(function string, data, metadata object, now time.Time) (Call, error) {
	if _, taken := metadata["sys"]; !taken {
		metadata["sys"] = object{
			"MethodName": function,
			"UtcNow":     now.UTC().Format(utcLayout),
			"RandGuid":   uuid.NewString(),
		}
	}
	body, err := marshal(object{"Data": data, "Metadata": metadata})
	if err != nil {
		return Call{}, fmt.Errorf("encode the invocation: %w", err)
	}
	return Call{Function: function, ID: uuid.NewString(), Body: body}, nil
}

func messageMetadata(d servicebus.Delivery) object {
	expires := d.ExpiresAt
	if expires.IsZero() {
		expires = never
	}
	properties := d.Properties
	if properties == nil {
		properties = object{}
	}
	metadata := object{
		"MessageReceiver": object{}, "MessageSession": object{}, "MessageActions": object{},
		"SessionActions": object{}, "ReceiveActions": object{},
		"Client": object{
			"FullyQualifiedNamespace": "localhost",
			"IsClosed":                false,
			"TransportType":           0,
			"Identifier":              "localhost",
		},

		"MessageId":             quoted(d.ID),
		"LockToken":             quoted(d.LockToken.String()),
		"DeliveryCount":         strconv.Itoa(d.DeliveryCount),
		"SequenceNumber":        strconv.FormatInt(d.Sequence, 10),
		"EnqueuedTimeUtc":       d.EnqueuedAt.UTC().Format(zonelessLayout),
		"EnqueuedTime":          d.EnqueuedAt.UTC().Format(offsetLayout),
		"ExpiresAtUtc":          expires.UTC().Format(zonelessLayout),
		"ExpiresAt":             expires.UTC().Format(offsetLayout),
		"ApplicationProperties": properties,
		"UserProperties":        properties,
	}
	for name, value := range map[string]string{
		"ContentType": d.ContentType, "CorrelationId": d.CorrelationID, "Subject": d.Subject, "Label": d.Subject,
	} {
		if value != "" {
			metadata[name] = quoted(value)
		}
	}
	return metadata
}

// copyFields puts a JSON body's top-level fields into the metadata, as the
// host's ApplyBindingData does. Its keys ignore case, so a field named
// messageId overwrites MessageId.
func copyFields(metadata object, body []byte) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(body, &fields) != nil {
		return
	}
	known := make(map[string]string, len(metadata))
	for name := range metadata {
		known[strings.ToLower(name)] = name
	}
	for name, raw := range fields {
		if existing, ok := known[strings.ToLower(name)]; ok {
			name = existing
		}
		switch raw[0] {
		case '[', 'n':
		case '{':
			metadata[name] = raw
		default:
			metadata[name] = quoted(dotNetText(raw))
		}
	}
}

// dotNetText is a JSON scalar after the host's cast to a string.
func dotNetText(raw json.RawMessage) string {
	var text string
	switch {
	case raw[0] == 't':
		return "True"
	case raw[0] == 'f':
		return "False"
	case json.Unmarshal(raw, &text) != nil:
		return string(raw)
	}
	if date, err := time.Parse(time.RFC3339Nano, text); err == nil {
		return date.UTC().Format(invariantLayout)
	}
	return text
}

// quoted is the host's extra string layer: it serialises a string to JSON, and
// then sends the result as a string.
func quoted(text string) string {
	encoded, _ := marshal(text) // A string always encodes.
	return string(encoded)
}

// marshal leaves <, > and & alone, as the host does.
func marshal(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}
