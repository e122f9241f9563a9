package desired

import (
	"context"
	"fmt"
	"slices"

	"holdfast/internal/drift"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile/lazy"
	"holdfast/reconcile/rollout"
	"holdfast/reconcile/secrets"
)

// This file gives targets an earlier revision: after an undo, and to a new target until its turn comes.

// currentSet is a declaration, or what stands in for it while it is rolled back.
type currentSet struct {
	set      *spec.ExtensionSet
	rollback *state.Rollback
	// previous is then the revision before, as it was stored.
	previous *state.StoredSet
}

func (r *Resolver) current(reads *lazy.Reads, declared *spec.ExtensionSet) (currentSet, error) {
	return r.currents.At(declared.Name).Get(reads, func(ctx context.Context) (currentSet, error) {
		rollback, err := r.rollbackOf(ctx, declared)
		if err != nil || rollback == nil {
			return currentSet{set: declared}, err
		}
		previous := &state.StoredSet{Write: declared.Write}
		if rollback.To != "" {
			description, err := r.Records.Description(ctx, state.RevisionRef{Name: rollback.Name, ID: rollback.To})
			if err != nil {
				return currentSet{}, err
			}
			if description.Set == nil {
				return currentSet{}, fmt.Errorf("%w: that of the revision which %s is rolled back to is missing; "+
					"change the declaration", state.ErrUnreadable, state.Title(declared.Name))
			}
			previous = description.Set
		}
		return currentSet{set: wayBack(declared, previous, rollback), rollback: rollback, previous: previous}, nil
	})
}

// rollbackOf finds the rollback of a declaration, under this name or an earlier one, while it declares what was undone.
func (r *Resolver) rollbackOf(ctx context.Context, declared *spec.ExtensionSet) (*state.Rollback, error) {
	all, err := r.rollbacks.Load(ctx, r.Records.Rollbacks)
	if err != nil {
		return nil, err
	}
	for _, rollback := range all.Rollbacks {
		if rollback.Edit != EditOf(declared) {
			continue
		}
		isOwn, err := r.isUndoneBy(ctx, declared, rollback)
		if err != nil {
			return nil, err
		}
		if !isOwn {
			continue
		}
		if rollback.Content == "" {
			return &rollback, nil
		}
		// Only a secret was new. Yet another version of it is another revision.
		versioned, err := lazy.Do(ctx, func(reads *lazy.Reads) (drift.Revision, error) {
			return r.withVersions(reads, declared)
		})
		if secrets.IsRefused(err) || err == nil && describe(versioned).content == rollback.Content {
			return &rollback, nil
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// wayBack keeps a declaration's scope, caps and windows.
// It waits for no wave, soak or approval, and removes nothing undeclared.
func wayBack(declared *spec.ExtensionSet, previous *state.StoredSet, rollback *state.Rollback) *spec.ExtensionSet {
	set := restore(declared, previous)
	set.Digest = jsonvalue.Digest([]string{"undo", declared.Name, rollback.Undone, rollback.At.UTC().String()})
	set.Undeclared = spec.Keep
	set.Rollout.Waves = nil
	set.Rollout.Soak = 0
	set.Rollout.After = nil
	set.Rollout.RollsBack = false
	return set
}

// restore returns a declaration with the extensions of an earlier revision.
// It leaves out those whose protected settings were not stored, and have changed since.
func restore(declared *spec.ExtensionSet, previous *state.StoredSet) *spec.ExtensionSet {
	set := *declared
	set.Write = previous.Write
	set.Varies = previous.Varies
	set.Secrets = previous.Secrets
	set.Extensions = nil
	for _, extension := range previous.Extensions {
		if digest, withheld := previous.Withheld[extension.Name]; withheld {
			same := func(e spec.Extension) bool {
				return e.ProtectedSettings != nil && jsonvalue.Digest(e.ProtectedSettings) == digest
			}
			i := slices.IndexFunc(declared.Extensions, same)
			if i < 0 {
				continue
			}
			extension.ProtectedSettings = declared.Extensions[i].ProtectedSettings
			extension.LiteralSecret = declared.Extensions[i].LiteralSecret
		}
		set.Extensions = append(set.Extensions, extension)
	}
	return &set
}

// Fallback returns what a target that never had a declaration takes of it until its turn
// comes: the extensions of the last revision to have finished, if that would have matched it.
func (r *Resolver) Fallback(reads *lazy.Reads, revision *Revision, target Target) ([]*drift.DesiredExtension, error) {
	if revision.Unreadable != nil || revision.Invalid != nil {
		return nil, nil
	}
	previous, err := r.Rollouts.Fallback(reads, r.Rollout(revision))
	if err != nil || previous == nil {
		return nil, err
	}
	if reach := r.reachOf(previous); !reach.Matches(target.Set) || reach.UnknownGroup(target.Set, target.Now) != "" {
		return nil, nil
	}
	earlier, err := r.resolve(reads, restore(revision.ExtensionSet, previous))
	if err == nil {
		earlier, err = r.fillIn(reads, earlier, target)
	}
	if secrets.IsRefused(err) {
		return nil, nil // it has been revoked
	}
	if err != nil {
		return nil, err
	}
	return earlier.Desired, nil
}

// RolledBack returns the condition of a target whose declaration is rolled back.
func RolledBack(rollback *state.Rollback, name string) drift.Condition {
	renamed := *rollback
	renamed.Name = name
	return drift.Condition{
		Status:  drift.Drifted,
		Code:    drift.RolledBack,
		Subject: name,
		Message: rollout.RollbackMessage(renamed),
	}
}
