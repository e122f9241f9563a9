package simulation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"holdfast/internal/emulator/arm"
	"holdfast/internal/state"
	"holdfast/reconcile/desired"
	"holdfast/reconcile/rollout"
)

// policy is the agent's rollout, apart from the size of its batches.
type policy struct {
	// ringed puts the first scale set in a wave of its own, which soaks for ringSoak.
	ringed   bool
	ringSoak time.Duration
	// early is a wave of half the targets, and approval keeps the last wave waiting for a person.
	early, approval   bool
	soaks, comesAfter bool
	concurrent        string
	// tolerates lets one target fail after the canary.
	tolerates, rollsBack bool
}

func newPolicy(w *world) policy {
	p := policy{
		ringed:     w.chance(0.3),
		ringSoak:   pick(w, 0, 10*time.Minute),
		early:      w.chance(0.1),
		approval:   w.chance(0.12),
		soaks:      w.chance(0.2),
		comesAfter: w.chance(0.2),
		concurrent: pick(w, "25%", "2", "100%", "100%"),
		tolerates:  w.chance(0.1),
		rollsBack:  w.chance(0.15),
	}
	p.early = p.early || p.approval && w.chance(0.5)
	return p
}

func (p policy) declaresWaves() bool { return p.ringed || p.early || p.approval }

func (p policy) terms() string {
	var waves []string
	terms := ", maxConcurrent: " + p.concurrent
	add := func(declared bool, term string) {
		if declared {
			terms += term
		}
	}
	if p.ringed {
		waves = append(waves, fmt.Sprintf(`{name: first, match: {tags: {ring: "0"}}, soak: %s}`, p.ringSoak))
	}
	if p.early {
		waves = append(waves, "{name: early, percent: 50}")
	}
	if p.approval {
		waves = append(waves, "{name: last, match: {all: true}, approval: true}")
	}
	add(len(waves) > 0, ", waves: ["+strings.Join(waves, ", ")+"]")
	add(p.soaks, ", soak: 3m")
	add(p.comesAfter, ", after: [base]")
	add(p.tolerates, ", maxFailures: 1")
	add(p.rollsBack, ", onFailure: rollback")
	return terms
}

// most is how many of so many targets may be in flight.
func (p policy) most(targets int) int {
	return map[string]int{"25%": (targets + 3) / 4, "2": 2, "100%": targets}[p.concurrent]
}

// people is what has been done to the agent's rollouts, of any revision, and what they have got to.
type people struct {
	stoppedByHand, undone, resumed bool
	// approved is set once any revision has been approved, and recalled once one that had finished has been aborted.
	approved, recalled bool
	// overwritten are the scale sets in whose model somebody has put an agent of their own.
	overwritten []string
	// baseWorked is set once a machine has run what the agent may come after.
	baseWorked bool
	// installed is set if the first revision had reached every scale set, and a machine, before the faults began.
	installed bool
}

func (w *world) noteFirstInstallation() {
	for _, s := range w.stories {
		if e, is := s.(*extensions); is {
			lacks := func(id string) bool {
				return !e.record(id).Status.AsDeclared() || e.wrong(e.snapshot(id).Extensions) != ""
			}
			e.installed = len(e.spread.worked) > 0 && !slices.ContainsFunc(e.sets, lacks)
		}
	}
}

// status is what rollout status shows a person. It is nil before the first count.
func (e *extensions) status(name string) *rollout.Status {
	lineage, err := e.options.Records.Lineage(context.Background(), name)
	e.must(err)
	all, err := rollout.StatusOf(context.Background(), e.options.Records, lineage, time.Now())
	if e.must(err); len(all) == 0 {
		return nil
	}
	return &all[0]
}

func (e *extensions) isRolledBack() bool {
	rollbacks, err := e.options.Records.Rollbacks(context.Background())
	e.must(err)
	edit := desired.EditOf(e.declared.ExtensionSet("agent"))
	return slices.ContainsFunc(rollbacks.Rollbacks, func(r state.Rollback) bool { return r.Edit == edit })
}

