package wellknown

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/test/testenv"
	"holdfast/internal/test/testenv/manual"
)

const (
	password     = "hunter2hunter2"
	linuxLogin   = "publisher: Microsoft.Azure.ActiveDirectory, type: AADSSHLoginForLinux"
	linuxMonitor = "publisher: Microsoft.Azure.Monitor, type: AzureMonitorLinuxAgent"
	linuxScript  = "publisher: Microsoft.Azure.Extensions, type: CustomScript"
	linuxVault   = "publisher: Microsoft.Azure.KeyVault, type: KeyVaultForLinux"
)

// declare names its extensions e0, e1 and so on.
func declare(t *testing.T, match string, extensions ...string) *spec.Declarations {
	t.Helper()
	text := "apiVersion: holdfast/v1\nkind: ExtensionSet\nname: s\nmatch: {" + match + "}\nextensions:\n"
	for i, extension := range extensions {
		if !strings.Contains(extension, "absent") {
			extension += ", version: '1.0'"
		}
		text += fmt.Sprintf("  - {name: e%d, %s}\n", i, extension)
	}
	declarations, err := spec.Parse([]spec.File{{Name: "s.yaml", Data: []byte(text)}})
	if err != nil {
		t.Fatal(err)
	}
	return declarations
}

// validated returns all that validate would note.
func validated(declarations *spec.Declarations) (notices []string) {
	for _, notice := range append(declarations.Notices, InDeclarations(declarations)...) {
		notices = append(notices, notice.String())
	}
	return notices
}

func planned(declarations *spec.Declarations, set fleet.Resource) []string {
	var wanted []*drift.DesiredExtension
	for _, e := range declarations.ExtensionSets[0].Extensions {
		wanted = append(wanted, &drift.DesiredExtension{Content: drift.Content{Extension: e}, Set: "s"})
	}
	return OnScaleSet(&set, wanted)
}

// expectNotice wants exactly one notice with the words, or none for "".
func expectNotice(t *testing.T, name string, notices []string, words string) {
	t.Helper()
	if all := strings.Join(notices, "\n"); len(notices) != min(1, len(words)) || !strings.Contains(all, words) || strings.Contains(all, password) {
		t.Errorf("%s: got %q, want %q", name, notices, words)
	}
}

func TestEachExtensionIsNoticedOnTheOtherSystemOnly(t *testing.T) {
	page := manual.Read(t, "internal/spec/wellknown/README.md")
	for _, p := range products {
		for os, other := range map[fleet.OS]fleet.OS{fleet.Linux: fleet.Windows, fleet.Windows: fleet.Linux} {
			h := p.on(os)
			if h.Publisher == "" {
				continue
			}
			instead := "use " + p.on(other).String()
			if p.on(other).Publisher == "" {
				instead = "leave it out"
			}
			if got := OnlyOn(h); got != os {
				t.Errorf("%s is only on %q", h, got)
			}
			if !strings.Contains(page, "`"+h.String()+"`") {
				t.Errorf("internal/spec/wellknown/README.md leaves out %s", h)
			}
			extension := "publisher: " + strings.ToLower(h.Publisher) + ", type: " + strings.ToUpper(h.Type)
			expectNotice(t, h.Type, validated(declare(t, "os: "+string(other), extension)), "; "+instead)
			expectNotice(t, h.Type, validated(declare(t, "os: "+string(os), extension)), "")

			anywhere := declare(t, "all: true", extension)
			expectNotice(t, h.Type, validated(anywhere), "")
			expectNotice(t, h.Type, planned(anywhere, fleet.Resource{OS: other}), "match.os: "+string(os)+", and "+instead)
			expectNotice(t, h.Type, planned(anywhere, fleet.Resource{OS: os}), "")
			expectNotice(t, h.Type, planned(anywhere, fleet.Resource{}), "")

			absent := declare(t, "os: "+string(other), extension+", state: absent, requiredAtCreation: false")
			expectNotice(t, h.Type, append(validated(absent), planned(absent, fleet.Resource{OS: other})...), "")
		}
	}
}

