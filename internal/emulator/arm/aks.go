package arm

import (
	"cmp"
	"net/http"
	"path"
	"slices"
	"strings"
)

const (
	aksProvider   = "Microsoft.ContainerService"
	aksType       = aksProvider + "/managedClusters"
	agentPoolType = aksType + "/agentPools"
	// aksVersion is what a cluster gets that asks for none.
	aksVersion = "1.33"
)

func init() {
	defineType(resourceType{
		name:     aksType,
		validate: checkManagedCluster,
		stored:   storePools,
		finish:   finishManagedCluster,
		render:   renderManagedCluster,
		removed: func(c *Cloud, res *resource) {
			if zone := zoneOf(res); zone != "" {
				c.discard(zone + "/A/" + hostOf(res))
			}
			if text(res.doc, "properties", "nodeResourceGroup") != "" {
				c.discard(nodeGroupOf(res))
			}
		},
	})
	defineType(resourceType{
		name: agentPoolType, validate: checkAgentPool, render: renderAgentPool,
		finish: func(c *Cloud, res *resource) *Error { return c.startNodes(c.resource(res.parent)) },
	})
}

// checkFixed refuses a change to any of the paths, whose keys have dots between them.
func checkFixed(old, doc object, paths ...string) *Error {
	at := func(o object, keys []string) string {
		return string(encode(dig(o, keys[:len(keys)-1]...)[keys[len(keys)-1]]))
	}
	for _, p := range paths {
		if keys := strings.Split(p, "."); !strings.EqualFold(at(old, keys), at(doc, keys)) {
			err := unchangeable(p)
			err.Status = http.StatusBadRequest
			return err
		}
	}
	return nil
}

func checkManagedCluster(c *Cloud, r *request, old *resource, doc object) *Error {
	properties := dig(doc, "properties")
	// As the Azure CLI has it: a subdomain needs a custom zone, and excludes a prefix.
	switch prefix, subdomain := text(properties, "dnsPrefix"), text(properties, "fqdnSubdomain"); {
	case prefix == "" && subdomain == "":
		return invalid("dnsPrefix")
	case subdomain != "" && (prefix != "" || !strings.HasPrefix(zoneMode(doc), "/")):
		return invalid("fqdnSubdomain")
	}
	fill(properties, object{
		"kubernetesVersion": aksVersion, "networkProfile": object{}, "powerState": object{"code": "Running"},
		"nodeResourceGroup": "MC_" + r.group + "_" + r.at.name + "_" + text(doc, "location"),
	})
	fill(dig(properties, "networkProfile"), object{
		"serviceCidr":     "10.0.0.0/16",
		"dnsServiceIP":    "10.0.0.10",
		"outboundType":    "loadBalancer",
		"loadBalancerSku": "standard",
	})
	if user := clusterIdentity(doc); user != "" && !c.exists(user) {
		return invalid("identity")
	}
	err := cmp.Or(needLocation(doc), c.checkRegistered(r.subscription, aksProvider), c.checkZone(doc),
		c.checkProfiles(r, old, doc))
	if err != nil || old == nil {
		return err
	}
	if mode := zoneMode(doc); mode != "none" && !strings.EqualFold(mode, zoneMode(old.doc)) {
		return invalid("privateDNSZone")
	}
	return checkFixed(old.doc, doc, "location", "properties.dnsPrefix", "properties.fqdnSubdomain",
		"properties.nodeResourceGroup", "properties.networkProfile.serviceCidr")
}

func (c *Cloud) checkProfiles(r *request, old *resource, cluster object) *Error {
	profiles := objects(dig(cluster, "properties")["agentPoolProfiles"])
	if old == nil && !slices.ContainsFunc(profiles, func(p object) bool { return p["mode"] == "System" }) {
		return invalid("agentPoolProfiles")
	}
	for _, profile := range profiles {
		if old != nil && c.resource(r.at.id+"/agentPools/"+text(profile, "name")) == nil {
			return badRequest("A new agent pool was introduced, which takes an operation on the pool itself.")
		}
		if err := c.checkProfile(cluster, profile); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cloud) checkProfile(cluster, profile object) *Error {
	for _, readOnly := range []string{"provisioningState", "eTag", "currentOrchestratorVersion"} {
		delete(profile, readOnly)
	}
	fill(profile, object{
		"orchestratorVersion": text(cluster, "properties", "kubernetesVersion"),
		"powerState":          object{"code": "Running"},
	})
	if subnet := text(profile, "vnetSubnetID"); subnet != "" && !c.exists(subnet) {
		return invalid("vnetSubnetID")
	}
	return nil
}

// storePools keeps a cluster's profiles as its pools, which then are the truth.
func storePools(c *Cloud, res *resource) {
	properties := dig(res.doc, "properties")
	for _, profile := range objects(properties["agentPoolProfiles"]) {
		at, _ := parseAddress(res.id + "/agentPools/" + text(profile, "name"))
		delete(profile, "name")
		if old := c.resource(at.id); old != nil {
			old.doc["properties"] = profile
		} else {
			c.keep(at, object{"properties": profile})
		}
	}
	delete(properties, "agentPoolProfiles")
}

func finishManagedCluster(c *Cloud, res *resource) *Error {
	if text(res.doc, "properties", "nodeResourceGroup") == "" {
		return nil // seeded, with no more than a test needs
	}
	err := c.publishAPI(res)
	if err == nil && res.private == nil {
		if err = c.startNodes(res); err == nil {
			res.private = "its nodes have joined"
		}
	}
	return err
}

// patchOf is the version that runs when one is asked for, with or without a patch.
func patchOf(version string) string {
	if strings.Count(version, ".") == 1 {
		return version + ".4"
	}
	return version
}

func renderManagedCluster(c *Cloud, r *request, res *resource, body object) {
	body["eTag"] = res.etag
	delete(body, "etag")
	properties := dig(body, "properties")
	profiles := []object{}
	for _, pool := range c.childrenOf(res.id, agentPoolType) {
		profile := dig(c.body(r, pool), "properties")
		profile["name"], profiles = pool.name, append(profiles, profile)
	}
	properties["agentPoolProfiles"], properties["currentKubernetesVersion"] = profiles, patchOf(text(properties,
		"kubernetesVersion"))
	if res.unique == "" {
		return
	}
	properties["fqdn"] = hostOf(res) + ".hcp." + apiDomain(text(body, "location"))
	if zone := zoneOf(res); zone != "" {
		properties["privateFQDN"] = hostOf(res) + "." + path.Base(zone)
	}
}

func checkAgentPool(c *Cloud, r *request, old *resource, doc object) *Error {
	cluster := c.resource(r.at.parent)
	profile := dig(doc, "properties")
	switch {
	case profile == nil:
		return invalid("properties")
	case cluster.op != nil:
		return notAllowed("Another operation is in progress on cluster '%s'.", cluster.name)
	}
	if err := cmp.Or(c.checkZone(cluster.doc), c.checkProfile(cluster.doc, profile)); err != nil || old == nil {
		return err
	}
	return checkFixed(old.doc, doc, "properties.vmSize", "properties.osDiskSizeGB", "properties.osDiskType",
		"properties.maxPods",
		"properties.availabilityZones", "properties.vnetSubnetID")
}

func renderAgentPool(_ *Cloud, _ *request, res *resource, body object) {
	delete(body, "etag")
	merge(dig(body, "properties"), object{
		"eTag":                       res.etag,
		"currentOrchestratorVersion": patchOf(text(body, "properties", "orchestratorVersion")),
	})
}
