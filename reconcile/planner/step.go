package planner

import (
	"context"
	"slices"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/lists"
	"holdfast/reconcile/pace"
	"holdfast/reconcile/rollout"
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

// outline is as much of a step as the loop's guards go by.
func (p *planner) outline(next *step) kind.Step {
	outline := kind.Step{What: next.what, Sets: next.owners}
	for _, name := range next.newRevisions {
		outline.Places = append(outline.Places, p.progressIn(name).Place)
	}
	reachesMachines := !next.toModel() || p.set.Policy != fleet.Manual || next.grants != nil
	if reachesMachines {
		outline.Windows = rollout.Policies(extensions.Governing(p.set, p.sets))
	}
	if next.toModel() || !p.set.Flexible {
		outline.Budget = &writeBudget
	}
	return outline
}

// objectionsTo asks the loop's guards ahead of the loop, since the machines are checked only
// if the model gets no write.
func (p *planner) objectionsTo(next *step) drift.Conditions {
	outline := p.outline(next)
	return p.Guards(&p.Input, &outline)
}

// offer makes a step ready for the loop.
func (p *planner) offer(next *step) kind.Step {
	w := writer{compute: p.seen.compute, secrets: p.Secrets, set: p.set, desired: p.desired, step: next}
	offered := p.outline(next)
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

// intend adds to the loop's record what must be known if the process dies during the write.
func (p planner) intend(next *step, record *state.Record, now time.Time) {
	p.Record = record
	p.Now = now
	if next.grants != nil {
		p.intendPrerequisites(next)
		return
	}
	for _, change := range next.changes {
		p.intendChange(change)
	}
	if next.toModel() {
		record.Outdated.Written = true
	} else {
		p.intendBatch(next)
	}
}

func (p *planner) intendChange(change drift.Change) {
	intent := p.Record.Intent
	item := p.Record.Item(change.Key())
	if p.undoesEdit(change) {
		item.Added = false
	}
	step := state.Step{
		Key:         change.Key(),
		Fingerprint: change.Fingerprint,
		Tampered:    item.Tampered,
		Whole:       extensions.Whole(change, item.Memo),
	}
	if change.Action != drift.Replace {
		step.Digest = change.Digest()
	}
	intent.Steps = append(intent.Steps, step)
	intent.Deletes = intent.Deletes || change.Deletes()
	item.WrittenAt = pace.Later(item.WrittenAt, p.Now)

	extension := change.Desired
	if extension == nil {
		return
	}
	p.noteOrigin(change)
	if len(p.newTo(change)) > 0 {
		if item.LastApplied == item.Canary && item.Canary != extension.Digest {
			item.LastApplied = "" // it was never verified, and must not be put back
		}
		item.Canary = extension.Digest
	}
	if !change.Deletes() {
		addHolding(item, extension, extension.Mark) // Azure may echo this version after the secret has moved on
	}
}

func (p *planner) intendBatch(next *step) {
	intent, delivery := p.Record.Intent, p.Record.Rollout
	delivery.Batch = new(*next.batch)
	delivery.Batch.Sending = nil
	if p.set.Flexible {
		for _, write := range next.writes {
			key := write.Change.Key()
			if write.Change.Desired != nil && !p.set.HasProfile {
				p.noteMemberOrigin(write.Change)
			}
			intent.Delivers = lists.AddOnce(intent.Delivers, key)
			whole := extensions.Whole(write.Change, drift.Memo{})
			delivery.Whole = listedIf(whole, delivery.Whole, batch.MemberExtension(write.Instance, key))
		}
	}
	for _, change := range p.machines.Changes {
		if change.ReportOnly {
			continue
		}
		delivery.Delivering = lists.AddOnce(delivery.Delivering, change.Key())
		if !p.set.Flexible {
			intent.Delivers = append(intent.Delivers, change.Key())
		}
		untried := !delivery.Written && len(change.Instances) == len(p.instances)
		extension := change.Desired
		if extension != nil && untried && !p.hasWorked(extension) && !p.isFallback(extension) {
			p.Record.Item(extension.Key()).Canary = extension.Digest
		}
	}
}
