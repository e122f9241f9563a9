package desired

import (
	"slices"
	"time"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/lazy"
	"holdfast/reconcile/secrets"
)

// The codes of a declaration that cannot be applied to a target.
const (
	// UnknownOS: the match depends on an operating system that Azure does not name. Match by name or tag.
	UnknownOS drift.Code = "UnknownOS"
	// CannotFillIn: a `${target:…}` value is unsafe here. Give the target its own declaration.
	CannotFillIn drift.Code = "CannotFillIn"
)

// Target is what a declaration is filled in for.
type Target struct {
	// Set is the target as selectors see it. It need not exist.
	Set *fleet.Resource
	Now time.Time
	// NeedsOS is set if it has machines, or may have, so that a declaration which asks for its OS must know that.
	NeedsOS bool
}

// Revisions are those of the declarations that match one target, by name.
type Revisions map[string]*Revision

// For fills each declaration in for a target, and adds up what they ask of it.
func (r *Resolver) For(reads *lazy.Reads, sets []*spec.ExtensionSet, target Target) (drift.Desired, Revisions, error) {
	revisions := make(Revisions, len(sets))
	for _, declared := range sets {
		revision, err := r.RevisionFor(reads, declared, target)
		if err != nil {
			return drift.Desired{}, nil, err
		}
		revisions[declared.Name] = revision
	}
	applyPriorities(target.Set, sets, revisions)
	return r.Merge(target.Set, sets, revisions), revisions, nil
}

// Merge adds up what some revisions ask of a target.
func (r *Resolver) Merge(set *fleet.Resource, sets []*spec.ExtensionSet, revisions Revisions) drift.Desired {
	desiredBy := func(declared *spec.ExtensionSet) []*drift.DesiredExtension { return revisions[declared.Name].Desired }
	current := sets
	for i, declared := range sets {
		if revision := revisions[declared.Name]; revision.Rollback != nil {
			current = slices.Clone(current)
			current[i] = revision.ExtensionSet
		}
	}
	desired := extensions.Merge(set, current, desiredBy, r.AuditOnly)
	for _, declared := range sets {
		desired.Ignored = append(desired.Ignored, revisions[declared.Name].Ignored...)
		// One that may not even match has nothing removed.
		if revisions[declared.Name].Invalid != nil && desired.Undeclared == spec.Remove &&
			onlyDeclared(sets, declared) {
			desired.Undeclared = spec.Report
		}
	}
	return desired
}

// RevisionFor fills a declaration in for one target, and takes out what is excepted there, or lacks its secret.
func (r *Resolver) RevisionFor(reads *lazy.Reads, declared *spec.ExtensionSet, target Target) (*Revision, error) {
	revision, err := r.Shared(reads, declared)
	if err == nil && revision.Rollback != nil && !r.reachOf(revision.described.set).Matches(target.Set) {
		unmatched := *revision
		unmatched.Desired = nil
		return &unmatched, nil
	}
	if err == nil {
		revision, err = r.fillIn(reads, revision, target)
	}
	if secrets.IsRefused(err) {
		return r.withoutSecrets(reads, declared, target, err)
	}
	return revision, err
}

// withoutSecrets keeps the extensions of a declaration that can do without the secret which the vault refuses.
func (r *Resolver) withoutSecrets(
	reads *lazy.Reads,
	declared *spec.ExtensionSet,
	target Target,
	refusal error,
) (*Revision, error) {
	current, err := r.current(reads, declared)
	if err != nil {
		return nil, err
	}
	declared = current.set
	rest := *declared
	rest.Extensions = nil
	var ignored []*drift.DesiredExtension
	for _, extension := range declared.Extensions {
		if current.previous != nil && !r.reachOf(current.previous).Matches(target.Set) {
			break
		}
		if r.canRead(reads, secretsOf(declared, extension)) {
			rest.Extensions = append(rest.Extensions, extension)
			continue
		}
		outline := extensions.Outline(&drift.DesiredExtension{
			Set:     declared.Name,
			Content: drift.Content{Extension: extension},
		})
		outline.Audit = declared.Mode == spec.Audit
		ignored = append(ignored, outline)
	}
	revision, err := r.resolve(reads, &rest)
	if err == nil {
		revision, err = r.fillIn(reads, revision, target)
	}
	if err != nil {
		return nil, err
	}
	revision.Ignored = append(revision.Ignored, ignored...)
	revision.Rollback = current.rollback
	revision.Partial = true
	revision.Unreadable = refusal
	return revision, nil
}

