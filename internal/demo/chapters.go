package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/emulator/servicebus"
)

var chapters = []struct {
	title string
	play  func(*story, context.Context) error
}{
	{"A small fleet, in sync", (*story).inSync},
	{"Another writer drops the extension, and it comes back", (*story).correction},
	{"The echo of Holdfast's own write is ignored", (*story).echo},
	{"A re-sync, on request", (*story).onRequest},
	{"An event is lost, and the sweep finds the drift", (*story).lostEvent},
	{"On Manual policy, instances are upgraded in batches", (*story).rollout},
	{"A member of a Flexible scale set is repaired", (*story).flexible},
	{"A secret is rotated", (*story).rotation},
	{"A cluster's credential is rotated, and no machine is replaced", (*story).cloudConfig},
	{"A bad version is caught, and rolled back", (*story).badVersion},
	{"Virtual machines and Arc machines", (*story).machines},
	{"A writer that will not give up", (*story).conflict},
	{"How the fleet ends", (*story).ending},
}

func (s *story) inSync(ctx context.Context) error {
	s.say("The team declares that every Linux scale set carries the extension for Entra ID sign-in:")
	s.print("\n")
	s.quote(loginDeclaration)
	s.print("\n")
	s.showFleet()
	return errors.Join(s.sweep(ctx), s.expectWrites(0))
}

func (s *story) correction(ctx context.Context) error {
	s.say("Another controller writes its whole model of web, which knows nothing of that extension.")
	s.host.Pause() // so that the damage can be shown before it is repaired
	if err := errors.Join(s.rival().DropExtensions(idOf("web"), login.Name), s.awaitOperations(ctx)); err != nil {
		return err
	}
	s.show("web", login)
	s.recount()
	s.fact("queue", "holds "+count(s.Queue.Counts().Active, "message"))
	s.host.Resume()
	if _, err := s.await(ctx); err != nil {
		return err
	}
	return s.expect("web", login, 1)
}

func (s *story) echo(ctx context.Context) error {
	s.say("That repair raised an event too, and Azure may deliver any event twice. Here it is again.")
	sent := s.Queue.Log()
	i := slices.IndexFunc(sent, func(m servicebus.Stored) bool { return readNotice(m.Body).echo() })
	if i < 0 {
		return errors.New("the repair raised no event")
	}
	s.fact("event", readNotice(sent[i].Body).deed())
	if err := s.Queue.Send(servicebus.Message{Body: sent[i].Body, ContentType: sent[i].ContentType}); err != nil {
		return err
	}
	entries, err := s.await(ctx)
	calls := s.ARM.Calls()
	s.fact("azure", "saw "+count(len(calls.Reads()), "read")+" and "+count(len(calls.Writes()), "write"))
	if err == nil && !answered(entries, drift.InSync) {
		return errors.New("the handler did not find web in sync")
	}
	return errors.Join(err, s.expectWrites(0))
}

func (s *story) onRequest(ctx context.Context) error {
	s.say("The scale set cache turns up, of which Holdfast has never heard. Somebody asks it to look.")
	id, err := s.ARM.AddScaleSet(arm.ScaleSet{Name: "cache", Policy: arm.Automatic, Capacity: 2})
	if err != nil {
		return err
	}
	s.show("cache", login)
	if err := s.resync(ctx, id); err != nil {
		return err
	}
	return s.expect("cache", login, 1)
}

func (s *story) lostEvent(ctx context.Context) error {
	s.say("The other writer deletes the extension from jobs, and this time the event never arrives.")
	s.ARM.LoseEvents(1)
	if err := s.rival().DeleteExtension(idOf("jobs"), login.Name); err != nil {
		return err
	}
	if _, err := s.await(ctx); err != nil {
		return err
	}
	if s.show("jobs", login) {
		return errors.New("jobs did not drift")
	}
	s.say("The timer fires.")
	if err := s.sweep(ctx); err != nil {
		return err
	}
	return s.expect("jobs", login, 1)
}

func (s *story) rollout(ctx context.Context) error {
	s.say("The team declares a monitoring agent for batch, where Azure leaves existing instances as they are. " +
		"Holdfast is to upgrade one first, then at most half at a time, and verify each batch.")
	if err := s.declare("monitoring", monitorDeclaration); err != nil {
		return err
	}
	if err := s.sweep(ctx); err != nil {
		return err
	}
	return s.expect("batch", monitor, 4) // the model, then one, three and two instances
}

