// Package textfile reads text as editors and shells on any system save it.
package textfile

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Error says where and why data is not text. It never quotes the data.
type Error struct {
	Line  int
	Cause string
}

// Remedy is the cure for every Error.
const Remedy = "save the file as UTF-8"

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s; %s", e.Line, e.Cause, Remedy) }

const (
	mark    = "\ufeff"
	notText = "the text is neither UTF-8 nor UTF-16 with a byte-order mark"
)

// Decode returns data as UTF-8 with LF line ends and no byte-order mark. It
// takes UTF-8, and UTF-16 that starts with its mark. Any other encoding gives
// an *Error, since a guess could alter a script or a key.
func Decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, errorAfter(text, notText)
	}
	text = unixLines(text)
	// These are what UTF-32, and UTF-16 without its mark, come out as.
	if at := bytes.IndexByte(text, 0); at >= 0 {
		return nil, errorAfter(text[:at], "the file holds a NUL byte, so it is binary, or "+notText)
	}
	// The decoder writes U+FFFD for what it cannot read, so only valid UTF-8 may hold that character.
	if !utf8.Valid(data) {
		if at := bytes.IndexRune(text, utf8.RuneError); at >= 0 {
			return nil, errorAfter(text[:at], notText)
		}
	}
	// Joining files leaves their marks at the start of lines.
	return bytes.ReplaceAll(bytes.TrimLeft(text, mark), []byte("\n"+mark), []byte("\n")), nil
}

// unixLines also reads CR CR LF, which a second conversion to CRLF leaves, as one line end.
func unixLines(text []byte) []byte {
	if !bytes.ContainsRune(text, '\r') {
		return text
	}
	for _, end := range []string{"\r\r\n", "\r\n", "\r"} {
		text = bytes.ReplaceAll(text, []byte(end), []byte("\n"))
	}
	return text
}

func errorAfter(good []byte, cause string) error {
	return &Error{Line: 1 + bytes.Count(good, []byte("\n")), Cause: cause}
}
