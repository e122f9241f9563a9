package azure

import (
	"context"
	"strings"

	"holdfast/internal/fleet"
	"holdfast/internal/jsonvalue"
)

// Node is a machine that can take a run command: an instance of a Uniform scale set, or any virtual machine.
type Node struct {
	ID, Name, Location string
	Tags               map[string]string
	// Life changes when the machine, its OS disk or its image is another than before.
	Life      string
	OS        fleet.OS
	State     fleet.ProvisioningState
	Power     fleet.Power
	Health    fleet.Health
	Protected bool
	// Ran has the forceUpdateTag of each extension that has succeeded, by lower-case name.
	Ran map[string]string
}

type wireNode struct {
	wireInstance
	more struct {
		Location   string
		Tags       map[string]string
		Properties struct {
			StorageProfile struct {
				ImageReference struct{ ID, Version, ExactVersion string }
				OSDisk         struct{ Name string }
			}
		}
	}
}

func (w *wireNode) UnmarshalJSON(data []byte) error {
	if err := jsonvalue.Unmarshal(data, &w.wireInstance); err != nil {
		return err
	}
	return jsonvalue.Unmarshal(data, &w.more)
}

func (w *wireNode) node(id string) *Node {
	instance := w.instance("")
	storage := w.more.Properties.StorageProfile
	image := storage.ImageReference
	ran := map[string]string{}
	for _, extension := range instance.Extensions {
		name := strings.ToLower(extension.Name)
		report, reported := instance.Reports[name]
		if extension.State.Is(fleet.Succeeded) && (!reported || report.State.Is(fleet.Succeeded)) {
			ran[name] = extension.ForceUpdateTag
		}
	}
	return &Node{
		Ran:      ran,
		ID:       id,
		Name:     w.Name,
		Location: w.more.Location,
		Tags:     w.more.Tags,
		Life: strings.ToLower(strings.Join([]string{
			w.Properties.VMID, storage.OSDisk.Name, image.ID, image.Version, image.ExactVersion,
		}, " ")),
		OS:        instance.OS,
		State:     instance.State,
		Power:     instance.Power,
		Health:    instance.Health,
		Protected: instance.Protected,
	}
}

// Nodes lists a scale set's machines with their status, at one read a page.
func (c *Compute) Nodes(ctx context.Context, set *fleet.Resource) (all []*Node, err error) {
	list := uniformInstances(set.ID, withStatus())
	if set.Flexible {
		list = members(set.ID)
	}
	err = pages(ctx, c, c.url(list.path, list.query), list.resourceType+"/read", func(page []wireNode) error {
		for i := range page {
			listed := &page[i].wireInstance
			if err := list.check(listed); err != nil {
				return err
			}
			all = append(all, page[i].node(list.path+"/"+list.name(listed)))
		}
		return nil
	})
	return all, err
}

// Node reads one virtual machine with its status. It returns nil if there is none.
func (c *Compute) Node(ctx context.Context, group fleet.ID, name string) (*Node, error) {
	var body wireNode
	id := machinesBeside(group) + "/" + name
	if err := c.get(ctx, c.url(id, withStatus()), virtualMachines+"/read", &body); err != nil {
		if AsError(err).Kind == Gone {
			return nil, nil
		}
		return nil, err
	}
	if err := body.check(id); err != nil {
		return nil, err
	}
	return body.node(id), nil
}
