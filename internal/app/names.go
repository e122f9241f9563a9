package app

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"holdfast/internal/azure"
	"holdfast/internal/evidence"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/state"
)

// Lookup turns a short name into the id of the one scale set or machine that it stands for.
type Lookup func(context.Context, fleet.ShortName) (fleet.ID, error)

// StateError reports that a name could not be looked up, because the state cannot be read.
type StateError struct{ error }

func (e *StateError) Unwrap() error { return e.error }

// ErrAmbiguousName reports a short name that fits several resources.
var ErrAmbiguousName = errors.New("several targets are called")

// Resolve reads targets as people type them. Only a short name needs the lookup.
func Resolve(ctx context.Context, texts []string, lookup Lookup) ([]fleet.Target, error) {
	targets := make([]fleet.Target, len(texts))
	problems := make([]error, len(texts))
	for i, text := range texts {
		targets[i], problems[i] = resolve(ctx, text, lookup)
	}
	return targets, errors.Join(problems...)
}

func resolve(ctx context.Context, text string, lookup Lookup) (fleet.Target, error) {
	target, err := fleet.ParseTarget(text)
	name, isShort := fleet.ParseShortName(text)
	if err == nil || !isShort {
		return target, err
	}
	target.ID, err = lookup(ctx, name)
	return target, err
}

// Choose picks the one candidate that a name fits. where says, for an error, where they come from.
func Choose(name fleet.ShortName, candidates []fleet.ID, where string) (fleet.ID, error) {
	var choices []fleet.ID
	for _, id := range candidates {
		if name.Fits(id) && !slices.ContainsFunc(choices, id.Contains) {
			choices = append(choices, id)
		}
	}
	if name.Group != "" && slices.ContainsFunc(choices, fleet.ID.IsScaleSet) {
		choices = slices.DeleteFunc(choices, fleet.ID.IsMachine) // that is how a scale set is printed, and a machine is not
	}
	switch len(choices) {
	case 0:
		return fleet.ID{}, fmt.Errorf(
			"no scale set or machine is called %s %s; check its spelling, and name a declaration as KIND/NAME",
			name, where)
	case 1:
		return choices[0], nil
	}
	lines := make([]string, len(choices))
	for i, id := range choices {
		lines[i] = "  " + fleet.ShortNameOf(id).String()
	}
	slices.Sort(lines)
	return fleet.ID{}, fmt.Errorf("%w %s; name one of these:\n%s", ErrAmbiguousName, name, strings.Join(lines, "\n"))
}

// InRecords is a Lookup among the scale sets that status shows, or else among those that it once did.
func (a *App) InRecords(ctx context.Context, name fleet.ShortName) (fleet.ID, error) {
	current, former, err := a.recorded(ctx, name)
	if err != nil {
		return fleet.ID{}, &StateError{err}
	}
	if len(current) == 0 {
		current = former
	}
	return Choose(name, current, "in the state in "+a.State)
}

// InEvidence returns a Lookup among the scale sets that sweeps listed on a day, and then in the records.
func (a *App) InEvidence(day evidence.Day) Lookup {
	return func(ctx context.Context, name fleet.ShortName) (fleet.ID, error) {
		listed, err := a.Evidence().ScaleSets(ctx, day)
		if err != nil {
			return fleet.ID{}, err
		}
		if !slices.ContainsFunc(listed, name.Fits) {
			return a.InRecords(ctx, name)
		}
		return Choose(name, listed, "on "+string(day))
	}
}

// recorded returns the scale sets of a name that the state knows now, and those that have only a history.
func (a *App) recorded(ctx context.Context, name fleet.ShortName) (current, former []fleet.ID, err error) {
	keys, err := a.Records.TargetKeys(ctx, "")
	if err != nil {
		return nil, nil, err
	}
	stem := keyStem(state.TargetKey(fleet.ID{Name: name.Name}))
	records, err := a.readRecords(ctx, slices.DeleteFunc(keys, func(key string) bool { return keyStem(key) != stem }))
	if err != nil {
		return nil, nil, err
	}
	for _, record := range records {
		switch {
		case !name.Fits(record.Target):
		case record.Status == "":
			former = append(former, record.Target)
		default:
			current = append(current, record.Target)
		}
	}
	sweeps, err := a.sweeps(ctx)
	for _, sweep := range sweeps {
		for _, id := range slices.Concat(sweep.Unmatched, sweep.Excluded) {
			if name.Fits(id) {
				current = append(current, id)
			}
		}
	}
	return current, former, err
}

// keyStem is the part of a record's key that depends only on its target's name.
func keyStem(key string) string {
	file := path.Base(key)
	return file[:strings.LastIndex(file, "-")+1]
}

func (a *App) readRecords(ctx context.Context, keys []string) ([]*state.Record, error) {
	const atOnce = 16
	records := make([]*state.Record, len(keys))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, key := range keys {
		group.Go(func() (err error) {
			records[i], err = a.Records.TargetAt(ctx, key)
			return err
		})
	}
	return records, group.Wait()
}

