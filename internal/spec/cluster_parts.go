package spec

import (
	"net/url"
	"slices"
	"strings"

	"holdfast/internal/document"
	"holdfast/internal/fleet"
)

// ClusterPart is something that kubeadm does not bring, and that a cluster is of no use without.
type ClusterPart string

// The parts.
const (
	NetworkPluginPart    ClusterPart = "networkPlugin"
	CloudControllerPart  ClusterPart = "cloudController"
	CloudNodeManagerPart ClusterPart = "cloudNodeManager"
	CloudConfigPart      ClusterPart = "cloudConfig"
	WindowsKubeProxyPart ClusterPart = "windowsKubeProxy"
)

var clusterPartsType = document.Convert(
	document.List(document.OneOf(
		NetworkPluginPart, CloudControllerPart, CloudNodeManagerPart, CloudConfigPart, WindowsKubeProxyPart,
	)),
	func(parts []ClusterPart) []ClusterPart { return slices.Compact(slices.Sorted(slices.Values(parts))) },
)

var partNouns = map[ClusterPart]string{
	NetworkPluginPart:    "a network plugin",
	CloudControllerPart:  "the cloud controller manager",
	CloudNodeManagerPart: "cloud-node-manager",
	CloudConfigPart:      "an enforced CloudConfig that names it",
	WindowsKubeProxyPart: "a kube-proxy for Windows",
}

// partSigns tell, by a manifest's URL or text, what it installs.
var partSigns = map[ClusterPart]document.Form{
	NetworkPluginPart: document.NewForm(
		`\bcni\b|calico|tigera|canal|cilium|flannel|antrea|weave|kube-router|azure-vnet`),
	CloudControllerPart:  document.NewForm(`cloud-controller-manager`),
	CloudNodeManagerPart: document.NewForm(`cloud-node-manager`),
	WindowsKubeProxyPart: document.NewForm(`kube-?proxy`),
}

// placeholderHost matches the names that are reserved for examples.
var placeholderHost = document.NewForm(`(^|\.)example\.(com|net|org)$`)

var manifestType = document.Text(readManifest).Like(`^https://|\n|^\s*\{`)

// IsManifestURL tells a manifest's URL from its text.
func IsManifestURL(manifest string) bool { return strings.HasPrefix(manifest, "https://") }

func readManifest(r *document.Reader, v document.Value) string {
	text := strings.TrimSpace(v.Text)
	if !v.IsSingle() || !strings.Contains(text, "\n") && !strings.HasPrefix(text, "{") {
		return readPlainURL(r, v)
	}
	text, ok := r.RawText(v)
	text = strings.ReplaceAll(text, "\r\n", "\n")
	switch {
	case !ok:
	case !strings.Contains(text, "apiVersion") || IsManifestURL(text) || strings.ContainsRune(text, 0):
		r.Fail(v.Line, "this is neither a URL nor a Kubernetes manifest",
			"give one https URL, or YAML with an apiVersion")
	case LooksSecret("", text):
		r.RefuseNew(
			v.Line,
			"a literal in a manifest looks like a secret"+guessable,
			"create that Secret in another way",
		)
	}
	return text
}

// completeClusters gives each Cluster what it takes from its CloudConfig, and refuses one that plainly lacks a part.
func completeClusters(s *Source) {
	for _, c := range All[*Cluster](s.Targets) {
		if !c.valid || c.Kubeadm == nil {
			continue
		}
		c.cloudConfig = firstCloudConfig(s.Targets, c.Name)
		if cause, remedy := c.Incomplete(); cause != "" {
			s.File = c.Position.File
			s.RefuseNew(c.Kubeadm.line, cause, remedy)
		}
	}
}

// Kubeconfig says how the cluster's API server is reached, or returns nil. borrowed is set if it is a CloudConfig's.
func (c *Cluster) Kubeconfig() (kubeconfig *CloudConfigKubeconfig, borrowed bool) {
	switch {
	case c.Kubeadm == nil:
		return nil, false
	case c.Kubeadm.Kubeconfig == nil && c.cloudConfig != nil && c.cloudConfig.Kubernetes != nil:
		return &c.cloudConfig.Kubernetes.Kubeconfig, true
	}
	return c.Kubeadm.Kubeconfig, false
}

// Incomplete says which parts a new control plane would plainly lack, or returns "".
func (c *Cluster) Incomplete() (cause, remedy string) {
	var nouns, names []string
	for _, part := range c.neededParts() {
		if !c.mayHave(part) {
			nouns = append(nouns, partNouns[part])
			names = append(names, string(part))
		}
	}
	if len(nouns) == 0 {
		return "", ""
	}
	cause = "the cluster would not work: it lacks " + strings.Join(nouns, " and ")
	remedy = "declare what it lacks, as examples/clusters/kubernetes.yaml does, or say under kubeadm that it is " +
		"installedElsewhere: [" + strings.Join(names, ", ") + "]"
	return cause, remedy
}

func (c *Cluster) neededParts() []ClusterPart {
	if c.Kubeadm == nil || c.ControlPlane == nil {
		return nil
	}
	parts := []ClusterPart{NetworkPluginPart}
	if c.Kubeadm.CloudProvider {
		parts = append(parts, CloudControllerPart, CloudNodeManagerPart, CloudConfigPart)
	}
	if slices.ContainsFunc(c.Pools, func(pool *ClusterPool) bool { return pool.Join && pool.OS == fleet.Windows }) {
		parts = append(parts, WindowsKubeProxyPart)
	}
	return parts
}

func (c *Cluster) mayHave(part ClusterPart) bool {
	switch {
	case slices.Contains(c.Kubeadm.InstalledElsewhere, part):
		return true
	case part == CloudConfigPart:
		return c.cloudConfig != nil && (c.cloudConfig.Mode != Audit || c.Mode == Audit)
	}
	return slices.ContainsFunc(c.Kubeadm.Manifests, func(manifest string) bool { return mayInstall(manifest, part) })
}

// mayInstall gives the benefit of the doubt to a manifest that shows no sign of any part.
func mayInstall(manifest string, part ClusterPart) bool {
	manifest = document.Fold(manifest)
	if IsManifestURL(manifest) {
		link, err := url.Parse(manifest)
		if err != nil || placeholderHost.MatchString(link.Hostname()) {
			return false
		}
	} else if !strings.Contains(manifest, "image") {
		return false // it runs nothing, or only adjusts another
	}
	known := false
	for _, sign := range partSigns {
		known = known || sign.MatchString(manifest)
	}
	return !known || partSigns[part].MatchString(manifest)
}

// groupLabel is the cluster's resource group as a label's value, or "" if nodes do not get that label.
func (c *Cluster) groupLabel() string {
	if !c.Kubeadm.CloudProvider || !labelValueForm.MatchString(c.ResourceGroup) {
		return ""
	}
	return document.Fold(c.ResourceGroup)
}
