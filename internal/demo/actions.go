package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"holdfast/internal/app"
	"holdfast/internal/emulator/arm"
	"holdfast/internal/emulator/identity"
	"holdfast/internal/fleet"
	"holdfast/internal/phrase"
	"holdfast/internal/spec"
)

// namesShown is how many choices a refusal lists.
const namesShown = 12

// Fail makes an extension fail whenever it runs from now on.
type Fail struct {
	// Extension is a name or a type. Version and Target are empty for all.
	Extension, Version, Target string
	// Undo ends all the failures of the extension that were asked for.
	Undo bool
}

func (Fail) path() string { return "/dev/fail" }

func (a Fail) do(_ context.Context, w *workbench) ([]string, error) {
	key := strings.ToLower(a.Extension)
	if a.Undo {
		if len(w.failures[key]) == 0 {
			return nil, fmt.Errorf("%.200q has not been made to fail", a.Extension)
		}
		for _, end := range w.failures[key] {
			end()
		}
		delete(w.failures, key)
		return []string{a.Extension + " works again when it next runs; what has failed stays so until then"}, nil
	}
	if known := w.extensionNames(); !fleet.HasName(known, a.Extension) {
		return nil, fmt.Errorf("no extension is called %.200q here; there are %s",
			a.Extension, phrase.List(known, namesShown))
	}
	if majorMinor.FindString(a.Version) != a.Version {
		return nil, fmt.Errorf("give the version as it is declared, such as 1.33, and not %.40q", a.Version)
	}
	where := "on every instance"
	var ids []string
	if a.Target != "" {
		sets, err := w.scaleSets(a.Target)
		if err != nil {
			return nil, err
		}
		for _, set := range sets {
			ids = append(ids, set.ID.String())
		}
		where = "on " + phrase.List(namesOf(sets), namesShown)
	}
	fails := func(run arm.Run) bool {
		e := run.Extension
		return (strings.EqualFold(e.Name, key) || strings.EqualFold(e.Type, key)) &&
			(a.Version == "" || majorMinor.FindString(e.Version) == a.Version) &&
			(ids == nil || fleet.HasName(ids, run.Set))
	}
	w.failures[key] = append(w.failures[key], w.ARM.AddRule(arm.Rule{When: fails, Outcome: arm.Outcome{Fail: true}}))
	return []string{strings.TrimSpace(a.Extension+" "+a.Version) + " fails " + where + " from its next run"}, nil
}

