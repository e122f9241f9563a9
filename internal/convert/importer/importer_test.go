package importer

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/binary"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
	"holdfast/internal/test/testenv"
	"holdfast/internal/test/testenv/assert"
)

func TestEachSampleGivesItsDeclarationsAndNoSecret(t *testing.T) {
	for _, s := range samples() {
		t.Run(s.name, func(t *testing.T) {
			r := imported(t, s.format, string(s.data))
			wantGolden(t, s.name, r.Text())
			wantNoSecret(t, r)
			marked := regexp.MustCompile(`(?m)^[ -]*# `).ReplaceAllString(string(r.Text()), "")
			for _, note := range r.Notes {
				wantText(t, marked, regexp.MustCompile(`^\w+/[\w-]+: `).ReplaceAllString(note, ""))
			}
		})
	}
}

func utf16File(text []byte, order binary.AppendByteOrder) (data []byte) {
	for _, unit := range utf16.Encode([]rune("\ufeff" + string(text))) {
		data = order.AppendUint16(data, unit)
	}
	return data
}

func TestSavedFormsImportAlike(t *testing.T) {
	crlf := func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")) }
	forms := map[string]func([]byte) []byte{
		"BOM":                   func(text []byte) []byte { return append([]byte("\ufeff"), text...) },
		"CRLF":                  crlf,
		"a PowerShell redirect": func(text []byte) []byte { return utf16File(crlf(text), binary.LittleEndian) },
		"UTF-16, big-endian":    func(text []byte) []byte { return utf16File(text, binary.BigEndian) },
		"no last line break":    bytes.TrimSpace,
	}
	for _, s := range samples() {
		want := imported(t, s.format, string(s.data))
		for name, save := range forms {
			if diff := cmp.Diff(want, imported(t, s.format, string(save(s.data)))); diff != "" {
				t.Errorf("%s with %s:\n%s", s.name, name, diff)
			}
		}
	}
}

func TestAPasteImportsFromItsMarkdownFence(t *testing.T) {
	for _, s := range samples() {
		want, got := imported(t, s.format, string(s.data)), imported(t, s.format, "```yaml\n"+string(s.data)+"\n```\n")
		if diff := cmp.Diff(withoutComments(want), withoutComments(got)); diff != "" {
			t.Errorf("%s:\n%s", s.name, diff)
		}
	}
}

func TestKeysAreReadInAnyLetterCase(t *testing.T) {
	key := regexp.MustCompile(`(?m)"[\w$-]+" *:|^[ -]*\w+:`)
	for _, s := range samples() {
		want := imported(t, s.format, string(s.data))
		got := imported(t, s.format, key.ReplaceAllStringFunc(string(s.data), strings.ToUpper))
		// The keys of settings, labels and tags are the user's own, and keep their case.
		if diff := cmp.Diff(strings.ToLower(withoutComments(want)), strings.ToLower(withoutComments(got))); diff != "" {
			t.Errorf("%s in upper case:\n%s", s.name, diff)
		}
		wantNoSecret(t, got)
	}
}

func TestTheWrongFormatIsNamed(t *testing.T) {
	for _, f := range formats {
		for _, s := range samples() {
			if f.name != s.format && (f.name != "arm" || s.format != "policy") {
				t.Run(s.name+" as "+f.name, func(t *testing.T) { wantRefusal(t, f.name, string(s.data), "use --from "+s.format) })
			}
		}
		for text, want := range map[string]string{
			string(assert.Must(os.ReadFile("testdata/estate/main.tf"))):                     "terraform show -json",
			`{"version": 4, "terraform_version": "1.9.0", "lineage": "x", "resources": []}`: "own state file",
			"PK\x03\x04\x14\x00": "saved Terraform plan",
			"resource set 'Microsoft.Compute/virtualMachineScaleSets@2024-03-01' = {\n}":      "bicep build",
			`{"$schema": "https://example.com/deploymentParameters.json#", "parameters": {}}`: "--parameters",
			"apiVersion: holdfast/v1\nkind: ExtensionSet":                                     "declaration already",
			" \n":               "empty",
			`{"colour": "red"}`: "nor any other format",
			"{\n\"a\": hush}":   "in:2: this is not valid JSON",
		} {
			wantRefusal(t, f.name, text, want)
		}
	}
	wantRefusal(t, "pulumi", "{}", "use one of live, capz, terraform, policy, arm, aks-engine, rancher, azure-json")
}

