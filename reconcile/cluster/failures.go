package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/reconcile/cluster/template"
)

// notStored words the failure of a write that has left a machine's extension as it was.
func (p *planner) notStored(j *job) string {
	ended := p.in.Ended.Operation
	var causes []azure.Cause
	if ended.Code != "" {
		causes = append(causes, azure.Cause{Code: ended.Code, Message: ended.Message})
	}
	return "cannot " + j.what + ": " + explainCauses(causes, p.in.Clean)
}

// whyFailed gives the reason that a resource's deployment has for its failure, after a colon, or "".
func (p *planner) whyFailed(r *template.Resource) string {
	op := p.deployment(partOf(r)).did(r.ID)
	if op == nil || !op.Properties.ProvisioningState.Is(fleet.Failed) {
		return ""
	}
	causes := azure.Causes(op.Properties.StatusMessage)
	text := ": " + explainCauses(causes, p.in.Clean)
	echoes := func(c azure.Cause) bool { return azure.EchoesExtension(c.Code, c.Message) }
	if slices.ContainsFunc(causes, echoes) {
		text += fmt.Sprintf(" (az deployment operation group list -g %s -n %s shows its output)",
			p.ResourceGroup, partOf(r).deployment(p.Cluster))
	}
	return text
}

func explainCauses(causes []azure.Cause, clean func(string) string) string {
	var texts []string
	for _, cause := range causes {
		switch {
		case cause.Extension != "":
			texts = append(texts, "the extension "+cause.Extension+" failed")
		case azure.EchoesExtension(cause.Code, cause.Message):
			texts = append(texts, clean(cause.Code)+": an extension failed")
		default:
			texts = append(texts, strings.TrimSuffix(clean(cause.Code+": "+cause.Message), "."))
		}
	}
	return cmp.Or(strings.Join(slices.Compact(texts), "; "), "Azure gives no reason")
}

// failures words what went wrong with the resources in their last deployments, or returns "".
func (p *planner) failures(resources []*template.Resource) string {
	const shown = 3
	var reasons []string
	for _, r := range resources {
		if r.Grant != nil {
			r = r.Bind(p.seen.principal(r.Grant))
		}
		if why := p.whyFailed(r); why != "" {
			reasons = append(reasons, "cannot create "+changeName(r)+why)
		}
	}
	if more := len(reasons) - shown; more > 0 {
		reasons = append(reasons[:shown], fmt.Sprintf("%d more", more))
	}
	return strings.Join(reasons, drift.ReasonSeparator)
}

// refusedExtensions lists, as POOL/KEY, the extensions of new pools that a refusal names.
func refusedExtensions(j job, fault *azure.Error) (names []string) {
	for _, r := range j.create {
		if r.Role == template.MachineAddOn && (isAbout(fault, r.Name) || isAbout(fault, r.Extensions[0].Body.Name)) {
			names = append(names, extensionOf(r.Pool.Name, r.Extensions[0].Desired.Name))
		}
		if r.Role != template.ScaleSet {
			continue
		}
		for _, e := range r.Extensions {
			if !strings.EqualFold(e.Body.Name, r.Name) && isAbout(fault, e.Body.Name) {
				names = append(names, extensionOf(r.Pool.Name, e.Desired.Name))
			}
		}
	}
	return names
}

// isAbout reports whether a refusal has a resource as its target. Its message may quote anything, and decides nothing.
func isAbout(fault *azure.Error, name string) bool {
	names := func(target string) bool { return strings.EqualFold(target, name) }
	return names(fault.Target) || slices.ContainsFunc(fault.Causes, func(c azure.Cause) bool { return names(c.Target) })
}

// explainRefusal words a refusal by the resources that it concerns.
func explainRefusal(j job, fault *azure.Error, clean func(string) string) string {
	what := j.what
	why := clean(fault.Error())
	if j.create != nil {
		what = "create " + concerned(j, fault)
	}
	if len(fault.Causes) > 0 {
		why = explainCauses(fault.Causes, clean)
	}
	return "cannot " + what + ": " + why
}

// concerned names the resources that a refusal does. One of a quota or a size names none, and is about the machines.
func concerned(j job, fault *azure.Error) string {
	var named, machines []string
	for _, r := range j.create {
		if isAbout(fault, r.Name) {
			named = append(named, changeName(r))
		}
		if isCompute(r) {
			machines = append(machines, label(r))
		}
	}
	for _, names := range [][]string{named, machines, j.fixes} {
		if len(names) > 0 {
			return phrase.List(names, 3)
		}
	}
	return string(j.part)
}
