package azure

import (
	"context"

	"holdfast/internal/fleet"
)

const managementGroupsVersion = "2021-04-01"

// Descendants reads all that lies under a management group. It needs a role on the group itself.
func (c *Compute) Descendants(ctx context.Context, group string) (fleet.Descendants, error) {
	entries, err := List[struct {
		ID         string
		Properties struct{ Parent struct{ ID string } }
	}](ctx, c.Resources(), Ref{
		ID:         fleet.ManagementGroup(group).String() + "/descendants",
		APIVersion: managementGroupsVersion,
	})
	if err != nil {
		return fleet.Descendants{}, err
	}
	const whole = "a management group's whole tree"
	found := fleet.Descendants{Groups: map[string]string{}, Subscriptions: map[string]string{}}
	for _, entry := range entries {
		parent, _ := fleet.ParseManagementGroup(entry.Properties.Parent.ID) // checked below
		if id, rest, is := fleet.SplitID(entry.ID); is && id.Group == "" && len(rest) == 0 {
			found.Subscriptions[id.Subscription] = parent
		} else if name, is := fleet.ParseManagementGroup(entry.ID); is {
			found.Groups[name] = parent
		} else {
			return fleet.Descendants{}, notAsAsked(whole)
		}
	}
	// A move between two pages can leave a subscription whose groups cannot be told.
	for _, parent := range found.Subscriptions {
		if found.Ancestors(parent, group) == nil {
			return fleet.Descendants{}, notAsAsked(whole)
		}
	}
	return found, nil
}
