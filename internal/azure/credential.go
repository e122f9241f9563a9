package azure

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/sync/semaphore"
)

// newCredential follows azidentity's variables, except that it tries the VM
// metadata address only when AZURE_TOKEN_CREDENTIALS asks for it: on a build
// agent or a jump box, that would quietly act as the machine.
// A private authority is one that Microsoft Entra ID must not be asked about.
func newCredential(options azcore.ClientOptions, private bool) (azcore.TokenCredential, error) {
	options.Retry = policy.RetryOptions{MaxRetries: 1, RetryDelay: 200 * time.Millisecond, MaxRetryDelay: time.Second}
	var credential azcore.TokenCredential
	var err error
	switch {
	case os.Getenv("AZURE_TOKEN_CREDENTIALS") != "":
		credential, err = azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{
			ClientOptions:            options,
			DisableInstanceDiscovery: private,
		})
	case os.Getenv("IDENTITY_ENDPOINT") != "" && os.Getenv("IDENTITY_HEADER") != "":
		managed := &azidentity.ManagedIdentityCredentialOptions{ClientOptions: options}
		if id := os.Getenv("AZURE_CLIENT_ID"); id != "" {
			managed.ID = azidentity.ClientID(id)
		}
		credential, err = azidentity.NewManagedIdentityCredential(managed)
	default:
		credential, err = workstationCredential(options, private)
	}
	if err != nil {
		return nil, err
	}
	return shareTokens(credential), nil
}

func workstationCredential(options azcore.ClientOptions, private bool) (azcore.TokenCredential, error) {
	// Each of the first two fails to construct when its variables are not set.
	environment, err := azidentity.NewEnvironmentCredential(&azidentity.EnvironmentCredentialOptions{
		ClientOptions:            options,
		DisableInstanceDiscovery: private,
	})
	if err == nil {
		return environment, nil
	}
	if os.Getenv("AZURE_CLIENT_SECRET")+os.Getenv("AZURE_CLIENT_CERTIFICATE_PATH") != "" {
		// Going on would act as whoever ran `az login`, in place of the principal that was meant.
		return nil, fmt.Errorf("the service principal in the environment cannot be used: %w", err)
	}
	workload := &azidentity.WorkloadIdentityCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: private}
	if credential, err := azidentity.NewWorkloadIdentityCredential(workload); err == nil {
		return credential, nil
	}
	return azidentity.NewAzureCLICredential(nil)
}

// sharedTokens lets all clients use one token per audience. The SDK caches
// per client, and each miss on `az login` starts a program.
type sharedTokens struct {
	source azcore.TokenCredential
	lock   *semaphore.Weighted // unlike a mutex, it lets a caller give up at its deadline
	tokens map[string]azcore.AccessToken
}

func shareTokens(source azcore.TokenCredential) *sharedTokens {
	return &sharedTokens{source: source, lock: semaphore.NewWeighted(1), tokens: map[string]azcore.AccessToken{}}
}

func (s *sharedTokens) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	if err := s.lock.Acquire(ctx, 1); err != nil {
		return azcore.AccessToken{}, AsError(err)
	}
	defer s.lock.Release(1)
	key := options.TenantID + " " + strings.Join(options.Scopes, " ")
	if token := s.tokens[key]; options.Claims == "" && time.Until(token.ExpiresOn) > 5*time.Minute {
		return token, nil
	}
	token, err := s.source.GetToken(ctx, options)
	if err != nil {
		return token, &Error{Kind: Unavailable, Message: "cannot sign in to Azure: " + OneLine(err.Error())}
	}
	s.tokens[key] = token
	return token, nil
}

// objectID returns the principal that a token names, or "" if it does not say.
func objectID(token string) string {
	var claims struct {
		jwt.RegisteredClaims
		ObjectID string `json:"oid"`
	}
	// The token is our own, and is only read for its name, so its signature is not checked.
	_, _, err := jwt.NewParser(jwt.WithPaddingAllowed()).ParseUnverified(token, &claims)
	if err != nil {
		return ""
	}
	return strings.ToLower(claims.ObjectID)
}
