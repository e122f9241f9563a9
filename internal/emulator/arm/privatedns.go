package arm

import (
	"net/http"
	"net/netip"
	"path"
	"slices"
	"strings"
)

const (
	zoneType           = "Microsoft.Network/privateDnsZones"
	zoneLinkType       = zoneType + "/virtualNetworkLinks"
	virtualNetworkType = "Microsoft.Network/virtualNetworks"
)

func init() {
	defineType(resourceType{
		name:     zoneType,
		validate: func(_ *Cloud, _ *request, _ *resource, doc object) *Error { return needGlobal(doc) },
	})
	defineType(resourceType{
		name: zoneLinkType,
		validate: func(c *Cloud, r *request, _ *resource, doc object) *Error {
			network := linkedNetwork(doc)
			if !c.exists(network) {
				return badRequest("The virtual network '%s' was not found.", network)
			}
			if other := c.linkBetween(r.at.parent, network); other != nil && !strings.EqualFold(other.id, r.at.id) {
				return refusal(http.StatusConflict, "Conflict",
					"Private zone '%s' is already linked to the virtual network '%s'.",
					path.Base(r.at.parent), network)
			}
			if err := c.checkOneZone(r.at.parent, network); err != nil {
				return err
			}
			return needGlobal(doc)
		},
		render: func(_ *Cloud, _ *request, res *resource, body object) {
			state := "Completed"
			if res.op != nil {
				state = "InProgress"
			}
			dig(body, "properties")["virtualNetworkLinkState"] = state
		},
	})
}

func needGlobal(doc object) *Error {
	if !strings.EqualFold(text(doc, "location"), "global") {
		return invalid("location")
	}
	return nil
}

func linkedNetwork(link object) string { return text(link, "properties", "virtualNetwork", "id") }

func (c *Cloud) linkBetween(zone, network string) *resource {
	for _, link := range c.childrenOf(zone, zoneLinkType) {
		if strings.EqualFold(linkedNetwork(link.doc), network) {
			return link
		}
	}
	return nil
}

// checkOneZone refuses a network a second zone of one name.
func (c *Cloud) checkOneZone(zone, network string) *Error {
	for _, other := range c.resourcesOf(zoneType) {
		if strings.EqualFold(other.name, path.Base(zone)) && !strings.EqualFold(other.id, zone) &&
			c.linkBetween(other.id, network) != nil {
			return badRequest(
				"A virtual network cannot be linked to multiple zones with overlapping namespaces. It is linked to '%s'.",
				other.name)
		}
	}
	return nil
}

// resolves reports whether a machine in a network gets answers from a zone.
// Each of its DNS servers must be in that network or a connected peer, and
// forwards to Azure's resolver, which knows the zones linked to the server's network.
func (c *Cloud) resolves(network, zone string) bool {
	home := c.resource(network)
	if home == nil {
		return false
	}
	reachable := []*resource{home}
	for _, peering := range objects(dig(home.doc, "properties")["virtualNetworkPeerings"]) {
		peer := c.resource(text(peering, "properties", "remoteVirtualNetwork", "id"))
		if peer != nil && text(peering, "properties", "peeringState") == "Connected" {
			reachable = append(reachable, peer)
		}
	}
	linked := func(n *resource) bool {
		link := c.linkBetween(zone, n.id)
		return link != nil && link.state == Succeeded
	}
	servers := texts(dig(home.doc, "properties", "dhcpOptions")["dnsServers"])
	for _, server := range servers {
		address, _ := netip.ParseAddr(server)
		answers := func(n *resource) bool {
			return linked(n) &&
				slices.ContainsFunc(texts(dig(n.doc, "properties", "addressSpace")["addressPrefixes"]),
					func(text string) bool {
						prefix, _ := netip.ParsePrefix(text)
						return prefix.Contains(address) || n == home && server == "168.63.129.16"
					})
		}
		if !slices.ContainsFunc(reachable, answers) {
			return false
		}
	}
	return len(servers) > 0 || linked(home)
}

// Network is a virtual network to add.
type Network struct {
	ID, Location string
	// Space is its range, and Subnets gives each subnet's by name.
	Space      string
	Subnets    map[string]string
	DNSServers []string
}

// AddNetwork adds or replaces a virtual network, without peerings or an event.
func (c *Cloud) AddNetwork(n Network) {
	subnets := []object{}
	for name, prefix := range n.Subnets {
		subnets = append(subnets, object{
			"id":         n.ID + "/subnets/" + name,
			"name":       name,
			"properties": object{"addressPrefix": prefix},
		})
	}
	slices.SortFunc(subnets, func(a, b object) int { return strings.Compare(text(a, "name"), text(b, "name")) })
	c.locked(func() {
		c.seed(n.ID, clone(object{"location": n.Location, "properties": object{
			"addressSpace": object{"addressPrefixes": []string{n.Space}},
			"subnets":      subnets,
			"dhcpOptions":  object{"dnsServers": n.DNSServers},
		}}))
	})
}

// Peer gives each of two added networks a peering with the other, in a state such as Connected.
func (c *Cloud) Peer(a, b, state string) {
	c.locked(func() {
		for _, pair := range [][2]*resource{{c.resource(a), c.resource(b)}, {c.resource(b), c.resource(a)}} {
			properties := dig(pair[0].doc, "properties")
			remote := pair[1]
			peerings, _ := properties["virtualNetworkPeerings"].([]any)
			properties["virtualNetworkPeerings"] = append(peerings, object{"name": remote.name, "properties": object{
				"peeringState":         state,
				"remoteVirtualNetwork": object{"id": remote.id},
				"remoteAddressSpace":   dig(remote.doc, "properties", "addressSpace"),
			}})
		}
	})
}
