package vault

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"holdfast/internal/emulator/identity"
)

// Audience is the resource that a token for the vault must name.
const Audience = "https://vault.azure.net"

const challenge = `Bearer authorization="https://login.microsoftonline.com/` + identity.Tenant + `", resource="` +
	Audience + `"`

type bundle struct {
	Value      string     `json:"value"`
	ID         string     `json:"id"`
	Attributes attributes `json:"attributes"`
}

type attributes struct {
	Enabled       bool   `json:"enabled"`
	Created       int64  `json:"created"`
	Updated       int64  `json:"updated"`
	RecoveryLevel string `json:"recoveryLevel"`
}

type problem struct {
	status  int
	Code    string   `json:"code"`
	Message string   `json:"message,omitempty"`
	Inner   *problem `json:"innererror,omitempty"`
}

// ServeHTTP answers GET /secrets/{name} and /secrets/{name}/{version}.
func (v *Vault) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	secret, p := v.answer(r)
	if p == nil {
		_ = json.NewEncoder(w).Encode(secret)
		return
	}
	if p.status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", challenge)
	}
	w.WriteHeader(p.status)
	_ = json.NewEncoder(w).Encode(map[string]*problem{"error": p})
}

func (v *Vault) answer(r *http.Request) (bundle, *problem) {
	claims, err := identity.Verify(r, Audience)
	if err != nil {
		return bundle{}, &problem{status: http.StatusUnauthorized, Code: "Unauthorized", Message: err.Error()}
	}
	rest, isSecret := strings.CutPrefix(r.URL.Path, "/secrets/")
	name, id, _ := strings.Cut(strings.TrimSuffix(rest, "/"), "/")
	if !isSecret || name == "" || r.Method != http.MethodGet || r.URL.Query().Get("api-version") == "" {
		return bundle{}, &problem{status: http.StatusBadRequest, Code: "BadParameter",
			Message: "The local vault serves only GET /secrets/{name}/{version}, with an api-version."}
	}
	found, p := v.read(claims.Principal, name, id)
	if p != nil {
		return bundle{}, p
	}
	created := found.created.Unix()
	return bundle{
		Value: found.value,
		ID:    "https://" + r.Host + "/secrets/" + found.name + "/" + found.id,
		Attributes: attributes{
			Enabled:       true,
			Created:       created,
			Updated:       created,
			RecoveryLevel: "Recoverable+Purgeable",
		},
	}, nil
}

func (v *Vault) read(caller identity.Principal, name, id string) (version, *problem) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.reads[strings.ToLower(name)]++
	found := v.find(name, id)
	switch {
	case v.firewalled:
		return version{}, &problem{http.StatusForbidden, "Forbidden",
			"The client's address is not authorized.", &problem{Code: "ForbiddenByFirewall"}}
	case v.forbidden[strings.ToLower(name)]:
		return version{}, &problem{http.StatusForbidden, "Forbidden", fmt.Sprintf(
			"Caller is not authorized to perform action on resource.\r\nCaller: appid=%s;oid=%s\r\nAction: 'Microsoft.KeyVault/vaults/secrets/getSecret/action'",
			caller.AppID, caller.ObjectID), &problem{Code: "ForbiddenByRbac"}}
	case found == nil:
		return version{}, &problem{http.StatusNotFound, "SecretNotFound",
			fmt.Sprintf("A secret with (name/id) %s was not found in this key vault.",
				strings.TrimSuffix(name+"/"+id, "/")), nil}
	case found.disabled:
		return version{}, &problem{http.StatusForbidden, "Forbidden",
			"Operation get is not allowed on a disabled secret.", &problem{Code: "SecretDisabled"}}
	}
	return *found, nil
}
