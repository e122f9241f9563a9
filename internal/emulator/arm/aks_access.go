package arm

import (
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
)

// builtInActions are those of the roles that matter to a cluster's network.
var builtInActions = map[string][]string{
	"8e3af657-a8ff-443c-a75c-2fe8c4bcb635": {"*"},                                             // Owner
	"b24988ac-6180-42a0-ab88-20f7382dd24c": {"*"},                                             // Contributor
	"acdd72a7-3385-48ef-bd42-f606fba81ae7": {"*/read"},                                        // Reader
	"4d97b98b-1d4f-4787-a291-c67834d212e7": {"Microsoft.Network/*"},                           // Network Contributor
	"b12aa53e-6015-4669-85d0-8515ebb3ae7f": {zoneType + "/*", virtualNetworkType + "/join/*"}, // Private DNS Zone Contributor
}

type roleDelay time.Duration

// DelayRoles sets how long after its creation AKS first honours a role assignment.
func (c *Cloud) DelayRoles(d time.Duration) {
	c.locked(func() { *stateOf[roleDelay](c) = roleDelay(d) })
}

// clusterMay reports whether a cluster's user-assigned identity may take an action on a resource.
func (c *Cloud) clusterMay(cluster object, action, id string) bool {
	principal := text(c.userIdentity(clusterIdentity(cluster)), "principalId")
	for _, assignment := range c.resourcesOf(assignmentType) {
		if principalOf(assignment.doc) != principal || !within(id, assignment.parent) ||
			c.now.Sub(assignment.created) < time.Duration(*stateOf[roleDelay](c)) {
			continue
		}
		patterns := slices.Clone(builtInActions[roleOf(assignment.doc)])
		if custom := c.resource(text(assignment.doc, "properties", "roleDefinitionId")); custom != nil {
			for _, permission := range objects(dig(custom.doc, "properties")["permissions"]) {
				patterns = append(patterns, texts(permission["actions"])...)
			}
		}
		if anyAction(patterns...).MatchString(action) {
			return true
		}
	}
	return false
}

func clusterIdentity(cluster object) string {
	for id := range dig(cluster, "identity", "userAssignedIdentities") {
		return id
	}
	return ""
}

// zoneMode is system, none or a zone's id, and "" for a public cluster.
func zoneMode(cluster object) string {
	access := dig(cluster, "properties", "apiServerAccessProfile")
	switch mode := text(access, "privateDNSZone"); {
	case access["enablePrivateCluster"] != true:
		return ""
	case mode == "":
		return "system"
	case !strings.HasPrefix(mode, "/"):
		return strings.ToLower(mode)
	default:
		return mode
	}
}

func apiDomain(location string) string {
	switch location = strings.ToLower(location); {
	case strings.HasPrefix(location, "usgov"), strings.HasPrefix(location, "usdod"):
		return location + ".cx.aks.containerservice.azure.us"
	case strings.HasPrefix(location, "china"):
		return location + ".cx.prod.service.azk8s.cn"
	}
	return location + ".azmk8s.io"
}

// checkZone is what AKS asks of a private cluster's zone before any write.
func (c *Cloud) checkZone(cluster object) *Error {
	zone := zoneMode(cluster)
	refuse := func(code, format string, args ...any) *Error {
		return refusal(http.StatusBadRequest, code, format, args...)
	}
	name := regexp.MustCompile(`(?i)^([a-z0-9-]{1,32}\.)?privatelink\.` +
		regexp.QuoteMeta(apiDomain(text(cluster, "location"))) + `$`)
	at, _ := parseAddress(zone)
	switch {
	case zone == "none" &&
		dig(cluster, "properties", "apiServerAccessProfile")["enablePrivateClusterPublicFQDN"] == false:
		return refuse("NonePrivateDNSZonePublicFQDNDisabledError",
			"A private cluster without a zone needs its public FQDN.")
	case zone == "" || zone == "system" || zone == "none":
		return nil
	case !at.is(zoneType) || !name.MatchString(at.name):
		return refuse("InvalidPrivateDNSZoneResourceID",
			"The private DNS zone '%s' is not named for the cluster's region.",
			zone)
	case clusterIdentity(cluster) == "":
		return refuse("SystemAssignedIdentityNotSupportedForCustomPrivateDNSZone",
			"A custom private DNS zone needs a user-assigned identity.")
	case c.resource(zone) == nil:
		return refuse("PrivateDNSZoneResourceNotFoundError", "The private DNS zone '%s' was not found.", zone)
	}
	for _, action := range []string{zoneType + "/read", zoneType + "/write"} {
		if !c.clusterMay(cluster, action, zone) {
			return refuse("CustomPrivateDNSZoneMissingPermissionError",
				"The cluster's identity may not take the action %s on the private DNS zone %s.",
				action, zone)
		}
	}
	return c.checkRegistered(at.subscription, aksProvider)
}

