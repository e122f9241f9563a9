package spec

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"holdfast/internal/fleet"
)

const (
	// ClusterMaxPools is the most pools in one Cluster.
	ClusterMaxPools = 1000

	clusterMaxScaleSet        = 1000
	clusterMaxAvailabilitySet = 200
	clusterDefaultMaxPods     = 30
)

var (
	// clusterMachineFields are those that pools and the control plane share.
	clusterMachineFields = []string{
		"size", "count", "image", "zones", "resourceName", "osDisk", "dataDisks", "unmanagedDisks", "tags", "systemIdentity", "userIdentities",
		"certificates", "subnet", "acceleratedNetworking", "maxPods", "labels", "taints", "script", "secrets",
	}
	clusterPoolShape = shape{noun: "the pool", names: slices.Concat([]string{"name"}, clusterMachineFields,
		[]string{"type", "os", "upgradePolicy", "overprovision", "healthProbe", "backendPools", "gatewayPools", "join"})}
	clusterPlaneFields = slices.Concat(clusterMachineFields, []string{"firstAddress", "allowAPI", "allowSSH", "dnsLabel", "certSANs"})

	clusterLabelForm = lazyForm(`^[a-z][a-z0-9-]{1,61}[a-z0-9]$`)
	clusterHostForm  = regexp.MustCompile(`^(\*\.)?[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?(\.[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?)*$`)
	clusterPartForm  = regexp.MustCompile(`^[A-Za-z]([A-Za-z0-9-]*[A-Za-z0-9])?$`)
)

func (p *ClusterPool) noun() string {
	if p.IsControlPlane() {
		return "the control plane"
	}
	return "pool " + quote(p.Name)
}

func (p *parser) clusterPart(f field) string {
	return p.matching(f, clusterPartForm, MaxNameLength, "use letters, digits and '-', starting with a letter and not ending in '-'")
}

func (p *parser) clusterControlPlane(c *Cluster, source *clusterSource) {
	var ok bool
	if source.plane, ok = source.top.section("controlPlane", clusterPlaneFields...); !ok {
		return
	}
	f, before := source.plane, len(p.problems)
	plane := &ClusterControlPlane{
		ClusterPool:  ClusterPool{Name: ClusterControlPlaneName, Type: ClusterAvailabilitySet, OS: fleet.Linux, Join: c.Kubeadm != nil},
		FirstAddress: p.address(f.get("firstAddress")),
		AllowAPI:     p.clusterSources(f.strict("allowAPI")),
		AllowSSH:     p.clusterSources(f.strict("allowSSH")),
		DNSLabel:     p.matching(f.get("dnsLabel"), clusterLabelForm(), 63, "use 3 to 63 lower-case letters, digits and '-', starting with a letter"),
		CertSANs: foldedSet(f.get("certSANs").entries(), func(name field) string {
			return p.matching(name, clusterHostForm, 253, "give a host name or an IPv4 address")
		}),
	}
	p.clusterMachines(c, &plane.ClusterPool, f)
	c.ControlPlane = plane
	if len(p.problems) > before {
		return
	}
	switch {
	case plane.Count%2 == 0 && plane.Count > 0:
		p.fail(f.lineOf("count"), fmt.Sprintf("a control plane of %d is even, and survives no more failures than one of %d", plane.Count, plane.Count-1), "use 1, 3 or 5")
	case plane.Count == 0 || plane.Count > ClusterMaxControlPlane:
		p.fail(f.lineOf("count"), fmt.Sprintf("a control plane cannot have %d machines", plane.Count), "use 1, 3 or 5")
	}
	if len(plane.AllowAPI)+len(plane.AllowSSH) == 0 {
		f.refuse("names an address that admits nobody", "add allowAPI or allowSSH, or remove it", "dnsLabel")
	}
	p.checkClusterPool(c, &plane.ClusterPool, f)
}

func (p *parser) clusterPools(c *Cluster, from field) {
	items := from.entries()
	if len(items) > ClusterMaxPools {
		p.fail(from.line, fmt.Sprintf("there are more pools than the limit of %d", ClusterMaxPools), "split them over several Clusters")
		return
	}
	lines := map[string]int{}
	for _, item := range items {
		before := len(p.problems)
		f, ok := p.fields(field{"a pool", item.node}, clusterPoolShape)
		if !ok {
			continue
		}
		pool := p.clusterPool(c, f)
		switch first, taken := lines[pool.Name]; {
		case pool.IsControlPlane():
			p.fail(pool.line, "a pool cannot be named "+ClusterControlPlaneName, "declare it as controlPlane, or rename it")
		case taken && pool.Name != "":
			p.fail(pool.line, fmt.Sprintf("duplicate pool name %s, first given on line %d", quote(pool.Name), first), "rename or remove one of them")
		case len(p.problems) == before:
			p.checkClusterPool(c, pool, f)
		}
		lines[pool.Name], c.Pools = pool.line, append(c.Pools, pool)
	}
}

