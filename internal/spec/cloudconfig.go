package spec

import (
	"encoding/json"

	"holdfast/internal/document"
	"holdfast/internal/fleet"
)

// CloudConfig declares azure.json, and where it is delivered. Defaults, and
// what it takes from its Cluster, are filled in.
type CloudConfig struct {
	Header
	// Cluster is the name of a Cluster, as that spells it.
	Cluster string `json:"cluster,omitempty"`
	// SecretRefs are the secrets that the file refers to, by name, and any under ClientCertificateSecret.
	SecretRefs map[string]SecretRef `json:"secrets,omitempty"`
	Config     AzureJSON            `json:"config"`
	// Verbatim holds the members of the file that Config cannot: unknown ones,
	// and those with an unknown one inside.
	Verbatim map[string]json.RawMessage `json:"verbatim,omitempty"`
	// Rules say how the file goes into one that exists. They are no part of the digest.
	Rules MergeRules `json:"-"`
	// ImpliedCloud is the cloud that the location lies in, where config names none and that is not the public one.
	// It is no part of the digest, nor of a revision's ID.
	ImpliedCloud string `json:"-"`
	// Kubernetes is nil unless the file is kept in a Secret.
	Kubernetes *CloudConfigSecret `json:"kubernetes,omitempty"`
	// Nodes is nil unless the file is kept on nodes, as it always is on a Cluster's.
	Nodes   *CloudConfigNodes `json:"nodes,omitempty"`
	Rollout Rollout           `json:"rollout"`

	// draft is what linking needs, and is nil afterwards.
	draft *cloudConfigDraft
}

// CloudConfigSecret is the Kubernetes Secret that holds the file.
type CloudConfigSecret struct {
	Kubeconfig CloudConfigKubeconfig `json:"kubeconfig"`
	Namespace  string                `json:"namespace"`
	Secret     string                `json:"secret"`
	Key        string                `json:"key"`
	Restart    []CloudConfigWorkload `json:"restart,omitempty"`
}

// CloudConfigKubeconfig says how the API server is reached. Either SecretURL or File is set.
type CloudConfigKubeconfig struct {
	SecretURL *SecretRef `json:"secretUrl,omitempty"`
	File      string     `json:"file,omitempty"`
	// Context is empty for the kubeconfig's current one.
	Context string `json:"context,omitempty"`
}

// CloudConfigWorkload is a reader of the Secret.
type CloudConfigWorkload struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"` // deployment, daemonset or statefulset
	Name      string `json:"name"`
}

// String returns namespace/kind/name.
func (w CloudConfigWorkload) String() string { return w.Namespace + "/" + w.Kind + "/" + w.Name }

// CloudConfigNodes says which nodes hold the file, and how.
type CloudConfigNodes struct {
	// Match picks nothing when only a Cluster's nodes are meant.
	Match           Selector        `json:"match"`
	Exclude         []Selector      `json:"exclude,omitempty"`
	AllowAKSManaged bool            `json:"allowAKSManaged,omitempty"`
	Linux           CloudConfigFile `json:"linux"`
	Windows         CloudConfigFile `json:"windows"`
}

// CloudConfigFile is the file on the nodes of one operating system.
type CloudConfigFile struct {
	Path string `json:"path"`
	// Restart names its readers, each as service/NAME or container/NAME.
	Restart []string `json:"restart,omitempty"`
}

// On returns the file for an operating system.
func (n *CloudConfigNodes) On(os fleet.OS) CloudConfigFile {
	if os == fleet.Windows {
		return n.Windows
	}
	return n.Linux
}

// Matches reports whether match picks the scale set and no exclude does.
func (n *CloudConfigNodes) Matches(set *fleet.Resource) bool {
	return (&ExtensionSet{Match: n.Match, Exclude: n.Exclude}).Matches(set)
}

// Excludes reports whether an exclude picks the scale set.
func (n *CloudConfigNodes) Excludes(set *fleet.Resource) bool {
	return !(&ExtensionSet{Match: Selector{All: true}, Exclude: n.Exclude}).Matches(set)
}

// MayMatch is false only if the id alone shows that no scale set with or under it can match.
func (n *CloudConfigNodes) MayMatch(id fleet.ID) bool {
	return (&ExtensionSet{Match: n.Match, Exclude: n.Exclude}).MayMatch(id)
}

// CloudConfigKind reads CloudConfigs.
var CloudConfigKind = &Kind{
	Name:  "CloudConfig",
	About: "The cloud provider's azure.json, and where it is kept.",
	New:   newCloudConfig,
	Link:  linkCloudConfigs,
}

