package servicebus

import (
	"fmt"
	"net/url"
	"strings"
)

const (
	senderCredit = 1000
	// maxRequestSize leaves a management request room around its messages.
	maxRequestSize = 4 * MaxMessageSize

	senderModeSettled = 1
	senderModeMixed   = 2
)

type nodeKind int

const (
	nodeQueue nodeKind = iota
	nodeManagement
	nodeTokens
)

// endpoint is what a link's address names.
type endpoint struct {
	kind  nodeKind
	shelf *shelf
}

type link struct {
	endpoint
	handle uint32
	// outgoing is true where the server sends and the peer receives.
	outgoing   bool
	presettled bool
	// refused marks a link that we have detached, until the peer agrees.
	refused    bool
	target     string
	deliveries uint32
	credit     uint32
	drain      bool
	partial    *arriving
	replies    [][]byte
}

func (l *link) maxSize() int {
	if l.kind == nodeQueue && !l.outgoing {
		return MaxMessageSize
	}
	return maxRequestSize
}

// resolve reads an address, which is a path or a URL in any letter case.
func (q *Queue) resolve(address string) (endpoint, error) {
	path := address
	if u, err := url.Parse(address); err == nil && u.Host != "" {
		path = u.Path
	}
	path = strings.ToLower(strings.Trim(path, "/"))
	if path == "$cbs" {
		return endpoint{kind: nodeTokens}, nil
	}
	found := endpoint{kind: nodeQueue, shelf: &q.main}
	if rest, ok := strings.CutSuffix(path, "/$management"); ok {
		path, found.kind = rest, nodeManagement
	}
	if rest, ok := strings.CutSuffix(path, "/$deadletterqueue"); ok {
		path, found.shelf = rest, &q.dead
	}
	if !strings.EqualFold(path, q.Name()) {
		// The JavaScript client knows a missing queue by this wording.
		return endpoint{}, fmt.Errorf("the messaging entity %.100q %w", address, errNoEntity)
	}
	return found, nil
}

func (s *session) attach(fields list) error {
	handle, ok := field[uint32](fields, 1)
	if !ok || handle > maxHandle || s.links[handle] != nil {
		return fmt.Errorf("%w: handle %d is not free", errMalformed, handle)
	}
	senderMode, ok := field[uint8](fields, 3)
	if !ok {
		senderMode = senderModeMixed
	}
	name := get[string](fields, 0)
	receiverMode := get[uint8](fields, 4)
	source := get[described](fields, 5).fields()
	target := get[described](fields, 6).fields()
	l := &link{
		handle: handle, outgoing: get[bool](fields, 2),
		presettled: senderMode == senderModeSettled, target: get[string](target, 0),
	}
	s.links[handle] = l

	if err := l.bind(s.conn.queue, source); err != nil {
		// AMQP refuses a link by attaching it to nothing, then detaching it.
		l.refused = true
		s.write(codeAttach, name, handle, !l.outgoing, senderMode, receiverMode, nil, nil, nil, nil, uint32(0))
		s.write(codeDetach, handle, true, wireError(err))
		return nil
	}
	s.write(codeAttach, name, handle, !l.outgoing, senderMode, receiverMode,
		composite(codeSource, get[string](source, 0)), composite(codeTarget, l.target),
		nil, nil, uint32(0), uint64(l.maxSize()))
	if !l.outgoing {
		l.deliveries = get[uint32](fields, 9)
		l.credit = senderCredit
		s.writeFlow(l)
	}
	return nil
}

// bind finds the link's endpoint and checks that it can be used that way.
func (l *link) bind(q *Queue, source list) (err error) {
	address := l.target
	if l.outgoing {
		address = get[string](source, 0)
	}
	if l.endpoint, err = q.resolve(address); err != nil {
		return err
	}
	if filters := get[pairs](source, 7); len(filters) > 0 {
		return fmt.Errorf("%w: the queue has no sessions or filters", ErrInvalid)
	}
	if !l.outgoing && l.kind == nodeQueue && l.shelf == &q.dead {
		return fmt.Errorf("%w: nothing can be sent to a dead-letter queue", ErrInvalid)
	}
	return nil
}
