package evidence

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/state/store"
)

// summary is one day's evidence of one subscription in a single document. It has all that
// any question needs, and what targets have in common only once. It lies under:
//
//	evidence/DAY/summaries/SUBSCRIPTION/all-CHECKSUM.json
//	evidence/days/DAY.summarized.json     once each subscription has had its turn
type summary struct {
	header
	Day          Day    `json:"day"`
	Subscription string `json:"subscription"`
	// Watched, Listed and Unreadable sum up the day's inventories.
	Watched    []string `json:"watched"`
	Listed     bool     `json:"listed,omitempty"`
	Unreadable string   `json:"unreadable,omitempty"`
	// Damaged are the documents that could not be believed.
	Damaged []Gap `json:"damaged,omitempty"`
	// Lapses counts the lapses that it was made from, so that one which is added late shows.
	Lapses int `json:"lapses,omitempty"`
	// Declared and States are what checks refer to by index. A state has no instances.
	Declared [][]Declared `json:"declared,omitempty"`
	States   []Group      `json:"states,omitempty"`
	Targets  []targetDay  `json:"targets,omitempty"`
}

// selection is what a day's sweeps found a target to be.
type selection string

const (
	matched   selection = ""
	excluded  selection = "excluded"
	unmatched selection = "unmatched"
)

// targetDay is one target's part of a summary.
type targetDay struct {
	// Target is its id, which a report over many days parses only once.
	Target    string    `json:"target"`
	Selection selection `json:"standing,omitempty"`
	Checks    []check   `json:"checks,omitempty"`
	Events    []event   `json:"events,omitempty"`
}

// check is a snapshot in short.
type check struct {
	At time.Time `json:"at"`
	// Life counts how often the scale set has been made anew that day.
	Life      int          `json:"life,omitempty"`
	Declared  int          `json:"declared,omitempty"`
	Published string       `json:"published,omitempty"`
	Groups    []checkGroup `json:"groups,omitempty"`
}

type checkGroup struct {
	State int `json:"state,omitempty"`
	// Instances are joined by instanceSeparator.
	Instances string `json:"instances"`
}

// instanceSeparator can be in no part of a resource's id.
const instanceSeparator = "/"

func (g checkGroup) count() int    { return strings.Count(g.Instances, instanceSeparator) + 1 }
func (g checkGroup) ids() []string { return strings.Split(g.Instances, instanceSeparator) }

const summarizedSuffix = ".summarized" + suffix

func (d Day) summaries() string     { return d.prefix() + "summaries/" }
func (d Day) summarizedKey() string { return dayIndex + string(d) + summarizedSuffix }

// gracePeriod is how long after its end a day is left alone, for the checks that were under way at midnight.
const gracePeriod = time.Hour

// Unsummarized returns the latest finished day that awaits its summary and is to be kept for so many days, or "".
// Once there is none, it makes no call until another day has ended.
func (l *Log) Unsummarized(ctx context.Context, now time.Time, days int) (Day, error) {
	unfinished := DayOf(now.Add(-gracePeriod))
	if known := l.caughtUp.Load(); known != nil && *known == unfinished {
		return "", nil
	}
	index, err := l.index(ctx)
	if err != nil {
		return "", err
	}
	for _, day := range slices.Backward(index.days) {
		kept := days < 1 || day >= DayOf(now).Add(-days)
		if kept && index.awaitsSummary(day, now) {
			return day, nil
		}
	}
	l.caughtUp.Store(&unfinished)
	return "", nil
}

// Summarize stores the summaries that a finished day lacks. If it is cut short, another call goes on from there.
func (l *Log) Summarize(ctx context.Context, day Day, now time.Time) error {
	index, err := l.index(ctx)
	if err != nil || !index.awaitsSummary(day, now) {
		return err
	}
	keys, err := l.listDay(ctx, day, true)
	if err != nil {
		return err
	}
	for _, subscription := range keys.subscriptions() {
		if len(keys.summaries[subscription]) > 0 {
			continue
		}
		made, err := l.summarize(ctx, day, subscription, keys)
		if err != nil {
			return err
		}
		data := jsonvalue.Encode(made)
		err = l.create(ctx, day.summaries()+subscription+"/all-"+shortHash(data)+suffix, data)
		if err != nil && !errors.Is(err, store.ErrTooLarge) { // a report then reads the documents themselves
			return err
		}
	}
	return l.create(ctx, day.summarizedKey(), jsonvalue.Encode(header{Format}))
}

