package planner

import (
	"maps"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/phrase"
	"holdfast/internal/spec"
	"holdfast/internal/state"
)

// scope follows which declarations the target has left by a change of its own.
type scope struct{ *draft }

// selectors digests what decides the scale sets that a declaration matches.
func (r *Planner) selectors(declared *spec.ExtensionSet) string {
	digest, known := r.selectorDigests.Load(declared.Digest)
	if !known {
		digest = jsonvalue.Digest(append([]spec.Selector{declared.Match}, declared.Exclude...))
		r.selectorDigests.Store(declared.Digest, digest)
	}
	return digest.(string)
}

func scopeHold(name string) string { return state.AtOnce(state.ScopeKey(name)) }

// follow finds the declarations that the scale set has left by a change of
// its own, such as the loss of a tag. That must not make it vanish from view.
func (p *scope) follow() {
	before := p.matchedBefore()
	matched := map[string]string{}
	for _, declared := range p.sets {
		// One that only may match cannot be left, unless it is known to have matched.
		_, didMatch := before[declared.Name]
		if !declared.NeedsOS(p.set) && (didMatch || declared.UnknownGroup(p.set, p.Now) == "") {
			matched[declared.Name] = p.seen.selectors(declared)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if _, stays := matched[name]; stays || !p.hasLeft(name, before[name]) || p.Forced(scopeHold(name)) {
			continue
		}
		matched[name] = before[name]
		p.left = append(p.left, name)
	}
	p.Record.Matched = matched
}

func (p *scope) matchedBefore() map[string]string {
	record := p.Record
	if record.Matched != nil || p.Write == nil || len(record.Installed) == 0 {
		return record.Matched
	}
	// The record has the names alone, and the event tells of a change to the scale set.
	before := map[string]string{}
	for _, name := range record.Sets {
		if declared := p.Declarations.ExtensionSet(name); declared != nil {
			before[declared.Name] = p.seen.selectors(declared)
		}
	}
	return before
}

func (p *scope) hasLeft(name, selectors string) bool {
	declared := p.Declarations.ExtensionSet(name)
	if declared == nil || declared.Matches(p.set) || declared.Excludes(p.set) {
		return false
	}
	if p.seen.selectors(declared) != selectors && len(p.Record.DifferencesOf(state.ScopeKey(name))) == 0 {
		return false // the declaration has moved, and not the scale set
	}
	// A move from one ring to another loses nothing.
	return slices.ContainsFunc(declared.Extensions, func(lost spec.Extension) bool {
		return !lost.Absent && !p.stillDeclares(lost)
	})
}

func (p *scope) stillDeclares(lost spec.Extension) bool {
	sameType := func(e spec.Extension) bool { return e.ExtensionType().Is(lost.ExtensionType()) }
	return slices.ContainsFunc(p.sets, func(declared *spec.ExtensionSet) bool {
		return slices.ContainsFunc(declared.Extensions, sameType)
	})
}

// leftScope says that the scale set has left a declaration, since when, and through whom.
func leftScope(name string, differences []*state.Difference) drift.Condition {
	message := "it has left scope, as ExtensionSet/" + name + " no longer matches it"
	for _, d := range differences {
		message += ", since " + phrase.Time(d.Since)
		if d.By != nil {
			message += ", after a write by " + d.By.String()
		}
	}
	return drift.Condition{
		Status:  drift.Drifted,
		Code:    LeftScope,
		Subject: name,
		Message: message + "; restore its tags or, if that was meant, exclude it or use --force",
		Hold:    scopeHold(name),
	}
}
