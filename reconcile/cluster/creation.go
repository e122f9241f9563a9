package cluster

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
	"holdfast/reconcile/cluster/template"
	"holdfast/reconcile/rollout"
)

// A deployment stays well within Azure's 800 resources and 4 MB, and the reads
// that precede it within a subscription's burst.
const (
	mostResources = 200
	mostBytes     = 2 << 20
)

// listMissing reports each resource that is to be created, and returns them with their machines' extensions.
func (p *planner) listMissing() (missing []*template.Resource) {
	resources := p.resources
	if p.founds {
		resources = template.Build(p.Cluster, template.Inputs{Extensions: p.inputs.Extensions, Init: true})
	}
	for _, r := range resources {
		switch {
		case r.Role == template.MachineAddOn:
			if p.seen.resources[key(path.Dir(path.Dir(r.ID)))] == nil {
				missing = append(missing, r)
			}
		case r.Grant != nil && p.seen.granted(r.Grant), r.Grant == nil && p.existing(r) != nil:
		default:
			missing = append(missing, r)
			p.out.Changes = append(p.out.Changes, p.creation(r))
		}
	}
	for _, r := range missing {
		for _, e := range r.Extensions {
			p.noteInstall(r.Pool, e.Desired)
		}
	}
	return missing
}

func (p *planner) creation(r *template.Resource) drift.Change {
	change := drift.Change{Action: drift.Create, Name: changeName(r), Fingerprint: "create"}
	if r.Grant != nil {
		// A new holder needs a new one, which is nobody's undoing.
		change.Fingerprint = "create for " + p.seen.principal(r.Grant)
	}
	if !isCompute(r) {
		return change
	}
	change.Fields = []drift.Field{field("size", nil, r.Pool.Size)}
	if r.Role == template.ScaleSet {
		change.Fields = append(change.Fields, field("count", nil, r.Pool.Count))
	}
	var names []string
	for _, e := range p.inputs.Extensions[r.Pool.Name] {
		names = append(names, e.Body.Name)
	}
	if names != nil {
		change.Fields = append(change.Fields, field("extensions", nil, names))
	}
	return change
}

func field(path string, have, want any) drift.Field {
	f := drift.Field{Path: path}
	if have != nil {
		f.Have = jsonvalue.Encode(have)
	}
	if want != nil {
		f.Want = jsonvalue.Encode(want)
	}
	return f
}

var roleNames = map[string]string{
	spec.RoleContributor:        "Contributor",
	spec.RoleReader:             "Reader",
	spec.RoleNetworkContributor: "Network Contributor",
	spec.RoleIdentityOperator:   "Managed Identity Operator",
}

func changeName(r *template.Resource) string {
	g := r.Grant
	if g == nil {
		return label(r)
	}
	role := cmp.Or(roleNames[g.Role], g.Role)
	holder := path.Base(cmp.Or(g.Holder, g.PrincipalID))
	return fmt.Sprintf("role %s on %s for %s", role, path.Base(g.Scope), holder)
}

// planCreation makes a job of each part that can be created now.
func (p *planner) planCreation(missing []*template.Resource) (jobs []job) {
	var order []part
	parts := map[part][]*template.Resource{}
	for _, r := range missing {
		of := partOf(r)
		if parts[of] == nil {
			order = append(order, of)
		}
		parts[of] = append(parts[of], r)
	}
	for _, of := range order {
		if p.deployment(of).running() {
			p.awaitDeployment(of)
			continue
		}
		var ready []*template.Resource
		if of == rolesPart {
			ready = p.readyGrants(parts[of])
		} else {
			ready = p.readyResources(parts[of])
		}
		if len(ready) > 0 {
			jobs = append(jobs, p.creationJob(of, firstBatch(ready)))
		}
	}
	return jobs
}

func (p *planner) awaitDeployment(of part) {
	p.out.Conditions.Addf(drift.Pending, DeploymentRunning,
		"waiting: the deployment %s is running", of.deployment(p.Cluster))
}

// readyGrants binds each role to its principal, once that exists.
func (p *planner) readyGrants(missing []*template.Resource) (ready []*template.Resource) {
	for _, r := range missing {
		principal := p.seen.principal(r.Grant)
		switch {
		case slices.ContainsFunc(r.Needs, func(id string) bool { return !p.usable[key(id)] }):
		case principal == "":
			p.out.Conditions.Addf(drift.Held, PrincipalMissing, "%s does not exist or has no identity, "+
				"so it cannot be given a role; create the identity, or declare another", r.Grant.Holder)
		default:
			ready = append(ready, r.Bind(principal))
		}
	}
	return ready
}