// zoneOf is the id of a private cluster's zone, or "".
func zoneOf(cluster *resource) string {
	switch mode := zoneMode(cluster.doc); mode {
	case "none":
		return ""
	case "system":
		return nodeGroupOf(cluster) + "/providers/" + zoneType + "/" + cluster.unique + ".privatelink." +
			apiDomain(text(cluster.doc, "location"))
	default:
		return mode
	}
}

func nodeGroupOf(cluster *resource) string {
	return GroupID(cluster.subscription, text(cluster.doc, "properties", "nodeResourceGroup"))
}

// networkOf is where a cluster's nodes are, and whether AKS makes that network.
func (c *Cloud) networkOf(cluster *resource) (id string, managed bool) {
	for _, pool := range c.childrenOf(cluster.id, agentPoolType) {
		if subnet := text(pool.doc, "properties", "vnetSubnetID"); subnet != "" {
			return path.Dir(path.Dir(subnet)), false
		}
	}
	return nodeGroupOf(cluster) + "/providers/" + virtualNetworkType + "/aks-vnet", true
}

// publishAPI does AKS's own part: the system zone, the record, and the link to
// the cluster's network. It never links another.
func (c *Cloud) publishAPI(cluster *resource) *Error {
	zone := zoneOf(cluster)
	network, managed := c.networkOf(cluster)
	if managed && c.resource(network) == nil {
		c.seed(network, object{"location": text(cluster.doc, "location")})
	}
	if zone == "" {
		return nil
	}
	if c.resource(zone) == nil {
		c.seed(zone, object{"location": "global"})
	}
	c.seed(zone+"/A/"+hostOf(cluster), object{})
	if c.linkBetween(zone, network) != nil {
		return nil
	}
	fault := c.checkOneZone(zone, network)
	if !managed && clusterIdentity(cluster.doc) != "" &&
		!c.clusterMay(cluster.doc, virtualNetworkType+"/join/action", network) {
		fault = &Error{Message: "The cluster's identity may not join the virtual network."}
	}
	if fault != nil {
		return &Error{
			Code:    "CreateOrUpdateVirtualNetworkLinkFailed",
			Message: "The virtual network could not be linked to the zone. " + fault.Message,
		}
	}
	name := hostOf(cluster)
	if c.opts.Switches.AKSNamesLinkAfterNetwork {
		name = path.Base(network)
	}
	c.seed(zone+"/virtualNetworkLinks/"+name, object{
		"location":   "global",
		"properties": object{"virtualNetwork": object{"id": strings.ToLower(network)}},
	})
	return nil
}

func hostOf(cluster *resource) string {
	if subdomain := text(cluster.doc, "properties", "fqdnSubdomain"); subdomain != "" {
		return subdomain
	}
	return text(cluster.doc, "properties", "dnsPrefix") + "-" + cluster.unique[:8]
}

// startNodes fails as nodes do that cannot resolve their API.
func (c *Cloud) startNodes(cluster *resource) *Error {
	if network, _ := c.networkOf(cluster); zoneOf(cluster) == "" || c.resolves(network, zoneOf(cluster)) {
		return nil
	}
	return &Error{Code: "VMExtensionProvisioningError", Message: "VM has reported a failure when processing extension 'vmssCSE': " +
		"VMExtensionError_K8SAPIServerDNSLookupFail, exit status 52."}
}
