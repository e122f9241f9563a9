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

// Verdict is how an extension stood on a machine over a day.
type Verdict string

// The verdicts.
const (
	// Missing is absent or failed on a running machine, at any check of the day.
	Missing Verdict = "missing"
	// Unverified is on a running machine, and no check had the guest agent's word that it worked.
	Unverified Verdict = "unverified"
	// Excepted would be missing or unverified, but for an exception.
	Excepted Verdict = "excepted"
	Present  Verdict = "present"
	// NotRunning is for a machine that was stopped, starting, or being created or deleted at every check.
	NotRunning Verdict = "not-running"
)

// Verdicts lists every verdict, the worst first.
var Verdicts = []Verdict{Missing, Unverified, Excepted, Present, NotRunning}

// Worse reports whether v needs more attention than other, which may be empty.
func (v Verdict) Worse(other Verdict) bool {
	return other == "" || slices.Index(Verdicts, v) < slices.Index(Verdicts, other)
}

// overrules says which of two checks of one extension on one machine speaks
// for the day. A fault stands, but any word is better than none.
func (v Verdict) overrules(other Verdict) bool {
	order := []Verdict{NotRunning, Unverified, Present, Excepted, Missing}
	return slices.Index(order, v) > slices.Index(order, other)
}

// SetAudit is what a day's checks of one scale set found.
type SetAudit struct {
	Target fleet.ID    `json:"target"`
	Checks []time.Time `json:"checks"`
	// Instances are all that any check saw.
	Instances []string `json:"instances"`
	// Machines counts each machine once, under the worst of its verdicts.
	Machines map[Verdict]int `json:"machines"`
	// Findings are in the order of Verdicts.
	Findings []Finding `json:"findings"`

	// required are the extensions that a check asked of some machine, under no exception.
	required []Declared
}

// Finding is machines on which one extension stood alike.
type Finding struct {
	Observation
	Instances []string `json:"instances"`
}

// Observation is the check that speaks for the day.
type Observation struct {
	// Extension is a publisher/type, or the question's rule where nothing fitted it.
	Extension string      `json:"extension"`
	Verdict   Verdict     `json:"verdict"`
	Status    Status      `json:"status"`
	Version   string      `json:"version,omitempty"`
	Power     fleet.Power `json:"power,omitempty"`
	Checked   time.Time   `json:"checked"`
	// Fixed is when a missing extension was next seen working, if it then stayed so.
	Fixed time.Time `json:"mended,omitzero"`
	// Relapses counts how often it was missing again, after it had been seen working.
	Relapses int `json:"relapses,omitempty"`
	// Set and Revision are empty where the extension was not declared.
	Set       string           `json:"extensionSet,omitempty"`
	Revision  string           `json:"revision,omitempty"`
	Exception *drift.Exception `json:"exception,omitempty"`
	// Published is the published version of the declarations that was current at the check.
	Published string `json:"published,omitempty"`
}

// subject is one thing that each machine is asked for.
type subject struct {
	rule     drift.Rule
	declared *Declared
	// name is the declared publisher/type, or else the rule.
	name string
}

// machine tells apart the instances of two lives of a scale set, whose ids start again.
type machine struct{ life, id string }

// auditor takes one scale set's snapshots of a day, in order.
type auditor struct {
	rules []drift.Rule
	audit SetAudit
	seen  map[machine]*timeline
}

// timeline is how the day has gone for machines that were in the same group at every check.
type timeline struct {
	// current has, for each lower-case rule, the observation that stands.
	current map[string]*Observation
	// findings are where those are in the audit, once it is finished.
	findings []int
	worst    Verdict
}

// then returns the timeline after a later check. The first has a nil t.
func (t *timeline) then(found map[string]*Observation) *timeline {
	if t == nil {
		return &timeline{current: found}
	}
	next := maps.Clone(t.current)
	for key, o := range found {
		next[key] = next[key].then(o)
	}
	return &timeline{current: next}
}

func newAuditor(rules []drift.Rule) *auditor {
	return &auditor{rules: rules, seen: map[machine]*timeline{}}
}

func (r *auditor) add(snapshot *Snapshot) {
	r.audit.Target = snapshot.Target
	r.audit.Checks = append(r.audit.Checks, snapshot.Checked)
	r.audit.required = appendRequired(r.audit.required, snapshot)
	subjects := r.subjects(snapshot)
	for _, group := range snapshot.Groups {
		types := group.types()
		found := make(map[string]*Observation, len(subjects))
		for key, s := range subjects {
			found[key] = new(s.observe(&group, types, snapshot.Checked))
			found[key].Published = snapshot.Published
		}
		after := map[*timeline]*timeline{}
		for _, id := range group.Instances {
			m := machine{snapshot.UniqueID, id}
			before := r.seen[m]
			if after[before] == nil {
				after[before] = before.then(found)
			}
			r.seen[m] = after[before]
		}
	}
}

