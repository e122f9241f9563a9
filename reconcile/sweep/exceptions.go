package sweep

import (
	"maps"
	"slices"
	"strconv"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
)

func exceptionKey(declared *spec.ExtensionSet, index int) string {
	return declared.Name + "/" + strconv.Itoa(index+1)
}

// noteExceptions notes those of a matching declaration that match a resource. The caller holds the scan's lock.
func (s *scan) noteExceptions(declared *spec.ExtensionSet, view *fleet.Resource) {
	for i := range declared.Exceptions {
		key := exceptionKey(declared, i)
		if at, known := slices.BinarySearch(s.Excepting, key); !known && declared.Exceptions[i].Match.Matches(view) {
			s.Excepting = slices.Insert(s.Excepting, at, key)
		}
	}
}

// idleExceptions lists the unexpired exceptions that match nothing in some scans, and no
// pool of a Cluster. It lists none if one of the scopes could not be read.
func (r *run) idleExceptions(all scans) (idle []drift.IdleException) {
	listed := append(slices.Collect(maps.Values(all)), r.scanOfPools())
	if slices.Contains(listed, nil) {
		return nil
	}
	for _, declared := range r.Declarations.DeclaredSets() {
		for i, exception := range declared.Exceptions {
			key := exceptionKey(declared, i)
			matches := slices.ContainsFunc(listed, func(s *scan) bool { return slices.Contains(s.Excepting, key) })
			if matches || !r.Now().Before(exception.Expires) {
				continue
			}
			idle = append(idle, drift.IdleException{Number: i + 1, Exception: drift.Exception{
				Set:        declared.Name,
				Extensions: exception.Extensions,
				Reason:     exception.Reason,
				Owner:      exception.Owner,
				Expires:    exception.Expires,
			}})
		}
	}
	return idle
}

// scanOfPools notes the exceptions that match the pools of Clusters, which no listing need show.
func (r *run) scanOfPools() *scan {
	pools := &scan{}
	for _, cluster := range spec.All[*spec.Cluster](r.Declarations.Targets) {
		for _, pool := range cluster.AllPools() {
			view := cluster.ScaleSet(pool)
			for _, declared := range r.ExtensionSets.Matching(view) {
				pools.noteExceptions(declared, view)
			}
		}
	}
	return pools
}
