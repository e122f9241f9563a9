// Package jsonvalue compares and digests opaque JSON by what it means: key
// order, spacing and the spelling of a number make no difference, and no
// number passes through a float.
package jsonvalue

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	jsonv1 "github.com/go-json-experiment/json/v1"
)

// Difference is one place where two values differ. A nil side is missing there.
type Difference struct {
	Path       string
	Key        string // the innermost object key on the path
	Have, Want json.RawMessage
}

// Object returns the settings that raw stands for. Azure hands back whatever
// was sent, which may be nothing, null, or a string with the object inside.
func Object(raw json.RawMessage) json.RawMessage {
	raw = bytes.TrimSpace(raw)
	var text string
	if len(raw) > 0 && raw[0] == '"' && json.Unmarshal(raw, &text) == nil {
		text = strings.TrimSpace(text)
		if text == "" || json.Valid([]byte(text)) {
			raw = []byte(text)
		}
	}
	if len(raw) == 0 || string(raw) == "null" {
		return json.RawMessage("{}")
	}
	return raw
}

// Diff lists where two settings objects differ, with paths that start at root.
func Diff(root string, have, want json.RawMessage) []Difference {
	have, want = Object(have), Object(want)
	if bytes.Equal(have, want) {
		return nil
	}
	return diff(nil, root, "", decode(have), decode(want))
}

// Equal reports whether two settings objects mean the same.
func Equal(a, b json.RawMessage) bool { return len(Diff("", a, b)) == 0 }

func diff(found []Difference, path, key string, have, want any) []Difference {
	haveObject, ok1 := have.(map[string]any)
	wantObject, ok2 := want.(map[string]any)
	if !ok1 || !ok2 {
		if !bytes.Equal(canonical(have), canonical(want)) {
			found = append(found, Difference{path, key, Encode(have), Encode(want)})
		}
		return found
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(haveObject)), maps.Keys(wantObject))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		h, inHave := haveObject[key]
		w, inWant := wantObject[key]
		switch at := child(path, key); {
		case !inHave:
			found = append(found, Difference{Path: at, Key: key, Want: Encode(w)})
		case !inWant:
			found = append(found, Difference{Path: at, Key: key, Have: Encode(h)})
		default:
			found = diff(found, at, key, h, w)
		}
	}
	return found
}

func child(path, key string) string {
	if key == "" || strings.ContainsAny(key, ".[]\" ") {
		return path + "[" + strconv.Quote(key) + "]"
	}
	return path + "." + key
}

// MapStrings returns raw with each string value replaced by what f makes of
// it. f also gets the innermost object key.
func MapStrings(raw json.RawMessage, f func(key, value string) string) json.RawMessage {
	if len(raw) == 0 {
		return raw
	}
	return Encode(mapLeaves("", decode(raw), func(key string, leaf any) any {
		if text, ok := leaf.(string); ok {
			return f(key, text)
		}
		return leaf
	}))
}

func mapLeaves(key string, value any, f func(key string, leaf any) any) any {
	switch value := value.(type) {
	case map[string]any:
		mapped := make(map[string]any, len(value))
		for key, member := range value {
			mapped[key] = mapLeaves(key, member, f)
		}
		return mapped
	case []any:
		mapped := make([]any, len(value))
		for i, element := range value {
			mapped[i] = mapLeaves(key, element, f)
		}
		return mapped
	}
	return f(key, value)
}

// Digest returns 32 hex digits that stand for the meaning of value's JSON form.
// Digests are stored, in records and on scale sets: the method must not change.
func Digest(value any) string {
	encoded := Encode(value)
	// Most are of a list of strings, which has only one spelling unless something in it is escaped.
	if _, isList := value.([]string); !isList || bytes.ContainsRune(encoded, '\\') {
		encoded = canonical(decode(encoded))
	}
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:16])
}

// Encode returns compact JSON for a value that is known to have a JSON form.
func Encode(value any) json.RawMessage {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic("jsonvalue: a value has no JSON form")
	}
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}

// Unmarshal is json.Unmarshal as Go 1.27 has it: with the same rules, and in about half the time.
// It is for what is read once for each target: messages, Azure's replies, and records.
func Unmarshal(data []byte, into any) error { return jsonv1.Unmarshal(data, into) }

// decode takes text that is not JSON for a string, so that it differs from any object.
func decode(raw json.RawMessage) any {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return string(raw)
	}
	return value
}

func canonical(value any) []byte {
	return Encode(mapLeaves("", value, func(_ string, leaf any) any {
		if number, ok := leaf.(json.Number); ok {
			return canonicalNumber(number)
		}
		return leaf
	}))
}

// canonicalNumber spells a number as significant digits and an exponent. It
// never expands the exponent, so 1e999999999 costs no more than 1.
func canonicalNumber(number json.Number) json.Number {
	text, negative := strings.CutPrefix(strings.ToLower(string(number)), "-")
	text, power, hasPower := strings.Cut(text, "e")
	exponent, err := strconv.ParseInt(power, 10, 40)
	if hasPower && err != nil {
		return number
	}
	whole, fraction, _ := strings.Cut(text, ".")
	padded := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(padded, "0")
	if digits == "" {
		return "0"
	}
	exponent += int64(len(padded) - len(digits) - len(fraction))
	if negative {
		digits = "-" + digits
	}
	return json.Number(digits + "e" + strconv.FormatInt(exponent, 10))
}
