package arm

import "strings"

const groupType = "Microsoft.Resources/subscriptions/resourceGroups"

// address is a path, read as a resource, or as a collection or action under one.
type address struct {
	id                  string // the path, in the caller's letter case
	subscription, group string
	kind                string // the type, such as Microsoft.Network/virtualNetworks/subnets
	pattern             string // the same in lower case, with * for each name
	name                string // empty for a collection or an action
	parent              string // the resource, group or subscription that it is under
	nested              bool   // the parent is a resource
}

// parseAddress returns false for a path that is not under a subscription.
func parseAddress(path string) (a address, valid bool) {
	parts := strings.Split(strings.Trim(path, "/"), "/")
	if len(parts) < 2 || !strings.EqualFold(parts[0], "subscriptions") || strings.Contains(path, "//") {
		return a, false
	}
	a.subscription = parts[1]
	a.kind = "Microsoft.Resources"
	a.pattern = "Microsoft.Resources"
	for i := 0; i < len(parts); i += 2 {
		key, name := parts[i], ""
		if i+1 < len(parts) {
			name = parts[i+1]
		}
		if i == 2 && strings.EqualFold(key, "resourceGroups") {
			key, a.group = "resourceGroups", name
		}
		here := a.id
		a.id += strings.TrimSuffix("/"+key+"/"+name, "/")
		if strings.EqualFold(key, "providers") && name != "" {
			a.nested = strings.Contains(strings.ToLower(here), "/providers/")
			a.kind, a.pattern, a.parent, a.name = name, name, here, ""
			continue
		}
		if strings.Contains(a.kind, "/") {
			a.parent = here
			a.nested = strings.Contains(strings.ToLower(here), "/providers/")
		}
		a.kind = a.kind + "/" + key
		a.pattern = a.pattern + "/" + key
		a.name = name
		if name != "" {
			a.pattern += "/*"
		}
	}
	a.pattern = strings.ToLower(a.pattern)
	return a, strings.Contains(a.kind, "/")
}

func (a address) namespace() string {
	namespace, _, _ := strings.Cut(a.kind, "/")
	return namespace
}

func (a address) is(kind string) bool { return strings.EqualFold(a.kind, kind) }

// within reports whether id is scope, or lies under it.
func within(id, scope string) bool {
	return strings.HasPrefix(strings.ToLower(id)+"/", strings.ToLower(scope)+"/")
}
