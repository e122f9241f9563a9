// Package secrets reads secrets from Key Vault for the engine, and keeps them out of all that it shows and stores.
package secrets

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/secret"
	"holdfast/internal/spec"
	"holdfast/reconcile/lazy"
)

// Error is a secret that cannot be had.
type Error struct {
	ref spec.SecretRef
	err error
}

func (e *Error) Error() string { return fmt.Sprintf("cannot read the secret %s: %v", e.ref, e.err) }

func (e *Error) Unwrap() error { return e.err }

// IsUnreadable reports whether an error is about a secret.
func IsUnreadable(err error) bool {
	_, is := errors.AsType[*Error](err)
	return is
}

// IsRefused reports whether a secret will stay unreadable until a person acts.
func IsRefused(err error) bool {
	if !IsUnreadable(err) {
		return false
	}
	class := azure.AsError(err).Kind
	return class == azure.Denied || class == azure.Invalid || class == azure.Gone
}

// IsRevoked reports whether a secret is disabled or gone, whoever asks for it.
func IsRevoked(err error) bool {
	fault := azure.AsError(err)
	return IsUnreadable(err) && (fault.Kind == azure.Gone || fault.InnerCode == azure.SecretDisabled)
}

// Reader reads each secret once. It serves one pass, plan or sweep, so that no write rests on an old reading.
type Reader struct {
	// Given holds versions by URL.
	// They spare the parts of a sweep, which write nothing, from reading each secret again.
	Given map[string]string

	vaults       *azure.Vaults
	declarations *spec.Declarations
	secrets      lazy.Map[spec.SecretRef, azure.Secret]
	versions     lazy.Map[spec.SecretRef, spec.SecretRef]
}

// NewReader returns a reader that has read nothing.
func NewReader(vaults *azure.Vaults, declarations *spec.Declarations) *Reader {
	return &Reader{vaults: vaults, declarations: declarations}
}

// Read returns a secret.
func (r *Reader) Read(ctx context.Context, ref spec.SecretRef) (azure.Secret, error) {
	return r.secrets.At(ref).Load(ctx, r.fetch(ref))
}

// Secret is Read for a planner.
func (r *Reader) Secret(reads *lazy.Reads, ref spec.SecretRef) (azure.Secret, error) {
	return r.secrets.At(ref).Get(reads, r.fetch(ref))
}

func (r *Reader) fetch(ref spec.SecretRef) func(context.Context) (azure.Secret, error) {
	return func(ctx context.Context) (azure.Secret, error) {
		read, err := r.vaults.Secret(ctx, ref)
		if err != nil {
			return read, &Error{ref, err}
		}
		if read.Ref != ref {
			// Whoever asks for it by its version gets the same reading.
			_, _ = r.secrets.At(read.Ref).Load(ctx, func(context.Context) (azure.Secret, error) { return read, nil })
		}
		return read, nil
	}
}

// ReadVersion returns a secret's reference with the version that it has now.
func (r *Reader) ReadVersion(ctx context.Context, ref spec.SecretRef) (spec.SecretRef, error) {
	return r.versions.At(ref).Load(ctx, r.fetchVersion(ref))
}

// Version is ReadVersion for a planner.
func (r *Reader) Version(reads *lazy.Reads, ref spec.SecretRef) (spec.SecretRef, error) {
	return r.versions.At(ref).Get(reads, r.fetchVersion(ref))
}

func (r *Reader) fetchVersion(ref spec.SecretRef) func(context.Context) (spec.SecretRef, error) {
	return func(ctx context.Context) (spec.SecretRef, error) {
		if version, given := r.Given[ref.String()]; given {
			return spec.SecretRef{Host: ref.Host, Name: ref.Name, Version: version}, nil
		}
		read, err := r.Read(ctx, ref)
		return read.Ref, err
	}
}

// Latest lists the versions that were found for the secrets that are declared without one.
func (r *Reader) Latest() []spec.SecretRef {
	var latest []spec.SecretRef
	for declared, found := range r.versions.All {
		if declared.Version == "" {
			latest = append(latest, found)
		}
	}
	slices.SortFunc(latest, drift.CompareSecrets)
	return latest
}

// Payload adds an extension's whole protected settings to its body. Whether
// Azure keeps ones that are left out is not known, so they are always sent.
func (r *Reader) Payload(
	ctx context.Context,
	body fleet.Extension,
	desired *drift.DesiredExtension,
) (azure.Payload, error) {
	payload := azure.Payload{Extension: body}
	if desired == nil || desired.ProtectedSettings == nil {
		return payload, nil
	}
	values := map[string]secret.Value{}
	for name, ref := range desired.Secrets {
		read, err := r.Read(ctx, ref)
		if err != nil {
			return payload, err
		}
		values[name] = read.Value
	}
	reveal := func(name string) string { return values[name].Reveal() }
	filled := jsonvalue.MapStrings(desired.ProtectedToSend(), func(_, text string) string {
		return spec.ReplaceSecrets(text, reveal)
	})
	payload.Protected = secret.New(string(filled))
	return payload, nil
}
