package rollout

import (
	"context"

	"holdfast/internal/state"
	"holdfast/reconcile/lazy"
)

// This file answers questions about the revisions that a declaration has had.

// stored returns a revision as its description has it, or nil if it has none.
func (s *Service) stored(ctx context.Context, ref state.RevisionRef) (*Revision, error) {
	d, err := s.records.Description(ctx, ref)
	if err != nil || !d.Exists() {
		return nil, err
	}
	revision := &Revision{
		Name:    ref.Name,
		ID:      ref.ID,
		Policy:  d.Policy,
		Scope:   d.Scope,
		Content: d.Content,
		Edit:    d.Edit,
		Digest:  d.Digest,
		Set:     d.Set,
		File:    d.File,
		Undoes:  d.Undoes,
	}
	if d.Base != "" {
		revision.Base = d.Base
		revision.Full = ref.ID
		revision.FullContent = d.Content
	}
	return revision, nil
}

func (s *Service) lineage(reads *lazy.Reads, name string) (*state.Lineage, error) {
	return s.lineages.At(name).Get(reads, func(ctx context.Context) (*state.Lineage, error) {
		return s.records.Lineage(ctx, name)
	})
}

// Description returns what is stored of a revision.
func (s *Service) Description(reads *lazy.Reads, ref state.RevisionRef) (*state.Description, error) {
	return s.descriptions.At(ref).Get(reads, func(ctx context.Context) (*state.Description, error) {
		return s.records.Description(ctx, ref)
	})
}

// Fallback returns what a target that never had a declaration takes until its turn comes: the last revision
// to have finished, or nil.
func (s *Service) Fallback(reads *lazy.Reads, revision *Revision) (*state.StoredSet, error) {
	record, err := s.head(reads, state.RevisionRef{Name: revision.Name, ID: revision.Base})
	if err != nil {
		return nil, err
	}
	id := record.Fallback
	if !record.Described {
		lineage, err := s.lineage(reads, revision.Name)
		if err != nil {
			return nil, err
		}
		id = fallbackOf(lineage, record)
	}
	failedLate := record.Stop != nil && record.Stop.By == "" && !record.Finished.IsZero() && hasProof(record.Totals)
	if id == "" && failedLate {
		return revision.Set, nil // the whole fleet runs it, and there is nothing else to give
	}
	if id == "" {
		return nil, nil
	}
	d, err := s.Description(reads, state.RevisionRef{Name: revision.Name, ID: id})
	if err != nil {
		return nil, err
	}
	return d.Set, nil
}

// Fate is what has become of a revision.
type Fate int

// The fates.
const (
	// Unknown is for one that is not on record, or whose targets were never counted.
	Unknown Fate = iota
	Finished
	// Unfinished was stopped, undone or replaced before it had reached every wave.
	Unfinished
)

// FateOf says whether a revision has finished, or any that came between it and the current one.
func (s *Service) FateOf(reads *lazy.Reads, ref state.RevisionRef, current string) (Fate, error) {
	lineage, err := s.lineage(reads, ref.Name)
	if err != nil || lineage.Index(ref.ID) < 0 {
		return Unknown, err
	}
	for _, past := range lineage.Revisions[lineage.Index(ref.ID):] {
		if past.ID == current {
			continue
		}
		finished := !past.Finished.IsZero()
		if !finished && !past.Closed {
			other := state.RevisionRef{Name: ref.Name, ID: past.ID}
			finished, err = s.finished.At(other).Get(reads, func(ctx context.Context) (bool, error) {
				return s.hadFinished(ctx, other)
			})
		}
		if err != nil || finished {
			return Finished, err
		}
	}
	record, err := s.raw(reads, ref)
	if err != nil || record.Stop == nil && (record.Totals == nil || len(record.Totals.Uncounted) > 0) {
		return Unknown, err
	}
	return Unfinished, nil
}

func (s *Service) raw(reads *lazy.Reads, ref state.RevisionRef) (*state.Revision, error) {
	return s.past.At(ref).Get(reads, func(ctx context.Context) (*state.Revision, error) {
		return s.records.Revision(ctx, ref)
	})
}

// readPast reads a replaced revision's records as its last run has left them.
func (s *Service) readPast(ctx context.Context, revision *Revision) (*state.Revision, *ledger, error) {
	record, err := s.records.Revision(ctx, revision.Ref())
	if err != nil {
		return nil, nil, err
	}
	l, err := s.readLedger(ctx, revision, record)
	return record, l, err
}

// hadFinished is for a revision that has been replaced.
// Its last member may have finished since its totals were last updated.
func (s *Service) hadFinished(ctx context.Context, ref state.RevisionRef) (bool, error) {
	revision, err := s.stored(ctx, ref)
	if err != nil || revision == nil || revision.audits() {
		return false, err
	}
	record, l, err := s.readPast(ctx, revision)
	if err != nil {
		return false, err
	}
	sum := sumUp(revision, record, l)
	return sum.hasFinished(record, wavesOf(revision.Policy)) || sum.reachedMost(record), nil
}
