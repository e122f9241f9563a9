package evidence

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
)

// readings says how each state of a summary stands with the question. Most targets share a few.
type readings struct {
	*summary
	rules []drift.Rule
	known map[[2]int]*reading
}

// reading has, by lower-case rule, what is neither present nor on a machine that does not run.
type reading struct {
	faults map[string]Observation
	worst  Verdict
}

func newReadings(s *summary, rules []drift.Rule) *readings {
	return &readings{summary: s, rules: rules, known: map[[2]int]*reading{}}
}

func (r *readings) of(c *check, short checkGroup) *reading {
	key := [2]int{c.Declared, short.State}
	if known := r.known[key]; known != nil {
		return known
	}
	declared := r.Declared[c.Declared]
	group := &r.States[short.State]
	read := &reading{faults: map[string]Observation{}}
	for rule, s := range newAuditor(r.rules).subjects(&Snapshot{Declared: declared}) {
		o := s.observe(group, group.types(), c.At)
		if o.Verdict.Worse(read.worst) {
			read.worst = o.Verdict
		}
		if o.Verdict.Worse(Present) {
			read.faults[rule] = o
		}
	}
	// An exception ends at a time of its own.
	if !slices.ContainsFunc(declared, func(d Declared) bool { return d.Exception != nil }) {
		r.known[key] = read
	}
	return read
}

// keysOf returns the lower-case rules that an event bears on.
func (r *readings) keysOf(e *event) (keys []string) {
	if len(r.rules) == 0 {
		return []string{strings.ToLower(e.Extension)}
	}
	for _, rule := range r.rules {
		if rule.Fits(e.Extension) {
			keys = append(keys, strings.ToLower(string(rule)))
		}
	}
	return keys
}

// tracker takes one target through the days. What a check has found holds until the next.
type tracker struct {
	id   fleet.ID
	seen Day
	// cursor is up to when its machine time is counted.
	cursor time.Time
	// checked is the time of the last check. It is zero after a day without one.
	checked time.Time
	// machines counts those that ran at the last check, and perSecond is the machine time that it vouches for.
	machines  int
	perSecond MachineTime
	// open are the outages under way, and hints the events since the last check that may explain one.
	// Both are by lower-case rule.
	open  map[string]*openOutage
	hints map[string]event
}

type openOutage struct {
	Outage
	// instances are those that a check has found without it.
	instances map[string]bool
	// followed is set if the history tells of its start, and so will of its end.
	followed bool
	// sighted is the last day on which the model was seen to lack it.
	sighted Day
}

func (o *openOutage) confirmed() bool { return len(o.instances) > 0 }

// passChecked takes the target through a day on which it was checked.
func (t *tracker) passChecked(r *rangeReader, s *readings, target *targetDay) {
	t.startDay(r)
	events, inOrder := target.Events, true
	for i := range target.Checks {
		c := &target.Checks[i]
		for len(events) > 0 && events[0].precedes(c) {
			t.apply(r, s, &events[0])
			events = events[1:]
		}
		inOrder = t.applyCheck(r, s, c) && inOrder
	}
	for i := range events {
		t.apply(r, s, &events[i])
	}
	t.advance(r, r.dayEnd)
	for key, o := range t.open {
		if !o.confirmed() && (!o.followed || o.sighted != s.Day) {
			t.close(r, key, r.dayEnd, false)
		}
	}
	if inOrder || !r.inRange() {
		return
	}
	auditor := newAuditor(s.rules)
	for i := range target.Checks {
		auditor.add(s.snapshot(t.id, &target.Checks[i]))
	}
	r.addFindings(auditor.finish())
}

// passUnchecked takes the target through a day on which it was not.
func (t *tracker) passUnchecked(r *rangeReader) {
	t.lose(r)
	t.startDay(r)
	t.advance(r, r.dayEnd)
}

func (t *tracker) startDay(r *rangeReader) {
	if start := r.question.Day.Start(); t.cursor.Before(start) {
		t.cursor = start
	}
}

// lose is for where the evidence of the target ends.
func (t *tracker) lose(r *rangeReader) {
	for key := range t.open {
		t.close(r, key, t.cursor, false)
	}
	t.checked = time.Time{}
	t.hints = nil
}

// advance counts the machine time up to a moment.
func (t *tracker) advance(r *rangeReader, to time.Time) {
	seconds := to.Sub(t.cursor).Seconds()
	if seconds <= 0 {
		return
	}
	t.cursor = to
	rate := t.perSecond
	if t.checked.IsZero() {
		rate = MachineTime{Unknown: float64(t.machines)}
	}
	for _, o := range t.open {
		switch {
		case o.confirmed():
			continue
		case t.id.IsMachine() && o.followed: // which is its own model
			rate.Missing += rate.Covered
		default: // the model lacks it, so any machine may
			rate.Unknown += rate.Covered
		}
		rate.Covered = 0
	}
	r.spent.add(MachineTime{
		Covered:    rate.Covered * seconds,
		Missing:    rate.Missing * seconds,
		Unverified: rate.Unverified * seconds,
		Excepted:   rate.Excepted * seconds,
		Unknown:    rate.Unknown * seconds,
	})
}

