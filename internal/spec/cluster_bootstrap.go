package spec

import (
	"encoding/json"
	"net"
	"slices"
	"strconv"
	"strings"

	"holdfast/internal/document"
	"holdfast/internal/fleet"
	"holdfast/internal/spec/bootstrap"
)

// bootFile is a CloudConfig's file, which the bootstrap writes first, and only where there is none yet.
type bootFile struct {
	*CloudConfig
	declared, content string // made once for all pools
}

// bootWith has a cluster's machines hold azure.json from their first boot.
func bootWith(s *Source, c *Cluster, config *CloudConfig) {
	c.azureJSON = &bootFile{
		CloudConfig: config,
		declared:    string(config.DeclaredDocument()),
		content:     string(config.Document()),
	}
	if c.valid {
		bootstrapCluster(s, c)
	}
}

// bootstrapCluster gives each pool its bootstrap, in place of any that it has.
func bootstrapCluster(s *Source, c *Cluster) {
	defer func(file string) { s.File = file }(s.File)
	s.File = c.Position.File
	var declared []*ExtensionSet
	for _, set := range s.sets {
		if set.Cluster == "" {
			declared = append(declared, set.ExtensionSet)
		}
	}
	for _, pool := range c.AllPools() {
		set := bootstrapSet(s, c, pool)
		switch {
		case set == nil:
		case pool.Bootstrap == nil:
			pool.Bootstrap = set
			draft := draftOf(set)
			draft.nameLine = pool.line
			s.sets = append(s.sets, draft)
		default:
			*pool.Bootstrap = *set
		}
		checkPoolExtensions(s, c, pool, declared)
	}
}

// bootstrapSet returns nil for a pool whose machines have nothing to do.
func bootstrapSet(s *Source, c *Cluster, pool *ClusterPool) *ExtensionSet {
	machine, secrets := c.machine(pool)
	if machine.Node == nil && machine.Script == "" && len(machine.Files) == 0 {
		return nil
	}
	command, err := machine.Command()
	if err != nil {
		s.Fail(
			pool.line,
			"the bootstrap of "+pool.noun()+" is too long: "+err.Error(),
			"shorten the script, and have it download the rest",
		)
		return nil
	}
	if command.Sent == nil {
		s.RefuseNew(
			pool.line,
			"the bootstrap of "+pool.noun()+" is too long for Holdfast's current boot script, so it gets the first one",
			"shorten the script, and have it download the rest",
		)
	}
	e := Extension{
		Name:      ClusterBootstrapName,
		Publisher: "Microsoft.Azure.Extensions",
		Type:      "CustomScript",
		Version:   "2.0",
		// Azure orders only extensions that have settings.
		Settings:          json.RawMessage("{}"),
		ProtectedSettings: command.Protected,
		Sent:              command.Sent,
		SecretNames:       command.Secrets,
		LiteralSecret:     holdsLiteralSecret(machine),
	}
	if machine.Windows {
		e.Publisher = "Microsoft.Compute"
		e.Type = "CustomScriptExtension"
		e.Version = "1.9"
	}
	return &ExtensionSet{
		Ownership: c.Ownership,
		Name:      c.Prefix() + "." + pool.Name + ".bootstrap",
		Cluster:   c.Name,
		Position:  s.At(pool.line),
		// The tag leaves out a scale set of the same name that is somebody else's.
		Match: Selector{
			Subscriptions:  []string{c.Subscription},
			ResourceGroups: []string{document.Fold(c.ResourceGroup)},
			Names:          []string{document.Fold(pool.ResourceName)},
			Tags:           map[string][]string{ClusterTag: {c.Prefix()}},
			OS:             pool.OS,
		},
		Mode:       c.Mode,
		Undeclared: Keep,
		Write:      Separate,
		Rollout:    Rollout{BatchPercent: DefaultBatchPercent},
		Secrets:    secrets,
		Extensions: []Extension{e},
	}
}

