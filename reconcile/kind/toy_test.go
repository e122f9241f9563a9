package kind_test

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"holdfast/internal/app"
	"holdfast/internal/azure"
	"holdfast/internal/document"
	"holdfast/internal/drift"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/internal/test/enginetest"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/kind/definition"
	"holdfast/reconcile/rollout"
)

// Toy is a whole kind. It keeps an extension, at one version, in the model of each scale set that it names.

func init() { app.Register(toyKind) }

var toyKind = definition.Kind{
	Declaration: &spec.Kind{Name: "Toy", About: "A toy.", New: func() spec.Draft { return &toy{} }},
	New:         newToys,
}

type toy struct {
	spec.Header
	Version string       `json:"version"`
	On      []fleet.ID   `json:"on"`
	Rollout spec.Rollout `json:"rollout"`
}

func (t *toy) Table() document.Table {
	id := document.Text(func(r *document.Reader, v document.Value) fleet.ID {
		text, _ := r.Text(v)
		id, err := fleet.ParseID(text)
		if err != nil {
			r.Fail(v.Line, err.Error(), "give a scale set's id")
		}
		t.Scopes = append(t.Scopes, id)
		return id
	})
	return document.Table{Fields: []document.Field{
		{Name: "version", About: "Its version.", Required: "add one", Read: document.OneOf("1.0", "2.0").Into(&t.Version)},
		{Name: "on", About: "Its scale sets.", Required: "name one", Read: document.List(id).Into(&t.On)},
		t.RolloutField(&t.Rollout, "How a new version spreads."),
	}}
}

type toys struct {
	kind.Declared
	compute *azure.Compute
}

func newToys(clients kind.Clients) kind.Kind {
	concerns := func(declarations *spec.Declarations, name, resource string) bool {
		declared := spec.Find[*toy](declarations.Targets, name)
		return slices.ContainsFunc(declared.On, func(id fleet.ID) bool { return strings.EqualFold(id.String(), resource) })
	}
	return &toys{Declared: kind.Declared{Name: "Toy", Concerns: concerns}, compute: clients.Compute}
}

type seenToy struct {
	*toys
	declared *toy
	sets     []*fleet.Resource
}

func (k *toys) Observe(ctx context.Context, request kind.Request) (kind.Observation, error) {
	seen := &seenToy{toys: k, declared: spec.Find[*toy](request.Declarations.Targets, request.Target.ID.Name)}
	for _, id := range seen.declared.On {
		set, err := k.compute.ScaleSet(ctx, id)
		if err != nil {
			return nil, err
		}
		seen.sets = append(seen.sets, set)
	}
	return seen, nil
}

func (s *seenToy) Plan(in kind.Input) (plan kind.Plan, err error) {
	revision := rollout.OfParts(s.declared.Head(), s.declared.Digest, s.declared.Rollout)
	for _, set := range s.sets {
		place := revision.PlaceOfPart(set)
		live := fleet.Find(set.Extensions, "toy")
		if live != nil && live.Version == s.declared.Version {
			plan.Progress = append(plan.Progress, rollout.Progress{Place: place, Phase: state.Verified})
			continue
		}
		name := "toy on " + set.ID.Name
		plan.Changes = append(plan.Changes, drift.Change{Action: drift.Create, Name: name})
		if _, guarded := set.Tag("guarded"); guarded && !in.Forced(kind.Hold("guard")) {
			plan.Conditions.Add(drift.Condition{
				Status:  drift.Held,
				Code:    "Guarded",
				Message: "it is guarded; --force releases it",
				Hold:    kind.Hold("guard"),
			})
			continue
		}
		step := s.put(set, name)
		if live != nil { // putting back what is missing is a repair, which waits for no wave
			step.Places = []rollout.Place{place}
		}
		plan.Steps = append(plan.Steps, step)
	}
	return plan, nil
}

func (s *seenToy) put(set *fleet.Resource, name string) kind.Step {
	body := fleet.Extension{
		Name:          "toy",
		ExtensionType: fleet.ExtensionType{Publisher: "Contoso", Type: "toy"},
		Version:       s.declared.Version,
	}
	call := func(ctx context.Context) (azure.Receipt, error) {
		return s.compute.PutExtension(ctx, set.ID, azure.Payload{Extension: body})
	}
	return kind.Step{
		What:        "create " + name,
		Fingerprint: name + " " + body.Version,
		Fixes:       []string{name},
		Touches:     []fleet.ID{set.ID},
		State:       json.RawMessage(`"tried"`),
		Prepare:     func(context.Context) ([]kind.Call, error) { return []kind.Call{call}, nil },
	}
}

