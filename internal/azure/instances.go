package azure

import (
	"cmp"
	"context"
	"net/url"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"holdfast/internal/fleet"
)

const virtualMachines = "Microsoft.Compute/virtualMachines"

// Instances reads a scale set's machines, with their extensions and status.
func (c *Compute) Instances(ctx context.Context, set *fleet.ScaleSet) ([]fleet.Instance, error) {
	if set.Flexible {
		return c.members(ctx, set.ID)
	}
	return c.uniform(ctx, set.ID, url.Values{"$expand": {"instanceView"}})
}

// OutdatedInstances reads the machines of a Uniform scale set that are not on
// its latest model, without their status.
func (c *Compute) OutdatedInstances(ctx context.Context, id fleet.ID) ([]fleet.Instance, error) {
	return c.uniform(ctx, id, url.Values{"$filter": {"properties/latestModelApplied eq false"}})
}

// VirtualMachine reads a single machine, with its extensions and status. Its ID is its name.
func (c *Compute) VirtualMachine(ctx context.Context, id string) (fleet.Instance, error) {
	var body wireInstance
	_, err := c.get(ctx, c.url(id, url.Values{"$expand": {"instanceView"}}), virtualMachines+"/read", &body)
	return body.instance(body.Name), err
}

func (c *Compute) uniform(ctx context.Context, id fleet.ID, query url.Values) (all []fleet.Instance, err error) {
	link := c.url(id.String()+"/virtualMachines", query)
	err = pages(ctx, c, link, scaleSets+"/virtualMachines/read", func(page []wireInstance) error {
		for i := range page {
			all = append(all, page[i].instance(page[i].InstanceID))
		}
		return nil
	})
	return all, err
}

// machinesBeside is the collection of virtual machines in the resource group of an id.
func machinesBeside(id fleet.ID) string {
	return fleet.ID{Subscription: id.Subscription, Group: id.Group}.String() + "/providers/" + virtualMachines
}

// membersOf picks a Flexible scale set's members from that collection, with their status.
func membersOf(set fleet.ID) url.Values {
	return url.Values{"$expand": {"instanceView"}, "$filter": {"'virtualMachineScaleSet/id' eq '" + set.String() + "'"}}
}

func (c *Compute) members(ctx context.Context, id fleet.ID) ([]fleet.Instance, error) {
	parent := machinesBeside(id)
	var bodies []wireInstance
	err := pages(ctx, c, c.url(parent, membersOf(id)), virtualMachines+"/read", func(page []wireInstance) error {
		bodies = append(bodies, page...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	members := make([]fleet.Instance, len(bodies))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for i := range bodies {
		members[i] = bodies[i].instance(bodies[i].Name)
		if bodies[i].Resources != nil {
			continue
		}
		// A listing without extensions may mean that there are none, or that it leaves them out.
		group.Go(func() (err error) {
			members[i].Extensions, err = c.extensions(ctx, parent+"/"+bodies[i].Name, virtualMachines)
			if err != nil && AsError(err).Kind == Gone {
				members[i].State, err = fleet.Deleting, nil
			}
			return err
		})
	}
	return members, group.Wait()
}

type wireInstance struct {
	Name       string
	InstanceID string
	SKU        struct{ Name string }
	Identity   wireIdentity
	Resources  []wireExtension
	Properties struct {
		wireMachine
		ProvisioningState           fleet.ProvisioningState
		LatestModelApplied          bool
		HardwareProfile             struct{ VMSize string }
		NetworkProfileConfiguration wireNetwork
		ProtectionPolicy            struct{ ProtectFromScaleSetActions bool }
		InstanceView                struct {
			Statuses   []wireStatus
			VMHealth   struct{ Status wireStatus }
			Extensions []struct {
				Name               string
				TypeHandlerVersion string
				Statuses           []wireStatus
			}
		}
	}
}

type wireStatus struct {
	Code    string
	Message string
	Time    string
}

// value returns "failed" from a code such as "ProvisioningState/failed/1".
func (s wireStatus) value(kind string) string {
	parts := strings.Split(strings.ToLower(s.Code), "/")
	if len(parts) < 2 || parts[0] != kind {
		return ""
	}
	return parts[1]
}

func (w *wireInstance) instance(id string) fleet.Instance {
	p := &w.Properties
	instance := fleet.Instance{
		ID: id, OS: p.os(), Identity: w.Identity.kinds(), State: p.ProvisioningState, LatestModel: p.LatestModelApplied,
		Protected:  p.ProtectionPolicy.ProtectFromScaleSetActions,
		Machine:    p.machine(cmp.Or(w.SKU.Name, p.HardwareProfile.VMSize), p.NetworkProfileConfiguration),
		Extensions: extensions(w.Resources),
		Reports:    map[string]fleet.Report{},
	}
	for _, status := range p.InstanceView.Statuses {
		switch power := fleet.Power(status.value("powerstate")); power {
		case "", "unknown":
		case fleet.Running, fleet.Starting:
			instance.Power = power
		default:
			instance.Power = fleet.Stopped
		}
	}
	switch health := fleet.Health(p.InstanceView.VMHealth.Status.value("healthstate")); health {
	case "", fleet.Healthy:
		instance.Health = health
	default:
		instance.Health = fleet.Unhealthy
	}
	for _, extension := range p.InstanceView.Extensions {
		for _, status := range extension.Statuses {
			if state := status.value("provisioningstate"); state != "" {
				at, _ := time.Parse(time.RFC3339, status.Time) // most statuses have none
				instance.Reports[strings.ToLower(extension.Name)] = fleet.Report{
					State: fleet.ProvisioningState(state), Version: extension.TypeHandlerVersion, Message: status.Message, Time: at,
				}
			}
		}
	}
	return instance
}
