package importer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"holdfast/internal/document"
	"holdfast/internal/document/tree"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
	"holdfast/internal/spec/wellknown"
)

// extension is one as any source gives it. Its text may hold markers, and a
// nil value was left out.
type extension struct {
	name, version string
	fleet.ExtensionType
	upgradesMinor, upgradesItself, suppressesFailures *tree.Node
	tag                                               string
	after, settings, protected                        *tree.Node
	vaultURL, vaultID                                 string
	// sensitive is set where the source says that settings hold a secret, but not which value it is.
	sensitive bool
	// hidden is set where the source cannot show protected settings.
	hidden bool
	// marked is set where Holdfast's own mark shows that it has some.
	marked bool
	// aliases are other names that it has, with the same content, on other scale sets.
	aliases []string
	notes   []string
}

func (e *extension) note(format string, args ...any) {
	e.notes = append(e.notes, e.name+": "+fmt.Sprintf(format, args...))
}

// trait is one field of an extension, in a form that can be compared.
type trait struct{ field, value string }

// traits are all that can differ between two extensions of one type, the name first.
func (e *extension) traits() []trait {
	settings := func(n *tree.Node) string {
		return jsonvalue.Digest(json.RawMessage(cmp.Or(n, tree.NewObject()).JSON()))
	}
	var after []string
	e.after.Walk("", func(_ string, n *tree.Node) { after = append(after, strings.ToLower(n.Text)) })
	slices.Sort(after)
	return []trait{
		{"name", strings.ToLower(e.name)}, {"version", e.version}, {"settings", settings(e.settings)},
		{"protected settings", settings(e.protected) + strings.ToLower(e.vaultURL+e.vaultID) + string(e.unstated())},
		{"autoUpgradeMinorVersion", e.upgradesMinor.Scalar()}, {"enableAutomaticUpgrade", e.upgradesItself.Scalar()},
		{"suppressFailures", e.suppressesFailures.Scalar()}, {"forceUpdateTag", e.tag},
		{"provisionAfter", strings.Join(distinct(after), ",")},
	}
}

// content is the same for two extensions that differ in nothing but their names.
func (e *extension) content() string { return fmt.Sprintf("%q %q", e.typeKey(), e.traits()[1:]) }

func (e *extension) typeKey() string { return strings.ToLower(e.String()) }

var (
	versionForm = regexp.MustCompile(`^0*(\d+)(?:\.0*(\d+))?((?:\.\d+){0,2})$`)
	nameForm    = regexp.MustCompile(`^[A-Za-z0-9]([\w.-]{0,126}\w)?$`)
)

// tidy gives one form to what sources spell in several, and drops what is Holdfast's default.
func (s *session) tidy(e *extension) {
	if parts := versionForm.FindStringSubmatch(e.version); parts != nil {
		short := parts[1] + "." + cmp.Or(parts[2], "0")
		if parts[3] != "" {
			e.note("version %s is declared as %s, since Azure takes major.minor", e.version, short)
		}
		e.version = short
	}
	if !nameForm.MatchString(e.name) && e.name != "" && !hasUnknown(e.name) && nameForm.MatchString(e.Type) {
		e.note(
			"Holdfast cannot declare this name, so it goes by its type; the present one satisfies that while nothing else differs")
		e.name = e.Type
	}
	e.upgradesMinor, e.upgradesItself = unless(e.upgradesMinor, true), unless(e.upgradesItself, false)
	e.suppressesFailures = unless(e.suppressesFailures, false)
	e.settings, e.protected = s.object(e.settings), s.object(e.protected)
	if e.after.IsEmpty() {
		e.after = nil
	}
	switch {
	case strings.HasPrefix(strings.ToLower(e.tag), spec.MarkPrefix):
		e.note("a Holdfast declaration gave it protected settings already; keep that one rather than this")
		e.tag, e.vaultURL, e.marked = "", "", true
	case !hasUnknown(e.tag) && utf8.RuneCountInString(e.tag) > spec.MaxForceUpdateTag:
		e.note("forceUpdateTag is not carried over, being longer than %d characters", spec.MaxForceUpdateTag)
		e.tag = ""
	}
	e.protected.Walk("", func(key string, n *tree.Node) {
		if spec.LooksSecret(key, n.Text) {
			s.keepSecret(n.Text)
		}
	})
}

