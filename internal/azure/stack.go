package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"golang.org/x/sync/semaphore"
)

// The API versions of Azure Stack Hub's profile 2020-09-01-hybrid.
const (
	stackComputeVersion = "2020-06-01"
	stackVaultVersion   = "2016-10-01"
)

// stackCloud describes an Azure Stack Hub by its Resource Manager's or its
// portal's address. Only the stamp knows its token audience, so the endpoint
// stands in for that until stackCredential has asked.
func stackCloud(address string) (knownCloud, error) {
	endpoint, err := url.Parse(strings.TrimRight(address, "/"))
	if err != nil || endpoint.Host == "" {
		return knownCloud{}, errors.New(
			"HOLDFAST_CLOUD is stack, so HOLDFAST_ARM_ENDPOINT must be https://management.REGION.DOMAIN")
	}
	service, stamp, _ := strings.Cut(strings.ToLower(endpoint.Host), ".")
	if service == "portal" {
		endpoint = &url.URL{Scheme: endpoint.Scheme, Host: "management." + stamp}
	} else if service != "management" {
		stamp = "invalid" // no host can be told to be one of its vaults
	}
	stamp, _, _ = strings.Cut(stamp, ":")
	manager := cloud.ServiceConfiguration{Endpoint: endpoint.String(), Audience: endpoint.String()}
	known, err := findCloud("public") // a stamp has no queues or topics of its own
	known.stack, known.vaultSuffix = true, ".vault."+stamp
	known.configuration = cloud.Configuration{
		Services: map[cloud.ServiceName]cloud.ServiceConfiguration{cloud.ResourceManager: manager},
	}
	return known, err
}

// OnStack reports whether Azure is an Azure Stack Hub.
func (c *Compute) OnStack() bool { return c.session.cloud.stack }

// stackCredential learns, at its first use, where a stamp's users sign in and what its tokens are for.
type stackCredential struct {
	options azcore.ClientOptions

	lock     *semaphore.Weighted
	audience string
	source   azcore.TokenCredential
}

func (s *stackCredential) GetToken(
	ctx context.Context,
	options policy.TokenRequestOptions,
) (azcore.AccessToken, error) {
	if err := s.discover(ctx); err != nil {
		return azcore.AccessToken{}, err
	}
	if slices.Contains(options.Scopes, s.options.Cloud.Services[cloud.ResourceManager].Audience+"/.default") {
		options.Scopes = []string{s.audience + "/.default"}
	}
	options.EnableCAE = false // AD FS has no continuous access evaluation
	return s.source.GetToken(ctx, options)
}

func (s *stackCredential) discover(ctx context.Context) error {
	if err := s.lock.Acquire(ctx, 1); err != nil {
		return AsError(err)
	}
	defer s.lock.Release(1)
	if s.source != nil {
		return nil
	}
	login, audience, err := s.metadata(ctx)
	if err != nil {
		return &Error{
			Kind:    Unavailable,
			Message: "cannot discover Azure Stack Hub's endpoints: " + OneLine(AsError(err).Error()),
		}
	}
	login, adfs := strings.CutSuffix(strings.TrimRight(login, "/"), "/adfs")
	if tenant := os.Getenv("AZURE_TENANT_ID"); adfs && tenant != "" && !strings.EqualFold(tenant, "adfs") {
		return &Error{Kind: Denied, Message: "this Azure Stack Hub signs in with AD FS: set AZURE_TENANT_ID=adfs"}
	}
	options := s.options
	options.Cloud.ActiveDirectoryAuthorityHost = cmp.Or(options.Cloud.ActiveDirectoryAuthorityHost, login+"/")
	source, err := newCredential(options, true)
	if err != nil {
		return &Error{Kind: Denied, Message: "cannot sign in to Azure: " + OneLine(err.Error())}
	}
	s.source, s.audience = source, audience
	return nil
}

func (s *stackCredential) metadata(ctx context.Context) (login, audience string, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	link := s.options.Cloud.Services[cloud.ResourceManager].Endpoint + "/metadata/endpoints?api-version=1.0"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, link, nil)
	if err != nil {
		return "", "", err
	}
	response, err := s.options.Transport.Do(request)
	if err != nil {
		return "", "", err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return "", "", fromResponse(response, "")
	}
	var body struct {
		Authentication struct {
			LoginEndpoint string
			Audiences     []string
		}
	}
	found := &body.Authentication
	if runtime.UnmarshalAsJSON(response, &body) != nil || !strings.HasPrefix(found.LoginEndpoint, "https://") ||
		len(found.Audiences) == 0 ||
		found.Audiences[0] == "" {
		return "", "", fmt.Errorf("%s names no https login endpoint, or no audience", link)
	}
	return found.LoginEndpoint, found.Audiences[0], nil
}

// olderVersion speaks an older API version in place of a newer one or, if that is empty, of any.
type olderVersion struct{ newer, older string }

func (v olderVersion) Do(request *policy.Request) (*http.Response, error) {
	link := request.Raw().URL
	// The rest of the query stays as it is spelled, since Azure signs some links.
	if sent := link.Query().Get("api-version"); sent != "" && sent == cmp.Or(v.newer, sent) {
		link.RawQuery = strings.Replace(link.RawQuery, "api-version="+sent, "api-version="+v.older, 1)
	}
	return request.Next()
}
