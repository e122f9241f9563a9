package reconcile

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/state"
	"holdfast/reconcile/difference"
	"holdfast/reconcile/history"
	"holdfast/reconcile/kind"
)

// recordTimeout bounds the bookkeeping after a step, which goes on even if the caller has given up.
const recordTimeout = 30 * time.Second

// finalize is the one place where a pass's conditions become the target's status.
func (p *pass) finalize(ctx context.Context) (drift.Result, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	p.keepEvidence(ctx)
	result := p.Result(ctx)
	outcomes := p.record(&result)
	noteCapacity(p.Record, p.Detail.View)
	followTrouble(&p.Request, p.loaded, p.Detail.View, p.engine.Options.TroubleAfter)
	unlisted := p.listTrouble(ctx, result.Next)
	saved, err := p.save(ctx, &result)
	if saved {
		p.emit(ctx, outcomes)
		p.askForReview(ctx, p.loaded)
	}
	if entry := p.log.Check(zap.DebugLevel, "pass"); entry != nil {
		entry.Write(zap.String("status", string(result.Status)), zap.String("reason", result.Reason),
			zap.Time("next", result.Next))
	}
	return result, cmp.Or(err, unlisted)
}

// SaveInSync records an evaluation that has found nothing to do and nothing to
// emit, and so needs no pass. It writes nothing if that is what is stored already.
func (e *Evaluation) SaveInSync(ctx context.Context, result *drift.Result, stored *state.Record) error {
	e.record(result)
	if !e.Record.Differs(stored) {
		return nil
	}
	if err := e.storeReferred(ctx); err != nil {
		return err
	}
	return e.Records.Save(ctx, e.Record)
}

func (e *Evaluation) storeReferred(ctx context.Context) error {
	for _, extension := range e.Plan.Applied {
		if err := kind.StoreApplied(ctx, e.Records, extension); err != nil {
			return err
		}
	}
	if e.Detail.Store == nil {
		return nil
	}
	return e.Detail.Store(ctx)
}

// record brings the record in line with a result, which it turns into
// "corrected" if a repair has just ended. It returns the changes of state.
func (e *Evaluation) record(result *drift.Result) []drift.Outcome {
	record := e.Record
	if e.complete {
		e.recordResult(result)
		e.dropSpentWaits(result)
	}
	was := record.Status
	record.SetSummary(result.Summary())
	if was != result.Status {
		record.Since = e.Now
	}
	difference.KeepWrite(record, e.Write)
	found := history.Pass{
		Record:       record,
		Now:          e.Now,
		Published:    e.Declarations.Published,
		Conditions:   e.Conditions,
		Complete:     e.complete,
		MachinesRead: e.Detail.MachinesRead,
		Wrote:        e.wrote,
		HasEnded:     e.Differences().HasEnded,
	}
	return found.Outcomes(result, was)
}

func (e *Evaluation) recordResult(result *drift.Result) {
	const mostNamed = 100
	record := e.Record
	record.Sets = result.Sets
	record.Facts = result.Facts
	record.Exceptions = result.Exceptions
	record.Inventory = state.InventoryOf(e.Detail.View)
	record.Edit = e.Target.Edit
	record.Diff = abridge(result.Changes)
	record.Changes = nil
	for _, change := range result.Changes[:min(len(result.Changes), mostNamed)] {
		record.Changes = append(record.Changes, change.Describe())
	}
	if e.Detail.Installed != nil {
		record.Installed = e.Detail.Installed()
	}
}

// dropSpentWaits drops the waits and releases that a complete evaluation has no more use for.
func (e *Evaluation) dropSpentWaits(result *drift.Result) {
	record := e.Record
	done := !drift.AnyEnforced(result.Changes) && record.Intent == nil
	if record.Backoff != nil && (record.Backoff.Reads || done && !e.Detail.MidBatch) {
		record.EndBackoff(e.Now)
	}
	if !e.Detail.AwaitsOthers {
		record.BusySince = time.Time{}
	}
	if record.Force != nil && (done || len(record.Force.Holds) == 0) {
		record.Force = nil
	}
}

// abridge keeps a record small, however large the settings that differ. It
// keeps no text from live settings: others write those, and may put a secret
// there that Holdfast cannot recognise.
func abridge(changes []drift.Change) []drift.Change {
	const (
		mostChanges   = 20
		mostFields    = 10
		mostInstances = 50
		longestValue  = 200
	)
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

// keepEvidence appends what the pass saw to the daily log. A failure never
// stops a repair: the machines are read again within the hour.
func (p *pass) keepEvidence(ctx context.Context) {
	log := p.engine.Options.Evidence
	if log == nil || p.Detail.Evidence == nil {
		return
	}
	lapses, snapshot := p.Detail.Evidence(p.Record, p.Now)
	var err error
	for _, lapse := range lapses {
		err = cmp.Or(err, log.AddLapse(ctx, lapse))
	}
	if snapshot != nil {
		snapshot.Published = p.Declarations.Published
		err = cmp.Or(err, log.AddSnapshot(ctx, *snapshot))
	}
	if err == nil {
		return
	}
	p.log.Warn("no evidence", zap.String("cause", azure.OneLine(err.Error())))
	if soon := p.Now.Add(state.RecheckEvery); soon.Before(p.Record.Check.Due) {
		p.Record.Check.Due = soon
	}
}

// retire closes the record of a target that has gone, or that no declaration matches any more.
func (p *pass) retire(ctx context.Context) error {
	record := p.Record
	if !record.Exists() {
		return nil
	}
	switch {
	case record.Status == "":
	case p.gone:
		record.Note(state.Entry{At: p.Now, Kind: "gone", Text: p.Target.WhyGone})
		p.log.Info("gone", zap.String("reason", p.Target.WhyGone))
	default:
		record.Note(state.Entry{At: p.Now, Kind: "gone", Text: "no declaration matches it any more"})
	}
	if p.gone {
		record.Forget(p.Now)
	}
	record.SetSummary(drift.Summary{})
	record.Sets = nil
	record.Changes = nil
	record.Diff = nil
	record.Facts = nil
	record.Exceptions = nil
	record.Installed = nil
	record.Inventory = nil
	record.Force = nil
	record.Trouble = nil
	record.Capacity = 0
	record.Differences = nil
	record.OtherWrites = nil
	record.Announced = ""
	record.DropWork(p.Now)
	_, err := p.save(ctx, &drift.Result{})
	return err
}
