package aks

import (
	"strings"

	"holdfast/internal/drift"
	"holdfast/reconcile/aks/declaration"
)

func (p *planner) planLinks() {
	c := p.want
	live := p.have.cluster
	if live == nil || p.have.zone != "" {
		for _, hub := range c.HubNetworks {
			p.planLink(hub)
		}
		return
	}
	hasNone := strings.EqualFold(live.known.Properties.Access.Zone, declaration.NoZone)
	if hasNone && len(c.HubNetworks) > 0 && c.PrivateDNSZone == "" {
		p.conditions.Addf(drift.Held, NoPrivateZone,
			"the cluster has no private zone to link hubNetworks to; remove them")
	}
}

func (p *planner) planLink(hub resource) {
	zone := p.have.zone
	w := newLink(p.want, zone, hub)
	live := linkTo(p.have.links, hub)
	switch {
	case live == nil:
		change := creation(w.name, place(hub))
		p.change(change)
		p.checkWatched(w)
		if other := linkTo(p.have.otherLinks, hub); other != nil {
			p.blockOtherZone(hub, other)
		} else if p.have.exists(zone) && p.have.exists(hub) {
			p.offer(w, change)
		}
	case live.Properties.State.failed():
		p.conditions.Addf(drift.Failed, ZoneLinkFailed,
			"the %s has failed; delete it, and Holdfast makes it again: %s", w.name, unlinkCommand(live))
	case live.Properties.State.busy(), strings.EqualFold(live.Properties.LinkState, "InProgress"):
		p.conditions.Addf(drift.Pending, AKSDependencyBusy, "waiting for the %s", w.name)
	default:
		return
	}
	// A system zone is linked once AKS has made it.
	if p.want.CustomZone() != "" || p.have.exists(zone) {
		p.unready = true
	}
}

// blockOtherZone holds for a network that is taken by another zone of the same name.
func (p *planner) blockOtherZone(network resource, other *link) {
	p.block(LinkedToOtherZone,
		"network %s is already linked to another zone of this name, and can be linked to only one; "+
			"declare that one, %s, as privateDnsZone, or if nothing resolves through it run: %s",
		network.Name(), other.ID.Parent(), unlinkCommand(other))
}
