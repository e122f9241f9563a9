package planner

import (
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/rollout"
	"holdfast/reconcile/rollout/batch"
)

// undeclaredKey stands, in a count, for the removal of undeclared extensions. No extension can have this name.
const undeclaredKey = "/undeclared"

// reach is how many machines the first step of a change reaches.
func (p *planner) reach() int {
	byAzure := !p.set.Flexible && p.set.Policy != fleet.Manual
	switch {
	case byAzure:
		return p.set.Capacity
	case p.desired.Instances == spec.InstancesNone:
		return 0
	case p.set.Flexible:
		return min(max(p.set.Capacity, p.Record.Check.Total, len(p.instances)), 1)
	}
	return min(p.set.Capacity, 1)
}

// scanResults says how the scale set stands with each revision that can be told.
func (p *planner) scanResults() []rollout.ScanResult {
	var all []rollout.ScanResult
	for _, declared := range p.sets {
		revision := p.revisions[declared.Name]
		offLimits := declared.Mode != spec.Audit && extensions.Audits(p.set.Owner(), declared)
		if revision.Unreadable != nil || offLimits {
			continue
		}
		scanned := p.scanResultFor(declared.Name)
		all = append(all, scanned)
		if scanned.Revision.IsRotation() {
			edit := scanned
			edit.Revision = scanned.Revision.Rotation(revision.Base)
			edit.Lacks = nil
			if edit.State != state.Works {
				edit.State = state.Has
			}
			all = append(all, edit)
		}
	}
	return all
}

func (p *planner) scanResultFor(name string) rollout.ScanResult {
	revision := p.revisions[name]
	s := rollout.ScanResult{Place: p.placeIn(name), Works: map[string]time.Time{}}
	whole := !revision.Partial
	lacking := revision.Invalid != nil
	for _, extension := range p.allDesired() {
		if !p.isPartOf(name, extension) {
			continue
		}
		works := p.addExtension(&s, extension)
		whole = whole && works
		lacking = lacking || p.lacks(extension)
	}
	whole = p.addPruning(&s, name) && whole
	if since := latest(s.Works); whole && !since.IsZero() {
		s.Works[state.Whole] = since
	}

	switch needed := p.isNeeded(name); {
	case needed && p.hasOwnTrouble():
		s.State = state.Waiting
	case needed:
		s.State = state.Ready
	case len(s.Lacks) > 0 && !p.hasOwnTrouble():
		s.State = state.Waiting // it is at work on something else
	case lacking || len(s.Lacks) > 0, len(s.Fails) > 0, len(s.Unchecked) > 0 && p.Record.Check.Status == drift.Failed:
		s.State = state.Aside
	case !s.Works[state.Whole].IsZero():
		s.State = state.Works
	default:
		s.State = state.Has
	}
	return s
}

// isPartOf reports whether a declaration asks for an extension, to be written or only audited.
func (p *planner) isPartOf(name string, extension *drift.DesiredExtension) bool {
	if extension.Digest == "" || p.isFallback(extension) {
		return false // it is excepted, or stands in for one that waits
	}
	return extension.Set == name || p.enforces(name, extension)
}

// addExtension reports whether the machines are known to work with an extension.
func (p *planner) addExtension(s *rollout.ScanResult, extension *drift.DesiredExtension) (works bool) {
	key := extension.Key()
	if p.addPrerequisites(s, extension) {
		return false
	}
	_, met := p.declared.Met[extension]
	if !met && p.set.HasProfile || !p.set.HasProfile && p.machinesLack(extension) {
		if !extension.Audit && (p.isNew(extension) || p.triesUndone(extension)) {
			s.Lacks = append(s.Lacks, key)
		}
		if p.set.HasProfile {
			return false
		}
	}
	if out := p.machines; out != nil && slices.Contains(out.Failed, key) && !slices.Contains(out.Works, key) {
		if s.Fails == nil {
			s.Fails = map[string]string{}
		}
		s.Fails[key] = batch.FirstFailure(p.set, p.instances, []string{p.liveName(extension)})
		return false
	}
	hasMachines := p.set.Capacity > 0 || p.set.Flexible
	item := p.Record.Items[key]
	switch {
	case !hasMachines || p.isCanary(extension) && p.Record.Check.Status != drift.Failed:
	case item != nil && item.Verified.Digest == extension.Digest:
		s.Works[key] = item.Verified.Since
		return true
	case p.machines == nil:
		s.Unchecked = append(s.Unchecked, key)
	}
	return false
}

