package doctor

import (
	"context"
	"maps"
	"slices"

	"holdfast/internal/azure"
	"holdfast/internal/phrase"
	"holdfast/internal/spec"
)

const (
	groupsCheck = "groups"

	groupRemedy = "check that this is the group's id and not its display name; then add it, or a group above it, to " +
		"MANAGEMENT_GROUPS and deploy again, or assign a role with Microsoft.Management/managementGroups/descendants/read on it"
)

// groups reads the management groups, and has the later checks take in their subscriptions.
// Without any, it says nothing.
func (e *exam) groups(ctx context.Context) {
	e.watched = e.app.Settings.Subscriptions
	declarations := e.declarations
	if declarations == nil {
		declarations = &spec.Declarations{}
	}
	names := slices.Concat(e.app.Settings.ManagementGroups, declarations.ManagementGroups)
	if len(names) == 0 || !e.mayCall() {
		return
	}
	placed, err := e.app.Place(azure.Patient(ctx), declarations)
	if err != nil {
		e.add(Unchecked, "the management groups were not read: "+err.Error(), "fix the state, and run doctor again")
		return
	}
	if e.declarations != nil {
		e.declarations = placed
	}
	e.watched = placed.Estate.Subscriptions
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		members := len(placed.Estate.Members[name])
		switch reason := placed.Estate.Unreadable[name]; {
		case !placed.Estate.Knows(name):
			e.add(Failed, "the management group "+name+" cannot be read: "+reason, groupRemedy)
		case members == 0:
			e.add(Warning, "the management group "+name+" holds no subscription",
				"check that it is the one that you meant")
		default:
			e.ok("the management group " + name + " holds " + phrase.Count(members, "subscription"))
		}
	}
	for _, subscription := range placed.Estate.Left {
		e.add(Warning,
			"subscription "+subscription+" has left the management groups, so nothing in it is kept any more",
			"move it back or, if that was meant, run holdfast resync --force "+subscription)
	}
	e.sweptGroups(ctx)
}

// sweptGroups shows what the handlers could not read, whose roles are not the caller's.
func (e *exam) sweptGroups(ctx context.Context) {
	record, err := e.app.Records.Groups(ctx)
	if err != nil {
		e.add(Unchecked, "what the sweeps know of the management groups could not be read: "+err.Error(),
			"run doctor again")
		return
	}
	for _, name := range slices.Sorted(maps.Keys(record.Groups)) {
		if group := record.Groups[name]; group.Unreadable != "" {
			e.add(Failed, "the last sweep could not read the management group "+name+": "+group.Unreadable, groupRemedy)
		}
	}
}

// lacksEvents reports a subscription that has joined a group since the deployment.
// It returns false for one that the settings list.
func (e *exam) lacksEvents(subscription string) bool {
	if slices.Contains(e.app.Settings.Subscriptions, subscription) {
		return false
	}
	e.add(Warning, "subscription "+subscription+" has no events yet, so only sweeps find drift there",
		"run make deploy again, which adds the events of every subscription in the management groups")
	return true
}
