package arm

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Offer is one extension type in the catalogue.
type Offer struct {
	Publisher, Type string
	// Versions are in full, such as 2.1.3.
	Versions []string
	// Region is the only one that has it; empty for all.
	Region string
}

// catalogue has every publisher and type until it is limited to its offers.
type catalogue struct {
	limited bool
	offers  []Offer
}

const (
	versionsPath   = "locations/*/publishers/*/artifacttypes/*/types/*/versions"
	versionsAction = "Microsoft.Compute/locations/publishers/artifacttypes/types/versions/read"

	// The highest version of each type in a catalogue that is not limited.
	highestMajor, highestMinor = 9, 99
)

// SetCatalogue has the catalogue list these extension types, and no others. Writes are not checked against it.
func (c *Cloud) SetCatalogue(offers ...Offer) {
	c.locked(func() { *stateOf[catalogue](c) = catalogue{limited: true, offers: slices.Clone(offers)} })
}

// AddToCatalogue adds to what the catalogue lists.
func (c *Cloud) AddToCatalogue(offers ...Offer) {
	c.locked(func() {
		l := stateOf[catalogue](c)
		l.offers = append(l.offers, offers...)
	})
}

func (l *catalogue) versions(region, publisher, extensionType string) (versions []string) {
	if !l.limited {
		versions = everyVersion()
	}
	for _, offer := range l.offers {
		inRegion := offer.Region == "" || strings.EqualFold(offer.Region, region)
		if inRegion && strings.EqualFold(offer.Publisher, publisher) && strings.EqualFold(offer.Type, extensionType) {
			versions = append(versions, offer.Versions...)
		}
	}
	return versions
}

func everyVersion() (versions []string) {
	for major := range highestMajor + 1 {
		for minor := range highestMinor + 1 {
			versions = append(versions, fmt.Sprintf("%d.%d.0", major, minor))
		}
	}
	return versions
}

func (c *Cloud) listVersions(r *request) (response, *Error) {
	region := r.parts[1]
	publisher := r.parts[3]
	extensionType := r.parts[7]
	versions := stateOf[catalogue](c).versions(region, publisher, extensionType)
	if len(versions) == 0 && !c.opts.Switches.CatalogueListsNothing {
		return response{}, refusal(http.StatusNotFound, "NotFound",
			"The extension type was not found in this location.")
	}
	slices.Sort(versions)
	parent := fmt.Sprintf(
		"/Subscriptions/%s/Providers/Microsoft.Compute/Locations/%s/Publishers/%s/ArtifactTypes/VMExtension/Types/%s",
		r.subscription, region, publisher, extensionType)
	list := []object{}
	for _, version := range slices.Compact(versions) {
		list = append(list, object{"location": region, "name": version, "id": parent + "/Versions/" + version})
	}
	return ok(list)
}
