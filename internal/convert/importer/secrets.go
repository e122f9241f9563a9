package importer

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"holdfast/internal/document/tree"
	"holdfast/internal/spec"
)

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
		secret = secret || holds("", spec.DecodeScript(known))
	}
	return secret || holds(key, known)
}

// refer adds a secret for the user to store, and returns the reference to it.
func (s *session) refer(d *draft, name, what string) *tree.Node {
	name = s.unique("secret/"+d.name, s.slug(name, "secret"))
	d.secrets.Add(name, s.secretURL(name, what))
	return tree.String("${secret:" + name + "}")
}

func (s *session) secretURL(name, what string) *tree.Node {
	return s.placeholder(name,
		"store "+what+" in Key Vault, and give its URL: https://VAULT.vault.azure.net/secrets/NAME", sampleSecretURL)
}
