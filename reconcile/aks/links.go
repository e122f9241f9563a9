package aks

import (
	"strings"

	"holdfast/internal/drift"
	"holdfast/internal/spec"
)

func (p *planner) planLinks() {
	c, zone, live := p.want, p.have.zone, p.have.cluster
	if live != nil && zone == "" {
		if len(c.HubNetworks) > 0 && c.PrivateDNSZone == "" && strings.EqualFold(live.known.Properties.Access.Zone, spec.AKSNoZone) {
			p.out.Find(drift.Held, "the cluster has no private zone to link hubNetworks to; remove them")
		}
		return
	}
	for _, hub := range c.HubNetworks {
		w := newLink(c, zone, hub)
		switch l := linkTo(p.have.links, hub); {
		case l == nil:
			change := creation(w.name, place(hub))
			p.change(change)
			p.checkWatched(w)
			if !p.checkRival(hub) && p.have.exists(zone) && p.have.exists(hub) {
				p.offer(w, change)
			}
		case l.Properties.State.failed():
			p.out.Find(drift.Failed, "the %s has failed; delete it, and Holdfast makes it again: %s", w.name, unlinkCommand(l))
		case l.Properties.State.busy(), strings.EqualFold(l.Properties.LinkState, "InProgress"):
			p.out.Find(drift.Pending, "waiting for the %s", w.name)
		default:
			continue
		}
		// A system zone is linked once AKS has made it.
		p.unready = p.unready || c.CustomZone() != "" || p.have.exists(zone)
	}
}

// checkRival reports whether a network is taken by another zone of the same name.
func (p *planner) checkRival(network resource) bool {
	l := linkTo(p.have.rivals, network)
	if l != nil {
		p.block("network %s is already linked to another zone of this name, and can be linked to only one; declare that one, %s, as privateDnsZone, or if nothing resolves through it run: %s",
			network.Name(), l.ID.Parent(), unlinkCommand(l))
	}
	return l != nil
}
