package blobs

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/google/uuid"

	"holdfast/internal/state/store"
)

// Every write is signed in the blob's metadata, so that a writer whose answer
// was lost can learn what became of it.
const (
	metaWrite    = "holdfastwrite"    // a random id
	metaReplaces = "holdfastreplaces" // the version that it replaced
)

// Store is a store.Store in one container. Versions are ETags.
type Store struct {
	client *container.Client
	prefix string
	// toRead is the role that a refused read calls for.
	toRead role
}

var _ store.Store = (*Store)(nil)

// NewStore returns the store in an existing container, without calling it. A
// path after the container's name is put before every key. The retry settings
// in opts are replaced by short ones.
func NewStore(containerURL string, cred azcore.TokenCredential, opts azcore.ClientOptions) (*Store, error) {
	at, err := parseLocation(containerURL)
	if err != nil {
		return nil, err
	}
	client, err := newClient(at, cred, opts)
	if err != nil {
		return nil, err
	}
	s := &Store{client: client, toRead: contributor}
	if at.path != "" {
		s.prefix = at.path + "/"
	}
	return s, nil
}

// ReadMostly returns the store for those who may have no need to write, so
// that a refused read asks for no more than the right to read.
func (s *Store) ReadMostly() *Store {
	return &Store{client: s.client, prefix: s.prefix, toRead: reader}
}

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, key string) ([]byte, store.Version, error) {
	if err := store.CheckKey(key); err != nil {
		return nil, "", err
	}
	got, err := download(ctx, s.client.NewBlobClient(s.prefix+key), "", store.MaxDocument)
	if bloberror.HasCode(err, bloberror.BlobNotFound) {
		err = store.ErrNotFound
	}
	if err != nil {
		return nil, "", s.explain("read", key, err)
	}
	return got.data, store.Version(got.etag), nil
}

// Put implements store.Store.
func (s *Store) Put(ctx context.Context, key string, data []byte, expect store.Version) (store.Version, error) {
	if err := store.CheckPut(key, data); err != nil {
		return "", err
	}
	w := write{blob: s.client.NewBlockBlobClient(s.prefix + key), id: uuid.NewString(), expect: expect}
	etag, err := w.send(ctx, data)
	if err == nil && etag == nil {
		err = errNoETag
	}
	if err != nil {
		return "", s.explain("write", key, err)
	}
	return store.Version(*etag), nil
}

// List implements store.Store.
func (s *Store) List(ctx context.Context, prefix string) ([]string, error) {
	entries, err := s.Versions(ctx, prefix)
	var keys []string
	for _, entry := range entries {
		keys = append(keys, entry.Key)
	}
	return keys, err
}

// Versions implements store.Store. Blobs whose names are not keys are left out.
func (s *Store) Versions(ctx context.Context, prefix string) ([]store.Entry, error) {
	if err := store.CheckPrefix(prefix); err != nil {
		return nil, err
	}
	var entries []store.Entry
	pager := s.client.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: new(s.prefix + prefix)})
	for pager.More() {
		page, err := pager.NextPage(ctx)
		if err == nil && page.Segment == nil {
			err = errNoListing
		}
		if err != nil {
			return nil, s.explain("list", prefix, err)
		}
		for _, item := range page.Segment.BlobItems {
			if key := strings.TrimPrefix(text(item.Name), s.prefix); store.CheckKey(key) == nil {
				entries = append(entries, store.Entry{Key: key, Version: listedVersion(item)})
			}
		}
	}
	slices.SortFunc(entries, func(a, b store.Entry) int { return strings.Compare(a.Key, b.Key) })
	return entries, nil
}

// listedVersion adds the quotes that an ETag has in a header, and may lack in a listing.
func listedVersion(item *container.BlobItem) store.Version {
	if item.Properties == nil || item.Properties.ETag == nil {
		return ""
	}
	return store.Version(`"` + strings.Trim(string(*item.Properties.ETag), `"`) + `"`)
}

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, key string) error {
	if err := store.CheckKey(key); err != nil {
		return err
	}
	_, err := s.client.NewBlobClient(s.prefix+key).Delete(ctx,
		&blob.DeleteOptions{DeleteSnapshots: new(blob.DeleteSnapshotsOptionTypeInclude)})
	if err != nil && !bloberror.HasCode(err, bloberror.BlobNotFound) {
		return s.explain("delete", key, err)
	}
	return nil
}

func (s *Store) explain(verb, key string, err error) error {
	needs := s.toRead
	if verb == "write" || verb == "delete" {
		needs = contributor
	}
	return explain(fmt.Sprintf("%s %s/%s%s", verb, s.client.URL(), s.prefix, key), needs, err)
}

// write is one conditional upload.
type write struct {
	blob   *blockblob.Client
	id     string
	expect store.Version
}

func (w write) send(ctx context.Context, data []byte) (*azcore.ETag, error) {
	conditions := blob.ModifiedAccessConditions{IfMatch: new(azcore.ETag(w.expect))}
	switch w.expect {
	case "":
		conditions = blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}
	case store.Version(azcore.ETagAny):
		return nil, store.ErrConflict // No document has this version, yet it would match all.
	}
	tries := 0
	resp, err := w.blob.Upload(countTries(ctx, &tries), streaming.NopCloser(bytes.NewReader(data)),
		&blockblob.UploadOptions{
			Metadata:         map[string]*string{metaWrite: &w.id, metaReplaces: new(w.replaces())},
			AccessConditions: &blob.AccessConditions{ModifiedAccessConditions: &conditions},
		})
	switch {
	case !bloberror.HasCode(err, bloberror.ConditionNotMet, bloberror.BlobAlreadyExists, bloberror.BlobNotFound):
		return resp.ETag, err
	case tries > 1:
		return w.resolveConflict(ctx)
	}
	return nil, store.ErrConflict
}

// resolveConflict decides a conflict met by a retry, which our own earlier try may have
// caused. Only one write can replace a version, so finding another that did
// proves that ours did not.
func (w write) resolveConflict(ctx context.Context) (*azcore.ETag, error) {
	current, err := w.blob.GetProperties(ctx, nil)
	switch {
	case err != nil:
		return nil, err
	case metadata(current.Metadata, metaWrite) == w.id:
		return current.ETag, nil
	case metadata(current.Metadata, metaReplaces) == w.replaces():
		return nil, store.ErrConflict
	}
	return nil, errUnknown
}

func (w write) replaces() string {
	if w.expect == "" {
		return "nothing"
	}
	return strings.Trim(string(w.expect), `"`)
}

// metadata ignores letter case, which HTTP headers do not keep.
func metadata(all map[string]*string, name string) string {
	for key, value := range all {
		if strings.EqualFold(key, name) {
			return text(value)
		}
	}
	return ""
}

func text(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}