func holdsLiteralSecret(m bootstrap.Machine) bool {
	looksSecret := func(text string) bool { return !IsManifestURL(text) && LooksSecret("", text) }
	if m.Node != nil && m.Node.ControlPlane != nil && slices.ContainsFunc(m.Node.ControlPlane.Manifests, looksSecret) {
		return true
	}
	return LooksSecret("", m.Script)
}

// machine says what a pool's machines are to do, and where the secrets that it names are.
// Those names go into the bootstrap's digest, and must not change.
func (c *Cluster) machine(pool *ClusterPool) (bootstrap.Machine, map[string]SecretRef) {
	m := bootstrap.Machine{Windows: pool.OS == fleet.Windows, Script: pool.Script, Variables: map[string]string{}}
	secrets := map[string]SecretRef{}
	use := func(name string, ref SecretRef) string {
		secrets[name] = ref
		return name
	}
	if file := c.azureJSON; file != nil {
		refer := func(name string) string { return referenceStart + use("file0."+name, file.SecretRefs[name]) + "}" }
		place := file.Nodes.On(pool.OS)
		m.Files = []bootstrap.File{{
			Path: place.Path,
			JSON: ReplaceSecrets(file.declared, refer),
			Sent: ReplaceSecrets(file.content, refer),
		}}
		if path := file.CertificatePath(); path != "" && !m.Windows {
			m.CertificatePath = path
			m.Certificate = use("certificate", file.SecretRefs[ClientCertificateSecret])
		}
		if c.Stack.hasEndpoints() {
			m.Files = append(m.Files, c.Stack.environmentFile(pool.OS))
			m.Refresh = true
			m.Readers = place.Restart
		}
	}
	for name, ref := range pool.Secrets {
		m.Variables[name] = use("script."+name, ref)
	}
	if !pool.Join {
		return m, secrets
	}
	k := c.Kubeadm
	m.Node = &bootstrap.Node{
		Token:         use("token", k.Token),
		CACertHash:    k.CACertHash,
		CloudProvider: k.CloudProvider,
		MaxPods:       pool.MaxPods,
		Labels:        pool.Labels,
		Taints:        pool.Taints,
		Group:         c.groupLabel(),
	}
	if c.ControlPlane == nil {
		m.Node.Host, m.Node.Port, _ = net.SplitHostPort(k.Endpoint)
		return m, secrets
	}
	m.Node.Host = "api." + c.Prefix() + ".internal"
	m.Node.Port = strconv.Itoa(ClusterAPIPort)
	m.Node.Address = c.ControlPlane.FirstAddress.String()
	if pool.IsControlPlane() {
		m.Node.ControlPlane = &bootstrap.ControlPlane{
			Cluster:     c.Prefix(),
			Version:     k.Version,
			ServiceCIDR: c.Network.ServiceCIDR.String(),
			PKI:         use("pki", *k.PKI),
			CertSANs:    append(c.publicNames(), c.ControlPlane.CertSANs...),
			Manifests:   k.Manifests,
			AwaitsOthers: slices.Contains(k.InstalledElsewhere, NetworkPluginPart) ||
				slices.Contains(k.InstalledElsewhere, CloudNodeManagerPart),
		}
		if c.Network.PodCIDR.IsValid() {
			m.Node.ControlPlane.PodCIDR = c.Network.PodCIDR.String()
		}
	}
	return m, secrets
}

// publicNames holds the name that Azure makes of dnsLabel. On Azure Stack Hub only the operator knows it.
func (c *Cluster) publicNames() []string {
	suffix := "cloudapp.azure.com"
	switch {
	case c.ControlPlane.DNSLabel == "" || c.Stack != nil:
		return nil
	case strings.HasPrefix(c.Location, "usgov"), strings.HasPrefix(c.Location, "usdod"):
		suffix = "cloudapp.usgovcloudapi.net"
	case strings.HasPrefix(c.Location, "china"):
		suffix = "cloudapp.chinacloudapi.cn"
	}
	return []string{c.ControlPlane.DNSLabel + "." + c.Location + "." + suffix}
}
