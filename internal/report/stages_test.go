package report

import (
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/report/status"
	"holdfast/internal/state"
	"holdfast/internal/test/testenv/assert"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/rollout"
)

const quotedOutput = "agent failed on instance 0: canary"

// rollouts are sorted by name, as a report has them.
func (w words) rollouts() []rollout.Status {
	waves := []rollout.WaveStatus{
		{Name: w("staging"), Targets: 2, Done: 2, Machines: 6, MachinesDone: 6},
		{Name: "prod", Targets: 40, Machines: 400},
	}
	failures := []rollout.Failure{{Target: "rg/web", Reason: quotedOutput}}
	cause := "it failed on rg/web (" + quotedOutput + ")"
	undo := state.Action{At: now, Action: "undo", By: "onFailure: rollback", Reason: cause}
	return []rollout.Status{
		{Name: "ExtensionSet/done", Status: rollout.Done, Waves: waves[:1]},
		{
			Name: "ExtensionSet/edr", Status: rollout.AwaitingApproval, Code: drift.AwaitingApproval, Waves: waves,
			Changes: []string{"edr 3.2 → 4.0"},
			Reason:  "the wave " + w("prod (eu)") + " waits for approval; holdfast rollout promote ExtensionSet/edr gives it",
			Command: "holdfast rollout promote ExtensionSet/edr",
		},
		{Name: "ExtensionSet/idle", Status: rollout.Blocked, Code: drift.RolloutBlocked, Reason: "it matches no target"},
		{
			Name: "ExtensionSet/login", Status: rollout.Soaking, Code: drift.Soaking, Waves: waves,
			Reason:  "it soaks on " + w("staging"),
			Until:   now.Add(time.Hour),
			Command: "holdfast rollout promote ExtensionSet/login",
		},
		{
			Name: "ExtensionSet/monitor", Status: rollout.RolledBack, Code: drift.RolledBack, Waves: waves, Failures: failures,
			Reason:  rollout.RollbackMessage(state.Rollback{Name: "monitor", Action: undo}),
			Actions: []state.Action{undo},
		},
		{
			Name: "ExtensionSet/tools", Status: rollout.Stopped, Code: drift.RevisionStopped, Waves: waves, Failures: failures,
			Reason:  "this revision is stopped, because " + cause,
			Command: "holdfast rollout retry ExtensionSet/tools",
		},
	}
}

func rolloutsMarkdown(t *testing.T, all []rollout.Status) string {
	t.Helper()
	return written(t, func(w io.Writer) error { return StatusMarkdown(w, status.Report{At: now, Rollouts: all}) })
}

func TestMarkdownShowsOpenRolloutsWithTheMostUrgentFirst(t *testing.T) {
	text := rolloutsMarkdown(t, words(asIs).rollouts())
	names := regexp.MustCompile(`(?m)^ExtensionSet/\w+  \S+$`).FindAllString(text, -1)
	assert.Equal(t, "the order", strings.Join(names, ", "),
		"ExtensionSet/tools  stopped, ExtensionSet/monitor  rolled-back, ExtensionSet/edr  awaiting-approval, ExtensionSet/login  soaking")
	assert.Contains(t, "the report", text,
		"; a rollout is stopped; a declaration is rolled back\n",
		"edr 3.2 → 4.0",
		"0 of 40 targets, 0 of 400 machines",
		"The wave prod (eu) waits for approval; holdfast rollout promote ExtensionSet/edr gives it.",
		"To go on: holdfast rollout retry ExtensionSet/tools")
	assert.Equal(t, "headings without an open rollout", strings.Count(rolloutsMarkdown(t, words(asIs).rollouts()[:1]), "Rollouts"), 0)
}

func TestMarkdownLeavesOutWhatARolloutQuotes(t *testing.T) {
	all := words(asIs).rollouts()
	text := rolloutsMarkdown(t, all)
	assert.Equal(t, "quotations", strings.Count(text, "canary"), 0)
	assert.Equal(t, "failures", strings.Count(text, "Failed on rg/web: agent failed on instance 0 …"), 2)
	assert.Equal(t, "the report's own failure", all[5].Failures[0].Reason, quotedOutput)
}

func TestAWavesNameCannotLeaveItsBlock(t *testing.T) {
	odd := words(func(string) string { return "```\n``` @everyone" })
	text := rolloutsMarkdown(t, odd.rollouts())
	fences := regexp.MustCompile("(?m)^ *```").FindAllString(text, -1)
	assert.Equal(t, "fences", len(fences), 2)
	assert.Contains(t, "the report", text, "@everyone")
}

func TestMarkdownKeepsAGateWholeAndCutsAStop(t *testing.T) {
	const message = "the rollout is blocked: nothing has run it"
	for code, whole := range map[drift.Code]bool{
		drift.AwaitingWave:       true,
		drift.AwaitingApproval:   true,
		drift.AwaitingSlot:       true,
		drift.RolloutBlocked:     true,
		drift.Soaking:            true,
		extensions.CannotRestore: true,
		extensions.LeftBehind:    true,
		drift.RevisionStopped:    false,
		drift.RolledBack:         false,
	} {
		text := markdownOf(t, []drift.Result{drift.NewResult(set("web"), drift.Condition{Status: drift.Held, Code: code, Message: message})})
		assert.Equal(t, string(code), strings.Contains(text, message), whole)
	}
}
