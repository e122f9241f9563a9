package importer

import (
	"cmp"
	"slices"
	"strings"

	"holdfast/internal/document/tree"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/internal/spec"
)

// policyKind is one of Azure Policy's three sorts of document.
type policyKind int

const (
	notPolicy policyKind = iota
	definitionKind
	initiativeKind
	assignmentKind
)

// policy is a definition, an initiative or an assignment.
type policy struct {
	kind policyKind
	file spec.File
	// body holds the properties, which the Azure CLI and PowerShell lift to the top.
	body *tree.Node
	// id may be empty. name is its last part, and title what people call it.
	id, name, title string
	// scope is where an assignment applies, if its document says.
	scope string
	used  bool
}

func policyBody(n *tree.Node) *tree.Node {
	if body := n.Get("properties"); body.Is(tree.Object) {
		return body
	}
	return n
}

// ruleOf finds a definition's rule, which may also come as a file of its own.
func ruleOf(body *tree.Node) *tree.Node {
	if body.Get("if") != nil && body.Get("then") != nil {
		return body
	}
	return body.Get("policyRule")
}

// membersOf finds an initiative's definitions. PowerShell spells its lists in the singular.
func membersOf(body *tree.Node) *tree.Node {
	return cmp.Or(body.Get("policyDefinitions"), body.Get("policyDefinition"))
}

func parametersOf(body *tree.Node) *tree.Node {
	return cmp.Or(body.Get("parameters"), body.Get("parameter"))
}

func policyKindOf(body *tree.Node) policyKind {
	switch {
	case ruleOf(body).Is(tree.Object):
		return definitionKind
	case membersOf(body).Is(tree.List):
		return initiativeKind
	case body.Get("policyDefinitionId").IsScalar():
		return assignmentKind
	}
	return notPolicy
}

func isPolicy(n *tree.Node) bool { return policyKindOf(policyBody(n)) != notPolicy }

// holdsPolicy also takes a template that deploys one.
func holdsPolicy(n *tree.Node) (found bool) {
	if !isTemplate(n) {
		return isPolicy(n)
	}
	n.Get("resources").Walk("", func(key string, value *tree.Node) {
		found = found || strings.EqualFold(key, "type") && isPolicyType(value.Text)
	})
	return found
}

func isPolicyType(resourceType string) bool {
	name, found := strings.CutPrefix(strings.ToLower(resourceType), "microsoft.authorization/")
	return found && slices.Contains([]string{"policydefinitions", "policysetdefinitions", "policyassignments"}, name)
}

// policy reads a document that stands alone.
func (s *session) policy(n *tree.Node) *policy {
	body := policyBody(n)
	if isEscaped(body) {
		body = transform("", body, func(_ string, leaf *tree.Node) *tree.Node {
			if strings.HasPrefix(leaf.Text, "[[") {
				leaf.Text = leaf.Text[1:]
			}
			return leaf
		})
	}
	p := s.newPolicy(body, s.text(n, "name"))
	p.id = cmp.Or(s.text(n, "id"), s.text(n, "resourceId"))
	scope, _, found := strings.Cut(strings.ToLower(p.id), "/providers/microsoft.authorization/")
	if found && p.scope == "" {
		p.scope = scope
	}
	return p
}

// isEscaped reports whether a policy is written to be put into a template, with every expression's bracket doubled.
func isEscaped(body *tree.Node) bool {
	var doubled, single bool
	body.Walk("", func(_ string, n *tree.Node) {
		switch {
		case strings.HasPrefix(n.Text, "[["):
			doubled = true
		case strings.HasPrefix(n.Text, "[") && strings.HasSuffix(n.Text, ")]"):
			single = true
		}
	})
	return doubled && !single
}

// deployedPolicy reads a template's resource.
func (s *session) deployedPolicy(in *scope, n *tree.Node, name string, at fleet.ID) *policy {
	p := s.newPolicy(in.field(n, "properties"), name)
	p.scope = cmp.Or(in.field(n, "scope").Scalar(), p.scope)
	if p.scope == "" && at.Subscription != "" {
		p.scope = fleet.ID{Subscription: at.Subscription, Group: at.Group}.String()
	}
	return p
}

func (s *session) newPolicy(body *tree.Node, name string) *policy {
	return &policy{
		kind: policyKindOf(body), file: s.File, body: body, name: name, scope: s.text(body, "scope"),
		title: `"` + cmp.Or(s.text(body, "displayName"), name, s.File.Name) + `"`,
	}
}

// readPolicyFiles reads files that refer to each other.
func (s *session) readPolicyFiles(f format) error {
	a := s.newARMFile()
	given := a.parametersFile()
	for _, file := range append([]spec.File{s.File}, s.More...) {
		s.File = file
		documents, err := s.open(f)
		if err != nil {
			return err
		}
		a.documents(documents, given)
	}
	s.passOver(a.others)
	s.readPolicies(a.policies, given)
	return nil
}

// policyReader follows assignments to initiatives, and those to definitions.
type policyReader struct {
	*session
	byName map[string][]*policy // in lower case
	// found are all that the policies install, and declared those that have become declarations.
	found, declared []*policyDeclaration
	// absent are the ids that are referred to, and are not in the input.
	absent []string
	// idle are the titles of the definitions that install no extension.
	idle []string
}

