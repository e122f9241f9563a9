package importer

import (
	"cmp"
	"slices"
	"strings"

	"holdfast/internal/document/tree"
	"holdfast/internal/fleet"
)

const armDeployment = "microsoft.resources/deployments"

func isTemplate(n *tree.Node) bool {
	return strings.Contains(strings.ToLower(n.Get("$schema").Scalar()), "deploymenttemplate") ||
		n.Get("resources") != nil && n.Get("type") == nil && n.Get("lineage") == nil &&
			(n.Get("contentVersion") != nil || n.Get("resources").Is(tree.List))
}

func isARM(n *tree.Node) bool {
	isResource := strings.HasPrefix(strings.ToLower(n.Get("type").Scalar()), "microsoft.")
	return isTemplate(n) || isResource || isBareExtension(n) || bareScaleSet(n) != nil || isPolicy(n)
}

// isBareExtension reports whether this is an entry of extensionProfile, as az vmss extension list gives them.
func isBareExtension(n *tree.Node) bool {
	return cmp.Or(n.Get("properties"), n).Get("typeHandlerVersion") != nil
}

// bareScaleSet returns a scale set that comes without its type, as az vmss create prints one, or nil.
func bareScaleSet(n *tree.Node) *tree.Node {
	if created := n.Get("vmss"); created.Is(tree.Object) {
		return created
	}
	if n.Get("type") == nil && cmp.Or(n.Get("properties"), n).Get("virtualMachineProfile") != nil {
		return n
	}
	return nil
}

// armFile collects scale sets, machines and policies from templates and resources.
type armFile struct {
	*session
	sets     []*scaleSet
	byID     map[string]*scaleSet
	policies []*policy
	others   []string
}

func (s *session) newARMFile() *armFile { return &armFile{session: s, byID: map[string]*scaleSet{}} }

// literalScope is for what Azure has exported, or is worked out already.
// It holds no expressions, whatever it looks like.
func (s *session) literalScope() *scope { return &scope{session: s, literal: true} }

func (s *session) readARM(documents []*tree.Node) {
	a := s.newARMFile()
	given := a.parametersFile()
	a.documents(documents, given)
	s.passOver(a.others)
	s.readPolicies(a.policies, given)
	if len(a.sets) > 0 || len(a.policies) == 0 {
		s.foldFile(a.sets)
	}
}

func (a *armFile) documents(documents []*tree.Node, given *tree.Node) {
	for _, n := range documents {
		switch {
		case isTemplate(n):
			a.template(a.newScope(n, given, nil), n, fleet.ID{})
		case isPolicy(n):
			a.policies = append(a.policies, a.policy(n))
		case bareScaleSet(n) != nil:
			n = bareScaleSet(n)
			id, ok := carrierID(n.Get("id").Scalar())
			if !ok {
				id = fleet.ID{Name: n.Get("name").Scalar()}
			}
			a.scaleSet(a.literalScope(), n, id)
		default:
			a.resource(a.literalScope(), n, fleet.ID{}, "")
		}
	}
}

func (a *armFile) parametersFile() *tree.Node {
	if a.Parameters == nil {
		return nil
	}
	text, err := decode(*a.Parameters)
	var documents []*tree.Node
	if err == nil {
		documents, err = parse(a.Parameters.Name, text)
	}
	if err == nil && (len(documents) != 1 || !documents[0].Is(tree.Object) || isTemplate(documents[0])) {
		err = problem(a.Parameters.Name, 0,
			`this is not a parameters file, such as {"parameters": {"NAME": {"value": 1}}}; for a .bicepparam, run bicep build-params`)
	}
	if err != nil {
		a.err = cmp.Or(a.err, err)
		return nil
	}
	return cmp.Or(documents[0].Get("parameters"), documents[0])
}

// template reads a template's resources, which are a list, or from language version 2 an object.
func (a *armFile) template(in *scope, template *tree.Node, at fleet.ID) {
	for _, m := range template.Get("metadata").Pairs() {
		a.saveOrigin(m.Value.Scalar())
	}
	resources := a.get(template, "resources")
	for _, m := range resources.Pairs() {
		a.copies(in, m.Value, at, "")
	}
	for _, n := range resources.Elements() {
		a.copies(in, n, at, "")
	}
}

