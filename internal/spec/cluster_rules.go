package spec

import (
	"slices"

	"holdfast/internal/fleet"
)

// clusterRules checks the parts of a Cluster against each other, and fills in the defaults that depend on several.
type clusterRules struct {
	p *parser
	*Cluster
	source clusterSource
}

func (r clusterRules) check() {
	if len(r.AllPools()) == 0 {
		r.p.fail(r.source.top.lineOf("pools"), "the Cluster has no machines", "list pools, or add a controlPlane")
		return
	}
	r.admin()
	r.kubeadm()
	r.network()
	r.outbound()
	top := r.source.top
	managed := r.Identity.Type == ClusterUserIdentity || r.Identity.Type == ClusterSystemIdentity
	switch {
	case r.Stack != nil && managed:
		r.p.fail(top.lineOf("identity"), "Azure Stack Hub has no managed identities", "use type: servicePrincipal")
	case r.Ingress == nil:
	case r.Stack != nil:
		r.p.fail(top.lineOf("ingress"), "Azure Stack Hub has no Application Gateway", "remove ingress")
	case r.Identity.Type != ClusterUserIdentity && r.Identity.Type != ClusterServicePrincipal:
		r.p.fail(top.lineOf("ingress"), "ingress needs one principal that may use the gateway's identity", "add identity: userAssigned, or a servicePrincipal")
	}
}

func (r clusterRules) admin() {
	has := func(os fleet.OS) bool {
		return slices.ContainsFunc(r.AllPools(), func(pool *ClusterPool) bool { return pool.OS == os })
	}
	line := r.source.top.lineOf("admin")
	if has(fleet.Linux) && len(r.Admin.SSHKeys) == 0 {
		r.p.fail(line, "Linux machines need an SSH key", "add admin: {sshKeys: [ssh-ed25519 …]}")
	}
	if has(fleet.Windows) && r.Admin.Password == nil {
		r.p.fail(line, "Windows machines need a password", "add admin: {password: https://VAULT.vault.azure.net/secrets/NAME}")
	}
}

// outbound decides on the pools' load balancer. A machine can be behind only one public load balancer.
func (r clusterRules) outbound() {
	given, line := r.source.top.get("outboundIPs").given(), r.source.top.lineOf("outboundIPs")
	own := slices.IndexFunc(r.Pools, func(pool *ClusterPool) bool { return len(pool.BackendPools) > 0 })
	switch {
	case r.Stack != nil:
		if r.OutboundIPs > 0 {
			r.p.fail(line, "Azure Stack Hub has no Standard load balancer for outboundIPs", "remove it: machines there reach out without one")
		}
		return
	case own >= 0:
		if r.OutboundIPs > 0 {
			r.p.notice(line, "the load balancer is left out, since "+r.Pools[own].noun()+" brings its own backendPools", "remove outboundIPs")
		}
		r.OutboundIPs = 0
	case !given && len(r.Pools) > 0 && (r.CreatesNetwork() || r.ControlPlane != nil):
		r.OutboundIPs = 1
	}
	if r.CreatesNetwork() && r.OutboundIPs == 0 && slices.ContainsFunc(r.Pools, func(pool *ClusterPool) bool { return len(pool.BackendPools) == 0 }) {
		r.p.notice(line, "a new network has no way out to the Internet, so a pool behind no load balancer has none", "give the subnet a NAT gateway, or the pool backendPools")
	}
}
