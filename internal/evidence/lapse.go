package evidence

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/state"
)

// Lapse says that a scale set's model was without declared extensions. A repair
// may end before any check of the machines, which then shows nothing of it.
type Lapse struct {
	header
	Target fleet.ID  `json:"target"`
	At     time.Time `json:"at"`
	// Missing are under no exception.
	Missing []Declared `json:"missing"`
}

func (d Day) lapses() string { return d.prefix() + "lapses/" }

func (d Day) lapseFolder(id fleet.ID) string {
	return d.lapses() + strings.TrimPrefix(d.folder(id), d.sets())
}

// AddLapse appends a lapse to its day. If the scale set's latest that day
// names the same extensions, it costs one listing and writes nothing.
func (l *Log) AddLapse(ctx context.Context, lapse Lapse) error {
	lapse.Format, lapse.At = Format, lapse.At.UTC()
	digest := shortHash(jsonvalue.Encode(lapse.Missing))
	return l.add(ctx, DayOf(lapse.At).lapseFolder(lapse.Target), lapse.At, digest, jsonvalue.Encode(lapse))
}

// lapseKeys lists a day's lapses by their folder.
func (l *Log) lapseKeys(ctx context.Context, day Day) (map[string][]string, error) {
	keys, err := l.store.List(ctx, day.lapses())
	byFolder := map[string][]string{}
	for _, key := range keys {
		folder := path.Dir(key) + "/"
		byFolder[folder] = append(byFolder[folder], key)
	}
	return byFolder, err
}

// readLapses returns a scale set's lapses, and what is wrong with those that cannot be believed.
func (l *Log) readLapses(ctx context.Context, keys []string) (lapses []Lapse, gaps []Gap, err error) {
	for _, key := range keys {
		lapse, err := read[Lapse](ctx, l, key)
		_, isDamage := errors.AsType[*damage](err)
		switch {
		case isDamage:
			gaps = append(gaps, damaged(err))
		case err != nil:
			return nil, nil, err
		default:
			lapses = append(lapses, lapse)
		}
	}
	return lapses, gaps, nil
}

// expectUnchecked expects evidence of the scale sets that have a lapse and no check, which no sweep need have listed.
func (l *Log) expectUnchecked(ctx context.Context, a *Audit, r *expected, lapseKeys map[string][]string) error {
	unchecked := maps.Clone(lapseKeys)
	for _, set := range a.Sets {
		delete(unchecked, a.Day.lapseFolder(set.Target))
	}
	for _, keys := range unchecked {
		if !a.reaches(a.Day.subscriptionOf(keys[0])) {
			continue
		}
		lapses, _, err := l.readLapses(ctx, keys)
		if err != nil {
			return err
		}
		for _, lapse := range lapses {
			folder := a.Day.folder(lapse.Target)
			r.ids[folder], r.matched[folder] = lapse.Target, true
			r.watched[lapse.Target.Subscription] = true
		}
	}
	return nil
}

// checkHistories takes back a yes that a record's history contradicts. An earlier
// release kept no lapses, and a handler may die between its write and its lapse.
func (l *Log) checkHistories(ctx context.Context, a *Audit) error {
	lapses := make([][]Lapse, len(a.Sets))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for i, set := range a.Sets {
		group.Go(func() (err error) {
			lapses[i], err = l.lapsesInHistory(ctx, a.Day, set.Target, set.required)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, set := range a.Sets {
		for _, gap := range lapseGaps(a.Question, set, lapses[i]) {
			a.Answer = Unknown
			a.Gaps = append(a.Gaps, gap)
		}
	}
	return nil
}

// lapsesInHistory returns the writes of a day that added one of the declared extensions.
func (l *Log) lapsesInHistory(ctx context.Context, day Day, id fleet.ID, declared []Declared) ([]Lapse, error) {
	record, err := state.New(l.store).Target(ctx, id)
	if errors.Is(err, state.ErrUnreadable) {
		return nil, nil // it is no part of the evidence
	}
	if err != nil {
		return nil, err
	}
	var lapses []Lapse
	for i := range record.History {
		lapses = append(lapses, lapseIn(&record.History[i], day, id, declared))
	}
	return lapses, nil
}

// lapseIn returns a lapse in which nothing is missing, unless the entry is of such a write.
func lapseIn(entry *state.Entry, day Day, id fleet.ID, declared []Declared) Lapse {
	lapse := Lapse{Target: id, At: entry.At}
	if DayOf(entry.At) != day {
		return lapse
	}
	var added []string
	for _, change := range entry.Written() {
		if change.Action == drift.Add && !change.OnMachines {
			added = append(added, change.Name)
		}
	}
	for _, d := range declared {
		if fleet.HasName(added, d.Name) {
			lapse.Missing = append(lapse.Missing, d)
		}
	}
	return lapse
}

// lapseGaps words the first lapse of each extension that was asked about,
// unless a check has found it missing on a machine, which says more.
func lapseGaps(q Question, set SetAudit, lapses []Lapse) (gaps []Gap) {
	var reported []string
	for _, finding := range set.Findings {
		if finding.Verdict == Missing {
			reported = append(reported, finding.Extension)
		}
	}
	for _, lapse := range lapses {
		for _, missing := range lapse.Missing {
			extension := missing.ExtensionType().String()
			if fleet.HasName(reported, extension) || !q.asksAbout(extension) {
				continue
			}
			reported = append(reported, extension)
			reason := extension + " was missing from its model at " + lapse.At.UTC().Format(time.TimeOnly) +
				", so machines may have been without it between checks"
			gaps = append(gaps, Gap{set.Target, MissingFromModel, reason})
		}
	}
	return gaps
}

func (q Question) asksAbout(extension string) bool {
	return len(q.Extensions) == 0 ||
		slices.ContainsFunc(q.Extensions, func(rule drift.Rule) bool { return rule.Fits(extension) })
}
