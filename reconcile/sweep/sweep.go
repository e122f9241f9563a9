package sweep

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/message"
	"holdfast/internal/state"
	"holdfast/reconcile"
	"holdfast/reconcile/desired"
	"holdfast/reconcile/pace"
)

const (
	// oldPause is the age from which a pause raises an alert.
	oldPause = 24 * time.Hour
	// mostVersions keeps a sweep's message well within the queue's limit.
	mostVersions = 500
	// partsPerPoll is how many parts of a sweep start in one poll interval.
	partsPerPoll = 10
)

// sweeper lists resources, evaluates them in memory, and queues those that need a pass. It never writes to Azure.
type sweeper struct {
	*run
	log     *zap.Logger
	request message.Message
	// index has the machines of the subscriptions that this message sweeps.
	index     *azure.Index
	roomTaken int64

	mu       sync.Mutex
	seen     int
	statuses map[drift.Status]int // as the records have them
	checks   []message.Message
	routine  map[string]int // thorough checks, by subscription
	failures []drift.Result
	// scans are of the subscriptions that are done with.
	scans scans
	// awaited are the revisions that the last listings found needed.
	awaited []state.RevisionRef
	// left are the subscriptions for a later message, which should wait as long as wait.
	left []string
	wait time.Duration
	// stalled is set if one of those was left without a page of progress.
	stalled bool
}

// sweep takes a few subscriptions itself, and queues more than that in parts,
// so that neither its time nor its memory grows with the fleet.
func (e *Engine) sweep(ctx context.Context, log *zap.Logger, m message.Message) ([]drift.Result, error) {
	r, err := e.newRunFor(ctx, m)
	if err != nil {
		return nil, err
	}
	r.SecretReader.Given = m.Versions
	s := &sweeper{
		run:      r,
		log:      log,
		request:  m,
		scans:    scans{},
		routine:  map[string]int{},
		statuses: map[drift.Status]int{},
	}
	defer s.leaveRoom()
	whole := len(m.Subscriptions) == 0
	if whole {
		s.housekeep(ctx)
		s.followGroups(ctx)
	}
	scopes := r.subscriptions(func(id fleet.ID) bool {
		return whole || slices.Contains(m.Subscriptions, id.Subscription)
	})
	var parts []azure.Envelope
	if len(scopes) > scopesAtOnce {
		parts = s.split(ctx, scopes)
	} else {
		if whole || slices.Contains(m.Subscriptions, state.Declared) {
			s.sweepDeclared(ctx)
		}
		s.sweepSubscriptions(ctx, scopes)
	}

	// The count goes first, so that the passes find it there.
	counts := &counter{run: r, scans: s.scans, asked: askedRevisions(m), awaited: s.awaited}
	if err := counts.save(ctx); err != nil {
		s.fail(failureOf(fleet.ID{}, "cannot record which targets await a revision: ", err))
	}
	checks := newSpreader(s.Now())
	slices.SortStableFunc(s.checks, compareChecks)
	for _, check := range s.checks {
		checks.add("check", check.Target, check)
	}
	err = e.Queue(ctx, append(parts, checks.envelopes...)...)
	err = errors.Join(err, s.goOnLater(ctx))
	if err == nil && parts == nil { // so that no line vouches for a sweep whose parts never ran
		s.logSummary()
	}
	return s.failures, err
}

// compareChecks puts declarations first and then goes by ID, so that chance does not choose among equal canaries.
func compareChecks(a, b message.Message) int {
	key := func(m message.Message) string {
		if m.Target.IsDeclaration() {
			return ""
		}
		return m.Target.Key()
	}
	return strings.Compare(key(a), key(b))
}

func askedRevisions(m message.Message) []state.RevisionRef {
	var asked []state.RevisionRef
	for _, text := range m.Revisions {
		var ref state.RevisionRef
		if err := ref.UnmarshalText([]byte(text)); err == nil {
			asked = append(asked, ref)
		}
	}
	return asked
}

// split makes the messages that share a sweep out. They carry the secrets' versions, so that each is read once.
// They come due one after another, so that they take neither all of a handler's memory nor all its invocations.
func (s *sweeper) split(ctx context.Context, scopes []fleet.ID) []azure.Envelope {
	part := s.request
	part.Versions = map[string]string{}
	for _, declared := range s.Declarations.ExtensionSets {
		for _, ref := range desired.SharedSecrets(declared) {
			version, err := s.SecretReader.ReadVersion(ctx, ref)
			if err == nil && len(part.Versions) < mostVersions {
				part.Versions[ref.String()] = version.Version
			}
		}
	}
	var parts []azure.Envelope
	for few := range slices.Chunk(scopes, scopesAtOnce) {
		var due time.Time
		if len(parts) == 0 {
			part.Subscriptions = []string{state.Declared}
		} else {
			part.Subscriptions = nil
			due = s.Now().Add(time.Duration(len(parts)) * s.Poll / partsPerPoll)
		}
		for _, scope := range few {
			part.Subscriptions = append(part.Subscriptions, scope.Subscription)
		}
		parts = append(parts, reconcile.Envelope("sweep-"+rand.Text(), due, part))
	}
	return parts
}

