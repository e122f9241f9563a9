package rollout

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"holdfast/internal/state"
	"holdfast/reconcile/lazy"
)

// A rotation, a rename or a change of the waves makes a new revision of an edit that may still be held at a gate.
// The members that have the edit by then are ahead. They are the new revision's canary and fill its
// percentages, or else each new revision would give the edit to a few more, with no gate opened.

const (
	aheadInRecord = 64
	// aheadMark sorts before every MemberKey.
	aheadMark = "!"
)

// aheadMembers are as in state.Ahead.
type aheadMembers map[string]time.Time

func (a aheadMembers) has(key string) bool {
	_, is := a[key]
	return is
}

// rank is what a wave's Through is compared with.
func (a aheadMembers) rank(key string) string {
	if a.has(key) {
		return aheadMark + key
	}
	return key
}

func (a aheadMembers) add(key string, verified time.Time) { a[key] = cmp.Or(a[key], verified) }

// mayHaveAhead reports whether a revision is an edit that can be held at a gate for long.
func (r *Revision) mayHaveAhead() bool {
	return r.edit() != "" && (len(r.Policy.Waves) > 0 || r.Policy.Soak > 0)
}

// storeAhead finds who is ahead in a revision that has just become the current one.
// It returns how many records list them.
func (s *Service) storeAhead(ctx context.Context, revision *Revision, lineage *state.Lineage) (records int, err error) {
	declared := []string{revision.Name}
	if revision.Declared != nil {
		declared = append(declared, revision.Declared()...)
	}
	lineages, err := s.records.Lineages(ctx, declared...)
	if err != nil {
		return 0, err
	}
	ahead := aheadMembers{}
	finished := fallbackIn(lineage, "")
	for _, its := range append(lineages, lineage) {
		if !revision.succeeds(its.Name) || finished != "" && its.Index(finished) < 0 {
			continue // it never had that name, or a revision has finished since
		}
		for _, past := range slices.Backward(its.Revisions) {
			ref := state.RevisionRef{Name: its.Name, ID: past.ID}
			if ref == revision.Ref() {
				continue
			}
			if !past.Finished.IsZero() {
				break
			}
			if err := s.addAhead(ctx, ahead, revision, ref); err != nil {
				return 0, err
			}
		}
	}

	records = (len(ahead) + aheadInRecord - 1) / aheadInRecord
	shares := make([][]string, records)
	for key := range ahead {
		index := spread(key, records)
		shares[index] = append(shares[index], key)
	}
	store := func(index int) (*state.Ahead, error) {
		read := func(ctx context.Context) (*state.Ahead, error) {
			return s.records.Ahead(ctx, revision.Ref(), index, records)
		}
		return state.Update(ctx, s.records, read, func(record *state.Ahead) bool {
			members := aheadMembers{}
			maps.Copy(members, record.Members)
			for _, key := range shares[index] {
				members.add(key, ahead[key])
			}
			changed := !maps.EqualFunc(members, record.Members, time.Time.Equal)
			record.Members = members
			return changed
		})
	}
	return records, readEach(records, store, func(int, *state.Ahead) {})
}

// addAhead adds the members that have had a place in an earlier revision, if that is of the same edit.
func (s *Service) addAhead(ctx context.Context, ahead aheadMembers, revision *Revision, ref state.RevisionRef) error {
	earlier, err := s.stored(ctx, ref)
	if err != nil || earlier == nil || earlier.edit() == "" {
		return err
	}
	if earlier.Edit != revision.Edit && !earlier.Set.DeclaresAs(revision.Set) {
		return nil
	}
	record, l, err := s.readPast(ctx, earlier)
	if err != nil {
		return err
	}
	sameContent := revision.Content != "" && earlier.Content == revision.Content
	add := func(key string, verified time.Time) {
		if !sameContent {
			verified = time.Time{}
		}
		ahead.add(key, verified)
	}
	for key, verified := range l.ahead {
		add(key, verified)
	}
	for key, outcome := range l.outcomes {
		if outcome.MovedOn {
			add(key, time.Time{})
		}
	}
	for _, m := range sumUp(earlier, record, l).members {
		if m.hadPlace || m.ahead {
			add(m.key, m.proved)
		}
	}
	return nil
}

// aheadWith returns the record that lists a member if it is ahead.
func (s *Service) aheadWith(reads *lazy.Reads, record *state.Revision, key string) (aheadMembers, error) {
	if record.Ahead == 0 {
		return nil, nil
	}
	index := spread(key, record.Ahead)
	return s.ahead.At(laneRef{record.Ref(), index}).Get(reads, func(ctx context.Context) (aheadMembers, error) {
		stored, err := s.records.Ahead(ctx, record.Ref(), index, record.Ahead)
		return stored.Members, err
	})
}
