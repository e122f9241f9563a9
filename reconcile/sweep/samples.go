package sweep

import (
	"context"
	"maps"
	"slices"
	"strings"

	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/rollout"
)

// A listing shows models, not machines. Where a target has a revision already, and no record says
// that it works there, its machines are read: they may prove the revision, or show that it fails.

const (
	// mostSamples is how many targets of one wave and one subscription are read for that.
	mostSamples = 20
	// mostHeld is how many samples of one subscription hold what the listing has shown of them. With many
	// declarations every target may be a sample, and a sweep must not keep the whole fleet in memory.
	mostHeld = 40
)

// sample is a target that has something of a revision, on machines that nobody has looked at.
type sample struct {
	id fleet.ID
	// seen and record are nil for a sample that is to be read again, as a single machine has to be in any case.
	seen   kind.Observation
	record *state.Record
	// keys are those of the extensions, and hasAll is set if it needs nothing more.
	keys   []string
	hasAll bool
}

func newSample(resource kind.Resource, record *state.Record, scanned rollout.ScanResult) sample {
	w := sample{
		id:     resource.View.ID,
		keys:   scanned.Unchecked,
		hasAll: !scanned.State.Needs() && len(scanned.Lacks) == 0,
	}
	if !w.id.IsMachine() {
		w.seen, w.record = resource.Observation, record
	}
	return w
}

// addSample keeps a sample if it is among the best of its wave. The caller holds the lock.
func (s *scan) addSample(ref state.RevisionRef, wave int, next sample) {
	if s.held >= mostHeld {
		next.seen = nil
		next.record = nil
	}
	all := s.samples[ref]
	s.held -= all.held(wave)
	all.add(wave, next)
	s.held += all.held(wave)
}

// samples are by wave.
type samples map[int][]sample

func (w samples) held(wave int) (n int) {
	for _, one := range w[wave] {
		if one.record != nil {
			n++
		}
	}
	return n
}

// add keeps those that have all of the revision first, and the same ones in whatever order they are listed.
func (w samples) add(wave int, next sample) {
	order := func(a, b sample) int {
		switch {
		case a.hasAll == b.hasAll:
			return strings.Compare(a.id.Name, b.id.Name)
		case a.hasAll:
			return -1
		}
		return 1
	}
	if i, _ := slices.BinarySearchFunc(w[wave], next, order); i < mostSamples {
		all := slices.Insert(w[wave], i, next)
		w[wave] = all[:min(len(all), mostSamples)]
	}
}

// canTell reports whether the sample may show something that a count does not know of its wave.
func (w *sample) canTell(count *state.Count, wave int) bool {
	works := count.Works[wave]
	unknown := func(key string) bool { return works[key].IsZero() }
	if w.hasAll {
		return unknown(state.Whole) && slices.ContainsFunc(w.keys, unknown)
	}
	return slices.ContainsFunc(w.keys, func(key string) bool {
		return unknown(key) && slices.Contains(count.Lacks, key)
	})
}

// checkMachines adds what the samples show to a count, if anybody waits for it. Otherwise it notes that there are some.
func (c *counter) checkMachines(
	ctx context.Context,
	s *scan,
	declared *spec.ExtensionSet,
	revision *rollout.Revision,
) error {
	ref := revision.Ref()
	count, all := s.countOf(ref), s.samples[ref]
	if len(all) == 0 {
		return nil
	}
	proved, awaited, err := c.Rollouts.Proofs(ctx, ref)
	if err != nil {
		return err
	}
	mustRead := awaited || c.thorough || rollout.Needed(count) || slices.Contains(c.asked, ref) ||
		c.isNeededAfter(declared)
	for _, wave := range slices.Sorted(maps.Keys(all)) {
		for _, w := range all[wave] {
			switch {
			case slices.Contains(proved, wave) || !w.canTell(count, wave):
			case mustRead:
				c.readSample(ctx, w, ref, count)
			default:
				count.Unchecked = true
			}
		}
	}
	return nil
}

// readSample leaves a sample that cannot be read to its own pass.
func (c *counter) readSample(ctx context.Context, w sample, ref state.RevisionRef, count *state.Count) {
	if w.record == nil {
		var err error
		if w.record, err = c.Records.Target(ctx, w.id); err != nil {
			return
		}
		if wait := c.Limiter.ReadWait(w.id.Subscription, c.Now()); wait > 0 && c.Options.Sleep(ctx, wait) != nil {
			return
		}
	}
	e, err := c.Evaluate(ctx, c.Env, reconcile.Query{Record: w.record, Observation: w.seen, Thorough: true})
	if err != nil || e.Detail.ScanResults == nil {
		return
	}
	for _, scanned := range e.Detail.ScanResults() {
		if scanned.Revision.Ref() != ref {
			continue
		}
		// Whether it needs the revision is for its own pass to find out.
		listed := count.Members[state.MemberKey(scanned.Member)]
		if scanned.State != state.Works && (len(scanned.Fails) == 0 || listed.Status.Needs()) {
			scanned.State = listed.Status
		}
		rollout.Add(count, scanned, c.Now())
	}
}
