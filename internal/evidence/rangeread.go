package evidence

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
)

// AuditRange answers a question about a run of days, without a call to Azure. It holds one summary in
// memory at a time. Whatever is missing or damaged is a gap; an error means that the store could not be read.
func (l *Log) AuditRange(ctx context.Context, q RangeQuestion, now time.Time) (*RangeAudit, error) {
	if q.From > q.To || q.Grace < 0 || q.Grace > MaxGrace {
		return nil, fmt.Errorf("cannot report on the days from %s to %s with a grace of %s", q.From, q.To, q.Grace)
	}
	index, err := l.index(ctx)
	if err != nil {
		return nil, err
	}
	r := newRangeReader(q, now.UTC())
	// The day before tells how things stood at the first midnight.
	for day := q.From.Add(-1); day <= q.To; day = day.Add(1) {
		if err := r.readDay(ctx, l, day, index); err != nil {
			return nil, err
		}
	}
	return r.finish(), nil
}

// rangeReader goes through the days in order.
type rangeReader struct {
	audit *RangeAudit
	// question is about the day that is being read, which ends at dayEnd.
	question Question
	dayEnd   time.Time
	// spent is that day's machine time.
	spent MachineTime

	// trackers are by lower-case id.
	trackers map[string]*tracker
	// checked, unmatched and excluded are by lower-case id too, and about the whole range.
	checked, subscriptions map[string]bool
	unmatched, excluded    map[string]fleet.ID
	// gaps and findings give the index of the latest that is alike, so that it can grow by a day.
	gaps     map[Gap]int
	findings map[findingKey]int
}

type findingKey struct {
	target               fleet.ID
	verdict              Verdict
	extension, exception string
}

func newRangeReader(q RangeQuestion, now time.Time) *rangeReader {
	q.Extensions = append([]drift.Rule{}, q.Extensions...)
	q.Scope = append([]fleet.ID{}, q.Scope...)
	return &rangeReader{
		audit: &RangeAudit{
			Version:       1,
			RangeQuestion: q,
			GraceSeconds:  q.Grace.Seconds(),
			Made:          now,
			Outages:       []Outage{},
			Gaps:          []RangeGap{},
			Unverified:    []RangeFinding{},
			Excepted:      []RangeFinding{},
			Published:     []string{},
		},
		question:      Question{Extensions: q.Extensions, Scope: q.Scope},
		trackers:      map[string]*tracker{},
		checked:       map[string]bool{},
		subscriptions: map[string]bool{},
		unmatched:     map[string]fleet.ID{},
		excluded:      map[string]fleet.ID{},
		gaps:          map[Gap]int{},
		findings:      map[findingKey]int{},
	}
}

func (r *rangeReader) inRange() bool { return r.question.Day >= r.audit.From }

// readDay finds a day's gaps as Audit does, and takes each target through the day.
func (r *rangeReader) readDay(ctx context.Context, l *Log, day Day, index dayList) error {
	r.question.Day = day
	r.dayEnd = day.Add(1).Start()
	if r.audit.Made.Before(r.dayEnd) {
		r.dayEnd = r.audit.Made
	}
	r.spent = MachineTime{}

	keys := &dayKeys{}
	if slices.Contains(index.days, day) {
		var err error
		if keys, err = l.listDay(ctx, day, !index.summarized[day]); err != nil {
			return err
		}
	}
	found := &Audit{Question: r.question, Machines: map[Verdict]int{}}
	listed := newExpected()
	for _, subscription := range slices.DeleteFunc(keys.subscriptions(), func(s string) bool {
		return !r.question.reaches(s)
	}) {
		summary, err := l.summaryOf(ctx, day, subscription, keys)
		if err != nil {
			return err
		}
		r.readSummary(summary, found, listed)
	}

	empty := len(listed.watched) == 0
	if empty {
		found.Gaps = []Gap{{Code: NoEvidence, Reason: "there is no evidence of that day"}}
	} else {
		for _, scope := range r.question.Scope {
			listed.watched[scope.Subscription] = true
		}
		found.findGaps(listed)
		found.requireChecks()
	}
	for key, t := range r.trackers {
		if t.seen == day {
			continue
		}
		// Without a listing, nothing says that it has gone.
		subscription := t.id.Subscription
		if empty || listed.watched[subscription] && !listed.listed[subscription] {
			t.passUnchecked(r)
		} else {
			t.lose(r)
			delete(r.trackers, key)
		}
	}
	r.file(found)
	return ctx.Err()
}

func (r *rangeReader) readSummary(s *summary, found *Audit, listed *expected) {
	for _, subscription := range s.Watched {
		listed.watched[subscription] = true
	}
	listed.listed[s.Subscription] = s.Listed
	listed.unreadable[s.Subscription] = s.Unreadable
	for _, gap := range s.Damaged {
		if gap.Target == (fleet.ID{}) || r.question.covers(gap.Target) {
			found.Gaps = append(found.Gaps, gap)
		}
	}
	readings := newReadings(s, r.question.Extensions)
	for i := range s.Targets {
		target := &s.Targets[i]
		key := strings.ToLower(target.Target)
		t := r.trackers[key]
		if t == nil {
			t = &tracker{}
			if err := t.id.UnmarshalText([]byte(target.Target)); err != nil {
				found.Gaps = append(found.Gaps, damaged(err))
				continue
			}
			r.trackers[key] = t
		}
		t.seen = s.Day
		if !r.question.covers(t.id) {
			continue
		}
		if len(target.Checks) > 0 {
			t.passChecked(r, readings, target)
			r.noteChecked(key, t.id, target, found)
			continue
		}
		listed.ids[key] = t.id
		listed.matched[key] = target.Selection == matched
		listed.excluded[key] = target.Selection == excluded
		if target.Selection != matched && len(r.question.Extensions) == 0 {
			t.machines = 0 // nothing is asked of them
		}
		t.passUnchecked(r)
	}
}