func TestMixedUpSystemsAreNoticed(t *testing.T) {
	expectNotice(t, "both in one set", validated(declare(t, "all: true", linuxLogin, "publisher: Microsoft.Compute, type: CustomScriptExtension")),
		"s.yaml:1: e0 runs only on Linux and e1 only on Windows")
	expectNotice(t, "halves of two names", validated(declare(t, "all: true", "publisher: Microsoft.Compute, type: CustomScript")),
		"use Microsoft.Azure.Extensions/CustomScript on Linux")
	expectNotice(t, "somebody else's namesake", validated(declare(t, "os: windows", "publisher: Contoso, type: CustomScript")), "")
}

func TestWhatBelongsInProtectedSettingsIsNoticedOnce(t *testing.T) {
	script := "#!/bin/sh\n./install --password " + password + "\n"
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	if _, err := zipper.Write([]byte(script)); err != nil || zipper.Close() != nil {
		t.Fatal(err)
	}
	encode := base64.StdEncoding.EncodeToString
	fabric := "publisher: Microsoft.Azure.ServiceFabric, type: ServiceFabricLinuxNode"
	for _, c := range []struct{ extension, settings, want string }{
		{linuxScript, `{"ManagedIdentity": {}}`, "has managedIdentity in settings"},
		{linuxScript, `{"storageAccountName": "scripts"}`, "has storageAccountName in settings"},
		{linuxScript, `{"storageAccountKey": "` + password + `"}`, "looks like a secret"},
		{linuxScript, `{"fileUris": ["https://a.example/s.sh?sig=` + password + `"]}`, "looks like a secret"},
		{linuxScript, `{"script": "` + encode([]byte(script)) + `"}`, "looks like a secret"},
		{linuxScript, `{"script": "` + encode(zipped.Bytes()) + `"}`, "looks like a secret"},
		{linuxScript, `{"script": "` + encode([]byte("apt-get update")) + `", "storageAccountKey": "", "managedIdentity": null}`, ""},
		{linuxScript, `{"script": "not base64!", "commandToExecute": "echo managedIdentity"}`, ""},
		{linuxMonitor, `{"proxy": {"mode": "application", "username": "me"}}`, "has proxy.username in settings"},
		{linuxMonitor, `{"proxy": {"password": "` + password + `"}}`, "looks like a secret"},
		{linuxMonitor, `{"proxy": "none", "authentication": {"managedIdentity": {}}}`, ""},
		{fabric, `{"StorageAccountKey1": "` + password + `"}`, "looks like a secret"},
		{fabric, `{"StorageAccountKey2": "$KEY"}`, "has StorageAccountKey2 in settings"},
	} {
		declared := declare(t, "os: linux", c.extension+", settings: "+c.settings)
		expectNotice(t, c.settings, validated(declared), c.want)

		live := fleet.Resource{Extensions: []fleet.Extension{{Name: "live", ExtensionType: declared.ExtensionSets[0].Extensions[0].ExtensionType(), Settings: json.RawMessage(c.settings)}}}
		expectNotice(t, "declared and live: "+c.settings, planned(declared, live), "")
		if c.want != "" {
			c.want = "live seems to have a secret"
		}
		expectNotice(t, "live only: "+c.settings, planned(declare(t, "os: linux", c.extension), live), c.want)
	}
}

func TestSettingsThatDoNotFitTheIdentitiesAreNoticed(t *testing.T) {
	none, system, user, both := fleet.Identity{}, fleet.Identity{System: true}, fleet.Identity{User: true}, fleet.Identity{System: true, User: true}
	for _, c := range []struct {
		extension string
		has       fleet.Identity
		want      string
	}{
		{linuxMonitor, user, "under authentication.managedIdentity"},
		{linuxMonitor, both, ""},
		{linuxMonitor + ", settings: {authentication: {managedIdentity: {identifier-name: client_id}}}", user, ""},
		{linuxVault, both, "under authenticationSettings"},
		{linuxVault, system, ""},
		{linuxVault + ", settings: {authenticationSettings: {msiClientId: a}}", user, ""},
		{linuxScript, none, ""},
		{linuxScript + ", protectedSettings: {managedIdentity: {}}", user, "the system-assigned identity"},
		{linuxScript + ", protectedSettings: {managedIdentity: {}}", system, ""},
		{linuxScript + ", protectedSettings: {managedIdentity: {clientId: a}}", none, "has none"},
		{linuxScript + ", protectedSettings: {managedIdentity: {clientId: a}}", user, ""},
	} {
		declarations := declare(t, "os: linux", c.extension)
		expectNotice(t, c.extension, planned(declarations, fleet.Resource{Identity: c.has}), c.want)
		expectNotice(t, "Flexible: "+c.extension, planned(declarations, fleet.Resource{Identity: c.has, Flexible: true}), "")
	}
}

