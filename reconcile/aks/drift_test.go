package aks_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/message"
	"holdfast/internal/test/testenv"
	"holdfast/reconcile/aks"
	"holdfast/reconcile/kind"
)

func TestWhatIsDeletedComesBack(t *testing.T) {
	bothWays(t, func(w *world) {
		w.provision()
		for _, lost := range []int{0, arm.Always} {
			for _, c := range [][2]string{
				{w.find(links, hub), "virtualNetworkLinks"}, {work, "pool work"},
				{w.find(assignments, zoneContributor), "roleAssignments"}, {w.find(assignments, networkContributor), "roleAssignments"},
			} {
				w.RunFor(2 * time.Hour)
				w.ARM.LoseEvents(lost)
				w.Must(w.Rival.Delete(c[0]))
				w.Rest()
				if lost != 0 {
					w.wantWrites()
					w.Sweep()
					w.Rest()
				}
				w.wantWrites(c[1])
				w.resource(c[0])
			}
		}
		w.wantConverged()
	})
}

func TestALinkThatKeepsBeingDeletedIsContested(t *testing.T) {
	w := newWorld(t)
	w.provision()
	link := w.find(links, hub)
	for range 3 {
		w.Must(w.Rival.Delete(link))
		w.RunFor(2 * time.Minute)
	}
	w.WantStatus(target, drift.Contested, "link to hub")
}

func TestALinkIsRepairedWhileOtherThingsAreHeld(t *testing.T) {
	w := newWorld(t)
	w.provision()
	w.edit("createRoles: true", "", "Standard_D8s_v5", "Standard_D16s_v5")
	w.networks("", "10.1.0.4")
	w.ARM.Inject(arm.Fault{Match: arm.Match{Kind: arm.List, PathContains: own + "/providers/Microsoft.Network/privateDnsZones"}, Times: arm.Always})
	w.Must(w.Rival.Delete(w.find(assignments, zoneContributor)))
	w.Must(w.Rival.Delete(w.find(links, hub)))
	w.Rest()
	w.wantWrites("virtualNetworkLinks")
	w.WantStatus(target, drift.Held, "not peered", "az role assignment create", "vmSize")
}

func TestWhatIsNotOursIsLeftAlone(t *testing.T) {
	bothWays(t, func(w *world) {
		w.edit("    count: 3\n", "    count: 3\n    kubernetesVersion: \"1.33\"\n")
		w.provision()
		w.tamper(work, `"count":7,"nodeLabels":{"theirs":"x"},"nodeTaints":["a=b:NoExecute","tier=payments:NoSchedule"]`)
		w.tamper(system, `"enableAutoScaling":true,"minCount":1,"maxCount":9,"count":5,"orchestratorVersion":"1.34.1"`)
		w.Must(w.Rival.Do("PUT", cluster+"/agentPools/theirs", `{"properties":{"mode":"User"}}`))
		w.Rest()
		w.tamper(cluster, `"kubernetesVersion":"1.34.1"`)
		w.Must(w.Rival.Delete(w.find(links, spoke)))
		w.Must(w.Rival.Delete(w.ARM.ResourceIDs("Microsoft.Network/privateDnsZones/A")[0]))
		w.Rest()
		w.wantWrites()
		w.wantConverged()
		w.WantText(words(w.plan()), "node pool theirs is not declared", "runs Kubernetes 1.34.1", "an autoscaler sets the count of node pool system")

		w.Must(w.Rival.Delete(system))
		w.Rest()
		w.wantWrites("pool system")
		w.wantValue(system, "properties.orchestratorVersion", `"1.34.1"`)
	})
}

