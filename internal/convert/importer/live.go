package importer

import (
	"slices"
	"strings"

	"holdfast/internal/document/tree"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
)

// Reading is the scale sets and machines of a subscription or a resource group, or just one.
type Reading struct {
	Scope fleet.ID
	Sets  []*fleet.Resource
	// Failed is set where the scope could not be read.
	Failed bool
	// Notes say which types were left out, and why.
	Notes []string
}

// Live declares what scale sets and machines carry now. Any extensions are as in Input.
func Live(readings []Reading, extensions ...string) (*Result, error) {
	s := newSession(Input{Extensions: extensions})
	byID := map[string]*scaleSet{}
	var sets []*scaleSet
	for _, reading := range readings {
		for _, note := range reading.Notes {
			s.note("%s", note)
		}
		switch {
		case reading.Failed:
			s.note("%s could not be read, and is left out", reading.Scope)
			continue
		case len(reading.Sets) == 0:
			s.note("%s has no scale set or machine", reading.Scope)
		}
		for _, live := range reading.Sets {
			key := live.ID.Key()
			if byID[key] == nil {
				byID[key] = observedSet(live)
				sets = append(sets, byID[key])
			}
			byID[key].known = max(byID[key].known, extentOf(reading.Scope))
		}
	}
	slices.SortFunc(sets, func(a, b *scaleSet) int { return strings.Compare(a.id.Key(), b.id.Key()) })
	s.fold(sets, isPlatform)
	return s.finish()
}

func extentOf(scope fleet.ID) extent {
	switch {
	case scope.IsResource():
		return onlyItself
	case scope.Group != "":
		return wholeGroup
	}
	return wholeSubscription
}

func observedSet(live *fleet.Resource) *scaleSet {
	set := &scaleSet{id: live.ID, os: live.OS, location: live.Location, tags: live.Tags}
	for i := range live.Extensions {
		set.extensions = append(set.extensions, observed(&live.Extensions[i]))
	}
	if live.Owner() == fleet.AKS {
		set.notes = append(set.notes,
			"AKS manages scale sets here, so those are only ever audited, unless you add allowAKSManaged: true")
	}
	return set
}

func observed(live *fleet.Extension) *extension {
	// Azure leaves out a flag that is off.
	flag := func(value *bool) *tree.Node { return tree.Bool(value != nil && *value) }
	e := &extension{
		name:               live.Name,
		ExtensionType:      live.ExtensionType,
		version:            live.Version,
		after:              tree.Strings(live.ProvisionAfter...),
		hidden:             true,
		upgradesMinor:      flag(live.AutoUpgradeMinorVersion),
		upgradesItself:     flag(live.EnableAutomaticUpgrade),
		suppressesFailures: flag(live.SuppressFailures),
	}
	if len(live.Settings) > 0 && string(live.Settings) != "null" {
		e.settings = tree.String(string(jsonvalue.Object(live.Settings)))
	}
	if vault := live.FromKeyVault; vault != nil {
		e.vaultURL, e.vaultID = vault.SecretURL, vault.VaultID
	}
	e.tag = drift.MarkOf(live)
	if e.tag == "" && live.ForceUpdateTag != "" {
		e.note("forceUpdateTag is left out, since it only tells of the last rerun; Holdfast keeps the live one")
	}
	return e
}
