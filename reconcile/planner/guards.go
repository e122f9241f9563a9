package planner

import (
	"fmt"
	"strings"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
	"holdfast/reconcile/conflict"
)

// changeGuard says why one change to the model must wait while others may go ahead, or returns nil. It changes nothing.
type changeGuard func(*planner, drift.Change) *drift.Condition

var changeGuards = []changeGuard{
	(*planner).pausedChange,
	(*planner).leftToOwner,
	(*planner).blockedOnMachine,
	(*planner).changeInConflict,
	(*planner).isSetAside,
	(*planner).awaitsSuccessor,
	(*planner).harmsHealth,
	(*planner).cannotBeGiven,
	(*planner).changesDefaultIdentity,
	(*planner).lacksETag,
	(*planner).awaitsMembersHealth,
}

func (p *planner) objectionTo(change drift.Change) *drift.Condition {
	for _, guard := range changeGuards {
		if objection := guard(p, change); objection != nil {
			return objection
		}
	}
	return nil
}

// pausedChange is for the pause of a declaration that asks for a change.
func (p *planner) pausedChange(change drift.Change) *drift.Condition {
	if len(p.Fleet.Pauses) == 0 {
		return nil
	}
	return p.PausedSet(p.owners(change)...)
}

func (p *planner) changeInConflict(change drift.Change) *drift.Condition {
	if !conflict.BackingOff(p.Record, change.Key(), p.Now) {
		return nil
	}
	return new(conflict.Condition(p.Record, change.Key(), p.conflictWording(change.Key()), p.Now))
}

func (p *planner) isSetAside(change drift.Change) *drift.Condition {
	setback := p.setbackOf(change)
	if !setback.Active(p.Now) {
		return nil
	}
	condition := setback.Condition()
	condition.Hold = state.AtOnce(setback.Fingerprint)
	return &condition
}

// dropForcedSetbacks lets the changes that a person has released be tried once more.
func (p *planner) dropForcedSetbacks() {
	for _, item := range p.Record.Items {
		if item.Setback.Active(p.Now) && p.Forced(state.AtOnce(item.Setback.Fingerprint)) {
			item.Setback = nil
		}
	}
}

// harmsHealth says how a change to the health extension could harm the scale set.
func (p *planner) harmsHealth(change drift.Change) *drift.Condition {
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

func (p *planner) tagged() bool {
	_, tagged := p.set.Tag(fleet.PauseTag)
	return tagged
}

// pauses returns the conditions under which nothing at all may be written to the scale set.
func (p *planner) pauses() drift.Conditions {
	var pauses drift.Conditions
	if p.tagged() {
		pauses.Addf(drift.Held, drift.PausedByTag, "paused by the tag %s; remove the tag to go on", fleet.PauseTag)
	}
	if pause := p.Paused(p.Record.Target); pause != nil {
		pauses.Add(*pause)
	}
	return pauses
}

// pauseNames names all that pauses the scale set, or one of its declarations.
func (p *planner) pauseNames() string {
	var names []string
	if p.tagged() {
		names = append(names, fleet.PauseTag)
	}
	for _, pause := range p.Fleet.Pauses {
		if pause.Active(p.Now) && pause.Covers(p.Record.Target, p.setNames()) {
			names = append(names, pause.Target.String())
		}
	}
	return strings.Join(names, " ")
}
