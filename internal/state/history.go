package state

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
)

// Entry is one line of a target's history.
type Entry struct {
	At   time.Time `json:"at"`
	Kind string    `json:"kind"` // a status, or "write", "operation", "ended", "gone", "forced" or "closed"
	Text string    `json:"text"`
	// Summary is Text with the versions, where those are known. Show Describe.
	Summary string `json:"summary,omitempty"`
	// Changes are what was written, or what differed. An earlier release leaves them out.
	Changes []drift.Edit `json:"changes,omitempty"`
	// By is the other writer behind a difference, and Actor whoever Holdfast has written for.
	By    *fleet.Writer `json:"by,omitempty"`
	Actor Actor         `json:"actor,omitzero"`
	// Published is the published version of the declarations that was current.
	Published string `json:"published,omitempty"`
	// Sets are the ExtensionSets that it is about, unless Changes name them.
	Sets []string `json:"extensionSets,omitempty"`
	// Conditions are those that Text quotes, in an entry for a status that is not as declared.
	Conditions drift.Conditions `json:"conditions,omitempty"`
	// Since is when the differences began, in an entry for their start or end.
	Since time.Time `json:"since,omitzero"`
	// Seconds is how long they lasted: for a repair, from the drift to the verified machines.
	Seconds float64 `json:"seconds,omitempty"`
	// Planned is set if a change to a declaration started them all.
	Planned bool `json:"planned,omitempty"`
}

// The kinds of entry that code asks for.
const (
	// WriteEntry is for one of Holdfast's writes.
	WriteEntry = "write"
	// EndedEntry is for a difference that is over, and that Holdfast has not corrected.
	EndedEntry = "ended"
)

// Actor is who has had Holdfast act.
type Actor struct {
	Role Role `json:"role"`
	// Principal is the object id that Azure's activity log has for the write.
	Principal string `json:"principal,omitempty"`
	// Name is how an operator is known to people.
	Name string `json:"name,omitempty"`
}

// Role tells a deployment from the command line.
type Role string

// The roles.
const (
	HandlersRole Role = "handlers"
	// OperatorRole is whoever has run apply.
	OperatorRole Role = "operator"
)

func (a Actor) String() string {
	switch a.Role {
	case HandlersRole:
		return "the handlers"
	case OperatorRole:
		return cmp.Or(a.Name, a.Principal, "an operator") + ", with apply"
	}
	return string(a.Role)
}

// historyLength is how many entries a record holds. Earlier ones are in the archive.
const historyLength = 50

// Note adds to the history. An entry for the target's present status keeps the conditions behind that status.
func (r *Record) Note(entry Entry) {
	if entry.Kind == string(r.Status) && !r.Status.AsDeclared() {
		entry.Conditions = slices.Clone(r.Conditions[:min(len(r.Conditions), drift.MostInReason)])
	}
	if entry.Sets == nil && len(entry.Declarations()) == 0 {
		entry.Sets = r.Sets
	}
	r.History = append(r.History, entry)
	for len(r.History) > historyLength {
		if r.Archived > 0 {
			r.Archived--
		} else {
			r.overflow = append(r.overflow, r.History[0])
		}
		r.History = r.History[1:]
	}
}

// Describe says what happened, such as "update agent 3.2 → 3.3" or "agent removed by principal …".
func (e *Entry) Describe() string {
	if !e.IsRemoval() {
		return cmp.Or(e.Summary, e.Text)
	}
	var names []string
	for _, change := range e.Changes {
		names = append(names, change.Name)
	}
	writer := cmp.Or(e.By, &fleet.Writer{})
	return strings.Join(names, ", ") + " removed by " + writer.String()
}

// IsRemoval reports whether the entry is of a drift in which the target has lost all that is named.
func (e *Entry) IsRemoval() bool {
	kept := func(change drift.Edit) bool { return !change.Removed }
	return e.Kind == string(drift.Drifted) && len(e.Changes) > 0 && !slices.ContainsFunc(e.Changes, kept)
}

// Declarations lists, as KIND/NAME, those that the entry names.
func (e *Entry) Declarations() []string {
	var titles []string
	for _, set := range e.Sets {
		titles = append(titles, Title(set))
	}
	for _, change := range e.Changes {
		if change.Declaration != "" && !slices.Contains(titles, change.Declaration) {
			titles = append(titles, change.Declaration)
		}
	}
	return titles
}

// Written returns the changes that the entry's write has made, if it is of a write.
func (e *Entry) Written() []drift.Edit {
	switch {
	case e.Kind != WriteEntry:
		return nil
	case e.Actor.Role == "":
		return migrateWrite(e.Text)
	}
	return e.Changes
}

// migrateWrite reads the writes to a model from an earlier release's entry, which has only words.
func migrateWrite(text string) (changes []drift.Edit) {
	for part := range strings.SplitSeq(strings.TrimSuffix(text, " (inline)"), ", ") {
		action, name, _ := strings.Cut(part, " ")
		known := slices.Contains([]drift.Action{drift.Add, drift.Update, drift.Replace, drift.Remove},
			drift.Action(action))
		if known && !strings.Contains(name, " ") {
			changes = append(changes, drift.Edit{Action: drift.Action(action), Name: name})
		}
	}
	return changes
}

// MostEdits bounds the changes that one entry keeps in codes.
const MostEdits = 20
