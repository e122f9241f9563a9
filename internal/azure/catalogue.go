package azure

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"holdfast/internal/fleet"
)

const (
	catalogueAction = "Microsoft.Compute/locations/publishers/artifacttypes/types/versions/read"
	// catalogueTimeout is short, since nothing depends on the catalogue.
	catalogueTimeout = 10 * time.Second
)

// ExtensionVersions reads the full versions of an extension type that a region offers, in no useful order.
// There are none if Azure says that it has no such publisher or type. It asks once, even in a Patient context.
func (c *Compute) ExtensionVersions(
	ctx context.Context,
	subscription, region string,
	handler fleet.ExtensionType,
) (versions []string, err error) {
	region = strings.ToLower(strings.ReplaceAll(region, " ", ""))
	if slices.ContainsFunc([]string{subscription, region, handler.Publisher, handler.Type}, notASegment) {
		return nil, &Error{
			Kind:    Invalid,
			Message: OneLine(fmt.Sprintf("the catalogue of %q cannot be asked for %q", region, handler)),
		}
	}
	ctx, cancel := context.WithTimeout(policy.WithRetryOptions(ctx, policy.RetryOptions{MaxRetries: -1}),
		catalogueTimeout)
	defer cancel()
	path := fmt.Sprintf(
		"/subscriptions/%s/providers/Microsoft.Compute/locations/%s/publishers/%s/artifacttypes/vmextension/types/%s/versions",
		subscription, region, handler.Publisher, handler.Type)
	var entries []struct{ Name string }
	if err := c.get(ctx, c.url(path, nil), catalogueAction, &entries); err != nil {
		if notInCatalogue(AsError(err)) {
			return nil, nil
		}
		return nil, err
	}
	for _, entry := range entries {
		versions = append(versions, entry.Name)
	}
	if entries == nil || slices.Contains(versions, "") {
		return nil, notAsAsked("a list of versions")
	}
	return versions, nil
}

func notASegment(text string) bool {
	return strings.Trim(text, ".") == "" || strings.Contains(text, "/")
}

// notInCatalogue tells Compute's own 404 from one about the subscription or the route.
func notInCatalogue(e *Error) bool {
	return e.Status == http.StatusNotFound &&
		(e.Code == "NotFound" || e.Code == "ResourceNotFound" || strings.HasPrefix(e.Code, "Artifact"))
}
