package importer

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"holdfast/internal/document/tree"
)

// work returns an expression's value, which may be shared and must not be changed.
func (in *scope) work(e *expression, line int) *tree.Node {
	if e.constant != nil {
		return e.constant
	}
	defer in.descend(line)()
	if !in.spend(valueCost) {
		return &tree.Node{}
	}
	name := strings.ToLower(e.function)
	if takesLambdas(name, e) {
		return in.spendOn(in.iterate(name, e, line))
	}
	var args []*tree.Node
	for _, arg := range e.args {
		args = append(args, in.work(arg, line))
		if name == "if" && len(e.args) == 3 && isBoolean(args[0]) {
			return in.work(e.args[map[string]int{"true": 1, "false": 2}[args[0].Text]], line)
		}
	}
	result := in.call(name, args)
	if result == nil {
		return in.unknownCall(e.function, args, line)
	}
	return in.spendOn(result)
}

// spendOn counts a result. A value that is shared costs as much as its copies will.
func (in *scope) spendOn(result *tree.Node) *tree.Node {
	result.Walk("", func(key string, n *tree.Node) { in.spend(valueCost + len(key) + len(n.Text)) })
	return result
}

// call returns nil where the result cannot be known here.
func (in *scope) call(name string, args []*tree.Node) *tree.Node {
	switch {
	case in.err != nil:
		return &tree.Node{}
	case (name == "parameters" || name == "variables") && len(args) == 1 && isKnownText(args[0]):
		return in.named(strings.TrimSuffix(name, "s"), args[0].Text)
	case name == "copyindex":
		return in.copyIndex(args)
	case name == "lambdavariables" && len(args) == 1:
		return in.lambda.find(args[0].Text)
	case name == "resourceid":
		return in.resourceID(args)
	case name == "subscriptionresourceid", name == "tenantresourceid", name == "extensionresourceid":
		return in.scopedResourceID(name, args)
	case name == "field" && len(args) == 1 && in.subject != nil:
		return in.subjectField(args[0].Text)
	case name == "resourcegroup" && len(args) == 0:
		return in.resourceGroup()
	case name == "tolower" && len(args) == 1 && in.isLowerCaseReference(args[0]):
		return args[0]
	case name != lookup && strings.Contains(name, "."):
		return in.callDefined(name, args)
	case name == "subscription" && len(args) == 0:
		id := in.subscriptionID()
		return tree.NewObject().Add("subscriptionId", tree.String(id)).Add("id", tree.String("/subscriptions/"+id))
	}
	f, known := armFunctions[name]
	if !known || len(args) < f.least || len(args) > cmp.Or(f.most, len(args)) ||
		!f.open && slices.ContainsFunc(args, holdsUnknown) {
		return nil
	}
	return f.do(args)
}

// unknownCall stands for a call's result. It quotes no argument, which may be a secret.
func (in *scope) unknownCall(function string, args []*tree.Node, line int) *tree.Node {
	identity := strconv.Itoa(in.number) + strings.ToLower(function) + string(tree.NewList(args...).JSON())
	in.spend(len(identity))
	u := unknown{
		name:      function,
		anonymous: function != lookup,
		why:       function + "() on line " + strconv.Itoa(line) + " cannot be worked out offline",
	}
	if function == lookup {
		u.name = args[1].Text
		u.why = "a member that line " + strconv.Itoa(line) + " asks for is not there"
	}
	in.blame(&u, strings.ToLower(function), args)
	u.secret = strings.HasPrefix(strings.ToLower(function), "list") || soundsSecret(u.name)
	for _, arg := range args {
		arg.Walk("", func(key string, n *tree.Node) { u.secret = u.secret || in.isSecret(key, n.Text) })
	}
	return tree.String(in.mark(identity, u))
}

