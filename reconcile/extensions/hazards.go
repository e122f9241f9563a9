package extensions

import (
	"fmt"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/phrase"
	"holdfast/internal/spec"
	"holdfast/internal/spec/wellknown"
)

// wrongOS holds an extension that cannot run on an operating system, or returns nil.
func wrongOS(desired *drift.DesiredExtension, os fleet.OS) *drift.Hold {
	only := wellknown.OnlyOn(desired.ExtensionType())
	if only == "" || os == "" || only == os {
		return nil
	}
	return holdOn(desired.Key(), WrongOS,
		"%s runs only on %s, and these machines run %s; give ExtensionSet/%s match.os: %s",
		desired.Name, only, os, desired.Set, only)
}

func holdOn(key string, code drift.Code, format string, args ...any) *drift.Hold {
	return &drift.Hold{Key: key, Code: code, Reason: fmt.Sprintf(format, args...)}
}

// hazard holds an extension that must not be sent as a change has it, or returns nil.
func hazard(change drift.Change, memo drift.Memo) *drift.Hold {
	desired := change.Desired
	installs := change.Action != drift.Update
	missing := wellknown.MissingSecret(&desired.Extension)
	sentBefore := protectedSentBefore(change, memo)
	switch {
	case installs && desired.Unstated == spec.ProtectedUnknown:
		return holdOn(desired.Key(), ProtectedSettingsMissing,
			"%s is missing, and its protected settings are unknown, so it would come back without them; "+
				"declare them, or protectedSettings: none if it has none", desired.Name)
	case installs && missing != "":
		return holdOn(desired.Key(), ProtectedSettingsMissing,
			"%s is missing, and cannot work without %s in its protected settings; "+
				"declare them, or protectedSettings: none if it needs none", desired.Name, missing)
	case desired.LiteralSecret && !sentBefore:
		return holdOn(desired.Key(), LiteralSecret,
			"the protected settings of %s seem to hold a secret in the clear, which any reader of the target "+
				"could guess from the digest in its forceUpdateTag; put it in Key Vault, and refer to it as ${secret:NAME}",
			desired.Name)
	}
	return keyInBoth(change, sentBefore)
}

// protectedSentBefore reports whether the target has already been given these protected settings.
func protectedSentBefore(change drift.Change, memo drift.Memo) bool {
	desired := change.Desired
	mark := memo.Mark
	if change.Live != nil && drift.MarkOf(change.Live) != "" {
		mark = drift.MarkOf(change.Live)
	}
	// A rotation changes the mark too. Its version, which a reader of the scale set lacks,
	// keeps that mark from being guessed.
	return mark != "" && (mark == desired.Mark || len(desired.Secrets) > 0)
}

// keyInBoth catches a setting that would be both public and protected. Extensions refuse that.
func keyInBoth(change drift.Change, sentBefore bool) *drift.Hold {
	desired := change.Desired
	if desired.Settings == nil {
		return stillPublic(desired, &change.Body)
	}
	keys := spec.SharedKeys(desired.Settings, desired.ProtectedSettings)
	onlyRestores := sentBefore && change.Action == drift.Add
	if len(keys) == 0 || onlyRestores {
		return nil
	}
	return holdOn(desired.Key(), SettingInBoth,
		"%s has %s in both settings and protectedSettings; take it out of settings", desired.Name, phrase.List(keys, 3))
}

// stillPublic catches a protected setting that is also among live settings which the declaration leaves as they are.
func stillPublic(desired *drift.DesiredExtension, live *fleet.Extension) *drift.Hold {
	if desired.Settings != nil || desired.ProtectedSettings == nil {
		return nil
	}
	keys := spec.SharedKeys(jsonvalue.Object(live.Settings), desired.ProtectedSettings)
	if len(keys) == 0 {
		return nil
	}
	return holdOn(desired.Key(), SettingInBoth,
		"%s has %s in its live public settings, and the declaration in protectedSettings, and it must not be in both; "+
			"declare settings without it, or settings: {} if there are no others, and replace any secret that was public",
		desired.Name, phrase.List(keys, 3))
}

// knowsProtected reports whether Holdfast knows all of an extension's protected settings, or that it has none.
func knowsProtected(change drift.Change, memo drift.Memo) bool {
	desired := change.Desired
	return desired.Protected() || desired.Unstated == spec.ProtectedNone || memo.Added ||
		wellknown.TakesNoProtected(desired.ExtensionType(), jsonvalue.Object(change.Live.Settings))
}

// Whole reports whether a change leaves nothing in its extension that somebody else has written.
func Whole(change drift.Change, memo drift.Memo) bool {
	if change.Action != drift.Update {
		return change.Action == drift.Add
	}
	desired := change.Desired
	ownSettings := desired.Settings != nil || jsonvalue.Equal(change.Body.Settings, nil)
	return ownSettings && (desired.Protected() || memo.Added)
}