func (r *rangeReader) noteChecked(key string, id fleet.ID, target *targetDay, found *Audit) {
	// The gaps of a day depend only on whether each scope had a check.
	if len(found.Sets) == 0 || len(r.question.Scope) > 0 {
		found.Sets = append(found.Sets, SetAudit{Target: id})
	}
	if !r.inRange() {
		return
	}
	r.checked[key] = true
	for _, c := range target.Checks {
		if c.Published != "" && !slices.Contains(r.audit.Published, c.Published) {
			r.audit.Published = append(r.audit.Published, c.Published)
		}
	}
}

// file adds a day to the audit.
func (r *rangeReader) file(found *Audit) {
	if !r.inRange() {
		return
	}
	r.audit.Days = append(r.audit.Days, DayTrend{Day: found.Day, Share: shareOf(r.spent)})
	for _, gap := range found.Gaps {
		r.addGap(gap, Span{found.Day, found.Day})
	}
	for _, subscription := range found.Subscriptions {
		r.subscriptions[subscription] = true
	}
	for _, id := range found.Unmatched {
		r.unmatched[id.Key()] = id
	}
	for _, id := range found.Excluded {
		r.excluded[id.Key()] = id
	}
}

func (r *rangeReader) addGap(gap Gap, span Span) {
	if i, known := r.gaps[gap]; known && r.audit.Gaps[i].LastDay.Add(1) >= span.Day {
		r.audit.Gaps[i].LastDay = span.LastDay
		return
	}
	r.gaps[gap] = len(r.audit.Gaps)
	r.audit.Gaps = append(r.audit.Gaps, RangeGap{gap, span})
}

// addFindings keeps those of a day's findings that no outage tells of.
func (r *rangeReader) addFindings(set SetAudit) {
	day := r.question.Day
	machines := map[findingKey]int{}
	for _, f := range set.Findings {
		list := &r.audit.Unverified
		if f.Verdict == Excepted {
			list = &r.audit.Excepted
		} else if f.Verdict != Unverified {
			continue
		}
		key := findingKey{set.Target, f.Verdict, f.Extension, string(jsonvalue.Encode(f.Exception))}
		i, known := r.findings[key]
		if !known || (*list)[i].LastDay.Add(1) < day {
			i = len(*list)
			r.findings[key] = i
			*list = append(*list, RangeFinding{
				Target:    set.Target,
				Extension: f.Extension,
				Exception: f.Exception,
				Span:      Span{Day: day},
			})
		}
		machines[key] += len(f.Instances)
		(*list)[i].LastDay = day
		(*list)[i].Machines = max((*list)[i].Machines, machines[key])
	}
}

func (r *rangeReader) finish() *RangeAudit {
	a := r.audit
	for _, t := range r.trackers {
		t.lose(r)
	}
	a.Targets = len(r.checked)
	a.Subscriptions = append([]string{}, slices.Sorted(maps.Keys(r.subscriptions))...)
	a.Unmatched = append([]fleet.ID{}, slices.SortedFunc(maps.Values(r.unmatched), compareIDs)...)
	a.Excluded = append([]fleet.ID{}, slices.SortedFunc(maps.Values(r.excluded), compareIDs)...)
	slices.SortFunc(a.Outages, func(x, y Outage) int {
		if order := x.Start.Compare(y.Start); order != 0 {
			return order
		}
		return cmp.Or(compareIDs(x.Target, y.Target), strings.Compare(x.Extension, y.Extension))
	})
	slices.SortFunc(a.Gaps, func(x, y RangeGap) int {
		return cmp.Or(cmp.Compare(x.Day, y.Day), compareIDs(x.Target, y.Target), strings.Compare(x.Reason, y.Reason))
	})
	a.finalize()
	return a
}

// conclude gives each day its answer, and the range the worst of those.
func (a *RangeAudit) finalize() {
	order := []Answer{Yes, YesButExceptions, Unknown, No}
	worse := func(x, y Answer) Answer { return order[max(0, slices.Index(order, x), slices.Index(order, y))] }
	mark := func(span Span, answer Answer, count func(*DayTrend)) {
		first, _ := slices.BinarySearchFunc(a.Days, span.Day, func(d DayTrend, day Day) int {
			return cmp.Compare(d.Day, day)
		})
		for i := first; i < len(a.Days) && a.Days[i].Day <= span.LastDay; i++ {
			a.Days[i].Answer = worse(a.Days[i].Answer, answer)
			if count != nil {
				count(&a.Days[i])
			}
		}
	}
	mark(Span{a.From, a.To}, Yes, nil)
	for _, finding := range a.Excepted {
		mark(finding.Span, YesButExceptions, nil)
	}
	for _, finding := range a.Unverified {
		mark(finding.Span, Unknown, nil)
	}
	for _, gap := range a.Gaps {
		mark(gap.Span, Unknown, func(day *DayTrend) { day.Gaps++ })
	}
	for _, outage := range a.Outages {
		answer := Yes // one that no check has seen is among the gaps
		if outage.Machines > 0 && !outage.Tolerated {
			answer = No
		}
		mark(outage.span(), answer, func(day *DayTrend) { day.Outages++ })
	}
	var spent MachineTime
	for _, day := range a.Days {
		a.Answer = worse(a.Answer, day.Answer)
		spent.add(day.Time)
	}
	a.Share = shareOf(spent)
}

// span leaves out the day at whose first moment the outage ends.
func (o *Outage) span() Span {
	first := DayOf(o.Start)
	return Span{first, max(first, DayOf(o.End.Add(-time.Nanosecond)))}
}
