package reconcile

import (
	"context"
	"slices"
	"strings"

	"go.uber.org/zap"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/state"
)

// outcomes returns the changes of state since the last pass, and appends them to the history.
func (e *Evaluation) outcomes(result *drift.Result, was drift.Status) []drift.Outcome {
	record := e.Record
	outcomes := e.announceStarts(result)

	// A target is pending during each repair, and the trouble that outlasts it is no news.
	news := was != result.Status && result.Status.Worse(drift.Corrected) && result.Status != drift.Pending
	if result.Status != drift.Pending && (e.complete || news) {
		announcement := e.announcement(result.Status)
		alreadyTold := announcement == record.Announced || result.Status == drift.Drifted && len(outcomes) > 0
		if news && !alreadyTold {
			outcomes = append(outcomes, e.outcome(result, result.Summary()))
		}
		record.Announced = announcement
	}

	repaired := record.Repair != nil
	var ended []state.Entry
	if e.complete {
		var corrected []drift.Outcome
		corrected, ended = e.announceEnds(result)
		outcomes = slices.Concat(outcomes, corrected, e.endRepair(result, len(corrected) > 0))
	}
	e.appendHistory(outcomes...)
	for _, entry := range ended {
		record.Note(entry)
	}

	if result.Status == drift.InSync && was.Worse(drift.Corrected) && (was != drift.Pending || repaired) {
		inSync := e.outcome(result, drift.Summary{Status: drift.InSync})
		e.appendHistory(inSync)
		outcomes = append(outcomes, inSync)
	}
	return outcomes
}

// announcement stands for a status and the reasons for it, or is "" if there is no trouble.
func (e *Evaluation) announcement(status drift.Status) string {
	if status.AsDeclared() {
		return ""
	}
	causes := e.Conditions.Without(func(c drift.Condition) bool { return c.Status != status })
	return jsonvalue.Digest([]string{string(status), causes.Summarize().Reason})
}

// outcome tells of the target as a whole.
func (e *Evaluation) outcome(result *drift.Result, summary drift.Summary) drift.Outcome {
	record := e.Record
	outcome := drift.Outcome{
		Target:     result.Target,
		Status:     summary.Status,
		Reason:     summary.Reason,
		Conditions: summary.Conditions,
		At:         e.Now,
		Changes:    append([]string{}, record.Changes...),
		Sets:       append([]string{}, record.Sets...),
	}
	if summary.Status == drift.Contested {
		outcome.OtherWriter = record.OtherWriter
	} else if groups := byCause(record.Differences); len(groups) == 1 {
		outcome.OtherWriter = groups[0][0].By
	}
	return outcome
}

// outcomeOf tells of the differences that one write has started.
func (e *Evaluation) outcomeOf(group []*state.Difference, result *drift.Result, summary drift.Summary) drift.Outcome {
	outcome := e.outcome(result, summary)
	outcome.Since = group[0].Since
	outcome.OtherWriter = group[0].By
	outcome.Planned = allPlanned(group)
	outcome.Changes = nil
	return outcome
}

