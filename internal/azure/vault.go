package azure

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/security/keyvault/azsecrets"

	"holdfast/internal/secret"
	"holdfast/internal/spec"
)

// Vaults reads Key Vault secrets.
type Vaults struct {
	session *Session
	clients sync.Map // host → *azsecrets.Client
}

// Vaults returns a reader of secrets.
func (s *Session) Vaults() *Vaults { return &Vaults{session: s} }

// Secret is one version of a secret.
type Secret struct {
	Ref   spec.SecretRef // with its version
	Value secret.Value
}

// Secret reads the version that ref pins, or else the latest.
func (v *Vaults) Secret(ctx context.Context, ref spec.SecretRef) (Secret, error) {
	client, err := v.client(ref.Host)
	if err != nil {
		return Secret{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	response, err := client.GetSecret(ctx, ref.Name, ref.Version, nil)
	if err != nil {
		return Secret{}, vaultError(err)
	}
	if response.ID == nil || response.Value == nil || !answersFor(ref, response.ID) {
		return Secret{}, &Error{Kind: Unavailable, Message: "the vault's reply is not the secret that was asked for"}
	}
	if a := response.Attributes; a != nil && a.Enabled != nil && !*a.Enabled {
		return Secret{}, &Error{Kind: Denied, InnerCode: SecretDisabled, Message: "the secret is disabled"}
	}
	ref.Version = strings.ToLower(response.ID.Version())
	return Secret{Ref: ref, Value: secret.New(*response.Value)}, nil
}

// SecretDisabled is the InnerCode of the refusal of a secret that is disabled.
const SecretDisabled = "SecretDisabled"

// answersFor reports whether an id is that of a version of the secret, and of the pinned one if there is one.
func answersFor(ref spec.SecretRef, id *azsecrets.ID) bool {
	link, err := url.Parse(string(*id))
	if err != nil {
		return false
	}
	parts := strings.Split(strings.Trim(link.Path, "/"), "/") // secrets, the name, the version
	return len(parts) == 3 && strings.EqualFold(parts[1], ref.Name) &&
		(ref.Version == "" || strings.EqualFold(parts[2], ref.Version))
}

// Firewalled reports whether a vault's network rules have refused the call, whatever the caller's roles.
func (e *Error) Firewalled() bool {
	return e.InnerCode == "ForbiddenByFirewall" || e.InnerCode == "ForbiddenByConnection"
}

// vaultError tells a vault's refusals apart. They are all 403 Forbidden, and only the inner code says why.
func vaultError(err error) *Error {
	failure := classify(err, "Microsoft.KeyVault/vaults/secrets/getSecret/action")
	switch {
	case failure.Firewalled():
		failure.Permission = ""
		failure.Message = "the vault's firewall does not let this network in; " +
			"allow its address or subnet in the vault's network rules, or use a private endpoint (" +
			failure.InnerCode + ")"
	case failure.InnerCode == SecretDisabled:
		failure.Permission = ""
	}
	return failure
}

// client refuses a host that is not a vault of this cloud, unless a setting
// names it: whoever may edit a declaration must not be able to collect tokens.
// A local Azure stands in for every vault.
func (v *Vaults) client(host string) (*azsecrets.Client, error) {
	if client, ok := v.clients.Load(host); ok {
		return client.(*azsecrets.Client), nil
	}
	s := v.session
	endpoint := "https://" + strings.TrimSuffix(host, ":443")
	named := slices.Contains(s.settings.VaultHosts, host)
	if s.settings.LocalAzure != "" {
		endpoint = localVault(s.settings.LocalAzure, host)
		named = true
	}
	vault, inCloud := strings.CutSuffix(strings.TrimSuffix(host, ":443"), s.cloud.vaultSuffix)
	if !named && (!inCloud || vault == "" || strings.ContainsAny(vault, ".:/@\\#?")) {
		return nil, &Error{Kind: Denied, Message: fmt.Sprintf(
			"%s is not a Key Vault of this cloud (*%s), and HOLDFAST_VAULT_HOSTS does not name it",
			host, s.cloud.vaultSuffix)}
	}
	// The SDK's check of the vault's challenge fails on a host with a port.
	options := &azsecrets.ClientOptions{ClientOptions: s.withoutRetries(), DisableChallengeResourceVerification: named}
	if s.cloud.stack {
		// A stamp's vaults have an audience of its own making, which need not be their domain.
		options.DisableChallengeResourceVerification = true
		options.PerCallPolicies = []policy.Policy{olderVersion{older: stackVaultVersion}}
	}
	client, err := azsecrets.NewClient(endpoint, s.credential, options)
	if err != nil {
		return nil, AsError(err)
	}
	v.clients.Store(host, client)
	return client, nil
}