func (t *tracker) apply(r *rangeReader, s *readings, e *event) {
	t.advance(r, e.At)
	for _, key := range s.keysOf(e) {
		o := t.open[key]
		switch e.Kind {
		case leftModel, lapsed:
			if o == nil {
				o = t.begin(r, key, e)
			}
			o.followed = o.followed || e.Kind == leftModel
			o.sighted = s.Day
		case leftMachines, written:
			if t.hints == nil {
				t.hints = map[string]event{}
			}
			if t.hints[key].Kind != leftMachines {
				t.hints[key] = *e
			}
		case restored:
			delete(t.hints, key)
			if o != nil && o.followed && !o.confirmed() {
				t.close(r, key, e.At, true)
			}
		}
	}
}

// begin opens an outage at an event. One without a kind stands for a check that nothing has foretold.
func (t *tracker) begin(r *rangeReader, key string, e *event) *openOutage {
	o := &openOutage{instances: map[string]bool{}}
	o.Outage = Outage{
		Target:    t.id,
		Extension: e.Extension,
		Start:     e.At,
		Cause:     FoundAbsent,
		By:        e.By,
		After:     e.Write,
		Set:       e.Set,
		Revision:  e.Revision,
		Published: e.Published,
	}
	switch {
	case e.Removed:
		o.Cause = Removed
	case e.Kind == leftModel:
		o.Cause = NotInstalled
	}
	// A removal whose event was lost bears the time at which it was noticed.
	dated := e.By != nil || e.Kind == written || o.Cause == NotInstalled
	if earliest := cmp.Or(t.checked, r.question.Day.Start()); !dated && earliest.Before(o.Start) {
		o.Earliest = earliest
	}
	if t.open == nil {
		t.open = map[string]*openOutage{}
	}
	t.open[key] = o
	return o
}

// applyCheck reports whether the check found nothing amiss.
func (t *tracker) applyCheck(r *rangeReader, s *readings, c *check) (inOrder bool) {
	t.advance(r, c.At)
	t.perSecond = MachineTime{}
	inOrder = true
	var lasting []string
	for _, group := range c.Groups {
		read := s.of(c, group)
		t.perSecond.count(read.worst, group.count())
		for key, observed := range read.faults {
			inOrder = false
			if t.applyFault(r, key, observed, c, group.ids()) {
				lasting = append(lasting, key)
			}
		}
	}
	for key, o := range t.open {
		// The machines of a scale set that upgrades by hand keep what its model has lost.
		modelMayLack := !o.confirmed() && (o.followed || !c.At.After(o.Start))
		if !modelMayLack && !slices.Contains(lasting, key) {
			t.close(r, key, c.At, true)
		}
	}
	for key := range t.hints {
		// A write's failure may come to light only at a later check.
		if t.hints[key].Kind != written || t.open[key] != nil {
			delete(t.hints, key)
		}
	}
	t.machines = int(t.perSecond.Total())
	t.checked = c.At
	return inOrder
}

// applyFault reports whether an outage goes on: it does until its machines are seen to work again.
func (t *tracker) applyFault(r *rangeReader, key string, observed Observation, c *check, instances []string) bool {
	o := t.open[key]
	if observed.Verdict != Missing {
		return o != nil && observed.Verdict == Unverified &&
			slices.ContainsFunc(instances, func(id string) bool { return o.instances[id] })
	}
	if o == nil {
		start := event{At: c.At}
		hint := t.hints[key]
		justWritten := hint.Kind == written && observed.Status == Failed && c.At.Sub(hint.At) < writeExplains
		if justWritten || hint.Kind == leftMachines {
			start = hint
		}
		start.Extension = observed.Extension
		start.Set = observed.Set
		start.Revision = observed.Revision
		start.Published = c.Published
		o = t.begin(r, key, &start)
	}
	if observed.Status == Failed && o.Cause == FoundAbsent {
		o.Cause = FailedThere
	}
	for _, id := range instances {
		o.instances[id] = true
	}
	return true
}

// writeExplains is how long after a write a failure is put down to it. Azure gives an extension 90 minutes.
const writeExplains = 2 * time.Hour

func (t *MachineTime) count(verdict Verdict, machines int) {
	switch verdict {
	case Present:
		t.Covered += float64(machines)
	case Missing:
		t.Missing += float64(machines)
	case Unverified:
		t.Unverified += float64(machines)
	case Excepted:
		t.Excepted += float64(machines)
	}
}

// close ends an outage. One that no check has seen is a gap, unless it is known to have been short enough.
func (t *tracker) close(r *rangeReader, key string, at time.Time, seenToEnd bool) {
	o := t.open[key]
	delete(t.open, key)
	o.End = at
	if o.End.Before(o.Start) {
		o.End = o.Start
	}
	span := o.span()
	if span.LastDay < r.audit.From {
		return
	}
	span.Day = max(span.Day, r.audit.From)
	if t.id.IsMachine() && o.followed && t.machines > 0 {
		o.instances[t.id.Name] = true
	}
	o.Open = !seenToEnd
	o.Seconds = o.End.Sub(o.Start).Seconds()
	o.Instances = slices.SortedFunc(maps.Keys(o.instances), compareInstances)
	o.Machines = len(o.Instances)

	measured := o.confirmed() || o.followed
	longest := o.End.Sub(cmp.Or(o.Earliest, o.Start))
	o.Tolerated = r.audit.Grace > 0 && measured && seenToEnd && longest <= r.audit.Grace
	if measured {
		r.audit.Outages = append(r.audit.Outages, o.Outage)
	}
	if !o.confirmed() && !o.Tolerated {
		reason := o.Extension + " was missing from its model, so machines may have been without it between checks"
		r.addGap(Gap{t.id, MissingFromModel, reason}, span)
	}
}