// announceStarts tells of each difference once, with its own writer.
func (e *Evaluation) announceStarts(result *drift.Result) []drift.Outcome {
	summary := drift.Summary{Status: drift.Drifted}
	if result.Status == drift.Drifted {
		summary = result.Summary()
	}
	fresh := slices.DeleteFunc(slices.Clone(e.Record.Differences), func(d *state.Difference) bool {
		return d.Announced
	})
	var outcomes []drift.Outcome
	for _, group := range byCause(fresh) {
		outcome := e.outcomeOf(group, result, summary)
		outcome.Edits = editsSeen(group)
		for _, d := range group {
			outcome.Changes = addOnce(outcome.Changes, d.What)
			d.Announced = true
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}

// announceEnds closes the differences that are over: as corrected by Holdfast, or as having ended in some other way.
func (e *Evaluation) announceEnds(result *drift.Result) (outcomes []drift.Outcome, entries []state.Entry) {
	var open, corrected, others []*state.Difference
	for _, d := range e.Record.Differences {
		switch {
		case !e.hasEnded(d, result):
			open = append(open, d)
		case len(d.Done) > 0:
			corrected = append(corrected, d)
		default:
			others = append(others, d)
		}
	}
	e.Record.Differences = open
	for _, group := range byCause(corrected) {
		outcome := e.outcomeOf(group, result, drift.Summary{Status: drift.Corrected})
		outcome.Seconds = e.Now.Sub(outcome.Since).Seconds()
		outcome.Edits = editsWritten(group)
		for _, d := range group {
			for _, write := range d.Done {
				outcome.Changes = addOnce(outcome.Changes, write)
			}
		}
		outcomes = append(outcomes, outcome)
	}
	for _, group := range byCause(others) {
		var changes []string
		for _, d := range group {
			changes = addOnce(changes, d.What)
		}
		entries = append(entries, state.Entry{
			At:      e.Now,
			Kind:    "ended",
			Text:    strings.Join(changes, ", ") + ": over, without a write by Holdfast",
			Changes: editsSeen(group[:min(len(group), mostEdits)]),
			By:      group[0].By,
			Since:   group[0].Since,
			Seconds: e.Now.Sub(group[0].Since).Seconds(),
			Planned: allPlanned(group),
		})
	}
	return outcomes, entries
}

// endRepair turns a result into "corrected" once nothing is left to write or
// to verify. It announces writes that the end of no difference has told of.
func (e *Evaluation) endRepair(result *drift.Result, announced bool) (outcomes []drift.Outcome) {
	record, repair := e.Record, e.Record.Repair
	if repair == nil {
		return nil
	}
	repair.Announced = repair.Announced || announced
	// Only a look at the machines can end their repair.
	unverified := !e.Detail.MachinesRead && !record.Check.Status.AsDeclared()
	if unverified || result.Working || result.Status == drift.Failed || drift.AnyEnforced(result.Changes) {
		return nil
	}
	toBeAnnounced := slices.ContainsFunc(record.Differences, func(d *state.Difference) bool { return len(d.Done) > 0 })
	if len(repair.Done) > 0 && !repair.Announced && !toBeAnnounced {
		corrected := e.outcome(result, drift.Summary{Status: drift.Corrected})
		corrected.Changes = repair.Done
		corrected.OtherWriter = e.lastWriter()
		corrected.Since = repair.Since
		corrected.Seconds = e.Now.Sub(repair.Since).Seconds()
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

// lastWriter is the other writer, if its write came in time to have caused the present drift.
func (e *Evaluation) lastWriter() *fleet.Writer {
	writer, repair := e.Record.OtherWriter, e.Record.Repair
	if writer != nil && repair != nil && !writer.At.Before(repair.Since) {
		return writer
	}
	return nil
}

// appendHistory puts a drift before the write that the same pass made about it.
func (e *Evaluation) appendHistory(outcomes ...drift.Outcome) {
	for _, outcome := range outcomes {
		e.Record.Note(e.outcomeEntry(outcome))
		if outcome.Status == drift.Drifted && e.wrote {
			history := e.Record.History
			last := len(history) - 1
			history[last-1], history[last] = history[last], history[last-1]
			history[last-1].At = history[last].At
		}
	}
}

// emit logs and announces the changes of state. A pass that changed nothing is silent.
func (p *pass) emit(ctx context.Context, outcomes []drift.Outcome) {
	for _, outcome := range outcomes {
		p.logOutcome(outcome)
	}
	if announce := p.engine.Options.Announce; len(outcomes) > 0 && announce != nil {
		announce(ctx, p.log, outcomes)
	}
}

func (p *pass) logOutcome(outcome drift.Outcome) {
	level := zap.InfoLevel
	switch outcome.Status {
	case drift.Failed:
		level = zap.ErrorLevel
	case drift.Held, drift.Contested:
		level = zap.WarnLevel
	}
	fields := []zap.Field{
		zap.String("status", string(outcome.Status)),
		zap.String("reason", outcome.Reason),
		zap.Strings("changes", outcome.Changes),
	}
	var codes []string
	for _, condition := range outcome.Conditions {
		codes = addOnce(codes, string(condition.Code))
	}
	if len(codes) > 0 {
		fields = append(fields, zap.Strings("codes", codes))
	}
	if writer := outcome.OtherWriter; writer != nil {
		fields = append(fields, zap.String("rival", writer.ObjectID), zap.String("rivalApp", writer.AppID))
		fields = append(fields, zap.String("rivalName", writer.Name()))
	}
	if outcome.Status == drift.Corrected {
		fields = append(fields, zap.Float64("seconds", outcome.Seconds))
	}
	p.log.Log(level, "outcome", fields...)
}
