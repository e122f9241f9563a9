package cloudconfig

import (
	"fmt"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/reconcile/cloudconfig/nodefile"
	"holdfast/reconcile/pace"
)

// poolHold says why nothing may be sent to a pool, or returns nil.
func (p *planner) poolHold(pool *pool) *drift.Condition {
	hold := func(status drift.Status, code drift.Code, format string, args ...any) *drift.Condition {
		return &drift.Condition{Status: status, Code: code, Message: pool.String() + " " + fmt.Sprintf(format, args...)}
	}
	if _, tagged := pool.set.Tag(fleet.PauseTag); tagged {
		return hold(drift.Held, drift.PausedByTag, "is paused by the tag %s; remove the tag to go on", fleet.PauseTag)
	}
	if pause := p.input.Paused(pool.set.ID); pause != nil {
		paused := hold(drift.Held, drift.Paused, "is %s", pause.Message)
		paused.Subject = pause.Subject
		return paused
	}
	if pool.set.Owner() == fleet.AKS && !p.config.Nodes.AllowAKSManaged {
		return hold(drift.Drifted, PoolManagedByAKS,
			"is only reported on, since AKS manages it and its azure.json; exclude it, or set nodes.allowAKSManaged")
	}
	if other := p.otherDeclaration(pool); other != "" {
		return hold(drift.Held, FileDeclaredTwice,
			"is given the same file by CloudConfig/%s; exclude it from one of them", other)
	}
	if set := p.refreshedBy(pool); set != nil {
		return hold(drift.Drifted, AwaitingBootstrap,
			"gets the file when its bootstrap runs again; apply Cluster/%s, and then this", set.Cluster)
	}
	if p.onStack() {
		return hold(drift.Drifted, NoRunCommands, "keeps the file of its first boot, since Azure Stack Hub has no "+
			"managed run commands; declare the pool and the stamp's endpoints in the Cluster, or use the Secret")
	}
	return nil
}

// otherDeclaration names another declaration that would write the same path on a pool, or returns "".
func (p *planner) otherDeclaration(pool *pool) string {
	if pool.machines != nil {
		return ""
	}
	targets := p.declarations.Targets
	for _, other := range spec.All[*spec.CloudConfig](targets) {
		if other.Name == p.config.Name || other.Mode == spec.Audit {
			continue
		}
		samePath := func(n *node) bool {
			theirs := nodefile.DeliveryName(n.OS, other.Nodes.On(n.OS).Path)
			return theirs == nodefile.DeliveryName(n.OS, p.current.on(n.OS).Path)
		}
		cluster := spec.Find[*spec.Cluster](targets, other.Cluster)
		if matches(other, cluster, pool.set) && pool.anyNode(samePath) {
			return other.Name
		}
	}
	return ""
}

// nodeHold keeps a node from a delivery for longer than a rollout should wait.
type nodeHold struct {
	code drift.Code
	// reason follows the node's name.
	reason string
}

// nodeHolds are in the order in which they are reported.
var nodeHolds = []*nodeHold{osUnknown, pausedByTag, protected, stopped, stuck}

var (
	osUnknown   = &nodeHold{NodeOSUnknown, "of an operating system that Azure does not name"}
	pausedByTag = &nodeHold{drift.PausedByTag, "paused by the tag " + fleet.PauseTag + "; remove the tag to go on"}
	protected   = &nodeHold{NodeProtected, "protected from scale set actions; lift the protection"}
	stopped     = &nodeHold{NodeStopped, "stopped, and will catch up once started"}
	stuck       = &nodeHold{NodeStuck, "stuck in another operation for over 90 minutes, and will catch up once it ends"}
)

// nodeHold returns nil for a node that is not held.
func (p *planner) nodeHold(n *node) *nodeHold {
	_, paused := fleet.Tag(n.Tags, fleet.PauseTag)
	switch {
	case n.Power == fleet.Stopped:
		return stopped
	case n.Protected:
		return protected
	case paused:
		return pausedByTag
	case n.OS == "":
		return osUnknown
	case !n.BusySince.IsZero() && p.now.Sub(n.BusySince) >= pace.RunLimit:
		return stuck
	}
	return nil
}

// waitsFor reports whether a rollout waits for a node: not if it is held, or has failed again after force.
func (p *planner) waitsFor(n *node) bool {
	failedAgain := n.Overridden && n.Failure != nil
	return p.nodeHold(n) == nil && !failedAgain
}
