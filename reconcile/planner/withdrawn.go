package planner

import (
	"fmt"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/desired"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/rollout"
)

// withdrawal takes back what a revision has brought, once that is undone or withdrawn before it had finished.
type withdrawal struct {
	*draft
	// withdrawn are the absent extensions that take back what a revision added.
	withdrawn []*drift.DesiredExtension
	// hasLeftovers is set for one that must stay.
	hasLeftovers bool
}

// noteOrigin notes that a change is about to bring a new revision's extension.
func (p *withdrawal) noteOrigin(change drift.Change) {
	extension := change.Desired
	item := p.Record.Item(extension.Key())
	if !extension.Absent && extensions.Raises(change) && !extensions.Exceeds(item.Raised, change.Body.Version) {
		item.Raised = change.Body.Version
	}
	if extension.Absent || p.isFallback(extension) || len(p.newTo(change)) == 0 || p.hasWorked(extension) {
		return
	}
	origin := &item.Origin
	if origin.Set != extension.Set {
		origin.Added = ""
	}
	base := p.revisions[extension.Set].Base
	neverHad := origin.Changed == "" && item.LastApplied == "" && item.Verified.Digest == "" && item.FirstMark == ""
	if change.Action == drift.Add && (neverHad || origin.Withdrawn) {
		origin.Added = base
	}
	origin.Withdrawn = false
	origin.Set = extension.Set
	origin.Changed = base
	origin.Name = change.Name
	origin.Publisher = extension.Publisher
	origin.Type = extension.Type
}

// noteMemberOrigin is noteOrigin for a scale set without a model. Nothing is added where any member has the extension.
func (p *withdrawal) noteMemberOrigin(change drift.Change) {
	has := func(member fleet.Instance) bool {
		return fleet.FindType(member.Extensions, change.Desired.ExtensionType()) != nil
	}
	if change.Action == drift.Add && slices.ContainsFunc(p.instances, has) {
		return
	}
	p.noteOrigin(change)
}

// followDeclared forgets an extension's origin once another declaration has it, which has added nothing.
// But one that takes over an unfinished addition, as by a rename, may be undone in its turn.
func (p *withdrawal) followDeclared(extension *drift.DesiredExtension) {
	origin := &p.Record.Item(extension.Key()).Origin
	if extension.Absent {
		return
	}
	origin.Withdrawn = false
	if origin.Set == "" || origin.Set == extension.Set || extension.Audit {
		return
	}
	fate := rollout.Unknown
	if origin.Added != "" && p.Declarations.ExtensionSet(origin.Set) == nil {
		var err error
		fate, err = p.Rollouts.FateOf(p.Reads, state.RevisionRef{Name: origin.Set, ID: origin.Added}, "")
		if err != nil {
			return // the next pass decides
		}
	}
	if fate != rollout.Unfinished {
		*origin = state.Origin{}
		return
	}
	origin.Set = extension.Set
	origin.Added = p.revisions[extension.Set].Base
	origin.Changed = origin.Added
}

// follow deals with each extension that a revision has written, and that is declared no more.
func (p *withdrawal) follow() error {
	var keys []string
	for key, item := range p.Record.Items {
		if item.Origin.Set != "" && !p.stillDeclared(key, item.Origin) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		item := p.Record.Items[key]
		keep, err := p.takeBack(key, item)
		if err != nil {
			return err
		}
		if !keep {
			item.Origin = state.Origin{}
		}
	}
	for _, declared := range p.sets {
		if rollback := p.revisions[declared.Name].Rollback; rollback != nil {
			p.add(desired.RolledBack(rollback, declared.Name))
			p.followUndone(declared)
		}
	}
	return nil
}

// followUndone is for what a scale set has of an undone revision by other means, as when it was created with that.
func (p *withdrawal) followUndone(undone *spec.ExtensionSet) {
	for _, extension := range undone.Extensions {
		live := fleet.FindType(p.set.Extensions, extension.ExtensionType())
		if live == nil || extension.Absent || extension.Presence {
			continue
		}
		switch restored := extensions.Declaration(p.desired, live); {
		case restored == nil && p.Record.Items[drift.Key(extension.Name)] == nil:
			p.notice(live.Name + " stays, since Holdfast has no record of adding it here")
		case restored != nil && live.Version == extension.Version && extensions.Exceeds(live.Version, restored.Version):
			p.Record.Item(restored.Key()).Raised = live.Version
		}
	}
}

