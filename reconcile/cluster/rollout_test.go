package cluster_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/state"
	"holdfast/internal/test/enginetest"
	"holdfast/reconcile/rollout"
)

const (
	cachePool  = "  - {name: cache, type: availabilitySet, size: Standard_D2s_v5, count: 3, " + image + "}\n"
	twoSingles = singles + cachePool
	// beside is a pool of single machines and a scale set.
	beside   = singles + webPool
	bigBatch = "rollout: {batchPercent: 100}\n"
	health   = `{name: health, publisher: Microsoft.ManagedServices, type: ApplicationHealthLinux, version: "1.0"}`

	otherTarget = "Cluster/lab"
	labMachine  = compute + "virtualMachines/lab-db-0"
)

var (
	otherCluster = "---\n" + strings.NewReplacer("name: shop", "name: lab", "count: 3", "count: 1").Replace(singles)
	everywhere   = strings.NewReplacer("tags: {holdfast-cluster: shop}", "all: true").Replace
	dbPool       = fleet.ID{Subscription: arm.DefaultSubscription, Group: "rg-shop", Name: "shop-db"}
)

func cache(i int) string { return fmt.Sprintf("%svirtualMachines/shop-cache-%d", compute, i) }

// firstWave puts one pool or scale set ahead of the rest.
func firstWave(name, soak string) string {
	return "rollout: {waves: [{name: first, match: {names: [" + name + "]}, soak: " + soak + "}]}\n"
}

// onNewPort gives each run of the agent's new revision an outcome, on one machine or scale set or, for "", on all.
func (w world) onNewPort(id string, outcome arm.Outcome) (remove func()) {
	isNew := func(run arm.Run) bool { return strings.Contains(run.Extension.Settings, "81") }
	return w.ARM.AddRule(arm.Rule{Set: id, When: isNew, Outcome: outcome})
}

func (w world) hasPort(port, id string) bool {
	return strings.Contains(w.installed(id, "agent").Settings, port)
}

func (w world) wantPort(port string, ids ...string) {
	w.Helper()
	for _, id := range ids {
		if !w.hasPort(port, id) {
			w.Fatalf("%s has %q, want port %s; the cluster stands: %s",
				path.Base(id), w.installed(id, "agent").Settings, port, w.Record(target).Reason)
		}
	}
}

// rollOut declares something, and lets the handlers work on it for a while.
func (w world) rollOut(declarations string, d time.Duration) {
	w.Helper()
	w.Declare(declarations)
	w.Sweep()
	w.RunFor(d)
}

// batches runs until all is at rest, and lists the machines that were written to at each moment.
func (w world) batches() (batches []string) {
	w.Helper()
	w.Until(time.Hour, func() bool {
		if written := w.written(); len(written) > 0 {
			batches = append(batches, strings.ReplaceAll(strings.Join(written, " "), "PUT shop-", ""))
		}
		return false
	})
	return batches
}

func (w world) wantBatches(want ...string) {
	w.Helper()
	if got := w.batches(); !slices.Equal(got, want) {
		w.Fatalf("the batches were %q, want %q", got, want)
	}
}

// promoteBlocked goes on past a declared wave that nothing has proved.
func (w world) promoteBlocked() {
	w.Helper()
	w.WantRollout("agents", rollout.Blocked, "no machine in the wave first has run it")
	w.Promote("agents")
	w.RunFor(30 * time.Minute)
}

func (w world) wantNoPlace() {
	w.Helper()
	if places := w.Record(target).Places; len(places) > 0 {
		w.Errorf("the cluster still has the places %v", places)
	}
}

func TestANewRevisionGoesToOnePoolAndOneMachineFirst(t *testing.T) {
	w := newWorld(t, twoSingles+agents).built()
	w.Declare(twoSingles + strings.Replace(otherPort, "on: true", "on: false", 1) + bigBatch)
	w.Sweep()
	w.wantBatches(
		"db-0/base", "db-0/agent", "db-1/base db-2/base", "db-1/agent db-2/agent",
		"cache-0/base", "cache-0/agent", "cache-1/base cache-2/base", "cache-1/agent cache-2/agent")
	w.wantNoPlace()
	w.wantConverged()
}

func TestApplyTakesARevisionThroughPoolsAndScaleSets(t *testing.T) {
	for _, first := range []string{"shop-cache", "shop-web"} {
		t.Run(first, func(t *testing.T) {
			waves := firstWave(first, "0s")
			w := newWorld(t, twoSingles+webPool+agents+waves).built()
			w.Declare(twoSingles + webPool + otherPort + waves)
			for _, result := range w.Apply(drift.Job{}) {
				w.WantResult(result, drift.Corrected)
			}
			w.WantText(w.written()[0], first)
			w.wantPort("81", db(2), cache(2), web)
		})
	}
}