// The rest of the file shows what the loop does for it.

func TestMain(m *testing.M) { enginetest.Main(m) }

const (
	ball              = "Toy/ball"
	otherSubscription = "99999999-2222-3333-4444-555555555555"
)

type world struct{ *enginetest.World }

func bothWays(t *testing.T, test func(w world)) {
	enginetest.BothWays(t, func(w *enginetest.World) { test(world{w}) })
}

func (w world) declare(version, more string, on ...string) {
	const form = "{apiVersion: holdfast/v1, kind: Toy, name: ball, version: %q, on: [%s], %s}"
	w.Declare(fmt.Sprintf(form, version, strings.Join(on, ", "), more))
}

// onWeb declares the toy on a new scale set, whose id it returns.
func (w world) onWeb(more string, tags map[string]string) string {
	id := w.Add(arm.ScaleSet{Name: "web", Tags: tags})
	w.declare("1.0", more, id)
	return id
}

// wantWrites checks which scale sets have been written to since the last check.
func (w world) wantWrites(want ...string) {
	w.Helper()
	var got []string
	for _, call := range w.ARM.Calls().Writes() {
		got = append(got, strings.ToLower(path.Base(call.Set)))
	}
	if !slices.Equal(got, want) {
		w.Fatalf("wrote to %q, want %q", got, want)
	}
	w.ARM.ResetCalls()
}

func (w world) wantInSync() {
	w.Helper()
	w.Rest()
	w.ARM.ResetCalls()
	w.Resync(ball)
	w.Sweep()
	w.Rest()
	w.wantWrites()
	w.WantStatus(ball, drift.InSync)
	if record := w.Record(ball); record.Intent != nil || len(record.Places) > 0 || record.Repair != nil {
		w.Fatalf("work is left open: %s", record.Content())
	}
}

func TestAKindIsPlannedAndApplied(t *testing.T) {
	bothWays(t, func(w world) {
		w.onWeb("", nil)
		w.WantResult(w.Plan(drift.Job{})[0], drift.Drifted)
		w.wantWrites()
		w.WantResult(w.Apply(drift.Job{Targets: []string{"toy/BALL"}})[0], drift.Corrected)
		w.wantWrites("web")
		w.wantInSync()
	})
}

func TestAKindGetsEventsSweepsAndResyncs(t *testing.T) {
	bothWays(t, func(w world) {
		id := w.onWeb("", nil)
		w.Sweep()
		w.wantInSync()
		w.Must(w.Rival.DropExtensions(id, "toy"))
		w.Rest()
		w.wantWrites("web")

		for _, trigger := range []func(){
			func() { w.Sweep() },
			func() { w.Resync(ball) },
			func() { w.Resync(arm.DefaultSubscription) },
		} {
			w.RunFor(2 * time.Hour)
			w.ARM.LoseEvents(arm.Always)
			w.Must(w.Rival.DropExtensions(id, "toy"))
			w.Rest()
			w.ARM.LoseEvents(0)
			w.wantWrites()
			trigger()
			w.Rest()
			w.wantWrites("web")
		}
		w.wantInSync()
	})
}

func TestAKindsStateOutlastsItsDeclaration(t *testing.T) {
	bothWays(t, func(w world) {
		w.onWeb("", nil)
		w.Sweep()
		w.wantInSync()
		w.Declared.Store(&spec.Declarations{})
		w.Sweep()
		w.Rest()
		if record := w.Record(ball); record.Status != "" || string(record.KindState) != `"tried"` {
			w.Fatalf("want no status, and the state kept: %s", record.Content())
		}
	})
}

func TestAKindKeepsToTheGuards(t *testing.T) {
	pause := func(w world, id string) { w.Pause(state.Pause{Target: fleet.Target{ID: w.ID(id)}}) }
	for name, c := range map[string]struct {
		more    string
		arrange func(w world, id string)
		status  drift.Status
		code    drift.Code
	}{
		"mode: audit":     {"mode: audit", func(world, string) {}, drift.Drifted, drift.ReportOnly},
		"HOLDFAST_MODE":   {"", func(w world, _ string) { w.Options.AuditOnly = true }, drift.Drifted, drift.ReportOnly},
		"all paused":      {"", func(w world, _ string) { w.Pause(state.Pause{}) }, drift.Held, drift.Paused},
		"paused":          {"", func(w world, _ string) { pause(w, ball) }, drift.Held, drift.Paused},
		"its part paused": {"", pause, drift.Held, drift.Paused},
		"not watched": {"", func(w world, _ string) {
			w.Options.Subscriptions = []string{otherSubscription}
		}, drift.Held, drift.OutsideSubscription},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := world{enginetest.New(t, arm.Switches{})}
			c.arrange(w, w.onWeb(c.more, nil))
			w.Force(ball)
			w.Rest()
			w.wantWrites()
			if record := w.Record(ball); record.Status != c.status || record.Conditions.Find(c.code) == nil {
				t.Errorf("want %s for %s: %s", c.status, c.code, record.Content())
			}
		})
	}
}