func TestAmbiguousInputIsRefusedWithItsLine(t *testing.T) {
	const one = "vmExtensions:\n- name: a\n  publisher: p\n  version: '1.0'\n"
	wantRefusal(t, "capz", one+"  Version: '2.0'\n", "in:5: version is given twice, first on line 4")
	wantRefusal(t, "capz", one+"- name: A\n", "in:5:", "given twice for one scale set")
	wantRefusal(t, "capz", "vmExtensions:\n  name: a\n", "in:2: vmExtensions must be a list")
	wantRefusal(t, "azure-json", "{\"vmType\": \"vmss\",\n\"VMTYPE\": \"standard\"}", "in:2: vmType is given twice")
	wantRefusal(t, "rancher", "resourceLocation: eastus\nprivateCluster: maybe\n", "in:2: privateCluster must be true or false")
	wantRefusal(t, "terraform", `{"format_version": "1.0"}`, "nothing to import")
}

func TestAFilledInImportIsValid(t *testing.T) {
	values := map[string]string{
		"subscription": sampleGUID, "objectId": sampleGUID, "tenantId": sampleGUID, "AZURE_SUBSCRIPTION_ID": sampleGUID,
		"linuxImage": sampleImage, "windowsImage": sampleImage, "caCertHash": strings.Repeat("a", 64),
	}
	for _, s := range samples() {
		r := imported(t, s.format, string(s.data))
		notes := strings.Join(r.Notes, "\n")
		if strings.Contains(notes, "FILL IN mend") || s.name == "rancher-whole.yaml" {
			continue // these need more than a value
		}
		filled := spec.ReplacePlaceholders(withoutComments(r), func(name string) string {
			if strings.Contains(notes, "FILL IN "+name+": store ") {
				return sampleSecretURL
			}
			if value, ok := values[name]; ok {
				return value
			}
			return "filled"
		})
		if _, err := load([]byte(filled)); err != nil {
			t.Errorf("%s: %v", s.name, err)
		}
	}
}

func TestPublicFilesImport(t *testing.T) {
	want := map[string][]string{
		"aksengine-vmss.json":        {"identity: systemAssigned", "name: agentpool1", "${fill:sshKey}"},
		"aksengine-appgw.json":       {"sku: WAF_v2", "type: availabilitySet", "${fill:objectId}"},
		"aksengine-azure-stack.json": {"${fill:tokenAudience}", "cloudProviderRateLimitQPS: 100", "plugin: kubenet"},
		"azure-json-commented.json":  {`aadClientSecret: "${secret:aadClientSecret}"`, "extendedLocationName: edgezonename"},
		"rancher-create.yaml":        {"${fill:sshPublicKey}", "autoscale: min: 1 max: 6"},
		"capz-machine-pool.yaml":     {`names: - "${fill:CLUSTER_NAME}-mp-0"`, `commandToExecute: "${secret:CustomScript-commandToExecute}"`},
		"arm-service-fabric.json":    {"name: ServiceFabricNodeVmExt_nt1vm", "nicPrefixOverride: \"10.0.0.0/24\"", "${fill:clusterEndpoint}", "${fill:applicationDiagnosticsStorageAccountName}"},
		"arm-custom-script.json":     {"names: [myscaleset]", `commandToExecute: "bash automate_nginx.sh"`},
	}
	for _, path := range assert.Must(filepath.Glob(filepath.Join(testenv.Shared(t, "azure/cluster-files"), "*.*[nl]"))) {
		name := filepath.Base(path)
		format, _, _ := strings.Cut(name, "-")
		format = strings.NewReplacer("aksengine", "aks-engine", "azure", "azure-json").Replace(format)
		t.Run(name, func(t *testing.T) {
			wantText(t, withoutComments(imported(t, format, string(assert.Must(os.ReadFile(path))))), want[name]...)
		})
	}
}

