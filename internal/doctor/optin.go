package doctor

import (
	"context"
	"slices"

	"holdfast/internal/azure"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
)

// This file has the checks of what a deployment gets only when it asks: machines and prerequisites.

const (
	machines     = compute + "virtualMachines/"
	arc          = "Microsoft.HybridCompute/"
	arcMachines  = arc + "machines/"
	associations = "Microsoft.Insights/dataCollectionRuleAssociations/"

	assignIdentity = "Microsoft.ManagedIdentity/userAssignedIdentities/assign/action"
	readRule       = "Microsoft.Insights/dataCollectionRules/read"

	prerequisitesRemedy = `assign the role "Holdfast prerequisites", by deploying in enforce mode with prerequisites=true; ` +
		`or have those extensions use requires instead`
)

var (
	readArc = need{
		purpose: "read Arc machines",
		actions: []string{arcMachines + "read", arcMachines + "extensions/read"},
		unmet:   Failed,
		remedy:  `deploy with arcMachines=true, which adds those actions to the role "Holdfast audit" and to the operators'`,
	}
	correctArc = need{
		purpose: "correct Arc machines",
		actions: []string{
			arcMachines + "extensions/write",
			arcMachines + "extensions/delete",
			arc + "locations/operationstatus/read",
			arc + "locations/operationresults/read",
		},
		unmet:  Failed,
		remedy: `deploy in enforce mode with arcMachines=true, which adds those actions to the role "Holdfast extensions"`,
	}
)

func takes(t fleet.Type) func(*spec.ExtensionSet) bool {
	return func(set *spec.ExtensionSet) bool { return set.Takes(t) }
}

func enforced(sets []*spec.ExtensionSet) []*spec.ExtensionSet {
	return slices.DeleteFunc(slices.Clone(sets), func(set *spec.ExtensionSet) bool { return set.Mode == spec.Audit })
}

// optInNeeds has none for virtual machines: the members of Flexible scale sets call for the same actions.
func optInNeeds(sets []*spec.ExtensionSet, mode spec.Mode) (all []need) {
	if slices.ContainsFunc(sets, takes(fleet.ArcType)) {
		all = append(all, readArc)
	}
	if mode != spec.Enforce {
		return all
	}
	sets = enforced(sets)
	if slices.ContainsFunc(sets, takes(fleet.ArcType)) {
		all = append(all, correctArc)
	}
	var actions []string
	for _, set := range sets {
		actions = append(actions, prerequisiteWrites(set)...)
	}
	if len(actions) > 0 {
		slices.Sort(actions)
		all = append(all, need{"provide prerequisites", slices.Compact(actions), Failed, prerequisitesRemedy})
	}
	return all
}

func prerequisiteWrites(set *spec.ExtensionSet) (actions []string) {
	wanted := set.Prerequisites()
	if wanted == nil {
		return nil
	}
	if len(wanted.DataCollectionRules) > 0 {
		actions = append(actions, associations+"write")
	}
	switch {
	case !wanted.SystemIdentity && len(wanted.UserIdentities) == 0:
	case set.Takes(fleet.ScaleSetType):
		actions = append(actions, scaleSets+"write", machines+"write", assignIdentity)
	case set.Takes(fleet.MachineType):
		// A write names the identities that are there too.
		actions = append(actions, machines+"write", assignIdentity)
	}
	return actions
}

// prerequisites checks each identity and rule that is named, since it may lie outside the watched subscriptions.
func (e *exam) prerequisites(ctx context.Context) {
	who, mode := e.worker()
	if !e.signedIn || e.declarations == nil || mode != spec.Enforce {
		return
	}
	var all *spec.Prerequisites
	for _, set := range enforced(e.declarations.ExtensionSets) {
		all = all.With(set.Prerequisites())
	}
	if all == nil {
		return
	}
	for _, id := range all.UserIdentities {
		e.linked(ctx, who, "identity "+id, id, assignIdentity)
	}
	for _, id := range all.DataCollectionRules {
		e.linked(ctx, who, "data collection rule "+id, id, readRule)
	}
}

// linked checks the action that Azure asks for on a resource which a write names.
func (e *exam) linked(ctx context.Context, who, name, id, action string) {
	if varies(id) {
		e.skip("the " + name + " differs by target")
		return
	}
	grants, err := e.workerGrants(ctx, id)
	switch {
	case err != nil && azure.AsError(err).Kind == azure.Gone:
		e.add(Failed, "the "+name+" does not exist", "create it, or correct it in the declarations")
	case err != nil:
		e.unread("the roles on the "+name, err)
	case !grants.Allow(action):
		e.add(Failed, who+" lacks "+action+" on the "+name,
			"deploy in enforce mode with prerequisites=true; outside the watched subscriptions, assign a role with that action on it")
	default:
		e.ok(who + " may use the " + name)
	}
}

// optInFilters checks that the events of what is declared in a subscription get through.
func (e *exam) optInFilters(feeds []azure.Feed, subscription string) {
	if e.declarations == nil {
		return
	}
	check := func(parameter string, needed []azure.SampleEvent) {
		e.filters(feeds, subscription, needed,
			"deploy again with "+parameter+"=true; until then only sweeps and daily checks find that drift")
	}
	sets := setsIn(e.declarations, subscription)
	providers := "/subscriptions/" + subscription + "/resourceGroups/any/providers/"
	if slices.ContainsFunc(sets, takes(fleet.MachineType)) {
		started := azure.SampleEvent{
			Type:      "Microsoft.Resources.ResourceActionSuccess",
			Subject:   providers + machines + "any",
			Operation: machines + "start/action",
		}
		check("virtualMachines", append(machineEvents(providers, machines), started))
	}
	if slices.ContainsFunc(sets, takes(fleet.ArcType)) {
		check("arcMachines", machineEvents(providers, arcMachines))
	}
	if slices.ContainsFunc(sets, func(set *spec.ExtensionSet) bool { return set.Prerequisites() != nil }) {
		association := providers + scaleSets + "any/providers/" + associations + "any"
		check("prerequisites", []azure.SampleEvent{
			{Type: written, Subject: association, Operation: associations + "write"},
			{Type: deleted, Subject: association, Operation: associations + "delete"},
			{Type: written, Subject: providers + machines + "any_0", Operation: machines + "write"},
		})
	}
}

// machineEvents are those that both types of machine have.
func machineEvents(providers, resourceType string) []azure.SampleEvent {
	machine := providers + resourceType + "any"
	return []azure.SampleEvent{
		{Type: written, Subject: machine, Operation: resourceType + "write"},
		{Type: deleted, Subject: machine, Operation: resourceType + "delete"},
		{Type: written, Subject: machine + "/extensions/any", Operation: resourceType + "extensions/write"},
		{Type: deleted, Subject: machine + "/extensions/any", Operation: resourceType + "extensions/delete"},
		{
			Type:      written,
			Subject:   machine + "/providers/Microsoft.Resources/tags/default",
			Operation: "Microsoft.Resources/tags/write",
		},
	}
}
