package simulation

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"holdfast/internal/test/testenv"
	"holdfast/internal/test/testenv/assert"
)

var removeGuards = flag.Bool("guards", false, "remove each guard in turn, and expect the simulation to notice")

// guard is a piece of the engine. In its stead, OFF is true while it is removed.
type guard struct {
	name, file, code, instead string
}

// unless is a guard that ends in a condition, which is false once it is removed.
func unless(name, file, code string) guard { return guard{name, file, code, code + " && !OFF"} }

// always is one whose condition is then true.
func always(name, file, code string) guard { return guard{name, file, code, code + " || OFF"} }

// skips is a guard that is a whole function, which then returns a result at once.
func skips(name, file, signature, result string) guard {
	return guard{name, file, signature + " {", signature + " { if OFF { return " + result + " };"}
}

const ofStep = "(in *kind.Input, step *kind.Step) *drift.Condition"

var guards = []guard{
	unless("lease", "pass.go", "if record.Leased(now)"),
	{"intent-first", "execute.go", "p.saveLeased(leased); err != nil", "p.saveLeased(leased); err != nil && !OFF"},
	{"write-deadline", "execute.go", "p.engine.Options.Lease/2)", "map[bool]time.Duration{false: p.engine.Options.Lease / 2, true: time.Hour}[OFF])"},
	unless("audit", "engine.go", "AuditOnly:     options.AuditOnly"),
	unless("audit-of-kinds", "evaluate.go", "Audit:   env.AuditOnly"),
	always("pause", "kind/input.go", "if pause == nil"),
	skips("write-tokens", "guards.go", "func overBudget"+ofStep, "nil"),
	skips("retry-after", "guards.go", "func backingOff(in *kind.Input, _ *kind.Step) *drift.Condition", "nil"),
	{"follow-up", "save.go", "needsFollowUp := ", "if OFF && result.Next.IsZero() { result.Next = p.Now.Add(time.Hour) }; needsFollowUp := "},
	{"admission", "execute.go", "if !gate.Open {", "if !gate.Open && !OFF {"},

	unless("canary", "rollout/gate.go", "if taken > 0"),
	always("cap", "rollout/gate.go", "if taken < share"),
	unless("waves", "rollout/gate.go", "if counted.Unfinished > 0"),
	always("proof", "rollout/gate.go", "if !w.declared"),
	unless("approval", "rollout/gate.go", "w.Approval && !v.isOpened(name)"),
	always("soak", "rollout/gate.go", "if soak == 0"),
	always("after", "rollout/service.go", "if v.revision.Earlier == nil"),
	always("fallback", "planner/fallback.go", "if extension.Absent"),
	unless("stop", "rollout/service.go", "if stopping != nil && !q.Force"),
	always("one-machine-first", "rollout/batch/batch.go", "if len(p.rollout.Verified) > 0"),
	{"batch-size", "rollout/batch/batch.go", "if p.Set.Flexible {", "if OFF && len(p.rollout.Verified) > 0 { size++ }; if p.Set.Flexible {"},
	unless("failure-stops-rollout", "rollout/batch/plan.go", `stops := p.rollout.Failure == ""`),
	unless("safe-upgrade", "rollout/batch/obstacles.go", "len(effects) > 0"),
	unless("protected", "rollout/batch/obstacles.go", "case m.Protected"),

	always("busy", "planner/preflight.go", "if !state.Busy()"),
	unless("pause-tag", "planner/guards.go", "return tagged"),
	always("inline", "planner/model.go", `if hazard == ""`),
	unless("daily-check", "planner/check.go", "expired := !p.Now.Before(last.Due)"),
	always("whole-secret", "secrets/reader.go", "if desired == nil"),
	{"redaction", "secrets/tracker.go", "return azure.OneLine(redactor()", "if OFF { return text }; return azure.OneLine(redactor()"},

	{"node-failure", "cloudconfig/batches.go", "batch = batch[:min(size, len(batch))]", "if !OFF { batch = batch[:min(size, len(batch))] }"},
	{"if-match", "aks/pools.go", "etag: live.known.Properties.ETag}", "etag: map[bool]string{false: live.known.Properties.ETag}[OFF]}"},
	{"control-plane", "cluster/controlplane.go", "lost, left := p.recordControlPlane()",
		"lost, left := p.recordControlPlane(); if OFF { lost, left, p.state.Founded, p.state.Founding = nil, 0, false, true }"},
}

