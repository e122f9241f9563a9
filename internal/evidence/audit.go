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
)

// Question is "was it on every machine that day?".
type Question struct {
	Day Day `json:"day"`
	// Extensions must each be on every machine. Without any, what was declared for a machine must be on it.
	Extensions []drift.Rule `json:"extensions"`
	// Scope is subscriptions, resource groups or scale sets; none means all that was watched.
	Scope []fleet.ID `json:"scope"`
}

// Answer is the answer to a Question.
type Answer string

// The answers.
const (
	Yes Answer = "yes"
	// YesButExceptions is yes, but for machines under a declared exception.
	YesButExceptions Answer = "excepted"
	// Unknown is no fault in the evidence that there is, and a gap in it.
	Unknown Answer = "unknown"
	No      Answer = "no"
)

// Audit is the output of `holdfast report`.
type Audit struct {
	Version int `json:"version"`
	Question
	Answer Answer `json:"answer"`
	// Made is when the evidence was read. The day may not have been over.
	Made          time.Time `json:"made"`
	Subscriptions []string  `json:"subscriptions"`
	// Machines counts each machine once, under the worst of its verdicts.
	Machines map[Verdict]int `json:"machines"`
	Gaps     []Gap           `json:"gaps"`
	// Unmatched and Excluded had no declaration. Where the question names extensions, they are gaps instead.
	Unmatched []fleet.ID `json:"unmatched"`
	Excluded  []fleet.ID `json:"excluded"`
	Sets      []SetAudit `json:"scaleSets"`
	// Published are the published versions that the findings name.
	Published []string `json:"published,omitempty"`
}

// Gap is something of which the evidence does not tell.
type Gap struct {
	// Target is absent where the gap has no one place.
	Target fleet.ID   `json:"target,omitzero"`
	Code   drift.Code `json:"code"`
	Reason string     `json:"reason"`
}

func damaged(err error) Gap { return Gap{Code: EvidenceDamaged, Reason: err.Error()} }

// Audit answers a question without a call to Azure. Whatever is missing or
// damaged is a gap; an error means that the store could not be read.
func (l *Log) Audit(ctx context.Context, q Question, now time.Time) (*Audit, error) {
	q.Extensions, q.Scope = append([]drift.Rule{}, q.Extensions...), append([]fleet.ID{}, q.Scope...)
	a := &Audit{
		Version: 1, Question: q, Made: now.UTC(), Subscriptions: []string{}, Machines: map[Verdict]int{},
		Gaps: []Gap{}, Unmatched: []fleet.ID{}, Excluded: []fleet.ID{}, Sets: []SetAudit{},
	}
	// Inventories are read first: whatever is added meanwhile then makes no gap.
	expected, err := l.readInventories(ctx, a)
	if err != nil {
		return nil, err
	}
	if err := l.readSets(ctx, a, expected); err != nil {
		return nil, err
	}
	if len(expected.watched) == 0 && len(a.Gaps) == 0 {
		return a, l.explainEmptyDay(ctx, a)
	}
	a.findGaps(expected)
	a.finalize()
	if a.Answer != Yes && a.Answer != YesButExceptions {
		return a, nil
	}
	return a, l.checkHistories(ctx, a)
}

func (q Question) covers(id fleet.ID) bool {
	return len(q.Scope) == 0 || slices.ContainsFunc(q.Scope, func(scope fleet.ID) bool { return scope.Contains(id) })
}

func (q Question) reaches(subscription string) bool {
	return len(q.Scope) == 0 ||
		slices.ContainsFunc(q.Scope, func(scope fleet.ID) bool { return scope.Subscription == subscription })
}

// subscriptionOf reads it from the key of an inventory, or of a snapshot.
func (d Day) subscriptionOf(key string) string {
	_, rest, _ := strings.Cut(strings.TrimPrefix(key, d.prefix()), "/")
	subscription, _, _ := strings.Cut(rest, "/")
	return subscription
}

