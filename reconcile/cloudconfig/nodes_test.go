package cloudconfig_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/spec"
	"holdfast/internal/test/enginetest"
	"holdfast/reconcile/cloudconfig"
)

func TestEverySortOfNodeGetsTheFileAndKeepsItsCustomScript(t *testing.T) {
	bothWays(t, func(w *world) {
		theirs := arm.Extension{Name: "join", Publisher: "Microsoft.Azure.Extensions", Type: "CustomScript", Protected: `{"commandToExecute":"join"}`}
		web := w.Add(arm.ScaleSet{Name: "web", Capacity: 2, Extensions: []arm.Extension{theirs}})
		w.Add(arm.ScaleSet{Name: "win", Capacity: 1, OS: arm.Windows})
		w.Add(arm.ScaleSet{Name: "flex", Capacity: 2, Flexible: true})
		w.pool("other", 1)
		w.Declare(base + "nodes: {match: {all: true}, exclude: {names: [other]}, linux: {restart: [kubelet]}}")
		w.WantResult(w.Apply(drift.Job{})[0], drift.Corrected)

		w.wantHeld(w.credential, "web_0", "web_1", "win_0", "flex_0", "flex_1")
		if _, found := w.guests.File("win_0", `c:\k\azure.json`); !found || w.holds("other_0", w.credential) {
			w.Fatal("the file is in the wrong places")
		}
		for _, call := range w.ARM.Calls().Writes() {
			var body struct{ Properties map[string]json.RawMessage }
			w.Must(json.Unmarshal([]byte(call.Body), &body))
			onWindows, script := strings.HasSuffix(call.Set, "/win"), string(body.Properties["source"])
			if strings.Contains(call.Body, enginetest.Canary) || !strings.Contains(string(body.Properties["protectedParameters"]), "holdfast_content") ||
				onWindows == strings.Contains(script, "#!/bin/sh") {
				w.Fatalf("%s was sent %s", call.Path, call.Body)
			}
		}
		w.wantBatches("flex_0", "flex_1", "web_0", "web_1", "win_0")
		if have, _ := w.Snapshot(web).Extension("join"); have.Protected != theirs.Protected {
			w.Fatalf("the CustomScript has become %+v", have)
		}
		w.wantConverged()
		if restarts := w.guests.Restarts("web_1"); !slices.Equal(restarts, []string{"service/kubelet"}) {
			w.Fatalf("restarted %q", restarts)
		}
	})
}

func TestARotationGoesInBatchesAndStatusSaysWhenToRevoke(t *testing.T) {
	bothWays(t, func(w *world) {
		web := w.pool("web", 6)
		w.install(base + onNodes + "rollout: {batchPercent: 34}")
		old, oldVersion := w.credential, w.version
		w.Must(w.Rival.Stop(web, "5"))
		w.Rest()

		w.rotate()
		result, shown := w.plan()
		w.WantResult(result, drift.Held, "web_5: stopped")
		w.WantText(shown, `"path":"aadClientSecret"`, oldVersion, w.version)
		w.settle()
		w.wantBatches("web_0", "web_1 web_2", "web_3 web_4")
		w.wantHeld(old, "web_5")
		w.wantFacts("on 5 of 6 nodes", oldVersion+"), still held by web_5 (stopped)")
		if strings.Contains(strings.Join(w.Record(target).Facts, ""), "can be revoked") {
			w.Fatal("status would have the old credential revoked")
		}

		w.Must(w.Rival.Start(web, "5"))
		w.Rest()
		w.wantBatches("web_5")
		w.wantHeld(w.credential, "web_0", "web_4", "web_5")
		w.wantFacts("on 6 of 6 nodes", "can be revoked")
		w.wantConverged()
	})
}

func TestPlanShowsTheChangedFields(t *testing.T) {
	w := oneWay(t)
	w.pool("web", 1)
	w.install(base + "  vnetName: old\n  routeTableName: gone\n" + onNodes)
	w.Declare(base + "  VNETNAME: new\n  somePassword: " + enginetest.Canary + "\n" + onNodes)
	result, shown := w.plan()
	w.WantResult(result, drift.Drifted)
	w.WantText(shown, `"fields":[{"path":"somePassword","have":null,"want":"[redacted]"},`+
		`{"path":"vnetName","have":"old","want":"new"}]`)
	w.wantBatches()
	w.settle()
	file, _ := w.guests.File("web_0", spec.AzureJSONLinuxPath)
	w.WantText(file, `"somePassword": "`+enginetest.Canary)
	w.wantConverged()
}

func TestNewNodesGetTheFileByEventOrBySweep(t *testing.T) {
	bothWays(t, func(w *world) {
		web := w.pool("web", 1)
		w.install(base + onNodes)
		w.Must(w.Rival.Scale(web, 4))
		w.Rest()
		w.wantBatches("web_1 web_2 web_3")

		w.ARM.LoseEvents(1)
		w.Must(w.Rival.Scale(web, 5))
		w.pool("late", 1)
		w.Rest()
		w.wantBatches()
		w.settle()
		w.wantHeld(w.credential, "web_3", "web_4", "late_0")
		w.wantConverged()
	})
}

