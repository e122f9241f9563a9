// Package topic is the local Azure's Event Grid topic. It takes batches of
// CloudEvents as azeventgrid sends them, and keeps them for inspection.
package topic

import (
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"slices"
	"sync"
	"time"

	"holdfast/internal/emulator/identity"
)

const (
	// Path ends a topic's endpoint.
	Path = "/api/events"

	audience = "https://eventgrid.azure.net"
	maxBatch = 1 << 20
)

// Event is one CloudEvent.
type Event struct {
	SpecVersion, ID, Source, Type, Subject, DataContentType string
	Time                                                    time.Time
	Data                                                    json.RawMessage
}

// Outage is a way for the topic not to work.
type Outage int

// The outages.
const (
	NoOutage Outage = iota
	// Down answers 503.
	Down
	// Forbidden answers 403.
	Forbidden
	// Hanging never answers.
	Hanging
)

// Topic is an http.Handler; serve it over TLS. The zero value is a working topic.
type Topic struct {
	mu       sync.Mutex
	outage   Outage
	requests int
	events   []Event
}

// SetOutage starts or ends an outage.
func (t *Topic) SetOutage(outage Outage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.outage = outage
}

// Events returns those accepted, oldest first.
func (t *Topic) Events() []Event {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.events)
}

// Requests counts the requests, whatever their answer.
func (t *Topic) Requests() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.requests
}

// ServeHTTP accepts all of a batch, or none of it.
func (t *Topic) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	t.mu.Lock()
	t.requests++
	outage := t.outage
	t.mu.Unlock()

	batch, status := read(r)
	switch {
	case outage == Hanging:
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	case outage == Down:
		status = http.StatusServiceUnavailable
	case outage == Forbidden:
		status = http.StatusForbidden
	case status == http.StatusOK:
		t.mu.Lock()
		t.events = append(t.events, batch...)
		t.mu.Unlock()
	}
	w.WriteHeader(status)
}

func read(r *http.Request) (batch []Event, status int) {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBatch+1))
	_, errToken := identity.Verify(r, audience)
	media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	incomplete := func(e Event) bool { return e.SpecVersion != "1.0" || e.ID == "" || e.Source == "" || e.Type == "" }
	switch {
	case r.Method != http.MethodPost || r.URL.Path != Path:
		return nil, http.StatusNotFound
	case errToken != nil:
		return nil, http.StatusUnauthorized
	case len(body) > maxBatch:
		return nil, http.StatusRequestEntityTooLarge
	case err != nil || media != "application/cloudevents-batch+json" || json.Unmarshal(body, &batch) != nil ||
		slices.ContainsFunc(batch, incomplete):
		return nil, http.StatusBadRequest
	}
	return batch, http.StatusOK
}
