package shape

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/test/testenv/assert"
)

const (
	planted      = "Zq81xLw0"
	subscription = "11111111-2222-3333-4444-555555555555"
	declared     = `apiVersion: holdfast/v1
kind: ExtensionSet
name: base
match: {tags: {Env: ["prod-*", staging], owner: "*"}}
exclude: {tags: {env: "*-old"}}
extensions:
  - {name: same, publisher: p, version: "1.0", settings: {host: "${target:name}"}}
  - {name: other, publisher: p, version: "1.0", settings: {port: 80}}
rollout: {waves: [{match: {tags: {ring: canary}}}]}
`
)

func declarations() *spec.Declarations {
	return assert.Must(spec.Parse([]spec.File{{Name: "in.yaml", Data: []byte(declared)}}))
}

func web(tags map[string]string) *fleet.Resource {
	extension := func(name, settings string) fleet.Extension {
		return fleet.Extension{
			Name:           name,
			ExtensionType:  fleet.ExtensionType{Publisher: "p", Type: name},
			Version:        "1.0",
			Settings:       json.RawMessage(settings),
			ForceUpdateTag: planted,
			FromKeyVault:   &fleet.VaultSettings{SecretURL: planted},
		}
	}
	return &fleet.Resource{
		ID:         fleet.ID{Subscription: subscription, Group: "rg", Name: "web"},
		Location:   "eastus",
		OS:         fleet.Linux,
		Policy:     fleet.Manual,
		Capacity:   3,
		HasProfile: true,
		Tags:       tags,
		Machine:    fleet.Machine{Image: planted},
		Extensions: []fleet.Extension{
			extension("same", `{"host": "web"}`),
			extension("other", `{"`+planted+`": "`+planted+`"}`),
			extension("theirs", `{"commandToExecute": "./join.sh `+planted+`"}`),
			extension("bare", ""),
		},
	}
}

func written(t *testing.T, f *Fleet) string {
	var out bytes.Buffer
	assert.NoError(t, f.Write(&out))
	return out.String()
}

func TestAShapeHoldsNoFreeText(t *testing.T) {
	tags := map[string]string{
		"env": "prod-" + planted, "owner": planted, "ring": planted, "note": planted, planted: "x",
		"password": planted, "team": "payments", fleet.PauseTag: planted, "aks-managed-" + planted: planted,
	}
	capture := NewCapture(declarations(), []string{"Team", "password"})
	f := capture.Fleet([]*fleet.Resource{web(tags)})
	if text := written(t, f) + strings.Join(capture.Notices, "\n"); strings.Contains(strings.ToLower(text), strings.ToLower(planted)) {
		t.Errorf("the secret is in:\n%s", text)
	}
	got := f.ScaleSets[0]
	assert.Equal(t, "the tag that was asked for", got.Tags["team"], "payments")
	assert.Equal(t, "the owner", got.Owner, fleet.AKS)
	assert.Equal(t, "paused", got.Paused, true)
	var settings []Settings
	for _, e := range got.Extensions {
		settings = append(settings, e.Settings)
	}
	assert.Equal(t, "the settings", settings, []Settings{AsDeclared, Different, Undeclared, ""})
}

func TestAMadeUpTagFitsTheSelectorsThatTheRealOneFits(t *testing.T) {
	for _, value := range []string{"prod-eu", "PROD-", "staging", "prod-eu-old", "test-old", "test", ""} {
		capture := NewCapture(declarations(), nil)
		made := capture.Fleet([]*fleet.Resource{web(map[string]string{"ENV": value})}).ScaleSets[0].Tags["env"]
		for _, pattern := range []string{"prod-*", "staging", "*-old"} {
			assert.Equal(t, made+" for "+value+" fits "+pattern, spec.Glob(pattern, made), spec.Glob(pattern, value))
		}
	}
}

func read(t *testing.T, data string) (*Fleet, error) {
	path := filepath.Join(t.TempDir(), "shape.json")
	assert.NoError(t, os.WriteFile(path, []byte(data), 0o600))
	return Read(path)
}

func TestAShapeIsReadAsAnyShellSavesIt(t *testing.T) {
	want := NewCapture(declarations(), nil).Fleet([]*fleet.Resource{web(map[string]string{"ring": "canary"})})
	text := written(t, want)
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	wide := assert.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows))
	for _, data := range []string{text, "\ufeff" + windows, wide, strings.Replace(text, `"linux"`, `"Linux"`, 1)} {
		got, err := read(t, data)
		assert.NoError(t, err)
		assert.Equal(t, "the fleet", got, want)
	}
}

func TestAFaultInAShapeIsNamedWithItsLine(t *testing.T) {
	const set = `{"subscription": "` + subscription + `", "resourceGroup": "rg", "name": "web"`
	second := func(more string) string {
		return "{\"version\": 1, \"scaleSets\": [\n" + set + "},\n" + strings.Replace(set, "web", "api", 1) + more + "}\n]}"
	}
	for data, want := range map[string]string{
		"":                                  ":1: this is not the JSON of a fleet",
		declared:                            ":1: this is not the JSON of a fleet",
		`{"version": 2}`:                    ":1: its version is 2",
		`{"version": 1}`:                    ":1: it has no scale set",
		second(`, "typo": 1`):               `:3: json: unknown field "typo"`,
		second(`, "name": "WEB"`):           ":3: rg/WEB is there twice",
		second(`, "name": "a/b"`):           ":3: a scale set needs",
		second(`, "os": "plan9"`):           ":3: os must be one of",
		second(`, "instances": -1`):         ":3: instances cannot be",
		second(`, "instances": 1000000000`): ":3: instances cannot be",
		second(",\n\n oops"):                ":5: invalid character",
		second("") + "{}":                   "more follows",
	} {
		if _, err := read(t, data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
