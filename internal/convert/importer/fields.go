package importer

import (
	"fmt"
	"strings"

	"holdfast/internal/document/tree"
	"holdfast/internal/spec"
)

// get follows keys in any letter case. A key with two different values is a fault,
// since tools differ on which one counts. A null is left out.
func (s *session) get(n *tree.Node, keys ...string) *tree.Node {
	for _, key := range keys {
		var found *tree.Node
		for _, m := range n.Pairs() {
			if !strings.EqualFold(m.Key, key) {
				continue
			}
			if found != nil && !equal(found, m.Value) {
				s.fail(m.Value.Line, "%s is given twice, first on line %d; keep one of them", key, found.Line)
			}
			if found != nil {
				s.taken[found] = true
			}
			found = m.Value
		}
		n = found
	}
	if n.Is(tree.Null) {
		return nil
	}
	return n
}

// take is get for a value that the caller carries over, or accounts for.
func (s *session) take(n *tree.Node, keys ...string) *tree.Node {
	n = s.get(n, keys...)
	s.taken[n] = true
	return n
}

// text takes a single value.
func (s *session) text(n *tree.Node, keys ...string) string {
	n = s.take(n, keys...)
	if !n.IsEmpty() && !n.IsScalar() {
		s.fail(n.Line, "%s must be a single value; check its indentation and brackets", keys[len(keys)-1])
	}
	return strings.TrimSpace(n.Scalar())
}

// items gets a list. Its items are for the caller to take from.
func (s *session) items(n *tree.Node, keys ...string) []*tree.Node {
	n = s.get(n, keys...)
	if !n.IsEmpty() && !n.Is(tree.List) {
		s.fail(n.Line, "%s must be a list; check its indentation and brackets", keys[len(keys)-1])
	}
	return n.Elements()
}

// flag takes a boolean, which templates often give as text.
func (s *session) flag(n *tree.Node, keys ...string) (value, given bool) {
	switch strings.ToLower(s.text(n, keys...)) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	case "":
	default:
		s.fail(s.get(n, keys...).Line, "%s must be true or false", keys[len(keys)-1])
	}
	return false, false
}

// on takes a boolean that is false unless given.
func (s *session) on(n *tree.Node, keys ...string) bool {
	value, _ := s.flag(n, keys...)
	return value
}

// carry takes a value for the output, or returns nil if it is empty.
func (s *session) carry(n *tree.Node, keys ...string) *tree.Node {
	n = s.take(n, keys...)
	if n.IsEmpty() {
		return nil
	}
	return s.public(keys[len(keys)-1], n)
}

// carryText is carry for values that are text, even where they look like numbers.
func (s *session) carryText(n *tree.Node, keys ...string) *tree.Node {
	if value := s.get(n, keys...); len(value.Pairs()) > 0 { // an empty tag is still a tag
		s.taken[value] = true
		n = s.public(keys[len(keys)-1], value)
	} else {
		n = s.carry(n, keys...)
	}
	n.Walk("", func(_ string, leaf *tree.Node) {
		if leaf.Is(tree.Plain) || leaf.Is(tree.Null) {
			leaf.Kind = tree.Text
		}
	})
	return n
}

// public copies a value to a place that takes neither secrets nor references.
func (s *session) public(key string, n *tree.Node) *tree.Node {
	return transform(key, n, func(key string, leaf *tree.Node) *tree.Node {
		if s.templated {
			leaf = s.unfilled(leaf)
		}
		switch {
		case s.isSecret(key, leaf.Text):
			return s.placeholder(key,
				"its value looks like a secret and is not copied; this field cannot refer to Key Vault", "")
		case spec.LooksLikeReference(leaf.Text):
			return s.placeholder(key, "its value holds text that Holdfast would read as a reference of its own", "")
		}
		return leaf
	})
}

// transform copies a value. It hands each scalar's copy to leaf, with the innermost key above it.
func transform(key string, n *tree.Node, leaf func(key string, n *tree.Node) *tree.Node) *tree.Node {
	if n == nil {
		return nil
	}
	c := &tree.Node{Kind: n.Kind, Line: n.Line, Text: n.Text}
	for _, item := range n.Items {
		c.Items = append(c.Items, transform(key, item, leaf))
	}
	for _, m := range n.Members {
		c.Add(m.Key, transform(m.Key, m.Value, leaf))
	}
	if c.IsScalar() {
		return leaf(key, c)
	}
	return c
}

// leftovers names what was not taken from a value. It gives paths, and never values.
func (s *session) leftovers(path string, n *tree.Node) (paths []string) {
	if s.taken[n] || n.IsEmpty() {
		return nil
	}
	touched := false
	n.Walk("", func(_ string, inner *tree.Node) { touched = touched || s.taken[inner] })
	if !touched && path != "" {
		return []string{path}
	}
	for i, item := range n.Items {
		paths = append(paths, s.leftovers(fmt.Sprintf("%s[%d]", path, i), item)...)
	}
	for _, m := range n.Members {
		paths = append(paths, s.leftovers(strings.TrimPrefix(path+"."+firstWord(m.Key), "."), m.Value)...)
	}
	return paths
}

// firstWord cuts a key short: more than a word is most likely a value that has slipped out of its place.
func firstWord(key string) string {
	if end := strings.IndexAny(key, " :=\n"); end >= 0 {
		return key[:end] + "…"
	}
	return key
}

// account says, on a value of the output, what its source has besides.
func (s *session) account(out, source *tree.Node, from string) *tree.Node {
	if paths := s.leftovers("", source); len(paths) > 0 {
		remark(out, "not carried over from %s: %s", from, strings.Join(paths, ", "))
	}
	s.taken[source] = true
	return out
}

// given returns text as a value, or nil if it is empty.
func given(text string) *tree.Node {
	if text == "" {
		return nil
	}
	return tree.String(text)
}

// filled returns a list or an object, or nil if it holds nothing.
func filled(n *tree.Node) *tree.Node {
	if len(n.Items)+len(n.Members) == 0 {
		return nil
	}
	return n
}

// need returns the value, or else a placeholder.
func (s *session) need(value *tree.Node, name, why, sample string) *tree.Node {
	if value == nil {
		return s.placeholder(name, why, sample)
	}
	return value
}
