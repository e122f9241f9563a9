package azure

import (
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"holdfast/internal/config"
)

// LeaveLocal says how to get out from under the settings of a local Azure.
const LeaveLocal = "for real Azure, use a new shell, without the settings of holdfast dev"

var busEndpoint = regexp.MustCompile(`(?i)(?:^|;)\s*Endpoint=([^;]*)`)

// localHosts returns the servers of the local Azure that the settings name. It refuses a mixture
// with those of a real one, by which made-up secrets could reach real machines.
func localHosts(settings config.Settings) ([]string, error) {
	var hosts, strangers []string
	need := func(name, endpoint string) {
		host := loopbackHost(endpoint)
		if host == "" {
			strangers = append(strangers, name)
		}
		hosts = append(hosts, host)
	}
	if loopbackHost(settings.LocalAzure) == "" || !strings.HasPrefix(settings.LocalAzure, "https://") {
		return nil, errors.New("HOLDFAST_LOCAL_AZURE must be an https URL on loopback, as holdfast dev prints it")
	}
	need("HOLDFAST_LOCAL_AZURE", settings.LocalAzure)
	need("HOLDFAST_ARM_ENDPOINT", settings.ARMEndpoint)
	need("IDENTITY_ENDPOINT", os.Getenv("IDENTITY_ENDPOINT"))
	// Either of these would have another credential used, which may be a program that signs in by itself.
	if os.Getenv("IDENTITY_HEADER") == "" {
		strangers = append(strangers, "IDENTITY_HEADER")
	}
	if os.Getenv("AZURE_TOKEN_CREDENTIALS") != "" {
		strangers = append(strangers, "AZURE_TOKEN_CREDENTIALS")
	}
	if bus := strings.TrimSpace(settings.ServiceBus.Reveal()); bus != "" {
		endpoints := busEndpoint.FindAllStringSubmatch(bus, -1)
		if len(endpoints) != 1 || loopbackHost(endpoints[0][1]) == "" {
			strangers = append(strangers, "HOLDFAST_SERVICEBUS")
		}
	}
	if len(strangers) > 0 {
		return nil, errors.New("HOLDFAST_LOCAL_AZURE is set, and these settings are not a local Azure's: " +
			strings.Join(strangers, ", ") + "; load those of holdfast dev again, or, " + LeaveLocal)
	}
	return hosts, nil
}

// loopbackHost returns a URL's host and port if that is a loopback address, and otherwise "".
func loopbackHost(endpoint string) string {
	u, err := url.Parse(endpoint)
	if err != nil || !net.ParseIP(u.Hostname()).IsLoopback() {
		return ""
	}
	return u.Host
}

// confined sends requests to some hosts, and refuses all others before it connects.
type confined struct {
	hosts []string
	next  policy.Transporter
}

func (c confined) Do(request *http.Request) (*http.Response, error) {
	if !slices.Contains(c.hosts, request.URL.Host) {
		return nil, &Error{
			Kind:    Denied,
			Message: OneLine(request.URL.Host) + " is not part of the local Azure, and is not called; " + LeaveLocal,
		}
	}
	return c.next.Do(request)
}

// localVault returns the URL at which a local Azure stands in for a vault.
func localVault(endpoint, host string) string {
	return strings.TrimRight(endpoint, "/") + "/vaults/" + url.PathEscape(host)
}
