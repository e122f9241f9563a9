//go:build interop

package blobs

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/google/uuid"

	"holdfast/internal/state/store"
	"holdfast/internal/state/store/storetest"
	"holdfast/internal/test/testenv/azurite"
)

func open(t *testing.T, containerURL string, opts azcore.ClientOptions) *Store {
	t.Helper()
	s, err := NewStore(containerURL, azurite.Credential{}, opts)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// Azurite takes seconds to start, so these share one.
func TestInteropBlobStorage(t *testing.T) {
	server := azurite.Start(t)
	t.Run("keeps the contract", func(t *testing.T) { keepsTheContract(t, server) })
	t.Run("a document is transferred only when it has changed", func(t *testing.T) { transfersOnlyChanges(t, server) })
	t.Run("a lost answer is never misreported", func(t *testing.T) { reportsLostAnswers(t, server) })
}

func keepsTheContract(t *testing.T, server *azurite.Server) {
	t.Run("in a container of its own", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) store.Store {
			return open(t, server.CreateContainer(t, uuid.NewString()), server.ClientOptions())
		})
	})
	t.Run("under a prefix, among other stores", func(t *testing.T) {
		containerURL := server.CreateContainer(t, "common")
		storetest.Run(t, func(t *testing.T) store.Store {
			return open(t, containerURL+"/Fleets/"+uuid.NewString(), server.ClientOptions())
		})
	})
	t.Run("a missing container is never an empty store", func(t *testing.T) {
		s := open(t, server.URL+"/missing", server.ClientOptions())
		_, errUpdate := s.Put(t.Context(), "a", nil, `"0x1"`)
		for _, err := range append(everyCall(t.Context(), s), errUpdate) {
			wantFailure(t, err, "the container does not exist")
		}
	})
}

func transfersOnlyChanges(t *testing.T, server *azurite.Server) {
	containerURL := server.CreateContainer(t, "declarations")
	doc, err := NewDocument(containerURL+"/Prod/my%20fleet.yaml", azurite.Credential{}, server.ClientOptions())
	if err != nil {
		t.Fatal(err)
	}
	read := func(known, want string, wantChanged bool) string {
		t.Helper()
		data, etag, changed, err := doc.Read(t.Context(), known, 5)
		if err != nil || string(data) != want || changed != wantChanged || (etag != known) != wantChanged {
			t.Fatalf("Read(%s) = %q, %s, %t, %v; want %q, changed %t", known, data, etag, changed, err, want, wantChanged)
		}
		return etag
	}
	upload := func(text string) { server.Upload(t, "declarations", "Prod/my fleet.yaml", []byte(text)) }

	_, _, _, err = doc.Read(t.Context(), "", 5)
	wantFailure(t, err, "the blob does not exist")

	upload("first")
	etag := read("", "first", true)
	read(etag, "", false)
	upload("")
	etag = read(etag, "", true)

	upload("longer")
	if _, _, _, err := doc.Read(t.Context(), etag, 5); !errors.Is(err, store.ErrTooLarge) {
		t.Errorf("past the limit: got %v, want ErrTooLarge", err)
	}
}

// loss describes the fate of a write's first try, which is never answered.
type loss struct {
	delivered bool // the request reached the server
	rivals    int  // writes by others before the retry
	want      error
}

// through returns the store in a container, reached by a proxy that inflicts l.
// Rivals write to "key" through direct.
func (l loss) through(t *testing.T, server *azurite.Server, containerURL string, direct *Store) *Store {
	t.Helper()
	target, err := url.Parse(containerURL)
	if err != nil {
		t.Fatal(err)
	}
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: target.Scheme, Host: target.Host})
	forward.Transport = server.Client.Transport
	var lost atomic.Bool
	proxy := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if lost.Swap(true) {
			forward.ServeHTTP(w, r)
			return
		}
		if l.delivered {
			forward.ServeHTTP(httptest.NewRecorder(), r)
		}
		for range l.rivals {
			if err := storetest.Update(t.Context(), direct, "key", func([]byte) []byte { return []byte("theirs") }); err != nil {
				t.Error(err)
			}
		}
		panic(http.ErrAbortHandler)
	}))
	t.Cleanup(proxy.Close)
	return open(t, proxy.URL+target.Path, azcore.ClientOptions{Transport: proxy.Client()})
}

func (l loss) check(t *testing.T, server *azurite.Server, existing bool) {
	containerURL := server.CreateContainer(t, uuid.NewString())
	direct := open(t, containerURL, server.ClientOptions())
	var expect store.Version
	if existing {
		expect = storetest.Put(t, direct, "key", "old", "")
	}
	version, err := l.through(t, server, containerURL, direct).Put(t.Context(), "key", []byte("ours"), expect)
	if !errors.Is(err, l.want) {
		t.Fatalf("got %v, want %v", err, l.want)
	}
	if err == nil {
		storetest.Want(t, direct, "key", "ours", version)
	} else if data, _, err := direct.Get(t.Context(), "key"); err != nil || string(data) != "theirs" {
		t.Errorf("the rival's write became %q, %v", data, err)
	}
}

func reportsLostAnswers(t *testing.T, server *azurite.Server) {
	for name, l := range map[string]loss{
		"a stored write succeeds":                   {delivered: true},
		"an undelivered write is sent again":        {},
		"a write beaten by a rival conflicts":       {rivals: 1, want: store.ErrConflict},
		"a stored, replaced write is no conflict":   {delivered: true, rivals: 1, want: errUnknown},
		"a write whose trace is gone stays unknown": {rivals: 2, want: errUnknown},
	} {
		t.Run(name+" on create", func(t *testing.T) { l.check(t, server, false) })
		t.Run(name+" on update", func(t *testing.T) { l.check(t, server, true) })
	}
}
