package spec

import (
	"slices"

	"holdfast/internal/document"
	"holdfast/internal/fleet"
)

var (
	typeWordType      = document.OneOf(fleet.ScaleSetWord, fleet.MachineWord, fleet.ArcWord)
	resourceTypesType = document.Convert(document.FilledList(typeWordType),
		func(words []fleet.TypeWord) []fleet.TypeWord {
			slices.Sort(words)
			return slices.Compact(words)
		})

	// matchType is a declaration's match. Spelling out its default types starts no new revision.
	matchType = document.Convert(SelectorType, func(s Selector) Selector {
		if slices.Equal(s.Types, []fleet.TypeWord{fleet.ScaleSetWord}) {
			s.Types = nil
			s.All = s.All || s.isZero()
		}
		return s
	})

	// scaleSetsMatchType is the match of a declaration that reaches no single machine by a selector.
	scaleSetsMatchType = document.Checked(matchType, func(r *document.Reader, v document.Value, s Selector) {
		if s.Types != nil {
			r.Fail(v.Line, "only an ExtensionSet's match can take machines",
				"remove types; naming a cluster takes in its single machines")
		}
	})
)

// Takes reports whether the declaration can match resources of a type.
func (s *ExtensionSet) Takes(t fleet.Type) bool {
	if len(s.Match.Types) == 0 {
		return t == fleet.ScaleSetType
	}
	return s.Match.allowsType(t)
}

// Takes reports whether any declaration can match resources of a type.
func (d *Declarations) Takes(t fleet.Type) bool {
	return slices.ContainsFunc(d.ExtensionSets, func(s *ExtensionSet) bool { return s.Takes(t) })
}

func (s *Selector) allowsType(t fleet.Type) bool {
	return len(s.Types) == 0 || slices.Contains(s.Types, t.Word())
}

// allowsTypeOf takes a Cluster's pool of single machines both as a scale set and as virtual machines.
func (s *Selector) allowsTypeOf(set *fleet.Resource) bool {
	return s.allowsType(set.ID.Type) || set.OfSingles && s.allowsType(fleet.MachineType)
}

// takesTypeOf adds the default of a declaration's match to allowsTypeOf.
func (s *ExtensionSet) takesTypeOf(set *fleet.Resource) bool {
	return s.Takes(set.ID.Type) || set.OfSingles && s.Takes(fleet.MachineType)
}

// ClusterOf returns the Cluster that has a virtual machine in one of its pools, or nil.
func (d *Declarations) ClusterOf(machine fleet.ID) *Cluster {
	if machine.Type != fleet.MachineType {
		return nil
	}
	for _, cluster := range All[*Cluster](d.Targets) {
		if cluster.Group().Contains(machine) && cluster.hasMachine(machine.Name) {
			return cluster
		}
	}
	return nil
}

func (c *Cluster) hasMachine(name string) bool {
	for _, pool := range c.SinglePools() {
		for index := range pool.Count {
			if document.Fold(pool.MachineName(index)) == document.Fold(name) {
				return true
			}
		}
	}
	return false
}