func TestAPoolsFailureStopsTheRevisionEverywhere(t *testing.T) {
	cluster := twoSingles + webPool + otherCluster
	waves := firstWave("shop-db", "0s")
	w := newWorld(t, cluster+everywhere(agents)+waves).built()
	w.onNewPort(db(1), arm.Outcome{Fail: true, EchoProtected: true})
	w.rollOut(cluster+everywhere(otherPort)+waves, time.Hour)
	w.wantWritten("PUT shop-db-0/agent", "PUT shop-db-1/agent")
	const stopped = "is stopped, because it failed on rg-shop/shop-db (agent has failed on shop-db-1)"
	w.WantStatus(target, drift.Failed, stopped)
	w.WantStatus(web, drift.Held, stopped)
	w.WantStatus(otherTarget, drift.Held, stopped)
	w.wantNoPlace()

	// Force on a target that only waits resumes it for all but the pool where it failed.
	w.Force(web)
	w.RunFor(time.Hour)
	w.sweep()
	w.wantPort("80", web, cache(0), labMachine)
	w.promoteBlocked()
	w.wantPort("81", web, cache(2), labMachine)
	w.wantPort("80", db(2))
	w.WantStatus(target, drift.Failed, "goes no further in pool db")
}

func TestAScaleSetsFailureStopsThePools(t *testing.T) {
	waves := firstWave("shop-web", "0s")
	w := newWorld(t, beside+agents+waves).built()
	w.onNewPort(web, arm.Outcome{Fail: true})
	w.rollOut(beside+otherPort+waves, time.Hour)
	w.wantPorts("80")
	w.WantStatus(target, drift.Held, "is stopped, because it failed on rg-shop/shop-web")
	w.force()
	w.wantPorts("80") // the stop is lifted, and the wave still has no proof
	w.promoteBlocked()
	w.wantPorts("81")
}

func TestForceOnTheFailedPoolLastsUntilItsNextFailure(t *testing.T) {
	for _, failing := range []string{"db", "cache"} {
		t.Run(failing, func(t *testing.T) {
			waves := firstWave("shop-"+failing, "0s")
			w := newWorld(t, twoSingles+agents+waves).built()
			w.onNewPort("", arm.Outcome{Fail: true})
			w.rollOut(twoSingles+otherPort+waves, time.Hour)
			w.wantWritten("PUT shop-" + failing + "-0/agent")
			w.force()
			w.wantWritten("PUT shop-" + failing + "-1/agent")
			w.WantStatus(target, drift.Failed, "(agent has failed on shop-"+failing+"-1)")
		})
	}
}

func TestForceResumesARevisionOnceItsFailureIsFixed(t *testing.T) {
	w := newWorld(t, twoSingles+agents).built()
	fix := w.onNewPort(db(0), arm.Outcome{Fail: true})
	w.rollOut(twoSingles+otherPort, time.Hour)
	fix()
	w.delete(db(0))
	w.wantPort("80", db(0))
	w.WantStatus(target, drift.Failed, "is stopped")
	w.force()
	w.wantPort("81", db(0), db(2), cache(2))
	w.wantConverged()
}

func TestForceCreatesAScaleSetThatWaitsForAStoppedFirstRevision(t *testing.T) {
	w := newWorld(t, singles).built()
	w.onNewPort(db(0), arm.Outcome{Fail: true})
	w.rollOut(singles+otherPort, time.Hour)
	w.rollOut(head+"pools:\n"+webPool+otherPort, time.Hour)
	w.WantStatus(target, drift.Held, "pool web is not created", "is stopped")
	w.force()
	w.wantPort("81", web)
}

func TestAMachineThatARevisionLeavesUnhealthyStopsIt(t *testing.T) {
	w := newWorld(t, twoSingles+agents+team(health)).built()
	w.onNewPort("", arm.Outcome{Unhealthy: true})
	w.rollOut(twoSingles+otherPort+team(health), 15*time.Minute)
	w.WantStatus(target, drift.Pending, "waiting for shop-db-0 to be healthy")
	w.Rest()
	w.sweep()
	w.wantWritten("PUT shop-db-0/agent")
	w.WantStatus(target, drift.Failed, "is stopped", "shop-db-0 is not healthy with agent")

	w.Declare(twoSingles + agents + team(health))
	w.sweep()
	w.wantWritten("PUT shop-db-0/agent")
	w.wantConverged()
}

