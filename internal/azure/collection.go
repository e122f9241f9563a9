package azure

import (
	"context"
	"slices"

	"holdfast/internal/fleet"
)

// HasCollectionRule reports whether a data collection rule is associated with
// a scale set or, if one is named, with a member of a Flexible one.
func (c *Compute) HasCollectionRule(ctx context.Context, set fleet.ID, member string) (bool, error) {
	id := set.String()
	if member != "" {
		id = machinesBeside(set) + "/" + member
	}
	type association struct {
		// An association with an endpoint has no rule.
		Properties struct{ DataCollectionRuleID string }
	}
	all, err := List[association](ctx, c.Resources(), Ref{ID: id + "/providers/Microsoft.Insights/dataCollectionRuleAssociations", APIVersion: "2022-06-01"})
	return slices.ContainsFunc(all, func(a association) bool { return a.Properties.DataCollectionRuleID != "" }), err
}
