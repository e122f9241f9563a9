package arm

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// object is JSON that the emulator stores and returns without a model of its own.
type object = map[string]any

// decode keeps numbers as they were written.
func decode(data []byte, into any) error {
	return decodeWith(json.NewDecoder(bytes.NewReader(data)), data, into)
}

// decodeStrict also refuses members that the type lacks.
func decodeStrict(data []byte, into any) error {
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	return decodeWith(d, data, into)
}

func decodeWith(d *json.Decoder, data []byte, into any) error {
	d.UseNumber()
	if err := d.Decode(into); err != nil {
		return err
	}
	if len(bytes.TrimSpace(data[d.InputOffset():])) > 0 {
		return fmt.Errorf("unexpected text after byte %d", d.InputOffset())
	}
	return nil
}

func unreadable(err error) *Error { return badRequest("The request content is invalid: %v.", err) }

// encode is for values made of decoded JSON and plain types, which cannot fail.
func encode(v any) []byte {
	var b bytes.Buffer
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	if err := e.Encode(v); err != nil {
		panic(fmt.Sprintf("arm: encode %T: %v", v, err))
	}
	return bytes.Clone(bytes.TrimSpace(b.Bytes()))
}

// dig returns the object at a path, or nil.
func dig(o object, path ...string) object {
	for _, key := range path {
		o, _ = o[key].(object)
	}
	return o
}

// nest wraps a value in one object for each key of the path.
func nest(value any, path ...string) object {
	if len(path) > 1 {
		value = nest(value, path[1:]...)
	}
	return object{path[0]: value}
}

// objects returns the objects in an array.
func objects(v any) []object {
	items, _ := v.([]any)
	var found []object
	for _, item := range items {
		if o, ok := item.(object); ok {
			found = append(found, o)
		}
	}
	return found
}

// merge applies a write: objects merge, null changes nothing, and the rest replaces.
func merge(into, from object) {
	for key, value := range from {
		sent, isObject := value.(object)
		held := dig(into, key)
		switch {
		case value == nil:
		case isObject && held != nil && !replacedWhole(key, held, sent):
			merge(held, sent)
		default:
			into[key] = value
		}
	}
}

// replacedWhole is true of tags, and of an image that changes between an id and a marketplace name.
func replacedWhole(key string, held, sent object) bool {
	return key == "tags" || key == "imageReference" && (held["id"] != nil || sent["id"] != nil)
}

// mentions reports whether any object in v has a member of this name, outside extensions.
func mentions(v any, name string) bool {
	switch v := v.(type) {
	case object:
		for key, value := range v {
			if key == name || key != "extensionProfile" && key != "tags" && mentions(value, name) {
				return true
			}
		}
	case []any:
		for _, item := range v {
			if mentions(item, name) {
				return true
			}
		}
	}
	return false
}

func absent(raw json.RawMessage) bool { return len(raw) == 0 || string(raw) == "null" }

// canonical is the same for texts that differ in key order, spacing, or a string around them.
func canonical(raw json.RawMessage) json.RawMessage {
	var v any
	if absent(raw) || decode(raw, &v) != nil {
		return nil
	}
	if s, ok := v.(string); ok && json.Valid([]byte(s)) {
		return canonical([]byte(s))
	}
	return encode(v)
}

// text returns the string at a path, or "".
func text(o object, path ...string) string {
	s, _ := dig(o, path[:len(path)-1]...)[path[len(path)-1]].(string)
	return s
}

// texts returns the strings in an array.
func texts(v any) (found []string) {
	items, _ := v.([]any)
	for _, item := range items {
		if s, isText := item.(string); isText {
			found = append(found, s)
		}
	}
	return found
}

// clone copies JSON deeply, and leaves it as if it had been decoded.
func clone(o object) object {
	if o == nil {
		return nil
	}
	copied := make(object, len(o))
	for name, value := range o {
		copied[name] = cloneValue(value)
	}
	return copied
}

func cloneValue(value any) (copied any) {
	switch value := value.(type) {
	case nil, string, bool, json.Number:
		return value
	case object:
		if value != nil {
			return clone(value)
		}
	case []any:
		if value != nil {
			list := make([]any, len(value))
			for i, element := range value {
				list[i] = cloneValue(element)
			}
			return list
		}
	}
	_ = decode(encode(value), &copied) // encode wrote it
	return copied
}

// fill gives an object the members that it lacks.
func fill(o, defaults object) {
	for name, value := range defaults {
		if o[name] == nil {
			o[name] = value
		}
	}
}
