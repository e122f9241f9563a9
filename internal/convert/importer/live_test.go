package importer

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
	"holdfast/internal/test/testenv/assert"
)

func pick[T any](t *rapid.T, label string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, label)
}

func drawScaleSet(t *rapid.T) *fleet.Resource {
	set := &fleet.Resource{OS: pick(t, "os", fleet.Linux, fleet.Windows, ""), ID: fleet.ID{
		Subscription: pick(t, "subscription", sampleGUID, "99999999-2222-3333-4444-555555555555"),
		Group:        pick(t, "group", "rg-a", "RG-A", "rg-b", "rg(c)"), Name: pick(t, "name", "web", "WEB", "api", "web-1", "007"),
	}}
	set.Location = pick(t, "location", "eastus", "East US", "westeurope")
	set.Tags = pick(t, "tags", nil, map[string]string{"env": "prod"}, map[string]string{"ENV": "Prod", "team": ""},
		map[string]string{"env": "dev", "team": "a*"}, map[string]string{"env": ""})
	for _, name := range []string{"a", "b"} {
		if rapid.Bool().Draw(t, "has") {
			settings := pick(t, "settings", "", "null", "{}", `{"n":1.0}`, `{"n":1}`, `"{\"n\":1}"`, `{"on":"no","<<":["~",null,"a\n b"],"n":1e2}`)
			set.Extensions = append(set.Extensions, fleet.Extension{
				Name: pick(t, "name", name, name, "other-"+name), ExtensionType: fleet.ExtensionType{Publisher: "Contoso", Type: name}, Version: pick(t, "version", "1.1", "1.1", "1.10"), Settings: json.RawMessage(settings),
			})
		}
	}
	return set
}

func TestEachLiveScaleSetIsMatchedByJustWhatItCarries(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sets := rapid.SliceOfNDistinct(rapid.Custom(drawScaleSet), 1, 30, func(s *fleet.Resource) string { return s.ID.Key() }).Draw(t, "sets")
		r, err := Live([]Reading{{Sets: sets}})
		if err != nil && strings.Contains(err.Error(), "nothing to import") {
			return
		}
		d, err := load(assert.Must(r, err).Text())
		if err != nil {
			t.Fatalf("%v in:\n%s", err, r.Text())
		}
		for _, set := range sets {
			var declared []spec.Extension
			for _, each := range d.ExtensionSets {
				if each.Matches(set) {
					declared = append(declared, each.Extensions...)
				}
			}
			same := len(declared) == len(set.Extensions)
			for _, e := range declared {
				live := fleet.FindType(set.Extensions, e.ExtensionType())
				same = same && live != nil && live.Version == e.Version && jsonvalue.Equal(live.Settings, e.Settings)
			}
			if !same {
				t.Fatalf("%s carries %v, and is given %v by:\n%s", set.ID, set.Extensions, declared, r.Text())
			}
		}
	})
}

func TestALiveImportSaysWhatItCannotKnow(t *testing.T) {
	script := fleet.Extension{Name: "my script", ExtensionType: fleet.ExtensionType{Publisher: "Microsoft.Azure.Extensions", Type: "CustomScript"}, Version: "2",
		Settings: json.RawMessage(`{"fileUris":["https://example.com/a.sh?sig=hushSignature"],"timestamp":1}`)}
	group := fleet.ID{Subscription: sampleGUID, Group: "rg"}
	set := func(name string, extensions ...fleet.Extension) *fleet.Resource {
		return &fleet.Resource{ID: fleet.ID{Subscription: sampleGUID, Group: "rg", Name: name}, OS: fleet.Linux, Extensions: extensions}
	}
	r := assert.Must(Live([]Reading{
		{Scope: group, Sets: []*fleet.Resource{set("web1", script), set("web2", script)}},
		{Scope: fleet.ID{Subscription: sampleGUID, Group: "locked"}, Failed: true},
	}))
	checkPromises(t, r)
	wantNoSecret(t, r)
	wantGolden(t, "live", r.Text())

	r = assert.Must(Live([]Reading{{Scope: group, Sets: []*fleet.Resource{set("web1", script), set("web2", script), set("bare")}}}))
	wantText(t, strings.Join(r.Notes, "\n"), "odd one out: CustomScript is on 2, and not on 1 other, left out here: bare")
	wantText(t, withoutComments(r), "resourceGroups: [rg] os: linux exclude: - names: [bare]")
}

