package batch

import (
	"cmp"
	"fmt"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
	"holdfast/reconcile/extensions"
)

// machine is an instance, set beside what it should have.
type machine struct {
	*fleet.Instance
	// met gives the extensions that it has as declared.
	met map[*drift.DesiredExtension]*fleet.Extension
	// gaps are the enforced changes that it lacks; reported, the audited ones.
	gaps, reported []drift.Change
	// withheld are changes that must wait. An upgrade cannot leave them out, so a Uniform instance's are gaps too.
	withheld []drift.Change
	holds    []drift.Hold
	// missing are the held extensions that it does not have at all.
	missing []drift.Change
	// failed and unsettled are about extensions that it does have as declared.
	failed, unfinished []fault
}

func (m *machine) busy() bool {
	return m.State.Busy() || m.Power == fleet.Starting || slices.ContainsFunc(m.gaps, func(gap drift.Change) bool {
		return gap.Live != nil && gap.Live.State.Is(fleet.Deleting)
	})
}

func (m *machine) unhealthy() bool { return Unhealthy(m.Instance) }

// working reports whether the machine runs, with all that is declared.
func (m *machine) working() bool {
	return m.Answers() && len(m.gaps)+len(m.failed)+len(m.unfinished) == 0 && m.Health != fleet.Unhealthy
}

// worksWith reports whether the machine runs well with one extension as declared, which may be its absence.
func (m *machine) worksWith(desired *drift.DesiredExtension) bool {
	if !m.Answers() || m.State.Busy() || m.unhealthy() {
		return false
	}
	if desired.Absent {
		return !slices.ContainsFunc(m.Extensions, func(e fleet.Extension) bool {
			return extensions.IsBanned(desired, &e)
		})
	}
	isAbout := func(f fault) bool { return f.desired == desired }
	return m.met[desired] != nil && !slices.ContainsFunc(m.failed, isAbout) &&
		!slices.ContainsFunc(m.unfinished, isAbout)
}

func (p *planner) inspect(instance *fleet.Instance) *machine {
	m := &machine{Instance: instance}
	var changes []drift.Change
	if p.Set.Flexible {
		plan := p.planMember(instance)
		m.met = plan.Met
		changes = plan.Changes
		for _, hold := range plan.Holds {
			m.holds = append(m.holds, hold)
			if hold.Key == "" {
				changes = nil
			}
			desired := extensions.Named(p.Desired, hold.Key)
			if desired != nil && fleet.FindType(instance.Extensions, desired.ExtensionType()) == nil {
				m.missing = append(m.missing, drift.Change{Name: desired.Name, Desired: desired})
			}
		}
		for _, notice := range plan.Notices {
			if !slices.Contains(p.out.Notices, notice) {
				p.out.Notices = append(p.out.Notices, notice)
			}
		}
	} else {
		m.met, changes = p.compareWithModel(instance)
	}
	p.sortChanges(m, changes)
	for _, desired := range p.Desired.Extensions {
		if has := m.met[desired]; has != nil && !desired.Shadow && instance.Answers() {
			p.readStatus(m, desired, has)
		}
	}
	return m
}

func (p *planner) sortChanges(m *machine, changes []drift.Change) {
	list := m.Extensions
	for _, change := range changes {
		if change.ReportOnly {
			m.reported = append(m.reported, change)
			continue
		}
		withheld := p.upgradedByHoldfast() && p.Withheld(change, m.ID)
		if p.Set.Flexible && len(m.withheld) > 0 && extensions.Obstacle(change, list) != "" {
			withheld = true // it depends on one that is
		}
		if withheld {
			m.withheld = append(m.withheld, change)
		}
		switch {
		case !p.Set.Flexible:
			m.gaps = append(m.gaps, change)
		case !withheld:
			m.gaps = append(m.gaps, change)
			list = extensions.Apply(change, list)
		}
	}
}

// planMember plans a Flexible scale set's member as a list of its own.
// Extensions whose model is not right yet are left for later.
func (p *planner) planMember(instance *fleet.Instance) drift.Plan {
	desired := p.Desired
	desired.Extensions = nil
	desired.Ignored = slices.Clone(desired.Ignored)
	desired.OS = cmp.Or(instance.OS, desired.OS)
	desired.Holds = nil // the model's plan has them
	for _, extension := range p.Desired.Extensions {
		if _, met := p.Met[extension]; met || !p.Set.HasProfile {
			desired.Extensions = append(desired.Extensions, extension)
		} else {
			desired.Ignored = append(desired.Ignored, extension)
		}
	}
	return extensions.Plan(desired, instance.Extensions, func(key string) drift.Memo {
		memo := p.Memo(key)
		// Those were writes to the model.
		memo.Tampered = nil
		memo.Added = false
		return memo
	})
}

