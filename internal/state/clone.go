package state

import (
	"maps"
	"slices"
)

// Clone returns a record that can be changed without changing this one. The two share
// only what is replaced whole and never edited: the last result's lists, writers and the kind's state.
func (r *Record) Clone() *Record {
	c := *r
	c.Lease = clonePointer(r.Lease)
	c.Backoff = clonePointer(r.Backoff)
	c.Recheck = slices.Clone(r.Recheck)
	c.Places = maps.Clone(r.Places)
	c.Principals = slices.Clone(r.Principals)
	c.Operators = slices.Clone(r.Operators)
	c.Correlations = slices.Clone(r.Correlations)
	c.History = slices.Clone(r.History)
	c.overflow = slices.Clone(r.overflow)
	c.TargetState = r.TargetState.Clone()
	if r.Intent != nil {
		c.Intent = new(*r.Intent)
		c.Intent.Steps = slices.Clone(r.Intent.Steps)
		c.Intent.Delivers = slices.Clone(r.Intent.Delivers)
		c.Intent.Operations = slices.Clone(r.Intent.Operations)
	}
	if r.Trouble != nil {
		c.Trouble = new(*r.Trouble)
		c.Trouble.Tags = maps.Clone(r.Trouble.Tags)
	}
	if r.Force != nil {
		c.Force = new(*r.Force)
		c.Force.Holds = slices.Clone(r.Force.Holds)
	}
	return &c
}

// Clone returns a state that can be changed without changing this one.
func (m *TargetState) Clone() TargetState {
	c := *m
	c.Items = maps.Clone(m.Items)
	for key, item := range c.Items {
		c.Items[key] = item.clone()
	}
	c.Pruned = maps.Clone(m.Pruned)
	c.Based = maps.Clone(m.Based)
	c.Requirements = maps.Clone(m.Requirements)
	c.Prerequisites = maps.Clone(m.Prerequisites)
	for key, check := range c.Prerequisites {
		check.Members = slices.Clone(check.Members)
		check.Displaces = maps.Clone(check.Displaces)
		c.Prerequisites[key] = check
	}
	c.Matched = maps.Clone(m.Matched)
	c.Rollout = m.Rollout.clone()
	c.Check.Lacking = slices.Clone(m.Check.Lacking)
	c.Check.Without = maps.Clone(m.Check.Without)
	c.Check.Failing = maps.Clone(m.Check.Failing)
	c.Check.Needs = slices.Clone(m.Check.Needs)
	c.OtherWrites = slices.Clone(m.OtherWrites)
	c.Outdated.Explained = slices.Clone(m.Outdated.Explained)
	c.Outdated.Unexplained = slices.Clone(m.Outdated.Unexplained)
	if m.Repair != nil {
		c.Repair = new(*m.Repair)
		c.Repair.Done = slices.Clone(m.Repair.Done)
	}
	c.Differences = slices.Clone(m.Differences)
	for i, d := range m.Differences {
		c.Differences[i] = new(*d)
		c.Differences[i].Instances = slices.Clone(d.Instances)
		c.Differences[i].Done = slices.Clone(d.Done)
	}
	return c
}

func (item *Item) clone() *Item {
	c := *item
	c.Holdings = slices.Clone(item.Holdings)
	for i, holding := range item.Holdings {
		c.Holdings[i].Secrets = slices.Clone(holding.Secrets)
		c.Holdings[i].Instances = slices.Clone(holding.Instances)
	}
	c.Setback = item.Setback.clone()
	c.MemberSetback = item.MemberSetback.clone()
	if item.Conflict != nil {
		c.Conflict = new(*item.Conflict)
		c.Conflict.Undone = slices.Clone(item.Conflict.Undone)
		c.Conflict.Instances = slices.Clone(item.Conflict.Instances)
	}
	return &c
}

func (s *Setback) clone() *Setback {
	if s == nil {
		return nil
	}
	c := *s
	c.Members = slices.Clone(s.Members)
	return &c
}

func (r *Rollout) clone() *Rollout {
	if r == nil {
		return nil
	}
	c := *r
	c.Verified = slices.Clone(r.Verified)
	c.Waiting = maps.Clone(r.Waiting)
	c.Delivering = slices.Clone(r.Delivering)
	c.Excused = slices.Clone(r.Excused)
	c.Refresh = slices.Clone(r.Refresh)
	c.Whole = slices.Clone(r.Whole)
	c.Withheld = slices.Clone(r.Withheld)
	c.Beside = r.Beside.clone()
	if r.Batch != nil {
		c.Batch = new(*r.Batch)
		c.Batch.Instances = slices.Clone(r.Batch.Instances)
		c.Batch.Unhealthy = slices.Clone(r.Batch.Unhealthy)
		c.Batch.Sent = slices.Clone(r.Batch.Sent)
		c.Batch.Sending = slices.Clone(r.Batch.Sending)
	}
	return &c
}

func clonePointer[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}
