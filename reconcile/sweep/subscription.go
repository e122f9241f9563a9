package sweep

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/evidence"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/internal/state/bundle"
	"holdfast/reconcile"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/pace"
)

const (
	// sweepReserve is the time before its deadline at which a sweep hands the rest on.
	sweepReserve = 3 * time.Minute
	// resumeWithin is how long the part of a listing that has been read stays good.
	resumeWithin = time.Hour
)

func (s *sweeper) sweepSubscriptions(ctx context.Context, scopes []fleet.ID) {
	lastSweeps := s.readLastSweeps(ctx, scopes)
	if !s.takeRoom(lastSweeps) {
		for _, scope := range scopes {
			s.leaveForLater(scope, s.Poll, true) // the sweeps that have the room are the progress
		}
		return
	}
	if len(s.Declarations.ExtensionSets) >= bundle.Fewest && len(scopes) > 0 {
		// Without this listing, each revision is read by itself.
		if revisions, err := s.Records.ListRevisions(ctx); err == nil {
			s.Rollouts.AnswerFrom(revisions)
		}
	}
	subscriptions := make([]string, len(scopes))
	for i, scope := range scopes {
		subscriptions[i] = scope.Subscription
	}
	s.index = s.Options.Compute.Index(subscriptions, s.Options.Sleep)
	inParallel(scopesAtOnce, lastSweeps, func(last *lastSweep) { s.sweepSubscription(ctx, last) })
	if err := s.index.Err(); err != nil {
		s.log.Warn("swept without Resource Graph", cause(err))
	}
}

// sweepSubscription lists one subscription, from where the last sweep left off if it did.
func (s *sweeper) sweepSubscription(ctx context.Context, last *lastSweep) {
	scope := last.scope
	found := s.startScan(ctx, last)
	from := found.Next
	listed, err := s.Records.ListTargets(ctx, scope.Subscription)
	if err == nil && len(s.Declarations.ExtensionSets) > 0 {
		err = s.list(ctx, listing{
			scope: scope,
			from:  from,
			index: s.index,
			each:  func(resource kind.Resource) { s.triage(ctx, listed, resource, found) },
			afterPage: func(next string) error {
				found.Next = next
				return s.checkMayGoOn(ctx, scope, next)
			},
		})
	}
	found.sort()
	if err == nil {
		s.queueVanished(ctx, scope, listed, slices.Concat(found.Matched, found.Unmatched, found.Excluded))
		s.finishScan(ctx, scope, found)
		return
	}

	if fault := azure.AsError(err); fault.WholeSubscription {
		err = errors.Join(err, s.ShareThrottle(ctx, scope.Subscription, fault.RetryAfter, true))
	}
	progressed := found.Next != from
	wait, passing := s.waitAfter(err, progressed)
	if !passing {
		s.fail(failureOf(scope, "cannot list it: ", err))
		s.abandonScan(ctx, scope, found, err)
		return
	}
	if _, limited := errors.AsType[*reconcile.RateLimitError](err); !limited {
		s.log.Warn("put off", zap.Stringer("target", scope), cause(err))
	}
	s.leaveForLater(scope, wait, progressed)
	s.savePartial(ctx, scope, found)
}

func (s *sweeper) startScan(ctx context.Context, last *lastSweep) *scan {
	if last.fault != nil {
		s.fail(failureOf(last.scope, "", last.fault))
	}
	found := &scan{Scan: state.Scan{Began: s.Now(), Digest: s.Declarations.Digest}}
	if known := last.coverage; known != nil && known.Partial != nil && s.stillGood(ctx, known.Partial) {
		found.Scan = *known.Partial
	}
	return found
}

// stillGood reports whether the pages of an earlier listing were counted against the revisions that are current now.
func (s *sweeper) stillGood(ctx context.Context, part *state.Scan) bool {
	if part.Digest != s.Declarations.Digest || s.Now().Sub(part.Began) >= resumeWithin {
		return false
	}
	if uncounted := len(part.Matched) > 0 && len(part.Counts)+len(part.Undecided) == 0; uncounted && !s.AuditOnly {
		return false
	}
	var rotated atomic.Bool
	inParallel(targetsAtOnce, part.Secrets, func(ref spec.SecretRef) {
		latest, err := s.SecretReader.ReadVersion(ctx, spec.SecretRef{Host: ref.Host, Name: ref.Name})
		if err == nil && latest != ref {
			rotated.Store(true)
		}
	})
	return !rotated.Load()
}

