// Package identity is the local Azure's managed identity endpoint, and the
// check that its other services make of the tokens issued there.
package identity

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// Tenant is the id of the only tenant.
const Tenant = "7e4a4700-0000-4000-8000-000000000001"

// Authority is the issuer that every token names.
const Authority = "https://sts.windows.net/" + Tenant + "/"

// Lifetime is how long a token lasts, by the real clock: clients check it by theirs.
const Lifetime = 24 * time.Hour

// Principal is a caller. AppID is also its client id.
type Principal struct {
	ObjectID string
	AppID    string
}

// Ready-made principals. Holdfast is the one a token request gets by default.
var (
	Holdfast = Principal{
		ObjectID: "401dfa57-0000-4000-8000-00000000000b",
		AppID:    "401dfa57-0000-4000-8000-00000000000a",
	}
	Rival = Principal{
		ObjectID: "b1ba1000-0000-4000-8000-00000000000b",
		AppID:    "b1ba1000-0000-4000-8000-00000000000a",
	}
)

// The ways in which Verify refuses a request.
var (
	ErrNoToken  = errors.New("the request has no bearer token")
	ErrToken    = errors.New("the access token is invalid")
	ErrAudience = errors.New("the access token is for another audience")
)

// One key serves the whole process, because azidentity caches managed identity
// tokens process-wide and so presents one endpoint's token to the next.
var signingKey = sync.OnceValue(func() []byte { return []byte(rand.Text() + rand.Text()) })

// Claims is what a token says.
type Claims struct {
	Principal
	Audience string
	IssuedAt time.Time
	Expires  time.Time
}

// NewClaims returns the claims of a token issued now.
func NewClaims(p Principal, audience string) Claims {
	now := time.Now().Truncate(time.Second)
	return Claims{Principal: p, Audience: audience, IssuedAt: now, Expires: now.Add(Lifetime)}
}

// Token signs the claims.
func (c Claims) Token() (string, error) {
	return jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{
		"aud": c.Audience, "iss": Authority, "tid": Tenant, "ver": "1.0",
		"oid": c.ObjectID, "sub": c.ObjectID, "appid": c.AppID,
		"iat": c.IssuedAt.Unix(), "nbf": c.IssuedAt.Unix(), "exp": c.Expires.Unix(),
	}).SignedString(signingKey())
}

type wireClaims struct {
	jwt.RegisteredClaims
	ObjectID string `json:"oid"`
	AppID    string `json:"appid"`
}

var (
	lifetime = jwt.NewValidator(jwt.WithExpirationRequired(), jwt.WithLeeway(time.Minute))
	// signed has the claims of each token whose signature is good. A client sends the same one with every request.
	signed sync.Map
)

func signedClaims(token string) (*wireClaims, error) {
	if known, is := signed.Load(token); is {
		return known.(*wireClaims), nil
	}
	w := &wireClaims{}
	_, err := jwt.ParseWithClaims(token, w, func(*jwt.Token) (any, error) { return signingKey(), nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}), jwt.WithoutClaimsValidation())
	if err == nil {
		signed.Store(token, w)
	}
	return w, err
}

// Verify checks the signature, lifetime and audience of a request's bearer
// token. A trailing slash on an audience makes no difference.
func Verify(r *http.Request, audiences ...string) (Claims, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return Claims{}, ErrNoToken
	}
	w, err := signedClaims(token)
	if err == nil {
		err = lifetime.Validate(w)
	}
	if err != nil {
		return Claims{}, fmt.Errorf("%w: %w", ErrToken, err)
	}
	if len(w.Audience) != 1 || w.IssuedAt == nil {
		return Claims{}, ErrToken
	}
	audience := w.Audience[0]
	if !slices.ContainsFunc(audiences, func(a string) bool {
		return strings.EqualFold(strings.TrimRight(a, "/"), strings.TrimRight(audience, "/"))
	}) {
		return Claims{}, fmt.Errorf("%w: %s", ErrAudience, audience)
	}
	return Claims{Principal{w.ObjectID, w.AppID}, audience, w.IssuedAt.Time, w.ExpiresAt.Time}, nil
}
