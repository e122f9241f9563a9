package cloudconfig

import (
	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
)

// planChecks has the files that are due compared. A check changes nothing on the node, so it keeps to no window.
func (p *planner) planChecks(pool *pool) {
	var due, running, busy []*node
	for _, n := range pool.nodes {
		switch {
		case n.awaitsCheck():
			running = append(running, n)
		case n.Unchecked != "" && n.holds(p.current.ID) && n.Power == fleet.Running:
			p.conditions.Add(drift.Condition{
				Status: drift.Held,
				Code:   FileCheckFailed,
				Message: "the file on node " + n.Name + " could not be checked (" + n.Unchecked +
					"); holdfast resync tries again",
				Permission: n.CheckPermission,
			})
		case !n.Check || n.Sent != nil || n.Unread:
		case p.input.Audit && n.Fresh && n.Damage == "" && n.Revision != "":
			p.addUnseen(drift.Condition{
				Status:  drift.Drifted,
				Code:    FileUnchecked,
				Message: "node " + n.Name + " may have lost its file, which only enforce mode can check",
			})
		case p.input.Audit || n.Damage != "" || p.loadRevision(n.Revision) == nil:
			n.Check = false
		case pool.hold != nil:
			p.reportUncheckable(n, pool.hold.Message)
		case p.nodeHold(n) != nil:
			p.reportUncheckable(n, p.nodeHold(n).reason)
		case !p.waitsFor(n):
			p.reportUncheckable(n, "its delivery has failed")
		case !n.BusySince.IsZero():
			busy = append(busy, n)
		default:
			due = append(due, n)
		}
	}
	if len(running) > 0 {
		p.await(drift.InProgress, running[0].Sent.At, "checking azure.json on %s", nodeNames(running))
	}
	p.awaitBusy(busy)
	if len(due) > 0 {
		p.proposeCheck(pool, due[:min(len(due), callsPerStep)])
	}
}

// reportUncheckable keeps a held node that may have lost its file from counting as in sync.
func (p *planner) reportUncheckable(n *node, why string) {
	if n.Fresh && n.holds(p.current.ID) {
		p.conditions.Addf(drift.Held, FileUnchecked,
			"node %s may have lost its file, and cannot be checked: %s", n.Name, why)
	}
}

func (p *planner) proposeCheck(pool *pool, batch []*node) {
	run := p.token()
	step := p.commandStep(pool, "check azure.json on "+nodeNames(batch), batch, func(n *node) azure.RunCommand {
		return p.state.Revisions[n.Revision].file(n.OS).Check(run)
	})
	step.Refused = p.setAside(batch, func(n *nodeState, reason, permission string) {
		n.Check = false
		n.setUnchecked(reason, permission)
	})
	p.propose(step, checking, func(after *kindState) {
		for _, n := range batch {
			state := after.node(n.id)
			state.Sent = &sent{Run: run, Revision: n.Revision, Check: true, At: p.now}
			state.Check = false
		}
	})
}
