package spec

import (
	"strings"
	"testing"
	"time"

	"holdfast/internal/fleet"
)

func scaleSetIn(group string) *fleet.Resource {
	return &fleet.Resource{ID: fleet.ID{Subscription: subscription, Group: group, Name: "Web"}, Location: "East US", Tags: map[string]string{"env": "dev"}}
}

func TestTargetsAreFilledInInLowerCase(t *testing.T) {
	declared := mustSet(t, agent+`  settings: {a: ["${target:name}@${target:resourceGroup}"], n: 1.10, shell: "${TARGET:-x} ${target}"}
  protectedSettings: {b: "${target:subscription} ${secret:key}"}
- name: fetched
  publisher: P
  version: 1.0
  protectedSettingsFromKeyVault:
    secretUrl: https://ops.vault.azure.net/secrets/${target:subscription}
    sourceVault: /subscriptions/${target:subscription}/resourceGroups/ops/providers/Microsoft.KeyVault/vaults/ops
secrets: {key: "https://OPS-${target:location}.vault.azure.net/secrets/Key-${target:resourceGroup}"}`)
	filled, err := declared.For(scaleSetIn("RG-1"))
	if err != nil {
		t.Fatal(err)
	}
	for have, want := range map[string]string{
		string(filled.Extensions[0].Settings):             `{"a":["web@rg-1"],"n":1.10,"shell":"${TARGET:-x} ${target}"}`,
		string(filled.Extensions[0].ProtectedSettings):    `{"b":"` + subscription + ` ${secret:key}"}`,
		filled.Secrets["key"].String():                    "https://ops-eastus.vault.azure.net/secrets/key-rg-1",
		filled.Extensions[1].FromKeyVault.Secret.String(): "https://ops.vault.azure.net/secrets/" + subscription,
		filled.Extensions[1].FromKeyVault.SourceVault:     vault,
		declared.Secrets["key"].String():                  "https://ops-${target:location}.vault.azure.net/secrets/key-${target:resourceGroup}",
	} {
		if have != want {
			t.Errorf("got %s, want %s", have, want)
		}
	}
	for group, place := range map[string]string{"(reboot)": "settings", "-rf": "settings", "grün": "settings", "a.b": "a secret's URL", "a_b": "a secret's URL"} {
		if _, err := declared.For(scaleSetIn(group)); err == nil || !strings.Contains(err.Error(), "not safe in "+place) {
			t.Errorf("the group %s gives %v", group, err)
		}
	}
}

func TestAnExceptionLastsThroughItsLastDayAndGivesNotice(t *testing.T) {
	d := mustParse(t, agent+"exceptions:\n- {match: {names: web}, extensions: AGENT, reason: r, owner: ann, expires: 2030-03-31}")
	end := time.Date(2030, time.April, 1, 0, 0, 0, 0, time.UTC)
	for _, row := range []struct {
		before  time.Duration
		inForce int
		notice  string
	}{{ExpiryNotice + time.Second, 1, ""}, {ExpiryNotice, 1, "expires on 2030-03-31"}, {time.Second, 1, "expires on"}, {0, 0, "no longer applies"}} {
		now, notice := end.Add(-row.before), ""
		for _, n := range d.Expiring(now) {
			notice += n.String()
		}
		if len(d.ExtensionSets[0].Excepted(scaleSetIn("rg"), now)) != row.inForce || !strings.Contains(notice, row.notice) || (notice == "") != (row.notice == "") {
			t.Errorf("%s before its end: %q", row.before, notice)
		}
	}
}

func TestWhyNamesTheKeysThatDecide(t *testing.T) {
	for text, want := range map[string]string{
		"match: {names: 'w*', locations: eastus}":             "name Web fits w*; location East US fits eastus",
		"match: {names: 'w*', tags: {env: [prod, stage]}}":    `!tag env "dev" does not fit prod or stage`,
		"match: {names: [a, b, c, d, e]}":                     "!name Web does not fit a, b, c or one of 2 more",
		"match: {tags: {team: '*'}}":                          "!tag team (missing) does not fit *",
		"match: {all: true}\nexclude: {resourceGroups: 'r?'}": "!excluded: resource group rg fits r?",
		"match: {all: true}\nexclude: {os: linux}":            "all: true",
	} {
		declared := mustSet(t, head+text)
		matches, why := declared.Why(scaleSetIn("rg"))
		if !matches {
			why = "!" + why
		}
		if why != want || matches != declared.Matches(scaleSetIn("rg")) {
			t.Errorf("%s: got %s, want %s", text, why, want)
		}
	}
}
