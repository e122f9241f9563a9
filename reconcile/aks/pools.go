package aks

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"holdfast/internal/drift"
	"holdfast/internal/spec"
	"holdfast/reconcile/aks/declaration"
)

// systemFirst orders pools so that the cluster is never left without a System one.
func systemFirst(pools []declaration.NodePool) []declaration.NodePool {
	return slices.SortedStableFunc(slices.Values(pools), func(a, b declaration.NodePool) int {
		return strings.Compare(a.Mode, b.Mode)
	})
}

func poolCreation(p declaration.NodePool) drift.Change {
	size := field("count", p.Count)
	if p.Autoscale != nil {
		size = field("autoscale", p.Autoscale)
	}
	return creation(poolName(p.Name), field("mode", p.Mode), field("vmSize", p.VMSize), size)
}

func (p *planner) planPools() {
	for _, want := range systemFirst(p.want.NodePools) {
		switch live := p.have.pool(want.Name); {
		case live == nil:
			p.planMissingPool(want)
		case !live.known.Properties.State.deleting():
			p.comparePoolFixed(want, &live.known.Properties)
			p.planPoolSettings(want, live)
			p.planPoolVersion(want, live)
		}
	}
	for _, live := range p.have.pools {
		if !p.declares(live.known.Name) {
			p.notice("node pool %s is not declared, and is left alone", live.known.Name)
		}
	}
}

func (p *planner) declares(pool string) bool {
	return slices.ContainsFunc(p.want.NodePools, func(want declaration.NodePool) bool {
		return strings.EqualFold(want.Name, pool)
	})
}

// aheadOfCluster reports whether a pool must wait for the control plane to reach its version.
func (p *planner) aheadOfCluster(want declaration.NodePool) bool {
	return spec.CompareKubernetesVersions(want.KubernetesVersion, p.have.cluster.known.Properties.version()) > 0
}

// reportAhead holds a pool that waits for the control plane, unless that has a version to be upgraded to.
func (p *planner) reportAhead(want declaration.NodePool) {
	if p.want.KubernetesVersion == "" {
		p.conditions.Addf(drift.Held, PoolAheadOfCluster,
			"node pool %s cannot run %s under a control plane at %s; give the cluster a kubernetesVersion",
			want.Name, want.KubernetesVersion, p.have.cluster.known.Properties.version())
	}
}

func (p *planner) reportStopped(want declaration.NodePool) {
	p.conditions.Addf(drift.Held, AKSStopped, "node pool %s is stopped; start it, and Holdfast goes on", want.Name)
}

func (p *planner) planMissingPool(want declaration.NodePool) {
	change := poolCreation(want)
	p.change(change)
	// Once the cluster has moved past the declaration, AKS may no longer offer the declared version.
	running := p.have.cluster.known.Properties.version()
	if spec.CompareKubernetesVersions(running, p.want.KubernetesVersion) > 0 &&
		spec.CompareKubernetesVersions(want.KubernetesVersion, p.want.KubernetesVersion) == 0 {
		want.KubernetesVersion = running
	}
	if p.aheadOfCluster(want) {
		p.reportAhead(want)
	} else if want.Subnet == "" || p.have.exists(want.Subnet) {
		p.offer(newPool(p.want, want), change)
	}
}

func (p *planner) comparePoolFixed(want declaration.NodePool, have *poolProfile) {
	var d differences
	d.text("vmSize", have.VMSize, want.VMSize)
	d.list("zones", have.Zones, want.Zones)
	d.number("osDiskSizeGB", have.OSDiskSizeGB, want.OSDiskSizeGB)
	d.text("osDiskType", have.OSDiskType, want.OSDiskType)
	d.number("maxPods", have.MaxPods, want.MaxPods)
	d.text("subnet", string(have.Subnet), string(want.Subnet))
	if len(d) > 0 {
		p.report(update("fixed fields of "+poolName(want.Name), d))
		p.conditions.Addf(drift.Held, AKSFixedField, "%s of node pool %s cannot be changed in place; "+
			"declare the pool under a new name, move the workloads, and delete the old one yourself",
			d.paths(), want.Name)
	}
}

// rewritePool resends a pool as it was read, an autoscaler's count included, but for the edits.
func (p *planner) rewritePool(live *withRaw[pool], edits document) write {
	body := live.editable()
	for path, value := range edits {
		body.set("properties."+path, value)
	}
	id := p.want.Resource().Child("agentPools", live.known.Name)
	return write{ref: ref(id, clusterVersion), body: body, etag: live.known.Properties.ETag}
}

