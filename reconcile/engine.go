package reconcile

import (
	"context"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"holdfast/internal/azure"
	"holdfast/internal/azure/quota"
	"holdfast/internal/drift"
	"holdfast/internal/evidence"
	"holdfast/internal/fleet"
	"holdfast/internal/message"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/desired"
	"holdfast/reconcile/estate"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/rollout"
	"holdfast/reconcile/secrets"
)

// Options is what an Engine works with.
type Options struct {
	// Kinds make the kinds of target. An event goes to their targets in this order.
	Kinds   []func(kind.Clients) kind.Kind
	Compute *azure.Compute
	Vaults  *azure.Vaults
	Records *state.Records
	// Evidence, if set, is told what runs on the machines, and keeps it for EvidenceDays, or for ever.
	Evidence     *evidence.Log
	EvidenceDays int
	// Declarations returns the current ones. With fresh, it must not answer from a cache.
	Declarations func(ctx context.Context, fresh bool) (*spec.Declarations, error)
	// Send queues messages. A plan and an apply do not use it.
	Send func(ctx context.Context, envelopes ...azure.Envelope) error
	// Announce, if set, is told of each change of state once it is on record. It must not take long.
	Announce func(ctx context.Context, log *zap.Logger, outcomes []drift.Outcome)
	// Operator, if set, names whoever runs apply, for the history.
	Operator func(ctx context.Context) string
	// Monitor, if set, alerts and notifies. Only handlers have one.
	Monitor Monitor
	// TroubleAfter is how long trouble may last before people are told. Default: an hour.
	TroubleAfter time.Duration
	// Source says where a deployment's declarations live; empty on the command line.
	Source string

	// SendsEvents, if set, reports whether a subscription's events are sent to the queue.
	SendsEvents func(ctx context.Context, subscription string) (bool, error)

	Subscriptions    []string // in lower case
	ManagementGroups []string // likewise
	AuditOnly        bool
	// Poll is the shortest wait before a second look, and the unit of all back-offs.
	Poll time.Duration
	// Lease is how long a pass may keep a target to itself.
	Lease time.Duration
	Now   func() time.Time
	// Sleep waits, or returns the context's error. A handler uses it only to space a long run of reads or queries.
	Sleep func(ctx context.Context, d time.Duration) error
}

// Monitor tells people of trouble and of rollouts: see package monitor.
type Monitor interface {
	// Handle takes a message of the type Notify.
	Handle(ctx context.Context, log *zap.Logger, m message.Message) error
	// AfterSweep follows each sweep of the whole fleet.
	AfterSweep(ctx context.Context, log *zap.Logger) error
}

// Engine makes passes over targets. It is safe for concurrent use.
type Engine struct {
	Options Options
	Kinds   []kind.Kind
	Estate  *estate.Reader
	// Limiter and lastReads spare Azure calls that would be refused, or would show nothing new.
	Limiter   quota.Limiter
	lastReads lastReads
	requeued  sentIDs
	revisions desired.Cache
	// reviewAsked is when the last review that this process has queued is due, in Unix milliseconds.
	reviewAsked atomic.Int64
}

// New returns an engine.
func New(options Options) *Engine {
	e := &Engine{Options: options}
	e.Estate = &estate.Reader{
		Compute:       options.Compute,
		Records:       options.Records,
		Subscriptions: options.Subscriptions,
		Groups:        options.ManagementGroups,
		Now:           e.Now,
	}
	for _, newKind := range options.Kinds {
		e.Kinds = append(e.Kinds,
			newKind(kind.Clients{Compute: options.Compute, Resources: options.Compute.Resources()}))
	}
	return e
}

// Now reads the clock.
func (e *Engine) Now() time.Time { return e.Options.Now().UTC() }

// kindOf returns nil for a type of target that only a later release knows.
func (e *Engine) kindOf(id fleet.ID) kind.Kind {
	for _, k := range e.Kinds {
		if k.Type() == id.Type {
			return k
		}
	}
	return nil
}

// NewEnv reads the record about all targets, and notes in it which declarations a deployment enforces.
func (e *Engine) NewEnv(ctx context.Context, declarations *spec.Declarations) (*kind.Env, error) {
	declarations, err := e.Estate.Recorded(ctx, declarations)
	if err != nil {
		return nil, err
	}
	options := &e.Options
	deployed := state.Deployment{Source: options.Source, Digest: declarations.Digest}
	shared, err := state.Update(ctx, options.Records, options.Records.Fleet, func(f *state.Fleet) bool {
		if deployed.Source == "" || f.Deployment != nil && *f.Deployment == deployed {
			return false
		}
		f.Deployment = &deployed
		return true
	})
	if err != nil {
		return nil, err
	}
	env := &kind.Env{
		Declarations:  declarations,
		Fleet:         shared,
		Subscriptions: e.watched(declarations),
		AuditOnly:     options.AuditOnly,
		Poll:          options.Poll,
		Records:       options.Records,
		SecretReader:  secrets.NewReader(options.Vaults, declarations),
		Rollouts:      rollout.NewService(options.Records),
	}
	env.ExtensionSets = &desired.Resolver{
		Declarations:  declarations,
		Secrets:       env.SecretReader,
		Compute:       options.Compute,
		Records:       options.Records,
		Rollouts:      env.Rollouts,
		Subscriptions: env.Subscriptions,
		Cache:         &e.revisions,
		AuditOnly:     env.AuditOnly,
		PausedAlone:   func(id fleet.ID) bool { return shared.PausedAlone(id, e.Now()) },
	}
	return env, env.ExtensionSets.ExtendPauses(ctx, shared.Pauses)
}
