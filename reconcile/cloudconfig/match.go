package cloudconfig

import (
	"slices"
	"strings"

	"holdfast/internal/azure"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
)

// scopes are the subscriptions, or the groups if match spells them out, in which a pool may be.
func (o *observation) scopes() []fleet.ID {
	nodes := o.config.Nodes
	if nodes == nil {
		return nil
	}
	groups := nodes.Match.ResourceGroups
	if len(groups) == 0 || len(groups) > readsAtOnce || slices.ContainsFunc(groups, isPattern) {
		groups = []string{""}
	}
	var scopes []fleet.ID
	for _, subscription := range o.subscriptions {
		for _, group := range groups {
			id := fleet.ID{Subscription: subscription, Group: group}
			if nodes.MayMatch(id) {
				scopes = append(scopes, id)
			}
		}
		if o.cluster == nil || o.cluster.Subscription != subscription {
			continue
		}
		group := o.cluster.Group()
		if !slices.ContainsFunc(scopes, func(id fleet.ID) bool { return id.Contains(group) }) {
			scopes = append(scopes, group)
		}
	}
	return scopes
}

func isPattern(name string) bool { return strings.ContainsAny(name, "*?") }

// matches reports whether a declaration keeps its file on a scale set.
func matches(config *spec.CloudConfig, cluster *spec.Cluster, set *fleet.Resource) bool {
	if config.Nodes == nil || config.Nodes.Excludes(set) {
		return false
	}
	if config.Nodes.Matches(set) {
		return true
	}
	return cluster != nil && cluster.Group().Contains(set.ID) && belongs(cluster, set.Tags)
}

// matchesNode reports whether the declaration keeps its file on a node of one of its pools.
func (o *observation) matchesNode(pool *listedPool, found *azure.Node) bool {
	if pool.machines != nil {
		return true
	}
	// A scale set without a model has no OS of its own to match.
	set := *pool.set
	set.OS = found.OS
	return matches(o.config, o.cluster, &set)
}

// belongs goes by the tag and not the name: a namesake must not be given the
// credential, and a pool that is no longer declared still holds it.
func belongs(cluster *spec.Cluster, tags map[string]string) bool {
	owner, _ := fleet.Tag(tags, spec.ClusterTag)
	return strings.EqualFold(owner, cluster.Prefix())
}
