package identity

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
)

// The paths that an Endpoint serves.
const (
	// Path ends IDENTITY_ENDPOINT. It takes the X-IDENTITY-HEADER secret.
	Path = "/msi/token"
	// TerraformPath ends ARM_MSI_ENDPOINT. It takes "Metadata: true".
	TerraformPath = "/metadata/identity/oauth2/token"
)

// Endpoint issues tokens. Serve it over plain HTTP, on loopback.
type Endpoint struct{ header string }

// New returns an endpoint that knows Holdfast and Rival.
func New() *Endpoint { return &Endpoint{header: rand.Text()} }

// Header returns the value for IDENTITY_HEADER.
func (e *Endpoint) Header() string { return e.header }

type tokenReply struct {
	AccessToken string `json:"access_token"`
	ClientID    string `json:"client_id"`
	ExpiresIn   string `json:"expires_in,omitempty"`
	ExpiresOn   string `json:"expires_on"`
	Resource    string `json:"resource"`
	TokenType   string `json:"token_type"`
}

type errorReply struct {
	StatusCode int    `json:"statusCode"`
	Message    string `json:"message"`
}

// ServeHTTP answers a token request.
func (e *Endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	principal, known := findPrincipal(query.Get("client_id"))
	switch {
	case r.URL.Path != Path && r.URL.Path != TerraformPath:
		refuse(w, http.StatusNotFound, "Tokens are served at "+Path+" and "+TerraformPath+".")
	case r.Method != http.MethodGet:
		refuse(w, http.StatusMethodNotAllowed, "Ask for a token with GET.")
	case r.URL.Path == Path && r.Header.Get("X-IDENTITY-HEADER") != e.header:
		refuse(w, http.StatusUnauthorized, "X-IDENTITY-HEADER is missing or wrong.")
	case r.URL.Path == TerraformPath && r.Header.Get("Metadata") != "true":
		refuse(w, http.StatusBadRequest, "The Metadata header is required.")
	case query.Get("api-version") == "" || query.Get("resource") == "":
		refuse(w, http.StatusBadRequest, "The api-version and resource parameters are required.")
	case !known:
		refuse(w, http.StatusBadRequest, "No managed identity has this client id.")
	default:
		grant(w, NewClaims(principal, query.Get("resource")), r.URL.Path == TerraformPath)
	}
}

func findPrincipal(clientID string) (Principal, bool) {
	switch {
	case clientID == "" || strings.EqualFold(clientID, Holdfast.AppID):
		return Holdfast, true
	case strings.EqualFold(clientID, Rival.AppID):
		return Rival, true
	}
	return Principal{}, false
}

func grant(w http.ResponseWriter, c Claims, withDuration bool) {
	token, err := c.Token()
	if err != nil {
		refuse(w, http.StatusInternalServerError, err.Error())
		return
	}
	body := tokenReply{
		AccessToken: token, ClientID: c.AppID, Resource: c.Audience, TokenType: "Bearer",
		ExpiresOn: strconv.FormatInt(c.Expires.Unix(), 10),
	}
	if withDuration {
		body.ExpiresIn = strconv.Itoa(int(Lifetime.Seconds()))
	}
	reply(w, http.StatusOK, body)
}

func refuse(w http.ResponseWriter, status int, message string) {
	reply(w, status, errorReply{status, message})
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
