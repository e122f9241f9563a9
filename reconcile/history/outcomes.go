// Package history works out a target's changes of state, each once, and words them for its record's history.
// It does no I/O, and changes only the record and the result that it is given.
package history

import (
	"slices"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/state"
	"holdfast/reconcile/difference"
	"holdfast/reconcile/lists"
)

// Pass is what the history needs to know of one pass.
type Pass struct {
	// Record has the result's status already.
	Record *state.Record
	Now    time.Time
	// Published is the version of the declarations that the pass has gone by.
	Published  string
	Conditions drift.Conditions
	// Complete is set if the target was planned to the end, and MachinesRead if that took in its machines.
	Complete, MachinesRead bool
	// Wrote is set if the history ends with the pass's own write.
	Wrote bool
	// HasEnded reports whether a difference is seen to be over.
	HasEnded func(*state.Difference, *drift.Result) bool
}

// Outcomes returns the changes of state since the last pass, and appends them to the history.
// It turns the result into "corrected" if a repair has just ended.
func (p *Pass) Outcomes(result *drift.Result, was drift.Status) []drift.Outcome {
	record := p.Record
	outcomes := p.announceStarts(result)

	// A target is pending during each repair, and the trouble that outlasts it is no news.
	news := was != result.Status && result.Status.Worse(drift.Corrected) && result.Status != drift.Pending
	if result.Status != drift.Pending && (p.Complete || news) {
		announcement := p.announcement(result.Status)
		announced := announcement == record.Announced || result.Status == drift.Drifted && len(outcomes) > 0
		if news && !announced {
			outcomes = append(outcomes, p.outcome(result, result.Summary()))
		}
		record.Announced = announcement
	}

	repaired := record.Repair != nil
	var ended []state.Entry
	if p.Complete {
		var corrected []drift.Outcome
		corrected, ended = p.announceEnds(result)
		outcomes = slices.Concat(outcomes, corrected, p.endRepair(result, len(corrected) > 0))
	}
	p.appendHistory(outcomes...)
	for _, entry := range ended {
		record.Note(entry)
	}

	if result.Status == drift.InSync && was.Worse(drift.Corrected) && (was != drift.Pending || repaired) {
		inSync := p.outcome(result, drift.Summary{Status: drift.InSync})
		p.appendHistory(inSync)
		outcomes = append(outcomes, inSync)
	}
	return outcomes
}

// announcement stands for a status and the reasons for it, or is "" if there is no trouble.
func (p *Pass) announcement(status drift.Status) string {
	if status.AsDeclared() {
		return ""
	}
	causes := p.Conditions.Without(func(c drift.Condition) bool { return c.Status != status })
	return jsonvalue.Digest([]string{string(status), causes.Summarize().Reason})
}

// outcome tells of the target as a whole.
func (p *Pass) outcome(result *drift.Result, summary drift.Summary) drift.Outcome {
	record := p.Record
	outcome := drift.Outcome{
		Target:     result.Target,
		Status:     summary.Status,
		Reason:     summary.Reason,
		Conditions: summary.Conditions,
		At:         p.Now,
		Changes:    append([]string{}, record.Changes...),
		Sets:       append([]string{}, record.Sets...),
	}
	if summary.Status == drift.Contested {
		outcome.OtherWriter = record.OtherWriter
	} else if groups := difference.ByCause(record.Differences); len(groups) == 1 {
		outcome.OtherWriter = groups[0][0].By
	}
	return outcome
}

// outcomeOf tells of the differences that one write has started.
func (p *Pass) outcomeOf(group []*state.Difference, result *drift.Result, summary drift.Summary) drift.Outcome {
	outcome := p.outcome(result, summary)
	outcome.Since = group[0].Since
	outcome.OtherWriter = group[0].By
	outcome.Planned = allPlanned(group)
	outcome.Changes = nil
	return outcome
}

