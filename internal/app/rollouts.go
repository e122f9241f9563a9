package app

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/user"
	"slices"
	"strings"
	"time"

	"holdfast/internal/config"
	"holdfast/internal/drift"
	"holdfast/internal/message"
	"holdfast/internal/phrase"
	"holdfast/internal/spec"
	"holdfast/internal/state"
	"holdfast/reconcile"
	"holdfast/reconcile/desired"
	"holdfast/reconcile/rollout"
	"holdfast/reconcile/secrets"
)

// ErrNoRollout reports a name that no rollout on record has.
var ErrNoRollout = errors.New("no rollout is on record")

// fitsRollout reports whether what a person has typed, KIND/NAME or NAME, stands for a rollout's name.
func fitsRollout(typed, name string) bool {
	title := state.Title(name)
	_, bare, _ := strings.Cut(title, "/")
	return strings.EqualFold(typed, title) || strings.EqualFold(typed, bare)
}

// RolloutNames lists, as KIND/NAME, the declarations that have a rollout on record.
func (a *App) RolloutNames(ctx context.Context) (names []string, err error) {
	lineages, err := a.Records.Lineages(ctx)
	for _, lineage := range lineages {
		if !lineage.Withdrawn && lineage.Current() != nil {
			names = append(names, state.Title(lineage.Name))
		}
	}
	return names, err
}

// Rollout says how a declaration's current revision stands, and then its rotations that are under way.
func (a *App) Rollout(ctx context.Context, typed string) ([]rollout.Status, error) {
	lineages, err := a.Records.Lineages(ctx)
	if err != nil {
		return nil, err
	}
	var known, fitting []string
	var found *state.Lineage
	for _, lineage := range lineages {
		if lineage.Withdrawn || lineage.Current() == nil {
			continue
		}
		known = append(known, state.Title(lineage.Name))
		if fitsRollout(typed, lineage.Name) {
			fitting = append(fitting, state.Title(lineage.Name))
			found = lineage
		}
	}
	switch {
	case len(fitting) > 1:
		return nil, fmt.Errorf("%s is ambiguous; name one of %s", typed, phrase.Or(fitting))
	case len(known) == 0:
		return nil, fmt.Errorf("%w in %s; check HOLDFAST_STATE, or wait for a sweep or an apply", ErrNoRollout, a.State)
	case found == nil:
		return nil, fmt.Errorf("%w for %s, only for %s",
			ErrNoRollout, typed, phrase.List(slices.Sorted(slices.Values(known)), 10))
	}
	statuses, err := rollout.StatusOf(ctx, a.Records, found, a.Now())
	if err == nil && len(statuses) == 0 {
		err = fmt.Errorf("%w for %s", ErrNoRollout, typed)
	}
	return statuses, err
}

// CurrentDeclarations loads the declarations that whoever uses this state goes by.
// It returns nil if nothing says where those are.
func (a *App) CurrentDeclarations(ctx context.Context) (*spec.Declarations, error) {
	shared, err := a.Records.Fleet(ctx)
	if err != nil {
		return nil, err
	}
	location := a.Settings.Declarations
	if deployed := shared.Deployment; deployed != nil && (config.IsURL(deployed.Source) || location == "") {
		location = deployed.Source
	}
	if location == "" {
		return nil, nil
	}
	source, err := a.Source(location)
	if err != nil {
		return nil, err
	}
	if !source.IsPublished() {
		return source.Load(ctx, true)
	}
	version, err := source.CurrentVersion(ctx, shared)
	if err != nil {
		return nil, err
	}
	return version.Declarations, nil
}

// Uncounted returns the status of a declaration that has changed since the rollout on record, which may be nil.
// It returns nil if it has not. So nobody who has just published is told that the rollout before is done.
func Uncounted(declarations *spec.Declarations, typed string, recorded *rollout.Status) *rollout.Status {
	if recorded != nil {
		typed = recorded.Name
	}
	name, digest := "", ""
	for _, set := range declarations.ExtensionSets {
		stillUndone := recorded != nil && recorded.Status == rollout.RolledBack &&
			recorded.Edit() == desired.EditOf(set)
		if fitsRollout(typed, set.Name) && !stillUndone {
			name, digest = state.Title(set.Name), set.Digest
		}
	}
	for _, declared := range declarations.Targets {
		config, isConfig := declared.(*spec.CloudConfig)
		if isConfig && recorded != nil && recorded.Status == rollout.RolledBack && recorded.Edit() == config.Edit() {
			continue
		}
		if head := declared.Head(); recorded != nil && fitsRollout(typed, head.ID().String()) {
			name, digest = head.ID().String(), head.Digest
		}
	}
	if name == "" || recorded != nil && recorded.Digest() == digest {
		return nil
	}
	return uncounted(name, "it has a new revision")
}

