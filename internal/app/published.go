package app

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"holdfast/internal/azure"
	"holdfast/internal/document"
	"holdfast/internal/spec"
	"holdfast/internal/spec/publish"
	"holdfast/internal/state"
)

// complaintGap is the least time between two log lines about bad declarations, sweeps aside.
const complaintGap = time.Minute

// follower is what a handler's source has beyond the command line's.
type follower struct {
	records    *state.Records
	log        *zap.Logger
	complained atomic.Pointer[time.Time]
	// registered is set once register has run. The source's lock guards it.
	registered bool
}

// HandlerSource is Source for a handler. It logs what is wrong, puts each
// published revision on record before using it, and keeps to the one on record
// while the pointer or its revision cannot be used.
func (a *App) HandlerSource(location string, log *zap.Logger) (*Source, error) {
	source, err := a.Source(location)
	if err == nil {
		source.follower = &follower{records: a.Records, log: log}
	}
	return source, err
}

// Remind has a handler's source log its next problem, however recently it logged the last.
func (s *Source) Remind() { s.follower.complained.Store(nil) }

// register tells the state of handlers on plain files before their first pass, so that pause and apply know of them.
func (f *follower) register(ctx context.Context, deployment state.Deployment) {
	if f.registered {
		return
	}
	f.registered = true
	// After a failure the first pass does the same, and reports it.
	_, _ = state.Update(ctx, f.records, f.records.Fleet, func(shared *state.Fleet) bool {
		unknown := shared.Deployment == nil
		shared.Deployment = &deployment
		return unknown
	})
}

func (f *follower) complain(cause error, current string) {
	if last := f.complained.Load(); last != nil && time.Since(*last) < complaintGap {
		return
	}
	f.complained.Store(new(time.Now()))
	fields := []zap.Field{zap.String("cause", azure.OneLine(cause.Error()))}
	if current != "" {
		fields = append(fields, zap.String("revision", current))
	}
	f.log.Error("the declarations cannot be used", fields...)
}

// PublishedVersion is the version of the declarations that handlers use.
type PublishedVersion struct {
	*publish.Revision
	// Damage says why the pointer is not being followed, if it is not.
	Damage error
}

// CurrentVersion returns the version that handlers with the given record would use now.
func (s *Source) CurrentVersion(ctx context.Context, shared *state.Fleet) (PublishedVersion, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.currentVersion(ctx, shared)
}

// currentVersion falls back only on storage's word that something is wrong, and only
// to the revision on record, never to one that this process happens to
// remember. So all handlers that can write at all write by the same revision.
func (s *Source) currentVersion(ctx context.Context, shared *state.Fleet) (PublishedVersion, error) {
	revision, damage := s.current(ctx)
	if !isDamage(damage) {
		return PublishedVersion{Revision: revision}, damage
	}
	last := shared.Published
	if last == nil || last.Source != s.Location {
		return PublishedVersion{}, damage
	}
	revision, err := s.open(ctx, last.Revision)
	if isDamage(err) {
		err = damage
	}
	return PublishedVersion{Revision: revision, Damage: damage}, err
}

func isDamage(err error) bool {
	return errors.Is(err, publish.ErrUnusable) || errors.Is(err, publish.ErrNothing)
}

func (s *Source) current(ctx context.Context) (*publish.Revision, error) {
	id, err := s.archive.Current(ctx)
	if err != nil {
		return nil, err
	}
	return s.open(ctx, id)
}

// open reads a revision once: an id stands for one content for good.
func (s *Source) open(ctx context.Context, id string) (*publish.Revision, error) {
	if s.revision == nil || s.revision.ID != id {
		revision, err := s.archive.Revision(ctx, id)
		if err != nil {
			return nil, err
		}
		s.revision = revision
	}
	return s.revision, nil
}

func (s *Source) loadPublished(ctx context.Context) (*spec.Declarations, error) {
	load := s.current
	if s.follower != nil {
		load = s.follow
	}
	revision, err := load(ctx)
	switch {
	case errors.Is(err, publish.ErrUnusable):
		return nil, &document.Error{Problems: []document.Problem{{
			Position: document.Position{File: s.Location},
			Cause:    err.Error(),
			Remedy:   "run holdfast publish again, or with --rollback",
		}}}
	case errors.Is(err, publish.ErrNothing):
		// Like invalid files, and unlike an outage, this is not worth waiting out.
		return nil, &document.Error{Problems: []document.Problem{{Cause: err.Error()}}}
	case err != nil:
		return nil, err
	}
	return revision.Declarations, nil
}

// follow reads the pointer after the record that it then replaces by
// compare-and-swap, so a slow handler cannot put an older revision on record.
func (s *Source) follow(ctx context.Context) (*publish.Revision, error) {
	var now PublishedVersion
	var errSource error
	var taken bool
	records := s.follower.records
	_, err := state.Update(ctx, records, records.Fleet, func(shared *state.Fleet) bool {
		if now, errSource = s.currentVersion(ctx, shared); errSource != nil {
			return false
		}
		want := state.Published{Source: s.Location, Revision: now.ID}
		taken = shared.Published == nil || *shared.Published != want
		shared.Published = &want
		// With this, apply knows of the handlers before their first pass.
		shared.Deployment = &state.Deployment{Source: s.Location, Digest: now.Declarations.Digest}
		return taken
	})
	switch {
	case err != nil:
		return nil, err
	case errSource != nil:
		return nil, errSource
	case now.Damage != nil:
		s.follower.complain(now.Damage, now.ID)
	case taken:
		s.follower.log.Info("revision in force", zap.String("revision", now.ID))
	}
	return now.Revision, nil
}
