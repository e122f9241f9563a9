package planner

import (
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/state"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/lists"
	"holdfast/reconcile/pace"
	"holdfast/reconcile/rollout/batch"
)

// intent adds to a record what must be known of a step if the process dies during its write.
type intent struct {
	*draft
	withdrawal *withdrawal
}

// intend notes a step, whose intent the loop has just opened.
func (p *intent) intend(next *step) {
	if next.grants != nil {
		p.intendPrerequisites(next)
		return
	}
	for _, change := range next.changes {
		p.intendChange(change)
	}
	if next.toModel() {
		p.Record.Outdated.Written = true
	} else {
		p.intendBatch(next)
	}
}

func (p *intent) intendPrerequisites(next *step) {
	record := p.Record
	record.Check.Owed = true // what it has done is read afresh, and so are the machines
	if isIdentity(next.changes[0]) && !p.set.Flexible {
		record.Outdated.Written = true
	}
	for _, change := range next.changes {
		step := state.Step{Key: change.Key(), Fingerprint: change.Fingerprint, Digest: change.Digest()}
		record.Intent.Steps = append(record.Intent.Steps, step)
		if len(p.newTo(change)) > 0 {
			startCanary(record.Item(change.Desired.Key()), change.Desired)
		}
	}
}

func (p *intent) intendChange(change drift.Change) {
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
	p.withdrawal.noteOrigin(change)
	if len(p.newTo(change)) > 0 {
		startCanary(item, extension)
	}
	if !change.Deletes() {
		addHolding(item, extension, extension.Mark) // Azure may echo this version after the secret has moved on
	}
}

// startCanary notes that an extension's content is to be tried on the target.
func startCanary(item *state.Item, extension *drift.DesiredExtension) {
	if item.LastApplied == item.Canary && item.Canary != extension.Digest {
		item.LastApplied = "" // it was never verified, and must not be put back
	}
	item.Canary = extension.Digest
}

func (p *intent) intendBatch(next *step) {
	intent, delivery := p.Record.Intent, p.Record.Rollout
	delivery.Batch = new(*next.batch)
	delivery.Batch.Sending = nil
	if p.set.Flexible {
		for _, write := range next.writes {
			key := write.Change.Key()
			if write.Change.Desired != nil && !p.set.HasProfile {
				p.withdrawal.noteMemberOrigin(write.Change)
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

// listedIf returns the list with an item, or without it.
func listedIf(in bool, list []string, item string) []string {
	if in {
		return lists.AddOnce(list, item)
	}
	return slices.DeleteFunc(slices.Clone(list), func(other string) bool { return other == item })
}
