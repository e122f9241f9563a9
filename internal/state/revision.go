package state

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"holdfast/internal/fleet"
)

// Revision is the small record that every target reads before it takes one revision of a declaration.
// All that grows with the fleet is in other records, of which a target reads one or two.
type Revision struct {
	header
	Name string `json:"extensionSet"`
	ID   string `json:"revision"`
	// Run counts how often the revision has been declared again, after another had begun.
	// Counts and outcomes of an earlier run are ignored. Superseded is set in between.
	Run        int  `json:"run,omitempty"`
	Superseded bool `json:"superseded,omitempty"`
	// Described is set once this run is in its declaration's Lineage, and Replaced while it is not the last there.
	Described bool `json:"described,omitempty"`
	Replaced  bool `json:"replaced,omitempty"`
	// Fallback is the earlier revision that a new target takes until its turn comes.
	Fallback string `json:"fallback,omitempty"`
	// Ahead is how many records list the members that have its edit from an earlier revision.
	Ahead int `json:"ahead,omitempty"`

	// Updating gives the wave of each member that has a place here, by MemberKey.
	// Once there are Lanes, new places are taken in those.
	Updating map[string]int `json:"updating,omitempty"`
	Lanes    int            `json:"lanes,omitempty"`
	// Members are the outcomes, by MemberKey. Once there are Shards, they are kept in those.
	Members map[string]Member `json:"members,omitempty"`
	Shards  int               `json:"shards,omitempty"`
	// Owners are the MemberKeys of the targets that count parts of their own.
	Owners []string `json:"owners,omitempty"`

	// Totals sum up those other records. Stale is set if one has changed since TotalsAt.
	Totals   *Totals   `json:"tally,omitempty"`
	TotalsAt time.Time `json:"tallied,omitzero"`
	Stale    bool      `json:"stale,omitempty"`
	// Admitted is set once a member has taken a place in this run.
	Admitted bool `json:"admitted,omitempty"`
	// Begun are the waves that have passed their gates, and Opened the gates that a person has opened.
	Begun  []int    `json:"begun,omitempty"`
	Opened []string `json:"opened,omitempty"`
	// Finished is when it had first gone as far as it could.
	Finished time.Time `json:"finished,omitzero"`

	// Failed are the members whose failures count towards maxFailures.
	Failed []string `json:"failed,omitempty"`
	Stop   *Stop    `json:"halt,omitempty"`
	// Overridden are members whose failure a person has overruled, so that it stops nothing again.
	Overridden []string `json:"forgiven,omitempty"`
	// Resumed is set once a person has lifted a stop. Only a new failure stops it after that.
	Resumed bool `json:"resumed,omitempty"`
	// Round rises whenever the members that have given up their turn may be able to take it after all.
	Round int `json:"round,omitempty"`
	// Retry are the members that a person asked to try again, at Retried.
	Retry   []string  `json:"retry,omitempty"`
	Retried time.Time `json:"retried,omitzero"`
}

// Revision reads the record of one revision of a declaration.
func (r *Records) Revision(ctx context.Context, ref RevisionRef) (*Revision, error) {
	record := &Revision{Name: ref.Name, ID: ref.ID}
	err := r.load(ctx, "revisions/"+ref.stem()+".json", record)
	if record.Format == 1 {
		record.migrate()
	}
	return record, err
}

// migrate reads format 1, which had the places among the outcomes. Its count is dropped, and made again.
func (r *Revision) migrate() {
	for key, member := range r.Members {
		if member.Phase != Skipped {
			r.Begin(member.Wave)
		}
		if member.Phase == Updating {
			r.SetUpdating(key, member.Wave)
			delete(r.Members, key)
		}
	}
}

// Ref names the record.
func (r *Revision) Ref() RevisionRef { return RevisionRef{Name: r.Name, ID: r.ID} }

// Begin notes that a member of a wave has been let in.
func (r *Revision) Begin(wave int) {
	r.Admitted = true
	r.MarkBegun(wave)
}

// MarkBegun notes that a wave's gates have been passed.
func (r *Revision) MarkBegun(wave int) {
	if i, begun := slices.BinarySearch(r.Begun, wave); !begun {
		r.Begun = slices.Insert(slices.Clone(r.Begun), i, wave)
	}
}

