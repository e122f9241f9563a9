package servicebus

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"time"

	"github.com/Azure/go-amqp"
)

// Names that Service Bus adds to AMQP, as azservicebus reads and writes them.
const (
	annotationScheduledAt = "x-opt-scheduled-enqueue-time"
	annotationSequence    = "x-opt-sequence-number"
	annotationEnqueuedAt  = "x-opt-enqueued-time"
	annotationLockedUntil = "x-opt-locked-until"
	annotationState       = "x-opt-message-state"
	propertyReason        = "DeadLetterReason"
	propertyDescription   = "DeadLetterErrorDescription"

	wireStateScheduled int32  = 2
	batchFormat        uint32 = 0x80013700
)

var errNoEntity = errors.New("could not be found")

// unmarshal decodes a peer's message. go-amqp trusts the sizes it reads, so our
// bounded decoder sees the bytes first, and a panic counts as malformed input.
func unmarshal(data []byte) (m *amqp.Message, err error) {
	check := decoder{data: data}
	for len(check.data) > 0 {
		check.value()
	}
	defer func() {
		if recover() != nil {
			m, err = nil, errMalformed
		}
	}()
	m = new(amqp.Message)
	if check.err != nil || m.UnmarshalBinary(data) != nil {
		return nil, errMalformed
	}
	return m, nil
}

// decodeTransfer returns the one message of a transfer, or those of a batch.
func decodeTransfer(format uint32, data []byte) ([]Message, error) {
	if format != batchFormat {
		return decodeMessages([][]byte{data})
	}
	envelope, err := unmarshal(data)
	if err != nil {
		return nil, err
	}
	return decodeMessages(envelope.Data)
}

func decodeMessages(encoded [][]byte) ([]Message, error) {
	messages := make([]Message, len(encoded))
	for i, data := range encoded {
		if len(data) > MaxMessageSize {
			return nil, ErrTooLarge
		}
		wire, err := unmarshal(data)
		if err != nil {
			return nil, err
		}
		// What cannot be encoded again could never be delivered.
		if _, err := wire.MarshalBinary(); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
		}
		messages[i] = fromAMQP(wire)
	}
	return messages, nil
}

func fromAMQP(wire *amqp.Message) Message {
	m := Message{Body: bytes.Join(wire.Data, nil), Properties: wire.ApplicationProperties, wire: wire}
	if text, ok := wire.Value.(string); ok {
		m.Body = []byte(text)
	}
	m.ScheduledAt, _ = wire.Annotations[annotationScheduledAt].(time.Time)
	if wire.Header != nil {
		m.TTL = wire.Header.TTL
	}
	if p := wire.Properties; p != nil {
		m.ID = idText(p.MessageID)
		m.CorrelationID = idText(p.CorrelationID)
		m.ContentType = textOf(p.ContentType)
		m.Subject = textOf(p.Subject)
	}
	return m
}

func idText(id any) string {
	if id == nil {
		return ""
	}
	return fmt.Sprint(id)
}

func textOf(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// toAMQP returns a message whose header, properties and annotations are the
// caller's to change.
func (m Message) toAMQP() *amqp.Message {
	wire := amqp.Message{Data: [][]byte{m.Body}}
	if m.wire != nil {
		wire = *m.wire
	}
	var p amqp.MessageProperties
	if wire.Properties != nil {
		p = *wire.Properties
	}
	p.MessageID = m.ID
	p.ContentType = optional(m.ContentType)
	p.Subject = optional(m.Subject)
	if m.CorrelationID != "" {
		p.CorrelationID = m.CorrelationID
	}
	annotations := amqp.Annotations{}
	maps.Copy(annotations, wire.Annotations)
	if !m.ScheduledAt.IsZero() {
		annotations[annotationScheduledAt] = m.ScheduledAt
	}
	wire.Header = &amqp.MessageHeader{Priority: 4, TTL: min(m.TTL, math.MaxUint32*time.Millisecond)}
	wire.Properties, wire.Annotations, wire.ApplicationProperties = &p, annotations, m.Properties
	return &wire
}

// outbound adds what the broker knows. The header counts earlier deliveries
// only, so one that is under way is left out.
func (s Stored) outbound(current state) *amqp.Message {
	wire := s.toAMQP()
	wire.Header.DeliveryCount = uint32(s.DeliveryCount)
	switch current {
	case stateLocked:
		wire.Header.DeliveryCount--
	case stateScheduled:
		wire.Annotations[annotationState] = wireStateScheduled
	}
	wire.Annotations[annotationSequence] = s.Sequence
	wire.Annotations[annotationEnqueuedAt] = s.EnqueuedAt
	if !s.ExpiresAt.IsZero() {
		wire.Properties.AbsoluteExpiryTime = &s.ExpiresAt
	}
	if s.DeadLetterReason != "" || s.DeadLetterDescription != "" {
		wire.ApplicationProperties = overlay(s.Properties, map[string]any{
			propertyReason: s.DeadLetterReason, propertyDescription: s.DeadLetterDescription,
		})
	}
	return wire
}

// marshalOutbound writes the header itself, since go-amqp leaves a delivery
// count of zero out. Service Bus sends it: the JavaScript client's live tests expect 0.
func marshalOutbound(wire *amqp.Message) ([]byte, error) {
	const codeHeader = 0x70
	header, rest := wire.Header, *wire
	rest.Header = nil
	var ttl any
	if header.TTL > 0 {
		ttl = uint32(header.TTL.Milliseconds())
	}
	sections, err := rest.MarshalBinary()
	return append(appendValue(nil, composite(codeHeader, nil, nil, ttl, nil, header.DeliveryCount)), sections...), err
}

// classify returns an error's AMQP condition and its status in a management reply.
func classify(err error) (symbol, int32) {
	switch {
	case errors.Is(err, ErrLockLost):
		return "com.microsoft:message-lock-lost", http.StatusGone
	case errors.Is(err, ErrBusy), errors.Is(err, ErrClosed):
		return "com.microsoft:server-busy", http.StatusServiceUnavailable
	case errors.Is(err, ErrDisabled):
		return "com.microsoft:entity-disabled", http.StatusForbidden
	case errors.Is(err, ErrTooLarge):
		return "amqp:link:message-size-exceeded", http.StatusForbidden
	case errors.Is(err, ErrNotFound), errors.Is(err, errNoEntity):
		return "amqp:not-found", http.StatusNotFound
	case errors.Is(err, errMalformed):
		return "amqp:decode-error", http.StatusBadRequest
	default:
		return "amqp:not-allowed", http.StatusBadRequest
	}
}

func wireError(err error) described {
	condition, _ := classify(err)
	return composite(codeError, condition, err.Error())
}

// outcomeOf is the delivery state that tells a peer how its request ended.
func outcomeOf(err error) described {
	if err != nil {
		return composite(codeRejected, wireError(err))
	}
	return composite(codeAccepted)
}
