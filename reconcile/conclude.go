package reconcile

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/state"
)

// mostNamed bounds the changes that a record and an outcome name.
const mostNamed = 100

// conclude brings the record in line with a result, which it turns into
// "corrected" if a repair has just ended. It returns the changes of state.
func (a *assessment) conclude(result *drift.Result) []drift.Outcome {
	record := a.record
	assessed := a.current != nil && !a.interrupted
	if assessed {
		record.Sets, record.Changes, record.Diff = result.Sets, nil, abridge(result.Changes)
		if record.Facts, record.Exceptions = result.Facts, result.Exceptions; a.set != nil {
			record.Carries = a.carries()
		}
		for _, change := range result.Changes[:min(len(result.Changes), mostNamed)] {
			record.Changes = append(record.Changes, describe(change))
		}
		a.tidy(result)
	}
	was := record.Status
	if record.Status, record.Reason = result.Status, result.Reason; was != result.Status {
		record.Since = a.now
	}

	var outcomes []drift.Outcome
	tell := func(status drift.Status, reason string) *drift.Outcome {
		outcomes = append(outcomes, drift.Outcome{
			Target: result.Target, Status: status, Reason: reason, At: a.now, Rival: a.culprit(),
			Changes: append([]string{}, record.Changes...), Sets: append([]string{}, record.Sets...),
		})
		return &outcomes[len(outcomes)-1]
	}
	news := was != result.Status && result.Status.Worse(drift.Corrected) && result.Status != drift.Pending
	if a.found && (!news || result.Status != drift.Drifted) {
		tell(drift.Drifted, "")
	}
	if news {
		tell(result.Status, result.Reason)
	}
	repair := record.Repair
	unseen := a.set != nil && a.machines == nil && !record.Instances.Status.AsDeclared() // only a look at them can end their repair
	if assessed && repair != nil && !unseen && !result.Working && result.Status != drift.Failed && !slices.ContainsFunc(result.Changes, enforced) {
		if len(repair.Done) > 0 {
			corrected := tell(drift.Corrected, "")
			corrected.Changes, corrected.Seconds = repair.Done, a.now.Sub(repair.Since).Seconds()
		}
		if record.Repair = nil; len(repair.Done) > 0 && result.Status == drift.InSync {
			result.Status, result.Reason = drift.Corrected, strings.Join(repair.Done, ", ")
		}
	}
	if result.Status == drift.InSync && was.Worse(drift.Corrected) && (was != drift.Pending || repair != nil) {
		tell(drift.InSync, "")
	}
	a.chronicle(outcomes)
	return outcomes
}

// chronicle adds outcomes to the history. A drift goes before the write that the same pass made about it.
func (a *assessment) chronicle(outcomes []drift.Outcome) {
	for _, outcome := range outcomes {
		a.record.Note(state.Entry{
			At: outcome.At, Kind: string(outcome.Status), By: outcome.Rival, Seconds: outcome.Seconds,
			Text: strings.Trim(strings.Join(outcome.Changes, ", ")+": "+outcome.Reason, ": "),
		})
		if history := a.record.History; outcome.Status == drift.Drifted && a.wrote {
			last := len(history) - 1
			history[last-1], history[last] = history[last], history[last-1]
			history[last-1].At = history[last].At
		}
	}
}

// tidy drops the waits and releases that a whole assessment has no more use for.
func (a *assessment) tidy(result *drift.Result) {
	record := a.record
	done := !slices.ContainsFunc(result.Changes, enforced) && record.Intent == nil
	midBatch := a.machines == nil && record.Rollout != nil && record.Rollout.Batch != nil
	if backoff := record.Backoff; backoff != nil && (backoff.Reads || done && !midBatch) {
		a.endBackoff()
	}
	if !a.awaitingOthers {
		record.BusySince = time.Time{}
	}
	if force := record.Force; force != nil && (done || len(force.Holds) == 0) {
		record.Force = nil
	}
}

// culprit is the rival, if its write came in time to have caused the present drift.
func (a *assessment) culprit() *fleet.Writer {
	rival, repair := a.record.Rival, a.record.Repair
	if rival != nil && (a.writer != nil && *rival == *a.writer || repair != nil && !rival.At.Before(repair.Since)) {
		return rival
	}
	return nil
}

// abridge keeps a record small, however large the settings that differ. It
// keeps no text from live settings: others write those, and may put a secret
// there that Holdfast cannot recognise.
func abridge(changes []drift.Change) []drift.Change {
	const mostChanges, mostFields, mostInstances, longestValue = 20, 10, 50, 200
	notKept := jsonvalue.Encode("(not kept; plan shows it)")
	var short []drift.Change
	for _, change := range changes[:min(len(changes), mostChanges)] {
		change.Instances = change.Instances[:min(len(change.Instances), mostInstances)]
		change.Fields = slices.Clone(change.Fields[:min(len(change.Fields), mostFields)])
		for i, field := range change.Fields {
			if len(field.Have) > longestValue || field.InSettings() && bytes.ContainsRune(field.Have, '"') {
				change.Fields[i].Have = notKept
			}
			if len(field.Want) > longestValue {
				change.Fields[i].Want = notKept
			}
		}
		short = append(short, change)
	}
	return short
}

// tell logs and announces the changes of state. A pass that changed nothing is silent.
func (p *pass) tell(ctx context.Context, outcomes []drift.Outcome) {
	for _, outcome := range outcomes {
		level := zap.InfoLevel
		switch outcome.Status {
		case drift.Failed:
			level = zap.ErrorLevel
		case drift.Held, drift.Contested:
			level = zap.WarnLevel
		}
		fields := []zap.Field{zap.String("status", string(outcome.Status)), zap.String("reason", outcome.Reason), zap.Strings("changes", outcome.Changes)}
		if rival := outcome.Rival; rival != nil {
			fields = append(fields, zap.String("rival", rival.ObjectID), zap.String("rivalApp", rival.AppID))
		}
		if outcome.Status == drift.Corrected {
			fields = append(fields, zap.Float64("seconds", outcome.Seconds))
		}
		p.log.Log(level, "outcome", fields...)
	}
	if len(outcomes) > 0 && p.options.Announce != nil {
		p.options.Announce(ctx, p.log, outcomes)
	}
}
