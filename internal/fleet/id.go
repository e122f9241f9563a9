// Package fleet describes scale sets and machines as Holdfast sees them, free of
// any SDK type, so that planning stays pure.
package fleet

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// ID names a subscription, a resource group or a resource, by how many of its
// parts are set. Azure spells one id in many letter cases, so compare ids by
// Key or Contains, never with ==.
//
// With only a Type and a Name, it names a declaration that is a target of its own.
type ID struct {
	Type         Type
	Subscription string
	Group        string
	Name         string
}

var (
	guid = regexp.MustCompile(`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`)
	// The characters of a group's name, which cover those of a scale set's. A
	// count in the pattern would copy Unicode's tables that often, at every start.
	segment = regexp.MustCompile(`^[\pL\pN\pM_().-]+$`)

	declarationName = regexp.MustCompile(`^[\w.-]+$`)
)

// IsSubscription reports whether s has the form of a subscription id.
func IsSubscription(s string) bool { return guid.MatchString(s) }

// kinds are the kinds of declaration that are targets of their own.
var kinds []string

// RegisterKind has ParseID take KIND/NAME for a kind of declaration. Call it while the program initializes.
func RegisterKind(name string) { kinds = append(kinds, name) }

// IsKind reports whether a name, in any letter case, is that of a registered kind.
func IsKind(name string) bool { return HasName(kinds, name) }

// ParseID reads the id of a subscription, a resource group, a scale set or a machine, or KIND/NAME.
func ParseID(s string) (ID, error) {
	kind, name, _ := strings.Cut(strings.TrimSpace(s), "/")
	if kind != "" && len(name) <= 256 && declarationName.MatchString(name) {
		if i := slices.IndexFunc(kinds, func(known string) bool { return strings.EqualFold(known, kind) }); i >= 0 {
			return ID{Type: Type(kinds[i]), Name: name}, nil
		}
	}
	id, rest, ok := SplitID(s)
	if machine, after, is := takeMachine(id, rest); is {
		id, rest = machine, after
	}
	if !ok || len(rest) > 0 {
		return ID{}, fmt.Errorf("%.200q is not the id of a scale set, machine, resource group or subscription; ids look like "+
			"/subscriptions/GUID/resourceGroups/GROUP/providers/Microsoft.Compute/virtualMachineScaleSets/NAME", s)
	}
	return id, nil
}

// SplitID reads as much of a resource id as names a subscription, a resource
// group or a scale set, and returns the segments that follow.
func SplitID(s string) (id ID, rest []string, ok bool) {
	rest = strings.Split(strings.Trim(strings.TrimSpace(s), "/"), "/")
	take := func(valid func(string) bool, prefix ...string) string {
		if len(rest) <= len(prefix) || !valid(rest[len(prefix)]) {
			return ""
		}
		for i, word := range prefix {
			if !strings.EqualFold(rest[i], word) {
				return ""
			}
		}
		value := rest[len(prefix)]
		rest = rest[len(prefix)+1:]
		return value
	}
	id.Subscription = strings.ToLower(take(IsSubscription, "subscriptions"))
	if id.Subscription == "" {
		return ID{}, nil, false
	}
	id.Group = take(isName, "resourceGroups")
	if id.Group != "" {
		id.Name = take(isName, "providers", "Microsoft.Compute", "virtualMachineScaleSets")
	}
	return id, rest, true
}

// SplitMachineID reads as much of a resource id as names a virtual machine or
// an Arc machine, and returns the segments that follow.
func SplitMachineID(s string) (id ID, rest []string, ok bool) {
	id, rest, _ = SplitID(s)
	return takeMachine(id, rest)
}

// takeMachine reads on from what SplitID has returned.
func takeMachine(id ID, rest []string) (ID, []string, bool) {
	if id.Group == "" || id.Name != "" || len(rest) < 4 || !isName(rest[3]) {
		return ID{}, nil, false
	}
	for _, t := range MachineTypes {
		if strings.EqualFold(strings.Join(rest[:3], "/"), "providers/"+t.Provider()) {
			id.Type, id.Name = t, rest[3]
			return id, rest[4:], true
		}
	}
	return ID{}, nil, false
}

func isName(s string) bool {
	const longest = 90
	return utf8.RuneCountInString(s) <= longest && segment.MatchString(s) && strings.Trim(s, ".") != ""
}

// String returns the id as Azure Resource Manager writes it.
func (id ID) String() string {
	if id.IsManagementGroup() {
		return managementGroups + id.Name
	}
	if id.IsDeclaration() {
		return string(id.Type) + "/" + id.Name
	}
	s := "/subscriptions/" + id.Subscription
	if id.Group != "" {
		s += "/resourceGroups/" + id.Group
	}
	if id.Name != "" {
		s += "/providers/" + id.Type.Provider() + "/" + id.Name
	}
	return s
}

// Key is the same for every spelling of one id.
func (id ID) Key() string {
	return strings.ToLower(string(id.Type) + id.Subscription + "/" + id.Group + "/" + id.Name)
}

// IsScaleSet reports whether the id names a single scale set.
func (id ID) IsScaleSet() bool { return id.Name != "" && id.Type == ScaleSetType }

// IsMachine reports whether the id names a virtual machine or an Arc machine.
func (id ID) IsMachine() bool { return id.IsResource() && id.Type != ScaleSetType }

// IsResource reports whether the id names a single scale set or machine.
func (id ID) IsResource() bool {
	return id.Name != "" && !id.IsDeclaration() && !id.IsManagementGroup()
}

// Member returns the id of the virtual machine of a name, in the id's resource group.
func (id ID) Member(name string) ID {
	return ID{Type: MachineType, Subscription: id.Subscription, Group: id.Group, Name: name}
}

// IsDeclaration reports whether the id names a declaration.
func (id ID) IsDeclaration() bool {
	return id.Type != ScaleSetType && id.Subscription == "" && !id.IsManagementGroup()
}

// Contains reports whether other is id itself or lies under it.
func (id ID) Contains(other ID) bool {
	isScope := id.Name == "" && !other.IsDeclaration()
	return (isScope || id.Type == other.Type) &&
		strings.EqualFold(id.Subscription, other.Subscription) &&
		(id.Group == "" || strings.EqualFold(id.Group, other.Group)) &&
		(id.Name == "" || strings.EqualFold(id.Name, other.Name))
}

// MarshalText writes the id as String does.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads any id that MarshalText writes.
func (id *ID) UnmarshalText(text []byte) (err error) {
	if name, is := strings.CutPrefix(string(text), managementGroups); is {
		*id = ManagementGroup(name)
		return nil
	}
	*id, err = ParseID(string(text))
	return err
}

// HasName reports whether a list holds a name or an id, in any letter case, as Azure compares them.
func HasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}
