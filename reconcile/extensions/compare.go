package extensions

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
)

// body returns the extension to send: what is declared, over what is live.
// Azure resets some fields that an update leaves out, so every live one is
// resent. live is nil for a new extension. raised is the highest version that Holdfast has set.
func body(
	desired *drift.DesiredExtension,
	live *fleet.Extension,
	provisionAfter []string,
	raised string,
) fleet.Extension {
	next := fleet.Extension{
		Name:                    desired.Name,
		ExtensionType:           desired.ExtensionType(),
		AutoUpgradeMinorVersion: new(true),
	}
	if live != nil {
		next = *live
		next.State = ""
	}
	next.AutoUpgradeMinorVersion = cmp.Or(desired.AutoUpgradeMinorVersion, next.AutoUpgradeMinorVersion)
	next.EnableAutomaticUpgrade = cmp.Or(desired.EnableAutomaticUpgrade, next.EnableAutomaticUpgrade)
	next.SuppressFailures = cmp.Or(desired.SuppressFailures, next.SuppressFailures)
	order, sameMajor := compareVersions(next.Version, desired.Version)
	if !sameMajor || order < 0 || order > 0 && (!upgradesItself(next) || covers(raised, next.Version)) {
		next.Version = desired.Version
	}
	if desired.Settings != nil {
		next.Settings = desired.Settings
	}
	if provisionAfter != nil {
		next.ProvisionAfter = provisionAfter
	}
	if desired.ForceUpdateTag != nil {
		next.ForceUpdateTag = *desired.ForceUpdateTag
	}
	if desired.Protected() {
		next.ForceUpdateTag = desired.Mark
		next.FromKeyVault = nil
	}
	if vault := desired.FromKeyVault; vault != nil {
		next.FromKeyVault = &fleet.VaultSettings{SecretURL: vault.Secret.String(), VaultID: vault.SourceVault}
	}
	return next
}

// covers reports whether a version is no higher than one that Holdfast has set, which may be "".
func covers(raised, version string) bool {
	order, sameMajor := compareVersions(raised, version)
	return sameMajor && order >= 0
}

// Exceeds reports whether one version has a higher minor number than another of the same major number.
func Exceeds(a, b string) bool {
	order, sameMajor := compareVersions(a, b)
	return sameMajor && order > 0
}

// Raises reports whether a change sets a version that the extension did not have, and that is no step down.
func Raises(change drift.Change) bool {
	if change.Action != drift.Update {
		return change.Action == drift.Add
	}
	return change.Body.Version != change.Live.Version && !Exceeds(change.Live.Version, change.Body.Version)
}

func upgradesItself(e fleet.Extension) bool {
	return isTrue(e.AutoUpgradeMinorVersion) || isTrue(e.EnableAutomaticUpgrade)
}

func isTrue(flag *bool) bool { return flag != nil && *flag }

// compareVersions orders the minor numbers of two versions with one major number.
func compareVersions(a, b string) (order int, sameMajor bool) {
	aMajor, aMinor, aOK := majorMinor(a)
	bMajor, bMinor, bOK := majorMinor(b)
	return cmp.Compare(aMinor, bMinor), aOK && bOK && aMajor == bMajor
}

// Offered reports whether an extension can be installed from a catalogue's versions.
func Offered(desired *drift.DesiredExtension, versions []string) bool {
	takesLater := desired.AutoUpgradeMinorVersion == nil || *desired.AutoUpgradeMinorVersion
	return slices.ContainsFunc(versions, func(version string) bool {
		order, sameMajor := compareVersions(version, desired.Version)
		return sameMajor && (order == 0 || order > 0 && takesLater)
	})
}

// Newest returns the highest major.minor among a catalogue's versions, which Azure sorts as text.
func Newest(versions []string) string {
	var topMajor, topMinor int
	for _, version := range versions {
		major, minor, ok := majorMinor(version)
		if ok && (major > topMajor || major == topMajor && minor > topMinor) {
			topMajor, topMinor = major, minor
		}
	}
	return fmt.Sprintf("%d.%d", topMajor, topMinor)
}

func majorMinor(version string) (major, minor int, ok bool) {
	majorText, rest, _ := strings.Cut(version+".0", ".")
	minorText, _, _ := strings.Cut(rest, ".")
	major, majorErr := strconv.Atoi(majorText)
	minor, minorErr := strconv.Atoi(minorText)
	return major, minor, majorErr == nil && minorErr == nil
}

