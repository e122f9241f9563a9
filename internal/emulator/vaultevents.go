package emulator

import (
	"encoding/json"
	"strings"

	"github.com/google/uuid"

	"holdfast/internal/emulator/arm"
	"holdfast/internal/emulator/vault"
)

const newSecretVersion = "Microsoft.KeyVault.SecretNewVersionCreated"

// vaultEvent has the fields of both schemas, as Event Grid's documentation gives them for Key Vault.
type vaultEvent struct {
	ID      string         `json:"id"`
	Subject string         `json:"subject"`
	Data    vaultEventData `json:"data"`

	Topic           string `json:"topic,omitempty"`
	EventType       string `json:"eventType,omitempty"`
	EventTime       string `json:"eventTime,omitempty"`
	DataVersion     string `json:"dataVersion,omitempty"`
	MetadataVersion string `json:"metadataVersion,omitempty"`

	Source      string `json:"source,omitempty"`
	Type        string `json:"type,omitempty"`
	Time        string `json:"time,omitempty"`
	SpecVersion string `json:"specversion,omitempty"`
}

type vaultEventData struct {
	ID         string `json:"Id"`
	VaultName  string `json:"VaultName"`
	ObjectType string `json:"ObjectType"`
	ObjectName string `json:"ObjectName"`
	Version    string `json:"Version"`
}

// SubscribeVault sends the queue an event for each new version in a vault that stands for a host.
// As in Azure, a vault raises none until then.
func (a *Azure) SubscribeVault(v *vault.Vault, host string) {
	vaultName, _, _ := strings.Cut(host, ".")
	source := arm.GroupID(arm.DefaultSubscription, "vaults") + "/providers/Microsoft.KeyVault/vaults/" + vaultName
	v.OnNewVersion(func(name, version string) {
		event := vaultEvent{ID: uuid.NewString(), Subject: name}
		event.Data = vaultEventData{
			ID:         "https://" + host + "/secrets/" + name + "/" + version,
			VaultName:  vaultName,
			ObjectType: "Secret",
			ObjectName: name,
			Version:    version,
		}
		at := a.now().UTC().Format("2006-01-02T15:04:05.0000000Z")
		if a.cloudEvents {
			event.Source = source
			event.Type = newSecretVersion
			event.Time = at
			event.SpecVersion = "1.0"
		} else {
			event.Topic = source
			event.EventType = newSecretVersion
			event.EventTime = at
			event.DataVersion, event.MetadataVersion = "1", "1"
		}
		body, _ := json.Marshal(event) // it holds only strings
		a.events.publish(body)
	})
}
