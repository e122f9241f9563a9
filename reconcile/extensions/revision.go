// Package extensions plans a scale set's extension list. It is pure: no I/O,
// no clock and no SDK type, so that plan, audit and enforcement cannot differ.
package extensions

import (
	"encoding/json"
	"strings"

	"holdfast/internal/drift"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
)

// DesiredBy lists what a revision asks for, with each secret at its version.
func DesiredBy(revision drift.Revision) []*drift.DesiredExtension {
	list := make([]*drift.DesiredExtension, len(revision.Extensions))
	for i, declared := range revision.Extensions {
		content := drift.Content{Extension: declared}
		for _, name := range declared.SecretNames {
			if content.Secrets == nil {
				content.Secrets = map[string]spec.SecretRef{}
			}
			content.Secrets[name] = revision.Versions[revision.Secrets[name]]
		}
		if vault := declared.FromKeyVault; vault != nil {
			content.FromKeyVault = &spec.FromKeyVault{
				Secret:      revision.Versions[vault.Secret],
				SourceVault: vault.SourceVault,
			}
		}
		origin := &drift.DesiredExtension{
			Set:    revision.Name,
			Inline: revision.Write == spec.Inline,
			Audit:  revision.Mode == spec.Audit || declared.Presence,
		}
		list[i] = Recast(origin, content)
	}
	return list
}

// Outline returns just enough of an extension to know it by. Nothing can be written from that.
func Outline(desired *drift.DesiredExtension) *drift.DesiredExtension {
	return &drift.DesiredExtension{Set: desired.Set, Audit: true, Content: drift.Content{Extension: spec.Extension{
		Name:      desired.Name,
		Publisher: desired.Publisher,
		Type:      desired.Type,
		Aliases:   desired.Aliases,
		Absent:    desired.Absent,
		Presence:  true,
	}}}
}

// Recast returns a copy of an extension with other content, and the digest and mark that go with it.
func Recast(desired *drift.DesiredExtension, content drift.Content) *drift.DesiredExtension {
	recast := *desired
	recast.Content = content
	recast.Digest = jsonvalue.Digest(content)
	recast.Mark = mark(content)
	return &recast
}

// mark stands for protected settings in forceUpdateTag. It digests what is
// declared and the secrets' versions, never a secret's value. A change to
// this function would rerun every marked extension in every fleet.
func mark(content drift.Content) string {
	if !content.Protected() {
		return ""
	}
	var input struct {
		Protected json.RawMessage   `json:"protected,omitempty"`
		Versions  map[string]string `json:"versions,omitempty"`
		Vault     string            `json:"vault,omitempty"`
		Tag       string            `json:"tag,omitempty"`
	}
	input.Protected = content.ProtectedSettings
	input.Versions = map[string]string{}
	for name, ref := range content.Secrets {
		input.Versions[name] = strings.ToLower(ref.String())
	}
	if vault := content.FromKeyVault; vault != nil {
		input.Vault = strings.ToLower(vault.Secret.String() + " " + vault.SourceVault)
	}
	if content.ForceUpdateTag != nil {
		input.Tag = *content.ForceUpdateTag
	}
	return spec.MarkPrefix + jsonvalue.Digest(input)
}
