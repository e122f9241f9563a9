package azure

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"holdfast/internal/fleet"
)

const (
	virtualMachines        = "Microsoft.Compute/virtualMachines"
	concurrentMachineReads = 4
)

// Instances reads a scale set's machines, with their extensions and status.
// That costs a read for each page and, in a Flexible scale set, one for each member.
func (c *Compute) Instances(ctx context.Context, set *fleet.Resource) ([]fleet.Instance, error) {
	if set.ID.IsMachine() {
		machine, err := c.Resource(ctx, set.ID)
		if err != nil {
			return nil, err
		}
		return []fleet.Instance{*machine.Single.Instance}, nil
	}
	if set.Flexible {
		return c.machines(ctx, members(set.ID))
	}
	return c.machines(ctx, uniformInstances(set.ID, withStatus()))
}

// OutdatedInstances reads the machines of a Uniform scale set that are not on
// its latest model, without their status.
func (c *Compute) OutdatedInstances(ctx context.Context, id fleet.ID) ([]fleet.Instance, error) {
	return c.machines(ctx, uniformInstances(id, url.Values{"$filter": {"properties/latestModelApplied eq false"}}))
}

// VirtualMachine reads a single machine, with its extensions and status. Its ID is its name.
func (c *Compute) VirtualMachine(ctx context.Context, id string) (fleet.Instance, error) {
	body, err := c.machine(ctx, id, virtualMachines)
	if err != nil {
		return fleet.Instance{}, err
	}
	return body.instance(body.Name), nil
}

// machineList is where the machines of one scale set are listed.
type machineList struct {
	set          fleet.ID
	path         string
	query        url.Values
	resourceType string
}

func uniformInstances(set fleet.ID, query url.Values) machineList {
	return machineList{set, set.String() + "/virtualMachines", query, scaleSets + "/virtualMachines"}
}

func members(set fleet.ID) machineList {
	query := withStatus()
	query.Set("$filter", "'virtualMachineScaleSet/id' eq '"+set.String()+"'")
	return machineList{set, machinesBeside(set), query, virtualMachines}
}

func withStatus() url.Values { return url.Values{"$expand": {"instanceView"}} }

// name is the last segment of a listed machine's id.
func (l machineList) name(body *wireInstance) string {
	if l.resourceType == virtualMachines {
		return body.Name
	}
	return body.InstanceID
}

// check refuses an entry that is not one of the scale set's machines, as it would be if a filter were ignored.
func (l machineList) check(body *wireInstance) error {
	within := body.ID
	if l.resourceType == virtualMachines {
		within = body.Properties.VirtualMachineScaleSet.ID
	}
	set, _, _ := fleet.SplitID(within)
	if !l.set.Contains(set) || l.name(body) == "" || !body.described() {
		return notAsAsked("a list of the machines of " + l.set.Name)
	}
	return nil
}

// showsExtensions reports whether a listed machine's extensions are known. A list of virtual machines gives
// only their ids, and where it gives none, it may have left them out.
func (l machineList) showsExtensions(body *wireInstance) bool {
	if l.resourceType == virtualMachines && len(body.Resources) == 0 {
		return false
	}
	return !slices.ContainsFunc(body.Resources, wireExtension.unread)
}