func TestAMachineThatWasUnhealthyIsNeitherCanaryNorBlamed(t *testing.T) {
	w := newWorld(t, singles+agents+team(health)).built()
	w.Must(w.ARM.SetHealth(db(0), "shop-db-0", false))
	w.Declare(singles + otherPort + team(health))
	w.Sweep()
	w.wantBatches("db-1/agent", "db-2/agent", "db-0/agent")
	w.wantConverged()
}

func TestLaterWavesWaitForAPoolToVerifyAndSoak(t *testing.T) {
	cluster := twoSingles + webPool + otherCluster
	waves := firstWave("shop-cache", "2h")
	w := newWorld(t, cluster+everywhere(agents)+waves).built()
	w.Declare(cluster + everywhere(otherPort) + waves)

	// The scale set asks before the cluster has been looked at.
	w.Resync(web)
	w.RunFor(10 * time.Minute)
	w.wantWritten()

	w.Sweep()
	w.RunFor(time.Hour)
	w.wantWritten("PUT shop-cache-0/agent", "PUT shop-cache-1/agent", "PUT shop-cache-2/agent")
	for _, id := range []string{target, web, otherTarget} {
		w.WantStatus(id, drift.Pending, "soaks on first")
	}

	w.Rest()
	w.wantPort("81", db(2), web, labMachine)
	w.wantConverged()
}

func TestForceTakesOneBatchPastAWave(t *testing.T) {
	waves := firstWave("shop-web", "24h")
	w := newWorld(t, beside+agents+waves).built()
	w.rollOut(beside+otherPort+waves, 30*time.Minute)
	w.WantStatus(target, drift.Pending, "soaks on first", "--force goes ahead with one batch")
	w.ARM.ResetCalls()
	w.Force(target)
	w.RunFor(time.Hour)
	w.wantWritten("PUT shop-db-0/agent")

	// Its failure counts, although it has no place, and only once.
	w.onNewPort(db(1), arm.Outcome{Fail: true})
	w.Force(target)
	w.RunFor(time.Hour)
	w.wantWritten("PUT shop-db-1/agent")
	w.WantStatus(target, drift.Failed, "is stopped", "agent has failed on shop-db-1")
	w.Force(target)
	w.RunFor(time.Hour)
	if conditions := w.Record(target).Conditions; conditions.Find(drift.RevisionStopped) != nil {
		t.Errorf("the revision is stopped again: %v", conditions)
	}
}

func TestAnUpgradeForgetsNoFailure(t *testing.T) {
	later := func(extension string) string { return team(extension) + "rollout: {after: [agents]}\n" }
	w := newWorld(t, singles+agents).built()
	w.onNewPort(db(0), arm.Outcome{Fail: true})
	w.rollOut(singles+otherPort, time.Hour)
	w.wantWritten("PUT shop-db-0/agent")
	w.storeAsEarlierRelease("pins", "revisions")

	w.rollOut(singles+otherPort+later(extra), time.Hour)
	w.wantWritten()
	w.WantStatus(target, drift.Failed, "goes no further in pool db", "comes after ExtensionSet/agents")
}

func TestAPauseThatLeavesOutAnExtensionIsNamed(t *testing.T) {
	w := newWorld(t, singles+agents)
	w.pauseSet("agents")
	pause := w.plan().Conditions.Find(drift.Paused)
	if pause == nil || pause.Subject != "ExtensionSet/agents" {
		t.Errorf("the condition of the pause is %+v", pause)
	}
}

func TestARepairWaitsForNoWaveAndLetsNoRevisionIn(t *testing.T) {
	for name, outcome := range map[string]arm.Outcome{"waiting": {}, "stopped": {Fail: true}} {
		t.Run(name, func(t *testing.T) {
			waves := firstWave("shop-web", "24h")
			w := newWorld(t, beside+agents+waves).built()
			w.onNewPort(web, outcome)
			w.Vault.Set("key", enginetest.Canary+"-next")
			w.rollOut(beside+otherPort+waves, 30*time.Minute)
			w.ARM.ResetCalls()

			w.Must(w.Rival.DeleteExtension(db(1), "agent"))
			w.Must(w.Rival.PutVMExtension(db(2), "shop-db-2", arm.Extension{Name: "base", Publisher: "Contoso", Settings: `{"on":false}`}))
			w.RunFor(10 * time.Minute)
			w.wantWritten("PUT shop-db-1/agent", "PUT shop-db-2/base")
			w.wantPorts("80")
			w.WantText(w.installed(db(1), "agent").Protected, enginetest.Canary+"-key")
			w.wantNoPlace()
		})
	}
}

