package cluster

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/internal/spec"
	"holdfast/internal/spec/bootstrap"
	"holdfast/reconcile/cloudconfig/kube"
)

const (
	// readyWithin is how long nodes may take to become Ready before that is a failure.
	readyWithin = 15 * time.Minute
	// instanceDigits follow a scale set's prefix in the host names of its machines.
	instanceDigits = 6
)

var nodeProblems = map[bootstrap.NodeState]string{
	bootstrap.Uninitialized: "cloud-node-manager has not initialized it",
	bootstrap.NoPlugin:      "it has no network plugin",
	bootstrap.NoRoutes:      "its network is unavailable, as when the cloud controller manager has made no route",
	bootstrap.NotReady:      "its kubelet is not Ready",
}

// reviewReadiness goes by the API server where there is a kubeconfig, and otherwise by the bootstrap's report.
func (p *planner) reviewReadiness() {
	api := p.seen.api
	since := p.state.Kubernetes.NotReadySince
	p.state.Kubernetes.NotReadySince = time.Time{}
	switch {
	case api == nil:
		p.reviewReportedReadiness()
	case api.optional:
		p.out.Notice("let the CloudConfig's kubeconfig list nodes, and Holdfast checks that they are Ready: %s",
			api.failure)
		p.reviewReportedReadiness()
	case api.failure != "":
		p.awaitNodes(since, drift.Condition{
			Code: NodesUnverified,
			Message: "cannot tell whether the nodes are Ready: " + api.failure +
				"; repair the API server or the kubeconfig",
			Permission: api.permission,
		})
	default:
		for _, pool := range p.AllPools() {
			if problem := p.poolProblem(pool); problem != "" {
				p.awaitNodes(since, drift.Condition{
					Code:    NodesNotReady,
					Message: problem + "; see kubectl describe nodes",
				})
			}
		}
	}
}

// awaitNodes is patient at first, since nodes take minutes to pull their images.
func (p *planner) awaitNodes(since time.Time, why drift.Condition) {
	if since.IsZero() {
		since = p.in.Now
	}
	p.state.Kubernetes.NotReadySince = since
	if p.in.Now.Sub(since) >= readyWithin {
		why.Status = drift.Failed
	} else {
		why.Status = drift.Pending
		why.Message = "waiting: " + why.Message
		why.Since = since
	}
	p.out.Conditions.Add(why)
}

// poolProblem says why a pool is of no use, or returns "". Workers come and go, so one that is Ready is
// enough for a pool. The control plane needs each machine that runs.
func (p *planner) poolProblem(pool *spec.ClusterPool) string {
	if !pool.Join {
		return ""
	}
	if pool.IsControlPlane() {
		return p.controlPlaneProblem()
	}
	var waiting []kube.Node
	nodes := p.nodesOf(pool)
	for _, node := range nodes {
		if node.State != bootstrap.Ready {
			waiting = append(waiting, node)
		}
	}
	switch {
	case !p.hasMachines(pool):
	case len(nodes) == 0:
		return fmt.Sprintf("no machine of %s is a node", poolPart(pool))
	case len(waiting) == len(nodes):
		return fmt.Sprintf("no node of %s is Ready; as for %s, %s",
			poolPart(pool), waiting[0].Name, nodeProblems[waiting[0].State])
	case len(waiting) > 0:
		p.out.Notice("%s has %s not Ready, such as %s",
			poolPart(pool), phrase.Count(len(waiting), "node"), waiting[0].Name)
	}
	return ""
}

func (p *planner) controlPlaneProblem() string {
	nodes := p.seen.api.nodes
	for _, m := range p.planeMachines() {
		i := slices.IndexFunc(nodes, func(node kube.Node) bool { return strings.EqualFold(node.Name, m.Name) })
		switch {
		case m.live.Power == fleet.Stopped:
		case i < 0:
			return m.Name + " is no node"
		case nodes[i].State != bootstrap.Ready:
			return m.Name + " is not Ready: " + nodeProblems[nodes[i].State]
		}
	}
	return ""
}

// nodesOf finds a pool's nodes by their host names.
func (p *planner) nodesOf(pool *spec.ClusterPool) (nodes []kube.Node) {
	singles := set{}
	for _, m := range p.machines[pool.Name] {
		singles[key(m.Name)] = true
	}
	for _, node := range p.seen.api.nodes {
		number, prefixed := strings.CutPrefix(node.Name, key(pool.ComputerNamePrefix()))
		inScaleSet := pool.Type == spec.ClusterScaleSet && prefixed && len(number) == instanceDigits
		if inScaleSet || singles[node.Name] {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// hasMachines reports whether a pool has been created, and is not empty.
func (p *planner) hasMachines(pool *spec.ClusterPool) bool {
	id := key(p.ResourceID(scaleSetType, pool.ResourceName))
	if pool.Type == spec.ClusterScaleSet {
		return p.usable[id] && p.seen.resources[id].SKU.Capacity > 0
	}
	return len(p.machines[pool.Name]) > 0
}

func (p *planner) reviewReportedReadiness() {
	if p.ControlPlane == nil {
		if kubeconfig, _ := p.Kubeconfig(); kubeconfig == nil {
			p.out.Notice("Holdfast cannot tell whether the nodes are Ready; declare kubeadm.kubeconfig")
		}
		return
	}
	report, machine := p.latestReport()
	unverified := "no bootstrap has reported whether the nodes are Ready; declare kubeadm.kubeconfig, or " +
		p.reportAgain(p.ControlPlane.MachineName(0))
	cause, remedy := p.Incomplete()
	switch {
	case machine == "" && cause != "":
		p.out.Conditions.Addf(drift.Held, NodesUnverified,
			"nothing shows that the nodes are Ready, and as it is declared "+
				"%s; %s; or declare kubeadm.kubeconfig, so that Holdfast can look", cause, remedy)
	case machine == "" && p.state.Kubernetes.Reporting:
		p.out.Conditions.Addf(drift.Held, NodesUnverified, "%s", unverified)
	case machine == "":
		p.out.Notice("%s", unverified)
	case report.Node != bootstrap.Ready:
		p.out.Conditions.Addf(drift.Failed, NodesNotReady, "%s was not Ready when its bootstrap ended: %s; "+
			"add what it lacks to kubeadm.manifests, or install it, after which %s",
			machine, nodeProblems[report.Node], p.reportAgain(machine))
	}
}
