package rollout

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/phrase"
	"holdfast/internal/state"
)

// Gate is a revision's answer to a member that asks for it.
type Gate struct {
	Open bool
	// Wave is the one that the member is in.
	Wave int
	// Code and Reason say why it is shut.
	Code   drift.Code
	Reason string
	// Stopped is set if that is for a failure, an abort or a rollback, and NeedsPerson if only a promote may open it.
	Stopped     bool
	NeedsPerson bool
	// Until is set when only a soak is left to wait for.
	Until time.Time
	// Name is set if a promote can open it, and Label then words it.
	Name, Label string
	// Count asks for a sweep of these subscriptions, for these revisions.
	Count    []string
	CountFor []state.RevisionRef
	// Line is the same for members that are let through to the same places.
	Line string

	// awaited is the revision whose next totals may open it.
	awaited *snapshot
}

// WaitsForOthers reports whether only other targets, or a count of them, can open a gate that is shut.
func (g *Gate) WaitsForOthers() bool { return !g.Stopped && !g.NeedsPerson && g.Until.IsZero() }

var open = Gate{Open: true}

// earlyCanaryReach is the most machines that a canary's first step may change before the fleet has been counted.
const earlyCanaryReach = 5

// snapshot is a revision's record with totals that fit it. Its answers are pure.
type snapshot struct {
	revision *Revision
	record   *state.Revision
	totals   *state.Totals
	waves    []wave
	// stop is the record's, one that its content has brought, or a failure that a count has seen.
	stop *state.Stop
	// ahead has the member that asks, and all its parts, if they are ahead.
	ahead aheadMembers
}

func (v *snapshot) title() string { return state.Title(v.revision.Name) }

func (v *snapshot) hasBegun(wave int) bool { return slices.Contains(v.record.Begun, wave) }

func (v *snapshot) isOpened(gate string) bool { return slices.Contains(v.record.Opened, gate) }

// waveOf says which wave takes a member now.
func (v *snapshot) waveOf(p Place) int {
	needsCanary := v.totals.Proved.IsZero()
	if needsCanary && !v.waves[0].declared {
		return 0
	}
	key := p.memberKey()
	for index := range p.Wave {
		if !hasShare(p.Counted(""), index) || p.Size.Reach == 0 && !v.ahead.has(key) {
			continue
		}
		// The canary counts towards the first wave that can have it.
		if w := v.totals.Waves[index]; needsCanary && !w.Full || v.ahead.rank(key) <= w.Through {
			return index
		}
	}
	return p.Wave
}

// order says whether the order of the rollout lets a member go, whatever room there is.
func (v *snapshot) order(p Place, wave int, now time.Time) Gate {
	if len(v.totals.Uncounted) > 0 {
		if v.mayGoUncounted(p, wave) {
			return open
		}
		return v.count(v.totals.Uncounted)
	}
	if gate := v.waveGate(wave, now); !gate.Open {
		return gate
	}
	if !v.totals.Proved.IsZero() {
		return v.canarySoak(now)
	}
	if len(v.totals.Unchecked) > 0 && v.record.Finished.IsZero() {
		return v.count(v.totals.Unchecked) // it may be failing there
	}
	counted := v.totals.Waves[wave]
	if counted.AheadFirst && !v.ahead.has(p.memberKey()) || !p.Part && counted.Smallest.Less(p.Size) {
		return v.awaitCanary()
	}
	return open
}

// mayGoUncounted lets an event's target be the canary, if little is at stake.
func (v *snapshot) mayGoUncounted(p Place, wave int) bool {
	small := p.Size.Reach <= earlyCanaryReach
	first := wave == 0 && !v.waves[0].Approval && len(v.revision.Policy.After) == 0
	return small && first && v.totals.Proved.IsZero() && v.record.Ahead == 0
}

// waveGate says whether a wave may start: each before it has been verified and has soaked, and it is approved.
func (v *snapshot) waveGate(wave int, now time.Time) Gate {
	if v.hasBegun(wave) {
		return open
	}
	if wave > 0 && v.waves[0].declared && len(v.totals.Unread) > 0 {
		return v.unread()
	}
	for index := range wave {
		if gate := v.passed(index, now); !gate.Open {
			return gate
		}
	}
	w := v.waves[wave]
	if name := ApprovalGate(w.Name); w.Approval && !v.isOpened(name) {
		return Gate{
			Code:        drift.AwaitingApproval,
			NeedsPerson: true,
			Name:        name,
			Label:       "the approval of " + w.Name,
			Reason: fmt.Sprintf("the wave %s of %s waits for approval; %s gives it",
				w.Name, v.title(), v.promote()),
		}
	}
	return open
}

