package message

import (
	"regexp"
	"strings"

	"holdfast/internal/azure"
	"holdfast/internal/fleet"
)

// NewSecretVersion is the type of the one event of Key Vault's that Holdfast takes.
const NewSecretVersion = "Microsoft.KeyVault.SecretNewVersionCreated"

var secretURL = regexp.MustCompile(`^https://([a-z0-9.:-]{1,260})/secrets/([a-z0-9-]{1,127})(/|$)`)

// fromVault keeps which secret an event is about.
// It drops the version: events come late and out of order, so the vault is asked.
func fromVault(event azure.Event) (Message, bool) {
	found := secretURL.FindStringSubmatch(strings.ToLower(event.VaultObject))
	if found == nil {
		return Message{}, false
	}
	about := &Event{
		Subject:    Secret,
		VaultHost:  found[1],
		SecretName: found[2],
		Writer:     fleet.Writer{At: event.Time},
	}
	return Message{Type: Sweep, Event: about}, true
}
