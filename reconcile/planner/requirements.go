package planner

import (
	"fmt"
	"slices"
	"strings"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/spec/wellknown"
	"holdfast/internal/state"
	"holdfast/reconcile/extensions"
)

// requirements checks what each extension needs, and that is not Holdfast's to give.
type requirements struct{ *draft }

// requirementChecks are those of one plan, so that each need is looked at once.
type requirementChecks map[spec.Requirement]state.RequirementCheck

// checkAll sets aside each extension that cannot work on the scale set.
func (p *requirements) checkAll() error {
	checks := requirementChecks{}
	for _, extension := range p.desired.Extensions {
		for _, need := range extension.Requires {
			check, err := p.check(checks, need)
			if err != nil && azure.AsError(err).Kind == azure.Denied {
				check = state.RequirementCheck{
					Unmet:      true,
					Refusal:    p.cleaner()(err.Error()),
					Permission: azure.AsError(err).Permission,
					Checked:    p.Now,
				}
			} else if err != nil {
				return err
			}
			checks[need] = check
			if check.Unmet {
				p.holdFor(extension, need, check)
			}
		}
	}
	p.Record.Requirements = nil
	for need, check := range checks {
		if check.Checked.IsZero() {
			continue // it cost no read
		}
		if p.Record.Requirements == nil {
			p.Record.Requirements = requirementChecks{}
		}
		p.Record.Requirements[need] = check
	}
	if p.Preview {
		p.noticeKnownNeeds(checks)
	}
	return nil
}

// noticeKnownNeeds tells of what an extension is known to need, where its declaration does not say.
func (p *requirements) noticeKnownNeeds(checks requirementChecks) {
	for _, extension := range p.desired.Extensions {
		if extension.Requires != nil || extension.Prerequisites != nil || extension.Absent {
			continue
		}
		for _, need := range wellknown.Needs(extension.ExtensionType()) {
			check, err := p.check(checks, need)
			if err != nil {
				p.notice(fmt.Sprintf("whether %s has %s could not be checked: %s",
					extension.Name, p.needText(need), azure.OneLine(err.Error())))
				continue
			}
			checks[need] = check
			if check.Unmet && check.Refusal == "" {
				p.notice(p.unmetText(extension, need))
			}
		}
	}
}

// check finds out whether a need is met. The model shows an identity; the rest
// costs reads, so it is asked with the instances, before a write, and hourly while it is unmet.
func (p *requirements) check(checks requirementChecks, need spec.Requirement) (state.RequirementCheck, error) {
	if check, known := checks[need]; known {
		return check, nil
	}
	if need != spec.DataCollectionRule && (meets(p.set.Identity, need) || !p.set.Flexible) {
		return state.RequirementCheck{Unmet: !meets(p.set.Identity, need)}, nil
	}
	last := p.Record.Requirements[need]
	aboutToWrite := slices.ContainsFunc(p.current.Changes, func(c drift.Change) bool {
		return c.Enforced() && c.Desired != nil && slices.Contains(c.Desired.Requires, need)
	})
	recheck := last.Unmet && !p.Now.Before(last.Checked.Add(state.RecheckEvery))
	due := p.Record.Check.Owed || aboutToWrite && !last.Unmet || recheck
	if p.ModelsOnly || !due {
		return last, nil
	}
	met, err := p.isMet(need)
	return state.RequirementCheck{Unmet: !met, Checked: p.Now}, err
}

// isMet is for a need that the model does not show to be met.
func (p *requirements) isMet(need spec.Requirement) (bool, error) {
	if need == spec.DataCollectionRule {
		met, err := p.seen.hasCollectionRule(p.Reads)
		if err != nil || met || !p.set.Flexible {
			return met, err
		}
	}
	// The members of a Flexible scale set are machines in their own right, and each may have its own.
	if err := p.readInstances(); err != nil {
		return false, err
	}
	if need == spec.DataCollectionRule {
		return p.seen.membersHaveCollectionRules(p.Reads, p.instances)
	}
	lacks := func(member fleet.Instance) bool { return !meets(member.Identity, need) }
	return len(p.instances) > 0 && !slices.ContainsFunc(p.instances, lacks), nil
}

func meets(identity fleet.Identity, need spec.Requirement) bool {
	return identity.System || identity.User && need == spec.AnyIdentity
}

func (p *requirements) holdFor(extension *drift.DesiredExtension, need spec.Requirement, check state.RequirementCheck) {
	condition := drift.Condition{
		Status:  drift.Held,
		Code:    extensions.RequirementUnmet,
		Subject: extension.Key(),
		Message: p.unmetText(extension, need),
	}
	if extension.Audit {
		condition.Status = drift.Drifted
	} else {
		p.ignore(extension)
	}
	if check.Refusal != "" {
		condition.Status = drift.Failed
		condition.Code = RequirementUnchecked
		condition.Message = fmt.Sprintf("cannot check that %s has %s: %s",
			extension.Name, p.needText(need), check.Refusal)
		condition.Permission = check.Permission
	}
	if !check.Checked.IsZero() {
		condition.RetryAt = check.Checked.Add(state.RecheckEvery) // no event says when it is met
	}
	p.add(condition)
}

var needTexts = map[spec.Requirement]string{
	spec.SystemIdentity:     "a system-assigned managed identity",
	spec.AnyIdentity:        "a managed identity",
	spec.DataCollectionRule: "a data collection rule",
}

func (p *requirements) needText(need spec.Requirement) string {
	if p.set.Flexible {
		return needTexts[need] + " on every member"
	}
	return needTexts[need]
}

func (p *requirements) unmetText(extension *drift.DesiredExtension, need spec.Requirement) string {
	// In one letter case, or the reason would change whenever Azure's does.
	id := p.set.ID
	id.Group = strings.ToLower(id.Group)
	id.Name = strings.ToLower(id.Name)
	var remedy string
	switch {
	case need == spec.DataCollectionRule:
		remedy = fmt.Sprintf(
			"az monitor data-collection rule association create --name NAME --rule-id RULE --resource '%s' associates one",
			id)
	case id.Type == fleet.ArcType:
		remedy = "an Arc machine gets one when it is connected"
	case id.IsMachine():
		remedy = fmt.Sprintf("az vm identity assign --ids '%s' gives it one", id)
	case p.set.Flexible:
		remedy = "az vm identity assign gives a member one"
	default:
		remedy = fmt.Sprintf("az vmss identity assign --subscription %s --resource-group '%s' --name '%s' gives it one",
			id.Subscription, id.Group, id.Name)
	}
	return fmt.Sprintf("%s cannot work without %s; %s", extension.Name, p.needText(need), remedy)
}
