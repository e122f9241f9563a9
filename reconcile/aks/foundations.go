package aks

import (
	"strings"

	"holdfast/internal/drift"
)

// planFoundations plans the group, identity and zone of a cluster that does not exist.
func (p *planner) planFoundations() {
	c := p.want
	p.ensure(newGroup(c))
	if c.Identity != "" {
		p.ensure(newIdentity(c))
	}
	if zone := c.CustomZone(); zone != "" {
		p.ensure(newZone(zone))
	}
}

func (p *planner) ensure(w write) {
	id := resource(w.ref.ID)
	if p.have.exists(id) {
		return
	}
	p.unready = true
	if live := p.have.plain(id); live != nil {
		p.out.Find(drift.Pending, "waiting for %s, which is %s", w.name, live.Properties.State)
		return
	}
	change, group := creation(w.name, place(id)), groupOf(id)
	p.change(change)
	p.checkWatched(w)
	switch {
	case id.Is(group) || p.have.exists(group):
		p.offer(w, change)
	case !group.Is(groupOf(p.want.Resource())):
		p.block("the resource group of %s does not exist, and Holdfast creates only the cluster's own; correct the id, or run: %s", w.name,
			azIn(id, "group", "create", "--location", p.want.Location))
	}
}

// checkFoundations never makes an identity or a zone for a live cluster: the
// one would be another principal, and the other would lack the API's record.
func (p *planner) checkFoundations() {
	c, live := p.want, &p.have.cluster.known
	lost := func(w write) {
		p.unready = true
		p.report(creation(w.name, place(resource(w.ref.ID))))
		p.out.Find(drift.Held, "%s is gone from under the cluster, and a new one would not be the same; create it under the same name, and have AKS take it up with: %s",
			w.name, p.azCluster("update"))
	}
	if c.Identity != "" && live.Identity.user().Is(c.Identity) && p.have.plain(c.Identity) == nil {
		lost(newIdentity(c))
	}
	p.checkPrincipal()
	zone, custom := zones(c, p.have.cluster)
	if zone != "" && p.have.plain(zone) == nil && (custom != "" || live.Properties.State.succeeded()) {
		lost(newZone(zone))
	}
	if live.Identity.Type == "" && len(needs(c, custom)) > 0 {
		p.out.Notice("the cluster runs as a service principal, whose roles Holdfast does not check")
	}
}

// checkPrincipal holds a cluster whose identity has been replaced by one of the
// same name. Whether a read of the cluster shows that AKS has taken it up is not known.
func (p *planner) checkPrincipal() {
	was, now := p.before.Principal, p.have.principalID
	switch {
	case now == "":
	case was == "" || p.before.Identity != key(p.want.Identity) || strings.EqualFold(was, now) || p.released("principal "+now):
		p.after.Identity, p.after.Principal = key(p.want.Identity), now
	case p.want.Identity != "":
		p.out.Find(drift.Held, "identity %s has been created again, and is another principal; --force says that AKS has taken it up, which it does with: %s",
			p.want.Identity.Name(), p.azCluster("update"))
	}
}
