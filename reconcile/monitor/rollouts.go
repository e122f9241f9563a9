package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/internal/report/notify"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/internal/state/bundle"
	"holdfast/reconcile/rollout"
)

const (
	// recently is how long after its start or end a rollout that no review has seen is still news.
	recently = time.Hour
	// mostSteps bounds what is kept of one rollout.
	mostSteps = 200
	// stopPrefix starts the key of a stop, and gateInfix follows the revision in that of a gate.
	stopPrefix = "stop "
	gateInfix  = " gate "
)

// declaredRollouts are those of one declaration: its current revision, and then its rotations.
type declaredRollouts struct {
	statuses []rollout.Status
	// over names the lineage's current revision, if nothing more is to be expected of it.
	over string
}

// enforced names the declarations that can have a rollout, as their lineages do.
func (r *review) enforced() (names []string) {
	if r.AuditOnly {
		return nil
	}
	for _, set := range r.declarations.ExtensionSets {
		if set.Mode != spec.Audit {
			names = append(names, set.Name)
		}
	}
	for _, target := range r.declarations.Targets {
		if head := target.Head(); head.Mode != spec.Audit {
			names = append(names, head.ID().String())
		}
	}
	return names
}

func (r *review) readRollouts(ctx context.Context, told *state.Notifications, notifies bool) error {
	names, listed := r.enforced(), r.Records
	if len(names) >= bundle.Fewest {
		listed = r.Records.WithRolloutsListed(ctx)
	}
	rollbacks, failures := r.Records.Rollbacks(ctx)
	for _, name := range names {
		undidItself := slices.ContainsFunc(rollbacks.Rollbacks, func(rollback state.Rollback) bool {
			return rolloutKey(rollback.Name) == rolloutKey(name) && rollout.IsAutomatic(rollback)
		})
		isNews := func(over string) bool {
			return undidItself || notifies && told.Rollouts[rolloutKey(name)].Over != over
		}
		found, err := r.readRolloutsOf(ctx, listed, name, isNews)
		failures = errors.Join(failures, err)
		if len(found.statuses) > 0 {
			r.rollouts = append(r.rollouts, found)
		}
	}
	return failures
}

// readRolloutsOf reads only from listed for a rollout that is over, unless its end is still news.
func (r *review) readRolloutsOf(
	ctx context.Context,
	listed *state.Records,
	name string,
	isNews func(over string) bool,
) (found declaredRollouts, err error) {
	lineage, err := listed.Lineage(ctx, name)
	if err != nil {
		return found, err
	}
	over, err := rollout.IsOver(ctx, listed, lineage)
	if err != nil {
		return found, err
	}
	if over {
		found.over = lineage.Current().ID
		if !isNews(found.over) {
			return found, nil
		}
	}
	found.statuses, err = rollout.StatusOf(ctx, r.Records, lineage, r.now)
	return found, err
}

func rolloutKey(name string) string { return strings.ToLower(state.Title(name)) }

func (r *review) tellOfRollouts(told *state.Notifications) {
	declared := map[string]bool{}
	for _, name := range r.enforced() {
		declared[rolloutKey(name)] = true
	}
	maps.DeleteFunc(told.Rollouts, func(key string, _ state.ToldOfRollout) bool { return !declared[key] })
	if told.Rollouts == nil {
		told.Rollouts = map[string]state.ToldOfRollout{}
	}
	for _, found := range r.rollouts {
		r.tellOfRollout(told, found)
	}
}

func (r *review) tellOfRollout(told *state.Notifications, found declaredRollouts) {
	current := &found.statuses[0]
	key := rolloutKey(current.Name)
	heard := told.Rollouts[key]
	first := heard.Revision != current.Revision
	if first {
		heard = state.ToldOfRollout{Revision: current.Revision}
	}
	steps := r.stepsOf(found)
	// A stop or a gate that has been lifted is forgotten, so that the next is told.
	heard.Steps = slices.DeleteFunc(heard.Steps, func(key string) bool {
		return isLasting(key) && !slices.ContainsFunc(steps, func(s step) bool { return s.key == key })
	})
	receivers := map[string][]string{}
	for _, next := range steps {
		takers := r.takersOf(next)
		if isLasting(next.key) {
			receivers[next.key] = takers
		}
		before, isListed := heard.Receivers[next.key]
		if !slices.Contains(heard.Steps, next.key) {
			heard.Steps = append(heard.Steps, next.key)
		} else if !isListed {
			continue
		}
		longAgo := !next.at.IsZero() && r.now.Sub(next.at) > recently
		if first && longAgo {
			continue
		}
		for _, name := range takers {
			if !fleet.HasName(before, name) {
				addNotice(told, name, next.event, next.item)
			}
		}
	}
	heard.Receivers = receivers
	heard.Steps = heard.Steps[max(0, len(heard.Steps)-mostSteps):]
	heard.Over = ""
	if current.Ended || current.IsIdle() {
		heard.Over = found.over
	}
	told.Rollouts[key] = heard
}

