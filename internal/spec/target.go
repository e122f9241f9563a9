package spec

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"holdfast/internal/document"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
)

const (
	targetStart = "${target:"
	targetHelp  = "write exactly ${target:name}, ${target:resourceGroup}, ${target:subscription} or ${target:location}"
)

var (
	targetReference = regexp.MustCompile(`\$\{target:(name|resourceGroup|subscription|location)\}`)
	// targetAttempt also finds near misses. It passes over the shell's ${TARGET}, ${TARGET:-x} and ${TARGET:0:4}.
	targetAttempt = regexp.MustCompile(`(?i)\$\{\s*target\s*[:.]\s*([a-z_]{1,3})`)

	// A group's name may hold brackets, which a shell would run.
	plainInSettings = regexp.MustCompile(`^[a-z0-9_][a-z0-9._-]*$`)
	plainInURL      = regexp.MustCompile(`^[a-z0-9][a-z0-9-]*$`)
)

func holdsTargetAttempt(text string) bool {
	return strings.Contains(text, "${") && targetAttempt.MatchString(text)
}

// wantNoTarget reports a ${target:…} in a place that takes none, and then returns false.
func wantNoTarget(r *document.Reader, v document.Value) bool {
	if !holdsTargetAttempt(v.Text) {
		return true
	}
	r.Fail(
		v.Line,
		"${target:…} is not allowed in "+v.Name,
		"use it in an ExtensionSet, in the values of settings and protectedSettings or in a secret's URL",
	)
	return false
}

// wantValidTargets reports a malformed ${target:…}, and then returns false.
func wantValidTargets(r *document.Reader, v document.Value) bool {
	if !holdsTargetAttempt(v.Text) {
		return true
	}
	found := targetAttempt.FindStringSubmatch(targetReference.ReplaceAllString(v.Text, "-"))
	switch {
	case found == nil:
		return true
	case strings.EqualFold(found[1], "tag"):
		r.Fail(
			v.Line,
			"${target:…} never gives a tag's value, since whoever may tag could then write commands",
			"match on the tag, with one ExtensionSet for each of its values",
		)
	default:
		r.Fail(v.Line, "a target reference in "+v.Name+" is malformed or unknown", targetRemedy(r, v.Text))
	}
	return false
}

var targetSlip = regexp.MustCompile(`(?i)\$\{\s*target\s*[:.]\s*(\w+)`)

func targetRemedy(r *document.Reader, text string) string {
	found := targetSlip.FindStringSubmatch(targetReference.ReplaceAllString(text, "-"))
	meant := r.Nearest(found[1], []string{"name", "resourceGroup", "subscription", "location"})
	if meant == "" {
		return targetHelp
	}
	return "did you mean " + targetStart + meant + "}? Otherwise " + targetHelp
}

// varyingText is a URL or an id that may hold ${target:…}.
type varyingText struct {
	// plain has, for each of them, a word that is valid in its place.
	plain string
	// restore puts them back into a part of plain.
	restore func(string) string
	ok      bool
}

// readFixedText refuses ${target:…}.
func readFixedText(r *document.Reader, v document.Value) varyingText {
	plain, ok := r.Text(v)
	return varyingText{plain: plain, restore: document.Exact, ok: ok}
}

func readVaryingText(r *document.Reader, v document.Value) varyingText {
	if !v.IsSingle() || !holdsTargetAttempt(v.Text) {
		return readFixedText(r, v)
	}
	// The word for the subscription is a GUID, so that it fits in an id.
	pairs := []string{
		"${target:name}", "0hf0n0",
		"${target:resourceGroup}", "0hf0g0",
		"${target:location}", "0hf0l0",
		"${target:subscription}", "0f0f0f0f-0f0f-0f0f-0f0f-0f0f0f0f0f0f",
	}
	plain := strings.NewReplacer(pairs...).Replace(strings.TrimSpace(v.Text))
	slices.Reverse(pairs)
	ok := wantValidTargets(r, v) && wantNoSecret(r, v)
	return varyingText{plain: plain, restore: strings.NewReplacer(pairs...).Replace, ok: ok}
}

// Varies reports whether the URL holds a ${target:…}.
func (r SecretRef) Varies() bool { return strings.Contains(r.String(), targetStart) }

// For returns the declaration with each ${target:…} filled in, in lower case,
// since Azure does not keep to one. It keeps its Digest.
func (s *ExtensionSet) For(set *fleet.Resource) (*ExtensionSet, error) {
	filled, cause := s.fill(set)
	if cause != "" {
		return nil, fmt.Errorf("%s; %s", cause, unfilledRemedy)
	}
	return filled, nil
}

const unfilledRemedy = "give this target a declaration of its own"

// fill is For. It returns either the declaration, or why that cannot be filled in.
func (s *ExtensionSet) fill(set *fleet.Resource) (_ *ExtensionSet, cause string) {
	if !s.Varies {
		return s, ""
	}
	x := expander{values: map[string]string{
		"name":          set.ID.Name,
		"resourceGroup": set.ID.Group,
		"subscription":  set.ID.Subscription,
		"location":      strings.ReplaceAll(set.Location, " ", ""),
	}}
	inSettings := func(_, text string) string { return x.expand(text, plainInSettings, "settings") }
	filled := *s
	filled.Secrets = maps.Clone(s.Secrets)
	filled.Extensions = slices.Clone(s.Extensions)
	for i := range filled.Extensions {
		e := &filled.Extensions[i]
		if strings.Contains(string(e.Settings), targetStart) {
			e.Settings = jsonvalue.MapStrings(e.Settings, inSettings)
		}
		if strings.Contains(string(e.ProtectedSettings), targetStart) {
			e.ProtectedSettings = jsonvalue.MapStrings(e.ProtectedSettings, inSettings)
		}
		for _, name := range e.SecretNames {
			filled.Secrets[name] = x.secret(s.Secrets[name])
		}
		e.Prerequisites = x.prerequisites(e.Prerequisites)
		if vault := e.FromKeyVault; vault != nil {
			e.FromKeyVault = &FromKeyVault{
				Secret:      x.secret(vault.Secret),
				SourceVault: x.expand(vault.SourceVault, plainInSettings, "sourceVault"),
			}
		}
	}
	if x.flaw != "" {
		return nil, fmt.Sprintf("ExtensionSet/%s cannot be filled in: %s", s.Name, x.flaw)
	}
	return &filled, ""
}

type expander struct {
	values map[string]string
	flaw   string
}

func (x *expander) expand(text string, form *regexp.Regexp, place string) string {
	return targetReference.ReplaceAllStringFunc(text, func(found string) string {
		value := strings.ToLower(x.values[found[len(targetStart):len(found)-1]])
		if !form.MatchString(value) && x.flaw == "" {
			x.flaw = fmt.Sprintf("%s is %q, which is not safe in %s", found, value, place)
		}
		return value
	})
}

func (x *expander) secret(ref SecretRef) SecretRef {
	for _, part := range []*string{&ref.Host, &ref.Name, &ref.Version} {
		*part = x.expand(*part, plainInURL, "a secret's URL")
	}
	return ref
}

func (e *Extension) varies(secrets map[string]SecretRef) bool {
	vault := e.FromKeyVault
	return strings.Contains(string(e.Settings)+string(e.ProtectedSettings), targetStart) ||
		e.Prerequisites.varies() ||
		slices.ContainsFunc(e.SecretNames, func(name string) bool { return secrets[name].Varies() }) ||
		vault != nil && (vault.Secret.Varies() || strings.Contains(vault.SourceVault, targetStart))
}
