package importer

import (
	"cmp"
	"slices"
	"strings"

	"holdfast/internal/document/tree"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
)

func isAPIModel(n *tree.Node) bool {
	p := n.Get("properties")
	return cmp.Or(p.Get("masterProfile"), p.Get("orchestratorProfile")) != nil &&
		!strings.HasPrefix(strings.ToLower(n.Get("type").Scalar()), "microsoft.")
}

// apiModel is one aks-engine cluster.
type apiModel struct {
	*session
	properties, kubernetes, master *tree.Node
	subscription, group            *tree.Node
	stack, managedIdentity         bool
}

func (s *session) readAKSEngine(documents []*tree.Node) {
	for _, n := range documents {
		if !isAPIModel(n) {
			s.note("the document on line %d is no API model, and is passed over", n.Line)
			continue
		}
		m := &apiModel{session: s, properties: s.get(n, "properties")}
		m.kubernetes, m.master = s.get(m.properties, "orchestratorProfile", "kubernetesConfig"), s.get(m.properties,
			"masterProfile")
		kind := s.text(m.properties, "orchestratorProfile", "orchestratorType")
		if kind != "" && !strings.EqualFold(kind, "Kubernetes") {
			s.fail(s.get(m.properties, "orchestratorProfile", "orchestratorType").Line,
				"only a Kubernetes cluster can be imported, and orchestratorType names another")
		}
		s.take(n, "apiVersion")
		cluster := m.cluster(n)
		m.cloudConfig(cluster)
		s.account(cluster.root, m.properties, "properties")
		s.account(cluster.root, n, "the model")
	}
}

func (m *apiModel) cluster(root *tree.Node) *draft {
	name := strings.ReplaceAll(m.slug(m.text(m.master, "dnsPrefix"), "cluster"), "_", "-")
	d := m.declare("Cluster", name, "cluster")
	remark(d.root,
		"this makes new machines under Holdfast's own names, and joins them with kubeadm; it does not take over those that aks-engine made")
	m.stack = m.get(m.properties, "customCloudProfile") != nil
	m.subscription = m.need(given(m.subnetsSubscription()), "subscription",
		"a model does not name it; give the GUID of the cluster's subscription", sampleGUID)
	m.group = m.placeholder("resourceGroup", "a model does not name it; give a resource group that exists", "")
	d.root.Add("subscription", m.subscription).Add("resourceGroup", m.group).
		Add("location", m.need(m.carry(root, "location"), "location", "the model has none", "eastus")).Add("tags",
		m.carryText(root, "tags"))
	if m.stack {
		d.root.Add("azureStack", m.stamp())
	}
	ingress := m.ingress()
	d.root.Add("identity", m.identity(ingress != nil)).Add("network", filled(m.network())).Add("outboundIPs",
		m.carry(m.kubernetes, "loadBalancerOutboundIPs"))
	if sku := m.kubernetes.Get("loadBalancerSku").Scalar(); m.stack == strings.EqualFold(sku, "basic") {
		m.take(m.kubernetes, "loadBalancerSku") // the one that Holdfast makes there
	}
	pools, windows := tree.NewList(), false
	for _, profile := range m.items(m.properties, "agentPoolProfiles") {
		pool := m.pool(profile)
		pools.Items = append(pools.Items, pool)
		windows = windows || pool.Get("os") != nil
	}
	d.root.Add("admin", m.admin(windows)).Add("kubeadm", m.kubeadm()).Add("controlPlane",
		m.controlPlane()).Add("pools", filled(pools)).Add(
		"ingress", ingress)
	return d
}

func (m *apiModel) subnetsSubscription() string {
	id, _, _ := fleet.SplitID(m.master.Get("vnetSubnetID").Scalar())
	return id.Subscription
}

// identity is a managed one unless the model says otherwise, or is for Azure Stack Hub.
func (m *apiModel) identity(gateway bool) *tree.Node {
	principal := m.get(m.properties, "servicePrincipalProfile")
	managed, told := m.flag(m.kubernetes, "useManagedIdentity")
	m.managedIdentity = managed || !told && !m.stack && principal == nil
	if !m.managedIdentity {
		object := m.carry(principal, "objectId")
		return tree.NewObject().Add("type", tree.String("servicePrincipal")).
			Add("objectId",
				m.need(object, "objectId", "give the service principal's object id, which is not its client id",
					sampleGUID))
	}
	switch name := m.text(m.kubernetes, "userAssignedID"); {
	case strings.Contains(name, "/"):
		return tree.NewObject().Add("type", tree.String("userAssigned")).Add("id",
			m.carry(m.kubernetes, "userAssignedID"))
	case name != "":
		return remark(tree.String("userAssigned"),
			"Holdfast creates this identity under a name of its own; to use the one that exists, give its id")
	case gateway:
		return remark(tree.String("userAssigned"),
			"the model has system-assigned identities, but ingress needs one principal for all machines")
	}
	return tree.String("systemAssigned")
}

func (m *apiModel) network() *tree.Node {
	network := tree.NewObject()
	plugin := strings.ToLower(cmp.Or(m.text(m.kubernetes, "networkPlugin"), "azure"))
	if plugin == "azure" || plugin == "kubenet" {
		network.Add("plugin", tree.String(plugin))
	} else {
		network.Add("plugin",
			remark(tree.String("overlay"),
				"the model's network plugin is for you to install: list it in kubeadm.manifests"))
	}
	if m.master.Get("vnetSubnetID").IsEmpty() {
		network.Add("addressSpace", m.carry(m.master, "vnetCidr"))
	}
	if plugin != "azure" {
		network.Add("podCIDR", m.carry(m.kubernetes, "clusterSubnet"))
	}
	return network.Add("serviceCIDR", m.carry(m.kubernetes, "serviceCidr"))
}

