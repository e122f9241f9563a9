// Package app puts the parts together as the settings say.
package app

import (
	"context"
	"errors"
	"fmt"
	"time"

	"holdfast/internal/app/announce"
	"holdfast/internal/azure"
	"holdfast/internal/config"
	"holdfast/internal/evidence"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/internal/state/store"
	"holdfast/reconcile"
)

// App is Holdfast's clients and records. Opening it touches no network.
type App struct {
	Settings config.Settings
	// Documents holds the records and the evidence.
	Documents store.Store
	Records   *state.Records
	Vaults    *azure.Vaults
	Queue     *azure.Queue
	// State is where the records are.
	State string
	// Now is the clock that the records go by.
	Now func() time.Time

	session   *azure.Session
	announcer *announce.Announcer // nil without a topic
}

// Open checks the settings, and makes the clients.
func Open(settings config.Settings) (*App, error) {
	session, err := azure.NewSession(settings)
	if err != nil {
		return nil, err
	}
	location, err := settings.StateLocation()
	if err != nil {
		return nil, err
	}
	var documents store.Store = store.NewFolder(location)
	if config.IsURL(location) {
		if documents, err = session.BlobStore(location); err != nil {
			return nil, errors.New("HOLDFAST_STATE: " + err.Error())
		}
	}
	now := newClock(settings.LocalClock)
	announcer, err := newAnnouncer(session, settings, now)
	if err != nil {
		return nil, fmt.Errorf("HOLDFAST_OUTCOME_TOPIC: %w", err)
	}
	return &App{
		Settings: settings, Documents: documents, Records: state.New(documents), State: location,
		Vaults: session.Vaults(), Queue: session.Queue(), Now: now, session: session, announcer: announcer,
	}, nil
}

func newAnnouncer(session *azure.Session, settings config.Settings, now func() time.Time) (*announce.Announcer, error) {
	if settings.OutcomeTopic == "" {
		return nil, nil
	}
	topic, err := session.Topic(settings.OutcomeTopic)
	if err != nil {
		return nil, err
	}
	return &announce.Announcer{
		Publish: topic.Publish,
		Timeout: 3 * time.Second,
		Rest:    6 * time.Duration(settings.PollInterval),
		Now:     now,
	}, nil
}

// Unannounced counts the outcomes that did not reach the topic.
func (a *App) Unannounced() int {
	if a.announcer == nil {
		return 0
	}
	return a.announcer.Missed()
}

// Compute returns a client for Resource Manager.
func (a *App) Compute() (*azure.Compute, error) { return a.session.Compute() }

// Evidence returns the evidence, which lies beside the records.
func (a *App) Evidence() *evidence.Log { return evidence.New(a.Documents) }

// RecordHandlers puts this process's identity and mode on record as the handlers'.
func (a *App) RecordHandlers(ctx context.Context) error {
	compute, err := a.Compute()
	if err != nil {
		return err
	}
	principal, err := compute.Principal(ctx)
	if err != nil || principal == "" {
		return err
	}
	self := state.Handlers{Principal: principal, Mode: a.Settings.Mode}
	_, err = state.Update(ctx, a.Records, a.Records.Fleet, func(shared *state.Fleet) bool {
		changed := shared.Handlers == nil || *shared.Handlers != self
		shared.Handlers = &self
		return changed
	})
	return err
}

// ProbeState proves that the state can be written, on a document that is no record.
func (a *App) ProbeState(ctx context.Context) error {
	const key = "doctor.txt"
	_, version, err := a.Documents.Get(ctx, key)
	if err == nil || errors.Is(err, store.ErrNotFound) {
		_, err = a.Documents.Put(ctx, key, []byte("holdfast doctor writes this to check its access.\n"), version)
	}
	if errors.Is(err, store.ErrConflict) {
		return nil // another doctor was quicker, and ours was allowed to try
	}
	return err
}

// EngineOptions returns all that an engine needs but its declarations.
func (a *App) EngineOptions() (reconcile.Options, error) {
	if !a.Settings.HasScope() {
		return reconcile.Options{}, errors.New("HOLDFAST_SUBSCRIPTIONS is not set: give the ids of the subscriptions that Holdfast may act in, " +
			"separated by commas, or set HOLDFAST_MANAGEMENT_GROUPS")
	}
	compute, err := a.session.Compute()
	options := reconcile.Options{
		Kinds:    Kinds(),
		Evidence: a.Evidence(), EvidenceDays: a.Settings.Retention(),
		Compute: compute, Vaults: a.Vaults, Records: a.Records, Send: a.Queue.Send,
		Subscriptions: a.Settings.Subscriptions, AuditOnly: a.Settings.Mode == spec.Audit,
		Poll: time.Duration(a.Settings.PollInterval), Lease: time.Duration(a.Settings.Lease),
		Now: a.Now, Sleep: sleep, Operator: a.Actor,
	}
	options.TroubleAfter = a.Settings.TroubleLimit()
	options.ManagementGroups = a.Settings.ManagementGroups
	options.SendsEvents = a.sendsEvents
	if a.announcer != nil {
		options.Announce = a.announcer.Announce
	}
	return options, err
}

// Close ends the queue's connection, if one was made.
func (a *App) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_ = a.Queue.Close(ctx) // everything sent has been acknowledged already
}

func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	}
	return ctx.Err()
}
