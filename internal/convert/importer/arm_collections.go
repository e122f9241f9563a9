package importer

import (
	"slices"
	"strings"

	"holdfast/internal/document/tree"
)

// objectBuilder makes an object in which a later value takes the place of an earlier one with the same key.
type objectBuilder struct {
	object *tree.Node
	places map[string]int // by the key in lower case
}

func newObjectBuilder() *objectBuilder {
	return &objectBuilder{object: tree.NewObject(), places: map[string]int{}}
}

func (b *objectBuilder) get(key string) *tree.Node {
	if at, found := b.places[foldKey(key)]; found {
		return b.object.Members[at].Value
	}
	return nil
}

func (b *objectBuilder) set(key string, value *tree.Node) {
	if at, found := b.places[foldKey(key)]; found {
		b.object.Members[at].Value = value
		return
	}
	b.places[foldKey(key)] = len(b.object.Members)
	b.object.Add(key, value)
}

func foldKey(key string) string { return strings.ToLower(key) }

// shallowMerge merges a list of objects at their top level, the later winning.
func shallowMerge(args []*tree.Node) *tree.Node {
	if !args[0].Is(tree.List) || !all(args[0].Items, tree.Object) {
		return nil
	}
	merged := newObjectBuilder()
	for _, object := range args[0].Items {
		for _, m := range object.Members {
			merged.set(m.Key, m.Value)
		}
	}
	return merged.object
}

func flatten(args []*tree.Node) *tree.Node {
	if !args[0].Is(tree.List) || !all(args[0].Items, tree.List) {
		return nil
	}
	flat := tree.NewList()
	for _, list := range args[0].Items {
		flat.Items = append(flat.Items, list.Items...)
	}
	return flat
}

func toArray(args []*tree.Node) *tree.Node {
	switch {
	case args[0].Is(tree.List):
		return args[0]
	case hasUnknown(args[0].Text) && knownPart(args[0].Text) == "": // it may be a list already
		return nil
	}
	return tree.NewList(args[0])
}

// objectItems lists an object's members in the alphabetical order of their keys.
func objectItems(args []*tree.Node) *tree.Node {
	members := slices.Clone(args[0].Members)
	if !args[0].Is(tree.Object) || slices.ContainsFunc(members, func(m tree.Member) bool { return hasUnknown(m.Key) }) {
		return nil
	}
	slices.SortStableFunc(members, func(a, b tree.Member) int {
		return strings.Compare(foldKey(a.Key), foldKey(b.Key))
	})
	items := tree.NewList()
	for _, m := range members {
		items.Items = append(items.Items, tree.NewObject().Add("key", tree.String(m.Key)).Add("value", m.Value))
	}
	return items
}

func objectKeys(args []*tree.Node) *tree.Node {
	items := objectItems(args)
	for i, item := range items.Elements() {
		items.Items[i] = item.Get("key")
	}
	return items
}

// intersection keeps the items, or the members, of the first argument that all the others have.
func intersection(args []*tree.Node) *tree.Node {
	if !all(args, tree.List) && !all(args, tree.Object) {
		return nil
	}
	identity := func(key string, value *tree.Node) string { return foldKey(key) + ":" + string(value.JSON()) }
	// rounds counts, for each value, the arguments from the first on that have it.
	rounds := map[string]int{}
	for i, arg := range args {
		count := func(key string, value *tree.Node) {
			if id := identity(key, value); rounds[id] == i {
				rounds[id]++
			}
		}
		for _, item := range arg.Items {
			count("", item)
		}
		for _, m := range arg.Members {
			count(m.Key, m.Value)
		}
	}
	common := &tree.Node{Kind: args[0].Kind}
	for _, item := range args[0].Items {
		if id := identity("", item); rounds[id] == len(args) {
			delete(rounds, id)
			common.Items = append(common.Items, item)
		}
	}
	for _, m := range args[0].Members {
		if rounds[identity(m.Key, m.Value)] == len(args) {
			common.Add(m.Key, m.Value)
		}
	}
	return common
}

// fromEnd turns an index that counts from 1 at a list's end into the usual kind.
func fromEnd(args []*tree.Node) []*tree.Node {
	back, ok := integer(args[1])
	if !ok || !args[0].Is(tree.List) {
		return nil
	}
	return slices.Concat([]*tree.Node{args[0], tree.Int(int64(len(args[0].Items)) - back)}, args[2:])
}

func indexFromEnd(args []*tree.Node) *tree.Node {
	if args = fromEnd(args); args == nil {
		return nil
	}
	return member(args)
}

func tryIndexFromEnd(args []*tree.Node) *tree.Node {
	if args = fromEnd(args); args == nil {
		return nil
	}
	return tryGet(args)
}

// extreme picks from numbers, or from one list of them.
func extreme(pick func([]int64) int64) func([]*tree.Node) *tree.Node {
	return func(args []*tree.Node) *tree.Node {
		if len(args) == 1 && args[0].Is(tree.List) {
			args = args[0].Items
		}
		var values []int64
		for _, arg := range args {
			value, ok := integer(arg)
			if !ok {
				return nil
			}
			values = append(values, value)
		}
		if len(values) == 0 {
			return nil
		}
		return tree.Int(pick(values))
	}
}

// indexOf finds an item in a list, or text within text in any letter case.
func indexOf(last bool) func([]*tree.Node) *tree.Node {
	return func(args []*tree.Node) *tree.Node {
		whole, part := args[0], args[1]
		if isASCII(whole) && isASCII(part) {
			find := strings.Index
			if last {
				find = strings.LastIndex
			}
			return tree.Int(int64(find(strings.ToLower(whole.Text), strings.ToLower(part.Text))))
		}
		if !whole.Is(tree.List) || !part.IsScalar() {
			return nil
		}
		found := -1
		for i, item := range whole.Items {
			if item.Kind == part.Kind && item.Text == part.Text && (last || found < 0) {
				found = i
			}
		}
		return tree.Int(int64(found))
	}
}
