package spec

import (
	"encoding/base64"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	referenceStart = "${secret:"
	secretName     = `\w[\w.-]*`
)

var (
	secretNameForm = regexp.MustCompile(`^` + secretName + `$`)
	reference      = regexp.MustCompile(`\$\{secret:(` + secretName + `)(\|base64)?\}`)
	// attempt also finds near misses, which would otherwise reach the machine
	// as text. It passes over the shell's ${SECRET}, ${SECRET:-x} and ${SECRET:0:4}.
	attempt = regexp.MustCompile(`\$\{(secret:|(?i:\s*secrets?\s*[:.]\s*[a-z_]))`)
)

// ReplaceSecrets expands every ${secret:NAME} in one string. What value
// returns is never expanded in turn. ${secret:NAME|base64}, which only a
// bootstrap may hold, is expanded in base64.
func ReplaceSecrets(text string, value func(name string) string) string {
	if !strings.Contains(text, referenceStart) {
		return text
	}
	return reference.ReplaceAllStringFunc(text, func(found string) string {
		name, encoded := strings.CutSuffix(found[len(referenceStart):len(found)-1], "|base64")
		if encoded {
			return base64.StdEncoding.EncodeToString([]byte(value(name)))
		}
		return value(name)
	})
}

// secretTable is a declaration's secrets, and the use made of them.
type secretTable struct {
	refs   map[string]SecretRef
	names  []string       // sorted
	unused map[string]int // the line of each
}

func (p *parser) secrets(f field) *secretTable {
	table := &secretTable{unused: map[string]int{}}
	if !p.isObject(f, "write it as {NAME: https://VAULT.vault.azure.net/secrets/SECRET}") {
		return table
	}
	table.refs = map[string]SecretRef{}
	for _, m := range p.members(f.node, fold, showKey) {
		name := m.key.text
		if len(name) > MaxNameLength || !secretNameForm.MatchString(name) {
			p.fail(m.key.line, showKey(name)+" is not valid as a secret's name", "use a short name of ASCII letters, digits, '.', '_' and '-'")
			continue
		}
		table.refs[name], table.unused[name] = p.secretURL(field{"secret " + quote(name), m.value}), m.key.line
	}
	table.names = slices.Sorted(maps.Keys(table.refs))
	return table
}

func (p *parser) noticeUnused(table *secretTable, place string) {
	for name, line := range table.unused {
		p.notice(line, "secret "+quote(name)+" is never used", "refer to it in "+place+" as ${secret:"+name+"}, or remove it")
	}
}

// references checks and returns the secrets that a protected value names. An
// unknown name goes unquoted: it may be a secret put where its name belongs.
func (p *parser) references(n *node, table *secretTable, place string) []string {
	var names []string
	rest := ReplaceSecrets(n.text, func(name string) string {
		if _, defined := table.refs[name]; !defined {
			p.fail(n.line, place+" refers to a secret that is not defined under secrets",
				p.suggest(name, table.names, "add its name and Key Vault URL there"))
		}
		delete(table.unused, name)
		names = append(names, name)
		return "-"
	})
	if attempt.MatchString(rest) || strings.Count(rest, "|base64}") < strings.Count(n.text, "|base64}") {
		p.fail(n.line, "a secret reference in "+place+" is malformed", "write exactly ${secret:NAME}, in lower case but for the name, without spaces")
	}
	return names
}

// refuseReference reports a reference of any sort, in a place that takes none.
func (p *parser) refuseReference(n *node, place string) bool {
	return p.refuseSecret(n, place) || !p.checkTargets(n, place, false)
}

// refuseSecret reports a secret reference in a place that is not protected.
func (p *parser) refuseSecret(n *node, place string) bool {
	if !attempt.MatchString(n.text) {
		return false
	}
	p.fail(n.line, "${secret:…} is not allowed in "+place+", where it would not be protected", "move it into a value of protectedSettings")
	return true
}

var (
	secretPath = lazyForm(`^/secrets/([0-9a-z-]{1,127})(?:/([0-9a-z-]{1,127}))?/?$`)
	vaultID    = lazyForm(`(?i)^/subscriptions/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}` +
		`/resourceGroups/[\pL\pN\pM_().-]{1,90}/providers/Microsoft\.KeyVault/vaults/[0-9a-z-]{1,127}$`)
)

// secretURL never quotes what it refuses, which may be the secret itself.
func (p *parser) secretURL(f field) SecretRef {
	s, restore, ok := p.varyingText(f)
	if !ok {
		return SecretRef{}
	}
	var flaw string
	u, err := url.Parse(s)
	switch {
	case err != nil || u.Scheme != "https" || u.Hostname() == "":
		flaw = "is not an https URL"
	case u.User != nil || strings.ContainsAny(s, "?#"):
		flaw = "has a user name, a query or a fragment in its URL"
	case strings.Contains(restore(u.Host[strings.Index(u.Host, ".")+1:]), targetStart):
		flaw = "has ${target:…} in its host, outside the vault's name"
	default:
		if parts := secretPath().FindStringSubmatch(strings.ToLower(u.EscapedPath())); parts != nil {
			host := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(u.Host), ":"), ":443")
			return SecretRef{Host: restore(host), Name: restore(parts[1]), Version: restore(parts[2])}
		}
		flaw = "is not the URL of a Key Vault secret"
	}
	p.fail(f.line, f.name+" "+flaw, "write https://VAULT.vault.azure.net/secrets/NAME, with /VERSION to pin one")
	return SecretRef{}
}

func (p *parser) fromKeyVault(from field) *FromKeyVault {
	f, ok := p.fields(from, shape{noun: from.name, names: []string{"secretUrl", "sourceVault"}})
	if !ok {
		return nil
	}
	const idRemedy = "give the vault's id: /subscriptions/GUID/resourceGroups/GROUP/providers/Microsoft.KeyVault/vaults/NAME"
	secret := p.secretURL(f.need("secretUrl", "add the URL of the secret that holds the settings"))
	vault := f.need("sourceVault", idRemedy)
	if vault.given() && vault.form == object {
		inner, _ := p.fields(vault, shape{noun: vault.name, names: []string{"id"}})
		vault.node = inner.need("id", idRemedy).node
	}
	id, restore, ok := p.varyingText(vault)
	if id = strings.TrimSuffix(id, "/"); ok && !vaultID().MatchString(id) {
		p.fail(vault.line, "sourceVault is not the resource id of a Key Vault", idRemedy)
	}
	return &FromKeyVault{Secret: secret, SourceVault: restore(id)}
}
