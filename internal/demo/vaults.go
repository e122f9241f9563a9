package demo

import (
	"crypto/rand"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"holdfast/internal/drift"
	"holdfast/internal/emulator/vault"
	"holdfast/internal/spec"
)

// vaults stands in for every Key Vault, and makes each secret up when it is first asked for.
type vaults struct {
	mu     sync.Mutex
	byHost map[string]*vault.Vault
	// known holds each secret that has been asked for, without a version.
	known map[spec.SecretRef]bool
	// given holds the values that cannot be made up, such as kubeconfigs.
	given map[spec.SecretRef]string
	// subscribe, if set, is called with each vault when it is made.
	subscribe func(v *vault.Vault, host string)
}

func newVaults() *vaults {
	return &vaults{
		byHost: map[string]*vault.Vault{},
		known:  map[spec.SecretRef]bool{},
		given:  map[spec.SecretRef]string{},
	}
}

func (v *vaults) route(mux *http.ServeMux) {
	mux.HandleFunc("GET /vaults/{host}/secrets/{name}", v.serve)
	mux.HandleFunc("GET /vaults/{host}/secrets/{name}/{version...}", v.serve)
}

func (v *vaults) serve(w http.ResponseWriter, r *http.Request) {
	ref := spec.SecretRef{
		Host:    strings.ToLower(r.PathValue("host")),
		Name:    strings.ToLower(r.PathValue("name")),
		Version: r.PathValue("version"),
	}
	inner := r.Clone(r.Context())
	inner.URL.Path = "/secrets/" + ref.Name + "/" + ref.Version
	v.seed(ref).ServeHTTP(w, inner)
}

// seed returns a secret's vault, which then has that version of it.
func (v *vaults) seed(ref spec.SecretRef) *vault.Vault {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.byHost[ref.Host] == nil {
		v.byHost[ref.Host] = vault.New()
		if v.subscribe != nil {
			v.subscribe(v.byHost[ref.Host], ref.Host)
		}
	}
	v.known[unpinned(ref)] = true
	v.byHost[ref.Host].Seed(ref.Name, ref.Version, v.value(ref))
	return v.byHost[ref.Host]
}

func (v *vaults) value(ref spec.SecretRef) string {
	if value, given := v.given[unpinned(ref)]; given {
		return value
	}
	return "local-" + rand.Text()
}

func unpinned(ref spec.SecretRef) spec.SecretRef {
	return spec.SecretRef{Host: ref.Host, Name: ref.Name}
}

// give has a secret's latest version, and all that are made later, hold a value.
func (v *vaults) give(ref spec.SecretRef, value string) {
	v.mu.Lock()
	v.given[unpinned(ref)] = value
	v.mu.Unlock()
	v.rotate(ref)
}

func (v *vaults) isGiven(ref spec.SecretRef) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	_, given := v.given[unpinned(ref)]
	return given
}

// rotate adds a version, and returns its id.
func (v *vaults) rotate(ref spec.SecretRef) string {
	holder := v.seed(ref)
	v.mu.Lock()
	defer v.mu.Unlock()
	return holder.Set(ref.Name, v.value(ref))
}

// asked lists the secrets that have been asked for.
func (v *vaults) asked() []spec.SecretRef {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.SortedFunc(maps.Keys(v.known), drift.CompareSecrets)
}
