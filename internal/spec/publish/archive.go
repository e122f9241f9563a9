package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"holdfast/internal/jsonvalue"
	"holdfast/internal/state/store"
)

// Archive is the revisions in one container or folder, and the pointer.
type Archive struct {
	store    store.Store
	location string
	// note is recorded with each move.
	note Note
}

// New returns the archive in a store. The location is for messages.
func New(s store.Store, location string) *Archive { return &Archive{store: s, location: location} }

// IsFolder reports whether anything has been published to a folder.
func IsFolder(dir string) bool {
	return slices.ContainsFunc([]string{pointerKey, revisionFolder}, func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	})
}

// Current returns the id that the pointer names.
func (a *Archive) Current(ctx context.Context) (string, error) {
	p, _, err := a.pointer(ctx)
	return p.Revision, err
}

// pointer returns the version of a damaged pointer too, so that it can be replaced.
func (a *Archive) pointer(ctx context.Context) (pointer, store.Version, error) {
	data, version, err := a.store.Get(ctx, pointerKey)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return pointer{}, "", fmt.Errorf("%w to %s; run holdfast publish -f PATH", ErrNothing, a.location)
	case errors.Is(err, store.ErrTooLarge):
		return pointer{}, "", fmt.Errorf("the pointer %s %w: it is far too large; delete it", pointerKey, ErrUnusable)
	case err != nil:
		return pointer{}, "", err
	}
	p, err := decodePointer(data)
	return p, version, err
}

// Revision reads, checks and parses one revision.
func (a *Archive) Revision(ctx context.Context, id string) (*Revision, error) {
	data, _, err := a.store.Get(ctx, revisionKey(id))
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil, fmt.Errorf("version %s %w: it is missing", id, ErrUnusable)
	case errors.Is(err, store.ErrTooLarge):
		return nil, fmt.Errorf("version %s %w: it is too large", id, ErrUnusable)
	case err != nil:
		return nil, err
	}
	return decodeRevision(id, data)
}

// Move is what became of the pointer. From is empty if it named nothing before.
type Move struct {
	From, To string
	// Fixed is set when a damaged published version, or the pointer to it, was written anew.
	Fixed bool
}

// Publish stores a revision, and then points at it.
func (a *Archive) Publish(ctx context.Context, r *Revision, now time.Time) (Move, error) {
	before, version, err := a.replaceable(ctx)
	if err != nil {
		return Move{}, err
	}
	fixed, err := a.keep(ctx, r)
	if err != nil {
		return Move{}, err
	}
	if err := a.keepOrigin(ctx, r.ID, before.Revision, now); err != nil {
		return Move{}, err
	}
	move, err := a.move(ctx, before, version, Entry{Revision: r.ID, At: now})
	move.Fixed = move.Fixed || fixed
	return move, err
}

// Rollback points at a stored revision, given by the start of its id. Without
// one it undoes the publishing of the present revision, so that each further
// rollback goes further back.
func (a *Archive) Rollback(ctx context.Context, prefix string, now time.Time) (Move, error) {
	before, version, err := a.replaceable(ctx)
	if err != nil {
		return Move{}, err
	}
	id := before.previous()
	if prefix != "" {
		id, err = a.find(ctx, strings.ToLower(prefix))
		if err != nil {
			return Move{}, err
		}
	} else if id == "" {
		return Move{}, fmt.Errorf("%s knows of no earlier version; name one from holdfast publish --list", a.location)
	}
	if _, err := a.Revision(ctx, id); err != nil {
		return Move{}, err
	}
	return a.move(ctx, before, version, Entry{Revision: id, At: now, Rollback: true})
}

// previous replays the history: a publish adds to the line of revisions, and a
// rollback cuts it back. So rollbacks end, even where a revision was published twice.
func (p pointer) previous() string {
	var line []string // the latest first
	for _, e := range slices.Backward(p.History) {
		if i := slices.Index(line, e.Revision); e.Rollback && i >= 0 {
			line = line[i:]
		} else {
			line = slices.Insert(line, 0, e.Revision)
		}
	}
	if len(line) > 0 && line[0] == p.Revision {
		line = line[1:] // unless somebody has edited the pointer
	}
	if len(line) == 0 {
		return ""
	}
	return line[0]
}