func (s *story) flexible(ctx context.Context) error {
	s.say("The members of shop are virtual machines, and Azure lists their extensions by id alone. " +
		"The other writer deletes the extension from one member. Holdfast reads each, and writes to that one only.")
	s.host.Pause()
	err := s.rival().DeleteVMExtension(idOf("shop"), "shop_1", login.Name)
	err = errors.Join(err, s.awaitOperations(ctx))
	if err != nil {
		return err
	}
	s.recount()
	if s.show("shop", login) {
		return errors.New("shop did not drift")
	}
	s.host.Resume()
	if _, err := s.await(ctx); err != nil {
		return err
	}
	return s.expect("shop", login, 1)
}

func (s *story) rotation(ctx context.Context) error {
	s.say("The team declares an agent for api, whose protected settings hold a token from Key Vault.")
	s.newToken()
	if err := s.declare("agent", fmt.Sprintf(agentDeclaration, s.SecretURL("agent-token"))); err != nil {
		return err
	}
	if err := s.sweep(ctx); err != nil {
		return err
	}
	if err := s.expect("api", agent(s.token), 1); err != nil {
		return err
	}
	s.say(
		"Then the token is rotated. No declaration changes, and Azure never shows protected settings. The vault's event is enough.")
	s.SubscribeVault(s.Vault, s.VaultHost())
	s.host.Pause()
	s.newToken()
	s.showToken()
	s.host.Resume()
	if _, err := s.await(ctx); err != nil {
		return err
	}
	s.showToken()
	return errors.Join(verify(s.snapshot("api"), []arm.Extension{login, agent(s.token)}), s.expectWrites(2))
}

func (s *story) newToken() {
	s.token = rand.Text()
	s.fact("vault", fmt.Sprintf("agent-token is now at version %.8s", s.Vault.Set("agent-token", s.token)))
}

func (s *story) showToken() {
	set := s.snapshot("api")
	_, instances := reach(set, agent(s.token))
	s.fact("azure", fmt.Sprintf("api: %d of %d instances hold the new token", instances, len(set.Instances)))
}

func (s *story) conflict(ctx context.Context) error {
	const corrections = 3
	s.say("Cluster API manages nodes, and undoes each repair as soon as it is made.")
	var entries []entry
	for range corrections + 1 {
		err := s.rival().DropExtensions(idOf("nodes"), login.Name)
		if err == nil {
			entries, err = s.await(ctx)
		}
		if err != nil {
			return err
		}
	}
	if repaired := s.show("nodes", login); repaired || !answered(entries, drift.Contested) {
		return errors.New("the handler did not back off from the conflict")
	}
	if err := errors.Join(s.expectWrites(corrections), s.quoteCommand(ctx, "status", idOf("nodes"))); err != nil {
		return err
	}
	s.say("The team fixes the other writer's template, so it stops, and tells Holdfast not to wait any longer. " +
		"A contest is closed only once a repair has lasted an hour.")
	if err := s.resync(ctx, "--force", idOf("nodes")); err != nil {
		return err
	}
	return s.expect("nodes", login, corrections+1)
}

func (s *story) ending(ctx context.Context) error {
	s.say("Holdfast keeps a record of who changed what, and of how long each repair took.")
	if err := s.quoteCommand(ctx, "history", idOf("web")); err != nil {
		return err
	}
	s.say("Last, every model and every instance is checked against the declarations.")
	s.showFleet()
	return errors.Join(
		verify(s.snapshot("web"), []arm.Extension{bootstrap, login}),
		verify(s.snapshot("cache"), []arm.Extension{login}),
		verify(s.snapshot("jobs"), []arm.Extension{login}),
		verify(s.snapshot("batch"), []arm.Extension{login, monitor}),
		verify(s.snapshot("shop"), []arm.Extension{login}),
		verify(s.snapshot("api"), []arm.Extension{login, agent(s.token)}),
		verify(s.snapshot("nodes"), []arm.Extension{login}),
		verify(s.snapshot(workers.Name), workers.Extensions),
		verify(s.snapshot(smallEdge), []arm.Extension{login, edr(goodVersion)}),
		verify(s.snapshot(largeEdge), []arm.Extension{login, edr(goodVersion)}),
	)
}

func (s *story) quoteCommand(ctx context.Context, args ...string) error {
	output, err := s.run(ctx, args...)
	s.quote(output)
	return err
}
