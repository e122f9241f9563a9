package azure

import (
	"context"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	authorization        = "/providers/Microsoft.Authorization"
	authorizationVersion = "2022-04-01"
)

// Grant is what one role allows.
type Grant struct{ Actions, NotActions []string }

// Grants add up: one role's NotActions take nothing from another's Actions.
// Deny assignments and conditions are not among them.
type Grants []Grant

// Allow reports whether any of the roles allows an action.
func (g Grants) Allow(action string) bool {
	matches := func(pattern string) bool {
		matched, _ := regexp.MatchString("(?i)^"+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")+"$", action)
		return matched
	}
	return slices.ContainsFunc(g, func(grant Grant) bool {
		return slices.ContainsFunc(grant.Actions, matches) && !slices.ContainsFunc(grant.NotActions, matches)
	})
}

// OwnGrants reads what the caller may do throughout a subscription.
func (c *Compute) OwnGrants(ctx context.Context, subscription string) (Grants, error) {
	return List[Grant](ctx, c.Resources(), Ref{ID: "/subscriptions/" + subscription + authorization + "/permissions", APIVersion: authorizationVersion})
}

// GrantsOf reads what another principal may do throughout a subscription, from
// the roles assigned to it or its groups, there or above.
func (c *Compute) GrantsOf(ctx context.Context, subscription, principal string) (grants Grants, err error) {
	assignments, err := List[struct {
		Properties struct{ RoleDefinitionID string }
	}](ctx, c.Resources(), Ref{
		ID: "/subscriptions/" + subscription + authorization + "/roleAssignments", APIVersion: authorizationVersion,
		Query: url.Values{"$filter": {"atScope() and assignedTo('" + principal + "')"}},
	})
	if err != nil {
		return nil, err
	}
	for _, assignment := range assignments {
		var role struct {
			Properties struct{ Permissions []Grant }
		}
		if err := c.Resources().Get(ctx, Ref{ID: assignment.Properties.RoleDefinitionID, APIVersion: authorizationVersion}, &role); err != nil {
			return nil, err
		}
		grants = append(grants, role.Properties.Permissions...)
	}
	return grants, nil
}
