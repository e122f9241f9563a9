package planner

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/state"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/lists"
	"holdfast/reconcile/pace"
)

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

// respond sets aside an extension that Azure has refused, so that the others can go on.
func (p planner) respond(next *step, r kind.Refusal) *kind.Response {
	in := p.Input
	in.Record = r.Record
	in.Conditions = r.Conditions
	in.Now = r.Now
	p.start(in)
	p.step = nil

	changes := next.changes
	toMember := len(next.writes) > 0 && p.set.Flexible
	if toMember {
		changes = []drift.Change{next.writes[0].Change}
	}
	if len(changes) == 0 {
		return nil
	}
	answer, isRefusal := p.refusalOf(r.Err, changes[0])
	if !isRefusal {
		return nil
	}
	condition := r.Condition()
	answer.code = condition.Code
	answer.permission = condition.Permission
	answer.reason = strings.TrimSuffix(condition.Message, ".")
	if toMember {
		p.setAsideOnMember(changes[0], next.writes[0].Instance, answer)
	} else {
		p.setAside(changes, answer)
	}

	record := p.Record
	if len(p.current.Changes) > 1 || record.Rollout != nil || record.Check.Owed {
		record.Check.Owed = record.Check.Owed || toMember
		p.add(drift.Condition{
			Status:  drift.Pending,
			Code:    OtherChanges,
			Message: "going on with the other changes",
			RetryAt: p.Now.Add(p.Poll),
		})
	}
	p.stopRefused()
	return &kind.Response{
		Conditions:  p.Conditions[len(r.Conditions):],
		EndBackoff:  true,
		TargetState: &record.TargetState,
		Failed:      p.rollouts.failed,
	}
}

// refusalOf reports whether a failed write says something of its change,
// and not of the moment or of the whole scale set.
func (p *planner) refusalOf(fault *azure.Error, change drift.Change) (refusal, bool) {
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

// setbackOf returns what has kept this very change from the model, even if that has run out.
func (p *planner) setbackOf(change drift.Change) *state.Setback {
	item := p.Record.Items[change.Key()]
	if item == nil || item.Setback == nil || item.Setback.Fingerprint != change.Fingerprint {
		return nil
	}
	return item.Setback
}

// memberSetbackOf does the same for the members of a Flexible scale set.
func (p *planner) memberSetbackOf(change drift.Change) *state.Setback {
	item := p.Record.Items[change.Key()]
	if item == nil || item.MemberSetback == nil ||
		change.Desired != nil && item.MemberSetback.Digest != change.Desired.Digest {
		return nil
	}
	return item.MemberSetback
}

func (p *planner) setbackFor(answer refusal, earlier *state.Setback) state.Setback {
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
func (p *planner) setAside(changes []drift.Change, answer refusal) {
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

func (p *planner) setAsideOnMember(change drift.Change, member string, answer refusal) {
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

func (p *planner) setBack(change drift.Change, setback state.Setback) {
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
func (p *planner) stopRefused() {
	if p.atWork() {
		return
	}
	for _, change := range p.current.Changes {
		if setback := p.setbackOf(change); setback.Active(p.Now) && setback.Stops {
			p.fail(p.newTo(change), setback.Reason)
		}
	}
}
