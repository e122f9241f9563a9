package planner

import (
	"cmp"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/kind"
)

// inferMarks fills in the marks of a record that has only what was last applied, which implies them.
func (p *planner) inferMarks() {
	for _, extension := range p.desired.Extensions {
		item := p.Record.Items[extension.Key()]
		if item != nil && item.Mark == "" && item.Ours && item.FirstMark == "" && item.LastApplied == extension.Digest {
			item.Mark = extension.Mark
		}
	}
}

// adopt takes on the protected settings of extensions that Holdfast never wrote.
func (p *planner) adopt() {
	if !p.Record.Adopt {
		return
	}
	for _, extension := range p.desired.Extensions {
		if extension.Protected() && !extension.Audit {
			p.Record.Item(extension.Key()).Ours = true
		}
	}
}

// saveState notes what the model is seen to have, and drops what no longer matters.
func (p *planner) saveState(last *kind.Effect) {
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

func (p *planner) stillNeeded(fingerprint string) bool {
	same := func(c drift.Change) bool { return c.Fingerprint == fingerprint }
	return slices.ContainsFunc(p.current.Changes, same) || slices.ContainsFunc(p.declared.Changes, same)
}

// saveMet takes nil for an extension that is absent, as declared.
func (p *planner) saveMet(extension *drift.DesiredExtension, live *fleet.Extension) {
	item := p.Record.Item(extension.Key())
	if item.LastApplied != extension.Digest {
		item.LastApplied = extension.Digest
		p.newlyApplied = append(p.newlyApplied, extension)
	}
	p.followDeclared(extension)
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

// saveMembers does for the members of a scale set without a model what saveState does for a model.
func (p *planner) saveMembers() {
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
func (p *planner) savePruned() {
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
func (p *planner) followSecrets(instances []fleet.Instance) {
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
func (p *planner) followHoldings(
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
