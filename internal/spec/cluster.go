package spec

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
)

const (
	clusterMaxOutboundIPs = 16
	clusterMaxTags        = 50
)

var clusterShape = shape{noun: "the Cluster", anchors: true, names: []string{
	"apiVersion", "kind", "name", "mode", "subscription", "resourceGroup", "location", "tags", "azureStack",
	"identity", "network", "outboundIPs", "admin", "kubeadm", "controlPlane", "pools", "ingress",
}}

var (
	clusterNameForm      = lazyForm(`^[A-Za-z]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?$`)
	clusterTelemetryForm = regexp.MustCompile(`^pid-[\w.-]+$`)
	clusterKeyForm       = regexp.MustCompile(`^ssh-(rsa|ed25519) [A-Za-z0-9+/]+=*( [^\pC]*)?$`)
)

// clusterReservedUsers are the names that Azure refuses for an administrator.
var clusterReservedUsers = strings.Fields(`a actuser adm admin admin1 admin2 administrator aspnet backup console david guest john
	owner root server sql support support_388945a0 sys test test1 test2 test3 user user1 user2 user3 user4 user5`)

// clusterSource is where a Cluster's parts were written, for the checks that concern several.
type clusterSource struct {
	top, network, kubeadm, plane, ingress fields
}

func (p *parser) cluster(n *node) {
	before := len(p.problems)
	f, _ := p.fields(field{"a declaration", n}, clusterShape)
	c := &Cluster{
		Header:        p.targetHeader("Cluster", f),
		Subscription:  fold(p.subscription(f.need("subscription", "give the GUID of the cluster's subscription"))),
		ResourceGroup: p.resourceGroup(f.need("resourceGroup", "name a resource group that exists"), 90),
		Location:      p.resourceLocation(f.need("location", "add one, such as location: eastus")),
		Tags:          p.clusterTags(f.get("tags")),
		Stack:         p.clusterStack(f),
		Identity:      p.clusterIdentity(f),
		OutboundIPs:   p.wholeNumber(f.get("outboundIPs"), 0, clusterMaxOutboundIPs),
		Admin:         p.clusterAdmin(f),
	}
	if c.Name != "" && !clusterNameForm().MatchString(c.Name) {
		p.fail(f.lineOf("name"), "Azure's resources cannot be named after "+quote(c.Name), "use up to 63 letters, digits and '-', starting with a letter")
	}
	source := clusterSource{top: f}
	p.clusterKubeadm(c, &source)
	p.clusterNetwork(c, &source)
	p.clusterControlPlane(c, &source)
	p.clusterPools(c, f.get("pools"))
	p.clusterIngress(c, &source)
	// A field that could not be read looks left out, and would be blamed twice.
	if len(p.problems) == before {
		clusterRules{p, c, source}.check()
	}
	c.sound = len(p.problems) == before
	c.Scopes, c.Secrets, c.Summary = []fleet.ID{c.Group()}, c.ownSecrets(), c.summary()
	p.declare(c)
}

func (c *Cluster) summary() string {
	pools := phrase.Count(len(c.Pools), "pool")
	if c.ControlPlane != nil {
		pools = fmt.Sprintf("a control plane of %d and %s", c.ControlPlane.Count, pools)
	}
	return pools + " in " + c.ResourceGroup
}

