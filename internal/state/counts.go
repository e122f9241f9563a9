package state

import (
	"context"
	"fmt"
	"time"
)

// This file has the records of a revision that grow with the fleet, and their sum.

// CountRecord says how the targets in one subscription, or the parts of one target, stand with a revision.
type CountRecord struct {
	header
	Run int `json:"run,omitempty"`
	Count
}

// Count is what a listing has found out about one revision.
type Count struct {
	// Members are by MemberKey.
	Members map[string]Counted `json:"members,omitempty"`
	// Lacks are the keys of the extensions that some member has yet to take.
	Lacks []string `json:"lacks,omitempty"`
	// Works says, by wave and then by key, since when running machines are known to work with an extension.
	Works map[int]map[string]time.Time `json:"works,omitempty"`
	// Fails gives, by key, a member that has an extension as declared and is seen to fail with it.
	Fails map[string]Stop `json:"fails,omitempty"`
	// Unchecked is set if members have something of the revision, and nobody has looked at their machines.
	Unchecked bool `json:"unchecked,omitempty"`
	// Unread is set when the subscription could not be listed.
	Unread bool `json:"unread,omitempty"`
	// Rotations are those of the declarations that this one comes after, whose secrets vary by target.
	Rotations []RevisionRef `json:"rotations,omitempty"`
}

// Whole stands in Count.Works for all that a revision declares.
const Whole = "*"

// MemberStatus is how a count has found a member.
type MemberStatus string

// The statuses of a member.
const (
	// Ready needs the revision, and waits for nothing but its turn.
	Ready MemberStatus = "ready"
	// Waiting needs it, or may, and is not known to be able to take it now.
	Waiting MemberStatus = "waiting"
	// Aside lacks it, is paused or held, and keeps nobody waiting.
	Aside MemberStatus = "aside"
	// Has needs nothing of it.
	Has MemberStatus = "has"
	// Works has it, on running machines that were seen to work.
	Works MemberStatus = "works"
)

// Needs reports whether later waves wait for a member that stands so.
func (s MemberStatus) Needs() bool { return s == Ready || s == Waiting }

// Counted is one member in a count.
type Counted struct {
	Status MemberStatus `json:"standing"`
	// Wave is the first wave that takes all that it matches. Shares has a bit for each
	// earlier one that takes a percentage, and may take this member.
	Wave   int    `json:"wave,omitempty"`
	Shares uint64 `json:"shares,omitempty"`
	Size
	// Overruled is set if a higher priority keeps a part of the revision from it,
	// so that it passes no gate by lacking nothing.
	Overruled bool `json:"overruled,omitempty"`
	// Part is set if its own target has counted it. Verified is then when it was, if it has been.
	Part     bool      `json:"part,omitempty"`
	Verified time.Time `json:"verified,omitzero"`
}

// Size is what a change to a member puts at risk.
type Size struct {
	// Reach is how many machines its first step changes. Without any, it can prove nothing.
	Reach    int `json:"reach,omitempty"`
	Machines int `json:"machines,omitempty"`
}

// Less orders members as canaries. One that can prove nothing comes last.
func (s Size) Less(other Size) bool {
	switch {
	case s.Reach == 0 || other.Reach == 0:
		return s.Reach > 0
	case s.Reach != other.Reach:
		return s.Reach < other.Reach
	}
	return s.Machines < other.Machines
}

// Lane holds a share of a large revision's places, so that few targets contend for each record.
type Lane struct {
	header
	// Updating gives the wave of each member that has a place, by MemberKey.
	Updating map[string]int `json:"updating,omitempty"`
}

// Shard holds a share of a large revision's outcomes.
type Shard struct {
	header
	Run     int               `json:"run,omitempty"`
	Members map[string]Member `json:"members,omitempty"`
}

// Ahead holds a share of the members that an earlier, unfinished revision has given the same edit.
type Ahead struct {
	header
	// Members gives, by MemberKey, when each was verified with just what this revision delivers, or zero.
	Members map[string]time.Time `json:"members,omitempty"`
}

// Totals are as much of a revision's counts, places and outcomes as its gates go by.
type Totals struct {
	// Basis is a digest of where members were looked for.
	Basis string `json:"basis"`
	// Uncounted, Unread and Unchecked are subscriptions.
	Uncounted []string `json:"uncounted,omitempty"`
	Unread    []string `json:"unread,omitempty"`
	Unchecked []string `json:"unchecked,omitempty"`

	Targets int          `json:"targets"`
	Waves   []WaveTotals `json:"waves"`
	// Proved is when its canary was verified.
	Proved time.Time `json:"proved,omitzero"`
	// Failing is a member that is seen to fail with something that others would be given, and that works nowhere.
	Failing   *Stop         `json:"failing,omitempty"`
	Rotations []RevisionRef `json:"rotations,omitempty"`
}

// WaveTotals is one wave's part of the Totals.
type WaveTotals struct {
	Targets int `json:"targets,omitempty"`
	// Unfinished counts those that have a place, or wait for one.
	Unfinished int `json:"unfinished,omitempty"`
	// Proved is when it was last verified.
	Proved time.Time `json:"proved,omitzero"`
	// Through is the highest MemberKey that a wave with a percentage still takes. Those that are Ahead sort first.
	Through string `json:"through,omitempty"`
	// Full is set if members that had the edit before this revision leave no room in it, even for a canary.
	Full bool `json:"full,omitempty"`
	// Smallest is the member that is to be the canary, while one is needed.
	Smallest Size `json:"smallest,omitzero"`
	// AheadFirst is set if it has to be one of those that are Ahead.
	AheadFirst bool `json:"aheadFirst,omitempty"`
}

func (r RevisionRef) folder() string { return "rollouts/" + r.stem() + "/" }

// CountRecord reads a revision's count of a subscription, or of the parts of the target with a MemberKey.
func (r *Records) CountRecord(ctx context.Context, ref RevisionRef, source string) (*CountRecord, error) {
	record := &CountRecord{}
	return record, r.load(ctx, ref.folder()+"census-"+source+".json", record)
}

// Lane reads one of a revision's lanes.
func (r *Records) Lane(ctx context.Context, ref RevisionRef, index int) (*Lane, error) {
	record := &Lane{}
	return record, r.load(ctx, fmt.Sprintf("%slane-%d.json", ref.folder(), index), record)
}

// Shard reads one of a revision's shards.
func (r *Records) Shard(ctx context.Context, ref RevisionRef, index int) (*Shard, error) {
	record := &Shard{}
	return record, r.load(ctx, fmt.Sprintf("%soutcomes-%d.json", ref.folder(), index), record)
}

// Ahead reads one of so many records of the members that are ahead in a revision.
func (r *Records) Ahead(ctx context.Context, ref RevisionRef, index, of int) (*Ahead, error) {
	record := &Ahead{}
	return record, r.load(ctx, fmt.Sprintf("%sahead-%d-of-%d.json", ref.folder(), index, of), record)
}