func TestTheExamplesGiveNoNotice(t *testing.T) {
	declarations, err := spec.Load(filepath.Join(testenv.Root(t), "examples"))
	if err != nil {
		t.Fatal(err)
	}
	expectNotice(t, "examples", validated(declarations), "")
	if problems := Incomplete(declarations); problems != nil {
		t.Errorf("got %v", problems)
	}
}

func TestANearMissOfAWellKnownTypeIsNoticed(t *testing.T) {
	const script, monitor = "Microsoft.Azure.Extensions/CustomScript", "Microsoft.Azure.Monitor/AzureMonitorLinuxAgent"
	for declared, meant := range map[string]string{
		"Microsoft.Azure.Extension/CustomScript":            script,
		"Micorsoft.Azure.Extensions/CustomScirpt":           script,
		"Microsoft.Azure.Extensions/CustomScripts":          script,
		"Microsoft.Extensions/CustomScript":                 script,
		"Microsoft.Azure.Monitoring/AzureMonitorLinuxAgent": monitor,
		"Microsoft.Azure.Monitor/AzureMonitorAgentLinux":    monitor,
		"Microsoft.Azure.Extension/DockerExtension":         "Microsoft.Azure.Extensions",

		"microsoft.azure.extensions/customscript":                   "",
		"Microsoft.Azure.Extensions/DockerExtension":                "",
		"Microsoft.Azure.ActiveDirectory.LinuxSSH/AADLoginForLinux": "",
		"Microsoft.Azure.KeyVault.Edp/KeyVaultForLinux":             "",
		"Microsoft.Azure.ServiceFabric.MC/ServiceFabricMCNode":      "",
		"Microsoft.HpcCompute/AmdGpuDriverLinux":                    "",
		"Microsoft.Compute/BGInfo":                                  "",
		"Microsoft.Compute/VMAccessAgent":                           "",
		"Microsoft.AKS/Compute.AKS.Linux.Billing":                   "",
		"Datadog.Agent/DatadogLinuxAgent":                           "",
	} {
		publisher, kind, _ := strings.Cut(declared, "/")
		if meant != "" {
			meant = fmt.Sprintf("s.yaml:6: e0 is declared as %s, which Holdfast does not know; did you mean %q?", declared, meant)
		}
		for _, state := range []string{"", ", state: absent"} {
			expectNotice(t, declared, validated(declare(t, "all: true", "publisher: "+publisher+", type: "+kind+state)), meant)
		}
	}
}

func TestAnEnforcedExtensionThatCouldNotBePutBackIsNamed(t *testing.T) {
	const oms = "publisher: Microsoft.EnterpriseCloud.Monitoring, type: OmsAgentForLinux"
	for extension, want := range map[string]string{
		oms:                                  "s.yaml:6: e0 is enforced, but will not be added",
		oms + ", protectedSettings: unknown": "it needs workspaceKey",
		linuxScript:                          "it needs commandToExecute",
		linuxScript + ", settings: {fileUris: [a]}":      "it needs commandToExecute",
		"publisher: Contoso, protectedSettings: unknown": "its protected settings are unknown",

		oms + ", protectedSettings: none":                   "",
		oms + ", state: absent":                             "",
		linuxScript + ", settings: {commandToExecute: ls}":  "",
		linuxScript + ", settings: {script: bHM=}":          "",
		linuxScript + ", protectedSettings: {script: bHM=}": "",
		linuxLogin:           "",
		"publisher: Contoso": "",
	} {
		declarations := declare(t, "all: true", extension)
		var warnings []string
		for _, problem := range Incomplete(declarations) {
			warnings = append(warnings, problem.String())
		}
		expectNotice(t, extension, warnings, want)

		declarations.ExtensionSets[0].Mode = spec.Audit
		if problems := Incomplete(declarations); problems != nil {
			t.Errorf("%s, audited: got %v", extension, problems)
		}
	}
}
