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
	"holdfast/reconcile"
	"holdfast/reconcile/desired"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/pace"
)

// resyncInPlace is how many targets a re-sync makes the passes for itself. For more, it queues one message each.
const resyncInPlace = 8

// resyncer finds the targets of one re-sync. One that is wrong or forbidden is
// reported, and one that cannot be listed just now is put off; neither stops the others.
type resyncer struct {
	*run
	log     *zap.Logger
	request message.Message
	targets []fleet.Target

	mu       sync.Mutex
	ids      []fleet.ID
	failures []drift.Result
	// empty are the targets in which nothing has been found so far, and unlisted the scopes that could not be listed.
	empty    []fleet.Target
	unlisted []fleet.ID
	// passing is the fault, of those that may pass, that asks for the longest wait.
	passing *azure.Error
}

func (e *Engine) resync(ctx context.Context, log *zap.Logger, m message.Message) ([]drift.Result, error) {
	if m.Force && !e.Now().Before(m.Expires) {
		log.Warn("the force of a re-sync has expired, so it runs without")
		m.Force = false
	}
	r, err := e.newRunFor(ctx, m)
	if err != nil {
		return nil, err
	}
	s := &resyncer{run: r, log: log, request: m}
	if err := s.find(ctx); err != nil {
		return s.failures, err
	}

	results := s.failures
	if len(s.ids) > resyncInPlace {
		resyncs := newSpreader(e.Now())
		for _, id := range s.ids {
			resyncs.add("resync", id, s.single(id))
		}
		log.Info("re-sync", zap.Int("queued", len(s.ids)))
		return results, e.Queue(ctx, resyncs.envelopes...)
	}
	var failures error
	for _, id := range s.ids {
		result, err := s.resyncTarget(ctx, id)
		results = append(results, result...)
		failures = errors.Join(failures, err)
	}
	return results, errors.Join(failures, s.askForCount(ctx, results))
}

// askForCount is for a re-sync of whole declarations. A target that has to wait asks for the count
// by which a rollout ends, but a canary does not, and it may be the only one that needs the revision.
func (s *resyncer) askForCount(ctx context.Context, results []drift.Result) error {
	whole := s.request.All || slices.ContainsFunc(s.targets, func(t fleet.Target) bool { return t.Set != "" })
	needs := func(result drift.Result) bool { return result.NeedsCount }
	waits := func(result drift.Result) bool {
		return result.NeedsCount && result.Conditions.Find(drift.InProgress) == nil
	}
	if !whole || !slices.ContainsFunc(results, needs) || slices.ContainsFunc(results, waits) {
		return nil
	}
	sweep := message.Message{Type: message.Sweep, Correlation: s.request.Correlation}
	return s.Queue(ctx, reconcile.Envelope("sweep-"+rand.Text(), time.Time{}, sweep))
}

func (s *resyncer) single(id fleet.ID) message.Message {
	m := s.request
	m.All = false
	m.Targets = []string{id.String()}
	return m
}

// resyncTarget reports a target that is none of Holdfast's business,
// unless force is letting go of one that has left scope.
func (s *resyncer) resyncTarget(ctx context.Context, id fleet.ID) ([]drift.Result, error) {
	releases := false
	if s.request.Force {
		record, err := s.Records.Target(ctx, id)
		releases = err == nil && record.Status != "" // the pass reports a fault
	}
	results, err := s.DeliverTo(ctx, reconcile.Trigger{
		Declarations: s.Declarations,
		Target:       id,
		Message:      s.single(id),
		Log:          s.log,
	})
	if len(results) > 0 || err != nil || releases {
		return results, err
	}
	result := failure(id, drift.NotFound, id.String()+" does not exist, or no declaration matches it")
	s.logFailure(result)
	return []drift.Result{result}, nil
}

func (s *resyncer) logFailure(result drift.Result) {
	s.log.Error("re-sync", zap.String("status", string(result.Status)), zap.String("reason", result.Reason))
}

func (s *resyncer) fail(result drift.Result) {
	s.logFailure(result)
	s.failures = append(s.failures, result)
}

func (s *resyncer) find(ctx context.Context) error {
	if err := s.readTargets(); err != nil {
		return err
	}
	if len(s.targets) == 0 && !s.request.All {
		return nil
	}
	s.ids = s.declaredTargets(s.targets...)
	s.empty = slices.DeleteFunc(slices.Clone(s.targets), func(t fleet.Target) bool {
		return len(s.declaredTargets(t)) > 0
	})
	if s.request.All && len(s.ids) == 0 {
		s.empty = []fleet.Target{{}}
	}
	scopes, err := s.scopes(s.targets)
	if err != nil {
		return err
	}
	for _, unread := range s.unreadGroups(s.targets) {
		s.fail(groupFailure(unread))
		s.unlisted = append(s.unlisted, unread.Scope)
	}
	inParallel(scopesAtOnce, scopes, func(scope fleet.ID) { s.findIn(ctx, scope) })

	for _, target := range s.empty {
		mayHide := func(scope fleet.ID) bool { return target.ID == fleet.ID{} || scope.Contains(target.ID) }
		if !slices.ContainsFunc(s.unlisted, mayHide) {
			s.fail(failure(target.ID, drift.NothingDeclared,
				"a re-sync of "+target.String()+" finds nothing that is declared"))
		}
	}
	slices.SortFunc(s.ids, func(a, b fleet.ID) int { return strings.Compare(a.Key(), b.Key()) })
	if s.passing == nil {
		return nil
	}
	s.log.Warn("put off", cause(s.passing), zap.Int("attempt", s.request.Attempt+1))
	return s.RequeueAfterFault(ctx, s.request, s.passing.RetryAfter)
}

func (s *resyncer) readTargets() error {
	given, err := fleet.ParseTargets(s.request.Targets)
	if err != nil {
		return err
	}
	for _, target := range given {
		_, err := s.scopes([]fleet.Target{target})
		if bad, is := errors.AsType[*badTarget](err); is {
			s.fail(failure(target.ID, bad.code, bad.message))
		} else {
			s.targets = append(s.targets, target)
		}
	}
	return nil
}

func (s *resyncer) findIn(ctx context.Context, scope fleet.ID) {
	if scope.Name != "" {
		s.found(scope, nil)
		return
	}
	err := s.list(ctx, listing{scope: scope, each: func(resource kind.Resource) {
		matching := desired.Names(s.ExtensionSets.Matching(resource.View))
		if len(matching) > 0 && covered(s.targets, resource.View.ID, matching) {
			s.found(resource.View.ID, matching)
		}
	}})
	if err == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unlisted = append(s.unlisted, scope)
	fault := azure.AsError(err)
	passing := fault.Kind == azure.Throttled || fault.Kind == azure.Unavailable
	if !passing || s.request.Attempt >= pace.FailureThreshold {
		s.fail(failureOf(scope, "cannot list "+scope.String()+": ", fault))
	} else if s.passing == nil || fault.RetryAfter > s.passing.RetryAfter {
		s.passing = fault
	}
}

func (s *resyncer) found(id fleet.ID, matching []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ids = append(s.ids, id)
	s.empty = slices.DeleteFunc(s.empty, func(t fleet.Target) bool { return t.Covers(id, matching) })
}
