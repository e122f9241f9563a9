package servicebus

import (
	"encoding/binary"
	"fmt"
	"io"
)

// Descriptors from parts 2, 3 and 5 of the AMQP 1.0 standard.
const (
	codeOpen        = 0x10
	codeBegin       = 0x11
	codeAttach      = 0x12
	codeFlow        = 0x13
	codeTransfer    = 0x14
	codeDisposition = 0x15
	codeDetach      = 0x16
	codeEnd         = 0x17
	codeClose       = 0x18
	codeError       = 0x1d
	codeAccepted    = 0x24
	codeRejected    = 0x25
	codeReleased    = 0x26
	codeModified    = 0x27
	codeSource      = 0x28
	codeTarget      = 0x29
	codeMechanisms  = 0x40
	codeSASLInit    = 0x41
	codeSASLOutcome = 0x44
)

const (
	headerAMQP = "AMQP\x00\x01\x00\x00"
	headerSASL = "AMQP\x03\x01\x00\x00"

	frameHeaderSize = 8
	minFrameSize    = 512
	maxFrameSize    = 64 << 10
)

// frame is one AMQP frame. A heartbeat has a zero body.
type frame struct {
	channel uint16
	body    described
	payload []byte
}

func composite(code uint64, fields ...any) described { return described{code, list(fields)} }

func readFrame(r io.Reader) (frame, error) {
	var header [frameHeaderSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return frame{}, err
	}
	size := binary.BigEndian.Uint32(header[:])
	offset := 4 * uint32(header[4])
	if size > maxFrameSize || offset < frameHeaderSize || offset > size {
		return frame{}, errMalformed
	}
	rest := make([]byte, size-frameHeaderSize)
	if _, err := io.ReadFull(r, rest); err != nil {
		return frame{}, err
	}
	if offset == size {
		return frame{}, nil
	}
	d := decoder{data: rest[offset-frameHeaderSize:]}
	body, _ := d.value().(described)
	if d.err != nil || body.code == 0 {
		return frame{}, errMalformed
	}
	return frame{channel: binary.BigEndian.Uint16(header[6:]), body: body, payload: d.data}, nil
}

func (f frame) encode() []byte {
	out := []byte{0, 0, 0, 0, 2, 0}
	if f.body.code >= codeMechanisms {
		out[5] = 1
	}
	out = binary.BigEndian.AppendUint16(out, f.channel)
	if f.body.code != 0 {
		out = append(appendValue(out, f.body), f.payload...)
	}
	binary.BigEndian.PutUint32(out, uint32(len(out)))
	return out
}

// appendValue encodes the types that the server puts into frames. Values from
// a peer are narrowed to these before they are echoed.
func appendValue(out []byte, value any) []byte {
	switch v := value.(type) {
	case nil:
		return append(out, 0x40)
	case bool:
		if v {
			return append(out, 0x41)
		}
		return append(out, 0x42)
	case uint8:
		return append(out, 0x50, v)
	case uint16:
		return binary.BigEndian.AppendUint16(append(out, 0x60), v)
	case uint32:
		return binary.BigEndian.AppendUint32(append(out, 0x70), v)
	case uint64:
		return binary.BigEndian.AppendUint64(append(out, 0x80), v)
	case []byte:
		return appendSized(append(out, 0xb0), v)
	case string:
		return appendSized(append(out, 0xb1), []byte(v))
	case symbol:
		return appendSized(append(out, 0xb3), []byte(v))
	case symbols:
		items := append(binary.BigEndian.AppendUint32(nil, uint32(len(v))), 0xb3)
		for _, item := range v {
			items = appendSized(items, []byte(item))
		}
		return appendSized(append(out, 0xf0), items)
	case list:
		items := binary.BigEndian.AppendUint32(nil, uint32(len(v)))
		for _, item := range v {
			items = appendValue(items, item)
		}
		return appendSized(append(out, 0xd0), items)
	case described:
		return appendValue(append(out, 0x00, 0x53, byte(v.code)), v.value)
	default:
		panic(fmt.Sprintf("servicebus: no AMQP encoding for %T", value))
	}
}

func appendSized(out, data []byte) []byte {
	return append(binary.BigEndian.AppendUint32(out, uint32(len(data))), data...)
}
