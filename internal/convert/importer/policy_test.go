package importer

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/test/testenv/assert"
)

// rule installs one extension wherever a condition holds.
func rule(condition string) string {
	return `{"if": ` + condition + `, "then": {"effect": "deployIfNotExists", "details": {"deployment": {"properties": {
		"parameters": {"n": {"value": "[field('name')]"}, "t": {"value": "[field('type')]"}, "v": {"value": "[parameters('version')]"}},
		"template": {"parameters": {"n": {}, "t": {}, "v": {}}, "resources": [
			{"type": "[concat(parameters('t'), '/extensions')]", "name": "[concat(parameters('n'), '/a')]",
			"properties": {"publisher": "p", "type": "a", "typeHandlerVersion": "[parameters('v')]"}}]}}}}}}`
}

func definition(condition string) string {
	return `{"name": "d", "properties": {"parameters": {"version": {"defaultValue": "1.0"}, "open": {}, "off": {"defaultValue": false}},
		"policyRule": ` + rule(condition) + `}}`
}

func assignment(name, more string) string {
	return `{"name": "` + name + `", "properties": {"policyDefinitionId": "/providers/Microsoft.Authorization/policyDefinitions/d", ` + more + `}}`
}

const onScaleSets = `{"field": "type", "equals": "Microsoft.Compute/virtualMachineScaleSets"}`

func TestAConditionBecomesASelector(t *testing.T) {
	for _, c := range []struct{ condition, selector, note string }{
		{onScaleSets, "all: true", "every subscription"},
		{`{"field": "type", "equals": "microsoft.compute/virtualmachines"}`, "all: true types: [vm]", "every subscription"},
		{`{"field": "type", "equals": "Microsoft.HybridCompute/machines"}`, "all: true types: [arc]", "every subscription"},
		{`{"field": "name", "like": "web-*"}`, `names: ["web-*"]`, ""},
		{`{"value": "[resourceGroup().name]", "notContains": "lab"}`, `all: true exclude: - resourceGroups: ["*lab*"]`, ""},
		{`{"field": "[concat('tags[', 'env', ']')]", "exists": true}`, `tags: env: "*"`, ""},
		{`{"anyOf": [{"field": "tags.env", "equals": "a"}, {"field": "tags['ENV']", "equals": "b"}]}`, "tags: env: [a, b]", ""},
		{`{"anyOf": [{"field": "tags.env", "equals": "a"}, {"field": "name", "equals": "b"}]}`, "all: true", "involves the tag env"},
		{`{"not": {"field": "Microsoft.Compute/virtualMachines/storageProfile.osDisk.osType", "like": "Windows*"}}`, "os: linux", ""},
		{`{"field": "tags.env", "equals": "a*"}`, "all: true", "cannot say: tags.env"},
		{`{"field": "location", "in": "[parameters('open')]"}`, `locations: - "${fill:open}"`, "the parameter open has no value"},
		{`{"field": "[concat('tags[', parameters('open'), ']')]", "equals": "x"}`, `tags: "${fill:open}": x`, ""},
		{`{"value": "[parameters('off')]", "equals": true}`, "all: true", "the parameter off, by which the policy now applies to nothing"},
		{`{"count": {"field": "a[*]"}, "greater": 0}`, "all: true", "cannot say: a count on line"},
	} {
		r := imported(t, "policy", definition(c.condition))
		wantText(t, withoutComments(r), "mode: audit match: "+c.selector+" extensions: - name: a")
		wantText(t, strings.Join(r.Notes, "\n"), c.note)
	}
}

// drawnCondition is a condition, and what it means.
type drawnCondition struct {
	text  string
	holds func(*fleet.Resource) bool
}