func (p *planner) planPoolSettings(want declaration.NodePool, live *withRaw[pool]) {
	have := &live.known.Properties
	var d differences
	edits := document{}
	if want.ModeDeclared && textDiffers(have.Mode, want.Mode) {
		d.add("mode", have.Mode, want.Mode)
		edits["mode"] = want.Mode
	}
	if textDiffers(have.Upgrade.MaxSurge, want.MaxSurge) {
		d.add("maxSurge", have.Upgrade.MaxSurge, want.MaxSurge)
		edits["upgradeSettings.maxSurge"] = want.MaxSurge
	}
	labels := d.pairs("labels", have.Labels, want.Labels, func(a, b string) bool { return a == b })
	if labels != nil {
		edits["nodeLabels"] = labels
	}
	taints := slices.DeleteFunc(slices.Clone(have.Taints), func(taint string) bool {
		return slices.ContainsFunc(want.Taints, func(ours string) bool {
			return spec.TaintKey(ours) == spec.TaintKey(taint)
		})
	})
	taints = append(taints, want.Taints...)
	if listDiffers(have.Taints, taints) {
		d.add("taints", have.Taints, taints)
		edits["nodeTaints"] = taints
	}
	// What is stopped has no nodes, whatever its size.
	if !have.Power.stopped() && !p.have.cluster.known.Properties.Power.stopped() {
		d = append(d, p.planSize(want, have, edits)...)
	}
	if len(d) == 0 {
		return
	}
	change := update("settings of "+poolName(want.Name), d)
	p.change(change)
	if have.Power.stopped() {
		p.reportStopped(want)
	} else if !have.State.failed() {
		p.offer(p.rewritePool(live, edits), change)
	}
}

// planSize adds to the edits, unless they would take nodes away: somebody may have added those in an emergency.
func (p *planner) planSize(want declaration.NodePool, have *poolProfile, edits document) (d differences) {
	var size document
	most := have.Count
	switch bounds := want.Autoscale; {
	case bounds != nil:
		var live *declaration.Autoscale
		if have.Autoscale && have.Min != nil && have.Max != nil {
			live = &declaration.Autoscale{Min: *have.Min, Max: *have.Max}
		}
		if live == nil || *live != *bounds {
			d.add("autoscale", live, bounds)
			size = document{"enableAutoScaling": true, "minCount": bounds.Min, "maxCount": bounds.Max}
			most = bounds.Max
		}
	case have.Autoscale:
		p.notice("an autoscaler sets the count of node pool %s, so the declared one is not used; "+
			"declare autoscale, or turn it off in AKS", want.Name)
	case have.Count != *want.Count:
		d.add("count", have.Count, *want.Count)
		size = document{"count": *want.Count}
		most = *want.Count
	}
	if most < have.Count {
		hold := fmt.Sprintf("shrink %s from %d to %d", want.Name, have.Count, most)
		if !p.released(hold) {
			p.report(update("size of "+poolName(want.Name), d))
			p.addForceable(hold, drift.Held, PoolWouldShrink,
				"node pool %s has %d nodes, and the declaration allows %d; "+
					"declare more, or --force lets AKS remove the rest", want.Name, have.Count, most)
			return nil
		}
		p.keepRelease(hold)
	}
	maps.Copy(edits, size)
	return d
}

// planPoolVersion is a write of its own, and only for a pool that declares a version: it replaces every node.
func (p *planner) planPoolVersion(want declaration.NodePool, live *withRaw[pool]) {
	have := &live.known.Properties
	if spec.CompareKubernetesVersions(have.version(), want.KubernetesVersion) >= 0 {
		if want.KubernetesVersion == "" &&
			spec.CompareKubernetesVersions(have.version(), p.want.KubernetesVersion) < 0 {
			p.notice("node pool %s runs Kubernetes %s; give it a kubernetesVersion to have its nodes upgraded too",
				want.Name, have.version())
		}
		return
	}
	var d differences
	d.add("kubernetesVersion", have.version(), want.KubernetesVersion)
	change := update("version of "+poolName(want.Name), d)
	p.change(change)
	switch {
	case have.Power.stopped():
		p.reportStopped(want)
	case p.aheadOfCluster(want):
		p.reportAhead(want)
	case !p.poolFailed():
		p.offer(p.rewritePool(live, document{"orchestratorVersion": want.KubernetesVersion}), change)
	}
}

// poolFailed stops an upgrade that has broken one pool from reaching the next.
func (p *planner) poolFailed() bool {
	return slices.ContainsFunc(p.have.pools, func(live withRaw[pool]) bool {
		return live.known.Properties.State.failed() && p.declares(live.known.Name)
	})
}

func (p *planner) planFailedPools() {
	if !p.poolFailed() {
		p.after.Failure = ""
	}
	for i, live := range p.have.pools {
		if s := live.known.Properties.State; s.failed() && p.declares(live.known.Name) {
			p.planRetry(poolName(live.known.Name), p.rewritePool(&p.have.pools[i], nil), s, false)
		}
	}
}

func (p *planner) poolBusy() bool {
	return slices.ContainsFunc(p.have.pools, func(live withRaw[pool]) bool {
		return live.known.Properties.State.busy()
	})
}

// reportBusyPools names the pools that a write waits for, and the declared ones that are coming or going.
func (p *planner) reportBusyPools(writesWait bool) {
	for _, live := range p.have.pools {
		name := live.known.Name
		state := live.known.Properties.State
		comesOrGoes := state.deleting() || state.is("Creating")
		if state.busy() && writesWait || p.declares(name) && comesOrGoes {
			p.conditions.Addf(drift.Pending, AKSBusy, "waiting for AKS: node pool %s is %s", name, state)
		}
	}
}