func TestAnUpdateKeepsWhatIsNotDeclared(t *testing.T) {
	bothWays(t, func(w *world) {
		w.provision()
		w.tamper(work, `"count":7,"nodeLabels":{"theirs":"x"},"nodeTaints":["a=b:NoExecute","tier=payments:NoSchedule"],"upgradeSettings":{"drainTimeoutInMinutes":45}`)
		w.Rest()
		w.Must(w.Rival.Do("PATCH", cluster, `{"tags":{"Team":"payments","cost":"7"},"properties":{"addonProfiles":{"policy":{"enabled":true}}}}`))
		w.Rest()
		w.wantWrites()
		w.edit("{team: payments}", "{team: cards}\npublicFqdn: true", "count: 3", "count: 4", "max: 10", "max: 20", "33%", "50%", "{tier: payments}", "{tier: cards}", "tier=payments", "tier=cards")
		w.resync()
		for _, call := range w.ARM.Calls().Writes() {
			if call.IfMatch == "" {
				w.Errorf("%s could overwrite somebody's change", call.Path)
			}
		}
		w.wantWrites("managedClusters", "PATCH managedClusters", "pool system", "pool work")
		w.wantValue(cluster, "tags", `{"Team":"cards","cost":"7"}`)
		w.wantValue(cluster, "properties.addonProfiles.policy.enabled", "true")
		w.wantValue(cluster, "properties.apiServerAccessProfile.enablePrivateClusterPublicFQDN", "true")
		w.wantValue(system, "properties.count", "4")
		w.wantValue(work, "properties.count", "7")
		w.wantValue(work, "properties.maxCount", "20")
		w.wantValue(work, "properties.nodeLabels", `{"theirs":"x","tier":"cards"}`)
		w.wantValue(work, "properties.nodeTaints", `["a=b:NoExecute","tier=cards:NoSchedule"]`)
		w.wantValue(work, "properties.upgradeSettings", `{"drainTimeoutInMinutes":45,"maxSurge":"50%"}`)
		w.wantConverged()
	})
}

func TestTheControlPlaneIsUpgradedFirstAndOneMinorAtATime(t *testing.T) {
	w := newWorld(t)
	w.provision()
	w.edit(`"1.33"`, `"1.35"`)
	w.force()
	w.wantWrites()
	w.WantStatus(target, drift.Held, "declare kubernetesVersion: 1.34 first")

	w.edit(`"1.35"`, `"1.34"`, "    count: 3\n", "    count: 3\n    kubernetesVersion: \"1.34\"\n")
	w.resync()
	w.wantWrites("managedClusters", "pool system")
	w.wantValue(work, "properties.orchestratorVersion", `"1.33"`)
	w.WantText(words(w.plan()), "node pool work runs Kubernetes 1.33.4")
	w.wantConverged()
}

func TestAFailedUpgradeGoesNoFurther(t *testing.T) {
	bothWays(t, func(w *world) {
		w.provision()
		w.ARM.Inject(arm.Fault{Match: arm.Match{Kind: arm.Write, PathContains: "/agentPools/system"}, Effect: arm.StoreThenFail, Code: "UpgradeFailed"})
		w.edit(`"1.33"`, `"1.34"`, "    count: 3\n", "    count: 3\n    kubernetesVersion: \"1.34\"\n", "    maxSurge", "    kubernetesVersion: \"1.34\"\n    maxSurge")
		w.resync()
		w.resync()
		w.wantWrites("managedClusters", "pool system")
		w.WantStatus(target, drift.Failed, "node pool system is Failed", "UpgradeFailed", "--force")
		w.force()
		w.wantWrites("pool system", "pool work")
		w.wantConverged()
	})
}

func TestWhatTakesNodesAwayNeedsForce(t *testing.T) {
	w := newWorld(t)
	w.provision()
	w.tamper(system, `"count":9`)
	w.tamper(work, `"count":15,"maxCount":20`)
	w.Rest()
	w.wantWrites()
	w.WantStatus(target, drift.Held, "system has 9 nodes, and the declaration allows 3", "work has 15 nodes")
	w.force()
	w.wantWrites("pool system", "pool work")
	w.wantConverged()

	w.tamper(system, `"count":9`)
	w.Rest()
	w.wantWrites()
	w.edit("count: 3", "count: 9", zone, "none\npublicFqdn: true", hubLines, "")
	w.resync()
	w.WantStatus(target, drift.Held, "reimages every node")
	w.wantValue(cluster, "properties.apiServerAccessProfile.privateDNSZone", `"`+zone+`"`)
	w.force()
	w.wantValue(cluster, "properties.apiServerAccessProfile.privateDNSZone", `"none"`)
	w.wantConverged()
}

