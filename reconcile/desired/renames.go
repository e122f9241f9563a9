package desired

import (
	"context"
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
)

// This file tells an ExtensionSet that has been renamed from one that is new.

// Heir names the only one that matches as an earlier one did, and declares a type of extension that it did;
// or, if there is none, the only one with just its extensions.
// It asks for more than a pause does, since an heir's new targets are given the earlier content at once.
func (r *Resolver) Heir(earlier *state.StoredSet) string {
	var names, sameContent []string
	for _, declared := range r.Declarations.DeclaredSets() {
		switch {
		case !shareAnExtension(earlier.Extensions, declared.Extensions):
		case earlier.MatchesAs(declared.Match, declared.Exclude):
			names = append(names, declared.Name)
		case earlier.DeclaresAs(storedSet(drift.Revision{ExtensionSet: declared})):
			sameContent = append(sameContent, declared.Name)
		}
	}
	if len(names) == 0 {
		names = sameContent
	}
	if len(names) != 1 {
		return ""
	}
	return names[0]
}

func (r *Resolver) passOnLineages(ctx context.Context, now time.Time) error {
	_, err := r.undeclared.Load(ctx, func(ctx context.Context) ([]*state.Lineage, error) {
		return r.Rollouts.FollowRenames(ctx, Names(r.Declarations.ExtensionSets), r.Heir, now)
	})
	return err
}

// ExtendPauses says what each pause covers besides its target, by the current declarations.
func (r *Resolver) ExtendPauses(ctx context.Context, pauses []state.Pause) error {
	for i, pause := range pauses {
		pauses[i].Pools = r.Declarations.ScaleSetsOf(pause.Target.ID)
	}
	return r.followRenames(ctx, pauses)
}

// followRenames gives the pause of an ExtensionSet that is no longer declared the names that it may have now:
// those of the declarations that are newer than the pause, and declare a type of extension that it did.
func (r *Resolver) followRenames(ctx context.Context, pauses []state.Pause) error {
	for i, pause := range pauses {
		if pause.Target.Set == "" || r.IsDeclared(pause.Target.Set) {
			continue
		}
		paused, err := r.lastDeclared(ctx, pause.Target.Set)
		if err != nil {
			return err
		}
		for _, declared := range r.Declarations.DeclaredSets() {
			if paused == nil || !shareAnExtension(paused.Extensions, declared.Extensions) {
				continue
			}
			lineage, err := r.Records.Lineage(ctx, declared.Name)
			if err != nil {
				return err
			}
			older := func(past state.PastRevision) bool { return past.Since.Before(pause.Since) }
			// It may have a name that was used before.
			replacedIt := lineage.Withdrawn || fleet.HasName(lineage.Formerly, pause.Target.Set)
			if replacedIt || !slices.ContainsFunc(lineage.Revisions, older) {
				pauses[i].Renamed = append(pauses[i].Renamed, declared.Name)
			}
		}
	}
	return nil
}

// isUndoneBy reports whether a rollback is of an ExtensionSet, under this name or an earlier one.
// A twin that was there beside it, or that is new and for other targets, must not be given its earlier content.
func (r *Resolver) isUndoneBy(ctx context.Context, declared *spec.ExtensionSet, rollback state.Rollback) (bool, error) {
	name := declared.Name
	if rollback.Name == name || r.IsDeclared(rollback.Name) {
		return rollback.Name == name, nil
	}
	lineage, err := r.Records.Lineage(ctx, name)
	if err != nil || fleet.HasName(lineage.Formerly, rollback.Name) {
		return err == nil, err
	}
	older := func(past state.PastRevision) bool { return past.Since.Before(rollback.At) }
	if !lineage.Withdrawn && slices.ContainsFunc(lineage.Revisions, older) {
		return false, nil
	}
	undone, err := r.Records.Description(ctx, state.RevisionRef{Name: rollback.Name, ID: rollback.Undone})
	return err == nil && undone.Set != nil && undone.Set.MatchesAs(declared.Match, declared.Exclude), err
}

// lastDeclared returns what an ExtensionSet last declared, or nil.
func (r *Resolver) lastDeclared(ctx context.Context, name string) (*state.StoredSet, error) {
	lineage, err := r.Records.Lineage(ctx, name)
	if err != nil || lineage.Current() == nil {
		return nil, err
	}
	description, err := r.Records.Description(ctx, state.RevisionRef{Name: lineage.Name, ID: lineage.Current().ID})
	return description.Set, err
}

func shareAnExtension(some, others []spec.Extension) bool {
	return slices.ContainsFunc(some, func(a spec.Extension) bool {
		return slices.ContainsFunc(others, func(b spec.Extension) bool {
			return drift.Key(a.Name) == drift.Key(b.Name) ||
				a.Publisher != "" && a.ExtensionType().Is(b.ExtensionType())
		})
	})
}
