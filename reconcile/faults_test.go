package reconcile_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/emulator/identity"
	"holdfast/internal/emulator/servicebus"
	"holdfast/internal/message"
	"holdfast/internal/state"
	"holdfast/internal/state/store"
	"holdfast/internal/state/store/storetest"
	"holdfast/internal/test/testenv"
)

const putLogin = "PUT web AADSSHLoginForLinux"

func TestPassingFaultsLeadToAFreshReadAndADelayedRetry(t *testing.T) {
	for name, fault := range map[string]arm.Fault{
		"409":       {Status: 409, Code: "Conflict"},
		"412":       {Status: 412, Code: "PreconditionFailed"},
		"429":       {Status: 429, Code: "OperationNotAllowed", RetryAfter: time.Minute},
		"500":       {Status: 500},
		"503":       {Status: 503},
		"404":       {Status: 404, Code: "ParentResourceNotFound"},
		"failed op": {Effect: arm.FailWithoutStoring},
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(w *world) {
				w.declare(login)
				web := w.Add(arm.ScaleSet{Name: "web"})
				fault := fault
				fault.Match, fault.Times = ourWrites, 2
				w.ARM.Inject(fault)
				w.Resync(web)
				w.Rest()

				var last time.Time
				var read bool
				for _, call := range w.ARM.Calls() {
					if read = read || call.Kind == arm.Get && call.Time.After(last); call.Kind != arm.Write {
						continue
					}
					if !read || call.Time.Sub(last) < max(10*time.Second, fault.RetryAfter) {
						w.Errorf("a write %s after the last, fresh read: %t", call.Time.Sub(last), read)
					}
					last, read = call.Time, false
				}
				w.wantWrites(putLogin, putLogin, putLogin)
				w.wantConverged(web)
			})
		})
	}
}

func TestLastingFaultBacksOffAndIsReported(t *testing.T) {
	for name, match := range map[string]arm.Match{"reads": {Kind: arm.Get}, "writes": ourWrites, "second read": {PathContains: "/extensions"}} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(w *world) {
				w.declare(login)
				web := w.Add(arm.ScaleSet{Name: "web"})
				mend := w.ARM.Inject(arm.Fault{Match: match, Times: arm.Always, Status: 503})
				w.Resync(web)
				w.RunFor(2 * time.Hour)
				if tries := len(w.ARM.Calls().Where(match)); tries > 16 {
					w.Errorf("%d tries in two hours", tries)
				}
				w.WantStatus(web, drift.Failed, "503")
				mend()
				w.wantConverged(web)
			})
		})
	}
}

func TestRetryAfterBindsEveryHandlerAndEveryTargetOfTheSubscription(t *testing.T) {
	bothWays(t, func(w *world) {
		w.declare(login)
		web, api := w.Add(arm.ScaleSet{Name: "web"}), w.Add(arm.ScaleSet{Name: "api"})
		w.ARM.Inject(arm.Fault{Status: 429, Code: "SubscriptionRequestsThrottled", RetryAfter: 20 * time.Minute})
		w.Resync(web)
		w.Force(web)
		w.Resync(api)
		w.Sweep()
		w.RunFor(20*time.Minute - time.Second)
		if calls := w.ARM.Calls(); len(calls) != 1 {
			w.Fatalf("calls during the throttle: %+v", calls)
		}
		w.wantConverged(web, api)
	})
}

func TestAThrottleOfWritesBindsTheOtherTargetsOfTheSubscription(t *testing.T) {
	bothWays(t, func(w *world) {
		w.declare(login)
		web, api := w.Add(arm.ScaleSet{Name: "web"}), w.Add(arm.ScaleSet{Name: "api"})
		w.Resync(web, api)
		w.wantConverged(web, api)

		w.ARM.Inject(arm.Fault{Match: arm.Match{Method: "PUT"}, Status: 429, Code: "SubscriptionRequestsThrottled", RetryAfter: 20 * time.Minute})
		for _, id := range []string{web, api} {
			w.Must(w.Rival.DeleteExtension(id, "AADSSHLoginForLinux"))
			w.RunFor(5 * time.Minute)
		}
		w.WantStatus(api, drift.Pending, "Azure has throttled this subscription")
		w.wantConverged(web, api)
	})
}

