// Package metrics gives the fleet's status in Prometheus's format. No label names a target, so
// the number of series does not grow with the fleet. All are gauges: the records keep no totals.
package metrics

import (
	"cmp"
	"context"
	"io"
	"maps"
	"math"
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/report/status"
	"holdfast/internal/state"
	"holdfast/reconcile/rollout"
)

// ContentType is that of what Write writes.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

// repairWindow is how far back repairs are counted.
const repairWindow = 24 * time.Hour

// Write writes the metrics of a report that has its targets' histories, and reads the little else that they need.
func Write(ctx context.Context, w io.Writer, records *state.Records, report status.Report) error {
	last, err := records.LastSweep(ctx)
	if err != nil {
		return err
	}
	told, err := records.Notifications(ctx)
	if err != nil {
		return err
	}
	all := &gauges{}
	all.addTargets(report)
	all.addDeclarations(report)
	all.addTrouble(report)
	all.addMachines(report)
	all.addRepairs(report)
	all.addRollouts(report)
	all.addSweeps(report, last)
	all.addNotifications(told)
	return all.write(w)
}

func (all *gauges) addTargets(report status.Report) {
	targets := all.new("holdfast_targets", "Targets, by their status and type.", "status", "type")
	byDeclaration := all.new("holdfast_declaration_targets",
		"Targets, by each declaration that applies to them.", "declaration", "status", "type")
	for _, s := range drift.Statuses {
		targets.add(0, string(s), typeOf(fleet.ID{}))
	}
	for _, target := range report.Results {
		targetType := typeOf(target.Target)
		declarations := target.Declarations()
		for _, s := range drift.Statuses {
			has := count(s == target.Status)
			targets.add(has, string(s), targetType)
			for _, name := range declarations {
				byDeclaration.add(has, name, string(s), targetType)
			}
		}
	}
}

func (all *gauges) addDeclarations(report status.Report) {
	info := all.new("holdfast_declaration_info",
		"1 for each declaration that has an owner or a description.", "declaration", "owner", "description")
	for _, declaration := range report.Declarations {
		info.add(1, declaration.Name, declaration.Owner, declaration.Description)
	}
}

// typeOf is a resource's type as match.types spells it, or a declaration's kind.
func typeOf(id fleet.ID) string {
	return cmp.Or(string(id.Type.Word()), string(id.Type))
}

func count(is bool) float64 {
	if is {
		return 1
	}
	return 0
}

func (all *gauges) addTrouble(report status.Report) {
	troubled := all.new("holdfast_troubled_targets",
		"Targets that are not as declared, apart from audits, pauses, windows and waits in a rollout.", "status")
	overdue := all.new("holdfast_overdue_targets", "Troubled targets that have been so for too long.", "status")
	for _, s := range drift.Statuses {
		if !s.AsDeclared() {
			troubled.add(0, string(s))
			overdue.add(0, string(s))
		}
	}
	for _, target := range report.Results {
		s := target.Record.TroubleSummary().Status
		if !s.AsDeclared() {
			troubled.add(1, string(s))
			overdue.add(count(!report.At.Before(target.Record.Trouble.Due)), string(s))
		}
	}
	all.new("holdfast_pauses", "Pauses by command that are in force.").add(float64(len(report.Pauses)))
}

func (all *gauges) addMachines(report status.Report) {
	machines := all.new("holdfast_machines", "Machines, as of each target's last pass.")
	lacking := all.new("holdfast_machines_lacking_extension",
		"Machines on which a declared extension is missing or has failed, by its publisher/type. "+
			"All of a target's count until they have been checked.", "extension")
	machines.add(0)
	for _, target := range report.Results {
		machines.add(float64(machinesOf(target)))
		for extension, installation := range target.Record.Installed {
			count := target.Record.Check.Failing[extension]
			if installation == drift.Missing {
				count += machinesWithout(target, extension)
			}
			lacking.add(float64(min(count, max(machinesOf(target), target.Record.Check.Total))), extension)
		}
	}
}

