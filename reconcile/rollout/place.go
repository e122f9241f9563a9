package rollout

import (
	"cmp"
	"strings"
	"time"

	"holdfast/internal/fleet"
	"holdfast/internal/state"
)

// Place is one member of one revision's rollout.
type Place struct {
	Revision *Revision
	// Member is the target itself, unless Part is set. It is then one of several
	// parts of the target, such as a pool, each of which has its own turn.
	Member fleet.ID
	Part   bool
	// Wave and Shares are as Wave returns them.
	Wave   int
	Shares uint64
	Size   state.Size
	Domain Domain
	// Overruled is as in state.Counted.
	Overruled bool
}

// PlaceOf returns the place of a target that selectors see as this scale set,
// and whose first step changes so many machines.
func (r *Revision) PlaceOf(set *fleet.Resource, reach int) Place {
	place := Place{Revision: r, Member: set.ID, Size: state.Size{Reach: reach, Machines: set.Capacity}}
	place.Wave, place.Shares = Wave(r.Policy, set)
	place.Domain = domainOf(set)
	return place
}

// PlaceOfPart returns the place of a part of a target, which selectors see as this scale set.
// It starts with one machine.
func (r *Revision) PlaceOfPart(set *fleet.Resource) Place {
	place := r.PlaceOf(set, 1)
	place.Part = true
	return place
}

// WaveName names the last wave that the member can be in.
func (p Place) WaveName() string {
	waves := p.Revision.Policy.Waves
	switch {
	case len(waves) == 0:
		return "one, a quarter, the rest"
	case p.Wave < len(waves):
		return waves[p.Wave].Name
	}
	return restName
}

// Counted returns the member as a count has it.
func (p Place) Counted(scanned state.MemberStatus) state.Counted {
	return state.Counted{
		Status:    scanned,
		Wave:      p.Wave,
		Shares:    p.Shares,
		Size:      p.Size,
		Overruled: p.Overruled,
		Part:      p.Part,
	}
}

// Key names the place among those in a target's record.
func (p Place) Key() string {
	if p.Part {
		return p.Revision.Name + " " + p.memberKey()
	}
	return p.Revision.Name
}

// splitKey undoes Key.
func splitKey(key string, target fleet.ID) (name, member string) {
	name, member, isPart := strings.Cut(key, " ")
	if !isPart {
		member = state.MemberKey(target)
	}
	return name, member
}

func (p Place) memberKey() string { return state.MemberKey(p.Member) }

// Pending is the phase of a member that has no outcome to report: it waits for
// its turn, or has one. It keeps a place only while its target is getting somewhere.
const Pending state.Phase = ""

// Progress says how a member stands with a declaration's current revision.
type Progress struct {
	Place
	// Phase is Pending, or else:
	//   - state.Updating for a part that has begun, and keeps its place whatever else its target does;
	//   - state.Verified once running machines have been seen to work with the revision, at At if that is known;
	//   - state.Skipped if it can prove nothing, and so keeps nobody waiting;
	//   - state.Failed, which stops the revision everywhere. Reason says why, and Where on what, if not on Member.
	Phase  state.Phase
	At     time.Time
	Reason string
	Where  string
	// Has is set if it lacks nothing that it could be given, though it may have no machine to show that on.
	Has bool
	// Works are the keys of the extensions that its machines are seen to work with, if that is not all of them.
	Works []string

	// Answer is the revision's, if it was asked.
	Answer Answer
	// Needed is set if the member would take the revision.
	Needed bool
	// StandsAside is set if it has its turn and cannot take it, so that others go on without it.
	StandsAside bool
	// Resume lifts the revision's stop. The loop sets it for an Answer that is Resumed.
	Resume bool
}

func (p *Progress) stop(now time.Time) *state.Stop {
	return &state.Stop{Target: p.Member, Where: p.Where, Reason: p.Reason, At: cmp.Or(p.At, now), Vetted: true}
}

// status says how a part is counted.
func (p *Progress) status() state.MemberStatus {
	switch {
	case p.Phase == state.Verified:
		return state.Works
	case p.Phase == Pending, p.Phase == state.Updating:
		return state.Ready
	case p.Has:
		return state.Has
	}
	return state.Aside
}

// Find returns the progress of the place with a key, or nil.
func Find(progress []Progress, key string) *Progress {
	for i := range progress {
		if progress[i].Key() == key {
			return &progress[i]
		}
	}
	return nil
}

// partsIn returns the parts that are in one revision.
func partsIn(progress []Progress, ref state.RevisionRef) (parts []Progress) {
	for _, p := range progress {
		if p.Part && p.Revision.Ref() == ref {
			parts = append(parts, p)
		}
	}
	return parts
}

// ScanResult is how a listing has found a target to stand with one revision.
type ScanResult struct {
	Place
	State state.MemberStatus
	// Lacks are the keys of the extensions that it has yet to take.
	Lacks []string
	// Works gives, by key, since when its machines are known to work. state.Whole stands for all of them.
	Works map[string]time.Time
	// Unchecked are the keys of those that it has, and that nobody has seen on its machines.
	Unchecked []string
	// Fails says, by key, how its machines are seen to fail.
	Fails map[string]string
}