// copies reads a resource once for each turn of its copy loop.
func (a *armFile) copies(in *scope, n *tree.Node, at fleet.ID, parent string) {
	kind := strings.ToLower(in.field(n, "type").Scalar())
	_, _, carries := carrierOf(kind)
	isRead := carries || kind == "extensions" || kind == armDeployment || isPolicyType(kind)
	if loop := a.get(n, "copy"); loop != nil && isRead {
		for _, turn := range in.turns(loop, true) {
			a.resource(turn, n, at, parent)
		}
		return
	}
	a.resource(in, n, at, parent)
}

// resource reads one resource. parent is the name of the scale set or machine that it is nested in, if any.
func (a *armFile) resource(in *scope, n *tree.Node, at fleet.ID, parent string) {
	spelled := in.field(n, "type").Scalar()
	kind := strings.TrimRight(strings.ToLower(spelled), "/")
	carrier, isExtension, carries := carrierOf(kind)
	if kind == "extensions" && parent != "" || in.literal && !strings.Contains(kind, "/") && isBareExtension(n) {
		carrier, isExtension, carries = at.Type, true, true
	}
	if !carries && kind != armDeployment && !isPolicyType(kind) {
		a.others = append(a.others, firstWord(spelled))
		return
	}
	if !a.spend(64) || n.Get("existing").Scalar() == "true" {
		return
	}
	name := in.field(n, "name").Scalar()
	if !a.isDeployed(in, n, name) {
		return
	}
	at.Type = carrier
	if id, ok := carrierID(n.Get("id").Scalar()); ok {
		at, parent = id, id.Name
	}
	switch {
	case kind == armDeployment:
		a.deployment(in, n, at, name)
	case isPolicyType(kind):
		a.policies = append(a.policies, a.deployedPolicy(in, n, name, at))
	case isExtension:
		if owner, own, qualified := strings.Cut(name, "/"); qualified {
			parent, name = owner, own
		} else if parent == "" && !in.literal {
			why := "the name of the extension on line " + lineOf(n) + " cannot be told from its scale set's"
			name = a.placeholder("extension", a.because(why, tree.String(name)), "").Text
		}
		at.Name = parent
		a.merge(a.at(at), a.extension(in, n, name), n.Line)
	case carrier == fleet.ScaleSetType:
		at.Name = cmp.Or(name, at.Name)
		a.scaleSet(in, n, at)
	default:
		at.Name = cmp.Or(name, at.Name)
		a.machine(in, n, at)
	}
}

// isDeployed is false only for a resource whose condition is known to be.
func (a *armFile) isDeployed(in *scope, n *tree.Node, name string) bool {
	condition := in.field(n, "condition")
	if strings.EqualFold(condition.Scalar(), "false") {
		if a.subject == nil { // a policy's template has branches for other subjects
			a.note("%s is left out, since its condition is false", name)
		}
		return false
	}
	if holdsUnknown(condition) {
		doubt := a.because(name+" is imported, though its condition cannot be worked out", condition)
		a.note("%s; remove it if it is not deployed", doubt)
	}
	return true
}

func (a *armFile) at(id fleet.ID) *scaleSet {
	key := id.Key()
	if a.byID[key] == nil {
		a.byID[key] = &scaleSet{id: id}
		a.sets = append(a.sets, a.byID[key])
	}
	return a.byID[key]
}

// merge adds an extension, which an exported template gives both inline and as a resource.
func (a *armFile) merge(set *scaleSet, e *extension, line int) {
	if old := a.replace(set, e, line); old != nil {
		a.tidy(old)
		a.tidy(e)
		if !old.Is(e.ExtensionType) || !slices.Equal(old.traits(), e.traits()) {
			e.note("the template gives it twice, differently; this is the one on line %d", line)
		}
	}
}

// properties returns where a resource's properties are: the Azure CLI lifts them to the top.
func properties(in *scope, n *tree.Node, keys ...string) *tree.Node {
	if n.Get("properties") != nil {
		keys = append([]string{"properties"}, keys...)
	}
	return in.field(n, keys...)
}

