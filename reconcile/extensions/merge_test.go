package extensions_test

import (
	"slices"
	"testing"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/reconcile/extensions"
)

const audit = "mode: audit"

var aks = map[string]string{"aks-managed-poolName": "pool"}

func TestSetsAddUpEachUnderItsOwnMode(t *testing.T) {
	port, renamed := ", settings: {port: 1}", "name: z, publisher: P, type: A, version: '1.2'"
	run(t, []scenario{
		{name: "different extensions", sets: is(set(audit, a), set("", b)), changes: is("add b", "report add a")},
		{name: "the same extension is written once", sets: is(set("", a), set("", a)), changes: is("add a")},
		{name: "fields add up", sets: is(set("", a+port), set("", a+", suppressFailures: true")), live: list(live("a", "A")),
			changes: is("update a: suppressFailures settings.port")},
		{name: "either name will do", sets: is(set("", a+port), set("", renamed)), live: list(live("z", "A")), changes: is("update z: settings.port")},
		{name: "an audited field is not enforced", sets: is(set(audit, a+port), set("", a)), live: list(live("a", "A")),
			changes: is("report update a: settings.port")},
		{name: "an audit does not stop its twin", sets: is(set(audit, a), set("", a)), changes: is("add a")},
		{name: "an audited twin may go by another name", sets: is(set("", a), set(audit, renamed+port)), live: list(live("a", "A")),
			changes: is("report update a: settings.port")},
		{name: "and be depended on by that name", sets: is(set("", a, b+", provisionAfter: [z]"), set(audit, renamed)), changes: is("add a", "add b")},
		{name: "an audit's taken handler holds nothing else", sets: is(set(audit, a+port), set("", b)), live: list(live("theirs", "A")),
			changes: is("add b"), holds: is("a: already has the extension type")},
		{name: "an audited removal is only reported", sets: is(set(audit, "name: a, state: absent")), live: list(live("a", "A")),
			changes: is("report remove a")},
		{name: "AKS is audited", sets: is(set("undeclared: remove", a)), tags: aks, live: list(live("x", "X")),
			changes: is("report add a", "report remove x"), notices: is("allowAKSManaged")},
		{name: "unless that set allows more", sets: is(set("allowAKSManaged: true", a), set("", b)), tags: aks,
			changes: is("add a", "report add b"), notices: is("ExtensionSet/s1 only audits")},
	})
}

func TestSetsThatDisagreeHoldThatExtensionAlone(t *testing.T) {
	for field, pair := range map[string][2]string{
		"state":                   {a, "name: A, state: absent"},
		"publisher and type":      {a, "name: a, publisher: P, type: B, version: '1.2'"},
		"version":                 {a, "name: z, publisher: p, type: a, version: '1.3'"},
		"settings":                {a + ", settings: {x: 1}", a + ", settings: {z: 1}"},
		"autoUpgradeMinorVersion": {a + ", autoUpgradeMinorVersion: true", a + ", autoUpgradeMinorVersion: false"},
		"enableAutomaticUpgrade":  {a + ", enableAutomaticUpgrade: true", a + ", enableAutomaticUpgrade: false"},
		"suppressFailures":        {a + ", suppressFailures: true", a + ", suppressFailures: false"},
		"forceUpdateTag":          {a + ", forceUpdateTag: x", a + ", forceUpdateTag: z"},
		"provisionAfter":          {a + ", provisionAfter: []", a + ", provisionAfter: [b]"},
		"protected settings":      {a + ", protectedSettings: {x: 1}", a + ", protectedSettings: {x: 2}"},
	} {
		t.Run(field, func(t *testing.T) {
			for _, mode := range is("", audit) {
				_, plan := scenario{sets: is(set(mode, pair[0], c), set(mode, pair[1]))}.plan(t)
				expectHolds(t, plan.Holds, is("a: ExtensionSet/s0 and ExtensionSet/s1 disagree on a ("+field+")"))
				if len(plan.Changes) != 1 || plan.Changes[0].Name != "c" {
					t.Errorf("the changes are %q, want only that of c", describe(plan.Changes))
				}
			}
			for _, sets := range [][]string{{set("", pair[0]), set(audit, pair[1])}, {set(audit, pair[1]), set("", pair[0])}} {
				_, plan := scenario{sets: sets, live: list(live("b", "X"))}.plan(t)
				if got := describe(enforced(plan)); len(plan.Holds) > 0 || !slices.Equal(got, is("add a")) {
					t.Errorf("beside an audit, the changes are %q and the holds %+v", got, plan.Holds)
				}
			}
		})
	}
}