func TestAWriterThatUndoesWhatIsPutBackIsInConflict(t *testing.T) {
	waves := firstWave("shop-web", "24h")
	w := newWorld(t, beside+agents+waves).built()
	w.rollOut(beside+otherPort+waves, 30*time.Minute)
	for range 4 {
		w.Must(w.Rival.DeleteExtension(db(1), "agent"))
		w.RunFor(3 * time.Minute)
	}
	w.WantStatus(target, drift.Contested)
}

func TestANewMachineAndAJoinTokenWaitForNoWave(t *testing.T) {
	cluster := strings.Replace(kubernetes, "pools:\n", "pools:\n"+cachePool, 1)
	waves := firstWave("shop-web", "24h")
	w := newWorld(t, cluster+agents+waves).built()
	w.rollOut(cluster+otherPort+waves, 30*time.Minute)
	w.Must(w.Rival.Delete(cache(1)))
	w.Vault.Set("token", enginetest.Canary+"-next")
	w.Sweep()
	w.RunFor(time.Hour)
	w.wantPort("80", cache(0), cache(1), cache(2), member(0))
	w.WantText(w.installed(member(2), bootstrap).Protected, base64.StdEncoding.EncodeToString([]byte(enginetest.Canary+"-next")))
}

// storeAsEarlierRelease leaves what a release without rollouts on single machines would have stored.
func (w world) storeAsEarlierRelease(emptied ...string) {
	w.Helper()
	record := w.Record(target)
	var stored map[string]json.RawMessage
	w.Must(json.Unmarshal(record.KindState, &stored))
	maps.DeleteFunc(stored, func(field string, _ json.RawMessage) bool {
		return !slices.Contains([]string{"group", "witness", "counts"}, field)
	})
	record.KindState = jsonvalue.Encode(stored)
	w.Must(w.App.Records.Save(w.Context(), record))
	for _, folder := range emptied {
		w.Lose(folder + "/")
	}
}

func TestAnUpgradeStartsNoRollout(t *testing.T) {
	waves := firstWave("shop-web", "24h")
	w := newWorld(t, beside+agents+waves).built()
	w.storeAsEarlierRelease("pins")

	w.sweep()
	w.wantWritten()
	w.WantStatus(target, drift.InSync)
	w.wantNoPlace()

	w.rollOut(beside+otherPort+waves, 30*time.Minute)
	w.Must(w.Rival.DeleteExtension(db(1), "agent"))
	w.RunFor(10 * time.Minute)
	w.wantPorts("80")
}

// obstacles each keep the pool db from going on with a revision. Each returns the cluster's declaration.
var obstacles = map[string]func(w world) string{
	"stopped": func(w world) string {
		for i := range 3 {
			w.Must(w.Rival.Do("POST", db(i)+"/deallocate", ""))
		}
		return beside
	},
	"paused by tags": func(w world) string {
		for i := range 3 {
			stored, _ := w.ARM.Resource(db(i))
			w.Must(w.Rival.Do("PUT", db(i), strings.Replace(stored.Written, `"tags":{`, `"tags":{"holdfast-pause":"",`, 1)))
		}
		return beside
	},
	"pool paused": func(w world) string {
		w.Pause(state.Pause{Target: fleet.Target{ID: dbPool}, Since: w.Now()})
		return beside
	},
	"cluster paused": func(w world) string {
		w.Pause(state.Pause{Target: fleet.Target{ID: w.ID(target)}, Since: w.Now()})
		return beside
	},
	"refused": func(w world) string {
		writes := arm.Match{Method: "PUT", PathContains: "shop-db-"}
		w.ARM.Inject(arm.Fault{Match: writes, Times: arm.Always, Status: http.StatusForbidden})
		return beside
	},
	"held": func(w world) string {
		for i := range 3 {
			stored, _ := w.ARM.Resource(db(i))
			w.Must(w.Rival.Do("PUT", db(i), strings.Replace(stored.Written, `"holdfast-cluster":`, `"owner":`, 1)))
		}
		return beside
	},
	"audited":         func(world) string { return beside + "mode: audit\n" },
	"pool removed":    func(world) string { return head + "pools:\n" + webPool },
	"cluster removed": func(world) string { return "" },
}