type cloudConfigDraft struct {
	secrets secretTable
	// lines are those of the keys of config, and line that of config itself.
	lines map[string]int
	line  int
	// clusterLine is 0 if no cluster is given.
	clusterLine int
	// valid is false if secrets, config or cluster had a mistake, from which the rules of config would report more.
	valid bool
}

func newCloudConfig() Draft {
	return &CloudConfig{
		SecretRefs: map[string]SecretRef{},
		Rules:      MergeRules{},
		draft:      &cloudConfigDraft{lines: map[string]int{}},
	}
}

// Table binds the fields of a CloudConfig.
func (c *CloudConfig) Table() document.Table {
	return document.Table{
		Fields: []document.Field{
			{
				Name:       "cluster",
				About:      "The name of a Cluster, which gives the file its defaults and its nodes.",
				RefuseNull: true,
				Read:       document.Binding{Shape: NameType.Shape, Read: c.readCluster},
			},
			{
				Name:  "secrets",
				About: "Names for Key Vault secrets' URLs, to use in config as ${secret:NAME}.",
				Read:  document.Binding{Shape: secretsType.Shape, Read: c.readSecrets},
			},
			{
				Name:     "config",
				About:    "The fields of azure.json. Unknown ones are passed through.",
				Required: "add the fields of azure.json under config, such as tenantId",
				Read:     document.Binding{Shape: configShape, Read: c.readConfig},
			},
			{
				Name:       "clientCertificate",
				About:      "The URL of a Key Vault certificate's secret, to keep on the nodes at aadClientCertPath.",
				RefuseNull: true,
				Read:       document.Binding{Shape: secretURLShape, Read: c.readClientCertificate},
			},
			{
				Name:       "kubernetes",
				About:      "Keep the file in a Kubernetes Secret.",
				RefuseNull: true,
				Read:       document.OptionalObjectOf((*CloudConfigSecret).table).Into(&c.Kubernetes),
			},
			{
				Name:       "nodes",
				About:      "Keep the file on nodes.",
				RefuseNull: true,
				Read:       document.Binding{Shape: nodesShape, Read: c.readNodes},
			},
			c.revertibleRolloutField(&c.Rollout, "How a change spreads over the nodes."),
		},
		Check: c.check,
	}
}

func (c *CloudConfig) readCluster(r *document.Reader, v document.Value) {
	c.Cluster = NameType.Read(r, v)
	if v.Given() {
		c.draft.clusterLine = v.Line
	}
}

func (c *CloudConfig) readSecrets(r *document.Reader, v document.Value) {
	before := len(r.Problems)
	c.draft.secrets = secretsType.Read(r, v)
	c.draft.valid = len(r.Problems) == before
}

func (c *CloudConfig) readConfig(r *document.Reader, v document.Value) {
	before := len(r.Problems)
	file := azureJSONReader{reader: r, secrets: &c.draft.secrets, lines: c.draft.lines, rules: c.Rules}
	file.read(v, c)
	for _, name := range file.used {
		c.SecretRefs[name] = c.draft.secrets.refs[name]
	}
	c.draft.line = v.Line
	if !v.Given() || len(r.Problems) > before {
		c.draft.valid = false
	}
}

func (c *CloudConfig) check(o document.Object) {
	if c.Cluster == "" && o.Attempted("cluster") || o.Reported("cluster") {
		c.draft.valid = false
	}
	for _, name := range c.SecretNames() {
		c.Secrets = append(c.Secrets, c.SecretRefs[name])
	}
	if c.Kubernetes != nil && c.Kubernetes.Kubeconfig.SecretURL != nil {
		c.Secrets = append(c.Secrets, *c.Kubernetes.Kubeconfig.SecretURL)
	}
	c.checkClientCertificate(o)
	c.draft.secrets.noticeUnused(o.Reader, "config")
	noticeRegion(o.Reader, c.draft.lines["location"], orEmpty(c.Config.Location))
	if c.Kubernetes == nil && c.Nodes == nil {
		o.Notice(
			o.Line,
			"the CloudConfig has no delivery, so it only renders",
			"add kubernetes or nodes to have the file kept somewhere",
		)
	}
	if c.Rollout.Instances != "" {
		o.Fail(
			o.LineOf("rollout"),
			"rollout.instances does not apply to a CloudConfig, which upgrades no instance",
			"remove it",
		)
	}
}
