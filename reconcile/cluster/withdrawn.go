package cluster

import (
	"maps"
	"slices"
	"strings"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/cluster/template"
	"holdfast/reconcile/desired"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/lazy"
	"holdfast/reconcile/rollout"
)

// This file takes back from single machines what a revision has brought,
// once that is undone or withdrawn before it had finished.

// undoNotes are a job's additions to the kind state's Raised and Origins.
type undoNotes struct {
	raised  map[string]string
	origins map[string]state.Origin
}

// noteChange notes that a change is about to write an extension, and whether that brings a new revision.
func (p *planner) noteChange(notes *undoNotes, pool *spec.ClusterPool, change drift.Change, isNew bool) {
	extension := change.Desired
	if extension.Absent {
		return
	}
	if notes.raised == nil {
		*notes = undoNotes{raised: map[string]string{}, origins: map[string]state.Origin{}}
	}
	name := extensionOf(pool.Name, extension.Name)
	if extensions.Raises(change) && !extensions.Exceeds(p.state.Raised[name], change.Body.Version) {
		notes.raised[name] = change.Body.Version
	}
	revision := p.pools[pool.Name].revisions[extension.Set]
	if !isNew || revision.Rollback != nil || extension.Name == spec.ClusterBootstrapName {
		return
	}
	origin := p.state.Origins[name]
	if origin.Set != extension.Set {
		origin.Added = ""
	}
	neverHad := origin.Changed == "" && !p.state.hasHad(pool, extension.Name) &&
		!p.anyMachineHas(pool, extension.ExtensionType())
	if change.Action == drift.Add && (neverHad || origin.Withdrawn) && !extension.RequiredAtCreation {
		origin.Added = revision.Base
	}
	notes.origins[name] = state.Origin{
		Set:       extension.Set,
		Changed:   revision.Base,
		Added:     origin.Added,
		Name:      change.Name,
		Publisher: extension.Publisher,
		Type:      extension.Type,
	}
}

// isNewToPool reports whether a machine is created with a current content that its pool has not had.
func (p *planner) isNewToPool(pool *spec.ClusterPool, extension *drift.DesiredExtension) bool {
	declared := p.pools[pool.Name]
	fallsBack := slices.ContainsFunc(declared.owners(extension), func(owner *poolSet) bool { return owner.fallsBack })
	return !fallsBack && p.state.Applied[appliedName(pool.Name, extension)] != extension.Digest
}

// hasHad reports whether any of a pool's machines is on record as having worked with an extension.
func (s *kindState) hasHad(pool *spec.ClusterPool, extension string) bool {
	for i := range pool.Count {
		if s.Ahead[extensionOf(pool.MachineName(i), extension)] != "" {
			return true
		}
	}
	return s.Applied[extensionOf(pool.Name, extension)] != ""
}

func (p *planner) anyMachineHas(pool *spec.ClusterPool, extensionType fleet.ExtensionType) bool {
	return slices.ContainsFunc(p.machines[pool.Name], func(m *machine) bool {
		return fleet.FindType(m.live.Extensions, extensionType) != nil
	})
}

func typeOf(origin state.Origin) fleet.ExtensionType {
	return fleet.ExtensionType{Publisher: origin.Publisher, Type: origin.Type}
}

// find returns what is declared under a key or of a type, or nil.
func (d *desiredPool) find(key string, extensionType fleet.ExtensionType) *drift.DesiredExtension {
	for _, extension := range slices.Concat(d.Extensions, d.Ignored) {
		if extension.Key() == key || extension.ExtensionType().Is(extensionType) {
			return extension
		}
	}
	return nil
}

// originsOf lists the names of a pool's origins.
func (s *kindState) originsOf(pool *spec.ClusterPool) []string {
	elsewhere := func(name string) bool { return !strings.HasPrefix(name, pool.Name+"/") }
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Origins)), elsewhere)
}

// followWithdrawn sorts the extensions that a revision has written to a pool, and that are declared no more.
// Those that are neither withdrawn nor leftovers stay, as any undeclared one does.
func (d *desiredPool) followWithdrawn(
	reads *lazy.Reads,
	req kind.Request,
	pool *spec.ClusterPool,
	st *kindState,
) error {
	for _, name := range st.originsOf(pool) {
		origin := st.Origins[name]
		revision := d.revisions[origin.Set]
		switch {
		case d.find(drift.Key(origin.Name), typeOf(origin)) != nil, isUnusable(revision):
			continue
		case origin.Added == "" && revision != nil && revision.Rollback != nil:
			d.leftovers = append(d.leftovers, name)
			continue
		case origin.Added == "", revision == nil && req.Declarations.ExtensionSet(origin.Set) != nil:
			continue
		}

		current := ""
		if revision != nil {
			current = revision.Base
		}
		fate, err := req.Rollouts.FateOf(reads, state.RevisionRef{Name: origin.Set, ID: origin.Added}, current)
		if err != nil {
			return err
		}
		stays := !origin.Withdrawn &&
			(fate == rollout.Finished || fate == rollout.Unknown && st.hasHad(pool, origin.Name))
		switch {
		case stays && (revision == nil || revision.Rollback == nil):
		case stays, revision == nil:
			d.leftovers = append(d.leftovers, name)
		default:
			d.withdraw(origin, req.AuditOnly || revision.Mode == spec.Audit)
		}
	}
	return nil
}

