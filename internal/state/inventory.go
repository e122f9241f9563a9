package state

import (
	"slices"
	"strings"

	"holdfast/internal/fleet"
)

// Extension is an extension that a target has, without its settings.
type Extension struct {
	// Type is PUBLISHER/TYPE, and Version the one that is asked of Azure. A machine may run a later one.
	Type    string `json:"type"`
	Version string `json:"version,omitempty"`
}

// InventoryOf lists a target's extensions. It returns nil if the target has no model that could say.
func InventoryOf(view *fleet.Resource) []Extension {
	if view == nil || !view.HasProfile {
		return nil
	}
	inventory := make([]Extension, len(view.Extensions))
	for i := range view.Extensions {
		live := &view.Extensions[i]
		inventory[i] = Extension{Type: live.String(), Version: live.Version}
	}
	slices.SortFunc(inventory, func(a, b Extension) int { return strings.Compare(a.Type, b.Type) })
	return inventory
}