func TestDeniedWriteNamesThePermissionAndIsNotHammered(t *testing.T) {
	bothWays(t, func(w *world) {
		const action = "Microsoft.Compute/virtualMachineScaleSets/extensions/write"
		w.declare(login)
		web := w.Add(arm.ScaleSet{Name: "web"})
		grant := w.ARM.Deny(identity.Holdfast, action)
		for range 30 {
			w.Must(w.Rival.MergeTags(web, map[string]string{"touched": w.Now().String()}))
			w.Sweep()
			w.RunFor(2 * time.Minute)
		}
		w.WantStatus(web, drift.Failed, "the permission "+action+" is missing")
		if writes := w.writes(); len(writes) > 4 {
			w.Errorf("%d refused writes in an hour", len(writes))
		}
		grant()
		w.ARM.ResetCalls()
		w.Resync(web)
		w.wantWrites(putLogin)
		w.wantConverged(web)
	})
}

func TestOperationsThatMayNotBePolledAreSettledByReading(t *testing.T) {
	bothWays(t, func(w *world) {
		w.declare(login)
		web := w.Add(arm.ScaleSet{Name: "web", Capacity: 2})
		w.ARM.Inject(arm.Fault{Match: arm.Match{Kind: arm.Poll}, Times: arm.Always, Status: 403, Code: "AuthorizationFailed"})
		w.Resync(web)
		w.Rest()
		w.wantWrites(putLogin, "upgrade web 0", "upgrade web 1")
		w.wantConverged(web)
	})
}

func TestStoredWriteIsNeitherRepeatedNorUndone(t *testing.T) {
	for name, effect := range map[string]arm.Effect{"failed": arm.StoreThenFail, "preempted": arm.StoreThenCancel, "answer lost": arm.DropConnection} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(w *world) {
				w.declare(login)
				web := w.Add(arm.ScaleSet{Name: "web", Capacity: 1})
				w.ARM.Inject(arm.Fault{Match: ourWrites, Effect: effect})
				w.Resync(web)
				w.Rest()
				w.wantWrites(putLogin, "upgrade web 0")
				w.wantConverged(web)
			})
		})
	}
}

func TestWriteThatChangesNothingIsHeldUntilForced(t *testing.T) {
	bothWays(t, func(w *world) {
		w.declare(agentV2)
		web := w.Add(arm.ScaleSet{Name: "web", Extensions: with(agent)})
		w.ARM.Inject(arm.Fault{Match: ourWrites, Effect: arm.Ignore})
		w.Resync(web)
		w.Rest()
		w.Advance(3 * time.Hour)
		w.Resync(web)
		w.Sweep()
		w.Rest()
		w.wantWrites("PUT web agent")
		w.WantStatus(web, drift.Held, "same difference", "--force")
		w.Force(web)
		w.wantWrites("PUT web agent")
		w.wantConverged(web)
	})
}

func TestRemovalJustAfterOurWriteIsRepairedEvenIfItsEventIsLost(t *testing.T) {
	bothWays(t, func(w *world) {
		w.declare(login)
		web := w.Add(arm.ScaleSet{Name: "web"})
		w.ARM.LoseEvents(arm.Always)
		w.Resync(web)
		w.Advance(25 * time.Second)
		w.Must(w.Rival.DropExtensions(web, aad.Name))
		w.Rest()
		w.wantWrites(putLogin, putLogin)
		w.wantConverged(web)
	})
}

func TestRefusedChangeDoesNotBlockOtherRepairs(t *testing.T) {
	bothWays(t, func(w *world) {
		w.declare(agentV1, login)
		web := w.Add(arm.ScaleSet{Name: "web"})
		w.ARM.Inject(arm.Fault{Match: arm.Match{Kind: arm.Write, PathContains: "/agent"}, Times: arm.Always, Status: 404, Code: "ArtifactVersionNotFound"})
		w.Resync(web)
		w.RunFor(5 * time.Hour)
		w.wantWrites("PUT web agent", putLogin)
		w.WantStatus(web, drift.Failed, "ArtifactVersionNotFound")
	})
}

func TestAnotherWritersOperationIsNeverPreempted(t *testing.T) {
	bothWays(t, func(w *world) {
		w.declare(login)
		web := w.Add(arm.ScaleSet{Name: "web", Capacity: 1, Policy: arm.Automatic})
		w.Must(w.Rival.Scale(web, 3))
		w.WantResult(w.Resync(web)[0], drift.Pending, "Updating")
		w.wantWrites()
		w.Rest()
		w.wantWrites(putLogin)
		w.wantConverged(web)
	})
}

