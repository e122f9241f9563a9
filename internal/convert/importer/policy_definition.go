package importer

import (
	"cmp"
	"slices"
	"strings"

	"holdfast/internal/document/tree"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/internal/spec/wellknown"
)

// policyDeclaration is one extension that a policy installs, and where.
type policyDeclaration struct {
	extension *extension
	carrier   fleet.Type
	reach     reach
	// assignment is nil where there is none.
	definition, assignment *policy
	notes                  []string
	draft                  *draft
}

// definition finds the extensions that a definition deploys. in has its parameters.
func (r *policyReader) definition(p *policy, in *scope, u use) {
	rule := ruleOf(p.body)
	deployment := r.get(rule, "then", "details", "deployment", "properties")
	if !holdsKey(deployment, "typeHandlerVersion") && !holdsKey(deployment, "templateLink") {
		r.idle = append(r.idle, p.title)
		return
	}
	defer func() { r.subject = nil }()
	r.subject = &subject{resourceType: subjectTypes[0]}
	notes, active := r.effectNotes(p, in, u)
	if !active {
		return
	}
	c := condition{scope: in, anyType: !namesCarrier(rule)}
	found, applies := r.installs(rule, deployment, c)
	if !applies && u.assignment == nil && u.caller == nil {
		c.lenient = true // a definition alone may be switched off by a default
		found, applies = r.installs(rule, deployment, c)
	}
	switch {
	case !applies:
		r.note("%s is left out, since with its parameters it applies to nothing", p.title)
	case len(found) == 0:
		r.idle = append(r.idle, p.title)
	}
	for _, each := range found {
		each.reach = each.reach.and(r.assignedReach(u))
		if each.reach.never {
			r.note("%s is left out, since its assignment leaves it nothing to apply to", p.title)
		} else if r.picks(each.extension) {
			each.definition = p
			each.assignment = u.assignment
			each.notes = notes
			r.found = append(r.found, each)
		}
	}
}

// namesCarrier reports whether a rule's condition speaks of scale sets or machines.
func namesCarrier(rule *tree.Node) (found bool) {
	rule.Get("if").Walk("", func(_ string, n *tree.Node) {
		_, isExtension, carries := carrierOf(n.Text)
		isPattern := isGlob(n.Text) && strings.HasPrefix(strings.ToLower(n.Text), "microsoft.compute/")
		found = found || carries && !isExtension || isPattern
	})
	return found
}

// effectNotes says where a policy does less than deploy. It is not active if it has been switched off.
func (r *policyReader) effectNotes(p *policy, in *scope, u use) (notes []string, active bool) {
	effect := cmp.Or(r.overriddenEffect(u), in.field(ruleOf(p.body), "then", "effect").Scalar())
	switch {
	case strings.EqualFold(effect, "disabled") && (u.assignment != nil || u.caller != nil):
		r.note("%s is left out, since its effect is disabled", p.title)
		return nil, false
	case !hasUnknown(effect) && !strings.EqualFold(effect, "deployIfNotExists"):
		notes = append(notes, "the policy's effect is "+firstWord(effect)+", so it installs nothing today")
	}
	if u.assignment != nil && strings.EqualFold(r.text(u.assignment.body, "enforcementMode"), "DoNotEnforce") {
		notes = append(notes, "the assignment is not enforced, so it installs nothing today")
	}
	return notes, true
}

// installs works a rule out for the first type of resource on which it installs an extension.
func (r *policyReader) installs(rule, deployment *tree.Node, c condition) (found []*policyDeclaration, applies bool) {
	for _, resourceType := range subjectTypes {
		r.subject = &subject{resourceType: resourceType}
		where := c.reach(r.get(rule, "if"), false)
		if where.never {
			continue
		}
		applies = true
		if found = r.deployedOnEachOS(deployment, c.scope, where); len(found) > 0 {
			break
		}
	}
	return found, applies
}

// deployedOnEachOS works a deployment out once, or for each system if it turns on that.
func (r *policyReader) deployedOnEachOS(deployment *tree.Node, in *scope, where reach) (found []*policyDeclaration) {
	r.subject.osAsked = false
	notes := r.notes
	found = r.deployed(deployment, in, where)
	if !r.subject.osAsked {
		return found
	}
	found, r.notes = nil, notes
	for _, os := range []fleet.OS{fleet.Linux, fleet.Windows} {
		if narrowed := where.and(reachOf(termOf(osField, string(os)))); !narrowed.never {
			r.subject.os = os
			found = append(found, r.deployed(deployment, in, narrowed)...)
		}
	}
	return found
}

