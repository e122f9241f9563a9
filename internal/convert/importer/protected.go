package importer

import (
	"maps"
	"slices"
	"strings"

	"holdfast/internal/document/tree"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
)

func isBoolean(n *tree.Node) bool { return n.Is(tree.Plain) && (n.Text == "true" || n.Text == "false") }

// declareSettings returns both kinds of settings with no secret in them. Every
// protected value counts as one. A public setting that holds one moves among
// the protected, since only they can refer to Key Vault.
func (s *session) declareSettings(d *draft, e *extension) (settings, protected *tree.Node) {
	hide := func(
		field, key string,
		n *tree.Node,
		secret func(key, text string) bool,
	) (hidden *tree.Node, changed bool) {
		hidden = transform(key, n, func(key string, leaf *tree.Node) *tree.Node {
			if leaf.Text == "" || isBoolean(leaf) || !secret(key, leaf.Text) {
				return leaf
			}
			changed = true
			reference := s.refer(d, e.name+"-"+firstWord(key),
				"the value of "+firstWord(key)+", from the "+field+" of "+e.name+",")
			if leaf.IsLiteral() {
				remark(reference, "%s: %s was a number, and a secret is sent as text", e.name, firstWord(key))
			}
			return reference
		})
		return hidden, changed
	}
	always := func(string, string) bool { return true }
	protected = s.loadProtected(d, e)
	switch {
	case protected != nil:
	case e.protected.Is(tree.Object):
		protected, _ = hide("protected settings", "", e.protected, always)
	case e.protected != nil:
		why := s.because("they cannot be read as an object here", e.protected)
		why += "; write them out, with each secret as ${secret:NAME}"
		protected = s.placeholder(e.name+"-protectedSettings", why, "{}")
	}
	if !e.settings.Is(tree.Object) {
		return s.public("settings", e.settings), protected
	}
	secret := s.isSecret
	if e.sensitive {
		secret = always
	}
	settings = tree.NewObject()
	for _, m := range e.settings.Members {
		value, changed := hide("settings", m.Key, m.Value, secret)
		if !changed {
			settings.Add(m.Key, s.withReferences(e, value))
			continue
		}
		if protected == nil {
			protected = tree.NewObject()
		}
		if !protected.Is(tree.Object) || protected.Get(m.Key) != nil {
			remark(settings, "%s: %s is not carried over from the public settings, where it seems to hold a secret",
				e.name, firstWord(m.Key))
			continue
		}
		protected.Add(m.Key,
			remark(value,
				"%s: %s seems to hold a secret, so it has moved here from the public settings, which plan will show "+
					"as drift; check that the extension reads it here, or move it back if it is no secret", e.name,
				firstWord(m.Key)))
	}
	return settings, protected
}

// withUnstated adds to the protected settings that are known what must be said of those that are not.
func (s *session) withUnstated(e *extension, known *tree.Node) *tree.Node {
	word := e.unstated()
	switch {
	case word == "", word == spec.ProtectedNone && !known.IsEmpty():
		return known
	case word == spec.ProtectedNone:
		return tree.String(string(word))
	case known.IsEmpty():
		return remark(tree.String(string(word)),
			"%s: it may have protected settings, which cannot be read back, so it will not be put back "+
				"if it goes missing; before you enforce, replace unknown with them, or with none if it has none",
			e.name)
	}
	// Those that have moved here from the public settings would otherwise pass for all of them.
	return known.Add("others",
		s.placeholder(e.name+"-otherProtectedSettings",
			"it may have other protected settings, which cannot be read back; "+
				"write them in place of this line, or delete the line if it has none", ""))
}

// loadProtected returns protected settings as they were declared before an export, if
// a note gives them and they still fit it. Otherwise it returns nil.
func (s *session) loadProtected(d *draft, e *extension) *tree.Node {
	key := strings.ToLower(e.name)
	for _, note := range s.origins[key] {
		if !s.spend(8*valueCost + len(note.Protected[key])) {
			break
		}
		declared := s.embedded(note.Protected[key])
		if !declared.Is(tree.Object) || !fits(declared, e.protected) {
			continue
		}
		used, sound := map[string]string{}, true
		declared.Walk("", func(key string, n *tree.Node) {
			sound = sound && !spec.LooksSecret(key, n.Text)
			spec.ReplaceSecrets(n.Text, func(name string) string {
				used[name] = note.Secrets[name]
				other := d.secrets.Get(name)
				sound = sound && used[name] != "" && (other == nil || other.Text == used[name])
				return ""
			})
		})
		if !sound {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(used)) {
			if d.secrets.Get(name) == nil {
				d.secrets.Add(s.unique("secret/"+d.name, name), tree.String(used[name]))
			}
		}
		return declared
	}
	return nil
}

// fits reports whether a value is the declared one, with anything in place of each reference.
func fits(declared, actual *tree.Node) bool {
	switch {
	case actual == nil || len(declared.Items) != len(actual.Items) || len(declared.Members) != len(actual.Members):
		return false
	case declared.Is(tree.Text):
		return actual.IsScalar() && fitsText(declared.Text, actual.Text)
	case declared.Is(tree.List):
		return actual.Is(tree.List) && slices.EqualFunc(declared.Items, actual.Items, fits)
	case declared.Is(tree.Object):
		values := map[string]*tree.Node{}
		for _, m := range actual.Members {
			values[m.Key] = m.Value
		}
		return actual.Is(tree.Object) &&
			!slices.ContainsFunc(declared.Members, func(m tree.Member) bool { return !fits(m.Value, values[m.Key]) })
	}
	return jsonvalue.Equal(tree.NewList(declared).JSON(), tree.NewList(actual).JSON())
}

func fitsText(declared, actual string) bool {
	parts := strings.Split(spec.ReplaceSecrets(declared, func(string) string { return fence }), fence)
	rest, ok := strings.CutPrefix(actual, parts[0])
	if len(parts) == 1 {
		return ok && rest == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		var found bool
		_, rest, found = strings.Cut(rest, part)
		ok = ok && found
	}
	return ok && strings.HasSuffix(rest, parts[len(parts)-1])
}
