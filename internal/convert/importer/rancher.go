package importer

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"holdfast/internal/document/tree"
	"holdfast/internal/fleet"
)

// aksConfig finds the configuration in an AKSClusterConfig, in a Rancher cluster, or in a fragment of either.
func aksConfig(n *tree.Node) *tree.Node {
	for _, config := range []*tree.Node{n.Get("spec", "aksConfig"), n.Get("aksConfig"), n.Get("spec"), n} {
		if cmp.Or(config.Get("resourceLocation"), config.Get("azureCredentialSecret")) != nil ||
			config.Get("nodePools") != nil && config.Get("clusterName") != nil && n.Get("apiVersion") == nil {
			return config
		}
	}
	return cmp.Or(n.Get("spec", "aksConfig"), n.Get("aksConfig"))
}

func isRancher(n *tree.Node) bool { return aksConfig(n).Is(tree.Object) }

// lostBreak finds a folded value that a paste has pulled up beside its >-.
var lostBreak = regexp.MustCompile(`(?m)^( *[\w-]+:) +>-? +(/\S+ *)$`)

func (*session) preparePaste(text []byte) []byte { return lostBreak.ReplaceAll(text, []byte("$1 $2")) }

func (s *session) readRancher(documents []*tree.Node) {
	for _, n := range documents {
		if !isRancher(n) {
			s.note("the document on line %d holds no AKS configuration, and is passed over", n.Line)
			continue
		}
		config := aksConfig(n)
		s.get(n, "spec", "aksConfig") // which refuses a second one
		d := s.aksCluster(config, n.Get("metadata", "name").Scalar())
		s.account(d.root, config, "the configuration")
		if spec := n.Get("spec"); spec != nil {
			s.account(d.root, spec, "spec")
		}
	}
}

func (s *session) aksCluster(config *tree.Node, objectName string) *draft {
	name := s.text(config, "clusterName")
	d := s.declare("AKSCluster", cmp.Or(name, objectName), "aks")
	subscription := s.need(given(subscriptionIn(config)), "subscription",
		"Rancher keeps it with the cloud credential; give the GUID of the cluster's subscription", sampleGUID)
	group := s.need(s.carry(config, "resourceGroup"), "resourceGroup", "the input names no resource group", "")
	d.root.Add("subscription", subscription).Add("resourceGroup", group).
		Add("location",
			s.need(s.carry(config, "resourceLocation"), "location", "the input has no resourceLocation", "eastus"))
	if name != d.name {
		d.root.Add("clusterName",
			s.need(s.carry(config, "clusterName"), "clusterName", "the input has no clusterName", ""))
	}
	for _, key := range []string{"kubernetesVersion", "dnsPrefix", "nodeResourceGroup", "tags"} {
		d.root.Add(key, s.carryText(config, key))
	}
	// Rancher ignores these two without their switches, and so must not be taken at its word.
	if s.on(config, "managedIdentity") {
		d.root.Add("identity", s.carry(config, "userAssignedIdentity"))
	} else {
		remark(d.root,
			"Rancher gives this cluster the service principal of its cloud credential; Holdfast would create it with a managed identity")
	}
	if s.on(config, "privateCluster") {
		zone := s.carry(config, "privateDnsZone")
		if strings.HasPrefix(zone.Scalar(), "/") {
			remark(zone,
				"Rancher makes no links or roles for this zone; list the networks of your DNS servers under hubNetworks, and see createRoles")
		}
		d.root.Add("privateCluster", tree.Bool(true)).Add("privateDnsZone", zone)
		if strings.EqualFold(zone.Scalar(), "none") {
			d.root.Add("publicFqdn", tree.Bool(true))
		}
	}
	for _, key := range []string{"authorizedIpRanges", "linuxAdminUsername", "sshPublicKey"} {
		d.root.Add(key, s.carry(config, key))
	}
	d.root.Add("network", filled(s.aksNetwork(config, subscription.Text, group.Text)))
	pools := tree.NewList()
	for _, pool := range s.items(config, "nodePools") {
		pools.Items = append(pools.Items, s.aksPool(pool))
	}
	d.root.Add("nodePools",
		s.need(filled(pools), "nodePools",
			"the input lists none, as for a cluster that Rancher imported; list them, one with mode: System", ""))
	s.takeOff(config, "imported", "monitoring", "httpApplicationRouting")
	return d
}

// takeOff takes the switches that are off, which is the same as having none.
func (s *session) takeOff(n *tree.Node, keys ...string) {
	for _, key := range keys {
		if strings.EqualFold(n.Get(key).Scalar(), "false") {
			s.take(n, key)
		}
	}
}

// subscriptionIn returns the subscription of the pools' subnets, which must be the cluster's, or "".
func subscriptionIn(config *tree.Node) string {
	for _, pool := range config.Get("nodePools").Elements() {
		if id, _, ok := fleet.SplitID(pool.Get("vnetSubnetID").Scalar()); ok {
			return id.Subscription
		}
	}
	return ""
}

func (s *session) aksNetwork(config *tree.Node, subscription, group string) *tree.Node {
	network := tree.NewObject().Add("plugin", s.carry(config, "networkPlugin")).Add("policy",
		s.carry(config, "networkPolicy"))
	for _, key := range []string{"serviceCidr", "dnsServiceIp", "podCidr", "outboundType", "loadBalancerSku"} {
		network.Add(key, s.carry(config, key))
	}
	if slices.ContainsFunc([]string{"virtualNetwork", "subnet"}, func(key string) bool {
		return config.Get(key).IsEmpty()
	}) {
		return network
	}
	name := s.text(config, "virtualNetwork")
	group = cmp.Or(s.text(config, "virtualNetworkResourceGroup"), group)
	return network.Add("subnet", s.public("subnet", tree.String("/subscriptions/"+subscription+"/resourceGroups/"+group+
		"/providers/Microsoft.Network/virtualNetworks/"+name+"/subnets/"+s.text(config, "subnet"))))
}

func (s *session) aksPool(pool *tree.Node) *tree.Node {
	out := tree.NewObject().Add("name", s.need(s.carryText(pool, "name"), "pool", "the node pool has no name", "")).Add(
		"mode", s.carry(pool, "mode")).
		Add("vmSize", s.need(s.carry(pool, "vmSize"), "vmSize", "the node pool has no vmSize", ""))
	if s.on(pool, "enableAutoScaling") {
		out.Add("count", s.carry(pool, "count")).Add("autoscale", tree.NewObject().
			Add("min", s.need(s.carry(pool, "minCount"), "min", "the node pool has no minCount", "1")).
			Add("max", s.need(s.carry(pool, "maxCount"), "max", "the node pool has no maxCount", "1000")))
	} else {
		out.Add("count", s.need(s.carry(pool, "count"), "count", "the node pool has no count", "1"))
	}
	out.Add("zones", s.carry(pool, "availabilityZones")).Add("kubernetesVersion",
		s.carryText(pool, "orchestratorVersion"))
	for _, key := range []string{"osDiskSizeGB", "osDiskType", "maxPods", "maxSurge"} {
		out.Add(key, s.carry(pool, key))
	}
	out.Add("subnet", s.carry(pool, "vnetSubnetID")).Add("labels", s.carryText(pool, "nodeLabels")).Add("taints",
		s.carry(pool, "nodeTaints"))
	if os := s.text(pool, "osType"); os != "" && !strings.EqualFold(os, "linux") {
		out.Add("osType",
			s.placeholder("osType", "an AKSCluster's pools run Linux, and this one does not; remove the pool", ""))
	}
	return s.account(out, pool, "node pool "+firstWord(out.Get("name").Text))
}
