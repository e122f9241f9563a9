package extensions_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/test/testenv"
	"holdfast/reconcile/extensions"
)

const (
	b      = "name: b, publisher: P, type: B, version: '1.2'"
	c      = "name: c, publisher: P, type: C, version: '1.2'"
	fabric = "Microsoft.Azure.ServiceFabric"

	oldAbsent = "name: old, publisher: P, type: Old, state: absent"
)

func TestOnlyDeclaredFieldsAreCompared(t *testing.T) {
	run(t, []scenario{
		{name: "a missing extension is added", sets: one(a), changes: is("add a")},
		{name: "letter case is no drift", sets: one(a), live: list(live("A", "a", publisher("p")))},
		{name: "the order of extensions is no drift", sets: one(a, b), live: list(live("b", "B"), live("a", "A"))},
		{name: "nor is the order or case of provisionAfter", sets: one(c + ", provisionAfter: [a, b]"),
			live: list(live("a", "A"), live("b", "B"), live("c", "C", after("B", "A")))},
		{name: "fields left out are not ours", sets: one(a),
			live: list(live("b", "B"), live("a", "A", autoMinor, automatic, tag("x"), settings(`{"k":1}`), after("b")))},
		{name: "false is the same as unset", live: list(live("a", "A")),
			sets: one(a + ", autoUpgradeMinorVersion: false, enableAutomaticUpgrade: false, suppressFailures: false")},
		{name: "each flag and the tag drift", live: list(live("a", "A")),
			sets:    one(a + ", autoUpgradeMinorVersion: true, enableAutomaticUpgrade: true, suppressFailures: true, forceUpdateTag: t"),
			changes: is("update a: autoUpgradeMinorVersion enableAutomaticUpgrade suppressFailures forceUpdateTag")},
		{name: "an empty provisionAfter clears the order", sets: one(a + ", provisionAfter: []"),
			live: list(live("b", "B"), live("a", "A", after("b"))), changes: is("update a: provisionAfter")},
	})
}

func TestSettingsCompareAsJSON(t *testing.T) {
	row := func(name, declared, have string, changes ...string) scenario {
		return scenario{name: name, sets: one(a + ", settings: " + declared), live: list(live("a", "A", settings(have))), changes: changes}
	}
	run(t, []scenario{
		row("key order and spacing", "{x: 1, z: 2}", `{ "z": 2, "x": 1 }`),
		row("the spelling of a number", "{x: 1}", `{"x":1.0}`),
		row("a string that holds the object", "{x: 1}", `"{\"x\":1}"`),
		row("none live", "{}", ``),
		row("an empty string live", "{}", `""`),
		row("key case", "{x: 1}", `{"X":1}`, "update a: settings.X settings.x"),
		row("array order", "{x: [1, 2]}", `{"x":[2,1]}`, "update a: settings.x"),
		row("the twentieth digit", "{x: 12345678901234567890}", `{"x":12345678901234567891}`, "update a: settings.x"),
		row("an extra key", "{}", `{"x":1}`, "update a: settings.x"),
		row("a nested value", "{x: {port: 8080}}", `{"x":{"port":80}}`, "update a: settings.x.port"),
	})
}

