package azure

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
)

// ErrNoQueue reports that a message had to be sent and no queue is configured.
var ErrNoQueue = errors.New("no queue is configured: set HOLDFAST_SERVICEBUS")

const sendTimeout = 15 * time.Second

// Envelope is a message on its way to the queue.
type Envelope struct {
	ID   string // Service Bus drops a second message with the same id
	Body []byte
	Due  time.Time // zero for now
}

// Queue sends to the Service Bus queue, which it dials on first use.
type Queue struct {
	session *Session
	mu      sync.Mutex
	client  *azservicebus.Client
	sender  *azservicebus.Sender
}

// Queue returns a sender.
func (s *Session) Queue() *Queue { return &Queue{session: s} }

// Send queues the messages, in as few transfers as their size allows.
func (q *Queue) Send(ctx context.Context, envelopes ...Envelope) error {
	if len(envelopes) == 0 {
		return nil
	}
	sender, err := q.dial()
	for err == nil && len(envelopes) > 0 {
		envelopes, err = sendBatch(ctx, sender, envelopes)
	}
	if err != nil && !errors.Is(err, ErrNoQueue) {
		return fmt.Errorf("cannot send to the queue %s: %s", q.session.settings.Queue, OneLine(err.Error()))
	}
	return err
}

func sendBatch(ctx context.Context, sender *azservicebus.Sender, envelopes []Envelope) (rest []Envelope, err error) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	if len(envelopes) == 1 {
		return nil, sender.SendMessage(ctx, envelopes[0].message(), nil)
	}
	batch, err := sender.NewMessageBatch(ctx, nil)
	if err != nil {
		return nil, err
	}
	for rest = envelopes; len(rest) > 0 && batch.NumMessages() < 100; rest = rest[1:] {
		if err := batch.AddMessage(rest[0].message(), nil); err != nil {
			if batch.NumMessages() == 0 {
				return nil, err
			}
			break
		}
	}
	return rest, sender.SendMessageBatch(ctx, batch, nil)
}

func (e Envelope) message() *azservicebus.Message {
	message := &azservicebus.Message{MessageID: &e.ID, Body: e.Body, ContentType: new("application/json")}
	if !e.Due.IsZero() {
		message.ScheduledEnqueueTime = &e.Due
	}
	return message
}

// Probe proves that messages may be sent, and sends none: Service Bus
// authorises a link when it is opened, and making a batch opens one.
func (q *Queue) Probe(ctx context.Context) error {
	sender, err := q.dial()
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, sendTimeout)
		defer cancel()
		_, err = sender.NewMessageBatch(ctx, nil)
	}
	return q.explain("send to the queue", err)
}

func (q *Queue) dial() (*azservicebus.Sender, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.sender != nil {
		return q.sender, nil
	}
	// The SDK returns a half-made client with its error, and closing that one panics.
	client, err := q.newClient()
	if err != nil {
		return nil, err
	}
	q.client = client
	q.sender, err = client.NewSender(q.session.settings.Queue, nil)
	return q.sender, err
}

func (q *Queue) newClient() (*azservicebus.Client, error) {
	options := &azservicebus.ClientOptions{
		ApplicationID: "holdfast",
		// One quick retry restores a link that the service closed while it was idle.
		RetryOptions: azservicebus.RetryOptions{
			MaxRetries:    1,
			RetryDelay:    100 * time.Millisecond,
			MaxRetryDelay: 200 * time.Millisecond,
		},
	}
	bus := strings.TrimSpace(q.session.settings.ServiceBus.Reveal())
	if bus == "" {
		return nil, ErrNoQueue
	}
	if q.HasKey() {
		client, err := azservicebus.NewClientFromConnectionString(bus, options)
		if err != nil {
			// The SDK's error may quote the string, key and all.
			return nil, errors.New("HOLDFAST_SERVICEBUS is neither a namespace nor a whole connection string")
		}
		return client, nil
	}
	host := strings.Trim(strings.TrimPrefix(strings.TrimPrefix(bus, "sb://"), "https://"), "/")
	if !strings.ContainsAny(host, ".:") {
		host += q.session.cloud.busSuffix
	}
	return azservicebus.NewClient(strings.TrimSuffix(host, ":443"), q.session.credential, options)
}

// Close ends the connection, if there is one.
func (q *Queue) Close(ctx context.Context) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.client == nil {
		return nil
	}
	return q.client.Close(ctx)
}

func (q *Queue) explain(action string, err error) error {
	if err == nil || errors.Is(err, ErrNoQueue) || errors.Is(err, context.Canceled) {
		return err
	}
	e := &Error{
		Kind:    Unavailable,
		Message: fmt.Sprintf("cannot %s %s: %s", action, q.session.settings.Queue, OneLine(err.Error())),
	}
	if known, ok := errors.AsType[*azservicebus.Error](err); ok {
		e.Kind = map[azservicebus.Code]Kind{
			azservicebus.CodeUnauthorizedAccess: Denied,
			azservicebus.CodeNotFound:           Gone,
		}[known.Code]
	}
	return e
}

// HasKey reports whether the queue is reached by a connection string, and so without the credential.
func (q *Queue) HasKey() bool {
	return strings.ContainsAny(q.session.settings.ServiceBus.Reveal(), "=;")
}

// Is reports whether a resource id is this queue's. An address that carries no
// namespace's name, such as one on loopback, leaves only the queue's to compare.
func (q *Queue) Is(id string) bool {
	_, rest, _ := strings.Cut(strings.ToLower(id), "/providers/microsoft.servicebus/namespaces/")
	namespace, name, found := strings.Cut(rest, "/queues/")
	host := q.host()
	ours, _, _ := strings.Cut(host, ".")
	return found && strings.EqualFold(name, q.session.settings.Queue) &&
		(namespace == ours || host == "localhost" || net.ParseIP(host) != nil)
}

func (q *Queue) host() string {
	address := strings.ToLower(strings.TrimSpace(q.session.settings.ServiceBus.Reveal()))
	for part := range strings.SplitSeq(address, ";") {
		if endpoint, ok := strings.CutPrefix(strings.TrimSpace(part), "endpoint="); ok {
			address = endpoint
		}
	}
	if !strings.Contains(address, "://") {
		address = "sb://" + address
	}
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Hostname()
}
