package planner

import (
	"fmt"
	"slices"
	"strings"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/reconcile/extensions"
)

// modelSteps chooses the next write to the model.
type modelSteps struct {
	*draft
	single        *single
	gates         *gates
	prerequisites *prerequisites
	setbacks      *setbacks
	guards        *guards
	preflight     *preflight
}

// choose picks the next change to the model that every guard allows.
func (p *modelSteps) choose() error {
	for _, hold := range p.declared.Holds {
		p.add(drift.Condition{Status: drift.Held, Code: hold.Code, Subject: hold.Key, Message: hold.Reason})
	}
	if !drift.AnyEnforced(p.current.Changes) && len(p.gates.gated) == 0 {
		return nil
	}
	if pauses := p.pauses(); len(pauses) > 0 {
		p.add(pauses...)
		return nil
	}
	if unreachable := p.single.unreachable(); len(unreachable) > 0 {
		p.add(unreachable...)
		return nil
	}
	p.setbacks.dropForcedSetbacks()
	p.waitAtGates()

	next := p.modelStep(p.preflight.curesFirst(p.allowedChanges()))
	if next == nil {
		return nil
	}
	for _, change := range next.changes {
		next.newRevisions = append(next.newRevisions, p.newTo(change)...)
		next.owners = append(next.owners, p.owners(change)...)
	}
	if against := p.gates.objectionsTo(next); len(against) > 0 {
		p.add(against...)
		return nil
	}
	against, err := p.preflight.objects(next)
	if err == nil && !against {
		p.step = next
	}
	return err
}

// waitAtGates tells of the changes that wait for their turn, unless something else holds them too.
func (p *modelSteps) waitAtGates() {
	for _, waiting := range p.gates.gated {
		objection := p.guards.objectionTo(waiting.change)
		if objection != nil {
			p.add(*objection)
		}
		if objection == nil || p.gates.progressIn(waiting.set).Answer.Stopped {
			p.gates.waitFor(waiting.set)
		}
	}
}

// allowedChanges returns the changes that no guard objects to, and adds the objections to the others.
func (p *modelSteps) allowedChanges() []drift.Change {
	var allowed []drift.Change
	for _, change := range p.current.Changes {
		if change.ReportOnly {
			continue
		}
		if objection := p.guards.objectionTo(change); objection != nil {
			p.add(*objection)
			continue
		}
		allowed = append(allowed, change)
		p.gates.need(p.newTo(change)...)
	}
	return allowed
}

func (p *modelSteps) modelStep(candidates []drift.Change) *step {
	if next := p.prerequisites.nextStep(candidates); next != nil {
		return next
	}
	i := slices.IndexFunc(candidates, func(c drift.Change) bool {
		return extensions.Obstacle(c, p.set.Extensions) == ""
	})
	if i < 0 {
		return nil // what they depend on is held, and has said why
	}
	if first := candidates[i]; !p.goesInline(first) {
		return &step{what: first.Describe(), changes: []drift.Change{first}}
	}
	var inline, separate []drift.Change
	for _, change := range candidates {
		if p.goesInline(change) {
			inline = append(inline, change)
		} else {
			separate = append(separate, change)
		}
	}
	next := p.inlineStep(inline)
	if hazard := p.inlineHazard(next); hazard != nil {
		p.add(*hazard)
		return p.modelStep(separate)
	}
	return next
}

func (p *modelSteps) goesInline(change drift.Change) bool {
	if p.set.Single != nil {
		return false // a machine's own body takes no extensions
	}
	if change.Desired == nil {
		return p.desired.Inline
	}
	return change.Desired.Inline || restoresRequired(change)
}

func restoresRequired(change drift.Change) bool {
	return change.Action == drift.Add && change.Prerequisite == nil && change.Desired.RequiredAtCreation
}

// inlineStep puts the changes into one list. That list replaces Azure's, so it
// must have every other extension too, with secrets that may be unknown.
func (p *modelSteps) inlineStep(changes []drift.Change) *step {
	next := &step{inline: []inlined{}}
	list := p.set.Extensions
	var words []string
	written := map[string]*drift.DesiredExtension{}
	for _, change := range changes {
		// Azure does not say which change in a list it has refused, so those go one by one.
		mustBeAlone := len(next.changes) > 0 && (p.setbackOf(change) != nil || p.setbackOf(next.changes[0]) != nil)
		if mustBeAlone || extensions.Obstacle(change, list) != "" {
			continue
		}
		next.changes = append(next.changes, change)
		words = append(words, change.Describe())
		if change.Deletes() {
			change.Action = drift.Remove // a name cannot change its type within one write
		}
		list = extensions.Apply(change, list)
		written[drift.Key(change.Name)] = change.Desired
	}
	next.what = strings.Join(words, ", ") + " (inline)"

	for _, body := range list {
		if extension := written[drift.Key(body.Name)]; extension != nil {
			next.inline = append(next.inline, inlined{body, extension})
		} else {
			next.inline = append(next.inline, p.resent(body))
		}
	}
	return next
}

// resent returns the entry of an extension that a list only carries along.
func (p *modelSteps) resent(body fleet.Extension) inlined {
	extension := extensions.Declaration(p.desired, &body)
	if extension == nil || extension.Absent || extension.Presence {
		return inlined{body: body}
	}
	if extension.Protected() && (extension.Audit || body.ForceUpdateTag != extension.Mark) {
		return inlined{body: body}
	}
	if vault := extension.FromKeyVault; vault != nil {
		body.FromKeyVault = &fleet.VaultSettings{SecretURL: vault.Secret.String(), VaultID: vault.SourceVault}
	}
	return inlined{body, extension}
}

func (p *modelSteps) inlineHazard(next *step) *drift.Condition {
	var unknown []string
	for _, entry := range next.inline {
		if entry.desired == nil {
			unknown = append(unknown, entry.body.Name)
		}
	}
	var hazard string
	switch {
	case len(unknown) > 0:
		hazard = "would resend " + strings.Join(unknown, ", ") +
			" without any protected settings, which cannot be read and may be lost"
	case p.set.ETag == "":
		hazard = "cannot be made conditional, because Azure gives this scale set no etag"
	}
	hold := "inline " + next.changes[0].Fingerprint
	if hazard == "" || p.Forced(hold) {
		return nil
	}
	return &drift.Condition{
		Status:  drift.Held,
		Code:    InlineUnsafe,
		Message: fmt.Sprintf("%s replaces the whole list, and %s; --force accepts that", next.what, hazard),
		Hold:    hold,
	}
}
