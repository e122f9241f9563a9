package aks

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"holdfast/internal/phrase"
)

// checkNetwork checks what Holdfast relies on and never creates.
func (p *planner) checkNetwork() {
	c := p.want
	for _, r := range p.have.unregistered {
		p.block(ProviderNotRegistered, "%s is not registered in subscription %s; run: %s", r.namespace, r.subscription,
			phrase.Az("provider", "register", "--namespace", r.namespace, "--subscription", r.subscription, "--wait"))
	}
	if len(p.have.unsearched) > 0 {
		p.notice("the zones in subscription %s could not be read, "+
			"so a link to another zone of the same name there would go unseen", strings.Join(p.have.unsearched, ", "))
	}
	for _, hub := range c.HubNetworks {
		if p.have.network(hub) == nil {
			p.block(AKSDependencyMissing, "the hub network %s does not exist; create it, or correct hubNetworks", hub)
		}
	}
	spoke := p.have.network(c.Spoke())
	if spoke == nil {
		if c.Spoke() != "" {
			p.block(AKSDependencyMissing,
				"the cluster's network %s does not exist; create it, or correct the subnet's id", c.Spoke())
		}
		return
	}
	p.checkSubnets()
	p.checkPeerings(spoke)
	p.checkDNS(spoke)
	if other := linkTo(p.have.otherLinks, c.Spoke()); other != nil && p.creating() {
		p.blockOtherZone(c.Spoke(), other)
	}
	if p.have.cluster == nil {
		p.checkPlace(spoke)
	}
}

func sameLocation(live, declared string) bool {
	return strings.EqualFold(strings.ReplaceAll(live, " ", ""), declared)
}

func (p *planner) checkSubnets() {
	seen := map[string]bool{}
	for _, pool := range p.want.NodePools {
		if !seen[key(pool.Subnet)] {
			seen[key(pool.Subnet)] = true
			p.checkSubnet(pool.Subnet)
		}
	}
}

func (p *planner) checkSubnet(id resource) {
	outbound := p.want.Network.OutboundType
	live := p.have.subnet(id)
	switch {
	case live == nil:
		p.block(AKSDependencyMissing,
			"network %s has no subnet %s; create it, or correct the id", id.Parent().Name(), id.Name())
	case p.have.cluster != nil:
	case outbound == "userDefinedRouting" && live.Properties.RouteTable.ID == "":
		p.block(NoOutboundRoute,
			"outboundType: %s needs a route table on subnet %s; attach one with a default route, or use loadBalancer",
			outbound, id.Name())
	case outbound == "userAssignedNATGateway" && live.Properties.NATGateway.ID == "":
		p.block(NoOutboundRoute,
			"outboundType: %s needs a NAT gateway on subnet %s; attach one, or use loadBalancer", outbound, id.Name())
	case live.Properties.RouteTable.ID != "" && p.want.Network.Plugin == "kubenet" && p.want.PrivateCluster:
		p.notice("with kubenet, a route table of yours and custom DNS servers, " +
			"AKS documents that the first attempt at a private cluster fails; Holdfast then tries again")
	}
}

// checkPlace checks what is fixed once the cluster exists: its location and its ranges.
func (p *planner) checkPlace(spoke *network) {
	c := p.want
	if !sameLocation(spoke.Location, c.Location) {
		p.block(NetworkElsewhere, "network %s is in %s, and the cluster in %s; use one location for both",
			c.Spoke().Name(), spoke.Location, c.Location)
	}
	p.checkRange(spoke, "serviceCidr", c.Network.ServiceRange())
	p.checkRange(spoke, "podCidr", c.Network.PodRange())
}

func (p *planner) checkRange(spoke *network, name string, used netip.Prefix) {
	remedy := "give network." + name + " a range that no connected network uses"
	for _, s := range spoke.Properties.Subnets {
		if taken, found := s.Properties.overlap(used); found {
			p.block(RangeOverlaps, "%s %s overlaps subnet %s (%s); %s", name, used, s.Name, taken, remedy)
			return
		}
	}
	for _, n := range p.neighbours(spoke) {
		if taken, found := n.space.overlap(used); found {
			fault := fmt.Sprintf("%s %s overlaps network %s (%s), which pods then cannot reach",
				name, used, n.id.Name(), taken)
			p.blockUnlessAccepted(name+" "+string(n.id), RangeOverlaps, fault, remedy)
			return
		}
	}
}

type neighbour struct {
	id    resource
	space addressSpace
}

// neighbours are the hubs, and then the spoke's peers.
func (p *planner) neighbours(spoke *network) (all []neighbour) {
	for _, id := range p.want.HubNetworks {
		if hub := p.have.network(id); hub != nil {
			all = append(all, neighbour{id, hub.Properties.AddressSpace})
		}
	}
	for _, peer := range spoke.Properties.Peerings {
		all = append(all, neighbour{peer.Properties.RemoteVirtualNetwork.ID, peer.Properties.RemoteAddressSpace})
	}
	return all
}

func (p *planner) checkPeerings(spoke *network) {
	for _, hub := range p.want.HubNetworks {
		if p.have.network(hub) != nil {
			p.checkPeering(spoke, hub)
		}
	}
}

func (p *planner) checkPeering(spoke *network, other resource) {
	own := p.want.Spoke()
	hold := "peering " + string(other)
	peerings := spoke.Properties.Peerings
	i := slices.IndexFunc(peerings, func(peer peering) bool {
		return peer.Properties.RemoteVirtualNetwork.ID.Is(other)
	})
	if i < 0 {
		p.blockUnlessAccepted(hold, NotPeered,
			fmt.Sprintf("network %s is not peered with %s", own.Name(), other.Name()),
			fmt.Sprintf("run: %s && %s", peerCommand(own, other), peerCommand(other, own)))
		return
	}
	state := azureState(peerings[i].Properties.PeeringState)
	switch {
	case state.is("Initiated"):
		p.blockUnlessAccepted(hold, NotPeered,
			fmt.Sprintf("the peering of %s with %s lacks its other half", own.Name(), other.Name()),
			"run: "+peerCommand(other, own))
	case !state.is("Connected"):
		p.blockUnlessAccepted(hold, NotPeered,
			fmt.Sprintf("the peering of %s with %s is %s", own.Name(), other.Name(), state),
			"delete it, and create both halves again")
	}
}
