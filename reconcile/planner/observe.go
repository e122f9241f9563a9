package planner

import (
	"context"
	"slices"

	"holdfast/internal/azure"
	"holdfast/internal/drift"
	"holdfast/internal/fleet"
	"holdfast/reconcile/kind"
	"holdfast/reconcile/lazy"
	"holdfast/reconcile/rollout/batch"
)

// observation is a scale set's model, and each further reading once a plan has asked for it.
type observation struct {
	*Planner
	model *fleet.Resource

	allInstances      instanceList
	outdatedInstances instanceList
	extensionList     lazy.Value[[]fleet.Extension]
	upgrade           lazy.Value[fleet.RollingUpgrade]
	ownRule           lazy.Value[bool]
	membersRules      lazy.Value[bool]
	associations      lazy.Value[map[string][]string]
}

// instanceList is a reading of instances, and one of the model from after it.
type instanceList struct {
	instances  lazy.Value[[]fleet.Instance]
	modelAfter lazy.Value[*fleet.Resource]
}

// Read makes one read, and returns kind.ErrGone for what does not exist. A target that is in sync needs no other.
func (r *Planner) Read(ctx context.Context, id fleet.ID) (*fleet.Resource, error) {
	model, err := r.compute.Resource(ctx, id)
	if err != nil && azure.AsError(err).Kind == azure.Gone {
		return nil, kind.ErrGone
	}
	return model, err
}

// Of returns the observation of a scale set's model, or of a single machine that has been read whole.
func (r *Planner) Of(model *fleet.Resource) kind.Observation {
	return &observation{Planner: r, model: model}
}

// instances is never nil without an error.
func (o *observation) instances(reads *lazy.Reads) ([]fleet.Instance, error) {
	if single := o.model.Single; single != nil {
		return []fleet.Instance{*single.Instance}, nil
	}
	return o.allInstances.instances.Get(reads, func(ctx context.Context) ([]fleet.Instance, error) {
		instances, err := o.compute.Instances(ctx, o.model)
		if err != nil {
			return nil, err
		}
		if instances == nil {
			instances = []fleet.Instance{}
		}
		return instances, nil
	})
}

// outdated lists the instances that are not on the latest model.
func (o *observation) outdated(reads *lazy.Reads) ([]fleet.Instance, error) {
	return o.outdatedInstances.instances.Get(reads, func(ctx context.Context) ([]fleet.Instance, error) {
		return o.compute.OutdatedInstances(ctx, o.model.ID)
	})
}

func (o *observation) modelAfter(reads *lazy.Reads, list *instanceList) (*fleet.Resource, error) {
	return list.modelAfter.Get(reads, func(ctx context.Context) (*fleet.Resource, error) {
		return o.compute.ScaleSet(ctx, o.model.ID)
	})
}

// extensions lists the model's extensions with their states, which its own body leaves out.
func (o *observation) extensions(reads *lazy.Reads) ([]fleet.Extension, error) {
	if o.model.Single != nil {
		return o.model.Extensions, nil
	}
	return o.extensionList.Get(reads, func(ctx context.Context) ([]fleet.Extension, error) {
		return o.compute.Extensions(ctx, o.model.ID)
	})
}

func (o *observation) rollingUpgrade(reads *lazy.Reads) (fleet.RollingUpgrade, error) {
	if o.model.Policy != fleet.Rolling {
		return fleet.RollingUpgrade{}, nil
	}
	return o.upgrade.Get(reads, func(ctx context.Context) (fleet.RollingUpgrade, error) {
		return o.compute.RollingUpgrade(ctx, o.model.ID)
	})
}

func (o *observation) hasCollectionRule(reads *lazy.Reads) (bool, error) {
	return o.ownRule.Get(reads, func(ctx context.Context) (bool, error) {
		return o.compute.HasCollectionRule(ctx, o.model.ID, "")
	})
}

// membersHaveCollectionRules reads no further than the first member that has none.
func (o *observation) membersHaveCollectionRules(reads *lazy.Reads, members []fleet.Instance) (bool, error) {
	return o.membersRules.Get(reads, func(ctx context.Context) (bool, error) {
		for i := range members {
			has, err := o.compute.HasCollectionRule(ctx, o.model.ID, members[i].ID)
			if err != nil || !has {
				return false, err
			}
		}
		return len(members) > 0, nil
	})
}

// watchAfter is how many poll intervals an operation may run before its machines are read too.
const watchAfter = 6

// Watch reports an extension that has failed while its operation runs on, as it may for hours.
// Nothing is stopped on that word alone: the status may still be that of the extension's last run.
func (r *Planner) Watch(ctx context.Context, request kind.Request) (drift.Conditions, error) {
	record, intent := request.Record, request.Record.Intent
	if !request.Preview && request.Now.Sub(intent.At) < watchAfter*request.Poll {
		return nil, nil
	}
	var names []string
	for _, key := range intent.Keys() {
		if item := record.Items[key]; item != nil && item.LiveName != "" {
			key = item.LiveName
		}
		names = append(names, key)
	}
	set := &fleet.Resource{ID: record.Target, Flexible: record.Flexible}
	instances, err := r.compute.Instances(ctx, set)
	if err != nil && azure.AsError(err).Kind == azure.Gone {
		return nil, nil // the operation's end will show that
	}
	if err != nil {
		return nil, err
	}
	if progress := record.Rollout; len(intent.Steps) == 0 && progress != nil && progress.Batch != nil {
		instances = slices.DeleteFunc(instances, func(instance fleet.Instance) bool {
			return !slices.Contains(progress.Batch.Instances, instance.ID)
		})
	}
	failure := batch.FirstFailure(set, instances, names)
	if failure == "" {
		return nil, nil
	}
	return drift.Conditions{{Status: drift.Failed, Code: batch.ExtensionFailed, Message: failure}}, nil
}
