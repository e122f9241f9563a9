// Package planner plans the extensions of one scale set or single machine: first in its model, and then on what runs.
// A single machine is its own model, so what is written to it is at once to be verified there.
//
// plan.go has the order in which a plan is made, and parts.go the parts that make it.
// observe.go has the reads and calls.go the writes, but for those of prerequisites. All else is pure.
package planner

import (
	"sync"

	"holdfast/internal/azure"
)

// Planner serves one kind. It is safe for concurrent use.
type Planner struct {
	compute *azure.Compute
	// stored holds the digests of the applied contents that are known to be in the store.
	stored sync.Map
	// selectorDigests holds the digest of each declaration's selectors, by the declaration's own.
	selectorDigests sync.Map
}

// New returns a planner.
func New(compute *azure.Compute) *Planner { return &Planner{compute: compute} }
