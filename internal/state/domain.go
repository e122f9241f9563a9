package state

import (
	"context"
	"time"

	"holdfast/internal/fleet"
)

// Domain says which machines of one availability set, or of one region's zones,
// are taking a revision of any declaration.
type Domain struct {
	header
	// Updating is by MemberKey and the declaration's name.
	Updating map[string]DomainMember `json:"updating,omitempty"`
	// Done is by declaration.
	Done map[string]DomainProgress `json:"done,omitempty"`
}

// DomainMember is a machine that is taking a revision.
type DomainMember struct {
	Target fleet.ID  `json:"target"`
	Zone   string    `json:"zone,omitempty"`
	At     time.Time `json:"at"`
}

// DomainProgress counts the machines that have verified one run of a revision.
type DomainProgress struct {
	Revision string `json:"revision"`
	Run      int    `json:"run,omitempty"`
	// Zones has the one zone "" for an availability set.
	Zones map[string]int `json:"zones"`
}

// DoneIn returns how many machines of a zone have verified a revision in its present run.
func (d *Domain) DoneIn(revision *Revision, zone string) int {
	ref := revision.Ref()
	if progress := d.Done[ref.Name]; progress.Revision == ref.ID && progress.Run == revision.Run {
		return progress.Zones[zone]
	}
	return 0
}

// AddDone counts one more machine as verified, and forgets any other revision of the declaration.
func (d *Domain) AddDone(revision *Revision, zone string) {
	ref := revision.Ref()
	progress := d.Done[ref.Name]
	if progress.Revision != ref.ID || progress.Run != revision.Run {
		progress = DomainProgress{Revision: ref.ID, Run: revision.Run, Zones: map[string]int{}}
	}
	progress.Zones[zone]++
	if d.Done == nil {
		d.Done = map[string]DomainProgress{}
	}
	d.Done[ref.Name] = progress
}

// Domain reads the record of one domain.
func (r *Records) Domain(ctx context.Context, key string) (*Domain, error) {
	record := &Domain{}
	return record, r.load(ctx, "domains/"+hash(key)+".json", record)
}