func TestExtensionStuckInDeletingGetsNoPutUntilItHasGone(t *testing.T) {
	bothWays(t, func(w *world) {
		w.declare(login)
		web := w.Add(arm.ScaleSet{Name: "web", Capacity: 1, Extensions: with(aad)})
		w.baseline()
		w.Must(w.ARM.HoldDeletion(web, aad.Name))
		w.Must(w.Rival.DeleteExtension(web, aad.Name))
		w.Resync(web)
		w.RunFor(time.Hour)
		w.wantWrites()
		w.WantStatus(web, drift.Held, "stuck", "Deleting")
		w.Must(w.ARM.ReleaseDeletion(web, aad.Name))
		w.Rest()
		w.wantWrites(putLogin)
		w.wantConverged(web)
	})
}

func TestOurOwnStuckRemovalIsReportedAndThenFinished(t *testing.T) {
	bothWays(t, func(w *world) {
		w.declare(agentV1 + "  - {name: former, publisher: Old, type: agent, state: absent}")
		web := w.Add(arm.ScaleSet{Name: "web", Policy: arm.Automatic, Extensions: with(arm.Extension{Name: "agent", Publisher: "Old"})})
		w.Must(w.ARM.HoldDeletion(web, "agent"))
		w.Resync(web)
		w.RunFor(time.Hour)
		w.wantWrites("DELETE web agent")
		w.WantStatus(web, drift.Held, "stuck", "Deleting")
		w.Must(w.ARM.ReleaseDeletion(web, "agent"))
		w.Rest()
		w.wantWrites("PUT web agent")
		w.wantConverged(web)
	})
}

func TestRepairMentionsNoImageOrSubnet(t *testing.T) {
	for _, write := range []string{"separate", "inline"} {
		t.Run(write, func(t *testing.T) {
			bothWays(t, func(w *world) {
				w.declare(login + "write: " + write)
				web := w.Add(arm.ScaleSet{Name: "web", Capacity: 1})
				w.ARM.DenyLinked(identity.Holdfast)
				w.Resync(web)
				w.wantConverged(web)
			})
		})
	}
}

func TestHalfOfTheWriteLimitIsLeftToOthers(t *testing.T) {
	testenv.Long(t)
	bothWays(t, func(w *world) {
		w.Options.Poll = time.Second
		declaration := "name: many\nmatch: {all: true}\nextensions:\n"
		for _, name := range strings.Split("a b c d e f g h i j k l m n o p q r s t u v w x y z", " ") {
			declaration += "  - {name: ext-" + name + ", publisher: P, version: '1.0'}\n"
		}
		w.declare(declaration)
		web := w.Add(arm.ScaleSet{Name: "web"})
		w.Resync(web)
		w.Rest()
		writes := w.ARM.Calls().Writes()
		for i, first := range writes {
			for j, last := range writes[i:] {
				if allowed := 6 + int(last.Time.Sub(first.Time)/(30*time.Second)); j+1 > allowed {
					w.Fatalf("%d writes within %s", j+1, last.Time.Sub(first.Time))
				}
			}
		}
		if len(writes) != 26 {
			w.Fatalf("%d writes, want 26", len(writes))
		}
		w.wantConverged(web)
	})
}

func TestManyCopiesOfAnEventGiveOneWriteAndOneChain(t *testing.T) {
	bothWays(t, func(w *world) {
		w.declare(login)
		web := w.Add(arm.ScaleSet{Name: "web"})
		var copies sync.WaitGroup
		for i := range 30 {
			id := []string{web, strings.ToUpper(web)}[i%2]
			copies.Go(func() {
				if _, err := w.Engine().Handle(w.Context(), w.Logger, message.Message{Type: message.Check, Target: w.ID(id), Event: &message.Event{Subject: message.Model}}); err != nil {
					w.Error(err)
				}
			})
		}
		copies.Wait()
		if scheduled := w.Queue.Counts().Scheduled; scheduled > 2 {
			w.Errorf("%d messages are scheduled, want the follow-up and at most one retry", scheduled)
		}
		w.Rest()
		w.wantWrites(putLogin)
		w.wantConverged(web)
	})
}

// dyingStore stands for a process that dies: from some write on, nothing more of it is stored.
type dyingStore struct {
	store.Store
	writesLeft int
}

var errDead = errors.New("the process has died")

func (s *dyingStore) Put(ctx context.Context, key string, data []byte, expect store.Version) (store.Version, error) {
	if s.writesLeft--; s.writesLeft < 0 {
		return "", errDead
	}
	return s.Store.Put(ctx, key, data, expect)
}