func (r *policyReader) deployed(deployment *tree.Node, in *scope, where reach) (found []*policyDeclaration) {
	template := r.get(deployment, "template")
	if !template.Is(tree.Object) {
		r.note("the deployment on line %d of %s is not followed, since its template is not in this file",
			deployment.Line, r.File.Name)
		return nil
	}
	a := r.newARMFile()
	a.template(r.newScope(template, r.get(deployment, "parameters"), in), template, fleet.ID{})
	for _, set := range a.sets {
		for _, e := range set.extensions {
			r.tidy(e)
			r.nameByType(e)
			found = append(found, &policyDeclaration{extension: e, carrier: set.id.Type, reach: where})
		}
	}
	if len(found) > 0 {
		for _, other := range distinct(a.others) {
			found[0].extension.note("the policy also deploys %s, which Holdfast does not", other)
		}
	}
	return found
}

// nameByType renames an extension whose name differs from one resource to the next.
func (s *session) nameByType(e *extension) {
	varies := slices.ContainsFunc(s.unknownsIn(tree.String(e.name)), func(u *unknown) bool { return u.reference != "" })
	if varies && nameForm.MatchString(e.Type) {
		e.name = e.Type
		e.note("the policy names it after each resource; " +
			"one of this type under any name will do while nothing else differs")
	}
}

// systemOf returns the operating system that an extension is for, by what is known of it or else by its type.
func systemOf(e *extension) fleet.OS {
	name := strings.ToLower(e.String())
	linux := strings.Contains(name, "linux")
	windows := strings.Contains(name, "windows")
	switch known := wellknown.OnlyOn(e.ExtensionType); {
	case known != "" || linux == windows:
		return known
	case linux:
		return fleet.Linux
	}
	return fleet.Windows
}

func (r *policyReader) declarePolicy(found *policyDeclaration) {
	e := found.extension
	if os := systemOf(e); os != "" {
		found.reach = found.reach.and(reachOf(termOf(osField, string(os))))
		if found.reach.never {
			r.note("%s is left out of %s, since it runs only on %s", e.name, found.definition.title, os)
			return
		}
	}
	origin := "from the policy " + found.definition.title
	name := e.label()
	if found.assignment != nil {
		origin += ", as assigned by " + found.assignment.title
		name += "-" + found.assignment.name
	}
	var overlapping *policyDeclaration
	for _, earlier := range r.declared {
		switch {
		case !r.spend(valueCost), earlier.carrier != found.carrier, !earlier.extension.Is(e.ExtensionType):
		case slices.Equal(earlier.extension.traits(), e.traits()) && earlier.reach.equals(found.reach):
			remark(earlier.draft.root, "also %s", origin)
			return
		case earlier.extension.content() != e.content() && earlier.reach.mayMeet(found.reach):
			overlapping = earlier
		}
	}
	d := r.declare("ExtensionSet", strings.TrimSuffix(name, "-")+machineSuffix(found.carrier), "extensions")
	found.draft = d
	r.declared = append(r.declared, found)
	d.root.Comments = append([]string{origin}, found.notes...)
	if unsaid := distinct(found.reach.unsaid); len(unsaid) > 0 {
		remark(d.root, "this may match more than the policy does, so narrow it before you enforce; "+
			"a selector cannot say: %s",
			phrase.List(unsaid, 20))
	}
	if found.assignment == nil {
		remark(d.root,
			"no assignment says where it applies, so this matches in every subscription that Holdfast watches")
	}
	chosen := found.reach.selection
	if overlapping != nil {
		chosen.match = r.keepApart(found, overlapping)
	}
	r.addSelection(d, chosen, found.carrier)
	r.addExtension(d, e)
}

// keepApart returns the match for a declaration that disagrees with an earlier one on some scale sets.
// They would be held, so a person has to say which of them it is for.
func (r *policyReader) keepApart(later, earlier *policyDeclaration) selector {
	why := "ExtensionSet/" + earlier.draft.name + " declares this extension differently, " +
		"and a scale set that both match is held; " +
		"name the scale sets that this one is for and exclude them there, or delete one of the two"
	match := slices.DeleteFunc(slices.Clone(later.reach.match), func(t term) bool { return t.field == nameField })
	if at := later.reach.match.index(attribute{field: nameField}); at >= 0 {
		why += "; the policy asks for " + phrase.Or(later.reach.match[at].values)
	}
	return match.and(termOf(nameField, r.placeholder("scaleSet", why, "").Text))
}