func machinesOf(target status.Target) int {
	return cmp.Or(target.Record.Capacity, target.Record.Check.Total)
}

// machinesWithout takes the worst where the last check does not say.
func machinesWithout(target status.Target, extension string) int {
	check := target.Record.Check
	_, current := target.Working()
	if current && check.Without[extension] > 0 {
		return check.Without[extension]
	}
	return machinesOf(target)
}

func (all *gauges) addRepairs(report status.Report) {
	var seconds []float64
	for _, target := range report.Results {
		for _, entry := range target.Record.History {
			if entry.Kind == string(drift.Corrected) && !entry.Planned && report.At.Sub(entry.At) <= repairWindow {
				seconds = append(seconds, entry.Seconds)
			}
		}
	}
	all.new("holdfast_recent_repairs", "Repairs of drift that ended in the last 24 hours.").add(float64(len(seconds)))
	took := all.new("holdfast_recent_repair_seconds", "How long those took, from the drift to verified machines.",
		"statistic")
	if len(seconds) == 0 {
		return
	}
	slices.Sort(seconds)
	for statistic, share := range map[string]float64{"median": 0.5, "p95": 0.95, "max": 1} {
		rank := int(math.Ceil(share * float64(len(seconds))))
		took.add(seconds[rank-1], statistic)
	}
}

var stages = []rollout.Stage{
	rollout.Progressing, rollout.Soaking, rollout.AwaitingApproval, rollout.Blocked, rollout.Stopped,
	rollout.RolledBack, rollout.Done,
}

func (all *gauges) addRollouts(report status.Report) {
	rollouts := all.new("holdfast_rollouts", "The latest rollouts of each enforced declaration, by their status.",
		"declaration", "status")
	targets := all.new("holdfast_rollout_targets", "Their targets, by how far each has got.", "declaration", "phase")
	undone := all.new("holdfast_automatic_rollbacks", "Those that have failed, and are rolled back by onFailure.",
		"declaration")
	for _, r := range report.Rollouts {
		if r.IsIdle() {
			continue
		}
		undone.add(count(r.UndidItself), r.Name)
		for _, stage := range stages {
			rollouts.add(count(stage == r.Stage()), r.Name, string(stage))
		}
		for _, wave := range r.Waves {
			targets.add(float64(wave.Done), r.Name, "done")
			targets.add(float64(wave.Updating), r.Name, "updating")
			targets.add(float64(wave.Failed), r.Name, "failed")
			targets.add(float64(wave.Held), r.Name, "held")
			targets.add(float64(wave.Targets-wave.Done-wave.Updating-wave.Failed-wave.Held), r.Name, "waiting")
		}
	}
}

func (all *gauges) addSweeps(report status.Report, last *state.LastSweep) {
	age := all.new("holdfast_last_sweep_age_seconds",
		"How long ago the handlers last swept. Absent if they never have.")
	if last.Exists() {
		age.add(max(report.At.Sub(last.At).Round(time.Second).Seconds(), 0))
	}
	coverage := report.Coverage
	all.new("holdfast_unswept_subscriptions", "Subscriptions that cannot be listed, or have not been for three hours.").
		add(float64(len(coverage.Unswept) + len(coverage.Unreadable)))
	all.new("holdfast_unreadable_records", "Records that cannot be read, whose targets no other metric counts.").
		add(float64(len(report.Unreadable)))
	all.new("holdfast_unmatched_targets", "Resources that no declaration matches.").add(float64(len(coverage.Unmatched)))
}

func (all *gauges) addNotifications(told *state.Notifications) {
	failed := all.new("holdfast_notification_failures", "Tries in a row that a receiver has not taken.", "receiver")
	for _, name := range slices.Sorted(maps.Keys(told.Outboxes)) {
		failed.add(float64(told.Outbox(name).Attempts), name)
	}
}
