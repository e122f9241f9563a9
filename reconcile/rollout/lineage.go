package rollout

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"holdfast/internal/jsonvalue"
	"holdfast/internal/state"
)

const (
	// mostRevisions and mostRotations bound a lineage, and mostActions a description.
	mostRevisions = 10
	mostRotations = 100
	mostActions   = 50
)

func (s *Service) updateLineage(
	ctx context.Context,
	name string,
	change func(*state.Lineage) bool,
) (*state.Lineage, error) {
	read := func(ctx context.Context) (*state.Lineage, error) { return s.records.Lineage(ctx, name) }
	return state.Update(ctx, s.records, read, change)
}

func (s *Service) updateDescription(
	ctx context.Context,
	ref state.RevisionRef,
	change func(*state.Description) bool,
) error {
	read := func(ctx context.Context) (*state.Description, error) { return s.records.Description(ctx, ref) }
	_, err := state.Update(ctx, s.records, read, change)
	return err
}

// describe makes a revision the current one of its declaration.
func (s *Service) describe(ctx context.Context, revision *Revision, now time.Time) error {
	record, err := s.records.Revision(ctx, revision.Ref())
	if err != nil {
		return err
	}
	return s.describeWith(ctx, revision, record, now)
}

// describeWith writes nothing if all is on record. Each of its steps may be repeated.
func (s *Service) describeWith(ctx context.Context, revision *Revision, record *state.Revision, now time.Time) error {
	if !record.Described && revision.FollowRenames != nil {
		if err := revision.FollowRenames(ctx, now); err != nil {
			return err
		}
	}
	moved := record.Totals != nil && record.Totals.Basis != basisOf(revision)
	if !record.Described || moved || revision.Scope.OneTarget {
		if err := s.storeDescription(ctx, revision); err != nil {
			return err
		}
	}
	var dropped []state.PastRevision
	lineage, err := s.updateLineage(ctx, revision.Name, func(lineage *state.Lineage) (changed bool) {
		if revision.IsRotation() {
			return addRotation(lineage, revision.ID)
		}
		changed, dropped = makeCurrent(lineage, revision, record, now)
		return changed
	})
	if err == nil && !revision.IsRotation() {
		lineage, err = s.closeEarlier(ctx, lineage, record, now)
	}
	for _, past := range dropped {
		if err == nil {
			err = s.records.DropCounts(ctx, state.RevisionRef{Name: revision.Name, ID: past.ID})
		}
	}
	if err != nil || record.Described && !record.Replaced {
		return err
	}
	if err := s.endAbort(ctx, revision); err != nil {
		return err
	}
	if err := s.endRollback(ctx, revision, lineage); err != nil {
		return err
	}
	ahead := 0
	if !record.Described && revision.mayHaveAhead() {
		if ahead, err = s.storeAhead(ctx, revision, lineage); err != nil {
			return err
		}
	}
	record, err = s.update(ctx, record.Ref(), func(record *state.Revision) bool {
		if !record.Described {
			record.Ahead = ahead
		}
		record.Described = true
		record.Replaced = false
		record.Fallback = fallbackOf(lineage, record)
		return true
	})
	if err == nil && ahead > 0 && record.Totals != nil {
		return s.UpdateTotals(ctx, revision, now)
	}
	return err
}

func (s *Service) storeDescription(ctx context.Context, revision *Revision) error {
	return s.updateDescription(ctx, revision.Ref(), func(d *state.Description) bool {
		before := jsonvalue.Encode(d)
		d.Policy = revision.Policy
		d.Scope = revision.Scope
		d.Undoes = revision.Undoes
		d.Edit = revision.Edit
		d.Digest = revision.Digest
		if content := revision.content(); content != "" {
			d.Content = content
		}
		if revision.IsRotation() {
			d.Base = revision.Base
		} else {
			d.Set = revision.Set
			d.File = revision.File
		}
		return !bytes.Equal(before, jsonvalue.Encode(d))
	})
}

func addRotation(lineage *state.Lineage, id string) bool {
	if slices.Contains(lineage.Rotations, id) {
		return false
	}
	lineage.Rotations = append(lineage.Rotations, id)
	lineage.Rotations = lineage.Rotations[max(0, len(lineage.Rotations)-mostRotations):]
	return true
}

// makeCurrent returns the revisions for which there is no more room. The last to have finished always stays.
func makeCurrent(
	lineage *state.Lineage,
	revision *Revision,
	record *state.Revision,
	now time.Time,
) (changed bool, dropped []state.PastRevision) {
	entry := state.PastRevision{ID: revision.ID, Content: revision.Content, Since: now}
	if reachesAll(revision, record) {
		entry.Finished = record.Finished
	}
	if i := lineage.Index(revision.ID); i >= 0 {
		known := lineage.Revisions[i]
		if i == len(lineage.Revisions)-1 && !known.Closed && !lineage.Withdrawn {
			return false, nil
		}
		entry.Finished = cmp.Or(entry.Finished, known.Finished)
		if record.Described {
			entry.Since = known.Since // it is the same run
		}
		lineage.Revisions = slices.Delete(lineage.Revisions, i, i+1)
	}
	lineage.Name = revision.Name
	lineage.Withdrawn = false
	lineage.Revisions = append(lineage.Revisions, entry)
	lineage.Rotations = nil
	if len(lineage.Revisions) > mostRevisions {
		oldest := 0
		if lineage.Revisions[0].ID == fallbackIn(lineage, revision.ID) {
			oldest = 1
		}
		dropped = append(dropped, lineage.Revisions[oldest])
		lineage.Revisions = slices.Delete(lineage.Revisions, oldest, oldest+1)
	}
	return true, dropped
}