// appendRequired adds the extensions that a check asks of some machine, under no exception.
func appendRequired(required []Declared, snapshot *Snapshot) []Declared {
	for _, declared := range snapshot.Declared {
		if declared.Exception == nil && len(snapshot.Groups) > 0 && !slices.Contains(required, declared) {
			required = append(required, declared)
		}
	}
	return required
}

// then returns what stands after a later check. The first has a nil o.
func (o *Observation) then(next *Observation) *Observation {
	switch {
	case o == nil || next.Verdict.overrules(o.Verdict):
		return next
	case o.Verdict != Missing:
		if next.Verdict == o.Verdict {
			return next
		}
	case next.Verdict == Missing && !o.Fixed.IsZero():
		again := o.fixedAt(time.Time{})
		again.Relapses++
		return again
	case next.Verdict == Present && o.Fixed.IsZero():
		return o.fixedAt(next.Checked)
	}
	return o
}

func (o *Observation) fixedAt(at time.Time) *Observation {
	changed := *o
	changed.Fixed = at
	return &changed
}

// subjects are by lower-case rule.
func (r *auditor) subjects(snapshot *Snapshot) map[string]subject {
	rules := r.rules
	types := make([]string, len(snapshot.Declared))
	for i, declared := range snapshot.Declared {
		types[i] = declared.ExtensionType().String()
		if len(r.rules) == 0 {
			rules = append(rules, drift.Rule(types[i]))
		}
	}
	subjects := map[string]subject{}
	for _, rule := range rules {
		s := subject{rule: rule, name: string(rule)}
		for i, extensionType := range types {
			// One declaration's exception does not cover what another asks for.
			d := &snapshot.Declared[i]
			stricter := s.declared == nil || s.declared.Exception != nil && d.Exception == nil
			if stricter && rule.Fits(extensionType) {
				s.declared = d
				s.name = extensionType
			}
		}
		subjects[strings.ToLower(string(rule))] = s
	}
	return subjects
}

// observe is given the publisher/type of each of the group's extensions.
func (s subject) observe(group *Group, types []string, checked time.Time) Observation {
	o := Observation{Extension: s.name, Status: Absent, Power: group.Power, Checked: checked}
	if d := s.declared; d != nil {
		o.Set, o.Revision = d.Set, d.Revision
		if d.Exception != nil && checked.Before(d.Exception.Expires) {
			o.Exception = d.Exception
		}
	}
	for i, extensionType := range types {
		if o.Status != Succeeded && s.rule.Fits(extensionType) {
			o.Status = group.Extensions[i].Status
			o.Version = group.Extensions[i].Version
			if !strings.EqualFold(o.Extension, extensionType) {
				o.Extension = extensionType
			}
		}
	}
	switch {
	case group.Power == fleet.Stopped:
		o.Verdict = NotRunning // Azure may repeat what the agent last said
	case o.Status == Succeeded:
		o.Verdict = Present
	case group.Power == fleet.Starting || group.Provisioning && o.Status != Failed:
		o.Verdict = NotRunning
	case o.Exception != nil:
		o.Verdict = Excepted
	case o.Status == Absent || o.Status == Failed:
		o.Verdict = Missing
	default:
		o.Verdict = Unverified
	}
	return o
}

func (r *auditor) finish() SetAudit {
	a := r.audit
	a.Instances = make([]string, 0, len(r.seen))
	a.Machines = map[Verdict]int{}
	a.Findings = []Finding{}
	index := map[Observation]int{}
	for _, m := range slices.SortedFunc(maps.Keys(r.seen), func(x, y machine) int {
		return cmp.Or(compareInstances(x.id, y.id), strings.Compare(x.life, y.life))
	}) {
		a.Instances = append(a.Instances, m.id)
		t := r.seen[m]
		if t.findings == nil {
			t.file(&a, index)
		}
		for _, i := range t.findings {
			a.Findings[i].Instances = append(a.Findings[i].Instances, m.id)
		}
		if t.worst != "" {
			a.Machines[t.worst]++
		}
	}
	slices.SortFunc(a.Findings, func(x, y Finding) int {
		return cmp.Or(slices.Index(Verdicts, x.Verdict)-slices.Index(Verdicts, y.Verdict),
			strings.Compare(x.Extension, y.Extension), compareInstances(x.Instances[0], y.Instances[0]))
	})
	return a
}

// file gives each of the timeline's observations its finding, which others may have made already.
func (t *timeline) file(a *SetAudit, index map[Observation]int) {
	for _, o := range t.current {
		i, known := index[*o]
		if !known {
			i = len(a.Findings)
			index[*o] = i
			a.Findings = append(a.Findings, Finding{Observation: *o})
		}
		// Two rules may find one extension.
		if !slices.Contains(t.findings, i) {
			t.findings = append(t.findings, i)
		}
		if o.Verdict.Worse(t.worst) {
			t.worst = o.Verdict
		}
	}
}