func (p *planner) liveName(extension *drift.DesiredExtension) string {
	if live := p.declared.Met[extension]; live != nil {
		return live.Name
	}
	return extension.Name
}

func (p *planner) machinesLack(extension *drift.DesiredExtension) bool {
	if p.machines == nil {
		return p.membersUnknown()
	}
	return slices.ContainsFunc(p.machineChanges(), func(c drift.Change) bool {
		return c.Enforced() && c.Key() == extension.Key()
	})
}

// isNew reports whether the scale set has never had an extension's present content.
func (p *planner) isNew(extension *drift.DesiredExtension) bool {
	return len(p.newTo(drift.Change{Desired: extension})) > 0 && !p.hasWorked(extension)
}

// triesUndone reports whether what an undo takes back has been written, though no pass has seen it in the model yet.
func (p *planner) triesUndone(extension *drift.DesiredExtension) bool {
	item := p.Record.Items[extension.Key()]
	revision := p.revisions[extension.Set]
	return revision != nil && revision.Rollback != nil && item != nil && item.Canary != "" &&
		item.Canary != extension.Digest
}

func (p *planner) hasWorked(extension *drift.DesiredExtension) bool {
	if extension == nil {
		return false
	}
	item := p.Record.Items[extension.Key()]
	return item != nil && item.Verified.Digest == extension.Digest
}

// lacks reports whether an extension's present content has yet to reach the scale set, or to be verified there.
func (p *planner) lacks(extension *drift.DesiredExtension) bool {
	if extension.Presence {
		return false // it is nothing that a revision delivers
	}
	if p.prerequisites.isNew[extension] {
		return true
	}
	_, met := p.declared.Met[extension]
	return p.isCanary(extension) || !met && p.set.HasProfile && len(p.newTo(drift.Change{Desired: extension})) > 0
}

// addPruning reports whether the machines are known to work without the undeclared extensions, if those are to go.
func (p *planner) addPruning(s *rollout.ScanResult, name string) (works bool) {
	if p.revisions[name].Undeclared != spec.Remove {
		return true
	}
	prunes := func(c drift.Change) bool { return c.Desired == nil && c.Enforced() }
	check := &p.Record.Check
	switch {
	case slices.ContainsFunc(p.declared.Changes, prunes):
		if p.Record.Pruned[name] != p.revisions[name].Base {
			s.Lacks = append(s.Lacks, undeclaredKey)
		}
	case check.Basis == p.basis() && check.Working > 0:
		s.Works[undeclaredKey] = check.Checked
		return true
	case p.machines == nil:
		s.Unchecked = append(s.Unchecked, undeclaredKey)
	}
	return false
}

func latest(times map[string]time.Time) (last time.Time) {
	for _, at := range times {
		if at.After(last) {
			last = at
		}
	}
	return last
}

func (p *planner) isNeeded(name string) bool {
	return slices.ContainsFunc(p.rollouts.progress, func(progress *rollout.Progress) bool {
		return progress.Needed && progress.Revision.Name == name
	})
}

// hasOwnTrouble reports whether more than its turn keeps the scale set from a revision, so that it makes a poor canary.
func (p *planner) hasOwnTrouble() bool {
	if p.Record.Backoff != nil {
		return true
	}
	return p.step == nil && slices.ContainsFunc(p.Conditions, func(c drift.Condition) bool {
		atGate := slices.Contains([]drift.Code{
			drift.AwaitingApproval, drift.RolloutBlocked, drift.RevisionStopped, drift.AwaitingEarlier,
			drift.OutsideWindow, MembersUnchecked,
		}, c.Code)
		return !atGate && c.Status.Worse(drift.Pending)
	})
}

// saveVerified notes which extensions the machines have just been seen to work with, and which to fail with.
func (p *planner) saveVerified(out batch.Outcome) {
	for _, extension := range p.desired.Extensions {
		key := extension.Key()
		failed := slices.Contains(out.Failed, key)
		works := slices.Contains(out.Works, key)
		switch {
		case extension.Shadow || p.isCanary(extension):
		case works && !failed && !p.hasWorked(extension):
			p.Record.Item(key).Verified = state.Verification{Digest: extension.Digest, Since: p.Now}
		case failed && !works && p.hasWorked(extension):
			p.Record.Item(key).Verified = state.Verification{}
		}
	}
}