func drawCondition(t *rapid.T, depth int) drawnCondition {
	shape := "test"
	if depth > 0 {
		shape = pick(t, "shape", "test", "not", "allOf", "anyOf")
	}
	switch shape {
	case "test":
		return pick(t, "test", []drawnCondition{
			{`{"field": "name", "like": "web*"}`, func(s *fleet.Resource) bool { return strings.HasPrefix(s.ID.Name, "web") }},
			{`{"field": "name", "like": "*1"}`, func(s *fleet.Resource) bool { return strings.HasSuffix(s.ID.Name, "1") }},
			{`{"field": "name", "notIn": ["web1", "api"]}`, func(s *fleet.Resource) bool { return s.ID.Name == "web2" }},
			{`{"field": "tags.env", "equals": "prod"}`, func(s *fleet.Resource) bool { return s.Tags["env"] == "prod" }},
			{`{"field": "tags.env", "equals": "dev"}`, func(s *fleet.Resource) bool { return s.Tags["env"] == "dev" }},
			{`{"field": "tags.env", "exists": "false"}`, func(s *fleet.Resource) bool { return s.Tags == nil }},
			{`{"field": "x/osType", "equals": "Linux"}`, func(s *fleet.Resource) bool { return s.OS == fleet.Linux }},
			{`{"field": "x/sku.capacity", "greater": 0}`, func(s *fleet.Resource) bool { return s.Capacity > 0 }},
		}...)
	case "not":
		inner := drawCondition(t, depth-1)
		return drawnCondition{`{"not": ` + inner.text + `}`, func(s *fleet.Resource) bool { return !inner.holds(s) }}
	}
	a, b := drawCondition(t, depth-1), drawCondition(t, depth-1)
	return drawnCondition{fmt.Sprintf(`{%q: [%s, %s]}`, shape, a.text, b.text), func(s *fleet.Resource) bool {
		if shape == "allOf" {
			return a.holds(s) && b.holds(s)
		}
		return a.holds(s) || b.holds(s)
	}}
}

func TestASelectorMatchesWhatItsPolicyDoesOrSaysThatItIsWider(t *testing.T) {
	var sets []*fleet.Resource
	for i := range 36 {
		sets = append(sets, &fleet.Resource{
			ID:       fleet.ID{Subscription: sampleGUID, Group: "rg", Name: []string{"web1", "web2", "api"}[i%3]},
			Tags:     []map[string]string{nil, {"env": "prod"}, {"env": "dev"}}[i/3%3],
			OS:       []fleet.OS{fleet.Linux, fleet.Windows}[i/9%2],
			Capacity: i / 18,
		})
	}
	rapid.Check(t, func(t *rapid.T) {
		c := drawCondition(t, 3)
		matches, wider := func(*fleet.Resource) bool { return false }, false
		r, err := try("policy", definition(c.text))
		if err == nil {
			matches = assert.Must(load(r.Text())).ExtensionSets[0].Matches
			wider = strings.Contains(strings.Join(r.Notes, "\n"), "may match more")
		}
		for _, set := range sets {
			if holds := c.holds(set); holds != matches(set) && (holds || !wider) {
				t.Fatalf("%s gives %v for %+v, unlike its import (%v)", c.text, holds, set, err)
			}
		}
	})
}

func TestAnAssignmentGivesTheScopeAndTheParameters(t *testing.T) {
	for _, c := range []struct{ more, want, note string }{
		{`"scope": "` + groupID + `", "parameters": {"version": {"value": "2.5"}}`, `resourceGroups: [rg] extensions: - name: a publisher: p version: "2.5"`, ""},
		{`"scope": "/providers/Microsoft.Management/managementGroups/corp", "notScopes": ["/providers/Microsoft.Management/managementGroups/pci"]`,
			"managementGroups: [corp] exclude: - managementGroups: [pci]", ""},
		{`"scope": "` + groupID + `", "notScopes": ["` + webID + `"]`, "resourceGroups: [rg] names: [web] extensions", ""},
		{`"enforcementMode": "DoNotEnforce"`, "mode: audit", "not enforced"},
		{`"overrides": [{"kind": "policyEffect", "value": "Disabled", "selectors": [{"kind": "resourceLocation", "in": ["eastus"]}]}]`,
			"exclude: - locations: [eastus]", ""},
	} {
		r := assert.Must(Import(Input{
			Format: "policy",
			File:   spec.File{Name: "assignment", Data: []byte(assignment("x", c.more))},
			More:   []spec.File{{Name: "definition", Data: []byte(definition(onScaleSets))}},
		}))
		checkPromises(t, r)
		wantText(t, withoutComments(r), c.want)
		wantText(t, strings.Join(r.Notes, "\n"), c.note)
	}
}

