package cluster

import (
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/rollout"
)

// member is a pool of single machines in the rollout of one ExtensionSet's revision.
type member struct {
	rollout.Progress
	set  *poolSet
	pool *spec.ClusterPool
	// hasPlace is set from the pool's first write of the revision until its outcome has been reported.
	hasPlace bool
	// behind are the names of the machines that lack a part of the revision.
	behind set
	// verifying is set while a machine that has taken it is yet to be seen to work.
	verifying bool
	// claimed is set once this plan has a job for it, so that the other pools do not take the same turn.
	claimed bool
}

// listMembers says how each pool stands with each revision, as far as its machines tell.
func (p *planner) listMembers() {
	if p.in.Audit {
		return
	}
	for _, pool := range p.SinglePools() {
		for _, declared := range p.pools[pool.Name].sets {
			// The control plane's bootstrap has an order of its own.
			if declared.rollout == nil || pool.IsControlPlane() && declared.bootstrap {
				continue
			}
			p.members = append(p.members, p.newMember(pool, declared))
		}
	}
}

func (p *planner) newMember(pool *spec.ClusterPool, declared *poolSet) *member {
	mb := &member{set: declared, pool: pool, behind: set{}}
	mb.Place = declared.rollout.PlaceOfPart(p.ScaleSet(pool))
	mb.hasPlace = p.hasPlace(pool, declared)
	unfinished := false
	for _, m := range p.machines[pool.Name] {
		for _, change := range m.plan.Changes {
			if !change.ReportOnly && p.bringsRevision(m, &change) && declared.declares(change.Desired) {
				mb.behind[m.Name] = true
				unfinished = unfinished || m.isReachable()
			}
		}
		for _, t := range m.rolloutWrites {
			if !declared.declares(t.desired) {
				continue
			}
			mb.verifying = mb.verifying || t.outcome == verifying
			if t.outcome == failed && !t.Reported && (mb.hasPlace || t.Forced) && mb.Reason == "" {
				mb.Reason = t.reason
			}
		}
	}
	switch {
	case mb.Reason != "":
		mb.Phase = state.Failed
	case p.gaveUp[mb.Key()]:
		mb.Phase = state.Skipped
	case mb.verifying, unfinished:
	case (mb.hasPlace || len(mb.behind) == 0) && p.verifies(pool, declared):
		mb.Phase = state.Verified
	case mb.hasPlace, len(mb.behind) == 0:
		mb.Phase = state.Skipped
	}
	mb.Has = len(mb.behind) == 0 && !p.awaitsMachines(pool, declared)
	return mb
}

func (p *planner) hasPlace(pool *spec.ClusterPool, declared *poolSet) bool {
	if declared.rollout == nil {
		return false
	}
	place := declared.rollout.PlaceOfPart(p.ScaleSet(pool))
	return p.in.Record.Places[place.Key()] == declared.rollout.ID
}

// bringsRevision reports whether a change needs a turn in a rollout. A repair needs none, nor does an urgent change.
func (p *planner) bringsRevision(m *machine, change *drift.Change) bool {
	return !m.isUrgent(change) && p.isNew(m, change)
}

// verifies reports whether a machine of a pool works with the whole of a revision, and none has failed with it.
func (p *planner) verifies(pool *spec.ClusterPool, declared *poolSet) bool {
	desired := p.pools[pool.Name]
	enforces := func(extension *drift.DesiredExtension) bool { return !extension.Audit && declared.declares(extension) }
	if declared.partial || slices.ContainsFunc(desired.Ignored, enforces) {
		return false // what it has left out is still untried
	}
	verified := false
	for _, m := range p.machines[pool.Name] {
		works := m.isHealthy()
		for _, extension := range desired.Extensions {
			if !enforces(extension) {
				continue
			}
			if m.hasFailedWith(extension) {
				return false
			}
			works = works && m.works(extension)
		}
		verified = verified || works
	}
	return verified
}

// membersOf returns a pool's members in the rollouts that a change belongs to.
func (p *planner) membersOf(pool *spec.ClusterPool, change *drift.Change) (members []*member) {
	for _, mb := range p.members {
		if mb.pool == pool && mb.set.declares(change.Desired) {
			members = append(members, mb)
		}
	}
	return members
}

