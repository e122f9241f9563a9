// Package impact narrows a plan to what one change of the declarations does. It is pure: it compares two plans.
package impact

import (
	"bytes"
	"maps"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/secret"
	"holdfast/internal/spec"
	"holdfast/internal/spec/compare"
)

// Side is some declarations, and their plan.
type Side struct {
	Declarations *spec.Declarations
	Plan         drift.Report
}

// Impact is what a change does.
type Impact struct {
	// Plan has only the changes, conditions and waves that the base's has not, and whatever could not be read.
	Plan drift.Report `json:"-"`

	Declarations []compare.Difference `json:"declarations"`
	// Targets counts those that have a change, and Machines their machines, as far as those are known.
	Targets  int `json:"targets"`
	Machines int `json:"machines"`
	// Dropped are the changes that the base would make, and that are made no more.
	Dropped []Dropped `json:"dropped"`
	// Matches are the ExtensionSets that match other targets than before.
	Matches []Match `json:"matches"`
	// Unrelated counts the other targets that are not as declared, with or without the change.
	Unrelated int `json:"unrelated"`
}

// Dropped is a change, such as "add agent", with its targets.
type Dropped struct {
	Change  string     `json:"change"`
	Targets []fleet.ID `json:"targets"`
}

// Match is how the targets of one ExtensionSet differ.
type Match struct {
	Set    string     `json:"extensionSet"`
	Gained []fleet.ID `json:"gained"`
	Lost   []fleet.ID `json:"lost"`
}

// comparison goes through two plans.
type comparison struct {
	Impact
	base, next Side
	dropped    map[string][]fleet.ID
	matches    map[string]*Match
}

// Of compares the plans of the declarations before a change and after it.
func Of(base, next Side) *Impact {
	c := &comparison{base: base, next: next, dropped: map[string][]fleet.ID{}, matches: map[string]*Match{}}
	c.Declarations = compare.Declarations(base.Declarations, next.Declarations)
	c.Plan = drift.Report{
		Results: []drift.Result{},
		Notices: without(next.Plan.Notices, base.Plan.Notices),
		Spreads: next.Plan.Spreads,
	}
	c.narrowCoverage()

	before := map[string]drift.Result{}
	for _, result := range base.Plan.Results {
		before[result.Target.Key()] = result
	}
	for _, result := range next.Plan.Results {
		c.add(before[result.Target.Key()], result)
		delete(before, result.Target.Key())
	}
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if was := before[key]; !c.isUnknown(was.Target) {
			c.add(was, drift.Result{Target: was.Target})
		}
	}

	c.Dropped = []Dropped{}
	for _, change := range slices.Sorted(maps.Keys(c.dropped)) {
		c.Dropped = append(c.Dropped, Dropped{change, c.dropped[change]})
	}
	c.Matches = []Match{}
	for _, set := range slices.Sorted(maps.Keys(c.matches)) {
		c.Matches = append(c.Matches, *c.matches[set])
	}
	return &c.Impact
}

// None reports whether no target is any different for the change.
func (i *Impact) None() bool { return len(i.Plan.Results)+len(i.Dropped)+len(i.Matches) == 0 }

func (c *comparison) narrowCoverage() {
	coverage := c.next.Plan.Coverage
	if coverage == nil {
		return
	}
	idle := slices.DeleteFunc(slices.Clone(coverage.Idle), func(set string) bool { return !c.hasChanged(set) })
	c.Plan.Coverage = &drift.Coverage{Matched: coverage.Matched, Unreadable: coverage.Unreadable, Idle: idle}
	for _, exception := range coverage.IdleExceptions {
		if c.hasChanged(exception.Set) {
			c.Plan.Coverage.IdleExceptions = append(c.Plan.Coverage.IdleExceptions, exception)
		}
	}
}

// isUnknown reports whether a target may be missing from the later plan only because its scope could not be listed.
func (c *comparison) isUnknown(id fleet.ID) bool {
	coverage := c.next.Plan.Coverage
	return coverage != nil &&
		slices.ContainsFunc(coverage.Unreadable, func(u drift.Unreadable) bool { return u.Scope.Contains(id) })
}

// hasChanged takes the name of an ExtensionSet, which may be a Cluster's bootstrap.
func (c *comparison) hasChanged(set string) bool {
	was := c.base.Declarations.ExtensionSet(set)
	is := c.next.Declarations.ExtensionSet(set)
	return was == nil || is == nil || was.Digest != is.Digest || compare.Names(c.Declarations, set)
}

// isUnread reports whether a result says only that its target or scope could not be read.
func isUnread(result drift.Result) bool {
	return result.Status == drift.Failed && len(result.Sets)+len(result.Changes)+len(result.Facts) == 0
}

