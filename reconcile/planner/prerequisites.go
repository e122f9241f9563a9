package planner

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/state"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/lazy"
)

// AssociationImpact is that of an event about an association, which no read of the target itself shows.
var AssociationImpact = kind.Impact{Thorough: true, Part: state.ModelPart, Undoes: true}

// prerequisites finds those that a target lacks. Each is a change of its own, ahead of
// the extension that it is for, and that extension is neither written nor verified without it.
type prerequisites struct {
	*draft
	gates *gates
	// checks are by key.
	checks map[string]state.PrerequisiteCheck
	// waiting are the enforced extensions that wait for one.
	waiting []*drift.DesiredExtension
	// lacksNew has an entry for each declared extension that lacks one. It is set if the target has never had that.
	lacksNew map[*drift.DesiredExtension]bool
	// stale is set if a read is due that this plan may not make.
	stale bool
}

// holder is what identities and associations are given to: the target, or a member of a Flexible scale set.
type holder struct {
	// member is empty for the target itself.
	member   string
	etag     string
	identity fleet.Identity
	state    fleet.ProvisioningState
}

// declare adds the missing prerequisites to what is declared, so that the gates are asked about them too.
func (p *prerequisites) declare() error {
	changes, err := p.missing()
	if err != nil || len(changes) == 0 {
		return err
	}
	p.lacksNew = map[*drift.DesiredExtension]bool{}
	p.declared.Met = maps.Clone(p.declared.Met)
	for _, change := range changes {
		extension := change.Desired
		p.lacksNew[extension] = p.lacksNew[extension] || len(p.newTo(change)) > 0
		delete(p.declared.Met, extension) // or its content would count as applied, and then wait for no wave
	}
	p.declared = p.declared.After(changes)
	return nil
}

// provide plans the prerequisites of the extensions that the target may take now,
// and sets these aside until they are there.
func (p *prerequisites) provide() error {
	changes, err := p.missing()
	if err != nil {
		return err
	}
	p.save()
	if p.lacksNew == nil && len(changes) == 0 {
		return nil
	}
	for _, change := range changes {
		if change.Enforced() && !slices.Contains(p.waiting, change.Desired) {
			p.waiting = append(p.waiting, change.Desired)
			p.ignore(change.Desired)
		}
	}
	p.ahead = p.knownOnce(changes)
	p.declared.Changes = p.knownOnce(p.declared.Changes)
	p.current = p.diffModel()
	return nil
}

// knownOnce leaves one change for a prerequisite that several extensions have, an enforced
// one if it can. It leaves none for one that could not be checked.
func (p *prerequisites) knownOnce(changes []drift.Change) (once []drift.Change) {
	for _, change := range changes {
		twin := slices.IndexFunc(once, func(c drift.Change) bool { return c.Key() == change.Key() })
		switch {
		case change.Prerequisite != nil && p.checkOf(change).Refusal != "":
		case change.Prerequisite == nil || twin < 0:
			once = append(once, change)
		case once[twin].ReportOnly:
			once[twin] = change
		}
	}
	return once
}

func (p *prerequisites) checkOf(change drift.Change) state.PrerequisiteCheck {
	return p.checks[change.Key()]
}

// missing returns a change for each that a desired extension is not known to have.
func (p *prerequisites) missing() (changes []drift.Change, err error) {
	for _, extension := range p.desired.Extensions {
		for _, prerequisite := range drift.Prerequisites(extension.Prerequisites) {
			change := drift.Change{
				Action:       drift.Add,
				Name:         prerequisite.Name(),
				ReportOnly:   extension.Audit,
				Desired:      extension,
				Prerequisite: &prerequisite,
			}
			check, err := p.check(change)
			if err != nil {
				return nil, err
			}
			if check.Missing {
				change.Fields = prerequisiteFields(change)
				change.Instances = check.Members
				change.Fingerprint = jsonvalue.Digest(append([]string{change.Key()}, check.Members...))
				changes = append(changes, change)
			}
		}
	}
	return changes, nil
}

func prerequisiteFields(change drift.Change) []drift.Field {
	fields := []drift.Field{{Path: "for", Want: jsonvalue.Encode(change.Desired.Name)}}
	if id := change.Prerequisite.ID; id != "" {
		fields = append(fields, drift.Field{Path: "resourceGroup", Want: jsonvalue.Encode(groupOf(id))})
	}
	return fields
}