// ask says whether a pool may take a revision now, given what this plan has decided for the other pools.
func (p *planner) ask(place rollout.Place) rollout.Answer {
	var progress []rollout.Progress
	for _, mb := range p.members {
		own := mb.Progress
		if mb.claimed {
			own.Phase = state.Updating
		}
		progress = append(progress, own)
	}
	answer, err := p.in.Ask(place, progress)
	if p.err == nil {
		p.err = err
	}
	return answer
}

// askForPool asks each of a pool's revisions. A stop that the pool has caused is shown, even with no change left.
func (p *planner) askForPool(pool *spec.ClusterPool) {
	for _, mb := range p.members {
		if mb.pool != pool {
			continue
		}
		mb.Answer = p.ask(mb.Place)
		if mb.Answer.StoppedHere && mb.Answer.Stopped {
			p.out.Conditions.Add(p.in.Await(mb.set.Name, mb.Answer))
			if mb.Phase == rollout.Pending {
				mb.Phase = state.Skipped // so that it counts as failed, and not as waiting
			}
		}
	}
}

// decidePlaces says what a pool does with the places that are open to it.
// It keeps one only while it is getting somewhere.
func (p *planner) decidePlaces(batch *poolBatch) {
	for _, mb := range p.members {
		if mb.pool != batch.pool {
			continue
		}
		if mb.Answer.Open && (mb.Phase == rollout.Pending || p.gaveUp[mb.Key()]) {
			p.decidePlace(batch, mb)
		}
		mb.Needed = mb.Phase == rollout.Pending && len(mb.behind) > 0
	}
}

func (p *planner) decidePlace(batch *poolBatch, mb *member) {
	waits := slices.Clone(batch.waits)
	for i := range batch.jobs {
		j := &batch.jobs[i]
		if !slices.Contains(j.places, mb.Place) {
			continue
		}
		step := p.writer.step([]job{*j}, p.state)
		objections := p.in.Guards(p.in, &step)
		if len(objections) == 0 || objections.UnderWay() {
			mb.claimed = true
			return
		}
		j.reserve = true
		waits.Add(objections...)
	}
	keepsPlace := batch.busy || batch.verifying || waits.KeepsPlaceIn(mb.set.Name)
	if !keepsPlace && mb.Phase == rollout.Pending {
		mb.Phase = state.Skipped
		p.gaveUp[mb.Key()] = true
		p.placeGivenUp = true
	}
}

// progress lists the members for the loop. One that has stopped its revision goes
// first, so that a force on this cluster does not resume the revision without it.
func (p *planner) progress() []rollout.Progress {
	var causes, others []rollout.Progress
	for _, mb := range p.members {
		if mb.Answer.StoppedHere {
			causes = append(causes, mb.Progress)
		} else {
			others = append(others, mb.Progress)
		}
		if mb.Revision.IsRotation() {
			others = append(others, mb.doneWithEdit())
		}
	}
	return slices.Concat(causes, others, p.resumed)
}

// doneWithEdit keeps an edit's waves from waiting for a pool that has gone on to the rotation of its own secrets.
func (mb *member) doneWithEdit() rollout.Progress {
	place := mb.Place
	place.Revision = mb.Revision.Rotation(mb.Revision.Base)
	done := rollout.Progress{Place: place, Phase: state.Skipped, Has: true}
	if mb.Phase == state.Verified {
		done.Phase = state.Verified
	}
	return done
}

// recordBases notes the edits that each pool is done with, of the ExtensionSets whose secrets vary by target.
func (p *planner) recordBases() {
	based := map[string]string{}
	for _, pool := range p.SinglePools() {
		for _, declared := range p.pools[pool.Name].sets {
			name := setOf(pool, declared.Name)
			base, known := p.state.Based[name]
			if known && (declared.rollout == nil || declared.rollout.Base == base) {
				based[name] = base
			}
		}
	}
	for _, mb := range p.members {
		done := len(mb.behind) == 0 && (mb.Phase == state.Skipped || mb.Phase == state.Verified)
		if done && mb.Answer.Stop == nil && mb.Revision.Full != mb.Revision.Base {
			based[setOf(mb.pool, mb.set.Name)] = mb.Revision.Base
		}
	}
	p.state.Based = based
}

// setOf names an ExtensionSet of a pool in the kind state.
func setOf(pool *spec.ClusterPool, name string) string { return pool.Name + "/" + name }
