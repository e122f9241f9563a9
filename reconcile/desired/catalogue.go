package desired

import (
	"context"
	"fmt"
	"strings"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/lazy"
)

// catalogueKey is one extension type in one region, in lower case. A private offer is for some subscriptions only.
type catalogueKey struct{ subscription, region, extensionType string }

// CheckOffer returns a notice if the region's catalogue lacks an extension that is to be installed, or else "".
// It is only a notice, and there is none if the catalogue cannot be read: Azure may install what it does not list.
func (r *Resolver) CheckOffer(reads *lazy.Reads, set *fleet.Resource, extension *drift.DesiredExtension) string {
	if extension.Absent || extension.Audit {
		return ""
	}
	region := strings.ToLower(set.Location)
	extensionType := extension.ExtensionType()
	key := catalogueKey{set.ID.Subscription, region, strings.ToLower(extensionType.String())}
	versions, err := r.catalogue.At(key).Get(reads, func(ctx context.Context) ([]string, error) {
		return r.Compute.ExtensionVersions(ctx, key.subscription, region, extensionType)
	})
	switch {
	case err != nil:
		return ""
	case len(versions) == 0:
		return fmt.Sprintf("the catalogue of %s has no extension %s; check the publisher and type of %s",
			region, extensionType, extension.Name)
	case !extensions.Offered(extension, versions):
		return fmt.Sprintf("the catalogue of %s has no version %s of %s; its newest is %s",
			region, extension.Version, extensionType, extensions.Newest(versions))
	}
	return ""
}
