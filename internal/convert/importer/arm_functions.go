package importer

import (
	"math/big"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"holdfast/internal/document"
	"holdfast/internal/document/tree"
	"holdfast/internal/jsonvalue"
)

// armFunction is a template function that needs nothing but its arguments.
// It returns nil wherever it is not sure of what Azure would.
type armFunction struct {
	least, most int // arguments; a most of 0 is any number
	// open is set if it can work with unknowns in its arguments.
	open bool
	do   func(args []*tree.Node) *tree.Node
}

// maxText bounds what one call may make of text that it repeats.
const maxText = 1 << 20

var armFunctions = map[string]armFunction{
	lookup:         {2, 2, true, member},
	"tryget":       {2, 0, true, tryGet},
	"concat":       {1, 0, true, concat},
	"format":       {1, 0, true, formatText},
	"join":         {2, 2, true, join},
	"union":        {2, 0, true, union},
	"createarray":  {0, 0, true, func(args []*tree.Node) *tree.Node { return tree.NewList(args...) }},
	"createobject": {0, 0, true, createObject},
	"coalesce":     {1, 0, true, coalesce},
	"true":         {do: func([]*tree.Node) *tree.Node { return tree.Bool(true) }},
	"false":        {do: func([]*tree.Node) *tree.Node { return tree.Bool(false) }},
	"null":         {do: func([]*tree.Node) *tree.Node { return &tree.Node{} }},
	"tolower":      {1, 1, false, onText(func(t []string) string { return strings.ToLower(t[0]) })},
	"toupper":      {1, 1, false, onText(func(t []string) string { return strings.ToUpper(t[0]) })},
	"trim":         {1, 1, false, onText(func(t []string) string { return strings.TrimSpace(t[0]) })},
	"replace":      {3, 3, false, replaceText},
	"base64":       {1, 1, false, onText(toBase64)},
	"uricomponent": {
		1,
		1,
		false,
		onText(func(t []string) string { return strings.ReplaceAll(url.QueryEscape(t[0]), "+", "%20") }),
	},
	"uri":       {2, 2, false, uri},
	"split":     {2, 2, false, split},
	"substring": {2, 3, false, substring},
	"take":      {2, 2, false, func(args []*tree.Node) *tree.Node { return cut(args, true) }},
	"skip":      {2, 2, false, func(args []*tree.Node) *tree.Node { return cut(args, false) }},
	"first": {
		1,
		1,
		true,
		func(args []*tree.Node) *tree.Node { return member([]*tree.Node{args[0], tree.Int(0)}) },
	},
	"last": {1, 1, true, func(args []*tree.Node) *tree.Node {
		return member([]*tree.Node{args[0], tree.Int(int64(len(args[0].Items) - 1))})
	}},
	"length":   {1, 1, true, length},
	"empty":    {1, 1, true, empty},
	"contains": {2, 2, true, contains},
	"range":    {2, 2, false, numbers},
	"string":   {1, 1, false, toText},
	"json":     {1, 1, false, fromJSON},
	"int": {1, 1, false, func(args []*tree.Node) *tree.Node {
		return arithmetic((*big.Int).Add)([]*tree.Node{args[0], tree.Int(0)})
	}},
	"bool":            {1, 1, false, toBool},
	"equals":          {2, 2, false, func(args []*tree.Node) *tree.Node { return tree.Bool(equal(args[0], args[1])) }},
	"not":             {1, 1, false, logic("true", false)},
	"and":             {2, 0, true, logic("false", false)},
	"or":              {2, 0, true, logic("true", true)},
	"greater":         {2, 2, false, comparison(1)},
	"greaterorequals": {2, 2, false, comparison(0, 1)},
	"less":            {2, 2, false, comparison(-1)},
	"lessorequals":    {2, 2, false, comparison(-1, 0)},
	"add":             {2, 2, false, arithmetic((*big.Int).Add)},
	"sub":             {2, 2, false, arithmetic((*big.Int).Sub)},
	"mul":             {2, 2, false, arithmetic((*big.Int).Mul)},
	"div":             {2, 2, false, division((*big.Int).Quo)},
	"mod":             {2, 2, false, division((*big.Int).Rem)},

	"shallowmerge":    {1, 1, true, shallowMerge},
	"flatten":         {1, 1, true, flatten},
	"array":           {1, 1, true, toArray},
	"items":           {1, 1, true, objectItems},
	"objectkeys":      {1, 1, true, objectKeys},
	"intersection":    {2, 0, false, intersection},
	"indexfromend":    {2, 2, true, indexFromEnd},
	"tryindexfromend": {2, 0, true, tryIndexFromEnd},
	"min":             {1, 0, false, extreme(slices.Min[[]int64])},
	"max":             {1, 0, false, extreme(slices.Max[[]int64])},
	"indexof":         {2, 2, false, indexOf(false)},
	"lastindexof":     {2, 2, false, indexOf(true)},
	"startswith":      {2, 2, false, hasAffix(strings.HasPrefix)},
	"endswith":        {2, 2, false, hasAffix(strings.HasSuffix)},
	"padleft":         {2, 3, false, padLeft},
	"base64tostring":  {1, 1, false, fromBase64},
	"base64tojson":    {1, 1, false, fromBase64JSON},
}

func isKnownText(n *tree.Node) bool { return n.Is(tree.Text) && !hasUnknown(n.Text) }

func all(args []*tree.Node, kind tree.Kind) bool {
	return !slices.ContainsFunc(args, func(n *tree.Node) bool { return !n.Is(kind) })
}

func integer(n *tree.Node) (int64, bool) {
	value, err := strconv.ParseInt(n.Scalar(), 10, 64)
	return value, err == nil
}

