package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"holdfast/internal/azure"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
)

// askWithin is how long a Finder waits, in all, for Azure; and again for the declarations.
const askWithin = 5 * time.Second

// Finder checks that the targets of a pause or a re-sync exist, while whoever
// named them can still be told. An outage only leaves a target unchecked.
// It serves one command or request.
type Finder struct {
	app *App
	// mustMatch refuses a target in which nothing is declared.
	mustMatch bool
	lister    lister
	deadline  time.Time
	enforced  *enforced
}

// enforced is one reading of the declarations.
type enforced struct {
	declarations *spec.Declarations
	location     string
	err          error
}

// Found is a target that is not known to be mistyped.
type Found struct {
	fleet.Target
	// Unchecked says why it is not known to exist either.
	Unchecked error
}

// Targets returns the targets that were found.
func Targets(found []Found) []fleet.Target {
	targets := make([]fleet.Target, len(found))
	for i := range found {
		targets[i] = found[i].Target
	}
	return targets
}

// PauseFinder returns a Finder that takes whatever exists, since a declaration may come to match it.
func (a *App) PauseFinder() *Finder { return &Finder{app: a, lister: lister{app: a}} }

// ResyncFinder returns a Finder that takes only what a handler would act on.
func (a *App) ResyncFinder() *Finder {
	return &Finder{app: a, lister: lister{app: a}, mustMatch: true}
}

// OnRecord returns a target if the state alone shows that Holdfast manages it.
func (f *Finder) OnRecord(ctx context.Context, text string) (fleet.Target, bool) {
	target, err := resolve(ctx, text, f.app.InRecords)
	return target, err == nil && f.checkWatched(ctx, target) == nil && f.app.manages(ctx, target)
}

// FindAll returns the targets that may be right, and an error for those that are wrong.
func (f *Finder) FindAll(ctx context.Context, texts []string) (all []Found, mistakes error) {
	for _, text := range texts {
		found, err := f.find(ctx, text)
		if err != nil {
			mistakes = errors.Join(mistakes, err)
		} else if !slices.ContainsFunc(all, func(other Found) bool { return other.Target == found.Target }) {
			all = append(all, found)
		}
	}
	return all, mistakes
}

func (f *Finder) find(ctx context.Context, text string) (Found, error) {
	target, err := resolve(ctx, text, f.lookUp)
	if err != nil {
		return Found{}, err
	}
	if err := f.checkWatched(ctx, target); err != nil {
		return Found{}, err
	}
	switch {
	case f.app.manages(ctx, target):
		return Found{Target: target}, nil
	case target.Set != "" || target.ID.IsDeclaration():
		return f.findDeclaration(ctx, target)
	}
	return f.findScope(ctx, target)
}

// Declares reports whether the current declarations can be read, and have the target among them.
func (f *Finder) Declares(ctx context.Context, target fleet.Target) bool {
	declarations := f.declarations(ctx).declarations
	return declarations != nil &&
		(declarations.ExtensionSet(target.Set) != nil || declarations.Target(target.ID) != nil)
}

func (f *Finder) lookUp(ctx context.Context, name fleet.ShortName) (fleet.ID, error) {
	current, _, err := f.app.recorded(ctx, name)
	if err == nil && len(current) > 0 {
		return Choose(name, current, "on record")
	}
	of, _ := fleet.ParseType(string(name.Type)) // a scale set, unless the name says otherwise
	if fleet.IsSubscription(name.Subscription) {
		return fleet.ID{Type: of, Subscription: name.Subscription, Group: name.Group, Name: name.Name}, nil
	}
	scopes := scopesOf(f.app.Settings.Subscriptions, name, of)
	if len(f.app.Settings.ManagementGroups) == 0 && len(scopes) == 1 && scopes[0].IsResource() {
		return scopes[0], nil
	}
	ctx, cancel := f.limit(ctx)
	defer cancel()
	return f.lister.lookUp(ctx, name)
}

func (f *Finder) findDeclaration(ctx context.Context, target fleet.Target) (Found, error) {
	current := f.declarations(ctx)
	switch {
	case current.err != nil:
		return unchecked(target, current.err), nil
	case !f.Declares(ctx, target):
		return Found{}, fmt.Errorf("no declaration is called %s in %s; check its spelling", target, current.location)
	case !f.mustMatch || target.Set == "" || !f.app.Settings.HasScope():
		return Found{Target: target}, nil
	}
	declared := current.declarations.ExtensionSet(target.Set)
	ctx, cancel := f.limit(ctx)
	defer cancel()
	watched, err := f.lister.watched(ctx)
	if err != nil {
		return unchecked(target, err), nil
	}
	for _, subscription := range watched {
		scope := fleet.ID{Subscription: subscription}
		if !declared.MayMatch(scope) {
			continue
		}
		matched, err := f.lister.anyMatched(ctx, declared, scope)
		if err != nil {
			return unchecked(target, err), nil
		}
		if matched {
			return Found{Target: target}, nil
		}
	}
	return Found{}, fmt.Errorf("%s matches no target", target)
}

