package spec

import (
	"cmp"
	"fmt"
	"net/netip"
)

var aksNetworkFields = []string{"plugin", "pluginMode", "policy", "serviceCidr", "dnsServiceIp", "podCidr", "outboundType", "loadBalancerSku", "subnet"}

func (p *parser) aksNetwork(f fields) AKSNetwork {
	n := AKSNetwork{
		Plugin:       choose(p, f.get("plugin"), "azure", "kubenet"),
		PluginMode:   choose(p, f.get("pluginMode"), "overlay"),
		Policy:       choose(p, f.get("policy"), "azure", "calico"),
		ServiceCIDR:  p.addressRange(f.get("serviceCidr")),
		DNSServiceIP: p.address(f.get("dnsServiceIp")),
		PodCIDR:      p.addressRange(f.get("podCidr")),
		OutboundType: choose(p, f.get("outboundType"), "loadBalancer", "managedNATGateway", "userAssignedNATGateway", "userDefinedRouting"),
		Subnet:       p.resourceID(f.get("subnet"), subnetType, ""),
	}
	if sku := f.get("loadBalancerSku"); sku.given() && fold(sku.text) == "basic" {
		p.fail(sku.line, "the Basic load balancer is retired, and never served a private cluster", "use loadBalancerSku: standard")
	} else {
		n.LoadBalancerSKU = choose(p, sku, "standard")
	}
	return n
}

func (p *parser) aksAuthorizedRanges(f field) []netip.Prefix {
	ranges := p.addressRanges(f)
	if len(f.entries()) > 200 {
		p.fail(f.line, "there are more authorizedIpRanges than AKS's limit of 200", "merge some")
	}
	return ranges
}

// aksCheckNetwork checks that the network's fields fit each other and the pools' subnets.
func (p *parser) aksCheckNetwork(c *AKSCluster, f fields) {
	n := c.Network
	if n.Policy == "azure" && n.Plugin != "azure" {
		p.fail(f.lineOf("policy"), "policy: azure needs plugin: azure", "use that plugin, or policy: calico")
	}
	if n.PluginMode != "" && n.Plugin != "azure" {
		p.fail(f.lineOf("pluginMode"), "pluginMode: overlay needs plugin: azure", "use that plugin, or remove pluginMode")
	}
	if n.PodCIDR.IsValid() && !n.PodRange().IsValid() {
		p.fail(f.lineOf("podCidr"), "with plugin: azure, pods take their addresses from the subnet and not from podCidr", "add pluginMode: overlay, or remove podCidr")
	}
	switch own := c.Spoke() != ""; {
	case !own && (n.OutboundType == "userDefinedRouting" || n.OutboundType == "userAssignedNATGateway"):
		p.fail(f.lineOf("outboundType"), "outboundType: "+n.OutboundType+" needs a subnet of yours", "add network.subnet")
	case own && n.OutboundType == "managedNATGateway":
		p.fail(f.lineOf("outboundType"), "outboundType: managedNATGateway is only for a network that AKS makes", "use userAssignedNATGateway, or remove the subnets")
	}
	p.aksCheckServices(n, f.lineOf("dnsServiceIp", "serviceCidr"))
	p.aksCheckOverlaps(c, f)
}

func (p *parser) aksCheckServices(n AKSNetwork, line int) {
	services := n.ServiceRange()
	switch {
	case services.Bits() <= 12 || services.Bits() > 28:
		p.fail(line, "serviceCidr "+services.String()+" has a size that AKS cannot use", "give a range from /13 to /28")
	case !n.DNSServiceIP.IsValid() && n.ServiceCIDR.IsValid():
		tenth := services.Addr().As4()
		tenth[3] += 10
		p.fail(line, "serviceCidr needs a dnsServiceIp within it", "add dnsServiceIp: "+netip.AddrFrom4(tenth).String())
	case !n.DNSServiceIP.IsValid():
	case !services.Contains(n.DNSServiceIP):
		p.fail(line, fmt.Sprintf("dnsServiceIp %s lies outside the services' range %s", n.DNSServiceIP, services), "give an address within serviceCidr")
	case n.DNSServiceIP.Compare(services.Addr().Next()) <= 0:
		p.fail(line, "dnsServiceIp "+n.DNSServiceIP.String()+" is kept for Kubernetes itself", "give a later address, such as the range's tenth")
	}
}

func (p *parser) aksCheckOverlaps(c *AKSCluster, f fields) {
	type named struct {
		field, words string
		prefix       netip.Prefix
	}
	describe := func(name string, given, used netip.Prefix) named {
		if given.IsValid() {
			return named{name, name + " " + used.String(), used}
		}
		return named{name, "the default " + name + " " + used.String(), used}
	}
	n := c.Network
	ranges := []named{describe("serviceCidr", n.ServiceCIDR, n.ServiceRange()), describe("podCidr", n.PodCIDR, n.PodRange())}
	for _, reserved := range []string{"169.254.0.0/16", "172.30.0.0/16", "172.31.0.0/16", "192.0.2.0/24"} {
		ranges = append(ranges, named{"", reserved + ", which AKS reserves", netip.MustParsePrefix(reserved)})
	}
	if c.Spoke() == "" {
		ranges = append(ranges, named{"", "10.224.0.0/16, the subnet that AKS makes for nodes", netip.MustParsePrefix("10.224.0.0/16")})
	}
	for i, one := range ranges[:2] {
		for _, other := range ranges[i+1:] {
			if one.prefix.Overlaps(other.prefix) {
				p.fail(f.lineOf(cmp.Or(other.field, one.field), one.field), one.words+" overlaps "+other.words, "give each a range of its own")
			}
		}
	}
}
