package sweep

import (
	"context"
	"errors"
	"slices"
	"sync"

	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/pace"
	"holdfast/reconcile/rollout"
)

// counter tells revisions what some listings have found.
type counter struct {
	*run
	scans scans
	// asked are the revisions that a pass waits to have counted,
	// and awaited those that an earlier listing found needed.
	asked, awaited []state.RevisionRef
	// thorough has the machines that may prove a revision looked at, even if nobody here needs it.
	thorough bool
	// followers are the declarations that come after each.
	followers map[string][]string

	// mu guards the scans while several declarations are counted, and the failures.
	mu       sync.Mutex
	failures error
}

// A new revision costs a dozen calls to the store. With thousands of declarations, a first
// sweep would run out of time if it made them one after another.
const (
	declarationsInGroup = 16
	groupsAtOnce        = 8
)

// save counts each declaration's revision, and its rotations.
func (c *counter) save(ctx context.Context) error {
	if c.AuditOnly {
		return nil
	}
	c.followers = followersIn(c.Declarations)
	groups := slices.Collect(slices.Chunk(c.Declarations.ExtensionSets, declarationsInGroup))
	inParallel(groupsAtOnce, groups, func(group []*spec.ExtensionSet) {
		for _, declared := range group {
			c.saveDeclaration(ctx, declared)
		}
	})
	return c.failures
}

func (c *counter) saveDeclaration(ctx context.Context, declared *spec.ExtensionSet) {
	shared, err := c.ExtensionSets.ReadShared(ctx, declared)
	if err != nil {
		return // each of its targets reports that, and the last count stands
	}
	edit := c.ExtensionSets.Rollout(shared)
	if gone := c.replacedRotations(edit); len(gone) > 0 {
		c.fail(c.Rollouts.ForgetRotations(ctx, edit.Name, gone))
	}
	for _, revision := range append(c.rotationsOf(edit), edit) {
		listings, asked, err := c.listingsOf(ctx, declared, revision)
		if err == nil && len(listings) > 0 {
			err = c.Rollouts.Count(ctx, revision, listings, asked, c.Now(), pace.TotalsEvery*c.Poll)
		}
		c.fail(err)
	}
}

func (c *counter) fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failures = errors.Join(c.failures, err)
}

func followersIn(declarations *spec.Declarations) map[string][]string {
	followers := map[string][]string{}
	for _, later := range declarations.ExtensionSets {
		for _, name := range later.Rollout.After {
			followers[name] = append(followers[name], later.Name)
		}
	}
	return followers
}

// replacedRotations lists the IDs of those that the last listing found needed,
// and that no target is held against any more.
func (c *counter) replacedRotations(edit *rollout.Revision) (ids []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, ref := range c.awaited {
		if ref.Name == edit.Name && ref.ID != edit.ID && !c.scans.counted(ref) {
			ids = append(ids, ref.ID)
		}
	}
	return ids
}

// rotationsOf lists the rotations that are needed, were at the last listing, or have been asked for.
// A pass that asks names the edit too, which may have been replaced since.
func (c *counter) rotationsOf(edit *rollout.Revision) (rotations []*rollout.Revision) {
	c.mu.Lock()
	defer c.mu.Unlock()
	refs := slices.Clone(c.awaited)
	if slices.Contains(c.asked, edit.Ref()) {
		refs = append(refs, c.asked...)
	}
	for _, s := range c.scans {
		refs = append(refs, s.neededFor(edit.Name)...)
	}
	slices.SortFunc(refs, state.RevisionRef.Compare)
	for _, ref := range slices.Compact(refs) {
		if ref.Name != edit.Name || ref.ID == edit.ID {
			continue
		}
		if found := c.scans.revision(ref); found != nil {
			rotations = append(rotations, found)
		} else if c.scans.counted(ref) || slices.Contains(c.asked, ref) {
			rotations = append(rotations, edit.Rotation(ref.ID))
		}
	}
	return rotations
}

// listingsOf says what has been found of a revision in each subscription, and whether anybody waits for that.
func (c *counter) listingsOf(
	ctx context.Context,
	declared *spec.ExtensionSet,
	revision *rollout.Revision,
) (listings map[string]rollout.Listing, asked bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	listings = map[string]rollout.Listing{}
	for _, subscription := range revision.Scope.Subscriptions {
		s, listed := c.scans[subscription]
		if !listed {
			continue
		}
		listings[subscription] = rollout.Listing{}
		if s == nil || slices.ContainsFunc(s.unlisted, declared.Takes) {
			continue
		}
		count, err := c.countIn(ctx, s, declared, revision)
		if err != nil {
			return nil, false, err
		}
		listings[subscription] = rollout.Listing{Count: count, Undecided: s.Undecided[declared.Name]}
	}
	asked = c.thorough || slices.Contains(c.asked, revision.Ref()) || c.isNeededAfter(declared)
	return listings, asked, nil
}

func (c *counter) countIn(
	ctx context.Context,
	s *scan,
	declared *spec.ExtensionSet,
	revision *rollout.Revision,
) (*state.Count, error) {
	count := s.countOf(revision.Ref())
	if err := c.checkMachines(ctx, s, declared, revision); err != nil {
		return nil, err
	}
	rotations, err := c.rotationsBefore(ctx, s, declared)
	count.Rotations = rotations
	return count, err
}

// isNeededAfter reports whether a declaration that comes after this one has been found needed.
func (c *counter) isNeededAfter(declared *spec.ExtensionSet) bool {
	for _, name := range c.followers[declared.Name] {
		for _, s := range c.scans {
			if len(s.neededFor(name)) > 0 {
				return true
			}
		}
	}
	return false
}

// rotationsBefore lists the rotations, of the declarations that one comes after, that it may have to wait for.
func (c *counter) rotationsBefore(
	ctx context.Context,
	s *scan,
	declared *spec.ExtensionSet,
) (refs []state.RevisionRef, err error) {
	var earlier []state.RevisionRef
	for _, name := range declared.Rollout.After {
		earlier = append(earlier, s.countedFor(name)...)
	}
	slices.SortFunc(earlier, state.RevisionRef.Compare)
	for _, ref := range slices.Compact(earlier) {
		shared, err := c.ExtensionSets.ReadShared(ctx, c.Declarations.ExtensionSet(ref.Name))
		if err != nil || shared.ID == ref.ID {
			continue
		}
		waits := rollout.Needed(s.Counts[ref])
		if !waits {
			waits, err = c.Rollouts.KeepsWaiting(ctx, c.ExtensionSets.Rollout(shared).Rotation(ref.ID), c.Now())
			if err != nil {
				return nil, err
			}
		}
		if waits {
			refs = append(refs, ref)
		}
	}
	return refs, nil
}
