package cluster

import (
	"maps"
	"slices"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/reconcile/kind"
)

// refusal is why a job is set aside.
type refusal struct {
	// Of is the digest of what was declared, so that a changed declaration is tried at once.
	Of     string    `json:"of"`
	Reason string    `json:"reason"`
	Until  time.Time `json:"until"`
	// Permission is the action that Azure denied, if it did.
	Permission string `json:"permission,omitempty"`
}

// loadRefusals takes up those that were of the present declarations. setAside records again those that still hold.
func (p *planner) loadRefusals() {
	stored := p.state.Refused
	p.state.Refused = map[string]refusal{}
	p.declared = p.digest()
	if p.lastStepFailed() {
		p.out.Failure = p.failures(p.resources)
	}
	if p.in.Thorough && !p.in.Preview {
		return // a person has asked, or a day has passed
	}
	p.refusals = stored
	maps.DeleteFunc(p.refusals, func(_ string, r refusal) bool { return r.Of != p.declared })
}

func (p *planner) lastStepFailed() bool {
	return p.in.Ended != nil && p.in.Ended.Operation.Progress == azure.Failed
}

// justFailed reports whether a job was part of the last step, and that has failed.
func (p *planner) justFailed(j job) bool {
	if !p.lastStepFailed() {
		return false
	}
	sent := p.in.Record.Intent.Keys()
	return slices.ContainsFunc(j.fixes, func(name string) bool { return slices.Contains(sent, drift.Key(name)) })
}

// setAside returns the jobs but for those that Azure has refused lately, or that have just failed.
func (p *planner) setAside(jobs []job) (kept []job) {
	for _, j := range jobs {
		j.refusal = refusal{Of: p.declared, Until: p.in.Now.Add(kind.RetryRefused)}
		earlier, refused := p.refusals[j.what]
		switch {
		case refused && p.in.Now.Before(earlier.Until):
			j.refusal = earlier
		case p.justFailed(j) && j.create != nil:
			j.refusal.Reason = p.failures(j.create)
		case p.justFailed(j) && p.state.Sent == p.declared:
			j.refusal.Reason = p.notStored(&j)
			p.out.SetAside = true
		case refused && j.create == nil:
			p.state.Refused[j.what] = earlier // so that it still goes last
		}
		if j.refusal.Reason != "" {
			p.state.Refused[j.what] = j.refusal
			p.out.Conditions.Add(drift.Condition{
				Status:     drift.Failed,
				Code:       WriteSetAside,
				Message:    j.refusal.Reason,
				Permission: j.refusal.Permission,
				RetryAt:    j.refusal.Until,
			})
		}
		// A preview keeps them, since the apply that follows it tries them again.
		if j.refusal.Reason == "" || p.in.Preview {
			kept = append(kept, j)
		}
	}
	return kept
}
