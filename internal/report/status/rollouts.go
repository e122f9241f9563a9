package status

import (
	"context"
	"errors"
	"slices"

	"holdfast/internal/state"
	"holdfast/reconcile/rollout"
)

// readRollouts adds the rollouts of the declarations that the report is about. An audit has none.
func (r *Report) readRollouts(ctx context.Context, records *state.Records) error {
	lineages, err := records.Lineages(ctx)
	for _, lineage := range lineages {
		if len(r.Scope) > 0 && !r.isAbout(lineage.Name) {
			continue
		}
		statuses, failure := rollout.StatusOf(ctx, records, lineage, r.At)
		r.Rollouts = append(r.Rollouts, statuses...)
		err = errors.Join(err, failure)
	}
	r.Rollouts = slices.DeleteFunc(r.Rollouts, func(s rollout.Status) bool { return s.IsAudited() })
	rollout.Sort(r.Rollouts)
	if errors.Is(err, state.ErrUnreadable) {
		r.Unreadable = append(r.Unreadable, err.Error())
		return nil
	}
	return err
}

func (r *Report) isAbout(name string) bool {
	return slices.ContainsFunc(r.Results, func(t Target) bool {
		return t.Target.String() == name || slices.Contains(t.Sets, name)
	})
}
