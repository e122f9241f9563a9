package cluster

import (
	"maps"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/phrase"
	"holdfast/internal/spec"
	"holdfast/reconcile/cluster/template"
)

// mayLoseTags reports whether the cloud controller manager, which can be told to replace all tags, writes a resource.
func mayLoseTags(r *template.Resource) bool {
	written := []template.Role{template.SecurityGroup, template.RouteTable, template.LoadBalancer, template.PublicIP}
	return slices.Contains(written, r.Role)
}

// recordOwned notes which resource it is that has the cluster's tag, or that its deployment has made.
func (p *planner) recordOwned(r *template.Resource, live *liveResource) {
	_, known := p.state.Owned[label(r)]
	deployed := !known && live.owner() == "" && p.deployment(partOf(r)).created(r.ID)
	if mayLoseTags(r) && (live.owner() == p.Prefix() || deployed) {
		p.state.Owned[label(r)] = live.Properties.ResourceGUID
	}
}

// notOwned says why a resource of the right name is not this cluster's, or returns nil.
func (p *planner) notOwned(r *template.Resource, live *liveResource) *drift.Condition {
	guid, wasOwned := p.state.Owned[label(r)]
	switch owner := live.owner(); {
	case owner == p.Prefix(), r.Role == template.Telemetry, p.Adopts(r.ID):
		return nil
	case owner != "":
		return held(ResourceNotOwned, "%s has the tag %s of another cluster; "+
			"give this one another name or resource group", label(r), spec.ClusterTag)
	case wasOwned && guid == live.Properties.ResourceGUID:
		return nil
	case isCompute(r):
		return held(ResourceNotOwned, "%s exists, and Holdfast did not create it; "+
			"rename the pool, or hand it over with the tags %s=%s and %s=%s",
			label(r), spec.ClusterTag, p.Prefix(), spec.ClusterPoolTag, r.Pool.Name)
	}
	return held(ResourceNotOwned, "%s exists, and Holdfast did not create it, so nothing is built on it; "+
		"give the cluster another name or resource group, or check what it allows and declare adopt: [%s]", label(r),
		r.ID)
}

// recordTypes notes the types that hold something with a cluster's tag,
// so that every pass finds what a thorough one has.
func (p *planner) recordTypes() {
	types := set{}
	for _, live := range p.undeclared() {
		types[p.typeOf(live).Name] = true
	}
	p.state.Types = types
}

// undeclared lists the resources that have a cluster's tag, and that no declaration accounts for.
func (p *planner) undeclared() (list []*liveResource) {
	declared := set{key(p.Identity.ID): true}
	for _, r := range p.resources {
		declared[key(r.ID)] = true
	}
	for _, pool := range p.AllPools() {
		for _, id := range pool.UserIdentities {
			declared[key(id)] = true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(p.seen.resources)) {
		live := p.seen.resources[id]
		if live.owner() != "" && !declared[id] && (p.owns(live) || p.isOrphan(live)) {
			list = append(list, live)
		}
	}
	return list
}

func (p *planner) owns(live *liveResource) bool {
	return live.owner() == p.Prefix() && live.group() == key(p.Group().String())
}

func (p *planner) typeOf(live *liveResource) template.TaggedType {
	for _, tagged := range template.TaggedTypes(p.Cluster) {
		if live.is(tagged.Name) {
			return tagged
		}
	}
	return template.TaggedType{}
}

func (p *planner) labelOf(live *liveResource) string {
	return string(p.typeOf(live).Role) + " " + live.Name
}

// reviewUndeclared holds the cluster's resources that are declared no more.
func (p *planner) reviewUndeclared() {
	if p.seen.resources[key(p.state.Gateway)] == nil {
		p.state.Gateway = ""
	}
	for _, r := range p.resources {
		if r.Role == template.Gateway {
			p.state.Gateway = r.ID
		}
	}
	left := slices.DeleteFunc(p.undeclared(), func(live *liveResource) bool { return !p.owns(live) })
	for _, live := range left {
		role := p.typeOf(live).Role
		if !isInService(role) &&
			slices.ContainsFunc(left, func(other *liveResource) bool { return isInService(p.typeOf(other).Role) }) {
			continue // it cannot go before what stands on it
		}
		verb := "delete"
		if role == template.ScaleSet || role == template.Machine {
			verb = "drain and delete"
		}
		name := p.labelOf(live)
		p.out.Changes = append(p.out.Changes, drift.Change{Action: drift.Remove, Name: name, ReportOnly: true})
		p.out.Conditions.Addf(drift.Held, ResourceUndeclared,
			"%s is no longer declared, and Holdfast deletes nothing: remove its tag %s, or %s it with: %s",
			name, spec.ClusterTag, verb, phrase.Az("resource", "delete", "--ids", live.ID))
	}
}

func isInService(role template.Role) bool {
	return role == template.ScaleSet || role == template.Machine || role == template.Gateway
}