// checkMayGoOn ends a listing that has pages left, and no time or quota for them.
func (s *sweeper) checkMayGoOn(ctx context.Context, scope fleet.ID, next string) error {
	now := s.Now()
	deadline, limited := ctx.Deadline()
	switch {
	case next == "":
	case limited && time.Until(deadline) < sweepReserve:
		return &reconcile.RateLimitError{Until: now}
	case s.Limiter.Wait(scope.Subscription, now) > 0:
		return &reconcile.RateLimitError{Until: s.Limiter.Turn(scope.Subscription, now)}
	}
	return nil
}

// waitAfter says whether a listing that was cut short is to go on in a later message, and after how long.
func (s *sweeper) waitAfter(err error, progressed bool) (wait time.Duration, passing bool) {
	if limited, is := errors.AsType[*reconcile.RateLimitError](err); is {
		return limited.Until.Sub(s.Now()), true
	}
	fault := azure.AsError(err)
	passing = fault.Kind == azure.Throttled || fault.Kind == azure.Unavailable
	return fault.RetryAfter, passing && (progressed || s.request.Attempt < pace.FailureThreshold)
}

func (s *sweeper) leaveForLater(scope fleet.ID, wait time.Duration, progressed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.left = append(s.left, scope.Subscription)
	s.wait = max(s.wait, wait)
	s.stalled = s.stalled || !progressed
}

func (s *sweeper) savePartial(ctx context.Context, scope fleet.ID, found *scan) {
	found.Secrets = append(found.Secrets, s.SecretReader.Latest()...)
	slices.SortFunc(found.Secrets, drift.CompareSecrets)
	found.Secrets = slices.Compact(found.Secrets)
	s.updateCoverage(ctx, scope, func(c *state.Coverage) {
		c.Partial = nil
		if found.Next != "" {
			c.Partial = &found.Scan
		}
	})
}

// finishScan records what a whole listing has found.
func (s *sweeper) finishScan(ctx context.Context, scope fleet.ID, found *scan) {
	now := s.Now()
	var awaited []state.RevisionRef
	s.updateCoverage(ctx, scope, func(c *state.Coverage) {
		c.Partial = nil
		c.Unreadable = ""
		c.Matched = len(found.Matched)
		c.Unmatched = found.Unmatched
		c.Excluded = found.Excluded
		c.Matching = found.Matching
		c.Declared = s.Declarations.Unattached()
		c.IdleExceptions = s.idleExceptions(scans{scope.Subscription: found})
		if now.Sub(c.Swept).Abs() >= state.SweptEvery {
			c.Swept = now
		}
		awaited = c.Awaited
		c.Awaited = found.awaited(c.Awaited)
	})
	s.addInventory(ctx, scope, evidence.Inventory{
		Listed:    now,
		Matched:   found.Matched,
		Unmatched: found.Unmatched,
		Excluded:  found.Excluded,
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scans[scope.Subscription] = found
	s.awaited = append(s.awaited, awaited...)
}

// abandonScan records that a subscription cannot be listed.
// Where that is for some types alone, the others' rollouts go on.
func (s *sweeper) abandonScan(ctx context.Context, scope fleet.ID, found *scan, err error) {
	found = found.endedBy(err)
	inventory := evidence.Inventory{Listed: s.Now(), Unreadable: azure.OneLine(err.Error())}
	s.updateCoverage(ctx, scope, func(c *state.Coverage) {
		c.Partial = nil
		c.Unreadable = cmp.Or(c.Unreadable, inventory.Unreadable)
	})
	s.addInventory(ctx, scope, inventory)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scans[scope.Subscription] = found
}

func (s *sweeper) addInventory(ctx context.Context, scope fleet.ID, inventory evidence.Inventory) {
	log := s.Options.Evidence
	if log == nil {
		return
	}
	inventory.Subscription = scope.Subscription
	inventory.Watched = s.Subscriptions
	if estate := s.Declarations.Estate; estate != nil {
		inventory.UnreadGroups = estate.Unlisted
	}
	if err := log.AddInventory(ctx, inventory); err != nil {
		s.log.Warn("no evidence", zap.Stringer("target", scope), cause(err))
	}
}

// updateCoverage writes a subscription's coverage only if it has changed. Azure keeps to no letter case in ids.
func (s *sweeper) updateCoverage(ctx context.Context, scope fleet.ID, change func(*state.Coverage)) {
	read := func(ctx context.Context) (*state.Coverage, error) { return s.Records.Coverage(ctx, scope.Subscription) }
	_, err := state.Update(ctx, s.Records, read, func(c *state.Coverage) bool {
		before := jsonvalue.Encode(c)
		change(c)
		return !bytes.EqualFold(before, jsonvalue.Encode(c))
	})
	if err != nil && !errors.Is(err, state.ErrUnreadable) { // which has been reported
		s.fail(failureOf(scope, "", err))
	}
}