// isLasting reports whether a step's key is that of a stop or a gate, which is news for as long as it lasts.
func isLasting(key string) bool {
	return strings.HasPrefix(key, stopPrefix) || strings.Contains(key, gateInfix)
}

// takersOf names the receivers that are to hear of a step.
func (r *review) takersOf(next step) []string {
	names := []string{}
	for _, receiver := range r.declarations.Receivers {
		if receiver.Takes(spec.RolloutTopic, next.item.Owners, nil) {
			names = append(names, receiver.Name)
		}
	}
	slices.Sort(names)
	return names
}

// step is something that a rollout has come to, and that is told once.
type step struct {
	key   string
	event notify.Event
	item  notify.Item
	// at is set for a start or an end, which is no news if it was long ago.
	at time.Time
}

func (r *review) stepsOf(found declaredRollouts) []step {
	current := &found.statuses[0]
	if current.IsIdle() {
		return nil
	}
	steps := []step{r.start(current)}
	for i := range found.statuses {
		status := &found.statuses[i]
		if status.Status == rollout.RolledBack {
			steps = append(steps, r.stop(status, rollout.RolledBack))
		}
		switch {
		case status.IsIdle():
		case status.Stage() == rollout.Stopped:
			steps = append(steps, r.stop(status, rollout.Stopped))
		case status.Stage() == rollout.Blocked, status.Stage() == rollout.AwaitingApproval:
			steps = append(steps, r.gate(status))
		case status.Ended:
			steps = append(steps, r.end(status))
		}
	}
	return steps
}

func (r *review) itemOf(status *rollout.Status) notify.Item {
	item := notify.Item{
		Subject: status.Name,
		Status:  string(status.Status),
		Code:    status.Code,
		Detail:  strings.TrimPrefix(phrase.Detailed(phrase.List(status.Changes, 3), status.Reason), ": "),
		Since:   r.now,
		Command: cmp.Or(status.Command, "holdfast rollout status "+status.Name),
	}
	if owner := r.declarations.OwnershipOf(status.Name).Owner; owner != "" {
		item.Owners = []string{owner}
	}
	return item
}

func (r *review) start(status *rollout.Status) step {
	item := r.itemOf(status)
	item.Status = ""
	item.Code = ""
	item.Detail = describeChange(status)
	item.Since = status.Since
	item.Command = "holdfast rollout status " + status.Name + " --watch"
	return step{key: "started", event: notify.RolloutStarted, item: item, at: status.Since}
}

func (r *review) gate(status *rollout.Status) step {
	key := status.Revision + gateInfix + string(status.Code) + " " + status.Gate
	return step{key: key, event: notify.RolloutWaiting, item: r.itemOf(status)}
}

// stop is told again after a retry, even if no review has seen the rollout go on.
func (r *review) stop(status *rollout.Status, stage rollout.Stage) step {
	item := r.itemOf(status)
	item.Command = "holdfast rollout status " + status.Name // to retry is a decision, and not the next step
	var since time.Time
	if n := len(status.Actions); n > 0 {
		since = status.Actions[n-1].At
	}
	for _, failure := range status.Failures {
		if failure.At.After(since) {
			since = failure.At
		}
	}
	item.Since = cmp.Or(since, r.now)
	key := stopPrefix + fmt.Sprintf("%s %s %d", status.Revision, stage, retries(status))
	return step{key: key, event: notify.RolloutStopped, item: item}
}

func (r *review) end(status *rollout.Status) step {
	item := r.itemOf(status)
	item.Since = cmp.Or(status.Finished, r.now)
	item.Command = "holdfast rollout status " + status.Name
	if status.Status == rollout.Done {
		item.Detail = describeChange(status)
	}
	key := fmt.Sprintf("%s ended %s %d", status.Revision, status.Status, retries(status))
	return step{key: key, event: notify.RolloutFinished, item: item, at: item.Since}
}

// retries stands for the last time that a person let a stopped rollout go on.
func retries(status *rollout.Status) int64 {
	for _, action := range slices.Backward(status.Actions) {
		if action.Action == "retry" {
			return action.At.Unix()
		}
	}
	return 0
}

func describeChange(status *rollout.Status) string {
	text := cmp.Or(phrase.List(status.Changes, 3), "a new revision")
	targets, failed := 0, 0
	for _, wave := range status.Waves {
		targets += wave.Targets
		failed += wave.Failed
	}
	if targets > 0 {
		text += ", for " + phrase.Count(targets, "target")
	}
	if failed > 0 {
		text += fmt.Sprintf(", of which %d failed", failed)
	}
	return text
}
