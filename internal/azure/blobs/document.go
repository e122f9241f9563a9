package blobs

import (
	"context"
	"errors"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
)

// Document is one blob that is read often and changes seldom.
type Document struct {
	client *blob.Client
	url    string
}

// NewDocument returns the document at blobURL, without calling it. The retry
// settings in opts are replaced by short ones.
func NewDocument(blobURL string, cred azcore.TokenCredential, opts azcore.ClientOptions) (*Document, error) {
	at, err := parseLocation(blobURL)
	if err != nil {
		return nil, err
	}
	if at.path == "" {
		return nil, errors.New("the Blob URL names a container, but no blob in it")
	}
	client, err := newClient(at, cred, opts)
	if err != nil {
		return nil, err
	}
	return &Document{client: client.NewBlobClient(at.path), url: at.container + "/" + at.path}, nil
}

// Read returns the blob and its ETag. If the ETag is still known, nothing is
// transferred: data is nil and changed is false. A missing blob is an error,
// and one of more than limit bytes is store.ErrTooLarge.
func (d *Document) Read(
	ctx context.Context,
	known string,
	limit int64,
) (data []byte, etag string, changed bool, err error) {
	got, err := download(ctx, d.client, known, limit)
	if err != nil {
		return nil, "", false, explain("read "+d.url, reader, err)
	}
	return got.data, got.etag, got.changed, nil
}
