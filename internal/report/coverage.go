package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/internal/report/status"
)

// Coverage says what the declarations do not reach, naming so many in each
// list. It has no lines where they reach everything.
func Coverage(c status.Coverage, results []drift.Result, shown int) Topic {
	counts := []string{phrase.Count(c.Matched, "target") + " matched"}
	var lines []string
	name := Namer(results, c.Unmatched, c.Excluded)
	list := func(ids []fleet.ID, count, label string) {
		if len(ids) > 0 {
			counts = append(counts, count)
			lines = append(lines, label+": "+listOf(shown, ids, name))
		}
	}
	list(c.Unmatched, fmt.Sprint(len(c.Unmatched), " matched by no ExtensionSet"), "matched by no ExtensionSet")
	list(c.Excluded, fmt.Sprint(len(c.Excluded), " excluded"), "excluded")
	if n := len(c.Unreadable); n > 0 {
		noun := "subscription"
		for _, unreadable := range c.Unreadable {
			lines = append(lines, "could not be read: "+Name(unreadable.Scope)+": "+unreadable.Reason)
			if unreadable.Scope.Group != "" || unreadable.Scope.IsManagementGroup() {
				noun = "scope"
			}
		}
		counts = append(counts, phrase.Count(n, noun)+" unreadable")
	}
	list(c.Unswept, c.CountUnswept()+" not swept", "not swept")
	groupCounts, groupLines := groupCoverage(c, shown)
	counts = append(counts, groupCounts...)
	lines = append(lines, groupLines...)
	if n := len(c.Idle); n > 0 {
		counts = append(counts, phrase.Count(n, "declaration")+" matching nothing")
		lines = append(lines, "matches no target: "+phrase.List(idleNames(c.Coverage), shown))
	}
	if n := len(c.IdleExceptions); n > 0 {
		counts = append(counts, phrase.Count(n, "exception")+" matching nothing")
	}
	for _, e := range c.IdleExceptions {
		lines = append(lines,
			fmt.Sprintf("exception %d matches no target: %s", e.Number, Exception(e.Exception, time.Time{})))
	}
	return Topic{Label: "Coverage: ", Title: strings.Join(counts, ", "), Lines: lines}
}

func idleNames(c drift.Coverage) []string {
	names := slices.Clone(c.Idle)
	for i, name := range names {
		if !strings.Contains(name, "/") {
			names[i] = "ExtensionSet/" + name
		}
	}
	return names
}

// coverage prints nothing where nothing is left out.
func (p *Printer) coverage(c status.Coverage, results []drift.Result) {
	if topic := Coverage(c, results, namesShown); len(topic.Lines) > 0 {
		p.Line("")
		p.topic(bold, topic)
	}
}

func planCoverage(outcome drift.Report) (c status.Coverage) {
	if outcome.Coverage != nil {
		c.Coverage = *outcome.Coverage
	}
	return c
}