// readyResources returns those of one part whose needs are met. It returns none while the part waits for another.
func (p *planner) readyResources(missing []*template.Resource) (ready []*template.Resource) {
	of := partOf(missing[0])
	if pool := missing[0].Pool; pool != nil {
		blocked := p.reportOmitted(pool)
		if p.awaitsControlPlane(pool) {
			p.out.Notice("%s is created once the control plane has bootstrapped", poolPart(pool))
			return nil
		}
		if blocked {
			return nil
		}
	}
	own := set{}
	included := set{}
	for _, r := range p.resources {
		if partOf(r) == of {
			own[r.ID] = true
		}
	}
	for _, r := range missing {
		single := r.Role == template.Interface || r.Role == template.Machine || r.Role == template.MachineAddOn
		met := !single || !p.withheld[r.Pool.MachineName(r.Index)]
		for _, id := range r.Needs {
			if !p.usable[key(id)] && !own[id] {
				return nil
			}
			met = met && (p.usable[key(id)] || included[id])
		}
		if met {
			ready = append(ready, r)
			included[r.ID] = true
		}
	}
	if of == planePart && !p.joinable && !slices.ContainsFunc(ready, isFounder) {
		return nil // the others would have nothing to join
	}
	return ready
}

// reportOmitted says which extensions a new pool or machine would lack, and whether it must wait for them.
func (p *planner) reportOmitted(pool *spec.ClusterPool) (blocked bool) {
	inlined := p.pools[pool.Name].inlined
	stops := p.askForCreation(pool)
	blocked = inlined.Blocked || len(stops) > 0
	prefix := string(poolPart(pool)) + " is created without an extension: "
	if blocked {
		prefix = string(poolPart(pool)) + " is not created, since it would lack an extension: "
	}
	for _, hold := range inlined.Omitted {
		omitted := held(hold.Code, "%s%s", prefix, hold.Reason)
		omitted.Permission = hold.Permission
		if hold.Code == drift.Paused {
			omitted.Subject = p.pools[pool.Name].pauseSubject(hold.Key)
		}
		p.out.Conditions.Add(*omitted)
	}
	for _, declared := range p.pools[pool.Name].sets {
		if declared.fallsBack && !blocked {
			p.out.Notice("what is new in %s is created with the last finished revision of ExtensionSet/%s, "+
				"and takes the current one in its turn", poolPart(pool), declared.Name)
		}
	}
	for _, stop := range stops {
		stop.Status = drift.Held
		stop.Message = prefix + stop.Message
		p.out.Conditions.Add(stop)
	}
	return blocked
}

// askForCreation returns the stops that keep a pool from being created. One with a revision to fall back on has none.
func (p *planner) askForCreation(pool *spec.ClusterPool) (stops drift.Conditions) {
	for _, declared := range p.pools[pool.Name].sets {
		if declared.rollout == nil || declared.pause != nil || declared.fallsBack {
			continue
		}
		place := declared.rollout.PlaceOfPart(p.ScaleSet(pool))
		answer := p.ask(place)
		if answer.Code == drift.RevisionStopped {
			stops.Add(p.in.Await(declared.Name, answer))
		}
		if answer.Resumed && pool.Type == spec.ClusterScaleSet {
			p.resumed = append(p.resumed, rollout.Progress{Place: place, Answer: answer})
		}
	}
	return stops
}

func (p *planner) awaitsControlPlane(pool *spec.ClusterPool) bool {
	return pool.Join && !pool.IsControlPlane() && !p.joinable
}

// firstBatch takes as many resources as one deployment should have, and never parts a machine from its extensions.
func firstBatch(resources []*template.Resource) []*template.Resource {
	size := 0
	for i, r := range resources {
		if (i >= mostResources || size >= mostBytes) && (r.Role == template.Interface || r.Grant != nil) {
			return resources[:i]
		}
		size += len(jsonvalue.Encode(r.Body))
	}
	return resources
}

func (p *planner) creationJob(of part, batch []*template.Resource) job {
	j := job{what: "create " + string(of), part: of, create: batch, touches: p.Group()}
	j.founds = p.founds && slices.ContainsFunc(batch, isFounder)
	var ids []string
	for _, r := range batch {
		ids = append(ids, r.ID)
		if r.Role != template.MachineAddOn {
			j.fixes = append(j.fixes, changeName(r))
		}
		if r.Role == template.ScaleSet {
			j.touches.Name = r.Name
		}
		for _, e := range r.Extensions {
			j.sets = append(j.sets, p.pools[r.Pool.Name].ownerNames(e.Desired)...)
			if r.Role == template.MachineAddOn {
				added := drift.Change{Action: drift.Add, Name: e.Body.Name, Desired: e.Desired, Body: e.Body}
				p.noteChange(&j.notes, r.Pool, added, p.isNewToPool(r.Pool, e.Desired))
			}
		}
	}
	j.fingerprint = jsonvalue.Digest(ids)
	return j
}
