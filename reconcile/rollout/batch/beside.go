package batch

import (
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/state"
)

// planBesideStop lets the members of a Flexible scale set have their other
// extensions while the failure of one has stopped its rollout. Each is a write
// of its own, so they need not wait, as they must on a Uniform instance.
func planBesideStop(in Input) Outcome {
	others := in.Rollout
	if in.Rollout.Beside == nil {
		others = nil
	} else {
		in.Rollout = in.Rollout.Beside
	}
	out := plan(in)
	stop := out.Rollout
	if stop.Failure == "" && others != nil && (others.Batch != nil || others.Failure != "") {
		// The stop is over. What was sent meanwhile is verified first, and then one member goes alone again.
		rest := *others
		rest.Beside = nil
		rest.Excused = slices.Concat(rest.Excused, stop.Excused)
		in.Rollout = &rest
		return plan(in)
	}
	if stop.Failure == "" || stop.FailedExtension == "" {
		return out
	}
	if others == nil {
		isFailed := func(key string) bool { return key == stop.FailedExtension }
		others = &state.Rollout{
			Started:    in.Now,
			Goal:       stop.Goal,
			Written:    stop.Written,
			Delivering: slices.DeleteFunc(slices.Clone(stop.Delivering), isFailed),
		}
	}
	withheld := in.Withheld
	in.Rollout = others
	in.Withheld = func(gap drift.Change, instance string) bool {
		return gap.Key() == stop.FailedExtension || withheld(gap, instance)
	}
	beside := plan(in)
	if len(beside.Writes) == 0 && !beside.Waiting && beside.Rollout.Failure == "" {
		return out
	}
	beside.Rollout.Beside = stop
	beside.Conditions = withStop(stop, beside.Conditions)
	return beside
}

// othersLacking reports whether members lack more than the extension whose failure has stopped their rollout.
func othersLacking(out Outcome) bool {
	failed := out.Rollout.FailedExtension
	return failed != "" && slices.ContainsFunc(out.Changes, func(c drift.Change) bool {
		return !c.ReportOnly && c.Key() != failed
	})
}
