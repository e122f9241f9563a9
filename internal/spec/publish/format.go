// Package publish keeps declarations as immutable revisions, and one pointer
// to the current revision. A reader sees a whole revision or none.
package publish

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"holdfast/internal/document/textfile"
	"holdfast/internal/spec"
)

const (
	// format is the version of the documents that this release writes.
	format = 1
	// formatWithFiles is that of a bundle whose ${file:…} are references. An earlier release would send them as text.
	formatWithFiles = 2

	pointerKey     = "holdfast-current.json"
	revisionFolder = "holdfast-revisions"

	// historyLength bounds the pointer, which handlers read before every write.
	historyLength = 100
)

var (
	// ErrNothing reports that there is no pointer.
	ErrNothing = errors.New("nothing has been published")
	// ErrUnusable reports a pointer or revision that storage gave a definite
	// answer about, and that this release cannot use. A failure to reach
	// storage is never this.
	ErrUnusable = errors.New("cannot be used")

	errNewer = errors.New("upgrade Holdfast")
)

// Entry is one move of the pointer.
type Entry struct {
	Revision string    `json:"revision"`
	At       time.Time `json:"at,omitzero"`
	Rollback bool      `json:"rollback,omitempty"`
	Note
}

type pointer struct {
	Format   int    `json:"format"`
	Revision string `json:"revision"`
	// History starts with the latest move.
	History []Entry `json:"history"`
}

type bundle struct {
	Format   int            `json:"format"`
	Files    []file         `json:"files"`
	Included []includedFile `json:"included,omitempty"`
}

type file struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Revision is a valid set of declaration files.
type Revision struct {
	// ID is a digest of the files' names and texts.
	ID           string
	Declarations *spec.Declarations

	bundle bundle
}

var isID = regexp.MustCompile(`^[0-9a-f]{16}$`).MatchString

func revisionKey(id string) string { return revisionFolder + "/" + id + ".json" }

// identify is part of the format: readers check a revision against its id.
func identify(b bundle) string {
	digest := sha256.New()
	for _, f := range b.Files {
		_, _ = fmt.Fprintf(digest, "%d:%s%d:%s", len(f.Name), f.Name, len(f.Text), f.Text)
	}
	if b.Format >= formatWithFiles {
		_, _ = fmt.Fprint(digest, "included")
	}
	for _, f := range b.Included {
		content := f.content()
		_, _ = fmt.Fprintf(digest, "%d:%s%d:%s", len(f.Name), f.Name, len(content), content)
	}
	return hex.EncodeToString(digest.Sum(nil)[:8])
}

// Prepare validates a file or folder, and makes a revision of it. The same
// files give the same id wherever they lie, and whatever their line endings.
func Prepare(path string) (*Revision, error) {
	read, err := spec.ReadPath(path)
	if err != nil {
		return nil, err
	}
	declarations, err := spec.Parse(read)
	if err != nil {
		return nil, err
	}
	files := make([]file, len(read))
	for i, f := range read {
		name, err := filepath.Rel(path, f.Name)
		if err != nil || name == "." {
			name = filepath.Base(f.Name)
		}
		text, err := textfile.Decode(f.Data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, err)
		}
		files[i] = file{Name: strings.ToValidUTF8(filepath.ToSlash(name), "\ufffd"), Text: string(text)}
	}
	// Windows sorts paths by another separator.
	slices.SortFunc(files, func(a, b file) int { return strings.Compare(a.Name, b.Name) })
	b := bundle{Format: format, Files: files}
	if declarations.Expanded {
		b.Format = formatWithFiles
		b.Included, err = includedIn(path, declarations)
		if err != nil {
			return nil, err
		}
	}
	return &Revision{ID: identify(b), Declarations: declarations, bundle: b}, nil
}

func decodePointer(data []byte) (p pointer, err error) {
	const what = "the pointer " + pointerKey
	if err := decode(what, data, format, &p); err != nil {
		return pointer{}, err
	}
	if !isID(p.Revision) {
		return pointer{}, fmt.Errorf("%s %w: it names no version", what, ErrUnusable)
	}
	p.History = slices.DeleteFunc(p.History, func(e Entry) bool { return !isID(e.Revision) })
	return p, nil
}

func decodeRevision(id string, data []byte) (*Revision, error) {
	var b bundle
	if err := decode("version "+id, data, formatWithFiles, &b); err != nil {
		return nil, err
	}
	if identify(b) != id {
		return nil, fmt.Errorf("version %s %w: its files have changed since they were published", id, ErrUnusable)
	}
	declarations, err := spec.Parse(b.source())
	if err != nil {
		return nil, fmt.Errorf("version %s %w: %w", id, ErrUnusable, err)
	}
	declarations.Published = id
	return &Revision{ID: id, Declarations: declarations, bundle: b}, nil
}

// decode reads the format first, since a later one may give other fields other types.
func decode[D pointer | bundle](what string, data []byte, latest int, document *D) error {
	var head struct{ Format int }
	data, err := textfile.Decode(data) // somebody may have restored it through an editor
	if err == nil {
		err = json.Unmarshal(data, &head)
	}
	switch {
	case head.Format > latest:
		return fmt.Errorf("%s %w: it has format %d, and this release knows up to %d; %w",
			what, ErrUnusable, head.Format, latest, errNewer)
	case err != nil || head.Format < 1 || json.Unmarshal(data, document) != nil:
		return fmt.Errorf("%s %w: it is damaged or half-written", what, ErrUnusable)
	}
	return nil
}
