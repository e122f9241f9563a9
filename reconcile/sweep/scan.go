package sweep

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/rollout"
)

// scan sums up a listing: which resources the declarations reach, and which
// need each revision. Waves need that, and a single pass cannot know it.
type scan struct {
	mu sync.Mutex
	state.Scan
	// revisions and samples are about those that have been counted.
	revisions map[state.RevisionRef]*rollout.Revision
	samples   map[state.RevisionRef]samples
	// held counts the samples that hold their reading.
	held int
	// byName has the keys of Counts, by declaration. It is nil until it is first asked for.
	byName map[string][]state.RevisionRef
	// unlisted are the types that could not be listed. The scan is whole for a declaration that takes none of them.
	unlisted []fleet.Type
}

// scans are by scope, a subscription under its GUID. One that could not be listed is nil.
type scans map[string]*scan

// file files a resource under the declarations that match it.
func (s *scan) file(declarations *spec.Declarations, view *fleet.Resource, matching []*spec.ExtensionSet) {
	excludes := func(declared *spec.ExtensionSet) bool { return declared.Excludes(view) }
	var list *[]fleet.ID
	switch {
	case len(matching) > 0:
		list = &s.Matched
	case slices.ContainsFunc(declarations.ExtensionSets, excludes):
		list = &s.Excluded
	default:
		list = &s.Unmatched
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	*list = append(*list, view.ID)
	for _, declared := range matching {
		s.noteExceptions(declared, view)
		if i, known := slices.BinarySearch(s.Matching, declared.Name); !known {
			s.Matching = slices.Insert(s.Matching, i, declared.Name)
		}
	}
}

// count notes how a resource stands with each revision.
func (r *run) count(s *scan, e *reconcile.Evaluation, resource kind.Resource, stored *state.Record) {
	if r.AuditOnly || e.Detail.ScanResults == nil {
		return
	}
	for i, declared := range e.Detail.Matching {
		if slices.Contains(e.Detail.Undecided, declared.Name) {
			r.countAsUnknown(s, e.Detail.View, e.Detail.Matching[i:i+1])
		}
	}
	scanResults := e.Detail.ScanResults()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, scanned := range scanResults {
		ref := scanned.Revision.Ref()
		if scanned.State == state.Aside && r.staysInOrder(scanned.Member, scanned.Revision, e.Detail.View) {
			scanned.State = state.Waiting
		}
		rollout.Add(s.countOf(ref), scanned, e.Now)
		if s.revisions == nil {
			s.revisions = map[state.RevisionRef]*rollout.Revision{}
			s.samples = map[state.RevisionRef]samples{}
		}
		if s.revisions[ref] == nil {
			s.revisions[ref] = scanned.Revision
			s.samples[ref] = samples{}
		}
		if len(scanned.Unchecked) > 0 {
			s.addSample(ref, scanned.Wave, newSample(resource, stored, scanned))
		}
	}
}

// staysInOrder reports whether a target is held only with its whole rollout, which is then to go on in order.
func (r *run) staysInOrder(id fleet.ID, revision *rollout.Revision, view *fleet.Resource) bool {
	audited := revision.Set != nil && revision.Set.Mode == spec.Audit
	return !audited && r.rolloutPaused(id, revision.Name) && !r.pausedAlone(view)
}

func (r *run) pausedAlone(view *fleet.Resource) bool {
	_, tagged := view.Tag(fleet.PauseTag)
	return tagged || r.Fleet.PausedAlone(view.ID, r.Now())
}

func (s *scan) countOf(ref state.RevisionRef) *state.Count {
	if s.Counts == nil {
		s.Counts = map[state.RevisionRef]*state.Count{}
	}
	if s.Counts[ref] == nil {
		s.Counts[ref] = &state.Count{}
		if s.byName != nil {
			s.byName[ref.Name] = append(s.byName[ref.Name], ref)
		}
	}
	return s.Counts[ref]
}

// countedFor lists the revisions of one declaration that have a count. The scan may be nil.
func (s *scan) countedFor(name string) []state.RevisionRef {
	if s == nil {
		return nil
	}
	if s.byName == nil {
		s.byName = map[string][]state.RevisionRef{}
		for ref := range s.Counts {
			s.byName[ref.Name] = append(s.byName[ref.Name], ref)
		}
	}
	return s.byName[name]
}

// neededFor lists the revisions of one declaration that some resource has yet to take. The scan may be nil.
func (s *scan) neededFor(name string) (refs []state.RevisionRef) {
	for _, ref := range s.countedFor(name) {
		if rollout.Needed(s.Counts[ref]) {
			refs = append(refs, ref)
		}
	}
	return refs
}

// countAsUnknown notes a resource whose needs cannot be told, so that no wave is taken
// for finished on its account. Pausing that resource lets the others go on.
func (r *run) countAsUnknown(s *scan, view *fleet.Resource, matching []*spec.ExtensionSet) {
	counted := state.Counted{Status: state.Waiting, Size: state.Size{Machines: view.Capacity}}
	if r.pausedAlone(view) {
		counted.Status = state.Aside
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, declared := range matching {
		counted.Wave, counted.Shares = rollout.Wave(declared.Rollout, view)
		if s.Undecided == nil {
			s.Undecided = map[string]map[string]state.Counted{}
		}
		if s.Undecided[declared.Name] == nil {
			s.Undecided[declared.Name] = map[string]state.Counted{}
		}
		s.Undecided[declared.Name][state.MemberKey(view.ID)] = counted
	}
}

// rolloutPaused reports whether a pause has stopped a declaration's rollout as a whole.
func (r *run) rolloutPaused(id fleet.ID, name string) bool {
	return slices.ContainsFunc(r.Fleet.Pauses, func(pause state.Pause) bool {
		return pause.KeepsOrder() && pause.Active(r.Now()) && pause.Covers(id, []string{name})
	})
}

// awaited lists the revisions that the next listing has to count again.
func (s *scan) awaited(before []state.RevisionRef) []state.RevisionRef {
	refs := slices.DeleteFunc(slices.Clone(before), func(ref state.RevisionRef) bool {
		return s.Undecided[ref.Name] == nil
	})
	for ref, count := range s.Counts {
		if rollout.Needed(count) {
			refs = append(refs, ref)
		}
	}
	slices.SortFunc(refs, state.RevisionRef.Compare)
	return slices.Compact(refs)
}

// keepReady counts no resource as ready but those with the given keys. The scan may be nil.
func (s *scan) keepReady(keys map[string]bool) {
	if s == nil {
		return
	}
	for _, count := range s.Counts {
		for key, member := range count.Members {
			if member.Status == state.Ready && !keys[key] {
				member.Status = state.Waiting
				count.Members[key] = member
			}
		}
	}
}

// revision returns a revision as a listing has met it, or nil.
func (all scans) revision(ref state.RevisionRef) *rollout.Revision {
	for _, s := range all {
		if s != nil && s.revisions[ref] != nil {
			return s.revisions[ref]
		}
	}
	return nil
}

// counted reports whether a listing has held a resource against a revision, in this message or an earlier one.
func (all scans) counted(ref state.RevisionRef) bool {
	for _, s := range all {
		if s != nil && s.Counts[ref] != nil {
			return true
		}
	}
	return false
}

// sort orders the lists, and drops what a listing that was resumed has seen twice.
func (s *scan) sort() {
	s.Matched = sortIDs(s.Matched)
	s.Unmatched = sortIDs(s.Unmatched)
	s.Excluded = sortIDs(s.Excluded)
}

func sortIDs(ids []fleet.ID) []fleet.ID {
	byKey := make(map[string]fleet.ID, len(ids))
	for _, id := range ids {
		byKey[id.Key()] = id
	}
	ids = ids[:0]
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		ids = append(ids, byKey[key])
	}
	return ids
}

// coverage adds scans up. Only a listing of the whole fleet shows which declarations are idle.
func (r *run) coverage(all scans, unreadable []drift.Unreadable, whole bool) *drift.Coverage {
	c := &drift.Coverage{
		Unmatched:  []fleet.ID{},
		Excluded:   []fleet.ID{},
		Unreadable: append([]drift.Unreadable{}, unreadable...),
		Idle:       []string{},
	}
	for _, s := range all {
		if s != nil {
			c.Matched += len(s.Matched)
			c.Unmatched = append(c.Unmatched, s.Unmatched...)
			c.Excluded = append(c.Excluded, s.Excluded...)
		}
	}
	for _, name := range r.Declarations.Unattached() {
		if whole && all.showIdle(name) {
			c.Idle = append(c.Idle, name)
		}
	}
	if whole {
		c.IdleExceptions = r.idleExceptions(all)
	}
	c.Unmatched = sortIDs(c.Unmatched)
	c.Excluded = sortIDs(c.Excluded)
	slices.SortFunc(c.Unreadable, func(a, b drift.Unreadable) int {
		return strings.Compare(a.Scope.Key(), b.Scope.Key())
	})
	return c
}

// showIdle reports whether every listing is whole, and none holds a resource that a declaration matches.
func (all scans) showIdle(name string) bool {
	for _, s := range all {
		if s == nil || s.unlisted != nil || slices.Contains(s.Matching, name) {
			return false
		}
	}
	return true
}