func groupOf(id string) string {
	group, _, _ := fleet.SplitID(id)
	return group.Subscription + "/" + group.Group
}

// check finds out how the target stands with a prerequisite. A read of the target
// shows its own identities. The rest costs reads, so the last answer stands until it is due.
func (p *prerequisites) check(change drift.Change) (state.PrerequisiteCheck, error) {
	key := change.Key()
	check, known := p.checks[key]
	if !known {
		check = p.Record.Prerequisites[key]
	}
	free := change.Prerequisite.IsIdentity() && !p.set.Flexible
	due := free
	if !free {
		var err error
		if due, err = p.isDue(change, check); err != nil {
			return check, err
		}
	}
	if due {
		fresh, err := p.read(*change.Prerequisite)
		if err != nil && azure.AsError(err).Kind == azure.Denied && !change.Prerequisite.IsIdentity() {
			fresh = state.PrerequisiteCheck{
				Missing:    true,
				Refusal:    p.cleaner()(err.Error()),
				Permission: azure.AsError(err).Permission,
			}
		} else if err != nil {
			return check, err
		}
		fresh.Had = check.Had
		check = fresh
	}
	switch {
	case free:
	case due:
		check.Checked = p.Now
		check.Capacity = p.flexibleCapacity()
	case check.Checked.IsZero():
		check.Missing = true
		p.notice("the " + change.Name +
			" has not been looked for, and is taken to be missing; plan without --models-only looks")
	}
	if p.checks == nil {
		p.checks = map[string]state.PrerequisiteCheck{}
	}
	p.checks[key] = check
	p.reportUnchecked(change, check)
	return check, nil
}

func (p *prerequisites) reportUnchecked(change drift.Change, check state.PrerequisiteCheck) {
	if check.Refusal == "" {
		return
	}
	p.add(drift.Condition{
		Status:  drift.Failed,
		Code:    RequirementUnchecked,
		Subject: change.Desired.Key(),
		Message: fmt.Sprintf("cannot check that %s has its data collection rules: %s",
			change.Desired.Name, check.Refusal),
		Permission: check.Permission,
		RetryAt:    check.Checked.Add(state.RecheckEvery),
	})
}

// flexibleCapacity changes when there may be new members.
func (p *prerequisites) flexibleCapacity() int {
	if p.set.Flexible {
		return p.set.Capacity
	}
	return 0
}

// isDue reports whether to read: daily, hourly while it is missing, when asked, and always before a write.
func (p *prerequisites) isDue(change drift.Change, last state.PrerequisiteCheck) (bool, error) {
	every := state.CheckEvery
	if last.Missing {
		every = state.RecheckEvery
	}
	stale := !p.Now.Before(last.Checked.Add(every)) || last.Capacity != p.flexibleCapacity()
	if p.ModelsOnly {
		p.stale = p.stale || stale
		return false, nil
	}
	// Members that are about to be read show their identities, and a new one must not get the extension first.
	readsMembers := p.set.Flexible && (p.Record.Rollout != nil || len(p.Record.Places) > 0)
	if stale || p.Record.Check.Owed || readsMembers && change.Prerequisite.IsIdentity() {
		return true, nil
	}
	if !last.Missing || last.Refusal != "" || change.ReportOnly {
		return false, nil
	}
	for _, name := range p.newTo(change) {
		if answer, err := p.gates.ask(name); err != nil || !answer.Open {
			return false, err
		}
	}
	return true, nil
}

// read says who lacks a prerequisite now.
func (p *prerequisites) read(prerequisite drift.Prerequisite) (check state.PrerequisiteCheck, err error) {
	holders, err := p.holders()
	if err != nil {
		return check, err
	}
	has := func(h holder) bool { return hasIdentity(h.identity, prerequisite) }
	if !prerequisite.IsIdentity() {
		rules, err := p.seen.collectionRules(p.Reads, holders)
		if err != nil {
			return check, err
		}
		has = func(h holder) bool {
			associated, exists := rules[h.member]
			return !exists || fleet.HasName(associated, prerequisite.ID)
		}
	}
	lacking := slices.DeleteFunc(holders, has)
	// A Flexible model takes only user-assigned identities. It goes last, so that it brings no member anything new.
	toModel := p.set.Flexible && p.set.HasProfile && prerequisite.Kind == drift.UserIdentity
	if toModel && len(lacking) == 0 && !has(p.ownHolder()) {
		lacking = []holder{p.ownHolder()}
	}
	check.Missing = len(lacking) > 0
	for _, h := range lacking {
		if h.member != "" {
			check.Members = append(check.Members, h.member)
		}
		if sole := defaultUserIdentity(h.identity); sole != "" && prerequisite.IsIdentity() {
			if check.Displaces == nil {
				check.Displaces = map[string]string{}
			}
			check.Displaces[h.member] = drift.Key(sole)
		}
	}
	slices.Sort(check.Members)
	return check, nil
}

