package sweep

import (
	"context"
	"errors"
	"slices"
	"strings"

	"holdfast/internal/azure"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/reconcile/kind"
)

type source struct {
	kind.Source
	name fleet.Type
}

// sources lists from one after the other. A cursor within any but the first starts with its type and a space.
type sources []source

func sourcesOf(kinds []kind.Kind) sources {
	var all sources
	for _, k := range kinds {
		if lister, lists := k.(kind.Source); lists {
			all = append(all, source{lister, k.Type()})
		}
	}
	return all
}

// through returns the sources as a sweep with an index uses them. The index may be nil.
func (all sources) through(index *azure.Index) sources {
	all = slices.Clone(all)
	for i := range all {
		if indexed, is := all[i].Source.(kind.Indexed); is && index != nil {
			all[i].Source = indexed.Through(index)
		}
	}
	return all
}

// List implements kind.Source.
func (all sources) List(
	ctx context.Context,
	declarations *spec.Declarations,
	scope fleet.ID,
	cursor string,
	page kind.Page,
) error {
	all = slices.DeleteFunc(slices.Clone(all), func(s source) bool {
		if scope.Name != "" {
			return s.name != scope.Type
		}
		// A deployment that asks for no machines may not read them.
		return s.name != fleet.ScaleSetType && !declarations.Takes(s.name)
	})
	first, cursor := all.split(cursor)
	for i := first; i < len(all); i++ {
		err := all[i].List(ctx, declarations, scope, cursor, func(resources []kind.Resource, next string) error {
			if next == "" {
				return page(resources, all.join(i+1, ""))
			}
			return page(resources, all.join(i, next))
		})
		if err != nil && i > 0 && azure.AsError(err).Kind == azure.Denied {
			return all[i:].unlisted(err)
		}
		if err != nil {
			return err
		}
		cursor = ""
	}
	return nil
}

// unlistedError ends a listing that may not read some types, and has listed the others whole.
type unlistedError struct {
	error
	types []fleet.Type
}

func (e *unlistedError) Unwrap() error { return e.error }

func (all sources) unlisted(cause error) error {
	failure := &unlistedError{error: cause}
	for _, s := range all {
		failure.types = append(failure.types, s.name)
	}
	return failure
}

// endedBy returns what is left of a scan whose listing has failed: nil, unless the error is about some types alone.
func (s *scan) endedBy(err error) *scan {
	failure, is := errors.AsType[*unlistedError](err)
	if !is {
		return nil
	}
	s.unlisted = failure.types
	return s
}

func (all sources) join(i int, cursor string) string {
	if i == 0 || i == len(all) {
		return cursor
	}
	return string(all[i].name) + " " + cursor
}

func (all sources) split(cursor string) (int, string) {
	for i := 1; i < len(all); i++ {
		if own, is := strings.CutPrefix(cursor, all.join(i, "")); is {
			return i, own
		}
	}
	return 0, cursor
}
