// Package drift holds the vocabulary that the planners, the engine and the
// reports share: what is desired, what would change, and how a target stands.
package drift

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"holdfast/internal/fleet"
)

// Status is how a target stands.
type Status string

// The statuses.
const (
	InSync    Status = "in-sync"
	Corrected Status = "corrected"
	Drifted   Status = "drifted"
	Pending   Status = "pending"
	Held      Status = "held"
	Contested Status = "contested"
	Failed    Status = "failed"
)

// Statuses lists every status, from the best to the one that most needs a person.
var Statuses = []Status{InSync, Corrected, Drifted, Pending, Held, Contested, Failed}

// Worse reports whether s needs more attention than other.
func (s Status) Worse(other Status) bool {
	return slices.Index(Statuses, s) > slices.Index(Statuses, other)
}

// AsDeclared reports whether nothing is left to do.
func (s Status) AsDeclared() bool { return !s.Worse(Corrected) }

// Action is what a change does.
type Action string

// The actions.
const (
	Add     Action = "add"
	Update  Action = "update"
	Replace Action = "replace"
	Remove  Action = "remove"
	Upgrade Action = "upgrade"
	Create  Action = "create"
)

// AnyEnforced reports whether Holdfast is to make any of the changes.
func AnyEnforced(changes []Change) bool { return slices.ContainsFunc(changes, Change.Enforced) }

// MergeByKey leaves one change for each key, with the instances of both lists.
func MergeByKey(changes, more []Change) []Change {
	merged := slices.Clone(changes)
	for _, change := range more {
		i := slices.IndexFunc(merged, func(c Change) bool { return c.Key() == change.Key() })
		if i < 0 {
			merged = append(merged, change)
		} else {
			merged[i].Instances = slices.Concat(merged[i].Instances, change.Instances)
		}
	}
	return merged
}

// Field is one difference within an extension. A missing side is null.
type Field struct {
	Path string          `json:"path"`
	Have json.RawMessage `json:"have"`
	Want json.RawMessage `json:"want"`
	// Key is the innermost key of a difference in settings.
	Key string `json:"-"`
}

// ProtectedPath is the path of the field that stands for protected settings.
const ProtectedPath = "protectedSettings"

// InSettings reports whether the difference lies in the extension's settings.
func (f Field) InSettings() bool { return strings.HasPrefix(f.Path, "settings") }

// Change is one step from what a scale set has towards what is declared.
type Change struct {
	Action    Action   `json:"action"`
	Name      string   `json:"name"`
	Fields    []Field  `json:"fields"`
	Instances []string `json:"instances,omitempty"` // for an upgrade
	// ReportOnly marks a change that Holdfast shows and does not make.
	ReportOnly bool `json:"reportOnly,omitempty"`

	// Desired is the declaration behind the change; nil when an undeclared extension goes.
	Desired *DesiredExtension `json:"-"`
	// Prerequisite is set if the change gives the target that, for Desired, and writes no extension.
	Prerequisite *Prerequisite `json:"-"`
	// Live is the extension as it is; nil for an add.
	Live *fleet.Extension `json:"-"`
	// Body is the extension as it will be sent, protected settings aside.
	Body fleet.Extension `json:"-"`
	// Fingerprint is equal for two changes that fix the same difference in the same way.
	Fingerprint string `json:"-"`
	// Goal is the Digest of a change that has been masked.
	Goal string `json:"-"`
}

// Key names what a change is about, as records do.
func (c *Change) Key() string {
	if c.Prerequisite != nil {
		return c.Prerequisite.Key()
	}
	if c.Desired != nil {
		return c.Desired.Key()
	}
	return Key(c.Name)
}

// Enforced reports whether Holdfast is to make the change.
func (c Change) Enforced() bool { return !c.ReportOnly }

// Describe says it in words, such as "add agent".
func (c *Change) Describe() string { return string(c.Action) + " " + c.Name }

// Digest stands for what the change would bring about. It stays the same however the target differs from that.
func (c *Change) Digest() string {
	switch {
	case c.Desired != nil:
		return c.Desired.Digest
	case c.Live != nil:
		return "undeclared"
	}
	return c.Fingerprint
}

// Deletes reports whether the change starts with a removal.
func (c *Change) Deletes() bool { return c.Action == Remove || c.Action == Replace }

// Result is how one target stands after a plan or a pass.
type Result struct {
	Target fleet.ID `json:"target"`
	Status Status   `json:"status"`
	Reason string   `json:"reason"`
	// Conditions are the parts of Reason, each with its code.
	Conditions Conditions `json:"conditions,omitempty"`
	Changes    []Change   `json:"changes"`
	Notices    []string   `json:"notices,omitempty"`
	// Facts say more of how a declaration's own target stands.
	Facts []string `json:"facts,omitempty"`
	// Exceptions are those that apply to the scale set.
	Exceptions []Exception `json:"exceptions,omitempty"`
	// Sets are the matching declarations.
	Sets []string `json:"extensionSets,omitempty"`
	// Waves says, for each declaration whose new revision the target awaits, which wave it is in.
	Waves map[string]string `json:"waves,omitempty"`
	// Verified names those of them whose revision has been verified on its first scale set.
	Verified []string `json:"-"`

	// Machines is how many the target has, as far as its model says.
	Machines int `json:"-"`

	// Explanation is set when it was asked for.
	Explanation *Explanation `json:"explanation,omitempty"`

	// Actionable is set when a pass would write to the target, now or in its turn.
	Actionable bool `json:"-"`
	// Next is when the target should be looked at again; zero for never.
	Next time.Time `json:"-"`
	// Working is set while Holdfast's own work is under way, or waits only for time to pass.
	Working bool `json:"-"`
	// Queued is set while the target waits for other scale sets to go first.
	Queued bool `json:"-"`
	// NeedsCount is set if it would take a revision whose waves go by a count of the fleet.
	NeedsCount bool `json:"-"`
}

// Summary returns the result's status, reason and conditions.
func (r *Result) Summary() Summary {
	return Summary{Status: r.Status, Reason: r.Reason, Conditions: r.Conditions}
}

// SetSummary replaces the result's status, reason and conditions.
func (r *Result) SetSummary(s Summary) {
	r.Status = s.Status
	r.Reason = s.Reason
	r.Conditions = s.Listed()
}

// NewResult returns a result that has one condition, and no changes.
func NewResult(target fleet.ID, why Condition) Result {
	result := Result{Target: target, Changes: []Change{}}
	result.SetSummary(Conditions{why}.Summarize())
	return result
}
