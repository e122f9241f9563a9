package arm

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
)

const managementGroupType = "Microsoft.Management/managementGroups"

var descendantsPath = regexp.MustCompile(`(?i)^/providers/Microsoft\.Management/managementGroups/([^/]+)/descendants$`)

// hierarchy has the management groups, and the subscriptions that have been put in one, in order of creation.
type hierarchy []*descendant

type descendant struct {
	serial       int
	name, parent string
	isGroup      bool
}

// SetManagementGroup adds a management group, or moves it. An empty parent is the tenant's root. It raises no event.
func (c *Cloud) SetManagementGroup(name, parent string) { c.placeInHierarchy(name, parent, true) }

// MoveSubscription puts a subscription in a management group, or with "" in the tenant's root. It raises no event.
func (c *Cloud) MoveSubscription(subscription, group string) {
	c.placeInHierarchy(subscription, group, false)
}

func (c *Cloud) placeInHierarchy(name, parent string, isGroup bool) {
	c.locked(func() {
		all := stateOf[hierarchy](c)
		if known := all.find(name, isGroup); known != nil {
			known.parent = parent
			return
		}
		*all = append(*all, &descendant{serial: len(*all), name: name, parent: parent, isGroup: isGroup})
	})
}

func (h hierarchy) find(name string, isGroup bool) *descendant {
	i := slices.IndexFunc(h, func(d *descendant) bool {
		return d.isGroup == isGroup && strings.EqualFold(d.name, name)
	})
	if i < 0 {
		return nil
	}
	return h[i]
}

func (h hierarchy) isUnder(d *descendant, group string) bool {
	for range h {
		if d == nil || strings.EqualFold(d.parent, group) {
			return d != nil
		}
		d = h.find(d.parent, true)
	}
	return false
}

// managementGroupRoute serves the one read of a management group.
func (r *request) managementGroupRoute() route {
	if r.method != http.MethodGet || !descendantsPath.MatchString(r.path) {
		return route{}
	}
	return route{List, managementGroupType + "/descendants/read", nothing, (*Cloud).listDescendants}
}

func (c *Cloud) listDescendants(r *request) (response, *Error) {
	all := *stateOf[hierarchy](c)
	group := descendantsPath.FindStringSubmatch(r.path)[1]
	if all.find(group, true) == nil {
		// Nobody has a role on a group that does not exist.
		return response{}, refusal(http.StatusForbidden, "AuthorizationFailed",
			"The client '%s' with object id '%s' does not have authorization to perform action '%s' over scope '%s' or the scope is invalid.",
			r.claims.AppID, r.claims.ObjectID, r.route.action, managementGroupID(group))
	}
	under := slices.DeleteFunc(slices.Clone(all), func(d *descendant) bool { return !all.isUnder(d, group) })
	serial := func(d *descendant) int { return d.serial }
	return page(r, c.opts.PageSize, under, serial, func(body []byte, d *descendant) []byte {
		return append(body, encode(d.body())...)
	})
}

func managementGroupID(name string) string { return "/providers/" + managementGroupType + "/" + name }

func (d *descendant) body() object {
	body := object{
		"id":         managementGroupID(d.name),
		"type":       managementGroupType,
		"name":       d.name,
		"properties": object{"displayName": d.name, "parent": object{"id": managementGroupID(d.parent)}},
	}
	if !d.isGroup {
		body["id"] = "/subscriptions/" + d.name
		body["type"] = managementGroupType + "/subscriptions"
	}
	return body
}
