package planner

import (
	"slices"
	"strings"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
	"holdfast/reconcile/conflict"
	"holdfast/reconcile/rollout/batch"
)

// conflicts follows the corrections on machines that somebody undoes, and words every conflict.
type conflicts struct{ *draft }

// machinesKey stands, among a record's items, for the instances' own extensions. No extension can have this name.
const machinesKey = "/instances"

// machinesConflict returns the conflict over what is being delivered to machines whose model is right, or nil.
func (p *conflicts) machinesConflict(out batch.Outcome) *state.Conflict {
	item := p.Record.Items[machinesKey]
	if item == nil || item.Conflict == nil || item.Conflict.Digest != out.Rollout.Goal || out.Rollout.Written {
		return nil
	}
	return item.Conflict
}

func (p *conflicts) machinesInConflict(out batch.Outcome) bool {
	return p.machinesConflict(out) != nil && conflict.BackingOff(p.Record, machinesKey, p.Now)
}

// followMachinesConflict counts a machine that has lost what Holdfast gave it within the hour.
func (p *conflicts) followMachinesConflict(out batch.Outcome) {
	open := p.machinesConflict(out)
	if open == nil || p.Record.Rollout != nil {
		return
	}
	wasCorrected := func(id string) bool { return slices.Contains(open.Instances, id) }
	lostAgain := slices.ContainsFunc(out.Changes, func(c drift.Change) bool {
		return c.Enforced() && slices.ContainsFunc(c.Instances, wasCorrected)
	})
	if !lostAgain {
		return
	}
	conflict.NoteUndone(open, p.Now)
	if open.Round > 0 {
		conflict.ApplyForce(p.Record, machinesKey, p.Now)
		p.Record.NoteOtherWriter(p.Writer)
		p.add(conflict.Condition(p.Record, machinesKey, p.conflictWording(machinesKey), p.Now))
	}
}

// noteMachinesCorrected is for a delivery that has ended.
func (p *conflicts) noteMachinesCorrected(out batch.Outcome) {
	if len(out.Rollout.Verified) > 0 && !out.Rollout.Written {
		correction := conflict.NoteCorrection(p.Record, machinesKey, out.Rollout.Goal, p.Now)
		correction.Instances = out.Rollout.Verified
		return
	}
	if item := p.Record.Items[machinesKey]; item != nil && item.Conflict != nil && item.Conflict.Corrected.IsZero() {
		item.Conflict.Corrected = p.Now
	}
}

func (p *conflicts) conflictWording(key string) conflict.Wording {
	if drift.IsPrerequisiteKey(key) {
		return p.prerequisiteWording(key)
	}
	wording := conflict.Wording{Name: p.Record.NameOf(key)}
	if extension := p.desiredAt(key); extension != nil {
		wording.Name = extension.Name
	} else if key == machinesKey {
		wording.Name = "the instances' own extensions"
	}
	owner := p.set.Owner()
	if owner != "" {
		wording.Suspect = string(owner) + ", which manages this " + p.noun()
	}
	wording.Advice = advice(owner, p.set.ID)
	return wording
}

// advice says how to end a conflict at its source.
func advice(owner fleet.Owner, id fleet.ID) string {
	if id.IsMachine() {
		return "to end it, declare the same in that writer's template, pipeline or policy, or have it leave this extension alone"
	}
	// In one letter case, or the reason would change whenever Azure's does.
	target := strings.ToLower(fleet.ShortName{
		Subscription: id.Subscription[:8],
		Group:        id.Group,
		Name:         id.Name,
	}.String())
	if strings.ContainsAny(target, "()") { // the only characters of a name that a shell would read
		target = "'" + target + "'"
	}
	export := func(format string) string { return "holdfast export --to " + format + " --target " + target }
	switch owner {
	case fleet.CAPZ:
		return "to end it, list the extension under spec.template.vmExtensions in the AzureMachinePool: " +
			export("capz")
	case fleet.AKS:
		return "AKS removes what it did not install, so run the agent as a DaemonSet instead"
	case fleet.AzurePipelines:
		return "Azure Pipelines maintains its own agent extension, so leave that to the pool's settings"
	}
	return "to end it, declare the same in that writer's template or pipeline (" + export("terraform") +
		", or --to bicep), " +
		"or have it leave extensions alone (in Terraform, ignore_changes = [extension])"
}

func (p *conflicts) prerequisiteWording(key string) conflict.Wording {
	wording := conflict.Wording{
		Name:   key,
		Advice: "to end it, declare the same in that writer's template, pipeline or policy",
	}
	for _, extension := range p.allDesired() {
		for _, prerequisite := range drift.Prerequisites(extension.Prerequisites) {
			if prerequisite.Key() == key {
				wording.Name = "the " + prerequisite.Name()
			}
		}
	}
	return wording
}
