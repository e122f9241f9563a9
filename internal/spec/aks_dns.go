package spec

import (
	"slices"
	"strings"
)

const aksMaxHubs = 20

func (p *parser) aksZone(f field) string {
	s, ok := p.text(f)
	if s = fold(s); !ok || s == AKSSystemZone || s == AKSNoZone {
		return s
	}
	return string(p.resourceID(f, "Microsoft.Network/privateDnsZones", "give system, none, or "))
}

func (p *parser) aksHubs(f field) (hubs []ResourceID) {
	items := f.entries()
	if len(items) > aksMaxHubs {
		p.fail(f.line, "hubNetworks lists more than the limit of 20 networks", "list only those that hold DNS servers or clients of the API")
		return nil
	}
	for _, item := range items {
		if hub := p.resourceID(item, "Microsoft.Network/virtualNetworks", ""); hub != "" && !slices.ContainsFunc(hubs, hub.Is) {
			hubs = append(hubs, hub)
		}
	}
	return hubs
}

// AKSZoneName is the name of a custom zone for a location, which also tells the cloud.
func AKSZoneName(location string) string {
	suffix := "azmk8s.io"
	switch {
	case strings.HasPrefix(location, "usgov"), strings.HasPrefix(location, "usdod"):
		suffix = "cx.aks.containerservice.azure.us"
	case strings.HasPrefix(location, "china"):
		suffix = "cx.prod.service.azk8s.cn"
	}
	return "privatelink." + location + "." + suffix
}

var aksSubzoneForm = lazyForm(`^([a-z0-9-]{1,32}\.)?$`)

// aksCheckAccess checks that the fields which say how the API is reached fit together.
func (p *parser) aksCheckAccess(c *AKSCluster, f fields) {
	if !c.PrivateCluster {
		for _, name := range []string{"privateDnsZone", "hubNetworks", "publicFqdn"} {
			if given := f.get(name); len(given.entries()) > 0 {
				p.fail(given.line, name+" is only for a private cluster", "add privateCluster: true, or remove it")
			}
		}
		return
	}
	if len(c.AuthorizedIPRanges) > 0 {
		p.fail(f.get("authorizedIpRanges").line, "authorizedIpRanges do not apply to a private cluster", "remove them, and limit access in the network")
	}
	zone := f.get("privateDnsZone")
	if c.PrivateDNSZone == AKSNoZone {
		if !isTrue(c.PublicFQDN) {
			p.fail(zone.line, "privateDnsZone: none needs the public FQDN, or nothing resolves the API", "add publicFqdn: true, or use a zone")
		}
		if len(c.HubNetworks) > 0 {
			p.fail(f.get("hubNetworks").line, "with privateDnsZone: none there is no zone to link hubNetworks to", "remove them, or use a zone")
		}
	}
	if slices.ContainsFunc(c.HubNetworks, c.Spoke().Is) {
		p.fail(f.get("hubNetworks").line, "hubNetworks lists "+quote(c.Spoke().Name())+", the cluster's own network", "remove it: AKS links that one itself")
	}
	if c.CustomZone() == "" {
		return
	}
	name, want := c.CustomZone().Name(), AKSZoneName(c.Location)
	if subzone, fits := strings.CutSuffix(fold(name), want); !fits || !aksSubzoneForm().MatchString(subzone) {
		p.fail(zone.line, "AKS refuses the zone "+quote(name)+" for a cluster in "+c.Location,
			"use "+want+", or SUBZONE."+want+" with a subzone of up to 32 letters, digits and '-'")
	}
	if c.Identity == "" {
		p.fail(zone.line, "a custom privateDnsZone needs a user-assigned identity, which must have its roles before the cluster exists",
			"give identity a name or an id; Holdfast creates it if it is missing")
	}
}
