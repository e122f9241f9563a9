package page

import (
	"cmp"
	"fmt"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/phrase"
	"holdfast/internal/report"
	"holdfast/internal/report/status"
	"holdfast/internal/state"
)

// The change log has the latest entries, as many as both limits allow.
const (
	mostChanges   = 10_000
	changesBudget = 1 << 20
	longestChange = 300
)

// event is a time, the texts of a kind, of what happened and of who or what was behind it,
// and the seconds that it took.
type event [5]float64

// changeLog is the fleet's history as far back as Reach.
type changeLog struct {
	// Events are the latest first. Targets gives, for each, its index in the page's targets and then in Gone.
	Events  []event  `json:"events"`
	Targets []int    `json:"targets"`
	Gone    []target `json:"gone"`
	// Omitted counts the earlier entries that there is no room for.
	Omitted int `json:"omitted"`
}

func (b *builder) history(entries []state.Entry) (out []event) {
	for i := range slices.Backward(entries) {
		out = append(out, b.event(&entries[i], longestText))
	}
	return out
}

func (b *builder) event(entry *state.Entry, longest int) event {
	kind := entry.Kind
	if entry.Planned && kind == string(drift.Drifted) {
		kind = "planned"
	}
	b.spent += tupleSize
	return event{
		float64(unix(entry.At)),
		float64(b.text(kind)),
		float64(b.text(report.Clip(entry.Describe(), longest))),
		float64(b.text(behind(entry))),
		tenths(entry.Seconds),
	}
}

// behind names the other writer of a drift, or the actor and the revisions of a write.
func behind(entry *state.Entry) string {
	if entry.Kind == string(drift.Drifted) && entry.By != nil && !entry.IsRemoval() {
		return "after a write by " + entry.By.String()
	}
	if entry.Actor.Role == "" {
		return ""
	}
	var sources []string
	for _, change := range entry.Changes {
		source := change.Declaration
		if change.Revision != "" {
			source += fmt.Sprintf(" at revision %.8s", change.Revision)
		}
		if change.UndoneBy != "" {
			source += ", rolled back by " + change.UndoneBy
		}
		if source != "" && !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
	}
	words := "by " + entry.Actor.String()
	if len(sources) > 0 {
		words += ", for " + phrase.List(sources, 3)
	}
	return words
}

// changeLog takes the targets in the page's order, of which the page has so many rows with the uncovered ones.
func (b *builder) changeLog(listed []status.Target, rows int, r status.Report) changeLog {
	type found struct {
		entry  *state.Entry
		record *state.Record
		// row is -1 for a target that has gone, and position the entry's in its history.
		row, position int
	}
	var all []found
	from := r.At.Add(-Reach)
	add := func(record *state.Record, row int) {
		for i := range record.History {
			if entry := &record.History[i]; !entry.At.Before(from) {
				all = append(all, found{entry, record, row, i})
			}
		}
	}
	for row, t := range listed {
		add(t.Record, row)
	}
	for _, record := range r.Gone {
		add(record, -1)
	}
	slices.SortFunc(all, func(x, y found) int {
		return cmp.Or(y.entry.At.Compare(x.entry.At), x.row-y.row, y.position-x.position)
	})

	log := changeLog{Events: []event{}, Targets: []int{}, Gone: []target{}}
	gone := map[*state.Record]int{}
	limit := b.spent + changesBudget
	for _, f := range all[:min(len(all), mostChanges)] {
		if b.spent > limit {
			break
		}
		if f.row < 0 {
			if _, known := gone[f.record]; !known {
				gone[f.record] = rows + len(log.Gone)
				log.Gone = append(log.Gone, b.goneTarget(f.record))
			}
			f.row = gone[f.record]
		}
		log.Events = append(log.Events, b.event(f.entry, longestChange))
		log.Targets = append(log.Targets, f.row)
	}
	log.Omitted = len(all) - len(log.Events)
	return log
}

// goneTarget has the declarations that its history names, so that their owners find it.
func (b *builder) goneTarget(record *state.Record) target {
	var declarations []string
	for i := range record.History {
		declarations = append(declarations, record.History[i].Declarations()...)
	}
	slices.Sort(declarations)
	out := b.named(record.Target, "gone")
	out.Declarations = b.declarationList(slices.Compact(declarations))
	return out
}
