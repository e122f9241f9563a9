package rollout

import (
	"context"
	"slices"

	"holdfast/internal/state"
)

// IsAudited reports whether the declaration only audits, so that nothing is rolled out.
func (s *Status) IsAudited() bool { return s.revision != nil && s.revision.audits() }

// EndIfAudited shows an audit as done, so that nobody waits for what it will never write.
func (s *Status) EndIfAudited() {
	if s.IsAudited() {
		*s = Status{
			Name:     s.Name,
			Revision: s.Revision,
			Status:   Done,
			Reason:   "it has mode: audit, so nothing rolls out; holdfast status shows what it finds",
			Waves:    []WaveStatus{},
			Ended:    true,
			revision: s.revision,
		}
	}
}

// IsIdle reports whether the rollout has nothing to deliver: it is only audited, or matches no target.
func (s *Status) IsIdle() bool {
	if s.IsAudited() {
		return true
	}
	hasTargets := slices.ContainsFunc(s.Waves, func(w WaveStatus) bool { return w.Targets > 0 })
	return s.Status == Blocked && !hasTargets
}

// Stage is that of the rollout, or else of its way back, if that is stopped or waits at a gate for a person.
func (s *Status) Stage() Stage {
	switch {
	case s.HasStopped():
		return Stopped
	case s.Status == RolledBack && s.gate.NeedsPerson:
		return Blocked
	}
	return s.Status
}

// IsOver reports, for one read, whether a declaration's current revision has
// been through all its waves without a failure, so that no gate or stop can hold a target.
func IsOver(ctx context.Context, records *state.Records, lineage *state.Lineage) (bool, error) {
	current := lineage.Current()
	if current == nil || current.Finished.IsZero() || len(lineage.Rotations) > 0 {
		return false, nil
	}
	record, err := records.Revision(ctx, state.RevisionRef{Name: lineage.Name, ID: current.ID})
	if err != nil || record.Totals == nil {
		return false, err
	}
	for index, wave := range record.Totals.Waves {
		if wave.Targets > 0 && !slices.Contains(record.Begun, index) {
			return false, nil
		}
	}
	hasFailed := record.Stop != nil || record.Totals.Failing != nil || len(record.Failed) > 0
	return !record.Finished.IsZero() && !hasFailed, nil
}
