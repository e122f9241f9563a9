package page

import (
	"fmt"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/phrase"
	"holdfast/internal/report"
	"holdfast/internal/report/status"
	"holdfast/internal/state"
)

// alert is a matter of the whole fleet, with lines that open beneath it.
type alert struct {
	Kind  string `json:"kind"`
	Title text   `json:"title"`
	Lines []text `json:"lines"`
	// Declarations are those that the lines name, as an index into data.DeclarationLists.
	Declarations int `json:"sets,omitempty"`
}

func (b *builder) alert(kind, title string, lines []string, sets ...string) alert {
	if len(lines) > mostLines {
		lines = append(lines[:mostLines:mostLines],
			fmt.Sprintf("and %d more, which holdfast status lists", len(lines)-mostLines))
	}
	var names []string
	for _, set := range slices.Compact(slices.Sorted(slices.Values(sets))) {
		if set != "" {
			names = append(names, state.Title(set))
		}
	}
	return alert{Kind: kind, Title: b.text(title), Lines: b.all(lines), Declarations: b.declarationList(names)}
}

func (b *builder) alerts(r status.Report) []alert {
	alerts := []alert{}
	results := report.Results(r)
	for _, q := range r.Requirements {
		topic := report.Requirement(q, results, mostNames)
		alerts = append(alerts, b.alert(map[bool]string{true: "met", false: "unmet"}[q.Met], topic.Title, topic.Lines))
	}
	if n := len(r.Unreadable); n > 0 {
		alerts = append(alerts,
			b.alert("unreadable", phrase.Count(n, "record")+" cannot be read, and the counts leave them out",
				r.Unreadable))
	}
	if stale := r.Stale(); stale != "" {
		alerts = append(alerts, b.alert("stale", "The records are out of date", []string{stale}))
	}
	if r.OwnersUnknown != "" {
		alerts = append(alerts,
			b.alert("owners", "The declarations cannot be read, so their owners are left out",
				[]string{r.OwnersUnknown}))
	}
	alerts = append(alerts, b.coverage(r, results)...)
	alerts = append(alerts, b.exceptions(r, results)...)
	alerts = append(alerts, b.pauses(r)...)
	return append(alerts, b.secrets(r, results)...)
}

func (b *builder) coverage(r status.Report, results []drift.Result) []alert {
	c := r.Coverage
	topic := report.Coverage(c, results, mostNames)
	if len(topic.Lines) == 0 {
		return nil
	}
	kind := "coverage"
	if len(c.Unreadable)+len(c.Unswept)+len(c.Left)+len(c.WithoutEvents) > 0 {
		kind = "unseen-scope"
	}
	sets := slices.Clone(c.Idle)
	for _, exception := range c.IdleExceptions {
		sets = append(sets, exception.Set)
	}
	return []alert{b.alert(kind, topic.Title, topic.Lines, sets...)}
}

func (b *builder) exceptions(r status.Report, results []drift.Result) []alert {
	topic := report.Exceptions(results, r.At, mostNames)
	if len(topic.Lines) == 0 {
		return nil
	}
	var sets []string
	for _, result := range results {
		for _, exception := range result.Exceptions {
			sets = append(sets, exception.Set)
		}
	}
	return []alert{b.alert("exceptions", topic.Title, topic.Lines, sets...)}
}

func (b *builder) pauses(r status.Report) []alert {
	if len(r.Pauses) == 0 {
		return nil
	}
	covered := 0
	for _, t := range r.Results {
		if r.PauseOf(t) != nil {
			covered++
		}
	}
	var lines, sets []string
	for _, pause := range r.Pauses {
		lines = append(lines, report.Pause(pause))
		sets = append(sets, pause.Target.Set)
		if pause.Target.ID.IsDeclaration() {
			sets = append(sets, pause.Target.String())
		}
	}
	title := phrase.Count(len(r.Pauses), "pause") + " in force, on " + phrase.Count(covered, "target")
	if len(r.Pauses) == 1 && r.Pauses[0].Reason != "" {
		title += " (" + report.Clip(r.Pauses[0].Reason, 100) + ")"
	}
	return []alert{b.alert("pause", title, lines, sets...)}
}

// secrets tells of those that are not safe to revoke.
func (b *builder) secrets(r status.Report, results []drift.Result) (alerts []alert) {
	if len(r.Secrets) == 0 {
		return nil
	}
	name := report.Namer(results)
	var others []string
	for _, secret := range r.Secrets {
		var lines []string
		targets := map[string]bool{}
		for _, holder := range secret.Earlier {
			targets[holder.Target.Key()] = true
			lines = append(lines, name(holder.Target)+": "+report.Holding(holder))
		}
		title := fmt.Sprintf("Do not revoke earlier versions of %s yet: %s may hold one, %d on the latest",
			secret.URL, phrase.Count(len(targets), "target"), secret.Current)
		if secret.Error != "" {
			title = "The latest version of " + secret.URL + " is not known"
			lines = append([]string{secret.Error}, lines...)
		}
		switch {
		case len(lines) == 0:
		case len(alerts) < mostAlerts:
			alerts = append(alerts, b.alert("secret", title, lines))
		default:
			others = append(others, title)
		}
	}
	if len(others) > 0 {
		alerts = append(alerts, b.alert("secret", phrase.Count(len(others), "more secret"), others))
	}
	return alerts
}
