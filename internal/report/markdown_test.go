package report

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"holdfast/internal/drift"
	"holdfast/internal/test/testenv/assert"
	"holdfast/reconcile/rollout/batch"
)

func markdownOf(t *testing.T, results []drift.Result) string {
	t.Helper()
	return written(t, func(w io.Writer) error { return OutcomeMarkdown(w, drift.Report{Results: results}, nil) })
}

func TestAPlanAsMarkdownHasTheWorstFirst(t *testing.T) {
	text := strings.ReplaceAll(form(t, "plan markdown"), "`", "'")
	assert.Contains(t, "the plan", text, `## Holdfast: 2 of 3 targets not as declared; not all could be read

| Status | Targets |
|---|--:|
| held | 1 |
| drifted | 1 |
| in-sync | 1 |
`, `
### 'rg/web': held

- 'paused' ('Paused')
- 'outside the window' ('OutsideWindow')

'''diff
+ add login  Contoso/Login 1.10
+     settings: {}
! update agent
-     settings.port: (another value)
+     settings.port: 12345678901234567890
-     (1 undeclared field)
- remove oms  (reported only)
! upgrade agent  on 6 instances: 0, 1, 2, 3, 4 and 1 more
'''

### 'Cluster/prod': drifted
`, "+ create pool gpu\n+     sku: \"D4s\"\n")
}

func TestMarkdownCutsWhatAMessageQuotes(t *testing.T) {
	for _, quoting := range []string{"cannot go on: canary", "cannot go on (canary); retry", `cannot go on "canary"`} {
		plan, report := words(asIs).plan(), words(asIs).status()
		plan.Notices, plan.Coverage.Unreadable[0].Reason = []string{quoting}, quoting
		web := &plan.Results[1]
		web.Conditions[1].Message, web.Notices, web.Facts = quoting, []string{quoting}, []string{"canary"}
		report.Results[1].Conditions, report.Results[1].Facts = web.Conditions, web.Facts
		report.Coverage.Unreadable[0].Reason, report.Secrets[0].Error = quoting, quoting
		report.Requirements[0].Shortfalls[2].Detail = quoting

		text := written(t, func(w io.Writer) error { return OutcomeMarkdown(w, plan, nil) }) +
			written(t, func(w io.Writer) error { return StatusMarkdown(w, report) })
		assert.Equal(t, "messages", strings.Count(text, "cannot go on …"), 8)
		assert.Equal(t, "quotations", strings.Count(text, "canary"), 0)
	}
}

func TestTheCodeAndNotTheWordsDecideWhatMarkdownKeepsWhole(t *testing.T) {
	const own = "reported only: ExtensionSet/base has mode: audit"
	for code, want := range map[drift.Code]string{
		drift.ReportOnly:         "- `" + own + "` (`ReportOnly`)\n",
		drift.WriteRefused:       "- `reported only …` (`WriteRefused`)\n",
		batch.UpgradeSideEffects: "- `reported only …` (`UpgradeSideEffects`)\n", // it quotes live sizes and images
		"OfALaterRelease":        "- `reported only …` (`OfALaterRelease`)\n",
		drift.Unclassified:       "- `reported only …`\n",
	} {
		assert.Contains(t, string(code), markdownOf(t, []drift.Result{drift.NewResult(set("web"), drift.Condition{Status: drift.Held, Code: code, Message: own})}), want)
	}
}

func TestAQuotationCannotPassForAnotherReason(t *testing.T) {
	quoting := "agent failed: output" + drift.ReasonSeparator + "canary"
	for _, result := range []drift.Result{
		drift.NewResult(set("web"), drift.Condition{Status: drift.Failed, Code: drift.WriteFailed, Message: quoting}),
		{Target: set("web"), Status: drift.Failed, Reason: quoting},
	} {
		assert.Equal(t, "quotations", strings.Count(markdownOf(t, []drift.Result{result}), "canary"), 0)
	}
}

func TestOutsideTextStaysInCode(t *testing.T) {
	odd := words(func(string) string { return "```\n``` ` @everyone [x](y) <b> |" })
	for _, name := range []string{"plan markdown", "status markdown"} {
		fenced, seen := false, 0
		for line := range strings.Lines(written(t, odd.forms()[name])) {
			seen += strings.Count(line, "@everyone")
			if strings.HasPrefix(strings.TrimSpace(line), "```") {
				fenced = !fenced
			} else if outside := regexp.MustCompile("`[^`]+`").ReplaceAllString(line, ""); !fenced && strings.ContainsAny(outside, "@[<`") {
				t.Errorf("%s: %s", name, line)
			}
		}
		if fenced || seen < 8 {
			t.Errorf("%s: a block is open: %t; the text is there %d times", name, fenced, seen)
		}
	}
}

func TestMarkdownGroupsWhatIsAlikeAndFitsAComment(t *testing.T) {
	results := make([]drift.Result, 10_000)
	for i := range results {
		results[i] = drift.Result{Target: set(fmt.Sprint("s", i)), Status: drift.Drifted, Changes: []drift.Change{{Action: drift.Add, Name: "login"}}}
	}
	text := markdownOf(t, results)
	assert.Contains(t, "alike", text, "### 10000 targets: drifted", "`rg/s19` and 9980 more")
	assert.Equal(t, "diffs", strings.Count(text, "+ add login"), 1)

	for i := range results {
		results[i].Reason = fmt.Sprint("reason ", i)
	}
	results[9999].Status, results[9999].Reason = drift.Failed, strings.Repeat("long ", 50_000)
	text = markdownOf(t, results)
	assert.Contains(t, "all different", text, "### `rg/s9999`: failed", fmt.Sprintf("the details of %d more targets", len(results)-strings.Count(text, "### ")))
	if len(text) > 65_536 {
		t.Errorf("%d bytes", len(text))
	}
}

func TestTheHeadingSaysAllIsWellOnlyIfItIs(t *testing.T) {
	heading := func(text string) string { return strings.SplitN(text, "\n", 2)[0] }
	fine := []drift.Result{{Target: set("web"), Status: drift.InSync}}
	assert.Equal(t, "in sync", heading(markdownOf(t, fine)), "## Holdfast: all as declared")
	assert.Equal(t, "nothing", heading(markdownOf(t, nil)), "## Holdfast: no targets")

	plan, report := words(asIs).plan(), words(asIs).status()
	plan.Results, report.Results = fine, report.Results[:1]
	assert.Equal(t, "a plan that could not read all", heading(written(t, func(w io.Writer) error { return OutcomeMarkdown(w, plan, nil) })),
		"## Holdfast: 1 target as declared; not all could be read")
	assert.Equal(t, "a requirement", heading(written(t, func(w io.Writer) error { return StatusMarkdown(w, report) })),
		"## Holdfast: 1 target as declared; not all could be read; a requirement is not met")
}
