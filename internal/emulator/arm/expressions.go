package arm

import (
	"errors"
	"fmt"
	"strings"
)

// evaluator works out a template's expressions: strings, members, and the
// functions parameters, concat, resourceId and reference.
type evaluator struct {
	group      string // the deployment's, as an id
	parameters object
	// reference returns a resource's body. It is nil until the deployment runs.
	reference func(id string) (object, error)
}

// later stands for a value that depends on a reference, before the deployment runs.
type later struct{}

// resolve returns a copy of v with each expression replaced by its value.
func (e evaluator) resolve(v any) (resolved any, err error) {
	switch v := v.(type) {
	case string:
		return e.resolveText(v)
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			if list[i], err = e.resolve(item); err != nil {
				return nil, err
			}
		}
		return list, nil
	case object:
		o := object{}
		for key, item := range v {
			name, err := e.resolveText(key)
			if err != nil {
				return nil, err
			}
			if o[fmt.Sprint(name)], err = e.resolve(item); err != nil {
				return nil, err
			}
		}
		return o, nil
	}
	return v, nil
}

func (e evaluator) resolveText(s string) (any, error) {
	switch {
	case !strings.HasPrefix(s, "[") || !strings.HasSuffix(s, "]"):
		return s, nil
	case strings.HasPrefix(s, "[["):
		return s[1:], nil
	}
	rest := s[1 : len(s)-1]
	v, err := e.expression(&rest)
	if err == nil && strings.TrimSpace(rest) != "" {
		err = errors.New("it goes on after its end")
	}
	if err != nil {
		return nil, fmt.Errorf("the expression %s: %w", s, err)
	}
	return v, nil
}

// skip takes a token from the front of rest, if it is there.
func skip(rest *string, token string) (found bool) {
	*rest, found = strings.CutPrefix(strings.TrimLeft(*rest, " "), token)
	return found
}

func identifier(rest *string) string {
	after := strings.TrimLeft(*rest, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")
	name := (*rest)[:len(*rest)-len(after)]
	*rest = after
	return name
}

func quoted(rest *string) (string, error) {
	var parts []string
	for more := true; more; *rest, more = strings.CutPrefix(*rest, "'") {
		part, after, closed := strings.Cut(*rest, "'")
		if !closed {
			return "", errors.New("a string is not closed")
		}
		parts, *rest = append(parts, part), after
	}
	return strings.Join(parts, "'"), nil
}

func (e evaluator) expression(rest *string) (any, error) {
	if skip(rest, "'") {
		return quoted(rest)
	}
	name := identifier(rest)
	if !skip(rest, "(") {
		return nil, errors.New("a function or a string is expected")
	}
	var arguments []string
	known := true
	for !skip(rest, ")") {
		if len(arguments) > 0 && !skip(rest, ",") {
			return nil, errors.New("a comma is expected")
		}
		v, err := e.expression(rest)
		if err != nil {
			return nil, err
		}
		s, isText := v.(string)
		if _, waits := v.(later); !isText && !waits {
			return nil, fmt.Errorf("an argument of %s is no string", name)
		}
		arguments, known = append(arguments, s), known && isText
	}
	var v any = later{}
	if known {
		var err error
		if v, err = e.call(name, arguments); err != nil {
			return nil, err
		}
	}
	for skip(rest, ".") {
		member := identifier(rest)
		if _, waits := v.(later); waits {
			continue
		}
		o, _ := v.(object)
		if v = o[member]; v == nil {
			return nil, fmt.Errorf("the property '%s' does not exist", member)
		}
	}
	return v, nil
}

func (e evaluator) call(name string, arguments []string) (any, error) {
	switch n := len(arguments); {
	case name == "concat":
		return strings.Join(arguments, ""), nil
	case name == "parameters" && n == 1:
		if v := e.parameters[arguments[0]]; v != nil {
			return v, nil
		}
		return nil, fmt.Errorf("the parameter '%s' is not found", arguments[0])
	case name == "resourceId" && n >= 2:
		return resourceID(e.group, arguments[0], arguments[1:])
	case name == "reference" && n >= 2 && e.reference == nil:
		return later{}, nil
	case name == "reference" && n >= 2:
		body, err := e.reference(arguments[0])
		if n == 2 {
			body = dig(body, "properties")
		}
		return body, err
	}
	return nil, fmt.Errorf("the local Azure has no function %s of %d arguments", name, len(arguments))
}

func resourceID(scope, kind string, names []string) (string, error) {
	types := strings.Split(kind, "/")
	if len(types) != len(names)+1 {
		return "", fmt.Errorf("the type '%s' and the name '%s' have different segment lengths",
			kind, strings.Join(names, "/"))
	}
	id := scope + "/providers/" + types[0]
	for i, name := range names {
		id += "/" + types[i+1] + "/" + name
	}
	return id, nil
}