// replaceable reads the pointer for a move. A missing or damaged one is empty;
// one from a newer release is never overwritten.
func (a *Archive) replaceable(ctx context.Context) (pointer, store.Version, error) {
	p, version, err := a.pointer(ctx)
	if errors.Is(err, ErrNothing) || errors.Is(err, ErrUnusable) && !errors.Is(err, errNewer) && version != "" {
		err = nil
	}
	return p, version, err
}

// keep stores a revision, unless it is there already and whole.
func (a *Archive) keep(ctx context.Context, r *Revision) (fixed bool, err error) {
	data := append(jsonvalue.Encode(r.bundle), '\n')
	if len(data) > store.MaxDocument {
		return false, fmt.Errorf("the published version would take %d bytes, and the limit is %d",
			len(data), store.MaxDocument)
	}
	if _, err := decodeRevision(r.ID, data); err != nil {
		return false, err
	}
	stored, version, err := a.store.Get(ctx, revisionKey(r.ID))
	if err == nil {
		if _, err := decodeRevision(r.ID, stored); err == nil || errors.Is(err, errNewer) {
			return false, err
		}
	} else if !errors.Is(err, store.ErrNotFound) {
		return false, err
	}
	_, err = a.store.Put(ctx, revisionKey(r.ID), data, version)
	if errors.Is(err, store.ErrConflict) {
		_, err = a.Revision(ctx, r.ID) // somebody else has just stored the same
	}
	return version != "", err
}

func (a *Archive) move(ctx context.Context, before pointer, version store.Version, to Entry) (Move, error) {
	move := Move{From: before.Revision, To: to.Revision, Fixed: before.Revision == "" && version != ""}
	if move.From == move.To {
		return move, nil
	}
	to.Note = a.note
	to.At = to.At.UTC().Truncate(time.Second)
	history := append([]Entry{to}, before.History[:min(len(before.History), historyLength-1)]...)
	data := append(jsonvalue.Encode(pointer{Format: format, Revision: to.Revision, History: history}), '\n')
	_, err := a.store.Put(ctx, pointerKey, data, version)
	if err == nil {
		return move, nil
	}
	if current, _ := a.Current(ctx); current == to.Revision {
		return move, nil // a lost answer, or somebody else with the same aim
	}
	if errors.Is(err, store.ErrConflict) {
		return Move{}, errors.New(
			"somebody else has published meanwhile, so the pointer was left alone; see holdfast publish --list, and try again")
	}
	return Move{}, fmt.Errorf("%w; holdfast publish --list shows which version is current", err)
}

func (a *Archive) stored(ctx context.Context) (ids []string, err error) {
	keys, err := a.store.List(ctx, revisionFolder+"/")
	for _, key := range keys {
		if id := strings.TrimSuffix(path.Base(key), ".json"); isID(id) && key == revisionKey(id) {
			ids = append(ids, id)
		}
	}
	return ids, err
}

func (a *Archive) find(ctx context.Context, prefix string) (string, error) {
	ids, err := a.stored(ctx)
	ids = slices.DeleteFunc(ids, func(id string) bool { return !strings.HasPrefix(id, prefix) })
	switch {
	case err != nil:
		return "", err
	case len(ids) == 0:
		return "", fmt.Errorf("%s holds no version %.40q; see holdfast publish --list", a.location, prefix)
	case len(ids) > 1:
		return "", fmt.Errorf("%d versions start with %q; give more of the id", len(ids), prefix)
	}
	return ids[0], nil
}

// List returns the pointer's moves, the latest first, and then the stored
// revisions that they do not mention. With a missing or damaged pointer it
// returns those revisions and the error.
func (a *Archive) List(ctx context.Context) (current string, entries []Entry, err error) {
	p, _, errPointer := a.pointer(ctx)
	ids, err := a.stored(ctx)
	entries = slices.Clone(p.History)
	for _, id := range ids {
		if !slices.ContainsFunc(p.History, func(e Entry) bool { return e.Revision == id }) {
			entries = append(entries, Entry{Revision: id})
		}
	}
	return p.Revision, entries, cmp.Or(errPointer, err)
}
