package app

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"holdfast/internal/azure"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
	"holdfast/internal/state/store"
)

const (
	secretAccessKey = "secret-access.json"
	// secretProbeTime leaves time to store the result when a vault does not answer.
	secretProbeTime = 10 * time.Second
)

// SecretAccess is which secrets the handlers could read at their last sweep.
// Nobody else can find that out: it rests on their roles and on their network.
type SecretAccess struct {
	Format int       `json:"format"`
	At     time.Time `json:"at"`
	// Secrets has an entry for each URL that was tried.
	Secrets map[string]SecretRead `json:"secrets"`
}

// SecretRead is how one read ended. It holds nothing of the value.
type SecretRead struct {
	Failure string `json:"failure,omitempty"`
}

// RecordSecretAccess reads the secrets as this process, and stores which it could.
func (a *App) RecordSecretAccess(ctx context.Context, refs []spec.SecretRef) error {
	if len(refs) == 0 {
		return nil
	}
	probing, cancel := context.WithTimeout(ctx, secretProbeTime)
	defer cancel()
	reads := make([]SecretRead, len(refs))
	var group errgroup.Group
	group.SetLimit(8)
	for i, ref := range refs {
		group.Go(func() error {
			_, err := a.Vaults.Secret(probing, ref)
			if err != nil {
				reads[i].Failure = azure.OneLine(err.Error())
			}
			return nil
		})
	}
	_ = group.Wait() // each failure is kept beside its secret

	access := SecretAccess{Format: 1, At: a.Now().UTC(), Secrets: map[string]SecretRead{}}
	for i, ref := range refs {
		access.Secrets[ref.String()] = reads[i]
	}
	_, version, err := a.Documents.Get(ctx, secretAccessKey)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	_, err = a.Documents.Put(ctx, secretAccessKey, jsonvalue.Encode(access), version)
	return err
}

// SecretAccess returns what the handlers last recorded, which may be nothing.
func (a *App) SecretAccess(ctx context.Context) (access SecretAccess, err error) {
	data, _, err := a.Documents.Get(ctx, secretAccessKey)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return access, nil
	case err != nil:
		return access, err
	}
	err = json.Unmarshal(data, &access)
	return access, err
}
