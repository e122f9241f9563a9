package spec

import (
	"testing"

	"holdfast/internal/fleet"
	"holdfast/internal/test/testenv/assert"
)

func TestACloudConfigsNodesFollowManagementGroups(t *testing.T) {
	d := mustParse(t, `apiVersion: holdfast/v1
kind: CloudConfig
name: prod
config: {tenantId: `+subscription+`, subscriptionId: `+subscription+`, resourceGroup: rg, location: eastus, useManagedIdentityExtension: true}
nodes:
  match: {managementGroups: Prod}
  exclude: {managementGroups: lab}
`)
	id := d.Targets[0].Head().ID()
	set := &fleet.Resource{ID: fleet.ID{Subscription: subscription, Group: "rg", Name: "web"}}
	within := func(members map[string][]string) *Declarations { return d.Within(&fleet.Estate{Members: members}) }
	matches := func(d *Declarations) bool { return Find[*CloudConfig](d.Targets, "prod").Nodes.Matches(set) }

	inside := within(map[string][]string{"prod": {subscription}, "lab": nil})
	assert.Equal(t, "inside", matches(inside), true)
	assert.Equal(t, "unknown groups", len(inside.UnknownGroupsOf(id)), 0)
	assert.Equal(t, "outside", matches(within(map[string][]string{"prod": nil, "lab": nil})), false)
	assert.Equal(t, "excluded", matches(within(map[string][]string{"prod": {subscription}, "lab": {subscription}})), false)
	assert.Equal(t, "with one unread", within(map[string][]string{"prod": nil}).UnknownGroupsOf(id), []string{"lab"})
	assert.Equal(t, "of the original", d.UnknownGroupsOf(id), []string{"prod", "lab"})
}

func TestAManagementGroupsDisplayNameIsRefused(t *testing.T) {
	text := head + "match: {managementGroups: Landing Zones} #!\n"
	_, err := parseText(text)
	wantOne(t, mustFail(t, err).Problems, text, "not its display name")
}