// closeEarlier says for good whether each earlier revision had finished. Once the current one has reached a
// target, it also tells them so, and one that is declared again then starts from its first wave.
func (s *Service) closeEarlier(
	ctx context.Context,
	lineage *state.Lineage,
	current *state.Revision,
	now time.Time,
) (*state.Lineage, error) {
	for _, past := range slices.Clone(lineage.Revisions) {
		if past.ID == current.ID || past.Closed && (past.Superseded || !current.Admitted) {
			continue
		}
		ref := state.RevisionRef{Name: lineage.Name, ID: past.ID}
		var err error
		finished := false
		if !past.Closed && past.Finished.IsZero() {
			finished, err = s.hadFinished(ctx, ref)
		}
		if err == nil {
			err = s.replace(ctx, ref, current.Admitted)
		}
		if err != nil {
			return nil, err
		}
		lineage, err = s.updateLineage(ctx, lineage.Name, func(lineage *state.Lineage) bool {
			i := lineage.Index(past.ID)
			if i >= 0 {
				if finished && !lineage.Revisions[i].Closed {
					lineage.Revisions[i].Finished = now
				}
				lineage.Revisions[i].Closed = true
				lineage.Revisions[i].Superseded = current.Admitted
			}
			return i >= 0
		})
		if err != nil {
			return nil, err
		}
	}
	return lineage, nil
}

// replace tells a revision that it is current no more, so that it looks at its lineage if it is declared again.
func (s *Service) replace(ctx context.Context, ref state.RevisionRef, superseded bool) error {
	_, err := s.update(ctx, ref, func(record *state.Revision) bool {
		changed := !record.Replaced || superseded && !record.Superseded
		record.Replaced = true
		record.Superseded = record.Superseded || superseded
		return changed && record.Exists()
	})
	return err
}

// reachesAll reports whether a revision has reached every wave, and stands. An audit reaches none.
func reachesAll(revision *Revision, record *state.Revision) bool {
	return !record.Finished.IsZero() && record.Stop == nil && !revision.IsRotation() && !revision.audits()
}

// noteFinished tells the lineage of a revision that has reached every wave.
func (s *Service) noteFinished(ctx context.Context, revision *Revision, record *state.Revision) error {
	if !reachesAll(revision, record) {
		return nil
	}
	_, err := s.updateLineage(ctx, revision.Name, func(lineage *state.Lineage) bool {
		i := lineage.Index(revision.ID)
		if i < 0 || lineage.Revisions[i].Closed || lineage.Revisions[i].Finished.Equal(record.Finished) {
			return false
		}
		lineage.Revisions[i].Finished = record.Finished
		return true
	})
	return err
}

// lastFinished returns the latest revision that has finished and fits, or "".
func lastFinished(lineage *state.Lineage, fits func(state.PastRevision) bool) string {
	for _, past := range slices.Backward(lineage.Revisions) {
		if !past.Finished.IsZero() && fits(past) {
			return past.ID
		}
	}
	return ""
}

func fallbackIn(lineage *state.Lineage, id string) string {
	return lastFinished(lineage, func(past state.PastRevision) bool { return past.ID != id })
}

// fallbackOf returns what a new target takes until its turn comes. A revision that
// is declared again is its own fallback, if no other has finished since it did.
func fallbackOf(lineage *state.Lineage, record *state.Revision) string {
	finished := func(id string) time.Time {
		if i := lineage.Index(id); i >= 0 {
			return lineage.Revisions[i].Finished
		}
		return time.Time{}
	}
	other := fallbackIn(lineage, record.ID)
	if record.Finished.IsZero() && finished(record.ID).After(finished(other)) {
		return record.ID
	}
	return other
}

// previousIn returns the revision that an undo would go back to, or "".
func previousIn(lineage *state.Lineage, id, content string) string {
	return lastFinished(lineage, func(past state.PastRevision) bool {
		return past.ID != id && (content == "" || past.Content != content)
	})
}

// ForgetRotations takes rotations out of a declaration's status. A count that finds one needed puts it back.
func (s *Service) ForgetRotations(ctx context.Context, name string, ids []string) error {
	_, err := s.updateLineage(ctx, name, func(lineage *state.Lineage) bool {
		before := len(lineage.Rotations)
		lineage.Rotations = slices.DeleteFunc(lineage.Rotations, func(id string) bool {
			return slices.Contains(ids, id)
		})
		return len(lineage.Rotations) < before
	})
	return err
}

// endRollback ends a rollback for good once its declaration delivers something else,
// so that a revert does not bring it back.
func (s *Service) endRollback(ctx context.Context, revision *Revision, lineage *state.Lineage) error {
	if revision.Undoes != "" || revision.IsRotation() || revision.Set == nil && revision.File == nil {
		return nil
	}
	content := revision.Content
	if revision.File != nil {
		content = revision.File.ID
	}
	_, err := state.Update(ctx, s.records, s.records.Rollbacks, func(all *state.Rollbacks) bool {
		before := len(all.Rollbacks)
		all.Rollbacks = slices.DeleteFunc(all.Rollbacks, func(r state.Rollback) bool {
			isOwn := r.Name == revision.Name || slices.Contains(lineage.Formerly, r.Name) && revision.succeeds(r.Name)
			return isOwn && (r.Edit != revision.Edit || r.Content != "" && r.Content != content)
		})
		return len(all.Rollbacks) < before
	})
	return err
}
