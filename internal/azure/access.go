package azure

import (
	"context"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

const (
	authorization        = "/providers/Microsoft.Authorization"
	authorizationVersion = "2022-04-01"
)

// Grant is what one role allows.
type Grant struct{ Actions, NotActions, DataActions, NotDataActions []string }

// Grants add up: one role's NotActions take nothing from another's Actions.
// Deny assignments and conditions are not among them.
type Grants []Grant

// Allow reports whether any of the roles allows an action. An action with
// a * in it is allowed only by a pattern that is at least as wide.
func (g Grants) Allow(action string) bool {
	return slices.ContainsFunc(g, func(grant Grant) bool {
		return anyMatches(grant.Actions, action) && !anyMatches(grant.NotActions, action)
	})
}

// AllowData is Allow for a data action, which no * among a role's Actions grants.
func (g Grants) AllowData(action string) bool {
	return slices.ContainsFunc(g, func(grant Grant) bool {
		return anyMatches(grant.DataActions, action) && !anyMatches(grant.NotDataActions, action)
	})
}

func anyMatches(patterns []string, action string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := regexp.MatchString("(?i)^"+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")+"$", action)
		return matched
	})
}

// OwnGrants reads what the caller may do throughout a scope, which is the id of a subscription or a resource.
func (c *Compute) OwnGrants(ctx context.Context, scope string) (Grants, error) {
	return List[Grant](ctx, c.Resources(), Ref{
		ID:         scope + authorization + "/permissions",
		APIVersion: authorizationVersion,
	})
}

// GrantsOf reads what another principal may do throughout a scope, from
// the roles assigned to it or its groups, there or above.
func (c *Compute) GrantsOf(ctx context.Context, scope, principal string) (grants Grants, err error) {
	assignments, err := List[struct {
		Properties struct{ RoleDefinitionID string }
	}](ctx, c.Resources(), Ref{
		ID: scope + authorization + "/roleAssignments", APIVersion: authorizationVersion,
		Query: url.Values{"$filter": {"atScope() and assignedTo('" + principal + "')"}},
	})
	if err != nil {
		return nil, err
	}
	for _, assignment := range assignments {
		role, err := c.role(ctx, scope, assignment.Properties.RoleDefinitionID)
		if err != nil {
			return nil, err
		}
		grants = append(grants, role...)
	}
	return grants, nil
}

// role reads a definition. An assignment names it under the subscription, where the caller
// may have no access, or where a role of one resource group may not show. So the scope is asked too.
func (c *Compute) role(ctx context.Context, scope, id string) (Grants, error) {
	var role struct{ Properties struct{ Permissions Grants } }
	err := c.Resources().Get(ctx, Ref{ID: id, APIVersion: authorizationVersion}, &role)
	if err == nil {
		return role.Properties.Permissions, nil
	}
	atScope := Ref{ID: scope + authorization + "/roleDefinitions/" + path.Base(id), APIVersion: authorizationVersion}
	again := c.Resources().Get(ctx, atScope, &role)
	if again != nil {
		return nil, err
	}
	return role.Properties.Permissions, nil
}

// VaultDeploys reports whether a vault, named by its resource id, lets Azure fetch its secrets for machines.
func (c *Compute) VaultDeploys(ctx context.Context, id string) (bool, error) {
	var vault struct {
		Properties struct{ EnabledForDeployment bool }
	}
	err := c.Resources().Get(ctx, Ref{ID: id, APIVersion: "2019-09-01"}, &vault)
	return vault.Properties.EnabledForDeployment, err
}