// passed says whether the revision is through one wave.
func (v *snapshot) passed(index int, now time.Time) Gate {
	w, counted := v.waves[index], v.totals.Waves[index]
	if counted.Unfinished > 0 {
		return v.await(w.label)
	}
	if !counted.Proved.IsZero() {
		return v.soak("soak "+w.Name, counted.Proved, w.Soak, w.label, now)
	}
	name := "proof " + w.Name
	// A secret that varies by target is rotated only where it is used.
	unconcerned := v.revision.IsRotation() && counted.Targets == 0
	if !w.declared || unconcerned || v.isOpened(name) {
		return open
	}
	if len(v.totals.Unchecked) > 0 && counted.Targets > 0 {
		return v.count(v.totals.Unchecked)
	}
	why := "its targets are paused, held, failing or overruled by a higher priority, or have no machine that runs"
	if counted.Targets == 0 {
		why = "it matches no target"
	}
	return Gate{
		Code:        drift.RolloutBlocked,
		NeedsPerson: true,
		Name:        name,
		Label:       "the wave " + w.Name + ", which no machine has verified",
		Reason: fmt.Sprintf(
			"the rollout of %s is blocked: no machine in the wave %s has run it, since %s; %s goes on unverified",
			v.title(), w.Name, why, v.promote()),
	}
}

func (v *snapshot) canarySoak(now time.Time) Gate {
	if finished := v.record.Finished; !finished.IsZero() && finished.Before(v.totals.Proved) {
		return open // the whole fleet had it before its canary came
	}
	return v.soak("soak", v.totals.Proved, v.revision.Policy.Soak, canaryLabel, now)
}

func (v *snapshot) soak(name string, proved time.Time, soak time.Duration, label string, now time.Time) Gate {
	until := proved.Add(soak)
	if soak == 0 || !now.Before(until) || v.isOpened(name) {
		return open
	}
	return Gate{
		Code:   drift.Soaking,
		Until:  until,
		Name:   name,
		Label:  "the soak on " + label,
		Reason: fmt.Sprintf("the new revision of %s soaks on %s until %s", v.title(), label, phrase.Time(until)),
	}
}

// room says whether there is a free place, among those in the record that a member would take its own in.
func (v *snapshot) room(taken, lane int) Gate {
	if v.totals.Proved.IsZero() {
		if taken > 0 {
			return v.awaitCanary()
		}
		return open
	}
	most := v.revision.Policy.Concurrency(v.totals.Targets)
	share := most
	if lanes := v.record.Lanes; lanes > 0 {
		left := max(most, lanes) - len(v.record.Updating)
		share = (left + lanes - 1 - lane) / lanes
	}
	if taken < share {
		return Gate{Open: true, Line: fmt.Sprint(lane)}
	}
	return Gate{
		Code: drift.AwaitingSlot,
		Reason: fmt.Sprintf("waiting for its turn: the new revision of %s goes to %s at a time",
			v.title(), phrase.Count(most, "target")),
	}
}

// after says whether a revision has gone as far as it will, for a later one whose record is given.
func (v *snapshot) after(later *snapshot, now time.Time) Gate {
	if v.stop != nil || v.revision.Undoes != "" {
		return Gate{
			Code:    drift.AwaitingEarlier,
			Stopped: true,
			Reason:  fmt.Sprintf("it comes after %s, whose revision is stopped; fix that first", v.title()),
		}
	}
	if len(v.totals.Uncounted) > 0 {
		return v.count(v.totals.Uncounted)
	}
	if len(v.totals.Unread) > 0 {
		return v.unread()
	}
	if unfinished(v.totals) > 0 {
		return v.await(v.waves[len(v.waves)-1].label)
	}
	name := AfterGate(v.revision.Ref())
	unproved := !hasProof(v.totals) && (!v.revision.IsRotation() || v.totals.Targets > 0)
	var soaking Gate
	for index := range v.waves {
		gate := v.passed(index, now)
		unproved = unproved || !gate.Open && gate.Until.IsZero()
		if gate.Until.After(soaking.Until) {
			soaking = gate
		}
	}
	switch {
	case unproved && later.isOpened(name):
	case unproved && len(v.totals.Unchecked) > 0:
		return v.count(v.totals.Unchecked)
	case unproved:
		return UnprovedEarlier(later.revision.Name, v.revision.Ref())
	}
	soaking.Name = AfterSoakGate(v.revision.Ref())
	soaking.Label += " of " + v.title()
	if soaking.Until.IsZero() || later.isOpened(soaking.Name) {
		return open
	}
	return soaking
}

