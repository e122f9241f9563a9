package cloudconfig

import (
	"maps"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
	"holdfast/reconcile/kind"
)

// An orphan is a scale set that has had the file and no longer matches, as when another
// writer drops its tags. It is left alone, and so keeps the credential that it had.

// dropPool forgets a pool, all but which credential an orphan is left with.
func (s *kindState) dropPool(key string) {
	known := s.Pools[key]
	delete(s.Pools, key)
	if len(known.Nodes) == 0 || known.Machines != nil {
		return
	}
	versions := ""
	if r := s.Revisions[known.LastApplied]; r != nil {
		versions = r.versions()
	}
	if s.Orphans == nil {
		s.Orphans = map[string]string{}
	}
	s.Orphans[key] = versions
}

func (p *planner) dropGoneOrphans() {
	maps.DeleteFunc(p.state.Orphans, func(key, _ string) bool { return p.goneOrphans[key] })
}

// selectors digests what the nodes must match, or is "" if a cluster decides that.
func (o *observation) selectors() string {
	nodes := o.config.Nodes
	if nodes == nil || o.cluster != nil {
		return ""
	}
	return jsonvalue.Digest(append([]spec.Selector{nodes.Match}, nodes.Exclude...))[:8]
}

// reportLeft shows the orphans that no edit has made, given the pools of the last pass.
func (p *planner) reportLeft(before []string) {
	s := p.state
	selectors := p.selectors()
	left := slices.Concat(s.Left, before)
	s.Left = nil
	if edited := selectors == "" || selectors != s.Selectors; edited {
		s.Selectors = selectors
		return
	}
	slices.Sort(left)
	for _, key := range slices.Compact(left) {
		hold := kind.Hold("left " + key)
		if _, isOrphan := s.Orphans[key]; !isOrphan || p.input.Forced(hold) {
			continue
		}
		s.Left = append(s.Left, key)
		p.addUnseen(drift.Condition{
			Status: drift.Drifted,
			Code:   PoolLeftScope,
			Message: poolID(key).Short() +
				" has left scope, as nodes.match no longer matches it, and gets no new file; " +
				"restore its tags, exclude it, or use --force to let it go",
			Hold: hold,
		})
	}
}

// leaveSecretUnless notes which credential the Secret is left with, unless it is still the one of this name.
func (s *kindState) leaveSecretUnless(name string) {
	delete(s.OrphanSecrets, name)
	secret := s.Secret
	if secret == nil || secret.Name == "" || secret.Name == name || s.Revisions[secret.Revision] == nil {
		return
	}
	if s.OrphanSecrets == nil {
		s.OrphanSecrets = map[string]string{}
	}
	s.OrphanSecrets[secret.Name] = s.Revisions[secret.Revision].versions()
}

// staleSecrets names the Kubernetes Secrets that are declared no more, and were left with an earlier credential.
func (p *planner) staleSecrets() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(p.state.OrphanSecrets)) {
		if p.state.OrphanSecrets[name] != p.current.versions() {
			names = append(names, name)
		}
	}
	return names
}

// orphans names those that hold the current credential, and those that hold an earlier one.
func (p *planner) orphans() (current, earlier []string) {
	for _, key := range slices.Sorted(maps.Keys(p.state.Orphans)) {
		id := poolID(key)
		name := id.Group + "/" + id.Name
		if p.state.Orphans[key] == p.current.versions() {
			current = append(current, name)
		} else {
			earlier = append(earlier, name)
		}
	}
	return current, earlier
}
