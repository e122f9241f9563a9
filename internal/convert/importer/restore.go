package importer

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"holdfast/internal/convert/origin"
	"holdfast/internal/document/tree"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
)

// The fields that the note of an export may give.
var (
	notedSetFields       = []string{"match", "exclude", "undeclared", "keep", "write", "allowAKSManaged", "rollout"}
	notedExtensionFields = []string{
		"autoUpgradeMinorVersion", "enableAutomaticUpgrade", "suppressFailures", "forceUpdateTag", "provisionAfter",
		"aliases", "requires", "requiredAtCreation",
		"prerequisites",
	}
)

// saveOrigin keeps text if it is the note of an export.
func (s *session) saveOrigin(text string) {
	note, ok := origin.Parse(text)
	if !ok || s.noted[text] {
		return
	}
	s.noted[text] = true
	for name := range note.Protected {
		key := strings.ToLower(name)
		s.origins[key] = append(s.origins[key], origin.Note{
			Secrets:   note.Secrets,
			Protected: map[string]json.RawMessage{key: note.Protected[name]},
		})
	}
	key := namesKey(note.Extensions, func(e origin.Extension) string { return e.As })
	s.exports[key] = append(s.exports[key], note)
}

func namesKey[T any](list []T, name func(T) string) string {
	names := make([]string, len(list))
	for i, each := range list {
		names[i] = strings.ToLower(name(each))
	}
	slices.Sort(names)
	return strings.Join(names, "/")
}

// family is the scale sets that carry just the extensions of one export.
type family struct {
	members []*scaleSet
	export  *export
}

func (f *family) extensions() []*extension { return f.members[0].extensions }

// restoreExports declares the families that came from an export, and returns the other scale sets. It is sure
// of that where one note has just the names of their extensions, and all scale sets with those names are alike.
func (s *session) restoreExports(sets []*scaleSet) (others []*scaleSet) {
	if len(s.exports) == 0 || len(s.Extensions) > 0 {
		return sets
	}
	keyOf := func(set *scaleSet) string {
		return namesKey(set.extensions, func(e *extension) string { return e.name })
	}
	byNames := map[string][]*scaleSet{}
	for _, set := range sets {
		byNames[keyOf(set)] = append(byNames[keyOf(set)], set)
	}
	restored := map[string]bool{}
	for _, set := range sets {
		key := keyOf(set)
		members, notes := byNames[key], s.exports[key]
		if set == members[0] && len(notes) == 1 && key != "" && alike(members) {
			if declared := s.embedded(notes[0].Set); declared.Get("match") != nil {
				s.restore(&family{members, &export{declared, notes[0].Extensions}})
				restored[key] = true
			}
		}
		if !restored[key] {
			others = append(others, set)
		}
	}
	return others
}

func alike(sets []*scaleSet) bool {
	contents := func(set *scaleSet) string {
		return namesKey(set.extensions, func(e *extension) string {
			return e.name + " " + jsonvalue.Digest(e.content())
		})
	}
	first := contents(sets[0])
	return !slices.ContainsFunc(sets, func(set *scaleSet) bool {
		return set.os != sets[0].os || contents(set) != first
	})
}

func (s *session) embedded(text json.RawMessage) *tree.Node {
	return s.object(tree.String(string(text)))
}

// export is what a note says of the declaration that was exported.
type export struct {
	set        *tree.Node
	extensions []origin.Extension
}

// restore declares a family by its note. What the input itself says of an extension wins.
func (s *session) restore(f *family) {
	d := s.declareAs(f)
	for _, member := range f.members {
		d.root.Comments = append(d.root.Comments, member.notes...)
	}
	var declared []*tree.Node
	for _, e := range f.extensions() {
		if s.origins[strings.ToLower(e.name)] == nil {
			e.hidden = false // the export's note would list any protected settings
		}
		declared = append(declared, s.declareExtension(d, e))
	}
	remark(d.root, "this was exported from Holdfast, and takes its name, match and rollout from the export's note")
	list := tree.NewList()
	for _, noted := range f.export.extensions {
		at := slices.IndexFunc(f.extensions(), func(e *extension) bool { return strings.EqualFold(e.name, noted.As) })
		if at < 0 || declared[at] == nil {
			continue
		}
		out, fields := declared[at], s.embedded(noted.Fields)
		if name := fields.Get("name"); name.IsScalar() {
			if out.Get("type") == nil {
				out.Members = slices.Insert(out.Members, 2, tree.Member{
					Key:   "type",
					Value: tree.String(out.Get("name").Text),
				})
			}
			out.Members[0].Value = s.public("name", name)
		}
		for _, key := range notedExtensionFields {
			if out.Get(key) == nil && out.Get("manage") == nil {
				out.Add(key, s.public(key, fields.Get(key)))
			}
		}
		isOpen := cmp.Or(out.Get("protectedSettings"), out.Get("protectedSettingsFromKeyVault"),
			out.Get("manage")) == nil
		if isOpen && fields.Get("protectedSettings").Scalar() == string(spec.ProtectedNone) {
			out.Add("protectedSettings", tree.String(string(spec.ProtectedNone)))
		}
		list.Items, declared[at] = append(list.Items, out), nil
	}
	list.Items = append(list.Items, slices.DeleteFunc(declared, func(n *tree.Node) bool { return n == nil })...)
	for _, key := range notedSetFields {
		d.root.Add(key, s.public(key, f.export.set.Get(key)))
	}
	d.root.Add("secrets", filled(d.secrets)).Add("extensions", list)
}

// declareAs starts a family's declaration, under the name that it was exported by if there is one.
func (s *session) declareAs(f *family) *draft {
	if name := f.export.set.Get("name").Scalar(); nameForm.MatchString(name) && !s.isSecret("", name) {
		return s.start("ExtensionSet", name)
	}
	return s.declare("ExtensionSet", sharedName(f.members), "extensions")
}
