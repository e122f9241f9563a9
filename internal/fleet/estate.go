package fleet

import (
	"regexp"
	"slices"
	"strings"
)

// ManagementGroupType is that of a management group's id. One is never a target: reports name one that cannot be read.
const ManagementGroupType Type = "managementGroups"

const managementGroups = "/providers/Microsoft.Management/managementGroups/"

var managementGroupName = regexp.MustCompile(`^[\w().-]*[\w()-]$`)

// ManagementGroup returns the id of the management group of a name.
func ManagementGroup(name string) ID { return ID{Type: ManagementGroupType, Name: name} }

// IsManagementGroup reports whether the id names a management group.
func (id ID) IsManagementGroup() bool { return id.Type == ManagementGroupType }

// ParseManagementGroup reads a group's id, alone or as its whole resource id, and returns it in lower case.
func ParseManagementGroup(text string) (name string, ok bool) {
	const longest = 90
	name = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), strings.ToLower(managementGroups))
	return name, len(name) <= longest && managementGroupName.MatchString(name)
}

// Estate says which subscriptions Holdfast watches, and which management groups they lie in.
// All names are in lower case.
type Estate struct {
	// Subscriptions are those that the settings list, and then those of the groups that they list.
	Subscriptions []string
	// Members has the subscriptions at any depth under each group whose content is known, sorted.
	Members map[string][]string
	// Unreadable says why each group could not be read. Unlisted are those of them that the settings list.
	Unreadable map[string]string
	Unlisted   []string
	// Left are the subscriptions that a group in the settings had, and has no more.
	Left []string
}

// Knows reports whether a group's content is known. A nil Estate knows none.
func (e *Estate) Knows(group string) bool {
	if e == nil {
		return false
	}
	_, known := e.Members[group]
	return known
}

// Holds reports whether a subscription is known to lie under a group.
func (e *Estate) Holds(group, subscription string) bool {
	if e == nil {
		return false
	}
	_, found := slices.BinarySearch(e.Members[group], strings.ToLower(subscription))
	return found
}

// HasLost reports whether a subscription has left. The Estate may be nil.
func (e *Estate) HasLost(subscription string) bool {
	return e != nil && slices.Contains(e.Left, subscription)
}

// Descendants is all that lies under one management group. Each group and subscription is given with its parent.
type Descendants struct {
	Groups        map[string]string `json:"groups,omitempty"`
	Subscriptions map[string]string `json:"subscriptions,omitempty"`
}

// Ancestors lists a group and those above it, up to the root. It is nil if they do not lead there.
func (d Descendants) Ancestors(group, root string) []string {
	chain := []string{group}
	for group != root {
		group = d.Groups[group]
		if group == "" || slices.Contains(chain, group) {
			return nil
		}
		chain = append(chain, group)
	}
	return chain
}
