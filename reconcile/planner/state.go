package planner

import (
	"cmp"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/rollout/batch"
)

// saver brings the record's TargetState in line with what has been seen.
type saver struct {
	*draft
	withdrawal *withdrawal
}

// inferMarks fills in the marks of a record that has only what was last applied, which implies them.
func (p *saver) inferMarks() {
	for _, extension := range p.desired.Extensions {
		item := p.Record.Items[extension.Key()]
		if item != nil && item.Mark == "" && item.Ours && item.FirstMark == "" && item.LastApplied == extension.Digest {
			item.Mark = extension.Mark
		}
	}
}

// adopt takes on the protected settings of extensions that Holdfast never wrote.
func (p *saver) adopt() {
	if !p.Record.Adopt {
		return
	}
	for _, extension := range p.desired.Extensions {
		if extension.Protected() && !extension.Audit {
			p.Record.Item(extension.Key()).Ours = true
		}
	}
}

// save notes what the model is seen to have, and drops what no longer matters.
func (p *saver) save(last *kind.Effect) {
	for extension, live := range p.declared.Met {
		// An absence that a fallback is about to end is no content that the scale set has had.
		if !extension.Shadow && (!extension.Absent || !slices.Contains(p.desired.Ignored, extension)) {
			p.saveMet(extension, live)
		}
	}
	p.savePruned()
	p.followSecrets(nil)

	for key, item := range p.Record.Items {
		if item.Setback != nil && !p.stillNeeded(item.Setback.Fingerprint) {
			item.Setback = nil
		}
		justCorrected := last != nil && slices.ContainsFunc(last.Corrections, func(c kind.Correction) bool {
			return c.Key == key && !c.At.IsZero()
		})
		inUse := item.Setback != nil || item.MemberSetback != nil || item.Conflict != nil || len(item.Holdings) > 0 ||
			item.Origin.Set != ""
		if !inUse && !justCorrected && p.desiredAt(key) == nil {
			delete(p.Record.Items, key)
		}
	}
}

func (p *saver) stillNeeded(fingerprint string) bool {
	same := func(c drift.Change) bool { return c.Fingerprint == fingerprint }
	return slices.ContainsFunc(p.current.Changes, same) || slices.ContainsFunc(p.declared.Changes, same)
}

// saveMet takes nil for an extension that is absent, as declared.
func (p *saver) saveMet(extension *drift.DesiredExtension, live *fleet.Extension) {
	item := p.Record.Item(extension.Key())
	if item.LastApplied != extension.Digest {
		item.LastApplied = extension.Digest
		p.newlyApplied = append(p.newlyApplied, extension)
	}
	p.withdrawal.followDeclared(extension)
	item.LiveName = ""
	if live != nil && drift.Key(live.Name) != extension.Key() {
		item.LiveName = live.Name
	}
	switch {
	case !extension.Protected():
	case live.ForceUpdateTag == extension.Mark:
		item.Ours = true
		item.FirstMark = ""
		item.Mark = extension.Mark
	default:
		item.FirstMark = extension.Mark
	}
}

// saveMembers does for the members of a scale set without a model what save does for a model.
func (p *saver) saveMembers() {
	if p.set.HasProfile {
		return
	}
	for _, extension := range p.desired.Extensions {
		if extension.Shadow || extension.Absent {
			continue
		}
		for i := range p.instances {
			live := fleet.FindType(p.instances[i].Extensions, extension.ExtensionType())
			if live == nil {
				continue
			}
			item := p.Record.Item(extension.Key())
			if extension.Protected() && live.ForceUpdateTag == extension.Mark {
				item.Mark = extension.Mark
			} else if item.FirstMark == "" {
				item.FirstMark = cmp.Or(extension.Mark, drift.NoMark)
			}
		}
	}
}

// savePruned notes the revisions under which no undeclared extension is left.
func (p *saver) savePruned() {
	if slices.ContainsFunc(p.declared.Changes, func(c drift.Change) bool { return c.Desired == nil }) {
		return
	}
	before := p.Record.Pruned
	p.Record.Pruned = nil
	if p.desired.Undeclared != spec.Remove || !p.set.HasProfile {
		return
	}
	p.Record.Pruned = map[string]string{}
	for name, revision := range p.revisions {
		if revision.Unreadable == nil {
			p.Record.Pruned[name] = revision.Base
		} else {
			p.Record.Pruned[name] = before[name]
		}
	}
}