func TestVersionsCompareAsNumbers(t *testing.T) {
	declared := func(version, more string) []string {
		return one("name: a, publisher: P, type: A, version: " + version + more)
	}
	drifted, neverLowered := is("update a: version"), is("never lowered")
	run(t, []scenario{
		{name: "1.10 is not 1.1", sets: declared("1.10", ""), live: list(live("a", "A", version("1.1"))), changes: drifted},
		{name: "1.10 is above 1.9", sets: declared("1.9", ""), live: list(live("a", "A", version("1.10"), autoMinor)), notices: neverLowered},
		{name: "further parts are ignored", sets: declared("'1.2.2644.1'", ""), live: list(live("a", "A", version("1.2.0.0")))},
		{name: "a lower minor is raised", sets: declared("1.3", ""), live: list(live("a", "A", autoMinor)), changes: drifted},
		{name: "a higher minor is lowered without auto-upgrade", sets: declared("1.1", ""), live: list(live("a", "A")), changes: drifted},
		{name: "automatic upgrade keeps a higher minor", sets: declared("1.1", ""), live: list(live("a", "A", automatic)), notices: neverLowered},
		{name: "a higher major always drifts", sets: declared("1.1", ""), live: list(live("a", "A", version("2.1"), autoMinor)), changes: drifted},
		{name: "an unreadable version drifts", sets: declared("1.1", ""), live: list(live("a", "A", version("1.*"), autoMinor)), changes: drifted},
		{name: "a rollback turns auto-upgrade off", sets: declared("1.1", ", autoUpgradeMinorVersion: false"),
			live: list(live("a", "A", autoMinor)), changes: is("update a: version autoUpgradeMinorVersion")},
	})
}

func TestAnUpdateResendsWhatIsNotDeclared(t *testing.T) {
	have := live("A", "a", version("1.7"), autoMinor, automatic, tag("theirs"), after("b"), settings(`{"port":80}`))
	_, plan := scenario{sets: one(a + ", settings: {port: 12345678901234567890}"), live: list(live("b", "B"), have)}.plan(t)
	settings(`{"port":12345678901234567890}`)(&have)
	if diff := cmp.Diff(have, plan.Changes[0].Body); diff != "" {
		t.Error(diff)
	}
	want := `[{"action":"update","name":"A","fields":[{"path":"settings.port","have":80,"want":12345678901234567890}]}]`
	if got := string(jsonvalue.Encode(plan.Changes)); got != want {
		t.Errorf("the change reads %s", got)
	}
}

func TestANewExtensionUpgradesItsMinorVersionUnlessToldNotTo(t *testing.T) {
	_, plan := scenario{sets: one(a, b+", autoUpgradeMinorVersion: false")}.plan(t)
	if !*plan.Changes[0].Body.AutoUpgradeMinorVersion || *plan.Changes[1].Body.AutoUpgradeMinorVersion {
		t.Errorf("the changes are %+v", plan.Changes)
	}
}

func TestAFingerprintStandsForOneDifferenceAndItsMend(t *testing.T) {
	fingerprint := func(declared, have string) string {
		_, plan := scenario{sets: one(a + ", settings: " + declared), live: list(live("a", "A", settings(have)))}.plan(t)
		return plan.Changes[0].Fingerprint
	}
	base := fingerprint("{x: 1}", `{"x":2}`)
	if base != fingerprint("{x: 1}", `"{ \"x\": 2.0 }"`) || base == fingerprint("{x: 1}", `{"x":3}`) || base == fingerprint("{x: 3}", `{"x":2}`) {
		t.Error("the fingerprint does not follow the difference")
	}
}

func TestAHandlerHasOneExtension(t *testing.T) {
	port := a + ", settings: {port: 1}"
	run(t, []scenario{
		{name: "another name satisfies if nothing differs", sets: one(a), live: list(live("theirs", "A"))},
		{name: "and otherwise holds that extension alone", sets: one(port, b), live: list(live("theirs", "A")),
			changes: is("add b"), holds: is("a: aliases: [theirs]")},
		{name: "an alias is updated under its live name", sets: one(port + ", aliases: [THEIRS]"), live: list(live("theirs", "A")),
			changes: is("update theirs: settings.port")},
		{name: "a holder that is declared absent goes first", sets: one(port, "name: theirs, state: absent"), live: list(live("theirs", "A")),
			changes: is("remove theirs", "add a")},
		{name: "another type under the name is held", sets: one(a, b), live: list(live("a", "Old")),
			changes: is("add b"), holds: is("a: a is P/Old here, and is declared as P/A")},
		{name: "another publisher is too", sets: one(a), live: list(live("a", "A", publisher("Q"))), holds: is("a: declare Q/A absent")},
		{name: "even where undeclared extensions go", sets: is(set("undeclared: remove", a)), live: list(live("a", "Old")), holds: is("a: P/Old here")},
		{name: "or an audit has its type absent", sets: is(set("", a), set(audit, oldAbsent)), live: list(live("a", "Old")),
			changes: is("report remove a"), holds: is("a: P/Old here")},
		{name: "or its type is declared under another name", sets: one(b, a), live: list(live("a", "B")), holds: is("a: P/B here")},
		{name: "a type that is declared absent is replaced, and not removed as well", sets: one(a, oldAbsent),
			live: list(live("a", "Old")), changes: is("replace a")},
		{name: "two that have swapped names need nothing", sets: one(a, b), live: list(live("a", "B"), live("b", "A"))},
		{name: "a Service Fabric node is never replaced", sets: one(a), live: list(live("a", "ServiceFabricNode", publisher(fabric))),
			holds: is("a: required at creation")},
	})
}

