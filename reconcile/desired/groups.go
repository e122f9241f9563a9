package desired

import (
	"cmp"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
)

// UnknownGroup returns the condition of a declaration, given as KIND/NAME,
// whose reach depends on a group that cannot be read.
func UnknownGroup(declaration, group string) drift.Condition {
	return drift.Condition{
		Status: drift.Held,
		Code:   drift.GroupUnreadable,
		Message: "what " + declaration + " asks here depends on the management group " + group +
			", which cannot be read; " +
			"check its id, and run holdfast doctor",
	}
}

// unknownGroup also looks at the revision before, which decides how far an undo reaches.
func (r *Resolver) unknownGroup(shared *Revision, target Target) string {
	group := shared.UnknownGroup(target.Set, target.Now)
	if shared.Rollback == nil {
		return group
	}
	return cmp.Or(group, r.reachOf(shared.described.set).UnknownGroup(target.Set, target.Now))
}

// reachOf returns a declaration that matches what an earlier revision would have.
func (r *Resolver) reachOf(earlier *state.StoredSet) *spec.ExtensionSet {
	return (&spec.ExtensionSet{Match: earlier.Match, Exclude: earlier.Exclude}).Within(r.Declarations.Estate)
}

// unreadGroups lists the groups that may hide some of a declaration's targets, or their waves.
func (r *Resolver) unreadGroups(declared *spec.ExtensionSet) (ids []string) {
	groups := declared.UnknownGroups()
	if estate := r.Declarations.Estate; estate != nil {
		groups = append(groups, estate.Unlisted...)
	}
	for _, group := range slices.Compact(slices.Sorted(slices.Values(groups))) {
		ids = append(ids, fleet.ManagementGroup(group).String())
	}
	return ids
}
