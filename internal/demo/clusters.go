package demo

import (
	"slices"

	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
)

// groundClusters makes up each resource that a Cluster names by its id, and takes to exist already.
func (w *workbench) groundClusters(declarations *spec.Declarations) (err error) {
	clusters := spec.All[*spec.Cluster](declarations.Targets)
	for _, c := range clusters {
		jsonvalue.MapStrings(jsonvalue.Encode(c), func(_, text string) string {
			group, below, isID := fleet.SplitID(text)
			// What lies in another Cluster's group is most likely that one's to create.
			theirs := slices.ContainsFunc(clusters, func(other *spec.Cluster) bool {
				return other != c && other.Group().Contains(group)
			})
			if _, exists := w.ARM.Resource(text); err == nil && isID && len(below) > 0 && !theirs && !exists {
				err = w.ARM.AddResource(text, "")
			}
			return text
		})
	}
	return err
}
