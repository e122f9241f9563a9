package cloudconfig

import (
	"context"
	"slices"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/spec"
	"holdfast/reconcile/cloudconfig/kube"
	"holdfast/reconcile/pace"
)

// restartPhase is how far the restart of one workload has come.
type restartPhase int

const (
	restartDone restartPhase = iota
	// restartActive keeps the next workload waiting.
	restartActive
	// restartHeld needs a person, and lets the next go on.
	restartHeld
)

// readers names the workloads that are restarted after a write to the Secret.
func (p *planner) readers() []string {
	var names []string
	for _, w := range p.config.Kubernetes.Restart {
		names = append(names, w.String())
	}
	return names
}

// planRestarts takes the Secret's readers one at a time, each back in service before the next.
func (p *planner) planRestarts() {
	state := p.state.Secret
	owed := state.Restart
	var left []string
	active := false
	for _, w := range p.config.Kubernetes.Restart {
		if !slices.Contains(owed.Left, w.String()) {
			continue
		}
		if !active {
			phase := p.planRestart(w)
			if phase == restartDone {
				continue
			}
			active = phase == restartActive
		}
		left = append(left, w.String())
	}
	owed.Left = left
	if len(left) == 0 {
		state.Restart = nil
	}
	if active && state.LastApplied != owed.Revision {
		p.unverified = true
	}
}

func (p *planner) planRestart(w spec.CloudConfigWorkload) restartPhase {
	name := w.String()
	owed := p.state.Secret.Restart
	live, err := p.readWorkload(p.input.Reads, w)
	switch {
	case err != nil:
		p.failAndRecheck(drift.Condition{
			Code:    KubernetesCallFailed,
			Message: "cannot restart " + name + ": " + azure.OneLine(err.Error()),
		})
		return restartHeld
	case live.RestartedFor != owed.Token:
		p.proposeRestart(w, live)
		return restartActive
	case live.RolledOut || slices.Contains(owed.Ignored, name):
		return restartDone
	case live.Manual:
		p.conditions.Addf(drift.Held, RestartManual,
			"%s does not replace its pods by itself, so they may still use the previous file; delete them", name)
		return restartHeld
	case owed.Active != name || live.Updated > owed.Updated:
		owed.Active = name
		owed.Since = p.now
		owed.Updated = live.Updated
	case p.stalled(owed):
		p.failRestart(name)
		return restartActive
	}
	p.await(drift.InProgress, owed.Since, "waiting for %s to replace its pods", name)
	return restartActive
}

func (p *planner) stalled(owed *restart) bool {
	return owed != nil && owed.Active != "" && p.now.Sub(owed.Since) >= pace.HealthLimit
}

// restartsForNewRevision reports whether the readers are restarted for a revision that they have not run with.
func (p *planner) restartsForNewRevision() bool {
	state := p.state.Secret
	return state.Restart.Revision == p.current.ID && state.LastApplied != p.current.ID
}

func (p *planner) failRestart(name string) {
	const reason = "its pods are not back 20 minutes after their restart"
	if p.restartsForNewRevision() {
		p.stop(newStop{Where: name, Reason: reason})
		return
	}
	p.conditions.Addf(drift.Failed, RestartStalled, "%s: %s; fix it, or use --force to go on", name, reason)
}

func (p *planner) proposeRestart(w spec.CloudConfigWorkload, live kube.Workload) {
	name := w.String()
	token := p.state.Secret.Restart.Token
	change := drift.Change{Action: drift.Replace, Name: "the pods of " + name, Fingerprint: token}
	p.out.Changes = append(p.out.Changes, change)
	if pause := p.secretPause(); pause.closed {
		p.waitAt(pause)
		return
	}
	if p.stopped() && p.restartsForNewRevision() {
		return
	}
	step := p.kubeStep("restart "+name, token, func(ctx context.Context, client *kube.Client) error {
		return client.Restart(ctx, w.Namespace, w.Kind, w.Name, token)
	})
	step.Fixes = []string{change.Name}
	p.propose(step, inSecret, func(after *kindState) {
		owed := after.Secret.Restart
		owed.Active = ""
		owed.Since = time.Time{}
		owed.Updated = 0
		if !live.RolledOut {
			owed.Ignored = append(owed.Ignored, name)
		}
	})
}
