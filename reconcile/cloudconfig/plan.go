package cloudconfig

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/phrase"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/rollout"
)

// planner makes one plan. It works on a state of its own.
type planner struct {
	*observation
	input *kind.Input
	now   time.Time
	state *kindState
	pools []*pool

	rollout *rollout.Revision
	// recordedStop is the stop in the rollout's record, which becomes resumedStop if a person lifts it.
	recordedStop *state.Stop
	resumedStop  *state.Stop
	// gate says whether the current revision may go to any new place.
	gate gate
	// unverified is set while something that took the current revision has yet to show that it works.
	unverified bool

	conditions drift.Conditions
	// unseen are the conditions about what has not been seen, which audit mode reports too.
	unseen     drift.Conditions
	candidates []candidate
	out        kind.Plan
	// err is a reading that failed after the gate was set.
	err error
}

// Plan implements kind.Observation.
func (o *observation) Plan(input kind.Input) (kind.Plan, error) {
	if !delivers(o.config) {
		const only = "it has no delivery, so it only renders: add kubernetes or nodes to have the file kept somewhere"
		return kind.Plan{Notices: []string{only}, Facts: []string{only}}, nil
	}
	loaded, err := loadState(o.stored)
	if err != nil {
		return kind.Plan{}, err
	}
	p := &planner{observation: o, input: &input, now: input.Now, state: loaded}
	p.noticePaddedSecrets()
	p.noticeWithdrawn()
	lackedCloud := p.current.addsCloud(p.state.Revisions[p.current.ID])
	p.state.setCurrent(p.current, p.undone(), p.now)
	if err := p.joinRollout(); err != nil {
		return kind.Plan{}, err
	}

	p.takeListings()
	if err := p.followRetry(); err != nil {
		return kind.Plan{}, err
	}
	if err := p.takeBootstraps(); err != nil {
		return kind.Plan{}, err
	}
	p.takeCommands()
	if lackedCloud {
		p.requestChecks() // only a file that turns out to lack it is written
	}
	p.applyForce()
	p.watchHealth()
	if err := p.setGate(); err != nil {
		return kind.Plan{}, err
	}
	p.planSecret()
	p.planNodes()
	if p.err != nil {
		return kind.Plan{}, p.err
	}
	return p.finalize(), nil
}

func (p *planner) noticePaddedSecrets() {
	for _, name := range p.config.SecretNames() {
		read := p.secrets[name]
		if text := read.Value.Reveal(); text != strings.TrimSpace(text) && name != spec.ClientCertificateSecret {
			p.out.Notice("the secret %s starts or ends with a space or a line break, which is delivered too; "+
				"store it again without", read.Ref.Name)
		}
	}
}

// takeListings finds the pools and their holds, and reports those that could not be found.
func (p *planner) takeListings() {
	before := slices.Collect(maps.Keys(p.state.Pools))
	p.pools = p.trackPools(p.state)
	p.dropGoneOrphans()
	p.reportLeft(before)
	for _, pool := range p.pools {
		pool.hold = p.poolHold(pool)
		for _, name := range pool.deletedUnhealthy {
			p.stopOnNode(pool, name, "it was unhealthy after its delivery, and has been deleted")
		}
	}
	for _, refusal := range p.refusals {
		p.conditions.Add(drift.Condition{
			Status:     drift.Failed,
			Code:       refusal.fault.code(),
			Message:    "cannot list " + refusal.what + ": " + refusal.fault.text,
			Permission: refusal.fault.err.Permission,
		})
	}

	// A declaration that finds no nodes is not in sync.
	outside := p.unwatched()
	switch {
	case len(outside) > 0:
		p.addUnseen(drift.Condition{
			Status: drift.Held,
			Code:   drift.OutsideSubscription,
			Message: "the nodes in subscription " + phrase.List(outside, 5) +
				" lie outside HOLDFAST_SUBSCRIPTIONS; add it there, or take it out of the declaration",
		})
	case p.config.Nodes != nil && p.cluster == nil && len(p.pools) == 0 && len(p.refusals) == 0:
		p.addUnseen(drift.Condition{
			Status:  drift.Held,
			Code:    NoNodesMatched,
			Message: "nodes.match matches no scale set; correct it, or take nodes out",
		})
	}
}

func (p *planner) finalize() kind.Plan {
	p.reportStop()
	p.reportFailedPools()
	p.describeRollout()
	if p.input.Audit {
		// Nothing is on its way, so nothing waits.
		p.conditions = p.conditions.Without(func(c drift.Condition) bool {
			return c.Status != drift.Failed && !slices.Contains(p.unseen, c)
		})
	}
	underWay := len(p.candidates) > 0 || p.conditions.HasStatus(drift.Pending)
	p.state.Working = underWay && p.state.Finished.IsZero()

	p.out.Conditions = p.conditions
	p.out.Facts = p.facts()
	p.out.Secrets = p.state.earlierSecrets()
	p.state.pruneRevisions()
	p.out.State = jsonvalue.Encode(p.state)
	p.out.Steps = p.steps()
	return p.out
}

// addUnseen reports something that has not been seen, and so is not in sync.
func (p *planner) addUnseen(condition drift.Condition) {
	p.unseen.Add(condition)
	p.conditions.Add(condition)
}

// await reports a wait that will end by itself.
func (p *planner) await(code drift.Code, since time.Time, format string, args ...any) {
	p.conditions.Add(drift.Condition{
		Status:  drift.Pending,
		Code:    code,
		Message: fmt.Sprintf(format, args...),
		Since:   since,
	})
}

func (f readFault) code() drift.Code {
	switch f.err.Kind {
	case azure.Denied:
		return drift.AccessDenied
	case azure.Throttled:
		return drift.Throttled
	}
	return drift.CallFailed
}
