package template

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"holdfast/internal/drift"
	"holdfast/internal/spec"
)

// SecretsParameter is a template's only parameter: a secure object, with a
// member for each Secret. One is enough for any number of pools, where Azure
// allows 256.
const SecretsParameter = "secrets"

// Secret is a member of SecretsParameter. It has either Ref or Desired.
type Secret struct {
	Key string
	// Ref is a secret whose value is passed as a string.
	Ref *spec.SecretRef
	// Desired is an extension whose protected settings are passed as an object, with their references expanded.
	Desired *drift.DesiredExtension
}

func (s Secret) expression() expression {
	return expression("parameters('" + SecretsParameter + "')." + s.Key)
}

// sources lists the Key Vault secrets that go into the value.
func (s Secret) sources() []string {
	if s.Ref != nil {
		return []string{s.Ref.String()}
	}
	urls := []string{}
	for _, name := range s.Desired.SecretNames {
		urls = append(urls, s.Desired.Secrets[name].String())
	}
	return urls
}

type document struct {
	Schema         string               `json:"$schema"`
	ContentVersion string               `json:"contentVersion"`
	Parameters     map[string]parameter `json:"parameters,omitempty"`
	Resources      []object             `json:"resources"`
}

type parameter struct {
	Type     string `json:"type"`
	Metadata struct {
		Description string              `json:"description"`
		Members     map[string][]string `json:"members"`
	} `json:"metadata"`
}

// Template returns a template of the given resources, and the members that its
// SecretsParameter must have. With none, it has no parameter. What the
// resources need and do not include is taken to exist.
func Template(resources []*Resource) (json.RawMessage, []Secret, error) {
	included := make(map[string]*Resource, len(resources))
	for _, r := range resources {
		included[r.ID] = r
	}
	doc := document{
		Schema:         "https://schema.management.azure.com/schemas/2019-04-01/deploymentTemplate.json#",
		ContentVersion: "1.0.0.0",
		Resources:      make([]object, len(resources)),
	}
	var secrets []Secret
	members := map[string][]string{}
	for i, r := range resources {
		doc.Resources[i] = r.entry(included)
		for _, secret := range r.Secrets {
			if members[secret.Key] == nil {
				members[secret.Key] = secret.sources()
				secrets = append(secrets, secret)
			}
		}
	}
	if len(secrets) > 0 {
		p := parameter{Type: "secureObject"}
		p.Metadata.Description = "Passwords and protected settings. " +
			"Each member is listed with the Key Vault secrets that it is made from."
		p.Metadata.Members = members
		doc.Parameters = map[string]parameter{SecretsParameter: p}
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(doc); err != nil {
		return nil, nil, fmt.Errorf("writing the template: %w", err)
	}
	return out.Bytes(), secrets, nil
}

func (r *Resource) entry(included map[string]*Resource) object {
	entry := maps.Clone(r.Body)
	entry["type"] = r.Type
	entry["apiVersion"] = r.APIVersion
	entry["name"] = r.Name
	var waits []string
	for _, id := range slices.Concat(r.Needs, r.After) {
		if other := included[id]; other != nil {
			names := strings.ReplaceAll(other.Name, "/", "', '")
			waits = append(waits, "[resourceId('"+other.Type+"', '"+names+"')]")
		}
	}
	slices.Sort(waits)
	putList(entry, "dependsOn", slices.Compact(waits))
	return entry
}