// extensionNames lists the names and types that are declared or were copied.
func (w *workbench) extensionNames() (names []string) {
	for _, declared := range w.declarations.ExtensionSets {
		for _, e := range declared.Extensions {
			names = append(names, e.Name, cmp.Or(e.Type, e.Name))
			names = append(names, e.Aliases...)
		}
	}
	for _, set := range w.fleet.sets {
		for _, e := range set.Extensions {
			names = append(names, e.Name, e.Type)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Rotate gives a secret a new version.
type Rotate struct {
	// Secret is its name in a declaration or in its vault, or its URL.
	Secret string
}

func (Rotate) path() string { return "/dev/rotate" }

var targetReference = regexp.MustCompile(`\$\{target:\w+\}`)

func (a Rotate) do(_ context.Context, w *workbench) ([]string, error) {
	secrets := declaredSecrets(w.declarations)
	var chosen []spec.SecretRef
	pinned := false
	for _, secret := range secrets {
		for _, ref := range w.concrete(secret.ref) {
			names := []string{secret.name, secret.ref.Name, ref.Name, unpinned(secret.ref).String(), ref.String()}
			switch {
			case !fleet.HasName(names, strings.TrimSuffix(a.Secret, "/")):
			case secret.ref.Version != "":
				pinned = true
			case !slices.Contains(chosen, ref):
				chosen = append(chosen, ref)
			}
		}
	}
	switch {
	case len(chosen) == 0 && pinned:
		return nil, errors.New(
			"the declarations pin that secret to a version, so a new one would change nothing; edit the version in its URL")
	case len(chosen) == 0 && len(secrets) == 0:
		return nil, errors.New("the declarations have no secret")
	case len(chosen) == 0:
		var names []string
		for _, secret := range secrets {
			names = append(names, secret.name)
		}
		slices.Sort(names)
		// It is not quoted, since it may be a secret's value.
		return nil, fmt.Errorf("no secret of that name is in use; the declarations have %s",
			phrase.List(slices.Compact(names), namesShown))
	}
	var lines []string
	for _, ref := range chosen {
		lines = append(lines, fmt.Sprintf("%s is now at version %.8s", ref, w.vaults.rotate(ref)))
	}
	return lines, nil
}

type declaredSecret struct {
	name string
	ref  spec.SecretRef
}

func declaredSecrets(declarations *spec.Declarations) (all []declaredSecret) {
	addNamed := func(refs map[string]spec.SecretRef) {
		for _, name := range slices.Sorted(maps.Keys(refs)) {
			all = append(all, declaredSecret{name, refs[name]})
		}
	}
	for _, set := range declarations.ExtensionSets {
		addNamed(set.Secrets)
		for _, e := range set.Extensions {
			if e.FromKeyVault != nil {
				all = append(all, declaredSecret{e.FromKeyVault.Secret.Name, e.FromKeyVault.Secret})
			}
		}
	}
	for _, config := range spec.All[*spec.CloudConfig](declarations.Targets) {
		addNamed(config.SecretRefs)
	}
	for _, target := range declarations.Targets {
		for _, ref := range target.Head().Secrets {
			all = append(all, declaredSecret{ref.Name, ref})
		}
	}
	return all
}

// concrete returns the secrets that a URL stands for. With ${target:…}, they are those that have been read.
func (w *workbench) concrete(ref spec.SecretRef) []spec.SecretRef {
	ref = unpinned(ref)
	if !ref.Varies() {
		return []spec.SecretRef{ref}
	}
	pattern := targetReference.ReplaceAllString(ref.String(), "*")
	return slices.DeleteFunc(w.vaults.asked(), func(read spec.SecretRef) bool {
		return !spec.Glob(pattern, read.String())
	})
}

// Add makes a new scale set or machine, as another writer would.
type Add struct {
	// Name may have a type, a subscription and a group before it.
	Name string
	// Like names the scale set from which it takes what is not given. By default it is the first that is declared for.
	Like, Location string
	OS             fleet.OS
	Tags           map[string]string
}

func (Add) path() string { return "/dev/add" }

func (a Add) do(_ context.Context, w *workbench) ([]string, error) {
	set, err := a.describe(w)
	if err != nil {
		return nil, err
	}
	if _, exists := w.ARM.Snapshot(set.ID.String()); exists {
		return nil, errors.New(nameOf(set.ID) + " is there already")
	}
	if err := w.addMadeUp(madeUp{ScaleSet: seed(set, arm.Automatic, w.declarations, false), id: set.ID}); err != nil {
		return nil, err
	}
	w.fleet.sets = append(w.fleet.sets, set)
	// Seeding raises no event. For a scale set, a write of the same model raises the one that its creation would have.
	if set.ID.IsMachine() {
		w.askForSweep()
	} else if err := w.ARM.As(identity.Rival).DropExtensions(set.ID.String()); err != nil {
		return nil, err
	}
	var matches []string
	for _, declared := range selectors(w.declarations) {
		switch wave := waveOf(declared, set); {
		case !declared.Matches(set):
		case wave >= 0:
			matches = append(matches,
				fmt.Sprintf("%s, in the wave %q", declared.Name, declared.Rollout.Waves[wave].Name))
		default:
			matches = append(matches, declared.Name)
		}
	}
	matchedBy := cmp.Or(strings.Join(matches, "; "), "no declaration")
	return []string{
		fmt.Sprintf("%s is new (%s, %s), and is matched by %s", nameOf(set.ID), set.OS, set.Location, matchedBy),
	}, nil
}

func (a Add) describe(w *workbench) (*fleet.Resource, error) {
	name, valid := fleet.ParseShortName(a.Name)
	if !valid {
		return nil, fmt.Errorf(
			"%.200q is not a name for a target; give NAME, GROUP/NAME or SUBSCRIPTION/GROUP/NAME, after vm: or arc: for a machine",
			a.Name)
	}
	os := fleet.OS(strings.ToLower(string(a.OS)))
	if os != "" && os != fleet.Linux && os != fleet.Windows {
		return nil, fmt.Errorf("--os cannot be %.40q; use linux or windows", a.OS)
	}
	like, err := a.example(w)
	if err != nil {
		return nil, err
	}
	set := &fleet.Resource{
		ID: fleet.ID{
			Subscription: like.ID.Subscription,
			Group:        cmp.Or(name.Group, like.ID.Group),
			Name:         name.Name,
		},
		Location: regions([]string{cmp.Or(a.Location, like.Location)})[0],
		OS:       cmp.Or(os, like.OS, fleet.Linux),
		Tags:     map[string]string{},
	}
	if name.Type != "" {
		set.ID.Type, _ = fleet.ParseType(string(name.Type)) // ParseShortName has checked it
	}
	for tag, value := range like.Tags {
		if _, given := fleet.Tag(a.Tags, tag); !given {
			set.Tags[tag] = value
		}
	}
	maps.Copy(set.Tags, a.Tags)
	if !name.MayBeIn(set.ID.Subscription) {
		i := slices.IndexFunc(w.watched, name.MayBeIn)
		if i < 0 {
			return nil, fmt.Errorf("the handlers watch only %s", phrase.List(w.watched, namesShown))
		}
		set.ID.Subscription = w.watched[i]
	}
	return set, nil
}

func (a Add) example(w *workbench) (*fleet.Resource, error) {
	if a.Like != "" {
		sets, err := w.scaleSets(a.Like)
		if err != nil {
			return nil, err
		}
		return sets[0], nil
	}
	all := selectors(w.declarations)
	for _, set := range w.fleet.sets {
		if slices.ContainsFunc(all, func(declared *spec.ExtensionSet) bool { return declared.Matches(set) }) {
			return set, nil
		}
	}
	return &fleet.Resource{
		ID:       fleet.ID{Subscription: arm.DefaultSubscription, Group: "rg-dev"},
		Location: arm.DefaultLocation,
	}, nil
}

// Skip puts the clock forward.
type Skip struct {
	// By is zero for the longest soak that is declared.
	By time.Duration
}

func (Skip) path() string { return "/dev/skip" }

// longestSkip keeps the clock far from the end of its range, however often it is put forward.
const longestSkip = 366 * 24 * time.Hour

func (a Skip) do(ctx context.Context, w *workbench) ([]string, error) {
	by, why := a.By, ""
	if by == 0 {
		by = longestSoak(w.declarations)
		why = ", the longest soak that is declared"
	}
	switch {
	case by == 0:
		return nil, errors.New("no soak is declared; say how much time to skip, such as 2h")
	case by < 0 || by > longestSkip || w.clock.lead() > 10*longestSkip:
		return nil, errors.New("the clock goes only forward, by up to a year at a time, and ten in all")
	}
	// A pass that was under way would find its lease and its message's lock gone.
	w.host.Pause()
	defer w.host.Resume()
	if err := w.host.WaitIdle(ctx); err != nil {
		return nil, fmt.Errorf("the handlers are still busy, so nothing was skipped: %w", err)
	}
	if err := w.clock.advance(by); err != nil {
		return nil, err
	}
	w.askForSweep()
	return []string{
		fmt.Sprintf("skipped %s%s; the local clock now reads %s", shortDuration(by), why, phrase.Time(w.clock.now())),
	}, nil
}

func longestSoak(declarations *spec.Declarations) (longest time.Duration) {
	var rollouts []spec.Rollout
	for _, set := range declarations.ExtensionSets {
		rollouts = append(rollouts, set.Rollout)
	}
	for _, config := range spec.All[*spec.CloudConfig](declarations.Targets) {
		rollouts = append(rollouts, config.Rollout)
	}
	for _, rollout := range rollouts {
		longest = max(longest, rollout.Soak)
		for _, wave := range rollout.Waves {
			longest = max(longest, wave.Soak)
		}
	}
	return longest
}

// shortDuration writes 2h for 2h0m0s.
func shortDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// scaleSets returns those of the fleet that a target stands for, which are at least one.
func (w *workbench) scaleSets(text string) ([]*fleet.Resource, error) {
	lookUp := func(_ context.Context, name fleet.ShortName) (fleet.ID, error) {
		ids := make([]fleet.ID, len(w.fleet.sets))
		for i, set := range w.fleet.sets {
			ids[i] = set.ID
		}
		return app.Choose(name, ids, "in the local Azure")
	}
	targets, err := app.Resolve(context.Background(), []string{text}, lookUp)
	if err != nil {
		return nil, err
	}
	covers := func(set *fleet.Resource) bool { return targets[0].ID.Contains(set.ID) }
	if declared := w.declarations.ExtensionSet(targets[0].Set); declared != nil {
		covers = declared.Matches
	}
	sets := slices.DeleteFunc(slices.Clone(w.fleet.sets), func(set *fleet.Resource) bool { return !covers(set) })
	if len(sets) == 0 {
		return nil, fmt.Errorf("%s stands for no target that dev has made up or copied", targets[0])
	}
	return sets, nil
}

func nameOf(id fleet.ID) string { return id.Short() }

func namesOf(sets []*fleet.Resource) []string {
	names := make([]string, len(sets))
	for i, set := range sets {
		names[i] = nameOf(set.ID)
	}
	return names
}
