package importer

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"holdfast/internal/document/tree"
	"holdfast/internal/spec"
)

const (
	// maxCopies is Azure's own limit on a copy loop.
	maxCopies = 800
	// maxDepth bounds values and expressions that lead to further ones, and so ends a circle of them.
	maxDepth = 400
)

// scope works out a template's expressions. It works out only what is asked
// for, and gives an unknown for whatever only Azure or the user can know.
type scope struct {
	*session
	*bindings
	// literal is set where text is never an expression.
	literal bool
	loops   []loop // the innermost last
	lambda  *lambdaVariable
}

// bindings are a template's parameters and variables, in lower case.
type bindings struct {
	number                int // tells one template's unknowns from another's
	symbolic              bool
	declared, given, vars map[string]*tree.Node
	varLoops, worked      map[string]*tree.Node
	// repeated has, for a key with two different values, the second one.
	repeated map[*tree.Node]*tree.Node
	// types and functions are those that the template defines.
	types, functions *tree.Node
	// arguments are set within a call of one of those functions, where they take the parameters' place.
	arguments map[string]*tree.Node
	// caller works out the given parameters. It is nil where they come from a file.
	caller *scope
}

type loop struct {
	name     string
	index    *tree.Node
	resource bool
}

func (s *session) newScope(template, given *tree.Node, caller *scope) *scope {
	repeated := map[*tree.Node]*tree.Node{}
	byName := func(object *tree.Node) map[string]*tree.Node {
		values := map[string]*tree.Node{}
		for _, m := range object.Pairs() {
			key := strings.ToLower(m.Key)
			s.spend(16)
			if first := values[key]; first == nil {
				values[key] = m.Value
			} else if !equal(first, m.Value) {
				repeated[first] = m.Value
			}
		}
		return values
	}
	s.templates++
	n := &bindings{
		number:    s.templates,
		symbolic:  template.Get("languageVersion") != nil,
		caller:    caller,
		declared:  byName(s.get(template, "parameters")),
		given:     byName(given),
		vars:      byName(s.get(template, "variables")),
		varLoops:  map[string]*tree.Node{},
		worked:    map[string]*tree.Node{},
		repeated:  repeated,
		types:     template.Get("definitions"),
		functions: template.Get("functions"),
	}
	for _, each := range n.vars["copy"].Elements() {
		n.varLoops[strings.ToLower(each.Get("name").Scalar())] = each
	}
	return &scope{session: s, bindings: n}
}

func lineOf(n *tree.Node) string { return strconv.Itoa(n.Line) }

// field follows keys and works out what it finds, and no more than that.
func (in *scope) field(n *tree.Node, keys ...string) *tree.Node {
	for i, key := range keys {
		if n.IsScalar() {
			return in.follow(in.value(n), keys[i:])
		}
		if each := in.propertyLoop(n, key); each != nil {
			return in.follow(in.repeat(each), keys[i+1:])
		}
		n = in.get(n, key)
	}
	n = in.value(n)
	if n.Is(tree.Null) {
		return nil
	}
	return n
}

// follow is field for a value that has been worked out.
func (in *scope) follow(n *tree.Node, keys []string) *tree.Node {
	for _, key := range keys {
		if n.IsScalar() && hasUnknown(n.Text) {
			break
		}
		n = in.get(n, key)
	}
	return n
}

func isPropertyLoop(n *tree.Node) bool { return n.Get("input") != nil && n.Get("count") != nil }

func (in *scope) propertyLoop(object *tree.Node, key string) *tree.Node {
	loops := object.Get("copy").Elements()
	at := slices.IndexFunc(loops, func(n *tree.Node) bool {
		return isPropertyLoop(n) && strings.EqualFold(n.Get("name").Scalar(), key)
	})
	if at >= 0 && !in.literal {
		return loops[at]
	}
	return nil
}

// value returns a copy with every expression worked out.
func (in *scope) value(n *tree.Node) *tree.Node {
	if n == nil {
		return nil
	}
	defer in.descend(n.Line)()
	c := &tree.Node{Kind: n.Kind, Line: n.Line, Text: n.Text}
	if !in.spend(valueCost + len(n.Text)) {
		return c
	}
	if n.Is(tree.Text) && !in.literal {
		return in.evaluate(c)
	}
	for _, item := range n.Items {
		c.Items = append(c.Items, in.value(item))
	}
	for _, m := range n.Members {
		loops := m.Value.Elements()
		if !in.literal && strings.EqualFold(m.Key, "copy") && len(loops) > 0 && isPropertyLoop(loops[0]) {
			for _, each := range loops {
				c.Add(each.Get("name").Scalar(), in.repeat(each))
			}
			continue
		}
		c.Add(in.value(&tree.Node{Kind: tree.Text, Line: m.Value.Line, Text: m.Key}).Text, in.value(m.Value))
	}
	return c
}

// descend counts a level of nesting, and returns what undoes that.
func (s *session) descend(line int) func() {
	s.depth++
	if s.depth > maxDepth {
		s.fail(line, "expressions nest deeper than the limit of %d levels, or refer to each other in a circle",
			maxDepth)
	}
	return func() { s.depth-- }
}

func (in *scope) evaluate(n *tree.Node) *tree.Node {
	switch text := n.Text; {
	case !strings.HasPrefix(text, "[") || !strings.HasSuffix(text, "]"):
		return n
	case strings.HasPrefix(text, "[["):
		n.Text = text[1:]
		return n
	}
	e, ok := parseExpression(n.Text[1 : len(n.Text)-1])
	if !ok {
		return in.placeholder("expression", "the expression on line "+lineOf(n)+" cannot be read", "")
	}
	result := *in.work(e, n.Line)
	result.Line = n.Line
	return &result
}