// use is one way in which a definition is put to use.
type use struct {
	// assignment is nil for a definition or an initiative that is imported as it stands.
	assignment *policy
	// reference is the definition's id within its initiative.
	reference string
	// given are its parameters, and caller works them out. That is nil for a file's or an assignment's.
	given  *tree.Node
	caller *scope
}

// readPolicies declares what the assignments install. Without any, it takes the initiatives
// as they stand, and without those the definitions.
func (s *session) readPolicies(policies []*policy, given *tree.Node) {
	r := &policyReader{session: s, byName: map[string][]*policy{}}
	ofKind := map[policyKind][]*policy{}
	for _, p := range policies {
		ofKind[p.kind] = append(ofKind[p.kind], p)
		if p.kind == definitionKind || p.kind == initiativeKind {
			name := strings.ToLower(cmp.Or(p.name, lastPart(p.id)))
			r.byName[name] = append(r.byName[name], p)
		}
	}
	file := s.File
	for _, assignment := range ofKind[assignmentKind] {
		r.assign(assignment)
	}
	var unassigned []string
	for _, p := range slices.Concat(ofKind[initiativeKind], ofKind[definitionKind]) {
		switch {
		case p.used:
		case len(ofKind[assignmentKind]) > 0, p.kind == definitionKind && len(ofKind[initiativeKind]) > 0:
			unassigned = append(unassigned, p.title)
		default:
			r.follow(p, use{given: given})
		}
	}
	s.File = file
	// Those for scale sets go first, so that one for machines gives way where the two meet.
	slices.SortStableFunc(r.found, func(a, b *policyDeclaration) int { return cmp.Compare(a.carrier, b.carrier) })
	for _, found := range r.found {
		r.declarePolicy(found)
	}
	for _, p := range ofKind[notPolicy] {
		s.note("%s",
			s.because("the policy "+p.title+" is passed over, since its properties cannot be worked out", p.body))
	}
	r.report(unassigned)
}

func (r *policyReader) report(unassigned []string) {
	if absent := distinct(r.absent); len(absent) > 0 {
		r.note("not in the input, and so not imported: %s; save each with az policy definition show --name NAME, "+
			"or for an initiative az policy set-definition show --name NAME, and give --from policy all the files together",
			phrase.List(absent, 12))
	}
	if idle := distinct(r.idle); len(idle) > 0 {
		r.note("passed over, as deploying no extension: %s", phrase.List(idle, 5))
	}
	if len(unassigned) > 0 {
		r.note("passed over, as used by no assignment or initiative in the input: %s", phrase.List(unassigned, 5))
	}
	if len(r.declared) > 0 {
		r.note("a policy checks only its existenceCondition, and Holdfast compares the version and the settings too, " +
			"so plan may show drift where the policy shows none")
	}
}

func lastPart(id string) string {
	id = strings.TrimRight(id, "/")
	return id[strings.LastIndex(id, "/")+1:]
}

// find returns the definition or initiative with an id. A file in a repository has only a name, so that will do.
func (r *policyReader) find(id string) *policy {
	if base, _, versioned := strings.Cut(id, "/versions/"); versioned {
		id = base
	}
	kind, noun := definitionKind, "definition "
	if strings.Contains(strings.ToLower(id), "/policysetdefinitions/") {
		kind, noun = initiativeKind, "initiative "
	}
	var namesake *policy
	for _, p := range r.byName[strings.ToLower(lastPart(id))] {
		switch {
		case p.kind != kind:
		case strings.EqualFold(p.id, id):
			return p
		case namesake == nil && (p.id == "" || hasUnknown(id)):
			namesake = p
		}
	}
	if namesake == nil {
		r.absent = append(r.absent, noun+lastPart(id))
	}
	return namesake
}

func (r *policyReader) assign(assignment *policy) {
	r.File = assignment.file
	p := r.find(r.text(assignment.body, "policyDefinitionId"))
	if p == nil {
		return
	}
	// What an assignment leaves to a default is that default, and needs no checking.
	defaults := r.defaults
	r.follow(p, use{assignment: assignment, given: parametersOf(assignment.body)})
	r.defaults = defaults
}

// follow reads a definition, or each of an initiative's.
func (r *policyReader) follow(p *policy, u use) {
	p.used = true
	r.File = p.file
	// A rule may come without its definition. Its parameters file then has values, or their declarations.
	declared := cmp.Or(parametersOf(p.body), u.given)
	in := r.newScope(tree.NewObject().Add("parameters", declared), u.given, u.caller)
	if p.kind == definitionKind {
		r.definition(p, in, u)
		return
	}
	for _, member := range membersOf(p.body).Elements() {
		r.File = p.file
		definition := r.find(r.text(member, "policyDefinitionId"))
		if definition != nil && definition.kind == definitionKind && r.spend(valueCost) {
			r.follow(definition, use{
				assignment: u.assignment, reference: r.text(member, "policyDefinitionReferenceId"),
				given: parametersOf(member), caller: in,
			})
		}
	}
}
