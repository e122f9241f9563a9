package nodes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/blueprint"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/kind"
	"holdfast/internal/phrase"
)

// retryRefused is how long a job that Azure has refused is set aside, while the others go on.
const retryRefused = 10 * time.Minute

// refusal is why a job is set aside.
type refusal struct {
	// Of is the digest of what was declared, so that a mended declaration is tried at once.
	Of     string    `json:"of"`
	Reason string    `json:"reason"`
	Until  time.Time `json:"until"`
}

// setAside takes out the jobs that Azure has refused lately, or whose deployment has just failed.
func (p *planner) setAside() {
	earlier, digest := p.memory.Refused, p.digest()
	if p.look.Thorough && !p.look.Preview {
		earlier = nil // a person has asked, or a day has passed
	}
	var failed []string
	if ended := p.look.Ended; ended != nil && ended.Operation.Progress == azure.Failed {
		failed, p.out.Failure = strings.Split(ended.What, jobSeparator), p.failures(p.resources)
	}
	p.memory.Refused = map[string]refusal{}
	for i := range p.jobs {
		j := &p.jobs[i]
		j.refusal = refusal{Of: digest, Until: p.look.Now.Add(retryRefused)}
		if r := earlier[j.what]; r.Of == digest && p.look.Now.Before(r.Until) {
			j.refusal = r
		} else if slices.Contains(failed, j.what) {
			j.refusal.Reason = p.failures(j.create)
		}
		if j.refusal.Reason != "" {
			p.memory.Refused[j.what] = j.refusal
			p.out.Add(kind.Finding{Status: drift.Failed, Reason: j.refusal.Reason, Until: j.refusal.Until})
		}
	}
	// A plan keeps them, since the apply that follows it tries them again.
	p.jobs = slices.DeleteFunc(p.jobs, func(j job) bool { return j.refusal.Reason != "" && !p.look.Preview })
}

// why gives the reason that a resource's deployment has for its failure, after a colon, or "".
func (p *planner) why(r *blueprint.Resource) string {
	op := p.deployment(partOf(r)).did(r.ID)
	if op == nil || !op.Properties.ProvisioningState.Is(fleet.Failed) {
		return ""
	}
	return ": " + words(azure.Causes(op.Properties.StatusMessage), p.clean)
}

func words(causes []azure.Cause, clean func(string) string) string {
	var texts []string
	for _, cause := range causes {
		text := "the extension " + cause.Extension + " failed"
		if cause.Extension == "" {
			text = strings.TrimSuffix(clean(cause.Code+": "+cause.Message), ".")
		}
		texts = append(texts, text)
	}
	return cmp.Or(strings.Join(slices.Compact(texts), "; "), "Azure gives no reason")
}

// failures words what went wrong with the resources in their last deployments, or returns "".
func (p *planner) failures(resources []*blueprint.Resource) string {
	const shown = 3
	var reasons []string
	for _, r := range resources {
		if r.Grant != nil {
			r = r.Bind(p.seen.principal(r.Grant))
		}
		if why := p.why(r); why != "" {
			reasons = append(reasons, "cannot create "+changeName(r)+why)
		}
	}
	if more := len(reasons) - shown; more > 0 {
		reasons = append(reasons[:shown], fmt.Sprintf("%d more", more))
	}
	return strings.Join(reasons, drift.ReasonSeparator)
}

// lasts reports whether a refusal needs a person. Compute answers Conflict for quotas and sizes too.
func lasts(fault *azure.Error) bool {
	return fault.Kind == azure.Invalid || fault.Kind == azure.Denied || strings.Contains(fault.Code, "Quota") || strings.HasPrefix(fault.Code, "Sku")
}

// refused words a refusal by the resources that it concerns.
func (w writer) refused(ctx context.Context, j job, fault *azure.Error) string {
	clean := func(text string) string { return w.look.Clean(ctx, text) }
	what, why := j.what, clean(fault.Error())
	if j.create != nil {
		what = "create " + concerned(j, fault)
	}
	if len(fault.Causes) > 0 {
		why = words(fault.Causes, clean)
	}
	return "cannot " + what + ": " + why
}

// concerned names the resources that a refusal does. One of a quota or a size names none, and is about the machines.
func concerned(j job, fault *azure.Error) string {
	var named, machines []string
	for _, r := range j.create {
		if strings.Contains(fault.Message, "'"+r.Name+"'") || slices.ContainsFunc(fault.Causes, func(c azure.Cause) bool {
			return strings.EqualFold(c.Target, r.Name) || strings.Contains(c.Message, "'"+r.Name+"'")
		}) {
			named = append(named, changeName(r))
		}
		if r.Role == blueprint.ScaleSet || r.Role == blueprint.Machine {
			machines = append(machines, label(r))
		}
	}
	for _, names := range [][]string{named, machines, j.mends} {
		if len(names) > 0 {
			return phrase.List(names, 3)
		}
	}
	return string(j.part)
}