// announceStarts tells of each difference once, with its own writer.
func (p *Pass) announceStarts(result *drift.Result) []drift.Outcome {
	summary := drift.Summary{Status: drift.Drifted}
	if result.Status == drift.Drifted {
		summary = result.Summary()
	}
	fresh := slices.DeleteFunc(slices.Clone(p.Record.Differences), func(d *state.Difference) bool {
		return d.Announced
	})
	var outcomes []drift.Outcome
	for _, group := range difference.ByCause(fresh) {
		outcome := p.outcomeOf(group, result, summary)
		outcome.Edits = editsSeen(group)
		for _, d := range group {
			outcome.Changes = lists.AddOnce(outcome.Changes, d.What)
			d.Announced = true
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}

// announceEnds closes the differences that are over: as corrected by Holdfast, or as having ended in some other way.
func (p *Pass) announceEnds(result *drift.Result) (outcomes []drift.Outcome, entries []state.Entry) {
	var open, corrected, others []*state.Difference
	for _, d := range p.Record.Differences {
		switch {
		case !p.HasEnded(d, result):
			open = append(open, d)
		case len(d.Done) > 0:
			corrected = append(corrected, d)
		default:
			others = append(others, d)
		}
	}
	p.Record.Differences = open
	for _, group := range difference.ByCause(corrected) {
		outcome := p.outcomeOf(group, result, drift.Summary{Status: drift.Corrected})
		outcome.Seconds = p.Now.Sub(outcome.Since).Seconds()
		outcome.Edits = editsWritten(group)
		for _, d := range group {
			for _, write := range d.Done {
				outcome.Changes = lists.AddOnce(outcome.Changes, write)
			}
		}
		outcomes = append(outcomes, outcome)
	}
	for _, group := range difference.ByCause(others) {
		var changes []string
		for _, d := range group {
			changes = lists.AddOnce(changes, d.What)
		}
		entries = append(entries, state.Entry{
			At:      p.Now,
			Kind:    state.EndedEntry,
			Text:    strings.Join(changes, ", ") + ": over, without a write by Holdfast",
			Changes: editsSeen(group[:min(len(group), state.MostEdits)]),
			By:      group[0].By,
			Since:   group[0].Since,
			Seconds: p.Now.Sub(group[0].Since).Seconds(),
			Planned: allPlanned(group),
		})
	}
	return outcomes, entries
}

// endRepair turns a result into "corrected" once nothing is left to write or
// to verify. It announces writes that the end of no difference has told of.
func (p *Pass) endRepair(result *drift.Result, announced bool) (outcomes []drift.Outcome) {
	record, repair := p.Record, p.Record.Repair
	if repair == nil {
		return nil
	}
	repair.Announced = repair.Announced || announced
	// Only a read of the machines can end their repair.
	unverified := !p.MachinesRead && !record.Check.Status.AsDeclared()
	if unverified || result.Working || result.Status == drift.Failed || drift.AnyEnforced(result.Changes) {
		return nil
	}
	toBeAnnounced := slices.ContainsFunc(record.Differences, func(d *state.Difference) bool { return len(d.Done) > 0 })
	if len(repair.Done) > 0 && !repair.Announced && !toBeAnnounced {
		corrected := p.outcome(result, drift.Summary{Status: drift.Corrected})
		corrected.Changes = repair.Done
		corrected.OtherWriter = difference.LastWriter(record)
		corrected.Since = repair.Since
		corrected.Seconds = p.Now.Sub(repair.Since).Seconds()
		outcomes = append(outcomes, corrected)
	}
	record.Repair = nil
	if len(repair.Done) > 0 && result.Status == drift.InSync {
		written := drift.Condition{
			Status:  drift.Corrected,
			Code:    drift.Written,
			Message: strings.Join(repair.Done, ", "),
		}
		result.SetSummary(drift.Conditions{written}.Summarize())
	}
	return outcomes
}

// appendHistory puts a drift before the write that the same pass made about it.
func (p *Pass) appendHistory(outcomes ...drift.Outcome) {
	for _, outcome := range outcomes {
		p.Record.Note(outcomeEntry(outcome, p.Published))
		if outcome.Status == drift.Drifted && p.Wrote {
			history := p.Record.History
			last := len(history) - 1
			history[last-1], history[last] = history[last], history[last-1]
			history[last-1].At = history[last].At
		}
	}
}
