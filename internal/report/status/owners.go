package status

import (
	"context"
	"slices"
	"strings"

	"holdfast/internal/azure"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
)

// Declaration is what a declaration, named KIND/NAME, says of itself.
type Declaration struct {
	Name string `json:"name"`
	spec.Ownership
}

// Declarations names, as KIND/NAME, the target itself if it is a declaration, and the ExtensionSets that match it.
func (t Target) Declarations() (names []string) {
	if t.Target.IsDeclaration() {
		names = append(names, t.Target.String())
	}
	for _, set := range t.Sets {
		names = append(names, state.Title(set))
	}
	return names
}

// Describe adds the owners and descriptions of the declarations that the report names. They
// come from the current ones, so an edit shows at once. The report stands without them.
func (r *Report) Describe(ctx context.Context, current func(context.Context) (*spec.Declarations, error)) {
	declarations, err := current(ctx)
	if err != nil {
		r.OwnersUnknown = azure.OneLine(err.Error())
		return
	}
	known := map[string]spec.Ownership{}
	describe := func(name string) spec.Ownership {
		ownership, seen := known[name]
		if !seen {
			ownership = declarations.OwnershipOf(name)
			known[name] = ownership
		}
		if !seen && ownership != (spec.Ownership{}) {
			r.Declarations = append(r.Declarations, Declaration{Name: name, Ownership: ownership})
		}
		return ownership
	}
	for i := range r.Results {
		target := &r.Results[i]
		for _, name := range target.Declarations() {
			if owner := describe(name).Owner; owner != "" && !fleet.HasName(target.Owners, owner) {
				target.Owners = append(target.Owners, owner)
			}
		}
	}
	for _, rollout := range r.Rollouts {
		describe(rollout.Name)
	}
	for _, name := range r.Coverage.Idle {
		describe(state.Title(name))
	}
	for _, exception := range r.Coverage.IdleExceptions {
		describe(state.Title(exception.Set))
	}
	slices.SortFunc(r.Declarations, func(a, b Declaration) int { return strings.Compare(a.Name, b.Name) })
}

// Ownership returns what the declaration KIND/NAME says of itself, which may be nothing.
func (r *Report) Ownership(name string) spec.Ownership {
	at, found := slices.BinarySearchFunc(r.Declarations, name, func(d Declaration, name string) int {
		return strings.Compare(d.Name, name)
	})
	if !found {
		return spec.Ownership{}
	}
	return r.Declarations[at].Ownership
}