// listedGuards gives, for each function in the engine's lists of guards,
// its name above or, where no history shows its absence, a test that does.
var listedGuards = map[string]string{
	"inAuditMode":          "audit-of-kinds",
	"paused":               "pause",
	"pausedChange":         "pause",
	"backingOff":           "retry-after",
	"awaitsTurn":           "TestAKindGetsWaves",
	"hadNoEffect":          "TestAKindsStepWithNoEffectIsNotRepeated",
	"inConflict":           "TestAKindsTargetBecomesContested",
	"outsideSubscriptions": "TestAKindWritesInNoOtherSubscription",
	"earlierWrite":         "TestAKindTakesOneStepAtATime",
	"throttled":            "TestRetryAfterBindsEveryHandlerAndEveryTargetOfTheSubscription",
	"isSetAside":           "TestWriteThatChangesNothingIsHeldUntilForced",
	"awaitsSuccessor":      "TestAnOldAgentGoesOnlyOnceItsSuccessorIsHealthyEverywhere",
	"harmsHealth":          "TestHealthSignalsAreGuarded",

	"leftToOwner":            "TestNoMachineIsWrittenToWhereInstancesAreLeftToTheirOwner",
	"blockedOnMachine":       "TestAMachineThatCanTakeNothingIsSaidToBeSoAndCaughtUp",
	"cannotBeGiven":          "TestMembersThatAreLeftToTheirOwnerGetNoPrerequisite",
	"changesDefaultIdentity": "TestAnIdentityThatWouldChangeTheDefaultIsHeldUntilForced",
	"lacksETag":              "TestAnIdentityIsNotWrittenWithoutAnETag",
	"awaitsMembersHealth":    "TestANewPrerequisiteGoesNoFurtherThanAnUnhealthyMember",
}

func TestEachGuardCanStillBeRemoved(t *testing.T) {
	file := overlay(t)
	if testing.Short() {
		return
	}
	build := exec.CommandContext(t.Context(), "go", "build", "-overlay", file, "holdfast/reconcile/...")
	if out, err := build.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestEachListedGuardIsAccountedFor(t *testing.T) {
	var source strings.Builder
	for _, pattern := range []string{"*.go", "*/*.go"} {
		files, _ := filepath.Glob(filepath.Join(testenv.Root(t), "reconcile", pattern))
		for _, file := range files {
			source.Write(assert.Must(os.ReadFile(file)))
		}
	}
	listed := map[string]bool{}
	for _, list := range regexp.MustCompile(`Guards = \[\]\w+\{([^}]*)\}`).FindAllStringSubmatch(source.String(), -1) {
		for _, name := range regexp.MustCompile(`\w+`).FindAllString(strings.ReplaceAll(list[1], "(*planner)", ""), -1) {
			listed[name] = true
			shown := listedGuards[name]
			removed := slices.ContainsFunc(guards, func(g guard) bool { return g.name == shown })
			if !removed && (shown == "" || !strings.Contains(source.String(), "func "+shown+"(")) {
				t.Errorf("nothing shows that the guard %s is needed; add it to listedGuards", name)
			}
		}
	}
	for name := range listedGuards {
		if !listed[name] {
			t.Errorf("%s is in no list of guards", name)
		}
	}
}

// The switches exist only in an overlay of the source, which is built once.
func TestEachGuardIsMissed(t *testing.T) {
	if !*removeGuards {
		t.Skip("make test-guards runs it")
	}
	binary := filepath.Join(t.TempDir(), "simulation.test.exe")
	if out, err := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-overlay", overlay(t), "-c", "-o", binary).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	caught := regexp.MustCompile(`--- FAIL: TestSeeds/(\d+).*\n.*violated: ([^:]+)`)
	for _, g := range guards {
		t.Run(g.name, func(t *testing.T) {
			t.Parallel()
			run := func(without string, args ...string) ([]byte, error) {
				command := exec.CommandContext(t.Context(), binary, append(args, "-test.run=TestSeeds", "-test.failfast", "-test.cpu=1")...)
				command.Env = append(os.Environ(), "SIMULATION_WITHOUT="+without)
				return command.CombinedOutput()
			}
			out, _ := run(g.name, fmt.Sprint("-seed=", *firstSeed), fmt.Sprint("-seeds=", *seeds))
			found := caught.FindSubmatch(out)
			if found == nil {
				t.Fatalf("no invariant was broken:\n%s", out)
			}
			if out, err := run("", "-seeds=1", "-seed="+string(found[1])); err != nil {
				t.Fatalf("seed %s fails with every guard in place:\n%s", found[1], out)
			}
			t.Logf("seed %s breaks %q", found[1], found[2])
		})
	}
}

func overlay(t *testing.T) (file string) {
	dir, sources := t.TempDir(), map[string]string{}
	for _, g := range guards {
		path := filepath.Join(testenv.Root(t), "reconcile", g.file)
		if sources[path] == "" {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			sources[path] = string(data)
		}
		if n := strings.Count(sources[path], g.code); n != 1 {
			t.Errorf("%s has %q %d times, want once", g.file, g.code, n)
		}
		sources[path] = strings.Replace(sources[path], g.code, strings.ReplaceAll(g.instead, "OFF", fmt.Sprintf("(without == %q)", g.name)), 1)
		folder := filepath.Dir(path)
		sources[filepath.Join(folder, "without.go")] = "package " + filepath.Base(folder) + "\nimport \"os\"\nvar without = os.Getenv(\"SIMULATION_WITHOUT\")\n"
	}
	write := func(data []byte) string {
		file, err := os.CreateTemp(dir, "")
		if err == nil {
			_, err = file.Write(data)
			_ = file.Close()
		}
		if err != nil {
			t.Fatal(err)
		}
		return file.Name()
	}
	for path, source := range sources {
		sources[path] = write([]byte(source))
	}
	data, err := json.Marshal(map[string]map[string]string{"Replace": sources})
	if err != nil || t.Failed() {
		t.Fatal("no overlay", err)
	}
	return write(data)
}
