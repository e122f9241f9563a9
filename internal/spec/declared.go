package spec

import (
	"slices"
	"strings"

	"holdfast/internal/document"
	"holdfast/internal/fleet"
)

// Header starts every declaration that is a target of its own.
type Header struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	Mode Mode   `json:"mode"`

	Ownership `json:"-"`
	// Scopes are the subscriptions and groups that it concerns, its own first. Naming one of
	// them, or what contains it, names this declaration too.
	Scopes []fleet.ID `json:"-"`
	// Secrets are all that it refers to.
	Secrets []SecretRef `json:"-"`
	// Summary says in a few words what is declared.
	Summary string `json:"-"`
	// Digest is a hex digest of the declaration's JSON form, in which a new field must be left out while unset.
	Digest   string            `json:"-"`
	Position document.Position `json:"-"`

	// rollout is set by RolloutField, until the declaration has been linked.
	rollout *draftRollout
}

// Head returns the header.
func (h *Header) Head() *Header { return h }

// ID names the declaration as a target.
func (h *Header) ID() fleet.ID { return fleet.ID{Type: fleet.Type(h.Kind), Name: h.Name} }

// Declared is a declaration of any kind but ExtensionSet.
type Declared interface{ Head() *Header }

// Target returns the declaration that an id names, in any letter case, or nil.
func (d *Declarations) Target(id fleet.ID) Declared {
	if !id.IsDeclaration() {
		return nil
	}
	i := slices.IndexFunc(d.Targets, func(t Declared) bool { return t.Head().ID().Contains(id) })
	if i < 0 {
		return nil
	}
	return d.Targets[i]
}

// ExtensionSet returns the set of that name, in any letter case, or nil.
func (d *Declarations) ExtensionSet(name string) *ExtensionSet {
	for _, set := range d.ExtensionSets {
		if strings.EqualFold(set.Name, name) {
			return set
		}
	}
	return nil
}

// Count is how many declarations there are, of all kinds.
func (d *Declarations) Count() int {
	return len(d.DeclaredSets()) + len(d.Targets) + len(d.Receivers) + len(d.Writers)
}

// DeclaredSets returns the ExtensionSets without the bootstraps of Clusters.
func (d *Declarations) DeclaredSets() []*ExtensionSet {
	return slices.DeleteFunc(slices.Clone(d.ExtensionSets), func(set *ExtensionSet) bool { return set.Cluster != "" })
}

// Unattached names the ExtensionSets that have an effect only where they match
// an existing scale set: not bootstraps, nor those that match a Cluster's pool.
func (d *Declarations) Unattached() (names []string) {
	var pools []*fleet.Resource
	for _, cluster := range All[*Cluster](d.Targets) {
		for _, pool := range cluster.AllPools() {
			pools = append(pools, cluster.ScaleSet(pool))
		}
	}
	for _, set := range d.DeclaredSets() {
		if !slices.ContainsFunc(pools, set.Matches) {
			names = append(names, set.Name)
		}
	}
	return names
}

// All returns the declarations of one type.
func All[T Declared](targets []Declared) (all []T) {
	for _, target := range targets {
		if one, is := target.(T); is {
			all = append(all, one)
		}
	}
	return all
}

// Find returns the declaration of one type and name, in any letter case, or nil.
func Find[T Declared](targets []Declared, name string) (found T) {
	for _, target := range targets {
		if one, is := target.(T); is && strings.EqualFold(target.Head().Name, name) {
			return one
		}
	}
	return found
}