// compareWithModel checks a Uniform instance against the parts of the model that are as declared.
func (p *planner) compareWithModel(
	instance *fleet.Instance,
) (map[*drift.DesiredExtension]*fleet.Extension, []drift.Change) {
	installed := map[*drift.DesiredExtension]*fleet.Extension{}
	var gaps []drift.Change
	for _, desired := range p.Desired.Extensions {
		model, met := p.Met[desired]
		if !met || desired.Shadow {
			continue
		}
		var current bool
		if desired.Absent {
			current = !slices.ContainsFunc(instance.Extensions, func(e fleet.Extension) bool {
				return extensions.IsBanned(desired, &e)
			})
		} else if has := fleet.Find(instance.Extensions, model.Name); has != nil {
			same := sameExtension(has, model) && !slices.Contains(p.rollout.Refresh, desired.Key())
			current = instance.LatestModel || desired.Presence || same
			if current {
				installed[desired] = has
			}
		}
		if !current {
			gaps = append(gaps, drift.Change{Name: desired.Name, Desired: desired, ReportOnly: desired.Audit})
		}
	}
	for i := range instance.Extensions {
		has := &instance.Extensions[i]
		if !instance.LatestModel && fleet.Find(p.Set.Extensions, has.Name) == nil && pruned(p.Desired, has) {
			gaps = append(gaps, drift.Change{Name: has.Name})
		}
	}
	return installed, gaps
}

// readStatus believes the worse of Azure's and the guest agent's word.
func (p *planner) readStatus(m *machine, desired *drift.DesiredExtension, has *fleet.Extension) {
	report := m.Reports[drift.Key(has.Name)]
	agent := cmp.Or(report.State, has.State)
	azure := cmp.Or(has.State, report.State)
	found := fault{desired: desired, has: has, output: report.Message}
	switch {
	case agent.Is(fleet.Failed) || azure.Is(fleet.Failed):
		found.status = failedOn(p.Set, has, m.ID)
		m.failed = append(m.failed, found)
	case !agent.Is(fleet.Succeeded) || !azure.Is(fleet.Succeeded):
		state := agent
		if agent.Is(fleet.Succeeded) {
			state = azure
		}
		found.status = fmt.Sprintf("%s on %s is %s", has.Name, machineName(p.Set, m.ID), cmp.Or(state, "unreported"))
		m.unfinished = append(m.unfinished, found)
	}
}

// undeclaredFailures names the undeclared extensions that have failed. What they say is
// left out, since it may hold secrets that Holdfast does not know.
func (p *planner) undeclaredFailures() (notices []string) {
	var names []string
	where := map[string][]string{}
	for _, m := range p.machines {
		for i := range m.Extensions {
			has := &m.Extensions[i]
			if hasFailed(m.Instance, has) && extensions.Declaration(p.Desired, has) == nil {
				if where[has.Name] == nil {
					names = append(names, has.Name)
				}
				where[has.Name] = append(where[has.Name], m.ID)
			}
		}
	}
	for _, name := range names {
		notices = append(notices, name+", which is not declared, has failed on "+Instances(where[name]))
	}
	return notices
}

// changes sums some of the machines' gaps up as one upgrade per extension.
func (p *planner) changes(gapsOf func(*machine) []drift.Change) (changes []drift.Change) {
	for _, m := range p.machines {
		for _, gap := range gapsOf(m) {
			i := slices.IndexFunc(changes, func(c drift.Change) bool { return c.Key() == gap.Key() })
			if i < 0 {
				i = len(changes)
				changes = append(changes, drift.Change{
					Action:     drift.Upgrade,
					Name:       gap.Name,
					Desired:    gap.Desired,
					ReportOnly: gap.ReportOnly || p.Desired.Instances == spec.InstancesNone && p.upgradedByHoldfast(),
				})
				if gap.Desired == nil || gap.Desired.Absent {
					changes[i].Fields = []drift.Field{{
						Path: "state",
						Have: jsonvalue.Encode("present"),
						Want: jsonvalue.Encode("absent"),
					}}
				}
			}
			changes[i].Instances = append(changes[i].Instances, m.ID)
		}
	}
	return changes
}
