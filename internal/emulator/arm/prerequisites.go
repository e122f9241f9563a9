package arm

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// This file has the identities of scale sets and VMs, and their associations with data collection rules.
// An identity belongs to a Uniform scale set as a whole: it outdates no instance (Azure/azure-cli#19813).

const associationType = "Microsoft.Insights/dataCollectionRuleAssociations"

// The REST specification has no operation for a write to an association, or for its deletion.
func init() {
	defineType(resourceType{name: associationType, immediate: true})
}

// checkFlexibleIdentity refuses to add a system-assigned identity to a Flexible scale set, whose members
// each take their own (Azure/azure-powershell#25378). The refusal's status and code are not known.
func checkFlexibleIdentity(m *model, sent object) *Error {
	if m.flexible() && hasSystemIdentity(sent) && !hasSystemIdentity(m.document()) {
		return invalid("identity")
	}
	return nil
}

func hasSystemIdentity(doc object) bool {
	return strings.Contains(strings.ToLower(text(doc, "identity", "type")), "systemassigned")
}

// dropUnlistedIdentities has a PATCH remove, under its switch, the user-assigned identities that it does not name.
func (c *Cloud) dropUnlistedIdentities(r *request, held, sent object) {
	identity := dig(sent, "identity")
	if !c.opts.Switches.PatchReplacesIdentities || r.method != http.MethodPatch || r.provider != computeProvider ||
		identity == nil {
		return
	}
	listed := dig(identity, "userAssignedIdentities")
	for id := range dig(held, "identity", "userAssignedIdentities") {
		if _, named := listed[id]; named {
			continue
		}
		if listed == nil {
			listed = object{}
			identity["userAssignedIdentities"] = listed
		}
		listed[id] = nil
	}
}

// identityDocument is a document with a Flexible member's identity alone, for the caller to change.
func (i *instance) identityDocument() object {
	if i.identity != nil {
		return clone(i.identity)
	}
	return object{"identity": i.set.model.document()["identity"]}
}

func (i *instance) etagText() string { return `"` + strconv.Itoa(i.writes+1) + `"` }

// patchMember writes a Flexible member's identity, and takes nothing else.
func (c *Cloud) patchMember(r *request) (response, *Error) {
	i := r.instance
	if want := r.header.Get("If-Match"); want != "" && want != "*" && want != i.etagText() {
		return response{}, preconditionFailed("Etag provided in if-match header %s does not match etag %s of resource.",
			want, i.etagText())
	}
	sent, err := readDocument(r.body)
	if err := cmp.Or(err, c.admit(r, &i.lane)); err != nil {
		return response{}, err
	}
	if len(sent) != 1 || dig(sent, "identity") == nil {
		return response{}, badRequest("The local Azure takes only an identity in a write to a member.")
	}
	op := c.begin(r, &i.lane)
	if r.takesEffect() {
		doc := i.identityDocument()
		c.dropUnlistedIdentities(r, doc, sent)
		merge(doc, sent)
		dropIdentities(doc, sent)
		i.identity = doc
		i.writes++
	}
	return c.started(r, op, http.StatusOK, encode(c.machineBody(i, false)))
}

// checkPrerequisiteLink refuses a write that names an identity which the caller may not assign, as the
// FAQ on managed identities says, or a rule that it may not read (Azure/Azure-Landing-Zones#2653).
func (d denial) checkPrerequisiteLink(r *request) *Error {
	var body object
	if r.route.kind != Write || decode(r.body, &body) != nil {
		return nil
	}
	var action, scope string
	identities := slices.Sorted(maps.Keys(dig(body, "identity", "userAssignedIdentities")))
	switch {
	case r.at.is(associationType):
		action, scope = "Microsoft.Insights/dataCollectionRules/read", text(body, "properties", "dataCollectionRuleId")
	case r.method == http.MethodPatch && r.provider == computeProvider && len(identities) > 0:
		action = identityType + "/assign/action"
		scope = identities[0]
	}
	if scope == "" || d.action.MatchString(action) == d.except {
		return nil
	}
	return refusal(http.StatusForbidden, "LinkedAuthorizationFailed",
		"The client '%s' with object id '%s' has permission to perform action '%s' on scope '%s'; "+
			"however, it does not have permission to perform action '%s' on the linked scope(s) '%s' or the linked scope(s) are invalid.",
		r.claims.AppID, r.claims.ObjectID, r.route.action, r.subject(), action, scope)
}

// Identities returns the managed identities of a scale set or a machine, without a call. The ids are sorted.
func (c *Cloud) Identities(id string) (system bool, users []string) {
	c.locked(func() {
		var doc object
		key := strings.ToLower(id)
		switch {
		case c.sets[key] != nil:
			doc = c.sets[key].model.document()
		case c.resources[key] != nil:
			doc = c.resources[key].doc
		case c.members[key] != nil:
			doc = c.members[key].identityDocument()
		}
		system = hasSystemIdentity(doc)
		users = slices.Sorted(maps.Keys(dig(doc, "identity", "userAssignedIdentities")))
	})
	return system, users
}

// Associations gives the rule of each association of a scale set or a machine, by the association's id, without a call.
func (c *Cloud) Associations(id string) map[string]string {
	rules := map[string]string{}
	c.locked(func() {
		for _, res := range c.childrenOf(id, associationType) {
			rules[res.id] = text(res.doc, "properties", "dataCollectionRuleId")
		}
	})
	return rules
}
