package servicebus

import (
	"slices"

	"github.com/google/uuid"
)

// transferOverhead is more than a transfer frame needs besides its payload.
const transferOverhead = 128

// deliver sends what the peer has credit for.
func (s *session) deliver() error {
	s.flushBacklog()
	for _, l := range s.links {
		if !l.outgoing || l.refused {
			continue
		}
		for more := true; more && l.credit > 0 && len(s.backlog) == 0; {
			var err error
			if more, err = s.deliverOne(l); err != nil {
				return err
			}
		}
		if l.drain && len(s.backlog) == 0 {
			l.deliveries += l.credit
			l.credit = 0
			s.writeFlow(l)
			l.drain = false
		}
	}
	return nil
}

// deliverOne reports whether there was anything to send.
func (s *session) deliverOne(l *link) (bool, error) {
	if l.kind != nodeQueue {
		if len(l.replies) == 0 {
			return false, nil
		}
		s.send(l, LockToken(uuid.New()), l.replies[0], true)
		l.replies = l.replies[1:]
		return true, nil
	}
	d, ok := s.conn.queue.take(l.shelf)
	if !ok {
		return false, nil
	}
	wire := d.outbound(stateLocked)
	wire.Annotations[annotationLockedUntil] = d.LockedUntil
	data, err := marshalOutbound(wire)
	if err != nil {
		return false, err
	}
	if !l.presettled {
		s.unsettled[s.nextDelivery] = handout{l, d.LockToken}
	} else if s.conn.queue.Complete(d.LockToken) != nil {
		// The clock jumped past the lock, so the message is back in the queue.
		return true, nil
	}
	s.send(l, d.LockToken, data, l.presettled)
	return true, nil
}

// send cuts a delivery into frames.
func (s *session) send(l *link, token LockToken, data []byte, settled bool) {
	left := len(data)
	for chunk := range slices.Chunk(data, s.conn.frameSize-transferOverhead) {
		left -= len(chunk)
		body := composite(codeTransfer, l.handle, s.nextDelivery, deliveryTag(token), uint32(0), settled, left > 0)
		s.backlog = append(s.backlog, pendingFrame{l, frame{s.channel, body, chunk}})
	}
	s.nextDelivery++
	l.deliveries++
	l.credit--
	s.flushBacklog()
}

func (s *session) flushBacklog() {
	for len(s.backlog) > 0 && s.peerWindow > 0 {
		s.conn.writeFrame(s.backlog[0].frame)
		s.backlog = s.backlog[1:]
		s.peerWindow--
		s.nextOutgoing++
	}
}

// deliveryTag is the lock token in .NET's byte order for a GUID, from which
// clients work the token out again.
func deliveryTag(token LockToken) []byte {
	slices.Reverse(token[0:4])
	slices.Reverse(token[4:6])
	slices.Reverse(token[6:8])
	return token[:]
}

// disposition settles the deliveries on which the peer has decided.
func (s *session) disposition(fields list) {
	outcome := get[described](fields, 4)
	if fromReceiver := get[bool](fields, 0); !fromReceiver || outcome.code < codeAccepted {
		return
	}
	first := get[uint32](fields, 1)
	last, ok := field[uint32](fields, 2)
	if !ok {
		last = first
	}
	for _, id := range s.unsettledIn(first, last) {
		err := s.conn.queue.settle(s.unsettled[id].token, verdictOf(outcome))
		delete(s.unsettled, id)
		if settled := get[bool](fields, 3); !settled {
			s.write(codeDisposition, false, id, nil, true, outcomeOf(err))
		}
	}
}

// unsettledIn never walks the range itself, which may span four billion ids.
func (s *session) unsettledIn(first, last uint32) []uint32 {
	if _, ok := s.unsettled[first]; ok && first == last {
		return []uint32{first}
	}
	var ids []uint32
	for id := range s.unsettled {
		if id-first <= last-first {
			ids = append(ids, id)
		}
	}
	return ids
}

func verdictOf(outcome described) verdict {
	fields := outcome.fields()
	switch outcome.code {
	case codeAccepted:
		return verdict{action: actionComplete}
	case codeReleased:
		return verdict{action: actionRelease}
	case codeModified:
		if deferred := get[bool](fields, 1); !deferred {
			return verdict{action: actionAbandon, properties: get[pairs](fields, 2).properties()}
		}
	case codeRejected:
		v := verdict{
			action:     actionDeadLetter,
			properties: get[pairs](get[described](fields, 0).fields(), 2).properties(),
		}
		v.reason, _ = v.properties[propertyReason].(string)
		v.description, _ = v.properties[propertyDescription].(string)
		delete(v.properties, propertyReason)
		delete(v.properties, propertyDescription)
		return v
	}
	return verdict{action: actionUnsupported}
}
