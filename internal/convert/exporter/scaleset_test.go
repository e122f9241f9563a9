package exporter

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/test/testenv"
	"holdfast/internal/test/testenv/assert"
)

var today = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func scaleSet(group, name string, live ...fleet.Extension) *fleet.Resource {
	return &fleet.Resource{
		ID:         fleet.ID{Subscription: "10000000-0000-4000-8000-000000000005", Group: group, Name: name},
		Location:   "westeurope",
		OS:         fleet.Linux,
		HasProfile: true,
		Extensions: live,
	}
}

func installed(name, publisher, extensionType string) fleet.Extension {
	return fleet.Extension{Name: name, ExtensionType: fleet.ExtensionType{Publisher: publisher, Type: extensionType}}
}

func estate(t *testing.T) *spec.Declarations {
	return assert.Must(spec.Load(filepath.Join(testenv.Root(t), "examples", "estate.yaml")))
}

// together parses ExtensionSets that match everything, each given as its name and then its fields.
func together(sets ...string) *spec.Declarations {
	var text strings.Builder
	for _, set := range sets {
		text.WriteString("---\napiVersion: holdfast/v1\nkind: ExtensionSet\nmatch: {all: true}\nname: " + set + "\n")
	}
	return assert.Must(spec.Parse([]spec.File{{Name: "in.yaml", Data: []byte(text.String())}}))
}

// exportFor returns the text without its comments, and the notices.
func exportFor(t *testing.T, declarations *spec.Declarations, o Options, sets ...*fleet.Resource) (code, notices string) {
	t.Helper()
	result, err := ForScaleSets(declarations, sets, o)
	assert.NoError(t, err)
	for line := range strings.Lines(string(result.Text)) {
		if !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "//") {
			code += line
		}
	}
	return code, strings.Join(result.Notices, "\n")
}

func wantNone(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}

func TestTheEstateExportsForAScaleSetInEveryStyle(t *testing.T) {
	for _, d := range dialects {
		if d.style == IgnoreChanges {
			continue
		}
		o := Options{Format: d.format, Style: d.style, Now: today}
		code, notices := exportFor(t, estate(t), o, scaleSet("RG-Shop", "web"))
		assert.Contains(t, d.format, code, "AADSSHLoginForLinux", "AzureMonitorLinuxAgent", "LinuxSensor",
			"https://westeurope.collector.example.com", "rg-shop/web", "contoso-westeurope.vault.azure.net/secrets/sensor-production")
		wantNone(t, code, "${target:", "sensor-staging", "OmsAgentForLinux", "ApplicationHealthLinux")
		assert.Contains(t, "the notices", notices, "OmsAgentForLinux is declared absent", "ApplicationHealthLinux is left out")

		lacksFlag := d.format == "capz" || d.style == Orchestrated
		hasFlag := strings.Contains(code, "automatic_upgrade_enabled") || strings.Contains(code, "enableAutomaticUpgrade")
		assert.Equal(t, "the flag is written", hasFlag, !lacksFlag)
		assert.Equal(t, "its lack is told", strings.Contains(notices, "without enableAutomaticUpgrade"), lacksFlag)
	}
}

func TestAnExceptionKeepsAnExtensionOutUntilItExpires(t *testing.T) {
	trading := scaleSet("rg-trading", "pricing")
	code, notices := exportFor(t, estate(t), Options{Format: "bicep", Now: today}, trading)
	wantNone(t, code, "sensor")
	assert.Contains(t, "the notices", notices, "sensor of ExtensionSet/estate-sensor-production is left out", "until 2099-12-31")

	code, _ = exportFor(t, estate(t), Options{Format: "bicep", Now: today.AddDate(70, 0, 0)}, trading)
	assert.Contains(t, "after it", code, "LinuxSensor")
}

func TestTheWholeEstateIsRefusedWithTheWayOut(t *testing.T) {
	_, err := Export(estate(t).ExtensionSets, Options{Format: "terraform", Now: today})
	if err == nil || !strings.Contains(err.Error(), "--target TARGET") {
		t.Errorf("got %v", err)
	}
}