func TestWorkFinishesWhicheverRecordIsTheLastToBeWritten(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	for lastWrite := range 22 {
		w := newWorld(t, arm.Switches{})
		w.Tolerant = true
		w.declare(agentV2)
		ids := []string{
			w.Add(arm.ScaleSet{Name: "api", Capacity: 2, Extensions: with(agent)}), w.Add(arm.ScaleSet{Name: "web", Capacity: 1, Extensions: with(agent)}),
		}
		dying, living := &dyingStore{w.Store, lastWrite}, w.Options.Records
		w.Options.Records = state.New(dying)
		w.Must(w.Queue.Send(servicebus.Message{Body: []byte(`{"type": "holdfast.resync", "all": true}`)}))
		w.Until(time.Hour, func() bool { return dying.writesLeft < 0 })
		w.Options.Records = living
		w.Rest()

		for _, id := range ids {
			w.wantOnMachines(id, "agent", `{"v":2}`, "")
			for _, instance := range w.Snapshot(id).Instances {
				if e, _ := instance.Extension("agent"); e.Runs != 2 {
					t.Errorf("dying after write %d, the extension ran %d times in all, want 2", lastWrite, e.Runs)
				}
			}
		}
		if puts := slices.DeleteFunc(w.writes(), func(s string) bool { return !strings.HasPrefix(s, "PUT") }); len(puts) != 2 {
			t.Errorf("dying after write %d: %q", lastWrite, puts)
		}
		w.wantConverged(ids...)
	}
}

func TestSweepPicksUpWorkWhoseFollowUpCouldNotBeSent(t *testing.T) {
	bothWays(t, func(w *world) {
		w.declare(login)
		web := w.Add(arm.ScaleSet{Name: "web", Capacity: 1})
		w.ARM.LoseEvents(arm.Always)
		w.Queue.SetOutage(servicebus.OutageDisabled)
		if _, err := w.Engine().Handle(w.Context(), w.Logger, message.Message{Type: message.Resync, Targets: []string{web}}); err == nil {
			w.Fatal("a pass that could not queue its follow-up must fail")
		}
		w.wantWrites(putLogin)
		w.Queue.SetOutage(servicebus.NoOutage)
		w.RunFor(15 * time.Minute)
		w.Sweep()
		w.Rest()
		w.wantWrites("upgrade web 0")
		w.wantConverged(web)
	})
}

func TestUnreadableRecordIsReportedAndNeverOverwritten(t *testing.T) {
	for name, content := range map[string]string{"corrupt": `{"format":1,"target":`, "empty": `{"format":1}`, "newer": `{"format":2}`} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(w *world) {
				w.declare(login)
				web, api := w.Add(arm.ScaleSet{Name: "web"}), w.Add(arm.ScaleSet{Name: "api"})
				key := state.TargetKey(w.ID(web))
				version := storetest.Put(w.T, w.Store, key, content, "")
				w.WantResult(w.Sweep()[0], drift.Failed, "cannot be read")
				w.Rest()
				w.wantWrites("PUT api AADSSHLoginForLinux")
				storetest.Want(w.T, w.Store, key, content, version)
				w.WantStatus(api, drift.InSync)
			})
		})
	}
}

func TestRetryAfterOutlastsTheScaleSet(t *testing.T) {
	for _, seenGone := range []bool{true, false} {
		w := newWorld(t, arm.Switches{})
		w.declare(login)
		web := w.Add(arm.ScaleSet{Name: "web"})
		w.ARM.Inject(arm.Fault{Match: ourWrites, Status: 429, RetryAfter: 20 * time.Minute})
		w.Resync(web)
		w.Must(w.Rival.Delete(web))
		if w.Advance(time.Minute); seenGone {
			w.Resync(web)
		}
		w.Add(arm.ScaleSet{Name: "web"})
		w.Resync(web)
		w.RunFor(18 * time.Minute)
		if writes := w.ARM.Calls().Where(ourWrites); len(writes) != 1 {
			t.Errorf("seen gone %t: %d writes during the throttle", seenGone, len(writes)-1)
		}
		w.wantConverged(web)
	}
}

func TestAnOperationThatCannotBePolledDoesNotBlockRepairsForEver(t *testing.T) {
	bothWays(t, func(w *world) {
		w.declare(agentV1, login)
		web := w.Add(arm.ScaleSet{Name: "web", Capacity: 1, Policy: arm.Automatic, Extensions: with(aad)})
		w.Resync(web)
		w.ARM.Inject(arm.Fault{Match: arm.Match{PathContains: "/operations/"}, Times: arm.Always, Status: 500})
		w.RunFor(7 * time.Hour)
		w.wantWrites("PUT web agent")
		w.wantConverged(web)
	})
}