func TestAbsentExtensionsGo(t *testing.T) {
	byName, byHandler := "name: a, state: absent", "name: a, publisher: P, type: A, state: absent"
	run(t, []scenario{
		{name: "already gone", sets: one(byName), live: list(live("b", "A"))},
		{name: "by name", sets: one(byName), live: list(live("A", "X")), changes: is("remove A")},
		{name: "by alias", sets: one(byName + ", aliases: [b]"), live: list(live("b", "X")), changes: is("remove b")},
		{name: "by handler, under any name", sets: one(byHandler), live: list(live("z", "A")), changes: is("remove z")},
		{name: "once, however often declared", sets: one(byHandler, "name: z, state: absent"), live: list(live("z", "A")), changes: is("remove z")},
		{name: "not a namesake with another handler", sets: one(byHandler), live: list(live("a", "X")), holds: is("a: here it is P/X")},
		{name: "not a Service Fabric node", sets: one(byName), live: list(live("a", "ServiceFabricLinuxNode", publisher(fabric))),
			holds: is("a: never removed")},
		{name: "not one declared as required", sets: one(byName, b+", requiredAtCreation: true"), live: list(live("a", "B")),
			holds: is("a: never removed", "b: a has the same extension type")},
	})
}

func TestUndeclaredExtensionsStayUnlessToldOtherwise(t *testing.T) {
	have := list(live("a", "A"), live("x", "X"), live("y", "Y"))
	run(t, []scenario{
		{name: "keep", sets: one(a), live: have},
		{name: "report", sets: is(set("undeclared: report", a)), live: have, changes: is("report remove x", "report remove y")},
		{name: "remove", sets: is(set("undeclared: remove", a)), live: have, changes: is("remove x", "remove y")},
		{name: "keep by name", sets: is(set("undeclared: remove\nkeep: ['X*']", a)), live: have, changes: is("remove y")},
		{name: "keep by handler", sets: is(set("undeclared: remove\nkeep: [p/y]", a)), live: have, changes: is("remove x")},
		{name: "one that satisfies a declaration is declared", sets: is(set("undeclared: remove", a)), live: list(live("theirs", "A"))},
		{name: "the platform's are spared", sets: is(set("undeclared: remove", a)), live: list(live("a", "A"),
			live("vmssCSE", "CustomScript"),
			live("aks-pool-1-vmss-AKSLinuxBilling", "Compute.AKS.Linux.Billing", publisher("Microsoft.AKS")),
			live("boot", "CAPZ.Linux.Bootstrapping", publisher("Microsoft.Azure.ContainerUpstream")),
			live("node", "ServiceFabricNode", publisher(fabric)),
			live("pool", "TeamServicesAgentLinux", publisher("Microsoft.VisualStudio.Services")),
			live("health", "applicationhealthlinux", publisher("Microsoft.ManagedServices")))},
		{name: "and those of Azure's own services", sets: is(set("undeclared: remove", a)), live: list(live("a", "A"),
			live("ade", "AzureDiskEncryptionForLinux", publisher("Microsoft.Azure.Security")),
			live("attest", "GuestAttestation", publisher("Microsoft.Azure.Security.LinuxAttestation")),
			live("mde", "MDE.Linux", publisher("Microsoft.Azure.AzureDefenderForServers")),
			live("asa", "AzureSecurityLinuxAgent", publisher("Microsoft.Azure.Security.Monitoring")),
			live("AzurePolicyforLinux", "ConfigurationforLinux", publisher("Microsoft.GuestConfiguration")),
			live("ama", "AzureMonitorLinuxAgent", publisher("Microsoft.Azure.Monitor")),
			live("VMAppExtension", "VMApplicationManagerLinux", publisher("Microsoft.CPlat.Core")))},
		{name: "unless declared absent", sets: one("name: ade, state: absent"), changes: is("remove ade"),
			live: list(live("ade", "AzureDiskEncryptionForLinux", publisher("Microsoft.Azure.Security")))},
	})
}

