package planner

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/lists"
	"holdfast/reconcile/rollout/batch"
)

func isIdentity(change drift.Change) bool {
	return change.Prerequisite != nil && change.Prerequisite.IsIdentity()
}

// cannotBeGiven is the guard for a prerequisite that is not Holdfast's to give here.
func (p *guards) cannotBeGiven(change drift.Change) *drift.Condition {
	condition := drift.Condition{Status: drift.Held, Subject: change.Key()}
	switch {
	case isIdentity(change) && p.set.ID.Type == fleet.ArcType:
		condition.Code = extensions.RequirementUnmet
		condition.Message = fmt.Sprintf(
			"%s cannot work without a %s; an Arc machine gets its one identity when it is connected",
			change.Desired.Name, change.Name)
	case change.Prerequisite != nil && len(change.Instances) > 0 && p.desired.Instances == spec.InstancesNone:
		condition.Code = batch.UpgradesDisabled
		condition.Message = fmt.Sprintf("rollout.instances is none, so the %s that %s needs on %s is left to you",
			change.Name, change.Desired.Name, batch.Instances(change.Instances))
	default:
		return nil
	}
	return &condition
}

// defaultUserIdentity returns the user-assigned identity that the metadata service gives to a
// caller who names none, or "". That is the only one, while there is no system-assigned identity.
func defaultUserIdentity(identity fleet.Identity) string {
	if identity.System || len(identity.Users) != 1 {
		return ""
	}
	return identity.Users[0]
}

// changesDefaultIdentity holds an identity that would take the default one from the machines' applications.
func (p *guards) changesDefaultIdentity(change drift.Change) *drift.Condition {
	// The hold stays released for every batch of members.
	hold := "default identity " + change.Key()
	if !isIdentity(change) || p.Forced(hold) {
		return nil
	}
	check := p.prerequisites.checkOf(change)
	var members, identities []string
	for _, member := range slices.Sorted(maps.Keys(check.Displaces)) {
		sole := check.Displaces[member]
		// One that was given beside it, and is all that is left, has become the default only by the loss.
		if check.Had && p.Record.Prerequisites[sole].Had {
			continue
		}
		identities = lists.AddOnce(identities, path.Base(sole))
		if member != "" {
			members = append(members, member)
		}
	}
	if len(identities) == 0 {
		return nil
	}
	where := "this " + p.noun()
	if len(members) > 0 {
		where = batch.Instances(members)
	}
	outcome := "would get the new one instead"
	if change.Prerequisite.Kind == drift.UserIdentity {
		outcome = "would get no token"
	}
	return &drift.Condition{
		Status:  drift.Held,
		Code:    DefaultIdentity,
		Subject: change.Key(),
		Message: fmt.Sprintf("%s waits for the %s: applications on %s that name no identity get %s now, and %s; "+
			"have them name theirs, and then use --force", change.Desired.Name, change.Name, where,
			phrase.List(identities, 3), outcome),
		RetryAt: recheckAt(check),
		Hold:    hold,
	}
}

// lacksETag holds a write of identities that cannot be made conditional, or whose list is not known.
func (p *guards) lacksETag(change drift.Change) *drift.Condition {
	if !isIdentity(change) {
		return nil
	}
	hold := "etag " + change.Key()
	condition := drift.Condition{Status: drift.Held, Code: IdentityUnsafe, Subject: change.Key()}
	for _, h := range p.prerequisites.holdersOf(change) {
		switch {
		case h.identity.User && len(h.identity.Users) == 0:
			condition.Message = "Azure does not list the user-assigned identities that are there, so adding the " +
				change.Name +
				" could remove them; assign it by hand"
			return &condition
		case h.etag == "" && !p.Forced(hold):
			condition.Message = "Azure gives no etag here, so adding the " + change.Name +
				" could undo a change that somebody makes to the identities at that moment; --force accepts that"
			condition.Hold = hold
			return &condition
		}
	}
	return nil
}

// awaitsMembersHealth keeps a new prerequisite from further members while one that has it is unhealthy.
func (p *guards) awaitsMembersHealth(change drift.Change) *drift.Condition {
	hold := "health of members " + change.Key()
	if change.Prerequisite == nil || len(change.Instances) == 0 || !p.isCanary(change.Desired) || p.Forced(hold) {
		return nil
	}
	var unhealthy []string
	for i := range p.instances {
		m := &p.instances[i]
		if m.Power == fleet.Running && batch.Unhealthy(m) && !slices.Contains(change.Instances, m.ID) {
			unhealthy = append(unhealthy, m.ID)
		}
	}
	if len(unhealthy) == 0 {
		return nil
	}
	return &drift.Condition{
		Status:  drift.Held,
		Code:    batch.AwaitingHealth,
		Subject: change.Key(),
		Message: fmt.Sprintf("the %s goes no further until those that have it are healthy: %s; --force goes on",
			change.Name, batch.Instances(unhealthy)),
		RetryAt:    p.NextPass(p.Record.LastWrite),
		Hold:       hold,
		KeepsPlace: true,
	}
}

// recheckAt is zero where every read of the target shows the prerequisite.
func recheckAt(check state.PrerequisiteCheck) time.Time {
	if check.Checked.IsZero() {
		return time.Time{}
	}
	return check.Checked.Add(state.RecheckEvery)
}