// UncountedRotation is Uncounted for a rollout that has ended, and one of whose secrets has a newer version.
// So nobody who has just stored one is told that the earlier one is out of use.
// It cannot see a secret that varies by target.
func (a *App) UncountedRotation(
	ctx context.Context,
	declarations *spec.Declarations,
	recorded *rollout.Status,
) (*rollout.Status, error) {
	delivered := recorded.Secrets()
	staysSo := recorded.Status == rollout.RolledBack || recorded.EditAborted || recorded.IsAudited()
	if !recorded.Ended || staysSo || len(delivered) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, askWithin)
	defer cancel()
	for _, ref := range sharedSecrets(declarations, recorded.Name) {
		if ref.Version != "" {
			continue
		}
		latest, err := a.Vaults.Secret(ctx, ref)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", ref, err)
		}
		if !slices.Contains(delivered, latest.Ref) {
			return uncounted(recorded.Name, "the secret "+ref.Name+" has a new version"), nil
		}
	}
	return nil, nil
}

func sharedSecrets(declarations *spec.Declarations, title string) []spec.SecretRef {
	for _, set := range declarations.ExtensionSets {
		if state.Title(set.Name) == title {
			return desired.SharedSecrets(set)
		}
	}
	for _, config := range spec.All[*spec.CloudConfig](declarations.Targets) {
		if config.ID().String() == title {
			return slices.Collect(maps.Values(config.SecretRefs))
		}
	}
	return nil
}

func uncounted(name, news string) *rollout.Status {
	return &rollout.Status{
		Name:   name,
		Status: rollout.Progressing,
		Code:   drift.AwaitingCount,
		Reason: news + ", which no sweep or apply has taken up yet",
		Waves:  []rollout.WaveStatus{},
	}
}

// Actor names who is running this command: the user and the machine,
// and on a deployment's state their identity in Azure.
func (a *App) Actor(ctx context.Context) string {
	name := cmp.Or(os.Getenv("GITHUB_ACTOR"), os.Getenv("BUILD_REQUESTEDFOR"))
	if account, err := user.Current(); name == "" && err == nil {
		name = account.Username
	}
	name = cmp.Or(name, "somebody")
	if host, err := os.Hostname(); err == nil {
		name += "@" + host
	}
	if !config.IsURL(a.State) {
		return name
	}
	ctx, cancel := context.WithTimeout(ctx, askWithin)
	defer cancel()
	if compute, err := a.Compute(); err == nil {
		if principal, err := compute.Principal(ctx); err == nil && principal != "" {
			name += " (" + principal + ")"
		}
	}
	return name
}

// CheckWayBack returns a *rollout.Refusal if an undo could not restore all.
// Doubts are secrets that the caller cannot check.
func (a *App) CheckWayBack(ctx context.Context, way *rollout.WayBack) (doubts []string, err error) {
	return desired.CheckWayBack(ctx, way, rollout.NewService(a.Records),
		secrets.NewReader(a.Vaults, &spec.Declarations{}))
}

// HasHandlers reports whether a deployment uses this state.
func (a *App) HasHandlers(ctx context.Context) (bool, error) {
	shared, err := a.Records.Fleet(ctx)
	return err == nil && shared.Deployment != nil, err
}

// AskForSweep has the handlers take up a change to a rollout now. It reports false if none use this state.
func (a *App) AskForSweep(ctx context.Context) (deployed bool, err error) {
	deployed, err = a.HasHandlers(ctx)
	if !deployed {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, askWithin)
	defer cancel()
	return true, a.Queue.Send(ctx,
		reconcile.Envelope("sweep-"+rand.Text(), time.Time{}, message.Message{Type: message.Sweep}))
}