func (p *parser) clusterPool(c *Cluster, f fields) *ClusterPool {
	pool := &ClusterPool{
		Name:          fold(p.clusterPart(f.need("name", "add one, such as name: web"))),
		Type:          cmp.Or(choose(p, f.get("type"), ClusterScaleSet, ClusterAvailabilitySet), ClusterScaleSet),
		OS:            choose(p, f.get("os"), fleet.Linux, fleet.Windows),
		UpgradePolicy: choose(p, f.get("upgradePolicy"), fleet.Manual, fleet.Automatic, fleet.Rolling),
		Overprovision: isTrue(p.boolean(f.get("overprovision"))),
		HealthProbe:   p.clusterID(f.get("healthProbe"), "Microsoft.Network/loadBalancers/probes"),
		BackendPools:  p.clusterIDs(f.get("backendPools"), "Microsoft.Network/loadBalancers/backendAddressPools"),
		GatewayPools:  p.clusterIDs(f.get("gatewayPools"), "Microsoft.Network/applicationGateways/backendAddressPools"),
		Join:          *cmp.Or(p.boolean(f.get("join")), new(c.Kubeadm != nil)),
	}
	if pool.Type == ClusterScaleSet {
		pool.UpgradePolicy = cmp.Or(pool.UpgradePolicy, fleet.Manual)
	}
	p.clusterMachines(c, pool, f)
	return pool
}

// clusterMachines reads clusterMachineFields.
func (p *parser) clusterMachines(c *Cluster, pool *ClusterPool, f fields) {
	pool.line = f.line
	pool.ResourceName = cmp.Or(p.clusterPart(f.get("resourceName")), c.Prefix()+"-"+pool.Name)
	pool.Size = p.matching(f.need("size", "add one, such as size: Standard_D2s_v5"), sizeForm, MaxNameLength, "give a size such as Standard_D2s_v5")
	pool.Count = p.wholeNumber(f.need("count", "say how many machines it starts with"), 0, clusterMaxScaleSet)
	pool.Zones = foldedSet(f.get("zones").entries(), p.zone)
	pool.Image = p.clusterImage(f.need("image", "add one, such as image: Canonical:ubuntu-24_04-lts:server:latest"))
	if pool.OS == "" && pool.Image.isWindows() {
		pool.OS = fleet.Windows
	}
	pool.OS = cmp.Or(pool.OS, fleet.Linux)
	pool.OSDisk, pool.DataDisks = p.clusterOSDisk(f), p.clusterDataDisks(f.get("dataDisks"))
	pool.Unmanaged = isTrue(p.boolean(f.get("unmanagedDisks")))
	pool.Tags = p.clusterTags(f.get("tags"))
	pool.SystemIdentity = isTrue(p.boolean(f.get("systemIdentity")))
	pool.UserIdentities = p.clusterIDs(f.get("userIdentities"), identityType)
	pool.Certificates = p.clusterCertificates(f.get("certificates"), pool.OS)
	pool.Subnet = p.clusterID(f.get("subnet"), subnetType)
	pool.AcceleratedNetworking = isTrue(p.boolean(f.get("acceleratedNetworking")))
	if pool.MaxPods = p.wholeNumber(f.get("maxPods"), 1, 250); c.Network.Plugin == ClusterAzureCNI {
		pool.MaxPods = cmp.Or(pool.MaxPods, clusterDefaultMaxPods)
	}
	pool.Labels = p.pairs(f.get("labels"), func(name string) string { return name }, p.clusterNodeLabel)
	pool.Taints = p.taints(f.get("taints"))
	pool.Script, pool.Secrets = p.clusterScript(f.get("script")), p.clusterScriptSecrets(f.get("secrets"))
}

