package bootstrap

import (
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"holdfast/internal/jsonvalue"
)

const (
	kubeadmAPI = "kubeadm.k8s.io/v1beta4"
	// certificateValidity is ten years, which is what kubeadm gives a certificate authority.
	certificateValidity = "87600h"
)

// GroupLabel is how the cloud controller manager finds a node that is outside its own resource group.
const GroupLabel = "kubernetes.azure.com/resource-group"

// Node makes a machine a Kubernetes node, by kubeadm.
type Node struct {
	// Host and Port are the API server's. With an Address, the machine's hosts file maps Host to it.
	Host, Port, Address string
	// Token names the secret that holds the bootstrap token.
	Token, CACertHash string
	CloudProvider     bool
	MaxPods           int
	Labels            map[string]string
	Taints            []string // key[=value]:effect
	// Group, if set, is the value of GroupLabel.
	Group        string
	ControlPlane *ControlPlane
}

// ControlPlane is what the machines of a control plane need besides.
type ControlPlane struct {
	Cluster, Version     string
	PodCIDR, ServiceCIDR string
	// PKI names the secret that holds the certificate authorities: a gzipped tar file, in base64.
	PKI      string
	CertSANs []string
	// Manifests are URLs, or texts.
	Manifests []string
	// AwaitsOthers is set if the node cannot be Ready until somebody else has installed something.
	AwaitsOthers bool
}

type typeMeta struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

type argument struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

type registration struct {
	CRISocket string     `json:"criSocket,omitempty"`
	Arguments []argument `json:"kubeletExtraArgs,omitempty"`
	Taints    []taint    `json:"taints,omitempty"`
}

type joinConfiguration struct {
	typeMeta
	Discovery struct {
		BootstrapToken struct {
			Endpoint string   `json:"apiServerEndpoint"`
			Token    string   `json:"token"`
			Hashes   []string `json:"caCertHashes"`
		} `json:"bootstrapToken"`
	} `json:"discovery"`
	Registration registration `json:"nodeRegistration"`
	ControlPlane *struct{}    `json:"controlPlane,omitempty"`
}

type token struct {
	Token string `json:"token"`
	TTL   string `json:"ttl"`
}

type initConfiguration struct {
	typeMeta
	Tokens       []token      `json:"bootstrapTokens"`
	Registration registration `json:"nodeRegistration"`
}

type clusterConfiguration struct {
	typeMeta
	Name       string `json:"clusterName"`
	Version    string `json:"kubernetesVersion"`
	Endpoint   string `json:"controlPlaneEndpoint"`
	Validity   string `json:"certificateValidityPeriod,omitempty"`
	Networking struct {
		Pods     string `json:"podSubnet,omitempty"`
		Services string `json:"serviceSubnet"`
	} `json:"networking"`
	APIServer struct {
		CertSANs []string `json:"certSANs"`
	} `json:"apiServer"`
	ControllerManager struct {
		Arguments []argument `json:"extraArgs,omitempty"`
	} `json:"controllerManager"`
}

func (n *Node) token() string { return "${secret:" + n.Token + "}" }

func (n *Node) cloudProvider() []argument {
	if !n.CloudProvider {
		return nil
	}
	return []argument{{"cloud-provider", "external"}}
}

func (n *Node) withGroupLabel() *Node {
	labelled := *n
	if n.Group != "" {
		labelled.Labels = map[string]string{GroupLabel: n.Group}
		maps.Copy(labelled.Labels, n.Labels)
	}
	return &labelled
}

// labels lists them as the kubelet takes them.
func (n *Node) labels() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(n.Labels)) {
		pairs = append(pairs, name+"="+n.Labels[name])
	}
	return strings.Join(pairs, ",")
}

// kubeletFlags are those that kubeadm makes of a worker's registration.
func (n *Node) kubeletFlags() string {
	var flags []string
	for _, a := range n.registration().Arguments {
		flags = append(flags, "--"+a.Name+"="+a.Value)
	}
	if len(n.Taints) > 0 {
		flags = append(flags, "--register-with-taints="+strings.Join(n.Taints, ","))
	}
	return strings.Join(flags, " ")
}

func (n *Node) registration() registration {
	r := registration{Arguments: n.cloudProvider()}
	if n.MaxPods > 0 {
		r.Arguments = append(r.Arguments, argument{"max-pods", strconv.Itoa(n.MaxPods)})
	}
	if len(n.Labels) > 0 {
		r.Arguments = append(r.Arguments, argument{"node-labels", n.labels()})
	}
	for _, text := range n.Taints {
		pair, effect, _ := strings.Cut(text, ":")
		key, value, _ := strings.Cut(pair, "=")
		r.Taints = append(r.Taints, taint{key, value, effect})
	}
	// Any taint would replace the one that kubeadm gives a control plane.
	usual := taint{Key: "node-role.kubernetes.io/control-plane", Effect: "NoSchedule"}
	if n.ControlPlane != nil && !slices.ContainsFunc(r.Taints, func(t taint) bool { return t.Key == usual.Key }) {
		r.Taints = append(r.Taints, usual)
	}
	return r
}

func (n *Node) joinConfiguration(windows bool) string {
	c := joinConfiguration{typeMeta: typeMeta{kubeadmAPI, "JoinConfiguration"}, Registration: n.registration()}
	by := &c.Discovery.BootstrapToken
	by.Endpoint = net.JoinHostPort(n.Host, n.Port)
	by.Token = n.token()
	by.Hashes = []string{n.CACertHash}
	if windows {
		c.Registration.CRISocket = "npipe:////./pipe/containerd-containerd"
	}
	if n.ControlPlane != nil {
		c.ControlPlane = &struct{}{}
	}
	return string(jsonvalue.Encode(c)) + "\n"
}

// initConfiguration makes a token that never expires, so that a scale set can grow on any day
// with the model that it has.
func (n *Node) initConfiguration(validity string) string {
	plane := n.ControlPlane
	cluster := clusterConfiguration{
		typeMeta: typeMeta{kubeadmAPI, "ClusterConfiguration"},
		Name:     plane.Cluster, Version: "v" + plane.Version, Endpoint: net.JoinHostPort(n.Host, n.Port),
	}
	cluster.Validity = validity
	cluster.Networking.Pods = plane.PodCIDR
	cluster.Networking.Services = plane.ServiceCIDR
	cluster.APIServer.CertSANs = append([]string{n.Address}, plane.CertSANs...)
	cluster.ControllerManager.Arguments = n.cloudProvider()
	first := initConfiguration{typeMeta{kubeadmAPI, "InitConfiguration"}, []token{{n.token(), "0s"}}, n.registration()}
	// A file that starts with a brace would be taken for a single JSON document.
	return "---\n" + string(jsonvalue.Encode(first)) + "\n---\n" + string(jsonvalue.Encode(cluster)) + "\n"
}