func TestTextThatLooksLikeAReferenceIsNeverReadAsOne(t *testing.T) {
	for _, text := range []string{"${secret:token}", "${ Secret.token }", "${target:name}", "${fill:x}"} {
		r := imported(t, "arm", `{"id": "/subscriptions/`+sampleGUID+`/resourceGroups/g/providers/Microsoft.Compute/virtualMachineScaleSets/web/extensions/a",
			"name": "a", "properties": {"publisher": "p", "type": "t", "typeHandlerVersion": "1.0", "settings": {"run": "echo `+text+`"}}}`)
		if out := withoutComments(r); strings.Contains(out, "echo") || !strings.Contains(out, "manage: presence") {
			t.Errorf("%s should leave only the extension's presence declared:\n%s", text, out)
		}
		r = imported(t, "azure-json", `{"vmType": "vmss", "userAgent": "`+text+`"}`)
		wantText(t, withoutComments(r), `userAgent: "${fill:userAgent}"`)
	}
}

// liveScript imports a scale set whose custom script has one public setting.
func liveScript(t *testing.T, key, value string) *Result {
	t.Helper()
	r := assert.Must(Live([]Reading{{Sets: []*fleet.Resource{{
		ID: fleet.ID{Subscription: sampleGUID, Group: "rg", Name: "web"},
		Extensions: []fleet.Extension{{
			Name: "a", ExtensionType: fleet.ExtensionType{Publisher: "Microsoft.Azure.Extensions", Type: "CustomScript"}, Version: "2.0",
			Settings: jsonvalue.Encode(map[string]string{key: value}),
		}},
	}}}}))
	checkPromises(t, r)
	return r
}