// findScope is for a resource, a resource group or a subscription.
func (f *Finder) findScope(ctx context.Context, target fleet.Target) (Found, error) {
	limited, cancel := f.limit(ctx)
	defer cancel()
	_, err := f.lister.list(limited, target.ID, target.ID.Type)
	missing := isGone(err) || err != nil && azure.AsError(err).Code == "SubscriptionNotFound"
	switch {
	case err != nil && !missing:
		return unchecked(target, err), nil
	case !missing && !f.mustMatch:
		return Found{Target: target}, nil
	}
	current := f.declarations(ctx)
	switch {
	case current.err == nil && declaresIn(current.declarations, target.ID):
		return Found{Target: target}, nil
	case missing:
		return Found{}, fmt.Errorf("%s does not exist; check its spelling", target)
	case current.err != nil:
		return unchecked(target, current.err), nil
	}
	for _, declared := range current.declarations.ExtensionSets {
		matched, err := f.lister.anyMatched(limited, declared, target.ID)
		if err != nil {
			return unchecked(target, err), nil
		}
		if matched {
			return Found{Target: target}, nil
		}
	}
	return Found{}, fmt.Errorf("no declaration in %s matches %s", current.location, target)
}

// declaresIn reports whether a scope holds a Cluster, or another declaration that is a target of its own.
func declaresIn(declarations *spec.Declarations, scope fleet.ID) bool {
	return slices.ContainsFunc(declarations.Targets, func(declared spec.Declared) bool {
		return slices.ContainsFunc(declared.Head().Scopes, scope.Contains)
	})
}

func unchecked(target fleet.Target, cause error) Found {
	return Found{Target: target, Unchecked: fmt.Errorf("%s could not be checked: %w", target, cause)}
}

// limit gives all the questions to Azure one deadline, which starts with the first.
func (f *Finder) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if f.deadline.IsZero() {
		f.deadline = time.Now().Add(askWithin)
	}
	return context.WithDeadline(ctx, f.deadline)
}

func (f *Finder) declarations(ctx context.Context) *enforced {
	if f.enforced == nil {
		ctx, cancel := context.WithTimeout(ctx, askWithin)
		defer cancel()
		f.enforced = f.app.readEnforced(ctx)
	}
	return f.enforced
}

// readEnforced reads the handlers' declarations or, where there are no handlers, those that the settings name.
func (a *App) readEnforced(ctx context.Context) *enforced {
	location := a.Settings.Declarations
	shared, err := a.Records.Fleet(ctx)
	if err == nil && shared.Deployment != nil {
		location = shared.Deployment.Source
	}
	source, err := a.Source(location)
	if err != nil {
		return &enforced{err: err}
	}
	declarations, err := source.Load(ctx, true)
	if err != nil {
		return &enforced{err: errors.New("the declarations cannot be read: " + azure.OneLine(err.Error()))}
	}
	declarations, err = a.Place(ctx, declarations)
	if err != nil {
		return &enforced{err: err}
	}
	return &enforced{declarations: declarations, location: source.Location}
}

// manages reports whether the state has an open record of something in a target.
// A state that cannot be read shows nothing, and the caller then asks elsewhere.
func (a *App) manages(ctx context.Context, target fleet.Target) bool {
	if target.Set != "" {
		// What the sweeps counted spares reading every record.
		sweeps, _ := a.sweeps(ctx)
		if len(sweeps) > 0 {
			return slices.ContainsFunc(sweeps, func(s *state.Coverage) bool {
				return fleet.HasName(s.Matching, target.Set)
			})
		}
	}
	keys := []string{state.TargetKey(target.ID)}
	if target.ID.Name == "" {
		keys, _ = a.Records.TargetKeys(ctx, target.ID.Subscription)
	}
	const atOnce = 64
	for some := range slices.Chunk(keys, atOnce) {
		records, err := a.readRecords(ctx, some)
		open := func(r *state.Record) bool { return r.Status != "" && target.Covers(r.Target, r.Sets) }
		if err == nil && slices.ContainsFunc(records, open) {
			return true
		}
	}
	return false
}
