package spec

import (
	"cmp"
	"maps"
	"strconv"
	"strings"

	"holdfast/internal/fleet"
)

// The tags that Holdfast puts on what it creates for a Cluster.
const (
	ClusterTag     = "holdfast-cluster"
	ClusterPoolTag = "holdfast-pool"
)

// The subnets of a network that Holdfast creates.
const (
	ClusterNodeSubnet         = "nodes"
	ClusterControlPlaneSubnet = "control-plane"
	ClusterIngressSubnet      = "ingress"
)

// ClusterControlPlaneName is the control plane's name as a pool.
const ClusterControlPlaneName = "control-plane"

// ClusterBootstrapName is the name of the extension that bootstraps a machine.
const ClusterBootstrapName = "holdfast-bootstrap"

// ClusterMaxControlPlane is the most machines in a control plane.
const ClusterMaxControlPlane = 5

// ClusterAPIPort is where the API server listens, and its load balancers too.
const ClusterAPIPort = 6443

// Group returns the id of the cluster's resource group.
func (c *Cluster) Group() fleet.ID {
	return fleet.ID{Subscription: c.Subscription, Group: c.ResourceGroup}
}

// ResourceID returns the id of a resource in the cluster's group, given a type such as Microsoft.Compute/images.
func (c *Cluster) ResourceID(resourceType, name string) string {
	return c.Group().String() + "/providers/" + resourceType + "/" + name
}

// Prefix starts the names of the cluster's resources. It is its name in Kubernetes too.
func (c *Cluster) Prefix() string { return cmp.Or(c.ResourcePrefix, strings.ToLower(c.Name)) }

// AllPools returns the control plane, if there is one, and then the pools.
func (c *Cluster) AllPools() []*ClusterPool {
	if c.ControlPlane == nil {
		return c.Pools
	}
	return append([]*ClusterPool{&c.ControlPlane.ClusterPool}, c.Pools...)
}

// SinglePools lists the pools whose machines are in no scale set.
func (c *Cluster) SinglePools() (pools []*ClusterPool) {
	for _, pool := range c.AllPools() {
		if pool.Type != ClusterScaleSet {
			pools = append(pools, pool)
		}
	}
	return pools
}

// ScaleSetsOf lists the pools of a Cluster that are scale sets, and so targets of their own.
// For any other id it lists none.
func (d *Declarations) ScaleSetsOf(id fleet.ID) (ids []fleet.ID) {
	if !id.IsDeclaration() {
		return nil
	}
	cluster, isCluster := d.Target(id).(*Cluster)
	if !isCluster {
		return nil
	}
	for _, pool := range cluster.AllPools() {
		if pool.Type == ClusterScaleSet {
			ids = append(ids, cluster.ScaleSet(pool).ID)
		}
	}
	return ids
}

// IsControlPlane reports whether the pool is its cluster's control plane.
func (p *ClusterPool) IsControlPlane() bool { return p.Name == ClusterControlPlaneName }

// MachineName names a single machine of a pool that is no scale set. The first is 0.
func (p *ClusterPool) MachineName(index int) string {
	return p.ResourceName + "-" + strconv.Itoa(index)
}

// ComputerNamePrefix starts the host names in a scale set. Windows leaves room for only nine characters.
func (p *ClusterPool) ComputerNamePrefix() string {
	if p.OS == fleet.Windows {
		return p.Name
	}
	return p.ResourceName
}

// ScaleSet describes a pool as ExtensionSets match it, before it exists. A pool
// of single machines is matched as a scale set of the same name would be.
func (c *Cluster) ScaleSet(pool *ClusterPool) *fleet.Resource {
	return &fleet.Resource{
		ID:       fleet.ID{Subscription: c.Subscription, Group: c.ResourceGroup, Name: pool.ResourceName},
		Location: c.Location, Tags: c.TagsOf(pool), OS: pool.OS, Capacity: pool.Count,
		Policy: cmp.Or(pool.UpgradePolicy, fleet.Manual), HasProfile: true, HealthProbe: pool.HealthProbe != "",
		Identity:  fleet.Identity{System: c.HasSystemIdentity(pool), User: len(c.UserIdentitiesOf(pool)) > 0},
		OfSingles: pool.Type != ClusterScaleSet,
	}
}

