package extensions

import (
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/spec"
	"holdfast/internal/spec/wellknown"
)

// asIfStored gives an Arc machine's extension the fields that Arc has no place for, so that they make no difference.
func asIfStored(live *fleet.Extension, next fleet.Extension) *fleet.Extension {
	stored := *live
	stored.ProvisionAfter = next.ProvisionAfter
	stored.SuppressFailures = next.SuppressFailures
	return &stored
}

// notOnArc holds a write that would harm an Arc machine's extension, or returns nil.
func notOnArc(change drift.Change, target fleet.Type) *drift.Hold {
	desired := change.Desired
	switch {
	case target != fleet.ArcType:
		return nil
	case desired.FromKeyVault != nil:
		return holdOn(desired.Key(), NotOnArc,
			"Arc cannot fetch the protected settings of %s from Key Vault; declare protectedSettings with ${secret:NAME} instead",
			desired.Name)
	case change.Action == drift.Update && mayLoseProtected(change):
		return holdOn(desired.Key(), ProtectedSettingsMissing,
			"an update of %s could lose its protected settings, since Azure keeps none for an Arc machine; "+
				"declare them, or protectedSettings: none if it has none", desired.Name)
	}
	return nil
}

// mayLoseProtected reports whether an update leaves out protected settings that the extension
// is known, or said, to have.
func mayLoseProtected(change drift.Change) bool {
	desired := change.Desired
	if desired.Protected() || desired.Unstated == spec.ProtectedNone {
		return false
	}
	return desired.Unstated == spec.ProtectedUnknown || wellknown.MissingSecret(&desired.Extension) != "" ||
		drift.MarkOf(change.Live) != ""
}
