package planner

import (
	"context"
	"slices"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/rollout/batch"
)

// writeBudget leaves half to the autoscaler: Azure gives a scale set or a machine 12 write tokens, and 4 more a minute,
// for all writers together.
var writeBudget = kind.Budget{
	Tokens:  6,
	Refill:  30 * time.Second,
	Waiting: "waiting, so as to leave half of Azure's limit on writes to this target to other tools",
}

// step is one write to the model, or one batch of writes to machines.
type step struct {
	what string
	// newRevisions name the declarations in whose rollouts it needs a place,
	// and owners all that ask for what it writes.
	newRevisions []string
	owners       []string

	changes []drift.Change
	// inline is the whole list, when the changes go in the scale set's own body.
	inline []inlined
	// grants are set when the changes are prerequisites.
	grants *grants

	writes []batch.Write
	batch  *state.Batch
}

func (s *step) toModel() bool { return len(s.changes) > 0 }

// inlined is an entry of an inline list. Its declaration is nil if its protected settings are not known.
type inlined struct {
	body    fleet.Extension
	desired *drift.DesiredExtension
}

// offer makes a step ready for the loop.
func (p *planner) offer(next *step) kind.Step {
	w := writer{compute: p.seen.compute, secrets: p.Secrets, set: p.set, desired: p.desired, step: next}
	offered := p.gates.outline(next)
	offered.Changes, offered.Instances = p.changesOf(next)
	offered.Prepare = w.prepare
	offered.Accepted = w.accepted
	offered.Intend = func(record *state.Record, now time.Time) { p.intend(next, record, now) }
	offered.Refused = func(_ context.Context, r kind.Refusal) *kind.Response { return p.respond(next, r) }
	offered.Spends = func(hold string) bool {
		return slices.ContainsFunc(next.changes, func(c drift.Change) bool {
			return strings.HasSuffix(hold, c.Fingerprint)
		})
	}
	return offered
}

// changesOf returns what a step changes and, unless that is the model, on which instances.
func (p *planner) changesOf(next *step) (changes []drift.Change, instances string) {
	switch {
	case next.grants != nil && len(next.grants.members) > 0:
		return next.changes, batch.Instances(next.grants.members)
	case next.toModel():
		return next.changes, ""
	case p.set.Flexible:
		changes = []drift.Change{next.writes[0].Change}
	default:
		for _, change := range p.machines.Changes {
			inBatch := slices.ContainsFunc(change.Instances, func(id string) bool {
				return slices.Contains(next.batch.Instances, id)
			})
			if change.Enforced() && inBatch {
				changes = append(changes, change)
			}
		}
	}
	return changes, batch.Instances(next.batch.Instances)
}

// intend works on the loop's record, and leaves the plan as it is.
func (p *planner) intend(next *step, record *state.Record, now time.Time) {
	p = p.copy()
	p.Record = record
	p.Now = now
	p.intent.intend(next)
}

// respond sets aside an extension that Azure has refused, so that the others can go on.
func (p *planner) respond(next *step, r kind.Refusal) *kind.Response {
	p = p.copy()
	in := p.Input
	in.Record = r.Record
	in.Conditions = r.Conditions
	in.Now = r.Now
	p.start(in)
	p.step = nil

	changes := next.changes
	toMember := len(next.writes) > 0 && p.set.Flexible
	if toMember {
		changes = []drift.Change{next.writes[0].Change}
	}
	if len(changes) == 0 {
		return nil
	}
	answer, isRefusal := p.setbacks.refusalOf(r.Err, changes[0])
	if !isRefusal {
		return nil
	}
	condition := r.Condition()
	answer.code = condition.Code
	answer.permission = condition.Permission
	answer.reason = strings.TrimSuffix(condition.Message, ".")
	if toMember {
		p.setbacks.setAsideOnMember(changes[0], next.writes[0].Instance, answer)
	} else {
		p.setbacks.setAside(changes, answer)
	}

	record := p.Record
	if len(p.current.Changes) > 1 || record.Rollout != nil || record.Check.Owed {
		record.Check.Owed = record.Check.Owed || toMember
		p.add(drift.Condition{
			Status:  drift.Pending,
			Code:    OtherChanges,
			Message: "going on with the other changes",
			RetryAt: p.Now.Add(p.Poll),
		})
	}
	p.setbacks.stopRefused()
	return &kind.Response{
		Conditions:  p.Conditions[len(r.Conditions):],
		EndBackoff:  true,
		TargetState: &record.TargetState,
		Failed:      p.gates.failed,
	}
}
