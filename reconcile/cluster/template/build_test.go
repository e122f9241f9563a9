package template_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"holdfast/internal/spec"
	"holdfast/reconcile/cluster/template"
)

type tally = map[template.Role]int

func TestTheExamplesTakeEveryBranch(t *testing.T) {
	want := map[string]tally{
		"pools": {template.ScaleSet: 1}, "service-fabric": {template.ScaleSet: 1}, "rolling-gateway": {template.ScaleSet: 1},
		"join": {
			template.ScaleSet: 2, template.AvailabilitySet: 1, template.Interface: 2, template.Machine: 2, template.MachineAddOn: 2,
			template.RoleAssignment: 4,
		},
		"own-script": {
			template.RoleAssignment: 1, template.SecurityGroup: 1, template.Network: 1, template.PublicIP: 1, template.LoadBalancer: 1,
			template.Image: 1, template.ScaleSet: 2,
		},
		"kubernetes": {
			template.Identity: 2, template.RoleAssignment: 5, template.SecurityGroup: 1, template.Network: 1,
			template.PublicIP: 4, template.LoadBalancer: 3, template.Interface: 3, template.Machine: 3, template.MachineAddOn: 3,
			template.ScaleSet: 1, template.FirewallPolicy: 1, template.Gateway: 1,
		},
		"azure-stack": {
			template.Telemetry: 1, template.RoleAssignment: 1, template.SecurityGroup: 1, template.RouteTable: 1, template.Network: 1,
			template.PublicIP: 1, template.LoadBalancer: 2, template.AvailabilitySet: 2, template.StorageAccount: 2,
			template.Interface: 5, template.Machine: 5, template.MachineAddOn: 5, template.ScaleSet: 1,
		},
	}
	got := map[string]tally{}
	for name, text := range examples(t) {
		resources := build(t, text)
		checkGraph(t, resources)
		got[name] = tally{}
		for _, r := range resources {
			got[name][r.Role]++
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestWhatIsDeclaredReachesTheTemplate(t *testing.T) {
	const (
		profile = "properties.virtualMachineProfile."
		nic     = profile + "networkProfile.networkInterfaceConfigurations.0.properties."
		first   = profile + "extensionProfile.extensions.0."
	)
	texts := examples(t)
	for _, c := range []struct{ example, resource, path, want string }{
		{"pools", "virtualMachineScaleSets/shop-web", "sku", `{"capacity":3,"name":"Standard_D2ds_v5","tier":"Standard"}`},
		{"pools", "virtualMachineScaleSets/shop-web", nic + "enableIPForwarding", "null"},
		{"service-fabric", "virtualMachineScaleSets/backend", first + "properties.type", `"ServiceFabricNode"`},
		{"service-fabric", "virtualMachineScaleSets/backend", first + "properties.protectedSettings", `"[parameters('secrets').ServiceFabricNode_`},
		{"service-fabric", "virtualMachineScaleSets/backend", "properties.overprovision", "false"},
		{"service-fabric", "virtualMachineScaleSets/backend", "properties.singlePlacementGroup", "true"},
		{"service-fabric", "virtualMachineScaleSets/backend", profile + "osProfile.secrets.0.vaultCertificates.0.certificateStore", `"My"`},
		{"rolling-gateway", "virtualMachineScaleSets/portal-app", "properties.upgradePolicy.mode", `"Rolling"`},
		{"rolling-gateway", "virtualMachineScaleSets/portal-app", first + "name", `"ApplicationHealthLinux"`},
		{"rolling-gateway", "virtualMachineScaleSets/portal-app", nic + "ipConfigurations.0.properties.applicationGatewayBackendAddressPools.0.id", `"/sub`},
		{"rolling-gateway", "virtualMachineScaleSets/portal-app", profile + "storageProfile.osDisk.diffDiskSettings", `{"option":"Local","placement":"ResourceDisk"}`},
		{"own-script", "virtualMachineScaleSets/builds-linux", first + "name", `"holdfast-bootstrap"`},
		{"own-script", "virtualMachineScaleSets/builds-linux", profile + "extensionProfile.extensions.1.properties.provisionAfterExtensions", `["holdfast-bootstrap"]`},
		{"own-script", "virtualMachineScaleSets/builds-windows", first + "properties.type", `"CustomScriptExtension"`},
		{"join", "virtualMachineScaleSets/extra-burst", nic + "ipConfigurations.12.name", `"ipconfig13"`},
		{"join", "virtualMachines/extra-data-1", "properties.storageProfile.dataDisks.0.diskSizeGB", "512"},
		{"kubernetes", "virtualMachines/prod-control-plane-2", "zones", `["3"]`},
		{"kubernetes", "networkInterfaces/prod-control-plane-2-nic", "properties.ipConfigurations.0.properties.privateIPAddress", `"10.224.128.252"`},
		{"kubernetes", "loadBalancers/prod-api-internal", "properties.frontendIPConfigurations.0.zones", `["1","2","3"]`},
		{"kubernetes", "networkSecurityGroups/prod-nsg", "properties.securityRules.0.properties.sourceAddressPrefixes", `["198.51.100.7/32","203.0.113.0/24"]`},
		{"kubernetes", "virtualMachineScaleSets/prod-general", nic + "enableIPForwarding", "true"},
		{"kubernetes", "virtualMachineScaleSets/prod-general", "dependsOn.0", `"[resourceId('Microsoft.Compute/virtualMachines/extensions', 'prod-control-plane-0', `},
		{"azure-stack", "virtualMachines/edge-apps-0", "apiVersion", `"2020-06-01"`},
		{"azure-stack", "loadBalancers/edge-api", "apiVersion", `"2018-11-01"`},
		{"azure-stack", "loadBalancers/edge-api", "sku.name", `"Basic"`},
		{"azure-stack", "networkSecurityGroups/edge-nsg", "properties.securityRules.1.properties.sourceAddressPrefix", `"198.51.100.9/32"`},
	} {
		doc, _ := write(t, build(t, texts[c.example]))
		i := slices.IndexFunc(doc.Resources, func(r map[string]any) bool { return strings.HasSuffix(idOf(r), "/"+c.resource) })
		if i < 0 {
			t.Errorf("%s has no %s", c.example, c.resource)
		} else if got := at(doc.Resources[i], c.path); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s of %s is %s, want %s", c.path, c.resource, got, c.want)
		}
	}
}

func only(resources []*template.Resource, role template.Role) []*template.Resource {
	return slices.DeleteFunc(slices.Clone(resources), func(r *template.Resource) bool { return r.Role != role })
}

func TestAPoolWithBackendPoolsLeavesTheLoadBalancerOut(t *testing.T) {
	start := head + "network: {subnet: " + subnets + "a}\noutboundIPs: 3\npools:\n- {name: a, count: 1, " + machines
	if resources := build(t, start+"}"); len(only(resources, template.PublicIP)) != 3 || len(only(resources, template.LoadBalancer)) != 1 {
		t.Errorf("got %d resources, want three addresses and a load balancer among them", len(resources))
	}
	if resources := build(t, start+", backendPools: "+outside+"Microsoft.Network/loadBalancers/l/backendAddressPools/p}"); len(resources) != 1 {
		t.Errorf("got %d resources, want the scale set alone", len(resources))
	}
}

func TestSystemIdentitiesOnlyReadUnlessTheyAreTheControlPlanes(t *testing.T) {
	var roles []string
	for _, r := range only(build(t, head+"identity: systemAssigned\ncontrolPlane: {count: 1, "+machines+"}\npools: [{name: a, count: 2, "+machines+"}]"), template.RoleAssignment) {
		roles = append(roles, r.Grant.Role)
		if one, other := r.Bind("1"), r.Bind("2"); one.ID == other.ID || at(one.Body, "properties.principalId") != `"1"` {
			t.Errorf("bound, it is %s with %v, and %s", one.ID, one.Body, other.ID)
		}
	}
	if !slices.Equal(roles, []string{spec.RoleContributor, spec.RoleReader}) {
		t.Errorf("got %q", roles)
	}
}

func TestOnlyTheFirstMachineFoundsTheClusterAndOnlyWithLeave(t *testing.T) {
	declarations, cluster := parse(t, head+founding+"controlPlane: {count: 3, "+machines+"}")
	inputs, err := template.Offline(declarations, cluster)
	must(t, err)
	marks := map[string]bool{}
	for _, inputs.Init = range []bool{true, false} {
		for _, r := range only(template.Build(cluster, inputs), template.MachineAddOn) {
			founds := strings.HasSuffix(string(r.Secrets[0].Desired.ProtectedSettings), ` init"}`)
			if founds != (inputs.Init && r.Index == 0) || r.Index > 0 && len(r.After) != 1 {
				t.Errorf("with Init %v, machine %d founds: %v, after %q", inputs.Init, r.Index, founds, r.After)
			}
			mark, shown := strings.CutSuffix(strings.Trim(at(r.Body, "properties.forceUpdateTag"), `"`), "-init")
			if marks[mark] = true; shown != founds {
				t.Errorf("machine %d founds: %v, and its tag says %v", r.Index, founds, shown)
			}
		}
	}
	if len(marks) != 1 {
		t.Errorf("the marks differ: %v", marks)
	}
}

func extensionSet(name, rest string) string {
	return "\n---\napiVersion: holdfast/v1\nkind: ExtensionSet\nname: " + name + "\nmatch: {all: true}\n" + rest
}

const onePool = head + "network: {subnet: " + subnets + "a}\npools: [{name: a, count: 1, " + machines + "}]"

func TestOnlyEnforcedExtensionsGoInlineAndInTheirOrder(t *testing.T) {
	var names []string
	for _, e := range build(t, onePool+
		extensionSet("a", "extensions: [{name: last, publisher: P, version: 1.0, provisionAfter: first}, {name: gone, state: absent}]")+
		extensionSet("b", "extensions: [{name: first, publisher: P, version: 1.0, settings: {}}]")+
		extensionSet("c", "mode: audit\nextensions: [{name: watched, publisher: P, version: 1.0}]"))[0].Extensions {
		names = append(names, e.Body.Name)
	}
	if !slices.Equal(names, []string{"first", "last"}) {
		t.Errorf("got %q", names)
	}
}

func TestEachPoolGetsItsOwnValuesOfTheTarget(t *testing.T) {
	doc, secrets := write(t, build(t, strings.TrimSuffix(onePool, "]")+", {name: b, count: 1, "+machines+"}]"+extensionSet("a", `
secrets: {key: "https://v.vault.azure.net/secrets/${target:name}"}
extensions: [{name: x, publisher: P, version: 1.0, settings: {who: "${target:name}"}, protectedSettings: {key: "${secret:key}"}}]`)))
	for i, name := range []string{"c-a", "c-b"} {
		who := at(doc.Resources[i], "properties.virtualMachineProfile.extensionProfile.extensions.0.properties.settings.who")
		if who != `"`+name+`"` || len(secrets) != 2 || secrets[i].Desired.Secrets["key"].Name != name {
			t.Errorf("%s got %s, and the secrets are %v", name, who, secrets)
		}
	}
}

func TestAPoolThatWouldLackAnExtensionHasNoTemplate(t *testing.T) {
	for _, sets := range []string{
		extensionSet("a", "extensions: [{name: x, publisher: P, version: 1.0}]") + extensionSet("b", "extensions: [{name: x, publisher: P, version: 2.0}]"),
		extensionSet("a", "extensions: [{name: x, publisher: P, version: 1.0, provisionAfter: nothing}]"),
	} {
		if _, err := template.Offline(parse(t, onePool+sets)); err == nil || !strings.Contains(err.Error(), "pool a cannot be created") {
			t.Errorf("got %v for%s", err, sets)
		}
	}
}

func TestTextIsNeverEvaluatedAndProtectedTextIsNeverWritten(t *testing.T) {
	doc, secrets := write(t, build(t, onePool+extensionSet("a", `extensions:
- {name: 1-x.y, publisher: P, version: 1.0, settings: {a: ["[listKeys()]", "[x] y"], n: 12345678901234567890}, protectedSettings: {p: hunter2}}`)))
	if !strings.Contains(doc.text, `{"a":["[[listKeys()]","[x] y"],"n":12345678901234567890}`) || strings.Contains(doc.text, "hunter2") {
		t.Error(doc.text)
	}
	if len(secrets) != 1 || !strings.HasPrefix(secrets[0].Key, "_1_x_y_") || !strings.Contains(string(secrets[0].Desired.ProtectedSettings), "hunter2") {
		t.Errorf("the secrets are %v", secrets)
	}
}
