package importer

import (
	"regexp"
	"slices"
	"strings"

	"holdfast/internal/document/tree"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
)

// condition reads the "if" of a policy's rule.
type condition struct {
	*scope
	// lenient names a test of parameters that fails, and goes on as if it had passed.
	lenient bool
	// anyType does the same for tests of the type, in a rule that starts from another resource than the machine.
	anyType bool
}

// reach is where a condition holds, or with negated where it does not.
func (c condition) reach(n *tree.Node, negated bool) reach {
	if !c.spend(valueCost) {
		return reach{}
	}
	if inner := c.get(n, "not"); inner != nil {
		return c.reach(inner, !negated)
	}
	parts, needsAll := c.get(n, "allOf"), !negated
	if parts == nil {
		parts, needsAll = c.get(n, "anyOf"), negated
	}
	if parts == nil {
		return c.test(n, negated)
	}
	if !parts.Is(tree.List) {
		c.fail(parts.Line, "allOf and anyOf must be lists; check the brackets")
	}
	var reaches []reach
	for _, part := range parts.Items {
		reaches = append(reaches, c.reach(part, negated))
	}
	if !needsAll {
		return anyOf(reaches)
	}
	var where reach
	for _, each := range reaches {
		c.spend(valueCost * (len(where.exclude) + len(where.unsaid) + where.match.size()))
		where = where.and(each)
	}
	return where
}

// comparisonTest is one operator of Azure Policy, with what it compares to.
type comparisonTest struct {
	// operator is in lower case, and without its "not".
	operator string
	operand  *tree.Node
}

// test reads a condition that has no others in it.
func (c condition) test(n *tree.Node, negated bool) reach {
	var t comparisonTest
	for _, m := range n.Pairs() {
		if key := strings.ToLower(m.Key); !slices.Contains([]string{"field", "value", "count"}, key) {
			var opposite bool
			t.operator, opposite = strings.CutPrefix(key, "not")
			t.operand = c.value(m.Value)
			negated = negated != opposite
		}
	}
	name, left := c.leftSide(n)
	var where reach
	switch {
	case t.operand == nil:
		where = unsaidReach(name)
	case left == nil && takesPlaceholder(name) && c.lacksOnlyParameters(t.operand):
		where = t.fieldReach(name)
	case holdsUnknown(t.operand), holdsUnknown(left), hasUnknown(name):
		where = unsaidReach(c.because(name, tree.NewList(t.operand, left)))
	case strings.EqualFold(name, "type") && c.anyType:
		where = unsaidReach("the type " + firstWord(t.operand.Text))
	case left != nil:
		where = t.decide(name, left)
	default:
		where = t.fieldReach(name)
	}
	if negated {
		where = where.not()
	}
	if where.never && c.lenient && left != nil && !strings.EqualFold(name, "type") {
		return unsaidReach(name + ", by which the policy now applies to nothing")
	}
	return where
}

// takesPlaceholder reports whether a selector has a place for whatever value a field is compared to.
func takesPlaceholder(name string) bool {
	return tagAlias.MatchString(name) || fleet.HasName([]string{"location", "name", groupPart}, name)
}

// lacksOnlyParameters reports whether a person could write a value out, given the policy's parameters.
func (c condition) lacksOnlyParameters(value *tree.Node) bool {
	return !slices.ContainsFunc(c.unknownsIn(value), func(u *unknown) bool { return len(u.missing) == 0 })
}

// groupPart is what a test's value is called where it is the name of the resource's group, or its subscription.
const (
	groupPart        = "resourceGroup().name"
	subscriptionPart = "subscription().subscriptionId"
)

var parameterName = regexp.MustCompile(`(?i)parameters\(\s*'([\w -]+)'`)

// leftSide names what a test is about. It also gives the value of that, unless it is a field of the resource.
func (c condition) leftSide(n *tree.Node) (name string, value *tree.Node) {
	if counted := n.Get("count"); counted != nil {
		return "a count on line " + lineOf(counted), tree.String(c.targetValue("name"))
	}
	if field := c.field(n, "field"); field != nil {
		switch {
		case tagAlias.MatchString(field.Text) && c.lacksOnlyParameters(field):
		case hasUnknown(field.Text):
			return "a field on line " + lineOf(n), field
		case strings.EqualFold(field.Text, "type"):
			return "type", c.subjectField("type")
		}
		return field.Text, nil
	}
	value = c.value(n.Get("value"))
	switch value.Scalar() {
	case c.targetValue("name"):
		return "name", nil
	case c.targetValue("location"):
		return "location", nil
	case c.targetValue("resourceGroup"):
		return groupPart, nil
	case c.targetValue("subscription"):
		return subscriptionPart, nil
	case c.subject.resourceType:
		return "type", value
	}
	if parameter := parameterName.FindStringSubmatch(n.Get("value").Scalar()); parameter != nil {
		return "a test of the parameter " + parameter[1], value
	}
	return "a test on line " + lineOf(n), value
}