func TestAReimagedNodeGetsTheFileAgain(t *testing.T) {
	bothWays(t, func(w *world) {
		web, flex := w.pool("web", 2), w.Add(arm.ScaleSet{Name: "flex", Capacity: 1, Flexible: true})
		w.install(base + onNodes)
		for range 4 { // often enough to be taken for a fight
			w.Must(w.Rival.Reimage(web, "1"))
			w.Must(w.Rival.Reimage(flex, "flex_0"))
			w.RunFor(5 * time.Minute)
			w.wantHeld(w.credential, "web_1", "flex_0")
			if batches := strings.Join(w.batches(), " "); strings.Contains(batches, "web_0") {
				w.Fatalf("a node that was not reimaged was disturbed: %s", batches)
			}
		}
		w.wantConverged()
	})
}

func TestAResyncFindsAnEditedFile(t *testing.T) {
	bothWays(t, func(w *world) {
		w.pool("web", 3)
		w.install(base + onNodes)
		w.guests.Write("web_1", spec.AzureJSONLinuxPath, "{}")
		w.Resync(target)
		w.Rest()
		w.wantBatches("web_0? web_1? web_2?", "web_1")
		w.wantHeld(w.credential, "web_1")
		if len(w.guests.Restarts("web_0")) != 1 || len(w.guests.Restarts("web_1")) != 2 {
			w.Fatal("only the reader of the edited file should have been restarted")
		}

		w.guests.Wipe("web_2")
		w.WantResult(w.Apply(drift.Job{Force: true})[0], drift.Corrected)
		w.wantBatches("web_0? web_1? web_2?", "web_2")
		w.wantConverged()
	})
}

func TestANodeThatIsEditedAgainAndAgainIsContested(t *testing.T) {
	w := oneWay(t)
	w.pool("web", 1)
	w.install(base + onNodes)
	for range 4 {
		w.guests.Write("web_0", spec.AzureJSONLinuxPath, "{}")
		w.Resync(target)
		w.RunFor(3 * time.Minute)
	}
	w.WantStatus(target, drift.Contested, "azure.json on rg-prod/web")
}

func TestALostRecordIsLearntAgainFromAzure(t *testing.T) {
	bothWays(t, func(w *world) {
		w.pool("web", 3)
		w.install(base + onNodes)
		w.Lose("targets/")
		w.settle()
		w.wantBatches()
		w.wantFacts("on 3 of 3 nodes")
	})
}

func TestNothingIsSentWhereItMustNotBe(t *testing.T) {
	twin := "---\n" + strings.Replace(base, "name: prod", "name: twin", 1) + onNodes
	for name, c := range map[string]struct {
		declaration string
		tags        map[string]string
		arrange     func(w *world, id string)
		status      drift.Status
		phrase      string
	}{
		"audit mode":        {base + onNodes + "mode: audit", nil, nil, drift.Drifted, "mode: audit"},
		"the pause tag":     {base + onNodes, map[string]string{"Holdfast-Pause": ""}, nil, drift.Held, "remove the tag"},
		"a pool of AKS's":   {base + onNodes, map[string]string{"aks-managed-poolName": "web"}, nil, drift.Drifted, "allowAKSManaged"},
		"two declarations":  {base + onNodes + twin, nil, nil, drift.Held, "CloudConfig/twin"},
		"a protected node":  {base + onNodes, nil, func(w *world, id string) { w.Must(w.ARM.Protect(id, "0", true)) }, drift.Held, "protected"},
		"a disabled secret": {base + onNodes, nil, func(w *world, _ string) { w.Vault.Disable("client", "") }, drift.Failed, "client"},
		"an empty secret":   {base + onNodes, nil, func(w *world, _ string) { w.Vault.Set("client", "\n") }, drift.Failed, "is empty"},
		"no primary scale set": {base + "  loadBalancerSku: basic\n" + onNodes, nil,
			func(w *world, _ string) { w.pool("second", 1) }, drift.Held, "primaryScaleSetName"},
	} {
		t.Run(name, func(t *testing.T) {
			w := oneWay(t)
			if id := w.Add(arm.ScaleSet{Name: "web", Capacity: 1, Tags: c.tags}); c.arrange != nil {
				c.arrange(w, id)
			}
			w.Declare(c.declaration)
			w.Force(target)
			w.RunFor(10 * time.Minute)
			w.wantBatches()
			w.WantStatus(target, c.status, c.phrase)
		})
	}
}