func TestDeclarationsOfOneExtensionAreMerged(t *testing.T) {
	code, _ := exportFor(t, together(
		"a\nextensions: [{name: agent, publisher: p, version: '1.0', settings: {port: '80'}}]",
		"b\nextensions: [{name: agent, publisher: p, version: '1.0', enableAutomaticUpgrade: true}]",
		"c\nmode: audit\nextensions: [{name: agent, publisher: p, version: '2.0'}]",
	), Options{Format: "terraform"}, scaleSet("g", "web"))
	assert.Equal(t, "blocks", strings.Count(code, "extension {"), 1)
	assert.Contains(t, "the block", code, `"80"`, "automatic_upgrade_enabled", `"1.0"`)
}

func TestSecretsOfOneNameStayApart(t *testing.T) {
	set := func(name string) string {
		return name + "\nsecrets: {key: 'https://v.vault.azure.net/secrets/" + name + "'}\n" +
			"extensions: [{name: " + name + ", publisher: p, version: '1.0', protectedSettings: {" + name + ": '${secret:key}'}}]"
	}
	code, _ := exportFor(t, together(set("a"), set("b")), Options{Format: "bicep"}, scaleSet("g", "web"))
	assert.Contains(t, "the export", code,
		"secrets/a')\n@secure()\nparam web_key string", "a: web_key\n",
		"secrets/b')\n@secure()\nparam web_key_2 string", "b: web_key_2\n")
}

func TestWhatIsOnTheScaleSetIsMinded(t *testing.T) {
	agent := installed("old-name", "p", "agent")
	agent.Settings = json.RawMessage(`{"password": "hush"}`)
	agent.AutoUpgradeMinorVersion = new(false)
	web := scaleSet("g", "web", agent, installed("theirs", "q", "x"), installed("former", "p", "former"))
	code, notices := exportFor(t, together(`a
extensions:
- {name: agent, aliases: [old-name], publisher: p, version: '1.0'}
- {name: later, publisher: p, version: '1.0', provisionAfter: [agent]}
- {name: former, state: absent, removeAfter: agent}
- {name: AADLoginForWindows, publisher: Microsoft.Azure.ActiveDirectory, version: '1.0'}`), Options{Format: "bicep"}, web)

	assert.Contains(t, "the export", code, "name: 'old-name'", "[\n      'old-name'\n    ]", "autoUpgradeMinorVersion: false")
	assert.Contains(t, "the notices", notices, "old-name has settings on the scale set", "theirs is on the scale set",
		"keep it in that tool until then", "runs only on windows")
	wantNone(t, code, "AADLoginForWindows", "former")
	wantNone(t, code+notices, "hush")
}

func TestEachScaleSetGetsItsOwnIdentifiers(t *testing.T) {
	code, _ := exportFor(t, estate(t), Options{Format: "terraform", Now: today}, scaleSet("a", "web"), scaleSet("b", "web"))
	assert.Contains(t, "the export", code, `variable "web_key"`, `variable "web_key_2"`, "a/web", "b/web")
}

func TestWhatDoesNotAddUpIsRefused(t *testing.T) {
	const agent = "\nextensions: [{name: agent, publisher: p, version: '1.0'"
	web := scaleSet("g", "web")
	for reason, c := range map[string]struct {
		declarations *spec.Declarations
		set          *fleet.Resource
	}{
		"disagree on agent (settings)": {together("a"+agent+", settings: {a: b}}]", "b"+agent+", settings: {a: c}}]"), web},
		"cannot be filled in":          {together("a" + agent + ", settings: {a: '${target:resourceGroup}'}}]"), scaleSet("g(1)", "web")},
		"protectedSettings: unknown":   {together("a" + agent + ", protectedSettings: unknown}]"), web},
		"provisioned after other":      {together("a" + agent + ", provisionAfter: [other]}]"), web},
		"no ExtensionSet matches it":   {estate(t), scaleSet("sandbox-1", "web")},
		"has no model":                 {together("a" + agent + "}]"), &fleet.Resource{ID: web.ID}},
	} {
		_, err := ForScaleSets(c.declarations, []*fleet.Resource{c.set}, Options{Format: "bicep", Now: today})
		if err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("want %q, got %v", reason, err)
		}
	}
}
