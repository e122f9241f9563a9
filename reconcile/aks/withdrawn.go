package aks

import (
	"context"
	"maps"
	"slices"
	"strings"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/internal/spec"
)

// This file reports the tags, labels, taints and roles that have been declared, are no more, and are still there.

func (p *planner) checkWithdrawnTags() {
	names := slices.Collect(maps.Keys(p.want.Tags))
	for _, name := range p.before.Tags {
		_, declared := fleet.Tag(p.want.Tags, name)
		value, present := fleet.Tag(p.have.cluster.known.Tags, name)
		hold := "withdrawn tag " + name
		if declared || !present || p.forced(hold) {
			continue
		}
		names = append(names, name)
		p.report(drift.Change{Action: drift.Remove, Name: "the tag " + name})
		command := phrase.Az("tag", "update", "--resource-id", string(p.want.Resource()),
			"--operation", "Delete", "--tags", name+"="+value)
		p.addForceable(hold, drift.Held, AKSWithdrawn,
			"the tag %s is no longer declared, and is still on the cluster; use --force to keep it, or remove it with: %s",
			name, command)
	}
	slices.Sort(names)
	p.after.Tags = names
}

func marksOf(pool string, labels map[string]string, taints []string) (marks []string) {
	for name := range labels {
		marks = append(marks, pool+" label "+name)
	}
	for _, taint := range taints {
		marks = append(marks, pool+" taint "+spec.TaintKey(taint))
	}
	return marks
}

func (p *planner) checkWithdrawnMarks() {
	var declared, present []string
	for _, want := range p.want.NodePools {
		declared = append(declared, marksOf(want.Name, want.Labels, want.Taints)...)
		if live := p.have.pool(want.Name); live != nil {
			present = append(present, marksOf(want.Name, live.known.Properties.Labels, live.known.Properties.Taints)...)
		}
	}
	p.after.NodeMarks = slices.Clone(declared)
	for _, mark := range p.before.NodeMarks {
		hold := "withdrawn " + mark
		if slices.Contains(declared, mark) || !slices.Contains(present, mark) || p.forced(hold) {
			continue
		}
		p.after.NodeMarks = append(p.after.NodeMarks, mark)
		pool, what, _ := strings.Cut(mark, " ")
		p.report(drift.Change{Action: drift.Remove, Name: "the " + what + " of " + poolName(pool)})
		p.addForceable(hold, drift.Held, AKSWithdrawn, "the %s is no longer declared, and is still on node pool %s; "+
			"use --force to keep it, or give az aks nodepool update only the --labels or --node-taints that are to stay",
			what, pool)
	}
	slices.Sort(p.after.NodeMarks)
}

// assignmentID is that of the assignment which Holdfast makes for a need.
func (o *observation) assignmentID(n need) resource {
	return n.scope + resource(assignmentsPath+"/"+derivedID(string(n.scope), n.role.id, o.principalID))
}

// neededRoles lists those ids. Whether Holdfast has made each matters only once it is not needed.
func (o *observation) neededRoles() (ids []resource) {
	for _, n := range o.needs {
		if n.met {
			ids = append(ids, resource(key(o.assignmentID(n))))
		}
	}
	return ids
}

func (o *observer) readWithdrawnRoles(ctx context.Context, recorded []resource, of resource) error {
	if id := o.want.Identity; id != "" && string(of) == key(id) && o.basic(id) == nil {
		return nil // the roles of an identity that has been deleted grant nothing
	}
	for _, id := range recorded {
		if slices.Contains(o.neededRoles(), id) {
			continue
		}
		live, err := get[assignment](ctx, o, ref(id, roleVersion))
		if err != nil && !is(err, azure.Denied) {
			return err
		}
		if live != nil {
			o.withdrawnRoles = append(o.withdrawnRoles, id)
		}
	}
	return nil
}

func (p *planner) checkWithdrawnRoles() {
	p.after.Roles = p.have.neededRoles()
	p.after.RolesOf = resource(key(p.want.Identity))
	// While the cluster and its declaration disagree, what it needs is not known.
	known := p.have.principalID != "" && !p.unready && !slices.ContainsFunc(p.conditions, func(c drift.Condition) bool {
		return c.Code == AKSFixedField || c.Code == AKSDependencyMissing
	})
	for _, id := range p.have.withdrawnRoles {
		hold := "withdrawn role " + string(id)
		if p.forced(hold) {
			continue
		}
		p.after.Roles = append(p.after.Roles, id)
		if !known {
			continue
		}
		scope, _, _ := strings.Cut(string(id), strings.ToLower(assignmentsPath))
		name := "the role on " + resource(scope).Name()
		p.report(drift.Change{Action: drift.Remove, Name: name})
		p.addForceable(hold, drift.Held, AKSWithdrawn,
			"%s, which Holdfast assigned, is no longer needed by what is declared; use --force to keep it, or remove it with: %s",
			name, phrase.Az("role", "assignment", "delete", "--ids", string(id)))
	}
}
