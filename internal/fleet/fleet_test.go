package fleet_test

import (
	"strings"
	"testing"

	"holdfast/internal/fleet"
)

const (
	subscription = "/subscriptions/aaaaaaaa-2222-3333-4444-555555555555"
	group        = subscription + "/resourceGroups/rg_(été).1"
	sets         = group + "/providers/Microsoft.Compute/virtualMachineScaleSets/"
)

func parse(t *testing.T, text string) fleet.ID {
	t.Helper()
	id, err := fleet.ParseID(text)
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func TestEverySpellingOfAnIDHasOneKey(t *testing.T) {
	for _, text := range []string{subscription, group, sets + "Web"} {
		id, shouted := parse(t, text), parse(t, " "+strings.ToUpper(text[1:])+"/\n")
		if id.String() != text || id.Key() != shouted.Key() || !id.Contains(shouted) {
			t.Errorf("%s reads as %s and as %s", text, id, shouted)
		}
	}
}

func TestOtherTextIsNoID(t *testing.T) {
	for _, text := range []string{
		"", "web", "/subscriptions/prod", subscription + "/resourceGroups", subscription + "/resourceGroups/..", subscription + "//resourceGroups/rg",
		sets, sets + "web/extensions/a", sets + "web?x=1", sets + "a%2Fb", sets + "a'b", sets + "*", sets + strings.Repeat("w", 1000),
		group + "/providers/Microsoft.Compute/virtualMachines/web/extensions/a", group + "/providers/Microsoft.Compute/machines/web",
		subscription + "/providers/Microsoft.Compute/virtualMachineScaleSets/web",
	} {
		if id, err := fleet.ParseID(text); err == nil || len(err.Error()) > 500 {
			t.Errorf("%q gives %s, %v", text, id, err)
		}
	}
}

func TestAnIDContainsOnlyWhatLiesUnderIt(t *testing.T) {
	web := parse(t, sets+"web")
	for text, want := range map[string]bool{
		subscription: true, group: true, group + "0": false, sets + "we": false, strings.Replace(group, "aaaa", "bbbb", 1): false,
	} {
		if id := parse(t, text); id.Contains(web) != want || web.Contains(id) {
			t.Errorf("%s: want %t", text, want)
		}
	}
}

func TestTheOwnerShowsInTagsAndExtensions(t *testing.T) {
	agent := fleet.Extension{ExtensionType: fleet.ExtensionType{Publisher: "microsoft.visualstudio.services", Type: "TeamServicesAgentLinux"}}
	for _, row := range []struct {
		group, name, tags string
		extension         fleet.Extension
		want              fleet.Owner
	}{
		{tags: "env"},
		{tags: "AKS-managed-poolName", want: fleet.AKS},
		{tags: "poolName", want: fleet.AKS},
		{name: "k8s-pool-1", tags: "poolName aksEngineVersion"},
		{name: "aks-pool-1", tags: "poolName aksEngineVersion", want: fleet.AKS},
		{group: "MC_rg_cluster", tags: "poolName aksEngineVersion", want: fleet.AKS},
		{tags: "sigs.k8s.io_cluster-api-provider-azure_role", want: fleet.CAPZ},
		{tags: "sigs.k8s.io_cluster-api-provider-azure_role aks-managed-poolName", want: fleet.AKS},
		{tags: "__AzureDevOpsElasticPool", want: fleet.AzurePipelines},
		{extension: agent, want: fleet.AzurePipelines},
	} {
		set := fleet.Resource{ID: fleet.ID{Group: row.group, Name: row.name}, Tags: map[string]string{}, Extensions: []fleet.Extension{row.extension}}
		for name := range strings.FieldsSeq(row.tags) {
			set.Tags[name] = "x"
		}
		if got := set.Owner(); got != row.want {
			t.Errorf("%+v: got %q", row, got)
		}
	}
}

func TestANameTellsTheTypesApart(t *testing.T) {
	for text, short := range map[string]string{
		sets + "web": "/web",
		group + "/providers/Microsoft.Compute/virtualMachines/web": "vm:",
		group + "/providers/Microsoft.HybridCompute/machines/web":  "arc:",
	} {
		id := parse(t, text)
		name, ok := fleet.ParseShortName(id.Short())
		if !ok || !name.Fits(id) || !strings.Contains(id.Short(), short) || !strings.EqualFold(id.String(), text) {
			t.Errorf("%s is called %s", text, id.Short())
		}
		if id.IsMachine() && name.Fits(parse(t, sets+"web")) {
			t.Errorf("%s fits the scale set too", name)
		}
	}
}