// blame traces a result that is unknown only because an argument is back to that argument.
func (in *scope) blame(u *unknown, function string, args []*tree.Node) {
	_, known := armFunctions[function]
	switch {
	case function == "if":
		args = args[:min(1, len(args))]
	case function == lookup, function == "tryget":
		// What a list or an object holds is not why a member is missing.
		args = slices.DeleteFunc(slices.Clone(args), func(n *tree.Node) bool { return !n.IsScalar() })
	case !known && lambdaFunctions[function] == nil:
		return
	}
	causes := in.unknownsIn(args...)
	if len(causes) == 0 {
		return
	}
	u.why = causes[0].why
	u.missing = in.missingIn(args...)
	if len(u.missing) == 0 {
		return
	}
	u.why = lacking(u.missing)
	if function != lookup || hasUnknown(u.name) {
		u.name, u.anonymous = "from-"+u.missing[0], false
	}
}

func (in *scope) copyIndex(args []*tree.Node) *tree.Node {
	name, offset := "", tree.Int(0)
	for _, arg := range args {
		if arg.Is(tree.Text) {
			name = arg.Text
		} else {
			offset = arg
		}
	}
	for _, l := range slices.Backward(in.loops) {
		if name == "" && l.resource || name != "" && strings.EqualFold(name, l.name) {
			return armFunctions["add"].do([]*tree.Node{l.index, offset})
		}
	}
	return nil
}

func (in *scope) subscriptionID() string {
	if in.subject != nil {
		return in.targetValue("subscription")
	}
	return in.mark("subscription", unknown{
		name:   "subscriptionId",
		why:    "the subscription that the template is deployed to",
		sample: sampleGUID,
	})
}

func (in *scope) groupName() string {
	if in.subject != nil {
		return in.targetValue("resourceGroup")
	}
	return in.mark("group", unknown{name: "resourceGroup", why: "the resource group that the template is deployed to"})
}

func (in *scope) resourceGroup() *tree.Node {
	location := unknown{name: "location", why: "the location of the resource group", sample: "eastus"}
	return tree.NewObject().
		Add("name", tree.String(in.groupName())).
		Add("id", tree.String("/subscriptions/"+in.subscriptionID()+"/resourceGroups/"+in.groupName())).
		Add("location", tree.String(in.mark("group location", location)))
}

// scopedResourceID gives the id of a resource of a subscription, of the tenant, or of another resource.
func (in *scope) scopedResourceID(function string, args []*tree.Node) *tree.Node {
	if len(args) < 2 || !all(args, tree.Text) {
		return nil
	}
	switch {
	case function == "tenantresourceid":
		return providerID("", args)
	case function == "extensionresourceid":
		return providerID(args[0].Text, args[1:])
	case strings.Contains(args[0].Text, "/"):
		return providerID("/subscriptions/"+in.subscriptionID(), args)
	}
	return providerID("/subscriptions/"+args[0].Text, args[1:])
}

// resourceID takes an optional subscription and group, a type, and a name for each level of the type.
func (in *scope) resourceID(args []*tree.Node) *tree.Node {
	at := slices.IndexFunc(args, func(n *tree.Node) bool { return strings.Contains(n.Text, "/") })
	if at < 0 || at > 2 || slices.ContainsFunc(args, func(n *tree.Node) bool { return !n.IsScalar() }) {
		return nil
	}
	place := []string{in.subscriptionID(), in.groupName()}
	for i, arg := range args[:at] {
		place[2-at+i] = arg.Text
	}
	return providerID("/subscriptions/"+place[0]+"/resourceGroups/"+place[1], args[at:])
}

// providerID adds a type and its names to a scope's id.
func providerID(scope string, args []*tree.Node) *tree.Node {
	types := strings.Split(strings.Trim(args[0].Text, "/"), "/")
	names := args[1:]
	if len(types) != len(names)+1 {
		return nil
	}
	parts := []string{scope, "providers", types[0]}
	for i, name := range names {
		parts = append(parts, types[i+1], name.Text)
	}
	return tree.String(strings.Join(parts, "/"))
}