// sweeps reads what the last sweep of each subscription found. It skips a damaged record, which status reports.
func (a *App) sweeps(ctx context.Context) ([]*state.Coverage, error) {
	subscriptions, err := a.Records.Covered(ctx)
	if err != nil {
		return nil, err
	}
	var sweeps []*state.Coverage
	for _, subscription := range slices.DeleteFunc(subscriptions, func(s string) bool {
		return !fleet.IsSubscription(s)
	}) {
		sweep, err := a.Records.Coverage(ctx, subscription)
		switch {
		case err == nil:
			sweeps = append(sweeps, sweep)
		case !errors.Is(err, state.ErrUnreadable):
			return nil, err
		}
	}
	return sweeps, nil
}

// InAzure returns a Lookup among the scale sets in HOLDFAST_SUBSCRIPTIONS. It lists each scope once.
func (a *App) InAzure() Lookup { return (&lister{app: a}).lookUp }

// lister reads scale sets and machines for the sake of a command's targets.
type lister struct {
	app           *App
	subscriptions []string           // nil until they have been asked for
	listings      map[string]listing // by the scope's key and the type
}

type listing struct {
	sets []*fleet.Resource
	err  error
}

// list returns the resources of one type in a scope, or the one resource that the scope is.
func (l *lister) list(ctx context.Context, scope fleet.ID, of fleet.Type) ([]*fleet.Resource, error) {
	key := scope.Key() + " " + string(of)
	found, known := l.listings[key]
	if !known {
		found.sets, found.err = l.read(ctx, scope, of)
		if l.listings == nil {
			l.listings = map[string]listing{}
		}
		l.listings[key] = found
	}
	return found.sets, found.err
}

// anyMatched reports whether a declaration matches a resource in a scope.
func (l *lister) anyMatched(ctx context.Context, declared *spec.ExtensionSet, scope fleet.ID) (bool, error) {
	for _, t := range fleet.ResourceTypes {
		if !declared.Takes(t) || scope.IsResource() && scope.Type != t {
			continue
		}
		sets, err := l.list(ctx, scope, t)
		if err != nil || slices.ContainsFunc(sets, declared.Matches) {
			return err == nil, err
		}
	}
	return false, nil
}

func (l *lister) read(ctx context.Context, scope fleet.ID, of fleet.Type) (sets []*fleet.Resource, err error) {
	compute, err := l.app.Compute()
	if err != nil {
		return nil, err
	}
	if scope.IsResource() {
		set, err := compute.Resource(ctx, scope)
		return []*fleet.Resource{set}, err
	}
	err = compute.ResourcesFrom(ctx, of, scope, "", func(page []*fleet.Resource, _ string) error {
		sets = append(sets, slices.DeleteFunc(page, isMember)...)
		return nil
	})
	return sets, err
}

// isMember reports whether a machine belongs to a Flexible scale set, and so is no target.
func isMember(resource *fleet.Resource) bool {
	return resource.Single != nil && resource.Single.MemberOf != ""
}

// lookUp does not guess while a subscription that may hold a namesake cannot be read.
func (l *lister) lookUp(ctx context.Context, name fleet.ShortName) (fleet.ID, error) {
	if !l.app.Settings.HasScope() {
		return fleet.ID{}, fmt.Errorf("cannot look for %s: set HOLDFAST_SUBSCRIPTIONS, or give its id", name)
	}
	if _, err := l.watched(ctx); err != nil {
		return fleet.ID{}, fmt.Errorf("cannot look for %s, so give its id: %w", name, err)
	}
	// Machines are looked for only where no scale set has the name, since not everybody may read them.
	candidates, err := l.candidates(ctx, name, fleet.ScaleSetType)
	if err != nil || len(candidates) > 0 {
		return l.chosen(name, candidates, err)
	}
	for _, t := range fleet.MachineTypes {
		machines, err := l.candidates(ctx, name, t)
		if err != nil && (name.Type != "" || azure.AsError(err).Kind != azure.Denied) {
			return fleet.ID{}, err
		}
		candidates = append(candidates, machines...)
	}
	return l.chosen(name, candidates, nil)
}

func (l *lister) chosen(name fleet.ShortName, candidates []fleet.ID, err error) (fleet.ID, error) {
	if err != nil {
		return fleet.ID{}, err
	}
	return Choose(name, candidates, "in "+l.app.Settings.ScopeNames())
}

// candidates returns the resources of one type that a name fits.
func (l *lister) candidates(ctx context.Context, name fleet.ShortName, of fleet.Type) (ids []fleet.ID, err error) {
	for _, scope := range scopesOf(l.subscriptions, name, of) {
		sets, err := l.list(ctx, scope, of)
		if isGone(err) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("cannot look for the %s %s in %s, so give its id: %w",
				of.Noun(), name, scope.Subscription, err)
		}
		for _, set := range sets {
			if name.Fits(set.ID) {
				ids = append(ids, set.ID)
			}
		}
	}
	return ids, nil
}

// scopesOf returns, for each watched subscription that a name allows,
// the least that must be read to find it among one type.
func scopesOf(watched []string, name fleet.ShortName, of fleet.Type) (scopes []fleet.ID) {
	for _, subscription := range watched {
		scope := fleet.ID{Subscription: subscription}
		if name.Group != "" {
			scope.Type = of
			scope.Group = name.Group
			scope.Name = name.Name
		}
		if name.MayBe(of) && name.MayBeIn(subscription) {
			scopes = append(scopes, scope)
		}
	}
	return scopes
}

func isGone(err error) bool { return err != nil && azure.AsError(err).Kind == azure.Gone }
