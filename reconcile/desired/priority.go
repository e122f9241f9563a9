package desired

import (
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/reconcile/extensions"
)

// applyPriorities replaces each revision with one that has only what no higher priority overrules on a target.
// So the loser's gates do not hold the winner's extension, and the target is no proof of the loser's whole revision.
func applyPriorities(set *fleet.Resource, sets []*spec.ExtensionSet, revisions Revisions) {
	if !extensions.Ranked(sets) {
		return
	}
	claims := make([]*extensions.Claim, len(sets))
	for i, declared := range sets {
		revision := revisions[declared.Name]
		claims[i] = &extensions.Claim{Set: declared, Desired: revision.Desired, Unusable: revision.unusable()}
	}
	extensions.Overrule(set.Owner(), claims)
	for _, claim := range claims {
		resolved := *revisions[claim.Set.Name]
		resolved.Partial = resolved.Partial || enforced(claim.Desired) < enforced(resolved.Desired)
		resolved.Desired = claim.Desired
		resolved.Overruled = claim.Overruled
		revisions[claim.Set.Name] = &resolved
	}
}

func enforced(list []*drift.DesiredExtension) (count int) {
	for _, extension := range list {
		if !extension.Audit {
			count++
		}
	}
	return count
}

// unusable lists what the revision would write but for a fault.
// A lower priority must not be written in its place meanwhile.
func (r *Revision) unusable() []*drift.DesiredExtension {
	return slices.DeleteFunc(slices.Clone(r.Ignored), func(outline *drift.DesiredExtension) bool {
		excepts := func(e drift.Exception) bool { return slices.Contains(e.Extensions, outline.Name) }
		onlyPresence := func(e spec.Extension) bool { return e.Name == outline.Name && e.Presence }
		return slices.ContainsFunc(r.Excepted, excepts) || slices.ContainsFunc(r.Extensions, onlyPresence)
	})
}

// Overruled lists the extensions that have lost to a higher priority, in the order of the declarations.
func (all Revisions) Overruled(sets []*spec.ExtensionSet) (lost []drift.Overruled) {
	for _, declared := range sets {
		lost = append(lost, all[declared.Name].Overruled...)
	}
	return lost
}
