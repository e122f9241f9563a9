package state

import (
	"context"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
)

// SweptEvery is how often a sweep that finds nothing new still records that it ran.
const SweptEvery = time.Hour

// Coverage is what the last sweep of one subscription found that the
// declarations do not reach. It is written only when that changes.
type Coverage struct {
	header
	Subscription string `json:"subscription"`
	// Swept is the time of a whole listing, at most SweptEvery before the latest.
	Swept time.Time `json:"swept,omitzero"`
	// Matched counts the scale sets that some declaration matches.
	Matched int `json:"matched"`
	// Unmatched are matched by nothing; Excluded would be, but for an exclude.
	Unmatched []fleet.ID `json:"unmatched,omitempty"`
	Excluded  []fleet.ID `json:"excluded,omitempty"`
	// Declared names the ExtensionSets that are idle unless a scale set matches,
	// and Matching those that match a scale set here.
	Declared []string `json:"declared,omitempty"`
	Matching []string `json:"matching,omitempty"`
	// IdleExceptions match no target here, and no pool of a Cluster.
	IdleExceptions []drift.IdleException `json:"idleExceptions,omitempty"`
	// Unreadable says why the subscription could not be listed. The rest is then from the last listing.
	Unreadable string `json:"unreadable,omitempty"`
	// Awaited are the revisions that scale sets here were found to need, and that the next sweep counts again.
	Awaited []RevisionRef `json:"awaited,omitempty"`
	// Partial is a listing that was cut short, for the next sweep to go on with.
	Partial *Scan `json:"partial,omitempty"`
}

// Scan is what a listing of one subscription has found.
type Scan struct {
	Began time.Time `json:"began"`
	// Digest is that of the declarations, and Next the link to the page that has not been read.
	Digest string `json:"digest"`
	Next   string `json:"next"`
	// Secrets are the versions that were the latest when the pages so far were counted.
	Secrets   []spec.SecretRef `json:"secrets,omitempty"`
	Matched   []fleet.ID       `json:"matched,omitempty"`
	Unmatched []fleet.ID       `json:"unmatched,omitempty"`
	Excluded  []fleet.ID       `json:"excluded,omitempty"`
	Matching  []string         `json:"matching,omitempty"` // sorted
	// Excepting names, as SET/NUMBER, the exceptions that match a target. It is sorted.
	Excepting []string `json:"excepting,omitempty"`
	// Counts say how the scale sets stand with each revision.
	Counts map[RevisionRef]*Count `json:"counts,omitempty"`
	// Undecided gives, by declaration and MemberKey, those whose need could not be told.
	Undecided map[string]map[string]Counted `json:"undecided,omitempty"`
}

// Coverage reads a subscription's coverage.
func (r *Records) Coverage(ctx context.Context, subscription string) (*Coverage, error) {
	record := &Coverage{Subscription: subscription}
	return record, r.load(ctx, "coverage/"+subscription+".json", record)
}

// Covered lists the subscriptions whose coverage is on record.
func (r *Records) Covered(ctx context.Context) ([]string, error) {
	keys, err := r.store.List(ctx, "coverage/")
	for i, key := range keys {
		keys[i] = strings.TrimSuffix(strings.TrimPrefix(key, "coverage/"), ".json")
	}
	return keys, err
}
