package drift

import (
	"maps"
	"slices"
	"strings"

	"holdfast/internal/fleet"
	"holdfast/internal/spec"
)

// Revision is a declaration together with the versions that its secrets have
// now. An edit and a rotation both make a new one.
type Revision struct {
	*spec.ExtensionSet
	ID string
	// Versions gives, for each secret that is used, the same secret with its version.
	Versions map[spec.SecretRef]spec.SecretRef
}

// Key is an extension's name as records and maps spell it.
func Key(name string) string { return strings.ToLower(name) }

// MarkOf returns the mark that an extension carries, or "" if Holdfast did not put one there.
func MarkOf(extension *fleet.Extension) string {
	if !strings.HasPrefix(extension.ForceUpdateTag, spec.MarkPrefix) {
		return ""
	}
	return extension.ForceUpdateTag
}

// Content is all that decides what is written for an extension. Its JSON form
// is stored, so that a scale set can be given back what it carried.
type Content struct {
	spec.Extension
	// Secrets are the versions that the protected settings' references stand for.
	// FromKeyVault's own reference has its version too.
	Secrets map[string]spec.SecretRef `json:"secrets,omitempty"`
}

// Protected reports whether the extension has settings that cannot be read back.
func (c *Content) Protected() bool { return c.ProtectedSettings != nil || c.FromKeyVault != nil }

// DesiredExtension is one extension that a scale set should carry, or lack.
type DesiredExtension struct {
	Content
	Digest string // of Content
	Mark   string // stands for the protected settings; empty without them
	Set    string // the declaration that it comes from
	Inline bool
	// Audit marks an extension that is compared and never written.
	Audit bool
	// Shadow marks the audited twin of an extension that another declaration enforces.
	Shadow bool
}

// Key names the extension as records do.
func (w *DesiredExtension) Key() string { return Key(w.Name) }

// SecretRefs lists the secrets behind the protected settings, in order. The extension may be nil.
func (w *DesiredExtension) SecretRefs() []spec.SecretRef {
	if w == nil || !w.Protected() {
		return nil
	}
	if w.FromKeyVault != nil {
		return []spec.SecretRef{w.FromKeyVault.Secret}
	}
	return slices.SortedFunc(maps.Values(w.Secrets), CompareSecrets)
}

// CompareSecrets orders secrets by their URLs.
func CompareSecrets(a, b spec.SecretRef) int { return strings.Compare(a.String(), b.String()) }

// Desired is what all the matching declarations ask of one scale set.
type Desired struct {
	Extensions []*DesiredExtension
	Undeclared spec.Undeclared
	Keep       []string
	// Inline is set when undeclared extensions are to be removed inline.
	Inline bool
	// Ignored are declared extensions that are, for now, neither compared nor undeclared.
	Ignored []*DesiredExtension

	Instances    spec.Instances
	BatchPercent int

	// OS is that of the machines, if it is known.
	OS fleet.OS
	// Type is that of the target.
	Type fleet.Type

	// Holds are about extensions that declarations disagree on. Those are among the Ignored.
	Holds []Hold
	// Conflicts hold every extension.
	Conflicts []string
	Notices   []string
}

// Memo is what a planner must be told about an extension, and no read shows.
type Memo struct {
	// Undelivered is set if the last write failed only because the machine's agent did not answer.
	Undelivered bool `json:"undelivered,omitempty"`
	// Ours is set once Holdfast has written the extension, or has been told to adopt it.
	Ours bool `json:"ours,omitempty"`
	// FirstMark is the mark that was declared when an extension that is not ours was first seen.
	FirstMark string `json:"firstMark,omitempty"`
	// Tampered names the write by somebody else that may have replaced our secrets.
	Tampered *fleet.Writer `json:"tampered,omitempty"`
	// Added is set if Holdfast installed the extension, and has heard of no other write to it.
	Added bool `json:"added,omitempty"`
	// Mark is the latest of Holdfast's marks that the target was seen to carry.
	Mark string `json:"mark,omitempty"`
	// Raised is the highest version that Holdfast has set. It may lower that again, and no other.
	Raised string `json:"raised,omitempty"`
}

// NoMark is the FirstMark of an extension that was first declared without protected settings.
const NoMark = "none"

// Hold is a difference that Holdfast will not fix, with the reason and the remedy.
type Hold struct {
	Key    string // the extension; empty when the whole scale set is held
	Code   Code
	Reason string
	// Permission is the action that Azure denied, if that is why.
	Permission string
	// Awaited is set for a missing extension that is to be installed once its declaration is fixed.
	Awaited bool
}

// Plan is the way from a list of extensions to the desired one.
type Plan struct {
	// Changes are in an order that Azure accepts.
	Changes []Change
	Holds   []Hold
	Notices []string
	// Met gives the live extension, or nil for an absent one, of each desired
	// extension that needs no change.
	Met map[*DesiredExtension]*fleet.Extension
}