func TestAgreeingWithOneExtensionHidesNoDisagreementWithAnother(t *testing.T) {
	have := list(live("a", "A", settings(`{"x":1}`)), live("b", "B"))
	run(t, []scenario{
		{name: "the handler of one and the name of another", sets: is(set("", a, b), set("", "name: b, publisher: P, type: A, version: '1.2'")),
			live: have, holds: is("b: disagree on b (publisher and type)")},
		{name: "a third set that agrees with both", sets: is(set("", a+", settings: {x: 1}"), set("", a+", settings: {x: 2}"), set("", a)),
			holds: is("a: ExtensionSet/s0 and ExtensionSet/s1")},
		{name: "what is disputed is not undeclared", live: have, holds: is("a: (version)"),
			sets: is(set("undeclared: remove", a, b), set("undeclared: remove", "name: a, publisher: P, type: A, version: '2.0'"))},
		{name: "an audit's ban does not have it added twice", sets: is(set("", a), set(audit, "name: a, state: absent")),
			live: have, changes: is("report remove a")},
		{name: "an alias that one keeps and one removes", sets: is(set("", a+", aliases: [old]"), set("", "name: z, aliases: [old], state: absent")),
			live: have, holds: is("a: (state)")},
	})
}

func TestATagInOneSetIsNoDisagreementOnProtectedSettings(t *testing.T) {
	protected := a + ", protectedSettings: {x: 1}"
	merged, plan := scenario{sets: is(set("", protected), set("", protected+", forceUpdateTag: t"))}.plan(t)
	alone, _ := scenario{sets: one(protected + ", forceUpdateTag: t")}.plan(t)
	if len(plan.Holds) > 0 || merged.Extensions[0].Mark != alone.Extensions[0].Mark {
		t.Errorf("holds %+v, mark %s", plan.Holds, merged.Extensions[0].Mark)
	}
}

func TestTheMostCautiousPolicyWins(t *testing.T) {
	type policy struct {
		spec.Undeclared
		spec.Instances
		percent int
		inline  bool
	}
	bold := "undeclared: remove\nwrite: inline\nrollout: {instances: all, batchPercent: 50}"
	pool := map[string]string{"__AzureDevOpsElasticPool": "agents"}
	for name, row := range map[string]struct {
		first, second string
		tags          map[string]string
		want          policy
	}{
		"both bold":            {bold, bold, nil, policy{spec.Remove, spec.InstancesAll, 50, true}},
		"the defaults":         {bold, "", nil, policy{spec.Keep, spec.InstancesSafe, 20, false}},
		"in between":           {bold, "undeclared: report\nrollout: {instances: none, batchPercent: 70}", nil, policy{spec.Report, spec.InstancesNone, 50, false}},
		"an audit":             {bold, bold + "\n" + audit, nil, policy{spec.Report, spec.InstancesAll, 50, true}},
		"a cautious audit":     {bold, audit + "\nundeclared: remove\nrollout: {instances: none, batchPercent: 1}", nil, policy{spec.Report, spec.InstancesAll, 50, false}},
		"an agent pool":        {"", "", pool, policy{spec.Keep, spec.InstancesNone, 20, false}},
		"an agent pool, asked": {bold, bold, pool, policy{spec.Remove, spec.InstancesAll, 50, true}},
	} {
		for _, sets := range [][]string{{set(row.first, a), set(row.second, b)}, {set(row.second, a), set(row.first, b)}} {
			d, _ := scenario{sets: sets, tags: row.tags}.plan(t)
			if got := (policy{d.Undeclared, d.Instances, d.BatchPercent, d.Inline}); got != row.want {
				t.Errorf("%s: got %+v, want %+v", name, got, row.want)
			}
		}
	}
}

func TestAuditOnlyAndAnEmptyListRemoveNothing(t *testing.T) {
	have := list(live("x", "X"))
	for name, desired := range map[string]drift.Desired{
		"audit only": extensions.Merge(&fleet.Resource{}, declare(t, set("undeclared: remove", a)), at("v1"), true),
		"no sets":    extensions.Merge(&fleet.Resource{}, nil, at("v1"), false),
	} {
		plan := extensions.Plan(desired, have, func(string) drift.Memo { return drift.Memo{} })
		if len(plan.Changes) == 0 || len(enforced(plan)) > 0 {
			t.Errorf("%s: the plan is %q", name, describe(plan.Changes))
		}
	}
}