// add takes a result without a status for a target that one plan does not have.
func (c *comparison) add(was, is drift.Result) {
	switch {
	case isUnread(is):
		c.Plan.Results = append(c.Plan.Results, is)
		return
	case isUnread(was):
		c.Plan.Results = append(c.Plan.Results, was) // so nothing can be said of the change there
		return
	}
	// The two plans are read one after the other.
	// What moves in between, under other declarations, is not this change's doing.
	touched := is.Target.IsDeclaration() || slices.ContainsFunc(slices.Concat(was.Sets, is.Sets), c.hasChanged)
	var caused drift.Result
	if touched {
		c.noteMatches(was, is)
		c.noteDropped(was, is)
		caused = c.caused(was, is)
	}
	switch {
	case caused.Status != "":
		c.Plan.Results = append(c.Plan.Results, caused)
	case !is.Status.AsDeclared():
		c.Unrelated++
	}
	if len(caused.Changes) > 0 {
		c.Targets++
		c.Machines += machinesOf(caused)
	}
}

func (c *comparison) noteMatches(was, is drift.Result) {
	of := func(set string) *Match {
		if c.matches[set] == nil {
			c.matches[set] = &Match{Set: set, Gained: []fleet.ID{}, Lost: []fleet.ID{}}
		}
		return c.matches[set]
	}
	for _, set := range without(is.Sets, was.Sets) {
		of(set).Gained = append(of(set).Gained, is.Target)
	}
	for _, set := range without(was.Sets, is.Sets) {
		of(set).Lost = append(of(set).Lost, is.Target)
	}
}

func (c *comparison) noteDropped(was, is drift.Result) {
	for _, change := range was.Changes {
		stays := slices.ContainsFunc(is.Changes, func(other drift.Change) bool {
			return other.Key() == change.Key() && other.Enforced()
		})
		if change.Enforced() && !stays {
			c.dropped[change.Describe()] = append(c.dropped[change.Describe()], is.Target)
		}
	}
}

// caused returns the part of a result that the base's has not. It has no status if there is none.
func (c *comparison) caused(was, is drift.Result) drift.Result {
	caused := drift.Result{
		Target:   is.Target,
		Changes:  []drift.Change{},
		Sets:     is.Sets,
		Verified: is.Verified,
		Machines: is.Machines,
		Notices:  without(is.Notices, was.Notices),
	}
	for _, change := range is.Changes {
		if rest, isNew := beyond(change, was.Changes); isNew {
			caused.Changes = append(caused.Changes, rest)
		}
	}
	for _, exception := range is.Exceptions {
		if !slices.ContainsFunc(was.Exceptions, exception.Equal) {
			caused.Exceptions = append(caused.Exceptions, exception)
		}
	}
	for set, wave := range is.Waves {
		if c.hasChanged(set) && len(caused.Changes) > 0 {
			if caused.Waves == nil {
				caused.Waves = map[string]string{}
			}
			caused.Waves[set] = wave
		}
	}

	var conditions drift.Conditions
	for _, condition := range is.Conditions {
		isNew := !slices.ContainsFunc(was.Conditions, func(old drift.Condition) bool {
			return old.Code == condition.Code && old.Subject == condition.Subject
		})
		// Work that is under way comes and goes by itself, and the waves tell of the waits for a turn.
		if isNew && condition.Status != drift.Pending || holdsBack(condition, caused.Changes) {
			conditions.Add(condition)
		}
	}
	switch {
	case len(caused.Changes) > 0:
		conditions.Add(drift.Condition{Status: drift.Drifted})
	case len(conditions) == 0 && len(caused.Exceptions) == 0:
		return drift.Result{}
	}
	caused.SetSummary(conditions.Summarize())
	return caused
}

// holdsBack reports whether a condition, new or not, stands in the way of some changes.
func holdsBack(condition drift.Condition, changes []drift.Change) bool {
	if len(changes) == 0 || !condition.Status.Worse(drift.Pending) {
		return false
	}
	isAbout := func(change drift.Change) bool { return change.Key() == condition.Subject }
	return condition.Code == drift.Paused || condition.Code == drift.PausedByTag ||
		slices.ContainsFunc(changes, isAbout)
}

// beyond returns as much of a change as none of the base's would make. Only an update can be made in part.
func beyond(change drift.Change, base []drift.Change) (rest drift.Change, isNew bool) {
	i := slices.IndexFunc(base, func(old drift.Change) bool {
		return old.Action == change.Action && old.Key() == change.Key() && (old.Enforced() || change.ReportOnly)
	})
	if i < 0 {
		return change, true
	}
	fields := slices.DeleteFunc(slices.Clone(change.Fields), func(field drift.Field) bool {
		return slices.ContainsFunc(base[i].Fields, func(old drift.Field) bool {
			return old.Path == field.Path && bytes.Equal(old.Want, field.Want)
		})
	})
	// Values that are masked look alike, and only their digests tell them apart.
	masked := change.Goal != base[i].Goal && slices.ContainsFunc(change.Fields, func(field drift.Field) bool {
		return bytes.Contains(field.Want, []byte(secret.Redacted))
	})
	if change.Action == drift.Update && len(fields) > 0 {
		change.Fields = fields
	}
	return change, len(fields) > 0 || masked
}

// machinesOf counts all of a target's machines, unless each change names its own.
func machinesOf(result drift.Result) int {
	named := map[string]bool{}
	whole := 0
	for _, change := range result.Changes {
		for _, instance := range change.Instances {
			named[instance] = true
		}
		if len(change.Instances) == 0 {
			whole = result.Machines
		}
	}
	return max(whole, len(named))
}

func without(list, others []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(item string) bool { return slices.Contains(others, item) })
}
