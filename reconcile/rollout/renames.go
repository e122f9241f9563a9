package rollout

import (
	"context"
	"slices"
	"time"

	"holdfast/internal/state"
)

// This file deals with the lineage of a name that is declared no more.

// Heir returns the name that an earlier ExtensionSet has now, or "".
type Heir func(earlier *state.StoredSet) string

// FollowRenames gives each renamed ExtensionSet the last revision that finished under its
// earlier name. It returns the lineages that have yet to be withdrawn.
func (s *Service) FollowRenames(
	ctx context.Context,
	declared []string,
	heir Heir,
	now time.Time,
) ([]*state.Lineage, error) {
	lineages, err := s.records.Lineages(ctx, declared...)
	if err != nil {
		return nil, err
	}
	lineages = slices.DeleteFunc(lineages, func(l *state.Lineage) bool { return l.Withdrawn || l.Current() == nil })
	for _, lineage := range lineages {
		last, err := s.records.Description(ctx, state.RevisionRef{Name: lineage.Name, ID: lineage.Current().ID})
		if err != nil {
			return nil, err
		}
		if last.Set == nil {
			continue
		}
		if name := heir(last.Set); name != "" {
			if err := s.inherit(ctx, name, lineage, now); err != nil {
				return nil, err
			}
		}
	}
	return lineages, nil
}

// Inherit is FollowRenames for a kind that knows which name a declaration had.
func (s *Service) Inherit(ctx context.Context, name, formerly string, now time.Time) error {
	earlier, err := s.records.Lineage(ctx, formerly)
	if err != nil || earlier.Current() == nil {
		return err
	}
	return s.inherit(ctx, name, earlier, now)
}

// inherit leaves alone a declaration that has a current revision: it was there beside the earlier one.
func (s *Service) inherit(ctx context.Context, name string, earlier *state.Lineage, now time.Time) error {
	isNew := func(lineage *state.Lineage) bool { return lineage.Current() == nil || lineage.Withdrawn }
	lineage, err := s.records.Lineage(ctx, name)
	if err != nil || !isNew(lineage) {
		return err
	}
	finished := fallbackIn(earlier, "")
	if finished != "" {
		if err := s.copyDescription(ctx, state.RevisionRef{Name: earlier.Name, ID: finished}, name); err != nil {
			return err
		}
	}
	_, err = s.updateLineage(ctx, name, func(lineage *state.Lineage) bool {
		if !isNew(lineage) {
			return false
		}
		lineage.Withdrawn = true // until its own revision is on record
		names := slices.Concat(lineage.Formerly, earlier.Formerly, []string{earlier.Name})
		lineage.Formerly = slices.Compact(slices.Sorted(slices.Values(names)))
		if finished != "" {
			past := earlier.Revisions[earlier.Index(finished)]
			past.Since = now // a pause tells a renamed declaration by its age
			past.Closed = true
			past.Superseded = true
			lineage.Revisions = slices.DeleteFunc(lineage.Revisions, func(other state.PastRevision) bool {
				return other.ID == finished
			})
			lineage.Revisions = append(lineage.Revisions, past)
		}
		return true
	})
	return err
}

func (s *Service) copyDescription(ctx context.Context, from state.RevisionRef, name string) error {
	revision, err := s.stored(ctx, from)
	if err != nil || revision == nil {
		return err
	}
	revision.Name = name
	return s.storeDescription(ctx, revision)
}

// Withdraw takes out of the list all declarations but the named. One that comes back is listed again.
func (s *Service) Withdraw(ctx context.Context, declared []string, heir Heir, now time.Time) error {
	lineages, err := s.FollowRenames(ctx, declared, heir, now)
	if err != nil {
		return err
	}
	for _, lineage := range lineages {
		if err := s.replace(ctx, state.RevisionRef{Name: lineage.Name, ID: lineage.Current().ID}, false); err != nil {
			return err
		}
		_, err = s.updateLineage(ctx, lineage.Name, func(lineage *state.Lineage) bool {
			lineage.Withdrawn = true
			return true
		})
		if err != nil {
			return err
		}
	}
	return nil
}
