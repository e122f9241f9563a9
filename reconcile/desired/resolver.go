// Package desired works out what the ExtensionSets ask of one target, with the
// versions that their secrets have now. Every kind that installs extensions goes by it.
package desired

import (
	"context"
	"slices"
	"sync"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/extensions"
	"holdfast/reconcile/lazy"
	"holdfast/reconcile/rollout"
	"holdfast/reconcile/secrets"
)

// Revision is a declaration as it holds for one target, or for all.
//
// Where a secret's URL varies by target, an edit is still one revision for the
// whole fleet, under the ID Base. The rotation of such a secret is a revision of
// its own, under the ID Full, for those that share the secret and have taken the
// edit. ID is the one of the two that the target waits for.
type Revision struct {
	drift.Revision
	Base, Full string
	Desired    []*drift.DesiredExtension
	// Ignored are neither compared nor undeclared: they are excepted, or cannot be filled in.
	Ignored  []*drift.DesiredExtension
	Excepted []drift.Exception
	// Overruled have lost to a higher priority, and are not among the desired.
	Overruled []drift.Overruled
	// Partial is set if something that would be written is ignored, or overruled.
	Partial bool
	// Invalid says why the declaration cannot be filled in for this target.
	Invalid *drift.Condition
	// Unreadable is set if a secret cannot be had. The extensions that need it
	// are ignored, and the others are only put back: no revision is known to admit them.
	Unreadable error
	// Rollback is set if it stands in for the declaration, which is rolled back.
	Rollback *state.Rollback

	// described is how the rollout service knows the edit. fullContent is a digest of what Full delivers.
	described   description
	fullContent string
}

// Cache keeps each declaration's latest revision, which is costly to digest, for as long as the process lives.
type Cache struct{ latest sync.Map }

// Resolver serves one pass, plan or sweep.
type Resolver struct {
	Declarations  *spec.Declarations
	Secrets       *secrets.Reader
	Compute       *azure.Compute
	Records       *state.Records
	Rollouts      *rollout.Service
	Subscriptions []string
	Cache         *Cache
	AuditOnly     bool
	// PausedAlone reports whether a pause takes a target, or a part of one, out of its rollouts.
	PausedAlone func(fleet.ID) bool

	rollbacks  lazy.Value[*state.Rollbacks]
	currents   lazy.Map[string, currentSet]
	undeclared lazy.Value[[]*state.Lineage]
	scopes     sync.Map
	shared     lazy.Map[string, *Revision]
	catalogue  lazy.Map[catalogueKey, []string]
}

// Matching returns the ExtensionSets that match a target.
func (r *Resolver) Matching(set *fleet.Resource) []*spec.ExtensionSet {
	var matching []*spec.ExtensionSet
	for _, declared := range r.Declarations.ExtensionSets {
		if declared.Matches(set) {
			matching = append(matching, declared)
		}
	}
	return matching
}

// ExplainMatches says why each ExtensionSet matches a target, or does not.
func (r *Resolver) ExplainMatches(set *fleet.Resource) *drift.Explanation {
	explanation := &drift.Explanation{Declarations: []drift.Match{}}
	for _, declared := range r.Declarations.ExtensionSets {
		match := drift.Match{
			Set:       declared.Name,
			Ownership: declared.Ownership,
			Priority:  declared.Priority,
			Position:  declared.Position.String(),
		}
		match.Matches, match.Why = declared.Why(set)
		// Nobody wrote a bootstrap's match, so nobody wonders why it fails.
		if match.Matches || declared.Cluster == "" {
			explanation.Declarations = append(explanation.Declarations, match)
		}
	}
	return explanation
}

// Names returns the declarations' names.
func Names(sets []*spec.ExtensionSet) []string {
	names := make([]string, len(sets))
	for i, declared := range sets {
		names[i] = declared.Name
	}
	return names
}

// Shared returns what all targets share of a declaration.
func (r *Resolver) Shared(reads *lazy.Reads, declared *spec.ExtensionSet) (*Revision, error) {
	return r.shared.At(declared.Name).Get(reads, r.readShared(declared))
}

// ReadShared is Shared for a caller that may do I/O.
func (r *Resolver) ReadShared(ctx context.Context, declared *spec.ExtensionSet) (*Revision, error) {
	return r.shared.At(declared.Name).Load(ctx, r.readShared(declared))
}

func (r *Resolver) readShared(declared *spec.ExtensionSet) func(context.Context) (*Revision, error) {
	return func(ctx context.Context) (*Revision, error) {
		var current currentSet
		versioned, err := lazy.Do(ctx, func(reads *lazy.Reads) (_ drift.Revision, err error) {
			if current, err = r.current(reads, declared); err != nil {
				return drift.Revision{}, err
			}
			return r.withVersions(reads, current.set)
		})
		if err != nil {
			return nil, err
		}
		if cached, known := r.Cache.latest.Load(declared.Name); known {
			latest := cached.(*Revision)
			if latest.ExtensionSet == current.set && latest.ID == versioned.ID {
				return latest, nil
			}
		}
		revision := newRevision(versioned)
		revision.Rollback = current.rollback
		revision.described = describe(versioned)
		if current.previous != nil {
			// The way back covers all that the undone revision did, and delivers only to what the one before matched.
			revision.described.set.Match = current.previous.Match
			revision.described.set.Exclude = current.previous.Exclude
		}
		r.Cache.latest.Store(declared.Name, revision)
		return revision, nil
	}
}

func newRevision(versioned drift.Revision) *Revision {
	return &Revision{
		Revision: versioned,
		Base:     versioned.ID,
		Full:     versioned.ID,
		Desired:  extensions.DesiredBy(versioned),
	}
}

// resolve is for a declaration that has been altered for one target.
func (r *Resolver) resolve(reads *lazy.Reads, declared *spec.ExtensionSet) (*Revision, error) {
	versioned, err := lazy.Together(reads, func(reads *lazy.Reads) (drift.Revision, error) {
		return r.withVersions(reads, declared)
	})
	if err != nil {
		return nil, err
	}
	return newRevision(versioned), nil
}

// withVersions finds the versions that a declaration's secrets have now,
// but for those whose URL is still to be filled in.
func (r *Resolver) withVersions(reads *lazy.Reads, declared *spec.ExtensionSet) (drift.Revision, error) {
	revision := drift.Revision{ExtensionSet: declared, Versions: map[spec.SecretRef]spec.SecretRef{}}
	identity := []string{declared.Digest}
	for _, ref := range SharedSecrets(declared) {
		version, err := r.Secrets.Version(reads, ref)
		if err != nil {
			return revision, err
		}
		revision.Versions[ref] = version
		identity = append(identity, version.String())
	}
	revision.ID = jsonvalue.Digest(identity)
	return revision, nil
}

// SharedSecrets lists the secrets of a declaration whose URL is the same for all targets.
func SharedSecrets(declared *spec.ExtensionSet) []spec.SecretRef {
	return slices.DeleteFunc(secretsIn(declared), spec.SecretRef.Varies)
}

func secretsIn(declared *spec.ExtensionSet) []spec.SecretRef {
	var refs []spec.SecretRef
	for _, extension := range declared.Extensions {
		refs = append(refs, secretsOf(declared, extension)...)
	}
	return refs
}

func secretsOf(declared *spec.ExtensionSet, extension spec.Extension) []spec.SecretRef {
	var refs []spec.SecretRef
	for _, name := range extension.SecretNames {
		refs = append(refs, declared.Secrets[name])
	}
	if extension.FromKeyVault != nil {
		refs = append(refs, extension.FromKeyVault.Secret)
	}
	return refs
}