func TestTheManualListsThePlatformExtensions(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "drift.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(strings.ReplaceAll(string(page), "\r", ""), "| Platform |")
	table, _, _ = strings.Cut(table, "\n\n")
	var listed []string
	for _, match := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(table, -1) {
		listed = append(listed, match[1])
	}
	if !slices.Equal(listed, extensions.Platform) {
		t.Errorf("docs/drift.md lists %q, and the code %q", listed, extensions.Platform)
	}
}

func TestChangesComeInAnOrderThatAzureAccepts(t *testing.T) {
	pruning := "undeclared: remove"
	run(t, []scenario{
		{name: "dependencies first", sets: one(c+", provisionAfter: [b]", b+", provisionAfter: [a]", a), changes: is("add a", "add b", "add c")},
		{name: "a dependency is updated first", sets: one(b+", provisionAfter: [a]", a), live: list(live("a", "A", version("1.1"))),
			changes: is("update a: version", "add b")},
		{name: "and replaced first", sets: one(b+", provisionAfter: [a]", a, oldAbsent), live: list(live("a", "Old")), changes: is("replace a", "add b")},
		{name: "removals last, in reverse", sets: is(set(pruning, a)), live: list(live("x", "X"), live("y", "Y", after("x"))),
			changes: is("add a", "remove y", "remove x")},
		{name: "an order is reversed without a cycle", sets: one(a+", provisionAfter: [b]", b+", provisionAfter: []"),
			live: list(live("a", "A"), live("b", "B", after("a"))), changes: is("update b: provisionAfter", "update a: provisionAfter")},
		{name: "a dependency goes by its live name", sets: one(a, b+", provisionAfter: [a]"), live: list(live("theirs", "A"), live("b", "B", after("theirs")))},
		{name: "a missing dependency holds its dependant alone", sets: one(a+", provisionAfter: [x]", b), changes: is("add b"),
			holds: is("a: which the target lacks")},
		{name: "a stranger's dependency is not removed", sets: one("name: a, state: absent"), live: list(live("a", "A"), live("x", "X", after("A"))),
			holds: is("a: x is provisioned after it")},
		{name: "a cycle through a stranger is held", sets: one(a + ", provisionAfter: [x]"), live: list(live("a", "A"), live("x", "X", after("a"))),
			holds: is("a: cycle")},
	})
}

func TestMetGivesWhatNeedsNoChange(t *testing.T) {
	have := list(live("theirs", "A"))
	desired, plan := scenario{sets: one(a, b, "name: c, state: absent"), live: have}.plan(t)
	got := map[string]*fleet.Extension{}
	for _, declared := range desired.Extensions {
		if extension, met := plan.Met[declared]; met {
			got[declared.Name] = extension
		}
	}
	if diff := cmp.Diff(map[string]*fleet.Extension{"a": &have[0], "c": nil}, got); diff != "" {
		t.Error(diff)
	}
}
