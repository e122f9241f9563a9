package arm

import (
	"slices"
	"strings"

	"holdfast/internal/emulator/identity"
)

const definitionType = "Microsoft.Authorization/roleDefinitions"

func init() {
	defineRoute("GET Microsoft.Authorization/permissions",
		route{List, "Microsoft.Authorization/permissions/read", nothing, (*Cloud).listPermissions})
}

// Assign defines a role, and assigns it on a subscription. That is what lists
// of assignments and permissions then tell; Grant is what enforces it. A second
// call with the same name redefines the role.
func (c *Cloud) Assign(p identity.Principal, subscription, role string, actions ...string) {
	provider := "/subscriptions/" + subscription + "/providers/"
	definition := provider + definitionType + "/" + derivedID("role", role)
	properties := clone(object{
		"roleName":    role,
		"permissions": []object{{"actions": actions, "notActions": []string{}}},
	})
	c.locked(func() {
		c.seed(definition, object{"properties": properties})
		c.seed(provider+assignmentType+"/"+derivedID(p.ObjectID, definition), object{
			"properties": object{"principalId": p.ObjectID, "roleDefinitionId": definition},
		})
	})
}

// listPermissions gives one entry for each of the caller's roles. A caller with
// no role anywhere may do anything here, and is told so.
func (c *Cloud) listPermissions(r *request) (response, *Error) {
	assignments := slices.DeleteFunc(c.resourcesOf(assignmentType), func(res *resource) bool {
		return !strings.EqualFold(principalOf(res.doc), r.claims.ObjectID)
	})
	permissions := []object{}
	if len(assignments) == 0 {
		permissions = append(permissions, object{"actions": []string{"*"}, "notActions": []string{}})
	}
	for _, assignment := range assignments {
		role := c.resource(text(assignment.doc, "properties", "roleDefinitionId"))
		if role != nil && within(r.at.parent, assignment.parent) {
			permissions = append(permissions, objects(dig(role.doc, "properties")["permissions"])...)
		}
	}
	return ok(object{"value": permissions})
}
