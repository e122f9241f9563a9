package aks

import (
	"strings"

	"holdfast/internal/drift"
	"holdfast/reconcile/kind"
)

// planDependencies plans the group, identity and zone of a cluster that does not exist.
func (p *planner) planDependencies() {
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
	id := w.id()
	if p.have.exists(id) {
		return
	}
	p.unready = true
	if live := p.have.basic(id); live != nil {
		p.conditions.Addf(drift.Pending, AKSDependencyBusy, "waiting for %s, which is %s",
			w.name, live.Properties.State)
		return
	}
	change := creation(w.name, place(id))
	p.change(change)
	p.checkWatched(w)
	group := groupOf(id)
	switch {
	case id.Is(group) || p.have.exists(group):
		p.offer(w, change)
	case !group.Is(groupOf(p.want.Resource())):
		p.block(AKSDependencyMissing,
			"the resource group of %s does not exist, and Holdfast creates only the cluster's own; "+
				"correct the id, or run: %s", w.name, azIn(id, "group", "create", "--location", p.want.Location))
	}
}

// checkDependencies never makes an identity or a zone for a live cluster: the
// one would be another principal, and the other would lack the API's record.
func (p *planner) checkDependencies() {
	c := p.want
	live := &p.have.cluster.known
	if c.Identity != "" && live.Identity.user().Is(c.Identity) && p.have.basic(c.Identity) == nil {
		p.reportGone(newIdentity(c))
	}
	p.checkPrincipal()
	zone, custom := zones(c, p.have.cluster)
	if zone != "" && p.have.basic(zone) == nil && (custom != "" || live.Properties.State.succeeded()) {
		p.reportGone(newZone(zone))
	}
	if live.Identity.Type == "" && len(needs(c, custom)) > 0 {
		p.notice("the cluster runs as a service principal, whose roles Holdfast does not check")
	}
}

func (p *planner) reportGone(w write) {
	p.unready = true
	p.report(creation(w.name, place(w.id())))
	p.conditions.Addf(drift.Held, AKSDependencyGone,
		"%s is gone from under the cluster, and a new one would not be the same; "+
			"create it under the same name, and have AKS take it up with: %s", w.name, p.azCluster("update"))
}

// checkPrincipal holds a cluster whose identity has been replaced by one of the
// same name. Whether a read of the cluster shows that AKS has taken it up is not known.
func (p *planner) checkPrincipal() {
	current := p.have.principalID
	if current == "" {
		return
	}
	known := p.before.Principal != "" && p.before.Identity == key(p.want.Identity)
	replaced := known && !strings.EqualFold(p.before.Principal, current)
	hold := "principal " + current
	switch {
	case !replaced || p.forced(hold):
		p.after.Identity = key(p.want.Identity)
		p.after.Principal = current
	case p.want.Identity == "":
		p.releasable = append(p.releasable, kind.Hold(hold))
	default:
		p.addForceable(hold, drift.Held, IdentityReplaced,
			"identity %s has been created again, and is another principal; "+
				"--force says that AKS has taken it up, which it does with: %s",
			p.want.Identity.Name(), p.azCluster("update"))
	}
}
