package planner

import (
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/lists"
)

// target is the scale set or machine as one plan has read it, and what the plan has to say of it so far.
// Its Record is the plan's own copy, whose TargetState it hands back.
type target struct {
	kind.Input
	seen *observation
	// set is the model, with its members' operating system if it names none.
	set *fleet.Resource
	// instances are nil until this plan has asked for them.
	instances []fleet.Instance
	recreated bool

	// awaitsOthers is set while somebody else's operation is in the way.
	awaitsOthers bool
	notices      []string
	releasable   []string
}

// start gives the planner its own copy of all that it will change.
func (p *target) start(in kind.Input) {
	p.Input = in
	p.Record = new(*in.Record)
	p.Record.TargetState = in.Record.TargetState.Clone()
	p.Conditions = slices.Clone(in.Conditions)
}

// add adds conditions, each of which names its own next pass, or has none.
func (p *target) add(conditions ...drift.Condition) {
	for _, condition := range conditions {
		condition.NoRetry = condition.NoRetry || condition.Status == drift.Pending && condition.RetryAt.IsZero()
		p.Conditions.Add(condition)
	}
}

func (p *target) notice(texts ...string) {
	for _, text := range texts {
		p.notices = lists.AddOnce(p.notices, text)
	}
}

// offerRelease is for a hold that --force would release, and that no condition names.
func (p *target) offerRelease(hold string) { p.releasable = lists.AddOnce(p.releasable, hold) }

func (p *target) readInstances() (err error) {
	p.instances, err = p.seen.instances(p.Reads)
	return err
}

func (p *target) tagged() bool {
	_, tagged := p.set.Tag(fleet.PauseTag)
	return tagged
}

// pauses returns the conditions under which nothing at all may be written to the scale set.
func (p *target) pauses() drift.Conditions {
	var pauses drift.Conditions
	if p.tagged() {
		pauses.Addf(drift.Held, drift.PausedByTag, "paused by the tag %s; remove the tag to go on", fleet.PauseTag)
	}
	if pause := p.Paused(p.Record.Target); pause != nil {
		pauses.Add(*pause)
	}
	return pauses
}

// setbackOf returns what has kept this very change from the model, even if that has run out.
func (p *target) setbackOf(change drift.Change) *state.Setback {
	item := p.Record.Items[change.Key()]
	if item == nil || item.Setback == nil || item.Setback.Fingerprint != change.Fingerprint {
		return nil
	}
	return item.Setback
}

// memberSetbackOf does the same for the members of a Flexible scale set.
func (p *target) memberSetbackOf(change drift.Change) *state.Setback {
	item := p.Record.Items[change.Key()]
	if item == nil || item.MemberSetback == nil ||
		change.Desired != nil && item.MemberSetback.Digest != change.Desired.Digest {
		return nil
	}
	return item.MemberSetback
}

func (p *target) hasWorked(extension *drift.DesiredExtension) bool {
	if extension == nil {
		return false
	}
	item := p.Record.Items[extension.Key()]
	return item != nil && item.Verified.Digest == extension.Digest
}

// isCanary reports whether an extension's content has yet to be verified on this scale set.
func (p *target) isCanary(extension *drift.DesiredExtension) bool {
	if extension == nil {
		return false
	}
	item := p.Record.Items[extension.Key()]
	return item != nil && item.Canary == extension.Digest
}

// machine returns the target as it runs, or nil for a scale set.
func (p *target) machine() *fleet.Instance {
	if p.set.Single == nil {
		return nil
	}
	return p.set.Single.Instance
}

// noun names the target's type in a sentence.
func (p *target) noun() string { return p.set.ID.Type.Noun() }
