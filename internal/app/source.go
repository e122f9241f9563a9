package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"holdfast/internal/azure/blobs"
	"holdfast/internal/config"
	"holdfast/internal/spec"
	"holdfast/internal/spec/publish"
	"holdfast/internal/state"
	"holdfast/internal/state/store"
)

// sourceTrust is how long declarations are used without a look at their
// source. A pass that is about to write always looks.
const sourceTrust = 5 * time.Second

// Source reads declarations from a file, a folder, a blob, or a container or
// folder of published revisions. It parses them again only when they have changed.
type Source struct {
	// Location is an absolute path, or a URL.
	Location string
	path     string // as it was given, for messages
	blob     *blobs.Document
	archive  *publish.Archive
	records  *state.Records
	// follower is set for a handler.
	follower *follower
	// local is set under the settings of a local Azure.
	local bool

	mu       sync.Mutex
	checked  time.Time
	loaded   *spec.Declarations
	plain    plainFiles
	revision *publish.Revision
}

// plainFiles is the last reading of a source that is not published.
type plainFiles struct {
	files  []spec.File
	etag   string
	parsed *spec.Declarations
	err    error
}

// ErrNoDeclarations reports that nobody has said where the declarations are.
var ErrNoDeclarations = errors.New("no declarations: give -f PATH, or set HOLDFAST_DECLARATIONS")

// Source opens the declarations at a location. It reads nothing yet.
func (a *App) Source(location string) (source *Source, err error) {
	source = &Source{Location: location, path: location, records: a.Records, local: a.Settings.LocalAzure != ""}
	switch {
	case location == "":
		return nil, ErrNoDeclarations
	case !config.IsURL(location):
		source.Location, err = filepath.Abs(location)
		source.archive = publish.New(store.NewFolder(source.Location), source.Location)
	case namesFile(location):
		source.blob, err = a.session.BlobDocument(location)
	default:
		container, err := a.session.BlobStore(location)
		if err != nil {
			return nil, err
		}
		source.Location = strings.TrimSuffix(location, "/")
		source.archive = publish.New(container.ReadMostly(), source.Location)
	}
	return source, err
}

// IsPublished tells revisions from plain files. A folder may turn from one into the other.
func (s *Source) IsPublished() bool {
	return s.archive != nil && (config.IsURL(s.Location) || publish.IsFolder(s.Location))
}

// Archive returns the revisions at the source, unless it holds plain files
// that publishing would hide.
func (s *Source) Archive() (*publish.Archive, error) {
	if s.blob != nil {
		return nil, fmt.Errorf("%s names a single blob; versions are published to a container", s.Location)
	}
	if !s.IsPublished() && !isVacant(s.Location) {
		return nil, fmt.Errorf(
			"%s is in use for plain files; publish to a container, or to a folder of its own, with --to",
			s.path)
	}
	return s.archive, nil
}

// isVacant reports whether a path is, or can become, a folder with nothing in it but hidden files.
func isVacant(dir string) bool {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return !namesFile(dir)
	}
	return err == nil &&
		!slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !strings.HasPrefix(e.Name(), ".") })
}

func namesFile(location string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(location)))
}

// Load returns the declarations. A source that is empty, unreadable or invalid
// is an error: nothing acts on half a declaration, or on none.
func (s *Source) Load(ctx context.Context, fresh bool) (*spec.Declarations, error) {
	asked := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loaded != nil && (s.checked.After(asked) || !fresh && asked.Sub(s.checked) < sourceTrust) {
		return s.loaded, nil
	}
	s.checked = time.Now()
	var err error
	if s.IsPublished() {
		s.loaded, err = s.loadPublished(ctx)
	} else {
		s.loaded, err = s.loadPlain(ctx)
		if err == nil && s.follower != nil {
			s.follower.register(ctx, state.Deployment{Source: s.Location, Digest: s.loaded.Digest})
		}
	}
	if err == nil && s.local {
		if err = checkLocal(s.loaded); err != nil {
			s.loaded = nil
		}
	}
	if err != nil && s.follower != nil && ctx.Err() == nil {
		s.follower.complain(err, "")
	}
	return s.loaded, err
}

func (s *Source) loadPlain(ctx context.Context) (*spec.Declarations, error) {
	files, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	last := &s.plain
	if spec.Unchanged(last.files, files) && (last.parsed != nil || last.err != nil) {
		return last.parsed, last.err
	}
	last.files = files
	last.parsed, last.err = spec.Parse(files)
	if last.err != nil {
		earlier, err := s.asBefore(ctx, files)
		if err != nil {
			invalid := last.err
			last.err = nil // so that the state is asked again
			return nil, errors.Join(invalid, err)
		}
		if earlier != nil {
			last.parsed, last.err = earlier, nil
		}
	}
	return last.parsed, last.err
}

func (s *Source) read(ctx context.Context) ([]spec.File, error) {
	if s.blob == nil {
		return spec.ReadPath(s.path)
	}
	data, etag, changed, err := s.blob.Read(ctx, s.plain.etag, spec.MaxFileSize)
	if err != nil || !changed {
		return s.plain.files, err
	}
	s.plain.etag = etag
	return []spec.File{{Name: s.Location, Data: data}}, nil
}