func TestAPolicyThatInstallsNothingSaysWhy(t *testing.T) {
	both := func(more, condition string) string {
		return "[" + assignment("x", more) + "," + definition(condition) + "]"
	}
	wantRefusal(t, "policy", assignment("x", `"scope": ""`), "definition d", "az policy definition show")
	wantRefusal(t, "policy", both(`"overrides": [{"kind": "policyEffect", "value": "Disabled"}]`, onScaleSets), "its effect is disabled")
	wantRefusal(t, "policy", both(`"scope": ""`, `{"value": "[parameters('off')]", "equals": true}`), "applies to nothing")
	wantRefusal(t, "policy", `{"if": `+onScaleSets+`, "then": {"effect": "deny"}}`, "deploying no extension")
}

func TestAssignmentsThatDisagreeOnAScaleSetLeaveAPlaceholder(t *testing.T) {
	newer := assignment("newer", `"scope": "`+groupID+`", "parameters": {"version": {"value": "2.0"}}`)
	for notScopes, placeholders := range map[string]int{"": 1, `"` + groupID + `"`: 0} {
		usual := assignment("usual", `"scope": "/subscriptions/`+sampleGUID+`", "notScopes": [`+notScopes+`]`)
		r := imported(t, "policy", "["+usual+","+newer+","+definition(onScaleSets)+"]")
		assert.Equal(t, "the declarations", declarationNames(r), "a-usual a-newer")
		assert.Equal(t, "the placeholders", r.Placeholders, placeholders)
	}
}

func TestAssignmentsAtTwoManagementGroupsMayMeetUnlessOneIsLeftOut(t *testing.T) {
	const groups = "/providers/Microsoft.Management/managementGroups/"
	newer := assignment("newer", `"scope": "`+groups+`pci", "parameters": {"version": {"value": "2.0"}}`)
	for notScopes, placeholders := range map[string]int{"": 1, `"` + groups + `pci"`: 0} {
		usual := assignment("usual", `"scope": "`+groups+`corp", "notScopes": [`+notScopes+`]`)
		for _, both := range []string{usual + "," + newer, newer + "," + usual} {
			r := imported(t, "policy", "["+both+","+definition(onScaleSets)+"]")
			assert.Equal(t, "the placeholders", r.Placeholders, placeholders)
		}
	}
}

func TestADefinitionImportsInEachFormThatPeopleKeepItIn(t *testing.T) {
	escaped := strings.ReplaceAll(definition(onScaleSets), `"[`, `"[[`)
	deployed := `{"contentVersion": "1", "resources": [{"type": "Microsoft.Authorization/policyDefinitions", ` + escaped[1:] + `]}`
	want := withoutComments(imported(t, "policy", definition(onScaleSets)))
	for _, format := range []string{"policy", "arm"} {
		for _, text := range []string{definition(onScaleSets), escaped, deployed} {
			assert.Equal(t, "the declaration", withoutComments(imported(t, format, text)), want)
		}
		for _, parameters := range []string{`{"version": {"value": "1.0"}}`, `{"version": {"type": "String", "defaultValue": "1.0"}}`} {
			r := assert.Must(Import(Input{
				Format: format, File: spec.File{Data: []byte(rule(onScaleSets))}, Parameters: &spec.File{Data: []byte(parameters)},
			}))
			assert.Equal(t, "the declaration of a rule", withoutComments(r), want)
		}
	}
}