// machines lists machines, and then reads each one whose extensions the list does not show.
func (c *Compute) machines(ctx context.Context, list machineList) ([]fleet.Instance, error) {
	var bodies []wireInstance
	err := pages(ctx, c, c.url(list.path, list.query), list.resourceType+"/read", func(page []wireInstance) error {
		for i := range page {
			if err := list.check(&page[i]); err != nil {
				return err
			}
		}
		bodies = append(bodies, page...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	all := make([]fleet.Instance, len(bodies))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentMachineReads)
	for i := range bodies {
		listed := &bodies[i]
		if list.showsExtensions(listed) {
			all[i] = listed.instance(list.name(listed))
			continue
		}
		if err := pace(ctx, list.set.Subscription); err != nil {
			return nil, cmp.Or(group.Wait(), error(AsError(err)))
		}
		group.Go(func() (err error) {
			all[i], err = c.listedMachine(ctx, list, listed)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return all, nil
}

// listedMachine reads one machine of a list. One that has gone since is Deleting.
func (c *Compute) listedMachine(ctx context.Context, list machineList, listed *wireInstance) (fleet.Instance, error) {
	name := list.name(listed)
	body, err := c.machine(ctx, list.path+"/"+name, list.resourceType)
	switch {
	case err == nil:
		return body.instance(name), nil
	case AsError(err).Kind == Gone:
		gone := listed.instance(name)
		gone.State, gone.Extensions = fleet.Deleting, nil
		return gone, nil
	}
	return fleet.Instance{}, err
}

// machine reads a machine with its status and its whole extensions, which takes Azure one call.
func (c *Compute) machine(ctx context.Context, id, resourceType string) (*wireInstance, error) {
	var body wireInstance
	if err := c.get(ctx, c.url(id, withStatus()), resourceType+"/read", &body); err != nil {
		return nil, err
	}
	if err := body.check(id); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(body.Resources, wireExtension.unread) {
		return nil, notAsAsked("a machine with its extensions")
	}
	return &body, nil
}

// machinesBeside is the collection of virtual machines in the resource group of an id.
func machinesBeside(id fleet.ID) string {
	return fleet.ID{Subscription: id.Subscription, Group: id.Group}.String() + "/providers/" + virtualMachines
}

type wireInstance struct {
	ID         string
	Name       string
	InstanceID string
	ETag       string
	SKU        struct{ Name string }
	Location   string
	Tags       map[string]string
	Zones      []string
	Identity   wireIdentity
	Resources  []wireExtension
	Properties struct {
		wireMachine
		ProvisioningState           fleet.ProvisioningState
		VMID                        string
		VirtualMachineScaleSet      wireReference
		AvailabilitySet             wireReference
		LatestModelApplied          bool
		HardwareProfile             struct{ VMSize string }
		NetworkProfileConfiguration wireNetwork
		ProtectionPolicy            struct{ ProtectFromScaleSetActions bool }
		InstanceView                struct {
			Statuses   []wireStatus
			VMHealth   struct{ Status wireStatus }
			VMAgent    struct{ Statuses []wireStatus }
			Extensions []struct {
				Name               string
				TypeHandlerVersion string
				Statuses           []wireStatus
			}
		}
	}
}

// described reports whether the body has a machine's properties.
func (w *wireInstance) described() bool {
	return w.Properties.ProvisioningState != "" || w.Properties.VMID != ""
}

// check refuses a body that is not the machine with this id.
func (w *wireInstance) check(id string) error {
	if !sameResource(id, w.ID) || !w.described() {
		return notAsAsked("the machine that was asked for")
	}
	return nil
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

// powerOf returns "" for a status that does not say.
func powerOf(status wireStatus) fleet.Power {
	switch power := fleet.Power(status.value("powerstate")); power {
	case "", "unknown":
		return ""
	case fleet.Running, fleet.Starting:
		return power
	}
	return fleet.Stopped
}

// hasSilentAgent goes by the agent's own status, such as "ProvisioningState/Unavailable".
// Without one, nothing is known.
func (w *wireInstance) hasSilentAgent() bool {
	return slices.ContainsFunc(w.Properties.InstanceView.VMAgent.Statuses, func(status wireStatus) bool {
		state := status.value("provisioningstate")
		return state != "" && state != "succeeded"
	})
}

func (w *wireInstance) instance(id string) fleet.Instance {
	p := &w.Properties
	instance := fleet.Instance{
		ID: id, OS: p.os(), Identity: w.Identity.kinds(), State: p.ProvisioningState, LatestModel: p.LatestModelApplied,
		ETag:       w.ETag,
		Protected:  p.ProtectionPolicy.ProtectFromScaleSetActions,
		Machine:    p.machine(cmp.Or(w.SKU.Name, p.HardwareProfile.VMSize), p.NetworkProfileConfiguration),
		Extensions: extensions(w.Resources),
		Reports:    map[string]fleet.Report{},
	}
	for _, status := range p.InstanceView.Statuses {
		instance.Power = cmp.Or(powerOf(status), instance.Power)
	}
	switch health := fleet.Health(p.InstanceView.VMHealth.Status.value("healthstate")); health {
	case "", fleet.Healthy:
		instance.Health = health
	default:
		instance.Health = fleet.Unhealthy
	}
	instance.Limits.Off = p.OSProfile.AllowExtensionOperations != nil && !*p.OSProfile.AllowExtensionOperations
	if w.hasSilentAgent() && instance.Power == fleet.Running {
		instance.Agent = fleet.Silent
		return instance // any status of an extension is an old one
	}
	for _, extension := range p.InstanceView.Extensions {
		for _, status := range extension.Statuses {
			if state := status.value("provisioningstate"); state != "" {
				at, _ := time.Parse(time.RFC3339, status.Time) // most statuses have none
				instance.Reports[strings.ToLower(extension.Name)] = fleet.Report{
					State:   fleet.ProvisioningState(state),
					Version: extension.TypeHandlerVersion,
					Message: status.Message,
					Time:    at,
				}
			}
		}
	}
	return instance
}
