// Package rollout takes one revision of a declaration across its targets, of any kind: a canary,
// waves, soaks, approvals and windows, a cap on those in flight, and a stop at a failure.
//
// Sweeps count who needs a revision (count.go). Targets take places and leave outcomes (members.go).
// Those records are summed up (sum.go) into the small one that each gate goes by (gate.go).
package rollout

import (
	"context"
	"errors"
	"slices"
	"time"

	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/lazy"
)

// Revision is one state of a declaration, on its way to all that it applies to.
type Revision struct {
	// Name is an ExtensionSet's name, or KIND/NAME for any other kind.
	Name   string
	ID     string
	Policy spec.Rollout
	Scope  state.Scope
	// Unlisted are the subscriptions in which the one target could not see all its parts.
	Unlisted []string

	// Base and Full are set where secrets vary by target: Base is the ID of the edit that
	// all targets share, and Full that of the edit with this target's secrets. ID is one of the two.
	Base, Full string
	// Content is a digest of what Base delivers, under whatever name, and FullContent of what Full does.
	// A stop follows those. Edit leaves out the versions of secrets.
	Content, FullContent, Edit string
	// Digest is that of the declaration as a whole.
	Digest string
	// Set is what an ExtensionSet declares.
	Set *state.StoredSet
	// File is what a CloudConfig delivers.
	File *state.StoredFile
	// Undoes is the ID of the revision that this one takes back.
	Undoes string

	// IsDeclared reports whether a name is another declaration's, so that a rename can be told from a twin.
	IsDeclared func(name string) bool
	// Declared, if set, lists the names of its kind, whose lineages need then not be read in search of an earlier name.
	Declared func() []string
	// FollowRenames, if set, passes on the lineage of an earlier name.
	FollowRenames func(ctx context.Context, now time.Time) error
	// Earlier returns the current revision of a declaration that Policy.After names.
	// It is nil where the kind keeps to After by itself.
	Earlier func(reads *lazy.Reads, name string) (*Revision, error)
	// RollBack takes the targets back to the revision before, or notes why it cannot.
	RollBack func(ctx context.Context, action state.Action) (done bool, err error)
}

// ErrUnknownRevision is Earlier's answer for a declaration that has a secret which cannot be read.
var ErrUnknownRevision = errors.New("its revision is not known")

// OfParts returns a revision whose members are all parts of one target.
func OfParts(declared *spec.Header, id string, policy spec.Rollout) *Revision {
	return &Revision{
		Name:   declared.ID().String(),
		ID:     id,
		Digest: declared.Digest,
		Policy: policy,
		Scope:  state.Scope{OneTarget: true},
	}
}

// Ref names the revision's record.
func (r *Revision) Ref() state.RevisionRef { return state.RevisionRef{Name: r.Name, ID: r.ID} }

// IsRotation reports whether it is new only by secrets that some of the targets have to themselves.
func (r *Revision) IsRotation() bool { return r.Base != "" && r.ID != r.Base }

// Rotation returns the revision of the same edit that has another ID.
func (r *Revision) Rotation(id string) *Revision {
	rotation := *r
	rotation.ID = id
	if id != r.Full {
		rotation.Full = id
		rotation.FullContent = ""
	}
	return &rotation
}

// withRotation adds the rotation that taking an edit brings with it, whose stop holds the edit too.
func (r *Revision) withRotation() []*Revision {
	if r.Full == "" || r.Full == r.ID {
		return []*Revision{r}
	}
	return []*Revision{r, r.Rotation(r.Full)}
}

func (r *Revision) audits() bool { return r.Set != nil && r.Set.Mode == spec.Audit }

func (r *Revision) content() string {
	if r.IsRotation() {
		return r.FullContent
	}
	return r.Content
}

// edit is the Edit that an abort follows, or "" for a revision that is no edit.
func (r *Revision) edit() string {
	if r.IsRotation() || r.Undoes != "" {
		return ""
	}
	return r.Edit
}

// StopHold is the key by which --force resumes a declaration's stopped revision.
func StopHold(name string) string { return state.AtOnce("halt " + name) }

// wave is a declared wave, or one of those that Holdfast adds.
type wave struct {
	spec.Wave
	// declared is set if only proof, or a person, gets a revision past it.
	declared bool
	// label words it in a sentence.
	label string
}

const restName = "the rest"

// wavesOf ends with the wave of those that no other takes. Where none is declared, a quarter goes first.
func wavesOf(policy spec.Rollout) []wave {
	var waves []wave
	for _, declared := range policy.Waves {
		waves = append(waves, wave{Wave: declared, declared: true, label: declared.Name})
	}
	if len(waves) == 0 {
		quarter := spec.Wave{Name: "canary and a quarter", Percent: 25, Soak: policy.Soak}
		waves = append(waves, wave{Wave: quarter, label: "its first quarter"})
	}
	return append(waves, wave{Wave: spec.Wave{Name: restName, Soak: policy.Soak}, label: "all its targets"})
}

// longestSoak is how long after its end a revision can still keep another waiting.
func longestSoak(policy spec.Rollout) time.Duration {
	longest := policy.Soak
	for _, w := range policy.Waves {
		longest = max(longest, w.Soak)
	}
	return longest
}

// Wave returns the first wave that takes all that it matches and matches a target,
// and a bit for each earlier one that takes a percentage and may take it.
func Wave(policy spec.Rollout, set *fleet.Resource) (index int, shares uint64) {
	if len(policy.Waves) == 0 {
		return 1, 1
	}
	for i, w := range policy.Waves {
		switch {
		case !w.Match.Matches(set):
		case w.Percent == 0:
			return i, shares
		default:
			shares |= 1 << i
		}
	}
	return len(policy.Waves), shares
}

// EmptyWaves names the declared waves that none of some targets can be in, and that come before one of them.
func EmptyWaves(policy spec.Rollout, members []state.Counted) (names []string) {
	for i, w := range policy.Waves {
		mayBeIn := func(m state.Counted) bool { return m.Wave == i || hasShare(m, i) }
		isLater := func(m state.Counted) bool { return m.Wave > i }
		if !slices.ContainsFunc(members, mayBeIn) && slices.ContainsFunc(members, isLater) {
			names = append(names, w.Name)
		}
	}
	return names
}

func hasShare(m state.Counted, wave int) bool { return wave < 64 && m.Shares&(1<<wave) != 0 }