// addOutsider adds a scale set that the agents match, and that no pause of the cluster covers.
func (w world) addOutsider() string {
	id := w.Add(arm.ScaleSet{Name: "outsider", Capacity: 1, Tags: map[string]string{"holdfast-cluster": "shop"}})
	w.built()
	w.WantStatus(id, drift.InSync)
	return id
}

func TestAPoolThatCannotGoOnGivesUpItsTurn(t *testing.T) {
	for name, obstruct := range obstacles {
		for when, begun := range map[string]bool{"before it begins": false, "midway": true} {
			t.Run(name+" "+when, func(t *testing.T) {
				waves := firstWave("shop-db", "0s")
				w := newWorld(t, beside+agents+waves).built()
				later := web
				if name == "cluster paused" {
					later = w.addOutsider()
				}
				if begun {
					w.Declare(beside + otherPort + waves)
					w.Sweep()
					w.Deliver()
					w.wantWritten("PUT shop-db-0/agent")
					w.Advance(5 * time.Minute)
				}
				w.rollOut(obstruct(w)+otherPort+waves, 25*time.Minute)
				// The machine that took it before its tag still runs, and is proof.
				if proved := begun && name == "paused by tags"; !proved {
					w.wantPort("80", later)
					w.promoteBlocked()
				}
				w.wantPort("81", later)
				w.wantPort("80", db(2))
				w.wantNoPlace()
			})
		}
	}
}

func TestLaterWavesWaitForAClusterThatCannotBeReadUntilItIsPaused(t *testing.T) {
	waves := firstWave("shop-db", "0s")
	w := newWorld(t, beside+agents+waves).built()
	later := w.addOutsider()
	w.ARM.Inject(arm.Fault{Match: arm.Match{PathContains: "shop-db-"}, Times: arm.Always, Status: http.StatusForbidden})
	w.rollOut(beside+otherPort+waves, time.Hour)
	w.wantPort("80", later)
	w.Pause(state.Pause{Target: fleet.Target{ID: w.ID(target)}, Since: w.Now()})
	w.Sweep()
	w.RunFor(time.Hour)
	w.wantPort("80", later)
	w.promoteBlocked()
	w.wantPort("81", later)
}

func TestAPlanOfANewRevisionCallsNothingPending(t *testing.T) {
	w := newWorld(t, twoSingles+agents).built()
	w.Declare(twoSingles + otherPort)
	w.WantResult(w.plan(), drift.Drifted)
	for _, result := range w.Apply(drift.Job{}) {
		w.WantResult(result, drift.Corrected)
	}
	w.wantPort("81", db(2), cache(2))
}

func TestAHeldPoolKeepsNoOtherPoolWaitingAfterAPromote(t *testing.T) {
	waves := firstWave("shop-cache", "0s")
	w := newWorld(t, twoSingles+agents+waves).built()
	for i := range 3 {
		w.Must(w.Rival.Do("POST", cache(i)+"/deallocate", ""))
	}
	w.rollOut(twoSingles+otherPort+waves, time.Hour)
	w.wantWritten()
	w.promoteBlocked()
	w.wantWritten(agentEverywhere...)
	w.Must(w.Rival.Do("POST", cache(1)+"/start", ""))
	w.Rest()
	w.wantWritten("PUT shop-cache-1/agent")
}

func TestAPauseOfTheExtensionSetKeepsTheOrder(t *testing.T) {
	waves := firstWave("shop-db", "0s")
	w := newWorld(t, beside+agents+waves).built()
	w.pauseSet("agents")
	w.rollOut(beside+otherPort+waves, 30*time.Minute)
	w.Pause()
	w.Resync(web)
	w.RunFor(10 * time.Minute)
	w.wantWritten()
	w.sweep()
	w.wantPort("81", db(2), web)
}

func TestARotationThatFailsEndsWithTheNextWhereSecretsVary(t *testing.T) {
	varying := strings.Replace(agents, "VAULT/key", `"VAULT/key-${target:location}"`, 1)
	w := newWorld(t, twoSingles+varying)
	w.Vault.Set("key-eastus", enginetest.Canary+"-first")
	w.built().sweep()
	isBad := func(run arm.Run) bool { return strings.Contains(run.Extension.Protected, "-bad") }
	w.ARM.AddRule(arm.Rule{When: isBad, Outcome: arm.Outcome{Fail: true}})
	w.Vault.Set("key-eastus", enginetest.Canary+"-bad")
	w.sweep()
	w.wantWritten("PUT shop-db-0/agent")
	w.Vault.Set("key-eastus", enginetest.Canary+"-good")
	w.sweep()
	w.WantText(w.installed(cache(2), "agent").Protected, "-good")
	w.wantConverged()
}
