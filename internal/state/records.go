package state

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/state/store"
)

// Format is the latest version of the records. Each is written in the earliest that can hold it.
const Format = 2

// formatOf keeps an earlier release away from the records of rollouts, whose gates it would drop.
func formatOf(document Document) int {
	switch document.(type) {
	case *Revision, *CountRecord, *Lane, *Domain, *Shard, *Ahead, *Lineage, *Description, *ContentStops, *Rollbacks:
		return 2
	}
	return 1
}

// ErrUnreadable reports a record that is corrupt, or from a newer release. It is never overwritten.
var ErrUnreadable = errors.New("a record cannot be read")

// header starts every record.
type header struct {
	Format int `json:"format"`
	// Serial rises with each write, so that no two versions of a record are alike.
	Serial int64 `json:"serial"`

	key     string
	version store.Version
	// sum is that of the bytes which the store has at that version.
	sum [sha256.Size]byte
}

func (h *header) head() *header { return h }

// Exists reports whether the record has been stored.
func (h *header) Exists() bool { return h.version != "" }

// Document is any of the records.
type Document interface{ head() *header }

// Records reads and writes the records in one store. Where a record does not
// exist yet, it returns an empty one that can be saved.
type Records struct{ store store.Store }

// New returns the records in a store.
func New(s store.Store) *Records { return &Records{store: s} }

// Target reads a scale set's record.
func (r *Records) Target(ctx context.Context, id fleet.ID) (*Record, error) {
	record := NewRecord(id)
	return record, r.load(ctx, record.key, record)
}

// NewRecord returns the record of a scale set that has none yet.
func NewRecord(id fleet.ID) *Record { return &Record{header: header{key: TargetKey(id)}, Target: id} }

// TargetAt reads the record under a key that TargetKeys gave.
func (r *Records) TargetAt(ctx context.Context, key string) (*Record, error) {
	record := &Record{}
	return record, r.load(ctx, key, record)
}

// TargetsAt reads the records under many keys, a few at a time.
func (r *Records) TargetsAt(ctx context.Context, keys []string) ([]*Record, error) {
	const atOnce = 16
	records := make([]*Record, len(keys))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, key := range keys {
		group.Go(func() (err error) {
			records[i], err = r.TargetAt(ctx, key)
			return err
		})
	}
	return records, group.Wait()
}

// TargetKeys lists the keys of the records in one subscription, or in all if it is empty.
func (r *Records) TargetKeys(ctx context.Context, subscription string) ([]string, error) {
	return r.store.List(ctx, strings.TrimSuffix("targets/"+subscription, "/")+"/")
}

// Fleet reads the record about all targets.
func (r *Records) Fleet(ctx context.Context) (*Fleet, error) {
	record := &Fleet{}
	return record, r.load(ctx, "fleet.json", record)
}

// Save writes a record if nobody has since it was read, and returns
// store.ErrConflict otherwise.
func (r *Records) Save(ctx context.Context, document Document) error {
	if record, isTarget := document.(*Record); isTarget {
		if err := r.archive(ctx, record); err != nil {
			return err
		}
	}
	h := document.head()
	h.Format = formatOf(document)
	h.Serial++
	data := encode(document)
	version, err := r.store.Put(ctx, h.key, data, h.version)
	if err != nil {
		return fmt.Errorf("saving %s: %w", h.key, err)
	}
	h.version = version
	h.sum = sha256.Sum256(data)
	return nil
}

func encode(document Document) []byte { return append(jsonvalue.Encode(document), '\n') }

// updateTries is how many rounds of contention Update sits through. Each lost
// round is somebody else's progress.
const updateTries = 50

// Update reads a record, has change alter it, and saves it if change says so,
// starting again whenever somebody else was quicker.
func Update[D Document](
	ctx context.Context,
	r *Records,
	read func(context.Context) (D, error),
	change func(D) bool,
) (document D, err error) {
	for range updateTries {
		if document, err = read(ctx); err != nil || !change(document) {
			return document, err
		}
		if err = r.Save(ctx, document); !errors.Is(err, store.ErrConflict) {
			break
		}
	}
	return document, err
}

func (r *Records) load(ctx context.Context, key string, document Document) error {
	h := document.head()
	h.key = key
	data, version, err := r.store.Get(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return fmt.Errorf("reading %s: %w", key, err)
	}
	record, isTarget := document.(*Record)
	if isTarget {
		record.Target = fleet.ID{}
	}
	err = jsonvalue.Unmarshal(data, document)
	switch {
	case h.Format > Format:
		return fmt.Errorf("%w: %s has format %d, and this release knows up to %d; upgrade Holdfast",
			ErrUnreadable, key, h.Format, Format)
	case err != nil || h.Format < 1 || isTarget && TargetKey(record.Target) != key:
		return fmt.Errorf("%w: %s is corrupt; restore it, or delete it to start afresh", ErrUnreadable, key)
	}
	if isTarget {
		record.dropNulls()
	}
	h.version = version
	h.sum = sha256.Sum256(data)
	return nil
}

func (r *Record) dropNulls() {
	for key, extension := range r.Items {
		if extension == nil {
			delete(r.Items, key)
		}
	}
	r.Differences = slices.DeleteFunc(r.Differences, func(d *Difference) bool { return d == nil })
}

// Become takes on another record's content, and stays at its own version.
func (r *Record) Become(other *Record) {
	content := *other
	content.header = r.header
	*r = content
}

// Differs reports whether two records would be stored differently, their versions aside.
func (r *Record) Differs(other *Record) bool { return !bytes.Equal(r.Content(), other.Content()) }

// IsAsStored reports whether the record is, byte for byte, what was last read or saved. It costs half of Differs,
// and is false too for an unchanged record that another release has spelled differently.
func (r *Record) IsAsStored() bool { return sha256.Sum256(encode(r)) == r.sum }

// Content returns the record as JSON, without its version.
func (r *Record) Content() []byte {
	content := *r
	content.header = header{}
	return jsonvalue.Encode(&content)
}

// Declared stands in place of a subscription for the records of declarations.
const Declared = "declared"

// TargetKey is where a target's record is stored.
func TargetKey(id fleet.ID) string {
	return "targets/" + cmp.Or(strings.ToLower(id.Subscription), Declared) + "/" + readable(id.Name) + "-" +
		hash(id.Key()) + ".json"
}

var unsafeInKey = regexp.MustCompile(`[^a-z0-9_-]+`)

// readable is for people who browse the store; a hash beside it tells records apart.
func readable(name string) string {
	name = unsafeInKey.ReplaceAllString(strings.ToLower(name), "_")
	return name[:min(len(name), 64)]
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}