func TestWhatCannotChangeInPlaceIsHeld(t *testing.T) {
	w := newWorld(t)
	w.provision()
	declared := w.text
	for field, edits := range map[string][]string{
		"privateDnsZone":           {"/privatelink.", "/other.privatelink."},
		"identity":                 {"id-payments", "id-other"},
		"privateCluster":           {"privateCluster: true\nprivateDnsZone: " + zone + "\n" + hubLines, ""},
		"dnsPrefix":                {"tags:", "dnsPrefix: other\ntags:"},
		"nodeResourceGroup":        {"tags:", "nodeResourceGroup: other\ntags:"},
		"sshPublicKey":             {"tags:", "sshPublicKey: ssh-rsa AAAA\ntags:"},
		"network.podCidr":          {"192.168.0.0/16", "192.168.0.0/17"},
		"network.policy":           {"network:\n", "network:\n  policy: calico\n"},
		"vmSize of node pool work": {"Standard_D8s_v5", "Standard_D16s_v5"},
		"zones of node pool":       {"[1, 2, 3]", "[1]"},
		"maxPods of node pool":     {"count: 3", "count: 3\n    maxPods: 50"},
	} {
		w.text = declared
		w.edit(edits...)
		w.force()
		w.wantWrites()
		w.WantStatus(target, drift.Held, field, "cannot be changed in place")
	}
}

func TestAStoppedClusterIsNotWoken(t *testing.T) {
	w := newWorld(t)
	w.provision()
	w.tamper(cluster, `"powerState":{"code":"Stopped"}`)
	w.Rest()
	w.tamper(system, `"count":0`)
	w.Rest()
	w.wantWrites()
	w.wantConverged()
	w.edit("33%", "50%")
	w.resync()
	w.wantWrites()
	w.WantStatus(target, drift.Held, "az aks start --name payments")
}

func TestATeardownIsNotFought(t *testing.T) {
	testenv.Long(t)
	for name, doomed := range map[string]string{"cluster": cluster, "group": group} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(w *world) {
				w.provision()
				w.Must(w.Rival.Delete(doomed))
				w.Must(w.Rival.Delete(w.find(assignments, zoneContributor)))
				w.Deliver()
				w.WantStatus(target, drift.Held, "being deleted")
				w.Rest()
				w.Must(w.Rival.Delete(zone))
				w.RunFor(48 * time.Hour)
				w.Sweep()
				w.Rest()
				w.WantResult(w.Apply(drift.Job{})[0], drift.Held, "once existed", "--force")
				w.wantWrites()

				w.ARM.DelayRoles(10 * time.Minute)
				if doomed == cluster {
					w.force()
				} else {
					w.WantResult(w.Apply(drift.Job{Targets: []string{target}, Force: true})[0], drift.Corrected)
					w.Rest()
				}
				w.wantConverged()
				w.Must(w.Rival.Delete(cluster))
				w.Rest()
				w.wantWrites()
				w.WantStatus(target, drift.Held, "once existed")
			})
		})
	}
}

func TestAClusterThatIsDeletedBeforeAnyPassHasSeenItStaysDeleted(t *testing.T) {
	w := newWorld(t)
	w.networks("Connected")
	w.ARM.LoseEvents(arm.Always)
	w.Resync(target)
	if !w.Until(time.Hour, func() bool { return slices.Contains(w.writes(), "managedClusters") }) {
		t.Fatalf("the cluster is not created: %q", w.writes())
	}
	w.Advance(time.Hour)
	w.Must(w.Rival.Delete(cluster))
	w.Advance(time.Hour)
	w.ARM.ResetCalls()
	w.Rest()
	w.WantStatus(target, drift.Held, "once existed")
	w.wantWrites()
}

func TestAnotherClusterNameIsANewCluster(t *testing.T) {
	w := newWorld(t)
	w.provision()
	w.edit("tags:", "clusterName: second\ntags:")
	w.resync()
	w.WantStatus(target, drift.Held, "this would create a second one")
	w.force()
	w.wantWrites("managedClusters", "pool work")
	w.force()
	w.wantConverged()
}

func TestALiveClustersZoneAndIdentityAreNotReplaced(t *testing.T) {
	for _, id := range []string{zone, identity} {
		t.Run(id[strings.LastIndex(id, "/")+1:], func(t *testing.T) {
			w := newWorld(t)
			w.provision()
			w.Must(w.Rival.Delete(id))
			w.Rest()
			w.WantStatus(target, drift.Held, "is gone from under the cluster", "az aks update")
			w.force()
			w.wantWrites()
		})
	}
}

