// Package wellknown holds what Microsoft documents of common extensions, and
// the notices that follow from it. It does no I/O. The sources are listed in
// README.md.
package wellknown

import (
	"encoding/json"
	"strings"

	"holdfast/internal/fleet"
	"holdfast/internal/spec"
)

// find returns the product that an extension type belongs to, and the system that the extension type is for.
func find(h fleet.ExtensionType) (*product, fleet.OS) {
	known := byType[folded(h)]
	return known.product, known.os
}

// variant is a product's extension for one system.
type variant struct {
	product *product
	os      fleet.OS
}

var byType = indexProducts()

func indexProducts() map[fleet.ExtensionType]variant {
	index := map[fleet.ExtensionType]variant{}
	for i := range products {
		p := &products[i]
		index[folded(p.windows)] = variant{p, fleet.Windows}
		index[folded(p.linux)] = variant{p, fleet.Linux}
	}
	delete(index, fleet.ExtensionType{}) // a product may be for one system only
	return index
}

func folded(h fleet.ExtensionType) fleet.ExtensionType {
	return extensionType(strings.ToLower(h.Publisher), strings.ToLower(h.Type))
}

// Needs returns what an extension is known to need.
func Needs(h fleet.ExtensionType) []spec.Requirement {
	if p, _ := find(h); p != nil {
		return p.needs
	}
	return nil
}

// OnlyOn returns the operating system that an extension is known to be for, or "".
func OnlyOn(h fleet.ExtensionType) fleet.OS {
	_, os := find(h)
	return os
}

// TakesNoProtected reports whether an extension with these public settings is known to have no protected ones.
func TakesNoProtected(h fleet.ExtensionType, public json.RawMessage) bool {
	p, _ := find(h)
	return p != nil && p.takesNone != nil && p.takesNone(settings(public))
}

// MissingSecret names a protected setting that an extension is known to need,
// and that its declaration neither gives nor rules out. It returns "" if there is none.
func MissingSecret(e *spec.Extension) string {
	if e.Absent || e.Presence || e.ProtectedSettings != nil || e.FromKeyVault != nil ||
		e.Unstated == spec.ProtectedNone {
		return ""
	}
	p, _ := find(e.ExtensionType())
	if p == nil || p.secret == nil {
		return ""
	}
	return p.secret(settings(e.Settings))
}

// on returns the product's type for a system. It is empty where there is none.
func (p *product) on(os fleet.OS) fleet.ExtensionType {
	if os == fleet.Windows {
		return p.windows
	}
	return p.linux
}

// crossed reports whether an extension type has the publisher of one of the two, and the type of the other.
func (p *product) crossed(h fleet.ExtensionType) bool {
	if strings.EqualFold(p.linux.Publisher, p.windows.Publisher) || strings.EqualFold(p.linux.Type, p.windows.Type) {
		return false
	}
	return h.Is(extensionType(p.linux.Publisher, p.windows.Type)) ||
		h.Is(extensionType(p.windows.Publisher, p.linux.Type))
}
