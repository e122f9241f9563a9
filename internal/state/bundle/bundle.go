// Package bundle reads many documents of a store in few calls.
//
// A listing gives the version of each document, and a bundle holds copies of some
// hundreds of them. A copy is used only at the listed version, so a bundle can be
// old, lost or damaged without harm, and no writer needs to know of it.
package bundle

import (
	"context"
	"errors"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"sync"

	"holdfast/internal/state/store"
)

const (
	// Fewest is the number of documents from which bundles are used.
	Fewest = 16
	// perBundle is the most documents that a bundle is for, on average.
	perBundle = 400
)

// Folder is a store in which the documents under one prefix are read as they were
// listed, or later. It is for one sweep, and is safe for concurrent use.
type Folder struct {
	store.Store
	prefix  string
	listed  []store.Entry
	bundles []*bundle
}

// bundle is the copies of one share of the documents.
type bundle struct {
	key    string
	listed []store.Entry

	once    sync.Once
	content content
	// failure is why it could not be read, or brought up to date.
	failure error
}

// Open lists the documents under a prefix. Each bundle is read when it is first needed.
func Open(ctx context.Context, documents store.Store, prefix string) (*Folder, error) {
	listed, err := documents.Versions(ctx, prefix)
	if err != nil {
		return nil, err
	}
	f := &Folder{Store: documents, prefix: prefix, listed: listed}
	if len(listed) < Fewest {
		return f, nil
	}
	count := 1
	for count*perBundle < len(listed) {
		count *= 2
	}
	for i := range count {
		f.bundles = append(f.bundles, &bundle{key: "bundles/" + prefix + strconv.Itoa(i) + ".json"})
	}
	for _, entry := range listed {
		b := f.bundleOf(entry.Key)
		b.listed = append(b.listed, entry)
	}
	return f, nil
}

func (f *Folder) bundleOf(key string) *bundle {
	return f.bundles[int(crc32.ChecksumIEEE([]byte(key))%uint32(len(f.bundles)))]
}

// Keys returns the sorted keys that were listed.
func (f *Folder) Keys() []string {
	keys := make([]string, len(f.listed))
	for i, entry := range f.listed {
		keys[i] = entry.Key
	}
	return keys
}

// UsesCopies reports whether a read may give a document as it was listed, though it has been written since.
func (f *Folder) UsesCopies() bool { return len(f.bundles) > 0 }

// Get implements store.Store.
func (f *Folder) Get(ctx context.Context, key string) ([]byte, store.Version, error) {
	if !strings.HasPrefix(key, f.prefix) {
		return f.Store.Get(ctx, key)
	}
	i, isListed := slices.BinarySearchFunc(f.listed, key, func(e store.Entry, key string) int {
		return strings.Compare(e.Key, key)
	})
	if !isListed {
		return nil, "", store.ErrNotFound
	}
	if f.UsesCopies() {
		b := f.bundleOf(key)
		b.once.Do(func() { b.failure = b.load(ctx, f.Store) })
		if data, held := b.content.open(f.listed[i]); held {
			return data, f.listed[i].Version, nil
		}
	}
	return f.Store.Get(ctx, key)
}

// Err says why some documents had to be read one by one. Call it once all reads have ended.
func (f *Folder) Err() error {
	for _, b := range f.bundles {
		if b.failure != nil {
			return b.failure
		}
	}
	return nil
}

// load reads the bundle, and writes it anew if that saves enough reads.
func (b *bundle) load(ctx context.Context, documents store.Store) error {
	data, version, err := documents.Get(ctx, b.key)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	var isNewer bool
	b.content, isNewer = decode(data)
	stale := slices.DeleteFunc(slices.Clone(b.listed), b.content.isCurrent)
	// A write costs about twelve reads, and each document changes about once in a hundred sweeps.
	// Together, writes and reads of stale documents then cost least at this number.
	if isNewer || 4*len(stale)*len(stale) < len(b.listed) {
		return nil
	}
	if 2*len(stale) > len(b.listed) {
		b.content, stale = content{}, b.listed // so that its dictionary is renewed too
	}
	b.content = b.content.with(readAll(ctx, documents, stale), b.listed)
	_, err = documents.Put(ctx, b.key, b.content.encode(), version)
	if errors.Is(err, store.ErrConflict) {
		return nil // another sweep has done the same
	}
	return err
}
