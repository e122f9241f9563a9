package exporter

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"holdfast/internal/document"
	"holdfast/internal/document/tree"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/internal/spec"
)

// set is an ExtensionSet, with those of its extensions that are to be written.
type set struct {
	*spec.ExtensionSet
	// title names it for a reader.
	title string
	// scaleSet is set where the ExtensionSet is made up, of all that is declared for that one.
	scaleSet *fleet.Resource
	// remarks go above the text, and to the reader: they say where it differs from what is declared.
	remarks    []string
	extensions []*extension
	// variables are the tool's identifiers for the secrets, by name.
	variables map[string]string
}

type extension struct {
	spec.Extension
	set *set
	// declaration is the one that the extension comes from.
	declaration *spec.ExtensionSet
	// settings and protected are nil when left out.
	settings, protected *tree.Node
}

// add takes an extension of a declaration among those that are to be written.
func (s *set) add(declared spec.Extension, from *spec.ExtensionSet) (err error) {
	e := &extension{Extension: declared, set: s, declaration: from}
	if e.settings, err = parse(from, e.Settings); err != nil {
		return err
	}
	if e.protected, err = parse(from, e.ProtectedSettings); err != nil {
		return err
	}
	s.extensions = append(s.extensions, e)
	return nil
}

func (s *set) remark(format string, args ...any) {
	s.remarks = append(s.remarks, fmt.Sprintf(format, args...))
}

// heading returns the lines of the comment that a set's text starts with.
func (s *set) heading(first string) []string {
	const width = 110
	lines := []string{first}
	for _, remark := range s.remarks {
		lines = append(lines, phrase.Wrap(remark+".", width)...)
	}
	return lines
}

func parse(s *spec.ExtensionSet, settings json.RawMessage) (*tree.Node, error) {
	values, err := document.ReadJSON(s.Position.File, settings, s.Position.Line)
	if len(values) == 0 {
		return nil, err
	}
	return values[0], nil
}

// walk visits every value of both kinds of settings.
func (e *extension) walk(visit func(field string, n *tree.Node)) {
	e.settings.Walk("", func(_ string, n *tree.Node) { visit("settings", n) })
	e.protected.Walk("", func(_ string, n *tree.Node) { visit("protectedSettings", n) })
}

// upgradesMinor is what Holdfast sends when it adds the extension.
func (e *extension) upgradesMinor() bool {
	return e.AutoUpgradeMinorVersion == nil || *e.AutoUpgradeMinorVersion
}

func isTrue(flag *bool) bool { return flag != nil && *flag }

// secretNames are those that the chosen extensions use, sorted.
func (s *set) secretNames() (names []string) {
	for _, e := range s.extensions {
		names = append(names, e.SecretNames...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// nameSecrets gives each secret an identifier, and hands it to declare with the secret's URL.
func (j *job) nameSecrets(s *set, declare func(id, url string)) {
	s.variables = map[string]string{}
	for _, name := range s.secretNames() {
		s.variables[name] = j.identifier(s.Name, name)
		declare(s.variables[name], s.Secrets[name].String())
	}
}

// interpolate escapes the text around each secret reference, and spells the references as the tool does.
func (s *set) interpolate(text string, escape, refer func(string) string) string {
	var out strings.Builder
	spec.ReplaceSecrets(text, func(name string) string {
		var before string
		before, text, _ = strings.Cut(text, "${secret:"+name+"}")
		out.WriteString(escape(before) + refer(s.variables[name]))
		return ""
	})
	return out.String() + escape(text)
}

// inOrder returns the extensions with each after those that it waits for. The loader has refused cycles.
func (s *set) inOrder() (ordered []*extension) {
	waiting := map[string]*extension{}
	for _, e := range s.extensions {
		waiting[e.Name] = e
	}
	var place func(name string)
	place = func(name string) {
		if e := waiting[name]; e != nil {
			delete(waiting, name)
			for _, earlier := range e.ProvisionAfter {
				place(earlier)
			}
			ordered = append(ordered, e)
		}
	}
	for _, e := range s.extensions {
		place(e.Name)
	}
	return ordered
}

// only returns a selector's value where it can mean just one.
func only(patterns []string) string {
	if len(patterns) != 1 || strings.ContainsAny(patterns[0], "*?") {
		return ""
	}
	return patterns[0]
}
