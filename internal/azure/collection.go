package azure

import (
	"context"
	"strings"

	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
)

const (
	associations        = "/providers/Microsoft.Insights/dataCollectionRuleAssociations"
	associationsVersion = "2022-06-01"
)

type wireAssociation struct {
	Properties struct {
		// An association with an endpoint has no rule.
		DataCollectionRuleID string `json:"dataCollectionRuleId"`
	} `json:"properties"`
}

// HasCollectionRule reports whether a data collection rule is associated with
// a scale set or, if one is named, with a member of a Flexible one.
func (c *Compute) HasCollectionRule(ctx context.Context, set fleet.ID, member string) (bool, error) {
	if member != "" {
		set = set.Member(member)
	}
	rules, err := c.CollectionRules(ctx, set)
	return len(rules) > 0, err
}

// CollectionRules lists the ids of the data collection rules that are associated with a scale set or a machine.
func (c *Compute) CollectionRules(ctx context.Context, id fleet.ID) (rules []string, err error) {
	all, err := List[wireAssociation](ctx, c.Resources(), Ref{
		ID:         id.String() + associations,
		APIVersion: associationsVersion,
	})
	for _, association := range all {
		if rule := association.Properties.DataCollectionRuleID; rule != "" {
			rules = append(rules, rule)
		}
	}
	return rules, err
}

// MembersCollectionRules is CollectionRules for members of a Flexible scale set, by name. It waits
// for the subscription's quota, and leaves out a member that has gone.
func (c *Compute) MembersCollectionRules(
	ctx context.Context,
	set fleet.ID,
	members []string,
) (map[string][]string, error) {
	all := make(map[string][]string, len(members))
	for _, member := range members {
		if err := pace(ctx, set.Subscription); err != nil {
			return nil, AsError(err)
		}
		rules, err := c.CollectionRules(ctx, set.Member(member))
		switch {
		case err == nil:
			all[member] = rules
		case AsError(err).Kind != Gone:
			return nil, err
		}
	}
	return all, nil
}

// Associate associates a data collection rule with a scale set or a machine. The association
// is named after the rule, so that a repeat adds no second one, and no other is replaced.
func (c *Compute) Associate(ctx context.Context, id fleet.ID, rule string) (Receipt, error) {
	var body wireAssociation
	body.Properties.DataCollectionRuleID = rule
	request, err := JSON(body)
	if err != nil {
		return Receipt{}, err
	}
	name := "holdfast-" + jsonvalue.Digest(strings.ToLower(rule))[:16]
	return c.Resources().Put(ctx, Ref{ID: id.String() + associations + "/" + name, APIVersion: associationsVersion},
		request)
}
