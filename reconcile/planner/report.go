package planner

import (
	"context"
	"slices"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/evidence"
	"holdfast/internal/fleet"
	"holdfast/internal/state"
	"holdfast/reconcile/kind"
)

// reporter gives what is shown and stored of the target, besides its changes and conditions.
type reporter struct {
	*draft
	scan *scan
}

func (p *reporter) report() kind.Report {
	report := kind.Report{Sets: append(p.setNames(), p.left...), Installed: p.installed}
	if len(p.newlyApplied) > 0 {
		report.Store = func(ctx context.Context) error { return p.seen.storeApplied(ctx, p.Records, p.newlyApplied) }
	}
	if p.revisions != nil || len(p.sets) == 0 && len(p.left) > 0 {
		report.Evidence = p.evidence
	}
	if p.revisions == nil {
		return report
	}
	report.Revisions = p.revisions
	report.Explain = p.explain
	report.ScanResults = p.scan.results
	for _, declared := range p.sets {
		revision := p.revisions[declared.Name]
		report.Exceptions = append(report.Exceptions, revision.Excepted...)
		if revision.Unreadable != nil {
			report.Undecided = append(report.Undecided, declared.Name)
		}
	}
	return report
}

func typeKey(extensionType fleet.ExtensionType) string {
	return strings.ToLower(extensionType.String())
}

// installed says how each expected extension stands, by the model and the last check of the machines.
func (p *reporter) installed() map[string]drift.Installation {
	membersChecked := !p.set.HasProfile && !p.membersUnknown()
	installed := map[string]drift.Installation{}
	for _, entry := range p.expected() {
		key := typeKey(entry.ExtensionType())
		inModel := fleet.FindType(p.set.Extensions, entry.ExtensionType()) != nil
		switch {
		case entry.Exception != nil:
			installed[key] = drift.Excepted
		case (inModel || membersChecked) && !slices.Contains(p.Record.Check.Lacking, key):
			installed[key] = drift.Installed
		default:
			installed[key] = drift.Missing
		}
	}
	return installed
}

func (p *reporter) evidence(last *state.Record, now time.Time) ([]evidence.Lapse, *evidence.Snapshot) {
	if m := p.machine(); m != nil {
		// Its read shows what runs, also just before a repair. What a stopped machine lacks is no lapse.
		snapshot := new(evidence.Observe(p.set, []fleet.Instance{*m}, p.expected(), now))
		if m.Power == fleet.Stopped {
			return nil, snapshot
		}
		return p.lapses(last, now), snapshot
	}
	if p.machines == nil {
		return p.lapses(last, now), nil
	}
	return p.lapses(last, now), new(evidence.Observe(p.set, p.instances, p.expected(), now))
}

// lapses says what the model is without now and, if an event of an earlier day took it away, was without then.
func (p *reporter) lapses(last *state.Record, now time.Time) []evidence.Lapse {
	if !p.set.HasProfile || p.set.Capacity == 0 && !p.set.Flexible {
		return nil
	}
	var missing, lost []evidence.Declared
	for _, entry := range slices.Concat(p.expected(), p.leftBehind()) {
		if entry.Exception != nil || fleet.FindType(p.set.Extensions, entry.ExtensionType()) != nil {
			continue
		}
		missing = append(missing, entry)
		if last.Installed[typeKey(entry.ExtensionType())] == drift.Installed {
			lost = append(lost, entry)
		}
	}
	var lapses []evidence.Lapse
	onEarlierDay := p.Writer != nil && !p.Writer.At.IsZero() && evidence.DayOf(p.Writer.At) < evidence.DayOf(now)
	if len(lost) > 0 && onEarlierDay {
		lapses = append(lapses, evidence.Lapse{Target: p.set.ID, At: p.Writer.At, Missing: lost})
	}
	if len(missing) > 0 {
		lapses = append(lapses, evidence.Lapse{Target: p.set.ID, At: now, Missing: missing})
	}
	return lapses
}

// leftBehind lists the extensions of the declarations whose scope the scale set has left.
func (p *reporter) leftBehind() []evidence.Declared {
	var all []evidence.Declared
	for _, name := range p.left {
		for _, e := range p.Declarations.ExtensionSet(name).Extensions {
			if !e.Absent {
				all = append(all, evidence.Declared{Name: e.Name, Publisher: e.Publisher, Type: e.Type, Set: name})
			}
		}
	}
	return all
}
