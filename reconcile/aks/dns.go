package aks

import (
	"fmt"
	"net/netip"
	"slices"

	"holdfast/internal/drift"
	"holdfast/reconcile/aks/declaration"
)

// azureDNS answers from the zones that the asker's own network is linked to.
var azureDNS = netip.MustParseAddr("168.63.129.16")

// checkDNS follows a node's question to each of the spoke's DNS servers, whose network must see the zone.
func (p *planner) checkDNS(spoke *network) {
	c := p.want
	live := p.have.cluster
	if !c.PrivateCluster || c.PrivateDNSZone == declaration.NoZone || live != nil && p.have.basic(p.have.zone) == nil {
		return
	}
	servers := outsideServers(spoke)
	if len(servers) > 0 && p.have.zone == "" {
		p.blockUnlessAccepted("system zone", ZoneNotResolvable,
			"network "+c.Spoke().Name()+" uses DNS servers elsewhere, which cannot see a zone that AKS makes "+
				"only while it creates the cluster, so the nodes will not resolve the API",
			"set privateDnsZone to the id of a zone called "+declaration.ZoneName(c.Location)+
				", with an identity and hubNetworks")
		return
	}
	for _, server := range servers {
		p.checkServer(spoke, server)
	}
	if live == nil || !live.known.Properties.State.succeeded() || linkTo(p.have.links, c.Spoke()) != nil {
		return
	}
	if len(servers) > 0 {
		p.notice("AKS's own link from the zone to %s is missing; "+
			"if the zone has been created again it lacks the API's record too, which only AKS writes: %s",
			c.Spoke().Name(), p.azCluster("update"))
		return
	}
	p.conditions.Addf(drift.Held, AKSDependencyGone,
		"AKS's own link from the zone to %s is missing, so its nodes cannot resolve the API; "+
			"Holdfast leaves that link to AKS: %s", c.Spoke().Name(), p.azCluster("update"))
}

// outsideServers returns a network's DNS servers that are neither Azure's nor in the network itself.
func outsideServers(spoke *network) (servers []netip.Addr) {
	for _, text := range spoke.Properties.DHCPOptions.DNSServers {
		server, err := netip.ParseAddr(text)
		if err == nil && server != azureDNS && !spoke.Properties.AddressSpace.contains(server) {
			servers = append(servers, server)
		}
	}
	return servers
}

func (p *planner) checkServer(spoke *network, server netip.Addr) {
	c := p.want
	all := p.neighbours(spoke)
	i := slices.IndexFunc(all, func(n neighbour) bool { return n.space.contains(server) })
	if i < 0 {
		p.checkUnseenServer(server)
		return
	}
	home := all[i].id
	switch {
	case slices.ContainsFunc(c.HubNetworks, home.Is):
	case linkTo(p.have.links, home) == nil:
		p.blockUnlessAccepted("dns "+string(home), ZoneNotResolvable,
			fmt.Sprintf("the DNS servers of %s are in network %s, which cannot see the zone",
				c.Spoke().Name(), home.Name()),
			fmt.Sprintf("add %s to hubNetworks", home))
	default:
		p.checkPeering(spoke, home)
	}
}

// checkUnseenServer is for a server that is in none of the spoke's neighbours.
func (p *planner) checkUnseenServer(server netip.Addr) {
	spoke := p.want.Spoke()
	toAnother := func(l link) bool { return !l.Properties.Network.ID.Is(spoke) }
	if len(p.want.HubNetworks) > 0 || slices.ContainsFunc(p.have.links, toAnother) {
		p.notice("DNS server %s is in no network that Holdfast can see; "+
			"it must forward %s to a resolver in a linked network", server, p.have.zone.Name())
		return
	}
	p.blockUnlessAccepted("dns", ZoneNotResolvable,
		"network "+spoke.Name()+" uses DNS servers elsewhere, and no other network can see the zone",
		"add the network of the servers, or of the resolver that they forward to, to hubNetworks")
}