// turns returns a scope for each turn of a loop. One turn stands for all, where their count is unknown.
func (in *scope) turns(each *tree.Node, resource bool) (all []*scope) {
	name := each.Get("name").Scalar()
	counted := in.field(each, "count")
	turn := func(index *tree.Node) *scope {
		inner := *in
		inner.loops = append(slices.Clip(in.loops), loop{name, index, resource})
		return &inner
	}
	count, err := strconv.Atoi(counted.Scalar())
	switch {
	case err != nil:
		in.note("the count of the copy loop on line %d cannot be worked out, so one copy stands for all", each.Line)
		return []*scope{turn(in.placeholder("copyIndex", "the index in the copy loop on line "+lineOf(each), ""))}
	case count > maxCopies:
		in.fail(each.Line, "the copy loop passes Azure's limit of %d", maxCopies)
	}
	for i := 0; i < count && in.spend(valueCost); i++ {
		all = append(all, turn(tree.Int(int64(i))))
	}
	return all
}

func (in *scope) repeat(each *tree.Node) *tree.Node {
	list := &tree.Node{Kind: tree.List, Line: each.Line}
	for _, turn := range in.turns(each, false) {
		list.Items = append(list.Items, cmp.Or(turn.value(each.Get("input")), &tree.Node{}))
	}
	return list
}

// named returns a parameter or a variable, working it out once.
func (in *scope) named(sort, name string) *tree.Node {
	key := strings.ToLower(name)
	if sort == "parameter" && in.arguments[key] != nil {
		return in.arguments[key]
	}
	identity := sort + " " + key + " " + strconv.Itoa(in.number)
	if value := in.worked[identity]; value != nil {
		return value
	}
	// Neither can see the loop from which it is asked for.
	outside := *in.bindings
	outside.arguments = nil
	top := &scope{session: in.session, bindings: &outside}
	var value *tree.Node
	u := unknown{name: name, why: "the template has no " + sort + " " + name}
	switch declared := in.declared[key]; {
	case sort == "variable" && in.varLoops[key] != nil:
		value = top.repeat(in.varLoops[key])
	case sort == "variable":
		value = top.value(in.once(name, in.vars[key]))
	case declared == nil && in.subject != nil && in.caller == nil: // a rule without its definition
		u.missing = []string{name}
		u.why = lacking(u.missing)
	case declared != nil:
		value = top.parameter(name, in.once(name, declared))
		u.secret = isSecure(in.resolveType(declared))
		in.keepSecureParts(declared, value, 0)
		if value == nil {
			u.missing = []string{name}
			u.why = lacking(u.missing)
		}
	}
	if u.secret || value == nil && soundsSecret(name) || value.Is(tree.Text) && spec.LooksSecret(name, value.Text) {
		u.secret = true
		u.why = "the " + sort + " " + name + " is secret, and is not copied"
		value = in.conceal(value, u)
	}
	if value == nil {
		value = tree.String(in.mark(identity, u))
	}
	if strings.Count(value.Text, fence) == 2 && strings.HasPrefix(value.Text, fence) &&
		strings.HasSuffix(value.Text, fence) {
		in.replaceUnknowns(value.Text, func(whole *unknown) string {
			if whole.anonymous {
				whole.name, whole.anonymous = name, false
			}
			return ""
		})
	}
	in.worked[identity] = value
	return value
}

// once refuses a name that has two different values. That matters only when the name is used.
func (in *scope) once(name string, first *tree.Node) *tree.Node {
	if second := in.repeated[first]; second != nil {
		in.fail(second.Line, "%s is given twice with different values, first on line %d; keep one of them",
			firstWord(name), first.Line)
	}
	return first
}

// conceal puts unknowns in place of a secret's text, and keeps its shape.
func (in *scope) conceal(value *tree.Node, u unknown) *tree.Node {
	return transform("", value, func(_ string, leaf *tree.Node) *tree.Node {
		if leaf.Text == "" || isBoolean(leaf) {
			return leaf
		}
		if missing := in.missingIn(leaf); len(missing) > 0 {
			unset := u
			unset.missing = missing
			return tree.String(in.mark("secret "+leaf.Text, unset))
		}
		in.keepSecret(leaf.Text)
		return tree.String(in.mark("secret "+leaf.Text, u))
	})
}

// parameter returns a parameter's value, or nil if it has none.
func (in *scope) parameter(name string, declared *tree.Node) *tree.Node {
	if given := in.once(name, in.given[strings.ToLower(name)]); given != nil {
		from := cmp.Or(in.caller, in.literalScope())
		if given.Get("reference") != nil {
			return tree.String(in.mark("reference "+string(given.JSON()), unknown{
				name:   name,
				why:    "the parameter " + name + " comes from Key Vault",
				secret: true,
			}))
		}
		if value := from.field(given, "value"); value != nil {
			return value
		}
	}
	value := in.value(declared.Get("defaultValue"))
	switch {
	case value == nil && in.isNullable(declared):
		return &tree.Node{}
	case strings.HasPrefix(value.Scalar(), "GEN-"): // a placeholder in Azure's sample templates
		return nil
	case value != nil && in.caller == nil:
		in.defaults = append(in.defaults, name)
	}
	return value
}