func (m *apiModel) admin(windows bool) *tree.Node {
	linux := m.get(m.properties, "linuxProfile")
	keys := tree.NewList()
	for _, key := range m.items(linux, "ssh", "publicKeys") {
		if !key.Get("keyData").IsEmpty() {
			// The field's name alone would have it taken for a secret.
			keys.Items = append(keys.Items, m.public("sshKeys", m.take(key, "keyData")))
		}
	}
	if len(keys.Items) == 0 {
		keys.Items = append(keys.Items,
			m.placeholder("sshKey", "the model's keyData is blank; give the line of a .pub file", "ssh-rsa AAAA"))
	}
	user := m.carry(linux, "adminUsername")
	admin := tree.NewObject().Add("username", user).Add("sshKeys", keys)
	if windows {
		profile := m.get(m.properties, "windowsProfile")
		if profile.Get("adminUsername").Scalar() == user.Scalar() {
			m.take(profile, "adminUsername")
		}
		m.keepSecret(m.text(profile, "adminPassword"))
		admin.Add("password", m.secretURL("adminPassword", "the Windows administrator's password"))
	}
	return admin
}

func (m *apiModel) kubeadm() *tree.Node {
	orchestrator := m.get(m.properties, "orchestratorProfile")
	release := m.text(orchestrator, "orchestratorRelease")
	version := m.carryText(orchestrator, "orchestratorVersion")
	if had := cmp.Or(version.Scalar(), release); version == nil || spec.CompareKubernetesVersions(had, "1.31") < 0 {
		why := "give all three numbers of the image's kubeadm, which must be 1.31 or later"
		if had != "" {
			why += "; the model has " + firstWord(had)
		}
		version = m.placeholder("kubernetesVersion", why, "1.34.1")
	}
	return tree.NewObject().Add("version", version).Add("token", m.secretURL("token", "a kubeadm bootstrap token")).
		Add("pki", m.secretURL("pki", "the cluster's certificate authorities")).
		Add("caCertHash",
			m.placeholder("caCertHash", "give sha256: and the digest of the CA's public key", strings.Repeat("0", 64)))
}

func (m *apiModel) ingress() (ingress *tree.Node) {
	for _, addon := range m.items(m.kubernetes, "addons") {
		switch {
		case strings.EqualFold(addon.Get("enabled").Scalar(), "false"):
			m.taken[addon] = true
		case strings.EqualFold(addon.Get("name").Scalar(), "appgw-ingress") && m.on(addon, "enabled"):
			m.take(addon, "name")
			ingress = tree.NewObject().Add("sku", cmp.Or(m.carry(addon, "config", "appgw-sku"), tree.String("WAF_v2")))
			if m.master.Get("vnetSubnetID").IsEmpty() {
				ingress.Add("prefix", m.carry(addon, "config", "appgw-subnet"))
			} else {
				ingress.Add("subnet",
					m.placeholder("gatewaySubnet", "give the id of a subnet that holds only gateways", ""))
			}
		}
	}
	return ingress
}

// stamp says where Azure Stack Hub is. Most models leave that for aks-engine to look up.
func (m *apiModel) stamp() *tree.Node {
	stamp := tree.NewObject()
	for _, key := range []string{"resourceManagerEndpoint", "activeDirectoryEndpoint", "tokenAudience"} {
		stamp.Add(key, m.need(m.carry(m.properties, "customCloudProfile", "environment", key), key,
			"the model has none; the stamp's Resource Manager lists its endpoints at /metadata/endpoints?api-version=1.0",
			"https://management.local.azurestack.external"))
	}
	return stamp
}

// cloudConfig declares the azure.json that aks-engine would have written.
func (m *apiModel) cloudConfig(cluster *draft) {
	d := m.declare("CloudConfig", cluster.name, "cluster")
	d.beside = cluster
	config := tree.NewObject().Add("tenantId",
		m.placeholder("tenantId", "a model does not name it; give the id of the subscription's tenant", sampleGUID))
	if principal := m.get(m.properties, "servicePrincipalProfile"); !m.managedIdentity {
		m.keepSecret(m.text(principal, "secret"))
		config.Add("aadClientId",
			m.need(m.carry(principal, "clientId"), "clientId", "give the service principal's client id", sampleGUID)).
			Add("aadClientSecret", m.refer(d, "aadClientSecret", "the service principal's secret"))
	}
	config.Add("identitySystem", m.carry(m.properties, "customCloudProfile", "identitySystem"))
	others := []string{"useInstanceMetadata", "excludeMasterFromStandardLB", "maximumLoadBalancerRuleCount"}
	for _, member := range m.kubernetes.Pairs() {
		key, known := spec.AzureJSONKey(member.Key)
		if known && (strings.HasPrefix(key, "cloudProvider") || slices.Contains(others, key)) {
			config.Add(key, m.carry(m.kubernetes, key))
		}
	}
	d.root.Add("cluster", tree.String(cluster.name)).Add("secrets", filled(d.secrets)).Add("config", config)
}