func TestAnImportSaysWhetherThereMayBeProtectedSettings(t *testing.T) {
	const monitor = "Microsoft.Azure.Monitor/AzureMonitorLinuxAgent"
	for _, c := range []struct {
		handler, settings, tag string
		want                   spec.Unstated
	}{
		{"Microsoft.EnterpriseCloud.Monitoring/OmsAgentForLinux", `{"workspaceId":"w"}`, "", spec.ProtectedUnknown},
		{"Microsoft.Azure.Extensions/CustomScript", `{"commandToExecute":"ls"}`, "", spec.ProtectedUnknown},
		{"Contoso/Agent", `{}`, "", spec.ProtectedUnknown},
		{"Microsoft.Azure.ActiveDirectory/AADSSHLoginForLinux", `{}`, "", spec.ProtectedNone},
		{"Microsoft.Azure.NetworkWatcher/NetworkWatcherAgentLinux", `null`, "", spec.ProtectedNone},
		{monitor, `{"authentication":{}}`, "", spec.ProtectedNone},
		{monitor, `{"proxy":{"auth":"true"}}`, "", spec.ProtectedUnknown},
		{monitor, `{}`, spec.MarkPrefix + strings.Repeat("0", 32), spec.ProtectedUnknown},
	} {
		publisher, kind, _ := strings.Cut(c.handler, "/")
		live := fleet.Extension{
			Name: "e", ExtensionType: fleet.ExtensionType{Publisher: publisher, Type: kind}, Version: "1.0",
			Settings: json.RawMessage(c.settings), ForceUpdateTag: c.tag,
		}
		set := &fleet.Resource{ID: fleet.ID{Subscription: sampleGUID, Group: "rg", Name: "web"}, Extensions: []fleet.Extension{live}}
		shown := fmt.Sprintf(`{"type": "Microsoft.Compute/virtualMachineScaleSets", "name": "web", "virtualMachineProfile": {
			"extensionProfile": {"extensions": [{"name": "e", "publisher": %q, "typePropertiesType": %q, "typeHandlerVersion": "1.0",
			"settings": %s, "forceUpdateTag": %q, "protectedSettings": {}}]}}}`, publisher, kind, c.settings, c.tag)
		state := fmt.Sprintf(`{"format_version": "1.0", "values": {"root_module": {"resources": [{"type": %q, "values": {
			"virtual_machine_scale_set_id": %q, "name": "e", "publisher": %q, "type": %q, "type_handler_version": "1.0",
			"settings": %q, "force_update_tag": %q, "protected_settings": null}}]}}}`,
			extensionResource, set.ID.String(), publisher, kind, c.settings, c.tag)
		for format, r := range map[string]*Result{
			"live":      assert.Must(Live([]Reading{{Sets: []*fleet.Resource{set}}})),
			"arm":       imported(t, "arm", shown),
			"terraform": imported(t, "terraform", state),
		} {
			e := assert.Must(load(r.Text())).ExtensionSets[0].Extensions[0]
			explained := strings.Contains(strings.Join(r.Notes, "\n"), "replace unknown")
			if e.Unstated != c.want || explained != (c.want == spec.ProtectedUnknown) {
				t.Errorf("%s: want %s in:\n%s", format, c.want, r.Text())
			}
		}
	}
}

// estate has 60 scale sets in six groups. One in three runs Windows, and every other one is for production.
func estate(carries func(i int, set *fleet.Resource) bool) []*fleet.Resource {
	var sets []*fleet.Resource
	for i := range 60 {
		set := &fleet.Resource{
			ID:   fleet.ID{Subscription: sampleGUID, Group: fmt.Sprint("rg-", i/10), Name: fmt.Sprint("set-", i)},
			OS:   []fleet.OS{fleet.Windows, fleet.Linux, fleet.Linux}[i%3],
			Tags: map[string]string{"env": []string{"prod", "dev"}[i%2], "serial": fmt.Sprint(i), "token": "hush-" + fmt.Sprint(i/30)},
		}
		if carries(i, set) {
			set.Extensions = []fleet.Extension{{Name: "agent", ExtensionType: fleet.ExtensionType{Publisher: "Contoso", Type: "Agent"}, Version: "1.0"}}
		}
		sets = append(sets, set)
	}
	return sets
}

func TestALiveImportFindsTheShortestSelector(t *testing.T) {
	for want, carries := range map[string]func(int, *fleet.Resource) bool{
		"":                                      func(int, *fleet.Resource) bool { return true },
		"os: linux":                             func(_ int, s *fleet.Resource) bool { return s.OS == fleet.Linux },
		"tags: env: prod":                       func(i int, _ *fleet.Resource) bool { return i%2 == 0 },
		"resourceGroups: [rg-0, rg-1, rg-2]":    func(i int, _ *fleet.Resource) bool { return i < 30 },
		"resourceGroups: [rg-1] tags: env: dev": func(i int, _ *fleet.Resource) bool { return i/10 == 1 && i%2 == 1 },
		"exclude: - resourceGroups: [rg-5]":     func(i int, _ *fleet.Resource) bool { return i < 50 },
		"names: [set-0, set-31]":                func(i int, _ *fleet.Resource) bool { return i == 0 || i == 31 },
		"tags: env: prod exclude: - names: [set-2, set-40]": func(i int, _ *fleet.Resource) bool { return i%2 == 0 && i != 2 && i != 40 },
	} {
		r := assert.Must(Live([]Reading{{Scope: fleet.ID{Subscription: sampleGUID}, Sets: estate(carries)}}))
		assert.Equal(t, "the declarations", declarationNames(r), "agent")
		wantText(t, withoutComments(r), strings.Join(strings.Fields(`subscriptions: ["`+sampleGUID+`"] `+want+" extensions:"), " "))
		wantNoSecret(t, r)
	}
}

func TestASelectorReachesNoFurtherThanWasRead(t *testing.T) {
	sets := estate(func(int, *fleet.Resource) bool { return true })
	r := assert.Must(Live([]Reading{{Scope: fleet.ID{Subscription: sampleGUID, Group: "rg-0"}, Sets: sets[:10]}}))
	wantText(t, withoutComments(r), "resourceGroups: [rg-0] extensions:")
	r = assert.Must(Live([]Reading{{Scope: sets[1].ID, Sets: sets[1:2]}, {Scope: sets[2].ID, Sets: sets[2:3]}}))
	wantText(t, withoutComments(r), "resourceGroups: [rg-0] names: [set-1, set-2]")
}

func TestAnExtensionThatIsNotThereCannotBePicked(t *testing.T) {
	readings := []Reading{{Sets: estate(func(int, *fleet.Resource) bool { return true })}}
	if _, err := Live(readings, "contoso/*", "typo"); err == nil || err.Error() != `--extension "typo" picks nothing; the input has agent` {
		t.Errorf("got %v", err)
	}
}
