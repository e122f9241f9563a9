package message

import (
	"bytes"
	"encoding/base64"
	"errors"

	"holdfast/internal/document/textfile"
	"holdfast/internal/jsonvalue"
)

// MaxLayers is how many layers Peel takes off: far more than the two that the Functions host adds.
const MaxLayers = 8

// Peel takes the layers of JSON string and of base64 off a body. How many there
// are depends on its sender, the host's version and the binding's data type.
// It returns false if the body is not text at all.
func Peel(body []byte) (text []byte, isText bool) {
	text, err := textfile.Decode(body)
	if err != nil {
		return nil, false
	}
	for range MaxLayers {
		inner, err := peelOnce(bytes.TrimSpace(text))
		if err != nil {
			break
		}
		text = inner
	}
	return bytes.TrimSpace(text), true
}

var errBare = errors.New("no layer is left")

func peelOnce(text []byte) (inner []byte, err error) {
	switch {
	case len(text) == 0 || text[0] == '{' || text[0] == '[':
		return nil, errBare
	case text[0] == '"':
		var quoted string
		err = jsonvalue.Unmarshal(text, &quoted)
		inner = []byte(quoted)
	default:
		inner, err = base64.StdEncoding.DecodeString(string(text))
	}
	if err != nil {
		return nil, err
	}
	return textfile.Decode(inner)
}