// intervene has a person run one of the rollout commands, whether or not it fits.
func (e *extensions) intervene() {
	if !e.options.AuditOnly {
		e.act("agent", pick(e.world, "promote", "promote", "promote", "abort", "retry", "undo"))
	}
}

func (e *extensions) act(name, command string) (done bool) {
	status := e.status(name)
	if status == nil {
		return false
	}
	ctx, rollouts := context.Background(), rollout.NewService(e.options.Records)
	action := state.Action{At: time.Now(), By: "somebody"}
	var err error
	switch command {
	case "promote":
		if err = rollouts.Promote(ctx, *status, action); err == nil {
			e.spread.opened = append(e.spread.opened, status.Gate)
			e.approved = e.approved || status.Status == rollout.AwaitingApproval
			e.share.approved = e.share.approved || status.Status == rollout.AwaitingApproval
		}
	case "abort":
		err = rollouts.Abort(ctx, *status, action)
		e.stoppedByHand = e.stoppedByHand || err == nil
		e.recalled = e.recalled || err == nil && !status.Finished.IsZero()
	case "retry":
		if err = rollouts.Retry(ctx, *status, action); err == nil {
			e.resumed = true
			e.spread.fresh = e.spread.fresh && status.Status != rollout.RolledBack
		}
	case "undo":
		err = e.undo(ctx, status, action)
	}
	e.note("somebody runs rollout %s on %s, which is %s: %v", command, name, status.Status, err)
	if _, refused := errors.AsType[*rollout.Refusal](err); !refused {
		e.must(err)
		e.sweep()
	}
	return err == nil
}

func (e *extensions) undo(ctx context.Context, status *rollout.Status, action state.Action) error {
	rollouts := rollout.NewService(e.options.Records)
	way, err := rollouts.WayBack(ctx, status.Ref())
	if err != nil || status.Status == rollout.RolledBack {
		return &rollout.Refusal{Reason: fmt.Sprint(err)}
	}
	e.undone = true
	e.stoppedByHand = true
	return rollouts.Undo(ctx, way, action)
}

// seeThrough has a person lift an abort, and open each gate that is left.
func (e *extensions) seeThrough() {
	for range 6 {
		e.sweep()
		e.rest(time.Hour)
		status := e.status("agent")
		switch {
		case status == nil:
			return
		case status.Status == rollout.Stopped && e.stoppedByHand:
			e.act("agent", "retry")
		case status.Gate == "" || !e.act("agent", "promote"):
			return
		}
	}
}

// judgeGates sees a scale set's first write of a revision that has never been declared before.
func (e *extensions) judgeGates(r *request, s *spread) {
	opened := func(words string) bool {
		return slices.ContainsFunc(s.opened, func(gate string) bool { return strings.Contains(gate, words) })
	}
	first, name := e.sets[0], path.Base(r.set)
	laterRing := e.ringed && r.set != first
	switch {
	case e.comesAfter && !e.baseWorked && !opened("ExtensionSet/base"):
		e.violated(gates, "%s is given the agent before any machine has run what it comes after", name)
	case laterRing && !s.worked[first] && !opened("the wave first"):
		e.violated(gates, "%s is given a revision that no machine of the first wave has run", name)
	case laterRing && time.Since(s.began) < e.ringSoak-e.skew && !opened("the wave first") && !opened("the soak on first"):
		e.violated(gates, "%s is given a revision %s into a soak of %s", name, time.Since(s.began), e.ringSoak)
	case e.approval && !e.early && (laterRing || !e.ringed) && !opened("the approval of last"):
		e.violated(gates, "%s is given a revision that nobody has approved", name)
	}
}

// share is how far the agent's present edit has gone, through all rotations of its secret.
type share struct {
	// counted are the scale sets that were given it in the early wave, and have not given up their slot since.
	counted  map[string]bool
	approved bool
}

