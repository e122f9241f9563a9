package azure

import (
	"context"
	"path"
	"slices"

	"holdfast/internal/fleet"
)

// Resource reads a scale set's model, or a single machine with its extensions and how it runs.
// Each takes one call, but for an Arc machine that shows no extension.
func (c *Compute) Resource(ctx context.Context, id fleet.ID) (*fleet.Resource, error) {
	switch id.Type {
	case fleet.MachineType:
		return c.virtualMachine(ctx, id)
	case fleet.ArcType:
		return c.arcMachine(ctx, id)
	}
	return c.ScaleSet(ctx, id)
}

// ListedResource is Resource for one of a long run of reads, which waits for the subscription's quota.
func (c *Compute) ListedResource(ctx context.Context, id fleet.ID) (*fleet.Resource, error) {
	if err := pace(ctx, id.Subscription); err != nil {
		return nil, AsError(err)
	}
	return c.Resource(ctx, id)
}

// Page takes one page of a list, and the link to the next or "".
type Page func(resources []*fleet.Resource, next string) error

// ResourcesFrom lists the resources of one type in a subscription or a resource group, from a link
// that visit was once given, or from the start. A list of machines shows neither extensions nor state.
func (c *Compute) ResourcesFrom(ctx context.Context, t fleet.Type, scope fleet.ID, link string, visit Page) error {
	switch t {
	case fleet.MachineType:
		return c.virtualMachinesFrom(ctx, scope, link, visit)
	case fleet.ArcType:
		return c.arcMachinesFrom(ctx, scope, link, visit)
	}
	return c.ScaleSetsFrom(ctx, scope, link, visit)
}

func (c *Compute) virtualMachine(ctx context.Context, id fleet.ID) (*fleet.Resource, error) {
	body, err := c.machine(ctx, id.String(), virtualMachines)
	if err != nil {
		return nil, err
	}
	machine, err := body.single(id)
	if err != nil {
		return nil, err
	}
	return withInstance(machine, body.instance(machine.ID.Name)), nil
}

func (c *Compute) virtualMachinesFrom(ctx context.Context, scope fleet.ID, link string, visit Page) error {
	if link == "" {
		link = c.url(scope.String()+"/providers/"+virtualMachines, nil)
	}
	return linkedPages(ctx, c, link, virtualMachines+"/read", func(bodies []wireInstance, next string) (err error) {
		page := make([]*fleet.Resource, len(bodies))
		for i := range bodies {
			if page[i], err = bodies[i].single(scope); err != nil {
				return err
			}
			listed := bodies[i].instance(page[i].ID.Name)
			for n, extension := range bodies[i].Resources {
				listed.Extensions[n].Name = path.Base(extension.ID)
			}
			page[i].Single.Listed = &listed
		}
		return visit(page, next)
	})
}

// single converts as much of a virtual machine in the scope as a list shows.
func (w *wireInstance) single(scope fleet.ID) (*fleet.Resource, error) {
	id, err := fleet.ParseID(w.ID)
	if err != nil || id.Type != fleet.MachineType || !scope.Contains(id) || !w.described() {
		return nil, notAsAsked("a virtual machine that was asked for")
	}
	p := &w.Properties
	machine := newSingle(id)
	machine.UniqueID = p.VMID
	machine.ETag = w.ETag
	machine.Location = w.Location
	machine.Tags = w.Tags
	machine.OS = p.os()
	machine.State = p.ProvisioningState
	machine.Identity = w.Identity.kinds()
	machine.Single.MemberOf = p.VirtualMachineScaleSet.ID
	machine.Single.AvailabilitySet = p.AvailabilitySet.ID
	if len(w.Zones) > 0 {
		machine.Single.Zone = w.Zones[0]
	}
	return machine, nil
}

// newSingle returns a machine as a scale set of one.
func newSingle(id fleet.ID) *fleet.Resource {
	return &fleet.Resource{ID: id, Capacity: 1, Policy: fleet.Automatic, HasProfile: true, Single: &fleet.Single{}}
}

// withInstance completes a machine with what only a read of its own shows.
func withInstance(machine *fleet.Resource, instance fleet.Instance) *fleet.Resource {
	instance.LatestModel = true
	machine.Extensions = slices.Clone(instance.Extensions)
	machine.Single.Instance = &instance
	return machine
}
