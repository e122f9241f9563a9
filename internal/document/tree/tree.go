// Package tree holds JSON and YAML as it was written: in order,
// with lines, and with every number as it was spelled.
package tree

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"holdfast/internal/jsonvalue"
)

// Kind is the type of a value.
type Kind int

// The kinds.
const (
	// Null is no value. Its Text is the word that says so, if one was written and kept.
	Null Kind = iota
	// Plain is a scalar without quotes: a number, a boolean, or in YAML any word.
	Plain
	Text
	List
	Object
)

// Node is a value. A nil Node is one that was left out, and its methods work.
type Node struct {
	Kind    Kind
	Line    int
	Text    string
	Items   []*Node
	Members []Member
	// Comments are written above the value, or above its key.
	Comments []string
}

// Member is one key and value of an object. Keys may repeat.
type Member struct {
	Key   string
	Value *Node
	// KeyNode is the key as it was read, with its line. It is nil in a tree that a program has built.
	KeyNode *Node
	// Owner is the object that spells the member out: another one, if YAML merged it in. It goes with KeyNode.
	Owner *Node
}

// String returns a text value.
func String(text string) *Node { return &Node{Kind: Text, Text: text} }

// Bool returns a boolean.
func Bool(value bool) *Node { return &Node{Kind: Plain, Text: strconv.FormatBool(value)} }

// Int returns a whole number.
func Int(value int64) *Node { return &Node{Kind: Plain, Text: strconv.FormatInt(value, 10)} }

// NewList returns a list.
func NewList(items ...*Node) *Node { return &Node{Kind: List, Items: items} }

// Strings returns a list of text values.
func Strings(texts ...string) *Node {
	list := NewList()
	for _, text := range texts {
		list.Items = append(list.Items, String(text))
	}
	return list
}

// NewObject returns an empty object.
func NewObject() *Node { return &Node{Kind: Object} }

// Add appends a member, unless the value is nil, and returns the object.
func (n *Node) Add(key string, value *Node) *Node {
	if value != nil {
		n.Members = append(n.Members, Member{Key: key, Value: value})
	}
	return n
}

// Is reports whether the value is there, and of that kind.
func (n *Node) Is(kind Kind) bool { return n != nil && n.Kind == kind }

// IsScalar reports whether the value is text, a number or a boolean.
func (n *Node) IsScalar() bool { return n.Is(Plain) || n.Is(Text) }

// IsSingle reports whether the value is there, and is neither a list nor an object.
func (n *Node) IsSingle() bool { return n.IsScalar() || n.Is(Null) }

// IsBlank reports whether the value has a place, at which nothing at all was written.
func (n *Node) IsBlank() bool { return n.Is(Null) && n.Text == "" }

// IsNull reports whether the value is spelled out as null.
func (n *Node) IsNull() bool { return n.Is(Null) && n.Text != "" }

// IsEmpty reports whether the value holds nothing but nulls, empty text, and lists and objects of those.
func (n *Node) IsEmpty() bool {
	return n == nil ||
		n.Text == "" && !slices.ContainsFunc(n.Items, func(item *Node) bool { return !item.IsEmpty() }) &&
			!slices.ContainsFunc(n.Members, func(m Member) bool { return !m.Value.IsEmpty() })
}

// Get follows keys in any letter case, and returns nil where one is missing.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		if n == nil {
			return nil
		}
		i := slices.IndexFunc(n.Members, func(m Member) bool { return strings.EqualFold(m.Key, key) })
		if i < 0 {
			return nil
		}
		n = n.Members[i].Value
	}
	return n
}

// Scalar returns a scalar as it is spelled, and "" for anything else.
func (n *Node) Scalar() string {
	if n == nil {
		return ""
	}
	return n.Text
}

// Elements returns a list's items, and nothing for anything else.
func (n *Node) Elements() []*Node {
	if n == nil {
		return nil
	}
	return n.Items
}

// Pairs returns an object's members, and nothing for anything else.
func (n *Node) Pairs() []Member {
	if n == nil {
		return nil
	}
	return n.Members
}

// Walk visits the value and all within it, each with the innermost key above it.
func (n *Node) Walk(key string, visit func(key string, n *Node)) {
	if n == nil {
		return
	}
	visit(key, n)
	for _, item := range n.Items {
		item.Walk(key, visit)
	}
	for _, m := range n.Members {
		m.Value.Walk(m.Key, visit)
	}
}

var literal = regexp.MustCompile(`^(true|false|-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?)$`)

// IsLiteral reports whether the value is a number or a boolean, as JSON spells them.
func (n *Node) IsLiteral() bool { return n.Is(Plain) && literal.MatchString(n.Text) }

// JSON returns the value as compact JSON. A plain scalar that JSON lacks is text.
func (n *Node) JSON() []byte {
	var out bytes.Buffer
	n.writeJSON(&out)
	return out.Bytes()
}

func (n *Node) writeJSON(out *bytes.Buffer) {
	switch {
	case n == nil || n.Kind == Null:
		out.WriteString("null")
	case n.IsLiteral():
		out.WriteString(n.Text)
	case n.IsScalar():
		out.Write(jsonvalue.Encode(n.Text))
	case n.Kind == List:
		out.WriteByte('[')
		for i, item := range n.Items {
			if i > 0 {
				out.WriteByte(',')
			}
			item.writeJSON(out)
		}
		out.WriteByte(']')
	default:
		out.WriteByte('{')
		for i, m := range n.Members {
			if i > 0 {
				out.WriteByte(',')
			}
			out.Write(jsonvalue.Encode(m.Key))
			out.WriteByte(':')
			m.Value.writeJSON(out)
		}
		out.WriteByte('}')
	}
}