// judgeShare sees a scale set's first write of an edit.
func (e *extensions) judgeShare(r *request) {
	if !e.early || !e.approval || e.share.approved || e.share.counted == nil || e.ringed && r.set == e.sets[0] {
		return
	}
	if e.editHasFinished() {
		return // it is what a new scale set is to have
	}
	counted := e.share.counted
	counted[r.set] = true
	e.observe(r.set)
	given, most := slices.Collect(maps.Keys(counted)), (len(e.sets)+1)/2
	others := slices.DeleteFunc(slices.Clone(e.running), func(i *invocation) bool { return i == r.by })
	e.after(others, func() {
		gaveWay := func(id string) bool {
			return !counted[id] || slices.ContainsFunc(others, func(i *invocation) bool { return i.held[strings.ToLower(id)] })
		}
		if given = slices.DeleteFunc(given, gaveWay); len(given) > most {
			e.violated(gates, "%d scale sets are given an edit that nobody has approved, and its early wave takes %d", len(given), most)
		}
	})
}

func (e *extensions) editHasFinished() bool {
	lineage, err := e.options.Records.Lineage(context.Background(), "agent")
	e.must(err)
	return slices.ContainsFunc(lineage.Revisions, func(past state.PastRevision) bool {
		described, err := e.options.Records.Description(context.Background(), state.RevisionRef{Name: "agent", ID: past.ID})
		e.must(err)
		return !past.Finished.IsZero() && described.Edit == desired.EditOf(e.declared.ExtensionSet("agent"))
	})
}

// addGates adds the reasons for which a rollout may wait for a person, or have been taken back.
func (e *extensions) addGates(known truths, gaveUp bool) {
	proves := func(id string) bool {
		set := e.snapshot(id)
		works := func(i arm.Instance) bool {
			agent, _ := i.Extension("agent")
			return i.Running && e.current(agent.Extension) && agent.State == arm.Succeeded
		}
		return e.record(id).Status.AsDeclared() && slices.ContainsFunc(set.Instances, works)
	}
	provesBase := func(id string) bool {
		return e.record(id).Check.Working > 0 && runsBase(e.snapshot(id))
	}
	known["no machine in the wave first has run it"] = e.ringed && !proves(e.sets[0])
	provesEarly := func(id string) bool { return (!e.ringed || id != e.sets[0]) && e.spread.taken[id] && proves(id) }
	known["no machine in the wave early has run it"] = e.early && !slices.ContainsFunc(e.sets, provesEarly)
	known["passed over"] = e.resumed && (e.version < 0 || gaveUp)
	known["waits for approval"] = e.approval
	known["comes after ExtensionSet/base, which has a wave"] = e.comesAfter && !slices.ContainsFunc(e.sets, provesBase)
	rolledBack := e.undone || e.rollsBack && (e.version < 0 || gaveUp)
	known["is rolled back"] = rolledBack
	known["stays as the undone revision left it"] = rolledBack
}

// runsBase reports whether all of a scale set's machines run what the agent may come after.
func runsBase(set arm.Snapshot) bool {
	return len(set.Instances) > 0 && !slices.ContainsFunc(set.Instances, func(i arm.Instance) bool {
		_, hasLogin := i.Extension(login.Name)
		_, hasRetired := i.Extension(retired.Name)
		return !i.Running || !hasLogin || hasRetired
	})
}

// verifyFallback checks at rest that a scale set has an agent, if one revision has finished, and no failing one if that is rolled back.
func (e *extensions) verifyFallback(set arm.Snapshot, heldItself bool) {
	// A wave that has never been approved has no revision to take, nor has anybody one that a person has called back.
	unapproved := e.approval && !e.approved && set.ID != e.sets[0]
	if heldItself || e.options.AuditOnly || !e.installed || e.undone || e.recalled || unapproved {
		return
	}
	agent, has := set.Extension("agent")
	switch {
	case !has:
		e.violated(provided, "%s has no agent: %s", set.Name, e.record(set.ID).Content())
	case versionOf(agent) < 0 && e.isRolledBack() && !e.stoppedByHand:
		e.violated(provided, "%s has the agent that was rolled back: %s", set.Name, e.record(set.ID).Content())
	}
}
