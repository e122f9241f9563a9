package batch

import (
	"fmt"
	"slices"
	"strings"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/secret"
	"holdfast/internal/spec"
)

// fault is a declared extension that has failed on a machine, or has not finished there.
type fault struct {
	desired *drift.DesiredExtension
	has     *fleet.Extension
	// status says so in Holdfast's words, and output in the extension's own, which may hold any secret.
	status, output string
}

// reportFaults reports failed and stuck extensions. One stops the rollout if
// it is what the rollout delivers; an old fault in another extension does not.
func (p *planner) reportFaults() {
	for _, m := range p.machines {
		for _, failed := range m.failed {
			p.reportFailed(m, failed)
		}
		if len(m.unfinished) > 0 && !p.excused(m) {
			p.reportUnfinished(m, m.unfinished[0])
		}
	}
}

func (p *planner) reportFailed(m *machine, f fault) {
	key := f.desired.Key()
	condition := Condition{Status: drift.Failed, Code: ExtensionFailed, Reason: f.status}
	if !slices.Contains(p.out.Failed, key) {
		// Only the first machine on which an extension has failed says where its output is.
		p.out.Failed = append(p.out.Failed, key)
		condition.Reason = p.withCommand(m, f)
		if f.output != "" {
			condition.quotable = key
		}
	}
	p.add(condition)
	if p.rollout.Failure == "" && p.delivering(f.desired) {
		p.fail(m, key, p.withOutput(m, f))
	}
}

func (p *planner) reportUnfinished(m *machine, f fault) {
	p.wait(m, forExtensions)
	if !p.overdue(m, forExtensions) {
		p.find(drift.Pending, ExtensionRunning, "waiting for extensions to finish on the machines")
		return
	}
	const stuck = "stuck for over 90 minutes: "
	p.find(drift.Failed, ExtensionStuck, "%s", stuck+p.withCommand(m, f))
	if p.inBatch(m) || p.Canary {
		p.fail(m, "", stuck+p.withOutput(m, f))
	}
}

func (p *planner) delivering(desired *drift.DesiredExtension) bool {
	return !desired.Audit && (slices.Contains(p.rollout.Delivering, desired.Key()) ||
		slices.ContainsFunc(p.out.Changes, func(c drift.Change) bool { return c.Desired == desired }))
}

func hasFailed(instance *fleet.Instance, has *fleet.Extension) bool {
	return has.State.Is(fleet.Failed) || instance.Reports[drift.Key(has.Name)].State.Is(fleet.Failed)
}

func failedOn(set *fleet.Resource, has *fleet.Extension, instance string) string {
	return has.Name + " failed on " + machineName(set, instance)
}

func machineName(set *fleet.Resource, instance string) string {
	if set.ID.IsMachine() {
		return "the machine"
	}
	return "instance " + instance
}

// withOutput quotes an extension only if Holdfast has just written all of it,
// and so knows every secret that it could print.
func (p *planner) withOutput(m *machine, f fault) string {
	if f.output == "" || !p.wroteAll(m, f) {
		return p.withCommand(m, f)
	}
	output := p.Clean(f.output)
	if spec.LooksSecret("", strings.ReplaceAll(output, secret.Redacted, "$")) {
		return p.withCommand(m, f) // a script can fetch secrets of its own
	}
	return f.status + ": " + output
}

func (p *planner) wroteAll(m *machine, f fault) bool {
	if p.Set.Flexible {
		return slices.Contains(p.rollout.Whole, MemberExtension(m.ID, f.desired.Key()))
	}
	return m.LatestModel && slices.Contains(p.rollout.Whole, f.desired.Key())
}

// MemberExtension names one member's extension in a rollout's record.
func MemberExtension(member, key string) string { return member + " " + key }

func (p *planner) withCommand(m *machine, f fault) string {
	return f.status + outputHint(p.Set, m.ID)
}

func outputHint(set *fleet.Resource, instance string) string {
	// In one letter case, or the reason would change whenever Azure's does.
	place := fmt.Sprintf("--subscription %s --resource-group '%s'", set.ID.Subscription, strings.ToLower(set.ID.Group))
	switch {
	case set.ID.Type == fleet.ArcType:
		return fmt.Sprintf("; az connectedmachine extension list %s --machine-name '%s' shows its output",
			place, strings.ToLower(instance))
	case set.ID.IsMachine():
		return fmt.Sprintf("; az vm get-instance-view %s --name '%s' shows its output",
			place, strings.ToLower(instance))
	case set.Flexible:
		return fmt.Sprintf("; az vm get-instance-view %s --name '%s' shows its output", place, instance)
	}
	return fmt.Sprintf("; az vmss get-instance-view %s --name '%s' --instance-id %s shows its output",
		place, strings.ToLower(set.ID.Name), instance)
}

// FirstFailure says on which running machine one of the named extensions has failed, or returns "".
func FirstFailure(set *fleet.Resource, instances []fleet.Instance, names []string) string {
	for i := range instances {
		instance := &instances[i]
		for _, name := range names {
			has := fleet.Find(instance.Extensions, name)
			if has != nil && instance.Power == fleet.Running && hasFailed(instance, has) {
				return failedOn(set, has, instance.ID) + outputHint(set, instance.ID)
			}
		}
	}
	return ""
}
