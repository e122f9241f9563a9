// Package blobs keeps documents in Azure Blob storage.
package blobs

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"holdfast/internal/state/store"
)

// retries ride out a dropped connection and no more, because a handler must
// not sleep. The SDK gives up at once on a Retry-After past MaxRetryDelay.
var retries = policy.RetryOptions{
	MaxRetries:    2,
	RetryDelay:    50 * time.Millisecond,
	MaxRetryDelay: 500 * time.Millisecond,
	TryTimeout:    15 * time.Second,
}

// location is a URL split into a container's URL and the path inside it.
type location struct {
	container string
	path      string
}

// parseLocation never quotes raw: a refused URL may carry a signature or a key.
func parseLocation(raw string) (location, error) {
	u, err := url.Parse(raw)
	switch {
	case strings.Contains(raw, "?"):
		return location{}, errors.New(
			"the Blob URL must not have a query, such as a SAS token: Holdfast signs in with its own identity")
	case err != nil || u.Scheme != "https" || u.Hostname() == "":
		return location{}, errors.New("the Blob URL must have the form https://ACCOUNT.blob.core.windows.net/CONTAINER")
	case u.User != nil || u.Fragment != "":
		return location{}, errors.New("the Blob URL must not have a user name, a password or a fragment")
	}
	// A host that cannot carry the account's name has it first in the path.
	depth := 1
	if net.ParseIP(u.Hostname()) != nil || strings.EqualFold(u.Hostname(), "localhost") {
		depth = 2
	}
	segments := strings.Split(strings.TrimSuffix(u.Path, "/"), "/")[1:]
	if len(segments) < depth {
		return location{}, errors.New("the Blob URL names no container")
	}
	if slices.ContainsFunc(segments, func(s string) bool { return s == "" || s == "." || s == ".." }) {
		return location{}, errors.New(`the Blob URL must not have an empty, "." or ".." segment`)
	}
	base := url.URL{Scheme: u.Scheme, Host: u.Host, Path: "/" + strings.Join(segments[:depth], "/")}
	return location{container: base.String(), path: strings.Join(segments[depth:], "/")}, nil
}

func newClient(at location, cred azcore.TokenCredential, opts azcore.ClientOptions) (*container.Client, error) {
	opts.Retry = retries
	opts.PerRetryPolicies = append(slices.Clone(opts.PerRetryPolicies), tryCounter{})
	return container.NewClient(at.container, cred, &container.ClientOptions{ClientOptions: opts})
}

type triesKey struct{}

// countTries returns a context under which every try of a request adds one to n.
func countTries(ctx context.Context, n *int) context.Context {
	return context.WithValue(ctx, triesKey{}, n)
}

// tryCounter is the pipeline's half of countTries.
type tryCounter struct{}

func (tryCounter) Do(req *policy.Request) (*http.Response, error) {
	if n, ok := req.Raw().Context().Value(triesKey{}).(*int); ok {
		*n++
	}
	return req.Next()
}

// content is the answer to a download.
type content struct {
	data    []byte
	etag    string
	changed bool
}

// download reads a blob of up to limit bytes, unless its ETag is still known.
func download(ctx context.Context, client *blob.Client, known string, limit int64) (content, error) {
	var conditions blob.ModifiedAccessConditions
	if known != "" {
		conditions.IfNoneMatch = new(azcore.ETag(known))
	}
	// The SDK returns "304 Not Modified" as a success with an empty body.
	var raw *http.Response
	resp, err := client.DownloadStream(policy.WithCaptureResponse(ctx, &raw), &blob.DownloadStreamOptions{
		AccessConditions: &blob.AccessConditions{ModifiedAccessConditions: &conditions},
	})
	if err != nil {
		return content{}, err
	}
	defer func() { _ = raw.Body.Close() }()

	if raw.StatusCode == http.StatusNotModified && known != "" {
		return content{etag: known}, nil
	}
	if resp.ETag == nil {
		return content{}, errNoETag
	}
	data, err := store.ReadLimited(raw.Body, raw.ContentLength, limit)
	if err != nil {
		return content{}, err
	}
	return content{data: data, etag: string(*resp.ETag), changed: true}, nil
}
