package extensions_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/reconcile/extensions"
)

// The fields of a declared extension that goes with live("a", "A").
const a = "name: a, publisher: P, type: A, version: '1.2'"

// set declares an ExtensionSet with further top-level fields, and extensions in flow style.
func set(fields string, extensions ...string) string {
	if len(extensions) == 0 {
		return fields
	}
	return fields + "\nextensions: [{" + strings.Join(extensions, "}, {") + "}]"
}

// one declares a single set with every default.
func one(extensions ...string) []string { return []string{set("", extensions...)} }

// declare loads the sets, named s0, s1 and so on.
func declare(t *testing.T, sets ...string) []*spec.ExtensionSet {
	t.Helper()
	var text string
	for i, body := range sets {
		text += fmt.Sprintf("---\napiVersion: holdfast/v1\nkind: ExtensionSet\nname: s%d\nmatch: {all: true}\n%s\n", i, body)
	}
	declarations, err := spec.Parse([]spec.File{{Name: "test.yaml", Data: []byte(text)}})
	if err != nil {
		t.Fatal(err)
	}
	return declarations.ExtensionSets
}

// at resolves every secret that is not pinned to the given version.
func at(version string) func(*spec.ExtensionSet) []*drift.DesiredExtension {
	return func(declared *spec.ExtensionSet) []*drift.DesiredExtension {
		revision := drift.Revision{ExtensionSet: declared, Versions: map[spec.SecretRef]spec.SecretRef{}}
		resolve := func(ref spec.SecretRef) {
			resolved := ref
			if ref.Version == "" {
				resolved.Version = version
			}
			revision.Versions[ref] = resolved
		}
		for _, ref := range declared.Secrets {
			resolve(ref)
		}
		for _, extension := range declared.Extensions {
			if extension.FromKeyVault != nil {
				resolve(extension.FromKeyVault.Secret)
			}
		}
		return extensions.DesiredBy(revision)
	}
}

type edit func(*fleet.Extension)

// live is an extension of the publisher P at version 1.2, without auto-upgrade.
func live(name, kind string, edits ...edit) fleet.Extension {
	extension := fleet.Extension{Name: name, ExtensionType: fleet.ExtensionType{Publisher: "P", Type: kind}, Version: "1.2"}
	for _, edit := range edits {
		edit(&extension)
	}
	return extension
}

func list(extensions ...fleet.Extension) []fleet.Extension { return extensions }

func settings(text string) edit {
	return func(e *fleet.Extension) { e.Settings = json.RawMessage(text) }
}
func version(text string) edit     { return func(e *fleet.Extension) { e.Version = text } }
func tag(text string) edit         { return func(e *fleet.Extension) { e.ForceUpdateTag = text } }
func publisher(text string) edit   { return func(e *fleet.Extension) { e.Publisher = text } }
func after(names ...string) edit   { return func(e *fleet.Extension) { e.ProvisionAfter = names } }
func autoMinor(e *fleet.Extension) { e.AutoUpgradeMinorVersion = new(true) }
func automatic(e *fleet.Extension) { e.EnableAutomaticUpgrade = new(true) }

// scenario is one row of a table: what is declared, live and remembered, and the plan for it.
type scenario struct {
	name string
	sets []string
	live []fleet.Extension
	tags map[string]string
	os   fleet.OS
	memo drift.Memo

	// changes read "update a: version", with "report " in front of those that are not made.
	changes []string
	// holds read "KEY: words of the reason", with "*" as the key of the whole scale set.
	holds   []string
	notices []string
}

func (s scenario) plan(t *testing.T) (drift.Desired, drift.Plan) {
	t.Helper()
	desired := extensions.Merge(&fleet.Resource{Tags: s.tags, OS: s.os, Extensions: s.live}, declare(t, s.sets...), at("v1"), false)
	return desired, extensions.Plan(desired, s.live, func(string) drift.Memo { return s.memo })
}

func run(t *testing.T, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			desired, plan := s.plan(t)
			if diff := cmp.Diff(s.changes, describe(plan.Changes), cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("changes (-want +got):\n%s", diff)
			}
			expectHolds(t, plan.Holds, s.holds)
			notices := slices.DeleteFunc(slices.Concat(plan.Notices, desired.Notices), func(notice string) bool {
				return strings.Contains(notice, leavesOut) // it has a test of its own
			})
			if len(notices) != len(s.notices) {
				t.Fatalf("notices are %q, want %q", notices, s.notices)
			}
			for i, words := range s.notices {
				if !strings.Contains(notices[i], words) {
					t.Errorf("the notice %q lacks %q", notices[i], words)
				}
			}
		})
	}
}

func expectHolds(t *testing.T, holds []drift.Hold, want []string) {
	t.Helper()
	if len(holds) != len(want) {
		t.Fatalf("holds are %+v, want %q", holds, want)
	}
	for i := range want {
		key, words, _ := strings.Cut(want[i], ": ")
		if holds[i].Key != strings.Trim(key, "*") || !strings.Contains(holds[i].Reason, words) {
			t.Errorf("the hold is %+v, want %q", holds[i], want[i])
		}
	}
}

func describe(changes []drift.Change) (lines []string) {
	for _, change := range changes {
		line := string(change.Action) + " " + change.Name
		if change.ReportOnly {
			line = "report " + line
		}
		if change.Action == drift.Update {
			line += ":"
			for _, field := range change.Fields {
				line += " " + field.Path
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func is(lines ...string) []string { return lines }