func TestAShellsOwnVariablesAreCarriedOver(t *testing.T) {
	for _, command := range []string{"cd ${TARGET:-/opt}", "echo ${target:0:4} ${TARGET}", "echo ${SECRET:-x} ${fill:-y}"} {
		if got, want := settingsOf(t, liveScript(t, "commandToExecute", command)), `{"commandToExecute":"`+command+`"}`; got != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}

func TestAPackedScriptIsCopiedUnlessItHoldsASecret(t *testing.T) {
	for script, secret := range map[string]bool{"./install --password hush-1234\n": true, "apt-get update --quiet\n": false} {
		var zipped bytes.Buffer
		zipper := gzip.NewWriter(&zipped)
		assert.Must(zipper.Write([]byte(script)))
		assert.NoError(t, zipper.Close())
		for _, packed := range [][]byte{[]byte(script), zipped.Bytes()} {
			encoded := base64.StdEncoding.EncodeToString(packed)
			out := withoutComments(liveScript(t, "script", encoded))
			if strings.Contains(out, encoded) == secret || strings.Contains(out, "${secret:a-script}") != secret {
				t.Errorf("%q gives:\n%s", script, out)
			}
		}
	}
}

func TestANameNeverBecomesAWildcard(t *testing.T) {
	r := imported(t, "capz", "kind: AzureMachinePool\nmetadata: {name: '*'}\nvmExtensions: [{name: a, publisher: p, version: '1.0'}]")
	wantText(t, withoutComments(r), `names: - "${fill:name}"`)
}

func TestScaleSetsWithDifferentSecretsDoNotFold(t *testing.T) {
	pool := func(name, secret string) string {
		return "---\nkind: AzureMachinePool\nmetadata: {name: " + name + "}\nspec: {template: {vmExtensions: [" +
			"{name: a, publisher: p, version: '1.0', protectedSettings: {run: " + secret + "}}]}}\n"
	}
	r := imported(t, "capz", pool("web-1", "hush-1")+pool("web-2", "hush-1")+pool("web-3", "hush-2"))
	wantText(t, strings.Join(r.Notes, "\n"), "odd one out: web-3, unlike the 2 of ExtensionSet/a-web: differs in protected settings")
	wantNoSecret(t, r)
}

func TestInputPastALimitIsRefused(t *testing.T) {
	wantRefusal(t, "arm", strings.Repeat(" ", MaxSize+1), "limit of 16 MiB")
	wantRefusal(t, "arm", strings.Repeat("[", 200), "limit of 100 levels")
	var many strings.Builder
	for i := range maxExtensions + 1 {
		many.WriteString("- name: e" + strings.Repeat("x", i) + "\n")
	}
	wantRefusal(t, "capz", "vmExtensions:\n"+many.String(), "limit of 200 extensions")
}

func TestAnUnreadableOSIsNotPassedOverInSilence(t *testing.T) {
	for format, text := range map[string]string{
		"capz": "osDisk: {osType: Windows.}\nvmExtensions: [{name: a, publisher: p, version: '1.0'}]",
		"arm": `{"type": "Microsoft.Compute/virtualMachineScaleSets", "name": "web", "virtualMachineProfile": {
			"storageProfile": {"osDisk": {"osType": "Windows."}},
			"extensionProfile": {"extensions": [{"name": "a", "publisher": "p", "type": "a", "typeHandlerVersion": "1.0"}]}}}`,
	} {
		wantText(t, strings.Join(imported(t, format, text).Notes, "\n"), "neither Linux nor Windows")
	}
}

func TestAnotherToolsVariableIsAPlaceholder(t *testing.T) {
	for _, variable := range []string{
		`"${TENANT}"`, `"$TENANT"`, `"$(TENANT)"`, `"{{ TENANT }}"`, `"{{ .TENANT | quote }}"`, `"#{TENANT}#"`, `"<TENANT>"`, `"__TENANT__"`,
		`${TENANT}`, `{{ TENANT }}`,
	} {
		r := imported(t, "azure-json", `{"vmType": "vmss", "tenantId": `+variable+`}`)
		wantText(t, withoutComments(r), `tenantId: "${fill:TENANT}"`)
	}
	r := imported(t, "azure-json", `{"vmType": "${TYPE:-vmss}", "vnetName": "${CLUSTER}-vnet", "userAgent": "a$b <c>",
		"aadClientSecret": "${S:-hush}", "useInstanceMetadata": ${IMDS}}`)
	wantText(t, withoutComments(r), `vmType: vmss vnetName: "${fill:CLUSTER}-vnet" userAgent: "a$b <c>"`, `"${fill:IMDS}"`)
	wantNoSecret(t, r)
	r = imported(t, "rancher", "resourceLocation: eastus\nclusterName: c\ntags: {team: '${TEAM}'}")
	wantText(t, withoutComments(r), `team: "${fill:TEAM}"`)
}

func TestARefusedValueIsAPlaceholderInItsPlace(t *testing.T) {
	r := imported(t, "capz", "vmExtensions: [{name: a, publisher: p, version: latest}]")
	wantText(t, withoutComments(r), `version: "${fill:version}"`)
	r = imported(t, "capz", "kind: AzureMachinePool\nmetadata: {name: <pool>}\nvmExtensions: [{name: a, publisher: p, version: '1.0'}]")
	wantText(t, withoutComments(r), `names: - "${fill:names}"`)
	r = imported(t, "azure-json", `{"vmType": "vmss", "maximumLoadBalancerRuleCount": -1}`)
	wantText(t, withoutComments(r), `maximumLoadBalancerRuleCount: "${fill:maximumLoadBalancerRuleCount}"`)
}

func TestPublicTemplatesAndPoliciesImport(t *testing.T) {
	read := func(name string) spec.File {
		return spec.File{Name: name, Data: assert.Must(os.ReadFile(filepath.Join(testenv.Shared(t, "azure/import-files"), name)))}
	}
	for _, c := range []struct{ format, file, parameters, want string }{
		{"arm", "avm-main.json", "avm-windows-max.parameters.json", `settings: commandToExecute: "<commandToExecute>" fileUris:`},
		{"arm", "avm-main.json", "", "${fill:from-osType}"},
		{"arm", "quickstart-automation-dsc.json", "", "Password: PrivateSettingsRef:registrationKeyPrivate"},
		{"arm", "sf-repeated-variable.json", "", "type: ServiceFabricNode"},
		{"arm", "policy-monitor-agent.json", "", "os: linux extensions: - name: AzureMonitorLinuxAgent"},
		{"policy", "policy-monitor-agent.json", "", "locations: - australiacentral"},
		{"azure-json", "azure-json-multi-slb.json", "", `tenantId: "${fill:AZURE_TENANT_ID}"`},
	} {
		in := Input{Format: c.format, File: read(c.file)}
		if c.parameters != "" {
			in.Parameters = new(read(c.parameters))
		}
		r := assert.Must(Import(in))
		checkPromises(t, r)
		wantText(t, withoutComments(r), c.want)
	}
}
