package wellknown

import (
	"fmt"
	"strings"

	"holdfast/internal/document"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
	"holdfast/internal/spec"
)

func systemName(os fleet.OS) string { return strings.ToUpper(string(os[:1])) + string(os[1:]) }

// instead says what to do about a product on the system that the declared type is not for.
func (p *product) instead(os fleet.OS) string {
	if other := p.on(os); other.Publisher != "" {
		return "use " + other.String()
	}
	return "leave it out"
}

// InDeclarations returns the notices that need no scale set. It speaks of the
// operating system only where no scale set could be right.
func InDeclarations(declarations *spec.Declarations) (notices []document.Problem) {
	for _, set := range declarations.DeclaredSets() {
		notice := func(cause, remedy string) {
			notices = append(notices, document.Problem{Position: set.Position, Cause: cause, Remedy: remedy})
		}
		first := map[fleet.OS]string{}
		for _, e := range set.Extensions {
			if cause, remedy := misspelling(&e); cause != "" {
				notices = append(notices, document.Problem{
					Position: set.PositionOf(e.Name),
					Cause:    cause,
					Remedy:   remedy,
				})
			}
			p, os := find(e.ExtensionType())
			if p == nil || e.Absent {
				continue
			}
			if matched := set.Match.OS; matched != "" && matched != os {
				notice(fmt.Sprintf("%s runs only on %s, and the set matches only %s",
					e.Name, systemName(os), systemName(matched)),
					p.instead(matched))
			} else if first[os] == "" {
				first[os] = e.Name
			}
			if names := p.exposed(settings(e.Settings)); names != nil {
				notice(fmt.Sprintf("%s has %s in settings, which whoever can read the target can read",
					e.Name, strings.Join(names, " and ")),
					"move it to protectedSettings, and "+spec.KeepSettingsDeclared)
			}
		}
		if len(first) > 1 {
			notice(fmt.Sprintf("%s runs only on Linux and %s only on Windows, and each matching target would get both",
				first[fleet.Linux], first[fleet.Windows]),
				"make two sets, each with its own match.os")
		}
	}
	return notices
}

// OnScaleSet returns the notices that follow from one scale set and what is declared for it.
func OnScaleSet(set *fleet.Resource, wanted []*drift.DesiredExtension) (notices []string) {
	for _, w := range wanted {
		p, os := find(w.ExtensionType())
		if p == nil || w.Absent {
			continue
		}
		if set.OS != "" && set.OS != os {
			notices = append(notices,
				fmt.Sprintf("%s runs only on %s, and this %s runs %s; give ExtensionSet/%s match.os: %s, and %s here",
					w.Name, systemName(os), set.ID.Type.Noun(), systemName(set.OS), w.Set, os, p.instead(set.OS)))
			continue
		}
		public := settings(w.Settings)
		if live := fleet.FindType(set.Extensions, w.ExtensionType()); live != nil && public == nil {
			// Settings that are not declared stay as they are, and validate never saw them.
			public = settings(jsonvalue.Object(live.Settings))
			if names := p.exposed(public); names != nil || public.holdsLiteralSecret() {
				notices = append(notices,
					live.Name+
						" seems to have a secret, or a setting that belongs in protectedSettings, in its public settings; "+
						"declare both kinds of settings, and replace the secret")
			}
		} else if w.Presence {
			continue
		}
		// A Flexible set's members may have identities of their own.
		if p.lacks != nil && !set.Flexible {
			if lack := p.lacks(set.Identity, public, settings(w.ProtectedSettings)); lack != "" {
				notices = append(notices, w.Name+" "+lack)
			}
		}
	}
	return notices
}