func TestWithNoDeliveryItOnlyRenders(t *testing.T) {
	w := oneWay(t)
	w.Declare(base)
	w.settle()
	w.wantFacts("only renders")
	if calls := w.ARM.Calls().Writes(); len(calls)+w.Vault.Reads("client") > 0 {
		t.Errorf("it read its secret, or wrote: %v", calls)
	}
	file, err := cloudconfig.Render(w.Declared.Load(), "PROD")
	w.Must(err)
	w.WantText(string(file), "{\n  \"aadClientId\": \"app\",\n  \"aadClientSecret\": \"${secret:client}\",\n  \"loadBalancerSku\": \"standard\"", "\"vmType\": \"vmss\"\n}\n")
	if _, err := cloudconfig.Render(w.Declared.Load(), "other"); err == nil {
		t.Error("it rendered what is not declared")
	}
}

func TestALookAtNodesInSyncCostsTheSameHoweverManyTheyAre(t *testing.T) {
	w := oneWay(t)
	web := w.pool("web", 40)
	w.Add(arm.ScaleSet{Name: "far", Group: "elsewhere", Capacity: 1})
	w.install(base + "nodes: {match: {resourceGroups: [rg-prod]}}\nrollout: {batchPercent: 100}")
	for id, want := range map[string]int{web: 2, arm.ScaleSet{Name: "far", Group: "elsewhere"}.ID(): 0} {
		w.ARM.ResetCalls()
		w.Must(w.Rival.MergeTags(id, map[string]string{"a": "b"}))
		w.Rest()
		if len(w.ARM.Calls()) != want {
			t.Errorf("an event on %s cost %d calls, want %d", id, len(w.ARM.Calls()), want)
		}
	}
}

func TestNodesOutOfSightKeepAnOldCredentialFromBeingRevoked(t *testing.T) {
	const other = "99999999-2222-3333-4444-555555555555"
	w := oneWay(t)
	w.pool("web", 1)
	w.Declare(base + "nodes: {match: {subscriptions: [" + arm.DefaultSubscription + ", " + other + "]}}\n")
	w.settle()
	w.wantHeld(w.credential, "web_0")
	w.WantStatus(target, drift.Held, other, "HOLDFAST_SUBSCRIPTIONS")
	w.wantFacts(other, "revoke nothing yet")
}

func TestAScaleSetThatStopsMatchingKeepsAnOldCredentialFromBeingRevoked(t *testing.T) {
	w := oneWay(t)
	w.pool("web", 1)
	api := w.pool("api", 1)
	w.install(base + onNodes)
	w.Declare(base + "nodes: {match: {names: web}}\n")
	w.settle()
	w.wantFacts("can be revoked", "no longer matched, and left with the file: rg-prod/api")
	w.rotate()
	w.settle()
	w.wantFacts("left with an earlier credential: rg-prod/api")
	w.Must(w.Rival.Delete(api))
	w.Rest()
	w.settle()
	w.wantFacts("can be revoked")
}

func TestAPoolThatLosesItsTagHasLeftScope(t *testing.T) {
	w := oneWay(t)
	tags := map[string]string{"k8s": "prod"}
	var ids []string
	for _, name := range []string{"web", "api", "old"} {
		ids = append(ids, w.Add(arm.ScaleSet{Name: name, Capacity: 1, Tags: tags}))
	}
	w.install(base + "nodes: {match: {tags: {k8s: prod}}}\n")
	w.Must(w.Rival.Delete(ids[2]))
	w.Rest()
	w.settle()
	w.WantStatus(target, drift.InSync)

	for _, end := range []func(){func() { w.Must(w.Rival.SetTags(ids[1], tags)) }, func() { w.Force(target) }} {
		w.Must(w.Rival.SetTags(ids[1], map[string]string{"x": "y"}))
		w.Rest()
		w.settle()
		w.WantStatus(target, drift.Drifted, "rg-prod/api has left scope")
		end()
		w.Rest()
		w.settle()
		w.WantStatus(target, drift.InSync)
	}
}

func TestANodeReimagedInAuditModeIsCheckedOnceThatEnds(t *testing.T) {
	w := oneWay(t)
	web := w.pool("web", 2)
	w.install(base + onNodes)
	w.Options.AuditOnly = true
	w.Must(w.Rival.Reimage(web, "1"))
	w.Rest()
	w.wantBatches()
	w.Options.AuditOnly = false
	w.settle()
	w.wantBatches("web_1?", "web_1")
}

func TestRunCommandsThatMayNeverHaveArrivedAreNotHeldAgainstTheNode(t *testing.T) {
	w := oneWay(t)
	w.pool("web", 1)
	w.install(base + onNodes)
	w.guests.Wipe("web_0")
	w.ARM.Inject(arm.Fault{Match: arm.Match{Method: "PUT"}, Status: 503, Times: 4})
	w.Resync(target)
	w.Rest()
	w.wantHeld(w.credential, "web_0")
	w.wantConverged()
}