// textsOf returns a list's single values, and reports whether that is all of it.
func textsOf(list *tree.Node) (texts []string, ok bool) {
	for _, item := range list.Elements() {
		if !item.IsScalar() {
			return nil, false
		}
		texts = append(texts, item.Text)
	}
	return texts, list.Is(tree.List)
}

// globs returns patterns of which a value must fit one to pass the test, and reports whether there are such.
func (t comparisonTest) globs() (patterns []string, ok bool) {
	text := t.operand.Text
	switch {
	case t.operator == "in" && hasUnknown(text):
		return []string{text}, true
	case t.operator == "in":
		patterns, ok = textsOf(t.operand)
		return patterns, ok && !slices.ContainsFunc(patterns, isGlob)
	case !t.operand.IsScalar():
		return nil, false
	case t.operator == "equals":
		return []string{text}, !isGlob(text)
	case t.operator == "like":
		return []string{text}, !strings.Contains(text, "?")
	case t.operator == "contains":
		return []string{"*" + text + "*"}, !isGlob(text)
	}
	return nil, false
}

func fitsAny(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return spec.Glob(pattern, text) })
}

// decide works out a test whose both sides are known. Azure Policy compares text in any letter case.
func (t comparisonTest) decide(name string, left *tree.Node) reach {
	if patterns, ok := t.globs(); ok && left.IsScalar() {
		return reach{never: !fitsAny(patterns, left.Text)}
	}
	if slices.Contains([]string{"greater", "greaterorequals", "less", "lessorequals"}, t.operator) {
		if answer := armFunctions[t.operator].do([]*tree.Node{left, t.operand}); answer != nil {
			return reach{never: answer.Text == "false"}
		}
	}
	if t.operator == "equals" && left.Kind == t.operand.Kind {
		return reach{never: !equal(left, t.operand)}
	}
	return unsaidReach(name)
}

var (
	tagAlias = regexp.MustCompile(`(?i)^tags(?:\['(.+)'\]|\[(.+)\]|\.(.+))$`)
	// nameGlob is what a selector takes for a name.
	nameGlob = regexp.MustCompile(`^[\pL\pN\pM_().*-]+$`)
)

// fieldReach is where a field of the resource passes a test.
func (t comparisonTest) fieldReach(alias string) reach {
	patterns, ok := t.globs()
	if t.operator == "exists" && !hasUnknown(t.operand.Text) {
		return existsReach(alias, strings.EqualFold(t.operand.Text, "true"))
	}
	switch name, tag := strings.ToLower(alias), tagAlias.FindStringSubmatch(alias); {
	case name == "tags" && t.operator == "containskey" && t.operand.IsScalar():
		return reachOf(term{attribute{tagField, t.operand.Text}, []string{anyValue}})
	case !ok:
	case len(patterns) == 0:
		return reach{never: true}
	case tag != nil:
		return reachOf(term{attribute{tagField, tagName(tag)}, patterns})
	case name == "location" && !slices.ContainsFunc(patterns, isGlob):
		return locationReach(patterns)
	case isOSAlias(name):
		return osReach(patterns)
	case name == "name", name == "fullname":
		return namesReach(nameField, patterns)
	case alias == groupPart:
		return namesReach(groupField, patterns)
	case alias == subscriptionPart && areSubscriptions(patterns):
		return reachOf(termOf(subscriptionField, patterns...))
	}
	return unsaidReach(shortAlias(alias))
}

func areSubscriptions(ids []string) bool {
	return !slices.ContainsFunc(ids, func(id string) bool { return !fleet.IsSubscription(id) })
}

// tagName takes what tagAlias finds. Within quotes, a quote is doubled.
func tagName(found []string) string {
	return strings.ReplaceAll(found[1], "''", "'") + found[2] + found[3]
}

// namesReach leaves out the patterns that no name can fit.
func namesReach(f field, patterns []string) reach {
	fitsNoName := func(pattern string) bool { return !nameGlob.MatchString(pattern) && !hasUnknown(pattern) }
	return reachOf(termOf(f, slices.DeleteFunc(patterns, fitsNoName)...))
}

func osReach(patterns []string) reach {
	linux := fitsAny(patterns, string(fleet.Linux))
	windows := fitsAny(patterns, string(fleet.Windows))
	switch {
	case linux && windows:
		return reach{}
	case linux:
		return reachOf(termOf(osField, string(fleet.Linux)))
	case windows:
		return reachOf(termOf(osField, string(fleet.Windows)))
	}
	return unsaidReach("the system's name")
}

func existsReach(alias string, exists bool) reach {
	where := unsaidReach(shortAlias(alias))
	switch name, tag := strings.ToLower(alias), tagAlias.FindStringSubmatch(alias); {
	case tag != nil:
		where = reachOf(term{attribute{tagField, tagName(tag)}, []string{anyValue}})
	case strings.HasSuffix(name, "osprofile.linuxconfiguration"):
		where = reachOf(termOf(osField, string(fleet.Linux)))
	case strings.HasSuffix(name, "osprofile.windowsconfiguration"):
		where = reachOf(termOf(osField, string(fleet.Windows)))
	}
	if !exists {
		return where.not()
	}
	return where
}
