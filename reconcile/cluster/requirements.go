package cluster

import (
	"fmt"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/rollout/batch"
)

// checkRequirements ignores each extension that cannot work on a machine.
// A new one gets them all, as a new scale set does.
func (p *planner) checkRequirements(m *machine) {
	if m.fresh {
		return
	}
	for _, desired := range m.desired.Extensions {
		if desired.Prerequisites != nil {
			p.out.Notice("a Cluster's single machines are not given the prerequisites of %s, "+
				"and any identity or rule is taken for a named one", desired.Name)
		}
		for _, need := range desired.Needs() {
			lack := p.lack(m, need)
			if lack == "" {
				continue
			}
			status := drift.Drifted
			if !desired.Audit {
				status = drift.Held
				p.ignore(m, desired)
			}
			p.out.Conditions.Addf(status, extensions.RequirementUnmet,
				"%s cannot work on %s without %s", desired.Name, m.Name, lack)
		}
	}
}

// lack says what a machine lacks of a need, and the remedy, or returns "".
func (p *planner) lack(m *machine, need spec.Requirement) string {
	assign := fmt.Sprintf("; az vm identity assign --ids '%s' gives it one", m.ID)
	has := m.live.Identity
	switch {
	case need == spec.DataCollectionRule && !p.seen.collecting[key(m.ID)]:
		return fmt.Sprintf("a data collection rule; az monitor data-collection rule association create "+
			"--name NAME --rule-id RULE --resource '%s' associates one", m.ID)
	case need == spec.SystemIdentity && !has.System:
		return "a system-assigned managed identity" + assign
	case need == spec.AnyIdentity && !has.System && !has.User:
		return "a managed identity" + assign
	}
	return ""
}

// keepPredecessors ignores each removal whose removeAfter is not yet healthy in the whole pool.
func (p *planner) keepPredecessors(pool *spec.ClusterPool, machines []*machine) {
	desired := p.pools[pool.Name].Desired
	for _, old := range desired.Extensions {
		if old.RemoveAfter == "" || old.Audit || verifiedOn(machines, extensions.Named(desired, old.RemoveAfter)) {
			continue
		}
		isOld := func(e fleet.Extension) bool { return extensions.IsBanned(old, &e) }
		for _, m := range machines {
			if !slices.ContainsFunc(m.live.Extensions, isOld) {
				continue
			}
			p.ignore(m, old)
			p.out.Conditions.Addf(drift.Drifted, extensions.AwaitingSuccessor,
				"%s stays until %s is healthy on every running machine of %s",
				old.Name, old.RemoveAfter, poolPart(pool))
		}
	}
}

// verifiedOn reports whether an extension is as declared, and healthy, on every machine that runs.
func verifiedOn(machines []*machine, desired *drift.DesiredExtension) bool {
	if desired == nil {
		return false
	}
	var instances []fleet.Instance
	for _, m := range machines {
		if m.plan.Met[desired] == nil && m.live.Power != fleet.Stopped {
			return false
		}
		instances = append(instances, *m.live)
	}
	return len(batch.Unverified(desired.ExtensionType(), nil, instances)) == 0
}