// ownSecrets lists the secrets that Holdfast reads for the cluster. Azure itself reads certificates.
func (c *Cluster) ownSecrets() (refs []SecretRef) {
	if c.Admin.Password != nil {
		refs = append(refs, *c.Admin.Password)
	}
	if k := c.Kubeadm; k != nil {
		if refs = append(refs, k.Token); k.PKI != nil {
			refs = append(refs, *k.PKI)
		}
	}
	for _, pool := range c.AllPools() {
		refs = slices.AppendSeq(refs, maps.Values(pool.Secrets))
	}
	slices.SortFunc(refs, func(a, b SecretRef) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(refs)
}

func (p *parser) clusterTags(f field) map[string]string {
	tags := p.resourceTags(f)
	for name := range tags {
		if strings.EqualFold(name, ClusterTag) || strings.EqualFold(name, ClusterPoolTag) {
			p.fail(f.line, "Holdfast sets the tag "+quote(name)+" itself", "remove it")
		}
	}
	return tags
}

// clusterStack reads true, false, or an object.
func (p *parser) clusterStack(top fields) *ClusterStack {
	if given := top.get("azureStack"); given.given() && given.isScalar() {
		if isTrue(p.boolean(given)) {
			return &ClusterStack{}
		}
		return nil
	}
	f, ok := top.section("azureStack", "telemetryId")
	if !ok {
		return nil
	}
	return &ClusterStack{TelemetryID: p.matching(f.get("telemetryId"), clusterTelemetryForm, 64, "give an id of the form pid-GUID")}
}

// clusterIdentity reads a type alone, or an object.
func (p *parser) clusterIdentity(top fields) ClusterIdentity {
	f := fields{p: p, noun: "identity", line: top.lineOf("identity")}
	switch given := top.get("identity"); {
	case !given.given():
		return ClusterIdentity{}
	case given.isScalar():
		f.values = map[string]*node{"type": given.node}
	default:
		var ok bool
		if f, ok = top.section("identity", "type", "id", "objectId", "role"); !ok {
			return ClusterIdentity{}
		}
	}
	identity := ClusterIdentity{
		Type: choose(p, f.need("type", "use userAssigned, systemAssigned or servicePrincipal"),
			ClusterUserIdentity, ClusterSystemIdentity, ClusterServicePrincipal),
		ID:   p.clusterID(f.get("id"), identityType),
		Role: p.clusterRole(f.get("role")),
	}
	if identity.Type == "" {
		return identity
	}
	if identity.Type != ClusterUserIdentity {
		f.refuse("is only for type: userAssigned", "remove it", "id")
	}
	if identity.Type != ClusterServicePrincipal {
		f.refuse("is only for type: servicePrincipal", "remove it", "objectId")
		return identity
	}
	object := f.need("objectId", "give the service principal's object id, which is not its client id")
	if id, ok := p.text(object); ok && !fleet.IsSubscription(id) {
		p.fail(object.line, "objectId is not a GUID", "give the service principal's object id")
	} else {
		identity.ObjectID = fold(id)
	}
	return identity
}

func (p *parser) clusterRole(f field) string {
	s, ok := p.text(f)
	if !ok || fleet.IsSubscription(s) {
		return fold(s)
	}
	role := map[string]string{
		"contributor": RoleContributor, "reader": RoleReader, "networkcontributor": RoleNetworkContributor, ClusterNoRole: ClusterNoRole,
	}[strings.ReplaceAll(fold(s), " ", "")]
	if role == "" {
		p.fail(f.line, "role cannot be "+quote(s), "use Contributor, Reader, Network Contributor, none, or a role definition's GUID")
	}
	return role
}

func (p *parser) clusterID(f field, resourceType string) string {
	return string(p.resourceID(f, resourceType, ""))
}

// clusterIDs reads ids in their order, once each.
func (p *parser) clusterIDs(f field, resourceType string) (ids []string) {
	seen := map[string]bool{}
	for _, item := range f.entries() {
		if id := p.clusterID(item, resourceType); !seen[fold(id)] {
			seen[fold(id)], ids = true, append(ids, id)
		}
	}
	return ids
}

func (p *parser) optionalSecret(f field) *SecretRef {
	if !f.given() {
		return nil
	}
	return new(p.secretURL(f))
}

func (p *parser) clusterAdmin(top fields) ClusterAdmin {
	f, _ := top.section("admin", "username", "sshKeys", "password")
	admin := ClusterAdmin{
		Username: cmp.Or(p.matching(f.get("username"), userNameForm, 20, "use letters, digits, '_' and '-', and start with a letter"), "azureuser"),
		Password: p.optionalSecret(f.get("password")),
	}
	if slices.Contains(clusterReservedUsers, fold(admin.Username)) {
		p.fail(f.lineOf("username"), "Azure refuses the username "+quote(admin.Username), "choose another, such as azureuser")
	}
	for _, item := range f.get("sshKeys").entries() {
		// What is refused goes unquoted: it may be the private half.
		key, ok := p.text(item)
		if ok && p.fits(item, 8192) && !clusterKeyForm.MatchString(key) {
			p.fail(item.line, "an entry of sshKeys is not an RSA or Ed25519 public key", "give the one line of a .pub file, which starts with ssh-rsa or ssh-ed25519")
		}
		admin.SSHKeys = append(admin.SSHKeys, key)
	}
	return admin
}