func (r *Resolver) canRead(reads *lazy.Reads, refs []spec.SecretRef) bool {
	for _, ref := range refs {
		if ref.Varies() {
			return false
		}
		if _, err := r.Secrets.Version(reads, ref); err != nil {
			return false
		}
	}
	return true
}

func (r *Resolver) fillIn(reads *lazy.Reads, shared *Revision, target Target) (*Revision, error) {
	declared := shared.ExtensionSet
	exceptions := declared.Excepted(target.Set, target.Now)
	unknownOS := target.NeedsOS && declared.NeedsOS(target.Set)
	unknownGroup := r.unknownGroup(shared, target)
	if !declared.Varies && len(exceptions) == 0 && !unknownOS && unknownGroup == "" {
		return shared, nil
	}

	revision := &Revision{
		Revision:  shared.Revision,
		Base:      shared.Base,
		Full:      shared.Base,
		Rollback:  shared.Rollback,
		described: shared.described,
	}
	var excepted []string
	for _, exception := range exceptions {
		excepted = append(excepted, exception.Extensions...)
		revision.Excepted = append(revision.Excepted, drift.Exception{
			Set:        declared.Name,
			Extensions: exception.Extensions,
			Reason:     exception.Reason,
			Owner:      exception.Owner,
			Expires:    exception.Expires,
		})
	}
	rest := *declared
	rest.Extensions = slices.DeleteFunc(slices.Clone(declared.Extensions), func(e spec.Extension) bool {
		return slices.Contains(excepted, e.Name)
	})

	filled, unsafe := rest.For(target.Set)
	switch {
	case unknownGroup != "":
		revision.Invalid = new(UnknownGroup("ExtensionSet/"+declared.Name, unknownGroup))
	case unknownOS:
		revision.Invalid = unknownOSCondition(declared)
	case unsafe != nil:
		revision.Invalid = &drift.Condition{Status: drift.Held, Code: CannotFillIn, Message: unsafe.Error()}
	default:
		own, err := r.resolve(reads, filled)
		if err != nil {
			return nil, err
		}
		revision.Desired = own.Desired
		if slices.ContainsFunc(secretsIn(&rest), spec.SecretRef.Varies) {
			revision.Full = own.ID
			revision.fullContent = withOwnSecrets(shared.described.content, own.Revision)
		}
	}

	for _, extension := range shared.Desired {
		if revision.Invalid != nil || slices.Contains(excepted, extension.Name) {
			revision.Ignored = append(revision.Ignored, extensions.Outline(extension))
			revision.Partial = revision.Partial || !extension.Audit
		}
	}
	return revision, nil
}

func unknownOSCondition(declared *spec.ExtensionSet) *drift.Condition {
	return &drift.Condition{
		Status: drift.Held,
		Code:   UnknownOS,
		Message: "whether ExtensionSet/" + declared.Name +
			" matches depends on the operating system, and Azure names none, " +
			"or several; match this target by name or tag instead",
	}
}

// onlyDeclared reports whether the other sets are all bootstraps, which have no say in what is removed.
func onlyDeclared(sets []*spec.ExtensionSet, declared *spec.ExtensionSet) bool {
	return !slices.ContainsFunc(sets, func(other *spec.ExtensionSet) bool {
		return other != declared && other.Cluster == ""
	})
}