func TestAKindWritesInNoOtherSubscription(t *testing.T) {
	w := world{enginetest.New(t, arm.Switches{})}
	other := w.Add(arm.ScaleSet{Name: "other", Subscription: otherSubscription})
	w.declare("1.0", "", other, w.Add(arm.ScaleSet{Name: "web"}))
	w.Resync(ball)
	w.Rest()
	w.wantWrites("web")
	w.WantStatus(ball, drift.Held, "HOLDFAST_SUBSCRIPTIONS")
}

func TestAKindTakesOneStepAtATime(t *testing.T) {
	w := world{enginetest.New(t, arm.Switches{})}
	w.declare("1.0", "", w.Add(arm.ScaleSet{Name: "api"}), w.Add(arm.ScaleSet{Name: "web"}))
	w.Resync(ball)
	w.Resync(ball)
	w.wantWrites("api")
	w.WantResult(w.Plan(drift.Job{})[0], drift.Pending, "waiting for an earlier write")
	w.Rest()
	w.wantWrites("web")
}

func TestForceReleasesAKindsHoldOnce(t *testing.T) {
	bothWays(t, func(w world) {
		id := w.onWeb("", map[string]string{"guarded": ""})
		w.Resync(ball)
		w.WantStatus(ball, drift.Held, "guarded")
		w.Force(ball)
		w.Rest()
		w.wantWrites("web")
		w.Must(w.Rival.DeleteExtension(id, "toy"))
		w.Rest()
		w.wantWrites()
		w.WantStatus(ball, drift.Held, "guarded")
	})
}

func TestAKindGetsWaves(t *testing.T) {
	bothWays(t, func(w world) {
		const waves = "rollout: {waves: [{name: first, match: {names: [test]}, soak: 1h}]}"
		prod := w.Add(arm.ScaleSet{Name: "prod"})
		test := w.Add(arm.ScaleSet{Name: "test"})
		w.declare("1.0", waves, prod, test)
		w.Sweep()
		w.wantInSync()

		w.declare("2.0", waves, prod, test)
		w.Sweep()
		w.RunFor(55 * time.Minute)
		w.wantWrites("test")
		w.WantStatus(ball, drift.Pending, "Toy/ball soaks on first")
		w.RunFor(10 * time.Minute)
		w.wantWrites("prod")
		w.wantInSync()
	})
}

func TestAKindsStepWithNoEffectIsNotRepeated(t *testing.T) {
	bothWays(t, func(w world) {
		w.onWeb("", nil)
		w.ARM.Inject(arm.Fault{Match: arm.Match{Kind: arm.Write}, Effect: arm.Ignore})
		w.Resync(ball)
		w.Rest()
		w.Sweep()
		w.Rest()
		w.wantWrites("web")
		w.WantStatus(ball, drift.Held, "not repeated")
		w.Force(ball)
		w.wantInSync()
	})
}

func TestARefusalTakesBackAKindsState(t *testing.T) {
	bothWays(t, func(w world) {
		w.onWeb("", nil)
		w.ARM.Inject(arm.Fault{Match: arm.Match{Kind: arm.Write}, Status: 403})
		w.Resync(ball)
		w.RunFor(4 * time.Minute)
		w.wantWrites("web")
		w.WantStatus(ball, drift.Failed, "create toy on web")
		if w.Record(ball).KindState != nil {
			w.Fatal("the state of a refused step was kept")
		}
		w.wantInSync()
	})
}

func TestAKindsTargetBecomesContested(t *testing.T) {
	bothWays(t, func(w world) {
		id := w.onWeb("", nil)
		w.Resync(ball)
		for range 3 {
			w.RunFor(3 * time.Minute)
			w.wantWrites("web")
			w.Must(w.Rival.DropExtensions(id, "toy"))
		}
		w.RunFor(4 * time.Minute)
		w.wantWrites()
		w.WantStatus(ball, drift.Contested, "keeps undoing", ball)
		w.wantInSync()
	})
}