// SetUpdating records a member's place.
func (r *Revision) SetUpdating(key string, wave int) {
	if r.Updating == nil {
		r.Updating = map[string]int{}
	}
	r.Updating[key] = wave
}

// Restart begins a new run. Places, stops and the layout of the records stay.
func (r *Revision) Restart() {
	r.Run++
	r.Superseded = false
	r.Described = false
	r.Members = nil
	r.Totals = nil
	r.Admitted = false
	r.Begun = nil
	r.Opened = nil
	r.Finished = time.Time{}
	r.Failed = nil
}

// RevisionRef names a revision. Its text is NAME/ID.
type RevisionRef struct{ Name, ID string }

func (r RevisionRef) String() string { return r.Name + "/" + r.ID }

// Title names the declaration as KIND/NAME. Name leaves out the kind of an ExtensionSet.
func (r RevisionRef) Title() string { return Title(r.Name) }

// Title gives the name of a rollout as KIND/NAME.
func Title(name string) string {
	if strings.Contains(name, "/") {
		return name
	}
	return "ExtensionSet/" + name
}

func (r RevisionRef) stem() string { return readable(r.Name) + "-" + r.ID }

// Compare orders two references.
func (r RevisionRef) Compare(other RevisionRef) int {
	return strings.Compare(r.String(), other.String())
}

// MarshalText implements encoding.TextMarshaler.
func (r RevisionRef) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

var revisionForm = regexp.MustCompile(`^([\w./-]+)/([0-9a-f]{32})$`)

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *RevisionRef) UnmarshalText(text []byte) error {
	parts := revisionForm.FindStringSubmatch(string(text))
	if parts == nil {
		return errors.New("not the name of a revision")
	}
	r.Name, r.ID = parts[1], parts[2]
	return nil
}

// Phase is how a member stands with a revision.
type Phase string

// The phases.
const (
	// Updating holds a place in its wave.
	Updating Phase = "admitted"
	// Verified has a running instance that was verified with the revision.
	Verified Phase = "proven"
	// Skipped can prove nothing, and keeps nobody waiting.
	Skipped Phase = "skipped"
	// Failed failed with the revision.
	Failed Phase = "failed"
)

// Member is how one target's turn in a revision has ended.
type Member struct {
	Wave  int       `json:"wave,omitempty"`
	Phase Phase     `json:"standing"`
	At    time.Time `json:"at"`
	// Round is the revision's, when it was skipped.
	Round int `json:"round,omitempty"`
	// Has is set for one that is skipped, and has all of the revision that it can be given.
	Has bool `json:"has,omitempty"`
	// MovedOn is set for one that is skipped since it has gone on to another revision, with as much of this as it had.
	MovedOn bool `json:"movedOn,omitempty"`
	// Works are the keys of the extensions that it has verified all the same.
	Works []string `json:"works,omitempty"`
	// Failure is set for one that has failed.
	Failure *Stop `json:"failure,omitempty"`
}

// Stop is a failure, or a person's abort. In a Revision it stops that everywhere.
type Stop struct {
	Target fleet.ID `json:"target,omitzero"`
	// Where names what failed, if that is only a part of Target.
	Where  string    `json:"where,omitempty"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
	// Vetted says of Reason what a rollout's says of its Failure.
	Vetted bool `json:"vetted,omitempty"`
	// By is the person who aborted the rollout. There is no Target then.
	By string `json:"by,omitempty"`
	// OfEdit is set if they aborted a change of the declaration, which no new version of a secret starts again.
	OfEdit bool `json:"ofEdit,omitempty"`
	// Before is then the digest of the declaration as it last finished, whose rotations it does not stop.
	Before string `json:"before,omitempty"`
}

// IsOn reports whether the stop is the failure of a member.
func (s *Stop) IsOn(member fleet.ID) bool { return s != nil && s.By == "" && s.Target.Contains(member) }

// MemberKey is a short stand-in for a target's id, which keeps the records of a revision small.
func MemberKey(id fleet.ID) string { return hash(id.Key())[:16] }

// MemberKeyAt returns the MemberKey of the target whose record is under a key.
func MemberKeyAt(targetKey string) string {
	digest := targetKey[strings.LastIndex(targetKey, "-")+1:]
	return digest[:min(len(digest), 16)]
}
