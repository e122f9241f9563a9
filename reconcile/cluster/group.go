package cluster

import (
	"maps"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/reconcile/cluster/template"
)

// reviewGroup records what has become of the resource group, and says why nothing may be created in it, or returns nil.
func (p *planner) reviewGroup() *drift.Condition {
	group := p.seen.group
	if group == nil && p.state.Group == "" {
		return held(ClusterGroupMissing, "the resource group %s does not exist, and Holdfast creates none; "+
			"create it with az group create -n %[1]s -l %s", p.ResourceGroup, p.Location)
	}
	if group == nil || group.state().Is(fleet.Deleting) {
		p.state.Group = key(p.Group().String())
		p.state.Prefix = p.Prefix()
		p.state.Deleted = true
		return held(ClusterGroupDeleted, "the resource group %s is being, or has been, deleted; "+
			"take %s out of the declarations, or create the group again and then use --force", p.ResourceGroup, p.ID())
	}

	empty := !slices.ContainsFunc(p.resources, func(r *template.Resource) bool { return p.existing(r) != nil })
	// A group can go and come back between two passes. Its deployment history goes with it.
	historyGone := p.state.KnownDeployment != "" && p.seen.deployments[p.state.KnownDeployment] == nil
	if p.state.Deleted || empty && historyGone {
		hold := p.unlessForced("group", held(ClusterGroupRecreated, "the resource group %s seems to have been "+
			"deleted since Holdfast knew it; --force builds the cluster there anew", p.ResourceGroup))
		p.state.Deleted = hold != nil
		if hold != nil {
			return hold
		}
		if empty {
			p.state = newState()
		}
	}
	p.state.Group = key(p.Group().String())
	p.state.Prefix = p.Prefix()
	if len(p.seen.deployments) > 0 {
		p.state.KnownDeployment = slices.Min(slices.Collect(maps.Keys(p.seen.deployments)))
	}
	return nil
}
