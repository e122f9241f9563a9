package declaration

import (
	"net/netip"
	"slices"
	"strings"

	"holdfast/internal/document"
	"holdfast/internal/spec"
)

func readZone(r *document.Reader, v document.Value) string {
	s, ok := r.Text(v)
	s = document.Fold(s)
	if !ok || s == SystemZone || s == NoZone {
		return s
	}
	return string(spec.ReadResourceID(r, v, "Microsoft.Network/privateDnsZones", "give system, none, or "))
}

var hubsType = document.Limited(
	document.Convert(document.List(spec.ResourceIDType("Microsoft.Network/virtualNetworks")), uniqueIDs),
	20,
	"hubNetworks lists more than the limit of 20 networks",
	"list only those that hold DNS servers or clients of the API",
)

func uniqueIDs(ids []spec.ResourceID) (unique []spec.ResourceID) {
	for _, id := range ids {
		if !slices.ContainsFunc(unique, id.Is) {
			unique = append(unique, id)
		}
	}
	return unique
}

var authorizedRangesType = document.Checked(spec.AddressRangesType, limitAuthorizedRanges)

func limitAuthorizedRanges(r *document.Reader, v document.Value, _ []netip.Prefix) {
	if len(v.Entries()) > 200 {
		r.Fail(v.Line, "there are more authorizedIpRanges than AKS's limit of 200", "merge some")
	}
}

// ZoneName is the name of a custom zone for a location, which also tells the cloud.
func ZoneName(location string) string {
	suffix := "azmk8s.io"
	switch {
	case strings.HasPrefix(location, "usgov"), strings.HasPrefix(location, "usdod"):
		suffix = "cx.aks.containerservice.azure.us"
	case strings.HasPrefix(location, "china"):
		suffix = "cx.prod.service.azk8s.cn"
	}
	return "privatelink." + location + "." + suffix
}

var subzoneForm = document.NewForm(`^([a-z0-9-]{1,32}\.)?$`)

// checkAccess checks that the fields which say how the API is reached fit together.
func (c *Cluster) checkAccess(o document.Object) {
	if c.CustomZone() == "" {
		o.Refuse("is only for a private cluster in a zone of yours",
			"give privateDnsZone a zone's id, or use dnsPrefix", "fqdnSubdomain")
	} else if c.DNSPrefix != "" {
		o.Refuse("takes the place of dnsPrefix", "remove one of them", "fqdnSubdomain")
	}
	if !c.PrivateCluster {
		for _, name := range []string{"privateDnsZone", "hubNetworks", "publicFqdn"} {
			if given := o.Get(name); len(given.Entries()) > 0 {
				o.Fail(given.Line, name+" is only for a private cluster", "add privateCluster: true, or remove it")
			}
		}
		return
	}
	if len(c.AuthorizedIPRanges) > 0 {
		o.Fail(
			o.LineOf("authorizedIpRanges"),
			"authorizedIpRanges do not apply to a private cluster",
			"remove them, and limit access in the network",
		)
	}
	zone := o.Get("privateDnsZone")
	if c.PrivateDNSZone == NoZone {
		if c.PublicFQDN == nil || !*c.PublicFQDN {
			o.Fail(
				zone.Line,
				"privateDnsZone: none needs the public FQDN, or nothing resolves the API",
				"add publicFqdn: true, or use a zone",
			)
		}
		if len(c.HubNetworks) > 0 {
			o.Fail(
				o.LineOf("hubNetworks"),
				"with privateDnsZone: none there is no zone to link hubNetworks to",
				"remove them, or use a zone",
			)
		}
	}
	if slices.ContainsFunc(c.HubNetworks, c.Spoke().Is) {
		o.Fail(
			o.LineOf("hubNetworks"),
			"hubNetworks lists "+document.Quote(c.Spoke().Name())+", the cluster's own network",
			"remove it: AKS links that one itself",
		)
	}
	if c.CustomZone() == "" {
		return
	}
	name := c.CustomZone().Name()
	want := ZoneName(c.Location)
	subzone, fits := strings.CutSuffix(document.Fold(name), want)
	if !fits || !subzoneForm.MatchString(subzone) {
		o.Fail(
			zone.Line,
			"AKS refuses the zone "+document.Quote(name)+" for a cluster in "+c.Location,
			"use "+want+", or SUBZONE."+want+" with a subzone of up to 32 letters, digits and '-'",
		)
	}
	if c.Identity == "" {
		o.Fail(
			zone.Line,
			"a custom privateDnsZone needs a user-assigned identity, "+
				"which must have its roles before the cluster exists",
			"give identity a name or an id; Holdfast creates it if it is missing",
		)
	}
}
