package cloudconfig

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/secret"
	"holdfast/reconcile/cloudconfig/nodefile"
	"holdfast/reconcile/kind"
)

const (
	// showLimit is how long Azure may take to show a run command that it accepted.
	showLimit   = time.Minute
	answerLimit = nodefile.Timeout + 5*time.Minute
	mostLost    = 3
)

// takeCommands brings each node's state in line with its listing and its run command.
func (p *planner) takeCommands() {
	for _, pool := range p.pools {
		for _, n := range pool.nodes {
			p.noteListing(n)
			p.noteRechecks(pool, n)
			view, read := p.commands.views[n.id]
			switch {
			case n.Sent == nil && p.onStack():
				n.Unread = false
				n.Check = false
			case !read:
			case n.Sent != nil:
				p.takeAnswer(pool, n, view)
			default:
				p.adoptDelivery(n, view)
			}
		}
	}
	p.reportUnread()
}

func (p *planner) reportUnread() {
	switch fault := p.commands.fault; {
	case fault != nil:
		condition := drift.Condition{
			Status:     drift.Failed,
			Code:       fault.code(),
			Message:    "cannot read the nodes' run commands: " + fault.text,
			Permission: fault.err.Permission,
		}
		if !needsPerson(fault.err) {
			condition.Status = drift.Pending
			condition.RetryAt = p.now.Add(max(fault.err.RetryAfter, 30*time.Second))
		}
		p.addUnseen(condition)
	case p.commands.left > 0:
		p.addUnseen(drift.Condition{
			Status:  drift.Pending,
			Code:    NodesUnread,
			Message: fmt.Sprintf("%d nodes have yet to be read", p.commands.left),
			Since:   p.now,
		})
	}
}

// noteListing takes in what the listing says of a node.
func (p *planner) noteListing(n *node) {
	if p.input.Thorough && n.Power == fleet.Running {
		n.Unread = true
	}
	if ended := p.input.Ended; n.Sent != nil && ended != nil && ended.Operation.Progress == azure.Unknown {
		n.Sent.Unsure = true
	}
	if n.Power == fleet.Stopped {
		if n.awaitsDelivery() {
			n.markDamaged("stopped during a delivery")
		}
		n.Sent = nil
		n.Fresh = !n.holds(p.current.ID)
		n.stopWatching()
	}
	if n.Power == fleet.Stopped || n.Power == fleet.Running && !n.State.Busy() {
		n.BusySince = time.Time{}
	} else if !n.holds(p.current.ID) || n.Check {
		n.BusySince = cmp.Or(n.BusySince, p.now)
	}
}

// noteRechecks takes in the reimages and re-syncs, which no read shows.
func (p *planner) noteRechecks(pool *pool, n *node) {
	for _, id := range p.input.Record.Recheck {
		switch {
		case id == kind.Everything:
			n.requestCheck()
			if n.Failure != nil && n.Failure.Refused {
				n.Failure = nil // a person who asks has probably just fixed it
			}
		case strings.EqualFold(id, n.ID), strings.EqualFold(id, pool.set.ID.String()):
			n.Incidents++
			n.Fresh = true
			n.requestCheck()
		}
	}
}

var revisionForm = regexp.MustCompile(`^v[0-9a-f]{11}$`)

// adoptDelivery takes a delivery that the state may not know of. Azure is the record of what a node was sent.
func (p *planner) adoptDelivery(n *node, view *azure.RunCommandView) {
	n.Unread = false
	if view == nil {
		if n.Revision != "" && n.Damage == "" {
			n.markDamaged("without its run command")
		}
		return
	}
	run := view.Parameters[nodefile.RunParameter]
	if runDigest(run) == n.Seen {
		return
	}
	n.Seen = runDigest(run)
	revision := view.Parameters[nodefile.RevisionParameter]
	result, _ := nodefile.Answer(view.Output, run)
	if !revisionForm.MatchString(revision) || !delivered(result) {
		n.markDamaged("unverified")
		return
	}
	n.Revision = revision
	n.Damage = ""
	n.Whole = nodefile.IsWhole(view.Output, run)
	rules, merged := view.Parameters[nodefile.RulesParameter]
	if merged && revision == p.current.ID && rules != nodefile.EncodeRules(p.current.Rules) {
		n.Revision = supersededID(revision)
	}
}

