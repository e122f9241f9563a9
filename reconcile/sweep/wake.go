package sweep

import (
	"context"
	"maps"
	"slices"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/lazy"
	"holdfast/reconcile/pace"
	"holdfast/reconcile/rollout"
)

// This file does for an apply what sweeps and follow-ups do for the handlers' rollouts.

// count lists the fleet for the revisions. Only the targets of this apply can be a canary.
func (a *applier) count(ctx context.Context, asked []state.RevisionRef, thorough bool) error {
	r, err := a.newRunIn(ctx, a.inSameEstate)
	if err != nil {
		return err
	}
	p := &planner{run: r, job: drift.Job{ModelsOnly: true, CountOnly: true}}
	if err := p.plan(azure.Patient(ctx)); err != nil {
		return err
	}
	followed := map[string]bool{}
	for _, f := range a.followers {
		followed[state.MemberKey(f.result.Target)] = f.agreed
	}
	for _, s := range p.scans {
		s.keepReady(followed)
	}
	return (&counter{run: r, scans: p.scans, asked: asked, thorough: thorough}).save(azure.Patient(ctx))
}

// countAtStart counts if a target is in a rollout, or a revision is not yet on record as the one that the fleet has.
func (a *applier) countAtStart(ctx context.Context, results []drift.Result) error {
	names := map[string]bool{}
	failed := false
	for _, result := range results {
		failed = failed || result.Status == drift.Failed
		// Only a count puts on record a rotation that no target can take yet.
		mayAwaitRotation := !result.Status.AsDeclared() && slices.ContainsFunc(result.Sets, a.hasOwnSecrets)
		if len(result.Waves) > 0 || result.NeedsCount || mayAwaitRotation {
			return a.count(ctx, nil, true)
		}
		for _, name := range result.Sets {
			names[name] = true
		}
	}
	// A Cluster's result names no ExtensionSet.
	concerned := func(declared *spec.ExtensionSet) bool {
		return names[declared.Name] || len(a.ExtensionSets.PoolsOf(declared)) > 0
	}
	return a.countIncomplete(ctx, concerned, failed)
}

func (a *applier) hasOwnSecrets(name string) bool {
	declared := a.Declarations.ExtensionSet(name)
	return declared != nil && slices.ContainsFunc(slices.Collect(maps.Values(declared.Secrets)), spec.SecretRef.Varies)
}

// countIncomplete counts if a revision is not on record as the one that the fleet has.
func (a *applier) countIncomplete(ctx context.Context, concerned func(*spec.ExtensionSet) bool, thorough bool) error {
	for _, declared := range a.Declarations.ExtensionSets {
		if !concerned(declared) || a.AuditOnly {
			continue
		}
		shared, err := a.ExtensionSets.ReadShared(ctx, declared)
		if err != nil {
			continue // its targets report that
		}
		current, err := a.Rollouts.IsComplete(ctx, state.RevisionRef{Name: shared.Name, ID: shared.ID})
		if err != nil {
			return err
		}
		if !current {
			return a.count(ctx, nil, thorough)
		}
	}
	return nil
}

// startWayBack has every target that was agreed to follow a rollback.
func (a *applier) startWayBack(ctx context.Context) error {
	for _, f := range a.followers {
		if f.agreed {
			f.active = true
			f.tryAgainAt(a.Now())
		}
	}
	return a.count(ctx, nil, true)
}

func (a *applier) queued() []*follower {
	return slices.DeleteFunc(slices.Clone(a.followers), func(f *follower) bool { return !f.active || !f.queued })
}

