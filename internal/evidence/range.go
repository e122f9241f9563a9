package evidence

import (
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
)

// MaxGrace is the longest absence that can be tolerated. A report reads no further back than that before its first day.
const MaxGrace = 24 * time.Hour

// RangeQuestion is "was it on every machine, all through these days?".
type RangeQuestion struct {
	// From and To are the first day and the last.
	From Day `json:"from"`
	To   Day `json:"to"`
	// Extensions and Scope are as in a Question.
	Extensions []drift.Rule `json:"extensions"`
	Scope      []fleet.ID   `json:"scope"`
	// Grace tolerates an outage that is known to have lasted no longer.
	Grace time.Duration `json:"-"`
}

// RangeAudit is the output of `holdfast report --from --to`.
type RangeAudit struct {
	Version int `json:"version"`
	RangeQuestion
	GraceSeconds float64 `json:"graceSeconds"`
	Answer       Answer  `json:"answer"`
	// Made is when the evidence was read. The last day may not have been over.
	Made          time.Time `json:"made"`
	Subscriptions []string  `json:"subscriptions"`
	// Targets counts those that were checked on any of the days.
	Targets int `json:"targets"`
	Share
	Days    []DayTrend `json:"days"`
	Outages []Outage   `json:"outages"`
	Gaps    []RangeGap `json:"gaps"`
	// Unverified and Excepted are the findings of those verdicts.
	Unverified []RangeFinding `json:"unverified"`
	Excepted   []RangeFinding `json:"excepted"`
	// Unmatched and Excluded had no declaration on some of the days.
	// Where the question names extensions, they are gaps instead.
	Unmatched []fleet.ID `json:"unmatched"`
	Excluded  []fleet.ID `json:"excluded"`
	// Published are the published versions that were current at the checks, in the order in which they came.
	Published []string `json:"published"`
}

// Partial reports whether the last day was not over when the audit was made.
func (a *RangeAudit) Partial() bool { return DayOf(a.Made) <= a.To }

// Tolerated counts the outages that the grace excuses.
func (a *RangeAudit) Tolerated() (count int) {
	for i := range a.Outages {
		if a.Outages[i].Tolerated {
			count++
		}
	}
	return count
}

// Share is how much of the running machines' time was covered.
type Share struct {
	// Coverage is the covered part of Time, from 0 to 1. It is absent if no machine is known to have run.
	Coverage *float64    `json:"coverage,omitempty"`
	Time     MachineTime `json:"machineSeconds"`
}

func shareOf(spent MachineTime) Share {
	share := Share{Time: spent}
	if total := spent.Total(); total > 0 {
		share.Coverage = new(spent.Covered / total)
	}
	return share
}

// MachineTime is in seconds, summed over running machines. Each counts under the worst of its verdicts.
type MachineTime struct {
	Covered    float64 `json:"covered"`
	Missing    float64 `json:"missing"`
	Unverified float64 `json:"unverified"`
	Excepted   float64 `json:"excepted"`
	// Unknown is the time of machines that were last seen to run, and that no check vouches for.
	Unknown float64 `json:"unknown"`
}

// Total is all of the time.
func (t MachineTime) Total() float64 {
	return t.Covered + t.Missing + t.Unverified + t.Excepted + t.Unknown
}

func (t *MachineTime) add(other MachineTime) {
	t.Covered += other.Covered
	t.Missing += other.Missing
	t.Unverified += other.Unverified
	t.Excepted += other.Excepted
	t.Unknown += other.Unknown
}

// DayTrend is one day of a range.
type DayTrend struct {
	Day    Day    `json:"day"`
	Answer Answer `json:"answer"`
	Share
	// Outages and Gaps count those that touch the day.
	Outages int `json:"outages"`
	Gaps    int `json:"gaps"`
}

// Span is a run of days.
type Span struct {
	Day     Day `json:"day"`
	LastDay Day `json:"lastDay"`
}

// RangeGap is a gap that is the same on a run of days.
type RangeGap struct {
	Gap
	Span
}

// RangeFinding is an extension that stood alike on a target for a run of days.
type RangeFinding struct {
	Target    fleet.ID `json:"target"`
	Extension string   `json:"extension"`
	// Machines is the most that it was about on any one day.
	Machines  int              `json:"machines"`
	Exception *drift.Exception `json:"exception,omitempty"`
	Span
}

// Cause is why an extension was missing.
type Cause string

// The causes.
const (
	// Removed had been there, and somebody took it away.
	Removed Cause = "removed"
	// NotInstalled was declared, and had yet to be installed.
	NotInstalled Cause = "not-installed"
	// FailedThere was on the machines, and did not work.
	FailedThere Cause = "failed"
	// FoundAbsent was found missing by a check, and nothing tells why.
	FoundAbsent Cause = "absent"
)

// Outage is a time in which one target was without a working extension.
type Outage struct {
	Target    fleet.ID `json:"target"`
	Extension string   `json:"extension"`
	// Start may lie before the range.
	Start time.Time `json:"start"`
	// Earliest is set if Start is only when it was found. It may have begun at any time since then.
	Earliest time.Time `json:"earliestStart,omitzero"`
	End      time.Time `json:"end"`
	// Open is set if it was not seen to end. End is then where the evidence or the range does.
	Open    bool    `json:"open,omitempty"`
	Seconds float64 `json:"seconds"`
	// Machines are those that a check found without it. There are none if only the model is known to have lacked it.
	Machines  int      `json:"machines"`
	Instances []string `json:"instances,omitempty"`
	Cause     Cause    `json:"cause"`
	// By is the other writer behind it, and After the write of Holdfast's that a failure followed.
	By    *fleet.Writer `json:"by,omitempty"`
	After string        `json:"after,omitempty"`
	// Tolerated is set if it cannot have lasted longer than the grace.
	Tolerated bool   `json:"tolerated,omitempty"`
	Set       string `json:"extensionSet,omitempty"`
	Revision  string `json:"revision,omitempty"`
	Published string `json:"published,omitempty"`
}
