package bundle

import (
	"bytes"
	"compress/zlib"
	"context"
	"io"
	"path"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"holdfast/internal/jsonvalue"
	"holdfast/internal/state/store"
)

const (
	format = 1
	// largestCopy keeps a bundle within the store's limit.
	largestCopy       = 16 << 10
	largestDictionary = 8 << 10
	readsAtOnce       = 16
)

// content is a bundle as it is stored. Each copy is compressed by itself, against one of the documents,
// so that a sweep can hold those of a whole subscription and open them in any order.
type content struct {
	Format     int    `json:"format"`
	Dictionary []byte `json:"dictionary"`
	// Copies are by the last segment of the key.
	Copies map[string]copied `json:"copies"`
}

type copied struct {
	Version store.Version `json:"version"`
	// Data is in zlib's format, and is left out of a document that is too large.
	Data []byte `json:"data,omitempty"`
}

// decode takes what it cannot read for an empty bundle. One from a newer release must not be overwritten.
func decode(data []byte) (c content, isNewer bool) {
	if err := jsonvalue.Unmarshal(data, &c); err != nil || c.Format != format {
		return content{}, c.Format > format
	}
	return c, false
}

func (c content) encode() []byte { return append(jsonvalue.Encode(c), '\n') }

func (c content) isCurrent(listed store.Entry) bool {
	return listed.Version != "" && c.Copies[path.Base(listed.Key)].Version == listed.Version
}

// readers are kept, since each takes some 40 KiB.
var readers sync.Pool

// open returns the copy of a document, if there is one of the listed version, and its checksum holds.
func (c content) open(listed store.Entry) (data []byte, held bool) {
	if !c.isCurrent(listed) {
		return nil, false
	}
	packed := bytes.NewReader(c.Copies[path.Base(listed.Key)].Data)
	var err error
	reader, kept := readers.Get().(io.Reader)
	if kept {
		err = reader.(zlib.Resetter).Reset(packed, c.Dictionary)
	} else {
		reader, err = zlib.NewReaderDict(packed, c.Dictionary)
	}
	if err != nil {
		return nil, false
	}
	defer readers.Put(reader)
	data, err = store.ReadLimited(reader, int64(len(c.Dictionary)), store.MaxDocument)
	return data, err == nil
}

type document struct {
	store.Entry
	data []byte
}

// readAll leaves out what cannot be read, for its own reader to report.
func readAll(ctx context.Context, documents store.Store, entries []store.Entry) []document {
	all := make([]document, len(entries))
	var group errgroup.Group
	group.SetLimit(readsAtOnce)
	for i, entry := range entries {
		group.Go(func() error {
			if data, version, err := documents.Get(ctx, entry.Key); err == nil {
				all[i] = document{store.Entry{Key: entry.Key, Version: version}, data}
			}
			return nil
		})
	}
	_ = group.Wait() // no read returns an error
	return slices.DeleteFunc(all, func(d document) bool { return d.Key == "" })
}

// with returns the content with fresh copies, and without those of documents that are no longer listed.
func (c content) with(fresh []document, listed []store.Entry) content {
	next := content{Format: format, Dictionary: c.Dictionary, Copies: map[string]copied{}}
	for _, entry := range listed {
		if name := path.Base(entry.Key); c.isCurrent(entry) {
			next.Copies[name] = c.Copies[name]
		}
	}
	if len(next.Copies) == 0 && len(fresh) > 0 {
		first := fresh[0].data
		next.Dictionary = slices.Clone(first[:min(len(first), largestDictionary)])
	}
	// The level is valid, and a buffer takes every write.
	var packed bytes.Buffer
	writer, _ := zlib.NewWriterLevelDict(&packed, zlib.DefaultCompression, next.Dictionary)
	for _, d := range fresh {
		packed.Reset()
		writer.Reset(&packed)
		_, _ = writer.Write(d.data)
		_ = writer.Close()
		entry := copied{Version: d.Version}
		if packed.Len() <= largestCopy {
			entry.Data = slices.Clone(packed.Bytes())
		}
		next.Copies[path.Base(d.Key)] = entry
	}
	return next
}