// wake makes a pass over the targets whose turn may have come. It reports whether that may have brought another's.
func (a *applier) wake(ctx context.Context, idle bool) (freed bool, err error) {
	queued := a.queued()
	if err := a.updateTotals(ctx, queued, idle); err != nil {
		return false, err
	}
	rollouts := rollout.NewService(a.Records)
	lines := map[string][]candidate{}
	for _, f := range queued {
		next, err := a.candidateOf(ctx, rollouts, f)
		if err != nil {
			return false, err
		}
		if next != nil {
			lines[next.line] = append(lines[next.line], *next)
		}
	}
	inParallel(targetsAtOnce, slices.Sorted(maps.Keys(lines)), func(line string) {
		for _, next := range lines[line] {
			a.follow(ctx, next.follower)
			if next.metShutGate() {
				return
			}
		}
	})
	return a.freed.Swap(false) || a.awaitsCount(), nil
}

func (a *applier) awaitsCount() bool {
	return slices.ContainsFunc(a.queued(), func(f *follower) bool {
		return slices.ContainsFunc(f.progress, func(p rollout.Progress) bool { return a.isUncounted(p.Answer) })
	})
}

func (a *applier) isUncounted(answer rollout.Answer) bool {
	return len(answer.CountFor) > 0 && !a.counted[answer.CountFor[0]]
}

// updateTotals makes the counts that the targets have asked for, each once, and the sums that they wait on.
func (a *applier) updateTotals(ctx context.Context, queued []*follower, idle bool) error {
	var progress []rollout.Progress
	var asked []state.RevisionRef
	for _, f := range queued {
		progress = append(progress, f.progress...)
		for _, p := range f.progress {
			if a.isUncounted(p.Answer) {
				a.counted[p.Answer.CountFor[0]] = true
				asked = append(asked, p.Answer.CountFor...)
			}
		}
	}
	if len(asked) > 0 {
		if err := a.count(ctx, asked, true); err != nil {
			return err
		}
	}
	interval := pace.TotalsEvery * a.Poll
	if idle {
		interval = 0
	}
	return a.Rollouts.Refresh(ctx, progress, a.Now(), interval)
}

// candidate is a target whose gate has changed. Those in one line compete for the same places.
type candidate struct {
	follower *follower
	key      string
	line     string
}

func (t *candidate) metShutGate() bool {
	progress := rollout.Find(t.follower.progress, t.key)
	return t.follower.queued && progress != nil && !progress.Answer.Open
}

// candidateOf asks a target's gates again, without a pass. It returns nil if others must still go first.
func (a *applier) candidateOf(ctx context.Context, rollouts *rollout.Service, f *follower) (*candidate, error) {
	if slices.ContainsFunc(f.progress, func(p rollout.Progress) bool { return p.Part }) {
		return &candidate{follower: f, line: f.result.Target.Key()}, nil // only a pass knows its parts
	}
	for _, p := range f.progress {
		if p.Answer.Open || p.Answer.Code == "" {
			continue
		}
		answer, err := lazy.Do(ctx, func(reads *lazy.Reads) (rollout.Answer, error) {
			return rollouts.Ask(reads, rollout.Question{Place: p.Place, Now: a.Now()})
		})
		if err != nil {
			return nil, err
		}
		switch {
		case answer.Open:
			return &candidate{follower: f, key: p.Key(), line: p.Key() + " " + answer.Line}, nil
		case answer.Code != p.Answer.Code && !answer.WaitsForOthers(), a.isUncounted(answer):
			return &candidate{follower: f, line: "closed"}, nil
		}
	}
	return nil, nil
}

// updateTotalsAtEnd gives each revision that a target has been in its final totals.
func (a *applier) updateTotalsAtEnd(ctx context.Context) error {
	for _, ref := range slices.SortedFunc(maps.Keys(a.revisions), state.RevisionRef.Compare) {
		if err := a.Rollouts.UpdateTotals(ctx, a.revisions[ref], a.Now()); err != nil {
			return err
		}
	}
	// A target that is a declaration may have created scale sets, which have their revisions from the start.
	created := slices.ContainsFunc(a.followers, func(f *follower) bool {
		return f.agreed && f.result.Target.IsDeclaration()
	})
	return a.countIncomplete(ctx, func(declared *spec.ExtensionSet) bool { return created && declared.Cluster == "" },
		false)
}
