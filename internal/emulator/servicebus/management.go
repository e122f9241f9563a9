package servicebus

import (
	"fmt"
	"net/http"
	"time"

	"github.com/Azure/go-amqp"
)

// maxPeek bounds a peek's page. Clients ask again from where it ended.
const maxPeek = 250

// document is the body of a management request or reply.
type document = map[string]any

// answer runs a request to the token or management node.
func (q *Queue) answer(at endpoint, request *amqp.Message) *amqp.Message {
	result, err := q.operate(at, request)

	reply := &amqp.Message{
		Properties: &amqp.MessageProperties{CorrelationID: request.Properties.MessageID},
		Value:      amqp.Null{},
	}
	status, description := int32(http.StatusOK), "OK"
	properties := document{}
	switch {
	case err != nil:
		var condition symbol
		condition, status = classify(err)
		description, properties["errorCondition"] = err.Error(), string(condition)
	case result == nil:
		status, description = http.StatusNoContent, "No Content"
	default:
		reply.Value = result
	}
	if at.kind == nodeTokens {
		properties["status-code"], properties["status-description"] = status, description
	} else {
		properties["statusCode"], properties["statusDescription"] = status, description
	}
	reply.ApplicationProperties = properties
	return reply
}

// operate returns a nil document where there is no content.
func (q *Queue) operate(at endpoint, request *amqp.Message) (document, error) {
	operation, _ := request.ApplicationProperties["operation"].(string)
	body, _ := request.Value.(document)
	switch {
	case at.kind == nodeTokens && operation == "put-token":
		// azservicebus's live tests expect CodeNotFound for an unknown queue, and
		// only a 404 at this step gives that.
		audience, _ := request.ApplicationProperties["name"].(string)
		_, err := q.resolve(audience)
		return document{}, err
	case at.kind == nodeTokens:
	case operation == "com.microsoft:schedule-message" && at.shelf == &q.main:
		return q.scheduleMessages(body)
	case operation == "com.microsoft:cancel-scheduled-message":
		return document{}, q.cancelMessages(body)
	case operation == "com.microsoft:renew-lock":
		return q.renewLocks(body)
	case operation == "com.microsoft:peek-message":
		return q.peekMessages(at.shelf, body)
	case operation == "com.microsoft:update-disposition":
		return document{}, q.updateDisposition(body)
	}
	return nil, fmt.Errorf("%w: the emulator has no operation %.100q here", ErrInvalid, operation)
}

func argument[T any](body document, name string) (T, error) {
	value, ok := body[name].(T)
	if !ok {
		return value, fmt.Errorf("%w: %q is missing or has the wrong type", ErrInvalid, name)
	}
	return value, nil
}

func (q *Queue) scheduleMessages(body document) (document, error) {
	items, err := argument[[]any](body, "messages")
	if err != nil {
		return nil, err
	}
	encoded := make([][]byte, len(items))
	for i, item := range items {
		fields, _ := item.(document)
		if encoded[i], err = argument[[]byte](fields, "message"); err != nil {
			return nil, err
		}
	}
	messages, err := decodeMessages(encoded)
	if err != nil {
		return nil, err
	}
	sequences, err := q.send(messages)
	return document{"sequence-numbers": sequences}, err
}

func (q *Queue) cancelMessages(body document) error {
	sequences, err := argument[[]int64](body, "sequence-numbers")
	for i := 0; err == nil && i < len(sequences); i++ {
		err = q.cancel(sequences[i])
	}
	return err
}

func (q *Queue) renewLocks(body document) (document, error) {
	tokens, err := argument[[]amqp.UUID](body, "lock-tokens")
	expirations := make([]time.Time, len(tokens))
	for i := 0; err == nil && i < len(tokens); i++ {
		expirations[i], err = q.RenewLock(LockToken(tokens[i]))
	}
	return document{"expirations": expirations}, err
}

func (q *Queue) peekMessages(s *shelf, body document) (document, error) {
	from, err := argument[int64](body, "from-sequence-number")
	if err != nil {
		return nil, err
	}
	count, err := argument[int32](body, "message-count")
	if err != nil {
		return nil, err
	}
	var page []any
	size := 0
	for _, e := range q.peek(s, from, min(int(count), maxPeek)) {
		encoded, err := marshalOutbound(e.outbound(e.state))
		if err != nil {
			return nil, err
		}
		size += len(encoded)
		if size > MaxMessageSize && len(page) > 0 {
			break
		}
		page = append(page, document{"message": encoded})
	}
	if len(page) == 0 {
		return nil, nil
	}
	return document{"messages": page}, nil
}

// updateDisposition settles for a client that no longer has the link on which
// the message came.
func (q *Queue) updateDisposition(body document) error {
	status, _ := body["disposition-status"].(string)
	actions := map[string]action{"completed": actionComplete, "abandoned": actionAbandon, "suspended": actionDeadLetter}
	v := verdict{action: actions[status]}
	v.reason, _ = body["deadletter-reason"].(string)
	v.description, _ = body["deadletter-description"].(string)
	v.properties, _ = body["properties-to-modify"].(document)

	tokens, err := argument[[]amqp.UUID](body, "lock-tokens")
	for i := 0; err == nil && i < len(tokens); i++ {
		err = q.settle(LockToken(tokens[i]), v)
	}
	return err
}