// goOnLater queues the subscriptions that are left. Only attempts that get nowhere are counted.
func (s *sweeper) goOnLater(ctx context.Context) error {
	m := s.request
	if !s.stalled {
		m.Attempt = 0
	}
	if len(s.left) == 0 || m.Attempt >= pace.FailureThreshold {
		return nil
	}
	m.Subscriptions = slices.Sorted(slices.Values(s.left))
	m.Versions = nil
	return s.RequeueAfterFault(ctx, m, s.wait)
}

func (s *sweeper) logSummary() {
	fields := []zap.Field{
		zap.Int("scaleSets", s.seen),
		zap.Int("queued", len(s.checks)),
		zap.Int("subscriptionsLeft", len(s.left)),
	}
	for _, status := range drift.Statuses {
		if n := s.statuses[status]; n > 0 && !status.AsDeclared() {
			fields = append(fields, zap.Int(string(status), n))
		}
	}
	s.log.Info("sweep", fields...)
}

// sweepDeclared queues a pass for each declaration that is a target of its own, and for those that have been withdrawn.
func (s *sweeper) sweepDeclared(ctx context.Context) {
	ids := s.declaredTargets()
	for _, id := range ids {
		s.queue(id, false)
	}
	listed, err := s.Records.ListTargets(ctx, state.Declared)
	if err != nil {
		s.fail(failureOf(fleet.ID{}, "", err))
		return
	}
	for _, id := range ids {
		if record, err := listed.Records().Target(ctx, id); err == nil { // or its own pass reports it
			s.statuses[record.Status]++
		}
	}
	s.queueVanished(ctx, fleet.ID{}, listed, ids)
}

// queueVanished queues the open records whose targets are not among those found: a deletion's event may have been lost.
func (s *sweeper) queueVanished(ctx context.Context, scope fleet.ID, listed *state.Listed, found []fleet.ID) {
	known := make(map[string]bool, len(found))
	for _, id := range found {
		known[state.TargetKey(id)] = true
	}
	for _, key := range listed.Keys() {
		if known[key] {
			continue
		}
		record, err := listed.Records().TargetAt(ctx, key)
		if err != nil {
			s.fail(failureOf(scope, "", err))
		} else if record.Status != "" || record.Intent != nil {
			s.queue(record.Target, false)
		}
	}
	if err := listed.Err(); err != nil {
		s.log.Warn("swept without a bundle", zap.Stringer("target", scope), cause(err))
	}
}

// housekeep says what has been left too long, and drops evidence past its retention.
func (s *sweeper) housekeep(ctx context.Context) {
	now := s.Now()
	for _, pause := range s.Fleet.Pauses {
		if pause.Active(now) {
			s.warnOfOldPause(pause.Target.String(), pause.Since, pause.Reason)
		}
	}
	for _, notice := range s.Declarations.Expiring(now) {
		s.log.Warn("exception", zap.String("reason", notice.Cause))
	}
	declared := desired.Names(s.Declarations.ExtensionSets)
	for _, id := range s.declaredTargets() {
		declared = append(declared, id.String())
	}
	if err := s.Rollouts.Withdraw(ctx, declared, s.ExtensionSets.Heir, now); err != nil {
		s.log.Warn("not pruned", cause(err))
	}
	s.keepEvidence(ctx)
}

func (s *sweeper) warnOfOldPause(target string, since time.Time, reason string) {
	if !since.IsZero() && s.Now().Sub(since) >= oldPause {
		s.log.Warn("old pause", zap.String("target", target), zap.Time("since", since), zap.String("reason", reason))
	}
}

func (s *sweeper) queue(id fleet.ID, thorough bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.checks = append(s.checks, message.Message{
		Type:        message.Check,
		Target:      id,
		Instances:   thorough,
		Correlation: s.request.Correlation,
	})
}

func (s *sweeper) fail(result drift.Result) {
	s.log.Error("not swept",
		zap.Stringer("target", result.Target), zap.String("status", string(result.Status)),
		zap.String("reason", result.Reason))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures = append(s.failures, result)
}
