package planner

import (
	"maps"
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/rollout"
	"holdfast/reconcile/rollout/batch"
)

// scan says how the target stands with each revision, for the rollouts to count.
type scan struct {
	*draft
	gates         *gates
	prerequisites *prerequisites
}

// undeclaredKey stands, in a count, for the removal of undeclared extensions. No extension can have this name.
const undeclaredKey = "/undeclared"

// results says how the scale set stands with each revision that can be told.
func (p *scan) results() []rollout.ScanResult {
	var all []rollout.ScanResult
	for _, declared := range p.sets {
		revision := p.revisions[declared.Name]
		offLimits := declared.Mode != spec.Audit && extensions.Audits(p.set.Owner(), declared)
		if revision.Unreadable != nil || offLimits {
			continue
		}
		scanned := p.resultFor(declared.Name)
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

func (p *scan) resultFor(name string) rollout.ScanResult {
	revision := p.revisions[name]
	s := rollout.ScanResult{Place: p.gates.placeIn(name), Works: map[string]time.Time{}}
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

	switch needed := p.gates.isNeeded(name); {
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
func (p *scan) isPartOf(name string, extension *drift.DesiredExtension) bool {
	if extension.Digest == "" || p.isFallback(extension) {
		return false // it is excepted, or stands in for one that waits
	}
	return extension.Set == name || p.enforces(name, extension)
}

// addExtension reports whether the machines are known to work with an extension.
func (p *scan) addExtension(s *rollout.ScanResult, extension *drift.DesiredExtension) (works bool) {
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

func (p *scan) liveName(extension *drift.DesiredExtension) string {
	if live := p.declared.Met[extension]; live != nil {
		return live.Name
	}
	return extension.Name
}

// triesUndone reports whether what an undo takes back has been written, though no pass has seen it in the model yet.
func (p *scan) triesUndone(extension *drift.DesiredExtension) bool {
	item := p.Record.Items[extension.Key()]
	revision := p.revisions[extension.Set]
	return revision != nil && revision.Rollback != nil && item != nil && item.Canary != "" &&
		item.Canary != extension.Digest
}

// lacks reports whether an extension's present content has yet to reach the scale set, or to be verified there.
func (p *scan) lacks(extension *drift.DesiredExtension) bool {
	if extension.Presence {
		return false // it is nothing that a revision delivers
	}
	if p.prerequisites.lacksNew[extension] {
		return true
	}
	_, met := p.declared.Met[extension]
	return p.isCanary(extension) || !met && p.set.HasProfile && len(p.newTo(drift.Change{Desired: extension})) > 0
}

// addPruning reports whether the machines are known to work without the undeclared extensions, if those are to go.
func (p *scan) addPruning(s *rollout.ScanResult, name string) (works bool) {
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

// hasOwnTrouble reports whether more than its turn keeps the scale set from a revision, so that it makes a poor canary.
func (p *scan) hasOwnTrouble() bool {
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

// progress says how the scale set stands in each rollout that has come up, or in which it has a place.
func (p *scan) progress() []rollout.Progress {
	for _, name := range slices.Sorted(maps.Keys(p.Record.Places)) {
		if p.revisions[name] != nil {
			p.gates.progressIn(name)
		}
	}
	var all []rollout.Progress
	for _, entry := range p.gates.progress {
		progress := *entry
		name := progress.Revision.Name
		if reason := p.gates.failed[name]; reason != "" {
			progress.Phase = state.Failed
			progress.Reason = reason
		} else if p.hasVerified(name) {
			progress.Phase = state.Verified
		}
		if progress.Phase == rollout.Pending && p.machines != nil {
			progress.Has = p.hasAllOf(name)
			progress.Works = slices.Sorted(maps.Keys(p.resultFor(name).Works))
		}
		all = append(all, progress)
	}
	return all
}

// hasVerified reports whether running machines have been seen to work with all of a declaration's revision.
func (p *scan) hasVerified(name string) bool {
	if p.machines == nil || p.machines.Working == 0 || p.revisions[name].Partial {
		return false
	}
	isPart := func(extension *drift.DesiredExtension) bool { return p.enforces(name, extension) }
	ignored := slices.ContainsFunc(p.desired.Ignored, isPart)
	held := slices.ContainsFunc(p.current.Holds, func(hold drift.Hold) bool { return isPart(p.desiredAt(hold.Key)) })
	untried := slices.ContainsFunc(p.machines.Untried, func(key string) bool { return isPart(p.desiredAt(key)) })
	return !ignored && !held && !untried && !p.modelNeeds(name)
}

// hasAllOf reports whether nothing of a declaration's revision is left that the scale set could be given.
func (p *scan) hasAllOf(name string) bool {
	lacked := func(extension *drift.DesiredExtension) bool { return p.isPartOf(name, extension) && p.lacks(extension) }
	return !p.modelNeeds(name) && !slices.ContainsFunc(p.allDesired(), lacked)
}

// addPrerequisites is addExtension for an extension that lacks one, and reports whether it does.
func (p *scan) addPrerequisites(s *rollout.ScanResult, extension *drift.DesiredExtension) (lacksOne bool) {
	isNew, lacksOne := p.prerequisites.lacksNew[extension]
	if lacksOne && !extension.Audit && (isNew || p.isNew(extension)) {
		s.Lacks = append(s.Lacks, extension.Key())
	}
	return lacksOne
}
