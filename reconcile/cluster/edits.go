package cluster

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"holdfast/internal/drift"
	"holdfast/internal/spec"
	"holdfast/internal/spec/bootstrap"
)

// reviewVersion holds a cluster that is known to run another.
// Until its control plane is stable, the last report may be out of date.
func (p *planner) reviewVersion(stable bool) {
	report, machine := p.latestReport()
	version := report.Version
	afterwards := ", after which " + p.reportAgain(machine)
	if api := p.seen.api; api != nil && api.Version != "" {
		version = api.Version
		afterwards = ""
		stable = true
	}
	switch {
	case version == "" || version == p.Kubeadm.Version:
	case !stable:
		p.out.Notice("the cluster last reported Kubernetes %s, and Holdfast never upgrades it: "+
			"it will be held, unless kubeadm upgrade has brought it to %s", version, p.Kubeadm.Version)
	default:
		p.showDifference("version", version, p.Kubeadm.Version)
		p.out.Conditions.Addf(drift.Held, KubernetesDiffers, "the cluster runs Kubernetes %s, and Holdfast never "+
			"upgrades it: declare version: %[1]s, or bring it to %s with kubeadm upgrade%s",
			version, p.Kubeadm.Version, afterwards)
	}
}

// reviewRanges holds what kubeadm init has fixed for good.
func (p *planner) reviewRanges() {
	if report, _ := p.latestReport(); report.ServiceCIDR != "" {
		p.reviewRange("serviceCIDR", report.ServiceCIDR, p.Network.ServiceCIDR)
		p.reviewRange("podCIDR", report.PodCIDR, p.Network.PodCIDR)
	}
}

func (p *planner) reviewRange(name, have string, declared netip.Prefix) {
	want := ""
	if declared.IsValid() {
		want = declared.String()
	}
	if slices.Contains(strings.Split(have, ","), want) {
		return
	}
	p.showDifference(name, have, want)
	p.out.Conditions.Addf(drift.Held, KubernetesDiffers, "the cluster was founded with the %s %q, which cannot "+
		"be changed: declare that again, or declare a new cluster under another name", name, have)
}

func (p *planner) showDifference(name, have, want string) {
	p.out.Changes = append(p.out.Changes, drift.Change{
		Action:     drift.Update,
		Name:       name + " of Kubernetes",
		Fields:     []drift.Field{field(name, have, want)},
		ReportOnly: true,
	})
}

// recordInherited takes for applied the manifests that a cluster of the first edition has when it is first seen.
// It cannot wait for the control plane to be stable, since the next bootstrap needs them.
func (p *planner) recordInherited() {
	known := &p.state.Kubernetes
	isRecorded := len(known.Inherited) > 0 || known.InheritedNone
	if isRecorded || !p.state.Founded || known.Reporting || len(known.Reports) > 0 {
		return
	}
	var ids []string
	for _, manifest := range p.Kubeadm.Manifests {
		ids = append(ids, bootstrap.ManifestID(manifest))
	}
	known.Inherited = ids
	known.InheritedNone = len(ids) == 0
	if len(ids) > 0 {
		p.out.Notice("the manifests that are listed now count as applied, since the cluster has kept no list; " +
			"run kubectl apply for any that was added after its creation")
	}
}

// versionInPath matches a release's number, or a commit.
var versionInPath = regexp.MustCompile(`v?\d+(\.\d+)+(-(alpha|beta|rc)(\.?\d+)*)?|\bv\d+\b|\b[0-9a-f]{40}\b`)

// withoutVersion returns what all versions of a manifest's URL have in common. A text has no versions.
func withoutVersion(name string) string {
	if !spec.IsManifestURL(name) {
		return name
	}
	host, path, _ := strings.Cut(strings.TrimPrefix(name, "https://"), "/")
	return host + "/" + versionInPath.ReplaceAllString(path, "*")
}

// reviewManifests holds a withdrawn manifest, whose objects stay, unless another version of it is declared.
func (p *planner) reviewManifests() {
	var names []string
	declared := set{}
	for _, manifest := range p.Kubeadm.Manifests {
		if !spec.IsManifestURL(manifest) {
			manifest = "the text with the id " + bootstrap.ManifestID(manifest)
		}
		names = append(names, manifest)
		declared[withoutVersion(manifest)] = true
	}
	known := &p.state.Kubernetes
	isDeclared := func(name string) bool { return declared[withoutVersion(name)] }
	if withdrawn := slices.DeleteFunc(slices.Clone(known.Manifests), isDeclared); len(withdrawn) > 0 {
		hold := p.unlessForced("manifests", held(EditNotApplied, "manifests no longer has %s, and Holdfast deletes "+
			"nothing: kubectl delete whatever of that is to go, and then use --force", strings.Join(withdrawn, ", ")))
		if hold != nil {
			p.out.Conditions.Add(*hold)
			names = append(names, withdrawn...)
		}
	}
	known.Manifests = names
}

// inheriting keeps the bootstrap of a cluster that has no list of applied manifests from applying them all again.
func (p *planner) inheriting(desired *drift.DesiredExtension) *drift.DesiredExtension {
	if desired == nil || len(p.state.Kubernetes.Inherited) == 0 {
		return desired
	}
	told := *desired
	told.Sent = bootstrap.Inheriting(desired.Sent, p.state.Kubernetes.Inherited)
	return &told
}

// joinSettings are what a machine takes only when it becomes a node.
type joinSettings struct {
	Taints        []string `json:"taints,omitempty"`
	MaxPods       int      `json:"maxPods,omitempty"`
	CloudProvider bool     `json:"cloudProvider,omitempty"`
	Endpoint      string   `json:"endpoint,omitempty"`
	CACertHash    string   `json:"caCertHash"`
}

// changedFrom names the fields that differ.
func (s joinSettings) changedFrom(was joinSettings) (names []string) {
	for name, same := range map[string]bool{
		"taints":        slices.Equal(s.Taints, was.Taints),
		"maxPods":       s.MaxPods == was.MaxPods,
		"cloudProvider": s.CloudProvider == was.CloudProvider,
		"endpoint":      s.Endpoint == was.Endpoint,
		"caCertHash":    s.CACertHash == was.CACertHash,
	} {
		if !same {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// reviewJoinSettings holds an edit that the nodes of a pool do not take. Its new machines do.
func (p *planner) reviewJoinSettings() {
	var joined map[string]joinSettings
	for _, pool := range p.AllPools() {
		if !pool.Join || !p.joinable || !p.hasMachines(pool) {
			continue
		}
		settings := joinSettings{
			Taints:        pool.Taints,
			MaxPods:       pool.MaxPods,
			CloudProvider: p.Kubeadm.CloudProvider,
			Endpoint:      p.Kubeadm.Endpoint,
			CACertHash:    p.Kubeadm.CACertHash,
		}
		was, known := p.state.Kubernetes.Joined[pool.Name]
		if changed := settings.changedFrom(was); known && len(changed) > 0 {
			hold := p.unlessForced("join "+pool.Name, held(EditNotApplied, "the nodes of %s keep the %s that they "+
				"joined with: change them by hand (kubectl taint), or drain and reimage them one at a time, "+
				"and then use --force", poolPart(pool), strings.Join(changed, ", ")))
			if hold != nil {
				p.out.Conditions.Add(*hold)
				settings = was
			}
		}
		if joined == nil {
			joined = map[string]joinSettings{}
		}
		joined[pool.Name] = settings
	}
	p.state.Kubernetes.Joined = joined
}