func (p *parser) clusterCertificates(from field, os fleet.OS) (certificates []ClusterCertificate) {
	for _, item := range from.entries() {
		f, ok := p.fields(item, shape{noun: "the certificate", names: []string{"vault", "url", "store"}})
		if !ok {
			continue
		}
		before := len(p.problems)
		certificate := ClusterCertificate{
			Vault: p.clusterID(f.need("vault", "give the Key Vault's resource id"), "Microsoft.KeyVault/vaults"),
			URL:   p.secretURL(f.need("url", "give https://VAULT.vault.azure.net/secrets/NAME/VERSION")),
		}
		if os == fleet.Windows {
			certificate.Store = cmp.Or(p.name(f.get("store")), "My")
		} else {
			f.refuse("is only for Windows", "remove it", "store")
		}
		if len(p.problems) == before && certificate.URL.Version == "" {
			p.fail(f.lineOf("url"), "Azure installs a certificate only by a URL with its version", "add /VERSION")
		}
		certificates = append(certificates, certificate)
	}
	return certificates
}

// checkClusterPool checks a pool's fields against each other.
func (p *parser) checkClusterPool(c *Cluster, pool *ClusterPool, f fields) {
	if pool.Type == ClusterAvailabilitySet && !pool.IsControlPlane() {
		f.refuse("is only for a scale set", "remove it, or use type: scaleSet", "upgradePolicy", "overprovision", "healthProbe", "zones")
		if pool.Count > clusterMaxAvailabilitySet {
			p.fail(f.lineOf("count"), fmt.Sprintf("an availability set holds at most %d machines", clusterMaxAvailabilitySet), "use several pools, or type: scaleSet")
		}
	}
	if pool.Type == ClusterScaleSet && pool.HealthProbe != "" && !slices.ContainsFunc(pool.BackendPools, func(id string) bool {
		balancer, _, _ := strings.Cut(fold(pool.HealthProbe), "/probes/")
		return strings.HasPrefix(fold(id), balancer+"/")
	}) {
		p.fail(f.lineOf("healthProbe"), "healthProbe belongs to a load balancer that the pool is not behind", "add one of that load balancer's backend pools to backendPools")
	}
	switch {
	case pool.Join && c.Kubeadm == nil:
		p.fail(f.lineOf("join"), "join needs the cluster's kubeadm", "add kubeadm, or remove join")
	case pool.Join && pool.Overprovision:
		p.notice(f.lineOf("overprovision"), "overprovisioning delays the joining of nodes", "remove it")
	case !pool.Join:
		f.refuse("is only for machines that join by kubeadm", "remove it", "labels", "taints")
	}
	if pool.Script == "" {
		f.refuse("are only given to a script", "add a script, or remove them", "secrets")
	}
	if count := len(c.TagsOf(pool)); count > clusterMaxTags {
		p.fail(f.lineOf("tags"), fmt.Sprintf("%s has %d tags, with Holdfast's two, and Azure's limit is %d", pool.noun(), count, clusterMaxTags), "remove some")
	}
	p.checkClusterNames(pool, f)
	p.checkClusterStorage(c, pool, f)
	if c.Stack != nil {
		const lacks = "Azure Stack Hub has no "
		for name, set := range map[string]bool{
			"zones": len(pool.Zones) > 0, "acceleratedNetworking": pool.AcceleratedNetworking, "gatewayPools": len(pool.GatewayPools) > 0,
			"systemIdentity": pool.SystemIdentity, "userIdentities": len(pool.UserIdentities) > 0,
		} {
			if set {
				p.fail(f.lineOf(name), lacks+name, "remove it")
			}
		}
	}
}

// checkClusterNames holds host names, which are the shortest, to Azure's limits.
func (p *parser) checkClusterNames(pool *ClusterPool, f fields) {
	what, name, most, remedy := "host name", pool.MachineName(max(0, pool.Count-1)), 63, "shorten the names, or give the pool a resourceName"
	switch windows := pool.OS == fleet.Windows; {
	case pool.Type == ClusterAvailabilitySet && windows:
		what, most = "Windows host name", 15
	case pool.Type == ClusterAvailabilitySet:
	case !windows:
		// Azure takes 58, but a node's name, which has six more, must fit a label.
		what, name, most = "scale set name", pool.ResourceName, 57
	case len(pool.ResourceName) > 64:
		what, name, most = "scale set name", pool.ResourceName, 64
	default:
		what, name, most, remedy = "start of Windows host names", pool.ComputerNamePrefix(), 9, "shorten the pool's name"
	}
	if len(name) > most {
		p.fail(f.lineOf("resourceName", "name"), fmt.Sprintf("the %s, %s, is longer than the limit of %d characters", what, quote(name), most), remedy)
	}
}