func equal(a, b *tree.Node) bool {
	return jsonvalue.Equal(tree.NewList(a).JSON(), tree.NewList(b).JSON())
}

// spelling is a single value as Azure puts it into text.
func spelling(n *tree.Node) string {
	if isBoolean(n) {
		return strings.ToUpper(n.Text[:1]) + n.Text[1:]
	}
	return n.Text
}

func member(args []*tree.Node) *tree.Node {
	if i, ok := integer(args[1]); ok && i >= 0 && i < int64(len(args[0].Items)) {
		return args[0].Items[i]
	}
	return args[0].Get(args[1].Text)
}

// tryGet gives null if the first member is not there. Further keys lead on from it, and must be there.
func tryGet(args []*tree.Node) *tree.Node {
	found := member(args)
	if found == nil && (args[0].IsScalar() || hasUnknown(args[1].Text)) {
		return nil
	}
	if found == nil || found.Is(tree.Null) {
		return &tree.Node{}
	}
	for _, key := range args[2:] {
		if found != nil {
			found = member([]*tree.Node{found, key})
		}
	}
	return found
}

// concat takes an unknown among lists for one item, which stands for the unknown list's.
func concat(args []*tree.Node) *tree.Node {
	list := tree.NewList()
	isList := slices.ContainsFunc(args, func(n *tree.Node) bool { return n.Is(tree.List) })
	var text strings.Builder
	for _, arg := range args {
		switch {
		case arg.Is(tree.List):
			list.Items = append(list.Items, arg.Items...)
		case isList && hasUnknown(arg.Text):
			list.Items = append(list.Items, arg)
		case isList || !arg.IsScalar():
			return nil
		}
		text.WriteString(spelling(arg))
	}
	if isList {
		return list
	}
	return tree.String(text.String())
}

// union merges objects at every depth, the later winning, and joins lists without repeats.
func union(args []*tree.Node) *tree.Node {
	if all(args, tree.List) {
		seen, list := map[string]bool{}, tree.NewList()
		for _, item := range concat(args).Items {
			if key := string(item.JSON()); !seen[key] {
				seen[key], list.Items = true, append(list.Items, item)
			}
		}
		return list
	}
	if !all(args, tree.Object) {
		return nil
	}
	places, object := map[string]int{}, tree.NewObject()
	for _, arg := range args {
		for _, m := range arg.Members {
			at, seen := places[strings.ToLower(m.Key)]
			if !seen {
				places[strings.ToLower(m.Key)] = len(object.Members)
				object.Add(m.Key, m.Value)
				continue
			}
			if pair := []*tree.Node{object.Members[at].Value, m.Value}; all(pair, tree.Object) {
				m.Value = union(pair)
			}
			object.Members[at].Value = m.Value
		}
	}
	return object
}

func createObject(args []*tree.Node) *tree.Node {
	object := tree.NewObject()
	for pair := range slices.Chunk(args, 2) {
		if len(pair) < 2 || !pair[0].Is(tree.Text) {
			return nil
		}
		object.Add(pair[0].Text, pair[1])
	}
	return object
}

func coalesce(args []*tree.Node) *tree.Node {
	if at := slices.IndexFunc(args, func(n *tree.Node) bool { return !n.Is(tree.Null) }); at >= 0 {
		return args[at]
	}
	return args[0]
}

func length(args []*tree.Node) *tree.Node {
	if hasUnknown(args[0].Text) || args[0].Is(tree.Plain) {
		return nil
	}
	return tree.Int(int64(len(utf16.Encode([]rune(args[0].Text))) + len(args[0].Items) + len(args[0].Members)))
}

func empty(args []*tree.Node) *tree.Node {
	if size := length(args); size != nil {
		return tree.Bool(size.Text == "0")
	}
	if hasUnknown(args[0].Text) && knownPart(args[0].Text) != "" {
		return tree.Bool(false)
	}
	return nil
}

func contains(args []*tree.Node) *tree.Node {
	switch whole, part := args[0], args[1]; {
	case holdsUnknown(part), !whole.Is(tree.Object) && holdsUnknown(whole):
	case slices.ContainsFunc(whole.Members, func(m tree.Member) bool { return hasUnknown(m.Key) }):
	case whole.Is(tree.List) && part.IsScalar():
		return tree.Bool(slices.ContainsFunc(whole.Items, func(item *tree.Node) bool {
			return item.Kind == part.Kind && item.Text == part.Text
		}))
	case whole.Is(tree.Object) && part.IsScalar():
		return tree.Bool(whole.Get(part.Text) != nil)
	case all(args, tree.Text):
		return tree.Bool(strings.Contains(whole.Text, part.Text))
	}
	return nil
}

func numbers(args []*tree.Node) *tree.Node {
	start, ok := integer(args[0])
	count, counted := integer(args[1])
	if !ok || !counted || count > 10_000 || start > 1<<31 {
		return nil
	}
	list := tree.NewList()
	for i := range count {
		list.Items = append(list.Items, tree.Int(start+i))
	}
	return list
}

func toText(args []*tree.Node) *tree.Node {
	if args[0].IsScalar() || args[0].Is(tree.Null) {
		return tree.String(spelling(args[0]))
	}
	return tree.String(string(args[0].JSON()))
}

func fromJSON(args []*tree.Node) *tree.Node {
	values, err := document.ReadJSON("", []byte(args[0].Text), max(args[0].Line, 1))
	if err != nil || len(values) > 1 || !args[0].Is(tree.Text) {
		return nil
	}
	return append(values, &tree.Node{})[0]
}