// readProfileOS takes the operating system from a machine's profile, which keys lead to.
func (a *armFile) readProfileOS(set *scaleSet, in *scope, n *tree.Node, keys ...string) {
	profile := func(more ...string) *tree.Node { return properties(in, n, slices.Concat(keys, more)...) }
	// The OS only narrows the match, so what it rests on is not worth a note.
	defaults := a.defaults
	set.readOS(cmp.Or(profile("storageProfile", "osDisk", "osType"), profile("osType")).Scalar())
	for _, os := range []fleet.OS{fleet.Linux, fleet.Windows} {
		if set.os == "" && profile("osProfile", string(os)+"Configuration").Is(tree.Object) {
			set.os = os
		}
	}
	a.defaults = defaults
}

// machine reads a virtual machine or an Arc machine, whose extensions are its child resources.
func (a *armFile) machine(in *scope, n *tree.Node, id fleet.ID) {
	a.readProfileOS(a.at(id), in, n)
	for _, child := range a.items(n, "resources") {
		a.copies(in, child, id, id.Name)
	}
}

func (a *armFile) scaleSet(in *scope, n *tree.Node, id fleet.ID) {
	set := a.at(id)
	a.readProfileOS(set, in, n, "virtualMachineProfile")
	list := properties(in, n, "virtualMachineProfile", "extensionProfile", "extensions")
	if list.IsScalar() {
		list = tree.NewList(list)
	} else if list.Is(tree.Object) {
		a.fail(list.Line, "extensions must be a list; check its brackets")
	}
	worked := a.literalScope()
	for _, item := range list.Elements() {
		if item.Is(tree.Object) {
			a.merge(set, a.extension(worked, item, a.text(item, "name")), item.Line)
		} else if !item.IsEmpty() {
			why := a.because("extensions of "+id.Name+" cannot be worked out", item)
			e := &extension{name: a.placeholder("extension", why+"; write them out here", "").Text}
			a.replace(set, e, item.Line)
		}
	}
	for _, child := range a.items(n, "resources") {
		a.copies(in, child, id, id.Name)
	}
}

func (a *armFile) extension(in *scope, n *tree.Node, name string) *extension {
	p := properties(in, n)
	if !p.Is(tree.Object) {
		e := &extension{name: name}
		e.note("%s", a.because("its properties cannot be worked out", p))
		return e
	}
	kind := a.text(p, "type")
	// The Azure CLI has had several names for it.
	for _, key := range []string{"typePropertiesType", "type1", "virtualMachineExtensionType"} {
		kind = cmp.Or(a.text(p, key), kind)
	}
	e := &extension{
		name:          name,
		ExtensionType: fleet.ExtensionType{Publisher: a.text(p, "publisher"), Type: kind},
		version:       a.text(p, "typeHandlerVersion"),
		// Azure takes a flag that is left out as off.
		upgradesMinor:      cmp.Or(a.take(p, "autoUpgradeMinorVersion"), tree.Bool(false)),
		upgradesItself:     a.take(p, "enableAutomaticUpgrade"),
		suppressesFailures: a.take(p, "suppressFailures"),
		tag:                a.text(p, "forceUpdateTag"),
		after:              a.take(p, "provisionAfterExtensions"),
		settings:           a.take(p, "settings"),
		protected:          a.take(p, "protectedSettings"),
		hidden:             true,
		vaultURL:           a.text(p, "protectedSettingsFromKeyVault", "secretUrl"),
		vaultID:            a.text(p, "protectedSettingsFromKeyVault", "sourceVault", "id"),
	}
	for _, told := range []string{"name", "id", "provisioningState", "resourceGroup", "location", "instanceView"} {
		a.take(p, told)
	}
	a.accountFor(e, p)
	return e
}

// deployment reads a nested template, as Bicep makes of each module.
func (a *armFile) deployment(in *scope, n *tree.Node, at fleet.ID, name string) {
	template := a.get(n, "properties", "template")
	if !template.Is(tree.Object) {
		a.note("the deployment %s is not followed, since its template is not in this file; import that too", name)
		return
	}
	at.Subscription = cmp.Or(in.field(n, "subscriptionId").Scalar(), at.Subscription)
	at.Group = cmp.Or(in.field(n, "resourceGroup").Scalar(), at.Group)
	inner := in.field(n, "properties", "expressionEvaluationOptions", "scope").Scalar()
	if strings.EqualFold(inner, "inner") || inner == "" && in.symbolic {
		in = a.newScope(template, a.get(n, "properties", "parameters"), in)
	}
	a.template(in, template, at)
}
