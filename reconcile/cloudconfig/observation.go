package cloudconfig

import (
	"encoding/json"
	"slices"
	"strings"

	"holdfast/internal/azure"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/cloudconfig/kube"
	"holdfast/reconcile/lazy"
)

// observation is what one pass has read. Planning does not change it.
type observation struct {
	declarations *spec.Declarations
	config       *spec.CloudConfig
	// cluster is nil unless the declaration names one.
	cluster *spec.Cluster
	// subscriptions are those that Holdfast may act in, in lower case.
	subscriptions []string
	stored        json.RawMessage

	// current is what is declared or, while rollback is set, the revision before.
	current  *revision
	rollback *state.Rollback
	// secrets are those of the current revision, by their names in the declaration.
	secrets map[string]azure.Secret

	listed   []*listedPool
	refusals []listRefusal
	// goneOrphans has the keys of the orphans that have been deleted.
	goneOrphans map[string]bool
	commands    commandReads
	// kubernetes is nil unless the declaration has a Secret.
	kubernetes *secretRead

	// These are the reads that only a plan can know it needs, by the name of the workload or declaration.
	workloads lazy.Map[string, kube.Workload]
	earlier   lazy.Map[string, earlierRead]

	// compute is for the steps, when they are taken.
	compute *azure.Compute
}

// listedPool is a scale set, or a Cluster's single machines, which are described as one.
type listedPool struct {
	set *fleet.Resource
	// machines is set for single machines, and found once one of them has been seen.
	machines *spec.ClusterPool
	found    *machinesState
	listing  []*azure.Node
	// unlisted is set when its nodes could not be seen.
	unlisted bool
}

// String has the group in lower case, since Azure spells it in several ways.
func (l *listedPool) String() string { return strings.ToLower(l.set.ID.Group) + "/" + l.set.ID.Name }

func (l *listedPool) key() string { return l.set.ID.Key() }

func (l *listedPool) isControlPlane() bool { return l.machines != nil && l.machines.IsControlPlane() }

// listRefusal is a listing that Azure refused. The other pools go on.
type listRefusal struct {
	subscription string
	what         string
	fault        readFault
}

// readFault is a read that failed, with its text redacted.
type readFault struct {
	err  *azure.Error
	text string
}

// commandReads are the nodes' run commands.
type commandReads struct {
	// views has an entry for each that has been read, which is nil if the node has none.
	views map[nodeID]*azure.RunCommandView
	// left counts those that are due, and have not been read.
	left int
	// fault is the first failure, or nil.
	fault *readFault
}

type nodeID struct{ pool, node string }

// secretRead is the Kubernetes Secret, or why it could not be read.
type secretRead struct {
	client     *kube.Client
	connectErr error
	entry      kube.Entry
	entryErr   error
	// warnings are about the controllers, which only a thorough pass reads.
	controllersRead bool
	warnings        []string
}

// earlierRead is how a declaration that goes first stands.
type earlierRead struct {
	declared *revision
	state    *kindState
}

func (o *observation) onStack() bool { return o.cluster != nil && o.cluster.Stack != nil }

// refusedIn reports whether some nodes in a subscription could not be seen.
func (o *observation) refusedIn(subscription string) bool {
	return slices.ContainsFunc(o.refusals, func(r listRefusal) bool { return r.subscription == subscription })
}

func (o *observation) watches(subscription string) bool {
	return slices.Contains(o.subscriptions, subscription)
}

// unwatched lists the subscriptions in which the declaration has nodes that Holdfast does not look for.
func (o *observation) unwatched() []string {
	if o.config.Nodes == nil {
		return nil
	}
	named := slices.Clone(o.config.Nodes.Match.Subscriptions)
	if o.cluster != nil && !slices.Contains(named, o.cluster.Subscription) {
		named = append(named, o.cluster.Subscription)
	}
	return slices.DeleteFunc(named, o.watches)
}

// delivers reports whether a declaration keeps its file anywhere.
func delivers(config *spec.CloudConfig) bool { return config.Kubernetes != nil || config.Nodes != nil }
