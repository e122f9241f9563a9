package aks

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/google/uuid"

	"holdfast/internal/azure"
	"holdfast/internal/fleet"
	"holdfast/reconcile/aks/declaration"
)

// write is one request, with what the engine must know of it.
type write struct {
	// name is the change that it makes, such as "node pool web".
	name     string
	ref      azure.Ref
	body     any
	patch    bool
	ifAbsent bool
	etag     string

	what, fingerprint string
	fixes             []string
	touches           []fleet.ID
	// state, if set, is recorded with the intent.
	state *kindState
}

func (w write) id() resource { return resource(w.ref.ID) }

func ref(id resource, version string) azure.Ref {
	return azure.Ref{ID: string(id), APIVersion: version}
}

func groupOf(id resource) resource { return resource(id.Group().String()) }

func derivedID(parts ...string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte(strings.ToLower(strings.Join(parts, " ")))).String()
}

func newGroup(c *declaration.Cluster) write {
	return write{
		name: "resource group " + c.ResourceGroup,
		ref:  ref(groupOf(c.Resource()), groupVersion),
		body: basicResource{Location: c.Location},
	}
}

func newIdentity(c *declaration.Cluster) write {
	return write{
		name: "identity " + c.Identity.Name(),
		ref:  ref(c.Identity, identityVersion),
		body: basicResource{Location: c.Location},
	}
}

func newZone(zone resource) write {
	return write{
		name:     "zone " + zone.Name(),
		ref:      ref(zone, zoneVersion),
		body:     basicResource{Location: "global"},
		ifAbsent: true,
	}
}

func newAssignment(n need, name, principalID string) write {
	var body assignment
	subscription := "/subscriptions/" + n.scope.Group().Subscription
	body.Properties.Role = resource(subscription + "/providers/Microsoft.Authorization/roleDefinitions/" + n.role.id)
	body.Properties.PrincipalID = principalID
	// Naming the type spares Azure a look-up that fails for a new identity.
	body.Properties.PrincipalType = "ServicePrincipal"
	return write{
		name: "role " + n.String(),
		ref:  ref(n.scope+resource(assignmentsPath+"/"+name), roleVersion),
		body: body,
	}
}

// newLink is the same for every cluster that shares the zone and the hub.
func newLink(c *declaration.Cluster, zone, hub resource) write {
	body := link{Location: "global"}
	body.Properties.Network.ID = hub
	name := hub.Name()[:min(len(hub.Name()), 64)] + "-" + derivedID(string(hub))[:8]
	return write{
		name:     "link to " + hubName(c, hub),
		ref:      ref(zone.Child("virtualNetworkLinks", name), zoneVersion),
		body:     body,
		ifAbsent: true,
		touches:  []fleet.ID{hub.Group()},
	}
}

// hubName is the shortest that tells a hub from the others.
func hubName(c *declaration.Cluster, hub resource) string {
	namesake := func(other resource) bool { return !other.Is(hub) && strings.EqualFold(other.Name(), hub.Name()) }
	if slices.ContainsFunc(c.HubNetworks, namesake) {
		return string(hub)
	}
	return hub.Name()
}

// firstPool is the one that the cluster is created with.
func firstPool(c *declaration.Cluster) declaration.NodePool {
	i := slices.IndexFunc(c.NodePools, func(p declaration.NodePool) bool { return p.Mode == declaration.SystemPool })
	return c.NodePools[i]
}

func clusterName(c *declaration.Cluster) string { return "cluster " + c.ClusterName }

func newCluster(c *declaration.Cluster) write {
	first := poolBody(firstPool(c))
	first.Name = firstPool(c).Name
	body := cluster{
		Location: c.Location,
		Tags:     c.Tags,
		Identity: clusterIdentity{Type: "SystemAssigned"},
		Properties: clusterProperties{
			Version:           c.KubernetesVersion,
			FQDNSubdomain:     c.FQDNSubdomain,
			NodeResourceGroup: c.NodeResourceGroup,
			EnableRBAC:        true,
			Access: accessProfile{
				Private:    c.PrivateCluster,
				Zone:       c.PrivateDNSZone,
				PublicFQDN: c.PublicFQDN,
				Ranges:     rangeTexts(c.AuthorizedIPRanges),
			},
			Network: networkBody(c.Network),
			Pools:   []poolProfile{first},
		},
	}
	body.Properties.Network.LoadBalancerSKU = "standard"
	if c.FQDNSubdomain == "" {
		body.Properties.DNSPrefix = cmp.Or(c.DNSPrefix, defaultPrefix(c.ClusterName))
	}
	if c.Identity != "" {
		body.Identity = clusterIdentity{Type: "UserAssigned", Users: map[resource]principal{c.Identity: {}}}
	}
	if c.SSHPublicKey != "" {
		body.Properties.Linux.User = cmp.Or(c.LinuxAdminUsername, "azureuser")
		body.Properties.Linux.SSH.Keys = []sshKey{{c.SSHPublicKey}}
	}
	return write{name: clusterName(c), ref: ref(c.Resource(), clusterVersion), body: body, ifAbsent: true}
}

func defaultPrefix(name string) string {
	return strings.TrimRight(strings.ReplaceAll(name[:min(len(name), 54)], "_", "-"), "-")
}

func rangeTexts(ranges []netip.Prefix) (texts []string) {
	for _, r := range ranges {
		texts = append(texts, r.String())
	}
	return texts
}

func networkBody(n declaration.Network) networkProfile {
	body := networkProfile{
		Plugin:          n.Plugin,
		PluginMode:      n.PluginMode,
		Policy:          n.Policy,
		OutboundType:    n.OutboundType,
		LoadBalancerSKU: n.LoadBalancerSKU,
	}
	if n.ServiceCIDR.IsValid() {
		body.ServiceCIDR = n.ServiceCIDR.String()
	}
	if n.DNSServiceIP.IsValid() {
		body.DNSServiceIP = n.DNSServiceIP.String()
	}
	if n.PodCIDR.IsValid() {
		body.PodCIDR = n.PodCIDR.String()
	}
	return body
}

func poolName(name string) string { return "node pool " + name }

func newPool(c *declaration.Cluster, p declaration.NodePool) write {
	return write{
		name:     poolName(p.Name),
		ref:      ref(c.Resource().Child("agentPools", p.Name), clusterVersion),
		body:     pool{Properties: poolBody(p)},
		ifAbsent: true,
	}
}

func poolBody(p declaration.NodePool) poolProfile {
	body := poolProfile{
		Type:         "VirtualMachineScaleSets",
		OSType:       "Linux",
		Mode:         p.Mode,
		VMSize:       p.VMSize,
		Zones:        p.Zones,
		Version:      p.KubernetesVersion,
		OSDiskSizeGB: p.OSDiskSizeGB,
		OSDiskType:   p.OSDiskType,
		MaxPods:      p.MaxPods,
		Subnet:       p.Subnet,
		Upgrade:      upgradeSettings{p.MaxSurge},
		Labels:       p.Labels,
		Taints:       p.Taints,
	}
	if bounds := p.Autoscale; bounds != nil {
		body.Autoscale = true
		body.Min = &bounds.Min
		body.Max = &bounds.Max
		body.Count = bounds.Min
	}
	if p.Count != nil {
		body.Count = *p.Count
	}
	return body
}
