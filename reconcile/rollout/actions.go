package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	"holdfast/internal/state"
)

// Refusal is an action that does not fit how a rollout stands. Nothing has been changed.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return r.Reason }

func refuse(format string, args ...any) error { return &Refusal{fmt.Sprintf(format, args...)} }

// Promote opens the one gate that a status has shown, for that revision alone.
func (s *Service) Promote(ctx context.Context, status Status, action state.Action) error {
	if status.gate.Name == "" {
		return refuse("%s waits for no approval, soak or blocked wave, so there is nothing to promote: it is %s",
			status.Name, status.words())
	}
	revision := status.revision
	if status.undoing != nil {
		revision = status.undoing
	}
	action.Action = "promote"
	action.Detail = status.gate.Label
	if err := s.Note(ctx, status.revision.Ref(), action); err != nil {
		return err
	}
	_, err := s.updateCurrent(ctx, revision.Ref(), func(record *state.Revision) bool {
		opened := slices.Contains(record.Opened, status.gate.Name)
		record.Opened = append(record.Opened, status.gate.Name)
		return !opened
	})
	return err
}

func (s *Status) words() string {
	if s.Reason == "" {
		return string(s.Status)
	}
	return string(s.Status) + " (" + s.Reason + ")"
}

// Abort stops a revision from reaching another machine. Repairs go on.
func (s *Service) Abort(ctx context.Context, status Status, action state.Action) error {
	revision := status.revision
	if status.Status == RolledBack {
		revision = status.undoing
	}
	if status.Ended || revision == nil {
		return refuse("%s has nothing under way to abort: it is %s", status.Name, status.words())
	}
	action.Action = "abort"
	if err := s.Note(ctx, status.revision.Ref(), action); err != nil {
		return err
	}
	finished, err := s.lastFinishedDigest(ctx, revision)
	if err != nil {
		return err
	}
	stop := stopBy(action)
	if revision.edit() != "" && revision.Digest != finished {
		stop.OfEdit = true
		stop.Before = finished
	}
	return s.stopByHand(ctx, revision, stop)
}

// lastFinishedDigest returns that of the declaration as it finished before a revision, or "".
func (s *Service) lastFinishedDigest(ctx context.Context, revision *Revision) (string, error) {
	lineage, err := s.records.Lineage(ctx, revision.Name)
	finished := fallbackIn(lineage, revision.ID)
	if err != nil || finished == "" {
		return "", err
	}
	previous, err := s.records.Description(ctx, state.RevisionRef{Name: revision.Name, ID: finished})
	return previous.Digest, err
}

func stopBy(action state.Action) *state.Stop {
	return &state.Stop{By: action.By, Reason: action.Reason, At: action.At}
}

func (s *Service) stopByHand(ctx context.Context, revision *Revision, stop *state.Stop) error {
	record, err := s.update(ctx, revision.Ref(), func(record *state.Revision) bool {
		if record.Stop != nil {
			return false
		}
		record.Stop = stop
		return true
	})
	if err != nil {
		return err
	}
	return s.shareStop(ctx, revision, record.Stop)
}

// Retry lifts a stop, and has the targets that failed try again.
// It ends a rollback, unless the way back has stopped too.
func (s *Service) Retry(ctx context.Context, status Status, action state.Action) error {
	revision := status.revision
	goesBack := status.wayBackStopped
	if goesBack {
		revision = status.undoing
		action.Detail = "the way back"
	}
	if status.Status != Stopped && status.Status != RolledBack && len(status.Failures) == 0 {
		return refuse("%s is not stopped, and has failed nowhere: it is %s", status.Name, status.words())
	}
	action.Action = "retry"
	if err := s.Note(ctx, status.revision.Ref(), action); err != nil {
		return err
	}
	err := s.lift(ctx, revision, func(record *state.Revision) {
		record.Retry = slices.Clone(record.Failed)
		stop := record.Stop
		if stop != nil && stop.By == "" && !slices.Contains(record.Retry, state.MemberKey(stop.Target)) {
			record.Retry = append(record.Retry, state.MemberKey(stop.Target))
		}
		record.Retried = action.At
		record.Replaced = record.Replaced || status.Status == RolledBack // its lineage says that it was undone
	})
	if err != nil || status.Status != RolledBack || goesBack {
		return err
	}
	_, err = state.Update(ctx, s.records, s.records.Rollbacks, func(all *state.Rollbacks) bool {
		all.Rollbacks = slices.DeleteFunc(all.Rollbacks, func(r state.Rollback) bool {
			return r.Name == revision.Name || r.Undone == revision.ID
		})
		return true
	})
	return err
}

// WayBack is what an undo would do.
type WayBack struct {
	Ref state.RevisionRef
	// From is what the revision declares, and To what the one before it did. To is nil if none is known.
	From, To *state.StoredSet
	// File is given in their place for a CloudConfig.
	File *state.StoredFile
	// Established is set if the same content has reached the whole fleet before.
	Established bool
	// PassesOver is set if another revision since To has worked on some targets, and was replaced before it finished.
	PassesOver bool

	revision *Revision
	// undone are the revisions since To.
	undone   []state.PastRevision
	rollback state.Rollback
}

