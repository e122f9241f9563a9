// Package azure is the only place that knows the Azure SDK's clients. It turns
// their answers into Holdfast's own types, and classifies their errors once.
package azure

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	_ "github.com/Azure/azure-sdk-for-go/sdk/azcore/arm/runtime" // fills in each cloud's Resource Manager endpoint
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"golang.org/x/sync/semaphore"

	"holdfast/internal/azure/blobs"
	"holdfast/internal/config"
	"holdfast/internal/document/textfile"
)

// Session holds what every client shares: the cloud, the credential and the
// connections. Making one touches no network.
type Session struct {
	settings   config.Settings
	cloud      knownCloud
	endpoint   *url.URL
	options    azcore.ClientOptions
	credential azcore.TokenCredential
}

type knownCloud struct {
	configuration cloud.Configuration
	vaultSuffix   string
	busSuffix     string
	topicSuffix   string
	stack         bool
}

func findCloud(name string) (knownCloud, error) {
	switch cloudName(name) {
	case "", "public":
		return knownCloud{
			cloud.AzurePublic, ".vault.azure.net", ".servicebus.windows.net", ".eventgrid.azure.net", false,
		}, nil
	case "usgovernment", "government":
		return knownCloud{
			cloud.AzureGovernment, ".vault.usgovcloudapi.net", ".servicebus.usgovcloudapi.net", ".eventgrid.azure.us",
			false,
		}, nil
	case "china":
		return knownCloud{
			cloud.AzureChina, ".vault.azure.cn", ".servicebus.chinacloudapi.cn", ".eventgrid.azure.cn", false,
		}, nil
	}
	return knownCloud{}, fmt.Errorf("HOLDFAST_CLOUD is %q: use public, usgovernment, china or stack", name)
}

func cloudName(name string) string {
	return strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(name), "azure"), "cloud")
}

// NewSession checks the settings that say where Azure is, and who Holdfast is there.
func NewSession(settings config.Settings) (*Session, error) {
	client, err := httpClient(settings.CAFile)
	if err != nil {
		return nil, err
	}
	return NewSessionOver(client, settings)
}

// NewSessionOver is NewSession with the HTTP client given.
func NewSessionOver(client policy.Transporter, settings config.Settings) (*Session, error) {
	if settings.LocalAzure != "" {
		hosts, err := localHosts(settings)
		if err != nil {
			return nil, err
		}
		client = confined{hosts: hosts, next: client}
	}
	known, err := findCloud(settings.Cloud)
	if cloudName(settings.Cloud) == "stack" {
		known, err = stackCloud(settings.ARMEndpoint)
	}
	if err != nil {
		return nil, err
	}
	manager := known.configuration.Services[cloud.ResourceManager]
	if settings.ARMEndpoint != "" && !known.stack {
		manager.Endpoint = settings.ARMEndpoint
	}
	manager.Endpoint = strings.TrimRight(manager.Endpoint, "/")
	endpoint, err := url.Parse(manager.Endpoint)
	if err != nil || endpoint.Scheme != "https" || endpoint.Host == "" {
		return nil, errors.New("HOLDFAST_ARM_ENDPOINT must be an https URL")
	}
	s := &Session{settings: settings, cloud: known, endpoint: endpoint, options: azcore.ClientOptions{
		Cloud: cloud.Configuration{
			ActiveDirectoryAuthorityHost: cmp.Or(os.Getenv("AZURE_AUTHORITY_HOST"),
				known.configuration.ActiveDirectoryAuthorityHost),
			Services: map[cloud.ServiceName]cloud.ServiceConfiguration{
				cloud.ResourceManager: manager,
			},
		},
		Transport: client,
		Telemetry: policy.TelemetryOptions{ApplicationID: "holdfast"},
	}}
	if known.stack {
		s.credential = &stackCredential{options: s.options, lock: semaphore.NewWeighted(1)}
		return s, nil
	}
	s.credential, err = newCredential(s.options, false)
	return s, err
}

func httpClient(caFile string) (*http.Client, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 32
	transport.TLSClientConfig = &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile != "" {
		roots, err := rootsWith(caFile)
		if err != nil {
			return nil, fmt.Errorf("HOLDFAST_CA_FILE: %w", err)
		}
		transport.TLSClientConfig.RootCAs = roots
	}
	// A redirect would carry a request's body, secrets and all, to another host.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &http.Client{Transport: transport, CheckRedirect: stay}, nil
}

func rootsWith(caFile string) (*x509.CertPool, error) {
	data, err := os.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	if data, err = textfile.Decode(data); err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(data) {
		return nil, fmt.Errorf("%s holds no PEM certificate", caFile)
	}
	return roots, nil
}

// withoutRetries is for clients that a handler calls: it never sleeps, and a
// write that the SDK repeated could outlive its lease.
func (s *Session) withoutRetries() azcore.ClientOptions {
	options := s.options
	options.Retry.MaxRetries = -1
	return options
}

// Transport returns the HTTP client that all the others send through.
func (s *Session) Transport() policy.Transporter { return s.options.Transport }

// BlobStore opens the state container.
func (s *Session) BlobStore(containerURL string) (*blobs.Store, error) {
	return blobs.NewStore(containerURL, s.credential, s.options)
}

// BlobDocument opens a blob of declarations.
func (s *Session) BlobDocument(blobURL string) (*blobs.Document, error) {
	return blobs.NewDocument(blobURL, s.credential, s.options)
}
