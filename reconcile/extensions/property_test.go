package extensions_test

import (
	"flag"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
	"holdfast/internal/test/testenv"
	"holdfast/reconcile/extensions"
)

// TestMain seeds the properties. Flags on the command line still override these.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "1500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func enforced(plan drift.Plan) []drift.Change {
	return slices.DeleteFunc(slices.Clone(plan.Changes), func(c drift.Change) bool { return c.ReportOnly })
}

// world is declarations, a scale set and what is remembered of it.
type world struct {
	t             *rapid.T
	sets          []*spec.ExtensionSet
	before, azure model
	memos         map[string]drift.Memo
}

func anyWorld(t *rapid.T) *world {
	w := &world{t: t, sets: anySets(t), before: anyModel(t), memos: anyMemos(t)}
	w.azure = maps.Clone(w.before)
	t.Logf("declared %s\nlive %s", jsonvalue.Encode(w.sets), jsonvalue.Encode(w.before))
	return w
}

// plan also checks that planning leaves its inputs as they were, since passes share them.
func (w *world) plan() drift.Plan {
	set, lists := &fleet.Resource{Extensions: w.azure.read()}, map[string][]*drift.DesiredExtension{}
	for _, declared := range w.sets {
		lists[declared.Name] = at("v1")(declared)
	}
	inputs := func() string { return string(jsonvalue.Encode([]any{set.Extensions, w.sets, lists})) }
	before := inputs()
	desired := extensions.Merge(set, w.sets, func(s *spec.ExtensionSet) []*drift.DesiredExtension { return lists[s.Name] }, false)
	merged := string(jsonvalue.Encode(desired))
	plan := extensions.Plan(desired, set.Extensions, func(key string) drift.Memo { return w.memos[key] })
	if inputs() != before || string(jsonvalue.Encode(desired)) != merged {
		w.t.Fatal("planning changed its inputs")
	}
	return plan
}

func (w *world) delete(change drift.Change) {
	if err := w.azure.delete(change.Name); err != nil {
		w.t.Fatalf("Azure refuses to delete %s: %v", change.Name, err)
	}
}

func (w *world) put(change drift.Change) {
	if err := w.azure.put(change.Body, string(change.Desired.ProtectedSettings)); err != nil {
		w.t.Fatalf("Azure refuses to put %s: %v", change.Name, err)
	}
	if change.Desired.Protected() {
		w.memos[change.Key()] = drift.Memo{Ours: true}
	}
}

func TestApplyingAPlanLeavesNothingToDo(t *testing.T) {
	testenv.Long(t) // fewer cases would not reach a replacement
	actions := map[drift.Action]int{}
	rapid.Check(t, func(t *rapid.T) {
		w := anyWorld(t)
		changes := enforced(w.plan())
		for _, change := range changes {
			actions[change.Action]++
			if change.Deletes() {
				w.delete(change)
			}
			if change.Action != drift.Remove {
				w.put(change)
			}
		}
		plan := w.plan()
		if left := enforced(plan); len(left) > 0 {
			t.Fatalf("after %q there is still %q", describe(changes), describe(left))
		}
		w.expectSettled(plan)
	})
	if len(actions) != 4 {
		t.Errorf("the cases tried only %v", actions)
	}
}

func TestPlanningAgainAfterEachWriteEndsToo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := anyWorld(t)
		written := map[string]bool{}
		plan := w.plan()
		for ; len(enforced(plan)) > 0; plan = w.plan() {
			change := enforced(plan)[0]
			write := "put " + lower(change.Name)
			if change.Deletes() {
				write = "delete " + lower(change.Name)
				w.delete(change)
			} else {
				w.put(change)
			}
			if written[write] {
				t.Fatalf("a second %s, after %v", write, written)
			}
			written[write] = true
		}
		w.expectSettled(plan)
	})
}

// expectSettled reads the declarations for itself, without the planner's help.
func (w *world) expectSettled(plan drift.Plan) {
	mentioned, pruning := map[string]bool{}, true
	for _, set := range w.sets {
		pruning = pruning && set.Undeclared == spec.Remove && set.Mode == spec.Enforce
		for _, e := range set.Extensions {
			for _, word := range append([]string{e.Name, e.Publisher + "/" + e.Type}, e.Aliases...) {
				mentioned[lower(word)] = mentioned[lower(word)] || set.Mode == spec.Enforce
			}
			if len(plan.Holds) == 0 && set.Mode == spec.Enforce {
				w.expectAsDeclared(e)
			}
		}
	}
	for name, old := range w.before {
		now, stays := w.azure[name]
		untouched := cmp.Equal(old, now)
		switch {
		case old.Type == "ServiceFabricNode" && now.Type != old.Type:
			w.t.Fatalf("the Service Fabric node %s was removed", name)
		case mentioned[name] || mentioned[handlerOf(old.Extension)] || untouched:
		case stays || !pruning || old.Type == "ApplicationHealthLinux":
			w.t.Fatalf("the undeclared %s was touched: %s", name, cmp.Diff(old, now))
		}
	}
}

func (w *world) expectAsDeclared(e spec.Extension) {
	var found *stored
	for name, has := range w.azure {
		if handlerOf(has.Extension) == lower(e.Publisher+"/"+e.Type) || e.Publisher == "" && name == lower(e.Name) {
			found = &has
		}
	}
	switch {
	case e.Absent != (found == nil):
		w.t.Fatalf("nothing is held, yet %s (absent: %t) is %+v", e.Name, e.Absent, found)
	case e.Absent:
	case found.Version[0] != e.Version[0], e.Settings != nil && !jsonvalue.Equal(e.Settings, found.Settings):
		w.t.Fatalf("nothing is held, yet %s is %+v", e.Name, found)
	case e.ProtectedSettings != nil && len(found.ForceUpdateTag) == 36 && found.Secret != string(e.ProtectedSettings):
		w.t.Fatalf("%s has our mark without our secrets", e.Name)
	}
}
