package importer

import (
	"regexp"
	"strings"

	"holdfast/internal/document/tree"
)

// terraformLinks follows a plan's configuration from an extension to a scale set that has no id yet.
type terraformLinks struct {
	// expressions are those of each resource and module call, and of each
	// output, by an address in lower case and without indexes.
	expressions map[string]*tree.Node
}

var (
	instanceKey = regexp.MustCompile(`\[(\d+|"(\\.|[^"\\])*")\]`)
	lastCall    = regexp.MustCompile(`(^|\.)module\.[\w-]+(` + instanceKey.String() + `)?$`)
	callOutput  = regexp.MustCompile(`^(module\.[\w-]+(?:` + instanceKey.String() + `)?)\.([\w-]+)$`)
)

func newTerraformLinks(plan *tree.Node) *terraformLinks {
	l := &terraformLinks{map[string]*tree.Node{}}
	l.index("", plan.Get("configuration", "root_module"))
	return l
}

func within(module, address string) string { return strings.TrimPrefix(module+"."+address, ".") }

func (l *terraformLinks) index(path string, module *tree.Node) {
	for _, r := range module.Get("resources").Elements() {
		l.expressions[strings.ToLower(within(path, r.Get("address").Scalar()))] = r.Get("expressions")
	}
	for _, m := range module.Get("outputs").Pairs() {
		l.expressions[strings.ToLower(within(path, "output."+m.Key))] = m.Value
	}
	for _, m := range module.Get("module_calls").Pairs() {
		call := within(path, "module."+m.Key)
		if len(call) > 1024 { // no real address, and every address below would repeat it
			continue
		}
		l.expressions[strings.ToLower(call)] = m.Value.Get("expressions")
		l.index(call, m.Value.Get("module"))
	}
}

func (l *terraformLinks) at(address, name string) *tree.Node {
	return l.expressions[strings.ToLower(instanceKey.ReplaceAllString(address, ""))].Get(name)
}

// parents returns the addresses of the resource whose id an attribute gives, the
// likeliest first. It returns none where the expression has a choice of several.
func (l *terraformLinks) parents(r resource, attribute string) []string {
	module := r.module
	expression := l.at(r.address, attribute)
	key := ""
	if index := r.Get("index"); index != nil {
		key = "[" + string(index.JSON()) + "]"
	}
	for range 20 {
		reference, looped := soleReference(expression)
		if !looped {
			key = ""
		}
		switch output := callOutput.FindStringSubmatch(reference); {
		case reference == "":
			return nil
		case strings.HasPrefix(reference, "var."):
			expression = l.at(module, reference[len("var."):])
			call := lastCall.FindStringSubmatch(module)
			if call == nil {
				return nil
			}
			module, key = strings.TrimSuffix(module, call[0]), call[2]
		case output != nil:
			module = within(module, output[1])
			expression = l.at(within(module, "output."+output[len(output)-1]), "expression")
		default:
			address := within(module, strings.TrimSuffix(reference, ".id"))
			return []string{address, address + key}
		}
	}
	return nil
}

// soleReference returns the one thing that an expression refers to, and whether it
// picks from that by count.index or each.key. Terraform lists each reference's prefixes after it.
func soleReference(expression *tree.Node) (reference string, looped bool) {
	for _, item := range expression.Get("references").Elements() {
		switch {
		case item.Text == "count.index" || item.Text == "each.key":
			looped = true
		case reference == "":
			reference = item.Text
		case !strings.HasPrefix(reference, item.Text):
			return "", false
		}
	}
	return reference, looped
}