// WayBack finds the revision before one. It changes nothing.
func (s *Service) WayBack(ctx context.Context, ref state.RevisionRef) (*WayBack, error) {
	revision, err := s.stored(ctx, ref)
	switch {
	case err != nil:
		return nil, err
	case revision == nil:
		return nil, refuse("nothing is on record of what this revision of %s declares", ref.Title())
	case revision.Undoes != "":
		return nil, refuse("%s is rolled back already", ref.Title())
	case revision.IsRotation():
		return nil, refuse("Holdfast does not know which version of its secret each target of %s had before; "+
			"store the earlier value in Key Vault again", ref.Title())
	case revision.File != nil:
		return s.wayBackOfFile(ctx, revision)
	case revision.Set == nil:
		return nil, refuse("Holdfast keeps no earlier content of %s; declare the earlier content again", ref.Title())
	}
	lineage, err := s.records.Lineage(ctx, ref.Name)
	if err != nil {
		return nil, err
	}
	way := &WayBack{Ref: ref, From: revision.Set, revision: revision}
	way.rollback = state.Rollback{
		Name:   ref.Name,
		Undone: ref.ID,
		Edit:   revision.Edit,
		To:     previousIn(lineage, ref.ID, revision.Content),
	}
	way.undone = lineage.Revisions[lineage.Index(way.rollback.To)+1:]
	same := func(past state.PastRevision) bool { return past.Content == revision.Content }
	way.Established = lastFinished(lineage, same) != ""
	if slices.ContainsFunc(way.undone, func(past state.PastRevision) bool {
		return same(past) && past.ID != ref.ID && !past.Finished.IsZero()
	}) {
		return nil, refuse(
			"this revision of %s delivers just what the one before did; declare the earlier match, waves or content again",
			ref.Title())
	}
	if way.PassesOver, err = s.passesOver(ctx, way); err != nil || way.rollback.To == "" {
		return way, err
	}
	previous, err := s.records.Description(ctx, state.RevisionRef{Name: ref.Name, ID: way.rollback.To})
	if err != nil {
		return nil, err
	}
	way.To = previous.Set
	if previous.Edit == revision.Edit {
		way.rollback.Content = revision.Content
	}
	return way, nil
}

func (s *Service) passesOver(ctx context.Context, way *WayBack) (bool, error) {
	for _, past := range way.undone {
		if past.Content == way.revision.Content {
			continue
		}
		record, err := s.records.Revision(ctx, state.RevisionRef{Name: way.Ref.Name, ID: past.ID})
		if err != nil || record.Admitted && record.Stop == nil && record.Totals != nil && hasProof(record.Totals) {
			return err == nil, err
		}
	}
	return false, nil
}

// Changes words the way back.
func (w *WayBack) Changes() []string {
	if w.File != nil {
		return fileChanges(w.revision.File, w.File)
	}
	var words []string
	if w.To != nil {
		for _, earlier := range w.To.Extensions {
			if change := changeTo(w.From, findExtension(w.From, earlier.Name), w.To, earlier); change != "" {
				words = append(words, change)
			}
		}
	}
	for _, added := range w.Added() {
		words = append(words, "remove "+added+" where it was added")
	}
	if w.To != nil && !w.To.MatchesAs(w.From.Match, w.From.Exclude) {
		words = append(words,
			"on targets that only this revision matches, remove what it added, and hold what it changed")
	}
	return words
}

// Added names the extensions that the revision installs or changes, and that the one before it did not declare.
func (w *WayBack) Added() (names []string) {
	for _, e := range w.From.Extensions {
		if !e.Absent && !e.Presence && (w.To == nil || findExtension(w.To, e.Name) == nil) {
			names = append(names, e.Name)
		}
	}
	return names
}

// Touched reads the records of the targets that have had a place in one of the revisions which are to be undone.
func (s *Service) Touched(ctx context.Context, way *WayBack) ([]*state.Record, error) {
	members := map[string]bool{}
	for _, past := range way.undone {
		record, err := s.records.Revision(ctx, state.RevisionRef{Name: way.Ref.Name, ID: past.ID})
		if err != nil {
			return nil, err
		}
		l, err := s.readLedger(ctx, &Revision{}, record)
		if err != nil {
			return nil, err
		}
		for _, owner := range record.Owners {
			members[owner] = true
		}
		for key := range l.updating {
			members[key] = true
		}
		for key := range l.outcomes {
			members[key] = true
		}
	}
	keys, err := s.records.TargetKeys(ctx, "")
	if err != nil {
		return nil, err
	}
	untouched := func(key string) bool { return !members[state.MemberKeyAt(key)] }
	return s.records.TargetsAt(ctx, slices.DeleteFunc(keys, untouched))
}

// Undo stops a revision, and puts the one before it in its place.
func (s *Service) Undo(ctx context.Context, way *WayBack, action state.Action) error {
	action.Action = "undo"
	way.rollback.Action = action
	if err := s.stopByHand(ctx, way.revision, stopBy(action)); err != nil {
		return err
	}
	// What is undone has not finished: nobody falls back on it, and what it added is not left behind.
	_, err := s.updateLineage(ctx, way.Ref.Name, func(lineage *state.Lineage) bool {
		for i := lineage.Index(way.rollback.To) + 1; i < len(lineage.Revisions); i++ {
			lineage.Revisions[i].Finished = time.Time{}
			lineage.Revisions[i].Closed = true
		}
		return true
	})
	if err != nil {
		return err
	}
	if err := s.Note(ctx, way.Ref, action); err != nil {
		return err
	}
	_, err = state.Update(ctx, s.records, s.records.Rollbacks, func(all *state.Rollbacks) bool {
		all.Rollbacks = slices.DeleteFunc(all.Rollbacks, func(r state.Rollback) bool { return r.Name == way.Ref.Name })
		all.Rollbacks = append(all.Rollbacks, way.rollback)
		return true
	})
	return err
}

// Note adds an action to what is on record of a revision. It goes before the action, so that none is unaccounted for.
func (s *Service) Note(ctx context.Context, ref state.RevisionRef, action state.Action) error {
	return s.updateDescription(ctx, ref, func(d *state.Description) bool {
		d.Actions = append(d.Actions, action)
		d.Actions = d.Actions[max(0, len(d.Actions)-mostActions):]
		return d.Exists()
	})
}
