package planner

import (
	"slices"

	"holdfast/internal/azure"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/state"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/rollout/batch"
)

// staging follows why instances are outdated, so that no upgrade delivers what somebody else has staged.
type staging struct{ *draft }

// stagedHold is the hold on an upgrade that could deliver somebody's protected settings.
var stagedHold = state.AtOnce("staged")

// explainBeforeWrite notes which instances are outdated already, and why. After the write, all will be.
func (p *staging) explainBeforeWrite(outdated []fleet.Instance, next *step, carriers []string) error {
	// An instance does not show every field of an extension, so the write that is being repaired may be the cause.
	if slices.ContainsFunc(next.changes, p.undoesEdit) {
		p.Record.Outdated.Written = true
	}
	if err := p.explainOutdated(outdated, &p.seen.outdatedInstances); err != nil {
		return err
	}
	if ids := p.Record.Outdated.Unexplained; len(ids) > 0 && len(carriers) > 0 {
		p.notice("after the write to the model, the upgrade will be held for " + batch.Instances(ids) + ": " +
			batch.StagedReason(carriers))
	}
	return nil
}

// explainOutdated concludes nothing while a write is under way: the model may not show it yet.
// Nothing is upgraded then either.
func (p *staging) explainOutdated(instances []fleet.Instance, from *instanceList) error {
	if p.set.State.Busy() || len(batch.Carriers(p.set, p.desired)) == 0 {
		return nil
	}
	before := p.Record.Outdated
	after := batch.ExplainOutdated(p.set, instances, before)
	isNew := func(id string) bool { return !slices.Contains(before.Unexplained, id) }
	if !p.Preview && slices.ContainsFunc(after.Unexplained, isNew) {
		// The cause may be a write that came between the read of the model and that of the instances.
		again, err := p.seen.modelAfter(p.Reads, from)
		if err != nil {
			return err
		}
		sameExtensions := jsonvalue.Digest(again.Extensions) == jsonvalue.Digest(p.set.Extensions)
		if again.ETag != p.set.ETag || again.State.Busy() || !sameExtensions {
			return &azure.Error{Kind: azure.Conflict, Message: "it changed while it was being read"}
		}
	}
	p.Record.Outdated = after
	return nil
}

// follow notes somebody's write to an extension that could carry a
// staged change, and has the next sweep find out which instances it has outdated.
func (p *staging) follow() {
	record := p.Record
	carriers := batch.Carriers(p.set, p.desired)
	if len(carriers) == 0 {
		record.Outdated = state.Outdated{}
		return
	}
	stages := func(write state.Write) bool {
		if !fleet.HasName(carriers, write.Extension) {
			return false
		}
		// Where nothing is enforced yet, a write to a declared extension is the drift that is to be repaired later.
		return p.enforcesAnything() ||
			extensions.Declaration(p.desired, fleet.Find(p.set.Extensions, write.Extension)) == nil
	}
	if slices.ContainsFunc(record.WritesWith(p.Write), stages) {
		record.Outdated.Overtaken = true
		record.Check.Due = p.Now
	}
}

// noteUpgraded notes that instances have had the model, so that it takes a new cause to outdate them.
func (p *staging) noteUpgraded(ids []string) {
	outdated := &p.Record.Outdated
	outdated.Explained = slices.DeleteFunc(outdated.Explained, func(id string) bool { return slices.Contains(ids, id) })
}

// acceptOutdated lets the upgrade deliver whatever the instances are waiting for.
func (p *staging) acceptOutdated() {
	outdated := &p.Record.Outdated
	outdated.Explained = append(outdated.Explained, outdated.Unexplained...)
	outdated.Unexplained = nil
}
