// Package enginetest runs the real engine against the local Azure on a virtual clock.
package enginetest

import (
	"bytes"
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"

	"holdfast/internal/app"
	"holdfast/internal/config"
	"holdfast/internal/emulator"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/emulator/identity"
	"holdfast/internal/secret"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/internal/state/store/storetest"
	"holdfast/reconcile"
	"holdfast/reconcile/sweep"
)

// Main is a package's TestMain. The credential takes its endpoint from the environment, so all tests share one.
func Main(m *testing.M) {
	endpoint := identity.New()
	server := httptest.NewServer(endpoint)
	for name, value := range map[string]string{
		"IDENTITY_ENDPOINT": server.URL + identity.Path, "IDENTITY_HEADER": endpoint.Header(), "AZURE_TOKEN_CREDENTIALS": "", "AZURE_CLIENT_ID": "",
	} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	code := m.Run()
	if server.Close(); code == 0 {
		if err := goleak.Find(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// Canary starts every secret in these tests. No world may have it in a log, a record or a message.
const Canary = "canary-7f3a9"

// World is the real engine and SDK clients on a local Azure whose clock the test moves.
type World struct {
	*testing.T
	*emulator.Azure
	Switches arm.Switches
	Rival    arm.Actor
	App      *app.App
	Store    *storetest.Memory
	Options  reconcile.Options
	Declared atomic.Pointer[spec.Declarations]
	// Printed holds every log line and report.
	Printed Buffer
	Logger  *zap.Logger
	// Tolerant worlds may have failed invocations.
	Tolerant bool

	clock, turn atomic.Int64
	kept        []*sweep.Engine
}

// Buffer is a bytes.Buffer that several goroutines may write to.
type Buffer struct {
	sync.Mutex
	bytes.Buffer
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.Buffer.Write(p)
}

// Option changes how a world starts.
type Option struct {
	Azure    func(*emulator.Options)
	Settings func(*config.Settings)
}

// BothWays runs a test with every unknown behaviour of Azure one way, and then the other. Under -short it takes the first alone.
func BothWays(t *testing.T, test func(w *World), options ...Option) {
	t.Helper()
	t.Parallel()
	for name, switches := range map[string]arm.Switches{"switches off": {}, "switches on": arm.Switches{}.Opposite()} {
		if testing.Short() && switches != (arm.Switches{}) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(New(t, switches, options...))
		})
	}
}

// New starts a world. Each option may change the local Azure, or the settings, before they are used.
func New(t *testing.T, switches arm.Switches, options ...Option) *World {
	w := &World{T: t, Switches: switches}
	w.clock.Store(time.Date(2027, time.March, 1, 12, 0, 0, 0, time.UTC).UnixNano()) // a Monday
	dir := t.TempDir()
	local := emulator.Options{Dir: dir, Now: w.Now, ARM: arm.Options{Switches: switches, OperationDuration: 20 * time.Second}}
	for _, option := range options {
		if option.Azure != nil {
			option.Azure(&local)
		}
	}
	var err error
	w.Azure, err = emulator.Start(local)
	w.Must(err)
	t.Cleanup(w.Close)
	w.Rival = w.ARM.As(identity.Rival)

	settings := w.Settings()
	configured := config.Settings{
		Subscriptions: config.List{arm.DefaultSubscription}, State: filepath.Join(dir, "state"),
		ARMEndpoint: settings["HOLDFAST_ARM_ENDPOINT"], CAFile: settings["HOLDFAST_CA_FILE"], VaultHosts: config.List{settings["HOLDFAST_VAULT_HOSTS"]},
		ServiceBus: secret.New(settings["HOLDFAST_SERVICEBUS"]), Queue: settings["HOLDFAST_QUEUE"],
		PollInterval: config.Duration(10 * time.Second), Lease: config.Duration(time.Minute),
	}
	for _, option := range options {
		if option.Settings != nil {
			option.Settings(&configured)
		}
	}
	w.App, err = app.Open(configured)
	w.Must(err)
	t.Cleanup(w.App.Close)
	w.Store = &storetest.Memory{OnPut: func(_ string, data []byte) { w.wantNoSecret(data) }}
	w.App.Documents = w.Store
	w.App.Records = state.New(w.Store)
	w.Options, err = w.App.EngineOptions()
	w.Must(err)
	w.Options.Now = w.Now
	w.Options.Sleep = func(ctx context.Context, d time.Duration) error { w.Advance(d); return ctx.Err() }
	w.Options.Declarations = func(context.Context, bool) (*spec.Declarations, error) { return w.Declared.Load(), nil }
	w.Logger = app.NewLogger(&w.Printed, "debug")
	t.Cleanup(w.checkInvariants)
	return w
}

func (w *World) checkInvariants() {
	if dead := w.Queue.DeadLetters(); len(dead) > 0 && !w.Tolerant {
		w.Errorf("%d dead letters; the first: %s", len(dead), dead[0].Body)
	}
	w.wantNoSecret(w.Printed.Bytes())
	for _, m := range w.Queue.Log() {
		w.wantNoSecret(m.Body)
	}
	if w.Failed() {
		lines := strings.Split(w.Printed.String(), "\n")
		w.Logf("the last log lines:\n%s", strings.Join(lines[max(0, len(lines)-25):], "\n"))
	}
}

func (w *World) wantNoSecret(text []byte) {
	if i := bytes.Index(text, []byte(Canary)); i >= 0 {
		w.Errorf("a secret has leaked: …%s…", text[max(0, i-200):min(len(text), i+100)])
	}
}

// Lose deletes the records under a prefix, of which there must be some.
func (w *World) Lose(prefix string) {
	w.Helper()
	keys, err := w.Store.List(w.Context(), prefix)
	if w.Must(err); len(keys) == 0 {
		w.Fatalf("nothing is stored under %s", prefix)
	}
	for _, key := range keys {
		w.Must(w.Store.Delete(w.Context(), key))
	}
}

// Must stops the test at an error.
func (w *World) Must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// Now reads the virtual clock.
func (w *World) Now() time.Time { return time.Unix(0, w.clock.Load()).UTC() }

// Advance moves the clock, with no handler at work.
func (w *World) Advance(d time.Duration) {
	w.clock.Add(int64(max(d, 0)))
	w.Tick()
}

// Engine returns a new engine, so that no test can come to rely on a handler's memory, or else the next of those that are kept.
func (w *World) Engine() *sweep.Engine {
	if len(w.kept) == 0 {
		return sweep.New(w.Options)
	}
	return w.kept[int(w.turn.Add(1))%len(w.kept)]
}

// KeepEngines has so many handler processes live on, and take turns.
func (w *World) KeepEngines(n int) {
	w.kept = nil
	for range n {
		w.kept = append(w.kept, sweep.New(w.Options))
	}
}

// Declare puts declarations in force. VAULT/ in them stands for the local vault's secrets.
func (w *World) Declare(text string) {
	w.Helper()
	declarations, err := spec.Parse([]spec.File{{Name: "test.yaml", Data: []byte(strings.ReplaceAll(text, "VAULT/", w.SecretURL("")))}})
	w.Must(err)
	w.Declared.Store(declarations)
}

// Add seeds a scale set, and returns its id.
func (w *World) Add(set arm.ScaleSet) string {
	w.Helper()
	id, err := w.ARM.AddScaleSet(set)
	w.Must(err)
	return id
}
