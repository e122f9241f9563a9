package cluster

import (
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/reconcile/cluster/template"
)

// reviewExisting says how each resource that exists stands, and which can be built on.
func (p *planner) reviewExisting() {
	unfinished := set{}
	built := set{}
	for _, r := range p.resources {
		name := label(r)
		live := p.existing(r)
		if live == nil || !tracked(r) {
			unfinished.addIf(p.state.Unfinished[name], name)
			continue
		}
		p.recordOwned(r, live)
		if hold := p.notOwned(r, live); hold != nil {
			p.out.Conditions.Add(*hold)
			continue
		}
		if !p.reviewCreation(r, live) {
			unfinished.addIf(p.state.Unfinished[name], name)
			built.addIf(p.state.Built[name], name)
			continue
		}
		p.usable[key(r.ID)] = true
		if r.Role == template.Machine && p.state.Unfinished[name] && p.lacksExtensions(r) {
			unfinished[name] = true
			built[name] = true
		}
		p.holdDifferences(r, live)
	}
	p.state.Unfinished = unfinished
	p.state.Built = built
}

// reviewCreation says how a resource's creation stands, and whether it has ended well.
// What happens to it later, such as a scale-out or a controller's edit, is not waited for.
func (p *planner) reviewCreation(r *template.Resource, live *liveResource) (created bool) {
	state := live.state()
	ours := p.state.Unfinished[label(r)]
	switch {
	case state.Is(fleet.Deleting), state.Is(fleet.Creating), ours && state.Busy():
		p.out.Conditions.Addf(drift.Pending, ResourceBusy, "waiting: %s is %s", label(r), state)
		return false
	case !state.Is(fleet.Failed):
		return true
	case !ours:
		p.out.Notice("the last operation on %s failed", label(r))
		return true
	case r.Role == template.Machine && (p.hasFailedExtension(r) || p.state.Built[label(r)]):
		return true // an extension has failed, or its write has; that is reported, and fixed, as an extension
	}
	p.out.Conditions.Addf(drift.Failed, ResourceCreationFailed, "the creation of %s failed%s; "+
		"fix the cause and delete it, and Holdfast creates it again", label(r), p.whyFailed(r))
	return false
}

func (p *planner) lacksExtensions(r *template.Resource) bool {
	live := p.seen.machines[key(r.ID)]
	missing := func(e template.Extension) bool {
		// What only an earlier revision declares is not added later.
		declared := p.pools[r.Pool.Name].find(e.Desired.Key(), e.Body.ExtensionType) != nil
		return declared && (live == nil || fleet.FindType(live.Extensions, e.Body.ExtensionType) == nil)
	}
	return p.hasFailedExtension(r) || slices.ContainsFunc(p.inputs.Extensions[r.Pool.Name], missing)
}

func (p *planner) hasFailedExtension(r *template.Resource) bool {
	live := p.seen.machines[key(r.ID)]
	failed := func(e fleet.Extension) bool { return e.State.Is(fleet.Failed) }
	return live != nil && slices.ContainsFunc(live.Extensions, failed)
}

func (p *planner) reviewCounts() {
	counts := map[string]int{}
	for _, r := range p.resources {
		if r.Role == template.ScaleSet && p.existing(r) != nil {
			counts[r.Pool.Name] = p.reviewCount(r)
		}
	}
	p.state.Counts = counts
}

// reviewCount holds a change to a scale set's declared count, and returns the count to record.
// A capacity that differs from an unchanged declaration is the autoscaler's.
func (p *planner) reviewCount(r *template.Resource) int {
	want := r.Pool.Count
	capacity := p.existing(r).SKU.Capacity
	was, known := p.state.Counts[r.Pool.Name]
	if !known || was == want || capacity == want {
		return want
	}
	hold := p.unlessForced("count "+r.Pool.Name, held(CapacityDiffers,
		"the count of pool %s has changed, and Holdfast never sets a capacity: "+
			"run az vmss scale -g %s -n %s --new-capacity %d, or use --force to leave it to the autoscaler",
		r.Pool.Name, p.ResourceGroup, r.Name, want))
	if hold == nil {
		return want
	}
	p.out.Changes = append(p.out.Changes, drift.Change{
		Action:     drift.Update,
		Name:       "capacity of " + r.Name,
		Fields:     []drift.Field{field("count", capacity, want)},
		ReportOnly: true,
	})
	p.out.Conditions.Add(*hold)
	return was
}
