package identity_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"holdfast/internal/emulator/identity"
)

const audience = "https://management.core.windows.net/"

func verify(t *testing.T, token string) (identity.Claims, error) {
	r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
	r.Header.Set("Authorization", "Bearer "+token)
	return identity.Verify(r, audience)
}

func TestAzidentityGetsATokenForThePrincipalItNames(t *testing.T) {
	endpoint := identity.New()
	server := httptest.NewServer(endpoint)
	defer server.Close()
	t.Setenv("IDENTITY_ENDPOINT", server.URL+identity.Path)
	t.Setenv("IDENTITY_HEADER", endpoint.Header())
	for want, id := range map[identity.Principal]azidentity.ManagedIDKind{
		identity.Holdfast: nil, identity.Rival: azidentity.ClientID(identity.Rival.AppID),
	} {
		credential, err := azidentity.NewManagedIdentityCredential(&azidentity.ManagedIdentityCredentialOptions{ID: id})
		if err != nil {
			t.Fatal(err)
		}
		token, err := credential.GetToken(t.Context(), policy.TokenRequestOptions{Scopes: []string{audience + "/.default"}})
		if err != nil {
			t.Fatal(err)
		}
		if claims, err := verify(t, token.Token); err != nil || claims.Principal != want {
			t.Errorf("got %+v, %v; want %+v", claims, err, want)
		}
	}
}

func TestATokenRequestNeedsItsHeaderAndAKnownClient(t *testing.T) {
	const query = "?api-version=2019-08-01&resource=r"
	endpoint := identity.New()
	for _, c := range []struct {
		target, header, value string
		want                  int
	}{
		{identity.Path + query, "X-IDENTITY-HEADER", "wrong", 401},
		{identity.Path + query + "&client_id=nobody", "X-IDENTITY-HEADER", endpoint.Header(), 400},
		{identity.Path, "X-IDENTITY-HEADER", endpoint.Header(), 400},
		{identity.TerraformPath + query, "Metadata", "", 400},
		{identity.TerraformPath + query, "Metadata", "true", 200},
	} {
		r, w := httptest.NewRequestWithContext(t.Context(), http.MethodGet, c.target, nil), httptest.NewRecorder()
		r.Header.Set(c.header, c.value)
		if endpoint.ServeHTTP(w, r); w.Code != c.want {
			t.Errorf("%s with %s=%q: got %d, want %d", c.target, c.header, c.value, w.Code, c.want)
		}
	}
}

func TestVerifyRefusesAlteredExpiredAndMisdirectedTokens(t *testing.T) {
	sign := func(c identity.Claims) string {
		token, err := c.Token()
		if err != nil {
			t.Fatal(err)
		}
		return token
	}
	good := identity.NewClaims(identity.Holdfast, audience)
	expired := good
	expired.Expires = time.Now().Add(-time.Hour)
	ours, theirs := sign(good), sign(identity.NewClaims(identity.Rival, audience))
	altered := theirs[:strings.LastIndex(theirs, ".")] + ours[strings.LastIndex(ours, "."):]
	for token, want := range map[string]error{
		ours: nil, "": identity.ErrNoToken, altered: identity.ErrToken, sign(expired): identity.ErrToken,
		sign(identity.NewClaims(identity.Holdfast, "https://vault.azure.net")): identity.ErrAudience,
	} {
		if _, err := verify(t, token); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}
