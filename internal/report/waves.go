package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/phrase"
	"holdfast/internal/spec"
)

// wavePlan is what a plan knows of one declaration's rollout.
type wavePlan struct {
	policy spec.Rollout
	// spread is zero unless the plan has listed all the targets.
	spread drift.Spread
	// waiting has the targets that need the revision, by the last wave that each can be in.
	waiting map[string][]string
	total   int
	// proved is set once the canary has been verified.
	proved     bool
	rolledBack bool
}

// Waves prints the order in which each new revision would reach its scale sets.
func (p *Printer) Waves(plan drift.Report, declarations *spec.Declarations) {
	name := namer(plan.Results, targetOf)
	plans := map[string]*wavePlan{}
	for _, result := range plan.Results {
		for set, wave := range result.Waves {
			if plans[set] == nil {
				plans[set] = &wavePlan{spread: plan.Spreads[set], waiting: map[string][]string{}}
			}
			w := plans[set]
			w.waiting[wave] = append(w.waiting[wave], name(result.Target))
			w.total++
			undone := func(c drift.Condition) bool { return c.Code == drift.RolledBack && c.Subject == set }
			w.rolledBack = w.rolledBack || slices.ContainsFunc(result.Conditions, undone)
		}
	}
	for _, set := range slices.Sorted(maps.Keys(plans)) {
		declared := declarations.ExtensionSet(set)
		if declared == nil {
			continue
		}
		w := plans[set]
		w.policy = declared.Rollout
		if w.rolledBack {
			// The way back keeps only to the caps.
			w.policy = spec.Rollout{MaxConcurrent: w.policy.MaxConcurrent, MaxFailures: w.policy.MaxFailures}
		}
		w.proved = slices.ContainsFunc(plan.Results, func(r drift.Result) bool {
			return slices.Contains(r.Verified, set)
		})
		p.waves("ExtensionSet/"+declared.Name, w)
	}
}

func (p *Printer) waves(title string, w *wavePlan) {
	declared := len(w.policy.Waves) > 0
	if w.total == 1 && !declared && !w.proved && len(w.policy.After) == 0 {
		return
	}
	title = p.paint(bold, title)
	if w.rolledBack {
		title = "the rollback of " + title
	}
	p.Line("")
	p.Line("Waves of %s, each verified before the next:", title)
	for _, earlier := range w.policy.After {
		p.Line("  after ExtensionSet/%s has finished", earlier)
	}
	stages := w.defaultStages()
	if declared {
		stages = w.declaredStages()
	}
	if w.proved {
		p.Line("  the first target has been verified")
	} else if declared {
		p.Line("  the first target, the smallest of its wave, goes alone%s", thenSoak(w.policy.Soak))
	}
	for i, line := range stages {
		p.Line("  %d. %s", i+1, Plain(line))
	}
	p.Line("  %s", w.limits())
}

func thenSoak(soak time.Duration) string {
	if soak == 0 {
		return ""
	}
	return "; then a soak of " + Duration(soak)
}

// defaultStages name no target, since who goes when is settled as the rollout runs.
func (w *wavePlan) defaultStages() []string {
	all := slices.Concat(slices.Collect(maps.Values(w.waiting))...)
	if w.proved {
		return []string{"up to a quarter of the targets, and then the rest: " + some(all)}
	}
	soak := thenSoak(w.policy.Soak)
	stages := []string{"the smallest target, alone" + soak}
	quarter := min(w.total-1, spec.Share{N: 25, Percent: true}.Of(w.total))
	if quarter > 0 {
		stages = append(stages, fmt.Sprintf("a quarter: %d more%s", quarter, soak))
	}
	if rest := w.total - 1 - quarter; rest > 0 {
		stages = append(stages, fmt.Sprintf("the rest: %d more", rest))
	}
	return stages
}

func (w *wavePlan) declaredStages() (stages []string) {
	left := maps.Clone(w.waiting)
	less := "" // a percentage is taken from those that later waves list
	for _, wave := range w.policy.Waves {
		names := left[wave.Name]
		delete(left, wave.Name)
		label := wave.Name
		if wave.Approval {
			label += ", once it is approved"
		}
		switch {
		case slices.Contains(w.spread.EmptyWaves, wave.Name):
			stages = append(stages,
				wave.Name+": matches no target, so the rollout is blocked here until holdfast rollout promote")
		case wave.Percent > 0 && len(left) > 0:
			stages = append(stages, label+": "+w.share(wave)+thenSoak(wave.Soak))
			less = ", less those taken above"
		case len(names) > 0:
			stages = append(stages, label+": "+some(names)+less+thenSoak(wave.Soak))
		case len(left) > 0:
			stages = append(stages, wave.Name+": nothing to change"+thenSoak(wave.Soak))
		}
	}
	if rest := slices.Concat(slices.Collect(maps.Values(left))...); len(rest) > 0 {
		stages = append(stages, "the rest: "+some(rest)+less)
	}
	return stages
}

func (w *wavePlan) share(wave spec.Wave) string {
	words := "up to " + w.amount(spec.Share{N: wave.Percent, Percent: true}) + ", taken from those below"
	if !wave.Match.All {
		words += " that it matches"
	}
	return words
}

// amount words a number of targets, or a percentage and what that comes to if it is known.
func (w *wavePlan) amount(share spec.Share) string {
	switch {
	case !share.Percent:
		return phrase.Count(share.N, "target")
	case w.spread.Targets == 0:
		return fmt.Sprintf("%d%% of its targets", share.N)
	}
	return fmt.Sprintf("%s (%d%% of %d)", phrase.Count(share.Of(w.spread.Targets), "target"), share.N, w.spread.Targets)
}

func (w *wavePlan) limits() string {
	words := "at most " + w.amount(cmp.Or(w.policy.MaxConcurrent, spec.DefaultMaxConcurrent)) + " at a time; a failure"
	if w.policy.MaxFailures.N > 0 {
		words += " on the first, or on more than " + w.amount(w.policy.MaxFailures) + ","
	}
	if w.policy.RollsBack {
		return words + " rolls it back"
	}
	return words + " stops it"
}
