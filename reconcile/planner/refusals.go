package planner

import (
	"net/http"
	"slices"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/state"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/lists"
	"holdfast/reconcile/pace"
)

// setbacks sets aside the changes that Azure will not take.
type setbacks struct {
	*draft
	gates *gates
}

// firstConflictWait is short, since a conflict that has come back may yet pass by itself.
const firstConflictWait = time.Minute

// refusal is Azure's answer to a change that it will not take.
type refusal struct {
	code       drift.Code
	reason     string
	permission string
	// wait is how long the change is set aside at first. It doubles with each refusal, up to an hour.
	wait time.Duration
	// stops is set when the fault lies in the declaration, and not with this scale set.
	stops bool
	// everyMember is set when the other members of a Flexible scale set would be refused too.
	everyMember bool
}

// refusalOf reports whether a failed write says something of its change,
// and not of the moment or of the whole scale set.
func (p *setbacks) refusalOf(fault *azure.Error, change drift.Change) (refusal, bool) {
	switch fault.Kind {
	case azure.Invalid:
		return refusal{wait: pace.LongestRefusalWait, stops: true, everyMember: true}, true
	case azure.Denied:
		// A missing right, or a lock, may cover deletions alone.
		forEveryWrite := []string{
			"", "AuthorizationFailed", "Forbidden", "DenyAssignmentAuthorizationFailed", "ScopeLocked",
			"SubscriptionNotFound",
		}
		specific := change.Deletes() || change.Prerequisite != nil || !slices.Contains(forEveryWrite, fault.Code)
		answer := refusal{wait: pace.FirstRefusalWait, everyMember: fault.Code != "ScopeLocked"}
		return answer, specific && fault.Status != http.StatusUnauthorized
	case azure.Gone:
		// What is missing may be the identity or the rule that it names.
		return refusal{wait: pace.FirstRefusalWait}, change.Prerequisite != nil
	case azure.Conflict:
		// Azure has one code for refusals that pass and those that do not, so only one that comes back counts.
		backoff := p.Record.Backoff
		refusedBefore := p.setbackOf(change) != nil || p.memberSetbackOf(change) != nil
		repeated := refusedBefore || backoff != nil && backoff.Attempts+1 >= attemptLimit
		return refusal{wait: firstConflictWait}, repeated && fault.Status == http.StatusConflict &&
			fault.Code != "Conflict"
	}
	return refusal{}, false
}

func (p *setbacks) setbackFor(answer refusal, earlier *state.Setback) state.Setback {
	setback := state.Setback{
		Status:     drift.Failed,
		Code:       answer.code,
		Reason:     answer.reason,
		Permission: answer.permission,
		Stops:      answer.stops,
		Attempts:   1,
	}
	if earlier != nil {
		setback.Attempts = earlier.Attempts + 1
	}
	setback.Until = p.Now.Add(pace.BackOff(answer.wait, pace.LongestRefusalWait, setback.Attempts))
	return setback
}

// setAside sets aside changes that Azure will not take. Those of one list are each tried alone first.
func (p *setbacks) setAside(changes []drift.Change, answer refusal) {
	if len(changes) == 1 {
		p.setBack(changes[0], p.setbackFor(answer, p.setbackOf(changes[0])))
		return
	}
	for _, change := range changes {
		p.Record.Item(change.Key()).Setback = &state.Setback{
			Fingerprint: change.Fingerprint,
			Status:      drift.Pending,
			Until:       p.Now,
		}
	}
}

func (p *setbacks) setAsideOnMember(change drift.Change, member string, answer refusal) {
	earlier := p.memberSetbackOf(change)
	setback := p.setbackFor(answer, earlier)
	setback.Digest = change.Digest()
	setback.Stops = false
	if !answer.everyMember {
		if earlier.Active(p.Now) {
			setback.Members = earlier.Members
		}
		setback.Members = lists.AddOnce(setback.Members, member)
	}
	p.Record.Item(change.Key()).MemberSetback = &setback
	p.add(setback.Condition())
}

func (p *setbacks) setBack(change drift.Change, setback state.Setback) {
	setback.Fingerprint = change.Fingerprint
	setback.Digest = change.Digest()
	if restoresRequired(change) && p.set.Single == nil {
		// That is about this scale set's age, and says nothing against the revision.
		setback.Status = drift.Held
		setback.Code = extensions.RequiredAtCreation
		setback.Until = time.Time{}
		setback.Stops = false
		setback.Reason = change.Name + " is required at creation, and Azure will not take it back: " +
			"the scale set must be recreated with it (" + setback.Reason + "); --force tries once more"
	}
	p.Record.Item(change.Key()).Setback = &setback
	p.add(setback.Condition())
}

// stopRefused stops the revisions of changes that Azure has refused, once the scale set has taken all else that it can.
func (p *setbacks) stopRefused() {
	if p.atWork() {
		return
	}
	for _, change := range p.current.Changes {
		if setback := p.setbackOf(change); setback.Active(p.Now) && setback.Stops {
			p.gates.fail(p.newTo(change), setback.Reason)
		}
	}
}

// dropForcedSetbacks lets the changes that a person has released be tried once more.
func (p *setbacks) dropForcedSetbacks() {
	for _, item := range p.Record.Items {
		if item.Setback.Active(p.Now) && p.Forced(state.AtOnce(item.Setback.Fingerprint)) {
			item.Setback = nil
		}
	}
}
