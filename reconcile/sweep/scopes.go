package sweep

import (
	"fmt"
	"slices"

	"holdfast/internal/config"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
)

// scopes returns what has to be listed to find the targets: all watched
// subscriptions if there are none. No scope lies within another.
func (r *run) scopes(targets []fleet.Target) ([]fleet.ID, error) {
	if len(targets) == 0 {
		return r.subscriptions(func(fleet.ID) bool { return len(r.Declarations.ExtensionSets) > 0 }), nil
	}
	var scopes []fleet.ID
	for _, target := range targets {
		set := r.Declarations.ExtensionSet(target.Set)
		switch {
		case target.Set != "" && set == nil, target.ID.IsDeclaration() && r.Declarations.Target(target.ID) == nil:
			return nil, &badTarget{drift.NotFound, fmt.Sprintf("no declaration is called %s", target)}
		case target.ID.IsDeclaration():
		case target.Set != "":
			scopes = append(scopes, r.subscriptions(set.MayMatch)...)
		case !r.Watches(target.ID):
			return nil, &badTarget{drift.OutsideSubscription, r.whyOutside(target)}
		default:
			scopes = append(scopes, target.ID)
		}
	}
	return outermost(scopes), nil
}

func (r *run) whyOutside(target fleet.Target) string {
	if estate := r.Declarations.Estate; estate != nil && len(estate.Unlisted) > 0 {
		return fmt.Sprintf("%s is not known to be watched, since the management group %s cannot be read",
			target, estate.Unlisted[0])
	}
	return fmt.Sprintf("%s is outside %s",
		target, config.ScopeNames(r.Options.Subscriptions, r.Options.ManagementGroups))
}

// badTarget is a target that a person has named wrongly.
type badTarget struct {
	code    drift.Code
	message string
}

func (e *badTarget) Error() string { return e.message }

// outermost drops each scope that another takes in.
func outermost(scopes []fleet.ID) []fleet.ID {
	named := map[string]bool{}
	for _, scope := range scopes {
		named[scope.Key()] = true
	}
	seen := map[string]bool{}
	var kept []fleet.ID
	for _, scope := range scopes {
		group := fleet.ID{Subscription: scope.Subscription, Group: scope.Group}
		subscription := fleet.ID{Subscription: scope.Subscription}
		within := scope.Name != "" && named[group.Key()] || scope.Group != "" && named[subscription.Key()]
		if !within && !seen[scope.Key()] {
			kept = append(kept, scope)
		}
		seen[scope.Key()] = true
	}
	return kept
}

func (r *run) subscriptions(keep func(fleet.ID) bool) []fleet.ID {
	var ids []fleet.ID
	for _, subscription := range r.Subscriptions {
		if id := (fleet.ID{Subscription: subscription}); keep(id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// declaredTargets returns the declarations that are targets of their own and that
// the given targets name, or take in: all of them if none is given.
func (r *run) declaredTargets(targets ...fleet.Target) []fleet.ID {
	var ids []fleet.ID
	for _, declared := range r.Declarations.Targets {
		head := declared.Head()
		takesIn := func(t fleet.Target) bool {
			return t.ID.Contains(head.ID()) ||
				t.ID.Subscription != "" && slices.ContainsFunc(head.Scopes, t.ID.Contains)
		}
		if len(targets) == 0 || slices.ContainsFunc(targets, takesIn) {
			ids = append(ids, head.ID())
		}
	}
	return ids
}

// covered reports whether a resource, which the named declarations match, is among the targets.
func covered(targets []fleet.Target, id fleet.ID, matching []string) bool {
	return len(targets) == 0 ||
		slices.ContainsFunc(targets, func(t fleet.Target) bool { return t.Covers(id, matching) })
}
