package publish

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"holdfast/internal/jsonvalue"
	"holdfast/internal/secret"
	"holdfast/internal/spec"
	"holdfast/internal/state/store"
)

// Note says who moved the pointer, and why. All of it is the publisher's own word.
type Note struct {
	Author  string `json:"author,omitempty"`
	Commit  string `json:"commit,omitempty"`
	Message string `json:"message,omitempty"`
}

// LongestNote bounds each part of a note, in characters, because handlers read the pointer before every write.
const LongestNote = 200

// WithNote returns an archive that records a note with each move.
func (a *Archive) WithNote(note Note) *Archive {
	noted := *a
	noted.note = Note{Author: oneLine(note.Author), Commit: oneLine(note.Commit), Message: oneLine(note.Message)}
	return &noted
}

func oneLine(text string) string {
	if spec.LooksSecret("", text) {
		return secret.Redacted
	}
	characters := []rune(strings.Join(strings.Fields(text), " "))
	if len(characters) > LongestNote {
		characters = append(characters[:LongestNote-1], '…')
	}
	return string(characters)
}

// Origin is the first publishing of a revision. It outlasts the pointer's history.
type Origin struct {
	Entry
	// Previous is the revision that it replaced, if there was one.
	Previous string `json:"previous,omitempty"`
}

type storedOrigin struct {
	Format int `json:"format"`
	Origin
}

func originKey(id string) string { return "holdfast-notes/" + id + ".json" }

// keepOrigin leaves the note of a revision that has been published before.
func (a *Archive) keepOrigin(ctx context.Context, id, previous string, now time.Time) error {
	if a.note == (Note{}) || id == previous {
		return nil
	}
	origin := Origin{Entry: Entry{Revision: id, At: now.UTC().Truncate(time.Second), Note: a.note}, Previous: previous}
	_, err := a.store.Put(ctx, originKey(id), append(jsonvalue.Encode(storedOrigin{format, origin}), '\n'), "")
	if errors.Is(err, store.ErrConflict) {
		return nil
	}
	return err
}

// Origins says how each of some revisions came to be published. Of one that nothing tells of, it has only the id.
func (a *Archive) Origins(ctx context.Context, ids ...string) ([]Origin, error) {
	p, _, err := a.replaceable(ctx)
	if err != nil {
		return nil, err
	}
	origins := make([]Origin, len(ids))
	for i, id := range ids {
		origin, found := p.origin(id)
		// A full history may have lost an earlier publishing.
		if isID(id) && (!found || len(p.History) >= historyLength) {
			if origin, err = a.storedOrigin(ctx, origin); err != nil {
				return nil, err
			}
		}
		origins[i] = origin
	}
	return origins, nil
}

// LastMove returns the revision that came before the current one, if there is one, and then the current one.
// That may be a rollback, or one that was published again, so neither need be a first publishing.
func (a *Archive) LastMove(ctx context.Context) ([]Origin, error) {
	p, _, err := a.pointer(ctx)
	if err != nil {
		return nil, err
	}
	current := Origin{Entry: Entry{Revision: p.Revision}}
	for _, entry := range p.History {
		if entry.Revision != p.Revision {
			current.Previous = entry.Revision
			return []Origin{{Entry: entry}, current}, nil
		}
		current.Entry = entry
	}
	return []Origin{current}, nil
}

func (p pointer) origin(id string) (origin Origin, found bool) {
	for i, entry := range slices.Backward(p.History) {
		if entry.Revision != id || entry.Rollback {
			continue
		}
		origin.Entry = entry
		if i+1 < len(p.History) {
			origin.Previous = p.History[i+1].Revision
		}
		return origin, true
	}
	origin.Revision = id
	return origin, false
}

// storedOrigin returns what is known already if the revision has no note that can be read.
func (a *Archive) storedOrigin(ctx context.Context, known Origin) (Origin, error) {
	data, _, err := a.store.Get(ctx, originKey(known.Revision))
	if errors.Is(err, store.ErrNotFound) {
		return known, nil
	}
	if err != nil {
		return known, err
	}
	var stored storedOrigin
	whole := json.Unmarshal(data, &stored) == nil && stored.Revision == known.Revision
	if !whole || stored.Previous != "" && !isID(stored.Previous) {
		return known, nil
	}
	return stored.Origin, nil
}

// Find returns the id of the one stored revision that starts with a prefix, in any letter case.
func (a *Archive) Find(ctx context.Context, prefix string) (string, error) {
	return a.find(ctx, strings.ToLower(prefix))
}