// readSets holds only a few scale sets' snapshots in memory at a time.
func (l *Log) readSets(ctx context.Context, a *Audit, expected *expected) error {
	keys, err := l.store.List(ctx, a.Day.sets())
	if err != nil {
		return err
	}
	lapses, err := l.lapseKeys(ctx, a.Day)
	if err != nil {
		return err
	}
	byFolder := map[string][]string{}
	for _, key := range keys {
		folder := path.Dir(key) + "/"
		if id, listed := expected.ids[folder]; a.reaches(a.Day.subscriptionOf(key)) && (!listed || a.covers(id)) {
			byFolder[folder] = append(byFolder[folder], key)
		}
	}
	folders := slices.Sorted(maps.Keys(byFolder))
	sets := make([]SetAudit, len(folders))
	gaps := make([][]Gap, len(folders))
	group, reading := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for i, folder := range folders {
		group.Go(func() (err error) {
			sets[i], gaps[i], err = l.readSet(reading, a.Question, folder, byFolder[folder], lapses)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, set := range sets {
		switch {
		case len(set.Checks) == 0:
			set.Target = expected.ids[folders[i]]
		case !a.covers(set.Target):
			continue
		default:
			a.Sets = append(a.Sets, set)
			expected.watched[set.Target.Subscription] = true
		}
		delete(expected.ids, folders[i])
		for _, gap := range gaps[i] {
			gap.Target = set.Target
			a.Gaps = append(a.Gaps, gap)
		}
	}
	return l.expectUnchecked(ctx, a, expected, lapses)
}

// readSet audits one scale set's snapshots, and returns the gaps in its evidence.
func (l *Log) readSet(ctx context.Context, q Question, folder string, keys []string, lapseKeys map[string][]string) (
	set SetAudit, gaps []Gap, err error,
) {
	auditor := newAuditor(q.Extensions)
	gaps, err = l.eachSnapshot(ctx, folder, keys, auditor.add)
	if err != nil {
		return set, nil, err
	}
	set = auditor.finish()
	if len(set.Checks) == 0 {
		return set, gaps, nil
	}
	lapses, unreadable, err := l.readLapses(ctx, lapseKeys[q.Day.lapseFolder(set.Target)])
	return set, slices.Concat(gaps, unreadable, lapseGaps(q, set, lapses)), err
}

// eachSnapshot visits a scale set's snapshots, and returns what is wrong with those that cannot be believed.
func (l *Log) eachSnapshot(
	ctx context.Context,
	folder string,
	keys []string,
	visit func(*Snapshot),
) (gaps []Gap, err error) {
	for _, key := range keys {
		snapshot, err := read[Snapshot](ctx, l, key)
		if err == nil && DayOf(snapshot.Checked).folder(snapshot.Target) != folder {
			err = &damage{key, "belongs to another day or target"}
		}
		if _, isDamage := errors.AsType[*damage](err); isDamage {
			gaps = append(gaps, damaged(err))
		} else if err != nil {
			return nil, err
		} else {
			visit(&snapshot)
		}
	}
	return gaps, nil
}

func (l *Log) explainEmptyDay(ctx context.Context, a *Audit) error {
	days, err := l.Days(ctx)
	reason := "there is no evidence of that day"
	if len(days) == 0 {
		reason += ", nor of any other: sweeps write it"
	} else {
		reason += "; the first day with any is " + string(days[0]) + ", and the last " + string(days[len(days)-1])
	}
	a.Answer = Unknown
	a.Gaps = []Gap{{Code: NoEvidence, Reason: reason}}
	return err
}

func (a *Audit) finalize() {
	for _, set := range a.Sets {
		for verdict, n := range set.Machines {
			a.Machines[verdict] += n
		}
		for _, finding := range set.Findings {
			if id := finding.Published; id != "" && !slices.Contains(a.Published, id) {
				a.Published = append(a.Published, id)
			}
		}
	}
	a.requireChecks()
	slices.SortStableFunc(a.Gaps, func(x, y Gap) int { return compareIDs(x.Target, y.Target) })
	slices.SortFunc(a.Sets, func(x, y SetAudit) int { return compareIDs(x.Target, y.Target) })
	switch {
	case a.Machines[Missing] > 0:
		a.Answer = No
	case len(a.Gaps)+a.Machines[Unverified] > 0:
		a.Answer = Unknown
	case a.Machines[Excepted] > 0:
		a.Answer = YesButExceptions
	default:
		a.Answer = Yes
	}
}

// requireChecks keeps a day on which nothing was looked at from passing.
func (a *Audit) requireChecks() {
	if len(a.Sets)+len(a.Gaps) == 0 {
		a.Gaps = append(a.Gaps, Gap{Code: NotChecked, Reason: "no target was checked that day"})
	}
}

// Partial reports whether the day was not over when the audit was made.
func (a *Audit) Partial() bool { return DayOf(a.Made) <= a.Day }
