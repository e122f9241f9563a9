package sweep

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/message"
	"holdfast/internal/spec"
	"holdfast/internal/state"
)

const (
	// departureNews is how long sweeps go on telling the targets of a subscription that it has left,
	// in case a message is lost.
	departureNews = time.Hour
	// deliveryTrust is how long a subscription that sends events is taken to go on doing so.
	deliveryTrust = 24 * time.Hour
	// deliveriesPerSweep bounds the subscriptions that one sweep asks about their events.
	deliveriesPerSweep = 100
)

// placer gives declarations their estate.
type placer func(context.Context, *spec.Declarations) (*spec.Declarations, error)

func (e *Engine) newRunIn(ctx context.Context, place placer) (*run, error) {
	declarations, err := e.Options.Declarations(ctx, true)
	if err == nil {
		declarations, err = place(ctx, declarations)
	}
	if err != nil {
		return nil, err
	}
	env, err := e.NewEnv(ctx, declarations)
	return &run{Engine: e, Env: env}, err
}

// newRunFor has the groups read again for a message that is about the whole fleet.
func (e *Engine) newRunFor(ctx context.Context, m message.Message) (*run, error) {
	if m.All || m.Type == message.Sweep && len(m.Subscriptions) == 0 {
		return e.newRunIn(ctx, e.Estate.Refresh)
	}
	return e.newRunIn(ctx, e.Estate.Recorded)
}

// newRun is for a command: it reads the groups from Azure, and leaves their record alone.
func (e *Engine) newRun(ctx context.Context) (*run, error) {
	return e.newRunIn(ctx, func(ctx context.Context, d *spec.Declarations) (*spec.Declarations, error) {
		return e.Estate.Current(azure.Patient(ctx), d)
	})
}

// placeForApply keeps the record up to date where no sweep does.
// A deployment's is its own: the caller may have other settings and roles.
func (e *Engine) placeForApply(ctx context.Context, d *spec.Declarations) (*spec.Declarations, error) {
	if len(e.Options.ManagementGroups)+len(d.ManagementGroups) == 0 {
		return d, nil
	}
	shared, err := e.Options.Records.Fleet(ctx)
	switch {
	case err != nil:
		return nil, err
	case shared.Deployment != nil:
		return e.Estate.Current(azure.Patient(ctx), d)
	}
	return e.Estate.Refresh(azure.Patient(ctx), d)
}

// inSameEstate is a placer for a later step of the same run.
func (r *run) inSameEstate(_ context.Context, d *spec.Declarations) (*spec.Declarations, error) {
	if r.Declarations.Estate == nil {
		return d, nil
	}
	return d.Within(r.Declarations.Estate), nil
}

// unreadGroups lists the groups that could not be read, and may hide some of the targets: of all, if none is given.
// Any other group that matters to a target holds it.
func (r *run) unreadGroups(targets []fleet.Target) (unread []drift.Unreadable) {
	estate := r.Declarations.Estate
	if estate == nil {
		return nil
	}
	anywhere := slices.ContainsFunc(targets, func(t fleet.Target) bool { return t.Set != "" })
	for _, group := range slices.Sorted(maps.Keys(estate.Unreadable)) {
		if len(targets) == 0 || anywhere && slices.Contains(estate.Unlisted, group) {
			unread = append(unread, drift.Unreadable{
				Scope:  fleet.ManagementGroup(group),
				Reason: estate.Unreadable[group],
			})
		}
	}
	return unread
}

func groupFailure(unread drift.Unreadable) drift.Result {
	return failure(unread.Scope, drift.GroupUnreadable, "cannot read the management group: "+unread.Reason)
}

// reportGroups keeps a group that cannot be read from passing for an empty one.
func (p *planner) reportGroups() {
	for _, unread := range p.unreadGroups(p.targets) {
		p.add(groupFailure(unread))
		p.unreadable = append(p.unreadable, unread)
		p.scans[unread.Scope.String()] = nil
	}
	if estate := p.Declarations.Estate; estate != nil && len(p.targets) == 0 {
		for _, subscription := range estate.Left {
			p.report.Notices = append(p.report.Notices,
				"subscription "+subscription+" has left HOLDFAST_MANAGEMENT_GROUPS, and is not compared")
		}
	}
}

// followGroups is the part of a whole sweep that is about management groups.
func (s *sweeper) followGroups(ctx context.Context) {
	if s.Declarations.Estate == nil {
		return
	}
	for _, unread := range s.unreadGroups(nil) {
		s.fail(groupFailure(unread))
	}
	for _, step := range []func(context.Context) error{s.tellDeparted, s.checkDeliveries} {
		if err := step(ctx); err != nil {
			s.fail(failureOf(fleet.ID{}, "", err))
		}
	}
}

// tellDeparted queues a pass for each target in a subscription that has just left,
// so that none stays in sync, or in a rollout.
func (s *sweeper) tellDeparted(ctx context.Context) error {
	if len(s.Declarations.Estate.Left) == 0 {
		return nil
	}
	record, err := s.Records.Groups(ctx)
	if err != nil {
		return err
	}
	for _, subscription := range s.Declarations.Estate.Left {
		departure := record.Left[subscription]
		if s.Now().Sub(departure.Since) >= departureNews {
			continue
		}
		s.log.Warn("subscription left", zap.String("subscription", subscription),
			zap.String("managementGroup", departure.Group))
		listed, err := s.Records.ListTargets(ctx, subscription)
		if err != nil {
			return err
		}
		s.queueVanished(ctx, fleet.ID{Subscription: subscription}, listed, nil)
	}
	return nil
}

// checkDeliveries finds the subscriptions that have joined a group since the deployment, and so send no events.
func (s *sweeper) checkDeliveries(ctx context.Context) error {
	if s.Options.SendsEvents == nil {
		return nil
	}
	record, err := s.Records.Deliveries(ctx)
	if err != nil {
		return err
	}
	now := s.Now()
	found := map[string]state.Delivery{}
	var due []string
	for _, subscription := range s.Subscriptions[len(s.Options.Subscriptions):] {
		last := record.Subscriptions[subscription]
		found[subscription] = last
		if !last.Subscribed || now.Sub(last.Checked) >= deliveryTrust {
			due = append(due, subscription)
		}
	}
	slices.SortStableFunc(due, func(a, b string) int { return found[a].Checked.Compare(found[b].Checked) })
	var mu sync.Mutex
	inParallel(targetsAtOnce, due[:min(len(due), deliveriesPerSweep)], func(subscription string) {
		subscribed, err := s.Options.SendsEvents(ctx, subscription)
		if err != nil {
			s.log.Warn("events not checked", zap.String("subscription", subscription), cause(err))
			subscribed = record.Subscriptions[subscription].Subscribed
		}
		mu.Lock()
		defer mu.Unlock()
		found[subscription] = state.Delivery{Subscribed: subscribed, Checked: now}
	})
	_, err = state.Update(ctx, s.Records, s.Records.Deliveries, func(record *state.Deliveries) bool {
		changed := !maps.Equal(record.Subscriptions, found)
		record.Subscriptions = found
		return changed
	})
	return err
}