func runDigest(run string) string { return jsonvalue.Digest(run)[:8] }

func delivered(result nodefile.Result) bool {
	return result == nodefile.Changed || result == nodefile.Unchanged
}

// takeAnswer closes a run command that Holdfast sent, if it has ended.
func (p *planner) takeAnswer(pool *pool, n *node, view *azure.RunCommandView) {
	sent := n.Sent
	if view == nil || view.Parameters[nodefile.RunParameter] != sent.Run {
		if p.now.Sub(sent.At) >= showLimit {
			p.takeLoss(n)
		}
		return
	}
	result, reason := p.resultOf(sent, view)
	if result == "" {
		sent.Unstarted = sent.Unstarted || view.State.Is(fleet.Failed)
		return
	}
	if reason != "" {
		reason = p.input.Secrets.Cleaner(p.input.Reads, p.state.earlierSecrets())(reason)
	}
	reason = cmp.Or(reason, "the script failed")
	n.Sent = nil
	n.Lost = 0
	if sent.Check {
		n.takeCheck(result, reason)
		return
	}
	n.Seen = runDigest(sent.Run)
	n.Unread = false
	if delivered(result) {
		n.takeDelivery(sent.Revision, result)
		n.Whole = nodefile.IsWhole(view.Output, sent.Run)
		return
	}
	p.failDelivery(n, sent.Revision, reason)
	if sent.Revision == p.current.ID && pool.LastApplied != p.current.ID && !n.Overridden {
		p.stopOnNode(pool, n.Name, reason)
	}
}

// encoded finds what may be a protected parameter, or a piece of one, in a node's words.
var encoded = regexp.MustCompile(`[A-Za-z0-9+/=]{20,}`)

// resultOf returns how a run command has ended, or "" while it is worth waiting for.
func (p *planner) resultOf(sent *sent, view *azure.RunCommandView) (result nodefile.Result, reason string) {
	// Only an answer that names this run counts: the view may still be an earlier one's.
	result, reason = nodefile.Answer(view.Output, sent.Run)
	switch {
	case result != "":
		return result, reason
	case view.State.Is(fleet.Failed) && sent.Unstarted:
		return nodefile.Failed, "Azure could not run the script; is the guest agent ready?"
	case view.State.Is(fleet.Failed), p.now.Sub(sent.At) < answerLimit:
		return "", ""
	case view.Ended() && view.Message != "":
		return nodefile.Failed, "the script gave no answer: " + encoded.ReplaceAllString(view.Message, secret.Redacted)
	}
	return nodefile.Failed, "the script gave no answer in 20 minutes"
}

func (n *nodeState) takeDelivery(revision string, result nodefile.Result) {
	n.Revision = revision
	n.Damage = ""
	n.setUnchecked("", "")
	n.Failure = nil
	n.Fresh = false
	n.Overridden = false
	n.Watched = n.Watched && result == nodefile.Changed
}

func (n *nodeState) takeCheck(result nodefile.Result, reason string) {
	switch result {
	case nodefile.Intact:
		n.Fresh = false
	case nodefile.Edited:
		n.Damage = "edited"
	case nodefile.Missing:
		n.Damage = "missing"
	case nodefile.Exposed:
		n.Damage = "readable by others"
	default:
		n.setUnchecked(reason, "")
	}
}

// takeLoss lets a run command that never arrived be sent again. That says nothing against the revision.
func (p *planner) takeLoss(n *node) {
	const reason = "Azure does not keep the run command"
	sent := n.Sent
	n.Sent = nil
	n.Watched = false
	n.Incidents++
	if !sent.Unsure {
		n.Lost++
	}
	switch {
	case sent.Unsure || n.Lost < mostLost:
		n.Check = n.Check || sent.Check
	case sent.Check:
		n.setUnchecked(reason, "")
	default:
		p.failDelivery(n, sent.Revision, reason)
	}
}

func (p *planner) failDelivery(n *node, revision, reason string) {
	attempts := 1
	if n.Failure != nil && n.Failure.Revision == revision {
		attempts += n.Failure.Attempts
	}
	n.Failure = &failure{Revision: revision, Reason: reason, At: p.now, Attempts: attempts}
	n.Watched = false
	n.markDamaged("left by a failed delivery")
}