// TagsOf returns the tags of a pool's resources or, for nil, of the shared ones.
func (c *Cluster) TagsOf(pool *ClusterPool) map[string]string {
	tags := map[string]string{ClusterTag: c.Prefix()}
	maps.Copy(tags, c.Tags)
	if pool != nil {
		for name, value := range pool.Tags {
			maps.DeleteFunc(tags, func(other, _ string) bool { return strings.EqualFold(name, other) })
			tags[name] = value
		}
		tags[ClusterPoolTag] = pool.Name
	}
	return tags
}

// UserIdentityID is the resource id of the cluster's user-assigned identity, new or existing, or "".
func (c *Cluster) UserIdentityID() string {
	if c.Identity.Type != ClusterUserIdentity {
		return ""
	}
	return cmp.Or(c.Identity.ID, c.ResourceID(IdentityResource, c.Prefix()+"-identity"))
}

// UserIdentitiesOf lists the user-assigned identities that a pool's machines have.
func (c *Cluster) UserIdentitiesOf(pool *ClusterPool) []string {
	own := c.UserIdentityID()
	if own == "" || fleet.HasName(pool.UserIdentities, own) {
		return pool.UserIdentities
	}
	return append([]string{own}, pool.UserIdentities...)
}

// HasSystemIdentity reports whether a pool's machines have a system-assigned identity.
func (c *Cluster) HasSystemIdentity(pool *ClusterPool) bool {
	return pool.SystemIdentity || c.Identity.Type == ClusterSystemIdentity
}

// CreatesNetwork reports whether the virtual network is the cluster's own.
func (c *Cluster) CreatesNetwork() bool { return c.Network.AddressSpace.IsValid() }

// SubnetOf returns the id of a pool's subnet.
func (c *Cluster) SubnetOf(pool *ClusterPool) string {
	switch {
	case !c.CreatesNetwork():
		return cmp.Or(pool.Subnet, c.Network.Subnet)
	case pool.IsControlPlane():
		return c.OwnSubnet(ClusterControlPlaneSubnet)
	}
	return c.OwnSubnet(ClusterNodeSubnet)
}

// OwnSubnet returns the id of a subnet in the network that the cluster creates.
func (c *Cluster) OwnSubnet(name string) string {
	return c.ResourceID("Microsoft.Network/virtualNetworks", c.Prefix()+"-vnet") + "/subnets/" + name
}

// NodeNetwork names the subnet of the first pool, or else of the control plane, and what holds it.
func (c *Cluster) NodeNetwork() (subscription, group, network, subnet string) {
	pools := c.Pools
	if len(pools) == 0 {
		pools = c.AllPools()
	}
	if len(pools) > 0 {
		if parts := strings.Split(c.SubnetOf(pools[0]), "/"); len(parts) == 11 {
			return parts[2], parts[4], parts[8], parts[10]
		}
	}
	return "", "", "", ""
}

// SecurityGroupName names the network security group that the cluster creates, or is "".
func (c *Cluster) SecurityGroupName() string {
	if c.ControlPlane == nil && !c.CreatesNetwork() {
		return ""
	}
	return c.Prefix() + "-nsg"
}

// RouteTableName names the route table that the cluster creates, or is "".
func (c *Cluster) RouteTableName() string {
	if c.Network.Plugin != ClusterKubenet || c.SecurityGroupName() == "" {
		return ""
	}
	return c.Prefix() + "-routes"
}

// LoadBalancerName names the pools' load balancer, and its backend pool, or is
// "". It is the name that the cloud controller manager looks for.
func (c *Cluster) LoadBalancerName() string {
	if c.OutboundIPs == 0 {
		return ""
	}
	return c.Prefix()
}

// LoadBalancerSKU is "standard", or "basic" on Azure Stack Hub.
func (c *Cluster) LoadBalancerSKU() string {
	if c.Stack != nil {
		return "basic"
	}
	return "standard"
}

// VMType is the cloud provider's vmType: "vmss" if any pool is a scale set, and else "standard".
func (c *Cluster) VMType() string {
	if c.PrimarySet(ClusterScaleSet) != "" {
		return "vmss"
	}
	return "standard"
}

// PrimarySet is the resource name of the first pool of a type, or "".
func (c *Cluster) PrimarySet(of ClusterPoolType) string {
	for _, pool := range c.Pools {
		if pool.Type == of {
			return pool.ResourceName
		}
	}
	return ""
}