// dayKeys are those of a day's documents, by subscription.
type dayKeys struct {
	inventories, lapses, summaries, snapshots map[string][]string
}

// listDay leaves out the snapshots, which are many, unless asked for them.
func (l *Log) listDay(ctx context.Context, day Day, withSnapshots bool) (*dayKeys, error) {
	var failure error
	list := func(prefix string) map[string][]string {
		keys, err := l.store.List(ctx, prefix)
		failure = errors.Join(failure, err)
		bySubscription := map[string][]string{}
		for _, key := range keys {
			if subscription := day.subscriptionOf(key); fleet.IsSubscription(subscription) {
				bySubscription[subscription] = append(bySubscription[subscription], key)
			}
		}
		return bySubscription
	}
	// Inventories are listed first: whatever is added meanwhile then makes no gap.
	keys := &dayKeys{inventories: list(day.inventories()), lapses: list(day.lapses()), summaries: list(day.summaries())}
	if withSnapshots {
		keys.snapshots = list(day.sets())
	}
	return keys, failure
}

func (k *dayKeys) subscriptions() []string {
	var all []string
	for _, keys := range []map[string][]string{k.inventories, k.lapses, k.summaries, k.snapshots} {
		all = slices.AppendSeq(all, maps.Keys(keys))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// summaryOf returns the stored summary, or else makes one from the day's documents.
func (l *Log) summaryOf(ctx context.Context, day Day, subscription string, keys *dayKeys) (*summary, error) {
	for _, key := range keys.summaries[subscription] {
		stored, err := read[summary](ctx, l, key)
		if _, isDamage := errors.AsType[*damage](err); err != nil && !isDamage {
			return nil, err
		}
		current := stored.Day == day && stored.Subscription == subscription &&
			stored.Lapses >= len(keys.lapses[subscription])
		if err == nil && current && stored.isWhole() {
			return &stored, nil
		}
	}
	return l.summarize(ctx, day, subscription, keys)
}

// isWhole reports whether all that the checks refer to is there.
func (s *summary) isWhole() bool {
	lost := func(g checkGroup) bool { return g.State < 0 || g.State >= len(s.States) }
	for _, target := range s.Targets {
		for _, c := range target.Checks {
			if c.Declared < 0 || c.Declared >= len(s.Declared) || slices.ContainsFunc(c.Groups, lost) {
				return false
			}
		}
	}
	return true
}

// summarizer makes one summary.
type summarizer struct {
	summary
	// declared and states give the index of each, by its JSON.
	declared, states map[string]int
}

// summarize holds only a few targets' snapshots in memory at a time.
func (l *Log) summarize(ctx context.Context, day Day, subscription string, keys *dayKeys) (*summary, error) {
	inventory := &Audit{Question: Question{Day: day, Scope: []fleet.ID{{Subscription: subscription}}}}
	listed, err := l.readInventories(ctx, inventory)
	if err != nil {
		return nil, err
	}
	snapshots := keys.snapshots[subscription]
	if keys.snapshots == nil {
		if snapshots, err = l.store.List(ctx, day.sets()+subscription+"/"); err != nil {
			return nil, err
		}
	}
	s := &summarizer{declared: map[string]int{}, states: map[string]int{}}
	s.summary = summary{
		header:       header{Format},
		Day:          day,
		Subscription: subscription,
		Watched:      slices.Sorted(maps.Keys(listed.watched)),
		Listed:       listed.listed[subscription],
		Unreadable:   listed.unreadable[subscription],
		Damaged:      inventory.Gaps,
		Lapses:       len(keys.lapses[subscription]),
	}
	for few := range slices.Chunk(sourcesOf(day, listed, snapshots, keys.lapses[subscription]), 16*parallel) {
		found := make([]targetDocuments, len(few))
		group, reading := errgroup.WithContext(ctx)
		group.SetLimit(parallel)
		for i, source := range few {
			group.Go(func() (err error) {
				found[i], err = l.readTarget(reading, day, source)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return nil, fmt.Errorf("reading the evidence of %s: %w", day, err)
		}
		for i := range found {
			s.add(&found[i], listed.selectionOf(few[i].folder))
		}
	}
	return &s.summary, nil
}

// source is where one target's evidence of a day lies.
type source struct {
	folder string
	// id is zero if no sweep has listed it.
	id                fleet.ID
	snapshots, lapses []string
}

func sourcesOf(day Day, listed *expected, snapshots, lapses []string) []*source {
	byFolder := map[string]*source{}
	at := func(folder string) *source {
		if byFolder[folder] == nil {
			byFolder[folder] = &source{folder: folder, id: listed.ids[folder]}
		}
		return byFolder[folder]
	}
	for folder := range listed.ids {
		at(folder)
	}
	for _, key := range snapshots {
		s := at(path.Dir(key) + "/")
		s.snapshots = append(s.snapshots, key)
	}
	for _, key := range lapses {
		s := at(day.sets() + strings.TrimPrefix(path.Dir(key), day.lapses()) + "/")
		s.lapses = append(s.lapses, key)
	}
	return slices.SortedFunc(maps.Values(byFolder), func(a, b *source) int {
		return strings.Compare(a.folder, b.folder)
	})
}

func (r *expected) selectionOf(folder string) selection {
	switch {
	case r.matched[folder]:
		return matched
	case r.excluded[folder]:
		return excluded
	}
	return unmatched
}

// targetDocuments is what has been read of one target's day.
type targetDocuments struct {
	id        fleet.ID
	snapshots []Snapshot
	events    []event
	damaged   []Gap
}

func (l *Log) readTarget(ctx context.Context, day Day, from *source) (found targetDocuments, err error) {
	found.id = from.id
	found.damaged, err = l.eachSnapshot(ctx, from.folder, from.snapshots, func(snapshot *Snapshot) {
		found.id = snapshot.Target
		found.snapshots = append(found.snapshots, *snapshot)
	})
	if err != nil {
		return found, err
	}
	lapses, unreadable, err := l.readLapses(ctx, from.lapses)
	if err != nil {
		return found, err
	}
	found.damaged = append(found.damaged, unreadable...)
	if len(found.snapshots) == 0 && len(lapses) > 0 {
		found.id = lapses[0].Target
	}
	if len(found.snapshots)+len(lapses) > 0 {
		found.events, err = l.eventsOf(ctx, day, found.id, found.snapshots, lapses)
	}
	return found, err
}

func (s *summarizer) add(found *targetDocuments, listedAs selection) {
	for _, gap := range found.damaged {
		gap.Target = found.id
		s.Damaged = append(s.Damaged, gap)
	}
	if found.id == (fleet.ID{}) {
		return
	}
	target := targetDay{Target: found.id.String(), Events: found.events}
	if len(found.snapshots)+len(found.events) == 0 {
		target.Selection = listedAs
	}
	var lives []string
	for _, snapshot := range found.snapshots {
		if !slices.Contains(lives, snapshot.UniqueID) {
			lives = append(lives, snapshot.UniqueID)
		}
		c := check{
			At:        snapshot.Checked,
			Life:      slices.Index(lives, snapshot.UniqueID),
			Declared:  intern(s.declared, &s.Declared, snapshot.Declared),
			Published: snapshot.Published,
		}
		for _, group := range snapshot.Groups {
			instances := strings.Join(group.Instances, instanceSeparator)
			group.Instances = nil
			c.Groups = append(c.Groups, checkGroup{State: intern(s.states, &s.States, group), Instances: instances})
		}
		target.Checks = append(target.Checks, c)
	}
	s.Targets = append(s.Targets, target)
}

// intern returns where a value is in a table, and adds it if it is new.
func intern[T any](index map[string]int, table *[]T, value T) int {
	key := string(jsonvalue.Encode(value))
	if _, known := index[key]; !known {
		index[key] = len(*table)
		*table = append(*table, value)
	}
	return index[key]
}

// snapshot gives a check back its long form.
func (s *summary) snapshot(id fleet.ID, c *check) *Snapshot {
	snapshot := &Snapshot{
		Target:    id,
		UniqueID:  fmt.Sprint(c.Life),
		Checked:   c.At,
		Declared:  s.Declared[c.Declared],
		Published: c.Published,
	}
	for _, short := range c.Groups {
		group := s.States[short.State]
		group.Instances = short.ids()
		snapshot.Groups = append(snapshot.Groups, group)
	}
	return snapshot
}
