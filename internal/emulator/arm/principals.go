package arm

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"holdfast/internal/emulator/identity"
)

const (
	identityType   = "Microsoft.ManagedIdentity/userAssignedIdentities"
	assignmentType = "Microsoft.Authorization/roleAssignments"
)

func init() {
	defineType(resourceType{
		name: identityType, immediate: true,
		validate: func(_ *Cloud, _ *request, _ *resource, doc object) *Error { return needLocation(doc) },
		render: func(c *Cloud, _ *request, res *resource, body object) {
			body["properties"] = c.userIdentity(res.id)
			dig(body, "properties")["tenantId"] = identity.Tenant
		},
	})
	defineType(resourceType{
		name: assignmentType, immediate: true, validate: checkAssignment, list: listAssignments,
		render: func(_ *Cloud, _ *request, res *resource, body object) {
			delete(dig(body, "properties"), "provisioningState")
			merge(body, object{"properties": object{"scope": res.parent, "createdOn": stamp(res.created)}})
		},
	})
}

func derivedID(purpose, from string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte(purpose+strings.ToLower(from))).String()
}

// userIdentity has other ids once the identity is made again. Those that were seeded are kept.
func (c *Cloud) userIdentity(id string) object {
	var seeded object
	if res := c.resource(id); res != nil {
		id, seeded = res.unique, dig(res.doc, "properties")
	}
	ids := object{"principalId": derivedID("principal", id), "clientId": derivedID("client", id)}
	merge(ids, object{"principalId": seeded["principalId"], "clientId": seeded["clientId"]})
	return ids
}

// renderIdentity adds the principals to a body's identity.
func (c *Cloud) renderIdentity(body object, unique string) {
	held := dig(body, "identity")
	if strings.Contains(strings.ToLower(text(held, "type")), "systemassigned") {
		held["principalId"], held["tenantId"] = derivedID("principal", unique), identity.Tenant
	}
	users := dig(held, "userAssignedIdentities")
	for id := range users {
		users[id] = c.userIdentity(id)
	}
}

// dropIdentities finishes the merge of a write: a user-assigned identity goes
// when it is sent as null, and all do when the type no longer has them.
func dropIdentities(merged, sent object) {
	held := dig(merged, "identity")
	for id, entry := range dig(sent, "identity", "userAssignedIdentities") {
		if entry == nil {
			maps.DeleteFunc(dig(held, "userAssignedIdentities"), func(other string, _ any) bool {
				return strings.EqualFold(other, id)
			})
		}
	}
	switch kind := strings.ToLower(text(sent, "identity", "type")); {
	case kind == "none":
		delete(merged, "identity")
	case kind != "" && !strings.Contains(kind, "userassigned"):
		delete(held, "userAssignedIdentities")
	}
}

func principalOf(assignment object) string {
	return strings.ToLower(text(assignment, "properties", "principalId"))
}

// roleOf is the role's GUID, whatever scope its id is spelled with.
func roleOf(assignment object) string {
	id := strings.ToLower(text(assignment, "properties", "roleDefinitionId"))
	return id[strings.LastIndex(id, "/")+1:]
}

func checkAssignment(c *Cloud, r *request, old *resource, doc object) *Error {
	same := func(res *resource) bool {
		return principalOf(res.doc) == principalOf(doc) && roleOf(res.doc) == roleOf(doc)
	}
	switch {
	case uuid.Validate(r.at.name) != nil:
		return refusal(http.StatusBadRequest, "InvalidRoleAssignmentId",
			"The role assignment ID '%s' is not valid. It must be a GUID.",
			r.at.name)
	case uuid.Validate(principalOf(doc)) != nil:
		return refusal(http.StatusBadRequest, "InvalidPrincipalId",
			"The principal ID '%s' is not valid. It must be a GUID.",
			principalOf(doc))
	case uuid.Validate(roleOf(doc)) != nil:
		return refusal(http.StatusBadRequest, "InvalidRoleDefinitionId", "The role definition ID '%s' is not valid.",
			roleOf(doc))
	case old != nil && !same(old):
		return refusal(http.StatusBadRequest, "RoleAssignmentUpdateNotPermitted",
			"Tenant ID, application ID, principal ID, and scope are not allowed to be updated.")
	case old == nil && slices.ContainsFunc(c.childrenOf(r.at.parent, assignmentType), same):
		return refusal(http.StatusConflict, "RoleAssignmentExists", "The role assignment already exists.")
	}
	return nil
}

var assignmentFilter = regexp.MustCompile(
	`^(atscope\(\))?(?: and )?(?:principalid eq '([^']+)'|assignedto\('([^']+)'\))?$`)

// listAssignments lists those at, above and below a scope; with atScope(), none below.
func listAssignments(c *Cloud, r *request) ([]*resource, *Error) {
	filter := assignmentFilter.FindStringSubmatch(strings.ToLower(r.query.Get("$filter")))
	if filter == nil {
		return nil, invalid("$filter")
	}
	principal := filter[2] + filter[3]
	return slices.DeleteFunc(c.resourcesOf(assignmentType), func(res *resource) bool {
		reaches := within(r.at.parent, res.parent) || filter[1] == "" && within(res.parent, r.at.parent)
		return !reaches || principal != "" && principalOf(res.doc) != principal
	}), nil
}
