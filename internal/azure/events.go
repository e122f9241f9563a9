package azure

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/messaging"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime/datetime"

	"holdfast/internal/jsonvalue"
)

// Event is what Holdfast reads of an Event Grid event. Of the caller it keeps
// ids only, a managed identity's among them: the other claims hold people's names and addresses.
type Event struct {
	Type        string
	Resource    string
	Operation   string
	Time        time.Time
	Correlation string
	AppID       string
	ObjectID    string
	// Identity is the resource id of a caller that is a managed identity, or of the resource whose own that is.
	Identity string
	// VaultObject is the URL of what a Key Vault's event is about, with its version.
	VaultObject string
}

// eventData is laxer than the SDK's types for it, which refuse a whole event
// over one claim or piece of evidence of an unexpected type.
type eventData struct {
	ID            string
	ResourceURI   string
	OperationName string
	CorrelationID string
	Claims        struct {
		AppID    string `json:"appid"`
		ObjectID string `json:"http://schemas.microsoft.com/identity/claims/objectidentifier"`
		Identity string `json:"xms_mirid"`
	}
}

// ParseEvent reads one event, in the Event Grid or the CloudEvents schema.
func ParseEvent(body []byte) (Event, error) {
	var outline struct {
		SpecVersion string
		Data        json.RawMessage
	}
	if err := jsonvalue.Unmarshal(body, &outline); err != nil {
		return Event{}, fmt.Errorf("not an event: %w", err)
	}
	parse := gridEvent
	if outline.SpecVersion != "" {
		parse = cloudEvent
	}
	event, err := parse(body)
	if err != nil {
		return Event{}, err
	}
	var text string
	if bytes.HasPrefix(outline.Data, []byte(`"`)) && jsonvalue.Unmarshal(outline.Data, &text) == nil {
		outline.Data = []byte(text)
	}
	var data eventData
	_ = jsonvalue.Unmarshal(outline.Data, &data) // keeps what fits; the subject alone still names the target
	event.Resource = cmp.Or(data.ResourceURI, event.Resource)
	event.VaultObject = data.ID
	event.Time = event.Time.UTC()
	if event.Time.Year() < 0 || event.Time.Year() > 9999 {
		return Event{}, errors.New("the event's time is out of range")
	}
	event.Operation = data.OperationName
	event.Correlation = data.CorrelationID
	event.AppID = strings.ToLower(data.Claims.AppID)
	event.ObjectID = strings.ToLower(data.Claims.ObjectID)
	event.Identity = data.Claims.Identity
	return event, nil
}

func gridEvent(body []byte) (Event, error) {
	var event struct {
		EventType *string
		Subject   string
		EventTime *datetime.RFC3339 // Azure may leave the zone out
	}
	if err := jsonvalue.Unmarshal(body, &event); err != nil {
		return Event{}, fmt.Errorf("not an Event Grid event: %w", err)
	}
	if event.EventType == nil {
		return Event{}, errors.New(
			`neither an event nor a Holdfast message: it has no "eventType", no "specversion" and no "type" that starts with "holdfast."`)
	}
	return Event{Type: *event.EventType, Resource: event.Subject, Time: time.Time(orZero(event.EventTime))}, nil
}

func cloudEvent(body []byte) (Event, error) {
	var event messaging.CloudEvent
	if err := jsonvalue.Unmarshal(body, &event); err != nil {
		return Event{}, fmt.Errorf("not a CloudEvent: %w", err)
	}
	return Event{Type: event.Type, Resource: orZero(event.Subject), Time: orZero(event.Time)}, nil
}

func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}
