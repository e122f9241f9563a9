package importer

import (
	"slices"
	"strings"

	"holdfast/internal/document/tree"
)

// lambdaVariable is one of the variables in reach, with those of the lambdas around it.
type lambdaVariable struct {
	name  string
	value *tree.Node
	outer *lambdaVariable
}

func (v *lambdaVariable) find(name string) *tree.Node {
	for ; v != nil; v = v.outer {
		if strings.EqualFold(v.name, name) {
			return v.value
		}
	}
	return nil
}

// lambda works out a lambda's body. It may have fewer variables than it is given values.
type lambda func(values ...*tree.Node) *tree.Node

// lambdaFunctions take values, and then one lambda or more. Each returns nil where it is not sure.
var lambdaFunctions = map[string]func(args []*tree.Node, lambdas []lambda) *tree.Node{
	"filter":    filterItems,
	"groupby":   groupItems,
	"map":       mapItems,
	"mapvalues": mapValues,
	"reduce":    reduceItems,
	"sort":      sortItems,
	"toobject":  itemsToObject,
}

func (e *expression) isLambda() bool {
	return strings.EqualFold(e.function, "lambda") && len(e.args) > 0
}

func takesLambdas(name string, e *expression) bool {
	return lambdaFunctions[name] != nil && len(e.args) > 1 && !e.args[0].isLambda() && e.args[len(e.args)-1].isLambda()
}

// iterate works out a call of one of the lambdaFunctions.
func (in *scope) iterate(name string, e *expression, line int) *tree.Node {
	var args, results []*tree.Node
	var lambdas []lambda
	for _, arg := range e.args {
		if !arg.isLambda() {
			args = append(args, in.work(arg, line))
			continue
		}
		lambdas = append(lambdas, func(values ...*tree.Node) *tree.Node {
			result := in.apply(arg, values, line)
			if hasUnknown(result.Text) {
				results = append(results, result)
			}
			return result
		})
	}
	if result := lambdaFunctions[name](args, lambdas); result != nil {
		return result
	}
	// Two calls on one unknown list differ by their lambdas, which only their place tells apart.
	place := tree.Int(int64(in.spent))
	return in.unknownCall(e.function, slices.Concat(results, args, []*tree.Node{place}), line)
}

func (in *scope) apply(e *expression, values []*tree.Node, line int) *tree.Node {
	inner := *in
	names := e.args[:len(e.args)-1]
	body := e.args[len(e.args)-1]
	for i, name := range names[:min(len(names), len(values))] {
		inner.lambda = &lambdaVariable{name: name.constant.Scalar(), value: values[i], outer: inner.lambda}
	}
	in.spend(valueCost)
	return inner.work(body, line)
}

func mapItems(args []*tree.Node, lambdas []lambda) *tree.Node {
	if !args[0].Is(tree.List) {
		return nil
	}
	mapped := tree.NewList()
	for i, item := range args[0].Items {
		mapped.Items = append(mapped.Items, lambdas[0](item, tree.Int(int64(i))))
	}
	return mapped
}

func filterItems(args []*tree.Node, lambdas []lambda) *tree.Node {
	answers := mapItems(args, lambdas)
	if answers == nil {
		return nil
	}
	kept := tree.NewList()
	for i, answer := range answers.Items {
		if !isBoolean(answer) {
			return nil
		}
		if answer.Text == "true" {
			kept.Items = append(kept.Items, args[0].Items[i])
		}
	}
	return kept
}

func mapValues(args []*tree.Node, lambdas []lambda) *tree.Node {
	if !args[0].Is(tree.Object) {
		return nil
	}
	mapped := tree.NewObject()
	for _, m := range args[0].Members {
		mapped.Add(m.Key, lambdas[0](m.Value))
	}
	return mapped
}

func reduceItems(args []*tree.Node, lambdas []lambda) *tree.Node {
	if len(args) != 2 || !args[0].Is(tree.List) {
		return nil
	}
	total := args[1]
	for i, item := range args[0].Items {
		total = lambdas[0](total, item, tree.Int(int64(i)))
	}
	return total
}

// sortItems takes a lambda that says whether its first value goes before its second.
func sortItems(args []*tree.Node, lambdas []lambda) *tree.Node {
	sure := args[0].Is(tree.List)
	before := func(a, b *tree.Node) bool {
		answer := lambdas[0](a, b)
		sure = sure && isBoolean(answer)
		return answer.Text == "true"
	}
	items := slices.Clone(args[0].Items)
	slices.SortStableFunc(items, func(a, b *tree.Node) int {
		if sure && before(a, b) {
			return -1
		}
		return 1
	})
	if !sure {
		return nil
	}
	return tree.NewList(items...)
}

func itemsToObject(args []*tree.Node, lambdas []lambda) *tree.Node {
	keys := mapItems(args, lambdas)
	if keys == nil || !all(keys.Items, tree.Text) {
		return nil
	}
	values := args[0]
	if len(lambdas) > 1 {
		values = mapItems(args, lambdas[1:])
	}
	built := newObjectBuilder()
	for i, key := range keys.Items {
		if built.get(key.Text) != nil { // which Azure refuses
			return nil
		}
		built.set(key.Text, values.Items[i])
	}
	return built.object
}

func groupItems(args []*tree.Node, lambdas []lambda) *tree.Node {
	keys := mapItems(args, lambdas)
	if keys == nil || !all(keys.Items, tree.Text) || holdsUnknown(keys) {
		return nil
	}
	built := newObjectBuilder()
	for i, key := range keys.Items {
		if built.get(key.Text) == nil {
			built.set(key.Text, tree.NewList())
		}
		group := built.get(key.Text)
		group.Items = append(group.Items, args[0].Items[i])
	}
	return built.object
}
