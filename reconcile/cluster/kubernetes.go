package cluster

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/spec/bootstrap"
	"holdfast/reconcile/extensions"
)

// kubernetesState is the kind state's part about the cluster's inside.
// Its maps and lists are replaced and never changed, so a copy may share them.
type kubernetesState struct {
	// Reporting is set if the cluster was founded by a bootstrap that reports.
	Reporting bool `json:"reporting,omitempty"`
	// Reports are the last of each control-plane machine, by its name.
	Reports map[string]bootstrap.Report `json:"reports,omitempty"`
	// NotReadySince is when the API server first showed nodes that are not Ready, or gave no answer.
	NotReadySince time.Time `json:"notReadySince,omitzero"`

	// Manifests are the URLs, or the ids of the texts, that the control plane last had.
	Manifests []string `json:"manifests,omitempty"`
	// Inherited are the ids of those that a bootstrap applied before the cluster kept a list of them.
	Inherited []string `json:"inherited,omitempty"`
	// InheritedNone is set if there were none, so that the first to be added is not taken for one.
	InheritedNone bool `json:"inheritedNone,omitempty"`
	// Joined is what each pool's nodes have joined with, by the pool's name.
	Joined map[string]joinSettings `json:"joined,omitempty"`
}

// reviewKubernetes says how the cluster stands on the inside.
func (p *planner) reviewKubernetes() {
	if p.Kubeadm == nil {
		p.state.Kubernetes = kubernetesState{}
		return
	}
	p.reviewJoinSettings()
	if p.ControlPlane != nil {
		p.recordReports()
		p.recordInherited()
		p.reviewCertificates()
		p.reviewRanges()
		stable := p.hasStableControlPlane()
		p.reviewVersion(stable)
		if !stable {
			return // it is not in sync, and what it has reported is about to be replaced
		}
		p.reviewManifests()
	}
	p.reviewReadiness()
}

// holdIncomplete reports whether creation must wait, because the cluster could not work.
func (p *planner) holdIncomplete() bool {
	cause, remedy := p.Incomplete()
	if !p.founds || cause == "" {
		return false
	}
	p.out.Conditions.Addf(drift.Held, ClusterIncomplete, "nothing is created, since %s; %s", cause, remedy)
	return true
}

func (p *planner) planeMachines() []*machine { return p.machines[spec.ClusterControlPlaneName] }

// hasStableControlPlane reports whether some machine has run the declared bootstrap, and no other that runs is yet to.
func (p *planner) hasStableControlPlane() bool {
	stable := false
	for _, m := range p.planeMachines() {
		desired := extensions.Named(m.desired, spec.ClusterBootstrapName)
		switch {
		case desired != nil && m.hasRun(desired):
			stable = true
		case m.isReachable():
			return false
		}
	}
	return stable
}

// hasRun reports whether an extension is as declared, and has succeeded.
func (m *machine) hasRun(desired *drift.DesiredExtension) bool {
	live := fleet.Find(m.live.Extensions, desired.Name)
	changes := slices.ContainsFunc(m.plan.Changes, func(c drift.Change) bool { return c.Desired == desired })
	return live != nil && live.State.Is(fleet.Succeeded) && !changes
}

// recordReports keeps each machine's last, since Azure shows none for a machine that is stopped.
func (p *planner) recordReports() {
	var reports map[string]bootstrap.Report
	for i := range p.ControlPlane.Count {
		name := p.ControlPlane.MachineName(i)
		live := p.seen.machines[key(p.ResourceID(machineType, name))]
		if live == nil {
			continue
		}
		report, found := bootstrap.ParseReport(live.Reports[spec.ClusterBootstrapName].Message)
		if !found {
			report, found = p.state.Kubernetes.Reports[name]
		}
		if !found {
			continue
		}
		if reports == nil {
			reports = map[string]bootstrap.Report{}
		}
		reports[name] = report
	}
	p.state.Kubernetes.Reports = reports
}

// latestReport returns the newest, and the name of its machine, which is "" if there is none.
func (p *planner) latestReport() (latest bootstrap.Report, machine string) {
	reports := p.state.Kubernetes.Reports
	for _, name := range slices.Sorted(maps.Keys(reports)) {
		if reports[name].At.After(latest.At) {
			latest = reports[name]
			machine = name
		}
	}
	return latest, machine
}

// reportAgain says how a machine is made to report.
func (p *planner) reportAgain(machine string) string {
	return fmt.Sprintf("az vm extension delete -g %s --vm-name %s -n %s, which Holdfast adds again, has it report anew",
		p.ResourceGroup, machine, spec.ClusterBootstrapName)
}
