package cluster

import (
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/reconcile/cluster/template"
)

// extensionOf names an extension of a machine or pool in the kind state.
func extensionOf(owner, name string) string { return owner + "/" + drift.Key(name) }

// memo tells the planner what is known of a pool's extension. machine is "" for one that is yet to be made.
func (s *kindState) memo(pool *spec.ClusterPool, machine string) func(string) drift.Memo {
	return func(name string) drift.Memo {
		return drift.Memo{
			Ours:   name == spec.ClusterBootstrapName || s.Written[extensionOf(machine, name)],
			Mark:   s.Marks[extensionOf(pool.Name, name)],
			Raised: s.Raised[extensionOf(pool.Name, name)],
		}
	}
}

// memoOf adds what events have told of a machine's extensions.
func (p *planner) memoOf(m *machine) func(string) drift.Memo {
	recorded := p.state.memo(m.Pool, m.Name)
	return func(name string) drift.Memo {
		memo := recorded(name)
		for _, desired := range m.desired.Extensions {
			if desired.Key() == name && !desired.Audit {
				memo.Tampered = p.tampered[drift.Key(p.changeNameOf(m.Resource, desired))]
			}
		}
		return memo
	}
}

// listProtected names the extensions of single machines whose protected settings are enforced,
// or may be once a hold ends.
func (p *planner) listProtected() {
	for _, r := range p.resources {
		if r.Role != template.Machine {
			continue
		}
		desired := p.pools[r.Pool.Name].Desired
		for _, extension := range slices.Concat(desired.Extensions, desired.Ignored) {
			if !extension.Audit && (extension.Protected() || slices.Contains(desired.Ignored, extension)) {
				p.out.Protected = append(p.out.Protected, p.changeNameOf(r, extension))
			}
		}
	}
}

// changeNameOf goes by the name that an extension has on a machine, which may be an alias.
func (p *planner) changeNameOf(r *template.Resource, desired *drift.DesiredExtension) string {
	live := fleet.FindType(p.liveExtensions(r), desired.ExtensionType())
	if live == nil {
		return nameOn(desired.Name, r.Name)
	}
	return nameOn(live.Name, r.Name)
}

// recordMarks notes which extensions Holdfast has written, and forgets those that are no longer declared.
func (p *planner) recordMarks() {
	written := set{}
	marks := map[string]string{}
	for _, r := range p.resources {
		if !isCompute(r) {
			continue
		}
		desired := p.pools[r.Pool.Name].Desired
		live := p.liveExtensions(r)
		for _, extension := range slices.Concat(desired.Extensions, desired.Ignored) {
			mark := ""
			if e := fleet.FindType(live, extension.ExtensionType()); e != nil {
				mark = drift.MarkOf(e)
			}
			onMachine := extensionOf(r.Name, extension.Name)
			onPool := extensionOf(r.Pool.Name, extension.Name)
			if r.Role == template.Machine && (mark != "" || p.state.Written[onMachine]) {
				written[onMachine] = true
			}
			earlier := p.state.Marks[onPool]
			switch {
			case mark != "" && marks[onPool] != extension.Mark:
				marks[onPool] = mark
			case marks[onPool] == "" && earlier != "":
				marks[onPool] = earlier
			}
		}
	}
	p.state.Written = written
	p.state.Marks = marks
}

// liveExtensions returns those of a machine, or of a scale set's model. The latter have only their type and tag.
func (p *planner) liveExtensions(r *template.Resource) (list []fleet.Extension) {
	if machine := p.seen.machines[key(r.ID)]; machine != nil {
		return machine.Extensions
	}
	live := p.existing(r)
	if live == nil {
		return nil
	}
	for _, e := range live.Properties.VirtualMachineProfile.ExtensionProfile.Extensions {
		extensionType := fleet.ExtensionType{Publisher: e.Properties.Publisher, Type: e.Properties.Type}
		list = append(list, fleet.Extension{ExtensionType: extensionType, ForceUpdateTag: e.Properties.ForceUpdateTag})
	}
	return list
}

// holdUnverified keeps protected settings that were never sent from counting as in sync, and from being sent unasked.
func (p *planner) holdUnverified(m *machine) {
	memo := p.state.memo(m.Pool, m.Name)
	for _, desired := range m.desired.Extensions {
		live := m.plan.Met[desired]
		if live == nil || !desired.Protected() || desired.Shadow || drift.MarkOf(live) != "" ||
			memo(desired.Key()).Ours {
			continue
		}
		if desired.Audit {
			p.out.Conditions.Addf(drift.Drifted, SingleMachineUnverified,
				"%s on %s is unverified: Holdfast never wrote its protected settings", live.Name, m.Name)
			p.ignore(m, desired)
			continue
		}
		name := extensionOf(m.Name, desired.Name)
		hold := p.unlessForced("adopt "+name, held(SingleMachineUnverified,
			"Holdfast never wrote %s on %s, so its declared protected settings have not been sent; "+
				"--force writes them, and reruns it", live.Name, m.Name))
		if hold != nil {
			p.out.Conditions.Add(*hold)
			p.ignore(m, desired)
			continue
		}
		p.state.Written[name] = true
		p.compare(m)
	}
}