func typeOf(origin state.Origin) fleet.ExtensionType {
	return fleet.ExtensionType{Publisher: origin.Publisher, Type: origin.Type}
}

func (p *withdrawal) stillDeclared(key string, origin state.Origin) bool {
	return slices.ContainsFunc(p.allDesired(), func(extension *drift.DesiredExtension) bool {
		return extension.Key() == key || extension.ExtensionType().Is(typeOf(origin))
	})
}

// takeBack reports whether there is still something to do, or to say, about a withdrawn extension.
func (p *withdrawal) takeBack(key string, item *state.Item) (keep bool, err error) {
	origin := item.Origin
	revision := p.revisions[origin.Set]
	inModel := fleet.FindType(p.set.Extensions, typeOf(origin)) != nil || !p.set.HasProfile
	switch {
	case revision != nil && (revision.Unreadable != nil || revision.Invalid != nil):
		return true, nil
	case origin.Added == "" && revision != nil && revision.Rollback != nil && inModel:
		p.add(cannotRestore(origin))
		return true, nil
	case origin.Added == "", revision == nil && p.Declarations.ExtensionSet(origin.Set) != nil:
		return false, nil
	}

	current := ""
	if revision != nil {
		current = revision.Base
	}
	fate, err := p.Rollouts.FateOf(p.Reads, state.RevisionRef{Name: origin.Set, ID: origin.Added}, current)
	if err != nil {
		return true, err
	}
	neverWorked := item.Verified.Digest == "" && (item.Canary != "" || item.LastApplied == "")
	if !origin.Withdrawn && (fate == rollout.Finished || fate == rollout.Unknown && !neverWorked) {
		return false, nil
	}
	if revision == nil {
		return p.reportLeftBehind(key, origin, inModel), nil
	}
	item.Origin.Withdrawn = true
	p.remove(origin, revision)
	return true, nil
}

// remove adds the extension to what is desired, as absent, until the machines are seen to be without it.
func (p *withdrawal) remove(origin state.Origin, revision *desired.Revision) {
	from := &drift.DesiredExtension{
		Set:    origin.Set,
		Inline: revision.Write == spec.Inline,
		Audit:  p.AuditOnly || extensions.Audits(p.set.Owner(), revision.ExtensionSet),
	}
	absent := extensions.Recast(from, drift.Content{Extension: spec.Extension{
		Name:      origin.Name,
		Absent:    true,
		Publisher: origin.Publisher,
		Type:      origin.Type,
	}})
	p.desired.Extensions = append(slices.Clip(p.desired.Extensions), absent)
	p.withdrawn = append(p.withdrawn, absent)
}

// forgetRemoved lets go of the withdrawn extensions that the machines are seen to be without.
func (p *withdrawal) forgetRemoved() {
	for _, absent := range p.withdrawn {
		_, gone := p.current.Met[absent]
		if (gone || !p.set.HasProfile) && !p.isCanary(absent) && !p.machinesLack(absent) {
			p.Record.Item(absent.Key()).Origin = state.Origin{}
		}
	}
}

func cannotRestore(origin state.Origin) drift.Condition {
	return drift.Condition{
		Status:  drift.Held,
		Code:    extensions.CannotRestore,
		Subject: drift.Key(origin.Name),
		Message: fmt.Sprintf("%s stays as the undone revision left it, since Holdfast does not know what it was before; "+
			"declare what it should be", origin.Name),
	}
}

// reportLeftBehind is for an extension whose whole declaration has gone, so that nothing allows a write.
func (p *withdrawal) reportLeftBehind(key string, origin state.Origin, inModel bool) (stillThere bool) {
	hold := state.AtOnce("left behind " + key)
	if !inModel || p.Forced(hold) {
		return false
	}
	p.hasLeftovers = true
	p.add(drift.Condition{
		Status:  drift.Drifted,
		Code:    extensions.LeftBehind,
		Subject: key,
		Message: fmt.Sprintf("%s is still there: an unfinished rollout of %s added it, and that is no longer declared; "+
			"declare it absent to remove it, or use --force to keep it", origin.Name, state.Title(origin.Set)),
		Hold: hold,
	})
	return true
}
