package cloudconfig

import (
	"context"
	"slices"

	"holdfast/internal/state"
	"holdfast/reconcile/desired"
	"holdfast/reconcile/secrets"
)

// readCurrent finds the current revision, and reads its secrets.
func (o *observer) readCurrent(ctx context.Context) error {
	all, err := o.request.Records.Rollbacks(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(all.Rollbacks, func(r state.Rollback) bool {
		isOwn := r.Name == o.config.ID().String() || o.scratch.hasGivenUp(o.declarations, r.Name)
		return r.File != nil && isOwn && r.Edit == o.config.Edit()
	})
	if i >= 0 && all.Rollbacks[i].Content == "" {
		return o.goBack(ctx, &all.Rollbacks[i])
	}

	o.secrets, err = readSecrets(ctx, o.request, o.config.SecretRefs)
	if err == nil {
		o.current = newRevision(o.config, o.secrets)
	}
	// Only a secret was new. It may have been disabled since, and yet another version of it is another revision.
	if i >= 0 && (secrets.IsRefused(err) || err == nil && o.current.ID == all.Rollbacks[i].Content) {
		return o.goBack(ctx, &all.Rollbacks[i])
	}
	return err
}

// goBack keeps the declaration's places, caps and windows. It waits for no wave, soak or approval.
func (o *observer) goBack(ctx context.Context, rollback *state.Rollback) (err error) {
	o.secrets, err = readSecrets(ctx, o.request, rollback.File.Secrets)
	if err != nil {
		return err
	}
	o.rollback = rollback
	o.current = &revision{StoredFile: *rollback.File}
	o.current.fill(o.secrets)

	config := *o.config
	config.Rollout.Waves = nil
	config.Rollout.Soak = 0
	config.Rollout.After = nil
	config.Rollout.RollsBack = false
	o.config = &config
	return nil
}

// undone is the ID of the rollout that is taken back, or "".
func (o *observation) undone() string {
	if o.rollback == nil {
		return ""
	}
	return o.rollback.Undone
}

// describeRollout tells the rollout what an undo must know. The plan's state must be final.
func (p *planner) describeRollout() {
	if p.onStack() {
		return // the bootstrap delivers there, and only what is declared
	}
	file := p.current.StoredFile
	file.Whole = p.isWholeEverywhere()
	p.rollout.File = &file
	if p.rollback != nil {
		p.conditions.Add(desired.RolledBack(p.rollback, p.rollout.Name))
		return
	}
	p.rollout.RollBack = func(ctx context.Context, action state.Action) (bool, error) {
		return p.input.ExtensionSets.RollBack(ctx, p.rollout.Ref(), action)
	}
}

// isWholeEverywhere reports whether no place is known, or feared, to have settings that are not declared.
func (p *planner) isWholeEverywhere() bool {
	if secret := p.state.Secret; secret != nil && (secret.Shared || secret.LastApplied != p.current.ID) {
		return false
	}
	return !slices.ContainsFunc(p.pools, func(pool *pool) bool {
		bootstrapped := p.cluster != nil && belongs(p.cluster, pool.set.Tags)
		return !bootstrapped && pool.anyNode(func(n *node) bool { return n.Revision != "" && !n.Whole })
	})
}