// publicFields lists how the readable fields of two extensions differ. The
// forceUpdateTag counts only where it does not stand for protected settings.
func publicFields(have, want *fleet.Extension, protected bool) []drift.Field {
	var fields []drift.Field
	if have.Version != want.Version {
		fields = append(fields, field("version", have.Version, want.Version))
	}
	flag := func(path string, have, want *bool) {
		if isTrue(have) != isTrue(want) {
			fields = append(fields, field(path, isTrue(have), isTrue(want)))
		}
	}
	flag("autoUpgradeMinorVersion", have.AutoUpgradeMinorVersion, want.AutoUpgradeMinorVersion)
	flag("enableAutomaticUpgrade", have.EnableAutomaticUpgrade, want.EnableAutomaticUpgrade)
	flag("suppressFailures", have.SuppressFailures, want.SuppressFailures)
	// An empty tag cannot be sent, so declaring one asks for nothing.
	if !protected && want.ForceUpdateTag != "" && have.ForceUpdateTag != want.ForceUpdateTag {
		fields = append(fields, field("forceUpdateTag", have.ForceUpdateTag, want.ForceUpdateTag))
	}
	for _, d := range jsonvalue.Diff("settings", have.Settings, want.Settings) {
		fields = append(fields, drift.Field{Path: d.Path, Key: d.Key, Have: d.Have, Want: d.Want})
	}
	if !sameNames(have.ProvisionAfter, want.ProvisionAfter) {
		// An empty list is shown as [], not as null.
		before := append([]string{}, have.ProvisionAfter...)
		after := append([]string{}, want.ProvisionAfter...)
		fields = append(fields, field("provisionAfter", before, after))
	}
	return fields
}

func field[T string | bool | []string](path string, have, want T) drift.Field {
	f := drift.Field{Path: path, Have: jsonvalue.Encode(have), Want: jsonvalue.Encode(want)}
	if string(f.Have) == `""` {
		f.Have = nil
	}
	return f
}

// newFields describes an extension that takes the place of another, or of none.
func newFields(old *fleet.Extension, next *fleet.Extension, protected bool) []drift.Field {
	old = cmp.Or(old, &fleet.Extension{})
	fields := []drift.Field{field("publisher", old.Publisher, next.Publisher), field("type", old.Type, next.Type)}
	fields = append(fields, publicFields(&fleet.Extension{AutoUpgradeMinorVersion: new(true)}, next, protected)...)
	if protected {
		fields = append(fields, field(protectedPath, "", next.ForceUpdateTag))
	}
	return fields
}

const protectedPath = drift.ProtectedPath

// protectedFields compares protected settings by their mark. known is false for
// an extension that Holdfast never wrote, whose secrets may or may not be right.
func protectedFields(
	desired *drift.DesiredExtension, live *fleet.Extension, memo drift.Memo,
) (fields []drift.Field, known bool) {
	switch {
	case !desired.Protected():
		return nil, true
	case live.ForceUpdateTag == desired.Mark && memo.Tampered != nil:
		have := fmt.Sprintf("written by %s at %s", memo.Tampered, memo.Tampered.At.UTC().Format("2006-01-02 15:04:05Z"))
		return []drift.Field{field(protectedPath, have, desired.Mark)}, true
	case live.ForceUpdateTag == desired.Mark && pointsElsewhere(desired, live):
		const path = protectedPath + "FromKeyVault.secretUrl"
		return []drift.Field{field(path, live.FromKeyVault.SecretURL, desired.FromKeyVault.Secret.String())}, true
	case live.ForceUpdateTag == desired.Mark:
		return nil, true
	case drift.MarkOf(live) != "":
		return []drift.Field{field(protectedPath, live.ForceUpdateTag, desired.Mark)}, true
	}
	return []drift.Field{field(protectedPath, "unverified", desired.Mark)}, memo.Ours || memo.Added
}

// pointsElsewhere reports whether Azure shows a Key Vault reference, which it
// may not, and that reference is not the declared one.
func pointsElsewhere(desired *drift.DesiredExtension, live *fleet.Extension) bool {
	return desired.FromKeyVault != nil && live.FromKeyVault != nil && live.FromKeyVault.SecretURL != "" &&
		!strings.EqualFold(live.FromKeyVault.SecretURL, desired.FromKeyVault.Secret.String())
}