func TestAnIdentityOrZoneThatIsCreatedAgainIsNotTakenForTheOld(t *testing.T) {
	w := newWorld(t)
	w.provision()
	w.Must(w.Rival.Delete(zone))
	w.Rest()
	w.Must(w.Rival.Do("PUT", zone, `{"location":"global"}`))
	w.Rest()
	w.WantText(words(w.plan()), "lacks the API's record", "az aks update")

	w.Must(w.Rival.Delete(identity))
	w.Rest()
	w.Must(w.Rival.Do("PUT", identity, `{"location":"eastus"}`))
	w.Rest()
	w.WantStatus(target, drift.Held, "id-payments has been created again", "az aks update")
	w.force()
	w.wantConverged()
}

func TestAuditModeWritesNothing(t *testing.T) {
	w := newWorld(t)
	w.edit("tags:", "mode: audit\ntags:")
	w.force()
	w.wantWrites()
	w.WantStatus(target, drift.Drifted, "audit")
}

func TestOnlyItsOwnEventsConcernACluster(t *testing.T) {
	w := newWorld(t)
	const role = "/providers/" + assignments + "/x"
	for id, want := range map[string]bool{
		cluster: true, work: true, identity: true, group: true, zone: true, zone + "/virtualNetworkLinks/x": true, hub + "/virtualNetworkPeerings/x": true, spoke: true,
		own + "/resourceGroups/old" + zonePath + "/virtualNetworkLinks/x": true, zone + role: true, hubGroup + role: true, own + role: true,
		cluster + "2": false, zone + "/A/api": false, zone + "2": false, hub + "2": false, group + role: false, cluster + role: false, hubGroup: false,
	} {
		event := message.Message{Event: &message.Event{Resource: strings.ToLower(id)}}
		if got := len(aks.New(kind.Clients{}).Route(w.Declared.Load(), event)) > 0; got != want {
			t.Errorf("%s: got %t", id, got)
		}
	}
}

func TestSomebodyElsesFailedClusterGetsItsLinkAndWaitsForForce(t *testing.T) {
	w := newWorld(t)
	w.Must(w.ARM.AddResource(identity, ""))
	w.Must(w.ARM.AddResource(zone, ""))
	w.assign(spoke, networkContributor)
	w.assign(zone, zoneContributor)
	text, err := aks.Render(w.Declared.Load(), "payments")
	w.Must(err)
	var rendered struct {
		Requests []struct{ Body json.RawMessage }
	}
	w.Must(json.Unmarshal(text, &rendered))
	w.ARM.LoseEvents(arm.Always)
	w.Must(w.Rival.Do("PUT", cluster, string(rendered.Requests[6].Body)))
	w.Advance(time.Hour)
	w.ARM.LoseEvents(0)

	w.resync()
	w.wantWrites("virtualNetworkLinks")
	w.WantStatus(target, drift.Failed, "cluster payments is Failed", "--force")
	w.force()
	w.wantWrites("managedClusters", "pool work")
	w.wantConverged()
}

func TestClustersShareAZoneAndItsLink(t *testing.T) {
	bothWays(t, func(w *world) {
		w.Declare(w.text + "---\n" + strings.ReplaceAll(w.text, "payments", "orders"))
		w.Resync()
		w.Rest()
		w.Must(w.Rival.Delete(w.find(links, hub)))
		w.Rest()
		w.find(links, hub)
		w.writes()
		for _, result := range w.Plan(drift.Job{}) {
			w.WantResult(result, drift.InSync)
		}
		w.Resync()
		w.Rest()
		w.wantWrites()
	})
}

func TestAnUpdateThatARivalOverwritesBeforeItIsSeenIsMadeAgain(t *testing.T) {
	w := newWorld(t)
	w.provision()
	w.edit("{tier: payments}", "{tier: cards}")
	w.Resync(target)
	w.wantWrites("pool work")
	w.Advance(time.Hour)
	w.tamper(work, `"nodeLabels":{"tier":"theirs"}`)
	w.Advance(time.Hour)
	w.Rest()
	w.wantValue(work, "properties.nodeLabels", `{"tier":"cards"}`)
}
