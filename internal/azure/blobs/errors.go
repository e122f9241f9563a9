package blobs

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
)

// role is the built-in Azure role that a use of Blob storage needs.
type role string

const (
	contributor role = "Storage Blob Data Contributor"
	reader      role = "Storage Blob Data Reader"
)

var (
	errNoETag    = errors.New("the answer has no ETag")
	errNoListing = errors.New("the answer is not a list of blobs")
	errUnknown   = errors.New(
		"the answer was lost and others have written since, so the write may or may not have happened")
)

// failure says in one line what the SDK says in many, and keeps the cause for errors.Is and errors.As.
type failure struct {
	text  string
	cause error
}

func (f *failure) Error() string { return f.text }
func (f *failure) Unwrap() error { return f.cause }

// explain describes the failure of an action, such as "read URL".
func explain(action string, needs role, err error) error {
	text := err.Error()
	if refusal, ok := errors.AsType[*azcore.ResponseError](err); ok {
		text = strings.TrimSpace(fmt.Sprintf("HTTP %d %s", refusal.StatusCode, refusal.ErrorCode))
		if why := reason(refusal, needs); why != "" {
			text = why + " (" + text + ")"
		}
	}
	return &failure{text: strings.Join(strings.Fields(action+": "+text), " "), cause: err}
}

func reason(refusal *azcore.ResponseError, needs role) string {
	switch {
	case bloberror.HasCode(refusal, bloberror.ContainerNotFound):
		return "the container does not exist; create it, or correct the URL"
	case bloberror.HasCode(refusal, bloberror.BlobNotFound):
		return "the blob does not exist"
	case bloberror.HasCode(refusal, bloberror.AuthorizationPermissionMismatch):
		return fmt.Sprintf("access denied: the identity needs the role %q on the container", needs)
	case refusal.StatusCode == http.StatusForbidden:
		return fmt.Sprintf("access denied: check that the identity has the role %q on the container, "+
			"and that the account's network rules let it in", needs)
	case refusal.StatusCode == http.StatusUnauthorized:
		return "the token was refused; check that the identity is in the account's tenant"
	}
	return ""
}
