package spec

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
)

var aksShape = shape{noun: "the AKSCluster", anchors: true, names: []string{
	"apiVersion", "kind", "name", "mode", "subscription", "resourceGroup", "location", "clusterName",
	"kubernetesVersion", "dnsPrefix", "nodeResourceGroup", "tags", "identity", "createRoles",
	"privateCluster", "privateDnsZone", "hubNetworks", "publicFqdn", "authorizedIpRanges",
	"linuxAdminUsername", "sshPublicKey", "network", "nodePools",
}}

var (
	aksNameForm     = lazyForm(`^[A-Za-z0-9]([\w-]{0,61}[A-Za-z0-9])?$`)
	aksPrefixForm   = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?$`)
	aksVersionForm  = regexp.MustCompile(`^v?[1-9]\d?\.(0|[1-9]\d{0,2})(\.(0|[1-9]\d{0,2}))?$`)
	aksKeyForm      = regexp.MustCompile(`^(ssh|ecdsa)-[\w.@-]+ [A-Za-z0-9+/]+=*( [^\pC]*)?$`)
	aksIdentityForm = lazyForm(`^[A-Za-z0-9][\w-]{2,127}$`)
)

func (p *parser) aksCluster(n *node) {
	before := len(p.problems)
	f, _ := p.fields(field{"a declaration", n}, aksShape)
	c := &AKSCluster{
		Header:             p.targetHeader("AKSCluster", f),
		Subscription:       fold(p.subscription(f.need("subscription", "give the GUID of the cluster's subscription"))),
		ResourceGroup:      p.resourceGroup(f.need("resourceGroup", "name the cluster's resource group"), 90),
		Location:           p.resourceLocation(f.need("location", "add one, such as location: eastus")),
		KubernetesVersion:  p.aksVersion(f.get("kubernetesVersion")),
		DNSPrefix:          p.matching(f.get("dnsPrefix"), aksPrefixForm, 54, "use letters, digits and '-', and start and end with a letter or digit"),
		NodeResourceGroup:  p.resourceGroup(f.get("nodeResourceGroup"), 80),
		Tags:               p.resourceTags(f.get("tags")),
		CreateRoles:        isTrue(p.boolean(f.get("createRoles"))),
		PrivateCluster:     isTrue(p.boolean(f.strict("privateCluster"))),
		PrivateDNSZone:     p.aksZone(f.get("privateDnsZone")),
		HubNetworks:        p.aksHubs(f.get("hubNetworks")),
		PublicFQDN:         p.boolean(f.get("publicFqdn")),
		AuthorizedIPRanges: p.aksAuthorizedRanges(f.get("authorizedIpRanges")),
		LinuxAdminUsername: p.matching(f.get("linuxAdminUsername"), userNameForm, 32, "use letters, digits, '_' and '-', and start with a letter"),
		SSHPublicKey:       p.aksKey(f.get("sshPublicKey")),
	}
	c.ClusterName = p.aksClusterName(f, c.Name)
	c.Identity = p.aksIdentity(f.get("identity"), c.Group())
	network, _ := f.section("network", aksNetworkFields...)
	c.Network = p.aksNetwork(network)
	c.NodePools = p.aksPools(f.need("nodePools", "list at least one, with mode: System"), c)
	// A field that could not be read looks left out, and would be blamed twice.
	if len(p.problems) == before {
		p.aksCheckAccess(c, f)
		p.aksCheckNetwork(c, network)
		p.aksNoticeUnused(c, f)
	}
	c.Scopes = []fleet.ID{c.Group()}
	c.Summary = aksSummary(c)
	p.declare(c)
}

func aksSummary(c *AKSCluster) string {
	access := "public"
	if c.PrivateCluster {
		access = "private"
	}
	return fmt.Sprintf("%s cluster in %s, %s", access, c.Location, phrase.Count(len(c.NodePools), "node pool"))
}

func (p *parser) aksClusterName(f fields, name string) string {
	const rule = "up to 63 letters, digits, '_' and '-', starting and ending with a letter or digit"
	if given := f.get("clusterName"); given.given() {
		return p.matching(given, aksNameForm(), 63, "use "+rule)
	}
	if name != "" && !aksNameForm().MatchString(name) {
		p.fail(f.get("name").line, "AKS cannot call a cluster "+quote(name), "add a clusterName of "+rule)
	}
	return name
}

func (p *parser) aksVersion(f field) string {
	return strings.TrimPrefix(p.matching(f, aksVersionForm, MaxNameLength, "give a version such as 1.33 or 1.33.2"), "v")
}

// aksKey never quotes what it refuses, which may be the private half.
func (p *parser) aksKey(f field) string {
	key, ok := p.text(f)
	if ok && p.fits(f, 8192) && !aksKeyForm.MatchString(key) {
		p.fail(f.line, "sshPublicKey is not an OpenSSH public key", "give the one line of a .pub file, which starts like ssh-rsa")
	}
	return key
}

func (p *parser) aksIdentity(f field, group fleet.ID) ResourceID {
	switch s, ok := p.text(f); {
	case !ok || strings.EqualFold(s, "system") || strings.EqualFold(s, "SystemAssigned"):
		return ""
	case strings.EqualFold(s, "UserAssigned"):
		p.fail(f.line, "identity does not say which identity", "give its name or its id")
		return ""
	case aksIdentityForm().MatchString(s):
		return ResourceID(group.String() + "/providers/" + identityType + "/" + s)
	}
	return p.resourceID(f, identityType, "give system, a name in the cluster's resource group, or ")
}

func (p *parser) aksNoticeUnused(c *AKSCluster, f fields) {
	if c.LinuxAdminUsername != "" && c.SSHPublicKey == "" && c.LinuxAdminUsername != "azureuser" {
		p.notice(f.get("linuxAdminUsername").line, "linuxAdminUsername is sent only with an sshPublicKey", "add the key, or remove it")
	}
}

// linkAKSClusters refuses two declarations of one cluster, which would fight.
func (p *parser) linkAKSClusters() {
	first := map[string]*AKSCluster{}
	for _, c := range All[*AKSCluster](p.targets) {
		if slices.Contains([]string{c.Subscription, c.ResourceGroup, c.ClusterName}, "") {
			continue
		}
		key := fold(string(c.Resource()))
		if other := first[key]; other != nil {
			p.file = c.Position.File
			p.fail(c.Position.Line, fmt.Sprintf("cluster %s is already declared at %s", quote(c.ClusterName), other.Position), "keep one declaration of it")
			continue
		}
		first[key] = c
	}
}