func isUnusable(revision *desired.Revision) bool {
	return revision != nil && (revision.Unreadable != nil || revision.Invalid != nil)
}

func (d *desiredPool) withdraw(origin state.Origin, audit bool) {
	absent := extensions.Recast(&drift.DesiredExtension{Set: origin.Set, Audit: audit},
		drift.Content{Extension: spec.Extension{
			Name:      origin.Name,
			Absent:    true,
			Publisher: origin.Publisher,
			Type:      origin.Type,
		}})
	d.Extensions = append(slices.Clip(d.Extensions), absent)
	d.withdrawn = append(d.withdrawn, absent)
}

// takesBack reports whether a change undoes what a rolled-back revision has written. It is verified like any new one.
func (p *planner) takesBack(pool *spec.ClusterPool, change *drift.Change) bool {
	if change.Action != drift.Update || !slices.Contains(p.pools[pool.Name].Extensions, change.Desired) {
		return false
	}
	origin, known := p.state.Origins[extensionOf(pool.Name, change.Desired.Name)]
	revision := p.pools[pool.Name].revisions[change.Desired.Set]
	return known && revision.Rollback != nil && origin.Changed != revision.Base
}

// recordOrigins keeps the origins and raised versions that there may still be something to do, or to say, about.
func (p *planner) recordOrigins() {
	origins := map[string]state.Origin{}
	raised := map[string]string{}
	for _, pool := range p.SinglePools() {
		for _, name := range p.state.originsOf(pool) {
			if origin, keep := p.reviewOrigin(pool, name); keep {
				origins[name] = origin
			}
		}
		declared := p.pools[pool.Name]
		for _, extension := range slices.Concat(declared.Extensions, declared.Ignored) {
			name := extensionOf(pool.Name, extension.Name)
			version := p.state.Raised[name]
			lowered := !extension.Audit && extensions.Exceeds(version, extension.Version) && p.allHave(pool, extension)
			if version != "" && !lowered {
				raised[name] = version
			}
		}
	}
	p.state.Origins = origins
	p.state.Raised = raised
}

func (p *planner) reviewOrigin(pool *spec.ClusterPool, name string) (origin state.Origin, keep bool) {
	declared := p.pools[pool.Name]
	origin = p.state.Origins[name]
	extension := declared.find(drift.Key(origin.Name), typeOf(origin))
	switch {
	case slices.Contains(declared.leftovers, name):
		return origin, p.reportLeftover(pool, name, origin)
	case extension == nil:
		return origin, isUnusable(declared.revisions[origin.Set])
	case slices.Contains(declared.withdrawn, extension):
		origin.Withdrawn = true
		return origin, !p.allHave(pool, extension)
	case extension.Absent, extension.Audit:
		return origin, true
	}

	origin.Withdrawn = false
	revision := declared.revisions[extension.Set]
	moved := origin.Set != extension.Set
	if moved || revision.Rollback != nil && p.allHave(pool, extension) {
		origin.Set = extension.Set
		origin.Changed = revision.Base
	}
	if moved {
		origin.Added = "" // the declaration that has it now did not add it, so undoing that one must not remove it
	}
	return origin, true
}

// allHave reports whether every machine of a pool that exists is seen to have an extension as declared.
func (p *planner) allHave(pool *spec.ClusterPool, extension *drift.DesiredExtension) bool {
	return p.seesAll(pool) &&
		!slices.ContainsFunc(p.machines[pool.Name], func(m *machine) bool { return !m.has(extension) })
}

func (p *planner) seesAll(pool *spec.ClusterPool) bool {
	existing := 0
	for _, r := range p.resources {
		if r.Pool == pool && r.Role == template.Machine && p.existing(r) != nil {
			existing++
		}
	}
	return len(p.machines[pool.Name]) == existing && !p.deployment(poolPart(pool)).running()
}

// reportLeftover tells of an extension that Holdfast may not remove, and cannot restore.
func (p *planner) reportLeftover(pool *spec.ClusterPool, name string, origin state.Origin) (stillThere bool) {
	if !p.anyMachineHas(pool, typeOf(origin)) {
		return !p.seesAll(pool)
	}
	if p.pools[pool.Name].revisions[origin.Set] != nil {
		p.out.Conditions.Addf(drift.Held, extensions.CannotRestore,
			"%s stays in %s as the undone revision left it, since Holdfast cannot put back what was there before; "+
				"declare what it should be", origin.Name, poolPart(pool))
		return true
	}
	left := p.unlessForced("left behind "+name, held(extensions.LeftBehind,
		"%s is still in %s: an unfinished rollout of %s added it, and that is no longer declared; "+
			"declare it absent to remove it, or use --force to keep it", origin.Name, poolPart(pool),
		state.Title(origin.Set)))
	if left == nil {
		return false
	}
	left.Status = drift.Drifted
	p.out.Conditions.Add(*left)
	return true
}

func (p *planner) reportRolledBack() {
	for _, pool := range p.AllPools() {
		declared := p.pools[pool.Name]
		for _, set := range declared.sets {
			if rollback := declared.revisions[set.Name].Rollback; rollback != nil {
				p.out.Conditions.Add(desired.RolledBack(rollback, set.Name))
			}
		}
	}
}
