//go:build interop

package template_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"holdfast/internal/jsonvalue"
	"holdfast/internal/test/testenv"
)

// Bicep only warns of an unknown property or type, so every warning counts. Its linter, which is about style, is off.
var diagnostic = regexp.MustCompile(`(?m)^.* : (Warning|Error) .*$`)

// ARM takes the scope of a role assignment as text. Bicep takes only a resource that the file declares,
// which a user's own subnet is not, so that one property is left out of the check.
var subnetScope = regexp.MustCompile(`"scope":\s*"Microsoft\.Network/virtualNetworks/[^"]+/subnets/[^"]+",`)

type nestedDeployment struct {
	Type       string           `json:"type"`
	APIVersion string           `json:"apiVersion"`
	Name       string           `json:"name"`
	Properties nestedProperties `json:"properties"`
}

type nestedProperties struct {
	Mode       string                `json:"mode"`
	Options    map[string]string     `json:"expressionEvaluationOptions"`
	Template   json.RawMessage       `json:"template"`
	Parameters map[string]givenValue `json:"parameters"`
}

type givenValue struct {
	Value json.RawMessage `json:"value"`
}

// nest makes one template of several, by name, since Bicep takes seconds to start.
func nest(t *testing.T, templates map[string]string) []byte {
	outer := struct {
		Schema    string             `json:"$schema"`
		Resources []nestedDeployment `json:"resources"`
	}{Schema: "https://schema.management.azure.com/schemas/2019-04-01/deploymentTemplate.json#"}
	for name, text := range templates {
		var inner struct {
			Parameters map[string]struct{ Type string }
		}
		must(t, json.Unmarshal([]byte(text), &inner))
		given := map[string]givenValue{}
		for parameter, declared := range inner.Parameters {
			given[parameter] = givenValue{json.RawMessage(`"any"`)}
			if strings.HasSuffix(strings.ToLower(declared.Type), "object") {
				given[parameter] = givenValue{json.RawMessage(`{}`)}
			}
		}
		outer.Resources = append(outer.Resources, nestedDeployment{
			Type: "Microsoft.Resources/deployments", APIVersion: "2022-09-01", Name: name,
			Properties: nestedProperties{
				Mode:       "Incremental",
				Options:    map[string]string{"scope": "inner"},
				Template:   json.RawMessage(subnetScope.ReplaceAllString(text, "")),
				Parameters: given,
			},
		})
	}
	return jsonvalue.Encode(outer)
}

// typeCheck returns what Bicep has against some templates. Each line names a file that is called after one of them.
func typeCheck(t *testing.T, templates map[string]string) (problems []string) {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "t.json"), nest(t, templates), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "bicepconfig.json"), []byte(`{"analyzers": {"core": {"enabled": false}}}`), 0o600))
	for _, args := range [][]string{{"decompile", "t.json"}, {"build", "t.bicep", "--no-restore", "--outfile", "built.json"}} {
		cmd := exec.CommandContext(t.Context(), testenv.Program(t, "bicep"), args...)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("bicep %s: %v\n%s", args[0], err, out)
		}
		problems = diagnostic.FindAllString(string(out), -1)
	}
	return problems
}

func TestBicepKnowsEveryPropertyOfTheExamples(t *testing.T) {
	texts := examples(t)
	texts["what they leave out"] = head + "network: {subnet: " + subnets + "a}\n" +
		"controlPlane: {count: 1, firstAddress: 10.0.0.9, " + machines + "}\npools:\n" +
		"- {name: a, count: 1, size: S, image: {publisher: p, offer: o, sku: s, plan: true}, systemIdentity: true, upgradePolicy: Rolling,\n" +
		"   healthProbe: " + outside + "Microsoft.Network/loadBalancers/l/probes/p, backendPools: " + outside + "Microsoft.Network/loadBalancers/l/backendAddressPools/p}\n" +
		"- {name: b, count: 1, type: availabilitySet, os: windows, " + machines + "}" +
		extensionSet("x", `extensions:
- {name: early, publisher: P, version: 1.0, settings: {}, suppressFailures: true, enableAutomaticUpgrade: true}
- name: late
  publisher: P
  version: 1.0
  provisionAfter: early
  protectedSettingsFromKeyVault: {secretUrl: "https://v.vault.azure.net/secrets/s/1", sourceVault: `+outside+`Microsoft.KeyVault/vaults/v}`)
	templates := map[string]string{}
	for name, text := range texts {
		doc, _ := write(t, build(t, text))
		templates[name] = doc.text
	}
	// One has a mistake, to show that Bicep would notice.
	templates["mistaken"] = strings.Replace(templates["pools"], `"createOption"`, `"creation":1,"createOption"`, 1)

	problems := typeCheck(t, templates)
	if len(problems) != 1 || !strings.Contains(problems[0], "mistaken") || !strings.Contains(problems[0], "creation") {
		t.Errorf("want only the mistake, and got:\n%s", strings.Join(problems, "\n"))
	}
}