func hasIdentity(identity fleet.Identity, prerequisite drift.Prerequisite) bool {
	if prerequisite.Kind == drift.SystemIdentity {
		return identity.System
	}
	return fleet.HasName(identity.Users, prerequisite.ID)
}

func (p *prerequisites) ownHolder() holder {
	return holder{etag: p.set.ETag, identity: p.set.Identity, state: p.set.State}
}

// holders are the members of a Flexible scale set, and otherwise the target: a Uniform set's
// instances share what it has.
func (p *prerequisites) holders() ([]holder, error) {
	if !p.set.Flexible {
		return []holder{p.ownHolder()}, nil
	}
	if err := p.readInstances(); err != nil {
		return nil, err
	}
	var members []holder
	for i := range p.instances {
		if m := &p.instances[i]; !m.State.Is(fleet.Deleting) {
			members = append(members, holder{member: m.ID, etag: m.ETag, identity: m.Identity, state: m.State})
		}
	}
	return members, nil
}

// collectionRules gives the rules that each holder is associated with, by member.
func (o *observation) collectionRules(reads *lazy.Reads, holders []holder) (map[string][]string, error) {
	var members []string
	for _, h := range holders {
		members = append(members, h.member)
	}
	return o.associations.Get(reads, func(ctx context.Context) (map[string][]string, error) {
		if o.model.Flexible {
			return o.compute.MembersCollectionRules(ctx, o.model.ID, members)
		}
		rules, err := o.compute.CollectionRules(ctx, o.model.ID)
		return map[string][]string{"": rules}, err
	})
}

// save keeps what is known of those that are declared.
func (p *prerequisites) save() {
	var kept map[string]state.PrerequisiteCheck
	if slices.ContainsFunc(p.desired.Ignored, func(extension *drift.DesiredExtension) bool {
		return extension.Digest == ""
	}) {
		kept = maps.Clone(p.Record.Prerequisites) // an extension that is excepted, or cannot be filled in, does not say which are its own
	}
	for _, extension := range p.allDesired() {
		for _, prerequisite := range drift.Prerequisites(extension.Prerequisites) {
			check, checked := p.checks[prerequisite.Key()]
			if !checked {
				check = p.Record.Prerequisites[prerequisite.Key()]
			}
			// One that has just come with a new revision is not put back until that has worked here.
			check.Had = check.Had || checked && !check.Missing && !p.isTrying(prerequisite)
			if kept == nil {
				kept = map[string]state.PrerequisiteCheck{}
			}
			kept[prerequisite.Key()] = check
		}
	}
	p.Record.Prerequisites = kept
}

// isTrying reports whether a prerequisite is that of an extension whose content has yet to be verified on the target.
func (p *prerequisites) isTrying(prerequisite drift.Prerequisite) bool {
	return slices.ContainsFunc(p.allDesired(), func(extension *drift.DesiredExtension) bool {
		return p.isCanary(extension) && slices.Contains(drift.Prerequisites(extension.Prerequisites), prerequisite)
	})
}

// withDeclaredIdentities returns the target as it will be, for the notices about what an extension can do there.
func (p *prerequisites) withDeclaredIdentities() *fleet.Resource {
	set := p.set
	for _, extension := range p.desired.Extensions {
		for _, prerequisite := range drift.Prerequisites(extension.Prerequisites) {
			set = new(*set)
			set.Identity = withIdentity(set.Identity, prerequisite)
		}
	}
	return set
}

func withIdentity(identity fleet.Identity, prerequisite drift.Prerequisite) fleet.Identity {
	switch {
	case prerequisite.Kind == drift.SystemIdentity:
		identity.System = true
	case prerequisite.Kind == drift.UserIdentity && !hasIdentity(identity, prerequisite):
		identity.User = true
		identity.Users = append(slices.Clip(identity.Users), prerequisite.ID)
	}
	return identity
}