// followSecrets keeps track of where each version of a secret still is: in the
// model, and, when instances were read, on which of them.
func (p *saver) followSecrets(instances []fleet.Instance) {
	for _, extension := range p.desired.Extensions {
		if len(extension.SecretRefs()) > 0 {
			p.Record.Item(extension.Key())
		}
	}
	for key, item := range p.Record.Items {
		extension := p.desiredAt(key)
		if len(item.Holdings) > 0 || len(extension.SecretRefs()) > 0 {
			p.followHoldings(key, item, extension, instances)
		}
	}
}

// followHoldings takes nil for an extension that is declared no more.
func (p *saver) followHoldings(
	key string,
	item *state.Item,
	extension *drift.DesiredExtension,
	instances []fleet.Instance,
) {
	holdingIn := func(list []fleet.Extension) *state.Holding {
		live := fleet.Find(list, cmp.Or(item.LiveName, key))
		if extension != nil && !extension.Absent {
			live = fleet.FindType(list, extension.ExtensionType())
		}
		if live == nil {
			return nil
		}
		return addHolding(item, extension, drift.MarkOf(live))
	}
	for i := range item.Holdings {
		item.Holdings[i].Model = false
		if instances != nil {
			item.Holdings[i].Instances = nil
		}
	}
	if holding := holdingIn(p.set.Extensions); holding != nil {
		holding.Model = true
		holding.Instances = nil
	}
	if instances == nil {
		return
	}
	for i := range instances {
		holding := holdingIn(instances[i].Extensions)
		if holding != nil && !holding.Model {
			holding.Instances = append(holding.Instances, instances[i].ID)
		}
	}
	item.Holdings = slices.DeleteFunc(item.Holdings, func(h state.Holding) bool {
		return !h.Model && h.Instances == nil
	})
}

// addHolding returns the entry for a mark, adding one if the extension has secrets.
func addHolding(item *state.Item, extension *drift.DesiredExtension, mark string) *state.Holding {
	if i := slices.IndexFunc(item.Holdings, func(h state.Holding) bool { return h.Mark == mark }); i >= 0 {
		return &item.Holdings[i]
	}
	refs := extension.SecretRefs()
	if len(refs) == 0 {
		return nil
	}
	if mark != extension.Mark {
		for i := range refs {
			refs[i].Version = ""
		}
	}
	item.Holdings = append(item.Holdings, state.Holding{Mark: mark, Secrets: refs})
	return &item.Holdings[len(item.Holdings)-1]
}

// saveVerified notes which extensions the machines have just been seen to work with, and which to fail with.
func (p *saver) saveVerified(out batch.Outcome) {
	for _, extension := range p.desired.Extensions {
		key := extension.Key()
		failed := slices.Contains(out.Failed, key)
		works := slices.Contains(out.Works, key)
		switch {
		case extension.Shadow || p.isCanary(extension):
		case works && !failed && !p.hasWorked(extension):
			p.Record.Item(key).Verified = state.Verification{Digest: extension.Digest, Since: p.Now}
		case failed && !works && p.hasWorked(extension):
			p.Record.Item(key).Verified = state.Verification{}
		}
	}
}

// saveBases notes the edits that the scale set has taken, of declarations whose secrets vary.
func (p *saver) saveBases() {
	based := map[string]string{}
	for name, revision := range p.revisions {
		last, known := p.Record.Based[name]
		if known && revision.Unreadable != nil {
			based[name] = last
		}
		if revision.Full != revision.Base && (last == revision.Base || p.hasTaken(name)) {
			based[name] = revision.Base
		}
	}
	p.Record.Based = based
}

// hasTaken reports whether nothing of a declaration is left to write or to verify.
func (p *saver) hasTaken(name string) bool {
	onCanary := slices.ContainsFunc(p.allDesired(), func(extension *drift.DesiredExtension) bool {
		return p.isCanary(extension) && slices.Contains(p.declaring(extension), name)
	})
	membersBehind := p.membersUnknown() || !p.set.HasProfile && !p.Record.Check.Status.AsDeclared()
	return !p.modelNeeds(name) && !onCanary && !membersBehind
}