// unless returns a boolean, or nil where it is the default. Anything else is for the loader to check.
func unless(flag *tree.Node, usual bool) *tree.Node {
	switch text := strings.ToLower(flag.Scalar()); {
	case flag.IsEmpty() || text == tree.Bool(usual).Text:
		return nil
	case text == tree.Bool(!usual).Text:
		return tree.Bool(!usual)
	}
	return flag
}

// object reads settings that are given as a JSON string.
func (s *session) object(n *tree.Node) *tree.Node {
	if n.Is(tree.Null) || n.IsScalar() && strings.TrimSpace(n.Text) == "" {
		return nil
	}
	if n.IsScalar() && !hasUnknown(n.Text) {
		values, err := document.ReadJSON(s.File.Name, []byte(n.Text), max(n.Line, 1))
		if err == nil && len(values) <= 1 {
			return cmp.Or(values...)
		}
	}
	return n
}

// unstated returns the word for protected settings that the source does not show, or "" if it shows them.
func (e *extension) unstated() spec.Unstated {
	switch {
	case !e.protected.IsEmpty() || e.vaultURL != "":
		return ""
	case e.marked:
		return spec.ProtectedUnknown
	case !e.hidden:
		return ""
	case wellknown.TakesNoProtected(e.ExtensionType, cmp.Or(e.settings, tree.NewObject()).JSON()):
		return spec.ProtectedNone
	}
	return spec.ProtectedUnknown
}

// declareExtension writes one entry of extensions, adding its secrets to the document.
func (s *session) declareExtension(d *draft, e *extension) *tree.Node {
	field := func(key, text, sample string) *tree.Node {
		return s.need(s.public(key, given(text)), key,
			"the input gives no "+key+" for "+cmp.Or(e.name, "this extension"), sample)
	}
	out := tree.NewObject().Add("name", field("name", e.name, "")).Add("publisher", field("publisher", e.Publisher, ""))
	if e.Type != e.name {
		out.Add("type", field("type", e.Type, ""))
	}
	out.Add("aliases", s.public("aliases", filled(tree.Strings(e.aliases...))))
	out.Comments = slices.Clone(e.notes)
	if why := undeclarable(e); why != "" {
		return remark(out.Add("manage", tree.String("presence")), "%s: %s, so only its presence is declared",
			e.name, why)
	}
	out.Add("version", field("version", e.version, "1.0")).
		Add("autoUpgradeMinorVersion", s.public("autoUpgradeMinorVersion", e.upgradesMinor)).
		Add("enableAutomaticUpgrade", s.public("enableAutomaticUpgrade", e.upgradesItself)).
		Add("suppressFailures", s.public("suppressFailures", e.suppressesFailures)).
		Add("forceUpdateTag", s.public("forceUpdateTag", given(e.tag))).Add("provisionAfter",
		s.public("provisionAfter", e.after))
	settings, protected := s.declareSettings(d, e)
	out.Add("settings", settings).Add("protectedSettings", s.withUnstated(e, protected))
	if e.vaultURL != "" {
		out.Add("protectedSettingsFromKeyVault", tree.NewObject().
			Add("secretUrl", field("secretUrl", e.vaultURL, "")).Add("sourceVault",
			field("sourceVault", e.vaultID, "")))
	}
	return out
}

// undeclarable says why no declaration can give an extension's settings as they are, or returns "".
func undeclarable(e *extension) (why string) {
	const lookalike = "its settings hold text that Holdfast would read as a reference of its own"
	if e.settings != nil && !e.settings.Is(tree.Object) && !hasUnknown(e.settings.Text) {
		return "its settings are not a JSON object"
	}
	e.settings.Walk("", func(key string, n *tree.Node) {
		if spec.LooksLikeReference(key) || spec.LooksLikeReference(n.Text) {
			why = lookalike
		}
	})
	e.protected.Walk("", func(key string, _ *tree.Node) {
		if spec.LooksLikeReference(key) {
			why = lookalike
		}
	})
	return why
}
