package importer

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"holdfast/internal/document/tree"
	"holdfast/internal/spec"
)

func isAzureJSON(n *tree.Node) bool {
	return n.Get("apiVersion") == nil &&
		slices.ContainsFunc([]string{"aadClientId", "useManagedIdentityExtension", "vmType", "useInstanceMetadata"},
			func(key string) bool { return n.Get(key) != nil }) ||
		n.Get("tenantId") != nil && n.Get("subscriptionId") != nil
}

// credentialKey also finds the misspellings and the vendors' additions that pass through as unknown keys.
var credentialKey = regexp.MustCompile(`(?i)client_?sec|passw|cert(ificate)?data|pfx$`)

// prepareAzureJSON makes JSON of a template, and says so if there are comments.
// They are not copied, since nobody can tell what they hold.
func (s *session) prepareAzureJSON(text []byte) []byte {
	strict := strictJSON(text)
	if bytes.HasPrefix(bytes.TrimSpace(strict), []byte("{")) &&
		bytes.Count(strict, []byte("/")) < bytes.Count(text, []byte("/")) {
		s.note("the file's comments are not carried over")
	}
	return quoteVariables(text)
}

func (s *session) readAzureJSON(documents []*tree.Node) {
	for _, n := range documents {
		if isAzureJSON(n) {
			s.cloudConfig(n)
		} else {
			s.note("the document on line %d is no azure.json, and is passed over", n.Line)
		}
	}
}

func (s *session) cloudConfig(n *tree.Node) {
	var members []tree.Member
	values := map[string]*tree.Node{}
	for _, m := range n.Members {
		key, _ := spec.AzureJSONKey(m.Key)
		if first, repeated := values[strings.ToLower(key)]; repeated {
			if !equal(first, m.Value) {
				s.fail(m.Value.Line, "%s is given twice, first on line %d; keep one of them",
					firstWord(key), first.Line)
			}
			continue
		}
		values[strings.ToLower(key)] = m.Value
		// To the provider, null is the same as left out.
		if !m.Value.Is(tree.Null) {
			members = append(members, tree.Member{Key: key, Value: m.Value})
		}
	}
	d := s.declare("CloudConfig", n.Get("resourceGroup").Scalar(), "azure")
	config := tree.NewObject()
	for _, m := range members {
		config.Add(m.Key, transform(m.Key, m.Value, func(key string, leaf *tree.Node) *tree.Node {
			// Beside a managed identity, "msi" is what AKS and aks-engine write for no secret.
			isCredential := leaf.Text != "" && leaf.Text != "msi" && credentialKey.MatchString(key)
			if isCredential || s.isSecret(key, s.unfilled(leaf).Text) {
				return s.refer(d, firstWord(key), "the value of "+firstWord(key))
			}
			return s.public(key, leaf)
		}))
	}
	for _, key := range []string{"tenantId", "subscriptionId"} {
		if config.Get(key).IsEmpty() {
			config.Members = slices.DeleteFunc(config.Members, func(m tree.Member) bool { return m.Key == key })
			config.Add(key, s.placeholder(key, "the file has none", sampleGUID))
		}
	}
	remark(d.root,
		"the file does not say where it is kept, so this only renders; add kubernetes or nodes to have it delivered")
	d.root.Add("secrets", filled(d.secrets)).Add("config", config)
}
