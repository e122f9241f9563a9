package importer

import (
	"cmp"
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"holdfast/internal/spec"
	"holdfast/internal/tree"
	"holdfast/internal/wellknown"
)

// fence stands on both sides of a marker: an unknown's number, inside text.
// It is not UTF-8, as all input is, so no input can pass for a marker.
const fence = "\xff"

// unknown is a value that the input does not give. Those that reach the output become blanks.
type unknown struct {
	name, why string
	secret    bool
	// anonymous is set while the name is only that of the function which gave it.
	anonymous bool
	// sample is a valid value, with which the rest of a declaration can be checked.
	sample string
	// blank is the name in the output, once it has one.
	blank string
}

const (
	sampleGUID      = "11111111-2222-3333-4444-555555555555"
	sampleSecretURL = "https://sample.vault.azure.net/secrets/sample"
)

// mark returns the unknown's marker, which is the same for the same identity.
func (s *session) mark(identity string, u unknown) string {
	if s.markers[identity] == "" {
		s.markers[identity] = fence + strconv.Itoa(len(s.unknowns)) + fence
		s.unknowns = append(s.unknowns, &u)
	}
	return s.markers[identity]
}

// blank returns a new value to fill in.
func (s *session) blank(name, why, sample string) *tree.Node {
	return tree.String(s.mark("#"+strconv.Itoa(len(s.unknowns)), unknown{name: name, why: why, sample: sample}))
}

func hasUnknown(text string) bool { return strings.Contains(text, fence) }

func holdsUnknown(n *tree.Node) (found bool) {
	n.Walk("", func(key string, n *tree.Node) { found = found || hasUnknown(key) || hasUnknown(n.Text) })
	return found
}

func (s *session) replaceUnknowns(text string, with func(*unknown) string) string {
	if !hasUnknown(text) {
		return text
	}
	parts := strings.Split(text, fence)
	for i := 1; i < len(parts); i += 2 {
		if number, err := strconv.Atoi(parts[i]); err == nil && number >= 0 && number < len(s.unknowns) {
			parts[i] = with(s.unknowns[number])
		}
	}
	return strings.Join(parts, "")
}

// spoken returns text for a message, with each unknown as <its name>.
func (s *session) spoken(text string) string {
	return s.replaceUnknowns(text, func(u *unknown) string { return "<" + u.name + ">" })
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// slug makes a name that serves for a declaration, a secret, a blank and a file.
func (s *session) slug(text, otherwise string) string {
	text = notInName.ReplaceAllString(s.spoken(text), "-")
	text = strings.TrimLeft(text, "-_")
	return cmp.Or(strings.TrimRight(text[:min(len(text), 80)], "-"), otherwise)
}

// blankName names an unknown as it first reaches the output.
func (s *session) blankName(u *unknown) string {
	if u.blank == "" {
		name := s.slug(u.name, "value")
		if name[0] <= '9' {
			name = "_" + name
		}
		u.blank = s.unique("blank", name)
	}
	return u.blank
}

// soundsSecret reports whether a variable or parameter of that name would hold a secret.
func soundsSecret(name string) bool { return spec.LooksSecret(name, "any value") }

// keepSecret remembers a value that must not be printed, wherever it turns up.
// Short ones are passed over: they would be found inside ordinary words.
func (s *session) keepSecret(value string) {
	if len(value) >= 6 && !hasUnknown(value) && !s.secrets[value] {
		s.secrets[value], s.scrub = true, nil
	}
}

// withoutSecrets cuts the remembered secrets out of text.
func (s *session) withoutSecrets(text string) string {
	if s.scrub == nil {
		var pairs []string
		for _, secret := range slices.Backward(slices.Sorted(maps.Keys(s.secrets))) { // each before its own prefixes
			s.spend(valueCost + len(secret))
			pairs = append(pairs, secret, "…")
		}
		s.scrub = strings.NewReplacer(pairs...)
	}
	return s.scrub.Replace(text)
}

// isSecret reports whether a value is or holds a secret, by its looks or by where it came from.
func (s *session) isSecret(key, text string) (secret bool) {
	known := s.replaceUnknowns(text, func(u *unknown) string {
		secret = secret || u.secret
		return "${}"
	})
	// A reference in the input is only text, and must not excuse the value around it.
	known = strings.ReplaceAll(known, "${secret:", "secret-")
	holds := func(key, text string) bool { return spec.LooksSecret(key, text) || s.withoutSecrets(text) != text }
	// A custom script is often given whole, in base64, and perhaps compressed.
	switch script, err := base64.StdEncoding.DecodeString(known); {
	case err != nil || len(script) < 12:
	case utf8.Valid(script):
		secret = secret || s.isSecret("", string(script))
	default:
		secret = secret || holds("", wellknown.DecodeScript(known))
	}
	return secret || holds(key, known)
}

// refer adds a secret for the user to store, and returns the reference to it.
func (s *session) refer(d *document, name, what string) *tree.Node {
	name = s.unique("secret/"+d.name, s.slug(name, "secret"))
	d.secrets.Add(name, s.secretURL(name, what))
	return tree.String("${secret:" + name + "}")
}

func (s *session) secretURL(name, what string) *tree.Node {
	return s.blank(name, "store "+what+" in Key Vault, and give its URL: https://VAULT.vault.azure.net/secrets/NAME", sampleSecretURL)
}