// ApprovalGate names the gate at which a wave waits for its approval.
func ApprovalGate(wave string) string { return "approval " + wave }

// AfterGate names the gate at which a revision waits for proof of an earlier declaration's.
func AfterGate(earlier state.RevisionRef) string { return "after " + earlier.String() }

// AfterSoakGate names the gate at which it waits for that one to soak.
func AfterSoakGate(earlier state.RevisionRef) string { return "soak after " + earlier.String() }

// UnprovedEarlier is the gate of a declaration that comes after one which nothing has proved.
func UnprovedEarlier(name string, earlier state.RevisionRef) Gate {
	return Gate{
		Code:        drift.RolloutBlocked,
		NeedsPerson: true,
		Name:        AfterGate(earlier),
		Label:       earlier.Title() + ", which no machine has verified",
		Reason: fmt.Sprintf("the rollout of %s is blocked: it comes after %s, which has a wave that no running machine has verified; "+
			"%s goes on unverified", state.Title(name), earlier.Title(), command("promote", name)),
	}
}

func (v *snapshot) promote() string { return command("promote", v.revision.Name) }

func command(verb, name string) string { return "holdfast rollout " + verb + " " + state.Title(name) }

// canaryLabel fits a scale set, a machine and a pool alike.
const canaryLabel = "its first target"

func (v *snapshot) awaitCanary() Gate { return v.await(canaryLabel) }

func (v *snapshot) await(label string) Gate {
	return Gate{
		awaited: v,
		Code:    drift.AwaitingWave,
		Reason:  fmt.Sprintf("waiting for the new revision of %s to be verified on %s", v.title(), label),
	}
}

func (v *snapshot) count(subscriptions []string) Gate {
	refs := []state.RevisionRef{v.revision.Ref()}
	if v.revision.IsRotation() {
		refs = append(refs, state.RevisionRef{Name: v.revision.Name, ID: v.revision.Base})
	}
	return Gate{
		awaited:  v,
		Code:     drift.AwaitingCount,
		Count:    subscriptions,
		CountFor: refs,
		Reason: "the rollout of " + v.title() +
			" goes on by itself once Holdfast has counted the targets that need it",
	}
}

func (v *snapshot) unread() Gate {
	what := "subscription " + v.totals.Unread[0]
	if slices.Contains(v.revision.Scope.UnreadGroups, v.totals.Unread[0]) {
		what = "the management group " + path.Base(v.totals.Unread[0])
	}
	return Gate{
		Code: drift.AwaitingCount,
		Reason: fmt.Sprintf("the waves of %s wait until %s can be listed; holdfast doctor says why it cannot",
			v.title(), what),
	}
}

func (v *snapshot) stopped() Gate {
	const remedy = "change what it declares, or resume it for every target with --force or %s"
	return Gate{
		Code:    drift.RevisionStopped,
		Stopped: true,
		Reason: fmt.Sprintf("this revision of %s is stopped, because %s; "+remedy,
			v.title(), Cause(v.stop), command("retry", v.revision.Name)),
	}
}

// Cause words a stop, to follow "because".
func Cause(stop *state.Stop) string {
	if stop.By != "" {
		return phrase.Detailed(stop.By+" aborted it", stop.Reason)
	}
	where := cmp.Or(stop.Where, stop.Target.Short())
	return fmt.Sprintf("it failed on %s (%s)", where, state.SafeFailure(stop.Reason, stop.Vetted))
}

func unknownEarlier(name string) Gate {
	return Gate{
		Code:   drift.AwaitingEarlier,
		Reason: "it comes after " + state.Title(name) + ", which has a secret that cannot be read",
	}
}
