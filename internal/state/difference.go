package state

import (
	"slices"
	"strings"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
)

// Difference follows one way in which a target is not as declared, from its start to its end.
type Difference struct {
	// Key names the extension, or the part of another kind of target.
	Key string `json:"key"`
	// What says it in words, such as "add agent".
	What string `json:"what"`
	// Form stands for how the model differs. It is empty once the model no longer differs in that way.
	Form  string        `json:"form,omitempty"`
	Since time.Time     `json:"since"`
	By    *fleet.Writer `json:"by,omitempty"`
	// CausedBefore is set while an event from before that time may still name the writer, or one more certain than By.
	CausedBefore time.Time `json:"causedBefore,omitzero"`
	// Planned is set if a change to the declaration has started it, so that it is no drift.
	Planned bool `json:"planned,omitempty"`
	// OnMachines is set for one that began on machines, and not in the model.
	OnMachines bool `json:"onMachines,omitempty"`
	// Checked is set once the machines have been read for it, and Instances are those that still differ.
	Checked   bool     `json:"checked,omitempty"`
	Instances []string `json:"instances,omitempty"`
	// Done lists Holdfast's writes for it.
	Done []string `json:"done,omitempty"`
	// Seen is the change that it called for at its start, and Written the first that was made. Each has at most one.
	Seen    []drift.Edit `json:"seen,omitempty"`
	Written []Written    `json:"written,omitempty"`
	// Announced is set once its start is in the history.
	Announced bool `json:"told,omitempty"`
}

// The forms that are no digest of what is live. Another write to what is live starts another difference.
const (
	MissingForm = "missing"
	// WaitingForm is a new revision that waits for its wave, and AuditedForm what only an audit asks of
	// an enforced extension. Both go on beside that extension's repairs.
	WaitingForm = "waiting"
	AuditedForm = "audited"
	// AnyForm is left by a write that fixed a part: what is seen next is the rest.
	AnyForm = "any"
)

// GoesOnBeside reports whether a difference of some form is untouched by repairs.
func GoesOnBeside(form string) bool { return form == WaitingForm || form == AuditedForm }

// MostDifferences bounds those that a record follows.
const MostDifferences = 100

const scopePrefix = "/scope/"

// ScopeKey is the key of the difference of having left a declaration. No extension can have such a name.
func ScopeKey(name string) string { return scopePrefix + name }

// CouldStart reports whether a write to a part of the target could have started the difference.
func (d *Difference) CouldStart(part Part) bool {
	switch {
	case strings.HasPrefix(d.Key, scopePrefix):
		return part != MachinePart
	case d.OnMachines:
		return part == MachinePart
	}
	return part == ModelPart
}

// DifferencesOf returns the open differences with a key, oldest first.
func (m *TargetState) DifferencesOf(key string) []*Difference {
	var found []*Difference
	for _, d := range m.Differences {
		if d.Key == key {
			found = append(found, d)
		}
	}
	return found
}

// Write is somebody else's write to a target, as its event tells it.
type Write struct {
	fleet.Writer
	Part Part `json:"part"`
	// Extension names the one that was written or deleted, if it was just one.
	Extension string `json:"extension,omitempty"`
}

// Part is what a write was to.
type Part string

// The parts.
const (
	ModelPart   Part = "model"
	TagsPart    Part = "tags"
	MachinePart Part = "machine"
)

// WritesWith lists the other writes that no read has followed, oldest first, and one more if it is not nil.
func (m *TargetState) WritesWith(latest *Write) []Write {
	writes := slices.Clone(m.OtherWrites)
	if latest != nil && !slices.Contains(writes, *latest) {
		writes = append(writes, *latest)
	}
	slices.SortStableFunc(writes, func(a, b Write) int { return a.At.Compare(b.At) })
	return writes
}
