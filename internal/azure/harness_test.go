package azure

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"holdfast/internal/config"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/emulator/certs"
	"holdfast/internal/emulator/identity"
	"holdfast/internal/fleet"
	"holdfast/internal/test/testenv"
	"holdfast/internal/test/testenv/assert"
)

const canary = "canary-Zq81xLw0"

var (
	web       = fleet.ID{Subscription: arm.DefaultSubscription, Group: arm.DefaultGroup, Name: "web"}
	rival     = identity.Rival
	authority = assert.Must(certs.New())
	agent     = fleet.Extension{Name: "agent", ExtensionType: fleet.ExtensionType{Publisher: "P", Type: "A"}, Version: "1.2"}
)

// server is a TLS server on loopback that remembers the URLs it was asked for.
type server struct {
	*httptest.Server
	mu   sync.Mutex
	urls []string
}

func serve(t *testing.T, handler http.Handler) *server {
	s := &server{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.urls = append(s.urls, r.URL.String())
		s.mu.Unlock()
		handler.ServeHTTP(w, r)
	}))
	s.TLS = authority.ServerConfig()
	s.StartTLS()
	t.Cleanup(s.Close)
	return s
}

func (s *server) seen() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.urls)
}

func (s *server) host() string { return strings.TrimPrefix(s.URL, "https://") }

// bystander is a trusted, reachable server that must see no request.
func bystander(t *testing.T) *server {
	s := serve(t, answers(http.StatusOK, "{}"))
	t.Cleanup(func() {
		if urls := s.seen(); len(urls) > 0 {
			t.Errorf("another host was asked for %q", urls)
		}
	})
	return s
}

// answers gives every request one response. Headers come as names and values in turn.
func answers(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func hangsUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func recording(t *testing.T, name string) string {
	return string(assert.Must(os.ReadFile(testenv.Shared(t, "azure/recordings/"+name+".json"))))
}

// localIdentity clears the caller's Azure variables, and points managed identity at loopback.
func localIdentity(t *testing.T) {
	for _, setting := range os.Environ() {
		name, _, _ := strings.Cut(setting, "=")
		if strings.HasPrefix(name, "AZURE_") || strings.HasPrefix(name, "IDENTITY_") || strings.HasPrefix(name, "MSI_") {
			t.Setenv(name, "") // so that it comes back
			if err := os.Unsetenv(name); err != nil {
				t.Fatal(err)
			}
		}
	}
	endpoint := identity.New()
	tokens := httptest.NewServer(endpoint)
	t.Cleanup(tokens.Close)
	t.Setenv("IDENTITY_ENDPOINT", tokens.URL+identity.Path)
	t.Setenv("IDENTITY_HEADER", endpoint.Header())
}

// open starts a session in which every endpoint is on loopback.
func open(t *testing.T, settings config.Settings) *Session {
	localIdentity(t)
	if settings.ARMEndpoint == "" {
		settings.ARMEndpoint = bystander(t).URL
	}
	settings.CAFile = filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(settings.CAFile, authority.PEM(), 0o600); err != nil {
		t.Fatal(err)
	}
	return assert.Must(NewSession(settings))
}

func computeOn(t *testing.T, handler http.Handler) (*Compute, *server) {
	s := serve(t, handler)
	return assert.Must(open(t, config.Settings{ARMEndpoint: s.URL + "/"}).Compute()), s
}

// bothWays runs a test on the local Azure with every switch off, and with every one on.
func bothWays(t *testing.T, test func(*testing.T, *Compute, *arm.Cloud)) {
	for name, switches := range map[string]arm.Switches{"off": {}, "on": arm.Switches{}.Opposite()} {
		t.Run(name, func(t *testing.T) {
			cloud := arm.New(arm.Options{Switches: switches, PageSize: 2})
			c, _ := computeOn(t, cloud)
			test(t, c, cloud)
		})
	}
}

// writes returns one call of each kind of write.
func writes(t *testing.T, c *Compute) map[string]func() (Receipt, error) {
	ctx, set, payload := Patient(t.Context()), &fleet.Resource{ID: web}, Payload{Extension: agent}
	return map[string]func() (Receipt, error){
		scaleSets + "/extensions/write":        func() (Receipt, error) { return c.PutExtension(ctx, web, payload) },
		scaleSets + "/extensions/delete":       func() (Receipt, error) { return c.DeleteExtension(ctx, web, "agent") },
		scaleSets + "/write":                   func() (Receipt, error) { return c.PatchExtensions(ctx, set, nil) },
		scaleSets + "/manualUpgrade/action":    func() (Receipt, error) { return c.Upgrade(ctx, web, []string{"0"}) },
		virtualMachines + "/extensions/write":  func() (Receipt, error) { return c.PutMachineExtension(ctx, web.Member("web_0"), set.Location, payload) },
		virtualMachines + "/extensions/delete": func() (Receipt, error) { return c.DeleteMachineExtension(ctx, web.Member("web_0"), "agent") },
	}
}

func expectKind(t *testing.T, err error, kind Kind) *Error {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one of kind %d", kind)
	}
	failure := AsError(err)
	if failure.Kind != kind || strings.Contains(err.Error(), canary) {
		t.Errorf("got kind %d, want %d and no secret: %v", failure.Kind, kind, err)
	}
	return failure
}
