package batch

import (
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/phrase"
	"holdfast/internal/spec"
	"holdfast/internal/spec/wellknown"
	"holdfast/internal/state"
	"holdfast/reconcile/extensions"
)

// Carriers names the extensions in which somebody could have staged protected
// settings that a safe upgrade must not deliver. A pool of CAPZ has none: its
// boot data changes all the time, so its instances are always outdated.
func Carriers(set *fleet.Resource, desired drift.Desired) (names []string) {
	if set.Flexible || set.Policy != fleet.Manual || desired.Instances != spec.InstancesSafe {
		return nil
	}
	for i := range set.Extensions {
		live := &set.Extensions[i]
		if live.IsCAPZBootstrap() {
			return nil
		}
		declared := extensions.Declaration(desired, live)
		theirs := declared == nil || declared.Audit || declared.Unstated == spec.ProtectedUnknown
		if theirs && !wellknown.TakesNoProtected(live.ExtensionType, jsonvalue.Object(live.Settings)) {
			names = append(names, live.Name)
		}
	}
	if len(names) > 0 && set.Owner() == fleet.CAPZ {
		return nil
	}
	return names
}

// StagedReason is the hold on instances that may be waiting for a change to one of the carriers.
func StagedReason(carriers []string) string {
	return "already behind the scale set's model for no visible cause, " +
		"so an upgrade could deliver somebody's change to the protected settings of " +
		phrase.List(carriers, 3) + "; upgrade by hand, or use --force"
}

func (p *planner) staged(m *machine) []string {
	if m.LatestModel || !slices.Contains(p.Unexplained, m.ID) {
		return nil
	}
	return Carriers(p.Set, p.Desired)
}

// ExplainOutdated sorts the instances that are not on the latest model by
// whether that has a known cause. One that had none stays so until it is upgraded.
func ExplainOutdated(set *fleet.Resource, instances []fleet.Instance, before state.Outdated) (after state.Outdated) {
	// An unreadable change that one instance has begun to wait for is in the model, so the others wait for it too.
	overtaken := before.Overtaken
	for i := range instances {
		instance := &instances[i]
		switch {
		case instance.LatestModel:
		case slices.Contains(before.Unexplained, instance.ID):
			after.Unexplained = append(after.Unexplained, instance.ID)
		case before.Written || slices.Contains(before.Explained, instance.ID) || visiblyDiffers(instance, set):
			after.Explained = append(after.Explained, instance.ID)
		case !instance.State.Busy():
			after.Unexplained = append(after.Unexplained, instance.ID)
			overtaken = true
		}
	}
	if overtaken {
		after.Unexplained = append(after.Unexplained, after.Explained...)
		after.Explained = nil
	}
	return after
}

func visiblyDiffers(instance *fleet.Instance, set *fleet.Resource) bool {
	if len(instance.Extensions) != len(set.Extensions) || len(machineDifferences(instance.Machine, set.Machine)) > 0 {
		return true
	}
	return slices.ContainsFunc(set.Extensions, func(model fleet.Extension) bool {
		has := fleet.Find(instance.Extensions, model.Name)
		return has == nil || has.State.Is(fleet.Deleting) || !sameExtension(has, &model)
	})
}
