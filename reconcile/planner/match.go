package planner

import (
	"cmp"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/reconcile/desired"
	"holdfast/reconcile/pace"
)

// matcher finds the declarations that match the target, and adds up what they ask of it.
type matcher struct{ *draft }

// identify finds the declarations that match, and forgets an earlier scale set of the same name.
func (p *matcher) identify() error {
	record := p.Record
	if record.UniqueID != "" && record.UniqueID != p.set.UniqueID {
		owed := record.Check.Owed
		record.Forget(p.Now)
		record.Check.Owed = owed
		p.recreated = true
	}
	record.UniqueID = p.set.UniqueID
	record.Flexible = p.set.Flexible
	if p.tagged() {
		record.Tagged = cmp.Or(record.Tagged, p.Now)
	} else {
		record.Tagged = time.Time{}
	}
	if !p.set.HasProfile {
		if err := p.inferOS(); err != nil {
			return err
		}
	}
	p.sets = p.ExtensionSets.Matching(p.set)
	return nil
}

// inferOS gives a scale set without a model the operating system of its members.
func (p *matcher) inferOS() error {
	record := p.Record
	record.Check.Owed = record.Check.Owed || record.Check.Checked.IsZero()
	if record.Check.Owed && !p.ModelsOnly && len(p.ExtensionSets.Matching(p.set)) > 0 {
		if err := p.readInstances(); err != nil {
			return err
		}
		record.OS = commonOS(p.instances)
	}
	p.set = new(*p.set)
	p.set.OS = record.OS
	return nil
}

func commonOS(instances []fleet.Instance) fleet.OS {
	if len(instances) == 0 {
		return ""
	}
	for i := range instances {
		if instances[i].OS != instances[0].OS {
			return ""
		}
	}
	return instances[0].OS
}

// resolve adds up what is declared, and says what of it cannot be applied.
// It returns a secret's refusal if that leaves nothing to enforce.
func (p *matcher) resolve() (err error) {
	hasNoMembers := !p.set.HasProfile && p.instances != nil && len(p.instances) == 0
	target := desired.Target{Set: p.set, Now: p.Now, NeedsOS: !hasNoMembers}
	p.desired, p.revisions, err = p.ExtensionSets.For(p.Reads, p.sets, target)
	if err != nil {
		return err
	}
	for name, revision := range p.revisions {
		// Once it has taken an edit, what it waits for is the rotation of its own secrets.
		if revision.Full != revision.Base && p.Record.Based[name] == revision.Base &&
			p.Record.Places[name] != revision.Base {
			revision.ID = revision.Full
		}
	}
	for _, declared := range p.sets {
		revision := p.revisions[declared.Name]
		if revision.Invalid != nil {
			p.add(*revision.Invalid)
		}
		if revision.Unreadable == nil {
			continue
		}
		if !p.enforcesAnything() {
			return revision.Unreadable
		}
		p.add(p.unreadableSecret(revision.Unreadable))
	}
	return nil
}

func (p *matcher) unreadableSecret(refusal error) drift.Condition {
	wait := pace.FirstRefusalWait
	if p.Record.Status == drift.Failed {
		wait = min(max(p.Now.Sub(p.Record.Since), wait), pace.LongestRefusalWait)
	}
	return drift.Condition{
		Status:     drift.Failed,
		Code:       drift.SecretUnreadable,
		Message:    azure.OneLine(refusal.Error()),
		Permission: azure.AsError(refusal).Permission,
		RetryAt:    p.Now.Add(wait),
	}
}
