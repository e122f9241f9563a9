package planner

import (
	"fmt"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/conflict"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/rollout/batch"
)

// guards holds single changes back. It changes nothing.
type guards struct {
	*draft
	conflicts     *conflicts
	prerequisites *prerequisites
}

// changeGuard says why one change to the model must wait while others may go ahead, or returns nil. It changes nothing.
type changeGuard func(*guards, drift.Change) *drift.Condition

var changeGuards = []changeGuard{
	(*guards).pausedChange,
	(*guards).leftToOwner,
	(*guards).blockedOnMachine,
	(*guards).changeInConflict,
	(*guards).isSetAside,
	(*guards).awaitsSuccessor,
	(*guards).harmsHealth,
	(*guards).cannotBeGiven,
	(*guards).changesDefaultIdentity,
	(*guards).lacksETag,
	(*guards).awaitsMembersHealth,
}

func (p *guards) objectionTo(change drift.Change) *drift.Condition {
	for _, guard := range changeGuards {
		if objection := guard(p, change); objection != nil {
			return objection
		}
	}
	return nil
}

// pausedChange is for the pause of a declaration that asks for a change.
func (p *guards) pausedChange(change drift.Change) *drift.Condition {
	if len(p.Fleet.Pauses) == 0 {
		return nil
	}
	return p.PausedSet(p.owners(change)...)
}

func (p *guards) changeInConflict(change drift.Change) *drift.Condition {
	if !conflict.BackingOff(p.Record, change.Key(), p.Now) {
		return nil
	}
	return new(conflict.Condition(p.Record, change.Key(), p.conflicts.conflictWording(change.Key()), p.Now))
}

func (p *guards) isSetAside(change drift.Change) *drift.Condition {
	setback := p.setbackOf(change)
	if !setback.Active(p.Now) {
		return nil
	}
	condition := setback.Condition()
	condition.Hold = state.AtOnce(setback.Fingerprint)
	return &condition
}

// harmsHealth says how a change to the health extension could harm the scale set.
func (p *guards) harmsHealth(change drift.Change) *drift.Condition {
	set := p.set
	removes := change.Deletes() && change.Live.IsHealth()
	writes := change.Action != drift.Remove && change.Body.IsHealth()
	needsSignal := healthNeed(set)
	hold := "health " + change.Fingerprint

	condition := drift.Condition{Status: drift.Held, Code: HealthSignal, Subject: change.Key()}
	switch {
	case removes && needsSignal != "" && !set.HealthProbe:
		condition.Message = fmt.Sprintf("%s is the only health signal, and %s needs one; "+
			"add a load balancer probe, or turn that off, first", change.Name, needsSignal)
	case writes && change.Action != drift.Update && set.HealthProbe:
		condition.Message = change.Name +
			" cannot stand beside the load balancer probe that is this scale set's health signal; " +
			"remove the probe, or exclude the scale set"
	case writes && set.AutomaticRepairs && len(p.newTo(change)) > 0 && !p.Forced(hold):
		condition.Code = AutomaticRepairs
		condition.Hold = hold
		condition.Message = "automatic repairs are on, so a wrong probe in " + change.Name +
			" would replace healthy machines; " +
			"check it, and then use --force"
	default:
		return nil
	}
	return &condition
}

func healthNeed(set *fleet.Resource) string {
	switch {
	case set.Policy == fleet.Rolling:
		return "the Rolling upgrade policy"
	case set.AutomaticOSUpgrade:
		return "automatic OS upgrade"
	case set.AutomaticRepairs:
		return "automatic repair"
	}
	return ""
}

// awaitsSuccessor holds a new removal while an extension that was to arrive
// before it cannot. That may be the new agent that takes the place of the old one.
func (p *guards) awaitsSuccessor(removal drift.Change) *drift.Condition {
	// The hold stays released for the machines, once the model has been written.
	hold := "removal of " + removal.Key()
	if removal.Action != drift.Remove || len(p.newTo(removal)) == 0 || p.Forced(hold) {
		return nil
	}
	for _, extension := range slices.Concat(p.desired.Extensions, p.prerequisites.waiting) {
		otherDeclaration := removal.Desired != nil && removal.Desired.Set != extension.Set
		if extension.Absent || extension.Audit || otherDeclaration || !p.cannotArrive(extension) {
			continue
		}
		return &drift.Condition{
			Status:  drift.Held,
			Code:    extensions.AwaitingSuccessor,
			Subject: removal.Key(),
			Message: fmt.Sprintf(
				"%s stays until %s, which may be its successor, can be installed; --force removes it now",
				removal.Name, extension.Name),
			Hold: hold,
		}
	}
	return nil
}

func (p *guards) cannotArrive(extension *drift.DesiredExtension) bool {
	held := slices.ContainsFunc(p.current.Holds, func(hold drift.Hold) bool {
		return hold.Awaited && hold.Key == extension.Key()
	})
	refused := slices.ContainsFunc(p.current.Changes, func(c drift.Change) bool {
		return c.Desired == extension && c.Action == drift.Add &&
			(p.setbackOf(c) != nil || p.blockedOnMachine(c) != nil)
	})
	waits := slices.Contains(p.prerequisites.waiting, extension)
	return held || refused || waits || p.memberSetbackOf(drift.Change{Desired: extension}) != nil
}

// blockedOnMachine is the guard for a change that the machine's own settings refuse.
func (p *guards) blockedOnMachine(change drift.Change) *drift.Condition {
	m := p.machine()
	if m == nil {
		return nil
	}
	found := batch.Blocked(m, change)
	if found == nil {
		return nil
	}
	return &drift.Condition{
		Status:  found.Status,
		Code:    found.Code,
		Subject: change.Key(),
		Message: found.Reason,
		RetryAt: p.Now.Add(state.RecheckEvery), // no event tells of a change to those settings
	}
}

// leftToOwner is the guard for rollout.instances: none, which keeps Holdfast from touching what runs.
func (p *guards) leftToOwner(drift.Change) *drift.Condition {
	if p.machine() == nil || p.desired.Instances != spec.InstancesNone {
		return nil
	}
	return &drift.Condition{
		Status: drift.Held,
		Code:   batch.UpgradesDisabled,
		Message: "rollout.instances is none, so no machine is written to; " +
			"remove that, or take this type out of match.types",
	}
}
