package simulation

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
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

	always("busy", "planner/operations.go", "if !state.Busy()"),
	unless("pause-tag", "planner/target.go", "return tagged"),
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
	"overBudget":           "write-tokens",
	"outsideWindow":        "TestInstancesAreTouchedOnlyInAMaintenanceWindow",
	"pausedChange":         "TestAPauseStopsOnlyWhatItsDeclarationDeclares",
	"changeInConflict":     "TestAConflictBacksOffNamesTheOtherWriterAndEnds",
	"backingOff":           "retry-after",
	"atShutGate":           "TestAKindGetsWaves",
	"hadNoEffect":          "TestAKindsStepWithNoEffectIsNotRepeated",
	"inConflict":           "TestAKindsTargetBecomesContested",
	"outsideSubscriptions": "TestAKindWritesInNoOtherSubscription",
	"earlierWrite":         "TestAKindTakesOneStepAtATime",
	"throttled":            "TestAThrottleOfWritesBindsTheOtherTargetsOfTheSubscription",
	"isSetAside":           "TestWriteThatChangesNothingIsHeldUntilForced",
	"awaitsSuccessor":      "TestAnExtensionThatAzureAlwaysRefusesIsSetAside",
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

// engineSource gives the text of the engine's files and of its kinds', by their paths under reconcile.
func engineSource(t *testing.T) map[string]string {
	root := os.DirFS(filepath.Join(testenv.Root(t), "reconcile"))
	source := map[string]string{}
	for _, pattern := range []string{"*.go", "*/*.go"} {
		for _, file := range assert.Must(fs.Glob(root, pattern)) {
			source[file] = string(assert.Must(fs.ReadFile(root, file)))
		}
	}
	return source
}

// declarationOf finds the one function or method of a name, and returns its file and its signature.
func declarationOf(t *testing.T, source map[string]string, name string) (file, signature string) {
	declaration := regexp.MustCompile(`(?m)^(func (?:\(p \*guards\) )?` + name + `\(.*) \{$`)
	var files []string
	for file, text := range source {
		if !strings.Contains(text, " "+name+"(") {
			continue
		}
		found := declaration.FindStringSubmatch(text)
		if found != nil && (strings.HasPrefix(name, "Test") || strings.HasSuffix(found[1], "*drift.Condition")) {
			files = append(files, file)
			signature = found[1]
		}
	}
	if len(files) != 1 {
		t.Fatalf("%s is declared in %q, and should be so once", name, files)
	}
	return files[0], signature
}

// testedGuards are the listed ones that a test shows to be needed. Each is named after its function.
func testedGuards(t *testing.T, source map[string]string) (tested []guard) {
	for _, name := range slices.Sorted(maps.Keys(listedGuards)) {
		if strings.HasPrefix(listedGuards[name], "Test") {
			file, signature := declarationOf(t, source, name)
			tested = append(tested, skips(name, file, signature, "nil"))
		}
	}
	return tested
}

var (
	guardList = regexp.MustCompile(`Guards = \[\]\w+\{([^}]*)\}`)
	// guardFunction has the signature of one of the loop's guards.
	guardFunction = regexp.MustCompile(`func (\w+)\(\w+ \*kind.Input, \w+ \*kind.Step\) \*drift.Condition \{`)
)

func TestEachListedGuardIsAccountedFor(t *testing.T) {
	source := engineSource(t)
	all := strings.Join(slices.Collect(maps.Values(source)), "\n")
	listed := map[string]bool{}
	for _, list := range guardList.FindAllStringSubmatch(all, -1) {
		for _, name := range regexp.MustCompile(`\w+`).FindAllString(strings.ReplaceAll(list[1], "(*guards)", ""), -1) {
			listed[name] = true
		}
	}
	for name := range listed {
		shown := listedGuards[name]
		switch {
		case strings.HasPrefix(shown, "Test"):
			declarationOf(t, source, shown)
		case !slices.ContainsFunc(guards, func(g guard) bool { return g.name == shown }):
			t.Errorf("nothing shows that the guard %s is needed; add it to listedGuards", name)
		}
	}
	known := slices.Collect(maps.Keys(listedGuards))
	for _, found := range guardFunction.FindAllStringSubmatch(all, -1) {
		known = append(known, found[1])
	}
	for _, name := range known {
		if !listed[name] {
			t.Errorf("%s is in no list of guards", name)
		}
	}
}

func TestEachGuardIsMissedByItsTest(t *testing.T) {
	if !*removeGuards {
		t.Skip("make test-guards runs it")
	}
	source, file := engineSource(t), overlay(t)
	for _, g := range testedGuards(t, source) {
		t.Run(g.name, func(t *testing.T) {
			test := listedGuards[g.name]
			testFile, _ := declarationOf(t, source, test)
			command := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-count=1", "-overlay", file,
				"-run", "^"+test+"$", path.Join("holdfast/reconcile", path.Dir(testFile)))
			command.Env = append(os.Environ(), "SIMULATION_WITHOUT="+g.name)
			if out, _ := command.CombinedOutput(); !bytes.Contains(out, []byte("--- FAIL: "+test)) {
				t.Errorf("%s does not fail without it:\n%s", test, out)
			}
		})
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
	for _, g := range slices.Concat(guards, testedGuards(t, engineSource(t))) {
		original := filepath.Join(testenv.Root(t), "reconcile", g.file)
		if sources[original] == "" {
			data, err := os.ReadFile(original)
			if err != nil {
				t.Fatal(err)
			}
			sources[original] = string(data)
		}
		if n := strings.Count(sources[original], g.code); n != 1 {
			t.Errorf("%s has %q %d times, want once", g.file, g.code, n)
		}
		sources[original] = strings.Replace(sources[original], g.code, strings.ReplaceAll(g.instead, "OFF", fmt.Sprintf("(without == %q)", g.name)), 1)
		folder := filepath.Dir(original)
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
	for original, source := range sources {
		sources[original] = write([]byte(source))
	}
	data, err := json.Marshal(map[string]map[string]string{"Replace": sources})
	if err != nil || t.Failed() {
		t.Fatal("no overlay", err)
	}
	return write(data)
}
