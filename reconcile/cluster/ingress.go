package cluster

import (
	"path"
	"slices"

	"holdfast/internal/phrase"
	"holdfast/internal/spec"
	"holdfast/reconcile/cluster/template"
)

const ingressRoleHold = "ingress role"

// reviewIngress tells of what the ingress controller lacks, where Holdfast does not write.
func (p *planner) reviewIngress() {
	if p.Ingress == nil {
		return
	}
	id := template.IngressIdentity(p.Cluster)
	if !p.usable[key(id)] {
		return
	}
	for _, r := range p.resources {
		if !isCompute(r) || !p.usable[key(r.ID)] || template.IngressIdentityOn(p.Cluster, r.Pool) == "" {
			continue
		}
		if _, has := attachmentsOf(r, p.existing(r).decoded())["identity "+key(id)]; !has {
			p.out.Notice("%s lacks the ingress controller's identity; if the controller is to use it there, run: %s",
				label(r), azCompute(r, "identity assign", "--identities", id))
		}
	}
	if p.Ingress.Subnet != "" {
		p.reviewIngressSubnet(p.seen.resources[key(id)].Properties.PrincipalID)
	}
}

// reviewIngressSubnet leaves a role on somebody else's subnet to a person.
func (p *planner) reviewIngressSubnet(principal string) {
	subnet := p.Ingress.Subnet
	command := phrase.Az("role", "assignment", "create", "--assignee-object-id", principal,
		"--assignee-principal-type", "ServicePrincipal", "--role", "Network Contributor", "--scope", subnet)
	if p.seen.onIngressSubnet == nil {
		p.out.Notice("cannot tell whether the ingress controller may join the subnet %s; this lets it: %s",
			path.Base(subnet), command)
		return
	}
	for _, role := range []string{spec.RoleNetworkContributor, spec.RoleContributor, spec.RoleOwner} {
		gives := func(a *liveResource) bool { return a.gives(&template.Grant{Scope: subnet, Role: role}, principal) }
		if slices.ContainsFunc(*p.seen.onIngressSubnet, gives) {
			return
		}
	}
	hold := p.unlessForced(ingressRoleHold, held(IngressRoleMissing,
		"the ingress controller cannot write its gateway without subnets/join/action on the subnet %s; "+
			"use --force if it has that by another role, or run: %s", path.Base(subnet), command))
	if hold == nil || p.state.Kept[ingressRoleHold] {
		p.state.Kept[ingressRoleHold] = true
		return
	}
	p.out.Conditions.Add(*hold)
}
