package desired

import (
	"context"
	"maps"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/lazy"
	"holdfast/reconcile/rollout"
	"holdfast/reconcile/secrets"
)

// description is what a revision delivers, whatever its name, its match and its waves.
type description struct {
	set *state.StoredSet
	// edit leaves out the versions of secrets, and content has them.
	edit, content string
}

func describe(revision drift.Revision) description {
	set := storedSet(revision)
	var versions []string
	for _, extension := range set.Extensions {
		for _, ref := range set.SecretsOf(extension) {
			versions = append(versions, ref.String())
		}
	}
	slices.Sort(versions)
	edit := EditOf(revision.ExtensionSet)
	return description{set: set, edit: edit, content: jsonvalue.Digest(append(versions, edit))}
}

// EditOf digests what a declaration delivers, as it is written.
func EditOf(declared *spec.ExtensionSet) string {
	var parts []string
	for _, extension := range declared.Extensions {
		own := []string{jsonvalue.Digest(extension)}
		for _, ref := range secretsOf(declared, extension) {
			own = append(own, ref.String())
		}
		parts = append(parts, jsonvalue.Digest(own))
	}
	slices.Sort(parts)
	parts = append(parts, string(declared.Write))
	if declared.Undeclared == spec.Remove {
		parts = append(append(parts, string(spec.Remove)), declared.Keep...)
	}
	return jsonvalue.Digest(parts)
}

func withOwnSecrets(content string, own drift.Revision) string {
	parts := []string{content}
	for _, version := range slices.SortedFunc(maps.Values(own.Versions), drift.CompareSecrets) {
		parts = append(parts, version.String())
	}
	return jsonvalue.Digest(parts)
}

// storedSet keeps protected settings only if they refer to Key Vault and hold no
// literal that looks like a secret: any others may themselves be the secret.
func storedSet(revision drift.Revision) *state.StoredSet {
	versioned := func(ref spec.SecretRef) spec.SecretRef {
		if version, known := revision.Versions[ref]; known {
			return version
		}
		return ref // it varies by target
	}
	set := &state.StoredSet{
		Match:    revision.Match,
		Exclude:  revision.Exclude,
		Mode:     revision.Mode,
		Write:    revision.Write,
		Varies:   revision.Varies,
		Secrets:  map[string]spec.SecretRef{},
		Withheld: map[string]string{},
	}
	for _, extension := range revision.Extensions {
		for _, name := range extension.SecretNames {
			set.Secrets[name] = versioned(revision.Secrets[name])
		}
		if vault := extension.FromKeyVault; vault != nil {
			extension.FromKeyVault = &spec.FromKeyVault{Secret: versioned(vault.Secret), SourceVault: vault.SourceVault}
		}
		if extension.ProtectedSettings != nil && (extension.LiteralSecret || len(extension.SecretNames) == 0) {
			set.Withheld[extension.Name] = jsonvalue.Digest(extension.ProtectedSettings)
			extension.ProtectedSettings = nil
		}
		set.Extensions = append(set.Extensions, extension)
	}
	return set
}

// Rollout returns a revision as the rollout service knows it.
func (r *Resolver) Rollout(revision *Revision) *rollout.Revision {
	known := &rollout.Revision{
		Name:        revision.Name,
		ID:          revision.ID,
		Policy:      revision.Rollout,
		Scope:       r.scopeOf(revision.ExtensionSet),
		Base:        revision.Base,
		Full:        revision.Full,
		Content:     revision.described.content,
		FullContent: revision.fullContent,
		Digest:      revision.Digest,
		Edit:        revision.described.edit,
		Set:         revision.described.set,
		IsDeclared:  r.IsDeclared,
		Earlier:     r.earlier,

		Declared:      func() []string { return Names(r.Declarations.ExtensionSets) },
		FollowRenames: r.passOnLineages,
	}
	if revision.Rollback != nil {
		known.Undoes = revision.Rollback.Undone
	}
	if revision.Rollout.RollsBack {
		known.RollBack = func(ctx context.Context, action state.Action) (bool, error) {
			return r.RollBack(ctx, known.Ref(), action)
		}
	}
	return known
}

// IsDeclared reports whether there is a declaration that a rollout's name stands for.
func (r *Resolver) IsDeclared(name string) bool {
	if id, err := fleet.ParseID(name); err == nil && id.IsDeclaration() {
		return r.Declarations.Target(id) != nil
	}
	return r.Declarations.ExtensionSet(name) != nil
}

func (r *Resolver) scopeOf(declared *spec.ExtensionSet) state.Scope {
	if scope, known := r.scopes.Load(declared.Name); known {
		return scope.(state.Scope)
	}
	// The rotations that it comes after are found in the subscriptions of their own declarations.
	reaching := []*spec.ExtensionSet{declared}
	for _, name := range declared.Rollout.After {
		earlier := r.Declarations.ExtensionSet(name)
		if slices.ContainsFunc(secretsIn(earlier), spec.SecretRef.Varies) {
			reaching = append(reaching, earlier)
		}
	}
	scope := state.Scope{UnreadGroups: r.unreadGroups(declared), Parts: r.PoolsOf(declared)}
	for _, subscription := range slices.Sorted(slices.Values(r.Subscriptions)) {
		mayMatch := func(set *spec.ExtensionSet) bool { return set.MayMatch(fleet.ID{Subscription: subscription}) }
		if slices.ContainsFunc(reaching, mayMatch) {
			scope.Subscriptions = append(scope.Subscriptions, subscription)
		}
	}
	comesAfter := func(other *spec.ExtensionSet) bool { return slices.Contains(other.Rollout.After, declared.Name) }
	ordered := len(declared.Rollout.Waves) > 0 || slices.ContainsFunc(r.Declarations.ExtensionSets, comesAfter)
	scope.AwaitsParts = ordered && len(scope.Parts) > 0
	r.scopes.Store(declared.Name, scope)
	return scope
}

// PoolsOf lists the pools of single machines that an ExtensionSet is enforced on, by state.MemberKey.
func (r *Resolver) PoolsOf(declared *spec.ExtensionSet) map[string]state.Counted {
	pools := map[string]state.Counted{}
	for _, cluster := range spec.All[*spec.Cluster](r.Declarations.Targets) {
		if declared.Mode == spec.Audit || cluster.Mode == spec.Audit || r.PausedAlone(cluster.ID()) {
			continue
		}
		for _, pool := range cluster.SinglePools() {
			set := cluster.ScaleSet(pool)
			if declared.Matches(set) && slices.Contains(r.Subscriptions, set.ID.Subscription) &&
				!r.PausedAlone(set.ID) {
				place := (&rollout.Revision{Policy: declared.Rollout}).PlaceOfPart(set)
				pools[state.MemberKey(set.ID)] = place.Counted(state.Waiting)
			}
		}
	}
	return pools
}

func (r *Resolver) earlier(reads *lazy.Reads, name string) (*rollout.Revision, error) {
	revision, err := r.Shared(reads, r.Declarations.ExtensionSet(name))
	if secrets.IsRefused(err) {
		return nil, rollout.ErrUnknownRevision
	}
	if err != nil {
		return nil, err
	}
	return r.Rollout(revision), nil
}
